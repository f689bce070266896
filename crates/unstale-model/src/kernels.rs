//! The arithmetic of one tile: a few vectors' worth of tokens, one token a lane and one feature a row.
//!
//! In this layout a weight is broadcast from wherever it lies, so floats need no repacking, and norms and softmax
//! need no sums across lanes. Rows are `V` vectors wide. Loops are plain because closures would not be inlined.
#![allow(clippy::needless_range_loop, reason = "one index walks several arrays of registers")]

use crate::linear::Linear;
use crate::positions::HIDDEN;
use crate::simd::Simd;
use crate::weights::Norm;

pub type Row<S, const V: usize> = [<S as Simd>::Vector; V];

/// Every width of the model is a multiple of this, and no `Simd::ROWS` is larger.
pub const BLOCK: usize = 8;

/// Adding this to a small float rounds it, and leaves the integer in the low bits.
pub const ROUNDER: f32 = 12_582_912.0;

/// A matrix in which rows start `row` floats apart, and the elements of a row lie `step` floats apart.
#[derive(Clone, Copy)]
pub struct Strided<'a> {
    pub values: &'a [f32],
    pub row: usize,
    pub step: usize,
}

/// `output = matrix × input`, plus `bias` if there is one.
pub fn multiply<S: Simd, const V: usize>(
    s: S,
    matrix: Strided,
    bias: Option<&[f32]>,
    input: &[Row<S, V>],
    output: &mut [Row<S, V>],
) {
    assert!(output.len().is_multiple_of(S::ROWS));
    assert!((output.len() - 1) * matrix.row + (input.len() - 1) * matrix.step < matrix.values.len());
    s.run(
        #[inline(always)]
        move || {
            for (block, output) in output.chunks_exact_mut(S::ROWS).enumerate() {
                let mut sums = [[s.splat(0.0); V]; BLOCK];
                if let Some(bias) = bias {
                    for r in 0..S::ROWS {
                        sums[r] = [s.splat(bias[block * S::ROWS + r]); V];
                    }
                }
                let mut column = matrix.values.as_ptr().wrapping_add(block * S::ROWS * matrix.row);
                let mut next_block = column.wrapping_add(S::ROWS * matrix.row);
                for x in input {
                    s.prefetch(next_block.cast());
                    for r in 0..S::ROWS {
                        // SAFETY: the last row's last element was checked above.
                        let weight = s.splat(unsafe { *column.add(r * matrix.row) });
                        for v in 0..V {
                            sums[r][v] = s.mul_add(weight, x[v], sums[r][v]);
                        }
                    }
                    column = column.wrapping_add(matrix.step);
                    next_block = next_block.wrapping_add(S::ROWS);
                }
                #[allow(clippy::manual_memcpy, reason = "a copy of the slice would go through the stack")]
                for r in 0..S::ROWS {
                    output[r] = sums[r];
                }
            }
        },
    );
}

pub fn linear<S: Simd, const V: usize>(s: S, layer: &Linear, input: &[Row<S, V>], output: &mut [Row<S, V>]) {
    // Weights that must be widened are taken a block at a time, so that the copy stays in the cache.
    let rows = if layer.weights.holds_floats() { output.len() } else { BLOCK };
    let mut scratch = Vec::new();
    for (block, output) in output.chunks_exact_mut(rows).enumerate() {
        let (rows, scratch) = (block * rows..(block + 1) * rows, &mut scratch);
        let bias = &layer.bias[rows.clone()];
        let values = s.run(
            #[inline(always)]
            move || layer.weights.rows(rows, scratch),
        );
        multiply(s, Strided { values, row: input.len(), step: 1 }, Some(bias), input, output);
    }
}

/// `x += other`.
pub fn add<S: Simd>(s: S, x: &mut [S::Vector], other: &[S::Vector]) {
    s.run(
        #[inline(always)]
        move || {
            for (x, other) in x.iter_mut().zip(other) {
                *x = s.add(*x, *other);
            }
        },
    );
}

/// `x *= gate`, element by element.
pub fn gate<S: Simd>(s: S, x: &mut [S::Vector], gate: &[S::Vector]) {
    s.run(
        #[inline(always)]
        move || {
            for (x, gate) in x.iter_mut().zip(gate) {
                *x = s.mul(*x, *gate);
            }
        },
    );
}

/// `x = norm(x)`.
pub fn normalise<S: Simd, const V: usize>(s: S, norm: &Norm, x: &mut [Row<S, V>]) {
    s.run(
        #[inline(always)]
        move || {
            let count = s.splat(x.len() as f32);
            let (mut mean, mut spread) = ([s.splat(0.0); V], [s.splat(0.0); V]);
            for x in x.iter() {
                for v in 0..V {
                    mean[v] = s.add(mean[v], x[v]);
                }
            }
            for v in 0..V {
                mean[v] = s.div(mean[v], count);
            }
            for x in x.iter() {
                for v in 0..V {
                    let centred = s.sub(x[v], mean[v]);
                    spread[v] = s.mul_add(centred, centred, spread[v]);
                }
            }
            for v in 0..V {
                spread[v] = s.div(s.splat(1.0), s.sqrt(s.add(s.div(spread[v], count), s.splat(norm.epsilon))));
            }
            for ((x, &gain), &bias) in x.iter_mut().zip(norm.gain.iter()).zip(norm.bias.iter()) {
                for v in 0..V {
                    x[v] = s.mul_add(s.mul(s.sub(x[v], mean[v]), spread[v]), s.splat(gain), s.splat(bias));
                }
            }
        },
    );
}

/// Replaces each column of `scores` with the unnormalised softmax weights of `scale * scores`. Returns the factor that
/// normalises each column. If `has_hidden`, a score with the bias `HIDDEN` gets a weight of exactly 0.
pub fn softmax<S: Simd, const V: usize>(s: S, scores: &mut [Row<S, V>], scale: f32, has_hidden: bool) -> Row<S, V> {
    /// The smallest power of two that a weight can be. A smaller weight would add nothing, and its products would be
    /// subnormal floats, which are slow.
    const LEAST_EXPONENT: f32 = -60.0;
    s.run(
        #[inline(always)]
        move || {
            let mut top = scores[0];
            for score in scores.iter() {
                for v in 0..V {
                    top[v] = s.max(top[v], score[v]);
                }
            }
            let scale = s.splat(scale * std::f32::consts::LOG2_E);
            let mut sum = [s.splat(0.0); V];
            for score in scores {
                for v in 0..V {
                    let below_top = s.sub(score[v], top[v]);
                    score[v] = exp2(s, s.max(s.mul(below_top, scale), s.splat(LEAST_EXPONENT)));
                    if has_hidden {
                        let ceiling = s.max(s.sub(below_top, s.splat(HIDDEN / 2.0)), s.splat(0.0));
                        score[v] = s.min(score[v], ceiling);
                    }
                    sum[v] = s.add(sum[v], score[v]);
                }
            }
            for v in 0..V {
                sum[v] = s.div(s.splat(1.0), sum[v]);
            }
            sum
        },
    )
}

pub fn scale<S: Simd, const V: usize>(s: S, rows: &mut [Row<S, V>], factor: Row<S, V>) {
    s.run(
        #[inline(always)]
        move || {
            for row in rows {
                for v in 0..V {
                    row[v] = s.mul(row[v], factor[v]);
                }
            }
        },
    );
}

/// `x Φ(x)`, as `max(x, 0) - |x| Φ(-|x|)`.
pub fn gelu<S: Simd>(s: S, values: &mut [S::Vector]) {
    /// A minimax fit of `log2 Φ(-x)` up to `TAIL`, which leaves the result within 1e-6.
    const FIT: [f32; 6] = [-0.000_473_283_26, 0.007_084_389, -0.051_826_995, -0.459_992_83, -1.150_787_7, -1.000_037_7];
    const TAIL: f32 = 6.0;
    s.run(
        #[inline(always)]
        move || {
            let zero = s.splat(0.0);
            for x in values {
                let size = s.min(s.max(*x, s.sub(zero, *x)), s.splat(TAIL));
                *x = s.sub(s.max(*x, zero), s.mul(size, exp2(s, polynomial(s, FIT, size))));
            }
        },
    );
}

/// `x / (1 + e^-x)`.
pub fn silu<S: Simd>(s: S, values: &mut [S::Vector]) {
    /// Past this power of two the result is `x` or nothing, to the last bit that matters.
    const LARGEST_EXPONENT: f32 = 60.0;
    s.run(
        #[inline(always)]
        move || {
            for x in values {
                let exponent = s.mul(*x, s.splat(-std::f32::consts::LOG2_E));
                let exponent = s.max(s.min(exponent, s.splat(LARGEST_EXPONENT)), s.splat(-LARGEST_EXPONENT));
                *x = s.div(*x, s.add(s.splat(1.0), exp2(s, exponent)));
            }
        },
    );
}

/// Approximates `2^x` for `x` from -126 to 127.
#[inline(always)]
fn exp2<S: Simd>(s: S, x: S::Vector) -> S::Vector {
    /// A minimax fit from -0.5 to 0.5, good to one part in 10^7.
    const FIT: [f32; 6] = [0.001_327_648_6, 0.009_675_561, 0.055_507_135, 0.240_221_19, 0.693_146_94, 1.000_000_1];
    let rounded = s.add(x, s.splat(ROUNDER));
    let fraction = s.sub(x, s.sub(rounded, s.splat(ROUNDER)));
    s.add_shifted(polynomial(s, FIT, fraction), rounded, 23)
}

#[inline(always)]
fn polynomial<S: Simd>(s: S, coefficients: [f32; 6], x: S::Vector) -> S::Vector {
    let mut sum = s.splat(coefficients[0]);
    for i in 1..6 {
        sum = s.mul_add(sum, x, s.splat(coefficients[i]));
    }
    sum
}
