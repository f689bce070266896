//! The operations that a problem or an error can recommend. This is the only file of the engine that names commands.

use std::fmt;

/// An operation that would help. Its `Display` words it for the command line, and other surfaces may word it anew.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Advice {
    /// Start an index in this folder, or name another.
    Create,
    /// Add a source.
    Add,
    /// Sync now.
    Sync,
    /// Keep the index fresh with the daemon, or with scheduled syncs of what is due.
    Schedule,
    /// Sync the named source, or with `None` all, without relying on what earlier syncs learned.
    Force(Option<String>),
    /// Consent to the held removals of the named source.
    AcceptRemovals(String),
    /// Read the named stream afresh, and consent to the removal of the records that it no longer has.
    ForceRemovals(String),
    /// Embed past the daily cap.
    AcceptCost,
    /// Drop the named source and its pages.
    Remove(String),
    /// Ask why this URL is in or out of the index.
    Explain(String),
    /// List the changes of this URL.
    History(String),
    /// Ask for a page's text as it was at an earlier time.
    ShowAsOf,
    /// List the pages, each with its state and cause.
    ListPages,
    /// Look at the index's status.
    Status,
    /// Export everything that is searchable.
    Export,
    /// Compare each sink with the index.
    Verify,
    /// Make each sink match the index.
    Repair,
    /// Delete another writer's rows for the index's URLs from each sink.
    TakeOver,
    /// Move the SQLite store into the configured database.
    Migrate,
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Create => write!(f, "Start one with `unstale add URL`, or name its folder with --dir"),
            Self::Add => write!(f, "Add a source with: unstale add URL"),
            Self::Sync => write!(f, "To do it now: unstale sync"),
            Self::Schedule => write!(f, "Is `unstale serve` running, or `unstale sync --due` in cron?"),
            Self::Force(None) => write!(f, "To go on all the same: unstale sync --force"),
            Self::Force(Some(source)) => write!(f, "To read it afresh, as it is: unstale sync {source} --force"),
            Self::AcceptRemovals(source) => {
                write!(f, "If they really are gone: unstale sync {source} --accept-removals")
            }
            Self::ForceRemovals(source) => {
                write!(f, "If they were deleted: unstale sync {source} --force --accept-removals")
            }
            Self::AcceptCost => write!(f, "To pass the cap once: unstale sync --accept-cost"),
            Self::Remove(source) => write!(f, "To drop them: unstale remove {source}"),
            Self::Explain(url) => write!(f, "To see why: unstale explain {url}"),
            Self::History(url) => write!(f, "To see its history: unstale changes --url {url}"),
            Self::ShowAsOf => write!(f, "For its last text, give --as-of a time before that"),
            Self::ListPages => write!(f, "To list each with its cause: unstale pages"),
            Self::Status => write!(f, "To see how far it is: unstale status"),
            Self::Export => write!(f, "For every page as it is now: unstale export"),
            Self::Verify => write!(f, "For all: unstale verify"),
            Self::Repair => write!(f, "To mend it: unstale verify --repair"),
            Self::TakeOver => write!(f, "To delete those whose page has landed: unstale verify --take-over"),
            Self::Migrate => write!(f, "To move it there: unstale migrate"),
        }
    }
}
