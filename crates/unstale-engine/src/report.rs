//! What a sync did, and what needs attention.

use std::ops::AddAssign;

use serde::Serialize;

use crate::SinkReport;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Counts {
    pub checked: usize,
    pub added: usize,
    pub changed: usize,
    pub unchanged: usize,
    pub removed: usize,
    pub held: usize,
    pub failed: usize,
    /// Checked, and never indexed: a dead link, an image, a page that robots.txt bars.
    pub skipped: usize,
    /// Pages whose text was made again from their stored bodies, and came out otherwise.
    pub reprocessed: usize,
    /// Pages that are now folded into another.
    pub duplicates: usize,
    /// Pages that now have text.
    pub pages: usize,
    /// Chunks of new and changed pages that needed no new vector.
    pub chunks_reused: usize,
    pub requests: usize,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        macro_rules! add {
            ($($count:ident),*) => { *self = Self { $($count: self.$count + other.$count),* } };
        }
        #[rustfmt::skip]
        add!(
            checked, added, changed, unchanged, removed, held, failed, skipped, reprocessed, duplicates, pages,
            chunks_reused, requests
        );
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct SourceReport {
    pub name: String,
    #[serde(flatten)]
    pub counts: Counts,
    pub seconds: f64,
    /// Each one needs attention.
    pub problems: Vec<String>,
    /// Worth knowing, though nothing is wrong.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub counts: Counts,
    /// In a dry run, these two are what would be embedded.
    pub chunks_embedded: usize,
    pub tokens_embedded: usize,
    /// Chunks that still lack a vector.
    pub chunks_pending: usize,
    pub seconds: f64,
    pub dry_run: bool,
    pub sources: Vec<SourceReport>,
    pub sinks: Vec<SinkReport>,
    /// Those that belong to no source.
    pub problems: Vec<String>,
    pub notes: Vec<String>,
}

impl Report {
    pub fn needs_attention(&self) -> bool {
        !self.problems.is_empty() || self.sources.iter().any(|source| !source.problems.is_empty())
    }

    pub(crate) fn include(&mut self, source: SourceReport) {
        self.counts += source.counts;
        self.sources.push(source);
    }
}

/// `1 page`, `12 pages`.
pub(crate) fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
