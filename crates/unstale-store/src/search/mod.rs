//! Keyword, vector and hybrid search over one snapshot.
//!
//! Keyword search and vector search each rank passages. The best are then resolved to their chunks, in order, until
//! enough pass the filters, so a filter never cuts a result short. [`bitmaps`] let a search skip most of the passages
//! that would not pass.

mod bitmaps;
mod codes;
mod fusion;
mod graph;
pub(crate) mod keywords;
pub(crate) mod nearness;

use std::collections::{HashMap, HashSet};

use unstale_core::filter::Filter;
use unstale_core::{ModelId, PassageId, Served, Time, terms};

use self::bitmaps::BitmapSet;
pub(crate) use self::bitmaps::FilterBitmaps;
pub(crate) use self::codes::Blocks;
use self::fusion::Evidence;
use crate::driver::{Db, Dialect};
use crate::{Cutoffs, Result, Store, chunks, counters, vectors};

/// A hybrid search takes this many candidates beyond `k` from each ranking, since exact rescoring and fusion may
/// reorder them.
const DEPTH: usize = 60;
/// A search with only one ranking takes this many candidates beyond `k`, since only exact rescoring can reorder them.
const DEPTH_ALONE: usize = 6;
const RESOLVED_AT_ONCE: usize = 32;
/// At least this many of the best passages are sorted at first. Selecting them from a million costs no more than
/// selecting ten, and a filter may need them all.
const SORTED_FIRST: usize = 4096;
/// Filling a bitmap costs about as much as resolving one passage to its chunks for every this many rows of the store.
const ROWS_A_RESOLVE: usize = 24;

#[derive(Clone, Debug, Default)]
pub struct Query {
    /// Searches by keyword when set.
    pub words: Option<String>,
    /// Searches by this model's vectors when set.
    pub vector: Option<(ModelId, Vec<f32>)>,
    pub k: usize,
    pub filters: Vec<Filter>,
    pub as_of: Option<Time>,
    pub cutoffs: Cutoffs,
}

#[derive(Clone, Debug)]
pub struct Scored {
    pub chunk: Served,
    /// The BM25 score in a keyword search, the cosine in a vector search, or a fused score from 0 to 1 in a hybrid one.
    pub score: f32,
    /// The cosine of query and passage, where both have a vector.
    pub similarity: Option<f32>,
}

impl Store {
    /// Returns the best `k` chunks. No two of them have the same text.
    pub async fn search(&self, query: Query) -> Result<Vec<Scored>> {
        // A PostgreSQL server may be restored to an earlier state while this process runs, so there bitmaps last for
        // one search only.
        let bitmaps = if self.backend.dialect() == Dialect::Sqlite { Some(self.bitmaps.clone()) } else { None };
        let blocks = self.blocks.clone();
        let hits = self.read(move |db| search(db, &blocks, &bitmaps.unwrap_or_default(), &query)).await?;
        self.bitmaps.fill_in_background(&self.backend);
        Ok(hits)
    }
}

fn search(db: Db, blocks: &Blocks, bitmaps: &FilterBitmaps, query: &Query) -> Result<Vec<Scored>> {
    let mut shortlist = Shortlist::new(db, bitmaps, query)?;
    let mut by_keyword = keywords::scores(db, &query.words.as_deref().map(terms::of_query).unwrap_or_default())?;
    shortlist.take_best(&mut by_keyword)?;
    if let Some((model, vector)) = &query.vector {
        vectors::check_dimensions(db, *model, vector)?;
        let (wanted, active) = (query.k.saturating_add(DEPTH), shortlist.active.clone());
        nearness::widen(db, blocks, &active, *model, vector, wanted, |ranked| shortlist.take_best(ranked))?;
    }
    let mut evidence: HashMap<PassageId, Evidence> = HashMap::new();
    let candidates = shortlist.candidates();
    let passages: Vec<PassageId> = candidates.iter().map(|chunk| chunk.passage).collect();
    let cosines = match &query.vector {
        Some((model, ours)) => {
            vectors::of(db, *model, &passages)?.into_iter().map(|theirs| Some(dot(ours, &theirs?))).collect()
        }
        None => vec![None; passages.len()],
    };
    evidence.extend(passages.into_iter().zip(cosines).map(|(id, cosine)| (id, Evidence { bm25: 0.0, cosine })));
    for (passage, bm25) in by_keyword {
        evidence.entry(passage).and_modify(|evidence| evidence.bm25 = bm25);
    }
    let evidence: Vec<Evidence> = candidates.iter().map(|chunk| evidence[&chunk.passage]).collect();
    let scores = fusion::scores(&evidence, query.words.is_some(), query.vector.is_some());
    let scored = candidates.into_iter().zip(scores).zip(evidence);
    let mut hits: Vec<Scored> =
        scored.map(|((chunk, score), seen)| Scored { chunk, score, similarity: seen.cosine }).collect();
    hits.sort_by(|a, b| b.score.total_cmp(&a.score).then_with(|| precedence(&a.chunk).cmp(&precedence(&b.chunk))));
    let mut texts = HashSet::new();
    hits.retain(|hit| texts.len() < query.k && texts.insert(hit.chunk.text.clone()));
    Ok(hits)
}

/// The passages looked at so far, each with the chunk to cite for it, or `None` if none of its chunks passes the
/// filters.
struct Shortlist<'a> {
    db: Db<'a>,
    query: &'a Query,
    resolved: HashMap<PassageId, Option<Served>>,
    /// The passages that become candidates. They do not depend on how many others were looked at, so a bitmap changes
    /// no result.
    taken: HashSet<PassageId>,
    bitmaps: &'a FilterBitmaps,
    active: BitmapSet,
    /// Once this many passages have been resolved, it is cheaper to fill the bitmaps than to go on without them.
    fill_after: Option<usize>,
}

impl<'a> Shortlist<'a> {
    fn new(db: Db<'a>, bitmaps: &'a FilterBitmaps, query: &'a Query) -> Result<Self> {
        let (resolved, taken, active) = Default::default();
        let mut shortlist = Self { db, query, resolved, taken, bitmaps, active, fill_after: None };
        if query.as_of.is_none() && !query.filters.is_empty() {
            let rows = counters::get(db, "id")?;
            shortlist.active = bitmaps.ready(db, &query.filters, rows)?;
            let even = rows as usize / ROWS_A_RESOLVE;
            shortlist.fill_after = Some(even.saturating_add(shortlist.wanted().saturating_mul(4)));
        }
        Ok(shortlist)
    }

    fn candidates(mut self) -> Vec<Served> {
        let refused = self.resolved.values().filter(|chunk| chunk.is_none()).count();
        // A bitmap helps only if under a third of the passages pass. Otherwise scoring every vector is as quick.
        if refused * 3 > self.resolved.len() * 2 && self.query.as_of.is_none() {
            self.bitmaps.missed(&self.query.filters, &self.active);
        }
        self.taken.iter().filter_map(|passage| self.resolved.remove(passage)?).collect()
    }

    fn wanted(&self) -> usize {
        let is_hybrid = self.query.words.is_some() && self.query.vector.is_some();
        self.query.k.saturating_add(if is_hybrid { DEPTH } else { DEPTH_ALONE })
    }

    /// Resolves passages to chunks, best first, until there are enough. Returns whether at least `k` distinct texts
    /// passed the filters.
    fn take_best(&mut self, mut ranked: &mut [(PassageId, f32)]) -> Result<bool> {
        let best_first = |a: &(PassageId, f32), b: &(PassageId, f32)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
        let (mut texts, mut step) = (HashSet::new(), self.wanted().max(SORTED_FIRST));
        while !ranked.is_empty() {
            if step < ranked.len() {
                ranked.select_nth_unstable_by(step, best_first);
            }
            let (best, rest) = ranked.split_at_mut(step.min(ranked.len()));
            best.sort_unstable_by(best_first);
            for batch in best.chunks(RESOLVED_AT_ONCE) {
                self.resolve(batch)?;
                for chunk in batch.iter().filter_map(|(passage, _)| self.resolved.get(passage)?.as_ref()) {
                    self.taken.insert(chunk.passage);
                    texts.insert(xxhash_rust::xxh3::xxh3_64(chunk.text.as_bytes()));
                    if texts.len() >= self.wanted() {
                        return Ok(true);
                    }
                }
            }
            (ranked, step) = (rest, step.saturating_mul(4));
        }
        Ok(texts.len() >= self.query.k)
    }

    fn resolve(&mut self, ranked: &[(PassageId, f32)]) -> Result<()> {
        let Query { filters, as_of, cutoffs, .. } = self.query;
        let passes = |chunk: &Served| {
            (as_of.is_some() || cutoffs.allow(chunk)) && filters.iter().all(|filter| filter.matches(&chunk.facts()))
        };
        if self.fill_after.take_if(|fill_after| self.resolved.len() > *fill_after).is_some() {
            self.active = self.bitmaps.fill(self.db, filters)?;
        }
        let admitted = ranked.iter().map(|one| one.0).filter(|one| self.active.admits(*one));
        let new: Vec<PassageId> = admitted.filter(|one| !self.resolved.contains_key(one)).collect();
        for (passage, shown) in new.iter().zip(chunks::of_passages(self.db, &new, *as_of)?) {
            let cited = shown.into_iter().filter(passes).min_by(|a, b| precedence(a).cmp(&precedence(b)));
            self.resolved.insert(*passage, cited);
        }
        Ok(())
    }
}

/// Orders chunks that are otherwise equal. The shortest URL comes first, as it does among duplicate pages.
fn precedence(chunk: &Served) -> impl Ord {
    (chunk.url.len(), &chunk.url, &chunk.source, chunk.id)
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
