//! Does one source's part of a sync: a full pass, or the checks that are due or were asked for.

use std::sync::Arc;

use tracing::{info, instrument};
use unstale_core::Time;
use unstale_core::config::{Source, SourceKind};
use unstale_store::Fence;

use super::{Syncer, requests};
use crate::ingest::{DryRun, LastPass, RunSetup, reprocess, suggest};
use crate::sources::{Access, Connector, Listed, PageChecker, Urgency};
use crate::{Options, Result, Run, SourceReport, lease};

/// One attempt of a sync at one source.
#[derive(Clone)]
pub struct Attempt<'a> {
    pub options: &'a Options,
    pub dry_run: Option<Arc<DryRun>>,
    /// When the sync began.
    pub began: Time,
    /// Whether to wait for another process that is working on the source.
    pub waits: bool,
}

impl Syncer {
    /// Returns `None` if another process is working on the source, and this attempt does not wait.
    #[instrument(name = "run", skip_all, fields(source = source.name))]
    pub(super) async fn sync_source(&self, source: &Source, attempt: Attempt<'_>) -> Result<Option<SourceReport>> {
        let Attempt { options, dry_run, began, waits } = attempt;
        let connector = self.sources.connector(source).await?;
        if let Access::Stream(stream) = connector.access() {
            return stream.catch_up(options).await.map(Some);
        }
        let is_shared_by_shards = options.shard.is_some() && source.location.is_list();
        let lease_name = lease::of_source(&source.name);
        let lease = match waits {
            _ if options.dry_run => None,
            true if options.due && !is_shared_by_shards => {
                let helped = self.help_once(source, &*connector, options).await?;
                return Ok(Some(
                    helped.unwrap_or_else(|| SourceReport::idle(source, "another unstale is checking it")),
                ));
            }
            true => Some(self.context.lease(&lease_name).await?),
            false => match self.context.try_lease(&lease_name).await? {
                None => return Ok(None),
                lease => lease,
            },
        };
        let last = LastPass::of(&self.context, source, options.shard).await?;
        let was_checked_meanwhile = began < last.started() && last.started() <= self.context.now();
        if was_checked_meanwhile && !(options.force || options.accept_removals || options.due) {
            let idle = SourceReport::idle(source, "another unstale checked it meanwhile");
            return Ok(Some(SourceReport { problems: last.problems(source), ..idle }));
        }

        let fence = lease.as_ref().map(lease::Held::fence);
        let run = self.ingest.start(source, RunSetup { dry_run, ..run_setup(&*connector, options, fence) }).await?;
        let requests = if options.dry_run || is_shared_by_shards {
            Vec::new()
        } else {
            self.context.store.requests(&source.name, usize::MAX).await?
        };
        let checker = page_checker(&*connector);
        let is_pass_due = last.due(source, checker.is_none()).is_some_and(|due| due <= self.context.now());
        let is_whole = !options.due || is_pass_due || requests::need_full_pass(&*connector, &requests);
        requests::check(&run, &*connector, &requests).await?;
        if let Some(checker) = checker
            && !is_whole
            && last.next().is_none()
        {
            self.check_due_pages(&run, checker, None).await?;
        }
        let report = if is_whole { self.full_pass(&run, &*connector).await? } else { run.finish().await? };
        requests::fulfil(&run, requests).await?;
        Ok(Some(report))
    }

    /// Starts a run that stores what it finds. With a `fence`, nothing is committed once that lease is lost.
    pub(super) async fn start_run(
        &self,
        source: &Source,
        connector: &dyn Connector,
        options: &Options,
        fence: Option<Fence>,
    ) -> Result<Arc<Run>> {
        self.ingest.start(source, run_setup(connector, options, fence)).await
    }

    /// Has the connector list every page of the run's source, lets the guard decide, and plans the next pass.
    pub(super) async fn full_pass(&self, run: &Arc<Run>, connector: &dyn Connector) -> Result<SourceReport> {
        info!("a full pass begins");
        let pass = run.begin_pass();
        reprocess::outdated(run, connector.recipe_id(run)).await?;
        match connector.list(run).await? {
            Listed::Pages(evidence) => {
                let listed_at = evidence.listed_at;
                run.decide(evidence).await?;
                if let Some(time) = listed_at {
                    run.confirm_all(time).await?;
                }
            }
            Listed::RecordsInstead => {
                let records = self.sources.connector_of_kind(&run.source, SourceKind::Records);
                return Box::pin(self.full_pass(&run.without_scheduler(), &*records)).await;
            }
        }
        run.flush().await?;
        let tally = self.context.store.tally(&run.source.name).await?;
        run.count(|counts| (counts.pages, counts.duplicates) = (tally.live, tally.duplicates));
        if run.is_dry() {
            run.count(|counts| counts.pages = (counts.pages + counts.added).saturating_sub(counts.removed));
            return run.finish().await;
        }
        let is_first_crawl = run.scheduler.is_some() && tally.live > 0 && run.counts().added == tally.live;
        if is_first_crawl {
            suggest::repeated_line(run).await?;
        }
        self.ingest.keep_pace(run, Some(tally.live)).await?;
        let report = run.finish().await?;
        run.record_pass(pass, &report, matches!(connector.access(), Access::Local)).await?;
        Ok(report)
    }
}

/// Checks the pages at these URLs, and lets the guard decide about those that are lost.
pub async fn check_pages(run: &Arc<Run>, checker: &dyn PageChecker, urls: Vec<String>, urgency: Urgency) -> Result<()> {
    let mut checks = checker.begin(run, urgency).await?;
    checks.check(run.context.store.pages_at(&run.source.name, urls).await?).await?;
    run.decide(checks.conclude().await?).await
}

pub fn page_checker(connector: &dyn Connector) -> Option<&dyn PageChecker> {
    match connector.access() {
        Access::ByPage(checker) => Some(checker),
        _ => None,
    }
}

fn run_setup(connector: &dyn Connector, options: &Options, fence: Option<Fence>) -> RunSetup {
    let schedules_pages = page_checker(connector).is_some();
    RunSetup { options: options.clone(), fence, schedules_pages, ..RunSetup::default() }
}
