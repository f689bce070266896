//! SQLite in WAL mode: one connection that writes, and as many readers as are needed.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, ToSql, params_from_iter};
use xxhash_rust::xxh3::xxh3_64;

use super::{Access, Backend, Columns, Dialect, Lock, Row, Transaction, Value};
use crate::{Error, Result, locked};

const FILE: &str = "store.sqlite";
/// Another process may be pruning a large store.
const PATIENCE: Duration = Duration::from_secs(300);
const IDLE_READERS: usize = 8;
/// It holds the upper levels of every index, and the pages that an ordinary commit changes.
const LEAST_CACHE: usize = 6 << 20;
/// Indexes by hash are about this part of the file, and every commit reaches all over them, so the cache grows with it.
const HASHED_ONE_IN: usize = 16;
const MOST_STANDING_CACHE: usize = 24 << 20;
const PAGE_BYTES: usize = 8192;
/// A commit may be lost to a power cut, which costs only work, but the file is never torn.
const WRITER: &str = "PRAGMA synchronous = NORMAL;  PRAGMA wal_autocheckpoint = 4096;
    PRAGMA journal_size_limit = 67108864";

pub struct Sqlite {
    folder: PathBuf,
    writer: Mutex<Option<Connection>>,
    readers: Mutex<Vec<Connection>>,
}

impl Sqlite {
    pub fn exists(folder: &Path) -> bool {
        folder.join(FILE).exists()
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let sqlite = Self { folder: folder.to_owned(), writer: Mutex::default(), readers: Mutex::default() };
        if !folder.join(FILE).exists() {
            sqlite.create().map_err(|error| match error {
                Error::Failed(cause) => Error::Failed(format!("cannot create {}: {cause}", folder.display())),
                error => error,
            })?;
        }
        Ok(sqlite)
    }

    /// The file appears only once it is in WAL mode, since two processes cannot both make that switch.
    fn create(&self) -> Result<()> {
        fs::create_dir_all(&self.folder)?;
        fs::write(self.folder.join(".gitignore"), "*\n")?;
        let lock = self.lock_file("create")?;
        lock.lock()?;
        if !self.folder.join(FILE).exists() {
            let draft = self.folder.join("new.sqlite");
            Connection::open(&draft)?
                .execute_batch(&format!("PRAGMA page_size = {PAGE_BYTES}; PRAGMA journal_mode = WAL"))?;
            fs::rename(draft, self.folder.join(FILE))?;
        }
        Ok(())
    }

    fn connect(&self, pragmas: &str) -> Result<Connection> {
        let connection = Connection::open(self.folder.join(FILE))?;
        connection.busy_timeout(PATIENCE)?;
        connection.set_prepared_statement_cache_capacity(128);
        connection.execute_batch(pragmas)?;
        Ok(connection)
    }

    fn lock_file(&self, name: &str) -> Result<File> {
        let folder = self.folder.join("locks");
        fs::create_dir_all(&folder)?;
        Ok(File::options().create(true).append(true).open(folder.join(format!("{:016x}", xxh3_64(name.as_bytes()))))?)
    }
}

impl Backend for Sqlite {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn begin(&self, access: &Access) -> Result<Box<dyn Transaction + '_>> {
        let writes = *access != Access::Read;
        let (idle, home) = if writes {
            let mut slot = locked(&self.writer);
            (slot.take(), Home::Writer(slot))
        } else {
            (locked(&self.readers).pop(), Home::Readers(&self.readers))
        };
        let connection = idle.map_or_else(|| self.connect(if writes { WRITER } else { "" }), Ok)?;
        connection.prepare_cached(if writes { "BEGIN IMMEDIATE" } else { "BEGIN" })?.execute([])?;
        Ok(Box::new(Open { connection, home }))
    }

    fn try_lock(&self, name: &str) -> Result<Option<Lock>> {
        let file = self.lock_file(name)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Box::new(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }
}

/// Dropped without a commit, its connection closes, which rolls back.
struct Open<'a> {
    connection: Connection,
    home: Home<'a>,
}

enum Home<'a> {
    Writer(MutexGuard<'a, Option<Connection>>),
    Readers(&'a Mutex<Vec<Connection>>),
}

impl Transaction for Open<'_> {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn script(&self, sql: &str) -> Result<()> {
        Ok(self.connection.execute_batch(sql)?)
    }

    fn execute(&self, sql: &str, values: &[Value]) -> Result<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(params_from_iter(values))?)
    }

    fn query(&self, sql: &str, values: &[Value], each: &mut dyn FnMut(Row) -> Result<()>) -> Result<()> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let mut rows = statement.query(params_from_iter(values))?;
        while let Some(row) = rows.next()? {
            each(Row(row))?;
        }
        Ok(())
    }

    fn make_room(&self, bytes: usize) -> Result<()> {
        let pages = super::Db(self).count("PRAGMA page_count", &[])?;
        let hashed = (pages * PAGE_BYTES / HASHED_ONE_IN).clamp(LEAST_CACHE, MOST_STANDING_CACHE);
        self.script(&format!("PRAGMA cache_size = -{}", bytes.max(hashed) >> 10))
    }

    fn has_table(&self, name: &str) -> Result<bool> {
        Ok(self.connection.prepare("SELECT 1 FROM sqlite_schema WHERE name = ?1")?.exists([name])?)
    }

    fn damage(&self) -> Result<Vec<String>> {
        // FTS5's check trusts what this connection last knew of the index. A query makes it look again.
        let _ = self.query("SELECT rowid FROM terms WHERE terms MATCH 'a' LIMIT 1", &[], &mut |_| Ok(()));
        let mut found = super::Db(self).all("PRAGMA integrity_check(10)", &[], |row| row.get::<String>(0))?;
        found.retain(|line| line != "ok");
        Ok(found)
    }

    fn commit(self: Box<Self>) -> Result<()> {
        let Self { connection, home } = *self;
        connection.prepare_cached("COMMIT")?.execute([])?;
        match home {
            Home::Writer(mut slot) => *slot = Some(connection),
            Home::Readers(readers) => {
                let mut readers = locked(readers);
                if readers.len() < IDLE_READERS {
                    readers.push(connection);
                }
            }
        }
        Ok(())
    }
}

impl Columns for rusqlite::Row<'_> {
    fn count(&self) -> usize {
        self.as_ref().column_count()
    }

    fn value(&self, index: usize) -> Result<Value<'_>> {
        Ok(match self.get_ref(index)? {
            ValueRef::Null => Value::Null,
            ValueRef::Integer(number) => Value::Integer(number),
            ValueRef::Real(number) => Value::Real(number),
            ValueRef::Text(text) => Value::Text(str::from_utf8(text).map_err(|e| Error::Damaged(e.to_string()))?),
            ValueRef::Blob(bytes) => Value::Blob(bytes),
        })
    }
}

impl ToSql for Value<'_> {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        match *self {
            Value::Null => ValueRef::Null,
            Value::Integer(number) => ValueRef::Integer(number),
            Value::Real(number) => ValueRef::Real(number),
            Value::Text(text) => ValueRef::Text(text.as_bytes()),
            Value::Blob(bytes) => ValueRef::Blob(bytes),
        }
        .to_sql(parameter)
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => Self::Full,
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Damaged(error.to_string()),
            Some(ErrorCode::SystemIoFailure | ErrorCode::CannotOpen | ErrorCode::ReadOnly) => {
                Self::Failed(format!("{error}\nNothing was lost. Check that .unstale can be written, and has room"))
            }
            _ => Self::Failed(error.to_string()),
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::StorageFull { Self::Full } else { Self::Failed(error.to_string()) }
    }
}
