//! JSON over HTTP for the sinks that speak it, with each status sorted into an [`Error`].

use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderValue, RETRY_AFTER};
use reqwest::{Client, Method, RequestBuilder, StatusCode, redirect};
use serde_json::Value;
use unstale_core::config::SinkConfig;
use url::Url;

use super::{Error, Result};
use crate::{client_builder, is_loopback, root_cause};

#[derive(Clone)]
pub(super) struct Http {
    client: Client,
    pub base: Url,
}

impl Http {
    /// `key` is the header that carries the `api_key`, and what goes before the key in it.
    pub fn new(config: &SinkConfig, key: (&'static str, &str), fixed: &[(&'static str, &'static str)]) -> Result<Self> {
        let base = Url::parse(config.url.expose()).map_err(|error| Error::Unfit(format!("`url` is wrong: {error}")))?;
        let mut headers = HeaderMap::new();
        for (name, value) in fixed {
            headers.insert(*name, HeaderValue::from_static(value));
        }
        if let Some(secret) = config.api_key.as_ref().map(|key| key.expose().trim()).filter(|key| !key.is_empty()) {
            let mut value = HeaderValue::from_str(&format!("{}{secret}", key.1))
                .map_err(|_| Error::Unfit("`api_key` holds a line break or another control character".into()))?;
            value.set_sensitive(true);
            headers.insert(key.0, value);
        }
        // A redirect would carry the key to another host, or turn a write into a read that succeeds.
        let builder = client_builder().default_headers(headers).redirect(redirect::Policy::none());
        let builder = if is_loopback(&base) { builder.no_proxy() } else { builder };
        Ok(Self { client: builder.build().map_err(|error| Error::Unfit(root_cause(&error)))?, base })
    }

    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        self.client.request(method, url)
    }

    pub async fn send(&self, request: RequestBuilder) -> Result<Value> {
        let server = self.base.origin().ascii_serialization();
        let lost = |error: reqwest::Error| Error::unavailable(format!("cannot reach {server}: {}", root_cause(&error)));
        let response = request.send().await.map_err(lost)?;
        let status = response.status();
        let retry_after = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let body = response.bytes().await.map_err(lost)?;
        let json = serde_json::from_slice::<Value>(&body);
        if status.is_success() {
            return json.map_err(|_| self.unexpected());
        }
        let said = json.ok().and_then(|json| message(&json)).map(|said| format!(": {said}")).unwrap_or_default();
        let cause = format!("{server} answered {status}{said}");
        Err(match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Error::Unfit(format!("{cause}; check `api_key`")),
            StatusCode::NOT_FOUND => Error::Absent(cause),
            StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE | StatusCode::UNPROCESSABLE_ENTITY => {
                Error::Rejected(cause)
            }
            _ if status.is_server_error() || matches!(status.as_u16(), 408 | 429) => {
                Error::Unavailable { cause, retry_after: retry_after.map(Duration::from_secs) }
            }
            _ if status.is_redirection() => Error::Unfit(format!("{cause}; set `url` to where it leads")),
            _ => Error::Unfit(cause),
        })
    }

    /// As `send`, with `None` for a 404.
    pub async fn find(&self, request: RequestBuilder) -> Result<Option<Value>> {
        match self.send(request).await {
            Err(Error::Absent(_)) => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// The error for a reply that the service's API specification does not allow.
    pub fn unexpected(&self) -> Error {
        let server = self.base.origin().ascii_serialization();
        Error::Unfit(format!("{server} does not answer as this kind of sink does; check `kind` and `url`"))
    }

    /// Takes the list at `pointer` out of a reply. A missing list is an error, because `verify` would take an empty one
    /// to mean that the collection was wiped.
    pub fn list(&self, value: &mut Value, pointer: &str) -> Result<Vec<Value>> {
        match value.pointer_mut(pointer).map(Value::take) {
            Some(Value::Array(items)) => Ok(items),
            _ => Err(self.unexpected()),
        }
    }
}

fn message(body: &Value) -> Option<String> {
    let places = ["/status/error", "/error/0/message", "/error/message", "/message"];
    places.into_iter().find_map(|place| body.pointer(place)?.as_str()).map(str::to_owned)
}

/// Moves the value of `key` out of a JSON object. Returns null if there is no such key, or `value` is not an object.
pub(super) fn take(value: &mut Value, key: &str) -> Value {
    value.get_mut(key).map(Value::take).unwrap_or_default()
}
