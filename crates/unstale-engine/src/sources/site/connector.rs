//! The connector for sites, sitemaps, feeds and lists of URLs.

use std::sync::Arc;

use async_trait::async_trait;
use unstale_core::config::{Location, RequestRate, Source, web_url};
use unstale_core::scope;
use url::Url;

use super::crawl_scope::CrawlScope;
use super::partial::PartialCrawl;
use super::{Web, crawl, diagnosis, origin, request, sessions};
use crate::sources::{Access, Connector, Listed, PageChecker, PageChecks, Urgency};
use crate::{Context, Result, Run};

pub struct Site<'a> {
    pub context: &'a Context,
    pub web: &'a Arc<Web>,
    pub source: &'a Source,
}

#[async_trait]
impl Connector for Site<'_> {
    async fn list(&self, run: &Arc<Run>) -> Result<Listed> {
        crawl::crawl(self.web, run).await
    }

    async fn explain_absence(&self, url: &str) -> Result<String> {
        let Some(url) = Url::parse(url).ok().filter(scope::is_web) else {
            return Ok("it is not a web address; write it in full, from https://".into());
        };
        match sessions::session_id(self.context, self.source, &url).await? {
            Some(reason) => Ok(reason),
            None => diagnosis::absence(self.context, self.source, &url).await,
        }
    }

    fn access(&self) -> Access<'_> {
        Access::ByPage(self)
    }
}

#[async_trait]
impl PageChecker for Site<'_> {
    async fn begin(&self, run: &Arc<Run>, urgency: Urgency) -> Result<Box<dyn PageChecks>> {
        Ok(Box::new(PartialCrawl::begin(self.web, run, urgency).await?))
    }

    async fn covered(&self, urls: &[String]) -> Result<Vec<Option<String>>> {
        let without_login = |url: &String| web_url(url).ok().filter(|url| !url.authority().contains('@'));
        let parsed: Vec<Option<Url>> = urls.iter().map(without_login).collect();
        let valid: Vec<Url> = parsed.iter().flatten().cloned().collect();
        let mut covered = diagnosis::covered(self.context, self.source, &valid).await?.into_iter();
        Ok(parsed.iter().map(|url| url.as_ref().and_then(|_| covered.next()?)).collect())
    }

    /// One worker can send a site all that an adaptive rate allows, and more workers would have more in flight.
    fn gains_from_workers(&self) -> bool {
        let Location::Site(url) = &self.source.location else { return true };
        request::rate_for(&self.context.config.fetch, url) != Some(RequestRate::Auto)
    }

    /// A list may span any number of hosts, so only a single site has a limit.
    async fn rate_limit(&self) -> Result<Option<f64>> {
        let Location::Site(url) = &self.source.location else { return Ok(None) };
        let scope = CrawlScope::of(self.context, self.source).await?.0;
        let url = scope.start.as_ref().unwrap_or(url);
        Ok(match request::rate_for(&self.context.config.fetch, url) {
            Some(RequestRate::Auto) => {
                let reached = self.context.store.adaptive_rate(origin(url)).await?.last_reached();
                Some((reached * 10.0).round() / 10.0)
            }
            Some(RequestRate::AtMost(rate)) => Some(rate),
            None => None,
        })
    }
}
