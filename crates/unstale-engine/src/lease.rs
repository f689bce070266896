//! A lease that is renewed for as long as it is held.

use std::time::Duration;

use tokio::task::JoinHandle;
use unstale_store::{Fence, Lease};

use crate::{Engine, Event, Result, now};

/// How long a frozen process keeps others from its work.
const TERM: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_millis(200);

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

impl Engine {
    /// `None` while another process does this work.
    pub(crate) async fn try_lease(&self, name: &str) -> Result<Option<Held>> {
        let Some(lease) = self.store.lease(name, now() + TERM, now()).await? else { return Ok(None) };
        let (store, fence) = (self.store.clone(), lease.fence.clone());
        let renewal = tokio::spawn(async move {
            loop {
                tokio::time::sleep(TERM / 4).await;
                // A lost lease shows when the next commit is refused.
                let _ = store.renew(&fence, now() + TERM).await;
            }
        });
        Ok(Some(Held { lease, renewal }))
    }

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

/// The name of the lease that a full pass over a source takes.
pub fn of_source(name: &str) -> String {
    format!("source {name}")
}
