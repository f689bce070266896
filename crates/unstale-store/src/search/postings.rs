//! Reads from the keyword index which passages have a query's terms, and scores them by BM25.
//!
//! The databases only list the occurrences. The arithmetic is done here, so a query has the same answer in both.
//! On PostgreSQL, the postings of a common term are in [`term_blocks`], which are read only as they are needed.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use unstale_core::{PassageId, Time};

use super::best_first::Ranked;
use super::keywords::{self, CURRENT, MOST_REPEATS, PAST, Part};
use super::term_blocks::{self, Summary, block_of, first_passage};
use crate::driver::{Db, Dialect, values};
use crate::{Result, counters};

/// BM25's usual constants: how soon the repeats of a term stop counting, and how far length counts against a text.
const K1: f32 = 1.2;
const B: f32 = 0.75;

/// The parts of the keyword index that one search reads.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    db: Db<'a>,
    parts: &'static [Part],
}

/// The passages that have each of some terms. It knows of a passage only once its block has been read.
#[derive(Default)]
pub struct Postings {
    pub terms: Vec<Term>,
    mean_length: f32,
}

#[derive(Default)]
pub struct Term {
    pub text: String,
    /// The inverse document frequency, in Lucene's form, which is never negative.
    pub rarity: f32,
    /// The share of all indexed terms that are this one.
    pub frequency: f32,
    /// These are in the order of their passages.
    postings: Vec<Posting>,
    /// The blocks whose postings are not among those yet.
    unread: Vec<Summary>,
    /// The postings that the blocks still have, though the index has lost them.
    lost: HashSet<Posting>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Posting {
    pub passage: PassageId,
    /// The number of terms in the passage.
    pub length: u32,
    pub repeats: u32,
}

impl<'a> Reader<'a> {
    pub fn new(db: Db<'a>, as_of: Option<Time>) -> Self {
        Self { db, parts: if as_of.is_some() { &[CURRENT, PAST] } else { &[CURRENT] } }
    }

    /// Returns all postings of the terms.
    pub fn postings(self, terms: Vec<String>) -> Result<Postings> {
        let mut postings = self.lazy_postings(terms)?;
        postings.terms.iter_mut().try_for_each(|term| term.read(self.db, &|_| true))?;
        Ok(postings)
    }

    /// Returns the terms' statistics, and those of their postings that are in no block.
    pub fn lazy_postings(self, terms: Vec<String>) -> Result<Postings> {
        if terms.is_empty() {
            return Ok(Postings::default());
        }
        let mut terms: Vec<Term> = terms.into_iter().map(|text| Term { text, ..Term::default() }).collect();
        let (mut passages, mut length) = (0.0_f32, 0.0_f32);
        for part in self.parts {
            passages += counters::get(self.db, part.passages)? as f32;
            length += counters::get(self.db, part.terms)? as f32;
            match self.db.0.dialect() {
                Dialect::Sqlite => read_fts5(self.db, part.table, &mut terms)?,
                Dialect::Postgres => read_postgres(self.db, *part, &mut terms)?,
            }
        }
        for term in &mut terms {
            term.postings.sort_unstable();
            let (having, repeats) = term.counts();
            term.rarity = (((passages - having as f32).max(0.0) + 0.5) / (having as f32 + 0.5)).ln_1p();
            term.frequency = repeats as f32 / length.max(1.0);
        }
        Ok(Postings { terms, mean_length: length.max(1.0) / passages.max(1.0) })
    }

    /// Returns the passages that have one term of `postings`, and reads the other terms' postings for them.
    pub fn passages_with(self, postings: &mut Postings, text: &str) -> Result<Vec<PassageId>> {
        let Some(term) = postings.terms.iter_mut().find(|term| term.text == text) else { return Ok(Vec::new()) };
        term.read(self.db, &|_| true)?;
        let passages: Vec<PassageId> = term.passages().collect();
        postings.read_around(self.db, passages.iter().copied())?;
        Ok(passages)
    }

    /// Returns the passages that have these terms, which are separated by spaces, one directly after another.
    pub fn with_phrase(self, terms: &str) -> Result<Vec<PassageId>> {
        let mut passages = Vec::new();
        for Part { table, .. } in self.parts {
            let (condition, phrase) = match self.db.0.dialect() {
                Dialect::Sqlite => (format!("{table} MATCH ?1"), format!("\"{terms}\"")),
                Dialect::Postgres => {
                    ("terms @@ (SELECT ?1::tsquery)".into(), format!("'{}'", terms.replace(' ', "' <-> '")))
                }
            };
            let sql = format!("SELECT rowid FROM {table} WHERE {condition}");
            passages.extend(self.db.all(&sql, values![phrase], |row| keywords::passage_at(self.db, row))?);
        }
        Ok(passages)
    }
}

impl Postings {
    /// Reads each term's postings in the blocks of these passages.
    pub fn read_around(&mut self, db: Db, passages: impl Iterator<Item = PassageId>) -> Result<()> {
        if self.terms.iter().all(|term| term.unread.is_empty()) {
            return Ok(());
        }
        let blocks: BTreeSet<i64> = passages.map(block_of).collect();
        self.terms.iter_mut().try_for_each(|term| term.read(db, &|block| blocks.contains(&block)))
    }

    /// Returns, for each block that some term has not read, its first passage and the highest BM25 that a passage in it
    /// can have. They are in the order of the blocks.
    pub fn bounds(&self) -> Vec<Ranked> {
        let unread = self.terms.iter().flat_map(|term| &term.unread);
        let mut bounds: BTreeMap<i64, f32> = unread.map(|summary| (summary.block, 0.0)).collect();
        // The terms are summed in the order of `score`, so that rounding cannot put a score above its bound.
        for term in &self.terms {
            for (block, bound) in &mut bounds {
                let summary = term.unread.binary_search_by_key(block, |summary| summary.block);
                let peaks = summary.map_or(&[][..], |at| &term.unread[at].peaks);
                let weights = peaks.iter().chain(term.postings_in(*block)).map(|posting| self.weight(term, posting));
                *bound += weights.fold(0.0, f32::max);
            }
        }
        bounds.into_iter().map(|(block, bound)| (first_passage(block), bound)).collect()
    }

    /// Returns each passage that has one of the terms, with its BM25, in the order of the passages.
    pub fn scores(&self) -> Vec<Ranked> {
        self.scores_of(&|term| &term.postings)
    }

    /// Like `scores`, for the passages of one block.
    pub fn scores_in(&self, block: i64) -> Vec<Ranked> {
        self.scores_of(&|term| term.postings_in(block))
    }

    fn scores_of(&self, postings: &dyn Fn(&Term) -> &[Posting]) -> Vec<Ranked> {
        let mut scores = Vec::with_capacity(self.terms.iter().map(|term| postings(term).len()).sum());
        for term in &self.terms {
            scores.extend(postings(term).iter().map(|posting| (posting.passage, self.weight(term, posting))));
        }
        // This sort merges the lists, which are each in order. It is stable, so the sums are the same in every store.
        scores.sort_by_key(|(passage, _)| *passage);
        scores.dedup_by(|later, kept| {
            let is_same = later.0 == kept.0;
            if is_same {
                kept.1 += later.1;
            }
            is_same
        });
        scores
    }

    /// Returns the BM25 of one passage.
    pub fn score(&self, passage: PassageId) -> f32 {
        let weights = self.terms.iter().filter_map(|term| Some(self.weight(term, term.posting(passage)?)));
        weights.fold(0.0, |sum, weight| sum + weight)
    }

    /// Returns the number of terms in a passage that has one of these terms.
    pub fn length_of(&self, passage: PassageId) -> Option<u32> {
        self.terms.iter().find_map(|term| term.posting(passage)).map(|posting| posting.length)
    }

    pub fn term(&self, text: &str) -> Option<&Term> {
        self.terms.iter().find(|term| term.text == text)
    }

    fn weight(&self, term: &Term, posting: &Posting) -> f32 {
        let repeats = posting.repeats as f32;
        term.rarity * repeats * (K1 + 1.0) / (repeats + K1 * (1.0 - B + B * posting.length as f32 / self.mean_length))
    }
}

impl Term {
    pub fn passages(&self) -> impl Iterator<Item = PassageId> {
        self.postings.iter().map(|posting| posting.passage)
    }

    pub fn is_indexed(&self) -> bool {
        self.frequency > 0.0
    }

    pub fn repeats_in(&self, passage: PassageId) -> u32 {
        self.posting(passage).map_or(0, |posting| posting.repeats)
    }

    /// Returns how many passages have the term, and how often they have it in all.
    fn counts(&self) -> (usize, usize) {
        let repeats = |posting: &Posting| posting.repeats as usize;
        let passages = self.postings.len() + self.unread.iter().map(|block| block.passages).sum::<usize>();
        let all = self.postings.iter().map(repeats).chain(self.unread.iter().map(|block| block.repeats)).sum::<usize>();
        (passages.saturating_sub(self.lost.len()), all.saturating_sub(self.lost.iter().map(repeats).sum()))
    }

    fn read(&mut self, db: Db, is_wanted: &dyn Fn(i64) -> bool) -> Result<()> {
        let wanted = self.unread.extract_if(.., |summary| is_wanted(summary.block));
        let blocks: Vec<i64> = wanted.map(|summary| summary.block).collect();
        if !blocks.is_empty() {
            let mut postings = term_blocks::read(db, &self.text, &blocks)?;
            postings.retain(|posting| !self.lost.contains(posting));
            self.postings.append(&mut postings);
            // This sort only merges the two lists, which are each in order.
            self.postings.sort_by_key(|posting| posting.passage);
        }
        Ok(())
    }

    fn postings_in(&self, block: i64) -> &[Posting] {
        let start = |block| self.postings.partition_point(|posting| posting.passage < first_passage(block));
        &self.postings[start(block)..start(block + 1)]
    }

    fn posting(&self, passage: PassageId) -> Option<&Posting> {
        self.postings.binary_search_by_key(&passage, |posting| posting.passage).ok().map(|at| &self.postings[at])
    }
}

fn read_fts5(db: Db, table: &str, terms: &mut [Term]) -> Result<()> {
    let sql = format!("SELECT doc FROM {table}_occurring WHERE term = ?1");
    for Term { text, postings: list, .. } in terms {
        db.each(&sql, values![*text], |row| {
            let (passage, length) = keywords::passage_and_length(row.get(0)?);
            match list.last_mut().filter(|last| last.passage == passage) {
                Some(last) => last.repeats = (last.repeats + 1).min(MOST_REPEATS as u32),
                None => list.push(Posting { passage, length: length as u32, repeats: 1 }),
            }
            Ok(())
        })?;
    }
    Ok(())
}

fn read_postgres(db: Db, part: Part, terms: &mut [Term]) -> Result<()> {
    let texts: Vec<String> = terms.iter().map(|term| term.text.clone()).collect();
    let (mut common, mut others) = (Vec::new(), Vec::new());
    let mut summaries = if part.has_blocks(db) { term_blocks::summaries(db, &texts)? } else { Vec::new() }.into_iter();
    for (term, text) in terms.iter_mut().zip(&texts) {
        let blocks = summaries.next().unwrap_or_default();
        if blocks.is_empty() { &mut others } else { &mut common }.push(text.as_str());
        term.unread.extend(blocks);
    }
    let mut add = |text: &str, posting: Posting, sign: i64| match terms.iter_mut().find(|term| term.text == text) {
        Some(term) if sign > 0 => term.postings.push(posting),
        Some(term) => _ = term.lost.insert(posting),
        None => {}
    };
    term_blocks::unpacked_changes(db, &common, &mut add)?;
    keywords::each_posting(db, &format!("(SELECT *, 1 AS sign FROM {})", part.table), &others, &mut add)
}
