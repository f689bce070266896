//! What an index answers.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Map, Value};
use unstale_core::{Time, page};

/// Why a call did not finish. Its text names the cause and the way out. Nothing stored was lost.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// Whose turn it is after an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The arguments or `unstale.toml` are wrong, so trying again will not help.
    Usage,
    /// The disk, the store or a service failed.
    Failed,
}

impl Error {
    /// The kind of error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(super) fn of(error: unstale_engine::Error) -> Self {
        let kind = if matches!(error, unstale_engine::Error::Failed(_)) { ErrorKind::Failed } else { ErrorKind::Usage };
        Self { kind, message: error.to_string() }
    }
}

/// What a sync did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// Pages that got text.
    pub added: usize,
    /// Pages whose text or fields changed.
    pub changed: usize,
    /// Pages that were confirmed as they were.
    pub unchanged: usize,
    /// Pages that lost their text, as the site says that they are gone.
    pub removed: usize,
    /// Pages whose removal awaits consent. Their text is still served.
    pub held: usize,
    /// Pages whose check told nothing. Their last good text is still served.
    pub failed: usize,
    /// Chunks that got a new vector.
    pub chunks_embedded: usize,
    /// What needs attention, in words. Empty if all went well.
    pub problems: Vec<String>,
}

impl Report {
    pub(super) fn of(report: unstale_engine::Report) -> Self {
        let unstale_engine::Counts { added, changed, unchanged, removed, held, failed, .. } = report.counts;
        let of_sources =
            report.sources.iter().flat_map(|it| it.problems.iter().map(|problem| format!("{}: {problem}", it.name)));
        let problems = of_sources.chain(report.problems).collect();
        Self { added, changed, unchanged, removed, held, failed, chunks_embedded: report.chunks_embedded, problems }
    }
}

/// The result of a search.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Found {
    /// Best first.
    pub hits: Vec<Hit>,
    /// Why the result is less than was asked for: the embedder is down, say, so only keywords counted.
    pub problems: Vec<String>,
}

impl Found {
    pub(super) fn of(found: unstale_engine::Found) -> Self {
        Self { hits: found.hits.into_iter().map(Hit::of).collect(), problems: found.problems }
    }
}

/// One passage of a page.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Hit {
    /// A UUID that stays the same for as long as the passage does.
    pub id: String,
    /// The page's address.
    pub url: String,
    /// The name of the page's source.
    pub source: String,
    /// The page's title.
    pub title: String,
    /// The headings above the passage, as `A > B`.
    pub heading: String,
    /// The passage, in Markdown.
    pub text: String,
    /// Typed values of the page or record, such as `price`.
    pub fields: Map<String, Value>,
    /// When the text was last confirmed at its origin.
    pub last_scanned: SystemTime,
    /// Whether that is longer ago than the source's promise or the query's `max_age`.
    pub stale: bool,
    /// Higher is better. Comparable only within one result.
    pub score: f32,
}

impl Hit {
    fn of(hit: unstale_engine::Hit) -> Self {
        let unstale_core::Served { id, url, source, title, heading, text, fields, last_scanned, .. } = hit.chunk;
        let (id, last_scanned) = (id.to_string(), system_time(last_scanned));
        Self { id, url, source, title, heading, text, fields, last_scanned, stale: hit.stale, score: hit.score }
    }
}

/// One row of the change log.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Change {
    /// Rises with each change.
    pub seq: u64,
    /// When it was committed.
    pub at: SystemTime,
    /// What happened to the page.
    pub kind: ChangeKind,
    /// The page's address.
    pub url: String,
    /// The name of the page's source.
    pub source: String,
    /// A unified diff of the page's Markdown.
    pub diff: String,
    /// Each field that changed, as `{"price": {"from": 49, "to": 75}}`.
    pub fields: Map<String, Value>,
}

/// What happened to a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ChangeKind {
    /// It is new, or has returned.
    Added,
    /// Its text or fields differ.
    Changed,
    /// It is gone.
    Removed,
}

impl Change {
    pub(super) fn of(page::Change { seq, at, kind, url, source, diff, fields, .. }: page::Change) -> Self {
        let kind = match kind {
            page::ChangeKind::Added => ChangeKind::Added,
            page::ChangeKind::Changed => ChangeKind::Changed,
            page::ChangeKind::Removed => ChangeKind::Removed,
        };
        Self { seq: seq.unsigned_abs(), at: system_time(at), kind, url, source, diff, fields }
    }
}

fn system_time(time: Time) -> SystemTime {
    UNIX_EPOCH + time.since(Time(0))
}
