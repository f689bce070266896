//! What one run knows of one host: its robots.txt, whether its validators can be trusted, and whether it is up.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::OnceCell;
use unstale_core::plan::Outcome;
use unstale_extract::robots::Robots;
use url::Url;

use super::request::{Failure, FetchOptions, Validators};
use super::{Visit, origin};
use crate::Result;
use crate::lock::locked;

/// A partial crawl reuses a cached robots.txt that is younger than this.
const ROBOTS_TTL: Duration = Duration::from_secs(3600);
/// RFC 9309 asks that at least five redirects of robots.txt be followed.
const ROBOTS_HOPS: usize = 5;
/// After this many failures in a row, we ask whether the whole host is down.
const SUSPECT_AFTER: usize = 6;

#[derive(Default)]
pub struct Host {
    pub robots: OnceCell<std::result::Result<Arc<Robots>, String>>,
    distrusted: OnceCell<bool>,
    pub health: Mutex<Health>,
    /// This lock is held while one request finds out whether the host is down.
    probe: tokio::sync::Mutex<()>,
}

#[derive(Default)]
pub struct Health {
    /// The number of requests in a row that failed.
    pub streak: usize,
    /// The value of `streak` when the host was last probed with a known page.
    cleared_at: usize,
    /// A page that answered in this run.
    pub good: Option<Url>,
    /// Why the host is given up for this run.
    pub down: Option<String>,
    /// The last URL that answered 503 with a long `Retry-After`, if no page has answered since.
    pub closed: Option<Url>,
    /// True if the host answered 304 for a page that had changed, in this run.
    pub lied: bool,
}

impl Health {
    pub fn answered(&mut self, good: Option<&Url>) {
        (self.streak, self.cleared_at) = (0, 0);
        if let Some(url) = good {
            self.good = Some(url.clone());
            self.closed = None;
        }
    }

    fn is_suspect(&self) -> bool {
        self.down.is_none() && self.streak >= SUSPECT_AFTER + 2 * self.cleared_at
    }
}

impl Visit {
    pub(super) fn host(&self, url: &Url) -> Arc<Host> {
        self.hosts.get(origin(url).to_owned())
    }

    /// Whether another host has answered in this run, so that the network is not to blame for this one.
    pub(super) fn reaches_another(&self, url: &Url) -> bool {
        locked(&self.hosts.0).iter().any(|(name, host)| name != origin(url) && locked(&host.health).good.is_some())
    }

    /// Returns the robots.txt of the URL's host. The inner `Err` says why it could not be read.
    pub(super) async fn robots(&self, url: &Url) -> Result<std::result::Result<Arc<Robots>, String>> {
        let read = || async {
            let (cache, key) = (&self.web.robots, (self.run.source.name.clone(), origin(url).to_owned()));
            let cached =
                locked(cache).get(&key).filter(|(at, _)| !self.full && self.run.now().since(*at) < ROBOTS_TTL).cloned();
            if let Some((_, robots)) = cached {
                return Ok(Ok(robots));
            }
            let robots = self.fetch_robots(url).await?.map(Arc::new);
            if let Ok(robots) = &robots {
                locked(cache).insert(key, (self.run.now(), robots.clone()));
            }
            Ok(robots)
        };
        self.host(url).robots.get_or_try_init(read).await.cloned()
    }

    async fn fetch_robots(&self, site: &Url) -> Result<std::result::Result<Robots, String>> {
        let mut next = site.join("/robots.txt").ok();
        let options = FetchOptions::default();
        for _ in 0..=ROBOTS_HOPS {
            let Some(url) = next.take() else { break };
            match self.request_with(&url, Validators::default(), &options).await? {
                Ok(reply) if reply.status < 300 => return Ok(Ok(Robots::parse(&reply.body, "unstale"))),
                Ok(reply) if reply.status < 400 => {
                    let target = reply.location.and_then(|location| url.join(&location).ok());
                    next = target.filter(unstale_core::scope::is_web);
                }
                Ok(reply) if reply.status == 429 || reply.status >= 500 => {
                    return Ok(Err(format!("robots.txt answered HTTP {}, so nothing may be fetched", reply.status)));
                }
                Err(Failure::Unavailable(cause)) => return Ok(Err(cause)),
                Ok(_) | Err(Failure::Refused(_)) => {}
            }
        }
        Ok(Ok(Robots::default()))
    }

    /// Returns what becomes of a page that robots.txt does not let us fetch.
    pub(super) async fn disallowed(&self, url: &Url) -> Result<Option<Outcome>> {
        if !self.run.source.web.obey_robots {
            return Ok(None);
        }
        Ok(match self.robots(url).await? {
            Ok(robots) => {
                robots.barred_by(&self.run.context.config.secrets.reveal(url, &self.run.source.location)).map(|rule| {
                    Outcome::missing(format!(
                        "robots.txt bars it with `{rule}`; for a site of your own, set robots = \"ignore\""
                    ))
                })
            }
            Err(cause) => Some(Outcome::Unavailable(cause)),
        })
    }

    pub(super) async fn trusts_validators(&self, url: &Url) -> Result<bool> {
        let (host, store) = (self.host(url), &self.run.context.store);
        let distrusted = *host.distrusted.get_or_try_init(|| store.is_distrusted(origin(url))).await?;
        Ok(!distrusted && !locked(&host.health).lied)
    }

    /// After many failures in a row, asks for a page that is known to exist, and gives the host up if that fails too.
    pub(super) async fn test_health(&self, url: &Url, host: &Host) -> Result<()> {
        if !locked(&host.health).is_suspect() {
            return Ok(());
        }
        let _one = host.probe.lock().await;
        if !locked(&host.health).is_suspect() {
            return Ok(());
        }
        let probe = self.known_page(url).await?;
        let verdict =
            self.attempt(&probe, Validators::default(), &FetchOptions::default(), false).await?.trouble(self.run.now());
        let mut health = locked(&host.health);
        health.cleared_at = health.streak;
        if let Some(cause) = &verdict {
            tracing::debug!(host = origin(url), cause = self.loggable(cause), "giving the host up for this run");
        }
        health.down = verdict;
        Ok(())
    }

    /// Returns the page of this host that is likeliest to answer.
    pub(super) async fn known_page(&self, url: &Url) -> Result<Url> {
        if let Some(good) = locked(&self.host(url).health).good.clone() {
            return Ok(good);
        }
        let known = self.run.context.store.sample(&self.run.source.name, &format!("{}/", origin(url)), 2).await?;
        let other = known.iter().filter_map(|known| Url::parse(known).ok()).find(|known| known != url);
        Ok(other.or_else(|| url.join("/").ok()).unwrap_or_else(|| url.clone()))
    }
}
