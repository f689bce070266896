//! Gathers the candidates of a search from its rankings of passages.
//!
//! The best passages are resolved to their chunks, in order, until enough pass the filters, so a filter never cuts a
//! result short. Bitmaps let a search skip most of the passages that would not pass.

use std::collections::{BTreeSet, HashMap, HashSet};

use unstale_core::{PassageId, Served};

use super::best_first::Ranked;
use super::bitmaps::{BitmapSet, FilterBitmaps};
use super::{Query, column, precedence};
use crate::driver::{Db, Dialect};
use crate::{Result, chunks, counters};

/// A search takes at least this many candidates from each ranking, since later evidence reorders them. So the first
/// hits are the same for any usual `k`.
const DEPTH: usize = 64;
/// It also takes this many beyond `k`. In a vector search that is all, since only exact rescoring can reorder them.
const BEYOND_K: usize = 6;
/// While all candidates are from one page, a search reads on for another, up to this many times as far.
const FURTHER_FOR_A_PAGE: usize = 8;
const RESOLVED_AT_ONCE: usize = 32;
/// On PostgreSQL, the server screens this many passages at a time for a filter that has turned out to be narrow.
const SCREENED_AT_ONCE: usize = 1024;
/// Filling a bitmap costs about as much as resolving one passage to its chunks for every this many rows of the store.
const ROWS_A_RESOLVE: usize = 96;
/// The same for screening one passage, as PostgreSQL does in place of most resolving.
const ROWS_A_SCREENING: usize = 8;

/// The passages looked at so far, each with the chunk to cite for it, or `None` if none of its chunks passes the
/// filters.
pub struct Shortlist<'a> {
    db: Db<'a>,
    query: &'a Query,
    resolved: HashMap<PassageId, Option<Served>>,
    /// The passages that become candidates. They do not depend on how many others were looked at, so a bitmap changes
    /// no result.
    taken: BTreeSet<PassageId>,
    /// The passages that were resolved to no chunk at all, such as those of old versions.
    unserved: HashSet<PassageId>,
    /// How many passages were resolved to `None`.
    refused: usize,
    bitmaps: &'a FilterBitmaps,
    pub active: BitmapSet,
    /// Filling the bitmaps costs as much as resolving this many passages. It is `None` once they are filled, or if they
    /// would not help.
    fill_cost: Option<usize>,
}

impl<'a> Shortlist<'a> {
    pub fn new(db: Db<'a>, bitmaps: &'a FilterBitmaps, query: &'a Query) -> Result<Self> {
        let mut shortlist = Self {
            db,
            query,
            resolved: Default::default(),
            taken: Default::default(),
            unserved: Default::default(),
            refused: 0,
            bitmaps,
            active: Default::default(),
            fill_cost: None,
        };
        if query.as_of.is_none() && !query.filters.is_empty() {
            let rows = counters::get(db, "id")?;
            shortlist.active = bitmaps.ready(db, &query.filters, rows)?;
            let even =
                rows as usize / if db.0.dialect() == Dialect::Postgres { ROWS_A_SCREENING } else { ROWS_A_RESOLVE };
            shortlist.fill_cost = Some(even);
        }
        Ok(shortlist)
    }

    /// Whether under a third of the passages have passed. Only then does it pay to rule passages out beforehand.
    fn is_narrow(&self) -> bool {
        self.refused * 3 > self.resolved.len() * 2 && self.query.as_of.is_none()
    }

    /// Whether so few passages have passed that, at this rate, finding enough would cost more than filling the bitmaps.
    fn is_cheaper_to_fill(&self) -> bool {
        let tried = self.resolved.len();
        let expected = tried.max(tried.saturating_mul(self.wanted()) / (tried.saturating_sub(self.refused) + 1));
        tried > self.wanted().saturating_mul(4) && self.fill_cost.is_some_and(|cost| expected > cost)
    }

    pub fn candidates(mut self) -> Vec<Served> {
        if self.is_narrow() {
            self.bitmaps.missed(&self.query.filters, &self.active);
        }
        self.taken.iter().filter_map(|passage| self.resolved.remove(passage)?).collect()
    }

    /// Returns how many candidates are taken from each ranking.
    pub fn wanted(&self) -> usize {
        let wanted = self.query.k.saturating_add(BEYOND_K);
        if self.query.words.is_none() {
            return wanted;
        }
        // The depth rises in steps, so that successive pages of hits mostly come from the same ranking.
        wanted.max(DEPTH).checked_next_power_of_two().unwrap_or(wanted)
    }

    /// Resolves passages to chunks, best first, until there are enough. `more` gives the next passages of a ranking, and
    /// none at its end. Returns false if a longer ranking is needed: under `k` distinct texts passed the filters, or old
    /// versions took the places of candidates.
    pub fn take_best(&mut self, more: &mut dyn FnMut() -> Result<Vec<Ranked>>) -> Result<bool> {
        let (mut texts, mut pages, mut served) = (HashSet::new(), HashSet::new(), 0);
        let most = self.wanted().saturating_mul(if self.query.words.is_some() { FURTHER_FOR_A_PAGE } else { 1 });
        let at_once = RESOLVED_AT_ONCE.min(self.wanted());
        loop {
            let best: Vec<PassageId> = more()?.into_iter().map(|(passage, _)| passage).collect();
            if best.is_empty() {
                return Ok(texts.len() >= self.query.k && served >= self.wanted());
            }
            let mut screened = 0;
            for (number, batch) in best.chunks(at_once).enumerate() {
                let start = number * at_once;
                if start >= screened && self.is_narrow() && self.db.0.dialect() == Dialect::Postgres {
                    screened = best.len().min(start + SCREENED_AT_ONCE);
                    self.screen(&best[start..screened])?;
                }
                self.resolve(batch)?;
                served += batch.iter().filter(|passage| !self.unserved.contains(passage)).count();
                for chunk in batch.iter().filter_map(|passage| self.resolved.get(passage)?.as_ref()) {
                    let is_new_page = pages.insert(chunk.page);
                    if texts.len() < self.wanted() || is_new_page {
                        self.taken.insert(chunk.passage);
                    }
                    texts.insert(xxhash_rust::xxh3::xxh3_64(chunk.text.as_bytes()));
                    if texts.len() >= if pages.len() > 1 { self.wanted() } else { most } {
                        return Ok(true);
                    }
                }
            }
        }
    }

    /// Returns those of the passages that the bitmaps admit, and that are not yet resolved.
    fn unresolved(&self, passages: &[PassageId]) -> Vec<PassageId> {
        passages.iter().copied().filter(|one| self.active.admits(*one) && !self.resolved.contains_key(one)).collect()
    }

    /// Resolves to `None` the passages that a filter refuses, without reading their chunks.
    fn screen(&mut self, passages: &[PassageId]) -> Result<()> {
        for filter in self.query.filters.iter().filter(|filter| !self.active.covers(filter)) {
            let refused = column::refused_among(self.db, filter, &self.unresolved(passages))?;
            self.refused += refused.len();
            self.resolved.extend(refused.into_iter().map(|passage| (passage, None)));
        }
        Ok(())
    }

    fn resolve(&mut self, passages: &[PassageId]) -> Result<()> {
        let Query { filters, as_of, cutoffs, .. } = self.query;
        let passes = |chunk: &Served| {
            (as_of.is_some() || cutoffs.allow(chunk)) && filters.iter().all(|filter| filter.matches(&chunk.facts()))
        };
        if self.is_cheaper_to_fill() {
            self.fill_cost = None;
            self.bitmaps.missed(filters, &self.active);
            self.active = self.bitmaps.fill(self.db, filters)?;
        }
        let new = self.unresolved(passages);
        for (passage, shown) in new.iter().zip(chunks::of_passages(self.db, &new, *as_of)?) {
            if shown.is_empty() {
                self.unserved.insert(*passage);
            }
            let cited = shown.into_iter().filter(passes).min_by(|a, b| precedence(a).cmp(&precedence(b)));
            self.refused += usize::from(cited.is_none());
            self.resolved.insert(*passage, cited);
        }
        Ok(())
    }
}
