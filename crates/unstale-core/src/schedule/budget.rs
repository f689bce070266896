//! Holds a source to its budget of checks. A burst is limited, and is paid back by longer intervals afterwards.

use serde::{Deserialize, Serialize};

use super::{Pace, seconds};
use crate::Time;

/// When a source has overspent its budget by this many mean intervals, new intervals become e times as long.
const PAYBACK: f64 = 2.0;
/// The exponent in `Account::stretch` stays between `-MOST_CREDIT` and `MOST_DEBT`. Credit has the smaller bound, so
/// that a long pause is not followed by a long rush.
const MOST_CREDIT: f64 = 1.0;
const MOST_DEBT: f64 = 4.0;
/// A burst may run at this many times the budget's rate.
const BURST: f64 = 4.0;
/// Up to this many checks may be saved up and made at once, which lets a small source react promptly to new content.
const RESERVE: f64 = 32.0;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Account {
    /// The time at which the budget will have paid for all checks made so far, in seconds since the epoch.
    earned_by: f64,
    tokens: f64,
    refilled: Time,
}

impl Account {
    pub fn new(now: Time) -> Self {
        Self { earned_by: seconds(now, Time(0)), tokens: RESERVE, refilled: now }
    }

    /// Returns how many seconds of budget the source has spent in advance. It is negative if the source has underspent.
    fn debt(&self, pace: Pace, now: Time) -> f64 {
        let payback = PAYBACK * pace.period();
        (self.earned_by - seconds(now, Time(0))).clamp(-MOST_CREDIT * payback, MOST_DEBT * payback)
    }

    /// The factor by which intervals are lengthened to pay the debt.
    pub fn stretch(&self, pace: Pace, now: Time) -> f64 {
        (self.debt(pace, now) / (PAYBACK * pace.period())).exp()
    }

    pub fn spend(&mut self, checks: usize, pace: Pace, now: Time) {
        self.earned_by = seconds(now, Time(0)) + self.debt(pace, now) + checks as f64 / pace.checks_per_second();
        self.tokens = (self.tokens - checks as f64).max(0.0);
    }

    /// Refills the token bucket. Unused tokens above `RESERVE` are dropped, but those earned since the last refill are
    /// not capped, because cron may start a round only once a day.
    pub fn refill(&mut self, pace: Pace, now: Time) {
        let earned = BURST * pace.checks_per_second() * seconds(now, self.refilled);
        (self.tokens, self.refilled) = (self.tokens.min(RESERVE) + earned, now);
    }

    pub fn allowance(&self, pace: Pace) -> usize {
        if pace.budgeted { self.tokens as usize } else { usize::MAX }
    }

    pub fn allowed_at(&self, pace: Pace) -> Time {
        if self.allowance(pace) > 0 {
            return self.refilled;
        }
        let wait = (1.0 - self.tokens) / (BURST * pace.checks_per_second());
        Time(self.refilled.0.saturating_add((wait * 1000.0) as i64 + 1))
    }
}
