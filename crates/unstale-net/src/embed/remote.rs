//! Embeds through a server. A text counts as rejected only if the server can embed a test text at that time.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::Mutex;
use unstale_core::config::{EmbedderConfig, EmbedderKind};
use url::Url;

use super::wire::Wire;
use super::{EmbedError, Embedder, Purpose, parts, unit};
use crate::provider::{Failure, Patience, Provider};

/// The default number of texts in a request. It is Cohere's limit, and stays far within OpenAI's 300,000 tokens.
const DEFAULT_BATCH: usize = 96;
/// The default timeout of a request. It is long because a large model on a CPU needs a second for each chunk.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
/// The timeout for embedding a query. It lets a server load its model. After it, the search uses keywords only.
const QUERY_TIMEOUT: Duration = Duration::from_secs(15);
/// The most bytes of a reply for each text. It is enough for 16,000 dimensions in indented JSON.
const LONGEST_VECTOR: usize = 512 << 10;
/// A text of at most this many bytes is never split. It fits any model's window, so a "too long" error for it has
/// another cause.
const SHORTEST_SPLIT: usize = 64;
/// A text that any working server can embed.
const PROBE: &str = "test";
/// The tokens that a model puts around every text, such as `[CLS]` and `[SEP]`.
const MARKER_TOKENS: usize = 2;

/// What a server accepts in one request.
#[derive(Clone, Copy, PartialEq)]
struct Limits {
    batch: usize,
    takes_dimensions: bool,
}

pub struct Remote {
    provider: Provider,
    wire: Wire,
    config: EmbedderConfig,
    /// The length of the first vector. Another length means that the server has changed its model.
    width: OnceLock<usize>,
    /// This field and the next hold the server's `Limits`. They are tightened when it refuses a request, and never
    /// relaxed.
    batch: AtomicUsize,
    takes_dimensions: AtomicBool,
    /// Held while probing, so that calls that were refused together learn the limits once.
    probing: Mutex<()>,
}

impl Remote {
    pub fn new(config: &EmbedderConfig) -> Result<Self, String> {
        let wire = if config.kind == EmbedderKind::Cohere { Wire::Cohere } else { Wire::Openai };
        let (home, route) = wire.place();
        let base = config.url.clone().map_or_else(|| Url::parse(home), Ok).map_err(|error| error.to_string())?;
        let timeout = config.timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0);
        let provider = Provider::new(&base, route, config.api_key.as_ref(), timeout)?;
        let remote = Self {
            provider,
            wire,
            config: config.clone(),
            width: OnceLock::new(),
            batch: AtomicUsize::new(config.batch.unwrap_or(DEFAULT_BATCH).max(1)),
            takes_dimensions: AtomicBool::new(config.dimensions.is_some()),
            probing: Mutex::new(()),
        };
        if remote.room(Purpose::Query).min(remote.room(Purpose::Document)) < parts::LEAST_ROOM {
            return Err("the prefix leaves no room for text; shorten it, or raise `window`".into());
        }
        Ok(remote)
    }

    fn limits(&self) -> Limits {
        Limits {
            batch: self.batch.load(Ordering::Relaxed),
            takes_dimensions: self.takes_dimensions.load(Ordering::Relaxed),
        }
    }

    fn prefix(&self, purpose: Purpose) -> &str {
        match purpose {
            Purpose::Document => self.config.document_prefix.as_deref().unwrap_or_default(),
            Purpose::Query => self.config.query_prefix.as_deref().unwrap_or_default(),
        }
    }

    /// How many tokens of a text fit in the window.
    fn room(&self, purpose: Purpose) -> usize {
        let taken = MARKER_TOKENS + parts::most_tokens(self.prefix(purpose));
        self.config.window.unwrap_or(usize::MAX).saturating_sub(taken)
    }

    async fn request(&self, texts: &[&str], purpose: Purpose, limits: Limits) -> Result<Vec<Vec<f32>>, Failure> {
        let patience = match purpose {
            Purpose::Document => Patience::BACKGROUND,
            Purpose::Query => Patience::INTERACTIVE,
        };
        let prefix = self.prefix(purpose);
        // An empty string would fail its whole batch.
        let inputs = texts.iter().map(|text| format!("{prefix}{}", if text.trim().is_empty() { "." } else { text }));
        let dimensions = self.config.dimensions.filter(|_| limits.takes_dimensions);
        let mut body = self.wire.request(self.config.model_name(), inputs.collect(), purpose, dimensions);
        if let Some(types) = &self.config.input_type {
            let input_type = if purpose == Purpose::Query { &types.query } else { &types.document };
            body["input_type"] = input_type.as_str().into();
        }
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

    /// Halves a text that the server called too long until its parts fit, and averages them.
    async fn in_parts(&self, text: &str, purpose: Purpose) -> Result<Vec<f32>, Failure> {
        let mut waiting = Vec::from(parts::halves(text));
        let mut embedded = Vec::new();
        while let Some(part) = waiting.pop() {
            match self.request(&[part], purpose, self.limits()).await {
                Ok(vectors) => embedded.push((part, vectors.concat())),
                Err(failure) if failure.is_too_long() && part.len() > SHORTEST_SPLIT => {
                    waiting.extend(parts::halves(part))
                }
                Err(failure) => return Err(failure),
            }
        }
        parts::mean(embedded).map_err(|message| Failure { status: None, message })
    }

    /// Finds out whether a request of `count` texts under the limits `used` was refused for its batch size or its
    /// `dimensions`, by sending test texts. Tightens the limits if so. Fails if the server embeds nothing at all.
    async fn probe(&self, count: usize, used: Limits) -> Result<(), Failure> {
        let _probing = self.probing.lock().await;
        if self.limits() != used {
            return Ok(());
        }
        match self.request(&[PROBE], Purpose::Query, used).await {
            Ok(_) => {}
            Err(failure) if used.takes_dimensions && is_bad_request(&failure) => {
                self.request(&[PROBE], Purpose::Query, Limits { takes_dimensions: false, ..used }).await?;
                self.takes_dimensions.store(false, Ordering::Relaxed);
                return Ok(());
            }
            Err(failure) => return Err(failure),
        }
        let mut accepted = count;
        while accepted > 1 {
            match self.request(&vec![PROBE; accepted], Purpose::Query, used).await {
                Err(failure) if is_bad_request(&failure) => accepted /= 2,
                _ => break,
            }
        }
        if accepted < count {
            self.batch.store(accepted, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Embeds as many of the first texts as one request may hold. Returns no vectors if the limits were tightened
    /// instead, so that the caller tries again.
    async fn embed_batch(&self, texts: &[&str], purpose: Purpose) -> Result<Vec<Vec<f32>>, EmbedError> {
        let unavailable = |failure: Failure| EmbedError::Unavailable(failure.message);
        let limits = self.limits();
        let texts = &texts[..texts.len().min(limits.batch)];
        let failure = match self.request(texts, purpose, limits).await {
            Ok(vectors) => return Ok(vectors),
            Err(failure) if may_be_the_input(&failure) => failure,
            Err(failure) => return Err(unavailable(failure)),
        };
        // A wrong setting gets the same status as a bad text, and must not cost any text its vector.
        self.probe(texts.len(), limits).await.map_err(unavailable)?;
        if self.limits() != limits {
            return Ok(Vec::new());
        }
        let again = match texts {
            [text] if failure.is_too_long() && text.len() > SHORTEST_SPLIT => {
                self.in_parts(text, purpose).await.map(|vector| vec![vector])
            }
            _ if failure.is_too_long() => Err(failure),
            // The server may have recovered just before the probe, so the texts are sent once more.
            _ => self.request(texts, purpose, limits).await,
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
        self.limits().batch
    }

    async fn embed(&self, texts: &[String], purpose: Purpose) -> Result<Vec<Vec<f32>>, EmbedError> {
        let room = self.room(purpose);
        let parts_by_text: Vec<Vec<&str>> = texts.iter().map(|text| parts::split(text, room)).collect();
        let inputs = parts_by_text.concat();
        let mut vectors = Vec::with_capacity(inputs.len());
        while vectors.len() < inputs.len() {
            let embedding = self.embed_batch(&inputs[vectors.len()..], purpose);
            vectors.extend(match purpose {
                Purpose::Document => embedding.await?,
                Purpose::Query => tokio::time::timeout(QUERY_TIMEOUT, embedding).await.map_err(|_| {
                    EmbedError::Unavailable(format!("{} gave no answer in {QUERY_TIMEOUT:?}", self.provider.name()))
                })??,
            });
        }
        let mut vectors = vectors.into_iter();
        let means = parts_by_text.into_iter().map(|own| parts::mean(own.into_iter().zip(&mut vectors).collect()));
        means.collect::<Result<_, _>>().map_err(EmbedError::Rejected)
    }
}

fn is_bad_request(failure: &Failure) -> bool {
    failure.status.is_some_and(|status| matches!(status.as_u16(), 400 | 413 | 422))
}

/// Whether the texts may have caused the failure. A 500 counts, because llama.cpp answers so to a text it cannot take.
fn may_be_the_input(failure: &Failure) -> bool {
    is_bad_request(failure) || failure.status.is_some_and(|status| status.as_u16() == 500)
}
