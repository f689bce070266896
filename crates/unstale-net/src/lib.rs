//! Everything that talks to another machine. Nothing here touches the store.

mod client;
pub mod postgres;

pub use client::{client_builder, is_loopback, root_cause};
