//! Fuses each candidate's keyword and vector scores into one: a weighted sum, after each is scaled over the candidates.

/// The weight of the keyword score. At a half or more, the only passage with a rare word is never outranked by one that
/// is merely similar.
const KEYWORD_SHARE: f32 = 0.5;

#[derive(Clone, Copy, Debug)]
pub struct Evidence {
    pub bm25: f32,
    /// `None` while the passage's vector is pending.
    pub cosine: Option<f32>,
}

pub fn scores(candidates: &[Evidence], by_keyword: bool, by_vector: bool) -> Vec<f32> {
    let cosines = || candidates.iter().filter_map(|candidate| candidate.cosine);
    let (least, most) = (cosines().fold(f32::MAX, f32::min), cosines().fold(f32::MIN, f32::max));
    let best_bm25 = candidates.iter().fold(f32::MIN_POSITIVE, |best, candidate| best.max(candidate.bm25));
    let score = |candidate: &Evidence| match (by_keyword, by_vector) {
        (true, true) => {
            let keyword = candidate.bm25 / best_bm25;
            let scaled = |cosine: f32| if most > least { (cosine - least) / (most - least) } else { 1.0 };
            // A passage with no vector yet uses its keyword score for both parts, so that new text does not rank below
            // old.
            KEYWORD_SHARE * keyword + (1.0 - KEYWORD_SHARE) * candidate.cosine.map_or(keyword, scaled)
        }
        (true, false) => candidate.bm25,
        _ => candidate.cosine.unwrap_or(0.0),
    };
    candidates.iter().map(score).collect()
}
