//! The forward pass over one sequence, on one thread. The result does not depend on any other sequence.
//!
//! A tile of tokens goes through attention, both norms and the feed-forward block while it is still in the cache.

use std::ops::Range;

use crate::architecture::Activation;
use crate::attention::Memory;
use crate::bytes;
use crate::kernels::{self, Row};
use crate::linear::Linear;
use crate::simd::{Simd, lanes, lanes_mut};
use crate::weights::{Layer, Norm, Norms, Weights};
use crate::{Pooling, Precision};

/// A tile is a group of tokens that are computed together, and it is at most this many SIMD vectors wide. A matrix
/// product keeps this many times `Simd::ROWS` sums in registers, which leaves just enough for its operands.
pub const WIDEST_TILE: usize = 3;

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
    /// The hidden states of all tokens, stored one tile after another.
    states: Vec<S::Vector>,
    queries: Vec<S::Vector>,
    memory: Memory<'a, S>,
    /// `normal`, `narrow`, `wide` and `gate` are scratch space for one tile.
    normal: Vec<S::Vector>,
    narrow: Vec<S::Vector>,
    wide: Vec<S::Vector>,
    gate: Vec<S::Vector>,
    /// Room for a quantised tile; `None` to compute in floats.
    bytes: Option<Vec<S::Vector>>,
}

impl<'a, S: Simd> Encoder<'a, S> {
    /// For sequences of at most `longest` tokens.
    pub fn new(simd: S, weights: &'a Weights, precision: Precision, longest: usize) -> Self {
        let (hidden, wide) =
            (weights.shape.hidden_size, weights.shape.intermediate_size.max(weights.shape.hidden_size));
        let vectors = longest.div_ceil(S::LANES);
        let zeros = |count| vec![simd.splat(0.0); count];
        Self {
            simd,
            weights,
            states: zeros(hidden * vectors),
            queries: zeros(hidden * vectors),
            memory: Memory::new(simd, weights, longest),
            normal: zeros(hidden * WIDEST_TILE),
            narrow: zeros(hidden * WIDEST_TILE),
            wide: zeros(wide * WIDEST_TILE),
            gate: zeros(wide * WIDEST_TILE),
            bytes: (precision == Precision::Int8).then(|| zeros(bytes::rows_for(wide) * WIDEST_TILE)),
        }
    }

    /// Returns the pooled last layer. `ids` must not be empty, and must lie within the vocabulary and the window.
    pub fn encode(&mut self, ids: &[u32], pooling: Pooling) -> Vec<f32> {
        let weights = self.weights;
        let tiles = tiles(ids.len().div_ceil(S::LANES));
        let holding = |tokens: usize| tiles.iter().take_while(move |tile| tile.start * S::LANES < tokens);
        let pooled = if pooling == Pooling::Cls { 1 } else { ids.len() };
        let needed = needed_tokens(&weights.layers, pooled, ids.len());
        for tile in holding(needed[0]) {
            by_width!(self.look_up(tile, ids));
        }
        for (layer, needed) in weights.layers.iter().zip(needed.windows(2)) {
            let (inputs, outputs) = (needed[0], needed[1]);
            for tile in holding(inputs) {
                by_width!(self.project(tile, layer, tile.start * S::LANES < outputs));
            }
            for tile in holding(outputs) {
                by_width!(self.attend(tile, layer, inputs));
                by_width!(self.feed_forward(tile, layer));
            }
        }
        if let Some(norm) = &weights.final_norm {
            for tile in holding(pooled) {
                by_width!(self.normalise(tile, norm));
            }
        }
        self.pool(&tiles, pooled)
    }

    fn look_up<const V: usize>(&mut self, first: usize, ids: &[u32]) {
        let (weights, hidden) = (self.weights, self.weights.shape.hidden_size);
        let floats = lanes_mut::<S>(&mut self.states[first * hidden..][..V * hidden]);
        let (mut scratch, mut sum) = (Vec::new(), vec![0.0; hidden]);
        let add = |sum: &mut [f32], row: &[f32]| sum.iter_mut().zip(row).for_each(|(sum, x)| *sum += x);
        for lane in 0..V * S::LANES {
            // Spare lanes repeat the last token, so that they hold ordinary numbers. Nothing attends to them.
            let position = (first * S::LANES + lane).min(ids.len() - 1);
            let word = ids[position] as usize;
            sum.copy_from_slice(weights.words.rows(word..word + 1, &mut scratch));
            if let Some(positions) = &weights.positions {
                add(&mut sum, positions.rows(position..position + 1, &mut scratch));
            }
            if let Some(segments) = &weights.segments {
                add(&mut sum, segments);
            }
            floats[lane..].iter_mut().step_by(V * S::LANES).zip(&sum).for_each(|(slot, sum)| *slot = *sum);
        }
        self.normalise::<V>(first, &weights.norm);
    }

    fn normalise<const V: usize>(&mut self, first: usize, norm: &Norm) {
        let hidden = self.weights.shape.hidden_size;
        kernels::normalise(self.simd, norm, rows::<S, V>(&mut self.states[first * hidden..], hidden));
    }

    /// Computes a tile's keys and values, and its queries if it `attends`.
    fn project<const V: usize>(&mut self, first: usize, layer: &Layer, attends: bool) {
        let (s, hidden) = (self.simd, self.weights.shape.hidden_size);
        let mut states = &*rows::<S, V>(&mut self.states[first * hidden..], hidden);
        if let Norms::Before { attention: Some(norm), .. } = &layer.norms {
            states = normal_copy(s, norm, states, &mut self.normal);
        }
        let input = Input::new(s, states, &mut self.bytes);
        if attends {
            input.apply(s, &layer.query, rows::<S, V>(&mut self.queries[first * hidden..], hidden));
        }
        let keys = rows::<S, V>(&mut self.narrow, hidden);
        let values = rows::<S, V>(&mut self.wide, hidden);
        input.apply(s, &layer.key, keys);
        input.apply(s, &layer.value, values);
        self.memory.store(layer.attention, first, keys, values);
    }

    /// Overwrites a tile's queries with what they find among the first `tokens` tokens.
    fn attend<const V: usize>(&mut self, first: usize, layer: &Layer, tokens: usize) {
        let hidden = self.weights.shape.hidden_size;
        self.memory.attend(layer.attention, first, tokens, rows::<S, V>(&mut self.queries[first * hidden..], hidden));
    }

    fn feed_forward<const V: usize>(&mut self, first: usize, layer: &Layer) {
        let (s, hidden) = (self.simd, self.weights.shape.hidden_size);
        let states = rows::<S, V>(&mut self.states[first * hidden..], hidden);
        let found = rows::<S, V>(&mut self.queries[first * hidden..], hidden);
        let narrow = rows::<S, V>(&mut self.narrow, hidden);
        let wide = rows::<S, V>(&mut self.wide, self.weights.shape.intermediate_size);
        Input::new(s, found, &mut self.bytes).apply(s, &layer.merge, narrow);
        kernels::add(s, states.as_flattened_mut(), narrow.as_flattened());
        let normal = match &layer.norms {
            Norms::Before { feed_forward, .. } => normal_copy(s, feed_forward, states, &mut self.normal),
            Norms::After { attention, .. } => {
                kernels::normalise(s, attention, states);
                &*states
            }
        };
        let input = Input::new(s, normal, &mut self.bytes);
        input.apply(s, &layer.widen, wide);
        match self.weights.activation {
            Activation::Gelu => kernels::gelu(s, wide.as_flattened_mut()),
            Activation::Silu => kernels::silu(s, wide.as_flattened_mut()),
        }
        if let Some(linear) = &layer.gate {
            let gate = rows::<S, V>(&mut self.gate, wide.len());
            input.apply(s, linear, gate);
            kernels::gate(s, wide.as_flattened_mut(), gate.as_flattened());
        }
        Input::new(s, wide, &mut self.bytes).apply(s, &layer.narrow, narrow);
        kernels::add(s, states.as_flattened_mut(), narrow.as_flattened());
        if let Norms::After { feed_forward, .. } = &layer.norms {
            kernels::normalise(s, feed_forward, states);
        }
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
    Bytes(bytes::Bytes<'a, S, V>),
}

impl<'a, S: Simd, const V: usize> Input<'a, S, V> {
    fn new(simd: S, tile: &'a [Row<S, V>], room: &'a mut Option<Vec<S::Vector>>) -> Self {
        match room {
            Some(room) => Self::Bytes(bytes::quantise(simd, tile, room.as_chunks_mut().0)),
            None => Self::Floats(tile),
        }
    }

    fn apply(&self, simd: S, linear: &Linear, output: &mut [Row<S, V>]) {
        match self {
            Self::Floats(tile) => kernels::linear(simd, linear, tile, output),
            Self::Bytes(tile) => bytes::linear(simd, linear.quantised(), tile, output),
        }
    }
}

/// Returns how many tokens, from the first on, each layer must be given, and last how many are pooled.
///
/// If only the first token is pooled, the last layers need not compute the tokens that can no longer affect it.
fn needed_tokens(layers: &[Layer], pooled: usize, tokens: usize) -> Vec<usize> {
    let mut needed = vec![pooled; layers.len() + 1];
    for (number, layer) in layers.iter().enumerate().rev() {
        needed[number] = layer.attention.reach.map_or(tokens, |reach| tokens.min(needed[number + 1] + reach));
    }
    needed
}

fn normal_copy<'a, S: Simd, const V: usize>(
    simd: S,
    norm: &Norm,
    tile: &[Row<S, V>],
    scratch: &'a mut [S::Vector],
) -> &'a [Row<S, V>] {
    let copy = rows::<S, V>(scratch, tile.len());
    copy.copy_from_slice(tile);
    kernels::normalise(simd, norm, copy);
    copy
}

pub fn rows<S: Simd, const V: usize>(vectors: &mut [S::Vector], count: usize) -> &mut [Row<S, V>] {
    &mut vectors.as_chunks_mut().0[..count]
}

/// Splits `vectors` SIMD vectors of tokens into as few tiles as possible, of about equal width. A narrow tile would
/// read every weight for little work.
fn tiles(vectors: usize) -> Vec<Range<usize>> {
    let count = vectors.div_ceil(WIDEST_TILE);
    (0..count).map(|i| i * vectors / count..(i + 1) * vectors / count).collect()
}
