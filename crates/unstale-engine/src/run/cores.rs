//! One thread a core for parsing and planning. They are few, so their caches stay warm and their heaps small, and they
//! give way to the threads that answer searches.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, LazyLock, Mutex, mpsc};
use std::thread;

use tokio::sync::oneshot;

use super::locked;
use crate::{Error, Result};

type Job = Box<dyn FnOnce() + Send>;

/// Each caller waits for its job, so the queue is no longer than the callers are many.
static JOBS: LazyLock<mpsc::Sender<Job>> = LazyLock::new(|| {
    let (sender, jobs) = mpsc::channel::<Job>();
    let jobs = Arc::new(Mutex::new(jobs));
    // One more than the cores, so that a slow folder or a huge page keeps none idle.
    for _ in 0..=thread::available_parallelism().map_or(1, usize::from) {
        let jobs = jobs.clone();
        let next = move || locked(&jobs).recv().ok();
        let _ = thread::Builder::new().name("compute".into()).spawn(move || {
            unstale_net::give_way();
            std::iter::from_fn(next).for_each(|job| drop(catch_unwind(AssertUnwindSafe(job))));
        });
    }
    sender
});

pub async fn compute<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let (done, result) = oneshot::channel();
    let _ = JOBS.send(Box::new(move || drop((!done.is_closed()).then(work).map(|value| done.send(value)))));
    result.await.map_err(|_| Error::Failed("an internal task ended early".into()))
}
