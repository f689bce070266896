//! A small BERT with random weights, on disk, and its forward pass in double precision with no tricks.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use safetensors::tensor::{Dtype, TensorView};
use serde_json::{Map, Value, json};
use tempfile::TempDir;
use unstale_model::Pooling;

pub const WINDOW: usize = 70;
pub const WORDS: usize = 40;
const MARKERS: [&str; 3] = ["[UNK]", "[CLS]", "[SEP]"];
const HIDDEN: usize = 32;
const HEAD: usize = 16;
const WIDE: usize = 72;
const LAYERS: usize = 2;

type Rows = Vec<Vec<f64>>;

pub struct Tiny {
    folder: TempDir,
    tensors: HashMap<String, Vec<f32>>,
}

pub fn words(numbers: &[usize]) -> String {
    numbers.iter().map(|number| format!("w{number} ")).collect()
}

pub fn unit(vector: Vec<f64>) -> Vec<f32> {
    let length = vector.iter().map(|x| x * x).sum::<f64>().sqrt();
    vector.iter().map(|x| (x / length) as f32).collect()
}

fn shapes() -> Vec<(String, Vec<usize>)> {
    let tables = [("word", MARKERS.len() + WORDS), ("position", WINDOW), ("token_type", 2)];
    let mut shapes =
        tables.map(|(name, rows)| (format!("embeddings.{name}_embeddings.weight"), vec![rows, HIDDEN])).to_vec();
    let mut add = |name: String, shape: Vec<usize>| {
        shapes.extend([(format!("{name}.bias"), vec![shape[0]]), (format!("{name}.weight"), shape)]);
    };
    add("embeddings.LayerNorm".into(), vec![HIDDEN]);
    for layer in (0..LAYERS).map(|number| format!("encoder.layer.{number}")) {
        for part in ["self.query", "self.key", "self.value", "output.dense"] {
            add(format!("{layer}.attention.{part}"), vec![HIDDEN, HIDDEN]);
        }
        add(format!("{layer}.attention.output.LayerNorm"), vec![HIDDEN]);
        add(format!("{layer}.intermediate.dense"), vec![WIDE, HIDDEN]);
        add(format!("{layer}.output.dense"), vec![HIDDEN, WIDE]);
        add(format!("{layer}.output.LayerNorm"), vec![HIDDEN]);
    }
    shapes
}

impl Tiny {
    pub fn new() -> Self {
        let (folder, shapes, mut random) = (tempfile::tempdir().unwrap(), shapes(), fastrand::Rng::with_seed(1));
        let mut draw = |(name, shape): &(String, Vec<usize>)| {
            let centre = if name.ends_with("LayerNorm.weight") { 1.0 } else { 0.0 };
            (name.clone(), (0..shape.iter().product()).map(|_| centre + 0.7 * (random.f32() - 0.5)).collect())
        };
        let tensors: HashMap<String, Vec<f32>> = shapes.iter().map(&mut draw).collect();
        let bytes = |name: &String| tensors[name].iter().flat_map(|x| x.to_le_bytes()).collect::<Vec<u8>>();
        let data: Vec<Vec<u8>> = shapes.iter().map(|(name, _)| bytes(name)).collect();
        let views = shapes.iter().zip(&data);
        let views =
            views.map(|((name, shape), data)| (name, TensorView::new(Dtype::F32, shape.clone(), data).unwrap()));
        fs::write(folder.path().join("model.safetensors"), safetensors::serialize(views, None).unwrap()).unwrap();

        let config = json!({
            "model_type": "bert", "vocab_size": MARKERS.len() + WORDS, "type_vocab_size": 2,
            "hidden_size": HIDDEN, "intermediate_size": WIDE, "max_position_embeddings": WINDOW,
            "num_hidden_layers": LAYERS, "num_attention_heads": HIDDEN / HEAD,
        });
        fs::write(folder.path().join("config.json"), config.to_string()).unwrap();
        let tokens = MARKERS.map(str::to_owned).into_iter().chain((0..WORDS).map(|number| format!("w{number}")));
        let vocabulary: Map<String, Value> = tokens.zip((0..).map(Value::from)).collect();
        let tokenizer = json!({
            "pre_tokenizer": {"type": "Whitespace"},
            "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
            "truncation": {"max_length": 8, "strategy": "LongestFirst", "stride": 0},
            "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
        });
        fs::write(folder.path().join("tokenizer.json"), tokenizer.to_string()).unwrap();
        Self { folder, tensors }
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn plainly(&self, numbers: &[usize], pooling: Pooling) -> Vec<f32> {
        let ids: Vec<usize> = [1].into_iter().chain(numbers.iter().map(|n| n + MARKERS.len())).chain([2]).collect();
        let row = |table: &str, at: usize| {
            let table = &self.tensors[&format!("embeddings.{table}_embeddings.weight")];
            table[at * HIDDEN..][..HIDDEN].iter().map(|&x| f64::from(x)).collect::<Vec<_>>()
        };
        let tokens = ids.iter().enumerate().map(|(at, &id)| sum(&row("word", id), &row("position", at))).collect();
        let mut x = self.norm("embeddings", &tokens, &vec![row("token_type", 0); ids.len()]);
        for layer in (0..LAYERS).map(|number| format!("encoder.layer.{number}")) {
            let [q, k, v] =
                ["query", "key", "value"].map(|part| self.linear(&format!("{layer}.attention.self.{part}"), &x));
            let found = self.linear(&format!("{layer}.attention.output.dense"), &attention(&q, &k, &v));
            x = self.norm(&format!("{layer}.attention.output"), &x, &found);
            let mut wide = self.linear(&format!("{layer}.intermediate.dense"), &x);
            wide.iter_mut().flatten().for_each(|x| *x *= normal_distribution(*x));
            x = self.norm(&format!("{layer}.output"), &x, &self.linear(&format!("{layer}.output.dense"), &wide));
        }
        x.truncate(if pooling == Pooling::Cls { 1 } else { WINDOW });
        unit(x.into_iter().reduce(|a, b| sum(&a, &b)).unwrap())
    }

    fn parameters(&self, name: &str) -> [Vec<f64>; 2] {
        ["weight", "bias"].map(|part| self.tensors[&format!("{name}.{part}")].iter().map(|&x| f64::from(x)).collect())
    }

    fn linear(&self, name: &str, input: &Rows) -> Rows {
        let [weights, bias] = self.parameters(name);
        input.iter().map(|x| weights.chunks(x.len()).zip(&bias).map(|(w, b)| dot(w, x) + b).collect()).collect()
    }

    fn norm(&self, name: &str, a: &Rows, b: &Rows) -> Rows {
        let [gain, bias] = self.parameters(&format!("{name}.LayerNorm"));
        let one = |x: Vec<f64>| {
            let mean = x.iter().sum::<f64>() / HIDDEN as f64;
            let deviation = (x.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / HIDDEN as f64).sqrt();
            (0..HIDDEN).map(|i| (x[i] - mean) / deviation * gain[i] + bias[i]).collect()
        };
        a.iter().zip(b).map(|(a, b)| one(sum(a, b))).collect()
    }
}

fn attention(queries: &Rows, keys: &Rows, values: &Rows) -> Rows {
    let head = |query: &[f64], at: usize| {
        let weight = |key: &Vec<f64>| (dot(&query[at..at + HEAD], &key[at..]) / (HEAD as f64).sqrt()).exp();
        let weights: Vec<f64> = keys.iter().map(weight).collect();
        let total: f64 = weights.iter().sum();
        (at..at + HEAD).map(move |i| weights.iter().zip(values).map(|(w, value)| w * value[i]).sum::<f64>() / total)
    };
    queries.iter().map(|query| (0..HIDDEN).step_by(HEAD).flat_map(|at| head(query, at)).collect()).collect()
}

/// By the series `1/2 + density × (x + x³/3 + x⁵/15 + …)`.
fn normal_distribution(x: f64) -> f64 {
    let (mut series, mut term, mut odd) = (0.0, x, 1.0);
    while term.abs() > 1e-12 {
        (series, odd) = (series + term, odd + 2.0);
        term *= x * x / odd;
    }
    0.5 + series * (-x * x / 2.0).exp() / std::f64::consts::TAU.sqrt()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn sum(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a + b).collect()
}
