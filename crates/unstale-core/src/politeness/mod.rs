//! Finds the rate of requests that one host bears, from how it answers. This is `requests_per_second = "auto"`.
//!
//! The rate rises step by step while the host answers as quickly as before, and is halved at the first sign of strain.
//! A rate that the host has refused is remembered as its limit.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Time;
use crate::time::DAY;

/// Every host starts at this many requests a second, which no ordinary server notices.
pub const START: f64 = 4.0;
const FASTEST: f64 = 25.0;
/// Only a host that refuses requests is taken below [`START`], and never below this.
const SLOWEST: f64 = 0.5;
/// Above [`START`], at most this many requests are in flight.
pub const IN_FLIGHT: usize = 2;
/// A rise needs this many answers at the present rate. They are enough for a median, and take 2 s at the start.
const WINDOW: usize = 8;
/// Six such steps lead from [`START`] to [`FASTEST`].
const RISE: f64 = 1.4;
/// A limit is this share of the rate that was refused, which is just under the step before it.
const BELOW_REFUSED: f64 = 0.7;
/// A limit doubles in this time, so that a host's one bad hour does not slow it for good.
const LIMIT_DOUBLES_IN: Duration = DAY;
/// After this long without a request, the rate starts over, since the host's load may have changed.
const IDLE: Duration = Duration::from_secs(600);
/// An answer is as quick as before within this factor of the usual time, plus this many seconds of network jitter.
const QUICK: (f64, f64) = (1.25, 0.02);
/// An answer is slow beyond this factor of the usual time, plus this many seconds.
const SLOW: (f64, f64) = (2.0, 0.05);
/// The host is slowing once this many answers in a row are slow. Fewer may just be large pages.
const SLOW_IN_A_ROW: usize = 3;

/// What came of one request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Answer {
    pub sent: Time,
    pub sign: Sign,
}

/// What an answer shows of the host's load.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sign {
    /// The host answered, in this time.
    Took(Duration),
    /// A timeout, a lost connection, a bot challenge or a server error other than 503.
    Failed,
    /// HTTP 503, which some servers send to limit a rate, and others for a page that is broken.
    Unavailable,
    /// HTTP 429.
    TooManyRequests,
}

/// What has been learnt of one host. It is stored, so a new field needs a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AdaptiveRate {
    per_second: f64,
    /// The rate to stay under, and when the host's refusal set it.
    limit: Option<(f64, Time)>,
    /// The seconds that an answer takes when the host is not strained.
    usual: Option<f64>,
    /// The seconds that each answer of the present window took.
    window: Vec<f64>,
    /// When the first request of the window was sent.
    window_began: Time,
    /// When the rate was last halved. Requests that were sent before then tell nothing of the new rate.
    halved: Time,
    /// When the last request that has an answer was sent.
    last_sent: Time,
    /// True if no request has succeeded since the rate was halved.
    is_failing: bool,
}

impl Default for AdaptiveRate {
    fn default() -> Self {
        Self {
            per_second: START,
            limit: None,
            usual: None,
            window: Vec::new(),
            window_began: Time(0),
            halved: Time(0),
            last_sent: Time(0),
            is_failing: false,
        }
    }
}

impl AdaptiveRate {
    /// Returns the requests a second that the host may be sent now.
    pub fn per_second(&self, now: Time) -> f64 {
        if self.is_idle(now) { START.min(self.limit(now)) } else { self.per_second }
    }

    /// Returns the rate that was reached when the host was last asked, however long ago that was.
    pub fn last_reached(&self) -> f64 {
        self.per_second
    }

    /// Takes in one answer. `now` is the time at which a new rate would come into force.
    pub fn hear(&mut self, Answer { sent, sign }: Answer, now: Time) {
        if sent.since(self.last_sent) > IDLE || self.last_sent.is_ahead_of(now) {
            // The limit is dated anew, so that a clock that has gone back cannot keep it from rising.
            let limit = self.limit.map(|(limit, set)| (limit, set.min(now)));
            *self = Self { per_second: self.per_second(sent), limit, ..Self::default() };
            self.last_sent = sent;
        } else if self.last_sent.is_ahead_of(sent) {
            // A process has kept this answer until its next turn, and others have learnt more about the host since.
            return;
        }
        self.last_sent = self.last_sent.max(sent);
        if sent < self.halved {
            return;
        }
        match sign {
            Sign::Took(time) => self.time(sent, time.as_secs_f64(), now),
            // A host that refuses every request is closed, and a lower rate would not open it.
            Sign::Unavailable if self.is_failing => {}
            Sign::TooManyRequests if self.is_failing && self.per_second < START => {}
            Sign::Failed => self.halve(START, now),
            // Since a 503 may only be a broken page, the limit that it leaves is never below the start.
            Sign::Unavailable => self.refused(START, now),
            Sign::TooManyRequests => self.refused(SLOWEST, now),
        }
    }

    fn is_idle(&self, now: Time) -> bool {
        now.since(self.last_sent) > IDLE || self.last_sent.is_ahead_of(now)
    }

    fn limit(&self, now: Time) -> f64 {
        let risen = |(limit, set): (f64, Time)| limit * now.since(set).div_duration_f64(LIMIT_DOUBLES_IN).exp2();
        self.limit.map_or(FASTEST, risen).clamp(SLOWEST, FASTEST)
    }

    fn refused(&mut self, least_limit: f64, now: Time) {
        if !self.is_failing {
            self.limit = Some(((self.per_second * BELOW_REFUSED).max(least_limit).min(self.limit(now)), now));
        }
        self.halve(SLOWEST, now);
        self.is_failing = true;
    }

    /// Halves the rate, but not to below `least`.
    fn halve(&mut self, least: f64, now: Time) {
        self.per_second = (self.per_second / 2.0).max(least).min(self.per_second);
        self.halved = now;
        self.window.clear();
    }

    fn time(&mut self, sent: Time, seconds: f64, now: Time) {
        self.is_failing = false;
        if self.window.is_empty() {
            self.window_began = sent;
        }
        self.window.push(seconds);
        let slow_in_a_row = self.window.iter().rev().take_while(|seconds| self.exceeds(**seconds, SLOW)).count();
        if slow_in_a_row >= SLOW_IN_A_ROW && self.per_second > START {
            self.halve(START, now);
        } else if self.window.len() >= WINDOW {
            self.close_window(sent, now);
        }
    }

    fn close_window(&mut self, last_sent: Time, now: Time) {
        let mut window = std::mem::take(&mut self.window);
        window.sort_by(f64::total_cmp);
        let median = window[window.len() / 2];
        let mean = window.iter().sum::<f64>() / window.len() as f64;
        // A rate that was not used has not been shown to be safe.
        let was_used = last_sent.since(self.window_began).as_secs_f64() * self.per_second <= 2.0 * WINDOW as f64;
        if was_used && !self.exceeds(median, QUICK) {
            self.per_second = (self.per_second * RISE).min(self.limit(now));
        }
        // This keeps all workers together to `IN_FLIGHT` on average. It also keeps a slow host at the start, where more
        // requests may be in flight.
        self.per_second = self.per_second.min((IN_FLIGHT as f64 / mean).max(START));
        self.usual = Some(match self.usual {
            // A host that is slower even at the starting rate is not slowed by us, so that becomes its usual time.
            Some(usual) if median > usual && self.per_second <= START => usual.midpoint(median),
            Some(usual) => usual.min(median),
            None => median,
        });
    }

    fn exceeds(&self, seconds: f64, (factor, jitter): (f64, f64)) -> bool {
        self.usual.is_some_and(|usual| seconds > usual * factor + jitter)
    }
}

#[cfg(test)]
mod tests;
