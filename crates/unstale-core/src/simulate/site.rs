//! The simulated site. It alone knows the trace: a policy learns of a change only from `fetch` or `lastmod`.
//! It also keeps the score.

use super::Sitemap;
use super::trace::Trace;
use crate::Time;

/// The first 90/730 of a trace, which is 90 days of two years, is not scored, so that every policy has time to settle.
const WARM_UP: (i64, i64) = (90, 730);

pub(super) struct Site<'a> {
    trace: &'a Trace,
    scored_from: Time,
    /// For each page, how many of its changes have been fetched.
    revealed: Vec<usize>,
    score: Score,
}

/// The totals of one simulation. `stale`, `live` and `delay` are in milliseconds.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Score {
    pub fetches: u64,
    pub stale: f64,
    pub live: f64,
    pub changes: u64,
    pub delay: f64,
}

impl<'a> Site<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        let scored_from = Time(trace.end.0 * WARM_UP.0 / WARM_UP.1);
        Self { trace, scored_from, revealed: vec![0; trace.pages.len()], score: Score::default() }
    }

    pub fn scored_from(&self) -> Time {
        self.scored_from
    }

    /// Each page's path, and when it is created and deleted. Every policy is told these for free.
    pub fn pages(&self) -> impl Iterator<Item = (&'a str, Time, Time)> + use<'a> {
        self.trace.pages.iter().map(|life| (life.path.as_str(), life.created, life.ended))
    }

    /// Whether the page has changed since it was last fetched.
    pub fn fetch(&mut self, page: usize, now: Time) -> bool {
        self.score.fetches += 1;
        self.reveal(page, now)
    }

    fn reveal(&mut self, page: usize, now: Time) -> bool {
        let unseen = &self.trace.pages[page].changes[self.revealed[page]..];
        let found = &unseen[..unseen.partition_point(|change| *change <= now)];
        let Some(first) = found.first() else { return false };
        self.score.stale += (now.0 - first.0.max(self.scored_from.0)).max(0) as f64;
        for change in found.iter().filter(|change| **change >= self.scored_from) {
            self.score.changes += 1;
            self.score.delay += (now.0 - change.0) as f64;
        }
        self.revealed[page] += found.len();
        true
    }

    /// Reading the sitemap costs one fetch.
    pub fn fetch_sitemap(&mut self) {
        self.score.fetches += 1;
    }

    pub fn lastmod(&self, sitemap: Sitemap, page: usize, now: Time) -> Time {
        let life = &self.trace.pages[page];
        match sitemap {
            Sitemap::Honest => {
                life.changes[..life.changes.partition_point(|at| *at <= now)].last().copied().unwrap_or(life.created)
            }
            Sitemap::None | Sitemap::Frozen => life.created,
            Sitemap::Now => now,
        }
    }

    /// Whether the page has no unfetched change. This is used only to score the estimate of freshness, never by a
    /// policy.
    pub fn is_fresh(&self, page: usize, now: Time) -> bool {
        self.trace.pages[page].changes.get(self.revealed[page]).is_none_or(|change| *change > now)
    }

    /// Returns the score. A change that was never fetched leaves its page stale until the page is deleted or the trace
    /// ends.
    pub fn finish(mut self) -> Score {
        for (page, (_, created, ended)) in self.pages().enumerate() {
            self.reveal(page, ended);
            self.score.live += (ended.0 - created.max(self.scored_from).0).max(0) as f64;
        }
        self.score
    }
}
