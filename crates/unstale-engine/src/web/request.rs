//! One polite request, tried again where that may help.

use std::sync::atomic::Ordering;
use std::time::Duration;

use unstale_core::Time;
use unstale_core::config::FetchConfig;
use unstale_core::time::roughly;
use unstale_net::fetch::{FetchError, Request, Response};
use url::Url;

use super::gate::Manners;
use super::{Urgency, Visit, origin};
use crate::run::locked;
use crate::{Result, now};

const DEFAULT_RATE: f64 = 4.0;
/// A longer `Crawl-delay` would keep a sync from ever ending.
const LONGEST_DELAY: Duration = Duration::from_secs(120);
/// The longest pause that a run waits out.
const PATIENCE: Duration = Duration::from_secs(120);
const LONGEST_PAUSE: Duration = Duration::from_secs(86_400);
const RETRIES: u32 = 2;
const RETRIES_WHEN_THROTTLED: u32 = 4;
/// With this many failures in a row it is the host, not the request, so retries would only add to its load.
const RETRY_STREAK: usize = 3;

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
    /// We will not take it: it is past a limit, or at a private address.
    Refused(String),
}

pub enum Attempt {
    Answered(Response),
    Failed(FetchError),
    Paused(Time),
}

impl Attempt {
    /// What is wrong, if it says that the host is in trouble.
    pub fn trouble(&self) -> Option<String> {
        match self {
            Self::Answered(Response { challenge: Some(vendor), .. }) => Some(super::read::challenged(vendor)),
            Self::Answered(Response { status: 429, .. }) => {
                Some("HTTP 429: the host wants fewer requests; lower `requests_per_second` in [fetch]".into())
            }
            Self::Answered(Response { status: status @ 500.., .. }) => Some(format!("HTTP {status}")),
            Self::Answered(_) | Self::Failed(FetchError::TooLarge(_) | FetchError::Private(_)) => None,
            Self::Failed(error) => Some(error.to_string()),
            Self::Paused(until) => {
                Some(format!("the host answered HTTP 429, and asked for a pause of {}", roughly(until.since(now()))))
            }
        }
    }
}

/// The requests a second that a host may be sent, before any `Crawl-delay`.
pub fn rate_for(config: &FetchConfig, url: &Url) -> Option<f64> {
    config.requests_per_second.or((!unstale_net::is_loopback(url)).then_some(DEFAULT_RATE))
}

impl Visit {
    pub(super) async fn request(
        &self,
        url: &Url,
        validators: Validators<'_>,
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
            let attempt = self.attempt(url, validators).await?;
            let backoff = Duration::from_millis(fastrand::u64(100..300) << (2 * tries));
            let wait = match &attempt {
                Attempt::Answered(Response { status: 429, challenge: None, retry_after, .. }) => {
                    let pause = retry_after.unwrap_or(Duration::from_secs(1 << tries)).min(LONGEST_PAUSE);
                    let engine = &self.run.engine;
                    engine.web.gates.get(origin(url).to_owned()).pause(&engine.store, origin(url), pause).await?;
                    (tries < RETRIES_WHEN_THROTTLED && streak < RETRY_STREAK).then_some(Duration::ZERO)
                }
                _ if tries >= RETRIES || streak >= RETRY_STREAK => None,
                Attempt::Answered(Response { status: 408 | 500.., challenge: None, retry_after, .. }) => {
                    Some(retry_after.unwrap_or(backoff)).filter(|wait| *wait <= Duration::from_secs(5))
                }
                Attempt::Failed(FetchError::Cut(_) | FetchError::Unreachable(_)) => Some(backoff),
                _ => None,
            };
            match wait.filter(|_| self.urgency != Urgency::Question) {
                Some(wait) => tokio::time::sleep(wait).await,
                None => break attempt,
            }
            tries += 1;
        };
        let trouble = attempt.trouble();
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

    pub(super) async fn attempt(&self, url: &Url, validators: Validators<'_>) -> Result<Attempt> {
        let engine = &self.run.engine;
        let gate = engine.web.gates.get(origin(url).to_owned());
        let _open = match gate.enter(&engine.store, &self.manners(url)).await? {
            Ok(open) => open,
            Err(until) => return Ok(Attempt::Paused(until)),
        };
        let reach = self.reach();
        let ours = reach.takes_credentials(url);
        self.run.count(|counts| counts.requests += 1);
        let request = Request {
            url: &engine.config.secrets.reveal(url),
            headers: if ours { &self.headers } else { &[] },
            cookies: self.cookies.as_ref().filter(|_| reach.is_home(url)),
            etag: validators.etag,
            last_modified: validators.last_modified,
            private_ok: self.may_be_private(url),
        };
        Ok(engine
            .web
            .fetcher()?
            .get_into(request, self.spool.get())
            .await
            .map_or_else(Attempt::Failed, Attempt::Answered))
    }

    pub(super) fn manners<'a>(&self, url: &'a Url) -> Manners<'a> {
        let rate = rate_for(&self.run.engine.config.fetch, url);
        let host = self.host(url);
        let robots = host.robots.get().and_then(|robots| robots.as_ref().ok()).filter(|_| self.run.source.obey_robots);
        let delay = robots.and_then(|robots| robots.crawl_delay()).unwrap_or_default().min(LONGEST_DELAY);
        let (heed_from, patience) = match self.urgency {
            Urgency::Schedule => (Time(0), Duration::from_secs(5)),
            Urgency::Asked => (self.run.started, PATIENCE),
            Urgency::Question => (self.run.started, Duration::from_secs(2)),
        };
        let gap = rate.map_or(Duration::ZERO, |rate| Duration::from_secs_f64(1.0 / rate)).max(delay);
        Manners { host: origin(url), gap, heed_from, patience }
    }
}
