//! Writes the keyword index, which holds the terms of each passage for as long as the passage is kept.
//!
//! It has two parts. A passage that no page has any longer moves to the second, which only searches of the past read.
//! So a store's history has no effect on how the present is ranked.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use unstale_core::{PassageId, terms};

use super::postings::Posting;
use super::term_blocks::{self, Change};
use crate::driver::{Db, Dialect, Row, Value, values};
use crate::{Result, counters};

/// In SQLite, the low bits of a `rowid` hold the passage's number of terms. BM25 needs that for each match, and looking
/// it up would take most of a search's time.
pub const LENGTH_BITS: u32 = 12;
const LONGEST: i64 = (1 << LENGTH_BITS) - 1;
/// A `tsvector` holds at most this many positions for a term. BM25 has long stopped rising at so many repeats.
pub const MOST_REPEATS: usize = 255;
/// A `tsvector` holds no position beyond this.
const LAST_POSITION: usize = 16383;
const INDEXED_AT_ONCE: usize = 1024;
/// A `tsquery` holds at most this many terms, since the server walks it recursively.
const TERMS_A_QUERY: usize = 256;
/// The counter that holds the [`terms::VERSION`] with which the index was built.
const BUILT_WITH: &str = "terms version";
/// Whether a page now has the passage `t`.
const IS_CURRENT: &str = "EXISTS (SELECT 1 FROM chunks c WHERE c.passage = t.id AND c.until IS NULL)";

/// One part of the index: its table, and the counters of the passages and the terms in it.
#[derive(Clone, Copy)]
pub struct Part {
    pub table: &'static str,
    pub passages: &'static str,
    pub terms: &'static str,
}

pub const CURRENT: Part = Part { table: "terms", passages: "indexed passages", terms: "indexed terms" };
pub const PAST: Part = Part { table: "past_terms", passages: "past passages", terms: "past terms" };

impl Part {
    /// Indexes the passages' terms. Call it once, at the end of a transaction, since any other write between these
    /// inserts would make FTS5 flush a segment.
    pub fn add(self, db: Db, passages: &[(PassageId, String)]) -> Result<()> {
        self.insert(db, passages)?;
        if self.has_blocks(db) && !passages.is_empty() {
            let sql = "INSERT INTO term_changes (rowid, sign) SELECT unnest(string_to_array(?1, ' ')::bigint[]), 1";
            let listed: Vec<String> = passages.iter().map(|(passage, _)| passage.to_string()).collect();
            db.send(sql, values![listed.join(" ")])?;
        }
        Ok(())
    }

    /// Whether [`term_blocks`] must follow this part.
    pub fn has_blocks(self, db: Db) -> bool {
        db.0.dialect() == Dialect::Postgres && self.table == CURRENT.table
    }

    fn insert(self, db: Db, passages: &[(PassageId, String)]) -> Result<()> {
        let table = self.table;
        let sql = match db.0.dialect() {
            Dialect::Sqlite => format!("INSERT INTO {table} (rowid, words) VALUES (?1, ?2)"),
            Dialect::Postgres => format!("INSERT INTO {table} (rowid, length, terms) VALUES (?1, ?2, ?3::tsvector)"),
        };
        let mut total = 0;
        for (passage, terms) in passages {
            let length = length_of(terms);
            match db.0.dialect() {
                Dialect::Sqlite => db.send(&sql, values![rowid(*passage, length), terms])?,
                Dialect::Postgres => db.send(&sql, values![passage, length, tsvector(terms)])?,
            }
            total += length;
        }
        self.count(db, passages.len() as i64, total)
    }

    /// Takes the passages out of this part, and returns those that it had.
    pub fn remove(self, db: Db, passages: &[PassageId]) -> Result<Vec<PassageId>> {
        let table = self.table;
        let removed: Vec<(PassageId, i64)> = if db.0.dialect() == Dialect::Sqlite {
            let ranges = passages.iter().map(|passage| [0, LONGEST].map(|length| rowid(*passage, length)));
            let ranges = ranges.map(|range| range.map(Value::Integer).to_vec());
            let sql = format!("SELECT rowid FROM {table} WHERE rowid >= ?1 AND rowid <= ?2");
            let rows = db.all_for(&sql, ranges, |row| row.get::<i64>(0))?.concat();
            let sql = format!("DELETE FROM {table} WHERE rowid = ?1");
            rows.iter().try_for_each(|row| db.send(&sql, values![row]))?;
            rows.into_iter().map(passage_and_length).collect()
        } else {
            let mut sql = format!("DELETE FROM {table} WHERE rowid = ?1 RETURNING rowid, length");
            if self.has_blocks(db) {
                sql = format!(
                    "WITH lost AS ({sql}, terms) INSERT INTO term_changes (rowid, sign, length, terms)
                    SELECT rowid, -1, length, terms FROM lost RETURNING rowid, length"
                );
            }
            let lists = passages.iter().map(|passage| values![*passage].to_vec());
            db.all_for(&sql, lists, |row| Ok((row.get(0)?, row.get(1)?)))?.concat()
        };
        self.count(db, -(removed.len() as i64), -removed.iter().map(|(_, length)| length).sum::<i64>())?;
        Ok(removed.into_iter().map(|(passage, _)| passage).collect())
    }

    fn count(self, db: Db, passages: i64, terms: i64) -> Result<()> {
        if passages == 0 {
            return Ok(());
        }
        counters::add(db, self.passages, passages)?;
        counters::add(db, self.terms, terms)
    }

    fn clear(self, db: Db) -> Result<()> {
        let table = self.table;
        db.0.script(&match db.0.dialect() {
            Dialect::Sqlite => format!("INSERT INTO {table} ({table}) VALUES ('delete-all')"),
            Dialect::Postgres => format!("DELETE FROM {table}"),
        })?;
        if self.has_blocks(db) {
            term_blocks::clear(db)?;
        }
        counters::set(db, self.passages, 0)?;
        counters::set(db, self.terms, 0)
    }
}

/// Each part, with the condition that the passages `t` in it meet.
fn parts() -> [(Part, String); 2] {
    [(CURRENT, IS_CURRENT.to_owned()), (PAST, format!("NOT {IS_CURRENT}"))]
}

/// Moves each of these passages, whose chunks have begun or ended, to the part in which it now belongs.
pub fn refile(db: Db, passages: &BTreeSet<PassageId>) -> Result<()> {
    if passages.is_empty() {
        return Ok(());
    }
    for ((part, belongs), other) in parts().into_iter().zip([PAST, CURRENT]) {
        let lists = passages.iter().map(|passage| values![*passage].to_vec());
        let sql = format!("SELECT t.id FROM passages t WHERE t.id = ?1 AND {belongs}");
        let belonging = db.all_for(&sql, lists, |row| row.get::<PassageId>(0))?.concat();
        for moved in other.remove(db, &belonging)?.chunks(INDEXED_AT_ONCE) {
            let lists = moved.iter().map(|passage| values![*passage].to_vec());
            let found = db.one_for("SELECT id, embedded FROM passages WHERE id = ?1", lists, terms_at)?;
            part.add(db, &found.into_iter().flatten().collect::<Vec<_>>())?;
        }
    }
    Ok(())
}

/// Whether the index was built with earlier rules for making terms, or not at all.
pub fn is_outdated(db: Db) -> Result<bool> {
    Ok(counters::get(db, BUILT_WITH)? < terms::VERSION)
}

/// On PostgreSQL, takes the lock that packing and rebuilding need, until the transaction ends. Returns false if another
/// has it.
pub fn try_lock(db: Db) -> Result<bool> {
    let sql = "SELECT value FROM counters WHERE name = ?1 FOR UPDATE SKIP LOCKED";
    Ok(db.value::<i64>(sql, values![BUILT_WITH])?.is_some())
}

/// Makes the whole index again from the passages.
pub fn rebuild(db: Db) -> Result<()> {
    // This comes first, as writing the row also takes the lock of `try_lock`.
    counters::set(db, BUILT_WITH, terms::VERSION)?;
    for (part, belongs) in parts() {
        part.clear(db)?;
        let sql =
            format!("SELECT t.id, t.embedded FROM passages t WHERE t.id > ?1 AND {belongs} ORDER BY t.id LIMIT ?2");
        let mut after = PassageId::NONE;
        loop {
            let batch = db.all(&sql, values![after, INDEXED_AT_ONCE], terms_at)?;
            let Some((last, _)) = batch.last() else { break };
            after = *last;
            part.insert(db, &batch)?;
            if part.has_blocks(db) {
                let gained = |(passage, terms): (PassageId, String)| Change {
                    passage,
                    is_gained: true,
                    length: length_of(&terms) as u32,
                    terms: tsvector(&terms),
                };
                term_blocks::pack(db, &batch.into_iter().map(gained).collect::<Vec<_>>())?;
            }
        }
    }
    Ok(())
}

/// Counts the passages that are missing from their part, and the entries that are in a part wrongly.
pub fn count_misfiled(db: Db) -> Result<usize> {
    let mut misfiled = if CURRENT.has_blocks(db) { term_blocks::count_wrong(db)? } else { 0 };
    for (part, belongs) in parts() {
        let sql = format!("SELECT t.id FROM passages t WHERE {belongs}");
        let expected = BTreeSet::from_iter(db.all(&sql, &[], |row| row.get::<PassageId>(0))?);
        let indexed = db.all(&format!("SELECT rowid FROM {}", part.table), &[], |row| passage_at(db, row))?;
        misfiled += expected.symmetric_difference(&BTreeSet::from_iter(indexed)).count();
    }
    Ok(misfiled)
}

/// Reads the passage from a row that begins with a part's `rowid`.
pub fn passage_at(db: Db, row: Row) -> Result<PassageId> {
    match db.0.dialect() {
        Dialect::Sqlite => Ok(passage_and_length(row.get(0)?).0),
        Dialect::Postgres => row.get(0),
    }
}

pub fn passage_and_length(rowid: i64) -> (PassageId, i64) {
    (PassageId(rowid >> LENGTH_BITS), rowid & LONGEST)
}

fn rowid(passage: PassageId, length: i64) -> i64 {
    passage.0 << LENGTH_BITS | length
}

fn length_of(terms: &str) -> i64 {
    LONGEST.min(terms.split_ascii_whitespace().count() as i64)
}

/// On PostgreSQL, gives `each` every posting of these terms in a table that has a part's columns and a `sign`.
pub fn each_posting(db: Db, table: &str, terms: &[&str], each: &mut dyn FnMut(&str, Posting, i64)) -> Result<()> {
    if terms.is_empty() {
        return Ok(());
    }
    // `setweight` marks the query's terms and `ts_filter` keeps only those, so a passage's other terms are never
    // unnested.
    let sql = format!(
        "SELECT u.lexeme, t.rowid, t.length, cardinality(u.positions), t.sign
        FROM {table} t, unnest(ts_filter(setweight(t.terms, 'A', (SELECT string_to_array(?2, ' '))), '{{a}}')) u
        WHERE t.terms @@ (SELECT ?1::tsquery)"
    );
    for terms in terms.chunks(TERMS_A_QUERY) {
        db.0.stream(&sql, values![format!("'{}'", terms.join("' | '")), terms.join(" ")], &mut |row| {
            each(row.get(0)?, Posting { passage: row.get(1)?, length: row.get(2)?, repeats: row.get(3)? }, row.get(4)?);
            Ok(())
        })?;
    }
    Ok(())
}

/// Returns each term in the text of a `tsvector`, with its number of positions.
pub fn terms_in(tsvector: &str) -> impl Iterator<Item = (&str, u32)> {
    let entries = tsvector.split(' ').filter_map(|entry| entry.strip_prefix('\'')?.split_once("':"));
    entries.map(|(term, positions)| (term, positions.split(',').count() as u32))
}

fn terms_at(row: Row) -> Result<(PassageId, String)> {
    Ok((row.get(0)?, terms::of_text(row.get(1)?)))
}

/// Writes the terms as a `tsvector` literal. No term holds a quote or a backslash, so nothing is escaped.
fn tsvector(terms: &str) -> String {
    let mut positions: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    for (term, position) in terms.split_ascii_whitespace().zip(1..) {
        positions.entry(term).or_default().push(LAST_POSITION.min(position));
    }
    let mut text = String::new();
    for (term, mut positions) in positions {
        positions.dedup();
        let _ = write!(text, " '{term}'");
        for (count, position) in positions.iter().take(MOST_REPEATS).enumerate() {
            let _ = write!(text, "{}{position}", if count == 0 { ':' } else { ',' });
        }
    }
    text
}
