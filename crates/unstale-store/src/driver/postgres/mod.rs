//! PostgreSQL: transactions over a few connections, kept in order by advisory locks.
//!
//! A transaction that a lost connection cut short ends in [`Error::Unreachable`] only if it did not commit, so it is
//! always safe to run again.

mod lock_keys;
mod locks;
mod session;
mod wire;

use std::cell::RefCell;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use unstale_postgres::Server;

use self::locks::Locks;
use self::session::Session;
use super::{Access, Backend, Db, Dialect, Lock, LockMode, Row, Transaction, Value, values};
use crate::{Error, Result, retry_while_unreachable};

/// The sizes of the two pools. With one connection for locks, a process has at most 8.
const WRITER_SESSIONS: usize = 2;
const SHARED_SESSIONS: usize = 5;
/// How long the first connection is retried. A worker may start while the server restarts, but a person who mistyped a
/// port should hear of it soon.
const FIRST_CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// These timeouts make the server end a writer that has stalled, which frees its locks and rolls it back.
const SET_TIMEOUTS: &str = "SELECT set_config('idle_in_transaction_session_timeout', '10s', true),
    set_config('tcp_user_timeout', '30s', true)";
/// The lock under which a concurrent transaction runs its last statements and commits.
const COMMIT_ORDER: &str = "commit order";

/// Creates the schema and the `receipts` table. That holds the serial number of each connection's last commit, which
/// shows whether a commit took place if its answer was lost.
const PREPARE: &str = "CREATE SCHEMA IF NOT EXISTS unstale;
    CREATE TABLE IF NOT EXISTS unstale.receipts (
        session BIGINT PRIMARY KEY, serial BIGINT NOT NULL, at TIMESTAMPTZ NOT NULL DEFAULT now())";

pub struct Postgres {
    server: Server,
    writer: Pool,
    shared: Pool,
    locks: Locks,
}

impl Postgres {
    pub fn open(url: &str) -> Result<Self> {
        let server = Server::parse(url).map_err(|error| Error::Address(error.to_string()))?;
        let began = Instant::now();
        let session = loop {
            match Session::connect_first(&server) {
                Err(Error::Unreachable(_)) if began.elapsed() < FIRST_CONNECT_TIMEOUT => {
                    std::thread::sleep(crate::transaction::PAUSE)
                }
                connected => break connected?,
            }
        };
        let (locks, shared) = (Locks::new(server.clone()), Pool::new(SHARED_SESSIONS, Some(session)));
        let postgres = Self { server, writer: Pool::new(WRITER_SESSIONS, None), shared, locks };
        retry_while_unreachable(|| postgres.prepare())?;
        Ok(postgres)
    }

    /// Makes the schema that holds the store's tables, apart from any others in the database.
    fn prepare(&self) -> Result<()> {
        let look = self.begin(&Access::Read)?;
        let encoding: Option<String> = Db(&*look).value("SELECT current_setting('server_encoding')", &[])?;
        let prepared = look.has_table("receipts")?;
        look.commit()?;
        if let Some(other) = encoding.filter(|name| name != "UTF8") {
            let name = self.server.name();
            return Err(Error::Address(format!("{name} has the encoding {other}; create it with ENCODING 'UTF8'")));
        }
        if prepared {
            return Ok(());
        }
        let make = self.begin(&Access::Write)?;
        make.script("CREATE EXTENSION IF NOT EXISTS vector SCHEMA public").map_err(|error| match error {
            Error::Failed(cause) => Error::Failed(format!(
                "{cause}\nInstall pgvector on the server, and have a superuser run `CREATE EXTENSION vector` in {}",
                self.server.name()
            )),
            error => error,
        })?;
        make.script(PREPARE)?;
        make.commit()
    }

    fn start(&self, access: &Access) -> Result<Open<'_>> {
        let (seat, idle) = match access {
            Access::Write | Access::Concurrent => self.writer.seat(),
            Access::Read | Access::Apart(_) => self.shared.seat(),
        };
        let mut session = idle.map_or_else(|| Session::connect(&self.server), Ok)?;
        if let Some(key) = lock_keys::of_transaction(access) {
            // Each statement sees what was committed before it, so those after the lock see the last writer's work.
            session.send("BEGIN ISOLATION LEVEL READ COMMITTED", &[])?;
            session.send(SET_TIMEOUTS, &[])?;
            let mode = if *access == Access::Concurrent { LockMode::Shared } else { LockMode::Exclusive };
            session.send(take_lock(mode), values![key])?;
        } else {
            session.send("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", &[])?;
        }
        Ok(Open { postgres: self, access: access.clone(), session: RefCell::new(session), seat })
    }

    /// Finds out whether a commit whose answer was lost took place. It first takes that transaction's lock, which is
    /// free only once the transaction has committed or rolled back.
    fn took_place(&self, access: &Access, session: i64, serial: i64) -> Result<bool> {
        let look = self.start(if *access == Access::Concurrent { &Access::Write } else { access })?;
        let last = Db(&look).value("SELECT serial FROM receipts WHERE session = ?1", values![session])?;
        Box::new(look).end()?;
        Ok(last == Some(serial))
    }
}

fn take_lock(mode: LockMode) -> &'static str {
    match mode {
        LockMode::Shared => "SELECT pg_advisory_xact_lock_shared(?1)",
        LockMode::Exclusive => "SELECT pg_advisory_xact_lock(?1)",
    }
}

impl Backend for Postgres {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    fn begin(&self, access: &Access) -> Result<Box<dyn Transaction + '_>> {
        Ok(Box::new(self.start(access)?))
    }

    fn try_lock(&self, name: &str) -> Result<Option<Lock>> {
        self.locks.take(lock_keys::of_process(name))
    }
}

/// A pool of connections. `free` holds how many more may be in use at once, and the idle sessions.
struct Pool {
    free: Mutex<(usize, Vec<Session>)>,
    freed: Condvar,
}

struct Seat<'a>(&'a Pool);

impl Pool {
    fn new(seats: usize, idle: Option<Session>) -> Self {
        Self { free: Mutex::new((seats, idle.into_iter().collect())), freed: Condvar::new() }
    }

    fn free(&self) -> MutexGuard<'_, (usize, Vec<Session>)> {
        crate::locked(&self.free)
    }

    fn seat(&self) -> (Seat<'_>, Option<Session>) {
        let free = self.freed.wait_while(self.free(), |(seats, _)| *seats == 0);
        let (seats, idle) = &mut *free.unwrap_or_else(PoisonError::into_inner);
        *seats -= 1;
        (Seat(self), idle.pop())
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.0.free().0 += 1;
        self.0.freed.notify_one();
    }
}

/// An open transaction. If it is dropped without a commit, its connection closes, which rolls it back.
struct Open<'a> {
    postgres: &'a Postgres,
    access: Access,
    session: RefCell<Session>,
    seat: Seat<'a>,
}

impl Open<'_> {
    fn end(self: Box<Self>) -> Result<()> {
        let mut session = self.session.into_inner();
        session.execute("COMMIT", &[])?;
        self.seat.0.free().1.push(session);
        Ok(())
    }
}

impl Transaction for Open<'_> {
    fn dialect(&self) -> Dialect {
        Dialect::Postgres
    }

    fn script(&self, sql: &str) -> Result<()> {
        self.session.borrow_mut().script(sql)
    }

    fn execute(&self, sql: &str, values: &[Value]) -> Result<usize> {
        self.session.borrow_mut().execute(sql, values)
    }

    fn send(&self, sql: &str, values: &[Value]) -> Result<()> {
        self.session.borrow_mut().send(sql, values)
    }

    fn execute_for(&self, sql: &str, lists: &[Vec<Value>]) -> Result<Vec<usize>> {
        self.session.borrow_mut().execute_for(sql, lists)
    }

    fn is_concurrent(&self) -> bool {
        self.access == Access::Concurrent
    }

    fn lock(&self, name: &str, mode: LockMode) -> Result<()> {
        if self.is_concurrent() {
            self.send(take_lock(mode), values![lock_keys::within_transaction(name)])
        } else {
            Ok(())
        }
    }

    fn send_last(&self, sql: &str, values: &[Value]) -> Result<()> {
        if self.is_concurrent() { self.session.borrow_mut().keep(sql, values) } else { self.send(sql, values) }
    }

    fn query(&self, sql: &str, values: &[Value], each: &mut dyn FnMut(Row) -> Result<()>) -> Result<()> {
        self.queries(sql, &[values.to_vec()], &mut |_, row| each(row))
    }

    fn queries(&self, sql: &str, lists: &[Vec<Value>], each: &mut dyn FnMut(usize, Row) -> Result<()>) -> Result<()> {
        let answers = self.session.borrow_mut().queries(sql, lists)?;
        answers.iter().enumerate().try_for_each(|(list, rows)| rows.iter().try_for_each(|row| each(list, Row(row))))
    }

    fn stream(&self, sql: &str, values: &[Value], each: &mut dyn FnMut(Row) -> Result<()>) -> Result<()> {
        self.session.borrow_mut().stream(sql, values, |row| each(Row(row)))
    }

    fn has_table(&self, name: &str) -> Result<bool> {
        let sql = "SELECT count(*) FROM pg_tables WHERE schemaname = 'unstale' AND tablename = ?1::name";
        Ok(Db(self).count(sql, values![name])? > 0)
    }

    /// Reports nothing, since checking the server's files is left to its administrator.
    fn damage(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn commit(self: Box<Self>) -> Result<()> {
        if self.access == Access::Read {
            return self.end();
        }
        let (postgres, access) = (self.postgres, self.access.clone());
        let (session, serial) = self.session.borrow_mut().next_commit();
        if serial == 1 && !matches!(access, Access::Apart(_)) {
            let sql = "DELETE FROM receipts WHERE session IN
                (SELECT session FROM receipts WHERE at < now() - interval '30 days' FOR UPDATE SKIP LOCKED)";
            self.send(sql, &[])?;
        }
        let sql = "INSERT INTO receipts (session, serial) VALUES (?1, ?2)
            ON CONFLICT (session) DO UPDATE SET serial = ?2, at = now()";
        self.send(sql, values![session, serial])?;
        // The lock, the kept statements and the commit travel together, so the lock is held for no round trip.
        if self.session.borrow().has_kept() {
            self.lock(COMMIT_ORDER, LockMode::Exclusive)?;
            self.session.borrow_mut().send_kept();
        }
        match self.end() {
            Err(Error::Unreachable(cause)) => {
                match retry_while_unreachable(|| postgres.took_place(&access, session, serial)) {
                    Ok(true) => Ok(()),
                    Ok(false) => Err(Error::Unreachable(cause)),
                    Err(_) => Err(Error::Failed(format!(
                        "{cause}\nIts last write is stored whole or not at all. Run the command again once it is back"
                    ))),
                }
            }
            ended => ended,
        }
    }
}
