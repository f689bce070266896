//! Text to vectors, by a local model or a server. Every vector that leaves here is finite and of unit length.

mod hub;
mod local;
mod parts;
mod remote;
mod wire;

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use unstale_core::config::{EmbedderConfig, EmbedderKind, Precision};

use crate::is_loopback;

/// The default daily limit of tokens for a paid embedder. It covers 30,000 chunks, and costs about 20 cents with a
/// small hosted model.
const DEFAULT_DAILY_CAP: u64 = 10_000_000;

/// Whether a text is a passage or a query. Some models embed the two differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Document,
    Query,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EmbedError {
    /// Nothing can be embedded now. The same texts may work later.
    #[error("{0}")]
    Unavailable(String),
    /// The embedder works, but never will on this input. Split the batch to find the text.
    #[error("{0}")]
    Rejected(String),
}

#[async_trait]
pub trait Embedder: Send + Sync {
    /// The most texts to pass in one call.
    fn batch(&self) -> usize;

    fn calls_at_once(&self) -> usize {
        4
    }

    /// Returns one vector for each text, in order. A request to a server is retried several times before this fails.
    async fn embed(&self, texts: &[String], purpose: Purpose) -> Result<Vec<Vec<f32>>, EmbedError>;
}

/// A progress callback. It gets a file's name, the bytes downloaded, and the total if known. In the last call for a
/// file, the two numbers are equal.
pub type OnDownload = Arc<dyn Fn(&str, u64, Option<u64>) + Send + Sync>;

/// Opens the configured embedder. It makes no request, unless a local model must be downloaded first.
pub async fn open(config: &EmbedderConfig, on_download: OnDownload) -> Result<Arc<dyn Embedder>, EmbedError> {
    let embedder: Result<Arc<dyn Embedder>, String> = match config.kind {
        EmbedderKind::Local => local::Local::open(config, on_download).await.map(|local| Arc::new(local) as _),
        EmbedderKind::Openai | EmbedderKind::Cohere => remote::Remote::new(config).map(|remote| Arc::new(remote) as _),
        EmbedderKind::None => Err("this index has no vectors, as its [embedder] has kind = \"none\"".into()),
    };
    embedder.map_err(EmbedError::Unavailable)
}

/// Names the model and every setting that changes its vectors. The server's address is left out, because a server can
/// move while its model stays the same.
pub fn identity(config: &EmbedderConfig) -> Option<String> {
    let kind = match config.kind {
        EmbedderKind::Local => "local",
        EmbedderKind::Openai => "openai",
        EmbedderKind::Cohere => "cohere",
        EmbedderKind::None => return None,
    };
    let settings = [
        Some(format!("{kind}:{}", config.model_name())),
        config.dimensions.map(|dimensions| format!("dimensions={dimensions}")),
        config.pooling.map(|pooling| format!("pooling={pooling:?}").to_lowercase()),
        (config.precision == Some(Precision::Float32)).then(|| "precision=float32".into()),
        config.window.map(|window| format!("window={window}")),
        config.input_type.as_ref().map(|types| format!("input_type={:?}", types.document)),
        // The query's prefix changes no stored vector, so trying another costs nothing.
        config.document_prefix.as_ref().map(|prefix| format!("document_prefix={prefix:?}")),
    ];
    Some(settings.into_iter().flatten().collect::<Vec<_>>().join(" "))
}

/// The most tokens to embed in a day. Without `max_tokens`, only a server that is not on loopback has a limit.
pub fn daily_cap(config: &EmbedderConfig) -> Option<u64> {
    let paid = matches!(config.kind, EmbedderKind::Openai | EmbedderKind::Cohere)
        && !config.url.as_ref().is_some_and(is_loopback);
    config.max_tokens.map(|rate| rate.per_day().round() as u64).or(paid.then_some(DEFAULT_DAILY_CAP))
}

/// Replaces a leading `~` with the home folder.
fn expand_home(path: PathBuf) -> PathBuf {
    path.strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest))).unwrap_or(path)
}

/// Cuts a vector to `dimensions`, which many servers ignore, and scales it to unit length.
fn unit(mut vector: Vec<f32>, dimensions: Option<usize>) -> Result<Vec<f32>, String> {
    if let Some(wanted) = dimensions {
        if vector.len() < wanted {
            return Err(format!("its vectors have {} dimensions, and `dimensions` asks for {wanted}", vector.len()));
        }
        vector.truncate(wanted);
    }
    let length = vector.iter().map(|&x| f64::from(x).powi(2)).sum::<f64>().sqrt();
    if !length.is_normal() {
        return Err("a vector is empty, zero or not a number".into());
    }
    vector.iter_mut().for_each(|x| *x = (f64::from(*x) / length) as f32);
    Ok(vector)
}
