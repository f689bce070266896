//! An HTTP API that the chat model may call while it answers a question. The model chooses the arguments, so each can
//! change only its own placeholder in the URL. No result or error shows a key.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, redirect};
use serde_json::{Map, Value, json};
use tokio::sync::OnceCell;
use unstale_core::config::{LiveConfig, Secrets};
use unstale_core::printable;
use url::Url;

use crate::chat::Tool;
use crate::{client_builder, is_loopback, root_cause};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const LONGEST_ARGUMENT: usize = 1000;
const MOST_CACHED: usize = 256;
const MOST_REDIRECTS: usize = 5;
/// The most characters of an error's body that are passed on. It is enough for a model to correct its arguments.
const LONGEST_EXCUSE: usize = 300;
/// Words of the configured headers are hidden in replies from this length on. Shorter ones, such as `Bearer`, are not
/// keys.
const SHORTEST_KEY: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub text: String,
    /// How long ago the API answered. It is above zero if the text came from the cache.
    pub age: Duration,
}

/// Equal calls share one request, and its outcome.
type Slot = Arc<OnceCell<Result<(Instant, String), String>>>;

pub struct Live {
    config: LiveConfig,
    secrets: Secrets,
    client: OnceCell<Client>,
    cache: Mutex<HashMap<Url, Slot>>,
}

impl Live {
    pub fn new(config: &LiveConfig, secrets: &Secrets) -> Self {
        Self { config: config.clone(), secrets: secrets.clone(), client: OnceCell::new(), cache: Mutex::default() }
    }

    pub fn name(&self) -> &str {
        &self.config.name
    }

    pub fn tool(&self) -> Tool {
        let names = self.config.argument_names();
        let property = |name: &&str| match self.config.arguments.get(*name) {
            Some(description) => ((*name).to_owned(), json!({"type": "string", "description": description})),
            None => ((*name).to_owned(), json!({"type": "string"})),
        };
        let properties: Map<String, Value> = names.iter().map(property).collect();
        let schema = json!({"type": "object", "properties": properties, "required": names});
        Tool { name: self.config.name.clone(), description: self.config.description.clone(), schema }
    }

    pub async fn call(&self, arguments: &Value) -> Result<Reading, String> {
        let failed = |cause: &str| format!("{}: {cause}", self.config.name);
        let url = self.url(arguments).map_err(|cause| failed(&cause))?;
        let slot = self.slot(&url);
        let outcome = slot.get_or_init(|| async { self.fetch(url).await.map(|text| (Instant::now(), text)) }).await;
        match outcome {
            Ok((at, text)) => Ok(Reading { text: text.clone(), age: at.elapsed() }),
            Err(cause) => Err(failed(&self.secrets.hide(cause))),
        }
    }

    fn url(&self, arguments: &Value) -> Result<Url, String> {
        let filled = self.config.fill(|name| {
            let value = match arguments.get(name) {
                Some(Value::String(text)) => text.clone(),
                Some(value @ (Value::Number(_) | Value::Bool(_))) => value.to_string(),
                _ => return Err(format!("give `{name}` as a string")),
            };
            // An empty value, `.` or `..` could lead to a parent path, and percent-encoding does not prevent that.
            if matches!(value.as_str(), "" | "." | "..") || value.len() > LONGEST_ARGUMENT {
                return Err(format!("`{name}` must be 1 to {LONGEST_ARGUMENT} bytes, and more than dots"));
            }
            Ok(utf8_percent_encode(&value, RESERVED).to_string())
        })?;
        filled.parse().map_err(|_| "its `url` is not a URL".into())
    }

    fn slot(&self, url: &Url) -> Slot {
        let mut cache = self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        cache.retain(|_, slot| match slot.get() {
            Some(outcome) => outcome.as_ref().is_ok_and(|(at, _)| at.elapsed() < self.config.ttl.0),
            None => Arc::strong_count(slot) > 1,
        });
        if cache.len() >= MOST_CACHED && !cache.contains_key(url) {
            cache.clear();
        }
        cache.entry(url.clone()).or_default().clone()
    }

    async fn fetch(&self, url: Url) -> Result<String, String> {
        let unanswered = |error: reqwest::Error| match error.is_timeout() {
            true => format!("no answer in {:?}", self.config.timeout.0),
            false => root_cause(&error.without_url()),
        };
        let client = self.client.get_or_try_init(|| async { self.client(&url) }).await?;
        let mut reply = client.get(url).send().await.map_err(unanswered)?;
        let mut body = Vec::new();
        while let Some(piece) = reply.chunk().await.map_err(unanswered)? {
            body.extend_from_slice(&piece);
            // Half of a JSON reply would mislead more than none.
            if body.len() > self.config.max_bytes {
                return Err(format!(
                    "the reply is over {} bytes; ask for less, or raise `max_bytes`",
                    self.config.max_bytes
                ));
            }
        }
        let text = printable(&String::from_utf8_lossy(&self.secrets.scrub(body))).into_owned();
        let keys = self.config.headers.iter().filter(|(name, _)| !name.to_lowercase().starts_with("accept"));
        let keys = keys.flat_map(|(_, value)| value.expose().split(' ')).filter(|word| word.len() >= SHORTEST_KEY);
        let text = keys.fold(text, |text, key| text.replace(key, "[secret]"));
        match reply.status() {
            status if status.is_success() => Ok(text),
            status if status.is_redirection() => Err("it redirects to another host; put that one in `url`".into()),
            status => Err(format!("it answered {status} {}", text.chars().take(LONGEST_EXCUSE).collect::<String>())),
        }
    }

    fn client(&self, url: &Url) -> Result<Client, String> {
        let mut headers = HeaderMap::new();
        for (name, value) in &self.config.headers {
            let header = HeaderName::try_from(name).ok().zip(HeaderValue::from_str(value.expose().trim()).ok());
            let (name, mut value) =
                header.ok_or_else(|| format!("the header {name:?} holds a character that none may"))?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        let origin = url.origin();
        let within_origin = redirect::Policy::custom(move |attempt| match attempt.url().origin() == origin {
            true if attempt.previous().len() > MOST_REDIRECTS => attempt.error("it redirects without end"),
            true => attempt.follow(),
            false => attempt.stop(),
        });
        let builder = client_builder().default_headers(headers).redirect(within_origin).timeout(self.config.timeout.0);
        if is_loopback(url) { builder.no_proxy() } else { builder }.build().map_err(|error| root_cause(&error))
    }
}
