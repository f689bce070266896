//! Reads a source's sitemaps and feeds between full passes: new pages are checked, and dates go to the scheduler.

use std::collections::HashSet;

use unstale_core::plan::Write;
use unstale_core::scope;
use url::Url;

use super::Visit;
use super::check::Candidate;
use super::crawl_scope::Shape;
use super::discover::{Discovered, listed};
use super::partial::PartialCrawl;
use crate::Result;
use crate::lock::locked;

/// This many pages are read from the store at a time.
const BATCH_SIZE: usize = 1024;

impl PartialCrawl {
    pub(super) async fn take_listing_updates(&mut self) -> Result<()> {
        let (visit, run) = (self.visit.clone(), self.visit.run.clone());
        let (store, source, before) = (&run.context.store, &run.source.name, run.counts());
        let Some(scheduler) = &run.scheduler else { return Ok(()) };
        let found =
            if visit.scope().shape == Shape::Named { Discovered::default() } else { visit.discover_again().await? };
        let requests = run.counts().requests - before.requests;

        for batch in found.dated.chunks(BATCH_SIZE) {
            let pages = store.pages_at(source, batch.iter().map(|(url, _)| url.to_string()).collect()).await?;
            for (mut page, (_, modified)) in pages.into_iter().zip(batch) {
                let is_changed = locked(scheduler).listed(&mut page, *modified, run.now());
                if is_changed {
                    run.write(Write::ledger(page)).await?;
                }
            }
        }
        let twins = found.by_llms.iter().flat_map(with_twins);
        let met = visit.stored_among(twins.collect()).await?;
        let copies = visit.prefer_html(found.by_llms, |url| met.contains(url)).await?;
        let mut candidates: Vec<Candidate> = listed(&found.by_sitemap).chain(found.by_feed).chain(copies).collect();
        let met = visit.stored_among(candidates.iter().map(|candidate| candidate.url.clone()).collect()).await?;
        candidates.retain(|candidate| !met.contains(&candidate.url));
        self.check_new(candidates).await?;

        let mut scheduler = locked(scheduler);
        scheduler.listings_read(requests, run.counts().added - before.added, run.now());
        scheduler.spend(requests, run.now());
        Ok(())
    }
}

/// Returns the URL, and those of the HTML pages that it may be a Markdown copy of.
pub(super) fn with_twins(url: &Url) -> impl Iterator<Item = Url> + use<> {
    scope::html_twins(url).into_iter().chain([url.clone()])
}

impl Visit {
    /// Returns those of these URLs that the store has. The schedule looks after them, with or without text.
    pub(super) async fn stored_among(&self, urls: Vec<Url>) -> Result<HashSet<Url>> {
        let (run, mut met) = (&self.run, HashSet::new());
        for batch in urls.chunks(BATCH_SIZE) {
            let pages =
                run.context.store.pages_at(&run.source.name, batch.iter().map(Url::to_string).collect()).await?;
            met.extend(batch.iter().zip(pages).filter(|(_, page)| page.is_stored()).map(|(url, _)| url.clone()));
        }
        Ok(met)
    }
}
