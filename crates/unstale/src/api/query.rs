//! Says what to search for.

use std::time::{Duration, SystemTime};

use unstale_engine::{Mode, Search};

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
        Self(Search { as_of: Some(time.into()), ..self.0 })
    }

    /// Among passages that match about equally, prefers those published or changed within about this long.
    pub fn prefer_recent(self, within: Duration) -> Self {
        Self(Search { prefer_recent: Some(within), ..self.0 })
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
