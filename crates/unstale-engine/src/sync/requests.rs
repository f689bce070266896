//! Handles the checks that hooks and clients ask for. Each request is stored before it is acknowledged, and deleted
//! only once its check is made.

use std::collections::BTreeMap;
use std::sync::Arc;

use tracing::instrument;
use unstale_core::config::Source;
use unstale_store::Request;

use super::source::{check_pages, page_checker};
use super::{Report, Syncer};
use crate::sources::{Access, Connector, Urgency};
use crate::{Error, Options, Result, Run, SourceReport, lease};

/// More pages than this are cheaper to check in a full pass.
const MOST_URLS: usize = 1000;
/// A message quotes this many characters of a caller's URL.
const QUOTED: usize = 200;

/// The URLs to check in each source, by its name. `None` stands for the whole source.
type Wanted<'a> = BTreeMap<&'a str, Option<Vec<String>>>;

impl Syncer {
    /// Stores a request to check these URLs, or with none the whole source. Fails if any URL is out of scope.
    pub async fn request_check(&self, source: Option<&str>, urls: Option<&[String]>) -> Result<()> {
        let sources = self.context.sources_named(source.map(str::to_owned).as_slice())?;
        let wanted = match urls {
            None if source.is_none() => return Err(Error::usage("give `urls` or `source`".into())),
            None => sources.iter().map(|source| (source.name.as_str(), None)).collect(),
            Some(urls) => self.sort_into_sources(&sources, urls, source.unwrap_or("every source")).await?,
        };
        for (source, urls) in wanted {
            self.context.store.request(source, urls).await?;
        }
        self.context.signals.check_requested.notify_one();
        Ok(())
    }

    /// Groups the URLs by the source that covers them. Fails if none of `sources` covers one, and `scope` is how that
    /// error names the sources.
    async fn sort_into_sources<'a>(&self, sources: &[&'a Source], urls: &[String], scope: &str) -> Result<Wanted<'a>> {
        if urls.len() > MOST_URLS {
            return Err(Error::usage(format!("that is over the limit of {MOST_URLS} URLs; ask for the whole source")));
        }
        let mut wanted = Wanted::new();
        let mut is_covered = vec![false; urls.len()];
        for source in sources {
            let connector = self.sources.connector(source).await?;
            let checker = page_checker(&*connector);
            let pages = match checker {
                Some(checker) => checker.covered(urls).await?,
                None => self.stored_urls(source, urls).await?,
            };
            for (is_covered, page) in is_covered.iter_mut().zip(&pages) {
                *is_covered |= page.is_some();
            }
            let pages: Vec<String> = pages.into_iter().flatten().collect();
            if !pages.is_empty() {
                wanted.insert(&source.name, checker.is_some().then_some(pages));
            }
        }
        match urls.iter().zip(is_covered).find(|(_, is_covered)| !is_covered) {
            Some((url, _)) => {
                Err(Error::usage(format!("{url:.QUOTED$} is outside the scope of {scope}, so nothing is checked")))
            }
            None => Ok(wanted),
        }
    }

    /// Returns each URL at which the source has a page, and `None` for each other.
    async fn stored_urls(&self, source: &Source, urls: &[String]) -> Result<Vec<Option<String>>> {
        let pages = self.context.store.pages_at(&source.name, urls.to_vec()).await?;
        Ok(pages.into_iter().map(|page| page.is_stored().then_some(page.url)).collect())
    }

    /// Carries out the source's stored requests. Returns `None` if there are none, or another process is handling them.
    #[instrument(name = "run", skip_all, fields(source = source.name))]
    pub(crate) async fn answer_requests(&self, source: &Source) -> Result<Option<SourceReport>> {
        let context = &self.context;
        let Some(_lease) = context.try_lease(&format!("requests {}", source.name)).await? else { return Ok(None) };
        let requests = context.store.requests(&source.name, MOST_URLS).await?;
        if requests.is_empty() || context.has_dropped(&source.name) {
            return Ok(None);
        }
        let connector = self.sources.connector(source).await?;
        // A stream's changes arrive without being asked for, so its requests are just deleted.
        if matches!(connector.access(), Access::Stream(_)) {
            context.store.fulfil(&source.name, requests).await?;
            return Ok(None);
        }
        let is_whole = need_full_pass(&*connector, &requests);
        let lease = if is_whole { Some(context.lease(&lease::of_source(&source.name)).await?) } else { None };
        let fence = lease.as_ref().map(lease::Held::fence);
        let run = self.start_run(source, &*connector, &Options::default(), fence).await?;
        check(&run, &*connector, &requests).await?;
        let report = if is_whole { self.full_pass(&run, &*connector).await? } else { run.finish().await? };
        fulfil(&run, requests).await?;
        Ok(Some(report))
    }

    /// Releases the source's held removals. They are first looked at again, so a page that has recovered stays.
    #[instrument(name = "run", skip_all, fields(source = name))]
    pub async fn accept_removals(&self, name: &str) -> Result<Report> {
        let source = self.context.source(name)?;
        let options = Options { accept_removals: true, ..Options::default() };
        let connector = self.sources.connector(source).await?;
        let mut report = Report::default();
        if let Access::Stream(stream) = connector.access() {
            report.include(stream.catch_up(&options).await?);
            return Ok(report);
        }
        let lease = self.context.lease(&lease::of_source(name)).await?;
        let run = self.start_run(source, &*connector, &options, Some(lease.fence())).await?;
        report.include(match page_checker(&*connector) {
            Some(checker) => {
                let urls = run.suspects().await?.into_iter().map(|suspect| suspect.url).collect();
                check_pages(&run, checker, urls, Urgency::Asked).await?;
                run.finish().await?
            }
            None => self.full_pass(&run, &*connector).await?,
        });
        Ok(report)
    }
}

/// Whether one of these requests is for the whole source, or for a page that cannot be checked alone.
pub fn need_full_pass(connector: &dyn Connector, requests: &[Request]) -> bool {
    let is_read_whole = page_checker(connector).is_none();
    requests.iter().any(|request| request.url.is_none() || is_read_whole)
}

/// Checks the pages that these requests name, if the source's pages can be checked alone.
pub async fn check(run: &Arc<Run>, connector: &dyn Connector, requests: &[Request]) -> Result<()> {
    let urls: Vec<String> = requests.iter().filter_map(|request| request.url.clone()).collect();
    match page_checker(connector) {
        Some(checker) if !urls.is_empty() => check_pages(run, checker, urls, Urgency::Asked).await,
        _ => Ok(()),
    }
}

/// Deletes the requests that the run has carried out. A request stays if another writer's commit made its write fail,
/// since that writer may have seen the page before it changed.
pub async fn fulfil(run: &Run, mut requests: Vec<Request>) -> Result<()> {
    requests.retain(|request| request.url.as_ref().is_none_or(|url| !run.was_overtaken(url)));
    if !requests.is_empty() {
        run.context.store.fulfil(&run.source.name, requests).await?;
    }
    Ok(())
}
