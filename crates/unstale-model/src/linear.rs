//! The parameters of one linear layer, as floats and as bytes.

use std::sync::OnceLock;

use crate::kernels::{BLOCK, ROUNDER};
use crate::tensors::Matrix;

/// A product of bytes takes this many steps of four inputs at a time, which is called a run.
pub const RUN: usize = 4;
pub const INPUTS_A_RUN: usize = 4 * RUN;

/// AVX2 sums a run's products in two halves of 16 bits: one for the first two inputs of each step, and one for the last
/// two. Weights are scaled so that in each half the positive ones sum to at most this, and so do the negative ones.
/// As 255 × 127 fits in 16 bits, no input can then overflow a sum.
const LARGEST_SUM: f32 = 127.0;

pub struct Linear {
    /// The weight matrix, whose first rows are one for each output.
    pub weights: Matrix,
    pub bias: Vec<f32>,
    quantised: OnceLock<Quantised>,
}

pub struct Quantised {
    /// The weights as bytes, ordered by block of outputs and then by run. The last run is padded with zeros.
    pub weights: Vec<Run>,
    pub terms: Vec<Terms>,
}

/// The weights of one run, for each output of a block. Each `i32` packs the four weights of one step.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub struct Run(pub [[i32; RUN]; BLOCK]);

/// What turns one output's sum of integers back into a float.
#[derive(Clone, Copy)]
pub struct Terms {
    pub scale: f32,
    /// The sum of the output's integer weights.
    pub total: i32,
    pub bias: f32,
}

impl Linear {
    pub fn new(weights: Matrix, bias: Vec<f32>) -> Self {
        Self { weights, bias, quantised: OnceLock::new() }
    }

    /// Returns the weights as integers, with a scale for each output. They are computed on first use.
    pub fn quantised(&self) -> &Quantised {
        self.quantised.get_or_init(|| {
            let inputs = self.weights.columns();
            let runs = inputs.div_ceil(INPUTS_A_RUN);
            let mut weights = vec![Run::default(); self.bias.len() / BLOCK * runs];
            let mut integers = vec![0.0; runs * INPUTS_A_RUN];
            let (mut terms, mut scratch) = (Vec::new(), Vec::new());
            for (output, &bias) in self.bias.iter().enumerate() {
                let scale = round(self.weights.rows(output..output + 1, &mut scratch), &mut integers);
                let byte = |integer: f32| (integer + ROUNDER).to_bits() as u8;
                let steps = weights[output / BLOCK * runs..].iter_mut().flat_map(|run| &mut run.0[output % BLOCK]);
                for (step, four) in steps.zip(integers.as_chunks().0) {
                    *step = i32::from_le_bytes(four.map(byte));
                }
                let total = integers.iter().map(|integer| i32::from(byte(*integer) as i8)).sum();
                terms.push(Terms { scale, total, bias });
            }
            Quantised { weights, terms }
        })
    }
}

/// Rounds one output's weights to whole numbers that keep to `LARGEST_SUM`, and returns their scale. `integers` is at
/// least as long as `row`, and holds zeros beyond it.
fn round(row: &[f32], integers: &mut [f32]) -> f32 {
    integers[..row.len()].copy_from_slice(row);
    let mut scale = largest_sum(integers).max(1e-20) / LARGEST_SUM;
    loop {
        let factor = scale.recip();
        for (integer, weight) in integers.iter_mut().zip(row) {
            *integer = (weight * factor + ROUNDER) - ROUNDER;
        }
        // Rounding may lift a sum over the limit. Weights that are not finite end the loop too, as no sum then compares.
        let largest = largest_sum(integers);
        if largest > LARGEST_SUM { scale *= largest / LARGEST_SUM } else { return scale }
    }
}

/// Returns the largest sum of the weights of one sign in one half of a run.
fn largest_sum(weights: &[f32]) -> f32 {
    let mut largest = [0.0; 4];
    for run in weights.as_chunks::<INPUTS_A_RUN>().0 {
        let (mut sums, mut sizes) = ([0.0; 4], [0.0; 4]);
        for step in run.as_chunks::<4>().0 {
            sums = std::array::from_fn(|i| sums[i] + step[i]);
            sizes = std::array::from_fn(|i| sizes[i] + step[i].abs());
        }
        for i in 0..4 {
            let larger_side = (sizes[i] + sizes[i ^ 1] + (sums[i] + sums[i ^ 1]).abs()) / 2.0;
            largest[i] = if larger_side > largest[i] { larger_side } else { largest[i] };
        }
    }
    largest.into_iter().fold(0.0, f32::max)
}
