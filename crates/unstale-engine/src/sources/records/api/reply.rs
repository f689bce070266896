//! Asks an API for one reply, and says why it is of no use if it is not the JSON that was wanted.

use std::io::{Read, Seek};

use serde_json::Value;
use unstale_extract::records::Normaliser;
use unstale_extract::records::read::envelope::{self, says_yes};
use unstale_extract::records::read::{is_merchant_feed, parse_json, unpacked};
use url::Url;

use super::next::in_link_header;
use super::template::at;
use crate::compute::compute;
use crate::sources::site::{Downloaded, Downloader, Refused};
use crate::{Result, Run};

/// A reply is parsed whole, so this bounds the memory that a listing takes.
pub const LARGEST_REPLY: u64 = 64 << 20;
/// A message quotes this many characters of what an API says.
const QUOTED: usize = 200;

pub struct Reply {
    /// Where the request ended, after any redirects.
    pub url: Url,
    pub body: Value,
    /// The next page, as the `Link` header gives it.
    pub next: Option<String>,
    /// The milliseconds by which the server's clock is behind ours.
    pub lag: i64,
}

pub struct Failure {
    pub kind: FailureKind,
    /// The cause and the way out.
    pub cause: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FailureKind {
    /// The server has no such page: it answered 400, 404 or 416.
    NotFound,
    /// The reply is HTML, and so is no file of records either.
    WebPage,
    /// The reply is something else than JSON, or a redirect that may not be followed.
    NotJson,
    Other,
}

impl Failure {
    pub fn other(cause: impl Into<String>) -> Self {
        Self { kind: FailureKind::Other, cause: cause.into() }
    }
}

pub async fn fetch(run: &Run, downloader: &Downloader, url: &Url) -> Result<std::result::Result<Reply, Failure>> {
    match downloader.get(url).await? {
        Ok(download) => parse(run, &download, LARGEST_REPLY).await,
        Err(refused) => Ok(Err(failure_of(run, refused))),
    }
}

pub fn failure_of(run: &Run, Refused { status, body, cause, is_redirect }: Refused) -> Failure {
    let said = serde_json::from_slice(&body).ok().and_then(|body| message(&body));
    let said = said.map(|said| format!(" (the API says: {said})")).unwrap_or_default();
    let kind = match status {
        Some(400 | 404 | 416) => FailureKind::NotFound,
        _ if is_redirect => FailureKind::NotJson,
        _ => FailureKind::Other,
    };
    let cause = match (status, run.source.records.api.preset) {
        (Some(status @ (401 | 403)), Some(_)) if !said.is_empty() || status == 401 => {
            format!("HTTP {status}{said}; {}", login_advice(run))
        }
        (_, Some(_)) if is_redirect => format!("{cause}; {}", login_advice(run)),
        _ => format!("{cause}{said}"),
    };
    Failure { kind, cause }
}

/// Parses a download of at most `largest` bytes as JSON.
pub async fn parse(run: &Run, download: &Downloaded, largest: u64) -> Result<std::result::Result<Reply, Failure>> {
    let (file, advice) = (download.file.try_clone(), login_advice(run));
    let parsed = compute(move || {
        let mut bytes = Vec::new();
        let read = file.and_then(|mut file| {
            file.rewind()?;
            unpacked(file).take(largest + 1).read_to_end(&mut bytes)
        });
        read.map_err(|error| Failure::other(format!("the reply is damaged: {error}")))?;
        if bytes.len() as u64 > largest {
            return Err(Failure::other(format!("the reply is over {} MiB; ask for smaller pages", largest >> 20)));
        }
        json(&bytes, &advice)
    });
    let body = match parsed.await? {
        Ok(body) => body,
        Err(failure) => return Ok(Err(failure)),
    };
    let next = download.link.as_deref().and_then(in_link_header).map(str::to_owned);
    let lag = download.date.map_or(0, |date| download.arrived.0 - date.0);
    Ok(Ok(Reply { url: download.url.clone(), body, next, lag }))
}

fn json(bytes: &[u8], login_advice: &str) -> std::result::Result<Value, Failure> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii();
    parse_json(bytes).map_err(|error| {
        if matches!(bytes, [b'<', b'!' | b'h' | b'H', ..]) && !is_merchant_feed(bytes) {
            let cause = format!("it gives HTML, such as a login page, where records should be; {login_advice}");
            return Failure { kind: FailureKind::WebPage, cause };
        }
        let cause = match bytes.first() {
            Some(b'<') => format!("it gives HTML or XML, such as a login page, where JSON should be; {login_advice}"),
            Some(_) => format!("the reply is not valid JSON: {error}"),
            None => "the reply is empty".into(),
        };
        Failure { kind: FailureKind::NotJson, cause }
    })
}

pub fn login_advice(run: &Run) -> String {
    let has_credentials = run.source.web.has_credentials();
    match run.source.records.api.preset {
        Some(preset) if has_credentials => format!("the credentials may be wrong or expired: {}", preset.login),
        Some(preset) => format!("it may need credentials: {}", preset.login),
        None if has_credentials => "check the URL, and whether the credentials are wrong or expired".into(),
        None => "check the URL, and set `headers` or `cookies` if it needs a login".into(),
    }
}

impl Reply {
    /// Returns the error that the reply reports, though its status is that of a success.
    pub fn error(&self, run: &Run) -> Option<Failure> {
        let error = ["error", "errors"].iter().find_map(|name| self.body.get(name).filter(|it| says_yes(it)))?;
        let said = message(&self.body).unwrap_or_else(|| format!("{:.QUOTED$}", error.to_string()));
        Some(Failure::other(format!("the API reports an error: {said}; {}", login_advice(run))))
    }

    /// Returns the path to what seems to be the reply's list of records.
    pub fn guess_list(&self, normaliser: &Normaliser) -> Option<String> {
        if self.body.is_array() {
            return Some(String::new());
        }
        envelope::path(self.body.to_string().as_bytes(), normaliser).map(|names| names.join("."))
    }

    /// Whether the reply has lists, and all of them are empty.
    pub fn has_only_empty_lists(&self) -> bool {
        let lists: Vec<_> = self.body.as_object().into_iter().flatten().filter_map(|(_, it)| it.as_array()).collect();
        !lists.is_empty() && lists.iter().all(|list| list.is_empty())
    }
}

/// Returns the words of an error's body, on one line.
fn message(body: &Value) -> Option<String> {
    const PLACES: &str = "error.message error.info errors.0.message errors.0.title message description error errors";
    let text = PLACES.split(' ').find_map(|path| at(body, path)?.as_str())?;
    Some(text.chars().take(QUOTED).map(|c| if c.is_control() { ' ' } else { c }).collect())
}
