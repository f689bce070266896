//! What can go wrong with a store. A transaction that fails has changed nothing.

use std::path::PathBuf;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the disk that holds the store is full\nNothing was lost. Free some space and run the command again")]
    Full,
    #[error(
        "the store has format {found}, and this unstale reads up to {known}\nIt was left untouched. Upgrade unstale to open it"
    )]
    Newer { found: i64, known: i64 },
    #[error("another process took over `{0}` while this one was stalled\nNothing was lost, and that process goes on")]
    LostLease(String),
    #[error("another process kept writing the same records\nNothing was lost. Try again")]
    Overtaken,
    #[error(
        "the embedder gave a vector of {given} dimensions, where this model's have {stored}\nIf the server now runs another model, set `model` in [embedder] to its name"
    )]
    OtherModel { stored: usize, given: usize },
    #[error("the store is damaged: {0}\nTry `unstale verify --repair`, or start a new store and sync again")]
    Damaged(String),
    /// Damage that `verify --repair` cannot mend, such as a file that was cut short.
    #[error("the store is damaged beyond repair: {0}\nRestore it from a backup, or move it aside and sync again")]
    Corrupt(String),
    #[error(
        "the store in {} is read-only, and this needs to write to it\nNothing was changed. Run it as a user who may write to that folder and its files, or on a copy",
        .0.display()
    )]
    ReadOnly(PathBuf),
    /// Only a streaming read, which may have handed out part of its result, returns this. Other reads are retried.
    #[error("another process began to write to the read-only store while it was being read\nRun the command again")]
    WriterStarted,
    /// The configuration is wrong, so trying again will not help.
    #[error("`url` in [store]: {0}")]
    Address(String),
    #[error("the store is out of reach: {0}\nNothing was lost. Check that the server in [store] is running")]
    Unreachable(String),
    #[error("that database holds an index already\nIt was left untouched. Give the URL of an empty one")]
    Occupied,
    /// The server ended one of two transactions that waited for each other.
    #[error("the store failed: {0}")]
    Deadlock(String),
    #[error("the store failed: {0}")]
    Failed(String),
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}
