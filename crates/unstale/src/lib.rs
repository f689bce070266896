//! Keeps a RAG index true to the live web.
//!
//! An [`Index`] is a folder with an `unstale.toml`, the same that the `unstale` command uses, and both may use it at
//! once. Its methods need a Tokio runtime.
//!
//! ```no_run
//! # async fn example() -> Result<(), unstale::Error> {
//! use std::time::Duration;
//! use unstale::{Index, Query, Source};
//!
//! let mut index = Index::open("handbook").await?;
//! index.add(Source::new("https://docs.example.com/guide/")).await?;
//!
//! let query = Query::new("how do I reset a password").max_age(Duration::from_secs(600));
//! for hit in index.search(query).await?.hits {
//!     println!("{} (stale: {})\n{}", hit.url, hit.stale, hit.text);
//! }
//! # Ok(())
//! # }
//! ```
//!
//! The command line, the HTTP API and the MCP server are built on [`Index`], so it can do all that they can. They are
//! the default Cargo feature `cli`, which a program can leave out with `default-features = false`.
//!
//! # Results and events
//!
//! Results implement `serde::Serialize`, and give the same JSON as the command line's `--json`. [`Index::observe`]
//! reports progress as [`Event`]s. The log goes to `tracing`; pass its lines through [`Index::redactor`].
//!
//! # Cancellation
//!
//! Any future of this crate may be dropped at any time. Each page is committed in one transaction, so what was
//! committed is kept, and the next sync goes on from there. To stop calls from elsewhere, see [`Index::cancelled_by`].

#![deny(missing_docs)]

// The surfaces name the library as any other program does, and so use only what it exports.
#[cfg(feature = "cli")]
extern crate self as unstale;

mod api;
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cli")]
mod http;
#[cfg(feature = "cli")]
mod mcp;

pub use api::*;

/// The command, and the parts of it that the Python package shares. None of this is a stable API.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod command {
    pub use crate::cli::{Entry as LogEntry, export_to_file, is_harmless_panic, run, source_at};
}
