//! A sync: every page of some sources is checked, while what has committed is embedded behind it.

use std::sync::Arc;
use std::time::Instant;

use futures_util::{StreamExt, stream};
use tokio::sync::watch;
use unstale_core::Time;
use unstale_core::config::{Location, Source};
use unstale_core::page::Page;
use unstale_core::plan::{self, Absence, Staged};
use unstale_core::time::DAY;

use crate::embedding::Pass;
use crate::run::{Rehearsal, Run};
use crate::{Engine, Error, Report, Result, SourceReport, files, lease, now, records, reprocess, web};

const SOURCES_AT_ONCE: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Sends no validators.
    pub force: bool,
    pub dry_run: bool,
    pub accept_removals: bool,
    pub accept_cost: bool,
}

impl Engine {
    /// Checks every page of these sources, or of all.
    pub async fn sync(&self, names: &[String], options: &Options) -> Result<Report> {
        let sources = self.chosen(names)?;
        let rehearsal = options.dry_run.then(Arc::<Rehearsal>::default);
        let passes = sources.into_iter().map(|source| self.sync_source(source, options, rehearsal.clone()));
        let passes = stream::iter(passes.collect::<Vec<_>>()).buffer_unordered(SOURCES_AT_ONCE).collect::<Vec<_>>();
        let mut report = self.working(options, async { passes.await.into_iter().collect() }).await?;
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
        let clock = Instant::now();
        let mut report = Report { dry_run: options.dry_run, ..Report::default() };
        let remodel = self.announce_remodel().await?;
        let sources = if options.dry_run {
            (report.chunks_embedded, report.tokens_embedded) = remodel.unwrap_or_default();
            work.await?
        } else {
            self.aim().await?;
            let ((writing, more_text), (embedding, more_vectors)) = (watch::channel(true), watch::channel(true));
            let work = async {
                let sources = work.await;
                writing.send_replace(false);
                sources
            };
            let embed = async {
                let pass = Pass { accept_cost: options.accept_cost, waits: true };
                let embedded = self.embed_pending(pass, more_text, &mut report).await;
                embedding.send_replace(false);
                embedded
            };
            let (sources, (), mut sinks) = tokio::try_join!(work, embed, self.deliver(more_vectors))?;
            for sink in &mut sinks {
                report.notes.append(&mut sink.notes);
                report.problems.extend(sink.lag.problem());
            }
            report.sinks = sinks;
            self.prune().await?;
            sources
        };
        sources.into_iter().for_each(|source| report.include(source));
        report.seconds = clock.elapsed().as_secs_f64();
        Ok(report)
    }

    async fn sync_source(
        &self,
        source: &Source,
        options: &Options,
        rehearsal: Option<Arc<Rehearsal>>,
    ) -> Result<SourceReport> {
        let held = if options.dry_run { None } else { Some(self.lease(&lease::of_source(&source.name)).await?) };
        let run = Run::start(self, source, options, held.as_ref().map(lease::Held::fence), rehearsal).await?;
        full_pass(&run).await
    }

    /// Drops a source from the file, and its pages from the index.
    pub async fn remove(&self, name: &str) -> Result<Report> {
        if self.config.source(name).is_none() && !self.store.sources().await?.iter().any(|known| known == name) {
            return Err(self.no_source(name));
        }
        let work = async {
            let held = self.lease(&lease::of_source(name)).await?;
            self.forget_source(name)?;
            let mut report = SourceReport { name: name.to_owned(), ..SourceReport::default() };
            let mut after = String::new();
            loop {
                let pages = self.store.pages_of(name, &after, 512).await?;
                let Some(last) = pages.last().map(|page| page.url.clone()) else { break };
                let batch = unstale_store::Batch::of(pages.into_iter().filter(Page::is_live).map(dropped))?;
                let committed =
                    self.store.commit(unstale_store::Batch { fence: Some(held.fence()), ..batch }, now()).await?;
                report.counts.removed += committed.removed;
                if committed.refused.is_empty() {
                    after = last;
                }
            }
            self.store.undeclare(name).await?;
            Ok(vec![report])
        };
        self.config.secrets.require_all().map_err(Error::Usage)?;
        // Done first, so that nothing is embedded for pages that are about to go.
        let done: Result<_> = work.await;
        self.working(&Options::default(), async { done }).await
    }

    /// What the store finds wrong with itself.
    pub async fn verify(&self, repair: bool) -> Result<Vec<String>> {
        Ok(self.store.verify(repair, now()).await?)
    }

    /// Forgets what is past `retention`, but looks for it at most daily.
    pub(crate) async fn prune(&self) -> Result<()> {
        let retention = self.config.store.retention.0;
        let last = self.store.note("pruned").await?.and_then(|time| time.parse::<Time>().ok());
        if last.is_none_or(|last| now().since(last) >= DAY.min(retention / 10)) {
            self.store.prune(now() - retention).await?;
            self.store.set_note("pruned", Some(now().to_string())).await?;
        }
        Ok(())
    }
}

/// Finds and checks every page of the run's source, then decides what was staged.
pub(crate) async fn full_pass(run: &Arc<Run>) -> Result<SourceReport> {
    let is_delivered = records::is_delivered(&run.engine, &run.source).await?;
    let recipe = if is_delivered { records::Normaliser::new(&run.source).recipe() } else { run.recipe_id };
    reprocess::outdated(run, recipe).await?;
    match &run.source.location {
        _ if is_delivered => records::sync(run).await?,
        Location::Path(path) => files::sync(run, path).await?,
        Location::Site(_) | Location::Urls(_) | Location::UrlsFile(_) => web::sync(run).await?,
    }
    run.flush().await?;
    let tally = run.engine.store.tally(&run.source.name).await?;
    run.count(|counts| (counts.pages, counts.duplicates) = (tally.live, tally.duplicates));
    run.finish().await
}

fn dropped(page: Page) -> plan::Write {
    let absence = Absence { reason: "its source was removed".into(), moved_to: None };
    plan::release(Page { last_tried: now(), ..page }, None, Staged::Removal(absence))
}
