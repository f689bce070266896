//! One pass over some or all pages of a source, whatever its kind: plans each outcome, commits it, and keeps count.

mod causes;
mod committer;
mod cores;
mod decide;
mod rehearsal;
mod verdict;

use std::collections::HashSet;
use std::mem::take;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use unstale_core::config::Source;
use unstale_core::page::{Page, State};
use unstale_core::plan::{self, Outcome, Write};
use unstale_core::schedule::Scheduler;
use unstale_core::{Document, Hash, Time, chunk};
use unstale_extract::Recipe;
use unstale_store::{Batch, Fence, Prepared, Work};

use self::causes::Causes;
use self::committer::Committer;
pub use self::cores::compute;
pub use self::rehearsal::Rehearsal;
pub use self::verdict::{Evidence, host_prefix};
use crate::{Counts, Engine, Event, Options, Result, SourceReport, now, schedule};

pub struct Run {
    pub engine: Engine,
    pub source: Source,
    pub options: Options,
    pub started: Time,
    pub recipe: Arc<Recipe>,
    /// Stands for all that decides what text a body gives.
    pub recipe_id: i64,
    pub fence: Option<Fence>,
    /// For a source whose pages are checked one at a time.
    pub scheduler: Option<Arc<Mutex<Scheduler>>>,
    /// A request found no host at all, in a run that may be on a laptop with no network.
    pub offline: AtomicBool,
    clock: Instant,
    committer: Committer,
    /// Takes the place of commits in a dry run.
    rehearsal: Option<Arc<Rehearsal>>,
    tally: Arc<Mutex<Tally>>,
}

#[derive(Default)]
struct Tally {
    report: SourceReport,
    failures: Causes,
    skips: Causes,
    overtaken: HashSet<String>,
    unselected: Causes,
}

pub fn recipe_of(source: &Source) -> Recipe {
    let Source { select, ignore, fields, currency, locale, .. } = source.clone();
    Recipe { select, ignore, fields, currency, locale }
}

pub fn recipe_id(Source { select, ignore, fields, currency, locale, .. }: &Source) -> i64 {
    let recipe =
        serde_json::json!([unstale_extract::VERSION, chunk::VERSION, select, ignore, fields, currency, locale]);
    Hash::of(recipe.to_string()).short()
}

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Run {
    /// With a `fence`, nothing is committed once its lease is lost.
    pub async fn start(
        engine: &Engine,
        source: &Source,
        options: &Options,
        fence: Option<Fence>,
        rehearsal: Option<Arc<Rehearsal>>,
    ) -> Result<Arc<Self>> {
        if rehearsal.is_none() {
            engine.store.declare(&source.name, source.category.as_deref(), now()).await?;
            schedule::Pass::note_time(engine, source).await?;
        }
        let scheduler = if source.is_on_the_web() { Some(engine.scheduler(source).await?) } else { None };
        let tally = Arc::<Mutex<Tally>>::default();
        Ok(Arc::new(Self {
            engine: engine.clone(),
            source: source.clone(),
            options: options.clone(),
            started: now(),
            recipe: Arc::new(recipe_of(source)),
            recipe_id: recipe_id(source),
            scheduler,
            offline: AtomicBool::new(false),
            clock: Instant::now(),
            committer: Committer::spawn(engine.clone(), fence.clone(), tally.clone()),
            fence,
            rehearsal,
            tally,
        }))
    }

    pub fn is_offline(&self) -> bool {
        self.offline.load(Ordering::Relaxed)
    }

    /// Whether the page's write was refused, as another came between its check and its commit.
    pub fn was_overtaken(&self, url: &str) -> bool {
        locked(&self.tally).overtaken.contains(url)
    }

    pub fn is_dry(&self) -> bool {
        self.rehearsal.is_some()
    }

    /// The page's stored document, if it has text.
    pub async fn old_document(&self, page: &Page) -> Result<Option<Document>> {
        if page.is_live() { Ok(self.engine.store.document(page.id, None).await?) } else { Ok(None) }
    }

    /// Plans what one check found, and queues the result for commit.
    pub async fn apply(self: &Arc<Self>, page: Page, outcome: Outcome) -> Result<()> {
        let Outcome::Fetched(capture) = &outcome else {
            return self.write(self.planned(page, None, outcome)).await;
        };
        let differs = page.is_live() && page.hash != Some(capture.document.hash());
        let old = if differs { self.old_document(&page).await? } else { None };
        let run = self.clone();
        if self.is_dry() {
            return self.write(compute(move || run.planned(page, old.as_ref(), outcome)).await?).await;
        }
        self.committer.send(compute(move || Prepared::of(run.planned(page, old.as_ref(), outcome))).await??).await
    }

    /// Plans and counts one check. `old` is needed when a page with text got another.
    pub fn planned(&self, page: Page, old: Option<&Document>, outcome: Outcome) -> Write {
        let now = now();
        let mut write = plan::plan(page, old, outcome, now);
        let page = &mut write.page;
        if let Some(scheduler) = self.scheduler.as_ref().filter(|_| write.staged.is_none()) {
            locked(scheduler).checked(page, now);
        }
        page.error = page.error.take().map(|error| self.engine.config.secrets.hide(&error));
        let Tally { report: SourceReport { counts, .. }, failures, skips, .. } = &mut *locked(&self.tally);
        counts.checked += 1;
        match (page.state, page.error.as_deref().unwrap_or_default()) {
            _ if write.staged.is_some() || write.change.is_some() => {}
            (State::Indexed, _) => counts.unchanged += 1,
            (State::Removed, _) => {}
            (_, cause) if page.failures > 0 => failures.add(cause, &page.url),
            (_, cause) => skips.add(cause, &page.url),
        }
        write
    }

    /// Queues the write that finishes a staged check, and sets the page's next one.
    pub async fn conclude(&self, mut write: Write) -> Result<()> {
        if let Some(scheduler) = self.scheduler.as_ref().filter(|_| write.page.next_scan.is_some()) {
            locked(scheduler).checked(&mut write.page, now());
        }
        self.write(write).await
    }

    /// Queues a write for commit. Waits only while the queue is full.
    pub async fn write(&self, write: Write) -> Result<()> {
        match (&self.rehearsal, &write.text) {
            (Some(rehearsal), _) => rehearsal.take(self, write).await,
            (None, plan::Text::Replace { .. }) => self.committer.send(compute(|| Prepared::of(write)).await??).await,
            (None, _) => self.committer.send(Prepared::of(write)?).await,
        }
    }

    /// Commits a batch that the caller has gathered, past the queue.
    pub async fn commit(&self, batch: Batch) -> Result<()> {
        committer::commit(&self.engine, Batch { fence: self.fence.clone(), ..batch }, &self.tally).await
    }

    /// Returns once all that was queued is committed.
    pub async fn flush(&self) -> Result<()> {
        self.committer.flush().await
    }

    pub fn count(&self, change: impl FnOnce(&mut Counts)) {
        change(&mut locked(&self.tally).report.counts);
    }

    pub fn counts(&self) -> Counts {
        let tally = locked(&self.tally);
        Counts {
            failed: tally.report.counts.failed + tally.failures.total(),
            skipped: tally.skips.total(),
            ..tally.report.counts
        }
    }

    /// Reports something that needs attention.
    pub fn problem(&self, text: impl AsRef<str>) {
        locked(&self.tally).report.problems.push(self.engine.config.secrets.hide(text.as_ref()));
    }

    pub fn note(&self, text: impl AsRef<str>) {
        locked(&self.tally).report.notes.push(self.engine.config.secrets.hide(text.as_ref()));
    }

    /// Notes a page whose text was found as usual, since the source's `select` is not in it.
    pub fn unselected(&self, url: &str) {
        locked(&self.tally).unselected.add("`select` matches nothing", url);
    }

    pub fn progress(&self, done: usize, found: usize) {
        self.engine.tell(Event::Checking { source: &self.source.name, done, found });
    }

    pub async fn finish(&self) -> Result<SourceReport> {
        self.flush().await?;
        let Self { engine, source, .. } = self;
        if !self.is_dry() {
            schedule::Pass::note_time(engine, source).await?;
            engine.store.withhold(&source.name, source.withhold_after.map(|limit| now() - limit), now()).await?;
            let Counts { checked: checks, unchanged, chunks_reused, .. } = self.counts();
            let learnt =
                self.scheduler.iter().filter_map(|scheduler| schedule::noted(&source.name, &locked(scheduler)));
            engine.store.add_work(&source.name, Work { checks, unchanged, chunks_reused }, learnt.collect()).await?;
        }
        engine.tell(Event::Checked { source: &source.name });
        let counts = self.counts();
        let mut tally = locked(&self.tally);
        let (mut report, failures, skips) =
            (take(&mut tally.report), take(&mut tally.failures), take(&mut tally.skips));
        report.problems.extend(failures.lines("failed"));
        report.notes.extend(take(&mut tally.unselected).lines("guessed the content of"));
        // A dead link is news once, not on every quiet sync.
        report.notes.extend(
            skips.lines("skipped").into_iter().filter(|_| counts.added + counts.changed > 0 || counts.unchanged == 0),
        );
        Ok(SourceReport { name: source.name.clone(), counts, seconds: self.clock.elapsed().as_secs_f64(), ..report })
    }
}
