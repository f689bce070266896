//! The public library. It shows none of the inner crates' types, so those stay free to change.

mod requests;
mod results;

use std::path::Path;
use std::sync::Arc;

pub use requests::{Mode, Query, Source};
pub use results::{Change, ChangeKind, Error, ErrorKind, Found, Hit, Report};
use unstale_engine::{ChangeQuery, Engine, Options};

/// An open index. Clones share it, and are cheap.
#[derive(Clone)]
pub struct Index {
    engine: Engine,
}

impl Index {
    /// Opens the index in `folder`, or starts an empty one there. Its `unstale.toml` is read now, and by [`Self::add`].
    pub async fn open(folder: impl AsRef<Path>) -> Result<Self, Error> {
        Engine::create(folder.as_ref()).map_err(Error::of)?;
        Ok(Self { engine: Engine::open(folder.as_ref(), Arc::new(|_| {})).await.map_err(Error::of)? })
    }

    /// Writes a source into `unstale.toml`, and syncs it. Adding the same target again only syncs it.
    pub async fn add(&mut self, source: Source) -> Result<Report, Error> {
        let name = Engine::add_source(self.engine.folder(), &source.0).map_err(Error::of)?;
        self.engine = self.engine.reloaded().map_err(Error::of)?;
        self.synced(&[name]).await
    }

    /// Checks every page, and embeds what changed. Pages that fail are no error: see [`Report::problems`].
    pub async fn sync(&self) -> Result<Report, Error> {
        self.synced(&[]).await
    }

    /// The best passages first, each once.
    pub async fn search(&self, query: impl Into<Query>) -> Result<Found, Error> {
        self.engine.search(&query.into().0).await.map(Found::of).map_err(Error::of)
    }

    /// Up to `limit` changes whose [`Change::seq`] is above `after`, oldest first. The log begins after 0.
    pub async fn changes(&self, after: u64, limit: usize) -> Result<Vec<Change>, Error> {
        let query = ChangeQuery { after: after.try_into().unwrap_or(i64::MAX), limit, ..ChangeQuery::default() };
        Ok(self.engine.changes(query).await.map_err(Error::of)?.into_iter().map(Change::of).collect())
    }

    async fn synced(&self, names: &[String]) -> Result<Report, Error> {
        self.engine.sync(names, &Options::default()).await.map(Report::of).map_err(Error::of)
    }
}

impl std::fmt::Debug for Index {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Index").field(&self.engine.folder()).finish()
    }
}
