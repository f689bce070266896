//! Embeds with a model in this process, off the async threads.

use std::sync::Arc;

use async_trait::async_trait;
use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::task::spawn_blocking;
use unstale_core::config::{self, EmbedderConfig};
use unstale_model::{Model, Overrides, Pooling, Precision};

use super::hub::Hub;
use super::{EmbedError, Embedder, OnDownload, Purpose, expand_home, unit};

/// The default number of texts in a batch, for each core. That is about half a second of work, so an interruption loses
/// little, and cores seldom wait for a batch's last text.
const BATCH_PER_CORE: usize = 32;

pub struct Local {
    model: Arc<Model>,
    /// The low-priority threads that embed documents. Queries do not use them, so a search never waits behind a batch.
    background: Arc<ThreadPool>,
    config: EmbedderConfig,
    query_prefix: String,
    document_prefix: String,
}

impl Local {
    pub async fn open(config: &EmbedderConfig, on_download: OnDownload) -> Result<Self, String> {
        let name = config.model_name();
        let pooling = config.pooling.map(|pooling| match pooling {
            config::Pooling::Mean => Pooling::Mean,
            config::Pooling::Cls => Pooling::Cls,
        });
        let overrides = Overrides { pooling, window: config.window };
        let folder = match config.model_folder() {
            Some(folder) => expand_home(folder),
            None => Hub::new(&|name| std::env::var(name).ok())?.model(name, overrides, &on_download).await?,
        };
        if !folder.is_dir() {
            return Err(format!("no model at {}; `model` is a folder, or a repository's owner/name", folder.display()));
        }
        let model = spawn_blocking(move || Model::open(&folder, overrides)).await.map_err(|error| error.to_string())?;
        let model = model.map_err(|error| format!("cannot load the model {name}: {error}"))?;
        let threads = ThreadPoolBuilder::new().thread_name(|_| "embed".into()).start_handler(|_| crate::give_way());
        let background = threads.build().map_err(|error| format!("cannot start the model's threads: {error}"))?;
        let usual = config.family_prefixes();
        let prefix =
            |set: &Option<String>, own: Option<&str>, usual| set.as_deref().or(own).unwrap_or(usual).to_owned();
        Ok(Self {
            query_prefix: prefix(&config.query_prefix, model.query_prefix(), usual.query),
            document_prefix: prefix(&config.document_prefix, model.document_prefix(), usual.document),
            model: Arc::new(model),
            background: Arc::new(background),
            config: config.clone(),
        })
    }
}

#[async_trait]
impl Embedder for Local {
    fn batch(&self) -> usize {
        self.config.batch.unwrap_or(BATCH_PER_CORE * self.background.current_num_threads())
    }

    /// One call uses every core. A second call keeps the cores busy while the first finishes its last texts.
    fn calls_at_once(&self) -> usize {
        2
    }

    async fn embed(&self, texts: &[String], purpose: Purpose) -> Result<Vec<Vec<f32>>, EmbedError> {
        let (prefix, precision) = match (purpose, self.config.precision) {
            // Queries use the memory-mapped float weights, so a search never waits for the weights to be quantised.
            (Purpose::Query, _) => (&self.query_prefix, Precision::Float32),
            (Purpose::Document, Some(config::Precision::Float32)) => (&self.document_prefix, Precision::Float32),
            (Purpose::Document, _) => (&self.document_prefix, Precision::Int8),
        };
        let (model, texts, prefix) = (self.model.clone(), texts.to_vec(), prefix.clone());
        let failed = |cause: String| format!("the model {}: {cause}", self.config.model_name());
        let embed = move || model.embed(&texts, &prefix, precision);
        let background = self.background.clone();
        let vectors =
            spawn_blocking(move || if purpose == Purpose::Query { embed() } else { background.install(embed) })
                .await
                .map_err(|error| EmbedError::Unavailable(failed(error.to_string())))?
                .map_err(|error| match error {
                    unstale_model::Error::Text(_) => EmbedError::Rejected(failed(error.to_string())),
                    _ => EmbedError::Unavailable(failed(error.to_string())),
                })?;
        let vectors = vectors.into_iter().map(|vector| unit(vector, self.config.dimensions));
        vectors.collect::<Result<_, _>>().map_err(|cause| EmbedError::Unavailable(failed(cause)))
    }
}
