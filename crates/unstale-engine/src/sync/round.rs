//! Does what a source's schedule asks for. For a source that is checked page by page, that is a round: its listings,
//! and then its pages for as long as the budget allows. A worker that finds a round under way helps with it.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};
use tracing::instrument;
use unstale_core::config::Source;
use unstale_core::time::MINUTE;
use unstale_core::{PageId, Time};

use super::Syncer;
use super::batches::Batches;
use super::shared_round::{SharedRound, is_worth_sharing};
use super::source::page_checker;
use crate::ingest::{LastPass, RunSetup};
use crate::lock::locked;
use crate::sources::{Connector, PageChecker, Urgency};
use crate::{Options, Result, Run, SourceReport, lease};

/// A daemon's round ends after this long, so that what it staged is decided and other sources get a turn.
const LONGEST_ROUND: Duration = MINUTE;
/// Syncs that start together wait this long for the one that has the source to open its round.
const WAIT_FOR_LEADER: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(50);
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

    /// Does the work that [`Self::next_work`] found due. Returns `None` if another process has the source and needs no
    /// help, or has done the work meanwhile.
    #[instrument(name = "run", skip_all, fields(source = source.name))]
    pub(crate) async fn do_work(
        &self,
        source: &Source,
        connector: &dyn Connector,
        work: NextWork,
        options: &Options,
    ) -> Result<Option<WorkDone>> {
        let context = &self.context;
        let Some(lease) = context.try_lease(&lease::of_source(&source.name)).await? else {
            let (Some(checker), false) = (page_checker(connector), work.is_pass) else { return Ok(None) };
            let report = self.help(source, checker, options, Some(context.now() + LONGEST_ROUND)).await?;
            return Ok(report.map(|report| WorkDone { report, was_offline: false }));
        };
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
        let mut shared = None;
        if is_worth_sharing(&run.context, &run.source, checker, &run.options).await? {
            shared = SharedRound::open(run, scheduler).await?;
        }
        let listings_due = locked(scheduler).listings_due(run.now());
        if listings_due <= run.now() {
            checks.read_listings().await?;
        }
        let mut spent = Batches::new(run, scheduler, shared.as_ref()).check(&mut *checks, until).await?;
        if let Some(shared) = shared {
            let helped = shared.close(run).await?;
            locked(scheduler).spend(helped, run.now());
            // Whatever is still due was left by a helper that died, or came due behind the cursor.
            spent += Batches::new(run, scheduler, None).check(&mut *checks, until).await?;
        }

        run.decide(checks.conclude().await?).await?;
        let counts = run.counts();
        // New pages and the guard's samples count against the budget too.
        locked(scheduler).spend(counts.checked.saturating_sub(spent), run.now());
        let pages = if run.is_dry() {
            (locked(scheduler).pace().pages + counts.added).saturating_sub(counts.removed)
        } else {
            run.context.store.live_pages(&run.source.name).await?
        };
        self.ingest.keep_pace(run, Some(pages)).await?;
        run.count(|counts| counts.pages = pages);
        Ok(())
    }

    /// As [`Self::help`], for a sync, which does not come back later. If the source's round is yet to be opened, it
    /// waits a little for that.
    pub(super) async fn help_once(
        &self,
        source: &Source,
        connector: &dyn Connector,
        options: &Options,
    ) -> Result<Option<SourceReport>> {
        let Some(checker) = page_checker(connector) else { return Ok(None) };
        let deadline = Instant::now() + WAIT_FOR_LEADER;
        // A pass is due if our settings differ from the leader's, and then we would read its pages in another way.
        while may_help(options) && !self.next_work(source, connector).await?.is_pass {
            let report = self.help(source, checker, options, None).await?;
            if report.is_some()
                || Instant::now() > deadline
                || !is_worth_sharing(&self.context, source, checker, options).await?
            {
                return Ok(report);
            }
            sleep(POLL).await;
        }
        Ok(None)
    }

    /// Checks some due pages of a round that another worker leads, and stops early at `until`. Returns `None` if no
    /// round needs help.
    async fn help(
        &self,
        source: &Source,
        checker: &dyn PageChecker,
        options: &Options,
        until: Option<Time>,
    ) -> Result<Option<SourceReport>> {
        if !may_help(options) || self.context.has_dropped(&source.name) {
            return Ok(None);
        }
        let Some((shared, lease)) = SharedRound::join(&self.context, &source.name).await? else { return Ok(None) };
        let fence = Some(shared.fence_of(&lease));
        let setup = RunSetup { options: options.clone(), fence, dry_run: None, schedules_pages: true, is_helper: true };
        let run = self.ingest.start(source, setup).await?;
        let Some(scheduler) = &run.scheduler else { return Ok(None) };
        let work = async {
            let mut checks = checker.begin(&run, Urgency::Schedule).await?;
            Batches::new(&run, scheduler, Some(&shared)).check(&mut *checks, until).await?;
            checks.hand_over().await?;
            let pages = self.context.store.live_pages(&source.name).await?;
            run.count(|counts| counts.pages = pages);
            run.finish().await
        };
        match work.await {
            Err(error) if error.is_lost_lease() => {
                let idle = SourceReport::idle(source, "another unstale took over the checks that this one had begun");
                Ok(Some(SourceReport { counts: run.counts(), ..idle }))
            }
            report => report.map(Some),
        }
    }
}

/// A helper takes any host's pages and leaves removals to the leader, so it could honour neither a shard nor consent.
fn may_help(options: &Options) -> bool {
    options.shard.is_none() && !options.accept_removals
}
