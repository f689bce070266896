//! Replays a history of changes against a policy, and measures how long pages were stale.
//!
//! Every policy is scaled until it makes as many fetches as `uniform`. The scaling looks at the count alone, and no
//! policy sees a change before a fetch reveals it.

mod baselines;
mod learner;
mod site;
mod trace;

use std::str::FromStr;
use std::time::Duration;

use serde::Serialize;

use self::site::Score;
pub use self::trace::{History, Trace};
use crate::time::{DAY, HOUR, roughly};

/// Counts of fetches that differ by less than this share are equal.
const EQUAL: f64 = 0.003;
const MOST_TRIES: usize = 24;
/// A simulation that needs more fetches than this is refused. This many take about a minute for each try of `fit`.
const MOST_FETCHES: f64 = 5e7;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Policy {
    Unstale,
    Uniform,
    Buckets,
    Nutch,
}

impl Policy {
    pub const ALL: [Self; 4] = [Self::Uniform, Self::Buckets, Self::Nutch, Self::Unstale];

    pub fn name(self) -> &'static str {
        match self {
            Self::Unstale => "unstale",
            Self::Uniform => "uniform",
            Self::Buckets => "buckets",
            Self::Nutch => "nutch",
        }
    }
}

impl FromStr for Policy {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let policy = Self::ALL.into_iter().find(|policy| policy.name().eq_ignore_ascii_case(name));
        policy.ok_or_else(|| "the policies are unstale, uniform, buckets and nutch".into())
    }
}

/// What the site's sitemap gives as each page's `lastmod`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sitemap {
    /// The site has no sitemap.
    None,
    /// The time of the page's last change.
    Honest,
    /// The time of the page's creation, which is never updated.
    Frozen,
    /// The time at which the sitemap is read.
    Now,
}

impl FromStr for Sitemap {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name.to_lowercase().as_str() {
            "none" => Ok(Self::None),
            "honest" => Ok(Self::Honest),
            "frozen" => Ok(Self::Frozen),
            "now" => Ok(Self::Now),
            _ => Err("a sitemap is none, honest, frozen or now".into()),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Setup {
    /// Each policy may make as many fetches as checking every page at this interval would.
    pub every: Duration,
    pub max_age: Duration,
    pub min_interval: Duration,
    pub sitemap: Sitemap,
    pub seed: u64,
}

impl Setup {
    /// Returns a setup with no sitemap. `min_interval` is an hour and `max_age` is 90 days, unless `every` needs wider
    /// bounds.
    pub fn every(every: Duration) -> Self {
        let (max_age, min_interval) = ((DAY * 90).max(every * 3), HOUR.min(every / 4));
        Self { every, max_age, min_interval, sitemap: Sitemap::None, seed: 1 }
    }

    fn bound(&self, seconds: f64) -> f64 {
        seconds.clamp(self.min_interval.as_secs_f64().max(0.01), self.max_age.as_secs_f64())
    }

    fn check(&self, trace: &Trace) -> Result<(), String> {
        if self.every < Duration::from_secs(1) {
            return Err("--every must be at least 1s".into());
        }
        if self.every < self.min_interval || self.every > self.max_age.mul_f64(0.8) {
            return Err("--every must lie between --min-interval and four fifths of --max-age".into());
        }
        let lives = trace.pages.iter().map(|life| life.ended.since(life.created).as_secs_f64());
        let least = lives.sum::<f64>() / MOST_FETCHES;
        if self.every.as_secs_f64() < least {
            let least = roughly(Duration::from_secs_f64(least * 1.5));
            return Err(format!("that is over {MOST_FETCHES} fetches; for this trace, raise --every to {least}"));
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Outcome {
    pub policy: Policy,
    /// The number of fetches, including reads of the sitemap.
    pub fetches: u64,
    /// The time that pages were stale, as a share of the time that they existed.
    pub stale_share: f64,
    /// The mean time from a change to the fetch that found it.
    pub mean_delay_hours: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub freshness: Option<Estimate>,
}

/// The freshness that `status` would have shown, against the truth, over evenly spaced moments.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Estimate {
    pub estimated: f64,
    pub actual: f64,
    pub mean_absolute_error: f64,
}

impl Estimate {
    fn of(samples: &[(f64, f64)]) -> Self {
        let mean = |part: fn(&(f64, f64)) -> f64| samples.iter().map(part).sum::<f64>() / samples.len().max(1) as f64;
        Self {
            estimated: mean(|(estimated, _)| *estimated),
            actual: mean(|(_, actual)| *actual),
            mean_absolute_error: mean(|(estimated, actual)| (estimated - actual).abs()),
        }
    }
}

pub fn simulate(trace: &Trace, policy: Policy, setup: &Setup) -> Result<Outcome, String> {
    setup.check(trace)?;
    let uniform = baselines::uniform(trace, setup);
    let weeks = setup.every.as_secs_f64() / (DAY * 7).as_secs_f64();
    let (score, freshness) = match policy {
        Policy::Uniform => (uniform, None),
        Policy::Buckets => fit(uniform.fetches, weeks / 4.0, |scale| (baselines::buckets(trace, setup, scale), None)),
        Policy::Nutch => fit(uniform.fetches, weeks / 10.0, |scale| (baselines::nutch(trace, setup, scale), None)),
        Policy::Unstale => fit(uniform.fetches, 1.0, |scale| {
            let (score, estimate) = learner::replay(trace, setup, scale);
            (score, Some(estimate))
        }),
    };
    let mean_delay_hours = score.delay / score.changes.max(1) as f64 / HOUR.as_millis() as f64;
    let stale_share = score.stale / score.live.max(1.0);
    Ok(Outcome { policy, fetches: score.fetches, stale_share, mean_delay_hours, freshness })
}

/// Scales a policy's intervals until it makes `target` fetches. If no try hits that, returns the nearest one,
/// preferring those that stay under it.
fn fit<T>(target: u64, mut scale: f64, run: impl Fn(f64) -> (Score, T)) -> (Score, T) {
    let excess = |run: &(Score, T)| run.0.fetches as f64 / target as f64;
    let rank = |run: &(Score, T)| (excess(run) > 1.0 + EQUAL, run.0.fetches.abs_diff(target));
    let mut best = run(scale);
    let mut last = excess(&best);
    for _ in 1..MOST_TRIES {
        if (last - 1.0).abs() <= EQUAL {
            break;
        }
        scale *= last;
        let next = run(scale);
        last = excess(&next);
        best = std::cmp::min_by_key(best, next, rank);
    }
    best
}

#[cfg(test)]
mod tests;
