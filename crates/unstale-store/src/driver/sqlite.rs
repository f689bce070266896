//! SQLite in WAL mode: one connection that writes, and as many readers as are needed.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, MAIN_DB, ToSql, params_from_iter};
use xxhash_rust::xxh3::xxh3_64;

use super::read_only::{Mode, ReadOnly};
use super::{Access, Backend, Columns, Dialect, Lock, Row, Transaction, Value};
use crate::{Error, Result, locked};

const FILE: &str = "store.sqlite";
/// How long to wait for another process's lock. It is long because that process may be pruning a large store.
pub(super) const BUSY_TIMEOUT: Duration = Duration::from_secs(300);
const IDLE_READERS: usize = 8;
/// The smallest page cache, in bytes. It holds the upper levels of every index, and the pages that an ordinary commit
/// changes.
const LEAST_CACHE: usize = 6 << 20;
/// The cache grows to the file's size divided by this. Indexes keyed by hash take about that share of the file, and
/// every commit touches pages all over them.
const HASHED_ONE_IN: usize = 16;
const MOST_STANDING_CACHE: usize = 24 << 20;
const PAGE_BYTES: usize = 8192;
/// The writer's settings. With them a power cut may lose a commit, which costs only work, but never corrupts the file.
const WRITER: &str = "PRAGMA synchronous = NORMAL;  PRAGMA wal_autocheckpoint = 4096;
    PRAGMA journal_size_limit = 67108864";

pub struct Sqlite {
    folder: PathBuf,
    /// The database's file, or the URI of one in memory.
    file: PathBuf,
    /// This connection is never used. It keeps a database in memory from ending when the others are dropped.
    _kept_open: Mutex<Option<Connection>>,
    writer: Mutex<Option<Connection>>,
    readers: Mutex<Vec<Connection>>,
    /// This is set if the store cannot be written. All connections then come from it.
    read_only: Option<ReadOnly>,
}

impl Sqlite {
    pub fn exists(folder: &Path) -> bool {
        folder.join(FILE).exists()
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let mut sqlite = Self::unconnected(folder, folder.join(FILE));
        if !folder.join(FILE).exists() {
            sqlite.create().map_err(|error| match error {
                Error::Failed(cause) => Error::Failed(format!("cannot create {}: {cause}", folder.display())),
                error => error,
            })?;
        }
        match sqlite.connect_if_writable()? {
            Some(connection) => locked(&sqlite.readers).push(connection),
            None => sqlite.read_only = Some(ReadOnly::open(&folder.join(FILE))?),
        }
        Ok(sqlite)
    }

    /// Opens a database that all its connections share, and that ends with the last of them. It takes no locks by name.
    pub fn in_memory() -> Result<Self> {
        static OPENED: AtomicUsize = AtomicUsize::new(0);
        let uri = format!("file:/unstale-{}?vfs=memdb", OPENED.fetch_add(1, Ordering::Relaxed));
        let sqlite = Self::unconnected(Path::new(""), uri.into());
        Ok(Self { _kept_open: Mutex::new(Some(sqlite.connect("")?)), ..sqlite })
    }

    fn unconnected(folder: &Path, file: PathBuf) -> Self {
        Self {
            folder: folder.to_owned(),
            file,
            _kept_open: Mutex::default(),
            writer: Mutex::default(),
            readers: Mutex::default(),
            read_only: None,
        }
    }

    /// `None` if the file cannot be written, or its log cannot be created.
    fn connect_if_writable(&self) -> Result<Option<Connection>> {
        let connection = self.connect("")?;
        if connection.is_readonly(MAIN_DB)? {
            return Ok(None);
        }
        match connection.query_row("PRAGMA schema_version", [], |_| Ok(())) {
            Ok(()) => Ok(Some(connection)),
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::ReadOnly) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    fn require_writable(&self) -> Result<()> {
        if self.is_read_only() { Err(Error::ReadOnly(self.folder.clone())) } else { Ok(()) }
    }

    /// Creates the file under another name, and renames it once it is in WAL mode, since two processes cannot both make
    /// that switch.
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
        configure(Connection::open(&self.file)?, pragmas)
    }

    fn lock_file(&self, name: &str) -> Result<File> {
        let folder = self.folder.join("locks");
        fs::create_dir_all(&folder)?;
        Ok(File::options().create(true).append(true).open(folder.join(format!("{:016x}", xxh3_64(name.as_bytes()))))?)
    }
}

pub(super) fn configure(connection: Connection, pragmas: &str) -> Result<Connection> {
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(128);
    connection.execute_batch(pragmas)?;
    Ok(connection)
}

impl Backend for Sqlite {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn is_read_only(&self) -> bool {
        self.read_only.is_some()
    }

    fn begin(&self, access: &Access) -> Result<Box<dyn Transaction + '_>> {
        let writes = *access != Access::Read;
        let (idle, home) = if writes {
            self.require_writable()?;
            let mut slot = locked(&self.writer);
            (slot.take(), Home::Writer(slot))
        } else if let Some(pool) = &self.read_only {
            let (mode, connection) = pool.take()?;
            (Some(connection), Home::ReadOnly(pool, mode))
        } else {
            (locked(&self.readers).pop(), Home::Readers(&self.readers))
        };
        let connection = idle.map_or_else(|| self.connect(if writes { WRITER } else { "" }), Ok)?;
        let open = Open { connection: Some(connection), home };
        open.execute(if writes { "BEGIN IMMEDIATE" } else { "BEGIN" }, &[])?;
        Ok(Box::new(open))
    }

    fn try_lock(&self, name: &str) -> Result<Option<Lock>> {
        self.require_writable()?;
        let file = self.lock_file(name)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Box::new(LockedFile(file)))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }
}

/// A file that is unlocked when it is dropped. Closing it would not be enough, since a forked child shares its lock.
struct LockedFile(File);

impl Drop for LockedFile {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// An open transaction. If it is dropped without a commit, it is rolled back.
struct Open<'a> {
    /// This is `None` only once the transaction has ended.
    connection: Option<Connection>,
    home: Home<'a>,
}

enum Home<'a> {
    Writer(MutexGuard<'a, Option<Connection>>),
    Readers(&'a Mutex<Vec<Connection>>),
    ReadOnly(&'a ReadOnly, Mode),
}

impl Open<'_> {
    fn connection(&self) -> &Connection {
        self.connection.as_ref().expect("a transaction has its connection until it ends")
    }

    /// Returns SQLite's answer, or an error if a writer may have changed a read-only store during the read.
    fn confirmed<T>(&self, answer: rusqlite::Result<T>) -> Result<T> {
        if let Home::ReadOnly(pool, mode) = self.home {
            pool.confirm(mode)?;
        }
        Ok(answer?)
    }
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        if let Home::ReadOnly(pool, mode) = self.home
            && let Some(connection) = self.connection.take()
        {
            pool.give_back(mode, connection);
        }
    }
}

impl Transaction for Open<'_> {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn script(&self, sql: &str) -> Result<()> {
        Ok(self.connection().execute_batch(sql)?)
    }

    fn execute(&self, sql: &str, values: &[Value]) -> Result<usize> {
        Ok(self.connection().prepare_cached(sql)?.execute(params_from_iter(values))?)
    }

    fn query(&self, sql: &str, values: &[Value], each: &mut dyn FnMut(Row) -> Result<()>) -> Result<()> {
        let mut statement = self.confirmed(self.connection().prepare_cached(sql))?;
        let mut rows = statement.query(params_from_iter(values))?;
        while let Some(row) = self.confirmed(rows.next())? {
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
        Ok(super::Db(self).count("SELECT count(*) FROM sqlite_schema WHERE name = ?1", &[Value::Text(name)])? > 0)
    }

    fn damage(&self) -> Result<Vec<String>> {
        // FTS5's integrity check uses this connection's cached view of the index. Running a query first refreshes that
        // view.
        for table in ["terms", "past_terms"] {
            let sql = format!("SELECT rowid FROM {table} WHERE {table} MATCH 'a' LIMIT 1");
            let _ = self.query(&sql, &[], &mut |_| Ok(()));
        }
        let mut found = super::Db(self).all("PRAGMA integrity_check(10)", &[], |row| row.get::<String>(0))?;
        found.retain(|line| line != "ok");
        Ok(found)
    }

    fn commit(mut self: Box<Self>) -> Result<()> {
        self.execute("COMMIT", &[])?;
        let Self { connection, home } = &mut *self;
        match home {
            Home::ReadOnly(..) => {}
            Home::Writer(slot) => **slot = connection.take(),
            Home::Readers(readers) => {
                let mut readers = locked(readers);
                if readers.len() < IDLE_READERS {
                    readers.extend(connection.take());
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
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Corrupt(error.to_string()),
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
