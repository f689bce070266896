//! Takes what checks have found into the store, whatever the kind of source: run, then plan, then guard, then commit.
//!
//! A [`Run`] plans each outcome and commits it. A removal is only staged, and `decide` releases or holds it once the
//! run is over. `pass` and `pace` remember when the source, and each of its pages, should next be checked.

mod causes;
mod committer;
mod decide;
mod dry_run;
mod forecast;
mod left_out;
mod pace;
mod pass;
mod paths;
mod recipe;
pub mod reprocess;
mod run;
mod shard;
pub mod suggest;
mod verdict;

use std::sync::Arc;

pub use dry_run::DryRun;
pub use forecast::embedding_cost;
pub use left_out::file_type;
pub use pass::LastPass;
pub use paths::{indexed_path, literal_part};
pub use recipe::RECORD_TYPE;
pub use run::{Run, RunSetup};
pub use shard::Shard;
pub use verdict::{Evidence, host_prefix};

use self::pace::Schedulers;
use crate::Context;

/// How a sync is to go.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Downloads and reads everything, whatever validators and earlier syncs say.
    pub force: bool,
    /// Fetches, but stores nothing.
    pub dry_run: bool,
    /// Releases the removals that the guard would hold.
    pub accept_removals: bool,
    /// Embeds past the daily cap.
    pub accept_cost: bool,
    /// Checks only what the schedule asks for.
    pub due: bool,
    /// Takes only this share of the hosts.
    pub shard: Option<Shard>,
    /// The machine may be offline, so a host that cannot be reached counts against no page.
    pub roaming: bool,
    /// Makes callers end the struct literal with `..Default::default()`, so that fields can be added.
    #[doc(hidden)]
    pub _more: (),
}

/// Starts runs, and keeps what they share.
#[derive(Clone)]
pub struct Ingest {
    pub context: Arc<Context>,
    schedulers: Arc<Schedulers>,
}

impl Ingest {
    pub fn new(context: &Arc<Context>) -> Self {
        Self { context: context.clone(), schedulers: Arc::default() }
    }
}
