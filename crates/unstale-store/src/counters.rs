//! Named numbers that change within the transactions that they count, so that they commit in order.

use crate::Result;
use crate::driver::{Db, values};

/// Raises the counter by one, and returns it. The transaction must run alone.
pub fn next(db: Db, name: &str) -> Result<i64> {
    add(db, name, 1)?;
    get(db, name)
}

pub fn get(db: Db, name: &str) -> Result<i64> {
    Ok(db.value("SELECT value FROM counters WHERE name = ?1", values![name])?.unwrap_or(0))
}

/// A concurrent transaction adds only as it commits, so that it keeps no other waiting for the counter's row.
pub fn add(db: Db, name: &str, more: i64) -> Result<()> {
    if more == 0 {
        return Ok(());
    }
    let sql = "INSERT INTO counters (name, value) VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = counters.value + ?2";
    db.0.send_last(sql, values![name, more])
}

pub fn set(db: Db, name: &str, value: i64) -> Result<()> {
    let sql = "INSERT INTO counters (name, value) VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = ?2";
    db.send(sql, values![name, value])
}
