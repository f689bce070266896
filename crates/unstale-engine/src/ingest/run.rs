//! One pass over some or all pages of a source, whatever its kind: plans each outcome, commits it, and keeps count.

use std::collections::HashSet;
use std::mem::take;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use unstale_core::config::Source;
use unstale_core::page::{Page, State};
use unstale_core::plan::{self, Outcome, Write};
use unstale_core::schedule::Scheduler;
use unstale_core::{Document, Time};
use unstale_extract::Recipe;
use unstale_store::{Batch, Fence, Prepared, Work};

use super::causes::Causes;
use super::committer::{self, Committer};
use super::left_out::LeftOut;
use super::recipe::recipe_id;
use super::{DryRun, Ingest, reprocess};
use crate::compute::compute;
use crate::lock::locked;
use crate::notes::{self, Note};
use crate::{Context, Counts, Event, Options, Problem, ProblemKind, Result, SourceReport};

/// One pass over some or all pages of a source. Everything that it stores goes through its writer, so a dry run needs
/// no care from a connector.
pub struct Run {
    pub context: Arc<Context>,
    pub source: Source,
    pub options: Options,
    pub started: Time,
    pub recipe: Arc<Recipe>,
    /// The hash of all that decides which text a body gives.
    pub recipe_id: i64,
    pub(crate) fence: Option<Fence>,
    /// Plans each page's next check. Only a source whose pages are checked one at a time has one.
    pub(crate) scheduler: Option<Arc<Mutex<Scheduler>>>,
    /// True once a request could not reach its host and no other host has answered. It is set only with `roaming`,
    /// where the machine may have no network.
    pub(crate) offline: AtomicBool,
    /// True if the run checks a share of a round that another worker leads.
    pub(crate) is_helper: bool,
    began: Instant,
    writer: Writer,
    pub(super) tally: Arc<Mutex<Tally>>,
}

/// How a run is to go.
#[derive(Default)]
pub struct RunSetup {
    pub options: Options,
    /// Nothing is committed once this lease is lost.
    pub fence: Option<Fence>,
    /// Takes the place of the store's writer.
    pub dry_run: Option<Arc<DryRun>>,
    /// Whether each page gets a next check of its own.
    pub schedules_pages: bool,
    /// Whether the run only helps with a round, whose leader stores the source's scheduler.
    pub is_helper: bool,
}

#[derive(Clone)]
enum Writer {
    Store(Committer),
    Dry(Arc<DryRun>),
}

#[derive(Default)]
pub(super) struct Tally {
    pub report: SourceReport,
    /// The URLs of the pages whose write was refused.
    pub overtaken: HashSet<String>,
    pub left_out: LeftOut,
    failures: Causes,
    skips: Causes,
    unselected: Causes,
    read_in_part: Causes,
}

impl Ingest {
    pub async fn start(&self, source: &Source, setup: RunSetup) -> Result<Arc<Run>> {
        let RunSetup { options, fence, dry_run, schedules_pages, is_helper } = setup;
        let context = &self.context;
        let tally = Arc::<Mutex<Tally>>::default();
        let writer = match dry_run {
            Some(dry_run) => Writer::Dry(dry_run),
            None => {
                context.store.declare(&source.name, source.category.as_deref(), context.now()).await?;
                context.store.set_labels(&source.name, &source.labels, context.now()).await?;
                Writer::Store(Committer::spawn(context.clone(), fence.clone(), tally.clone()))
            }
        };
        let run = Run {
            context: context.clone(),
            source: source.clone(),
            options,
            started: context.now(),
            recipe: Arc::new(Recipe::of(source)),
            recipe_id: recipe_id(source),
            fence,
            scheduler: if schedules_pages { Some(self.scheduler(source).await?) } else { None },
            offline: AtomicBool::new(false),
            is_helper,
            began: Instant::now(),
            writer,
            tally,
        };
        run.note_time().await?;
        Ok(Arc::new(run))
    }
}

impl Run {
    /// Returns a copy of this run with no scheduler, for a source whose pages turn out not to be checked one at a time.
    pub(crate) fn without_scheduler(&self) -> Arc<Self> {
        Arc::new(self.unscheduled())
    }

    fn unscheduled(&self) -> Self {
        Self {
            context: self.context.clone(),
            source: self.source.clone(),
            options: self.options.clone(),
            recipe: self.recipe.clone(),
            fence: self.fence.clone(),
            scheduler: None,
            offline: self.is_offline().into(),
            writer: self.writer.clone(),
            tally: self.tally.clone(),
            ..*self
        }
    }

    /// Returns a copy of this run that stores nothing, and whose counts and problems are its own.
    pub(super) fn dry_twin(&self, dry_run: Arc<DryRun>) -> Arc<Self> {
        Arc::new(Self { writer: Writer::Dry(dry_run), tally: Arc::default(), ..self.unscheduled() })
    }

    pub fn now(&self) -> Time {
        self.context.now()
    }

    /// Returns the source's page at `url`: as it is stored, or else a new one.
    pub async fn page(&self, url: &str) -> Result<Page> {
        let stored = self.context.store.page(&self.source.name, url).await?;
        Ok(stored.unwrap_or_else(|| Page::new(&self.source.name, url)))
    }

    /// Returns the URLs of the source's pages that have text.
    pub async fn live_urls(&self) -> Result<Vec<String>> {
        let known = self.context.store.known(&self.source.name).await?;
        Ok(known.into_iter().filter(|page| page.state.is_live()).map(|page| page.url).collect())
    }

    /// Sets a note, or with `None` deletes it. A dry run does neither.
    pub(crate) async fn save<T>(&self, note: &Note<T>, value: Option<&T>) -> Result<()> {
        if self.is_dry() { Ok(()) } else { note.write(&self.context.store, value).await }
    }

    pub(super) fn dry_run(&self) -> Option<&DryRun> {
        match &self.writer {
            Writer::Dry(dry_run) => Some(dry_run),
            Writer::Store(_) => None,
        }
    }

    pub fn is_offline(&self) -> bool {
        self.offline.load(Ordering::Relaxed)
    }

    /// Whether the page's write was refused, because another writer changed the page between its check and its commit.
    pub fn was_overtaken(&self, url: &str) -> bool {
        locked(&self.tally).overtaken.contains(url)
    }

    pub fn is_dry(&self) -> bool {
        self.dry_run().is_some()
    }

    /// Returns the page's stored document, if it has text.
    pub async fn old_document(&self, page: &Page) -> Result<Option<Document>> {
        if page.is_live() { Ok(self.context.store.document(page.id, None).await?) } else { Ok(None) }
    }

    /// Plans what one check found, and queues the result for commit.
    pub async fn apply(self: &Arc<Self>, page: Page, outcome: Outcome) -> Result<()> {
        let Outcome::Fetched(capture) = &outcome else {
            return self.write(self.planned(page, None, outcome)).await;
        };
        let differs = page.is_live() && page.hash != Some(capture.document.hash());
        let mut old = if differs { self.old_document(&page).await? } else { None };
        // A hook or a search may check a page before an upgrade has reprocessed it. Only what the site itself changed
        // is then logged and guarded, so the new text is compared with what the same recipe makes of the old body.
        if differs
            && page.recipe != capture.recipe
            && let Some(reread) = reprocess::stored_body(self, &page).await?
        {
            old = Some(reread);
        }
        let run = self.clone();
        let plan = move || run.planned(page, old.as_ref(), outcome);
        match &self.writer {
            Writer::Dry(dry_run) => dry_run.take(self, compute(plan).await?).await,
            Writer::Store(committer) => committer.send(compute(|| Prepared::of(plan())).await??).await,
        }
    }

    /// Plans and counts one check. `old` is the stored document, which is needed when the check found different text.
    pub fn planned(&self, page: Page, old: Option<&Document>, outcome: Outcome) -> Write {
        let now = self.now();
        let mut write = plan::plan(page, old, outcome, now);
        self.note_warnings(&write);
        let page = &mut write.page;
        if let Some(scheduler) = self.scheduler.as_ref().filter(|_| write.staged.is_none()) {
            locked(scheduler).checked(page, now);
        }
        page.error = page.error.take().map(|error| self.context.config.secrets.hide(&error));
        tracing::debug!(url = page.url, state = page.state.name(), staged = write.staged.is_some(), "planned");
        let Tally { report: SourceReport { counts, .. }, failures, skips, left_out, .. } = &mut *locked(&self.tally);
        counts.checked += 1;
        match (page.state, page.error.as_deref().unwrap_or_default()) {
            _ if write.staged.is_some() || write.change.is_some() => {}
            (State::Indexed, _) => counts.unchanged += 1,
            (State::Removed, _) => {}
            (_, cause) if page.failures > 0 => failures.add(cause, &page.url),
            _ if left_out.has(&page.url) => counts.skipped += 1,
            (_, cause) => skips.add(cause, &page.url),
        }
        write
    }

    /// Queues the write that releases or holds a staged page, and schedules the page's next check.
    pub async fn conclude(&self, mut write: Write) -> Result<()> {
        if let Some(scheduler) = self.scheduler.as_ref().filter(|_| write.page.next_scan.is_some()) {
            locked(scheduler).checked(&mut write.page, self.now());
        }
        self.write(write).await
    }

    /// Queues a write for commit. Waits only while the queue is full.
    pub async fn write(&self, write: Write) -> Result<()> {
        match (&self.writer, &write.text) {
            (Writer::Dry(dry_run), _) => dry_run.take(self, write).await,
            (Writer::Store(committer), plan::Text::Replace { .. }) => {
                committer.send(compute(|| Prepared::of(write)).await??).await
            }
            (Writer::Store(committer), _) => committer.send(Prepared::of(write)?).await,
        }
    }

    /// Commits a batch that the caller has gathered, without going through the queue.
    pub async fn commit(&self, batch: Batch) -> Result<()> {
        committer::commit(&self.context, Batch { fence: self.fence.clone(), ..batch }, &self.tally).await
    }

    /// Returns once all that was queued is committed.
    pub async fn flush(&self) -> Result<()> {
        match &self.writer {
            Writer::Store(committer) => committer.flush().await,
            Writer::Dry(_) => Ok(()),
        }
    }

    /// Confirms, in one write, every page that is neither failing nor held, as of `time`. Call it only after each page
    /// that the origin had changed or lost by then has its outcome, and the guard has decided.
    pub(crate) async fn confirm_all(&self, time: Time) -> Result<()> {
        self.flush().await?;
        let is_all_stored = locked(&self.tally).overtaken.is_empty();
        match &self.fence {
            Some(fence) if is_all_stored => {
                Ok(self.context.store.set_caught_up(&self.source.name, time, fence).await?)
            }
            _ => Ok(()),
        }
    }

    pub fn count(&self, change: impl FnOnce(&mut Counts)) {
        change(&mut locked(&self.tally).report.counts);
    }

    pub fn counts(&self) -> Counts {
        let tally = locked(&self.tally);
        Counts {
            failed: tally.report.counts.failed + tally.failures.total(),
            skipped: tally.report.counts.skipped + tally.skips.total(),
            ..tally.report.counts
        }
    }

    /// Reports something that needs attention.
    pub fn problem(&self, kind: ProblemKind, detail: impl Into<String>) {
        self.report(Problem::new(kind, detail));
    }

    /// As [`Self::problem`], for one that has a URL or advice.
    pub fn report(&self, problem: Problem) {
        let detail = self.context.config.secrets.hide(&problem.detail);
        locked(&self.tally).report.problems.push(Problem { detail, ..problem }.in_source(&self.source.name));
    }

    /// Reports something that is worth knowing, though nothing is wrong.
    pub fn note(&self, text: impl AsRef<str>) {
        locked(&self.tally).report.notes.push(self.context.config.secrets.hide(text.as_ref()));
    }

    /// Notes that the source's `select` matches nothing in this page, so that its main text was guessed instead.
    pub fn unselected(&self, url: &str) {
        locked(&self.tally).unselected.add("`select` matches nothing", url);
    }

    /// Notes what the reader left out of the text that this write stores.
    pub(super) fn note_warnings(&self, write: &Write) {
        if let plan::Text::Replace { document, .. } = &write.text
            && !document.warnings.is_empty()
        {
            locked(&self.tally).read_in_part.add(&document.warnings.join("; "), &write.page.url);
        }
    }

    /// Tells the observer that `done` of the `found` pages are checked.
    pub fn progress(&self, done: usize, found: usize) {
        self.context.tell(Event::Checking { source: &self.source.name, done, found });
    }

    /// Commits what is queued, stores what the run has learned, and returns its report.
    pub(crate) async fn finish(&self) -> Result<SourceReport> {
        self.flush().await?;
        self.discount_withdrawn().await?;
        let name = &self.source.name;
        let counts = self.counts();
        if !self.is_dry() {
            self.note_time().await?;
            self.context.withhold_old_pages(&self.source).await?;
            let work =
                Work { checks: counts.checked, unchanged: counts.unchanged, chunks_reused: counts.chunks_reused };
            let scheduler = if self.is_helper { None } else { self.scheduler.as_ref() };
            let learned = scheduler.map(|scheduler| notes::scheduler(name).entry(Some(&locked(scheduler))));
            let learned = learned.into_iter().filter_map(|(name, text)| Some((name, text?))).collect();
            self.context.store.add_work(name, work, learned).await?;
        }
        self.context.tell(Event::Checked { source: name });
        let seconds = self.began.elapsed().as_secs_f64();
        let Counts { checked, added, changed, removed, held, failed, requests, .. } = counts;
        if checked > 0 {
            tracing::info!(checked, added, changed, removed, held, failed, requests, seconds, "checks ended");
        }

        let mut tally = locked(&self.tally);
        let mut report = take(&mut tally.report);
        let failures = take(&mut tally.failures).summary("failed", ProblemKind::PagesFailing);
        report.problems.extend(failures.into_iter().map(|problem| problem.in_source(name)));
        let mut remarks = take(&mut tally.unselected).summary("guessed the content of", ProblemKind::Configuration);
        remarks.extend(take(&mut tally.read_in_part).summary("read only part of", ProblemKind::Other));
        // Skipped pages, such as dead links, are left out of the report of a sync that found everything unchanged.
        if added + changed > 0 || counts.unchanged == 0 {
            remarks.extend(take(&mut tally.skips).summary("skipped", ProblemKind::Other));
        }
        take(&mut tally.left_out).report(&mut report, self.options.due && added + changed == 0);
        report.notes.extend(remarks.iter().map(Problem::to_string));
        Ok(SourceReport { name: name.clone(), counts, seconds, ..report })
    }
}
