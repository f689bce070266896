//! Whether each source keeps its promise, how fresh it is likely to be, and what to change. No site is asked.

mod advice;
mod alerts;
mod health;
mod history;

pub use health::Health;
pub use history::History;
use serde::Serialize;
use unstale_core::Time;
use unstale_core::config::{Location, Source};
use unstale_core::page::{Page, State};
use unstale_core::schedule::Scheduler;
use unstale_core::time::DAY;

use crate::report::plural;
use crate::run::locked;
use crate::schedule::Pass;
use crate::{Engine, NotifyLag, Result, SinkLag, now, stream, suggest, web};

/// Estimates are made from about this many pages of a source.
const SAMPLE: f64 = 1000.0;

#[derive(Clone, Debug, Serialize)]
pub struct Status {
    /// Every source keeps its promise, and nothing that follows a commit is stuck.
    pub ok: bool,
    /// The worst of the sources, the embedder, the sinks and the receivers.
    pub health: Health,
    pub sources: Vec<SourceStatus>,
    pub sinks: Vec<SinkLag>,
    pub notify: Vec<NotifyLag>,
    /// Chunks that still lack a vector.
    pub chunks_pending: usize,
    /// Those that belong to no source.
    pub problems: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct SourceStatus {
    pub name: String,
    /// No page is stale or held, and the source has been read.
    pub ok: bool,
    pub health: Health,
    pub max_age_seconds: f64,
    pub pages: usize,
    /// Pages that were not confirmed within `max_age`.
    pub stale: usize,
    /// Pages whose last check told nothing, those that have never been read among them.
    pub failing: usize,
    /// When the page that has failed longest began to.
    pub failing_since: Option<Time>,
    pub held: usize,
    pub withheld: usize,
    pub last_scanned: Option<Time>,
    pub last_changed: Option<Time>,
    pub next_scan: Option<Time>,
    /// The estimated share of pages that match the live site.
    pub freshness: f64,
    pub checks: usize,
    pub checks_per_day: f64,
    /// Against checking every page as often as the busiest twentieth.
    pub checks_saved_per_day: f64,
    /// Against embedding every chunk of a page at each check. Unchanged pages count with the mean number of chunks.
    pub embeddings_saved: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stream: Option<StreamStatus>,
    pub problems: Vec<String>,
    pub advice: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct StreamStatus {
    /// Since the stream was last caught up.
    pub lag_seconds: Option<f64>,
    /// The log that a PostgreSQL server keeps for this source.
    pub held_back_bytes: Option<u64>,
}

impl Engine {
    pub async fn status(&self) -> Result<Status> {
        let mut sources = Vec::new();
        for source in &self.config.sources {
            sources.push(self.source_status(source).await?);
        }
        let (sinks, notify) = (self.sink_lags().await?, self.notify_lags().await?);
        let stuck = sinks.iter().filter(|sink| sink.error.is_some() || sink.refused > 0).filter_map(SinkLag::problem);
        let mut problems: Vec<String> = stuck.chain(notify.iter().filter_map(NotifyLag::problem)).collect();
        let ok = problems.is_empty() && sources.iter().all(|source| source.ok);
        problems.extend(self.disagreement().await?);
        for paused in self.store.sources().await?.iter().filter(|name| self.config.source(name).is_none()) {
            problems.push(format!("source `{paused}` is no longer in unstale.toml, and its pages still show\nTo drop them: unstale remove {paused}"));
        }
        let chunks_pending = self.store.count_pending().await?;
        problems.extend(self.missing_vectors(chunks_pending).await?);
        let health = sources.iter().map(|source| source.health).fold(Health::of(ok, !problems.is_empty()), Health::max);
        Ok(Status { ok, health, sources, sinks, notify, chunks_pending, problems })
    }

    /// Says why chunks lack a vector, unless they only wait for an embedder that works.
    async fn missing_vectors(&self, pending: usize) -> Result<Option<String>> {
        if pending == 0 {
            return Ok(None);
        }
        let trouble = match self.embedder_failure().await? {
            Some(failure) => format!("embedding has failed {}: {}", health::since(failure.since, now()), failure.cause),
            None if self.store.models().await?.active.is_some_and(|model| model.dimensions.is_some()) => {
                return Ok(None);
            }
            None => "no vector has been made yet".into(),
        };
        Ok(Some(format!(
            "{} without a vector, as {trouble}\nKeyword search finds their text. The next sync tries again, and `serve` does within 2 minutes",
            plural(pending, "chunk")
        )))
    }

    async fn source_status(&self, source: &Source) -> Result<SourceStatus> {
        let vitals = self.store.vitals(&source.name, source.max_age, now()).await?;
        let sample = self.store.cross_section(&source.name, SAMPLE / vitals.pages.max(1) as f64).await?;
        let chunks_a_page = mean(sample.iter().map(|(_, chunks)| *chunks as f64)).unwrap_or(0.0);
        let sample: Vec<Page> = sample.into_iter().map(|(page, _)| page).collect();
        let pass = Pass::last(self, source, None).await?;
        let is_scheduled = source.is_on_the_web() && pass.next.is_none();
        let scheduler = if is_scheduled { Some(locked(&*self.scheduler(source).await?).clone()) } else { None };

        let intervals = sample
            .iter()
            .filter(|page| page.state == State::Indexed)
            .filter_map(|page| Some(page.next_scan?.since(page.last_tried)));
        let mut daily: Vec<f64> =
            intervals.filter(|wait| !wait.is_zero()).map(|wait| DAY.div_duration_f64(wait)).collect();
        daily.sort_by(f64::total_cmp);
        let checks_per_day = mean(daily.iter().copied()).unwrap_or(0.0) * vitals.pages as f64;
        let busiest = daily.get(daily.len() * 19 / 20).map_or(0.0, |rate| rate * vitals.pages as f64);

        let stream = match source.location {
            Location::Stream { .. } => Some(StreamStatus {
                lag_seconds: self.store.caught_up(&source.name).await?.map(|time| now().since(time).as_secs_f64()),
                held_back_bytes: stream::held_back(self, source).await?,
            }),
            _ => None,
        };
        let is_read = vitals.pages > 0
            || source.location == Location::Pushed
            || stream.as_ref().is_some_and(|it| it.lag_seconds.is_some())
            || (pass.started > Time(0) && pass.problems.is_empty());
        // What a full pass found wrong with single pages is told by their states, which later checks keep true.
        let mut problems = if is_scheduled { Vec::new() } else { pass.problems };
        if !is_read && problems.is_empty() {
            problems.push("it has no pages yet\nRun `unstale sync`, or `unstale serve`".into());
        }
        problems.extend(advice::clock_was_ahead(&vitals));
        let failing = if vitals.failing > 0 { self.store.longest_failing(&source.name).await? } else { None };
        if let Some((longest, retry)) = &failing {
            problems.push(health::failing_pages(vitals.failing, longest, pass.next.or(*retry), now()));
        }
        if is_scheduled {
            problems.extend(advice::troubles(source, &vitals));
            problems.extend(self.store.note(&web::failure_note(source)).await?);
        } else if !problems.iter().any(|problem| problem.contains("--accept-removals")) {
            problems.extend(advice::held(source, &vitals));
        }
        if !is_scheduled && stream.is_none() && vitals.stale > 0 && problems.is_empty() {
            problems.push(
                "its last delivery is older than `max_age`\nDeliver a newer one and sync, or raise `max_age`".into(),
            );
        }
        let mut advice = scheduler.as_ref().map(|it| advice::of(&self.config, source, it, &sample)).unwrap_or_default();
        if let Some(page) = sample.iter().find(|page| page.rhythm.is_churning()) {
            advice.push(suggest::churning_line(self, page).await?);
        }
        let ok = is_read && vitals.stale + vitals.held == 0;
        Ok(SourceStatus {
            name: source.name.clone(),
            ok,
            health: Health::of(ok, !problems.is_empty()),
            max_age_seconds: source.max_age.as_secs_f64(),
            pages: vitals.pages,
            stale: vitals.stale,
            failing: vitals.failing,
            failing_since: failing.map(|(longest, _)| health::failing_since(&longest)),
            held: vitals.held,
            withheld: vitals.withheld,
            last_scanned: vitals.last_scanned,
            last_changed: vitals.last_changed,
            next_scan: pass.next.or(self.store.next_due(&source.name).await?),
            freshness: mean(sample.iter().map(|page| freshness(source, scheduler.as_ref(), page)))
                .unwrap_or(f64::from(is_read)),
            checks: vitals.work.checks,
            checks_per_day,
            checks_saved_per_day: (busiest - checks_per_day).max(0.0),
            embeddings_saved: vitals.work.chunks_reused + (vitals.work.unchanged as f64 * chunks_a_page) as usize,
            stream,
            problems,
            advice,
        })
    }
}

/// The chance that the page matches its origin. Of one that is read with its source, we know only whether it is in time.
fn freshness(source: &Source, scheduler: Option<&Scheduler>, page: &Page) -> f64 {
    let scanned = page.last_scanned.unwrap_or_default();
    match scheduler {
        _ if page.state == State::Held => 0.0,
        _ if page.next_scan.is_some() && page.has_unknown_age(now()) => 0.0,
        Some(scheduler) => scheduler.freshness(&page.rhythm, scanned, now()),
        None => f64::from(now().since(scanned) <= source.max_age),
    }
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (count, sum) = values.fold((0.0, 0.0), |(count, sum), value| (count + 1.0, sum + value));
    (count > 0.0).then_some(sum / count)
}
