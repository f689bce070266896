//! Progress, for whoever shows it.

use std::sync::Arc;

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
    /// A daemon's pass or round found something.
    Done(&'a crate::SourceReport),
    /// Something to say now, such as why nothing seems to happen.
    Notice(&'a str),
}
