//! The process's one Tokio runtime, and the refusal to use it after a fork.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use tokio::runtime::Runtime;
use unstale::{Error, ErrorKind};

const FORKED: &str = "this process was forked from one that had already used unstale, whose threads a fork does not copy\n\
    Open the index only after the fork, or use multiprocessing's \"spawn\" method, or a Client";

/// The id of the process that started the runtime, or 0.
static OWNER: AtomicU32 = AtomicU32::new(0);
static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();

/// Returns the runtime. The first call starts it and the log, so a process that has only imported the module may fork.
pub fn get() -> Result<&'static Runtime, Error> {
    let _ = OWNER.compare_exchange(0, std::process::id(), Ordering::Relaxed, Ordering::Relaxed);
    if OWNER.load(Ordering::Relaxed) != std::process::id() {
        return Err(Error::new(ErrorKind::Usage, FORKED));
    }
    let started = RUNTIME.get_or_init(|| {
        crate::log::start();
        tokio::runtime::Builder::new_multi_thread().thread_name("unstale").enable_all().build()
    });
    started.as_ref().map_err(|error| Error::new(ErrorKind::Failed, format!("cannot start a thread: {error}")))
}

/// Drops a value that holds an index. A forked child leaks it instead, since closing the store or freeing a lease there
/// would take them from the parent.
pub fn release(value: Box<dyn Send + '_>) {
    match get() {
        Ok(runtime) => {
            let _context = runtime.enter();
            drop(value);
        }
        Err(_) => std::mem::forget(value),
    }
}
