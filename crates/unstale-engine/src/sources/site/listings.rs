//! Reads a sitemap, feed or llms.txt, once a run, and conditionally where its last copy is recent.

use std::sync::Arc;
use std::time::Duration;

use unstale_core::plan::Outcome;
use unstale_extract::listing::{self, Entry, Kind};
use unstale_net::fetch::Response;
use url::Url;

use super::Visit;
use super::redirect::Followed;
use super::request::{FetchOptions, Validators};
use crate::Result;
use crate::compute::compute;

/// A listing is requested conditionally only while its stored copy is younger than this, since a 304 can be wrong.
const TRUSTED_FOR: Duration = Duration::from_secs(86_400);

pub struct Listing {
    pub url: Url,
    pub kind: Kind,
    /// The entries, with their URLs normalised as the source stores its pages.
    pub entries: Vec<Entry>,
    pub damage: Option<String>,
}

#[derive(Clone)]
pub enum Read {
    Listing(Arc<Listing>),
    /// There is no listing at this address.
    Missing(String),
    Failed(String),
}

impl Visit {
    /// Returns the listing at `url`, and caches it for the run, as a feed is asked for each of its pages. Sitemaps can
    /// be many and large, so discovery reads them with `fetch_listing` instead.
    pub(super) async fn listing(&self, url: &Url) -> Result<Read> {
        self.listings.get(url.to_string()).get_or_try_init(|| self.fetch_listing(url, false)).await.cloned()
    }

    /// Fetches and parses a listing. With `any_host`, redirects may lead to any public host.
    pub(super) async fn fetch_listing(&self, url: &Url, any_host: bool) -> Result<Read> {
        let kept = self.run.context.store.listing(&self.run.source.name, url.as_str()).await?;
        let recent =
            kept.as_ref().filter(|kept| self.run.now().since(kept.fetched) < TRUSTED_FOR && !self.run.options.force);
        let validators =
            recent.map(|it| Validators { etag: it.etag.as_deref(), last_modified: it.last_modified.as_deref() });
        let validators =
            if self.trusts_validators(url).await? { validators.map(|it| (url.as_str(), it)) } else { None };
        let options = FetchOptions { any_host, ..FetchOptions::default() };
        let response = match self.follow_with(url, validators, |_| false, &options).await? {
            Followed::Arrived(response) => response,
            Followed::Ended(outcome) => return Ok(without_listing(outcome)),
            Followed::Stopped(target) => return Ok(Read::Missing(format!("it redirects to {target}"))),
        };
        if let Some(kept) = kept.filter(|_| response.conditional && response.reply.status == 304) {
            let reply = Response { body: kept.bytes, content_type: kept.content_type, ..Response::default() };
            return Ok(self.parse_listing(url, &response.url, reply).await?.0);
        }
        let reply = response.reply;
        match self.refusal(&response.url, &reply).await? {
            Some(outcome) => Ok(without_listing(outcome)),
            None => Ok(self.take_listing(url, &response.url, reply).await?.0),
        }
    }

    /// Parses a fresh reply, and keeps it if it is a sound listing. The reply is given back for other uses.
    pub(super) async fn take_listing(&self, url: &Url, answered_by: &Url, reply: Response) -> Result<(Read, Response)> {
        let (read, reply) = self.parse_listing(url, answered_by, reply).await?;
        if matches!(&read, Read::Listing(listing) if listing.damage.is_none()) && !self.run.is_dry() {
            let Response { body: bytes, etag, last_modified, content_type, .. } = reply.clone();
            let copy = unstale_store::Listing { fetched: self.run.now(), etag, last_modified, content_type, bytes };
            self.run.context.store.keep_listing(&self.run.source.name, url.as_str(), Some(copy)).await?;
        }
        Ok((read, reply))
    }

    async fn parse_listing(&self, url: &Url, answered_by: &Url, mut reply: Response) -> Result<(Read, Response)> {
        let (url, base, scope, run) = (url.clone(), answered_by.clone(), self.scope(), self.run.clone());
        compute(move || {
            let secrets = &run.context.config.secrets;
            reply.body = secrets.scrub(reply.body);
            let read = match listing::parse(&reply.body, reply.content_type.as_deref(), &base) {
                Ok(Some(listing::Listing { kind, mut entries, damage })) => {
                    entries
                        .iter_mut()
                        .for_each(|entry| entry.url = scope.spelling(secrets.conceal(&entry.url).into_owned()));
                    Read::Listing(Arc::new(Listing { url, kind, entries, damage }))
                }
                Ok(None) => Read::Missing("it is not a sitemap, a feed or an llms.txt".into()),
                Err(cause) => Read::Failed(cause),
            };
            (read, reply)
        })
        .await
    }
}

fn without_listing(outcome: Outcome) -> Read {
    match outcome {
        Outcome::Missing(absence) => Read::Missing(absence.reason),
        Outcome::Unavailable(cause) | Outcome::Unusable(cause) => Read::Failed(cause),
        Outcome::Fetched(_) | Outcome::Same(_) => Read::Failed("it gave no listing".into()),
    }
}
