//! Puts the services of one index together.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use unstale_core::config::Config;
use unstale_store::Store;

use crate::activity::Tracker;
use crate::follow::embedding::Embedding;
use crate::follow::sinks::Sinks;
use crate::follow::webhooks::Webhooks;
use crate::ingest::Ingest;
use crate::query::ask::Answerer;
use crate::query::check::Checker;
use crate::query::explain::Explainer;
use crate::query::ledger::Ledger;
use crate::query::search::Searcher;
use crate::query::status::Monitor;
use crate::query::watch::Watcher;
use crate::settings::STORE;
use crate::sources::{Connector, Sources};
use crate::sync::Syncer;
use crate::{Clock, Context, Error, Observer, Options, ProblemKind, Report, Result, Settings};

/// What an engine is given from outside, beside its configuration.
pub struct Setup {
    pub observer: Observer,
    pub clock: Clock,
    /// Connectors that take the place of the built-in ones, each by the name of its source.
    pub connectors: HashMap<String, Arc<dyn Connector>>,
}

impl Default for Setup {
    fn default() -> Self {
        Self { observer: Arc::new(|_| {}), clock: Clock::default(), connectors: HashMap::new() }
    }
}

/// The services of one index, under the configuration that it was opened with. It is cheap to clone.
#[derive(Clone)]
pub struct Engine {
    pub context: Arc<Context>,
    pub sources: Arc<Sources>,
    pub(crate) embedding: Embedding,
    pub sinks: Sinks,
    pub(crate) webhooks: Webhooks,
    pub syncer: Arc<Syncer>,
    pub ledger: Ledger,
    pub searcher: Arc<Searcher>,
    pub answerer: Arc<Answerer>,
    pub checker: Arc<Checker>,
    pub(crate) watcher: Arc<Watcher>,
    pub explainer: Arc<Explainer>,
    pub monitor: Arc<Monitor>,
}

impl Engine {
    pub async fn open(settings: Settings, Setup { observer, clock, connectors }: Setup) -> Result<Self> {
        let (config, config_hash) = settings.load()?;
        let context = Arc::new(Context {
            folder: settings.folder.clone(),
            store: open_store(&settings.folder, &config).await?,
            settings,
            config: Arc::new(config),
            config_hash,
            clock,
            observer,
            signals: Arc::default(),
            tracker: Tracker::default(),
        });
        let ingest = Ingest::new(&context);
        let sources = Sources::new(&ingest, connectors);
        Ok(Self::assemble(ingest, sources, Embedding::new(&context)))
    }

    /// Returns the same index under the configuration that its file has now. Connections and a loaded model are kept
    /// where their settings are unchanged.
    pub fn reloaded(&self) -> Result<Self> {
        let (config, config_hash) = self.context.settings.load()?;
        if config.store.url != self.config().store.url {
            return Err(Error::usage("`url` in [store] has changed, which takes a restart".into()));
        }
        let context = Arc::new(Context { config: Arc::new(config), config_hash, ..Context::clone(&self.context) });
        let ingest = Ingest::new(&context);
        let sources = self.sources.reloaded(&ingest);
        Ok(Self::assemble(ingest, sources, self.embedding.reloaded(&context)))
    }

    fn assemble(ingest: Ingest, sources: Sources, embedding: Embedding) -> Self {
        let context = ingest.context.clone();
        let sources = Arc::new(sources);
        let sinks = Sinks::new(&context);
        let webhooks = Webhooks::new(&context);
        let ledger = Ledger::new(&context);
        let syncer = Arc::new(Syncer::new(&ingest, &sources, &embedding, &sinks, &webhooks));
        let searcher = Arc::new(Searcher::new(&context, &embedding, &syncer));
        let answerer = Arc::new(Answerer::new(&context, &embedding, &searcher));
        let explainer = Arc::new(Explainer::new(&context, &ledger, &sources));
        let checker = Arc::new(Checker::new(&context, &syncer));
        let watcher = Arc::new(Watcher::new(&context, &searcher, &answerer, &checker));
        let monitor = Arc::new(Monitor::new(&ingest, &sources, &sinks, &webhooks, &watcher));
        Self {
            context,
            sources,
            embedding,
            sinks,
            webhooks,
            syncer,
            ledger,
            searcher,
            answerer,
            checker,
            watcher,
            explainer,
            monitor,
        }
    }

    /// Syncs the sources with these names, or all of them, and then asks the standing questions again.
    pub async fn sync(&self, names: &[String], options: &Options) -> Result<Report> {
        let mut report = self.syncer.sync(names, options).await?;
        if options.dry_run {
            return Ok(report);
        }
        let changed = self.watcher.look(true).await?;
        report.notes.extend(changed.iter().map(|watch| format!("the answer to watch `{watch}` changed")));
        let is_receiver_down = report.problems.iter().any(|problem| problem.kind == ProblemKind::Receiver);
        if !changed.is_empty() && !is_receiver_down {
            report.problems.extend(self.webhooks.notify(false).await?);
        }
        Ok(report)
    }

    pub fn config(&self) -> &Config {
        &self.context.config
    }
}

/// Opens the configured store. Its folder is made for PostgreSQL too, as downloads are spooled there.
async fn open_store(folder: &Path, config: &Config) -> Result<Store> {
    let Some(url) = &config.store.url else { return Ok(Store::open(&folder.join(STORE)).await?) };
    if url.expose().contains("${") {
        config.secrets.require_all().map_err(Error::usage)?;
    }
    // A read-only folder still serves a worker that has nothing to spool.
    if let Err(error) = std::fs::create_dir_all(folder.join(STORE)) {
        tracing::debug!(%error, "the folder for downloads cannot be made");
    }
    Ok(Store::connect(url.expose()).await?)
}
