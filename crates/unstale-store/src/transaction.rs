//! Runs work in a transaction, on a thread that may block, and again if the store went away meanwhile.

use std::any::Any;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;

use crate::driver::{Access, Backend, Db, Dialect};
use crate::{Error, Result, Store};

/// How long a database server may be away before work fails: enough for a restart or a failover.
const OUTAGE: Duration = Duration::from_secs(120);
pub const PAUSE: Duration = Duration::from_millis(250);

/// The result of any work. With its type erased, the code that runs work is compiled once, not once for each query.
type Erased = Box<dyn Any + Send>;

impl Store {
    /// Runs `work` on one snapshot of the store.
    pub(crate) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(Db) -> Result<T> + Clone + Send + 'static,
    ) -> Result<T> {
        self.transaction(Access::Read, work).await
    }

    /// Runs `work` in one transaction, while no other writer runs.
    pub(crate) async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(Db) -> Result<T> + Clone + Send + 'static,
    ) -> Result<T> {
        self.transaction(Access::Write, work).await
    }

    /// Like `write`, but on PostgreSQL it runs beside others of its kind: see [`Access::Concurrent`].
    pub(crate) async fn concurrently<T, F>(&self, work: F) -> Result<T>
    where
        T: Send + 'static,
        F: FnOnce(Db) -> Result<T> + Clone + Send + 'static,
    {
        self.transaction(Access::Concurrent, work).await
    }

    /// Like `write`, but for rows that are written only under this `name`, so it need not wait for other writers.
    pub(crate) async fn apart<T, F>(&self, name: String, work: F) -> Result<T>
    where
        T: Send + 'static,
        F: FnOnce(Db) -> Result<T> + Clone + Send + 'static,
    {
        self.transaction(Access::Apart(name), work).await
    }

    /// `work` is cloned so that it can run again, if a server goes away before it commits.
    pub(crate) async fn transaction<T, F>(&self, access: Access, work: F) -> Result<T>
    where
        T: Send + 'static,
        F: FnOnce(Db) -> Result<T> + Clone + Send + 'static,
    {
        self.run(access, Box::new(move |db| work.clone()(db).map(erase))).await.map(restore)
    }

    fn run(&self, access: Access, work: Box<dyn Fn(Db) -> Result<Erased> + Send>) -> BoxFuture<'_, Result<Erased>> {
        let backend = self.backend.clone();
        if backend.dialect() == Dialect::Postgres {
            return spawn(Box::new(move || on_server(&*backend, access, &work)));
        }
        Box::pin(async move {
            let turn = self.turns[usize::from(access != Access::Read)].clone().acquire_owned().await;
            spawn(Box::new(move || {
                let _turn = turn;
                match attempt(&*backend, &access, &work) {
                    // One retry is enough: the writer's log now exists, so SQLite's own locking protects the second read.
                    Err(Error::WriterStarted) => attempt(&*backend, &access, &work),
                    done => done,
                }
            }))
            .await
        })
    }
}

/// If two concurrent transactions deadlock, the one that the server ends runs again alone, where it cannot fail that way.
fn on_server(backend: &dyn Backend, mut access: Access, work: &dyn Fn(Db) -> Result<Erased>) -> Result<Erased> {
    retry_while_unreachable(|| {
        loop {
            match attempt(backend, &access, work) {
                Err(Error::Deadlock(_)) if access == Access::Concurrent => access = Access::Write,
                // Any other kind has met a transaction that is not a commit, and may simply try again.
                Err(Error::Deadlock(cause)) => break Err(Error::Unreachable(cause)),
                done => break done,
            }
        }
    })
}

pub fn attempt<T>(backend: &dyn Backend, access: &Access, work: impl FnOnce(Db) -> Result<T>) -> Result<T> {
    let transaction = backend.begin(access)?;
    let value = work(Db(&*transaction))?;
    transaction.commit()?;
    Ok(value)
}

/// Tries again for as long as the server may be restarting.
pub fn retry_while_unreachable<T>(mut work: impl FnMut() -> Result<T>) -> Result<T> {
    let mut away: Option<Instant> = None;
    loop {
        match (work(), away) {
            (Err(Error::Unreachable(_)), None) => away = Some(Instant::now()),
            (Err(Error::Unreachable(_)), Some(since)) if since.elapsed() < OUTAGE => std::thread::sleep(PAUSE),
            (done, _) => return done,
        }
    }
}

/// Runs `work` on a thread that may block.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    spawn(Box::new(move || work().map(erase))).await.map(restore)
}

fn spawn(work: Box<dyn FnOnce() -> Result<Erased> + Send>) -> BoxFuture<'static, Result<Erased>> {
    Box::pin(async move { tokio::task::spawn_blocking(work).await.map_err(|error| Error::Failed(error.to_string()))? })
}

fn erase<T: Send + 'static>(value: T) -> Erased {
    Box::new(value)
}

fn restore<T: 'static>(value: Erased) -> T {
    *value.downcast().expect("a result is restored to the type that it was erased from")
}
