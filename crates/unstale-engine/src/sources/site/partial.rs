//! Checks some pages of a source. Before any of them loses its text, the start page and a sample of the other pages are
//! checked, as evidence for the guard.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use unstale_core::config::Location;
use unstale_core::guard::{self, Losses, MASS, Rewrite, Suspicion};
use unstale_core::page::Page;
use url::Url;

use super::check::{Candidate, FoundBy};
use super::crawl_scope::Shape;
use super::frontier::Frontier;
use super::{Visit, Web, audit, recovery};
use crate::ingest::host_prefix;
use crate::sources::{PageChecks, Urgency};
use crate::{Evidence, Result, Run};

/// The sizes of the samples. If a third of a site is gone, ten pages miss that once in fifty times. The larger samples
/// follow only while losses are found.
const SAMPLES: [usize; 3] = [10, 20, 40];
/// A page with wholly new text gets a smaller sample, because busy pages are rewritten all day. If the site has
/// collapsed to one text, that shows in nearly every page.
const SAMPLE_FOR_NEW_TEXT: usize = 3;
/// A partial crawl adds at most this many new pages. A full pass finds the rest.
const MAX_NEW: usize = 200;

pub struct PartialCrawl {
    pub(super) visit: Arc<Visit>,
    pub(super) frontier: Frontier,
    /// The source is at `max_pages`, so a full pass would find no room either.
    is_full: bool,
}

impl PartialCrawl {
    pub async fn begin(web: &Arc<Web>, run: &Arc<Run>, urgency: Urgency) -> Result<Self> {
        let visit = Visit::begin(web, run, urgency, false).await?;
        Ok(Self { frontier: Frontier::new(&visit, MAX_NEW), visit, is_full: false })
    }

    /// Checks pages that the source does not have yet, as far as `max_pages` leaves room.
    pub(super) async fn check_new(&mut self, new: Vec<Candidate>) -> Result<()> {
        let run = self.visit.run.clone();

        if !new.is_empty() || !self.frontier.is_drained() {
            run.flush().await?;
            let room = run.source.max_pages.saturating_sub(run.context.store.live_pages(&run.source.name).await?);
            self.is_full = room <= MAX_NEW;
            self.frontier.limit(room);
            new.into_iter().for_each(|candidate| self.frontier.offer(candidate));
            self.frontier.drain().await?;
        }
        run.flush().await
    }

    /// Asks for a full pass if more new pages were found than a partial crawl adds.
    async fn request_pass_for_the_rest(&self) -> Result<()> {
        let run = &self.visit.run;
        if self.frontier.overflowed() && !self.is_full && !run.is_dry() {
            run.context.store.request(&run.source.name, None).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl PageChecks for PartialCrawl {
    /// Checks those of these pages that it has not checked yet, and the new ones that they link to.
    async fn check(&mut self, pages: Vec<Page>) -> Result<()> {
        let (scope, urgency) = (self.visit.scope(), self.visit.urgency);
        let mut new = Vec::new();
        for (url, page) in pages.iter().filter_map(|page| Some((Url::parse(&page.url).ok()?, page))) {
            if !page.is_stored() {
                new.extend(scope.refusal(&url).is_none().then(|| Candidate::new(url, FoundBy::Listing)));
            } else if !self.frontier.has(&url) {
                let unconditional = urgency != Urgency::Schedule || fastrand::usize(..audit::ONE_IN) == 0;
                self.frontier.push(Candidate { url, found_by: FoundBy::Ledger, unconditional });
            }
        }
        self.frontier.level().await?;
        self.check_new(new).await
    }

    async fn read_listings(&mut self) -> Result<()> {
        self.take_listing_updates().await
    }

    async fn hand_over(self: Box<Self>) -> Result<()> {
        self.request_pass_for_the_rest().await
    }

    async fn conclude(self: Box<Self>) -> Result<Evidence> {
        self.request_pass_for_the_rest().await?;
        let Self { visit, mut frontier, .. } = *self;
        recovery::recheck_held(&visit, &mut frontier).await?;
        let (run, scope) = (&visit.run, visit.scope());
        let staged = run.suspects().await?;
        let mut hosts: BTreeMap<String, usize> = BTreeMap::new();
        for suspect in staged.iter().filter(|it| it.seen >= run.started && !it.unconfirmed) {
            let first_sample = match suspect.suspicion {
                Suspicion::Moved => continue,
                Suspicion::Rewritten(Rewrite::Replaced(_)) => SAMPLE_FOR_NEW_TEXT,
                Suspicion::Gone(_) | Suspicion::Rewritten(_) => SAMPLES[0],
            };
            let size = hosts.entry(host_prefix(&suspect.url)).or_default();
            *size = first_sample.max(*size);
        }
        let mut evidence = Evidence::default();
        if !hosts.is_empty() {
            match (&run.source.location, &scope.start) {
                (Location::Site(url), _) if matches!(scope.shape, Shape::Sitemap | Shape::Feed) => {
                    drop(visit.start_listing(url).await?)
                }
                (_, Some(start)) if !frontier.has(start) => {
                    frontier.push(Candidate::new(start.clone(), FoundBy::Ledger))
                }
                _ => {}
            }
            for (prefix, first_sample) in hosts {
                let reason = sample(run, &mut frontier, &prefix, first_sample).await?;
                evidence.sampled.extend(reason.map(|reason| (prefix, reason)));
            }
            evidence.recently_removed = run.recently_removed().await?;
        }
        Ok(Evidence { sampled: evidence.sampled, recently_removed: evidence.recently_removed, ..visit.evidence() })
    }
}

/// Checks a sample of one host's pages. If so many of them are lost that a mass removal is likely, returns that as a
/// reason to hold the host's losses.
async fn sample(run: &Run, frontier: &mut Frontier, prefix: &str, first: usize) -> Result<Option<String>> {
    let (store, source) = (&run.context.store, &run.source);
    let (mut sampled, mut lost) = (HashSet::new(), 0);
    for size in [first, SAMPLES[1], SAMPLES[2]] {
        for url in store.sample(&source.name, prefix, size).await?.iter().filter_map(|url| Url::parse(url).ok()) {
            sampled.insert(url.to_string());
            if !frontier.has(&url) {
                frontier.push(Candidate::new(url, FoundBy::Ledger));
            }
        }
        frontier.drain().await?;
        let staged = run.suspects().await?;
        let losses = Losses::among(staged.iter().map(|suspect| suspect.suspicion));
        lost = staged.iter().filter(|it| sampled.contains(&it.url) && losses.includes(it.suspicion)).count();
        if lost == 0 || sampled.len() < size || (lost == sampled.len() && lost >= MASS) {
            break;
        }
    }
    if lost == 0 {
        return Ok(None);
    }
    let share = lost as f64 / sampled.len() as f64;
    let on_host = store.live_up_to(&source.name, prefix, usize::MAX).await?;
    let mass = guard::is_mass((share * on_host as f64) as usize, on_host, source.max_removed);
    Ok(mass.then(|| format!("{lost} of {} sampled pages went the same way", sampled.len())))
}
