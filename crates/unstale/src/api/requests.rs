//! What a program asks of an index.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use unstale_core::Time;
use unstale_core::config::edit::NewSource;
use unstale_engine::Search;

/// Something to index. Its other settings are keys of `unstale.toml`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Source(pub(super) NewSource);

impl Source {
    /// The URL of a site, sitemap, feed or llms.txt; or a file, folder or glob, relative to the index's folder.
    pub fn new(target: impl Into<String>) -> Self {
        Self(NewSource { target: target.into(), ..NewSource::default() })
    }

    /// What to call it, rather than by its host or file name.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self(NewSource { name: Some(name.into()), ..self.0 })
    }

    /// The promise: a hit that was not confirmed within this time is marked stale. The default is 7 days.
    pub fn max_age(self, max_age: Duration) -> Self {
        Self(NewSource { max_age: Some(format!("{}s", max_age.as_secs_f64())), ..self.0 })
    }
}

/// How passages are ranked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// By both words and meaning.
    #[default]
    Hybrid,
    /// By BM25, which needs no embedder.
    Keyword,
    /// By the cosine of vectors.
    Vector,
}

/// A search. A string converts into one with the defaults.
#[derive(Clone, Debug)]
#[must_use]
pub struct Query(pub(super) Search);

impl Query {
    /// A hybrid search for 5 passages.
    pub fn new(text: impl Into<String>) -> Self {
        Self(Search::new(text))
    }

    /// How many passages, from 1 to 1,000.
    pub fn k(self, k: usize) -> Self {
        Self(Search { k, ..self.0 })
    }

    /// How to rank them.
    pub fn mode(self, mode: Mode) -> Self {
        let mode = match mode {
            Mode::Hybrid => unstale_engine::Mode::Hybrid,
            Mode::Keyword => unstale_engine::Mode::Keyword,
            Mode::Vector => unstale_engine::Mode::Vector,
        };
        Self(Search { mode, ..self.0 })
    }

    /// Adds a condition such as `price<100` or `source=docs`. All must hold.
    pub fn filter(mut self, condition: impl Into<String>) -> Self {
        self.0.filters.push(condition.into());
        self
    }

    /// Checks hits that are older than this at their origin before answering.
    pub fn max_age(self, max_age: Duration) -> Self {
        Self(Search { max_age: Some(max_age), ..self.0 })
    }

    /// Searches the index as it stood at this time.
    pub fn as_of(self, time: SystemTime) -> Self {
        Self(Search { as_of: Some(Time(0) + time.duration_since(UNIX_EPOCH).unwrap_or_default()), ..self.0 })
    }
}

impl From<&str> for Query {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl From<String> for Query {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}
