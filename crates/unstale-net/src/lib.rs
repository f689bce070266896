//! Everything that talks to another machine. Nothing here touches the store.

pub mod browser;
mod client;
pub mod cookies;
pub mod embed;
pub mod fetch;
pub mod postgres;
mod provider;
pub mod sink;

pub use client::{client_builder, is_loopback, root_cause};
