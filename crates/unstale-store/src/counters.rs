//! Rising numbers, taken within the transaction that uses them, so that they commit in order and are never reused.

use crate::Result;
use crate::driver::{Db, values};

/// Holds the last number that was given out. Call `save` after the last `next`.
pub struct Counter {
    name: &'static str,
    last: i64,
    saved: i64,
}

impl Counter {
    pub fn load(db: Db, name: &'static str) -> Result<Self> {
        let last = get(db, name)?;
        Ok(Self { name, last, saved: last })
    }

    pub fn next(&mut self) -> i64 {
        self.last += 1;
        self.last
    }

    pub fn save(self, db: Db) -> Result<()> {
        if self.last == self.saved { Ok(()) } else { set(db, self.name, self.last) }
    }
}

pub fn get(db: Db, name: &str) -> Result<i64> {
    Ok(db.value("SELECT value FROM counters WHERE name = ?1", values![name])?.unwrap_or(0))
}

pub fn add(db: Db, name: &str, more: i64) -> Result<()> {
    let sql = "INSERT INTO counters (name, value) VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = counters.value + ?2";
    db.send(sql, values![name, more])
}

pub fn set(db: Db, name: &str, value: i64) -> Result<()> {
    let sql = "INSERT INTO counters (name, value) VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = ?2";
    db.send(sql, values![name, value])
}
