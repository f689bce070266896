//! Ranks the passages that have a query's terms by BM25, and reads only the [`term_blocks`] that it must.
//!
//! A passage is handed out once it comes before the best that any unread block could hold. So the order is the very one
//! that reading all postings gives.

use super::best_first::{BestFirst, Ranked};
use super::postings::Postings;
use super::term_blocks;
use crate::Result;
use crate::driver::Db;

/// This many blocks are read first, and twice as many each further time.
const FIRST_BLOCKS: usize = 32;

pub struct ByBm25<'a> {
    postings: &'a mut Postings,
    scored: BestFirst,
    /// For each block that is not yet scored, its first passage and the highest score that it can hold. The best is last.
    bounds: Vec<Ranked>,
    step: usize,
}

impl<'a> ByBm25<'a> {
    pub fn of(postings: &'a mut Postings) -> Self {
        let mut bounds = postings.bounds();
        // The bounds are in the order of their blocks here.
        let is_unread =
            |block| bounds.binary_search_by_key(&term_blocks::first_passage(block), |bound| bound.0).is_ok();
        let mut scores = postings.scores();
        scores.retain(|(passage, _)| !is_unread(term_blocks::block_of(*passage)));
        bounds.sort_unstable_by(|a, b| super::best_first::order(b, a));
        Self { postings, scored: BestFirst::of(vec![scores]), bounds, step: FIRST_BLOCKS }
    }

    /// Returns the next passages in order, or none if all were handed out.
    pub fn more(&mut self, db: Db) -> Result<Vec<Ranked>> {
        loop {
            let best = self.scored.more_before(self.bounds.last().copied());
            if !best.is_empty() || self.bounds.is_empty() {
                return Ok(best);
            }
            let next = self.bounds.split_off(self.bounds.len().saturating_sub(self.step));
            self.postings.read_around(db, next.iter().map(|(first, _)| *first))?;
            for (first, _) in next {
                self.scored.add(self.postings.scores_in(term_blocks::block_of(first)));
            }
            self.step *= 2;
        }
    }
}
