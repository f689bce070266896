//! Does what a source's schedule asks for. For a source that is checked page by page, that is a round: its listings,
//! the pages that are about to exceed `max_age`, the pages in the same folder as one that changed, and then the pages
//! that are due, earliest first, for as long as the budget allows.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tracing::instrument;
use unstale_core::config::Source;
use unstale_core::page::Page;
use unstale_core::plan::Write;
use unstale_core::schedule::Scheduler;
use unstale_core::time::MINUTE;
use unstale_core::{PageId, Time};

use super::Syncer;
use super::source::page_checker;
use crate::ingest::LastPass;
use crate::lock::locked;
use crate::sources::{Connector, PageChecker, Urgency};
use crate::{Options, Result, Run, SourceReport, lease};

/// A batch has twice as many pages as are checked at once, so that connections seldom wait for its last page.
const BATCH_SIZE: usize = 96;
/// When a page changes, the others in its folder are checked this many at a time. After each batch the scheduler
/// decides whether to go on.
const SWEPT_AT_ONCE: usize = 8;
/// A daemon's round ends after this long, so that what it staged is decided and other sources get a turn.
const LONGEST_ROUND: Duration = MINUTE;
const NEVER: Time = Time(i64::MAX);

/// What a source needs next.
#[derive(Clone, Copy)]
pub struct NextWork {
    pub due: Time,
    /// True for a full pass, and false for a round.
    pub is_pass: bool,
}

/// What came of the work that was due.
pub struct WorkDone {
    pub report: SourceReport,
    /// True if nothing was checked because this machine seems to be offline.
    pub was_offline: bool,
}

impl Syncer {
    pub(crate) async fn next_work(&self, source: &Source, connector: &dyn Connector) -> Result<NextWork> {
        let is_read_whole = page_checker(connector).is_none();
        Ok(match LastPass::of(&self.context, source, None).await?.due(source, is_read_whole) {
            Some(due) => NextWork { due, is_pass: true },
            None => NextWork { due: self.next_round(source).await?, is_pass: false },
        })
    }

    /// Does the work that [`Self::next_work`] found due. Returns `None` if another process has the source, or has done
    /// the work meanwhile.
    #[instrument(name = "run", skip_all, fields(source = source.name))]
    pub(crate) async fn do_work(
        &self,
        source: &Source,
        connector: &dyn Connector,
        work: NextWork,
        options: &Options,
    ) -> Result<Option<WorkDone>> {
        let context = &self.context;
        let Some(lease) = context.try_lease(&lease::of_source(&source.name)).await? else { return Ok(None) };
        let is_still_due = |next: NextWork| next.is_pass && next.due <= context.now();
        if context.has_dropped(&source.name)
            || (work.is_pass && !is_still_due(self.next_work(source, connector).await?))
        {
            return Ok(None);
        }
        let run = self.start_run(source, connector, options, Some(lease.fence())).await?;
        let report = match page_checker(connector) {
            Some(checker) if !work.is_pass => {
                self.check_due_pages(&run, checker, Some(context.now() + LONGEST_ROUND)).await?;
                run.finish().await?
            }
            _ => self.full_pass(&run, connector).await?,
        };
        let was_offline = run.is_offline() && report.counts.checked == 0;
        Ok(Some(WorkDone { report, was_offline }))
    }

    /// Returns when the source's pages or listings next need a round.
    async fn next_round(&self, source: &Source) -> Result<Time> {
        let store = &self.context.store;
        let scheduler = locked(&*self.ingest.scheduler(source).await?).clone();
        if scheduler.is_outdated() {
            return Ok(Time(0));
        }
        let now = self.context.now();
        let due = store.next_due(&source.name).await?.unwrap_or(NEVER);
        let wanted = if scheduler.alarm().is_some() { Time(0) } else { due };
        // A page that is about to exceed `max_age` is checked whatever the budget. Any due page may soon be one, so the
        // budget delays a round by at most this long.
        let longest_delay = (source.max_age / 20).min(MINUTE);
        let allowed = scheduler.allowed_at().min(due.max(now) + longest_delay);
        let promised = store.due(&source.name, now, Some(now - scheduler.pace().longest()), (Time(0), PageId::NONE), 1);
        let is_pressing = allowed > now && due <= now && !promised.await?.is_empty();
        Ok(if is_pressing { now } else { wanted.max(allowed).min(scheduler.listings_due(now)) })
    }

    /// Checks what is due, each page at most once, and stops early at `until`.
    pub(super) async fn check_due_pages(
        &self,
        run: &Arc<Run>,
        checker: &dyn PageChecker,
        until: Option<Time>,
    ) -> Result<()> {
        let Some(scheduler) = &run.scheduler else { return Ok(()) };
        self.ingest.keep_pace(run, None).await?;
        let mut checks = checker.begin(run, Urgency::Schedule).await?;
        locked(scheduler).open_round(run.now());
        let listings_due = locked(scheduler).listings_due(run.now());
        if listings_due <= run.now() {
            checks.read_listings().await?;
        }
        let start = Some((Time(0), PageId::NONE));
        let mut round = Round { run, scheduler, promised: start, due: start, swept: HashSet::new() };
        let mut spent = 0;
        // A list of URLs goes on even if the machine seems offline, since its other hosts may still answer.
        while (!run.is_offline() || run.source.location.is_list()) && until.is_none_or(|until| run.now() < until) {
            let Some(pages) = round.next().await? else { break };
            spent += pages.len();
            locked(scheduler).spend(pages.len(), run.now());
            checks.check(pages).await?;
        }

        run.decide(checks.conclude().await?).await?;
        let counts = run.counts();
        // New pages and the guard's samples count against the budget too.
        locked(scheduler).spend(counts.checked.saturating_sub(spent), run.now());
        let pages = (locked(scheduler).pace().pages + counts.added).saturating_sub(counts.removed);
        self.ingest.keep_pace(run, Some(pages)).await?;
        run.count(|counts| counts.pages = pages);
        Ok(())
    }
}

/// Picks the pages of one round, a batch at a time.
struct Round<'a> {
    run: &'a Arc<Run>,
    scheduler: &'a Mutex<Scheduler>,
    /// The cursor among the pages that are about to exceed `max_age`. It is `None` once all have been read.
    promised: Option<(Time, PageId)>,
    /// The cursor among the other pages that are due. It is `None` once all have been read.
    due: Option<(Time, PageId)>,
    swept: HashSet<PageId>,
}

impl Round<'_> {
    /// Returns the next batch, which may be empty, or `None` when the round is over.
    async fn next(&mut self) -> Result<Option<Vec<Page>>> {
        let (Run { context, source, started, .. }, scheduler) = (&**self.run, self.scheduler);
        let pace = locked(scheduler).pace();
        let allowance = locked(scheduler).allowance();
        if let Some(after) = self.promised.filter(|_| pace.budgeted) {
            let pages =
                context.store.due(&source.name, *started, Some(*started - pace.longest()), after, BATCH_SIZE).await?;
            self.promised = place_of(&pages);
            return Ok(Some(self.ours(pages)));
        }
        if allowance == 0 {
            return Ok(None);
        }
        let alarm = locked(scheduler).alarm().map(str::to_owned);
        if let Some(folder) = alarm.filter(|_| !self.run.is_dry()) {
            let mut pages =
                self.ours(context.store.longest_unchecked(&source.name, &folder, allowance.min(SWEPT_AT_ONCE)).await?);
            // Each page is swept once a round. One that cannot be checked would otherwise be picked again for ever.
            pages.retain(|page| self.swept.insert(page.id));
            let mut scheduler = locked(scheduler);
            pages.retain(|page| scheduler.sweeps(&folder, page, self.run.now()));
            if pages.is_empty() {
                scheduler.calm(&folder);
            }
            return Ok(Some(pages));
        }
        let Some(after) = self.due else { return Ok(None) };
        let pages = context.store.due(&source.name, *started, None, after, allowance.min(BATCH_SIZE)).await?;
        self.due = place_of(&pages);
        let mut due = Vec::new();
        for mut page in self.ours(pages) {
            let is_due = locked(scheduler).still_due(&mut page, self.run.now());
            if is_due { due.push(page) } else { self.run.write(Write::ledger(page)).await? }
        }
        Ok(Some(due))
    }

    /// Returns the pages without those of other shards, and without those that this round has checked.
    fn ours(&self, mut pages: Vec<Page>) -> Vec<Page> {
        let shard = self.run.options.shard.filter(|_| self.run.source.location.is_list());
        pages.retain(|page| {
            !page.was_tried_since(self.run.started, self.run.now()) && shard.is_none_or(|shard| shard.has(&page.url))
        });
        pages
    }
}

fn place_of(pages: &[Page]) -> Option<(Time, PageId)> {
    pages.last().and_then(|page| Some((page.next_scan?, page.id)))
}
