//! Gathers a run's writes into transactions, behind a bounded queue.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio::time::{Instant, timeout_at};
use tracing::{Instrument, debug, instrument};
use unstale_store::{Batch, Fence, Prepared};

use super::run::Tally;
use crate::lock::locked;
use crate::{Context, Error, Result};

/// At most this many pages wait for a commit.
const QUEUE: usize = 128;
/// The pages that wait for a commit hold at most this many bytes. A larger page waits until the queue is empty.
const QUEUE_BYTES: usize = 64 << 20;
/// A transaction takes no more pages once it has this many bytes.
const BATCH_BYTES: usize = 4 << 20;
/// A page waits this long for others to share its transaction, so it is also the most work that a crash loses.
const LINGER: Duration = Duration::from_millis(150);

enum Job {
    /// A page, with its share of [`QUEUE_BYTES`].
    Page(Box<Prepared>, OwnedSemaphorePermit),
    Flush(oneshot::Sender<()>),
}

#[derive(Clone)]
pub struct Committer {
    jobs: mpsc::Sender<Job>,
    free_bytes: Arc<Semaphore>,
    failure: Arc<OnceLock<Error>>,
}

impl Committer {
    pub(super) fn spawn(context: Arc<Context>, fence: Option<Fence>, tally: Arc<Mutex<Tally>>) -> Self {
        let (jobs, mut queue) = mpsc::channel(QUEUE);
        let failure = Arc::new(OnceLock::new());
        let failed = failure.clone();
        let commits = async move {
            while let Some((pages, flushed)) = gather(&mut queue).await {
                if let Err(error) =
                    commit(&context, Batch { pages, fence: fence.clone(), ..Batch::default() }, &tally).await
                {
                    let _ = failed.set(error);
                    return;
                }
                flushed.into_iter().for_each(|waiter| _ = waiter.send(()));
            }
        };
        tokio::spawn(commits.in_current_span());
        Self { jobs, free_bytes: Arc::new(Semaphore::new(QUEUE_BYTES)), failure }
    }

    pub async fn send(&self, page: Prepared) -> Result<()> {
        let bytes = page.weight().min(QUEUE_BYTES) as u32;
        let share = self.free_bytes.clone().acquire_many_owned(bytes).await.map_err(|_| self.failure())?;
        self.jobs.send(Job::Page(Box::new(page), share)).await.map_err(|_| self.failure())
    }

    pub async fn flush(&self) -> Result<()> {
        let (done, flushed) = oneshot::channel();
        self.jobs.send(Job::Flush(done)).await.map_err(|_| self.failure())?;
        flushed.await.map_err(|_| self.failure())
    }

    fn failure(&self) -> Error {
        self.failure.get().cloned().unwrap_or_else(|| Error::failed("the store's writer has stopped".into()))
    }
}

/// Returns the pages of the next transaction, and whoever waits for it to commit. Returns `None` once the run has ended.
async fn gather(queue: &mut mpsc::Receiver<Job>) -> Option<(Vec<Prepared>, Option<oneshot::Sender<()>>)> {
    let mut job = Some(queue.recv().await?);
    let mut pages = Vec::new();
    let mut bytes = 0;
    let deadline = Instant::now() + LINGER;
    loop {
        match job {
            Some(Job::Page(page, _share)) => {
                bytes += page.weight();
                pages.push(*page);
            }
            Some(Job::Flush(waiter)) => return Some((pages, Some(waiter))),
            None => return Some((pages, None)),
        }
        job = if bytes < BATCH_BYTES { timeout_at(deadline, queue.recv()).await.ok().flatten() } else { None };
    }
}

#[instrument(level = "debug", skip_all, fields(pages = batch.pages.len()))]
pub(super) async fn commit(context: &Context, batch: Batch, tally: &Mutex<Tally>) -> Result<()> {
    if batch.pages.is_empty() {
        return Ok(());
    }

    let began = Instant::now();
    let committed = context.store.commit(batch, context.now()).await?;
    debug!(ms = began.elapsed().as_millis() as u64, refused = committed.refused.len(), "committed");
    if committed.queued > 0 {
        context.signals.passages_queued.notify_waiters();
    }
    let mut tally = locked(tally);
    tally.overtaken.extend(committed.refused);
    let counts = &mut tally.report.counts;
    counts.added += committed.added;
    counts.changed += committed.changed;
    counts.removed += committed.removed;
    counts.chunks_reused += committed.chunks.saturating_sub(committed.queued);
    Ok(())
}
