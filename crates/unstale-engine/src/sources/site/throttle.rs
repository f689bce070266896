//! Politeness to one host: requests are evenly spaced, few at once, and none while it has asked for a pause.
//!
//! Turns are taken in the store, so the rate holds across processes. An adaptive rate is kept there too, and learns
//! of each answer when the next turn is taken.

use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};
use tracing::{debug, info};
use unstale_core::Time;
use unstale_core::config::RequestRate;
use unstale_core::politeness::{self, Answer, Sign};
use unstale_core::time::roughly;
use unstale_store::{RequestSlot, Spacing};

use super::waiting::SLOW;
use crate::lock::locked;
use crate::{Context, Event, Result};

/// At most this many requests are open to a rate-limited host, which is about as many as a browser opens.
const CONNECTIONS: usize = 6;
/// At most this many requests are open to a host with no rate limit.
const UNLIMITED_CONNECTIONS: usize = 18;

/// A host that is down for longer than this is not waited for, as it may well not be back on time.
pub const SHORT_OUTAGE: Duration = Duration::from_secs(5);

/// Spaces the requests of this process to one host.
#[derive(Default)]
pub struct Throttle {
    /// The number of requests that are under way.
    open: watch::Sender<usize>,
    /// A request holds this lock while it waits for its turn.
    last: tokio::sync::Mutex<Option<Sent>>,
    pause: Mutex<Pause>,
    /// The answers that the host's adaptive rate has not been told of.
    answers: Mutex<Vec<Answer>>,
}

/// When the last request left, and the gap that the host's requests then had.
#[derive(Clone, Copy)]
struct Sent {
    at: Instant,
    gap: Duration,
}

/// A request that is under way. Dropping it makes room for another.
pub struct Permit<'a> {
    throttle: &'a Throttle,
    /// When the request left, if the host's rate adapts to its answer.
    sent: Option<Time>,
}

/// The last pause that the host asked of this process.
#[derive(Clone, Copy, Default)]
struct Pause {
    asked: Time,
    until: Time,
    is_outage: bool,
}

/// How often one run may ask a host, and how it treats the host's pauses.
pub struct RateLimit<'a> {
    pub source: &'a str,
    pub host: &'a str,
    pub rate: Option<RequestRate>,
    pub crawl_delay: Duration,
    /// Pauses asked for before this are ignored.
    pub ignore_before: Time,
    /// A longer pause is not waited out.
    pub longest_wait: Duration,
}

impl RateLimit<'_> {
    fn adapts(&self) -> bool {
        self.rate == Some(RequestRate::Auto)
    }

    /// Returns the least time between two requests, whatever the host's answers show.
    fn least_gap(&self) -> Duration {
        match self.rate {
            Some(RequestRate::AtMost(rate)) => Duration::from_secs_f64(1.0 / rate).max(self.crawl_delay),
            Some(RequestRate::Auto) | None => self.crawl_delay,
        }
    }

    fn is_unlimited(&self) -> bool {
        self.rate.is_none() && self.crawl_delay.is_zero()
    }

    /// Returns how many requests may be open at once while they are `gap` apart.
    fn connections(&self, gap: Option<Duration>) -> usize {
        match gap {
            _ if self.is_unlimited() => UNLIMITED_CONNECTIONS,
            Some(gap) if self.adapts() && gap.as_secs_f64() < 1.0 / politeness::START => politeness::IN_FLIGHT,
            _ => CONNECTIONS,
        }
    }
}

impl Permit<'_> {
    /// Notes what the request's answer shows of the host's load.
    pub fn report(&self, sign: Sign) {
        locked(&self.throttle.answers).extend(self.sent.map(|sent| Answer { sent, sign }));
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.throttle.open.send_modify(|open| *open -= 1);
    }
}

impl Throttle {
    /// Waits until one request may be sent. If the host's pause is too long to wait for, the inner `Err` is its end.
    pub async fn enter(
        &self,
        context: &Context,
        rate_limit: &RateLimit<'_>,
    ) -> Result<std::result::Result<Permit<'_>, Time>> {
        let mut last = self.last.lock().await;
        loop {
            self.wait_for_room(rate_limit.connections(last.map(|last| last.gap))).await;
            let paused = match self.paused(rate_limit, context.now()) {
                None if !rate_limit.is_unlimited() => self.wait_for_turn(context, rate_limit, &mut last).await?,
                paused => paused,
            };
            let Some(until) = paused else { break };
            let last = *locked(&self.pause);
            let is_outage = last.is_outage && last.until == until;
            let wait = until.since(context.now());
            if wait > rate_limit.longest_wait || (is_outage && wait > SHORT_OUTAGE) {
                debug!(host = rate_limit.host, %until, "not waiting for the end of the host's pause");
                return Ok(Err(until));
            }
            info!(host = rate_limit.host, %until, "waiting for the end of the host's pause");
            if wait > SHORT_OUTAGE {
                let what = format!("{}, which asked for a pause of {}", rate_limit.host, roughly(wait));
                context.tell(Event::Waiting { source: rate_limit.source, what: &what });
            }
            sleep(wait).await;
        }
        self.open.send_modify(|open| *open += 1);
        Ok(Ok(Permit { throttle: self, sent: rate_limit.adapts().then(|| context.now()) }))
    }

    async fn wait_for_room(&self, connections: usize) {
        let _ = self.open.subscribe().wait_for(|open| *open < connections).await;
    }

    /// Takes the host's next turn in the store, and waits for it. Returns the end of the host's pause, if it has one.
    async fn wait_for_turn(
        &self,
        context: &Context,
        rate_limit: &RateLimit<'_>,
        last: &mut Option<Sent>,
    ) -> Result<Option<Time>> {
        let RateLimit { source, host, ignore_before, .. } = *rate_limit;
        let answers = rate_limit.adapts().then(|| self.take_answers());
        let spacing = Spacing { gap: rate_limit.least_gap(), answers };
        let (at, gap) = match context.store.take_turn(host, spacing, ignore_before, context.now()).await? {
            RequestSlot::Paused(until) => return Ok(Some(until)),
            RequestSlot::Reserved { at, gap } => (at, gap),
        };
        let turn = Instant::now() + at.since(context.now());
        let turn = last.map_or(turn, |last| turn.max(last.at + gap));
        if last.is_none_or(|last| last.gap.abs_diff(gap) > gap / 20) {
            info!(host, gap_ms = gap.as_millis() as u64, "requests to this host are spaced");
        }
        let wait = turn.saturating_duration_since(Instant::now());
        if wait.as_millis() > 0 {
            debug!(host, ms = wait.as_millis() as u64, "waiting for the host's rate limit");
        }
        if wait >= SLOW {
            let what = format!("{host}, whose rate limit is one request in {}", roughly(gap));
            context.tell(Event::Waiting { source, what: &what });
        }
        sleep_until(turn).await;
        // The rate may just have risen past the point from which fewer requests may be open.
        self.wait_for_room(rate_limit.connections(Some(gap))).await;
        *last = Some(Sent { at: Instant::now(), gap });
        Ok(self.paused(rate_limit, context.now()))
    }

    fn take_answers(&self) -> Vec<Answer> {
        std::mem::take(&mut locked(&self.answers))
    }

    /// Lets no request leave for this long. `is_outage` says that the host is down, rather than asking for less load.
    pub async fn pause(&self, context: &Context, host: &str, wait: Duration, is_outage: bool) -> Result<()> {
        let until = context.now() + wait;
        *locked(&self.pause) = Pause { asked: context.now(), until, is_outage };
        Ok(context.store.pause_host(host, until, self.take_answers(), context.now()).await?)
    }

    fn paused(&self, rate_limit: &RateLimit, now: Time) -> Option<Time> {
        let Pause { asked, until, .. } = *locked(&self.pause);
        (asked >= rate_limit.ignore_before && until > now).then_some(until)
    }
}
