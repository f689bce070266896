//! Checks that hooks and clients ask for. Each is stored before it is promised, and forgotten only once it is made.

use std::collections::BTreeMap;
use std::sync::Arc;

use unstale_core::config::{Location, Source, web_url};
use unstale_store::Request;
use url::Url;

use crate::run::Run;
use crate::web::{self, PartialCrawl, Urgency};
use crate::{Engine, Error, Options, Report, Result, SourceReport, lease, records, stream, sync};

const MOST_URLS: usize = 1000;

impl Engine {
    /// Stores a request to check these URLs, or with none the whole source. A URL outside its scope refuses them all.
    pub async fn request_check(&self, source: Option<&str>, urls: Option<&[String]>) -> Result<()> {
        let sources =
            source.map_or(Ok(self.config.sources.iter().collect()), |name| self.source(name).map(|one| vec![one]))?;
        let mut wanted: BTreeMap<&str, Option<Vec<String>>> = BTreeMap::new();
        match urls {
            None if source.is_none() => return Err(Error::Usage("give `urls` or `source`".into())),
            None => wanted.extend(sources.iter().map(|source| (&*source.name, None))),
            Some(urls) if urls.len() > MOST_URLS => {
                return Err(Error::Usage(format!(
                    "that is over the limit of {MOST_URLS} URLs; ask for the whole source"
                )));
            }
            Some(urls) => {
                let mut outside = vec![true; urls.len()];
                for source in sources {
                    let (ours, is_whole) = self.pages_among(source, urls).await?;
                    outside.iter_mut().zip(&ours).for_each(|(outside, page)| *outside &= page.is_none());
                    let ours: Vec<String> = ours.into_iter().flatten().collect();
                    wanted.extend((!ours.is_empty()).then(|| (&*source.name, (!is_whole).then_some(ours))));
                }
                if let Some((url, _)) = urls.iter().zip(outside).find(|(_, outside)| *outside) {
                    let (url, whose) = (url.chars().take(200).collect::<String>(), source.unwrap_or("every source"));
                    return Err(Error::Usage(format!("{url} is outside the scope of {whose}, so nothing is checked")));
                }
            }
        }
        for (source, urls) in wanted {
            self.store.request(source, urls).await?;
        }
        self.requested.notify_one();
        Ok(())
    }

    /// Each URL as the source's page, if it is one; and whether the source can only be read whole.
    async fn pages_among(&self, source: &Source, urls: &[String]) -> Result<(Vec<Option<String>>, bool)> {
        if !source.is_on_the_web() || records::is_delivered(self, source).await? {
            let pages = self.store.pages_at(&source.name, urls.to_vec()).await?;
            return Ok((pages.into_iter().map(|page| (page.id != 0).then_some(page.url)).collect(), true));
        }
        let parsed: Vec<Option<Url>> =
            urls.iter().map(|url| web_url(url).ok().filter(|url| url.authority().find('@').is_none())).collect();
        let mut covered =
            web::covered(self, source, &parsed.iter().flatten().cloned().collect::<Vec<_>>()).await?.into_iter();
        Ok((parsed.iter().map(|url| url.as_ref().and_then(|_| covered.next()?)).collect(), false))
    }

    /// Carries out the source's stored requests, unless another process is at it.
    pub(crate) async fn answer_requests(&self, source: &Source) -> Result<Option<SourceReport>> {
        let Some(_turn) = self.try_lease(&format!("requests {}", source.name)).await? else { return Ok(None) };
        let requests = self.store.requests(&source.name, MOST_URLS).await?;
        if requests.is_empty() || self.has_dropped(&source.name) {
            return Ok(None);
        }
        // A stream is followed already.
        if matches!(source.location, Location::Stream { .. }) {
            return Ok(self.store.fulfil(&source.name, requests).await.map(|()| None)?);
        }
        let is_whole = requests.iter().any(|request| request.url.is_none());
        let held = if is_whole { Some(self.lease(&lease::of_source(&source.name)).await?) } else { None };
        let run = Run::start(self, source, &Options::default(), held.as_ref().map(lease::Held::fence), None).await?;
        check(&run, &requests).await?;
        let report = if is_whole { sync::full_pass(&run).await? } else { run.finish().await? };
        fulfil(&run, requests).await?;
        Ok(Some(report))
    }

    /// Releases the source's held removals. They are first looked at again, so a page that has recovered stays.
    pub async fn accept_removals(&self, name: &str) -> Result<Report> {
        let (source, options) = (self.source(name)?, Options { accept_removals: true, ..Options::default() });
        let done = if matches!(source.location, Location::Stream { .. }) {
            stream::catch_up(self, source, &options).await?
        } else {
            let held = self.lease(&lease::of_source(name)).await?;
            let run = Run::start(self, source, &options, Some(held.fence()), None).await?;
            if source.is_on_the_web() && !records::is_delivered(self, source).await? {
                let urls = run.suspects().await?.into_iter().map(|suspect| suspect.url).collect();
                let mut crawl = PartialCrawl::begin(&run, Urgency::Asked).await?;
                crawl.check(self.store.pages_at(name, urls).await?).await?;
                crawl.conclude().await?;
                run.finish().await?
            } else {
                sync::full_pass(&run).await?
            }
        };
        let mut report = Report::default();
        report.include(done);
        Ok(report)
    }
}

/// Checks the pages that these requests name.
pub async fn check(run: &Arc<Run>, requests: &[Request]) -> Result<()> {
    let urls: Vec<String> = requests.iter().filter_map(|request| request.url.clone()).collect();
    if urls.is_empty() {
        return Ok(());
    }
    let mut crawl = PartialCrawl::begin(run, Urgency::Asked).await?;
    crawl.check(run.engine.store.pages_at(&run.source.name, urls).await?).await?;
    crawl.conclude().await
}

/// Forgets the requests that the run has made good. One whose write was overtaken stays, since the other writer may have
/// seen the page before it changed.
pub async fn fulfil(run: &Run, mut requests: Vec<Request>) -> Result<()> {
    requests.retain(|request| request.url.as_ref().is_none_or(|url| !run.was_overtaken(url)));
    if requests.is_empty() { Ok(()) } else { Ok(run.engine.store.fulfil(&run.source.name, requests).await?) }
}
