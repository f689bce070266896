//! The keyword index, which holds the terms of each passage for as long as the passage is kept.
//!
//! SQLite's FTS5 ranks by BM25 itself. PostgreSQL's GIN index finds the passages, and the same formula is applied here,
//! so a query has the same answer in both.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use unstale_core::PassageId;

use crate::driver::{Db, Dialect, values};
use crate::{Result, counters};

/// BM25's constants, as FTS5 has them. `LEAST_RARITY` is the floor of the IDF, so a very common term still counts a
/// little.
const K1: f64 = 1.2;
const B: f64 = 0.75;
const LEAST_RARITY: f64 = 1e-6;
/// A `tsvector` holds at most this many positions for a term. BM25 has long stopped rising at so many repeats.
const MOST_REPEATS: usize = 255;

/// Indexes the passages' terms. Call it once, at the end of a transaction, since any other write between these inserts
/// would make FTS5 flush a segment.
pub fn add_terms(db: Db, passages: &[(PassageId, String)]) -> Result<()> {
    if db.0.dialect() == Dialect::Sqlite {
        let sql = "INSERT INTO terms (rowid, words) VALUES (?1, ?2)";
        return passages.iter().try_for_each(|(passage, terms)| db.send(sql, values![passage, terms]));
    }
    let mut total = 0;
    for (passage, terms) in passages {
        let length = terms.split_ascii_whitespace().count() as i64;
        let sql = "INSERT INTO terms (rowid, length, terms) VALUES (?1, ?2, ?3::tsvector)";
        db.send(sql, values![passage, length, tsvector(terms)])?;
        total += length;
    }
    count(db, passages.len() as i64, total)
}

pub fn forget_terms(db: Db, passages: &[PassageId]) -> Result<()> {
    if db.0.dialect() == Dialect::Sqlite {
        return passages.iter().try_for_each(|passage| db.send("DELETE FROM terms WHERE rowid = ?1", values![passage]));
    }
    let lists = passages.iter().map(|passage| values![*passage].to_vec());
    let lengths = db.all_for("DELETE FROM terms WHERE rowid = ?1 RETURNING length", lists, |row| row.get::<i64>(0))?;
    count(db, -(lengths.iter().flatten().count() as i64), -lengths.iter().flatten().sum::<i64>())
}

/// Resets the totals that BM25 uses on PostgreSQL. Call it only when the keyword index is empty.
pub fn forget_counts(db: Db) -> Result<()> {
    db.send("DELETE FROM counters WHERE name IN ('indexed passages', 'indexed terms')", &[])
}

/// Each passage that has one of the terms, with its BM25.
pub fn scores(db: Db, terms: &[String]) -> Result<Vec<(PassageId, f32)>> {
    let any = |quote, or| terms.iter().map(|term| format!("{quote}{term}{quote}")).collect::<Vec<_>>().join(or);
    match db.0.dialect() {
        _ if terms.is_empty() => Ok(Vec::new()),
        Dialect::Sqlite => {
            let sql = "SELECT rowid, -bm25(terms) FROM terms WHERE terms MATCH ?1";
            db.all(sql, values![any('"', " OR ")], |row| Ok((row.get(0)?, row.get::<f64>(1)? as f32)))
        }
        Dialect::Postgres => bm25(db, terms, &any('\'', " | ")),
    }
}

fn bm25(db: Db, terms: &[String], query: &str) -> Result<Vec<(PassageId, f32)>> {
    let passages = counters::get(db, "indexed passages")?.max(1) as f64;
    let mean_length = counters::get(db, "indexed terms")?.max(1) as f64 / passages;
    // `setweight` marks the query's terms and `ts_filter` keeps only those, so a passage's other terms are never
    // unnested.
    let sql = "SELECT t.rowid, t.length, u.lexeme, cardinality(u.positions)
        FROM terms t, unnest(ts_filter(setweight(t.terms, 'A', (SELECT string_to_array(?2, ' '))), '{a}')) u
        WHERE t.terms @@ (SELECT ?1::tsquery)";
    let mut postings: Vec<Vec<(PassageId, f64)>> = vec![Vec::new(); terms.len()];
    db.0.stream(sql, values![query, terms.join(" ")], &mut |row| {
        let (length, term, times) = (row.get::<i64>(1)? as f64, row.get::<&str>(2)?, row.get::<i64>(3)? as f64);
        let weight = times * (K1 + 1.0) / (times + K1 * (1.0 - B + B * length / mean_length));
        if let Some(term) = terms.iter().position(|asked| asked == term) {
            postings[term].push((row.get(0)?, weight));
        }
        Ok(())
    })?;
    let mut scores: HashMap<PassageId, f64> = HashMap::new();
    for posting in postings {
        let having = posting.len() as f64;
        let rarity = ((passages - having + 0.5) / (having + 0.5)).ln().max(LEAST_RARITY);
        posting.into_iter().for_each(|(passage, weight)| *scores.entry(passage).or_default() += rarity * weight);
    }
    Ok(scores.into_iter().map(|(passage, score)| (passage, score as f32)).collect())
}

/// Writes the terms as a `tsvector` literal, with one dummy position for each occurrence. No term holds a quote or a
/// backslash, so nothing is escaped.
fn tsvector(terms: &str) -> String {
    let mut repeats: BTreeMap<&str, usize> = BTreeMap::new();
    terms.split_ascii_whitespace().for_each(|term| *repeats.entry(term).or_default() += 1);
    let mut text = String::new();
    for (term, times) in repeats {
        let _ = write!(text, " '{term}':1");
        let _ = (2..=times.min(MOST_REPEATS)).try_for_each(|place| write!(text, ",{place}"));
    }
    text
}

fn count(db: Db, passages: i64, terms: i64) -> Result<()> {
    if passages == 0 {
        return Ok(());
    }
    counters::add(db, "indexed passages", passages)?;
    counters::add(db, "indexed terms", terms)
}
