//! The types and decisions of unstale. Nothing here does I/O, awaits or reads a clock.

pub mod config;
mod document;
pub mod filter;
mod hash;
pub mod time;

pub use document::{ChunkType, Document, Fields, Section, printable};
pub use hash::Hash;
pub use time::Time;
