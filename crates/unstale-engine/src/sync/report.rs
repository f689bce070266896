//! What a whole sync did, and what needs attention.

use serde::Serialize;

use crate::follow::sinks::SinkReport;
use crate::{Counts, Problem, SourceReport};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// The sum over all sources.
    #[serde(flatten)]
    pub counts: Counts,
    /// In a dry run, this and `tokens_embedded` are what would be embedded.
    pub chunks_embedded: usize,
    pub tokens_embedded: usize,
    /// Chunks that still lack a vector.
    pub chunks_pending: usize,
    pub seconds: f64,
    pub dry_run: bool,
    pub sources: Vec<SourceReport>,
    pub sinks: Vec<SinkReport>,
    /// The problems that belong to no source.
    pub problems: Vec<Problem>,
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
