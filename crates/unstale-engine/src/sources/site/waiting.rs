//! Names the page or host that holds a run up.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Visit;
use crate::Event;
use crate::lock::locked;

/// A wait of this length is reported. A run reports waits no more often than this, however many pages wait.
pub(super) const SLOW: Duration = Duration::from_secs(10);

/// When a visit last said what it waits for.
#[derive(Default)]
pub struct LastWait(Mutex<Option<Instant>>);

impl LastWait {
    /// Runs `work`, and calls `say` each time that it has taken [`SLOW`] longer, unless another wait was just named.
    async fn watch<T>(&self, work: impl Future<Output = T>, say: impl Fn()) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                done = &mut work => return done,
                () = sleep(SLOW) => {}
            }
            let mut last = locked(&self.0);
            if last.is_none_or(|said| said.elapsed() >= SLOW) {
                *last = Some(Instant::now());
                say();
            }
        }
    }
}

impl Visit {
    /// Runs `work`. If it is slow, the observer and the log are told that the run waits for `what`.
    pub(super) async fn waiting_for<T>(&self, what: impl Fn() -> String, work: impl Future<Output = T>) -> T {
        let say = || {
            let what = self.loggable(what());
            tracing::info!(what, "waiting");
            self.run.context.tell(Event::Waiting { source: &self.run.source.name, what: &what });
        };
        self.last_wait.watch(work, say).await
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_a_slow_wait_is_named_and_many_at_once_are_named_once() {
        let last_wait = LastWait::default();
        let said = Cell::new(0);
        let wait = |seconds| last_wait.watch(sleep(Duration::from_secs(seconds)), || said.set(said.get() + 1));
        wait(9).await;
        assert_eq!(said.get(), 0);
        tokio::join!(wait(25), wait(25), wait(15));
        assert_eq!(said.get(), 2);
    }
}
