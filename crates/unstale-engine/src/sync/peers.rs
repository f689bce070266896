//! Workers that share a PostgreSQL store each note the configuration that they run with, so that one that differs is named.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinHandle;
use unstale_core::Time;

use crate::notes::{self, WORKER_HEARTBEATS};
use crate::{Context, Problem, ProblemKind, Result};

const INTERVAL: Duration = Duration::from_secs(5);
/// A worker that has missed this many heartbeats is taken to have ended.
const MISSED: u32 = 3;

/// Renews this worker's note until it is dropped.
pub struct Heartbeat {
    context: Arc<Context>,
    worker: String,
    renewal: Option<JoinHandle<()>>,
}

impl Heartbeat {
    /// Starts it, and clears away the notes of workers that were killed. A SQLite store has no peers, and gets no note.
    pub async fn start(context: &Arc<Context>) -> Result<Self> {
        let worker = format!("{}/{:x}", fingerprint(context), fastrand::u64(..));
        let note = notes::worker_heartbeat(&worker);
        let mut heartbeat = Self { context: context.clone(), worker, renewal: None };
        if context.config.store.url.is_none() {
            return Ok(heartbeat);
        }
        for (worker, is_running) in workers(context).await? {
            if !is_running {
                notes::worker_heartbeat(&worker).write(&context.store, None).await?;
            }
        }
        note.write(&context.store, Some(&context.now())).await?;
        let context = context.clone();
        heartbeat.renewal = Some(tokio::spawn(async move {
            loop {
                tokio::time::sleep(INTERVAL).await;
                if let Err(error) = note.write(&context.store, Some(&context.now())).await {
                    tracing::warn!(%error, "this worker's heartbeat could not be stored");
                }
            }
        }));
        Ok(heartbeat)
    }

    /// Takes the note away, and returns the [`disagreement`] that there is now.
    pub async fn end(self) -> Result<Option<Problem>> {
        if let Some(renewal) = &self.renewal {
            renewal.abort();
            notes::worker_heartbeat(&self.worker).write(&self.context.store, None).await?;
        }
        disagreement(&self.context).await
    }
}

impl Drop for Heartbeat {
    fn drop(&mut self) {
        self.renewal.iter().for_each(JoinHandle::abort);
    }
}

/// Returns a problem if a worker that is running now has another configuration than this one.
pub async fn disagreement(context: &Context) -> Result<Option<Problem>> {
    if context.config.store.url.is_none() {
        return Ok(None);
    }
    let own = fingerprint(context);
    let other =
        workers(context).await?.into_iter().find(|(worker, is_running)| *is_running && !worker.starts_with(&own));
    Ok(other.map(|(theirs, _)| {
        let detail = format!(
            "another worker on this store has a different configuration ({theirs:.8}, where this one has {own:.8})\n\
             They may undo each other's work; give every worker the same unstale.toml"
        );
        Problem::new(ProblemKind::Configuration, detail)
    }))
}

fn fingerprint(context: &Context) -> String {
    format!("{:016x}", context.config.fingerprint)
}

/// Returns each worker that has a note, and whether it is still running.
async fn workers(context: &Context) -> Result<Vec<(String, bool)>> {
    let now = context.now();
    let is_recent = |seen: Time| now.since(seen) < INTERVAL * MISSED && !seen.is_ahead_of(now);
    let mut workers = Vec::new();
    for (worker, text) in context.store.notes_under(WORKER_HEARTBEATS).await? {
        let seen = notes::worker_heartbeat(&worker).parse(Some(text))?;
        workers.push((worker, seen.is_some_and(is_recent)));
    }
    Ok(workers)
}
