//! Sends one polite request, and tries again where that may help.

use std::fs::File;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use tracing::debug;
use unstale_core::Time;
use unstale_core::classify::{THROTTLED, challenged};
use unstale_core::config::{FetchConfig, RequestRate};
use unstale_core::politeness::Sign;
use unstale_core::time::roughly;
use unstale_net::cookies::Cookies;
use unstale_net::fetch::{Destination, FetchError, MAX_BODY, Request, Reservation, Response};
use url::Url;

use super::throttle::{RateLimit, SHORT_OUTAGE};
use super::{Visit, origin};
use crate::lock::locked;
use crate::sources::Urgency;
use crate::{Error, Event, Result};

/// A `Crawl-delay` is capped at this, since a longer one would keep a sync from ever ending.
const LONGEST_DELAY: Duration = Duration::from_secs(120);
/// A run waits out a pause of up to this length.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
/// A `Retry-After` of more than a day is taken for a mistake.
const LONGEST_PAUSE: Duration = Duration::from_secs(86_400);
/// A failed request is sent again this often. A 429 gets more tries, as it says that a later one will work.
const RETRIES: u32 = 2;
const RETRIES_WHEN_THROTTLED: u32 = 4;
/// After this many failures in a row on one host, requests are not retried. The host itself is then failing, and
/// retries would only add to its load.
const RETRY_STREAK: usize = 3;
/// While the process is out of file descriptors, a request is retried this many times and this far apart, so that other
/// requests can end and free some.
const SHORTAGE_RETRIES: u32 = 20;
const SHORTAGE_WAIT: Duration = Duration::from_millis(250);

/// What the requests for one URL and its redirects share.
#[derive(Default)]
pub struct FetchOptions<'a> {
    /// The cookies that these redirects set. They reach no other page, so no page's text depends on the crawl's order.
    pub cookies: Cookies,
    /// The reservation in the memory budget for a page's body. It is `None` for the requests that a check makes while
    /// it already holds a body, since those must not wait for the budget.
    pub room: Option<&'a Reservation>,
    /// Redirects may lead to any public host.
    pub any_host: bool,
    /// If this is set, the URL is a file of records or a page of an API, and a successful body goes into this file.
    pub download: Option<&'a File>,
}

#[derive(Clone, Copy, Default)]
pub struct Validators<'a> {
    pub etag: Option<&'a str>,
    pub last_modified: Option<&'a str>,
}

impl Validators<'_> {
    pub fn any(self) -> bool {
        self.etag.or(self.last_modified).is_some()
    }
}

#[derive(Clone, Debug)]
pub enum Failure {
    Unavailable(String),
    /// We refuse the body because it is past a limit, or the address because it is private.
    Refused(String),
}

pub enum Attempt {
    Answered(Response),
    Failed(FetchError),
    Paused(Time),
}

impl Attempt {
    /// Says what is wrong, if the attempt shows that the host is in trouble.
    pub fn trouble(&self, now: Time) -> Option<String> {
        match self {
            Self::Answered(Response { challenge: Some(vendor), .. }) => Some(challenged(vendor)),
            Self::Answered(Response { status: 429, .. }) => Some(THROTTLED.into()),
            Self::Answered(Response { status: status @ 500.., .. }) => Some(format!("HTTP {status}")),
            Self::Answered(_) | Self::Failed(FetchError::TooLarge(_) | FetchError::Private(_)) => None,
            Self::Failed(error) => Some(error.to_string()),
            Self::Paused(until) => Some(format!(
                "the host answered HTTP 429 or 503, and asked for a pause of {}",
                roughly(until.since(now))
            )),
        }
    }
}

/// Returns the requests a second that a host may be sent, before any `Crawl-delay`.
pub fn rate_for(config: &FetchConfig, url: &Url) -> Option<RequestRate> {
    config.requests_per_second.or((!unstale_net::is_loopback(url)).then_some(RequestRate::Auto))
}

/// Returns what a request's result shows of the host's load, if it shows anything.
fn sign(reply: &std::result::Result<Response, FetchError>, took: Duration, is_retry: bool) -> Option<Sign> {
    match reply {
        Ok(Response { status: 429, .. }) => Some(Sign::TooManyRequests),
        // A page that fails each time is broken, and counts against its host only once.
        Ok(Response { status: 500.., .. }) if is_retry => None,
        Ok(Response { status: 503, challenge: None, .. }) => Some(Sign::Unavailable),
        Ok(Response { status: 408 | 500.., .. } | Response { challenge: Some(_), .. }) => Some(Sign::Failed),
        Ok(_) => Some(Sign::Took(took)),
        Err(FetchError::Timeout(_) | FetchError::Unreachable(_) | FetchError::Cut(_)) => Some(Sign::Failed),
        Err(_) => None,
    }
}

/// Returns the class of a request's result, as the metrics label it.
fn outcome(reply: &std::result::Result<Response, FetchError>) -> &'static str {
    match reply.as_ref().map(|reply| reply.status) {
        Ok(..300) => "2xx",
        Ok(304) => "304",
        Ok(300..400) => "3xx",
        Ok(429) => "429",
        Ok(400..500) => "4xx",
        Ok(500..) => "5xx",
        Err(_) => "failed",
    }
}

/// Ends a run that cannot open a file. No page is marked as failing for it.
pub fn out_of_files() -> Error {
    Error::failed(FetchError::OutOfFiles.to_string())
}

impl Visit {
    pub(super) async fn request(
        &self,
        url: &Url,
        validators: Validators<'_>,
    ) -> Result<std::result::Result<Response, Failure>> {
        self.request_with(url, validators, &FetchOptions::default()).await
    }

    pub(super) async fn request_with(
        &self,
        url: &Url,
        validators: Validators<'_>,
        options: &FetchOptions<'_>,
    ) -> Result<std::result::Result<Response, Failure>> {
        let host = self.host(url);
        let mut tries = 0;
        let attempt = loop {
            self.test_health(url, &host).await?;
            let (down, streak) = {
                let health = locked(&host.health);
                (health.down.clone(), health.streak)
            };
            if let Some(cause) = down {
                return Ok(Err(Failure::Unavailable(cause)));
            }
            let attempt = self.attempt(url, validators, options, tries > 0).await?;
            let backoff = Duration::from_millis(fastrand::u64(100..300) << (2 * tries));
            let wait = match &attempt {
                Attempt::Answered(Response { status: 429, challenge: None, retry_after, .. }) => {
                    let pause = retry_after.unwrap_or(Duration::from_secs(1 << tries)).min(LONGEST_PAUSE);
                    let context = &self.run.context;
                    self.web.throttles.get(origin(url).to_owned()).pause(context, origin(url), pause, false).await?;
                    (tries < RETRIES_WHEN_THROTTLED && streak < RETRY_STREAK).then_some(Duration::ZERO)
                }
                _ if tries >= RETRIES || streak >= RETRY_STREAK => None,
                Attempt::Answered(Response { status: 408 | 500.., challenge: None, retry_after, .. }) => {
                    Some(retry_after.unwrap_or(backoff)).filter(|wait| *wait <= SHORT_OUTAGE)
                }
                Attempt::Failed(FetchError::Cut(_) | FetchError::Unreachable(_)) => Some(backoff),
                _ => None,
            };
            match wait.filter(|_| self.urgency != Urgency::Question) {
                Some(wait) => {
                    debug!(url = self.loggable(url), ms = wait.as_millis() as u64, "waiting to try again");
                    tokio::time::sleep(wait).await;
                }
                None => break attempt,
            }
            tries += 1;
        };
        let trouble = attempt.trouble(self.run.now());
        if self.run.options.roaming
            && matches!(attempt, Attempt::Failed(FetchError::Unreachable(_)))
            && !self.reaches_another(url)
        {
            self.run.offline.store(true, Ordering::Relaxed);
        }
        let mut health = locked(&host.health);
        match (&attempt, &trouble) {
            (Attempt::Paused(_), _) => health.down.clone_from(&trouble),
            (_, Some(_)) => health.streak += 1,
            _ => health.answered(None),
        }
        Ok(match attempt {
            Attempt::Answered(reply) => Ok(reply),
            Attempt::Failed(FetchError::TooLarge(cause) | FetchError::Private(cause)) => Err(Failure::Refused(cause)),
            Attempt::Failed(_) | Attempt::Paused(_) => Err(Failure::Unavailable(trouble.unwrap_or_default())),
        })
    }

    /// Makes one attempt at the request. Running out of memory budget or file descriptors is not the host's fault, so
    /// it is waited out, and never returned as an `Attempt`.
    pub(super) async fn attempt(
        &self,
        url: &Url,
        validators: Validators<'_>,
        options: &FetchOptions<'_>,
        is_retry: bool,
    ) -> Result<Attempt> {
        let mut shortages = 0;
        let mut has_waited_for_room = false;
        loop {
            match (self.send(url, validators, options, is_retry).await?, options.room) {
                (Attempt::Failed(FetchError::NoRoom(length)), Some(room)) => {
                    debug!(url = self.loggable(url), bytes = length, "waiting for room for a large body");
                    // A second wait reserves the largest size, or a body that keeps growing could be retried for ever.
                    room.wait_for(if has_waited_for_room { MAX_BODY } else { length }).await;
                    has_waited_for_room = true;
                }
                (Attempt::Failed(FetchError::OutOfFiles), _) if shortages < SHORTAGE_RETRIES => {
                    debug!(url = self.loggable(url), "waiting for a free file descriptor");
                    shortages += 1;
                    tokio::time::sleep(SHORTAGE_WAIT).await;
                }
                (Attempt::Failed(FetchError::OutOfFiles), _) => return Err(out_of_files()),
                (attempt, _) => return Ok(attempt),
            }
        }
    }

    async fn send(
        &self,
        url: &Url,
        validators: Validators<'_>,
        options: &FetchOptions<'_>,
        is_retry: bool,
    ) -> Result<Attempt> {
        let context = &self.run.context;
        let throttle = self.web.throttles.get(origin(url).to_owned());
        let permit = match throttle.enter(context, &self.rate_limit(url)).await? {
            Ok(permit) => permit,
            Err(until) => return Ok(Attempt::Paused(until)),
        };
        let scope = self.scope();
        self.run.count(|counts| counts.requests += 1);
        let request = Request {
            url: &context.config.secrets.reveal(url, &self.run.source.location),
            headers: if scope.takes_credentials(url) { &self.headers } else { &[] },
            cookies: Some(self.cookies.as_ref().filter(|_| scope.is_home(url)).unwrap_or(&options.cookies)),
            etag: validators.etag,
            last_modified: validators.last_modified,
            private_ok: self.may_be_private(url),
        };
        let destination = options.download.map_or(Destination::Memory(options.room), Destination::File);
        let began = Instant::now();
        let reply = self.waiting_for(|| url.to_string(), self.web.fetcher()?.get_into(request, destination)).await;
        if let Some(sign) = sign(&reply, began.elapsed(), is_retry) {
            permit.report(sign);
        }
        context.tell(Event::Requested {
            source: &self.run.source.name,
            outcome: outcome(&reply),
            elapsed: began.elapsed(),
        });
        let ms = began.elapsed().as_millis() as u64;
        match &reply {
            Ok(reply) => debug!(method = "GET", url = self.loggable(url), status = reply.status, ms, "request"),
            Err(error) => {
                debug!(method = "GET", url = self.loggable(url), error = self.loggable(error), ms, "request failed");
            }
        }
        // The pause begins while this request still holds its throttle permit, so that no other is sent first.
        if let Ok(Response { status: 503, challenge: None, retry_after: Some(wait), .. }) = &reply
            && self.closes_the_host(url, *wait)
        {
            throttle.pause(context, origin(url), LONGEST_PAUSE.min(*wait), true).await?;
        }
        Ok(reply.map_or_else(Attempt::Failed, Attempt::Answered))
    }

    /// Whether a 503 with this `Retry-After` pauses the whole host. A long pause needs such an answer from two
    /// different URLs, so that one broken page cannot keep all others from being checked.
    fn closes_the_host(&self, url: &Url, wait: Duration) -> bool {
        wait <= SHORT_OUTAGE
            || locked(&self.host(url).health).closed.replace(url.clone()).is_some_and(|last| last != *url)
    }

    pub(super) fn rate_limit<'a>(&'a self, url: &'a Url) -> RateLimit<'a> {
        let rate = rate_for(&self.run.context.config.fetch, url);
        let host = self.host(url);
        let robots =
            host.robots.get().and_then(|robots| robots.as_ref().ok()).filter(|_| self.run.source.web.obey_robots);
        let crawl_delay = robots.and_then(|robots| robots.crawl_delay()).unwrap_or_default().min(LONGEST_DELAY);
        let (ignore_before, longest_wait) = match self.urgency {
            Urgency::Schedule => (Time(0), Duration::from_secs(5)),
            Urgency::Asked => (self.run.started, LONGEST_WAIT),
            Urgency::Question => (self.run.started, Duration::from_secs(2)),
        };
        RateLimit { source: &self.run.source.name, host: origin(url), rate, crawl_delay, ignore_before, longest_wait }
    }
}
