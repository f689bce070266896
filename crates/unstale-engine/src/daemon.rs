//! Keeps an index fresh until it is dropped, under whatever `unstale.toml` last said that was sound.
//!
//! Each loop takes its work from the store under a lease, so any number of daemons and commands can run side by side.

use std::collections::HashSet;
use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{FutureExt, TryFutureExt};
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use unstale_core::Time;
use unstale_core::config::{Location, Source};
use unstale_core::time::MINUTE;

use crate::run::Run;
use crate::{Engine, Error, Event, Options, Report, Result, SourceReport, embedding, lease, now, stream, sync};

/// How often the file, and the store's queues that other processes fill, are looked at.
const POLL: Duration = Duration::from_millis(500);
/// A round ends after this long, so that what it staged is decided and other sources get a turn.
const ROUND: Duration = MINUTE;
/// Pages that come due within this of each other share a round.
const SHORTEST_REST: Duration = Duration::from_millis(50);
const AFTER_TROUBLE: Duration = Duration::from_secs(5);
/// A passage that changes again within this is embedded once.
const SETTLE: Duration = Duration::from_millis(200);
/// They are counted apart, so that hours of first syncs keep no promise waiting.
const PASSES_AT_ONCE: usize = 8;
const ROUNDS_AT_ONCE: usize = 16;

#[derive(Clone)]
pub struct Daemon {
    engine: Arc<watch::Sender<Engine>>,
    roaming: bool,
}

impl Daemon {
    /// With `roaming`, a host that cannot be reached is taken for this machine being offline.
    pub async fn new(engine: Engine, roaming: bool) -> Result<Self> {
        engine.config.secrets.require_all().map_err(Error::Usage)?;
        engine.refuse_to_start_over().await?;
        Ok(Self { engine: Arc::new(watch::Sender::new(engine)), roaming })
    }

    /// The index under the configuration that is in force.
    pub fn engine(&self) -> Engine {
        self.engine.borrow().clone()
    }

    /// Puts the file in force as it is now. If it is not sound, or `check` refuses it, the old one stays.
    pub fn reload(&self, check: impl Fn(&Engine) -> Result<()>) -> Result<Engine> {
        let engine = self.engine().reloaded()?;
        engine.config.secrets.require_all().map_err(Error::Usage)?;
        check(&engine)?;
        self.engine.send_replace(engine.clone());
        Ok(engine)
    }

    pub async fn run(&self, check: impl Fn(&Engine) -> Result<()>) -> Infallible {
        loop {
            let engine = self.engine();
            let presence = engine.show_presence().await;
            let mut loops = JoinSet::new();
            let (worker, roaming) = (engine.clone(), self.roaming);
            loops.spawn(async move {
                loop {
                    outlive(&worker, "the daemon", work(worker.clone(), roaming).map(Ok)).await;
                }
            });
            let (mut seen, mut judged) = (Some(engine.stamp), Some(engine.stamp));
            while self.engine().stamp == engine.stamp {
                sleep(POLL).await;
                // An editor may be halfway through saving it.
                let before = std::mem::replace(&mut seen, engine.present_stamp());
                if seen == before && std::mem::replace(&mut judged, seen) != seen {
                    engine.tell(Event::Notice(&match self.reload(&check) {
                        Ok(_) => "unstale.toml was read again".into(),
                        Err(error) => format!("{error}\nThe configuration before it stays in force"),
                    }));
                }
            }
            loops.shutdown().await;
            if let Ok(presence) = presence {
                let _ = presence.end().await;
            }
        }
    }
}

async fn work(engine: Engine, roaming: bool) {
    while let Err(error) =
        async { engine.announce_remodel().await.and(engine.aim().await).and(engine.enrol_receivers().await) }.await
    {
        troubled(&engine, "the store", error).await;
    }
    let (mut sources, turns) = (JoinSet::new(), Arc::new([PASSES_AT_ONCE, ROUNDS_AT_ONCE].map(Semaphore::new)));
    for source in engine.config.sources.iter().cloned() {
        let (engine, turns) = (engine.clone(), turns.clone());
        sources.spawn(async move {
            loop {
                let options = Options { roaming, ..Options::default() };
                match source.location {
                    Location::Stream { .. } => outlive(&engine, &source.name, stream::follow(&engine, &source)).await,
                    _ => outlive(&engine, &source.name, tend(&engine, &source, &options, &turns)).await,
                }
            }
        });
    }
    tokio::join!(
        answer_requests(&engine),
        embed(&engine),
        engine.keep_delivering(),
        engine.keep_notifying(),
        keep_watch(&engine)
    );
}

/// Runs `work`. If it fails, or even panics, says so and rests, so that the caller can try again.
async fn outlive(engine: &Engine, what: &str, work: impl Future<Output = Result<()>>) {
    let ended = AssertUnwindSafe(work).catch_unwind().await;
    if let Err(error) = ended.unwrap_or_else(|_| Err(Error::Failed("an internal task ended early".into()))) {
        troubled(engine, what, error).await;
    }
}

async fn troubled(engine: &Engine, what: &str, error: Error) {
    engine.tell(Event::Notice(&engine.config.secrets.hide(&format!("{what}: {error}"))));
    sleep(AFTER_TROUBLE).await;
}

/// Does the source's next pass or round if it is due, and otherwise waits a while.
async fn tend(engine: &Engine, source: &Source, options: &Options, [passes, rounds]: &[Semaphore; 2]) -> Result<()> {
    // Other processes, hooks and questions move the source's times too.
    let glance = (source.max_age / 10).clamp(SHORTEST_REST, MINUTE / 2);
    let (due, is_pass) = engine.next_work(source).await?;
    if due > now() {
        sleep(due.since(now()).clamp(SHORTEST_REST, glance)).await;
        return Ok(());
    }
    let turn = if is_pass && due == Time(0) { passes } else { rounds }.acquire().await;
    let Some(held) =
        engine.try_lease(&lease::of_source(&source.name)).await?.filter(|_| !engine.has_dropped(&source.name))
    else {
        drop(turn);
        sleep(glance.min(POLL * 4)).await;
        return Ok(());
    };
    // Another worker may have done it while this one waited for its turn.
    if is_pass && !matches!(engine.next_work(source).await?, (due, true) if due <= now()) {
        return Ok(());
    }
    let run = Run::start(engine, source, options, Some(held.fence()), None).await?;
    let report = if is_pass {
        sync::full_pass(&run).await?
    } else {
        run.round(Some(now() + ROUND)).await?;
        run.finish().await?
    };
    let is_offline = run.is_offline() && report.counts.checked == 0;
    drop((run, held, turn));
    if !is_offline {
        tell(engine, &report);
    }
    sleep(if is_offline { glance } else { SHORTEST_REST }).await;
    Ok(())
}

fn tell(engine: &Engine, report: &SourceReport) {
    let counts = report.counts;
    if counts.added + counts.changed + counts.removed > 0 || !report.problems.is_empty() {
        engine.tell(Event::Done(report));
    }
}

async fn answer_requests(engine: &Engine) {
    let (mut tasks, mut busy) = (JoinSet::new(), HashSet::new());
    loop {
        while let Some(done) = tasks.try_join_next() {
            done.iter().for_each(|name| _ = busy.remove(name));
        }
        let names = engine.store.requested_sources().await.unwrap_or_default();
        for source in
            names.iter().filter_map(|name| engine.config.source(name)).filter(|it| busy.insert(it.name.clone()))
        {
            let (engine, source) = (engine.clone(), source.clone());
            tasks.spawn(async move {
                let answered = engine
                    .answer_requests(&source)
                    .map_ok(|report| report.iter().for_each(|report| tell(&engine, report)));
                outlive(&engine, &source.name, answered).await;
                source.name
            });
        }
        let _ = timeout(POLL, engine.requested.notified()).await;
    }
}

async fn embed(engine: &Engine) {
    let (mut pause, mut said) = (AFTER_TROUBLE, None);
    loop {
        let (queued, mut report) = (engine.embedding.queued.notified(), Report::default());
        let pass = embedding::Pass { accept_cost: false, waits: false };
        let ended = engine.embed_pending(pass, watch::channel(false).1, &mut report).await;
        if let Some(problem) = ended.err().map(|error| error.to_string()).or(report.problems.pop()) {
            if said.is_none_or(|at: Instant| at.elapsed() > MINUTE * 10) {
                engine.tell(Event::Notice(&problem));
                said = Some(Instant::now());
            }
            sleep(pause).await;
            pause = (pause * 2).min(MINUTE * 2);
            continue;
        }
        (pause, said) = (AFTER_TROUBLE, None);
        let _ = timeout(POLL * 2, queued).await;
        sleep(SETTLE).await;
    }
}

/// What only the passing of time brings about: broken promises, text to withhold, and old versions to prune.
async fn keep_watch(engine: &Engine) {
    let shortest = engine.config.sources.iter().map(|source| source.max_age).min().unwrap_or(MINUTE * 10);
    let (every, mut disagreed) = ((shortest / 10).clamp(POLL, MINUTE), false);
    for tick in 0u32.. {
        sleep(if tick == 0 { POLL * 4 } else { every }).await;
        let looked = async {
            let disagreement = engine.disagreement().await?;
            if let Some(problem) = disagreement.as_ref().filter(|_| !disagreed) {
                engine.tell(Event::Notice(problem));
            }
            disagreed = disagreement.is_some();
            let Some(_turn) = engine.try_lease("the watch").await? else { return Ok(()) };
            for source in &engine.config.sources {
                engine.store.withhold(&source.name, source.withhold_after.map(|limit| now() - limit), now()).await?;
            }
            if !engine.config.notify.is_empty() {
                engine.raise_alerts().await?;
            }
            if tick % 5 == 0 {
                engine.record_freshness().await?;
            }
            engine.prune().await
        };
        outlive(engine, "the store", looked).await;
    }
}
