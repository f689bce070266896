//! `unstale.toml`, parsed once into types that cannot be wrong.

mod embedder;
mod sink;
mod values;

pub use embedder::{EmbedderConfig, EmbedderKind};
pub use sink::{Layout, SinkConfig, SinkKind};
pub use values::{Rate, Secret, Share, Span};
