//! Sources that are followed rather than checked: a PostgreSQL table or a Kafka topic. One process follows each.

mod follower;
mod ids;
mod keys;
mod reread;

use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};
use unstale_core::Time;
use unstale_core::config::{Location, Source};
use unstale_net::stream::{self, postgres};
use unstale_store::Work;

use self::follower::{Fault, Follower};
use crate::records::Normaliser;
use crate::run::Run;
use crate::schedule::Pass;
use crate::{Engine, Event, Options, Result, SourceReport, lease, now, reprocess};

const POLL: Duration = Duration::from_millis(200);
/// How long a sync waits for another process that follows the stream to catch up.
const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(60);
const LONGEST_BACKOFF: Duration = Duration::from_secs(10);
/// A follower's totals and problems are stored this often.
const ACCOUNT_EVERY: Duration = Duration::from_secs(5);

fn position_note(source: &str) -> String {
    format!("source/{source}/position")
}

/// The present, or a later time if one of the source's records was checked by a clock that was ahead.
async fn after_every_check(engine: &Engine, source: &str) -> Result<Time> {
    Ok(engine.store.last_tried(source).await?.map_or(now(), |last| Time(last.0 + 1).max(now())))
}

/// Tells this index from others, and stays the same if its store is deleted.
fn place_of(engine: &Engine) -> String {
    let machine = std::fs::read_to_string("/etc/machine-id").ok().filter(|id| !id.trim().is_empty());
    let machine = machine.or_else(|| std::fs::read_to_string("/etc/hostname").ok()).unwrap_or_default();
    format!("{} {}", machine.trim(), engine.folder.display())
}

/// Stores all that happened before now, and returns.
pub async fn catch_up(engine: &Engine, source: &Source, options: &Options) -> Result<SourceReport> {
    let (clock, began) = (Instant::now(), now());
    let mut report = SourceReport { name: source.name.clone(), ..SourceReport::default() };
    if options.dry_run {
        report.notes.push("a stream is not read in a dry run".into());
        return Ok(report);
    }
    loop {
        if let Some(held) = engine.try_lease(&lease::of_source(&source.name)).await? {
            let ended = read(engine, source, options, &held, Some(began), &mut report).await?;
            report.problems.extend(ended.map(|error| described(engine, source, &error)));
            account(engine, source, &report).await?;
            break;
        }
        if options.force && clock.elapsed() > POLL * 10 {
            report.problems.push(
                "another unstale follows it, so it cannot be read afresh\nStop that one, and run this again".into(),
            );
            break;
        }
        if !options.force && engine.store.caught_up(&source.name).await?.is_some_and(|time| time >= began) {
            report = engine.decide_records(source, Time(0), options.accept_removals).await?;
            break;
        }
        if clock.elapsed() > CATCH_UP_TIMEOUT {
            report.problems.push("another unstale follows it, and has not caught up\nSee `unstale status`".into());
            break;
        }
        sleep(POLL).await;
    }
    engine.tell(Event::Checked { source: &source.name });
    report.counts.pages = engine.store.tally(&source.name).await?.live;
    Ok(SourceReport { seconds: clock.elapsed().as_secs_f64(), ..report })
}

/// Follows the stream until it is dropped, and reconnects by itself.
pub async fn follow(engine: &Engine, source: &Source) -> Result<()> {
    let (mut pause, mut said) = (POLL, None);
    loop {
        if let Some(held) =
            engine.try_lease(&lease::of_source(&source.name)).await?.filter(|_| !engine.has_dropped(&source.name))
        {
            let (clock, mut report) = (Instant::now(), SourceReport::default());
            let ended = read(engine, source, &Options::default(), &held, None, &mut report).await?;
            let problem = ended.map(|error| described(engine, source, &error));
            report.problems.extend(problem.clone());
            account(engine, source, &report).await?;
            pause = if clock.elapsed() > LONGEST_BACKOFF { POLL } else { (pause * 2).min(LONGEST_BACKOFF) };
            if let Some(problem) = problem.filter(|problem| said.as_ref() != Some(problem)) {
                engine.tell(Event::Notice(&format!("{}: {}", source.name, said.insert(problem))));
            }
        }
        sleep(pause).await;
    }
}

/// Reads until the index is true up to `until`, or else until the stream fails. Gives the failure.
async fn read(
    engine: &Engine,
    source: &Source,
    options: &Options,
    held: &lease::Held,
    until: Option<Time>,
    report: &mut SourceReport,
) -> Result<Option<stream::Error>> {
    let run = Run::start(engine, source, options, Some(held.fence()), None).await?;
    reprocess::outdated(&run, Normaliser::new(source).recipe()).await?;
    let mut follower = match Follower::open(engine, source, options, held.fence()).await {
        Ok(follower) => follower,
        Err(Fault::Stream(error)) => return Ok(Some(error)),
        Err(Fault::Engine(error)) => return Err(error),
    };
    let (mut accounted, mut bad) = (None::<Instant>, Vec::new());
    let ended = loop {
        match follower.step().await {
            Ok(caught_up) if until.is_some() && caught_up >= until => break None,
            Ok(Some(_)) if until.is_none() && accounted.is_none_or(|at| at.elapsed() > ACCOUNT_EVERY) => {
                let mut done = std::mem::take(&mut follower.report);
                done.problems
                    .iter()
                    .for_each(|problem| engine.tell(Event::Notice(&format!("{}: {problem}", source.name))));
                // `status` goes on naming the last bad messages.
                if done.counts.failed > 0 {
                    bad = done.problems.clone();
                }
                done.problems = bad.clone();
                account(engine, source, &done).await?;
                accounted = Some(Instant::now());
            }
            Ok(_) => {}
            Err(Fault::Stream(error)) => break Some(error),
            Err(Fault::Engine(error)) => return Err(error),
        }
    };
    *report = follower.close().await;
    Ok(ended)
}

async fn account(engine: &Engine, source: &Source, report: &SourceReport) -> Result<()> {
    let (counts, mut pass) = (report.counts, Pass::last(engine, source, None).await?);
    if counts.checked > 0 {
        let work = Work { checks: counts.checked, unchanged: counts.unchanged, chunks_reused: counts.chunks_reused };
        engine.store.add_work(&source.name, work, Vec::new()).await?;
    }
    if pass.problems != report.problems {
        pass.problems = report.problems.clone();
        pass.save(engine, source, None).await?;
    }
    Ok(engine.store.withhold(&source.name, source.withhold_after.map(|limit| now() - limit), now()).await?)
}

fn described(engine: &Engine, source: &Source, error: &stream::Error) -> String {
    let way_out = match error {
        stream::Error::Outage(_) => "\nNothing is lost: it is read on from where it stopped".into(),
        stream::Error::Expired(_) => format!("\nTo go on without them: unstale sync {} --force", source.name),
        stream::Error::Setup(_) => String::new(),
    };
    engine.config.secrets.hide(&format!("{error}{way_out}"))
}

/// The bytes of log that the source's server keeps for it, if it is a table and the server answers soon.
pub async fn held_back(engine: &Engine, source: &Source) -> Result<Option<u64>> {
    let Location::Stream { url, table: Some(_) } = &source.location else { return Ok(None) };
    let Some(position) = engine.store.note(&position_note(&source.name)).await? else { return Ok(None) };
    Ok(timeout(Duration::from_secs(2), postgres::held_back(url.expose(), &position))
        .await
        .ok()
        .and_then(|found| found.ok()?))
}

/// Drops the source's replication slot and our publication, if it has them. `report` gets what is left to do by hand.
pub async fn release(engine: &Engine, name: &str, report: &mut SourceReport) -> Result<()> {
    let Some(position) = engine.store.note(&position_note(name)).await? else { return Ok(()) };
    let mut removal = postgres::Removal { position: &position, ..postgres::Removal::default() };
    for source in &engine.config.sources {
        let Location::Stream { url, table: Some(table) } = &source.location else { continue };
        if source.name == name {
            removal.url = Some(url.expose());
            removal.table = Some(table);
            removal.publication = source.publication.as_deref();
        } else if let Some(position) = engine.store.note(&position_note(&source.name)).await? {
            removal.other_sources.push((table, position));
        }
    }
    match postgres::release(&removal).await {
        Ok(note) => report.notes.extend(note),
        Err(error) => report.problems.push(engine.config.secrets.hide(&error.to_string())),
    }
    Ok(())
}
