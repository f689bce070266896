//! Holds what every service of the engine needs: the configuration, the store, the clock and the progress observer.

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use tokio::sync::Notify;
use unstale_core::config::{Config, Source};
use unstale_core::page::Page;
use unstale_core::schedule::Timescale;
use unstale_core::{Hash, Time};
use unstale_store::{Cutoffs, Store};

use crate::activity::Tracker;
use crate::{Advice, Clock, Counts, Error, Event, Observer, Result, Settings, TaskKind};

/// One index, under one version of its configuration.
#[derive(Clone)]
pub struct Context {
    pub folder: PathBuf,
    pub settings: Settings,
    pub config: Arc<Config>,
    pub store: Store,
    pub clock: Clock,
    /// The hash of the text that `config` was read from.
    pub(crate) config_hash: Hash,
    pub(crate) observer: Observer,
    pub(crate) signals: Arc<Signals>,
    pub(crate) tracker: Tracker,
}

/// Wakes the loops of this process at once. They also poll the store, for work that other processes leave there.
#[derive(Default)]
pub struct Signals {
    /// A commit has queued passages for embedding.
    pub passages_queued: Notify,
    /// A hook or a client has asked for a check.
    pub check_requested: Notify,
    /// A client has asked that a failing embedder be tried again now.
    pub embedding_requested: Notify,
}

/// Ends its task when it is dropped, so that a task whose work was cancelled does not seem to run for ever.
struct RunningTask<'a> {
    context: &'a Context,
    kind: TaskKind,
    source: &'a str,
}

impl RunningTask<'_> {
    fn end(&self, result: std::result::Result<Option<Counts>, String>) {
        self.context.tracker.end(self.kind, Some(self.source), result, self.context.now());
    }
}

impl Drop for RunningTask<'_> {
    fn drop(&mut self) {
        self.end(Err("it was interrupted; what was committed is kept".into()));
    }
}

impl Context {
    pub fn now(&self) -> Time {
        self.clock.now()
    }

    pub fn tell(&self, event: Event) {
        self.tracker.record(event, self.now());
        (self.observer)(event);
    }

    /// Runs `work` as a task of the source, which clients can see while it runs and once it has ended.
    pub async fn track<T>(
        &self,
        kind: TaskKind,
        source: &str,
        work: BoxFuture<'_, Result<T>>,
        counts: fn(&T) -> Option<Counts>,
    ) -> Result<T> {
        self.tracker.begin(kind, Some(source));
        let task = RunningTask { context: self, kind, source };
        let result = work.await;
        task.end(result.as_ref().map(counts).map_err(|error| self.config.secrets.hide(&error.to_string())));
        result
    }

    /// Asks the daemon of this process to try a failing embedder now, rather than at the end of its backoff.
    pub fn request_embedding(&self) {
        self.tracker.begin(TaskKind::Embed, None);
        self.signals.embedding_requested.notify_one();
    }

    /// Returns the configured source of this name.
    pub fn source(&self, name: &str) -> Result<&Source> {
        self.config.source(name).ok_or_else(|| self.no_source(name))
    }

    /// Returns the sources with these names, or all of them if no name is given.
    pub(crate) fn sources_named(&self, names: &[String]) -> Result<Vec<&Source>> {
        for name in names {
            self.source(name)?;
        }
        Ok(self.config.sources.iter().filter(|source| names.is_empty() || names.contains(&source.name)).collect())
    }

    /// Returns the names of the sources that still have pages in the store, but are no longer configured.
    pub(crate) async fn paused_sources(&self) -> Result<Vec<String>> {
        let mut names = self.store.sources().await?;
        names.retain(|name| self.config.source(name).is_none());
        Ok(names)
    }

    /// Fails unless a source of this name is configured or paused.
    pub async fn require_known_source(&self, name: &str) -> Result<()> {
        if self.config.source(name).is_some() || self.paused_sources().await?.iter().any(|paused| paused == name) {
            Ok(())
        } else {
            Err(self.no_source(name))
        }
    }

    /// Checks the store against itself, and returns what is wrong. With `repair`, it mends what it can.
    pub async fn verify(&self, repair: bool) -> Result<Vec<String>> {
        Ok(self.store.verify(repair, self.now()).await?)
    }

    /// Returns the time before which each source's text is too old to serve, for those that have `withhold_after`.
    pub(crate) fn cutoffs(&self) -> Cutoffs {
        let cutoff = |source: &Source| Some((source.name.clone(), self.now() - source.withhold_after?));
        Cutoffs(self.config.sources.iter().filter_map(cutoff).collect())
    }

    /// Whether the page has text that is hidden for being older than its source's `withhold_after`.
    pub(crate) fn withholds(&self, page: &Page) -> bool {
        let source = self.config.source(&page.source).filter(|_| page.is_live());
        source.zip(page.last_scanned).is_some_and(|(source, scanned)| source.withholds(scanned, self.now()))
    }

    /// Returns the named interval, such as `daily`, that is nearest to the time between the page's checks.
    pub(crate) fn timescale(&self, page: &Page) -> &'static str {
        let promised = || self.config.source(&page.source).map(|source| source.max_age);
        let interval = page.next_scan.map(|next| next.since(page.last_tried)).or_else(promised);
        interval.map_or(Timescale::Monthly, Timescale::nearest).name()
    }

    /// Fails if the configuration names an environment variable that is not set.
    pub fn require_secrets(&self) -> Result<()> {
        self.config.secrets.require_all().map_err(Error::usage)
    }

    /// Hides the source's pages that are past its `withhold_after`, and shows those that no longer are.
    pub(crate) async fn withhold_old_pages(&self, source: &Source) -> Result<()> {
        let cutoff = source.withhold_after.map(|limit| self.now() - limit);
        Ok(self.store.withhold(&source.name, cutoff, self.now()).await?)
    }

    /// Whether `unstale.toml` has been edited since it was loaded, is still valid, and now lacks this source. Work on
    /// the source would then undo its removal.
    pub(crate) fn has_dropped(&self, source: &str) -> bool {
        self.settings.present_hash() != Some(self.config_hash)
            && self.settings.load().is_ok_and(|(config, _)| config.source(source).is_none())
    }

    fn no_source(&self, name: &str) -> Error {
        let names: Vec<&str> = self.config.sources.iter().map(|source| source.name.as_str()).collect();
        if names.is_empty() {
            return Error::usage(format!("there is no source named `{name}`")).with_advice(Advice::Add);
        }
        Error::usage(format!("there is no source named `{name}`\nThe sources are: {}", names.join(", ")))
    }
}
