//! The parameters of a BERT encoder, checked against its shape, so that no kernel reads past one.

use std::sync::OnceLock;

use crate::kernels::BLOCK;
use crate::settings::Shape;
use crate::tensors::{Floats, Tensors};

/// The largest magnitude of a quantised weight. It has seven bits, not eight, because AVX2 adds two products in 16
/// bits, and 2 × 255 × 63 just fits.
const LARGEST_WEIGHT: f32 = 63.0;

pub struct Weights {
    pub shape: Shape,
    pub words: Floats,
    pub positions: Floats,
    pub segments: Floats,
    pub norm: Norm,
    pub layers: Vec<Layer>,
}

pub struct Layer {
    pub query: Linear,
    pub key: Linear,
    pub value: Linear,
    pub merge: Linear,
    pub attention_norm: Norm,
    pub widen: Linear,
    pub narrow: Linear,
    pub output_norm: Norm,
}

pub struct Norm {
    pub gain: Floats,
    pub bias: Floats,
    pub epsilon: f32,
}

pub struct Linear {
    /// The weight matrix, with one row for each output.
    pub weights: Floats,
    pub bias: Floats,
    quantised: OnceLock<Quantised>,
}

pub struct Quantised {
    /// The weights as bytes, ordered by block of outputs and then by group of four inputs. Each `i32` packs one
    /// output's four weights.
    pub weights: Vec<[i32; BLOCK]>,
    pub terms: Vec<Terms>,
}

/// What turns one output's sum of integers back into a float.
#[derive(Clone, Copy)]
pub struct Terms {
    pub scale: f32,
    /// The sum of the output's integer weights.
    pub total: i32,
    pub bias: f32,
}

impl Weights {
    pub fn read(tensors: &Tensors, shape: Shape) -> Result<Self, String> {
        let (hidden, wide) = (shape.hidden_size, shape.intermediate_size);
        let table = |name: &str, rows| tensors.floats(&format!("embeddings.{name}_embeddings.weight"), &[rows, hidden]);
        let norm = |name: &str| -> Result<Norm, String> {
            let part = |new, old| {
                let named = |part| tensors.floats(&format!("{name}.LayerNorm.{part}"), &[hidden]);
                named(new).or_else(|error| named(old).map_err(|_| error))
            };
            Ok(Norm { gain: part("weight", "gamma")?, bias: part("bias", "beta")?, epsilon: shape.layer_norm_eps })
        };
        let layer = |number| -> Result<Layer, String> {
            let linear = |name: &str, outputs, inputs| -> Result<Linear, String> {
                Ok(Linear {
                    weights: tensors.floats(&format!("encoder.layer.{number}.{name}.weight"), &[outputs, inputs])?,
                    bias: tensors.floats(&format!("encoder.layer.{number}.{name}.bias"), &[outputs])?,
                    quantised: OnceLock::new(),
                })
            };
            Ok(Layer {
                query: linear("attention.self.query", hidden, hidden)?,
                key: linear("attention.self.key", hidden, hidden)?,
                value: linear("attention.self.value", hidden, hidden)?,
                merge: linear("attention.output.dense", hidden, hidden)?,
                attention_norm: norm(&format!("encoder.layer.{number}.attention.output"))?,
                widen: linear("intermediate.dense", wide, hidden)?,
                narrow: linear("output.dense", hidden, wide)?,
                output_norm: norm(&format!("encoder.layer.{number}.output"))?,
            })
        };
        Ok(Self {
            words: table("word", shape.vocab_size)?,
            positions: table("position", shape.max_position_embeddings)?,
            segments: table("token_type", shape.type_vocab_size)?,
            norm: norm("embeddings")?,
            layers: (0..shape.num_hidden_layers).map(layer).collect::<Result<_, _>>()?,
            shape,
        })
    }
}

impl Linear {
    /// Returns the weights as integers, with a scale for each output. They are computed on first use.
    pub fn quantised(&self) -> &Quantised {
        self.quantised.get_or_init(|| {
            let inputs = self.weights.len() / self.bias.len();
            let mut weights = vec![[0; BLOCK]; self.weights.len() / 4 / BLOCK];
            let mut integers = vec![0u8; inputs];
            let rows = self.weights.chunks_exact(inputs).zip(self.bias.iter()).enumerate();
            let terms = rows.map(|(output, (row, &bias))| {
                // The bits of positive floats sort as the floats do, and a maximum of integers vectorises.
                let largest = f32::from_bits(row.iter().map(|weight| weight.abs().to_bits()).max().unwrap_or(0));
                let scale = largest.max(1e-20) / LARGEST_WEIGHT;
                for (integer, weight) in integers.iter_mut().zip(row) {
                    *integer = (weight / scale + crate::kernels::ROUNDER).to_bits() as u8;
                }
                let block = &mut weights[output / BLOCK * inputs / 4..];
                for (slot, four) in block.iter_mut().zip(integers.as_chunks().0) {
                    slot[output % BLOCK] = i32::from_le_bytes(*four);
                }
                Terms { scale, total: integers.iter().map(|&integer| i32::from(integer as i8)).sum(), bias }
            });
            let terms = terms.collect();
            Quantised { weights, terms }
        })
    }
}
