//! Politeness to one host: requests are evenly spaced, few at once, and none while it has asked for a pause.
//!
//! Turns are taken in the store, so the rate holds across processes.

use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep, sleep_until};
use unstale_core::Time;
use unstale_store::{Store, Turn};

use crate::run::locked;
use crate::{Error, Result, now};

/// Browsers open about as many connections to a host.
const CONNECTIONS: u32 = 6;
/// A host with no rate takes a smaller share of the same permits for each request.
const UNLIMITED_CONNECTIONS: u32 = 18;

/// A host that is down for longer than this is not waited for, as it may well not be back on time.
pub const SHORT_OUTAGE: Duration = Duration::from_secs(5);

pub struct Gate {
    open: Semaphore,
    /// When the last request left. Held while a request waits its turn.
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

pub struct Manners<'a> {
    pub host: &'a str,
    pub gap: Duration,
    /// Pauses asked for before this are ignored.
    pub heed_from: Time,
    /// A longer pause is not waited out.
    pub patience: Duration,
}

impl Default for Gate {
    fn default() -> Self {
        Self { open: Semaphore::new(UNLIMITED_CONNECTIONS as usize), sent: Default::default(), pause: Mutex::default() }
    }
}

impl Gate {
    /// Waits until one request may leave. `Err` is the end of a pause that is too long to wait for.
    pub async fn enter(
        &self,
        store: &Store,
        manners: &Manners<'_>,
    ) -> Result<std::result::Result<SemaphorePermit<'_>, Time>> {
        let share = if manners.gap.is_zero() { 1 } else { UNLIMITED_CONNECTIONS / CONNECTIONS };
        let permit = self.open.acquire_many(share).await.map_err(|error| Error::Failed(error.to_string()))?;
        let mut sent = self.sent.lock().await;
        loop {
            let paused = match self.paused(manners) {
                None if manners.gap.is_zero() => None,
                None => match store.take_turn(manners.host, manners.gap, manners.heed_from, now()).await? {
                    Turn::Paused(until) => Some(until),
                    Turn::At(turn) => {
                        let turn = Instant::now() + turn.since(now());
                        sleep_until(sent.map_or(turn, |last| turn.max(last + manners.gap))).await;
                        self.paused(manners)
                    }
                },
                paused => paused,
            };
            let Some(until) = paused else { break };
            let last = *locked(&self.pause);
            let is_outage = last.is_outage && last.until == until;
            let wait = until.since(now());
            if wait > manners.patience || (is_outage && wait > SHORT_OUTAGE) {
                return Ok(Err(until));
            }
            sleep(wait).await;
        }
        *sent = Some(Instant::now());
        Ok(Ok(permit))
    }

    /// Lets no request leave for this long. `is_outage` says that the host is down, rather than asking for less load.
    pub async fn pause(&self, store: &Store, host: &str, wait: Duration, is_outage: bool) -> Result<()> {
        let until = now() + wait;
        *locked(&self.pause) = Pause { asked: now(), until, is_outage };
        Ok(store.pause_host(host, until, now()).await?)
    }

    fn paused(&self, manners: &Manners) -> Option<Time> {
        let Pause { asked, until, .. } = *locked(&self.pause);
        (asked >= manners.heed_from && until > now()).then_some(until)
    }
}
