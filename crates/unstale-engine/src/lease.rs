//! A lease that is renewed for as long as it is held.

use std::time::Duration;

use tokio::task::JoinHandle;
use unstale_store::{Fence, Lease};

use crate::{Context, Event, Result};

/// A lease expires this long after its last renewal, so a frozen process blocks others no longer than this.
const TERM: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_millis(200);

/// A lease that this process holds. Dropping it frees the work.
pub struct Held {
    lease: Lease,
    renewal: JoinHandle<()>,
}

impl Held {
    pub fn fence(&self) -> Fence {
        self.lease.fence.clone()
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.renewal.abort();
    }
}

impl Context {
    /// Takes the lease of this name, or returns `None` if another process holds it.
    pub(crate) async fn try_lease(&self, name: &str) -> Result<Option<Held>> {
        let Some(lease) = self.store.lease(name, self.now() + TERM, self.now()).await? else { return Ok(None) };
        let store = self.store.clone();
        let clock = self.clock.clone();
        let fence = lease.fence.clone();
        let name = name.to_owned();
        let renewal = tokio::spawn(async move {
            loop {
                tokio::time::sleep(TERM / 4).await;
                // A failed renewal does not stop the work. If the lease is lost, the next commit under it is refused.
                if let Err(error) = store.renew(&fence, clock.now() + TERM).await {
                    tracing::warn!(lease = name, %error, "a lease could not be renewed");
                }
            }
        });
        Ok(Some(Held { lease, renewal }))
    }

    /// Takes the lease of this name, and waits first if another process holds it.
    pub(crate) async fn lease(&self, name: &str) -> Result<Held> {
        let mut waiting = false;
        loop {
            if let Some(held) = self.try_lease(name).await? {
                return Ok(held);
            }
            if !std::mem::replace(&mut waiting, true) {
                self.tell(Event::Notice(&format!("waiting for another unstale to finish with {name}")));
            }
            tokio::time::sleep(RETRY).await;
        }
    }
}

/// The name of the lease that one of the helpers in a source's round takes.
pub fn of_helper(source: &str, number: usize) -> String {
    format!("helper {number} of {source}")
}

/// The name of the lease that a full pass over a source takes.
pub fn of_source(name: &str) -> String {
    format!("source {name}")
}
