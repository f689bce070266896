//! The linear layers at int8: a tile is quantised to bytes, and multiplied by weights of one byte each.
//!
//! The sums are exact integers, so every instruction set gets the same ones.
#![allow(clippy::needless_range_loop, reason = "one index walks several arrays of registers")]

use crate::kernels::{BLOCK, ROUNDER, Row};
use crate::linear::{INPUTS_A_RUN, Quantised, RUN, Terms};
use crate::simd::Simd;

/// A tile as bytes, four features a lane. A token's feature is `low + step * byte`.
pub struct Bytes<'a, S: Simd, const V: usize> {
    /// These make whole runs. Any rows beyond the features meet weights of 0, so they may hold anything.
    rows: &'a [Row<S, V>],
    low: Row<S, V>,
    step: Row<S, V>,
}

/// Returns how many rows a tile of so many features takes as bytes.
pub fn rows_for(features: usize) -> usize {
    features.div_ceil(INPUTS_A_RUN) * RUN
}

/// Quantises a tile to bytes. Each token gets its own range, so outliers in other tokens do not affect its result.
pub fn quantise<'a, S: Simd, const V: usize>(s: S, input: &[Row<S, V>], rows: &'a mut [Row<S, V>]) -> Bytes<'a, S, V> {
    s.run(
        #[inline(always)]
        move || {
            let (mut low, mut high) = (input[0], input[0]);
            for x in input {
                for v in 0..V {
                    low[v] = s.min(low[v], x[v]);
                    high[v] = s.max(high[v], x[v]);
                }
            }
            let (mut step, mut scale) = (low, low);
            for v in 0..V {
                let range = s.max(s.sub(high[v], low[v]), s.splat(1e-20));
                step[v] = s.div(range, s.splat(255.0));
                scale[v] = s.div(s.splat(255.0), range);
            }
            let rows = &mut rows[..rows_for(input.len())];
            // Each rounded float keeps the bits of `ROUNDER` above its low byte. Starting from this cancels them for
            // all four.
            let excess = s.splat_integer(ROUNDER.to_bits().wrapping_mul(0x0101_0101).wrapping_neg() as i32);
            for (row, four) in rows.iter_mut().zip(input.as_chunks::<4>().0) {
                for v in 0..V {
                    let mut packed = excess;
                    for i in 0..4 {
                        let rounded = s.mul_add(s.sub(four[i][v], low[v]), scale[v], s.splat(ROUNDER));
                        packed = s.add_shifted(packed, rounded, 8 * i as i32);
                    }
                    row[v] = packed;
                }
            }
            Bytes { rows, low, step }
        },
    )
}

/// `output = weights × input + bias`.
pub fn linear<S: Simd, const V: usize>(s: S, layer: &Quantised, input: &Bytes<S, V>, output: &mut [Row<S, V>]) {
    /// How many bytes ahead the weights are prefetched. It is enough to hide a fetch from the last-level cache.
    const LOOKAHEAD: usize = 2048;
    let runs = input.rows.as_chunks::<RUN>().0;
    s.run(
        #[inline(always)]
        move || {
            for (block, output) in output.chunks_exact_mut(S::BYTE_ROWS).enumerate() {
                let (group, first) = (block * S::BYTE_ROWS / BLOCK, block * S::BYTE_ROWS % BLOCK);
                let terms = &layer.terms[block * S::BYTE_ROWS..][..S::BYTE_ROWS];
                let mut sums = [[s.splat(0.0); V]; BLOCK];
                for r in 0..S::BYTE_ROWS {
                    sums[r] = [s.splat_integer(S::BYTE_OFFSET * terms[r].total); V];
                }
                for (run, weights) in runs.iter().zip(&layer.weights[group * runs.len()..][..runs.len()]) {
                    let weights = &weights.0[first..][..S::BYTE_ROWS];
                    for line in (0..size_of_val(weights)).step_by(64) {
                        s.prefetch(weights.as_ptr().cast::<u8>().wrapping_add(LOOKAHEAD + line));
                    }
                    let mut partial = if S::HAS_HALF_SUMS { [[s.splat(0.0); V]; BLOCK] } else { sums };
                    for step in 0..RUN {
                        for r in 0..S::BYTE_ROWS {
                            let weight = s.splat_integer(weights[r][step]);
                            for v in 0..V {
                                partial[r][v] = s.dot(partial[r][v], run[step][v], weight);
                            }
                        }
                    }
                    for r in 0..S::BYTE_ROWS {
                        for v in 0..V {
                            sums[r][v] = match S::HAS_HALF_SUMS {
                                true => s.add_shifted(sums[r][v], s.widen(partial[r][v]), 0),
                                false => partial[r][v],
                            };
                        }
                    }
                }
                for r in 0..S::BYTE_ROWS {
                    output[r] = input.floats(s, sums[r], terms[r]);
                }
            }
        },
    );
}

impl<S: Simd, const V: usize> Bytes<'_, S, V> {
    /// Turns one output's sums of integers into its values.
    #[inline(always)]
    fn floats(&self, s: S, mut sums: Row<S, V>, terms: Terms) -> Row<S, V> {
        let (total, scale, bias) = (s.splat(terms.total as f32), s.splat(terms.scale), s.splat(terms.bias));
        for v in 0..V {
            let sum = s.mul_add(s.to_float(sums[v]), self.step[v], s.mul(total, self.low[v]));
            sums[v] = s.mul_add(sum, scale, bias);
        }
        sums
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linear::Linear;
    use crate::simd::{Instructions, Job, lanes, lanes_mut};
    use crate::tensors::Matrix;

    /// Multiplies one token, and returns its outputs.
    struct Product<'a>(&'a Linear, &'a [f32]);

    impl Job for Product<'_> {
        type Output = Vec<f32>;

        fn run<S: Simd>(self, s: S) -> Vec<f32> {
            let Product(layer, token) = self;
            let mut input = vec![[s.splat(0.0)]; token.len()];
            for (row, feature) in input.iter_mut().zip(token) {
                lanes_mut::<S>(row)[0] = *feature;
            }
            let mut room = vec![[s.splat_integer(-1)]; rows_for(token.len())];
            let mut output = vec![[s.splat(0.0)]; layer.bias.len()];
            linear(s, layer.quantised(), &quantise(s, &input, &mut room), &mut output);
            output.iter().map(|row| lanes::<S>(row)[0]).collect()
        }
    }

    #[test]
    fn the_largest_inputs_overflow_no_sum_on_any_instruction_set() {
        let mut random = fastrand::Rng::with_seed(1);
        for (outputs, inputs) in [(8, 8), (24, 40), (32, 200)] {
            // Each row is all positive, all negative or mixed.
            let weights: Vec<f32> =
                (0..outputs * inputs).map(|at| random.f32() - [0.0, 1.0, 0.5][at / inputs % 3]).collect();
            let layer = Linear::new(Matrix::of(&weights, inputs), vec![0.0; outputs]);
            // All features but the first become the byte 255.
            let token: Vec<f32> = (0..inputs).map(|at| at.min(1) as f32).collect();
            let portable = Instructions::available().last().unwrap().run(Product(&layer, &token));
            for instructions in Instructions::available() {
                let found = instructions.run(Product(&layer, &token));
                for ((found, portable), row) in found.iter().zip(&portable).zip(weights.chunks(inputs)) {
                    let exact: f32 = row[1..].iter().sum();
                    assert!((found - portable).abs() < 1e-4, "{instructions:?}: {found}, not {portable}");
                    assert!((found - exact).abs() < 0.05 * (inputs as f32).sqrt(), "{found}, not {exact}");
                }
            }
        }
    }
}
