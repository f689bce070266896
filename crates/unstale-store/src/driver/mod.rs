//! The small interface that the store needs from a database. Parameters are written `?1`, and a value is null, an
//! integer, a real, a text or a blob.
//!
//! A statement must mean the same to SQLite and PostgreSQL: no `rowid`, no `max(a, b)`, no truth value used as a
//! number, no order that depends on where nulls sort, and a table's name before its columns in `DO UPDATE`. Both join
//! tables in the order that `CROSS JOIN` gives them.

mod postgres;
mod read_only;
mod sqlite;
mod value;

use std::any::Any;

pub use postgres::Postgres;
pub use sqlite::Sqlite;
pub use value::{FromValue, ToValue, Value};

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    Sqlite,
    Postgres,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Access {
    /// Reads one snapshot, and never waits for a writer.
    Read,
    /// Runs while no other `Write` or `Concurrent` transaction does, across all processes.
    Write,
    /// Writes beside other `Concurrent` transactions on PostgreSQL, and is the same as `Write` on SQLite. Each statement
    /// sees what was committed before it, so the transaction must lock whatever it reads in order to write.
    Concurrent,
    /// Writes rows that `Write` transactions leave alone, so it need wait only for `Apart` transactions of the same
    /// name.
    Apart(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LockMode {
    Shared,
    Exclusive,
}

pub type Lock = Box<dyn Any + Send + Sync>;

pub trait Backend: Send + Sync {
    fn dialect(&self) -> Dialect;

    fn is_read_only(&self) -> bool {
        false
    }

    /// Dropping a transaction rolls it back.
    fn begin(&self, access: &Access) -> Result<Box<dyn Transaction + '_>>;

    /// A lock that is free again once it is dropped or its process dies.
    fn try_lock(&self, name: &str) -> Result<Option<Lock>>;
}

pub trait Transaction {
    fn dialect(&self) -> Dialect;

    /// Runs one or more statements that have no parameters.
    fn script(&self, sql: &str) -> Result<()>;

    /// Runs a statement, and returns the number of rows that it changed.
    fn execute(&self, sql: &str, values: &[Value]) -> Result<usize>;

    /// Runs a statement, but need not wait for the answer. So its error may be returned by a later call.
    fn send(&self, sql: &str, values: &[Value]) -> Result<()> {
        self.execute(sql, values).map(drop)
    }

    /// `execute` for each list of values, in one round trip.
    fn execute_for(&self, sql: &str, lists: &[Vec<Value>]) -> Result<Vec<usize>> {
        lists.iter().map(|values| self.execute(sql, values)).collect()
    }

    /// Whether other transactions may be writing the same tables meanwhile.
    fn is_concurrent(&self) -> bool {
        false
    }

    /// In a concurrent transaction, takes the lock of this name until the transaction ends.
    fn lock(&self, _name: &str, _mode: LockMode) -> Result<()> {
        Ok(())
    }

    /// Like `send`, but a concurrent transaction keeps the statement until it commits. Such statements run for one
    /// transaction at a time, in the order of the commits. They are for rows that every commit writes, such as counters.
    fn send_last(&self, sql: &str, values: &[Value]) -> Result<()> {
        self.send(sql, values)
    }

    fn query(&self, sql: &str, values: &[Value], each: &mut dyn FnMut(Row) -> Result<()>) -> Result<()>;

    /// One query for each list of values, in one round trip. `each` is told which list a row answers.
    fn queries(&self, sql: &str, lists: &[Vec<Value>], each: &mut dyn FnMut(usize, Row) -> Result<()>) -> Result<()> {
        lists.iter().enumerate().try_for_each(|(list, values)| self.query(sql, values, &mut |row| each(list, row)))
    }

    /// A query whose rows need not fit in memory. `each` may not use this transaction.
    fn stream(&self, sql: &str, values: &[Value], each: &mut dyn FnMut(Row) -> Result<()>) -> Result<()> {
        self.query(sql, values, each)
    }

    /// Hints that about this many bytes are about to be written, so that the cache can be sized for them.
    fn make_room(&self, _bytes: usize) -> Result<()> {
        Ok(())
    }

    fn has_table(&self, name: &str) -> Result<bool>;

    /// Returns the faults that the database's own integrity check finds.
    fn damage(&self) -> Result<Vec<String>>;

    fn commit(self: Box<Self>) -> Result<()>;
}

pub trait Columns {
    fn count(&self) -> usize;

    fn value(&self, index: usize) -> Result<Value<'_>>;
}

#[derive(Clone, Copy)]
pub struct Row<'a>(pub &'a dyn Columns);

impl<'a> Row<'a> {
    pub fn get<T: FromValue<'a>>(self, index: usize) -> Result<T> {
        T::from_value(self.0.value(index)?).ok_or_else(|| Error::Damaged(format!("column {index} has the wrong type")))
    }
}

/// An open transaction.
#[derive(Clone, Copy)]
pub struct Db<'a>(pub &'a dyn Transaction);

impl Db<'_> {
    pub fn run(self, sql: &str, values: &[Value]) -> Result<usize> {
        self.0.execute(sql, values)
    }

    /// Like `run`, but without the count of changed rows, so that it costs no network round trip.
    pub fn send(self, sql: &str, values: &[Value]) -> Result<()> {
        self.0.send(sql, values)
    }

    /// Returns the ending with which a `SELECT` keeps concurrent transactions from writing the rows that it finds.
    pub fn for_update(self) -> &'static str {
        if self.0.is_concurrent() { "FOR NO KEY UPDATE" } else { "" }
    }

    pub fn each(self, sql: &str, values: &[Value], mut each: impl FnMut(Row) -> Result<()>) -> Result<()> {
        self.0.query(sql, values, &mut each)
    }

    pub fn all<T>(self, sql: &str, values: &[Value], mut read: impl FnMut(Row) -> Result<T>) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.each(sql, values, |row| read(row).map(|item| all.push(item)))?;
        Ok(all)
    }

    /// `all` for each list of values, in one round trip.
    pub fn all_for<'v, T>(
        self,
        sql: &str,
        lists: impl IntoIterator<Item = Vec<Value<'v>>>,
        mut read: impl FnMut(Row) -> Result<T>,
    ) -> Result<Vec<Vec<T>>> {
        let lists: Vec<_> = lists.into_iter().collect();
        let mut all: Vec<_> = lists.iter().map(|_| Vec::new()).collect();
        self.0.queries(sql, &lists, &mut |list, row| read(row).map(|item| all[list].push(item)))?;
        Ok(all)
    }

    /// `one` for each list of values, in one round trip.
    pub fn one_for<'v, T>(
        self,
        sql: &str,
        lists: impl IntoIterator<Item = Vec<Value<'v>>>,
        read: impl FnMut(Row) -> Result<T>,
    ) -> Result<Vec<Option<T>>> {
        Ok(self.all_for(sql, lists, read)?.into_iter().map(|rows| rows.into_iter().next()).collect())
    }

    pub fn one<T>(self, sql: &str, values: &[Value], read: impl FnMut(Row) -> Result<T>) -> Result<Option<T>> {
        Ok(self.all(sql, values, read)?.into_iter().next())
    }

    /// The first column of the first row, unless there is none or it is null.
    pub fn value<T: for<'v> FromValue<'v>>(self, sql: &str, values: &[Value]) -> Result<Option<T>> {
        Ok(self.one(sql, values, |row| row.get::<Option<T>>(0))?.flatten())
    }

    pub fn count(self, sql: &str, values: &[Value]) -> Result<usize> {
        Ok(self.value(sql, values)?.unwrap_or(0))
    }
}

/// The parameters of a statement.
macro_rules! values {
    ($($value:expr),* $(,)?) => { &[$($crate::driver::ToValue::to_value(&$value)),*] };
}
pub(crate) use values;
