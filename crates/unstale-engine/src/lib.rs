//! The loops that join fetching, deciding and storing. They hold no SQL and no HTTP client of their own.

mod ask;
mod clock;
mod daemon;
mod delivery;
mod embedding;
mod error;
mod event;
mod explain;
mod export;
mod files;
mod kind;
mod lease;
mod ledger;
mod migrate;
mod notify;
mod peers;
mod recency;
mod recheck;
mod records;
mod remodel;
mod remove;
mod report;
mod reprocess;
mod requests;
mod run;
mod schedule;
mod search;
mod settings;
mod status;
mod stream;
mod suggest;
mod sync;
mod upkeep;
mod web;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use ask::{Answer, Citation};
pub use clock::now;
pub use daemon::Daemon;
pub use delivery::{Differences, Mend, SinkLag, SinkReport, SinkVerdict};
pub use error::{Error, Result};
pub use event::{Event, Observer};
pub use explain::Explanation;
pub use export::{ExportFormat, Exported};
pub use ledger::{Format, PageRecord};
pub use notify::NotifyLag;
pub use records::Pushed;
pub use report::{Counts, Report, SourceReport};
pub use schedule::Shard;
pub use search::{Found, Hit, Mode, Search};
pub use status::{Health, History, SourceStatus, Status};
pub use sync::Options;
use unstale_core::config::{Config, Source};
pub use unstale_net::chat::Tool;
use unstale_net::live::Live;
pub use unstale_net::webhook::is_signed;
use unstale_store::Store;
pub use unstale_store::{ChangeQuery, PageQuery};
pub use web::extract_one;

const STORE: &str = ".unstale";

/// One index, under the configuration that it was opened with. Cheap to clone.
#[derive(Clone)]
pub struct Engine {
    folder: PathBuf,
    config: Arc<Config>,
    config_text: settings::ConfigText,
    store: Store,
    web: Arc<web::Web>,
    embedding: Arc<embedding::Embedding>,
    rechecks: Arc<recheck::Rechecks>,
    lives: Arc<[Live]>,
    schedules: Arc<schedule::Schedules>,
    /// Rung when a check is requested in this process.
    requested: Arc<tokio::sync::Notify>,
    /// Of the text of `unstale.toml`.
    stamp: unstale_core::Hash,
    observer: Observer,
}

impl Engine {
    /// Opens the index whose `unstale.toml` is in `folder`.
    pub async fn open(folder: &Path, observer: Observer) -> Result<Self> {
        Self::open_from(folder, settings::ConfigText::File, observer).await
    }

    /// Opens the index in `folder` with `toml` in the place of its file. Edits change only a copy in memory.
    pub async fn open_with_config(folder: &Path, toml: String, observer: Observer) -> Result<Self> {
        Self::open_from(folder, settings::ConfigText::Value(Arc::new(toml.into())), observer).await
    }

    async fn open_from(folder: &Path, config_text: settings::ConfigText, observer: Observer) -> Result<Self> {
        let folder =
            std::path::absolute(folder).map_err(|error| Error::Usage(format!("{}: {error}", folder.display())))?;
        let (config, stamp) = config_text.load(&folder)?;
        let store = settings::store(&folder, &config).await?;
        let web = Arc::new(web::Web::new(&config.fetch));
        Ok(Self {
            folder,
            lives: ask::lives(&config),
            config: config.into(),
            config_text,
            store,
            web,
            embedding: Arc::default(),
            rechecks: Arc::default(),
            schedules: Arc::default(),
            requested: Arc::default(),
            stamp,
            observer,
        })
    }

    /// The same index, under the configuration that its file now has.
    pub fn reloaded(&self) -> Result<Self> {
        let (config, stamp) = self.config_text.load(&self.folder)?;
        if config.store.url != self.config.store.url {
            return Err(Error::Usage("`url` in [store] has changed, which takes a restart".into()));
        }
        let web =
            if config.fetch == self.config.fetch { self.web.clone() } else { Arc::new(web::Web::new(&config.fetch)) };
        let embedding = if config.embedder == self.config.embedder { self.embedding.clone() } else { Arc::default() };
        Ok(Self {
            lives: ask::lives(&config),
            config: config.into(),
            web,
            embedding,
            stamp,
            schedules: Arc::default(),
            ..self.clone()
        })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Ends the browser, if one was started.
    pub async fn close(&self) {
        self.web.browser.close().await;
    }

    pub fn source(&self, name: &str) -> Result<&Source> {
        self.config.source(name).ok_or_else(|| self.no_source(name))
    }

    fn no_source(&self, name: &str) -> Error {
        let names: Vec<&str> = self.config.sources.iter().map(|source| source.name.as_str()).collect();
        Error::Usage(match names[..] {
            [] => format!("there is no source named `{name}`\nAdd one with: unstale add URL"),
            _ => format!("there is no source named `{name}`\nThe sources are: {}", names.join(", ")),
        })
    }

    fn tell(&self, event: Event) {
        (self.observer)(event);
    }
}
