//! Extracts a document from one file or URL, with no index.

use std::time::Duration;

use unstale_core::classify::challenged;
use unstale_core::{Document, scope};
use unstale_extract::{Body, Extracted, Nature, Recipe};
use unstale_net::browser::Browser;
use unstale_net::cookies::Cookies;
use unstale_net::fetch::{Fetcher, MAX_BODY, Request};
use url::Url;

use super::redirect::MAX_HOPS;

const TIMEOUT: Duration = Duration::from_secs(30);

/// Extracts the document at `input`, which is a path or a URL. A file is read as if it were at `base`, if that is
/// given.
pub async fn extract_one(input: &str, base: Option<&Url>, recipe: &Recipe) -> Result<Document, String> {
    if let Some(url) = Url::parse(input).ok().filter(scope::is_web) {
        return from_web(url, recipe).await;
    }
    let path = Url::parse(input).ok().and_then(|url| url.to_file_path().ok()).unwrap_or_else(|| input.into());
    let unreadable = |error: std::io::Error| format!("cannot read the file: {error}");
    let mut bytes = Vec::new();
    let file = std::fs::File::open(&path).map_err(unreadable)?;
    std::io::Read::read_to_end(&mut std::io::Read::take(file, MAX_BODY as u64 + 1), &mut bytes).map_err(unreadable)?;
    if bytes.len() > MAX_BODY {
        return Err(format!("it is over the limit of {} MiB a document", MAX_BODY >> 20));
    }
    let own =
        Url::from_file_path(std::path::absolute(&path).map_err(unreadable)?).map_err(|()| "the path has no URL")?;
    Ok(read(&bytes, None, base.unwrap_or(&own), recipe)?.document)
}

async fn from_web(named: Url, recipe: &Recipe) -> Result<Document, String> {
    let (fetcher, mut url) = (Fetcher::new(TIMEOUT, None)?, named.clone());
    let jar = Cookies::default();
    for _ in 0..=MAX_HOPS {
        let private_ok = scope::are_twins(&named, &url);
        let request =
            Request { url: &url, headers: &[], cookies: Some(&jar), etag: None, last_modified: None, private_ok };
        let reply = fetcher.get(request).await.map_err(|error| error.to_string())?;
        if let Some(target) =
            reply.location.filter(|_| (300..400).contains(&reply.status)).and_then(|to| url.join(&to).ok())
        {
            url = target;
            continue;
        }
        if reply.status != 200 {
            return Err(reply.challenge.map_or_else(|| format!("HTTP {}", reply.status), challenged));
        }
        let plain = read(&reply.body, reply.content_type.as_deref(), &url, recipe)?;
        return match plain.nature {
            Nature::Challenge(vendor) => Err(challenged(vendor)),
            Nature::NeedsScript => {
                let browser = Browser::new(TIMEOUT, None);
                let rendered = browser.render(&url, &[], None, private_ok).await;
                browser.close().await;
                let rendered = rendered.map_err(|error| format!("it needs JavaScript, and {error}"))?;
                Ok(read(rendered.html.as_bytes(), Some("text/html; charset=utf-8"), &rendered.url, recipe)?.document)
            }
            _ => Ok(plain.document),
        };
    }
    Err(format!("it redirects in a loop, or past the limit of {MAX_HOPS} times"))
}

fn read(bytes: &[u8], content_type: Option<&str>, url: &Url, recipe: &Recipe) -> Result<Extracted, String> {
    match unstale_extract::extract(Body { bytes, content_type, url }, recipe).map_err(|refusal| refusal.to_string())? {
        Extracted { unselected: true, nature: Nature::Content, .. } => Err("`select` matches nothing in it".into()),
        extracted => Ok(extracted),
    }
}
