//! Checks one page: the cheapest gate first, and no answer taken at its word where a site may be having a bad day.

use std::sync::Arc;

use unstale_core::config::Render;
use unstale_core::guard::Gist;
use unstale_core::page::{Page, Receipt, Via};
use unstale_core::plan::{Absence, Capture, KEPT_ENOUGH, Outcome, Raw};
use unstale_core::{Document, Hash, diff};
use url::Url;

use super::reach::Shape;
use super::read::Reading;
use super::redirect::{Arrival, Journey};
use super::request::Validators;
use super::soft404::{Absent, without_query};
use super::{Visit, listings};
use crate::run::{compute, locked};
use crate::{Result, now};

/// A page to check, and how it was come by.
#[derive(Clone, Debug)]
pub struct Lead {
    pub url: Url,
    pub by: By,
    /// Sends no validators.
    pub unconditional: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum By {
    Link,
    /// The source or one of its listings names it.
    Listing,
    /// The feed at this URL has its full text.
    Feed(Arc<Url>),
    /// An llms.txt lists this Markdown copy of it.
    Markdown(Arc<Url>),
    /// An earlier run.
    Ledger,
}

impl Lead {
    pub fn new(url: Url, by: By) -> Self {
        Self { url, by, unconditional: false }
    }
}

pub struct Checked {
    pub outcome: Outcome,
    /// One a line. Empty where the stored ones stand.
    pub links: String,
    /// The page of this source that it redirects to.
    pub moved_to: Option<Url>,
    pub not_modified: bool,
}

impl From<Outcome> for Checked {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, links: String::new(), moved_to: None, not_modified: false }
    }
}

impl Visit {
    /// `arrival` is the page's reply, if that was fetched already.
    pub(super) async fn check(&self, page: &Page, lead: &Lead, arrival: Option<Box<Arrival>>) -> Result<Checked> {
        let reach = self.reach();
        if let Some(reason) = reach.refusal(&lead.url) {
            return self.left_out(page, lead, reason, arrival).await;
        }
        let kept = |url: &Option<String>| Url::parse(url.as_deref()?).ok().map(Arc::new);
        let by = match (&page.receipt.via, &lead.by) {
            (_, by) if !page.is_live() => by.clone(),
            (Via::Feed, by) if *by != By::Link => kept(&page.receipt.answered_by).map_or(By::Listing, By::Feed),
            (Via::Markdown(copy), _) => Url::parse(copy).map(Arc::new).map_or(By::Listing, By::Markdown),
            (_, By::Feed(_) | By::Markdown(_)) => By::Listing,
            (_, by) => by.clone(),
        };
        match &by {
            By::Feed(feed) => {
                if let Some(outcome) = self.feed_entry(page, &lead.url, feed).await? {
                    return Ok(outcome.into());
                }
            }
            By::Markdown(copy) => {
                match self.fetch(page, &Lead { url: Url::clone(copy), by: by.clone(), ..*lead }, None).await? {
                    // The page may well outlive its copy.
                    Checked { outcome: Outcome::Missing(_), .. } => {}
                    checked => return Ok(checked),
                }
            }
            _ => return self.fetch(page, &Lead { by, ..lead.clone() }, arrival).await,
        }
        self.fetch(page, &Lead { by: By::Listing, ..lead.clone() }, None).await
    }

    /// A page that the source does not cover goes, once any page that it has moved to is in.
    async fn left_out(
        &self,
        page: &Page,
        lead: &Lead,
        reason: String,
        arrival: Option<Box<Arrival>>,
    ) -> Result<Checked> {
        let reach = self.reach();
        if let Some(arrival) = arrival.filter(|arrival| arrival.reply.status == 200 && reach.is_doorway(&lead.url)) {
            let links =
                self.read(&arrival.url, arrival.reply).await?.map(|reading| reading.raw.links).unwrap_or_default();
            return Ok(Checked { links, ..Outcome::missing(reason).into() });
        }
        let twin = reach.spelling(lead.url.clone());
        if page.is_live() && twin != lead.url && reach.refusal(&twin).is_none() {
            let absence = Absence { reason: format!("the site moved it to {twin}"), moved_to: Some(twin.to_string()) };
            return Ok(Checked { moved_to: Some(twin), ..Outcome::Missing(absence).into() });
        }
        Ok(Outcome::missing(reason).into())
    }

    /// `None` if the feed no longer has the page's text.
    async fn feed_entry(&self, page: &Page, url: &Url, feed: &Url) -> Result<Option<Outcome>> {
        let listing = match self.listing(feed).await? {
            listings::Read::Listing(listing) => listing,
            listings::Read::Missing(_) => return Ok(None),
            listings::Read::Failed(cause) => {
                return Ok(Some(Outcome::Unavailable(format!("its feed failed: {cause}"))));
            }
        };
        let entry = listing.entries.iter().find(|entry| entry.url == *url).cloned();
        let Some((html, entry)) = entry.and_then(|mut entry| Some((entry.full_html.take()?, entry))) else {
            return Ok(None);
        };
        let (run, feed) = (self.run.clone(), feed.clone());
        let (document, html) = compute(move || {
            let mut document =
                unstale_extract::fragment(&html, entry.title.as_deref().unwrap_or_default(), &feed, &run.recipe);
            document.fields.extend(entry.published.map(|time| ("published".into(), time.to_string().into())));
            (document, html)
        })
        .await?;
        let receipt = Receipt { via: Via::Feed, answered_by: Some(listing.url.to_string()), ..Receipt::default() };
        if page.is_live() && page.hash == Some(document.hash()) && page.recipe == self.run.recipe_id {
            return Ok(Some(Outcome::Same(receipt)));
        }
        let raw = Some(Raw {
            bytes: html.into_bytes(),
            content_type: Some("text/html; charset=utf-8".into()),
            ..Raw::default()
        });
        let capture = Capture { document, recipe: self.run.recipe_id, receipt, raw, ..Capture::default() };
        Ok((!capture.document.is_blank()).then(|| Outcome::Fetched(Box::new(capture))))
    }

    async fn fetch(&self, page: &Page, lead: &Lead, arrival: Option<Box<Arrival>>) -> Result<Checked> {
        let (old, reach) = (&page.receipt, self.reach());
        let via = if let By::Markdown(copy) = &lead.by { Via::Markdown(copy.to_string()) } else { Via::Direct };
        let comparable = page.is_live()
            && old.via == via
            && page.recipe == self.run.recipe_id
            && self.run.source.render != Render::Always;
        let trusted =
            comparable && !lead.unconditional && !self.run.options.force && self.trusts_validators(&lead.url).await?;
        let validators = Validators { etag: old.etag.as_deref(), last_modified: old.last_modified.as_deref() };
        let validators = trusted.then_some((old.answered_by.as_deref().unwrap_or(lead.url.as_str()), validators));
        // Another page of this source, as opposed to another address for this one's text.
        let other_page = |target: &Url| {
            let target = reach.spelling(target.clone());
            (via == Via::Direct
                && reach.shape != Shape::Named
                && target != lead.url
                && reach.refusal(&target).is_none())
            .then_some(target)
        };
        let journey = match arrival {
            Some(arrival) => Journey::Arrived(arrival),
            None => {
                self.follow(&lead.url, validators, |target| !page.is_live() && other_page(target).is_some()).await?
            }
        };
        let Arrival { url, reply, hops, permanent, conditional } = match journey {
            Journey::Arrived(arrival) => *arrival,
            Journey::Ended(outcome) => return Ok(outcome.into()),
            Journey::Stopped(target) => {
                return Ok(Checked {
                    moved_to: other_page(&target),
                    ..Outcome::missing(format!("it redirects to {target}")).into()
                });
            }
        };
        let answered_by = (url.as_str() != page.url).then(|| url.to_string());
        if matches!(reply.status, 200 | 304) {
            locked(&self.host(&url).health).answered(Some(&url));
        }
        if reply.status == 304 && conditional && !(reply.noindex && self.run.source.obey_robots) {
            let receipt = Receipt { etag: reply.etag.or_else(|| old.etag.clone()), ..old.clone() };
            return Ok(Checked { not_modified: true, ..Outcome::Same(receipt).into() });
        }
        // A redirect that the page has had all along is only its address.
        let diverted = hops > 0 && reach.spelling(url.clone()) != lead.url && answered_by != old.answered_by;
        match self.refusal(&url, &reply).await? {
            Some(Outcome::Unusable(_)) if reply.status == 403 && self.forbids_the_absent(&url).await? => {
                return Ok(
                    Outcome::missing("HTTP 403, which this host also answers for pages that do not exist").into()
                );
            }
            Some(Outcome::Missing(Absence { reason, .. }))
                if diverted && !permanent && !self.leads_nowhere(lead, &url).await? =>
            {
                return Ok(
                    Outcome::Unusable(format!("for now it redirects to {}: {reason}", without_query(&url))).into()
                );
            }
            Some(outcome) => return Ok(outcome.into()),
            None => {}
        }
        let (etag, last_modified, bytes) =
            (reply.etag.clone(), reply.last_modified.clone(), Hash::of(&reply.body).short());
        let receipt = Receipt {
            via: via.clone(),
            answered_by,
            etag,
            last_modified,
            bytes,
            downloaded: Some(now()),
            dated: false,
        };
        if comparable && !diverted && bytes == old.bytes && !self.run.options.force {
            return Ok(Outcome::Same(receipt).into());
        }
        let reading = match self.read(&url, reply).await? {
            Ok(reading) => reading,
            Err(outcome) => return Ok(outcome.into()),
        };
        let links = reading.raw.links.clone();
        let mut checked = match self.impostor(&url, &reading) {
            Some(outcome) => outcome.into(),
            None if diverted => {
                let diversion = Diversion { moved_to: other_page(&url), to: &url, permanent };
                match self.diverted(page, lead, &diversion, &reading.extracted.document).await? {
                    Some(outcome) => Checked { moved_to: diversion.moved_to.filter(|_| permanent), ..outcome.into() },
                    None => self.captured(page, lead, reading, receipt).await?.into(),
                }
            }
            None => self.captured(page, lead, reading, receipt).await?.into(),
        };
        checked.links = links;
        Ok(checked)
    }

    /// What a new redirect means. `None` if the text at its end is this page's.
    async fn diverted(
        &self,
        page: &Page,
        lead: &Lead,
        diversion: &Diversion<'_>,
        found: &Document,
    ) -> Result<Option<Outcome>> {
        let Diversion { to, permanent, moved_to } = diversion;
        let (kept, shown) = (self.keeps_text(page, found).await?, without_query(to));
        let gone = |reason: String| Ok(Some(Outcome::missing(reason)));
        if let Some(target) = moved_to.as_ref().filter(|_| *permanent) {
            let absence =
                Absence { reason: format!("it moved to {target}"), moved_to: kept.then(|| target.to_string()) };
            return Ok(Some(Outcome::Missing(absence)));
        }
        if !kept && !self.is_entrance(page, &lead.url) && self.leads_nowhere(lead, to).await? {
            return gone(format!("it redirects to {shown}, as pages that do not exist do (a soft 404)"));
        }
        let reach = self.reach();
        let redirected_before = page.receipt.answered_by.is_some() && page.receipt.via == Via::Direct;
        let followed =
            lead.by != By::Link && (lead.by != By::Ledger || reach.shape != Shape::Site) || redirected_before;
        let to_root = to.path() == "/" && lead.url.path() != "/";
        if !permanent && !kept && (to_root || (page.is_live() && !redirected_before)) {
            return Ok(Some(Outcome::Unusable(format!("for now it redirects to another page, {shown}"))));
        }
        if (to_root && !kept) || (!followed && (*permanent || !page.is_live())) {
            return gone(format!("it redirects to {shown}, which is no page of this source"));
        }
        Ok(None)
    }

    async fn captured(&self, page: &Page, lead: &Lead, reading: Reading, mut receipt: Receipt) -> Result<Outcome> {
        let Reading { extracted, raw, rendered, doubt } = reading;
        if extracted.unselected {
            self.run.unselected(&page.url);
        }
        let document = extracted.document;
        if !page.is_live() || page.hash != Some(document.hash()) {
            if let Some(doubt) = doubt.filter(|_| page.is_live()) {
                return Ok(Outcome::Unavailable(doubt));
            }
            if let Absent::Page { words, canonical } = self.absent(&lead.url).await?
                && words == Gist::of(&document, lead.url.as_str()).words
                && canonical.as_ref() != Some(&lead.url)
                && !self.is_entrance(page, &lead.url)
                && !self.keeps_text(page, &document).await?
            {
                return Ok(Outcome::missing("it shows what this site shows for pages that do not exist (a soft 404)"));
            }
        }
        if rendered {
            receipt = Receipt { via: Via::Browser, answered_by: receipt.answered_by, ..Receipt::default() };
        }
        let is_copy = |via: &Via| matches!(via, Via::Feed | Via::Markdown(_));
        let reread = is_copy(&page.receipt.via) && !is_copy(&receipt.via) && self.keeps_text(page, &document).await?;
        Ok(Outcome::Fetched(Box::new(Capture {
            document,
            recipe: self.run.recipe_id,
            receipt,
            reread,
            raw: Some(raw),
            scraped_at: None,
        })))
    }

    /// A site that answers every address with its front page still has a front page.
    fn is_entrance(&self, page: &Page, url: &Url) -> bool {
        let reach = self.reach();
        !page.is_live()
            && (url.path() == "/" || reach.start.as_ref() == Some(url) || (page.version == 0 && reach.names(url)))
    }

    async fn leads_nowhere(&self, lead: &Lead, target: &Url) -> Result<bool> {
        Ok(self.absent(&lead.url).await? == Absent::RedirectsTo(without_query(target)))
    }

    async fn keeps_text(&self, page: &Page, found: &Document) -> Result<bool> {
        let (Some(old), found) = (self.run.old_document(page).await?, found.body()) else { return Ok(false) };
        compute(move || diff::kept_share(&old.body(), &found) >= KEPT_ENOUGH).await
    }
}

struct Diversion<'a> {
    to: &'a Url,
    permanent: bool,
    /// The same, if it is a page of the source.
    moved_to: Option<Url>,
}
