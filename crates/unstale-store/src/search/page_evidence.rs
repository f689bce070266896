//! Scores the whole pages on which the candidates stand. A page that is about the query beats one that touches on it.
//!
//! Nothing is kept for whole pages, so nothing can fall behind their chunks. The work of one search is bounded instead.

use std::collections::{BTreeMap, HashMap};

use unstale_core::{ModelId, PageId, PassageId, Time};

use super::dot;
use super::postings::Postings;
use crate::driver::{Db, values};
use crate::{Result, vectors};

/// A longer page is judged by this many of its chunks.
const MOST_CHUNKS: usize = 512;
/// A page's vector is the mean of this many of its first. They say what it is about better than all of them do.
const OPENING: usize = 3;
/// The usual constant of Dirichlet smoothing: each page counts as if it had this many more terms of average text.
const SMOOTHING: f32 = 2000.0;

/// The passages of some pages, each with its size in bytes, in the order of its page.
pub struct Pages(BTreeMap<PageId, Vec<(PassageId, usize)>>);

impl Pages {
    pub fn read(db: Db, mut pages: Vec<PageId>, as_of: Option<Time>) -> Result<Self> {
        pages.sort_unstable();
        pages.dedup();
        let stood = match as_of {
            Some(_) => "since <= ?2 AND (until IS NULL OR until > ?2) ORDER BY place",
            None => "until IS NULL ORDER BY until, place",
        };
        let sql = format!("SELECT passage, bytes FROM chunks WHERE page = ?1 AND {stood} LIMIT {MOST_CHUNKS}");
        let lists = pages.iter().map(|page| match &as_of {
            Some(time) => values![*page, *time].to_vec(),
            None => values![*page].to_vec(),
        });
        let passages = db.all_for(&sql, lists, |row| Ok((row.get(0)?, row.get(1)?)))?;
        Ok(Self(pages.into_iter().zip(passages).collect()))
    }

    pub fn passages(&self) -> impl Iterator<Item = PassageId> {
        self.0.values().flatten().map(|(passage, _)| *passage)
    }

    /// Returns for each page the logarithm of the likelihood that its text gives the query, as a mean over the terms.
    pub fn likelihoods(&self, postings: &Postings) -> HashMap<PageId, f32> {
        let terms: Vec<_> = postings.terms.iter().filter(|term| term.is_indexed()).collect();
        // The keyword index tells the length only of the passages that match. Those show how many terms a byte is.
        let (mut matched_terms, mut matched_bytes) = (0, 0);
        for (passage, bytes) in self.0.values().flatten() {
            if let Some(length) = postings.length_of(*passage) {
                matched_terms += length as usize;
                matched_bytes += bytes;
            }
        }
        let terms_a_byte = matched_terms as f32 / matched_bytes.max(1) as f32;
        let likelihood = |passages: &[(PassageId, usize)]| {
            let length = terms_a_byte * passages.iter().map(|(_, bytes)| bytes).sum::<usize>() as f32;
            let logarithms = terms.iter().map(|term| {
                let repeats: u32 = passages.iter().map(|(passage, _)| term.repeats_in(*passage)).sum();
                ((repeats as f32 + SMOOTHING * term.frequency) / (length + SMOOTHING)).ln()
            });
            logarithms.sum::<f32>() / terms.len().max(1) as f32
        };
        self.0.iter().map(|(page, passages)| (*page, likelihood(passages))).collect()
    }

    /// Returns the cosine of the query and the vector of each of these pages that has one.
    pub fn cosines(&self, db: Db, wanted: &[PageId], model: ModelId, query: &[f32]) -> Result<HashMap<PageId, f32>> {
        let (mut pages, mut passages) = (Vec::new(), Vec::new());
        for (page, listed) in self.0.iter().filter(|(page, _)| wanted.contains(page)) {
            for (passage, _) in listed.iter().take(OPENING) {
                pages.push(*page);
                passages.push(*passage);
            }
        }
        let mut sums: HashMap<PageId, Vec<f32>> = HashMap::new();
        for (page, vector) in pages.into_iter().zip(vectors::of(db, model, &passages)?) {
            let Some(vector) = vector else { continue };
            let sum = sums.entry(page).or_insert_with(|| vec![0.0; vector.len()]);
            sum.iter_mut().zip(vector).for_each(|(sum, part)| *sum += part);
        }
        let cosine = |sum: &[f32]| dot(query, sum) / dot(sum, sum).sqrt().max(f32::MIN_POSITIVE);
        Ok(sums.into_iter().map(|(page, sum)| (page, cosine(&sum))).collect())
    }
}
