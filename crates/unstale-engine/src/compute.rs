//! Runs parsing and planning off the async threads, on a pool that gives way to the threads that answer searches.

use std::sync::LazyLock;
use std::thread;

use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};
use tokio::sync::oneshot;

use crate::{Error, Result};

/// The pool has few threads, so that their caches stay warm and their heaps small. It has one more than there are
/// cores, so that a slow folder or a huge page leaves no core idle.
static POOL: LazyLock<std::result::Result<ThreadPool, ThreadPoolBuildError>> = LazyLock::new(|| {
    ThreadPoolBuilder::new()
        .num_threads(thread::available_parallelism().map_or(1, usize::from) + 1)
        .thread_name(|_| "compute".into())
        .start_handler(|_| unstale_net::give_way())
        // The job's caller learns of a panic when its result never comes.
        .panic_handler(drop)
        .build()
});

/// Runs `work` on the pool, and returns its result. Each caller waits for its job, so the queue never holds more jobs
/// than there are callers.
pub async fn compute<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let pool = POOL.as_ref().map_err(|error| Error::failed(format!("cannot start a thread: {error}")))?;
    let (done, result) = oneshot::channel();
    pool.spawn_fifo(move || {
        if !done.is_closed() {
            let _ = done.send(work());
        }
    });
    result.await.map_err(|_| Error::failed("an internal task ended early".into()))
}
