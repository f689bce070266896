//! The `[embedder]` table.

use serde::Deserialize;
use url::Url;

use super::{Rate, Secret};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EmbedderKind {
    #[default]
    Local,
    Openai,
    Cohere,
    /// No vectors: keyword search only.
    None,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct EmbedderConfig {
    pub kind: EmbedderKind,
    pub url: Option<Url>,
    /// A model's name. For a local one, a Hugging Face repository or a folder.
    pub model: Option<String>,
    pub api_key: Option<Secret>,
    pub batch: Option<usize>,
    pub max_tokens: Option<Rate>,
}

impl EmbedderConfig {
    /// Refuses keys that do not fit together.
    pub fn check(&self) -> Result<(), String> {
        match self.batch {
            Some(0) => Err("`batch` must be at least 1".into()),
            _ => Ok(()),
        }
    }
}
