//! The progress events that an index sends to its observer.

use std::sync::Arc;
use std::time::Duration;

/// An observer is called from any thread, and often, so it must not block.
pub type Observer = Arc<dyn Fn(Event) + Send + Sync>;

/// Something that an index tells its observer of.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// `done` of the `found` pages have been checked. `found` grows as a crawl goes on.
    Checking { source: &'a str, done: usize, found: usize },
    /// The checks of a source have ended.
    Checked { source: &'a str },
    /// `done` of the `total` queued chunks have been embedded.
    Embedding { done: usize, total: usize },
    /// `done` bytes of a model's file have been downloaded.
    Downloading { file: &'a str, done: u64, total: Option<u64> },
    /// An HTTP request to a source's host has ended.
    Requested {
        source: &'a str,
        /// One of `2xx`, `304`, `3xx`, `429`, `4xx`, `5xx` and `failed`.
        outcome: &'static str,
        elapsed: Duration,
    },
    /// A call that embeds passages has ended.
    Embedded { elapsed: Duration },
    /// A search has ended.
    Searched { elapsed: Duration },
    /// A sync is held up, by the page or host that `what` names.
    Waiting { source: &'a str, what: &'a str },
    /// A daemon's pass or round added, changed or removed pages, or met a problem.
    Done(&'a crate::SourceReport),
    /// A message to show the user at once, such as why nothing seems to happen.
    Notice(&'a str),
}
