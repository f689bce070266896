//! Advisory locks that last until they are dropped or their process dies, held by one thread on one connection.
//!
//! A restart of the server frees all locks. The thread then takes back those that it held, and gives other processes
//! time to do the same before it asks for any new one.

use std::collections::HashSet;
use std::sync::OnceLock;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use unstale_postgres::Server;

use super::session::Session;
use crate::driver::{Lock, Row, values};
use crate::{Error, Result};

/// How often the connection is tested while it holds a lock.
const HEARTBEAT: Duration = Duration::from_millis(400);
/// After a lost connection, the wait before a new lock is taken. It spans several heartbeats, so that other processes
/// can take their locks back first.
const GRACE: Duration = Duration::from_secs(2);
/// Dropping a lock waits at most this long for the server to free it, so the lock is usually free when the drop
/// returns.
const RELEASE: Duration = Duration::from_millis(500);

enum Request {
    Take(i64, Sender<Result<bool>>),
    Free(i64, Sender<()>),
}

pub struct Locks {
    server: Server,
    keeper: OnceLock<Sender<Request>>,
}

struct Held {
    key: i64,
    keeper: Sender<Request>,
}

impl Locks {
    pub fn new(server: Server) -> Self {
        Self { server, keeper: OnceLock::new() }
    }

    pub fn take(&self, key: i64) -> Result<Option<Lock>> {
        let keeper = self.keeper.get_or_init(|| {
            let (server, (keeper, requests)) = (self.server.clone(), mpsc::channel());
            std::thread::spawn(move || {
                Keeper { server, session: None, held: HashSet::new(), lost: false }.run(requests)
            });
            keeper
        });
        let (answer, answered) = mpsc::channel();
        let _ = keeper.send(Request::Take(key, answer));
        let taken =
            answered.recv().map_err(|_| Error::Failed("the thread that holds its locks has ended".into()))??;
        Ok(taken.then(|| Box::new(Held { key, keeper: keeper.clone() }) as Lock))
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let (answer, answered) = mpsc::channel();
        let _ = self.keeper.send(Request::Free(self.key, answer));
        let _ = answered.recv_timeout(RELEASE);
    }
}

struct Keeper {
    server: Server,
    session: Option<Session>,
    held: HashSet<i64>,
    /// True if the connection broke and this thread has not waited out `GRACE` since.
    lost: bool,
}

impl Keeper {
    fn run(mut self, requests: Receiver<Request>) {
        loop {
            match requests.recv_timeout(HEARTBEAT) {
                Ok(Request::Take(key, answer)) => drop(answer.send(self.take(key))),
                Ok(Request::Free(key, answer)) => {
                    self.held.remove(&key);
                    // If this fails the connection closes, which frees the lock as well.
                    if self.session.is_some() {
                        let _ = self.ask("SELECT pg_advisory_unlock(?1)", key);
                    }
                    let _ = answer.send(());
                }
                Err(RecvTimeoutError::Timeout) if self.held.is_empty() => {}
                Err(RecvTimeoutError::Timeout) => drop(self.connect().and_then(|()| self.ask("SELECT ?1", 0))),
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn take(&mut self, key: i64) -> Result<bool> {
        self.connect()?;
        if std::mem::take(&mut self.lost) {
            std::thread::sleep(GRACE);
        }
        // `held` is checked first, because the server would grant a session the same lock twice.
        Ok(!self.held.contains(&key) && self.ask("SELECT pg_try_advisory_lock(?1)", key)? && self.held.insert(key))
    }

    /// Connects if there is no session, and tries to take each held lock again. A lock that another process took
    /// meanwhile is ignored here: its lease has a new epoch, so this process's next commit under it is refused.
    fn connect(&mut self) -> Result<()> {
        if self.session.is_none() {
            self.session = Some(Session::connect(&self.server)?);
            for key in self.held.clone() {
                self.ask("SELECT pg_try_advisory_lock(?1)", key)?;
            }
        }
        Ok(())
    }

    fn ask(&mut self, sql: &str, key: i64) -> Result<bool> {
        let Some(mut session) = self.session.take() else { return Ok(false) };
        let rows = session.queries(sql, &[values![key].to_vec()]).inspect_err(|_| self.lost = true)?;
        self.session = Some(session);
        rows.iter().flatten().next().map_or(Ok(false), |row| Row(row).get(0))
    }
}
