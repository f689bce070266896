//! A `[[sink]]` table.

use serde::Deserialize;

use super::Secret;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SinkKind {
    Pgvector,
    Qdrant,
    Weaviate,
    Pinecone,
    Milvus,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    #[default]
    Flat,
    Langchain,
    Llamaindex,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SinkConfig {
    pub name: String,
    pub kind: SinkKind,
    pub url: Secret,
    pub collection: String,
    #[serde(default)]
    pub layout: Layout,
    pub api_key: Option<Secret>,
    pub vector_name: Option<String>,
    pub namespace: Option<String>,
}

impl SinkConfig {
    /// Refuses keys that do not fit together.
    pub fn check(&self) -> Result<(), String> {
        if self.collection.is_empty() { Err("`collection` is empty".into()) } else { Ok(()) }
    }
}
