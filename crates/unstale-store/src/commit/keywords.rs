//! The keyword index, which holds the terms of each passage for as long as the passage is kept.

use crate::Result;
use crate::driver::{Db, values};

/// In one run at the end of a transaction: any other write in between would make FTS5 flush a segment.
pub fn add_terms(db: Db, passages: &[(i64, String)]) -> Result<()> {
    let sql = "INSERT INTO terms (rowid, terms) VALUES (?1, ?2)";
    passages.iter().try_for_each(|(passage, terms)| db.run(sql, values![passage, terms]).map(drop))
}

pub fn forget_terms(db: Db, passages: &[i64]) -> Result<()> {
    passages.iter().try_for_each(|passage| db.run("DELETE FROM terms WHERE rowid = ?1", values![passage]).map(drop))
}
