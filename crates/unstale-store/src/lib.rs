//! All of unstale's SQL: pages, their history, vectors and search.
//!
//! A reader sees all of a page's old version or all of its new one, since [`Store::commit`] writes it in one
//! transaction. The present time is always passed in as an argument. SQL is written once, in the subset that the
//! `driver`s share.

mod anchors;
mod answers;
mod changes;
mod chunks;
mod cited;
mod commit;
mod copy;
mod counters;
mod deliveries;
mod driver;
mod due;
mod error;
mod field_changes;
mod history;
mod hosts;
mod labels;
mod leases;
mod listings;
mod matches;
mod notes;
mod packing;
mod pages;
mod prune;
mod schema;
mod search;
mod sinks;
mod sources;
mod staged;
mod stats;
mod summaries;
mod transaction;
mod vectors;
mod verify;
mod versions;

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use answers::AnswerChange;
pub use changes::ChangeQuery;
pub use chunks::Cutoffs;
pub use cited::Cited;
pub use commit::{Batch, Committed, Prepared};
pub use copy::Copied;
pub use deliveries::{DeliveryState, PageSelection, PageUpdate, Stored};
use driver::Backend;
pub use due::Request;
pub use error::{Error, Result};
pub use field_changes::Direction;
pub use hosts::{RequestSlot, Spacing};
pub use leases::{Fence, Lease};
pub use listings::Listing;
pub use matches::{MatchQuery, Matches};
pub use pages::{Known, PageQuery};
pub use search::{Query, Scored};
pub use sinks::{Backlog, SinkState};
pub use sources::Tally;
pub use staged::Suspect;
pub use stats::{Alert, SourceStats, Work};
pub use summaries::{Confirmation, PageSummary};
use tokio::sync::Semaphore;
use transaction::{attempt, blocking, retry_while_unreachable};
pub use vectors::{Model, Models, Pending};
pub use versions::StoredVersion;

/// A handle that is cheap to clone. Readers never wait for a writer.
#[derive(Clone)]
pub struct Store {
    backend: Arc<dyn Backend>,
    /// These limit SQLite's concurrent readers, and its writers to one. Waiting on them takes no thread and no
    /// connection.
    turns: [Arc<Semaphore>; 2],
    blocks: Arc<search::Blocks>,
    bitmaps: Arc<search::FilterBitmaps>,
}

impl Store {
    /// Opens or creates the SQLite store in `folder`, and brings its format up to date.
    pub async fn open(folder: &Path) -> Result<Self> {
        let folder = folder.to_owned();
        let backend = blocking(move || driver::Sqlite::open(&folder)).await?;
        Self::over(backend).migrated().await
    }

    /// Creates a store that is in no file, for work that keeps nothing and takes no lease.
    pub async fn in_memory() -> Result<Self> {
        Self::over(blocking(driver::Sqlite::in_memory).await?).migrated().await
    }

    pub fn exists(folder: &Path) -> bool {
        driver::Sqlite::exists(folder)
    }

    /// Whether this process may read the store's files but not write to them.
    pub fn is_read_only(&self) -> bool {
        self.backend.is_read_only()
    }

    /// Opens or creates the store in the PostgreSQL database at `url`, and brings its format up to date.
    pub async fn connect(url: &str) -> Result<Self> {
        let url = url.to_owned();
        let backend = blocking(move || driver::Postgres::open(&url)).await?;
        Self::over(backend).migrated().await
    }

    fn over(backend: impl Backend + 'static) -> Self {
        let readers = 2 + std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            backend: Arc::new(backend),
            turns: [readers, 1].map(|turns| Arc::new(Semaphore::new(turns))),
            blocks: Arc::default(),
            bitmaps: Arc::default(),
        }
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
