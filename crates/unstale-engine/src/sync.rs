//! A sync: every page of some sources is checked, while what has committed is embedded behind it.

use std::sync::Arc;
use std::time::Instant;

use futures_util::{FutureExt, StreamExt, stream};
use tokio::sync::watch;
use unstale_core::Time;
use unstale_core::config::{Location, Source};

use crate::run::{Rehearsal, Run};
use crate::schedule::{self, Pass, Shard};
use crate::{
    Engine, Error, Report, Result, SourceReport, embedding, files, lease, now, records, reprocess, suggest, web,
};

const SOURCES_AT_ONCE: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Sends no validators.
    pub force: bool,
    pub dry_run: bool,
    pub accept_removals: bool,
    pub accept_cost: bool,
    /// Only what the schedule asks for.
    pub due: bool,
    pub shard: Option<Shard>,
    /// The machine may be offline, so a host that cannot be reached counts against no page.
    pub roaming: bool,
}

/// One attempt at one source.
struct Turn<'a> {
    options: &'a Options,
    rehearsal: Option<Arc<Rehearsal>>,
    /// When the sync began.
    began: Time,
    /// Waits for a process that has the source.
    waits: bool,
}

impl Engine {
    /// Checks every page of these sources, or of all.
    pub async fn sync(&self, names: &[String], options: &Options) -> Result<Report> {
        let mut sources = self.chosen(names)?;
        sources.retain(|source| options.shard.is_none_or(|shard| shard.includes(source)));
        let (rehearsal, began) = (options.dry_run.then(Arc::<Rehearsal>::default), now());
        let work = async {
            let (mut reports, mut waiting) = (Vec::new(), sources);
            // Sources that another process has are left for last, so that several syncs share the work.
            for waits in [false, true] {
                let turns = std::mem::take(&mut waiting).into_iter().map(|source| {
                    let turn = Turn { options, rehearsal: rehearsal.clone(), began, waits };
                    self.sync_source(source, turn).map(move |done| (source, done))
                });
                for (source, done) in
                    stream::iter(turns.collect::<Vec<_>>()).buffer_unordered(SOURCES_AT_ONCE).collect::<Vec<_>>().await
                {
                    match done? {
                        Some(report) => reports.push(report),
                        None => waiting.push(source),
                    }
                }
            }
            Ok(reports)
        };
        let mut report = self.working(options, work).await?;
        report.sources.sort_by_key(|done| self.config.sources.iter().position(|source| source.name == done.name));
        if let Some(rehearsal) = rehearsal {
            let (chunks, tokens) = rehearsal.cost();
            report.chunks_embedded += chunks;
            report.tokens_embedded += tokens;
        }
        for paused in self.store.sources().await?.iter().filter(|name| self.config.source(name).is_none()) {
            report.notes.push(format!(
                "source `{paused}` is no longer in unstale.toml, so it is paused and its pages still show\n\
                 To drop them: unstale remove {paused}"
            ));
        }
        Ok(report)
    }

    pub(crate) fn chosen(&self, names: &[String]) -> Result<Vec<&Source>> {
        names.iter().try_for_each(|name| self.source(name).map(drop))?;
        Ok(self.config.sources.iter().filter(|source| names.is_empty() || names.contains(&source.name)).collect())
    }

    /// Runs `work`, which commits pages, and all that follows a commit.
    pub(crate) async fn working(
        &self,
        options: &Options,
        work: impl Future<Output = Result<Vec<SourceReport>>>,
    ) -> Result<Report> {
        self.config.secrets.require_all().map_err(Error::Usage)?;
        self.refuse_to_start_over().await?;
        let clock = Instant::now();
        let mut report = Report { dry_run: options.dry_run, ..Report::default() };
        let remodel = self.announce_remodel().await?;
        let sources = if options.dry_run {
            (report.chunks_embedded, report.tokens_embedded) = remodel.unwrap_or_default();
            work.await?
        } else {
            self.aim().await?;
            self.enrol_receivers().await?;
            let presence = self.show_presence().await?;
            let ((writing, more_text), (filling, more_vectors)) = (watch::channel(true), watch::channel(true));
            let work = async {
                let sources = work.await;
                writing.send_replace(false);
                sources
            };
            let embed = async {
                let pass = embedding::Pass { accept_cost: options.accept_cost, waits: true };
                let embedded = self.embed_pending(pass, more_text, &mut report).await;
                filling.send_replace(false);
                embedded
            };
            let (sources, (), mut sinks) = tokio::try_join!(work, embed, self.deliver(more_vectors))?;
            for sink in &mut sinks {
                report.notes.append(&mut sink.notes);
                report.problems.extend(sink.lag.problem());
            }
            report.sinks = sinks;
            report.problems.extend(self.notify(options.force).await?);
            report.notes.extend(presence.end().await?);
            self.prune().await?;
            sources
        };
        sources.into_iter().for_each(|source| report.include(source));
        report.seconds = clock.elapsed().as_secs_f64();
        Ok(report)
    }

    /// `None` if another process has the source, and this turn does not wait.
    async fn sync_source(
        &self,
        source: &Source,
        Turn { options, rehearsal, began, waits }: Turn<'_>,
    ) -> Result<Option<SourceReport>> {
        let idle = |note: Option<&str>| SourceReport {
            name: source.name.clone(),
            notes: note.into_iter().map(Into::into).collect(),
            ..SourceReport::default()
        };
        if matches!(source.location, Location::Stream { .. }) {
            return crate::stream::catch_up(self, source, options).await.map(Some);
        }
        let name = lease::of_source(&source.name);
        let is_shared = options.shard.is_some() && Shard::divides(source);
        let held = match waits {
            _ if options.dry_run => None,
            true if options.due && !is_shared => return Ok(Some(idle(Some("another unstale is checking it")))),
            true => Some(self.lease(&name).await?),
            false => match self.try_lease(&name).await? {
                None => return Ok(None),
                held => held,
            },
        };
        let last = Pass::last(self, source, options.shard).await?;
        let was_checked_meanwhile = began < last.started && last.started <= now();
        if was_checked_meanwhile && !(options.force || options.accept_removals || options.due) {
            return Ok(Some(SourceReport {
                problems: last.problems,
                ..idle(Some("another unstale checked it meanwhile"))
            }));
        }
        let run = Run::start(self, source, options, held.as_ref().map(lease::Held::fence), rehearsal).await?;
        let requests = if options.dry_run || is_shared {
            Vec::new()
        } else {
            self.store.requests(&source.name, usize::MAX).await?
        };
        let is_whole = !options.due
            || last.due(source).is_some_and(|due| due <= now())
            || requests.iter().any(|it| it.url.is_none());
        crate::requests::check(&run, &requests).await?;
        if !is_whole && last.next.is_none() {
            run.round(None).await?;
        }
        let report = if is_whole { full_pass(&run).await? } else { run.finish().await? };
        crate::requests::fulfil(&run, requests).await?;
        Ok(Some(report))
    }
}

/// Finds and checks every page of the run's source, then decides what was staged.
pub(crate) async fn full_pass(run: &Arc<Run>) -> Result<SourceReport> {
    let pass = Pass::begin(run);
    let is_delivered = records::is_delivered(&run.engine, &run.source).await?;
    let recipe = if is_delivered || run.source.location == Location::Pushed {
        records::Normaliser::new(&run.source).recipe()
    } else {
        run.recipe_id
    };
    reprocess::outdated(run, recipe).await?;
    match &run.source.location {
        _ if is_delivered => records::sync(run).await?,
        Location::Path(path) => files::sync(run, path).await?,
        Location::Site(_) | Location::Urls(_) | Location::UrlsFile(_) => web::sync(run).await?,
        Location::Stream { .. } | Location::Pushed => run.decide_records(Time(0)).await?,
    }
    run.flush().await?;
    let (engine, source) = (&run.engine, &run.source);
    let tally = engine.store.tally(&source.name).await?;
    run.count(|counts| (counts.pages, counts.duplicates) = (tally.live, tally.duplicates));
    if run.is_dry() {
        run.count(|counts| counts.pages = (counts.pages + counts.added).saturating_sub(counts.removed));
        return run.finish().await;
    }
    let is_whole = !source.is_on_the_web() || records::is_delivered(engine, source).await?;
    if !is_whole && tally.live > 0 && run.counts().added == tally.live {
        suggest::repeated_line(run).await?;
    }
    schedule::keep_pace(run, (!is_whole).then_some(tally.live)).await?;
    let report = run.finish().await?;
    pass.record(run, is_whole, &report).await?;
    Ok(report)
}
