//! Reads what the index holds: pages, chunks and changes.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use unstale_core::config::{Location, RepositoryLocation, file_url};
use unstale_core::page::{Change, ChangeKind, Page, State};
use unstale_core::{Fields, Hash, Served, Time, scope};
use unstale_store::{ChangeQuery, PageQuery};
use url::Url;

use crate::sources::walk;
use crate::{Context, Error, Result};

/// A page as it is shown.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PageRecord {
    /// The page's place in the list, which can be given as [`PageQuery::after`].
    #[serde(skip)]
    pub id: i64,
    /// The page's address.
    pub url: String,
    /// The name of its source.
    pub source: String,
    /// Its title.
    pub title: String,
    /// Whether it has text, and how its last check went.
    pub state: State,
    /// Why it is failing, held, removed or skipped.
    pub error: Option<String>,
    /// The hash of its text.
    pub hash: Option<Hash>,
    /// This rises with each change of its text.
    pub version: i64,
    /// When it was last confirmed at its origin.
    pub last_scanned: Option<Time>,
    /// When it was last checked, whatever came of that.
    pub last_tried: Time,
    /// When it last changed.
    pub last_changed: Option<Time>,
    /// When its next check is due, if it is checked on its own.
    pub next_scan: Option<Time>,
    /// The named interval, such as `daily`, that is nearest to the time between the page's checks.
    pub timescale: &'static str,
    /// Its own label, or else its source's.
    pub category: Option<String>,
    /// Its language, as an ISO 639-1 code where there is one.
    pub language: Option<String>,
    /// The URL of the page that this one duplicates.
    pub duplicate_of: Option<String>,
    /// Whether it is hidden from search for being older than `withhold_after`.
    pub withheld: bool,
    /// Its typed values, such as `price`.
    pub fields: Fields,
}

/// The forms in which a page's text can be shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Format {
    #[default]
    Markdown,
    Text,
    /// The body as it arrived.
    Html,
}

/// Reads the record of an index's pages and their changes.
#[derive(Clone)]
pub struct Ledger {
    pub(super) context: Arc<Context>,
}

impl Ledger {
    pub(crate) fn new(context: &Arc<Context>) -> Self {
        Self { context: context.clone() }
    }

    pub async fn pages(&self, query: PageQuery) -> Result<Vec<PageRecord>> {
        self.known_source(query.source.as_deref()).await?;
        Ok(self.context.store.pages(query).await?.into_iter().map(|page| self.record(page)).collect())
    }

    pub async fn changes(&self, query: ChangeQuery) -> Result<Vec<Change>> {
        self.known_source(query.source.as_deref()).await?;
        if let Some(kind) = query.kind.as_deref().filter(|kind| ChangeKind::named(kind).is_none()) {
            return Err(Error::usage(format!("there is no kind of change `{kind}`; give added, changed or removed")));
        } else if query.direction.is_some() && query.field.is_none() {
            return Err(Error::usage("a `direction` needs the `field` that fell or rose, such as price".into()));
        }
        let url = query.url.as_deref().map(|url| self.stored_spelling(url));
        Ok(self.context.store.changes(ChangeQuery { url, ..query }).await?)
    }

    /// Returns all that is searchable now, in batches.
    pub fn chunks(&self) -> mpsc::Receiver<unstale_store::Result<Vec<Served>>> {
        self.context.store.chunks(self.context.cutoffs())
    }

    pub(crate) async fn pages_named(&self, url: &str) -> Result<Vec<Page>> {
        let stored = self.stored_spelling(url);
        let other = stored.strip_suffix('/').map_or_else(|| format!("{stored}/"), str::to_owned);
        let through_a_link = self.url_through_a_link(url).unwrap_or_default();
        for spelling in [url, &stored, &other, &through_a_link] {
            let pages = self.context.store.pages_named(spelling).await?;
            if !pages.is_empty() {
                return Ok(pages);
            }
        }
        // A file can also be named by its path within a repository or a folder.
        let mut pages = Vec::new();
        let sources = if Url::parse(url).is_ok() { &[] } else { &self.context.config.sources[..] };
        for source in sources {
            let within = match &source.location {
                Location::Repository(_) => file_url(&RepositoryLocation::root(&source.name), url),
                Location::Path(path) => {
                    Url::from_file_path(walk::indexed_path(&self.context.folder, path).join(url)).ok()
                }
                _ => None,
            };
            if let Some(within) = within {
                pages.extend(self.context.store.page(&source.name, within.as_str()).await?);
            }
        }
        Ok(pages)
    }

    /// Returns the URL of the file at this path or `file://` URL, where a source reaches its folder by a symbolic link.
    fn url_through_a_link(&self, text: &str) -> Option<String> {
        let path = Url::parse(text).ok().and_then(|url| url.to_file_path().ok());
        let file = path.unwrap_or_else(|| self.context.folder.join(text)).canonicalize().ok()?;
        self.context.config.sources.iter().find_map(|source| {
            let Location::Path(path) = &source.location else { return None };
            let root = path.ancestors().find(|ancestor| ancestor.exists())?;
            let below = file.strip_prefix(root.canonicalize().ok()?).ok()?;
            let root = walk::indexed_path(&self.context.folder, root);
            Url::from_file_path(root.components().chain(below.components()).collect::<PathBuf>()).ok().map(String::from)
        })
    }

    /// Returns a URL, or a file's path, as a page would be stored under it.
    pub(crate) fn stored_spelling(&self, text: &str) -> String {
        let file =
            || Url::from_file_path(walk::indexed_path(&self.context.folder, &self.context.folder.join(text))).ok();
        match Url::parse(text) {
            Ok(url) if scope::is_web(&url) => self.context.config.secrets.conceal(&scope::normal(url)).to_string(),
            Ok(_) => text.to_owned(),
            Err(_) if self.context.folder.join(text).exists() => file().map_or_else(|| text.to_owned(), String::from),
            Err(_) => text.to_owned(),
        }
    }

    /// Fails if a name is given, and no source has it. A paused source counts.
    pub(super) async fn known_source(&self, name: Option<&str>) -> Result<()> {
        match name {
            Some(name) => self.context.require_known_source(name).await,
            None => Ok(()),
        }
    }

    pub(crate) fn record(&self, page: Page) -> PageRecord {
        let source = self.context.config.source(&page.source);
        let timescale = self.context.timescale(&page);
        PageRecord {
            id: page.id.0,
            state: page.shown_state(),
            withheld: self.context.withholds(&page),
            category: page.category.or_else(|| source?.category.clone()),
            url: page.url,
            source: page.source,
            title: page.title,
            error: page.error,
            hash: page.hash,
            version: page.version,
            last_scanned: page.last_scanned,
            last_tried: page.last_tried,
            last_changed: page.last_changed,
            next_scan: page.next_scan,
            timescale,
            language: page.language,
            duplicate_of: page.duplicate_of,
            fields: page.fields,
        }
    }
}
