//! Progress, for whoever shows it.

use std::sync::Arc;
use std::time::Duration;

/// Called from any thread, and often: it must not block.
pub type Observer = Arc<dyn Fn(Event) + Send + Sync>;

#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// `found` grows as a crawl goes on.
    Checking {
        source: &'a str,
        done: usize,
        found: usize,
    },
    Checked {
        source: &'a str,
    },
    Embedding {
        done: usize,
        total: usize,
    },
    Downloading {
        file: &'a str,
        done: u64,
        total: Option<u64>,
    },
    /// An HTTP request to a source's host has ended.
    Requested {
        source: &'a str,
        /// One of `2xx`, `304`, `3xx`, `429`, `4xx`, `5xx` and `failed`.
        outcome: &'static str,
        elapsed: Duration,
    },
    /// A call that embeds passages has ended.
    Embedded {
        elapsed: Duration,
    },
    /// A search has ended.
    Searched {
        elapsed: Duration,
    },
    /// A sync is held up, by the page or host that `what` names.
    Waiting {
        source: &'a str,
        what: &'a str,
    },
    /// A daemon's pass or round found something.
    Done(&'a crate::SourceReport),
    /// Something to say now, such as why nothing seems to happen.
    Notice(&'a str),
}
