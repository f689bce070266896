//! What one Python `Index` holds between its calls.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use unstale::{CancellationToken, Error, ErrorKind, Index, Redactor};

use crate::call::Call;
use crate::events::Events;
use crate::{log, runtime};

/// The place for an index, which the call `open` fills. Calls that need no index, such as `audit`, leave it empty.
#[pyclass(frozen, module = "unstale._native")]
pub struct Session(Arc<Shared>);

/// The part of a session that its calls share.
#[derive(Default)]
pub struct Shared {
    index: Mutex<Option<Index>>,
    /// Ends the calls that are running when the index is closed.
    closing: CancellationToken,
    /// The log hides this index's secrets for as long as this is held.
    redactor: Mutex<Option<Arc<Redactor>>>,
    pub events: Arc<Events>,
}

impl Shared {
    pub fn adopt(&self, index: &Index) {
        *locked(&self.redactor) = Some(log::hide_secrets_of(index));
        index.observe(self.events.observer());
        *locked(&self.index) = Some(index.cancelled_by(self.closing.clone()));
    }

    pub fn index(&self) -> Result<Index, Error> {
        locked(&self.index).clone().ok_or_else(|| Error::new(ErrorKind::Usage, "the index is closed; open it again"))
    }

    /// Ends the running calls and the browser. The store closes once those calls have seen it.
    pub async fn close(&self) {
        self.closing.cancel();
        let index = locked(&self.index).take();
        if let Some(index) = index {
            index.close().await;
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let index = self.index.get_mut().unwrap_or_else(PoisonError::into_inner).take();
        if let Some(index) = index {
            runtime::release(Box::new(index));
        }
    }
}

#[pymethods]
impl Session {
    #[new]
    fn new() -> Self {
        Self(Arc::default())
    }

    /// Returns a call of `method`, which does nothing until it is advanced. `arguments` is a JSON object.
    fn start(&self, method: String, arguments: String, body: &[u8]) -> Call {
        Call::new(self.0.clone(), method, arguments, body.to_vec())
    }

    /// Makes calls report the index's events from now on.
    fn observe(&self) {
        self.0.events.enable();
    }
}

/// Locks a mutex whose value no panic can leave half changed.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
