//! Sends the requests of a page in the browser through the fetcher, and reports the outcome of each.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::Method;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use url::{Host, Url};

use crate::cookies::Cookies;
use crate::fetch::{FetchError, Fetcher, Incoming, Outgoing, add_headers};

/// The most requests in flight to the page's own site, which is as many as a browser opens to one host. Requests to
/// other sites have a separate limit of this size, so that a slow advert holds up no content.
const AT_ONCE: usize = 6;

pub struct Relay<'a> {
    pub url: &'a Url,
    pub cookies: Option<&'a Cookies>,
    fetcher: &'a Fetcher,
    headers: &'a [(String, String)],
    private_ok: bool,
    own_slots: Semaphore,
    other_slots: Semaphore,
}

/// The part that a request plays in producing the page's text. It decides whether the request is sent.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Document,
    /// A script or data from the page's own site.
    OwnData,
    OtherData,
    /// Answered with an empty sheet, because some applications stop when one fails to load.
    Style,
    /// A request that is refused because the text does not need it: an image, font, media, frame, beacon or event
    /// stream.
    Needless,
}

/// A request that the browser has paused.
pub struct Paused {
    pub role: Role,
    pub url: Url,
    event: Value,
}

/// The DevTools command that resumes a paused request, and why the request failed, if it did.
pub struct Answer {
    pub method: &'static str,
    pub params: Value,
    pub failure: Option<String>,
}

impl<'a> Relay<'a> {
    pub fn new(
        fetcher: &'a Fetcher,
        url: &'a Url,
        headers: &'a [(String, String)],
        cookies: Option<&'a Cookies>,
        private_ok: bool,
    ) -> Self {
        let (own_slots, other_slots) = (Semaphore::new(AT_ONCE), Semaphore::new(AT_ONCE));
        Self { url, cookies, fetcher, headers, private_ok, own_slots, other_slots }
    }

    pub fn classify(&self, event: Value, main_frame: &str) -> Paused {
        let url = event["request"]["url"].as_str().and_then(|url| Url::parse(url).ok());
        let Some(url) = url.filter(|url| matches!(url.scheme(), "http" | "https")) else {
            return Paused { role: Role::Needless, url: self.url.clone(), event };
        };
        let streams = event["request"]["headers"]["Accept"] == "text/event-stream";
        let role = match event["resourceType"].as_str().unwrap_or_default() {
            "Document" if event["frameId"] == main_frame => Role::Document,
            "Script" | "XHR" | "Fetch" if !streams && same_site(&url, self.url) => Role::OwnData,
            "Script" | "XHR" | "Fetch" | "Preflight" | "Other" if !streams && url.path() != "/favicon.ico" => {
                Role::OtherData
            }
            "Stylesheet" => Role::Style,
            _ => Role::Needless,
        };
        Paused { role, url, event }
    }

    pub async fn answer(&self, request: &Paused) -> Answer {
        let outcome = match request.role {
            Role::Needless => return request.refuse(None),
            Role::Style => {
                let headers = [(header::CONTENT_TYPE, "text/css"), (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*")];
                let headers = headers.map(|(name, value)| (name, HeaderValue::from_static(value)));
                Ok(Incoming { status: 200, headers: headers.into_iter().collect(), body: Vec::new() })
            }
            _ => self.fetch(request).await,
        };
        match outcome {
            Ok(incoming) => request.fulfil(incoming),
            Err(error) => request.refuse(Some(error.to_string())),
        }
    }

    async fn fetch(&self, Paused { role, url, event }: &Paused) -> Result<Incoming, FetchError> {
        let _slot = if *role == Role::OtherData { &self.other_slots } else { &self.own_slots }.acquire().await;
        let request = &event["request"];
        let mut headers: HeaderMap = (request["headers"].as_object().into_iter().flatten())
            .filter_map(|(name, value)| Some((HeaderName::try_from(name).ok()?, value.as_str()?.try_into().ok()?)))
            .collect();
        let own_origin = url.origin() == self.url.origin();
        if own_origin {
            add_headers(&mut headers, self.headers)?;
        }
        let method = request["method"].as_str().and_then(|method| method.parse().ok()).unwrap_or(Method::GET);
        let body = request["postDataEntries"].as_array().map(|parts| {
            parts.iter().filter_map(|part| BASE64_STANDARD.decode(part["bytes"].as_str()?).ok()).flatten().collect()
        });
        let private_ok = self.private_ok && own_origin;
        let began = std::time::Instant::now();
        let outgoing = Outgoing { method: Method::clone(&method), url, headers, body, private_ok };
        let incoming = self.fetcher.exchange(outgoing).await;
        // A script may put a secret anywhere in a path or a query, so only the origin is logged.
        tracing::debug!(
            %method,
            origin = url.origin().ascii_serialization(),
            status = incoming.as_ref().ok().map(|incoming| incoming.status),
            ms = began.elapsed().as_millis() as u64,
            "request of the browser"
        );
        let incoming = incoming?;
        if let Some(jar) = self.cookies.filter(|_| own_origin) {
            jar.renew(url, &incoming.headers);
        }
        Ok(incoming)
    }
}

impl Paused {
    fn refuse(&self, failure: Option<String>) -> Answer {
        let params = json!({ "requestId": self.event["requestId"], "errorReason": "Aborted" });
        Answer { method: "Fetch.failRequest", params, failure }
    }

    fn fulfil(&self, Incoming { status, mut headers, body }: Incoming) -> Answer {
        declare_utf8(&mut headers, &body);
        // These headers describe the body as it was sent, but the browser gets it whole and decompressed.
        let spent = [header::CONTENT_ENCODING, header::CONTENT_LENGTH, header::TRANSFER_ENCODING];
        let headers: Vec<_> = (headers.iter().filter(|(name, _)| !spent.contains(name)))
            .map(|(name, value)| json!({ "name": name.as_str(), "value": String::from_utf8_lossy(value.as_bytes()) }))
            .collect();
        let mut params = json!({
            "requestId": self.event["requestId"],
            "responseCode": status,
            // Chromium refuses a status that it has no phrase for.
            "responsePhrase": "Relayed",
            "responseHeaders": headers,
        });
        params["body"] = BASE64_STANDARD.encode(body).into();
        let failed = matches!(status, 401 | 403 | 429 | 500..) || (self.role == Role::Document && status >= 400);
        Answer { method: "Fetch.fulfillRequest", params, failure: failed.then(|| format!("answered {status}")) }
    }
}

/// Adds `charset=utf-8` to HTML or a script that is UTF-8 and names no charset. Chromium would read it as Windows-1252.
fn declare_utf8(headers: &mut HeaderMap, body: &[u8]) {
    if let Some(kind) = headers.get_mut(header::CONTENT_TYPE)
        && let Ok(written) = kind.to_str().map(str::to_lowercase)
        && (written.starts_with("text/html") || written.contains("javascript"))
        && !written.contains("charset")
        && !body.is_ascii()
        && std::str::from_utf8(body).is_ok()
        && let Ok(labelled) = format!("{written}; charset=utf-8").try_into()
    {
        *kind = labelled;
    }
}

/// Whether two hosts share a registered name. It only decides which failures are reported, so a guess will do.
fn same_site(a: &Url, b: &Url) -> bool {
    fn site(name: &str) -> Vec<&str> {
        let labels: Vec<_> = name.rsplit('.').collect();
        let two_part_suffix = matches!(labels[..], [country, kind, _, ..] if country.len() == 2 && kind.len() <= 3);
        labels.into_iter().take(if two_part_suffix { 3 } else { 2 }).collect()
    }
    match (a.host(), b.host()) {
        (Some(Host::Domain(a)), Some(Host::Domain(b))) => site(a) == site(b),
        (a, b) => a == b,
    }
}
