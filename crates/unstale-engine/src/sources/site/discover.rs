//! Finds pages through listings. A guessed listing that is not there is no failure, but one that worked before and
//! fails now is.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use unstale_core::Time;
use unstale_core::classify::Absent;
use unstale_core::guard::Gist;
use unstale_core::scope;
use unstale_extract::listing::Kind;
use url::Url;

use super::Visit;
use super::check::{Candidate, FoundBy};
use super::crawl_scope::Shape;
use super::listings::{Listing, Read};
use super::redirect::Followed;
use crate::{ProblemKind, Result, notes};

/// Sitemap indexes may nest this deep. The protocol allows one level, but real sites nest a few.
const MAX_DEPTH: usize = 5;
/// One sitemap index may list this many sitemaps.
const MAX_SITEMAPS: usize = 50_000;
/// A listing may have 50 MB, so only this many are read at once.
const CONCURRENCY: usize = 4;
/// At most this many of the feeds that a page advertises are read. A page with more has one for each tag or author.
const MAX_ADVERTISED: usize = 4;
/// After this many Markdown pages in a row have no HTML version, the site is taken to have none.
const MAX_MISSING_HTML: usize = 3;

/// Pages that listings name.
#[derive(Default)]
pub struct Discovered {
    /// The URLs from sitemaps, one a line. One string takes a third of the memory of a `Vec<Url>`.
    pub by_sitemap: String,
    in_sitemaps: usize,
    pub by_feed: Vec<Candidate>,
    /// An llms.txt's entries, which may be copies of HTML pages.
    pub by_llms: Vec<Url>,
    /// When the listings say that pages last changed. A full pass checks all pages, so it gathers none.
    pub dated: Vec<(Url, Time)>,
    /// An entry that the source does not cover, with the reason.
    pub refused: Option<(Url, String)>,
}

/// Returns the pages of [`Discovered::by_sitemap`].
pub fn listed(lines: &str) -> impl Iterator<Item = Candidate> {
    lines.lines().filter_map(|line| Some(Candidate::new(Url::parse(line).ok()?, FoundBy::Listing)))
}

struct ListingCandidate {
    url: Url,
    depth: usize,
    /// True if robots.txt or a sitemap index names the listing. It is then used even on another host (sitemaps.org).
    declared: bool,
}

impl ListingCandidate {
    fn declared(url: Url) -> Self {
        Self { url, depth: 0, declared: true }
    }

    fn guessed(url: Url) -> Self {
        Self { url, depth: 0, declared: false }
    }
}

impl Visit {
    /// Reads the listings that a site declares, advertises, or may have in the usual places.
    pub(super) async fn discover_site(&self, start: &Url, advertised: Vec<Url>) -> Result<Discovered> {
        let robots = self.robots(start).await?.ok();
        let declared =
            robots.iter().flat_map(|robots| robots.sitemaps()).filter_map(|sitemap| start.join(sitemap).ok());
        let folder = self.scope().folder_of(start).unwrap_or_else(|| start.clone());
        let feeds: &[&str] = if advertised.is_empty() { &["/feed", "/rss", "/rss.xml"] } else { &[] };
        let usual = ["/sitemap.xml", "sitemap.xml", "/llms.txt", "llms.txt"].iter().chain(feeds);
        let guesses = usual.filter_map(|path| folder.join(path).ok());
        let others = advertised.into_iter().take(MAX_ADVERTISED).chain(guesses).map(ListingCandidate::guessed);
        let candidates = declared.map(ListingCandidate::declared).chain(others).collect();
        self.discover(candidates, None).await
    }

    /// Reads the listings that have worked before, and those that robots.txt declares.
    pub(super) async fn discover_again(&self) -> Result<Discovered> {
        let (known, scope) = (self.run.context.store.listings(&self.run.source.name).await?, self.scope());
        let mut urls: Vec<Url> = known.iter().filter_map(|url| Url::parse(url).ok()).collect();
        // A sitemap on another host is read only while the site still names it.
        urls.retain(|url| scope.is_home(url));
        if let Some(start) = scope.start.as_ref().filter(|_| scope.shape == Shape::Site)
            && let Ok(robots) = self.robots(start).await?
        {
            urls.extend(robots.sitemaps().iter().filter_map(|sitemap| start.join(sitemap).ok()));
        }
        self.discover(urls.into_iter().map(ListingCandidate::declared).collect(), None).await
    }

    pub(super) async fn discover_from(&self, listing: Arc<Listing>) -> Result<Discovered> {
        self.discover(VecDeque::new(), Some(listing)).await
    }

    async fn discover(&self, mut queue: VecDeque<ListingCandidate>, first: Option<Arc<Listing>>) -> Result<Discovered> {
        let (store, name, scope) = (&self.run.context.store, &self.run.source.name, self.scope());
        let worked: HashSet<String> = store.listings(name).await?.into_iter().collect();
        let (mut found, mut asked, mut failures) = (Discovered::default(), HashSet::new(), Vec::new());
        if let Some(listing) = first {
            asked.insert(listing.url.clone());
            self.collect_entries(&listing, 0, &mut found, &mut queue, &mut failures);
        }
        while !queue.is_empty() {
            let mut next = Vec::new();
            while next.len() < CONCURRENCY
                && let Some(candidate) = queue.pop_front()
            {
                let candidate = ListingCandidate { url: scope.spelling(candidate.url), ..candidate };
                if candidate.depth > MAX_DEPTH || asked.len() >= MAX_SITEMAPS {
                    let limit = format!("past the limit of {MAX_SITEMAPS} sitemaps, nested {MAX_DEPTH} deep");
                    failures.push(format!("{} is {limit}", candidate.url));
                } else if (scope.is_home(&candidate.url) || (candidate.declared && scope::is_web(&candidate.url)))
                    && asked.insert(candidate.url.clone())
                {
                    next.push(async move {
                        let read = self.fetch_listing(&candidate.url, candidate.declared).await;
                        read.map(|read| (candidate, read))
                    });
                }
            }
            for (ListingCandidate { url, depth, declared }, read) in
                stream::iter(next).buffered(CONCURRENCY).try_collect::<Vec<_>>().await?
            {
                let known = worked.contains(url.as_str());
                // A sitemap that an index names should exist.
                let promised = depth > 0;
                match read {
                    Read::Listing(listing) => {
                        self.collect_entries(&listing, depth, &mut found, &mut queue, &mut failures)
                    }
                    Read::Failed(cause) | Read::Missing(cause) if !known && !scope.is_home(&url) => {
                        self.run.note(format!("the sitemap {url}, which is on another host, is not used: {cause}"));
                    }
                    Read::Failed(cause) if declared && !known && !promised => {
                        self.run.note(format!("the sitemap {url}, which robots.txt names, is not used: {cause}"));
                    }
                    Read::Failed(cause) if known || promised => failures.push(format!("{url} cannot be read: {cause}")),
                    Read::Missing(cause) if promised => self.run.note(format!("the sitemap {url} is missing: {cause}")),
                    Read::Missing(_) if known && !self.run.is_dry() => {
                        store.keep_listing(name, url.as_str(), None).await?
                    }
                    _ => {}
                }
            }
        }
        self.report_listing_failures(&failures).await?;
        Ok(found)
    }

    /// Reports the failures, and notes them for `status` until the listings are next read without one.
    pub(super) async fn report_listing_failures(&self, failures: &[String]) -> Result<()> {
        let context = &self.run.context;
        let note = notes::listing_failure(&self.run.source.name);
        let problem = failures.split_first().map(|(first, rest)| {
            let more = if rest.is_empty() { String::new() } else { format!(" (and {} more listings)", rest.len()) };
            let problem = format!("{first}{more}\nNo page is removed for that, but new ones may be missed");
            unstale_core::printable(&context.config.secrets.hide(&problem)).into_owned()
        });
        if !self.run.is_offline() && note.read(&context.store).await? != problem {
            self.run.save(&note, problem.as_ref()).await?;
        }
        problem.into_iter().for_each(|problem| self.run.problem(ProblemKind::SourceUnreadable, problem));
        Ok(())
    }

    fn collect_entries(
        &self,
        listing: &Arc<Listing>,
        depth: usize,
        found: &mut Discovered,
        queue: &mut VecDeque<ListingCandidate>,
        failures: &mut Vec<String>,
    ) {
        failures.extend(listing.damage.as_ref().map(|damage| format!("{} is damaged: {damage}", listing.url)));
        if listing.kind == Kind::Feed {
            let _ = self.listings.get(listing.url.to_string()).set(Read::Listing(listing.clone()));
        }
        let scope = self.scope();
        for entry in &listing.entries {
            let url = entry.url.clone();
            if !self.full
                && listing.kind != Kind::SitemapIndex
                && found.dated.len() <= self.run.source.max_pages
                && scope.refusal(&url).is_none()
            {
                found.dated.extend(entry.updated.or(entry.published).map(|time| (url.clone(), time)));
            }
            if listing.kind == Kind::SitemapIndex {
                queue.push_back(ListingCandidate { url, depth: depth + 1, declared: true });
            } else if let Some(reason) = scope.refusal(&url) {
                self.log_left_out(&url, &reason);
                found.refused.get_or_insert((url, reason));
            } else if listing.kind == Kind::Llms {
                // `llms-full.txt` repeats all other pages in one file, so it is skipped unless it is the only entry.
                found.by_llms.extend(
                    Some(url).filter(|url| !url.path().ends_with("/llms-full.txt") || listing.entries.len() == 1),
                );
            } else if listing.kind == Kind::Feed {
                found.by_feed.push(Candidate::new(
                    url,
                    if entry.full_html.is_some() {
                        FoundBy::Feed(listing.url.clone().into())
                    } else {
                        FoundBy::Listing
                    },
                ));
            } else if found.in_sitemaps <= self.run.source.max_pages {
                found.by_sitemap.extend([url.as_str(), "\n"]);
                found.in_sitemaps += 1;
            }
        }
    }

    /// Gives each entry of an llms.txt the URL of its HTML page, if it has one. `is_page` says whether a URL is already
    /// known as a page, which saves a request.
    pub(super) async fn prefer_html(
        &self,
        entries: Vec<Url>,
        is_page: impl Fn(&Url) -> bool,
    ) -> Result<Vec<Candidate>> {
        let (mut candidates, mut pattern, mut misses) = (Vec::new(), 0, 0);
        let scope = self.scope();
        for copy in entries.into_iter().take(self.run.source.max_pages) {
            let mut twins = scope::html_twins(&copy);
            twins.retain(|twin| scope.refusal(twin).is_none());
            let mut html = twins.iter().find(|twin| is_page(twin)).cloned();
            if html.is_none() && !twins.is_empty() && !is_page(&copy) && misses < MAX_MISSING_HTML {
                for index in (0..twins.len()).map(|step| (pattern + step) % twins.len()).collect::<Vec<_>>() {
                    if self.is_html_page(&twins[index]).await? {
                        (html, pattern) = (Some(twins.swap_remove(index)), index);
                        break;
                    }
                }
                misses = if html.is_some() { 0 } else { misses + 1 };
            }
            candidates.push(match html {
                Some(html) if scope.shape == Shape::Site => Candidate::new(html, FoundBy::Listing),
                Some(html) => Candidate::new(html, FoundBy::Markdown(copy.into())),
                None => Candidate::new(copy, FoundBy::Listing),
            });
        }
        Ok(candidates)
    }

    async fn is_html_page(&self, url: &Url) -> Result<bool> {
        let Followed::Arrived(response) = self.follow(url, None, |_| true).await? else { return Ok(false) };
        if response.reply.status != 200 {
            return Ok(false);
        }
        let Ok(reading) = self.parse_plain(url, &response.reply).await? else { return Ok(false) };
        let words = Gist::of(&reading.extracted.document, url.as_str()).words;
        Ok(!super::read::stands_in(&reading)
            && !matches!(self.absent(url).await?, Absent::Page { words: theirs, .. } if theirs == words))
    }
}
