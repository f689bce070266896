//! Keyword, vector and hybrid search over one snapshot.
//!
//! Keywords, vectors and [`exact`] matches each rank passages, and the best of each make the [`shortlist`]. Only those
//! are then weighed by all the evidence, in [`rank`], so that costs the same in a store of any size.

mod best_first;
mod bitmaps;
mod by_bm25;
mod codes;
mod column;
mod dot_product;
mod exact;
mod fusion;
mod graph;
pub(crate) mod keywords;
pub(crate) mod nearness;
mod page_evidence;
pub(crate) mod postings;
mod rank;
mod release_notes;
mod shortlist;
mod term_blocks;
mod value_index;

use std::collections::HashSet;

use unstale_core::filter::Filter;
use unstale_core::{ModelId, PassageId, Served, Time, terms};

use self::best_first::BestFirst;
pub(crate) use self::bitmaps::FilterBitmaps;
use self::by_bm25::ByBm25;
pub(crate) use self::codes::Blocks;
use self::exact::Exact;
use self::postings::Reader;
use self::shortlist::Shortlist;
use crate::driver::{Db, Dialect};
use crate::{Cutoffs, Result, Store, counters, vectors};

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
    /// The cosine in a vector search. A hybrid score is from 0 to 1, and a keyword score from 0 to the best BM25.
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

    /// Returns the number of distinct passages that pages have now.
    pub async fn count_passages(&self) -> Result<usize> {
        self.read(|db| Ok(counters::get(db, keywords::CURRENT.passages)?.max(0) as usize)).await
    }
}

fn search(db: Db, blocks: &Blocks, bitmaps: &FilterBitmaps, query: &Query) -> Result<Vec<Scored>> {
    if db.0.dialect() == Dialect::Sqlite {
        bitmaps.watch_values(db)?;
    }
    let words = query.words.as_deref().unwrap_or_default();
    let reader = Reader::new(db, query.as_of);
    let mut postings = reader.lazy_postings(terms::of_query(words))?;
    let exact = Exact::of(words);

    let mut shortlist = Shortlist::new(db, bitmaps, query)?;
    let mut by_bm25 = ByBm25::of(&mut postings);
    shortlist.take_best(&mut || by_bm25.more(db))?;
    for passages in [exact.defining(reader)?, exact.matching(reader, &mut postings)?] {
        postings.read_around(db, passages.iter().copied())?;
        let scored = passages.into_iter().map(|passage| (passage, postings.score(passage)));
        let mut ranking = BestFirst::of(vec![scored.collect()]);
        shortlist.take_best(&mut || Ok(ranking.more()))?;
    }
    if let Some((model, vector)) = &query.vector {
        vectors::check_dimensions(db, *model, vector)?;
        let (wanted, active) = (shortlist.wanted(), shortlist.active.clone());
        let enough = |mut ranking: BestFirst| shortlist.take_best(&mut || Ok(ranking.more()));
        nearness::widen(db, blocks, &active, *model, vector, wanted, enough)?;
    }

    let mut hits = scored_by_cosine(db, query, shortlist.candidates())?;
    if query.words.is_some() {
        hits = rank::ranked(db, query, &exact, &mut postings, hits)?;
    } else {
        sort_distinct(&mut hits);
    }
    hits.truncate(query.k);
    Ok(hits)
}

fn scored_by_cosine(db: Db, query: &Query, chunks: Vec<Served>) -> Result<Vec<Scored>> {
    let passages: Vec<PassageId> = chunks.iter().map(|chunk| chunk.passage).collect();
    let cosines = match &query.vector {
        Some((model, ours)) => {
            vectors::of(db, *model, &passages)?.into_iter().map(|theirs| Some(dot(ours, &theirs?))).collect()
        }
        None => vec![None; passages.len()],
    };
    let scored =
        |(chunk, cosine): (Served, Option<f32>)| Scored { chunk, score: cosine.unwrap_or(0.0), similarity: cosine };
    Ok(chunks.into_iter().zip(cosines).map(scored).collect())
}

/// Sorts the hits by score, and keeps only the best of those with the same text.
fn sort_distinct(hits: &mut Vec<Scored>) {
    hits.sort_by(|a, b| b.score.total_cmp(&a.score).then_with(|| precedence(&a.chunk).cmp(&precedence(&b.chunk))));
    let mut texts = HashSet::new();
    hits.retain(|hit| texts.insert(hit.chunk.text.clone()));
}

/// Orders chunks that are otherwise equal. The shortest URL comes first, as it does among duplicate pages.
fn precedence(chunk: &Served) -> impl Ord {
    (chunk.url.len(), &chunk.url, &chunk.source, chunk.id)
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
