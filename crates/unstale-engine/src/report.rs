//! What a sync did to one source, and what needs attention.

use std::ops::AddAssign;

use serde::Serialize;

use unstale_core::config::Source;

use crate::Problem;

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
    pub problems: Vec<Problem>,
    /// Worth knowing, though nothing is wrong.
    pub notes: Vec<String>,
}

impl SourceReport {
    /// The report of a source for which nothing has been done yet.
    pub(crate) fn new(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    /// The report of a source that was left alone, with the reason as its note.
    pub(crate) fn idle(source: &Source, reason: &str) -> Self {
        Self { notes: vec![reason.to_owned()], ..Self::new(&source.name) }
    }
}

/// Returns the count with its noun, as in `1 page` or `12 pages`.
pub(crate) fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
