//! Reports whether each source is within `max_age`, how fresh it likely is, and what to change. No site is asked.

mod activity;
mod advice;
mod health;
mod history;
mod overview;
mod problems;
mod trouble;

use std::sync::Arc;

pub use activity::Activity;
pub use health::Health;
pub use history::History;
pub use overview::{Overview, SourceOverview};
use serde::Serialize;
pub use trouble::{Serving, Trouble, TroubleKind};
use unstale_core::Time;
use unstale_core::config::Source;
use unstale_core::page::{Page, State};
use unstale_core::schedule::Scheduler;
use unstale_core::time::DAY;

use self::problems::Condition;
use super::watch::{WatchStatus, Watcher};
use crate::follow::sinks::Sinks;
use crate::follow::webhooks::Webhooks;
use crate::ingest::{Ingest, LastPass, suggest};
use crate::lock::locked;
use crate::sources::{Access, Sources, StreamStatus};
use crate::sync::peers;
use crate::{Context, NotifyLag, Problem, Result, SinkLag};

/// Estimates are made from about this many pages of a source.
const SAMPLE: f64 = 1000.0;

/// How an index is doing.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// True if every source is `ok`, no sink or receiver is stuck, and each standing question has its `expect`.
    pub ok: bool,
    /// The worst of the sources, the embedder, the sinks and the receivers.
    pub health: Health,
    /// The status of each source.
    pub sources: Vec<SourceStatus>,
    /// How far each sink is behind.
    pub sinks: Vec<SinkLag>,
    /// How far each receiver of webhooks is behind.
    pub notify: Vec<NotifyLag>,
    /// Each standing question, with its answer.
    pub watches: Vec<WatchStatus>,
    /// Chunks that still lack a vector.
    pub chunks_pending: usize,
    /// The problems that belong to no source.
    pub problems: Vec<Problem>,
}

/// How one source is doing.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SourceStatus {
    /// The source's name.
    pub name: String,
    /// True if the source has been read, and no page is stale or held.
    pub ok: bool,
    /// Whether anything of the source is failing.
    pub health: Health,
    /// The source's `max_age`: every page is to be checked at least this often.
    pub max_age_seconds: f64,
    /// Pages that have text.
    pub pages: usize,
    /// Pages that were not confirmed within `max_age`.
    pub stale: usize,
    /// Pages whose last check failed, including those that have never been read.
    pub failing: usize,
    /// When the longest-failing page began to fail.
    pub failing_since: Option<Time>,
    /// Pages whose removal awaits consent.
    pub held: usize,
    /// Pages that are hidden for being older than `withhold_after`.
    pub withheld: usize,
    /// When any page was last confirmed.
    pub last_scanned: Option<Time>,
    /// When any page last changed.
    pub last_changed: Option<Time>,
    /// When the next check is due.
    pub next_scan: Option<Time>,
    /// The estimated share of pages that match the live site.
    pub freshness: f64,
    /// All the checks that have been made so far.
    pub checks: usize,
    /// The checks a day that are planned.
    pub checks_per_day: f64,
    /// How many more checks a day it would take to check every page as often as the busiest 5% of them.
    pub checks_saved_per_day: f64,
    /// About how many more chunks would have been embedded if each check embedded its whole page.
    pub embeddings_saved: usize,
    /// The rate at which its host is asked, if it is one site and has a limit. An adaptive rate is given as last reached.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requests_per_second: Option<f64>,
    /// How far it is behind, if it is a stream.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stream: Option<StreamStatus>,
    /// What needs attention.
    pub problems: Vec<Problem>,
    /// Changes to its settings that would help.
    pub advice: Vec<String>,
}

/// Reports how an index and its sources are doing.
pub struct Monitor {
    context: Arc<Context>,
    ingest: Ingest,
    sources: Arc<Sources>,
    sinks: Sinks,
    webhooks: Webhooks,
    watcher: Arc<Watcher>,
}

impl Monitor {
    pub(crate) fn new(
        ingest: &Ingest,
        sources: &Arc<Sources>,
        sinks: &Sinks,
        webhooks: &Webhooks,
        watcher: &Arc<Watcher>,
    ) -> Self {
        Self {
            context: ingest.context.clone(),
            ingest: ingest.clone(),
            sources: sources.clone(),
            sinks: sinks.clone(),
            webhooks: webhooks.clone(),
            watcher: watcher.clone(),
        }
    }

    pub async fn status(&self) -> Result<Status> {
        let context = &self.context;
        let mut sources = Vec::new();
        for source in &context.config.sources {
            sources.push(self.source_status(source).await?);
        }
        let sinks = self.sinks.lags().await?;
        let notify = self.webhooks.lags().await?;
        let stuck = sinks.iter().filter(|sink| sink.is_stuck()).filter_map(SinkLag::problem);
        let mut problems: Vec<Problem> = stuck.chain(notify.iter().filter_map(NotifyLag::problem)).collect();
        let watches = self.watcher.statuses().await?;
        problems.extend(watches.iter().filter_map(WatchStatus::problem));
        let ok = problems.is_empty() && sources.iter().all(|source| source.ok);

        problems.extend(peers::disagreement(context).await?);
        problems.extend(context.paused_sources().await?.into_iter().map(problems::paused));
        let chunks_pending = context.store.count_pending().await?;
        problems.extend(problems::missing_vectors(context, chunks_pending).await?);
        let health = sources.iter().map(|source| source.health).fold(Health::of(ok, !problems.is_empty()), Health::max);
        Ok(Status { ok, health, sources, sinks, notify, watches, chunks_pending, problems })
    }

    async fn source_status(&self, source: &Source) -> Result<SourceStatus> {
        let (context, store) = (&self.context, &self.context.store);
        let now = context.now();
        let connector = self.sources.connector(source).await?;
        let stats = store.stats(&source.name, source.max_age, now).await?;
        let sample = store.cross_section(&source.name, SAMPLE / stats.pages.max(1) as f64).await?;
        let chunks_a_page = mean(sample.iter().map(|(_, chunks)| *chunks as f64)).unwrap_or(0.0);
        let sample: Vec<Page> = sample.into_iter().map(|(page, _)| page).collect();
        let pass = LastPass::of(context, source, None).await?;
        let failing = if stats.failing > 0 { store.longest_failing(&source.name).await? } else { None };

        let mut scheduler = None;
        let mut stream = None;
        let mut requests_per_second = None;
        let mut advice = Vec::new();
        match connector.access() {
            Access::ByPage(checker) if pass.next().is_none() => {
                let scheduler = scheduler.insert(locked(&*self.ingest.scheduler(source).await?).clone());
                requests_per_second = checker.rate_limit().await?;
                advice = advice::of(&context.config, source, scheduler, &sample, requests_per_second);
            }
            Access::Stream(changes) => stream = Some(changes.status().await?),
            _ => {}
        }
        if let Some(page) = sample.iter().find(|page| page.rhythm.is_churning()) {
            advice.push(suggest::churning_line(context, page).await?);
        }

        let is_read = stats.pages > 0
            || connector.starts_empty()
            || stream.as_ref().is_some_and(|stream| stream.lag_seconds.is_some())
            || (pass.exists() && pass.problems(source).is_empty());
        let condition = Condition {
            source,
            stats: &stats,
            pass: &pass,
            failing: failing.as_ref(),
            is_read,
            is_scheduled: scheduler.is_some(),
            is_stream: stream.is_some(),
        };
        let problems = condition.problems(context).await?;
        let ok = is_read && stats.stale + stats.held == 0;
        let (checks_per_day, checks_saved_per_day) = planned_checks(&sample, stats.pages);
        let freshness = mean(sample.iter().map(|page| freshness(source, scheduler.as_ref(), page, now)));
        Ok(SourceStatus {
            name: source.name.clone(),
            ok,
            health: Health::of(ok, !problems.is_empty()),
            max_age_seconds: source.max_age.as_secs_f64(),
            pages: stats.pages,
            stale: stats.stale,
            failing: stats.failing,
            failing_since: failing.map(|(longest, _)| problems::failing_since(&longest)),
            held: stats.held,
            withheld: stats.withheld,
            last_scanned: stats.last_scanned,
            last_changed: stats.last_changed,
            next_scan: pass.next().or(store.next_due(&source.name).await?),
            freshness: freshness.unwrap_or(f64::from(is_read)),
            checks: stats.work.checks,
            checks_per_day,
            checks_saved_per_day,
            embeddings_saved: stats.work.chunks_reused + (stats.work.unchanged as f64 * chunks_a_page) as usize,
            requests_per_second,
            stream,
            problems,
            advice,
        })
    }
}

/// Returns the checks a day that are planned for `pages` pages like those of the sample, and how many more it would take
/// to check each as often as the busiest twentieth.
fn planned_checks(sample: &[Page], pages: usize) -> (f64, f64) {
    let indexed = sample.iter().filter(|page| page.state == State::Indexed);
    let intervals = indexed.filter_map(|page| Some(page.next_scan?.since(page.last_tried)));
    let mut daily: Vec<f64> = intervals.filter(|wait| !wait.is_zero()).map(|wait| DAY.div_duration_f64(wait)).collect();
    daily.sort_by(f64::total_cmp);
    let planned = mean(daily.iter().copied()).unwrap_or(0.0) * pages as f64;
    let busiest = daily.get(daily.len() * 19 / 20).map_or(0.0, |rate| rate * pages as f64);
    (planned, (busiest - planned).max(0.0))
}

/// Returns the chance that the page matches its origin. Without a scheduler, we know only whether its check is in time.
fn freshness(source: &Source, scheduler: Option<&Scheduler>, page: &Page, now: Time) -> f64 {
    let scanned = page.last_scanned.unwrap_or_default();
    match scheduler {
        _ if page.state == State::Held => 0.0,
        Some(_) if page.has_unknown_age(now) => 0.0,
        Some(scheduler) => scheduler.freshness(&page.rhythm, scanned, now),
        None => f64::from(now.since(scanned) <= source.max_age),
    }
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (count, sum) = values.fold((0.0, 0.0), |(count, sum), value| (count + 1.0, sum + value));
    (count > 0.0).then_some(sum / count)
}
