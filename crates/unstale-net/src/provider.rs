//! One route of a model's API: posts JSON, tries again where that can help, and says why it failed.
//!
//! No message holds the key, or the parts of the URL where one might be.

use std::time::{Duration, Instant};

use reqwest::header::{AUTHORIZATION, HeaderValue, RETRY_AFTER};
use reqwest::{Client, Response, StatusCode, redirect};
use serde_json::Value;
use unstale_core::config::Secret;
use unstale_core::printable;
use url::Url;

use crate::{client_builder, is_loopback, root_cause};

const FIRST_PAUSE: Duration = Duration::from_millis(200);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// The most bytes of an error's body that are read. Any API's message fits, though a proxy's error page may not.
const LONGEST_ERROR_BODY: usize = 64 << 10;
const LONGEST_MESSAGE: usize = 300;

/// How long after the first attempt a retry may still start.
#[derive(Clone, Copy)]
pub struct Patience {
    pub broken: Duration,
    /// The limit after a 429, which means that the server works but is limiting the rate.
    pub throttled: Duration,
}

impl Patience {
    /// For work that nobody waits for. Rate limits are counted by the minute, so `throttled` is longer than a minute.
    pub const BACKGROUND: Self = Self { broken: Duration::from_secs(4), throttled: Duration::from_secs(90) };
    /// For a request that a user is waiting for.
    pub const INTERACTIVE: Self = Self { broken: Duration::from_millis(500), throttled: Duration::from_secs(3) };
}

#[derive(Debug)]
pub struct Failure {
    /// The reply's status. It is `None` if no usable reply came.
    pub status: Option<StatusCode>,
    pub message: String,
}

impl Failure {
    /// Whether the server said that the input is too long. This goes by the message, because servers agree on no status
    /// or code for it, and llama.cpp answers 500.
    pub fn is_too_long(&self) -> bool {
        const SIGNS: [&str; 7] =
            ["too large", "too long", "too many tokens", "context length", "context size", "maximum", "less than"];
        let message = self.message.to_lowercase();
        match self.status.map(|status| status.as_u16()) {
            Some(413) => true,
            Some(400 | 422 | 500) => SIGNS.iter().any(|sign| message.contains(sign)),
            _ => false,
        }
    }
}

pub struct Provider {
    client: Client,
    url: Url,
    authorization: Option<HeaderValue>,
    secrets: Vec<String>,
    timeout: Duration,
}

impl Provider {
    /// `base` may already end in `route`. `timeout` is the longest that the server may stay silent.
    pub fn new(base: &Url, route: &str, key: Option<&Secret>, timeout: Duration) -> Result<Self, String> {
        let mut url = base.clone();
        let path = base.path().trim_end_matches('/');
        url.set_path(&format!("{}/{route}", path.strip_suffix(&format!("/{route}")).unwrap_or(path)));

        let key = key.map(|key| key.expose().trim()).filter(|key| !key.is_empty());
        let authorization = key.map(|key| HeaderValue::from_str(&format!("Bearer {key}"))).transpose();
        let mut authorization = authorization.map_err(|_| "`api_key` holds a character that no key has")?;
        authorization.iter_mut().for_each(|value| value.set_sensitive(true));
        let secrets = key.into_iter().chain(url.password()).chain(url.query()).filter(|secret| !secret.is_empty());
        let secrets = secrets.map(str::to_owned).collect();

        // A redirect would turn the POST into a GET, or send the text somewhere that nobody chose.
        let mut builder =
            client_builder().redirect(redirect::Policy::none()).connect_timeout(CONNECT_TIMEOUT).read_timeout(timeout);
        if is_loopback(&url) {
            builder = builder.no_proxy();
            if url.scheme() == "http" {
                // Reading the system's certificates takes longer than a whole search.
                builder = builder.tls_certs_only([]);
            }
        }
        let client = builder.build().map_err(|error| root_cause(&error))?;
        Ok(Self { client, url, authorization, secrets, timeout })
    }

    /// The server's origin, for messages. It leaves out the parts of the URL that may hold a key.
    pub fn name(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// Posts `body`, and gives what `read` makes of a successful reply. A reply that breaks off is asked for again.
    pub async fn post<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        body: &Value,
        patience: Patience,
        read: impl Fn(Response) -> F,
    ) -> Result<T, Failure> {
        let started = Instant::now();
        let mut pause = FIRST_PAUSE;
        loop {
            let mut request = self.client.post(self.url.clone()).json(body);
            if let Some(value) = &self.authorization {
                request = request.header(AUTHORIZATION, value);
            }
            let (failure, retry) = match request.send().await {
                Ok(reply) if reply.status().is_success() => match read(reply).await {
                    Ok(value) => return Ok(value),
                    Err(failure) => {
                        let retry = failure.status.is_none().then_some((pause, patience.broken));
                        (failure, retry)
                    }
                },
                Ok(reply) => self.refusal(reply, pause, patience).await,
                Err(error) => (self.silence(&error), Some((pause, patience.broken))),
            };
            match retry {
                Some((wait, limit)) if started.elapsed().saturating_add(wait) <= limit => {
                    tokio::time::sleep(wait + pause.mul_f32(fastrand::f32() / 4.0)).await;
                }
                _ => return Err(failure),
            }
            pause *= 2;
        }
    }

    /// Reads an error reply into a failure. If a retry may help, also returns the wait before it, and how long after
    /// the first attempt it may start.
    async fn refusal(
        &self,
        reply: Response,
        pause: Duration,
        patience: Patience,
    ) -> (Failure, Option<(Duration, Duration)>) {
        let status = reply.status();
        let wait = requested_wait(&reply).unwrap_or_default().max(pause);
        let body = self.body(reply, LONGEST_ERROR_BODY).await.unwrap_or_default();
        let body = String::from_utf8_lossy(&body);
        let way_out = match status.as_u16() {
            401 | 403 => "; check `api_key`",
            300..=399 | 404 | 405 => "; check `url` (it often ends in /v1) and `model`",
            _ => "",
        };
        let message = format!("{} answered {status}{}{way_out}", self.name(), self.explanation(&body));
        let failure = Failure { status: Some(status), message };
        let limit = match status.as_u16() {
            429 if body.contains("insufficient_quota") => None,
            429 => Some(patience.throttled),
            408 | 409 | 500.. if !failure.is_too_long() => Some(patience.broken),
            _ => None,
        };
        (failure, limit.map(|limit| (wait, limit)))
    }

    /// Returns `": "` and the server's message from an error's body, with secrets hidden. It is empty for an HTML page.
    pub fn explanation(&self, body: &str) -> String {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let said = ["/error/message", "/error", "/message", "/detail"].iter().find_map(|at| json.pointer(at)?.as_str());
        let said = said.unwrap_or(if body.trim_start().starts_with('<') { "" } else { body });
        let said =
            self.secrets.iter().fold(printable(said).into_owned(), |said, secret| said.replace(secret, "[secret]"));
        let said: String =
            said.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(LONGEST_MESSAGE).collect();
        if said.is_empty() { said } else { format!(": {said}") }
    }

    pub fn silence(&self, error: &reqwest::Error) -> Failure {
        let message = match (error.is_connect(), error.is_timeout()) {
            (true, _) => format!("cannot reach {}: {}; check `url`, and that it runs", self.name(), root_cause(error)),
            (_, true) => {
                format!("{} was silent for {:?}; if it is only slow, raise `timeout`", self.name(), self.timeout)
            }
            _ => format!("the reply of {} broke off: {}", self.name(), root_cause(error)),
        };
        Failure { status: None, message }
    }

    pub async fn body(&self, mut reply: Response, limit: usize) -> Result<Vec<u8>, Failure> {
        let mut body = Vec::new();
        while let Some(piece) = reply.chunk().await.map_err(|error| self.silence(&error))? {
            body.extend_from_slice(&piece);
            if body.len() > limit {
                let message = format!("{} sent more than {limit} bytes", self.name());
                return Err(Failure { status: Some(reply.status()), message });
            }
        }
        Ok(body)
    }
}

/// How long a reply's `Retry-After` asks us to wait.
pub fn requested_wait(reply: &Response) -> Option<Duration> {
    let value = reply.headers().get(RETRY_AFTER)?.to_str().ok()?;
    crate::fetch::retry_after(value.trim(), jiff::Timestamp::now())
}
