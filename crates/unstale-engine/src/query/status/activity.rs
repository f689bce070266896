//! Reports what is under way. Its cost does not grow with the pages, so a client may ask every second.

use serde::Serialize;
use unstale_core::Time;

use super::Monitor;
use crate::{Progress, Result, Task};

/// What an index is doing.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Activity {
    /// The time by the index's clock.
    pub now: Time,
    /// The `seq` of the latest change or alert.
    pub seq: i64,
    /// The names of the sources with a requested check that no worker has finished yet.
    pub requested: Vec<String>,
    /// The work that is under way in this process.
    pub progress: Vec<Progress>,
    /// For each source, the latest task of each kind that this process was given.
    pub tasks: Vec<Task>,
}

impl Monitor {
    pub async fn activity(&self) -> Result<Activity> {
        let context = &self.context;
        // The requests are read before the tasks, so that a check which has just left the first is among the second.
        let requested = context.store.requested_sources().await?;
        let seq = context.store.last_seq().await?;
        let now = context.now();
        Ok(Activity { now, seq, requested, progress: context.tracker.progress(now), tasks: context.tracker.tasks() })
    }
}
