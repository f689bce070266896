//! The types and decisions of unstale. Nothing here does I/O, awaits or reads a clock.

pub mod alias;
pub mod anchor;
pub mod chunk;
pub mod classify;
pub mod config;
pub mod contents;
pub mod diff;
mod document;
pub mod filter;
pub mod guard;
mod hash;
mod ids;
pub mod link;
pub mod minhash;
pub mod page;
pub mod plan;
pub mod politeness;
pub mod schedule;
pub mod scope;
mod served;
pub mod simulate;
pub mod standing;
pub mod terms;
pub mod time;
pub mod words;

pub use document::{ChunkType, Document, Fields, Section, printable};
pub use hash::Hash;
pub use ids::{ModelId, PageId, PassageId};
pub use served::Served;
pub use time::Time;
