//! All of unstale's SQL: pages, their history, vectors and search.
//!
//! A page is old or new, never both and never neither: [`Store::commit`] writes all of it in one transaction. Time is
//! always an argument. SQL is written once, in the subset that the [`driver`]s share.

mod changes;
mod chunks;
mod commit;
mod counters;
mod deliveries;
mod driver;
mod error;
mod history;
mod hosts;
mod leases;
mod listings;
mod notes;
mod packing;
mod pages;
mod prune;
mod schema;
mod search;
mod sinks;
mod sources;
mod staged;
mod vectors;
mod verify;

use std::path::Path;
use std::sync::Arc;

pub use changes::ChangeQuery;
pub use chunks::Cutoffs;
pub use commit::{Batch, Committed, Prepared};
pub use deliveries::{Account, Errand, Parcel, Stored};
use driver::{Backend, Db};
pub use error::{Error, Result};
pub use hosts::Turn;
pub use leases::{Fence, Lease};
pub use listings::Listing;
pub use pages::{Known, PageQuery};
pub use search::{Query, Scored};
pub use sinks::{Backlog, SinkState};
pub use sources::Tally;
pub use staged::Suspect;
pub use vectors::{Model, Models, Pending};

/// A handle that is cheap to clone. Readers never wait for a writer.
#[derive(Clone)]
pub struct Store {
    backend: Arc<dyn Backend>,
}

impl Store {
    /// Opens or creates the SQLite store in `folder`, and brings its format up to date.
    pub async fn open(folder: &Path) -> Result<Self> {
        let folder = folder.to_owned();
        let backend = blocking(move || driver::Sqlite::open(&folder)).await?;
        Self { backend: Arc::new(backend) }.migrated().await
    }

    /// Runs `work` on one snapshot of the store.
    async fn read<T: Send + 'static>(&self, work: impl FnOnce(Db) -> Result<T> + Send + 'static) -> Result<T> {
        self.transaction(false, work).await
    }

    /// Runs `work` in one transaction, while no other writer runs.
    async fn write<T: Send + 'static>(&self, work: impl FnOnce(Db) -> Result<T> + Send + 'static) -> Result<T> {
        self.transaction(true, work).await
    }

    async fn transaction<T, F>(&self, writes: bool, work: F) -> Result<T>
    where
        T: Send + 'static,
        F: FnOnce(Db) -> Result<T> + Send + 'static,
    {
        let backend = self.backend.clone();
        blocking(move || {
            let transaction = backend.begin(writes)?;
            let value = work(Db(&*transaction))?;
            transaction.commit()?;
            Ok(value)
        })
        .await
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::Failed(error.to_string()))?
}
