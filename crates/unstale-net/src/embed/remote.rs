//! Embeds through a server. A text is rejected only while the server shows that it can embed another.

use std::sync::OnceLock;
use std::time::Duration;

use async_trait::async_trait;
use unstale_core::config::{EmbedderConfig, EmbedderKind};
use url::Url;

use super::wire::Wire;
use super::{EmbedError, Embedder, Purpose, unit};
use crate::provider::{Failure, Patience, Provider};

/// Cohere's limit, and far within OpenAI's 300,000 tokens.
const DEFAULT_BATCH: usize = 96;
/// A large model on a CPU needs a second a chunk.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
/// Enough for a server to load its model. After that, a search goes on by keywords.
const QUERY_TIMEOUT: Duration = Duration::from_secs(15);
/// For each text: 16,000 dimensions, written out with an indent.
const LONGEST_VECTOR: usize = 512 << 10;
/// In bytes. It fits any model's window, so a complaint about its length means something else.
const SHORTEST_SPLIT: usize = 64;
const PROBE: &str = "test";

pub struct Remote {
    provider: Provider,
    wire: Wire,
    config: EmbedderConfig,
    /// The length of the first vector. Another length means that the server has changed its model.
    width: OnceLock<usize>,
}

impl Remote {
    pub fn new(config: &EmbedderConfig) -> Result<Self, String> {
        let wire = if config.kind == EmbedderKind::Cohere { Wire::Cohere } else { Wire::Openai };
        let (home, route) = wire.place();
        let base = config.url.clone().map_or_else(|| Url::parse(home), Ok).map_err(|error| error.to_string())?;
        let timeout = config.timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0);
        let provider = Provider::new(&base, route, config.api_key.as_ref(), timeout)?;
        Ok(Self { provider, wire, config: config.clone(), width: OnceLock::new() })
    }

    async fn request(&self, texts: &[&str], purpose: Purpose) -> Result<Vec<Vec<f32>>, Failure> {
        let (prefix, patience) = match purpose {
            Purpose::Document => (&self.config.document_prefix, Patience::BACKGROUND),
            Purpose::Query => (&self.config.query_prefix, Patience::INTERACTIVE),
        };
        let prefix = prefix.as_deref().unwrap_or_default();
        // An empty string would fail its whole batch.
        let inputs = texts.iter().map(|text| format!("{prefix}{}", if text.trim().is_empty() { "." } else { text }));
        let body = self.wire.request(self.config.model_name(), inputs.collect(), purpose, self.config.dimensions);
        let limit = LONGEST_VECTOR * (texts.len() + 1);
        let reply = self.provider.post(&body, patience, |reply| self.provider.body(reply, limit)).await?;
        self.checked(&reply, texts.len()).map_err(|cause| Failure {
            status: None,
            message: format!("cannot use the reply of {}: {cause}", self.provider.name()),
        })
    }

    fn checked(&self, reply: &[u8], count: usize) -> Result<Vec<Vec<f32>>, String> {
        let vectors = self.wire.vectors(reply)?;
        if vectors.len() != count {
            return Err(format!("it has {} vectors for {count} texts", vectors.len()));
        }
        let checked = vectors.into_iter().map(|vector| {
            let vector = unit(vector, self.config.dimensions)?;
            match *self.width.get_or_init(|| vector.len()) {
                width if width == vector.len() => Ok(vector),
                width => Err(format!("its vectors had {width} dimensions, and now have {}", vector.len())),
            }
        });
        checked.collect()
    }

    /// Halves a text that was too long until its parts fit, and averages them by length.
    async fn in_parts(&self, text: &str, purpose: Purpose) -> Result<Vec<f32>, Failure> {
        let mut parts = Vec::from(halves(text));
        let mut sum = Vec::new();
        while let Some(part) = parts.pop() {
            match self.request(&[part], purpose).await {
                Ok(vectors) => {
                    let vector = vectors.concat();
                    sum.resize(vector.len(), 0.0);
                    sum.iter_mut().zip(vector).for_each(|(sum, x)| *sum += x * part.len() as f32);
                }
                Err(failure) if failure.is_too_long() && part.len() > SHORTEST_SPLIT => parts.extend(halves(part)),
                Err(failure) => return Err(failure),
            }
        }
        unit(sum, None).map_err(|message| Failure { status: None, message })
    }

    async fn embed_batch(&self, texts: &[&str], purpose: Purpose) -> Result<Vec<Vec<f32>>, EmbedError> {
        let unavailable = |failure: Failure| EmbedError::Unavailable(failure.message);
        let may_be_the_input =
            |failure: &Failure| failure.status.is_some_and(|status| matches!(status.as_u16(), 400 | 413 | 422 | 500));
        let failure = match self.request(texts, purpose).await {
            Ok(vectors) => return Ok(vectors),
            Err(failure) if may_be_the_input(&failure) => failure,
            Err(failure) => return Err(unavailable(failure)),
        };
        // A wrong `model` or `dimensions` gets the same status as a bad text, and must not cost any text its vector.
        self.request(&[PROBE], Purpose::Query).await.map_err(unavailable)?;
        let again = match texts {
            [text] if failure.is_too_long() && text.len() > SHORTEST_SPLIT => {
                self.in_parts(text, purpose).await.map(|vector| vec![vector])
            }
            _ if failure.is_too_long() => Err(failure),
            // The server may have come back only just before the probe.
            _ => self.request(texts, purpose).await,
        };
        again.map_err(|failure| match may_be_the_input(&failure) {
            true => EmbedError::Rejected(failure.message),
            false => unavailable(failure),
        })
    }
}

#[async_trait]
impl Embedder for Remote {
    fn batch(&self) -> usize {
        self.config.batch.unwrap_or(DEFAULT_BATCH).max(1)
    }

    async fn embed(&self, texts: &[String], purpose: Purpose) -> Result<Vec<Vec<f32>>, EmbedError> {
        let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
        let mut vectors = Vec::with_capacity(texts.len());
        for batch in texts.chunks(self.batch()) {
            let embedding = self.embed_batch(batch, purpose);
            vectors.extend(match purpose {
                Purpose::Document => embedding.await?,
                Purpose::Query => tokio::time::timeout(QUERY_TIMEOUT, embedding).await.map_err(|_| {
                    EmbedError::Unavailable(format!("{} gave no answer in {QUERY_TIMEOUT:?}", self.provider.name()))
                })??,
            });
        }
        Ok(vectors)
    }
}

/// Cuts at the last space of the text's second quarter, or else in the middle.
fn halves(text: &str) -> [&str; 2] {
    let middle = text.floor_char_boundary(text.len() / 2);
    let space = text[..middle].rfind(char::is_whitespace).filter(|&at| at > middle / 2);
    text.split_at(space.unwrap_or(middle)).into()
}
