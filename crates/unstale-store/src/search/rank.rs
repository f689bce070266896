//! Puts the candidates of a keyword or hybrid search in order. `docs/search.md` describes each step.

use std::collections::{HashMap, HashSet};

use unstale_core::{PageId, Served, terms};

use super::exact::Exact;
use super::fusion::{self, Evidence};
use super::page_evidence::Pages;
use super::postings::Postings;
use super::{Query, Scored, release_notes, sort_distinct};
use crate::Result;
use crate::driver::Db;

/// Only this many of the best pages have their vectors read. The others seldom rise to the top.
const PAGES_WITH_VECTORS: usize = 32;
/// A hit's score is multiplied by this for each better hit from its page, up to `MOST_REPEATS` times.
const REPEATED_PAGE: f32 = 0.8;
const MOST_REPEATS: i32 = 3;
/// So many first hits are never all from one page, if a candidate is from another.
const VARIED: usize = 5;
/// This many parts at the end of a URL's path count as headings. The earlier ones are much the same for all pages.
const PATH_PARTS: usize = 2;

/// Scores the hits, which come with their cosines, and returns them best first.
pub fn ranked(
    db: Db,
    query: &Query,
    exact: &Exact,
    postings: &mut Postings,
    mut hits: Vec<Scored>,
) -> Result<Vec<Scored>> {
    let pages = Pages::read(db, hits.iter().map(|hit| hit.chunk.page).collect(), query.as_of)?;
    postings.read_around(db, pages.passages().chain(hits.iter().map(|hit| hit.chunk.passage)))?;
    let postings = &*postings;
    let likelihoods = pages.likelihoods(postings);
    let evidence = hits.iter().map(|Scored { chunk, similarity, .. }| Evidence {
        page: chunk.page,
        bm25: postings.score(chunk.passage),
        page_likelihood: likelihoods[&chunk.page],
        in_headings: share_in_headings(chunk, postings),
        cosine: *similarity,
        page_cosine: None,
    });
    let mut evidence: Vec<Evidence> = evidence.collect();
    let bonuses: Vec<f32> = hits.iter().map(|hit| exact.bonus(&hit.chunk, postings)).collect();
    let scores_of = |evidence: &[Evidence]| -> Vec<f32> {
        fusion::scores(evidence).iter().zip(&bonuses).map(|(score, bonus)| score + bonus).collect()
    };
    if let Some((model, vector)) = &query.vector {
        let cosines = pages.cosines(db, &best_pages(&hits, scores_of(&evidence)), *model, vector)?;
        evidence.iter_mut().for_each(|it| it.page_cosine = cosines.get(&it.page).copied());
    }
    let scores = scores_of(&evidence);
    // A hybrid score is at most 1, and a keyword score is on the scale of BM25.
    let unit = if query.vector.is_some() { 1.0 } else { evidence.iter().map(|it| it.bm25).fold(0.0, f32::max) };
    let scale = unit / scores.iter().copied().fold(1.0, f32::max);
    let with_bm25: Vec<(&Served, f32)> = hits.iter().zip(&evidence).map(|(hit, it)| (&hit.chunk, it.bm25)).collect();
    let kept = release_notes::kept(query.words.as_deref().unwrap_or_default(), &with_bm25);
    for ((hit, score), kept) in hits.iter_mut().zip(scores).zip(kept) {
        hit.score = score * scale * kept;
    }
    sort_distinct(&mut hits);
    vary_pages(&mut hits);
    Ok(hits)
}

/// Returns the share of the query's terms, by their rarity, that the chunk's title, headings or address has.
fn share_in_headings(chunk: &Served, postings: &Postings) -> f32 {
    let path = chunk.url.split('/').skip(3).filter(|part| !part.is_empty()).collect::<Vec<_>>();
    let path = path[path.len().saturating_sub(PATH_PARTS)..].join(" ");
    let found = terms::of_text(&[chunk.title.as_str(), &chunk.heading, &path].join("\n"));
    let asked = || postings.terms.iter().filter(|term| term.is_indexed());
    let present = asked().filter(|term| found.split(' ').any(|found| found == term.text));
    present.map(|term| term.rarity).sum::<f32>() / asked().map(|term| term.rarity).sum::<f32>().max(f32::MIN_POSITIVE)
}

fn best_pages(hits: &[Scored], scores: Vec<f32>) -> Vec<PageId> {
    let mut ranked: Vec<(f32, &Served)> = scores.into_iter().zip(hits.iter().map(|hit| &hit.chunk)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.url.cmp(&b.1.url)));
    let mut seen = HashSet::new();
    ranked.iter().map(|(_, chunk)| chunk.page).filter(|page| seen.insert(*page)).take(PAGES_WITH_VECTORS).collect()
}

/// Lowers the later hits of each page, since page evidence lifts all of a page's chunks alike. The hits stay in order
/// of their scores.
fn vary_pages(hits: &mut [Scored]) {
    let mut seen: HashMap<PageId, i32> = HashMap::new();
    for hit in hits.iter_mut() {
        let better = seen.entry(hit.chunk.page).or_default();
        hit.score *= REPEATED_PAGE.powi(MOST_REPEATS.min(*better));
        *better += 1;
    }
    hits.sort_by(|a, b| b.score.total_cmp(&a.score));
    if let Some(other) = hits.iter().position(|hit| hit.chunk.page != hits[0].chunk.page)
        && other >= VARIED
    {
        hits[other].score = hits[VARIED - 1].score;
        hits[VARIED - 1..=other].rotate_right(1);
    }
}
