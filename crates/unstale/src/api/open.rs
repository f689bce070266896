//! Opens an index, with its configuration from a file or from a value.

use std::path::Path;

use unstale_engine::{Engine, Settings, Setup};

use super::index::Observers;
use super::{Error, Index};

/// How to open an index. [`Index::open`] uses the defaults.
#[derive(Clone, Default)]
#[must_use]
pub struct OpenOptions {
    config: Option<String>,
    must_exist: bool,
    requires_token: bool,
}

impl OpenOptions {
    /// Returns the defaults: the configuration is the folder's `unstale.toml`, which is created if need be.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes this TOML text as the configuration, so that no `unstale.toml` is read or written.
    ///
    /// [`Index::add`] and [`Index::remove`] then change it only for as long as the index is open. The folder still
    /// holds the store, and relative paths start there.
    pub fn config(self, toml: impl Into<String>) -> Self {
        Self { config: Some(toml.into()), ..self }
    }

    /// Whether a folder with no `unstale.toml` is an error, rather than a new index.
    pub fn must_exist(self, must_exist: bool) -> Self {
        Self { must_exist, ..self }
    }

    /// Whether to refuse a configuration with no `token` in `[server]`, now and at each reload. A server that listens
    /// beyond loopback needs this.
    pub fn require_token(self, requires_token: bool) -> Self {
        Self { requires_token, ..self }
    }

    /// Opens the index in `folder`.
    pub async fn open(self, folder: impl AsRef<Path>) -> Result<Index, Error> {
        let observers = Observers::default();
        let settings = match self.config {
            Some(toml) => Settings::in_memory(folder.as_ref(), toml),
            None => Settings::in_file(folder.as_ref()),
        };
        let settings = settings.map_err(Error::of)?;
        if !self.must_exist {
            settings.create().map_err(Error::of)?;
        }
        let setup = Setup { observer: observers.as_one(), ..Setup::default() };
        let engine = Engine::open(settings, setup).await.map_err(Error::of)?;
        Index::new(engine, observers, self.requires_token)
    }
}

impl Index {
    /// Opens the index in `folder`, or starts an empty one there. [`OpenOptions`] has other ways.
    pub async fn open(folder: impl AsRef<Path>) -> Result<Self, Error> {
        OpenOptions::new().open(folder).await
    }
}
