//! Sentence embeddings from the folder of a BERT, RoBERTa, MPNet or ModernBERT model, on the CPU, in Rust alone.
//!
//! A text's vector depends on nothing but the text, the model and the precision: not on its batch or the threads.

mod architecture;
mod attention;
mod bytes;
mod encoder;
mod kernels;
mod linear;
mod positions;
mod settings;
mod simd;
mod tensors;
mod weights;
mod windows;

use std::path::{Path, PathBuf};

use encoder::Encoder;
use rayon::prelude::*;
pub use settings::{DATA_FILES, Overrides, REQUIRED_FILES, check, settings_files};
use settings::{Settings, WEIGHTS};
pub use simd::Instructions;
use simd::{Job, Simd};
use tensors::Tensors;
use weights::Weights;
use windows::{Window, Windows};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("cannot read a text: {0}")]
    Text(String),
    #[error("the prefix leaves no room for text in a window of {0} tokens; shorten it")]
    NoRoom(usize),
}

impl Error {
    fn file(folder: &Path, name: &str, cause: String) -> Self {
        Self::File { path: folder.join(name), cause }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pooling {
    Mean,
    Cls,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    Float32,
    /// The linear layers multiply bytes. The weights are quantised on first use.
    Int8,
}

pub struct Model {
    settings: Settings,
    weights: Weights,
    windows: Windows,
    instructions: Instructions,
}

impl Model {
    /// Opens a folder as Hugging Face lays it out.
    pub fn open(folder: &Path, overrides: Overrides) -> Result<Self, Error> {
        let settings = Settings::read(folder, overrides)?;
        let weights =
            Tensors::open(&folder.join(WEIGHTS)).and_then(|tensors| Weights::read(&tensors, &settings.architecture));
        Ok(Self {
            weights: weights.map_err(|cause| Error::file(folder, WEIGHTS, cause))?,
            windows: Windows::open(folder, &settings)?,
            settings,
            instructions: Instructions::best(),
        })
    }

    /// Uses these instructions in place of the best that the CPU has.
    pub fn run_on(&mut self, instructions: Instructions) {
        self.instructions = instructions;
    }

    /// What the model's files say to put before a query.
    pub fn query_prefix(&self) -> Option<&str> {
        self.settings.query_prefix.as_deref()
    }

    pub fn document_prefix(&self) -> Option<&str> {
        self.settings.document_prefix.as_deref()
    }

    /// Returns one unit vector for each text. A text longer than the window is embedded in parts, each after `prefix`,
    /// and their vectors are averaged.
    ///
    /// The texts are shared among the threads of the current rayon pool.
    pub fn embed(&self, texts: &[String], prefix: &str, precision: Precision) -> Result<Vec<Vec<f32>>, Error> {
        let embed_one = |text: &String| {
            let windows = self.windows.of(text, prefix)?;
            Ok(self.instructions.run(TextJob { model: self, windows, precision }))
        };
        texts.par_iter().with_max_len(1).map(embed_one).collect()
    }
}

/// Encodes the windows of one text, and averages them.
struct TextJob<'a> {
    model: &'a Model,
    windows: Vec<Window>,
    precision: Precision,
}

impl Job for TextJob<'_> {
    type Output = Vec<f32>;

    fn run<S: Simd>(self, simd: S) -> Self::Output {
        let Model { settings, weights, .. } = self.model;
        let longest = self.windows.iter().map(|window| window.ids.len()).max().unwrap_or(0);
        let mut encoder = Encoder::new(simd, weights, self.precision, longest);
        let mut sum = vec![0.0; weights.shape.hidden_size];
        for Window { ids, weight } in self.windows {
            let vector = unit(encoder.encode(&ids, settings.pooling));
            sum.iter_mut().zip(vector).for_each(|(sum, x)| *sum += x * weight as f32);
        }
        unit(sum)
    }
}

fn unit(mut vector: Vec<f32>) -> Vec<f32> {
    let length = vector.iter().map(|x| x * x).sum::<f32>().sqrt();
    vector.iter_mut().for_each(|x| *x /= length);
    vector
}
