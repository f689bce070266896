//! The connector for sources that are followed rather than checked: a PostgreSQL table or a Kafka topic.

mod follower;
mod ids;
mod keys;
mod reread;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::time::{Instant, sleep, timeout};
use unstale_core::Time;
use unstale_core::config::{Location, Source, StreamLocation};
use unstale_net::stream::{self, postgres};
use unstale_store::Work;

use self::follower::{Fault, Follower};
use super::records::{Normaliser, decide_edits};
use super::{Access, ChangeStream, Connector, Listed, StreamStatus};
use crate::ingest::{Ingest, LastPass, RunSetup, reprocess};
use crate::{Advice, Context, Event, Options, Problem, ProblemKind, Result, Run, SourceReport, lease, notes};

const POLL: Duration = Duration::from_millis(200);
/// How long a sync waits for another process that follows the stream to catch up.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a forced sync waits for the lease, which is long enough for another sync but not for a daemon.
const FORCE_TIMEOUT: Duration = Duration::from_secs(2);
/// `status` must answer at once, so it waits only this long for the stream's server.
const STATUS_TIMEOUT: Duration = Duration::from_secs(2);
const LONGEST_BACKOFF: Duration = Duration::from_secs(10);
/// A follower's totals and problems are stored this often.
const SAVE_EVERY: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub struct Stream<'a> {
    pub ingest: &'a Ingest,
    pub source: &'a Source,
    pub location: &'a StreamLocation,
}

#[async_trait]
impl Connector for Stream<'_> {
    /// A stream cannot be listed, so a full pass only has the guard look again at what is staged.
    async fn list(&self, run: &Arc<Run>) -> Result<Listed> {
        Ok(Listed::Pages(run.evidence_of_edits(Time(0)).await?))
    }

    async fn explain_absence(&self, _url: &str) -> Result<String> {
        Ok("no such record has come".into())
    }

    fn access(&self) -> Access<'_> {
        Access::Stream(self)
    }

    fn recipe_id(&self, _run: &Run) -> i64 {
        Normaliser::new(self.source).recipe()
    }
}

#[async_trait]
impl ChangeStream for Stream<'_> {
    async fn catch_up(&self, options: &Options) -> Result<SourceReport> {
        if options.dry_run {
            return Ok(SourceReport::idle(self.source, "a stream is not read in a dry run"));
        }
        let (context, name) = (&self.ingest.context, &self.source.name);
        let began = Instant::now();
        let mut report = self.read_or_wait(options, context.now()).await?;
        context.tell(Event::Checked { source: name });
        report.counts.pages = context.store.live_pages(name).await?;
        Ok(SourceReport { seconds: began.elapsed().as_secs_f64(), ..report })
    }

    /// Reconnects by itself, and tells the observer of each new cause of failure once.
    async fn follow(&self) -> Result<()> {
        let (context, name) = (&self.ingest.context, &self.source.name);
        let mut pause = POLL;
        let mut last_failure = None;
        loop {
            if let Some(lease) = context.try_lease(&lease::of_source(name)).await?
                && !context.has_dropped(name)
            {
                let began = Instant::now();
                let failure = self.read(&Options::default(), &lease, None).await?.problems.pop();
                pause = if began.elapsed() > LONGEST_BACKOFF { POLL } else { (pause * 2).min(LONGEST_BACKOFF) };
                if let Some(problem) = &failure
                    && failure != last_failure
                {
                    context.tell(Event::Notice(&format!("{name}: {problem}")));
                }
                last_failure = failure;
            }
            sleep(pause).await;
        }
    }

    async fn status(&self) -> Result<StreamStatus> {
        let (context, name) = (&self.ingest.context, &self.source.name);
        let caught_up = context.store.caught_up(name).await?;
        let mut held_back_bytes = None;
        if self.location.table.is_some()
            && let Some(position) = notes::stream_position(name).read(&context.store).await?
        {
            let asked = timeout(STATUS_TIMEOUT, postgres::held_back(self.location.url.expose(), &position)).await;
            held_back_bytes = asked.ok().and_then(|found| found.ok()?);
        }
        Ok(StreamStatus { lag_seconds: caught_up.map(|time| context.now().since(time).as_secs_f64()), held_back_bytes })
    }
}

impl Stream<'_> {
    /// Reads up to the time `until`, or waits until the process that follows the stream has done so.
    async fn read_or_wait(&self, options: &Options, until: Time) -> Result<SourceReport> {
        let (context, name) = (&self.ingest.context, &self.source.name);
        let began = Instant::now();
        let problem = loop {
            if let Some(lease) = context.try_lease(&lease::of_source(name)).await? {
                return self.read(options, &lease, Some(until)).await;
            }
            if options.force && began.elapsed() > FORCE_TIMEOUT {
                let detail =
                    "another unstale follows it, so it cannot be read afresh\nStop that one, and run this again";
                break Problem::new(ProblemKind::SourceUnreadable, detail);
            }
            if !options.force && context.store.caught_up(name).await?.is_some_and(|time| time >= until) {
                return decide_edits(self.ingest, self.source, Time(0), options.accept_removals).await;
            }
            if began.elapsed() > CATCH_UP_TIMEOUT {
                let detail = "another unstale follows it, and has not caught up";
                break Problem::new(ProblemKind::Stale, detail).with_advice(Advice::Status);
            }
            sleep(POLL).await;
        };
        Ok(SourceReport { problems: vec![problem.in_source(name)], ..SourceReport::new(name) })
    }

    /// Reads until the index is true up to `until`, or else until the stream fails. A failure is the report's last problem.
    async fn read(&self, options: &Options, lease: &lease::Held, until: Option<Time>) -> Result<SourceReport> {
        let setup = RunSetup { options: options.clone(), fence: Some(lease.fence()), ..RunSetup::default() };
        let run = self.ingest.start(self.source, setup).await?;
        reprocess::outdated(&run, self.recipe_id(&run)).await?;
        let (mut report, ended) = match Follower::open(self, options, lease.fence()).await {
            Ok(mut follower) => {
                let ended = self.take_batches(&mut follower, until).await;
                (follower.close().await, ended)
            }
            Err(fault) => (SourceReport::new(&self.source.name), Err(fault)),
        };
        match ended {
            Ok(()) => {}
            Err(Fault::Stream(error)) => report.problems.push(self.problem_of(&error)),
            Err(Fault::Engine(error)) => return Err(error),
        }
        self.save_report(&report).await?;
        Ok(report)
    }

    /// Stores batches until the stream has caught up to `until`. With no `until`, it ends only with a fault, and saves
    /// its report every `SAVE_EVERY`.
    async fn take_batches(&self, follower: &mut Follower<'_>, until: Option<Time>) -> std::result::Result<(), Fault> {
        let mut last_saved: Option<Instant> = None;
        let mut last_bad_messages = Vec::new();
        loop {
            let caught_up = follower.step().await?;
            if until.is_some() && caught_up >= until {
                return Ok(());
            }
            if until.is_some() || caught_up.is_none() || last_saved.is_some_and(|at| at.elapsed() <= SAVE_EVERY) {
                continue;
            }
            let done = std::mem::take(&mut follower.report);
            for problem in &done.problems {
                self.ingest.context.tell(Event::Notice(&format!("{}: {problem}", self.source.name)));
            }
            // The last bad messages stay in the stored report, so that `status` still shows them after good batches.
            if done.counts.failed > 0 {
                last_bad_messages.clone_from(&done.problems);
            }
            self.save_report(&SourceReport { problems: last_bad_messages.clone(), ..done }).await?;
            last_saved = Some(Instant::now());
        }
    }

    /// Stores the totals and the problems of a report, for `status` to show.
    async fn save_report(&self, report: &SourceReport) -> Result<()> {
        let context = &self.ingest.context;
        let counts = report.counts;
        if counts.checked > 0 {
            let work =
                Work { checks: counts.checked, unchanged: counts.unchanged, chunks_reused: counts.chunks_reused };
            context.store.add_work(&self.source.name, work, Vec::new()).await?;
        }
        LastPass::set_problems(context, self.source, &report.problems).await?;
        context.withhold_old_pages(self.source).await
    }

    fn problem_of(&self, error: &stream::Error) -> Problem {
        let cause = self.ingest.context.config.secrets.hide(&error.to_string());
        let name = &self.source.name;
        let problem = match error {
            stream::Error::Outage(_) => {
                let detail = format!("{cause}\nNothing is lost: it is read on from where it stopped");
                Problem::new(ProblemKind::SourceUnreadable, detail)
            }
            stream::Error::Expired(_) => {
                Problem::new(ProblemKind::SourceUnreadable, cause).with_advice(Advice::Force(Some(name.clone())))
            }
            stream::Error::Setup(_) => Problem::new(ProblemKind::Configuration, cause),
        };
        problem.in_source(name)
    }
}

/// Returns the present, or a later time if one of the source's records was checked by a clock that was ahead.
async fn after_every_check(context: &Context, source: &str) -> Result<Time> {
    let after_the_last = context.store.last_tried(source).await?.map(|last| Time(last.0 + 1));
    Ok(after_the_last.unwrap_or_default().max(context.now()))
}

/// Returns a name that tells this index from others, and that stays the same if its store is deleted.
fn place_of(context: &Context) -> String {
    let machine = std::fs::read_to_string("/etc/machine-id").ok().filter(|id| !id.trim().is_empty());
    let machine = machine.or_else(|| std::fs::read_to_string("/etc/hostname").ok()).unwrap_or_default();
    format!("{} {}", machine.trim(), context.folder.display())
}

/// Drops the source's replication slot, and any publication that unstale made. `report` gets what is left to do.
pub async fn release(context: &Context, name: &str, report: &mut SourceReport) -> Result<()> {
    let Some(position) = notes::stream_position(name).read(&context.store).await? else { return Ok(()) };
    let mut removal = postgres::Removal { position: &position, ..postgres::Removal::default() };
    for source in &context.config.sources {
        let Location::Stream(StreamLocation { url, table: Some(table), publication }) = &source.location else {
            continue;
        };
        if source.name == name {
            removal.url = Some(url.expose());
            removal.table = Some(table);
            removal.publication = publication.as_deref();
        } else if let Some(position) = notes::stream_position(&source.name).read(&context.store).await? {
            removal.other_sources.push((table, position));
        }
    }
    match postgres::release(&removal).await {
        Ok(note) => report.notes.extend(note),
        Err(error) => {
            let detail = context.config.secrets.hide(&error.to_string());
            report.problems.push(Problem::new(ProblemKind::SourceUnreadable, detail).in_source(name));
        }
    }
    Ok(())
}
