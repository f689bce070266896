//! Politeness to one host: requests are evenly spaced, few at once, and none while it has asked for a pause.
//!
//! Turns are taken in the store, so the rate holds across processes.

use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep, sleep_until};
use tracing::{debug, info};
use unstale_core::Time;
use unstale_core::time::roughly;
use unstale_store::RequestSlot;

use super::waiting::SLOW;
use crate::lock::locked;
use crate::{Context, Error, Event, Result};

/// At most this many requests are open to a rate-limited host, which is about as many as a browser opens.
const CONNECTIONS: u32 = 6;
/// At most this many requests are open to a host with no rate limit. It is also the number of permits, of which a
/// rate-limited request takes several.
const UNLIMITED_CONNECTIONS: u32 = 18;

/// A host that is down for longer than this is not waited for, as it may well not be back on time.
pub const SHORT_OUTAGE: Duration = Duration::from_secs(5);

/// Spaces the requests of this process to one host.
pub struct Throttle {
    open: Semaphore,
    /// The time that the last request left. A request holds this lock while it waits for its turn.
    sent: tokio::sync::Mutex<Option<Instant>>,
    pause: Mutex<Pause>,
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
    /// The least time between two requests.
    pub gap: Duration,
    /// Pauses asked for before this are ignored.
    pub ignore_before: Time,
    /// A longer pause is not waited out.
    pub longest_wait: Duration,
}

impl Default for Throttle {
    fn default() -> Self {
        Self { open: Semaphore::new(UNLIMITED_CONNECTIONS as usize), sent: Default::default(), pause: Mutex::default() }
    }
}

impl Throttle {
    /// Waits until one request may be sent. If the host's pause is too long to wait for, the inner `Err` is its end.
    pub async fn enter(
        &self,
        context: &Context,
        rate_limit: &RateLimit<'_>,
    ) -> Result<std::result::Result<SemaphorePermit<'_>, Time>> {
        let share = if rate_limit.gap.is_zero() { 1 } else { UNLIMITED_CONNECTIONS / CONNECTIONS };
        let permit = self.open.acquire_many(share).await.map_err(|error| Error::failed(error.to_string()))?;
        let mut sent = self.sent.lock().await;
        loop {
            let paused = match self.paused(rate_limit, context.now()) {
                None if rate_limit.gap.is_zero() => None,
                None => {
                    match context
                        .store
                        .take_turn(rate_limit.host, rate_limit.gap, rate_limit.ignore_before, context.now())
                        .await?
                    {
                        RequestSlot::Paused(until) => Some(until),
                        RequestSlot::At(turn) => {
                            let turn = Instant::now() + turn.since(context.now());
                            let turn = sent.map_or(turn, |last| turn.max(last + rate_limit.gap));
                            let ms = turn.saturating_duration_since(Instant::now()).as_millis() as u64;
                            if sent.is_none() {
                                info!(
                                    host = rate_limit.host,
                                    gap_ms = rate_limit.gap.as_millis() as u64,
                                    "requests to this host are spaced"
                                );
                            }
                            if ms > 0 {
                                debug!(host = rate_limit.host, ms, "waiting for the host's rate limit");
                            }
                            if Duration::from_millis(ms) >= SLOW {
                                let (host, gap) = (rate_limit.host, roughly(rate_limit.gap));
                                let what = format!("{host}, whose rate limit is one request in {gap}");
                                context.tell(Event::Waiting { source: rate_limit.source, what: &what });
                            }
                            sleep_until(turn).await;
                            self.paused(rate_limit, context.now())
                        }
                    }
                }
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
        *sent = Some(Instant::now());
        Ok(Ok(permit))
    }

    /// Lets no request leave for this long. `is_outage` says that the host is down, rather than asking for less load.
    pub async fn pause(&self, context: &Context, host: &str, wait: Duration, is_outage: bool) -> Result<()> {
        let until = context.now() + wait;
        *locked(&self.pause) = Pause { asked: context.now(), until, is_outage };
        Ok(context.store.pause_host(host, until, context.now()).await?)
    }

    fn paused(&self, rate_limit: &RateLimit, now: Time) -> Option<Time> {
        let Pause { asked, until, .. } = *locked(&self.pause);
        (asked >= rate_limit.ignore_before && until > now).then_some(until)
    }
}
