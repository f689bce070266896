//! Keeps the connections of a process within its limit of open files, however many hosts it asks.

use std::collections::HashMap;
use std::io;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::{Semaphore, SemaphorePermit};
use url::{Position, Url};

/// An idle connection is closed after this long, or at worst after twice as long.
pub const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// The usual limit of open files. At most four times this is assumed, since more connections would gain nothing.
const USUAL_OPEN_FILES: usize = 1024;

/// Requests under way may take a quarter of the files, and idle connections an eighth. The rest is left for name
/// lookups, connections that are still closing, the store and a server's clients.
static ACTIVE: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new((usable_files() / 4).max(1)));
static MAX_KEPT: LazyLock<usize> = LazyLock::new(|| usable_files() / 8);

/// Counts the connections that are kept alive for each origin, since the HTTP client has no limit across hosts.
#[derive(Default)]
pub struct Connections(Mutex<HashMap<String, Kept>>);

struct Kept {
    open: usize,
    in_use: usize,
    last_used: Instant,
}

/// The right to use one connection, until it is dropped.
pub struct Slot<'a> {
    connections: &'a Connections,
    kept_for: Option<&'a str>,
    _active: Option<SemaphorePermit<'static>>,
}

impl Connections {
    /// Waits until one more request may be under way.
    pub async fn slot<'a>(&'a self, url: &'a Url) -> Slot<'a> {
        let active = ACTIVE.acquire().await.ok();
        let origin = &url[..Position::BeforePath];
        Slot { connections: self, kept_for: self.keep(origin).then_some(origin), _active: active }
    }

    /// Takes one of the origin's kept connections, or room for a new one. Returns false if there is neither.
    fn keep(&self, origin: &str) -> bool {
        let mut origins = self.origins();
        origins.retain(|_, kept| kept.in_use > 0 || kept.last_used.elapsed() < 2 * IDLE_TIMEOUT);
        let has_idle = origins.get(origin).is_some_and(|kept| kept.in_use < kept.open);
        if !has_idle && origins.values().map(|kept| kept.open).sum::<usize>() >= *MAX_KEPT {
            return false;
        }
        let kept = origins.entry(origin.to_owned()).or_insert(Kept { open: 0, in_use: 0, last_used: Instant::now() });
        kept.in_use += 1;
        kept.open = kept.open.max(kept.in_use);
        true
    }

    fn origins(&self) -> MutexGuard<'_, HashMap<String, Kept>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Slot<'_> {
    /// Whether the connection may stay open after its reply.
    pub fn keeps_alive(&self) -> bool {
        self.kept_for.is_some()
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let Some(origin) = self.kept_for else { return };
        if let Some(kept) = self.connections.origins().get_mut(origin) {
            kept.in_use -= 1;
            kept.last_used = Instant::now();
        }
    }
}

fn usable_files() -> usize {
    open_file_limit().unwrap_or(USUAL_OPEN_FILES).min(4 * USUAL_OPEN_FILES)
}

/// Returns how many files this process may have open, or `None` if the system does not say.
#[cfg(unix)]
pub fn open_file_limit() -> Option<usize> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the call writes only to `limit`.
    let is_known = unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limit) } == 0;
    is_known.then(|| usize::try_from(limit.rlim_cur).unwrap_or(usize::MAX))
}

#[cfg(not(unix))]
pub fn open_file_limit() -> Option<usize> {
    None
}

/// Whether the error says that this process, or the system, can open no more files.
pub fn is_file_shortage(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE))
}

/// Whether no file can be opened now. It tries to open a pipe, because the error of a name lookup or of the browser
/// does not reveal a shortage of files.
pub fn is_out_of_files() -> bool {
    io::pipe().is_err_and(|error| is_file_shortage(&error))
}
