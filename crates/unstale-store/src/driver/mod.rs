//! The little that the store needs of a database. Parameters are written `?1`, and there are four types.

mod sqlite;
mod value;

use std::any::Any;

pub use sqlite::Sqlite;
pub use value::{FromValue, ToValue, Value};

use crate::{Error, Result};

pub trait Backend: Send + Sync {
    /// Writing transactions run one at a time. Dropping one rolls it back.
    fn begin(&self, writes: bool) -> Result<Box<dyn Transaction + '_>>;

    /// A lock that is free again once it is dropped or its process dies.
    fn try_lock(&self, name: &str) -> Result<Option<Box<dyn Any + Send + Sync>>>;
}

pub trait Transaction {
    /// Statements without parameters.
    fn script(&self, sql: &str) -> Result<()>;

    /// The number of rows changed.
    fn execute(&self, sql: &str, values: &[Value]) -> Result<usize>;

    fn query(&self, sql: &str, values: &[Value], each: &mut dyn FnMut(Row) -> Result<()>) -> Result<()>;

    fn has_table(&self, name: &str) -> Result<bool>;

    /// What the database's own check of its files finds.
    fn damage(&self) -> Result<Vec<String>>;

    fn commit(self: Box<Self>) -> Result<()>;
}

pub trait Columns {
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

    pub fn each(self, sql: &str, values: &[Value], mut each: impl FnMut(Row) -> Result<()>) -> Result<()> {
        self.0.query(sql, values, &mut each)
    }

    pub fn all<T>(self, sql: &str, values: &[Value], mut read: impl FnMut(Row) -> Result<T>) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.each(sql, values, |row| read(row).map(|item| all.push(item)))?;
        Ok(all)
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
