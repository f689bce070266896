//! The contract between the engine and a kind of source.
//!
//! A connector only finds out what its origin says, and reports that to the [`Run`] as an outcome for each page. The
//! engine does the rest for every kind alike: scheduling, hooks, `max_age`, the guard, history, embedding and sinks.

use std::sync::Arc;

use async_trait::async_trait;
use serde::Serialize;
use unstale_core::page::Page;

use crate::{Evidence, Options, Result, Run, SourceReport};

/// Reads one source.
///
/// Return an error only if the store fails. A failure of the origin is a [`Run::problem`], and `Outcome::Unavailable`
/// for each page that it hides. Report `Outcome::Missing` only on positive evidence that a page is gone.
#[async_trait]
pub trait Connector: Send + Sync {
    /// Finds every page, and calls [`Run::apply`] for each that the origin has or that the store has.
    async fn list(&self, run: &Arc<Run>) -> Result<Listed>;

    /// Says why the source has never had a page at `url`, as a clause that follows "It is not indexed:".
    async fn explain_absence(&self, url: &str) -> Result<String>;

    /// Says how the source is kept fresh between full passes.
    fn access(&self) -> Access<'_> {
        Access::Whole
    }

    /// Returns the hash of all that decides the text of a page. Pages that were made otherwise are reprocessed.
    fn recipe_id(&self, run: &Run) -> i64 {
        run.recipe_id
    }

    /// Whether the source is in good order while it has no page, because it waits for clients to send some.
    fn starts_empty(&self) -> bool {
        false
    }
}

/// How a full pass ended.
pub enum Listed {
    /// Every page has its outcome, and the guard can now judge the losses with this evidence.
    Pages(Evidence),
    /// The source's URL gives records and no pages, so the pass must be made again by the connector for records.
    RecordsInstead,
}

/// How a source is kept fresh between full passes.
#[derive(Clone, Copy)]
pub enum Access<'a> {
    /// The whole source is listed repeatedly, more often while it changes. A hook or a question also lists all of it.
    Whole,
    /// As `Whole`, but a pass that finds no change costs next to nothing, so one is made every `min_interval`.
    Local,
    /// Each page is checked on its own schedule.
    ByPage(&'a dyn PageChecker),
    /// The origin sends its changes.
    Stream(&'a dyn ChangeStream),
}

/// Who is waiting for a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    /// Nobody waits, so the pauses that hosts asked of earlier runs are heeded.
    Schedule,
    /// A person or a hook asked for it.
    Asked,
    /// A search waits for the result, so nothing is retried, no request is conditional and no link is followed.
    Question,
}

/// A source whose pages can be checked one at a time.
#[async_trait]
pub trait PageChecker: Send + Sync {
    async fn begin(&self, run: &Arc<Run>, urgency: Urgency) -> Result<Box<dyn PageChecks>>;

    /// Returns each URL as the source would store it, or `None` if a caller may not ask for it to be checked.
    async fn covered(&self, urls: &[String]) -> Result<Vec<Option<String>>>;

    /// Returns the most checks that can be made in a second, if there is a limit.
    async fn rate_limit(&self) -> Result<Option<f64>> {
        Ok(None)
    }

    /// Whether several workers would check the source's pages sooner than one.
    fn gains_from_workers(&self) -> bool {
        true
    }
}

/// The checks of some pages within one run.
#[async_trait]
pub trait PageChecks: Send {
    /// Calls [`Run::apply`] for each of these pages that it has not checked yet.
    async fn check(&mut self, pages: Vec<Page>) -> Result<()>;

    /// Looks for new pages, and for announced changes, in whatever cheap listings the source has.
    async fn read_listings(&mut self) -> Result<()>;

    /// Makes any further checks that the guard needs in order to judge the losses, and returns what they showed.
    async fn conclude(self: Box<Self>) -> Result<Evidence>;

    /// Ends the checks of a helper, in place of [`Self::conclude`]. The round's leader gathers the guard's evidence.
    async fn hand_over(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

/// A source whose origin sends its changes. One process at a time reads it, under the source's lease.
#[async_trait]
pub trait ChangeStream: Send + Sync {
    /// Stores every change up to the present, and returns.
    async fn catch_up(&self, options: &Options) -> Result<SourceReport>;

    /// Stores changes as they come, until the future is dropped.
    async fn follow(&self) -> Result<()>;

    async fn status(&self) -> Result<StreamStatus>;
}

/// How far a stream is behind.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StreamStatus {
    /// The time since the stream was last caught up.
    pub lag_seconds: Option<f64>,
    /// The size of the log that a PostgreSQL server keeps for this source.
    pub held_back_bytes: Option<u64>,
}
