//! What a whole sync did, and what needs attention.

use serde::Serialize;

use crate::follow::sinks::SinkReport;
use crate::{Counts, Problem, SourceReport};

/// What a whole sync did.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The sum over all sources.
    #[serde(flatten)]
    pub counts: Counts,
    /// Chunks that got a vector. In a dry run, those that would.
    pub chunks_embedded: usize,
    /// About how many tokens those chunks have.
    pub tokens_embedded: usize,
    /// Chunks that still lack a vector.
    pub chunks_pending: usize,
    /// How long the sync took.
    pub seconds: f64,
    /// Whether this was a dry run, which stores nothing.
    pub dry_run: bool,
    /// The report of each source, in the order of the configuration.
    pub sources: Vec<SourceReport>,
    /// The report of each sink.
    pub sinks: Vec<SinkReport>,
    /// The problems that belong to no source.
    pub problems: Vec<Problem>,
    /// What is worth knowing, though nothing is wrong.
    pub notes: Vec<String>,
}

impl Report {
    pub fn needs_attention(&self) -> bool {
        !self.problems.is_empty() || self.sources.iter().any(|source| !source.problems.is_empty())
    }

    pub(super) fn include(&mut self, source: SourceReport) {
        self.counts += source.counts;
        self.sources.push(source);
    }
}
