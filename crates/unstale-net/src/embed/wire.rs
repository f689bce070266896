//! The requests and replies of the embedding APIs.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Purpose;

#[derive(Clone, Copy)]
pub enum Wire {
    Openai,
    Cohere,
}

impl Wire {
    /// Returns the base URL of the vendor's own API, and the route for embeddings under it.
    pub fn place(self) -> (&'static str, &'static str) {
        match self {
            Self::Openai => ("https://api.openai.com/v1", "embeddings"),
            Self::Cohere => ("https://api.cohere.com/v2", "embed"),
        }
    }

    pub fn request(self, model: &str, texts: Vec<String>, purpose: Purpose, dimensions: Option<usize>) -> Value {
        let (mut body, texts_key, dimensions_key) = match self {
            // Base64 takes a quarter of the bytes of JSON numbers, and is what OpenAI's own clients ask for.
            Self::Openai => (json!({"model": model, "encoding_format": "base64"}), "input", "dimensions"),
            Self::Cohere => {
                let kind = if purpose == Purpose::Query { "search_query" } else { "search_document" };
                // Without `truncate: NONE`, Cohere silently drops the end of a long text.
                let body =
                    json!({"model": model, "input_type": kind, "embedding_types": ["float"], "truncate": "NONE"});
                (body, "texts", "output_dimension")
            }
        };
        body[texts_key] = texts.into();
        if let Some(dimensions) = dimensions {
            body[dimensions_key] = dimensions.into();
        }
        body
    }

    /// The vectors, in the order of the texts.
    pub fn vectors(self, reply: &[u8]) -> Result<Vec<Vec<f32>>, String> {
        match self {
            Self::Openai => openai(reply),
            Self::Cohere => Ok(serde_json::from_slice::<CohereReply>(reply).map_err(unreadable)?.embeddings.float),
        }
    }
}

#[derive(Deserialize)]
struct CohereReply {
    embeddings: CohereEmbeddings,
}

#[derive(Deserialize)]
struct CohereEmbeddings {
    float: Vec<Vec<f32>>,
}

#[derive(Deserialize)]
struct OpenaiReply<'a> {
    #[serde(borrow)]
    data: Vec<OpenaiRow<'a>>,
}

#[derive(Deserialize)]
struct OpenaiRow<'a> {
    index: Option<usize>,
    #[serde(borrow)]
    embedding: &'a RawValue,
}

fn openai(reply: &[u8]) -> Result<Vec<Vec<f32>>, String> {
    let rows = serde_json::from_slice::<OpenaiReply>(reply).map_err(unreadable)?.data;
    let mut vectors = vec![None; rows.len()];
    for (position, row) in rows.into_iter().enumerate() {
        match vectors.get_mut(row.index.unwrap_or(position)) {
            Some(slot @ None) => *slot = Some(numbers(row.embedding.get())?),
            _ => return Err("an `index` is repeated or out of range".into()),
        }
    }
    Ok(vectors.into_iter().flatten().collect())
}

/// Parses a vector in base64 or as a JSON list, which a server may send although base64 was asked for.
fn numbers(json: &str) -> Result<Vec<f32>, String> {
    if !json.starts_with('"') {
        return serde_json::from_str(json).map_err(unreadable);
    }
    let text: String = serde_json::from_str(json).map_err(unreadable)?;
    match BASE64_STANDARD.decode(text).as_deref().map(<[u8]>::as_chunks) {
        Ok((floats, [])) => Ok(floats.iter().copied().map(f32::from_le_bytes).collect()),
        _ => Err("a vector is not 32-bit floats in base64".into()),
    }
}

/// Replaces the parser's message, because that quotes the reply, which may repeat the API key.
fn unreadable(_: serde_json::Error) -> String {
    "it is not a list of embeddings; check `url` and `kind`".into()
}
