//! On PostgreSQL, keeps the postings of common terms a second time, packed in blocks.
//!
//! A GIN index tells only which rows have a term, so ranking by it reads each of those rows. A block holds one term's
//! postings for a range of passages, with the few that bound the scores of the rest. A search reads the bounds, and then
//! only the blocks that can hold one of its best passages.
//!
//! A commit only logs which passages came and went, in `term_changes`, so writers share no row. Once the log is long
//! enough, one of them packs it. At all times the blocks and the log together say what `terms` does. A term is common if
//! it has a block.

use std::collections::{BTreeMap, HashMap, HashSet};

use unstale_core::PassageId;

use super::keywords::{self, CURRENT, LENGTH_BITS};
use super::postings::Posting;
use crate::driver::{Db, Dialect, values};
use crate::{Result, Store};

/// A block spans this many low bits of a passage's id. A packed posting is those bits, the length and the repeats.
const OFFSET_BITS: u32 = 12;
const REPEAT_BITS: u32 = 32 - OFFSET_BITS - LENGTH_BITS;
/// The log is packed once it has this many rows. Each search for a common term reads all of it.
const LONGEST_LOG: usize = 1024;
const PACKED_AT_ONCE: usize = 4096;
/// A term becomes common when this many of the passages that are packed together have it, for each `LONGEST_LOG` of them.
const LEAST_COMMON: usize = 12;

/// What a search knows of a block without reading its postings.
pub struct Summary {
    pub block: i64,
    pub passages: usize,
    pub repeats: usize,
    /// The postings that no other of the block outdoes in both repeats and shortness. One of them has the best score.
    pub peaks: Vec<Posting>,
}

/// A passage that `terms` has gained or lost.
pub struct Change {
    pub passage: PassageId,
    pub is_gained: bool,
    pub length: u32,
    /// Its terms, as the text of a `tsvector`.
    pub terms: String,
}

pub fn block_of(passage: PassageId) -> i64 {
    passage.0 >> OFFSET_BITS
}

pub fn first_passage(block: i64) -> PassageId {
    PassageId(block << OFFSET_BITS)
}

/// Returns a table of the net changes in a log: each passage's `rowid`, `length` and `terms`, and a `sign` of 1 or -1.
fn net_changes(log: &str) -> String {
    format!(
        "(SELECT c.rowid, c.sign, coalesce(c.length, t.length) AS length, coalesce(c.terms, t.terms) AS terms
        FROM (SELECT rowid, sum(sign) AS sign, max(length) AS length,
                (array_agg(terms) FILTER (WHERE sign < 0))[1] AS terms
            FROM {log} GROUP BY rowid HAVING sum(sign) <> 0) c
        LEFT JOIN terms t ON t.rowid = c.rowid)"
    )
}

/// Returns the blocks of each term, in order. A term that is not common has none.
pub fn summaries(db: Db, terms: &[String]) -> Result<Vec<Vec<Summary>>> {
    let sql = "SELECT block, passages, repeats, peaks FROM term_blocks WHERE term = ?1 ORDER BY block";
    db.all_for(sql, terms.iter().map(|term| values![*term].to_vec()), |row| {
        let block = row.get(0)?;
        Ok(Summary {
            block,
            passages: row.get(1)?,
            repeats: row.get(2)?,
            peaks: unpacked(block, row.get(3)?).collect(),
        })
    })
}

/// Returns the postings of these blocks of a term, in order.
pub fn read(db: Db, term: &str, blocks: &[i64]) -> Result<Vec<Posting>> {
    let sql = "SELECT block, postings FROM term_blocks
        WHERE term = ?1 AND block = ANY (string_to_array(?2, ' ')::bigint[]) ORDER BY block";
    let listed: Vec<String> = blocks.iter().map(i64::to_string).collect();
    let mut postings = Vec::new();
    db.each(sql, values![term, listed.join(" ")], |row| {
        postings.extend(unpacked(row.get(0)?, row.get(1)?));
        Ok(())
    })?;
    Ok(postings)
}

/// Gives `each` the postings of these terms that the log has, with 1 if the blocks lack one, and -1 if they should.
pub fn unpacked_changes(db: Db, terms: &[&str], each: &mut dyn FnMut(&str, Posting, i64)) -> Result<()> {
    keywords::each_posting(db, &net_changes("term_changes"), terms, each)
}

impl Store {
    /// Packs the log if it is long enough, unless another worker is doing so.
    pub(crate) async fn pack_terms(&self) -> Result<()> {
        if self.backend.dialect() != Dialect::Postgres {
            return Ok(());
        }
        // What other workers log meanwhile is left to their commits, so that this one ends.
        let mut left = self.read(|db| db.count("SELECT count(*) FROM term_changes", &[])).await?;
        let name = format!("pack {}", fastrand::u64(..));
        while left >= LONGEST_LOG && self.apart(name.clone(), pack_log).await? {
            left = left.saturating_sub(PACKED_AT_ONCE);
        }
        Ok(())
    }
}

/// Moves the first passages of the log into the blocks. Returns whether it did.
fn pack_log(db: Db) -> Result<bool> {
    if !keywords::try_lock(db)? {
        return Ok(false);
    }
    let sql = format!(
        "WITH taken AS (
            DELETE FROM term_changes WHERE rowid <= (
                SELECT max(rowid) FROM (SELECT rowid FROM term_changes ORDER BY rowid LIMIT {PACKED_AT_ONCE}) AS first)
            RETURNING *)
        SELECT rowid, sign > 0, length, terms::text FROM {} t WHERE terms IS NOT NULL",
        net_changes("taken")
    );
    let changes = db.all(&sql, &[], |row| {
        Ok(Change { passage: row.get(0)?, is_gained: row.get(1)?, length: row.get(2)?, terms: row.get(3)? })
    })?;
    pack(db, &changes).map(|()| true)
}

/// Writes changes that are not in the log to the blocks, and makes blocks for the terms that they show to be common.
pub fn pack(db: Db, changes: &[Change]) -> Result<()> {
    let mut of_terms: HashMap<&str, Vec<(Posting, bool)>> = HashMap::new();
    for Change { passage, is_gained, length, terms } in changes {
        for (term, repeats) in keywords::terms_in(terms) {
            of_terms
                .entry(term)
                .or_default()
                .push((Posting { passage: *passage, length: *length, repeats }, *is_gained));
        }
    }
    let sql = "SELECT asked FROM unnest(string_to_array(?1, ' ')) AS asked
        WHERE (SELECT block FROM term_blocks WHERE term = asked LIMIT 1) IS NOT NULL";
    let listed = of_terms.keys().copied().collect::<Vec<_>>().join(" ");
    let common = HashSet::<String>::from_iter(db.all(sql, values![listed], |row| row.get(0))?);

    let least = LEAST_COMMON * changes.len().max(LONGEST_LOG) / LONGEST_LOG;
    let (mut changed, mut new) = (Vec::new(), Vec::new());
    for (term, postings) in of_terms {
        if common.contains(term) {
            changed.push((term, postings));
        } else if postings.iter().filter(|(_, is_gained)| *is_gained).count() >= least {
            new.push(term);
        }
    }
    changed.extend(new.iter().copied().zip(before_the_log(db, &new)?));
    write(db, changed)
}

/// Returns each term's postings as `terms` had them before the changes that are now in the log.
fn before_the_log(db: Db, terms: &[&str]) -> Result<Vec<Vec<(Posting, bool)>>> {
    // It takes one statement to see both tables at one moment.
    let table = format!(
        "(SELECT rowid, 1::bigint AS sign, length, terms FROM {}
        UNION ALL SELECT rowid, -sign, length, terms FROM {} c)",
        CURRENT.table,
        net_changes("term_changes")
    );
    let mut sums: HashMap<&str, BTreeMap<Posting, i64>> = terms.iter().map(|term| (*term, BTreeMap::new())).collect();
    keywords::each_posting(db, &table, terms, &mut |term, posting, sign| {
        if let Some(sums) = sums.get_mut(term) {
            *sums.entry(posting).or_default() += sign;
        }
    })?;
    let present =
        |term: &&str| sums[*term].iter().filter(|(_, sum)| **sum > 0).map(|(posting, _)| (*posting, true)).collect();
    Ok(terms.iter().map(present).collect())
}

/// Adds each term's gained postings to its blocks, and takes the lost ones out.
fn write(db: Db, changed: Vec<(&str, Vec<(Posting, bool)>)>) -> Result<()> {
    /// This many blocks are in memory at a time.
    const BLOCKS_AT_ONCE: usize = 1024;
    let mut edits: BTreeMap<(&str, i64), Vec<(Posting, bool)>> = BTreeMap::new();
    for (term, postings) in changed {
        for edit in postings {
            edits.entry((term, block_of(edit.0.passage))).or_default().push(edit);
        }
    }
    for batch in Vec::from_iter(edits).chunks(BLOCKS_AT_ONCE) {
        let keys = batch.iter().map(|((term, block), _)| values![*term, *block].to_vec());
        let sql = "SELECT postings FROM term_blocks WHERE term = ?1 AND block = ?2";
        for (((term, block), edits), old) in batch.iter().zip(db.one_for(sql, keys, |row| row.get::<Vec<u8>>(0))?) {
            let edited: HashSet<PassageId> = edits.iter().map(|(posting, _)| posting.passage).collect();
            let old = old.unwrap_or_default();
            let kept = unpacked(*block, &old).filter(|posting| !edited.contains(&posting.passage));
            let gained = edits.iter().filter(|(_, is_gained)| *is_gained).map(|(posting, _)| *posting);
            store(db, term, *block, kept.chain(gained).collect())?;
        }
    }
    Ok(())
}

fn store(db: Db, term: &str, block: i64, mut postings: Vec<Posting>) -> Result<()> {
    if postings.is_empty() {
        return db.send("DELETE FROM term_blocks WHERE term = ?1 AND block = ?2", values![term, block]);
    }
    let mut peaks = postings.clone();
    peaks.sort_unstable_by_key(|posting| (posting.length, u32::MAX - posting.repeats));
    peaks.dedup_by(|longer, shorter| longer.repeats <= shorter.repeats);
    postings.sort_unstable();
    let repeats: u32 = postings.iter().map(|posting| posting.repeats).sum();
    let sql =
        "INSERT INTO term_blocks (term, block, passages, repeats, peaks, postings) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
        ON CONFLICT (term, block) DO UPDATE SET passages = ?3, repeats = ?4, peaks = ?5, postings = ?6";
    db.send(sql, values![term, block, postings.len(), repeats, packed(&peaks), packed(&postings)])
}

pub fn clear(db: Db) -> Result<()> {
    db.0.script("DELETE FROM term_changes; DELETE FROM term_blocks")
}

/// Counts the common terms of which the blocks and the log have another number of postings than `terms` has.
pub fn count_wrong(db: Db) -> Result<usize> {
    let sql = format!(
        "SELECT count(*) FROM (
            SELECT 1 FROM (
                SELECT term, passages, true AS is_common FROM term_blocks
                UNION ALL SELECT unnest(tsvector_to_array(terms)), sign, false FROM {} c
                UNION ALL SELECT word, -ndoc, false FROM ts_stat('SELECT terms FROM terms')) AS counted
            GROUP BY term HAVING bool_or(is_common) AND sum(passages) <> 0) AS wrong",
        net_changes("term_changes")
    );
    db.count(&sql, &[])
}

fn packed(postings: &[Posting]) -> Vec<u8> {
    let word = |Posting { passage, length, repeats }: &Posting| {
        let offset = (passage.0 & ((1 << OFFSET_BITS) - 1)) as u32;
        (offset << LENGTH_BITS | length) << REPEAT_BITS | repeats
    };
    postings.iter().flat_map(|posting| word(posting).to_le_bytes()).collect()
}

fn unpacked(block: i64, bytes: &[u8]) -> impl Iterator<Item = Posting> {
    bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).map(move |word| Posting {
        passage: PassageId(first_passage(block).0 + i64::from(word >> (LENGTH_BITS + REPEAT_BITS))),
        length: word >> REPEAT_BITS & ((1 << LENGTH_BITS) - 1),
        repeats: word & ((1 << REPEAT_BITS) - 1),
    })
}
