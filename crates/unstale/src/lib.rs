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

#![deny(missing_docs)]

mod api;

pub use api::{Change, ChangeKind, Error, ErrorKind, Found, Hit, Index, Mode, Query, Report, Source};
