//! Sentence embeddings from a BERT model's folder, on the CPU, in Rust alone.
//!
//! A text's vector depends on nothing but the text, the model and the precision: not on its batch or the threads.

mod encoder;
mod kernels;
mod settings;
mod simd;
mod tensors;
mod weights;
mod windows;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use encoder::Encoder;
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
    threads: usize,
}

impl Model {
    /// Opens a folder as Hugging Face lays it out.
    pub fn open(folder: &Path, overrides: Overrides) -> Result<Self, Error> {
        let settings = Settings::read(folder, overrides)?;
        let weights = Tensors::open(&folder.join(WEIGHTS)).and_then(|tensors| Weights::read(&tensors, settings.shape));
        Ok(Self {
            weights: weights.map_err(|cause| Error::file(folder, WEIGHTS, cause))?,
            windows: Windows::open(folder, &settings)?,
            settings,
            instructions: Instructions::best(),
            threads: thread::available_parallelism().map_or(1, usize::from),
        })
    }

    /// In place of the best instructions, on every core.
    pub fn run_on(&mut self, instructions: Instructions, threads: usize) {
        (self.instructions, self.threads) = (instructions, threads.max(1));
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// What the model's files say to put before a query.
    pub fn query_prefix(&self) -> Option<&str> {
        self.settings.query_prefix.as_deref()
    }

    pub fn document_prefix(&self) -> Option<&str> {
        self.settings.document_prefix.as_deref()
    }

    /// One unit vector a text. A text past the window is embedded in parts, each after `prefix`, and averaged.
    pub fn embed(&self, texts: &[String], prefix: &str, precision: Precision) -> Result<Vec<Vec<f32>>, Error> {
        // The longest first, so that the threads finish together.
        let mut order: Vec<usize> = (0..texts.len()).collect();
        order.sort_by_key(|&i| std::cmp::Reverse(texts[i].len()));
        let next = AtomicUsize::new(0);
        let batch = Batch { model: self, texts, prefix, precision, order: &order, next: &next };
        let work = move || self.instructions.run(batch);

        let mut vectors = vec![Vec::new(); texts.len()];
        thread::scope(|scope| {
            // A thread that the system refuses is only a slower batch.
            let spawn = |_| thread::Builder::new().name("embed".into()).spawn_scoped(scope, work).ok();
            let others: Vec<_> = (1..self.threads.min(texts.len())).filter_map(spawn).collect();
            let others = others.into_iter().map(|other| other.join().unwrap_or_else(|p| std::panic::resume_unwind(p)));
            for done in std::iter::once(work()).chain(others) {
                done?.into_iter().for_each(|(i, vector)| vectors[i] = vector);
            }
            Ok(vectors)
        })
    }
}

/// The texts of one call, which threads take one at a time.
#[derive(Clone, Copy)]
struct Batch<'a> {
    model: &'a Model,
    texts: &'a [String],
    prefix: &'a str,
    precision: Precision,
    order: &'a [usize],
    next: &'a AtomicUsize,
}

impl Job for Batch<'_> {
    type Output = Result<Vec<(usize, Vec<f32>)>, Error>;

    fn run<S: Simd>(self, simd: S) -> Self::Output {
        let Model { settings, weights, windows, .. } = self.model;
        let mut encoder = Encoder::new(simd, weights, self.precision, 0);
        let (mut done, mut room) = (Vec::new(), 0);
        while let Some(&i) = self.order.get(self.next.fetch_add(1, Ordering::Relaxed)) {
            let mut sum = vec![0.0; settings.shape.hidden_size];
            for Window { ids, weight } in windows.of(&self.texts[i], self.prefix)? {
                if ids.len() > room {
                    room = ids.len().next_power_of_two();
                    encoder = Encoder::new(simd, weights, self.precision, room);
                }
                let vector = unit(encoder.encode(&ids, settings.pooling));
                sum.iter_mut().zip(vector).for_each(|(sum, x)| *sum += x * weight as f32);
            }
            done.push((i, unit(sum)));
        }
        Ok(done)
    }
}

fn unit(mut vector: Vec<f32>) -> Vec<f32> {
    let length = vector.iter().map(|x| x * x).sum::<f32>().sqrt();
    vector.iter_mut().for_each(|x| *x /= length);
    vector
}
