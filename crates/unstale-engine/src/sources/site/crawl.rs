//! A full pass over a web source: its start, its listings, its links, and every page that earlier runs met.

use std::sync::Arc;

use unstale_core::page::State;
use url::Url;

use super::check::{Candidate, FoundBy};
use super::crawl_scope::Shape;
use super::discover::{Discovered, listed};
use super::frontier::Frontier;
use super::start::Start;
use super::{Visit, Web, audit, diagnosis, recovery};
use crate::lock::locked;
use crate::sources::{Listed, Urgency};
use crate::{ProblemKind, Result, Run};

pub async fn crawl(web: &Arc<Web>, run: &Arc<Run>) -> Result<Listed> {
    let visit = Visit::begin(web, run, Urgency::Asked, true).await?;
    let start = visit.start().await?;
    if matches!(start, Start::Records) && run.source.kind.is_none() {
        return Ok(Listed::RecordsInstead);
    }
    let known = run.context.store.known(&run.source.name).await?;
    let live = known.iter().filter(|page| page.state.is_live()).count();
    let mut frontier = Frontier::new(&visit, run.source.max_pages.saturating_sub(live));
    known.into_iter().filter(|page| page.state != State::Skipped).for_each(|page| frontier.establish(&page.url));

    let refused = find(&visit, start, &mut frontier).await?;
    if let Some(scheduler) = &run.scheduler {
        let listings = run.context.store.listings(&run.source.name).await?.len();
        locked(scheduler).listings_read(listings, 0, run.now());
    }
    let known = run.context.store.known(&run.source.name).await?;
    // Known pages that nothing led to are checked too, except for those that were skipped, such as dead links.
    for page in known.into_iter().filter(|page| page.state != State::Skipped || page.failed) {
        Url::parse(&page.url).into_iter().for_each(|url| frontier.offer(Candidate::new(url, FoundBy::Ledger)));
    }
    frontier.drain().await?;
    audit::sample(&visit, &mut frontier).await?;
    recovery::recheck_held(&visit, &mut frontier).await?;

    if frontier.overflowed() {
        let limit = run.source.max_pages;
        let detail = format!(
            "the limit of {limit} pages is reached, so some were left out\nRaise `max_pages`, or `exclude` what is endless"
        );
        run.problem(ProblemKind::LimitReached, detail);
    }
    run.flush().await?;
    diagnosis::few_pages(&visit, frontier.refused.or(refused)).await?;
    Ok(Listed::Pages(visit.evidence()))
}

/// Checks the pages that the site leads to today. Returns a listed page that the source does not cover.
async fn find(visit: &Arc<Visit>, start: Start, frontier: &mut Frontier) -> Result<Option<(Url, String)>> {
    let scope = visit.scope();
    scope.named.iter().for_each(|url| frontier.offer(Candidate::new(url.clone(), FoundBy::Listing)));
    let discovered = match (start, &scope.start) {
        (Start::Page(response, feeds), Some(url)) => {
            frontier.fetched = response.map(|response| (url.clone(), response));
            frontier.offer(Candidate::new(url.clone(), FoundBy::Listing));
            if scope.shape == Shape::Site {
                tokio::try_join!(visit.discover_site(url, feeds), frontier.level())?.0
            } else {
                Discovered::default()
            }
        }
        (Start::Listing(listing), _) => visit.discover_from(listing).await?,
        _ => Discovered::default(),
    };
    if scope.shape == Shape::Named {
        visit.report_listing_failures(&[]).await?;
    }
    let Discovered { by_sitemap, by_feed, by_llms, refused, .. } = discovered;
    frontier.listed(&by_sitemap);
    listed(&by_sitemap).for_each(|candidate| frontier.offer(candidate));
    drop(by_sitemap);
    frontier.drain().await?;
    // Entries of feeds and llms.txt are queued last, so that a page that links also lead to is read from its HTML.
    let by_llms = visit.prefer_html(by_llms, |url| frontier.has(url) || frontier.is_established(url)).await?;
    by_feed.into_iter().chain(by_llms).for_each(|candidate| frontier.offer(candidate));
    frontier.drain().await?;
    Ok(refused)
}
