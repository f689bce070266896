//! Reads an SQLite store that this process may not write to, and creates no file beside it.
//!
//! SQLite isolates a reader from writers through the write-ahead log and its index, which only a writer can create.
//! While either file is missing there is no writer, so the database is read directly. A writer that starts must create
//! both before it changes anything, and this reader's shared lock keeps it from deleting them again. So a row that was
//! read directly is valid if one of the two files is still missing afterwards.

use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, ffi};

use super::sqlite::{BUSY_TIMEOUT, configure};
use crate::{Error, Result, locked};

/// The pause between attempts to take the shared lock. A closing writer blocks that only while it empties the log.
const LOCK_RETRY: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// The log and its index are there, so SQLite itself keeps this reader apart from writers.
    Shared,
    /// There is no log, so the file holds everything.
    FileOnly,
    /// There is a log without its index, as in a copy of a killed writer's store. The index is built in memory.
    PrivateIndex,
}

pub struct ReadOnly {
    file: PathBuf,
    /// Connections stay open as long as the store does. Closing one that bypasses SQLite's locking would release every
    /// POSIX lock that this process has on the file.
    idle: Mutex<Vec<(Mode, Connection)>>,
    _lock: Mutex<Connection>,
}

impl ReadOnly {
    pub fn open(file: &Path) -> Result<Self> {
        // SQLite keeps the log beside the real file, and not beside a link to it.
        let file = file.canonicalize()?;
        let lock = connect(&file, Mode::FileOnly)?;
        take_shared_lock(&lock)?;
        Ok(Self { file, idle: Mutex::default(), _lock: Mutex::new(lock) })
    }

    pub fn take(&self) -> Result<(Mode, Connection)> {
        let mode = self.mode();
        let mut idle = locked(&self.idle);
        match idle.iter().position(|(other, _)| *other == mode) {
            Some(place) => Ok(idle.swap_remove(place)),
            None => Ok((mode, connect(&self.file, mode)?)),
        }
    }

    pub fn give_back(&self, mode: Mode, connection: Connection) {
        // This fails only where the transaction has ended already.
        let _ = connection.execute_batch("ROLLBACK");
        locked(&self.idle).push((mode, connection));
    }

    /// Fails if what was read in this mode may have been changed by a writer meanwhile.
    pub fn confirm(&self, mode: Mode) -> Result<()> {
        if mode != Mode::Shared && self.mode() == Mode::Shared { Err(Error::WriterStarted) } else { Ok(()) }
    }

    fn mode(&self) -> Mode {
        let has = |suffix: &str| {
            let mut name = self.file.clone().into_os_string();
            name.push(suffix);
            Path::new(&name).exists()
        };
        if !has("-wal") {
            Mode::FileOnly
        } else if has("-shm") {
            Mode::Shared
        } else {
            Mode::PrivateIndex
        }
    }
}

fn connect(file: &Path, mode: Mode) -> Result<Connection> {
    let (parameters, pragmas) = match mode {
        Mode::Shared => ("readonly_shm=1", ""),
        Mode::FileOnly => ("immutable=1", ""),
        Mode::PrivateIndex if cfg!(windows) => ("vfs=win32-none", "PRAGMA locking_mode = EXCLUSIVE"),
        Mode::PrivateIndex => ("vfs=unix-none", "PRAGMA locking_mode = EXCLUSIVE"),
    };
    let path = percent_encode(file.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(format!("file:{path}?{parameters}"), flags)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    configure(connection, pragmas)
}

/// Takes SQLite's shared file lock until the connection closes, as an ordinary connection does. Other processes can
/// still write, but cannot delete the write-ahead log.
fn take_shared_lock(connection: &Connection) -> Result<()> {
    let mut file: *mut ffi::sqlite3_file = std::ptr::null_mut();
    let slot = (&raw mut file).cast::<c_void>();
    // SAFETY: the connection is open, and this request writes one pointer to `slot`. The file that it points to, with
    // its table of methods, lives as long as the connection.
    let lock = unsafe {
        ffi::sqlite3_file_control(connection.handle(), c"main".as_ptr(), ffi::SQLITE_FCNTL_FILE_POINTER, slot);
        file.as_ref().and_then(|file| file.pMethods.as_ref()).and_then(|methods| methods.xLock)
    };
    let lock = lock.ok_or_else(|| Error::Failed("SQLite cannot lock the store's file".into()))?;
    let began = Instant::now();
    loop {
        // SAFETY: `lock` is this file's own method, and no other thread uses the connection.
        match unsafe { lock(file, ffi::SQLITE_LOCK_SHARED) } {
            ffi::SQLITE_OK => return Ok(()),
            ffi::SQLITE_BUSY if began.elapsed() < BUSY_TIMEOUT => std::thread::sleep(LOCK_RETRY),
            code => return Err(rusqlite::Error::SqliteFailure(ffi::Error::new(code), None).into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count(connection: &Connection) -> i64 {
        connection.query_row("SELECT count(*) FROM numbers", [], |row| row.get(0)).unwrap()
    }

    #[test]
    fn a_writer_that_came_and_went_during_a_read_is_noticed() {
        let folder = tempfile::Builder::new().prefix("odd ?#% name").tempdir().unwrap();
        let file = folder.path().join("store.sqlite");
        let write = |sql: &str| Connection::open(&file).unwrap().execute_batch(sql).unwrap();
        write("PRAGMA journal_mode = WAL; CREATE TABLE numbers (n); INSERT INTO numbers VALUES (1)");

        let pool = ReadOnly::open(&file).unwrap();
        let (mode, connection) = pool.take().unwrap();
        assert_eq!(count(&connection), 1);
        assert!(pool.confirm(mode).is_ok());
        write("INSERT INTO numbers VALUES (2); PRAGMA wal_checkpoint(TRUNCATE)");
        assert!(matches!(pool.confirm(mode), Err(Error::WriterStarted)));
        pool.give_back(mode, connection);

        let (mode, connection) = pool.take().unwrap();
        assert_eq!(count(&connection), 2);
        assert!(pool.confirm(mode).is_ok());
    }
}
