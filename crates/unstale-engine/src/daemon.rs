//! Keeps an index fresh under the latest valid version of `unstale.toml`, until the future is dropped.
//!
//! The daemon only decides when each service runs. Each service takes its work from the store under a lease, so any
//! number of daemons and commands can run side by side.

use std::collections::HashSet;
use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, TryFutureExt};
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use unstale_core::Time;
use unstale_core::config::{Location, Source};
use unstale_core::time::MINUTE;

use crate::follow::embedding::EmbedOptions;
use crate::ingest::LastPass;
use crate::sources::Access;
use crate::sync::peers::{self, Heartbeat};
use crate::{Context, Engine, Error, Event, Options, Result, SourceReport, TaskKind, migrate};

/// How often the daemon polls `unstale.toml`, and the queues in the store that other processes fill.
const POLL: Duration = Duration::from_millis(500);
/// The shortest pause between two rounds of a source. Pages that come due during the pause share the next round.
const SHORTEST_REST: Duration = Duration::from_millis(50);
/// A loop that has failed rests this long before it tries again.
const RETRY_DELAY: Duration = Duration::from_secs(5);
/// Embedding waits this long after a commit, so that a passage that changes again meanwhile is embedded only once.
const DEBOUNCE: Duration = Duration::from_millis(200);
/// A failing embedder is tried at least this often.
const LONGEST_EMBEDDER_BACKOFF: Duration = Duration::from_secs(120);
/// An embedder that goes on failing is reported again after this long.
const REPEAT_WARNING: Duration = Duration::from_secs(600);

/// Limits how many sources are worked on at once. First passes can take hours, so they have a limit of their own, and
/// cannot delay the checks that keep other sources within `max_age`.
struct Permits {
    first_passes: Semaphore,
    others: Semaphore,
}

impl Default for Permits {
    fn default() -> Self {
        Self { first_passes: Semaphore::new(8), others: Semaphore::new(16) }
    }
}

#[derive(Clone)]
pub struct Daemon {
    engine: Arc<watch::Sender<Engine>>,
    roaming: bool,
}

impl Daemon {
    /// With `roaming`, a host that cannot be reached is taken for this machine being offline.
    pub async fn new(engine: Engine, roaming: bool) -> Result<Self> {
        engine.context.require_secrets()?;
        migrate::refuse_to_start_over(&engine.context).await?;
        Ok(Self { engine: Arc::new(watch::Sender::new(engine)), roaming })
    }

    /// Returns the index under the configuration that is in force.
    pub fn engine(&self) -> Engine {
        self.engine.borrow().clone()
    }

    /// Reloads `unstale.toml`. If it is invalid, or `check` refuses it, the old configuration stays in force.
    pub fn reload(&self, check: impl Fn(&Engine) -> Result<()>) -> Result<Engine> {
        let engine = self.engine().reloaded()?;
        engine.context.require_secrets()?;
        check(&engine)?;
        self.engine.send_replace(engine.clone());
        Ok(engine)
    }

    /// Runs every loop, and starts them afresh whenever another configuration comes into force.
    pub async fn run(&self, check: impl Fn(&Engine) -> Result<()>) -> Infallible {
        loop {
            let engine = self.engine();
            let heartbeat = Heartbeat::start(&engine.context).await;
            let mut loops = JoinSet::new();
            let options = Options { due: true, roaming: self.roaming, ..Options::default() };
            let worker = engine.clone();
            loops.spawn(async move {
                loop {
                    supervise(&worker.context, "the daemon", run_loops(&worker, &options).map(Ok)).await;
                }
            });
            self.wait_for_reload(&engine.context, &check).await;
            loops.shutdown().await;
            engine.context.tracker.clear_progress();
            if let Err(error) = async { heartbeat?.end().await }.await {
                tracing::warn!(%error, "this worker's heartbeat could not be stored");
            }
        }
    }

    /// Watches the file, and returns once the configuration of `context` is no longer in force.
    async fn wait_for_reload(&self, context: &Context, check: impl Fn(&Engine) -> Result<()>) {
        let mut seen = Some(context.config_hash);
        let mut tried = seen;
        while self.engine.borrow().context.config_hash == context.config_hash {
            sleep(POLL).await;
            // An editor may be halfway through saving the file, so two polls must read the same text first.
            let before = std::mem::replace(&mut seen, context.settings.present_hash());
            if seen == before && std::mem::replace(&mut tried, seen) != seen {
                let reloaded = self.reload(&check);
                context.tracker.set_refused_edit(reloaded.as_ref().err(), context.now());
                context.tell(Event::Notice(&match reloaded {
                    Ok(_) => "unstale.toml was read again".into(),
                    Err(error) => format!("{error}\nThe configuration before it stays in force"),
                }));
            }
        }
    }
}

async fn run_loops(engine: &Engine, options: &Options) {
    let prepare = async || {
        engine.embedding.announce_model_change().await?;
        engine.embedding.set_target_model().await?;
        engine.webhooks.enrol_receivers().await
    };
    while let Err(error) = prepare().await {
        report_and_rest(&engine.context, "the store", error).await;
    }
    let permits = Arc::<Permits>::default();
    let mut sources = JoinSet::new();
    for source in engine.config().sources.iter().cloned() {
        let (engine, options, permits) = (engine.clone(), options.clone(), permits.clone());
        sources.spawn(async move {
            loop {
                supervise(&engine.context, &source.name, tend(&engine, &source, &options, &permits)).await;
            }
        });
    }
    tokio::join!(
        answer_requests(engine),
        embed(engine),
        engine.sinks.keep_delivering(),
        engine.webhooks.keep_notifying(),
        watch_answers(engine),
        keep_house(engine)
    );
}

/// Runs `work`. If it fails, or even panics, says so and rests, so that the caller can try again.
async fn supervise(context: &Context, what: &str, work: impl Future<Output = Result<()>>) {
    let ended = AssertUnwindSafe(work).catch_unwind().await;
    if let Err(error) = ended.unwrap_or_else(|_| Err(Error::failed("an internal task ended early".into()))) {
        report_and_rest(context, what, error).await;
    }
}

async fn report_and_rest(context: &Context, what: &str, error: Error) {
    context.tell(Event::Notice(&context.config.secrets.hide(&format!("{what}: {error}"))));
    sleep(RETRY_DELAY).await;
}

/// Follows the source if it is a stream. Otherwise does its next pass or round if that is due, and then waits a while.
async fn tend(engine: &Engine, source: &Source, options: &Options, permits: &Permits) -> Result<()> {
    let context = &engine.context;
    let connector = engine.sources.connector(source).await?;
    if let Access::Stream(stream) = connector.access() {
        return stream.follow().await;
    }
    // Other processes, hooks and questions also change when the source is due, so that time is read again after at most
    // this long.
    let longest_rest = (source.max_age / 10).clamp(SHORTEST_REST, MINUTE / 2);
    let work = engine.syncer.next_work(source, &*connector).await?;
    if work.due > context.now() {
        sleep(work.due.since(context.now()).clamp(SHORTEST_REST, longest_rest)).await;
        return Ok(());
    }
    let is_first_pass = work.is_pass && work.due == Time(0);
    let permit = if is_first_pass { &permits.first_passes } else { &permits.others }.acquire().await;
    let done = engine.syncer.do_work(source, &*connector, work, options).await?;
    drop(permit);
    let rest = match done {
        None => longest_rest.min(POLL * 4),
        Some(done) if done.was_offline => longest_rest,
        Some(done) => {
            tell_if_news(context, &done.report);
            SHORTEST_REST
        }
    };
    sleep(rest).await;
    Ok(())
}

fn tell_if_news(context: &Context, report: &SourceReport) {
    let counts = report.counts;
    if counts.added + counts.changed + counts.removed > 0 || !report.problems.is_empty() {
        context.tell(Event::Done(report));
    }
}

/// Carries out the checks that hooks and clients ask for, with one task at a time for each source.
async fn answer_requests(engine: &Engine) {
    let context = &engine.context;
    let mut tasks = JoinSet::new();
    let mut busy = HashSet::new();
    loop {
        while let Some(done) = tasks.try_join_next() {
            done.iter().for_each(|name| _ = busy.remove(name));
        }
        let names = context.store.requested_sources().await.unwrap_or_default();
        for source in names.iter().filter_map(|name| context.config.source(name)) {
            if !busy.insert(source.name.clone()) {
                continue;
            }
            let (engine, source) = (engine.clone(), source.clone());
            tasks.spawn(async move {
                let tell =
                    |report: Option<SourceReport>| report.iter().for_each(|it| tell_if_news(&engine.context, it));
                let checks = engine.syncer.answer_requests(&source).boxed();
                let task = engine.context.track(TaskKind::Check, &source.name, checks, |it| Some(it.as_ref()?.counts));
                supervise(&engine.context, &source.name, task.map_ok(tell)).await;
                source.name
            });
        }
        let _ = timeout(POLL, context.signals.check_requested.notified()).await;
    }
}

/// Embeds what commits queue, and backs off while the embedder fails.
async fn embed(engine: &Engine) {
    let context = &engine.context;
    let mut backoff = RETRY_DELAY;
    let mut last_warning: Option<Instant> = None;
    loop {
        let queued = context.signals.passages_queued.notified();
        let options = EmbedOptions { accept_cost: false, waits: false };
        let failure = match engine.embedding.embed_pending(options, watch::channel(false).1).await {
            Ok(embedded) => embedded.problem.map(|problem| problem.to_string()),
            Err(error) => Some(error.to_string()),
        };
        context.tracker.end(TaskKind::Embed, None, failure.clone().map_or(Ok(None), Err), context.now());
        if let Some(failure) = failure {
            if last_warning.is_none_or(|at| at.elapsed() > REPEAT_WARNING) {
                context.tell(Event::Notice(&failure));
                last_warning = Some(Instant::now());
            }
            let _ = timeout(backoff, context.signals.embedding_requested.notified()).await;
            backoff = (backoff * 2).min(LONGEST_EMBEDDER_BACKOFF);
            continue;
        }
        backoff = RETRY_DELAY;
        last_warning = None;
        let _ = timeout(POLL * 2, queued).await;
        sleep(DEBOUNCE).await;
    }
}

/// Asks the standing questions again whenever the index has changed.
async fn watch_answers(engine: &Engine) {
    /// Under a steady flow of changes, the rest between two looks is this many times as long as a look.
    const REST_FOR_A_LOOK: u32 = 10;
    let context = &engine.context;
    while !context.config.watches.is_empty() {
        let began = Instant::now();
        let look = async {
            // The answers would change again and again during a first pass, so a question waits for its end.
            let mut is_all_read = true;
            for source in context.config.sources.iter().filter(|source| !matches!(source.location, Location::Stream(_)))
            {
                is_all_read &= LastPass::of(context, source, None).await?.exists();
            }
            for watch in engine.watcher.look(is_all_read).await? {
                context.tell(Event::Notice(&format!("the answer to watch `{watch}` changed")));
            }
            Ok(())
        };
        supervise(context, "the standing questions", look).await;
        sleep((began.elapsed() * REST_FOR_A_LOOK).clamp(POLL * 2, MINUTE)).await;
    }
}

/// Does the periodic chores: raises alerts for stale sources, withholds old text, and prunes history.
async fn keep_house(engine: &Engine) {
    /// Freshness is recorded once in this many ticks, since that reads a sample of every source.
    const TICKS_A_RECORD: u32 = 5;
    let context = &engine.context;
    let shortest_promise = context.config.sources.iter().map(|source| source.max_age).min().unwrap_or(MINUTE * 10);
    let interval = (shortest_promise / 10).clamp(POLL, MINUTE);
    let mut disagreed = false;
    for tick in 0u32.. {
        sleep(if tick == 0 { POLL * 4 } else { interval }).await;
        let chores = async {
            let disagreement = peers::disagreement(context).await?;
            if let Some(problem) = &disagreement
                && !disagreed
            {
                context.tell(Event::Notice(&problem.to_string()));
            }
            disagreed = disagreement.is_some();
            let Some(_lease) = context.try_lease("the watch").await? else { return Ok(()) };
            for source in &context.config.sources {
                context.withhold_old_pages(source).await?;
            }
            if !context.config.notify.is_empty() {
                engine.webhooks.raise_alerts().await?;
            }
            if tick % TICKS_A_RECORD == 0 {
                engine.monitor.record_freshness().await?;
            }
            engine.webhooks.prune_history().await
        };
        supervise(context, "the store", chores).await;
    }
}
