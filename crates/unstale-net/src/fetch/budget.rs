//! Bounds the bytes of the bodies that are in memory at once.
//!
//! Nothing waits for bytes while it holds any, or while it holds a connection, so there can be no deadlock. A download
//! that finds no room is given up, and its caller waits for room and asks again.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::MAX_BODY;

/// A body's first bytes are not counted, so that ordinary pages never wait behind large files.
pub const UNCOUNTED: usize = 1 << 20;

pub struct BodyBudget(Arc<Semaphore>);

/// Holds the part of the memory budget that one response body uses. That is given back when the last clone is dropped.
#[derive(Clone)]
pub struct Reservation {
    budget: Arc<Semaphore>,
    held: Arc<Mutex<Option<OwnedSemaphorePermit>>>,
}

impl Default for BodyBudget {
    /// The budget has room for two of the largest bodies, so that one can arrive while another is read.
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(2 * MAX_BODY)))
    }
}

impl BodyBudget {
    /// Returns a reservation that holds nothing yet.
    pub fn reservation(&self) -> Reservation {
        Reservation { budget: self.0.clone(), held: Arc::default() }
    }
}

impl Reservation {
    /// Gives back what is held, and then waits until there is room for a body of `length` bytes.
    pub async fn wait_for(&self, length: usize) {
        *self.held() = None;
        let permit = self.budget.clone().acquire_many_owned(counted(length) as u32).await;
        *self.held() = permit.ok();
    }

    /// Makes room for a body of `length` bytes. Returns false if there is none now.
    pub(super) fn try_grow(&self, length: usize) -> bool {
        let mut held = self.held();
        let lacking = counted(length).saturating_sub(held.as_ref().map_or(0, OwnedSemaphorePermit::num_permits));
        if lacking == 0 {
            return true;
        }
        let Ok(mut more) = self.budget.clone().try_acquire_many_owned(lacking as u32) else { return false };
        if let Some(before) = held.take() {
            more.merge(before);
        }
        *held = Some(more);
        true
    }

    /// Gives back all but the room for a body of `length` bytes.
    pub(super) fn shrink(&self, length: usize) {
        if let Some(held) = self.held().as_mut() {
            drop(held.split(held.num_permits().saturating_sub(counted(length))));
        }
    }

    fn held(&self) -> MutexGuard<'_, Option<OwnedSemaphorePermit>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn counted(length: usize) -> usize {
    length.min(MAX_BODY).saturating_sub(UNCOUNTED)
}
