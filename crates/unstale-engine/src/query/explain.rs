//! Says why a URL is in or out of the index, and what to set to change that. No site is asked.

use std::sync::Arc;

use serde::Serialize;
use unstale_core::config::{Location, Source};
use unstale_core::page::{Page, State, Via};
use unstale_core::schedule::Rhythm;
use unstale_core::time::roughly;
use url::Url;

use super::ledger::Ledger;
use crate::report::plural;
use crate::sources::Sources;
use crate::{Context, PageRecord, Result};

/// One source's account of a URL.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The URL as it is stored.
    pub url: String,
    /// The name of the source that gives this account.
    pub source: String,
    /// Whether searches can find its text now.
    pub indexed: bool,
    /// Sentences that say why it is in or out, and what to set.
    pub reasons: Vec<String>,
    /// Why the page's next check is when it is, as a clause. It is `None` unless the source checks the page.
    pub schedule: Option<String>,
    /// Whether this is the account to read first: the source knows the URL, or its own address is the nearest to it.
    pub nearest: bool,
    /// The stored page, if the source has ever checked the URL.
    pub page: Option<PageRecord>,
}

/// Says why a URL is in or out of an index.
pub struct Explainer {
    context: Arc<Context>,
    ledger: Ledger,
    sources: Arc<Sources>,
}

impl Explainer {
    pub(crate) fn new(context: &Arc<Context>, ledger: &Ledger, sources: &Arc<Sources>) -> Self {
        Self { context: context.clone(), ledger: ledger.clone(), sources: sources.clone() }
    }

    /// Returns the account of each source that knows the URL. If none does, every source says why it does not.
    pub async fn explain(&self, url: &str) -> Result<Vec<Explanation>> {
        let mut accounts = Vec::new();
        let mut pages = self.ledger.pages_named(url).await?;
        let unanchored = url.split('#').next().unwrap_or(url);
        if pages.is_empty()
            && let Some((source, url)) = self.context.store.page_linked_as(unanchored).await?
        {
            pages.extend(self.context.store.page(&source, &url).await?);
        }
        for page in pages {
            let reasons = self.standing(&page).await?;
            let schedule = self.context.config.source(&page.source).map(|_| Rhythm::explain(&page));
            let record = self.ledger.record(page);
            let (url, source, indexed) =
                (record.url.clone(), record.source.clone(), record.state.is_live() && !record.withheld);
            accounts.push(Explanation { url, source, indexed, reasons, schedule, nearest: true, page: Some(record) });
        }
        let url = self.ledger.stored_spelling(url);
        let owner = Url::parse(&url)
            .ok()
            .filter(|url| url.scheme() == "record")
            .and_then(|url| self.context.config.source(url.host_str()?));
        let asked = owner.map_or(&self.context.config.sources[..], std::slice::from_ref);
        let longest_start = asked.iter().filter_map(|source| common_start(source, &url)).max();
        for source in if accounts.is_empty() { asked } else { &[] } {
            let reason = self.sources.connector(source).await?.explain_absence(&url).await?;
            let mut reasons = vec![format!("It is not indexed: {reason}.")];
            reasons.extend(self.unindexed_parent(source, &url).await?);
            accounts.push(Explanation {
                url: url.clone(),
                source: source.name.clone(),
                indexed: false,
                reasons,
                schedule: None,
                nearest: asked.len() == 1 || (longest_start.is_some() && common_start(source, &url) == longest_start),
                page: None,
            });
        }
        Ok(accounts)
    }

    async fn standing(&self, page: &Page) -> Result<Vec<String>> {
        let (error, source) =
            (page.error.as_deref().unwrap_or("no cause is on record"), self.context.config.source(&page.source));
        let chunks = plural(self.context.store.chunks_of(page.id).await?.len(), "chunk");
        let fate = if self.context.withholds(page) { "kept" } else { "served" };
        let mut reasons = vec![match page.state {
            State::Indexed | State::Duplicate => format!("It is indexed, as version {} in {chunks}.", page.version),
            State::Failing => {
                format!("Its last good text is {fate}, as {} failed: {error}.", plural(page.failures as usize, "check"))
            }
            State::Held => format!("Its last good text is {fate}, though {error}"),
            State::Removed => format!("It was removed: {error}. It returns if a later check finds it."),
            State::Skipped => format!("It is not indexed: {error}."),
        }];
        if page.is_live() {
            let warnings = self.context.store.document(page.id, None).await?.unwrap_or_default().warnings;
            reasons.extend(warnings.iter().map(|warning| format!("It is read only in part: {warning}.")));
        }
        reasons.extend(page.duplicate_of.as_ref().map(|original| {
            format!(
                "It is a duplicate of {original}, so only the chunks that that page lacks are served under this URL."
            )
        }));
        reasons.extend(match (&page.receipt.via, &page.receipt.answered_by) {
            _ if !page.is_live() => None,
            (Via::Browser, _) => Some("It is rendered in a browser; `render` sets that.".into()),
            (Via::Feed, Some(feed)) => Some(format!("Its text comes from the feed at {feed}.")),
            (Via::Markdown(copy), _) => Some(format!("Its text comes from its Markdown copy at {copy}.")),
            (_, answered_by) => {
                answered_by.as_ref().map(|target| format!("It redirects to {target}, whose text is kept."))
            }
        });
        let Some(source) = source else {
            reasons.push(format!("It is not checked any more: source `{}` is no longer in unstale.toml.", page.source));
            return Ok(reasons);
        };
        if let Some(scanned) = page.last_scanned.filter(|_| page.is_live()) {
            let (age, promise) = (roughly(self.context.now().since(scanned)), roughly(source.max_age));
            reasons.push(format!("It was last confirmed {age} ago, and `max_age` promises {promise}."));
            if source.withholds(scanned, self.context.now()) {
                reasons.push("That is past `withhold_after`, so it is hidden until a check succeeds.".into());
            }
        }
        let when = match page.next_scan {
            Some(next) if next > self.context.now() => {
                format!("Its next check is in {}", roughly(next.since(self.context.now())))
            }
            Some(_) => "Its next check is due now".into(),
            None => "It has no check of its own".into(),
        };
        reasons.push(format!("{when}: {}.", Rhythm::explain(page)));
        Ok(reasons)
    }

    /// Names the nearest page above the URL if that was left out, since a crawl may have ended there.
    async fn unindexed_parent(&self, source: &Source, url: &str) -> Result<Option<String>> {
        let Some(url) = Url::parse(url).ok().filter(unstale_core::scope::is_web) else { return Ok(None) };
        let origin = &url[..url::Position::BeforePath];
        let path = url.path().trim_end_matches('/');
        let parents = path.rmatch_indices('/').flat_map(|(slash, _)| [&path[..=slash], &path[..slash]]);
        let pages =
            self.context.store.pages_at(&source.name, parents.map(|path| format!("{origin}{path}")).collect()).await?;
        let nearest = pages.into_iter().find(|page| page.is_stored()).filter(|page| !page.is_live());
        Ok(nearest.and_then(|page| Some(format!("It lies below {}, which is not indexed: {}.", page.url, page.error?))))
    }
}

/// Returns how many bytes the URL shares with the start of the source's own address, if both are on one host.
fn common_start(source: &Source, url: &str) -> Option<usize> {
    let url = Url::parse(url).ok()?;
    let folder = match &source.location {
        Location::Path(path) => Url::from_file_path(path).ok(),
        _ => None,
    };
    let on_its_host = source.location.urls().iter().chain(&folder).filter(|own| own.authority() == url.authority());
    on_its_host.map(|own| own.path().bytes().zip(url.path().bytes()).take_while(|(a, b)| a == b).count()).max()
}
