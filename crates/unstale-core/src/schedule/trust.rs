//! Learns whether a source's sitemaps and feeds tell the truth about changes, and how often to read them.
//!
//! Sites freeze `lastmod`, or set it to "now". So a date only brings a check forward, and only while such checks find
//! changes.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::rate::Mean;
use super::{Pace, seconds};
use crate::Time;

/// A listing announces a change by giving a page a new date. Announcements are followed while at least this share of
/// them is right, since even then they find changes far more often than routine checks do.
const TRUSTED: f64 = 0.3;
/// The step sizes of two moving averages: `precision` at each announced check, and `missed` at each change found.
const PRECISION_STEP: f64 = 0.05;
const MISS_STEP: f64 = 0.02;
/// At least this share of changes is assumed to go unannounced, since no listing is believed to be complete.
const LEAST_MISSED: f64 = 0.02;
/// `Trust::verdict` is given only after this many announcements have been checked.
const ENOUGH_TO_TELL: u32 = 20;
/// The rates at which listings announce changes and new pages fade by 1/e in this many mean intervals.
const MEMORY: f64 = 26.0;
/// Reading the listings takes at most this share of a source's checks.
const MOST_SPENT: f64 = 0.25;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Trust {
    precision: f64,
    missed: f64,
    tested: u32,
    /// The rate of correctly announced changes, per second.
    announced: Mean,
    /// The rate at which listings name new pages, per second.
    added: Mean,
    last_read: Option<Time>,
    requests: usize,
}

impl Default for Trust {
    fn default() -> Self {
        let (announced, added) = Default::default();
        Self { precision: 0.5, missed: 1.0, tested: 0, announced, added, last_read: None, requests: 1 }
    }
}

impl Trust {
    pub fn holds(&self) -> bool {
        self.precision >= TRUSTED
    }

    pub fn verdict(&self) -> Option<bool> {
        (self.tested >= ENOUGH_TO_TELL).then(|| self.holds())
    }

    /// The share of announcements that are right, beyond what the page's rate would have predicted.
    pub fn precision(&self) -> f64 {
        self.precision
    }

    /// The share of changes that only a check of the page can find.
    pub fn unannounced(&self) -> f64 {
        if self.holds() { self.missed.max(LEAST_MISSED) } else { 1.0 }
    }

    pub fn record(&mut self, announced: bool, changed: bool, expected: f64, now: Time, period: f64) {
        if announced {
            let surprise = f64::from(u8::from(changed)) - expected;
            let step = PRECISION_STEP * (surprise - self.precision * (1.0 - expected));
            self.precision = (self.precision + step).min(1.0);
            self.tested = self.tested.saturating_add(1);
        }
        if changed {
            let foretold = announced && self.holds();
            self.missed += MISS_STEP * (f64::from(u8::from(!foretold)) - self.missed);
            self.announced.add(f64::from(u8::from(foretold)), 0.0, now, MEMORY * period);
        }
    }

    pub fn read(&mut self, requests: usize, new_pages: usize, now: Time, period: f64) {
        if let Some(before) = self.last_read {
            self.announced.add(0.0, seconds(now, before), now, MEMORY * period);
            self.added.add(new_pages as f64, seconds(now, before), now, MEMORY * period);
        }
        (self.last_read, self.requests) = (Some(now), requests.max(1));
    }

    /// Returns when to read the listings next. They are scheduled like one page that changes whenever they have news,
    /// and that costs several requests to check.
    pub fn next_read(&self, pace: Pace, worth_of_a_check: f64) -> Time {
        let Some(last) = self.last_read else { return Time(0) };
        let (period, cost) = (pace.period(), self.requests as f64);
        let announced = if self.holds() { self.announced.ratio(0.0, period) } else { 0.0 };
        let best = (2.0 * cost * worth_of_a_check / (announced + self.added.ratio(0.0, period))).sqrt();
        let affordable = cost / (MOST_SPENT * pace.checks_per_second());
        let wait = if best.is_finite() { best.max(affordable).min(period) } else { period };
        last + Duration::from_secs_f64(wait).max(pace.bound(0.0))
    }

    /// The changes that a page is expected to have had since the listings were last read, and that they will announce.
    pub fn unread(&self, pace: Pace, scanned: Time, now: Time) -> f64 {
        let Some(last) = self.last_read.filter(|_| self.holds()) else { return 0.0 };
        self.announced.ratio(0.0, pace.period()) / pace.pages.max(1) as f64 * seconds(now, last.max(scanned))
    }
}
