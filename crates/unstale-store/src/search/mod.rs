//! Keyword, vector and hybrid search over one snapshot.
//!
//! Each side ranks every passage. Its best are then resolved to chunks, in order, until enough pass the filters, so
//! a filter never cuts a result short.

pub(crate) mod codes;
mod fusion;

use std::collections::{HashMap, HashSet};

use unstale_core::filter::Filter;
use unstale_core::{Served, Time, terms};

use self::fusion::Evidence;
use crate::driver::{Db, values};
use crate::{Cutoffs, Result, Store, chunks, vectors};

/// Candidates from each side beyond `k`: room for quantisation and for the other side's opinion to reorder them.
const DEPTH: usize = 60;

#[derive(Clone, Debug, Default)]
pub struct Query {
    /// Searches by keyword when set.
    pub words: Option<String>,
    /// Searches by this model's vectors when set.
    pub vector: Option<(i64, Vec<f32>)>,
    pub k: usize,
    pub filters: Vec<Filter>,
    pub as_of: Option<Time>,
    pub cutoffs: Cutoffs,
}

#[derive(Clone, Debug)]
pub struct Scored {
    pub chunk: Served,
    /// BM25 or cosine for one side alone; from 0 to 1 for both.
    pub score: f32,
    /// The cosine of query and passage, where both have a vector.
    pub similarity: Option<f32>,
}

impl Store {
    /// The best `k` chunks, each text once.
    pub async fn search(&self, query: Query) -> Result<Vec<Scored>> {
        self.read(move |db| search(db, &query)).await
    }
}

fn search(db: Db, query: &Query) -> Result<Vec<Scored>> {
    let mut by_keyword = query.words.as_deref().map(|words| keyword_scores(db, words)).transpose()?.unwrap_or_default();
    let mut found = Found { db, query, resolved: HashMap::new() };
    found.take_best(&mut by_keyword)?;
    if let Some((model, vector)) = &query.vector {
        found.take_best(&mut codes::scan(db, *model, vector)?)?;
    }
    let mut evidence: HashMap<i64, Evidence> = HashMap::new();
    let candidates: Vec<Served> = found.resolved.into_values().flatten().collect();
    for chunk in &candidates {
        let cosine = match &query.vector {
            Some((model, ours)) => vectors::vector(db, *model, chunk.passage)?.map(|theirs| dot(ours, &theirs)),
            None => None,
        };
        evidence.insert(chunk.passage, Evidence { bm25: 0.0, cosine });
    }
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

fn keyword_scores(db: Db, words: &str) -> Result<Vec<(i64, f32)>> {
    let quoted: Vec<String> = terms::of_query(words).iter().map(|term| format!("\"{term}\"")).collect();
    if quoted.is_empty() {
        return Ok(Vec::new());
    }
    let sql = "SELECT rowid, -bm25(terms) FROM terms WHERE terms MATCH ?1";
    db.all(sql, values![quoted.join(" OR ")], |row| Ok((row.get(0)?, row.get::<f64>(1)? as f32)))
}

/// The passages looked at so far, each with the chunk that stands for it, if any does.
struct Found<'a> {
    db: Db<'a>,
    query: &'a Query,
    resolved: HashMap<i64, Option<Served>>,
}

impl Found<'_> {
    fn take_best(&mut self, mut ranked: &mut [(i64, f32)]) -> Result<()> {
        let best_first = |a: &(i64, f32), b: &(i64, f32)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
        let wanted = self.query.k.saturating_add(DEPTH);
        let (mut texts, mut step) = (HashSet::new(), wanted);
        while !ranked.is_empty() {
            if step < ranked.len() {
                ranked.select_nth_unstable_by(step, best_first);
            }
            let (best, rest) = ranked.split_at_mut(step.min(ranked.len()));
            best.sort_unstable_by(best_first);
            for (passage, _) in best {
                texts.extend(self.resolve(*passage)?.map(|chunk| xxhash_rust::xxh3::xxh3_64(chunk.text.as_bytes())));
                if texts.len() >= wanted {
                    return Ok(());
                }
            }
            (ranked, step) = (rest, step.saturating_mul(4));
        }
        Ok(())
    }

    fn resolve(&mut self, passage: i64) -> Result<Option<&Served>> {
        if !self.resolved.contains_key(&passage) {
            let Query { filters, as_of, cutoffs, .. } = self.query;
            let passes = |chunk: &Served| {
                (as_of.is_some() || cutoffs.allow(chunk)) && filters.iter().all(|filter| filter.matches(&chunk.facts()))
            };
            let shown = chunks::of_passage(self.db, passage, *as_of)?.into_iter().filter(passes);
            self.resolved.insert(passage, shown.min_by(|a, b| precedence(a).cmp(&precedence(b))));
        }
        Ok(self.resolved[&passage].as_ref())
    }
}

/// Among equals, the shortest URL is cited, as it is among duplicates.
fn precedence(chunk: &Served) -> impl Ord {
    (chunk.url.len(), &chunk.url, &chunk.source, chunk.id)
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
