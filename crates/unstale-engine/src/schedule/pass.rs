//! What is kept of a source's last full pass, and when the next is due.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use unstale_core::config::{Location, Source};
use unstale_core::{Hash, Time};

use super::Shard;
use crate::run::{Run, recipe_id};
use crate::{Engine, Result, SourceReport, now};

/// The first retry of a source that gave nothing. Each later one waits twice as long, up to its usual interval.
const FIRST_RETRY: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Pass {
    pub started: Time,
    /// Of the settings that decide which pages the source has, and what they say.
    settings: i64,
    /// For a source that is read whole, or that has no page yet. Any other is kept fresh page by page.
    pub next: Option<Time>,
    wait: Duration,
    pub problems: Vec<String>,
    /// The source was last worked on at a time that is still to come, so none of its planned times can be trusted.
    #[serde(skip)]
    is_ahead: bool,
}

impl Pass {
    fn note(source: &Source, shard: Option<Shard>) -> String {
        let part = shard.filter(|_| Shard::divides(source)).map(|shard| format!(" {shard}")).unwrap_or_default();
        format!("source/{}/pass{part}", source.name)
    }

    pub async fn last(engine: &Engine, source: &Source, shard: Option<Shard>) -> Result<Self> {
        let names = vec![Self::note(source, None), Self::note(source, shard), time_note(source)];
        let mut notes = engine.store.notes(names).await?;
        let latest: Option<Time> = notes.pop().flatten().and_then(|time| time.parse().ok());
        let passes = notes.into_iter().filter_map(|note| serde_json::from_str::<Self>(&note?).ok());
        let last = passes.max_by_key(|pass| (!pass.started.is_ahead_of(now()), pass.started)).unwrap_or_default();
        let is_ahead = last.started.max(latest.unwrap_or_default()).is_ahead_of(now());
        Ok(Self { is_ahead, ..last })
    }

    /// Keeps the latest time at which the source was worked on, by which a clock that has gone back is noticed.
    pub async fn note_time(engine: &Engine, source: &Source) -> Result<()> {
        let noted: Option<Time> = engine.store.note(&time_note(source)).await?.and_then(|time| time.parse().ok());
        if noted.is_none_or(|noted| now().is_ahead_of(noted)) {
            engine.store.set_note(&time_note(source), Some(now().to_string())).await?;
        }
        Ok(())
    }

    /// When a full pass is due, if ever.
    pub fn due(&self, source: &Source) -> Option<Time> {
        if self.settings != settings(source) || self.is_ahead {
            return Some(Time(0));
        }
        self.next.map(|next| next.min(self.started + longest(source)))
    }

    /// The pass that the run is about to make. An edit while it runs is left for the next.
    pub fn begin(run: &Run) -> Self {
        Self { started: run.started, settings: settings(&run.source), ..Self::default() }
    }

    /// `is_whole` says that the source is read whole, rather than page by page.
    pub async fn record(self, run: &Run, is_whole: bool, report: &SourceReport) -> Result<()> {
        let (engine, source, shard) = (&run.engine, &run.source, run.options.shard);
        let (last, counts) = (Self::last(engine, source, shard).await?, report.counts);
        let wait = match &source.location {
            _ if run.is_offline() || (counts.pages == 0 && !report.problems.is_empty()) => {
                (last.wait * 2).max(FIRST_RETRY)
            }
            // An unchanged file costs no request.
            Location::Path(_) => source.min_interval,
            _ if counts.added + counts.changed + counts.removed + counts.failed > 0 => {
                (last.wait / 2).max(source.min_interval)
            }
            _ => last.wait.mul_f64(1.5).max(source.min_interval),
        };
        let wait = wait.min(longest(source));
        let next = (is_whole || counts.pages == 0 || run.is_offline()).then(|| now() + wait);
        if last.is_ahead {
            engine.store.set_note(&time_note(source), None).await?;
        }
        Self { next, wait, problems: report.problems.clone(), ..self }.save(engine, source, shard).await
    }

    pub async fn save(&self, engine: &Engine, source: &Source, shard: Option<Shard>) -> Result<()> {
        Ok(engine.store.set_note(&Self::note(source, shard), serde_json::to_string(self).ok()).await?)
    }
}

fn time_note(source: &Source) -> String {
    format!("source/{}/latest time", source.name)
}

fn longest(source: &Source) -> Duration {
    source.max_age.mul_f64(0.8).max(source.min_interval)
}

fn settings(source: &Source) -> i64 {
    let Source { location, rules, crawl, max_pages, render, obey_robots, mode, latest, id, columns, category, .. } =
        source;
    let place = match location {
        Location::Site(url) => url.to_string(),
        Location::Urls(urls) => urls.iter().map(|url| url.as_str()).collect(),
        Location::UrlsFile(file) => Hash::of(std::fs::read(file).unwrap_or_default()).to_string(),
        Location::Path(path) => path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        Location::Stream { .. } | Location::Pushed => String::new(),
    };
    let choices = format!("{render:?} {mode:?}");
    let all = serde_json::json!([
        place,
        rules.globs(),
        crawl,
        max_pages,
        choices,
        obey_robots,
        latest,
        id,
        columns,
        category
    ]);
    Hash::of(all.to_string()).short() ^ recipe_id(source)
}
