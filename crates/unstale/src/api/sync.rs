//! Checks pages at their origins now, and reports what that changed.

use serde::{Serialize, Serializer};

use super::{Error, Index, SyncDetails, SyncOptions, TaskKind};

impl Index {
    /// Checks every page, and embeds what changed. Pages that fail are no error: see [`Report::problems`].
    pub async fn sync(&self) -> Result<Report, Error> {
        self.sync_with(&[], &SyncOptions::default()).await
    }

    /// As [`Self::sync`], with options, and for the sources of these names. No names means all sources.
    pub async fn sync_with(&self, sources: &[String], options: &SyncOptions) -> Result<Report, Error> {
        self.run(self.engine().sync(sources, options)).await.map(Report::of)
    }

    /// Carries out the removals that a source holds: see [`Report::held`]. Each page is checked once more first, so one
    /// that has come back stays. The next sync, or a running daemon, tells sinks and receivers.
    pub async fn accept_removals(&self, source: &str) -> Result<Report, Error> {
        let engine = self.engine();
        let removals = Box::pin(engine.syncer.accept_removals(source));
        let task = engine.context.track(TaskKind::AcceptRemovals, source, removals, |it| Some(it.counts));
        self.run(task).await.map(Report::of)
    }

    /// Extracts and chunks the pages of these sources again from their stored bodies. No names means all sources.
    pub async fn reprocess(&self, sources: &[String]) -> Result<Report, Error> {
        self.run(self.engine().syncer.reprocess(sources)).await.map(Report::of)
    }
}

/// What a sync did. It is serialised as its [`Self::details`].
#[derive(Clone, Debug, Default)]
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
    /// Pages whose removal awaits [`Index::accept_removals`]. Their text is still served.
    pub held: usize,
    /// Pages whose check told nothing. Their last good text is still served.
    pub failed: usize,
    /// Chunks that got a new vector.
    pub chunks_embedded: usize,
    /// What needs attention, in words. Empty if all went well.
    pub problems: Vec<String>,
    /// The same and more, for each source and sink.
    pub details: SyncDetails,
}

impl Report {
    pub(super) fn of(details: SyncDetails) -> Self {
        let mut problems = Vec::new();
        for source in &details.sources {
            problems.extend(source.problems.iter().map(|problem| format!("{}: {problem}", source.name)));
        }
        problems.extend(details.problems.iter().map(ToString::to_string));
        Self {
            added: details.counts.added,
            changed: details.counts.changed,
            unchanged: details.counts.unchanged,
            removed: details.counts.removed,
            held: details.counts.held,
            failed: details.counts.failed,
            chunks_embedded: details.chunks_embedded,
            problems,
            details,
        }
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.details.serialize(serializer)
    }
}
