//! The kinds of source. Each is a [`Connector`], and [`Sources::connector_of_kind`] is the one place that lists them.

mod adding;
mod bucket;
mod connector;
mod documents;
mod gitignore;
mod kind;
pub mod records;
mod repository;
pub mod site;
mod stream;
pub mod walk;

use std::collections::HashMap;
use std::sync::Arc;

pub use adding::Website;
pub use connector::{Access, ChangeStream, Connector, Listed, PageChecker, PageChecks, StreamStatus, Urgency};
use unstale_core::config::{Location, Source, SourceKind};

use self::bucket::BucketOfDocuments;
use self::documents::Documents;
use self::records::{Origin, Records};
use self::repository::Repository;
use self::site::{Site, Web};
use self::stream::Stream;
use crate::ingest::Ingest;
use crate::{Context, Result, SourceReport};

/// Builds the connector of each source, and keeps the connections that they share.
pub struct Sources {
    context: Arc<Context>,
    ingest: Ingest,
    web: Arc<Web>,
    /// Connectors that take the place of the built-in ones, each by the name of its source.
    given: HashMap<String, Arc<dyn Connector>>,
}

impl Sources {
    pub(crate) fn new(ingest: &Ingest, given: HashMap<String, Arc<dyn Connector>>) -> Self {
        let context = ingest.context.clone();
        Self { web: Arc::new(Web::new(&context.config.fetch)), context, ingest: ingest.clone(), given }
    }

    /// Returns the sources of a new configuration. They keep these connections if `[fetch]` is unchanged.
    pub(crate) fn reloaded(&self, ingest: &Ingest) -> Self {
        let sources = Self::new(ingest, self.given.clone());
        if sources.context.config.fetch == self.context.config.fetch {
            return Self { web: self.web.clone(), ..sources };
        }
        sources
    }

    pub(crate) async fn connector<'a>(&'a self, source: &'a Source) -> Result<Arc<dyn Connector + 'a>> {
        match self.given.get(&source.name) {
            Some(connector) => Ok(connector.clone()),
            None => Ok(self.connector_of_kind(source, self.kind_of(source).await?)),
        }
    }

    pub(crate) fn connector_of_kind<'a>(&'a self, source: &'a Source, kind: SourceKind) -> Arc<dyn Connector + 'a> {
        let Self { context, ingest, web, .. } = self;
        match (&source.location, kind) {
            (Location::Stream(location), _) => Arc::new(Stream { ingest, source, location }),
            (Location::Repository(location), _) => Arc::new(Repository { source, location }),
            (Location::Bucket(location), SourceKind::Records) => {
                Arc::new(Records { source, origin: Origin::Bucket(location) })
            }
            (Location::Bucket(location), _) => Arc::new(BucketOfDocuments { source, location }),
            (Location::Pushed, _) => Arc::new(Records { source, origin: Origin::Pushed }),
            (Location::Path(path), SourceKind::Records) => Arc::new(Records { source, origin: Origin::Files(path) }),
            (Location::Site(url), SourceKind::Records) => {
                Arc::new(Records { source, origin: Origin::Download(web, url) })
            }
            (Location::Path(path), _) => Arc::new(Documents { context, source, path }),
            (Location::Site(_) | Location::Urls(_) | Location::UrlsFile(_), _) => {
                Arc::new(Site { context, web, source })
            }
        }
    }

    /// Drops whatever an origin keeps for the source, which may no longer be configured. `report` is told what is left
    /// to do by hand.
    pub(crate) async fn release(&self, name: &str, report: &mut SourceReport) -> Result<()> {
        repository::release(&self.context, name);
        stream::release(&self.context, name, report).await
    }

    /// Ends the browser, if one was started.
    pub async fn close(&self) {
        self.web.browser.close().await;
    }
}
