//! Finds texts that are nearly the same without comparing each pair.
//!
//! This is one-permutation MinHash: each run of words is hashed once into one of 128 bins, and each bin keeps its least
//! hash. That estimates resemblance as 128 permutations would, for the cost of one.

use crate::words::{self, mix};

const VALUES: usize = 128;
/// With 8 values a band, texts that are 85% alike share a band 99.4% of the time, and those half alike 6%.
const BANDS: usize = 16;
const NEAR: f64 = 0.85;
/// The number of words in a shingle. It is enough that pages which share only a vocabulary share few shingles.
const SHINGLE: usize = 4;

/// A text's MinHash, with 16 bits for each bin. Two bins that differ agree by chance once in 65,536.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature([u16; VALUES]);

impl Signature {
    pub fn of(text: &str) -> Self {
        const EMPTY: u64 = u64::MAX;
        let words = words::hashes(text);
        let mut least = [EMPTY; VALUES];
        for shingle in words::shingles(&words, SHINGLE.min(words.len())) {
            let bin = &mut least[shingle as usize % VALUES];
            *bin = shingle.min(*bin);
        }
        // A short text leaves bins empty. An empty bin takes the value of a filled one, which it looks for in an order
        // that depends on the bin but not on the text.
        Self(std::array::from_fn(|bin| {
            let stride = mix(bin as u64) as u8 as usize | 1;
            let mut lenders = (0..VALUES).map(|step| least[(bin + step * stride) % VALUES]);
            mix(lenders.find(|&hash| hash != EMPTY).unwrap_or(EMPTY)) as u16
        }))
    }

    /// Whether the texts share about 85% of their runs of words, or more.
    pub fn is_near(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).filter(|(a, b)| a == b).count() as f64 >= NEAR * VALUES as f64
    }

    /// Keys under which to look for candidates: near texts almost always share one.
    pub fn bands(&self) -> [u64; BANDS] {
        const ROWS: usize = VALUES / BANDS;
        std::array::from_fn(|band| {
            self.0[band * ROWS..][..ROWS].iter().fold(mix(band as u64), |key, &value| mix(key ^ u64::from(value)))
        })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|value| value.to_le_bytes()).collect()
    }

    pub fn from_bytes(b: &[u8]) -> Option<Self> {
        (b.len() == 2 * VALUES).then(|| Self(std::array::from_fn(|i| u16::from_le_bytes([b[2 * i], b[2 * i + 1]]))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_are_near_when_few_words_differ() {
        let mut random = fastrand::Rng::with_seed(1);
        for (length, edits, near) in [(600, 3, true), (120, 1, true), (600, 40, false), (12, 3, false)].repeat(20) {
            let mut words: Vec<_> = (0..length).map(|_| random.u32(..).to_string()).collect();
            let old = Signature::of(&words.join(" "));
            words.iter_mut().step_by(length / edits).for_each(|word| word.push('x'));
            let new = Signature::of(&words.join(" "));
            assert_eq!(old.is_near(&new), near, "{edits} of {length}");
            assert!(!near || old.bands().iter().any(|band| new.bands().contains(band)));
        }
    }

    #[test]
    fn a_signature_ignores_case_and_layout_and_survives_storage() {
        let signature = Signature::of("One two,\n\nthree.");
        assert_eq!(signature, Signature::of("one TWO three"));
        assert!(!signature.is_near(&Signature::of("")));
        assert_eq!(Signature::from_bytes(&signature.to_bytes()), Some(signature));
        assert_eq!(Signature::from_bytes(&[0; 3]), None);
    }
}
