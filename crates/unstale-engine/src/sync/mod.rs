//! Decides which sources and pages to check now, and has their connectors do it, while what has committed is embedded
//! and delivered behind them.
//!
//! `source` does one source's part of a sync. The other files are the other occasions for a check: the schedule
//! (`round`, with `batches` and `shared_round`), a hook or a client (`requests`), and a question (`recheck`).

mod batches;
pub mod peers;
mod recheck;
mod remove;
mod report;
mod requests;
mod round;
mod shared_round;
mod source;

use std::sync::Arc;
use std::time::Instant;

use futures_util::{FutureExt, StreamExt, stream};
pub use report::Report;
use tokio::sync::watch;
use unstale_core::config::Source;

use self::recheck::Rechecks;
use self::source::Attempt;
use crate::follow::embedding::{EmbedOptions, Embedding};
use crate::follow::sinks::Sinks;
use crate::follow::webhooks::Webhooks;
use crate::ingest::{DryRun, Ingest, RunSetup, reprocess};
use crate::sources::Sources;
use crate::{Advice, Context, Options, Result, SourceReport, lease, migrate};

/// Each source keeps up to 48 pages under way, so this many are enough to fill a machine.
const SOURCES_AT_ONCE: usize = 8;

/// Brings an index up to date with its sources.
pub struct Syncer {
    context: Arc<Context>,
    ingest: Ingest,
    sources: Arc<Sources>,
    embedding: Embedding,
    sinks: Sinks,
    webhooks: Webhooks,
    rechecks: Rechecks,
}

impl Syncer {
    pub(crate) fn new(
        ingest: &Ingest,
        sources: &Arc<Sources>,
        embedding: &Embedding,
        sinks: &Sinks,
        webhooks: &Webhooks,
    ) -> Self {
        Self {
            context: ingest.context.clone(),
            ingest: ingest.clone(),
            sources: sources.clone(),
            embedding: embedding.clone(),
            sinks: sinks.clone(),
            webhooks: webhooks.clone(),
            rechecks: Rechecks::default(),
        }
    }

    /// Checks the sources with these names, or all of them if no name is given.
    pub async fn sync(&self, names: &[String], options: &Options) -> Result<Report> {
        let mut sources = self.context.sources_named(names)?;
        sources.retain(|source| options.shard.is_none_or(|shard| shard.includes(source)));
        let dry_run = options.dry_run.then(Arc::<DryRun>::default);
        let attempt = Attempt { options, dry_run: dry_run.clone(), began: self.context.now(), waits: false };
        let mut report = self.with_follow_up(options, self.sync_sources(sources, attempt)).await?;

        let configured = &self.context.config.sources;
        report.sources.sort_by_key(|done| configured.iter().position(|source| source.name == done.name));
        if let Some(dry_run) = dry_run {
            let (chunks, tokens) = dry_run.cost();
            report.chunks_embedded += chunks;
            report.tokens_embedded += tokens;
        }
        for paused in self.context.paused_sources().await? {
            let advice = Advice::Remove(paused.clone());
            report.notes.push(format!(
                "source `{paused}` is no longer in unstale.toml, so it is paused and its pages still show\n{advice}"
            ));
        }
        Ok(report)
    }

    /// Syncs each source. Those that another process is working on are left for last, so that several syncs share the
    /// work.
    async fn sync_sources(&self, mut sources: Vec<&Source>, attempt: Attempt<'_>) -> Result<Vec<SourceReport>> {
        let mut reports = Vec::new();
        for waits in [false, true] {
            let attempts: Vec<_> = std::mem::take(&mut sources)
                .into_iter()
                .map(|source| {
                    self.sync_source(source, Attempt { waits, ..attempt.clone() }).map(move |done| (source, done))
                })
                .collect();
            let ended: Vec<_> = stream::iter(attempts).buffer_unordered(SOURCES_AT_ONCE).collect().await;
            for (source, done) in ended {
                match done? {
                    Some(report) => reports.push(report),
                    None => sources.push(source),
                }
            }
        }
        Ok(reports)
    }

    /// Makes the text of these sources' pages again from their stored bodies, and asks no origin.
    pub async fn reprocess(&self, names: &[String]) -> Result<Report> {
        let sources = self.context.sources_named(names)?;
        let work = async {
            let mut reports = Vec::new();
            for source in sources {
                let lease = self.context.lease(&lease::of_source(&source.name)).await?;
                let run =
                    self.ingest.start(source, RunSetup { fence: Some(lease.fence()), ..RunSetup::default() }).await?;
                reprocess::all(&run).await?;
                reports.push(run.finish().await?);
            }
            Ok(reports)
        };
        self.with_follow_up(&Options::default(), work).await
    }

    /// Runs `work`, which commits pages, together with all that follows a commit. A change of model is announced first.
    async fn with_follow_up(
        &self,
        options: &Options,
        work: impl Future<Output = Result<Vec<SourceReport>>>,
    ) -> Result<Report> {
        self.context.require_secrets()?;
        migrate::refuse_to_start_over(&self.context).await?;
        let began = Instant::now();
        let mut report = Report { dry_run: options.dry_run, ..Report::default() };
        let cost_of_model = self.embedding.announce_model_change().await?;
        let sources = if options.dry_run {
            (report.chunks_embedded, report.tokens_embedded) = cost_of_model.unwrap_or_default();
            work.await?
        } else {
            self.commit_and_follow(options, work, &mut report).await?
        };
        for source in sources {
            report.include(source);
        }
        report.seconds = began.elapsed().as_secs_f64();
        Ok(report)
    }

    /// Commits, embedding and deliveries overlap. Each goes on until the one before it has ended and nothing is left.
    async fn commit_and_follow(
        &self,
        options: &Options,
        work: impl Future<Output = Result<Vec<SourceReport>>>,
        report: &mut Report,
    ) -> Result<Vec<SourceReport>> {
        self.embedding.set_target_model().await?;
        self.webhooks.enrol_receivers().await?;
        let heartbeat = peers::Heartbeat::start(&self.context).await?;
        let (is_committing, more_text) = watch::channel(true);
        let (is_embedding, more_vectors) = watch::channel(true);
        let commit = work.inspect(|_| _ = is_committing.send_replace(false));
        let embed_options = EmbedOptions { accept_cost: options.accept_cost, waits: true };
        let embed =
            self.embedding.embed_pending(embed_options, more_text).inspect(|_| _ = is_embedding.send_replace(false));
        let (sources, embedded, sinks) = tokio::try_join!(commit, embed, self.sinks.deliver(more_vectors))?;

        report.chunks_embedded = embedded.chunks;
        report.tokens_embedded = embedded.tokens;
        report.chunks_pending = embedded.pending;
        report.problems.extend(embedded.problem);
        report.sinks = sinks;
        for sink in &mut report.sinks {
            report.notes.append(&mut sink.notes);
            report.problems.extend(sink.lag.problem());
        }
        report.problems.extend(self.webhooks.notify(options.force).await?);
        report.notes.extend(heartbeat.end().await?.map(|disagreement| disagreement.to_string()));
        self.webhooks.prune_history().await?;
        Ok(sources)
    }
}
