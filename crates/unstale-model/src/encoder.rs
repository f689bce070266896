//! BERT's forward pass over one sequence, on one thread. The result does not depend on any other sequence.
//!
//! A tile of tokens goes through attention, both norms and the feed-forward block while it is still in the cache.

use std::ops::Range;

use crate::kernels::{self, BLOCK, Row, Strided};
use crate::simd::{Simd, lanes, lanes_mut};
use crate::weights::{Layer, Linear, Weights};
use crate::{Pooling, Precision};

/// A tile is a group of tokens that are computed together, and it is at most this many SIMD vectors wide. A matrix
/// product keeps this many times `Simd::ROWS` sums in registers, which leaves just enough for its operands.
const WIDEST_TILE: usize = 3;

/// Calls a method with the tile's width as a constant.
macro_rules! by_width {
    ($encoder:ident.$method:ident($tile:expr $(, $argument:expr)*)) => {
        match $tile.len() {
            1 => $encoder.$method::<1>($tile.start $(, $argument)*),
            2 => $encoder.$method::<2>($tile.start $(, $argument)*),
            _ => $encoder.$method::<WIDEST_TILE>($tile.start $(, $argument)*),
        }
    };
}

/// The memory of one thread, kept from one sequence to the next.
pub struct Encoder<'a, S: Simd> {
    simd: S,
    weights: &'a Weights,
    tokens: usize,
    /// The hidden states of all tokens, stored one tile after another.
    states: Vec<S::Vector>,
    queries: Vec<S::Vector>,
    /// The attention keys of all tokens. Each feature has one row of `stride` SIMD vectors.
    keys: Vec<S::Vector>,
    values: Vec<S::Vector>,
    stride: usize,
    /// `narrow`, `wide` and `scores` are scratch space for one tile.
    narrow: Vec<S::Vector>,
    wide: Vec<S::Vector>,
    scores: Vec<S::Vector>,
    /// Room for a quantised tile; `None` to compute in floats.
    bytes: Option<Vec<S::Vector>>,
}

impl<'a, S: Simd> Encoder<'a, S> {
    /// For sequences of at most `longest` tokens.
    pub fn new(simd: S, weights: &'a Weights, precision: Precision, longest: usize) -> Self {
        let (hidden, wide) =
            (weights.shape.hidden_size, weights.shape.intermediate_size.max(weights.shape.hidden_size));
        let longest = longest.next_multiple_of(BLOCK);
        // Rows an even number of vectors apart would compete for the same few sets of the cache.
        let stride = longest.div_ceil(S::LANES) | 1;
        let zeros = |count| vec![simd.splat(0.0); count];
        Self {
            simd,
            weights,
            tokens: 0,
            states: zeros(hidden * stride),
            queries: zeros(hidden * stride),
            keys: zeros(hidden * stride),
            values: zeros(hidden * stride),
            stride,
            narrow: zeros(hidden * WIDEST_TILE),
            wide: zeros(wide * WIDEST_TILE),
            scores: zeros(longest * WIDEST_TILE),
            bytes: (precision == Precision::Int8).then(|| zeros(wide / 4 * WIDEST_TILE)),
        }
    }

    /// Returns the pooled last layer. `ids` must not be empty, and must lie within the vocabulary and the window.
    pub fn encode(&mut self, ids: &[u32], pooling: Pooling) -> Vec<f32> {
        self.tokens = ids.len();
        let tiles = tiles(ids.len().div_ceil(S::LANES));
        for tile in &tiles {
            by_width!(self.look_up(tile, ids));
        }
        for layer in &self.weights.layers {
            for tile in &tiles {
                by_width!(self.project(tile, layer));
            }
            for tile in &tiles {
                by_width!(self.attend(tile));
                by_width!(self.feed_forward(tile, layer));
            }
        }
        self.pool(&tiles, if pooling == Pooling::Cls { 1 } else { ids.len() })
    }

    fn look_up<const V: usize>(&mut self, first: usize, ids: &[u32]) {
        let (weights, hidden) = (self.weights, self.weights.shape.hidden_size);
        let states = rows::<S, V>(&mut self.states[first * hidden..], hidden);
        let segment = rows::<S, V>(&mut self.narrow, hidden);
        for (row, &value) in segment.iter_mut().zip(weights.segments.iter()) {
            lanes_mut::<S>(row).fill(value);
        }
        let floats = lanes_mut::<S>(states.as_flattened_mut());
        for lane in 0..V * S::LANES {
            // Spare lanes repeat the last token, so that they hold ordinary numbers. Nothing attends to them.
            let position = (first * S::LANES + lane).min(ids.len() - 1);
            let word = &weights.words[ids[position] as usize * hidden..][..hidden];
            let sums = word.iter().zip(&weights.positions[position * hidden..]).map(|(word, place)| word + place);
            floats[lane..].iter_mut().step_by(V * S::LANES).zip(sums).for_each(|(slot, sum)| *slot = sum);
        }
        kernels::add_and_normalise(self.simd, &weights.norm, states, segment);
    }

    fn project<const V: usize>(&mut self, first: usize, layer: &Layer) {
        let hidden = self.weights.shape.hidden_size;
        let states = rows::<S, V>(&mut self.states[first * hidden..], hidden);
        let input = Input::new(self.simd, states, &mut self.bytes);
        input.apply(self.simd, &layer.query, rows::<S, V>(&mut self.queries[first * hidden..], hidden));
        for (linear, all) in [(&layer.key, &mut self.keys), (&layer.value, &mut self.values)] {
            let tile = rows::<S, V>(&mut self.narrow, hidden);
            input.apply(self.simd, linear, tile);
            for (row, all) in tile.iter().zip(all.chunks_exact_mut(self.stride)) {
                all[first..first + V].copy_from_slice(row);
            }
        }
    }

    /// Computes attention for one tile, and overwrites the tile's queries with the result.
    fn attend<const V: usize>(&mut self, first: usize) {
        let (s, hidden) = (self.simd, self.weights.shape.hidden_size);
        let (size, stride) = (hidden / self.weights.shape.num_attention_heads, self.stride * S::LANES);
        let queries = rows::<S, V>(&mut self.queries[first * hidden..], hidden);
        for (head, query) in queries.chunks_exact_mut(size).enumerate() {
            let keys = Strided { values: &lanes::<S>(&self.keys)[head * size * stride..], row: 1, step: stride };
            let values = Strided { values: &lanes::<S>(&self.values)[head * size * stride..], row: stride, step: 1 };
            let scores = rows::<S, V>(&mut self.scores, self.tokens.next_multiple_of(S::ROWS));
            kernels::multiply(s, keys, None, query, scores);
            let scores = &mut scores[..self.tokens];
            let share = kernels::softmax::<S, V>(s, scores, (size as f32).sqrt().recip());
            kernels::multiply(s, values, None, scores, query);
            kernels::scale(s, query, share);
        }
    }

    fn feed_forward<const V: usize>(&mut self, first: usize, layer: &Layer) {
        let (s, hidden) = (self.simd, self.weights.shape.hidden_size);
        let states = rows::<S, V>(&mut self.states[first * hidden..], hidden);
        let found = rows::<S, V>(&mut self.queries[first * hidden..], hidden);
        let narrow = rows::<S, V>(&mut self.narrow, hidden);
        let wide = rows::<S, V>(&mut self.wide, self.weights.shape.intermediate_size);
        Input::new(s, found, &mut self.bytes).apply(s, &layer.merge, narrow);
        kernels::add_and_normalise(s, &layer.attention_norm, states, narrow);
        Input::new(s, states, &mut self.bytes).apply(s, &layer.widen, wide);
        kernels::gelu(s, wide.as_flattened_mut());
        Input::new(s, wide, &mut self.bytes).apply(s, &layer.narrow, narrow);
        kernels::add_and_normalise(s, &layer.output_norm, states, narrow);
    }

    /// The mean of the first `count` tokens, summed in their order whatever the tiles are.
    fn pool(&self, tiles: &[Range<usize>], count: usize) -> Vec<f32> {
        let hidden = self.weights.shape.hidden_size;
        let mut sums = vec![0.0; hidden];
        for tile in tiles {
            let (width, wanted) = (tile.len() * S::LANES, count.saturating_sub(tile.start * S::LANES));
            let rows = lanes::<S>(&self.states[tile.start * hidden..tile.end * hidden]).chunks_exact(width);
            for (sum, row) in sums.iter_mut().zip(rows) {
                *sum = row.iter().take(wanted).fold(*sum, |sum, x| sum + x);
            }
        }
        sums.into_iter().map(|sum| sum / count as f32).collect()
    }
}

/// A tile, ready to be multiplied.
enum Input<'a, S: Simd, const V: usize> {
    Floats(&'a [Row<S, V>]),
    Bytes(kernels::Bytes<'a, S, V>),
}

impl<'a, S: Simd, const V: usize> Input<'a, S, V> {
    fn new(simd: S, tile: &'a [Row<S, V>], bytes: &'a mut Option<Vec<S::Vector>>) -> Self {
        match bytes {
            Some(bytes) => Self::Bytes(kernels::quantise(simd, tile, bytes.as_chunks_mut().0)),
            None => Self::Floats(tile),
        }
    }

    fn apply(&self, simd: S, linear: &Linear, output: &mut [Row<S, V>]) {
        match self {
            Self::Floats(tile) => kernels::linear(simd, linear, tile, output),
            Self::Bytes(tile) => kernels::linear_int8(simd, linear.quantised(), tile, output),
        }
    }
}

fn rows<S: Simd, const V: usize>(vectors: &mut [S::Vector], count: usize) -> &mut [Row<S, V>] {
    &mut vectors.as_chunks_mut().0[..count]
}

/// Splits `vectors` SIMD vectors of tokens into as few tiles as possible, of about equal width. A narrow tile would
/// read every weight for little work.
fn tiles(vectors: usize) -> Vec<Range<usize>> {
    let count = vectors.div_ceil(WIDEST_TILE);
    (0..count).map(|i| i * vectors / count..(i + 1) * vectors / count).collect()
}
