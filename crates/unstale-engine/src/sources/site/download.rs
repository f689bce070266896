//! Fetches a source's URL into a file, whatever its size, under the same rate limit and `Crawl-delay` as any page.

use std::fs::File;
use std::sync::Arc;

use unstale_core::Time;
use unstale_core::plan::Outcome;
use unstale_extract::records::read::is_record_name;
use unstale_net::fetch::Response;
use url::Url;

use super::redirect::{FinalResponse, Followed};
use super::request::FetchOptions;
use super::{Visit, Web};
use crate::Run;
use crate::settings::STORE;
use crate::sources::Urgency;
use crate::{Error, Result};

/// Downloads one URL after another, within one visit.
pub struct Downloader {
    visit: Arc<Visit>,
    file: File,
}

pub struct Downloaded {
    /// The whole body. The next download replaces it.
    pub file: File,
    /// Where the request ended, after any redirects.
    pub url: Url,
    /// The `Link` header.
    pub link: Option<String>,
    /// When the body had arrived.
    pub arrived: Time,
    /// The time on the server's clock when it answered.
    pub date: Option<Time>,
}

/// Why a download gave no body.
#[derive(Default)]
pub struct Refused {
    pub cause: String,
    /// The status and the body of the server's refusal, if it sent one.
    pub status: Option<u16>,
    pub body: Vec<u8>,
    /// True if it ended in a redirect to another host, or in another step that we refuse to take.
    pub is_redirect: bool,
}

impl Downloader {
    pub async fn new(web: &Arc<Web>, run: &Arc<Run>) -> Result<Self> {
        let file = tempfile::tempfile_in(run.context.folder.join(STORE)).map_err(unwritable)?;
        let visit = Visit::begin(web, run, Urgency::Asked, true).await?;
        Ok(Self { visit, file })
    }

    /// The request is never conditional, since a wrong 304 would leave every record stale.
    pub async fn get(&self, url: &Url) -> Result<std::result::Result<Downloaded, Refused>> {
        let options = FetchOptions { download: Some(&self.file), ..FetchOptions::default() };
        let response = match self.visit.follow_with(url, None, |_| false, &options).await? {
            Followed::Arrived(response) => response,
            Followed::Ended(outcome) => {
                let is_redirect = !matches!(outcome, Outcome::Unavailable(_));
                return Ok(Err(Refused { cause: cause_of(outcome), is_redirect, ..Refused::default() }));
            }
            Followed::Stopped(target) => {
                return Ok(Err(Refused { cause: format!("it redirects to {target}"), ..Refused::default() }));
            }
        };
        let refusal = self.visit.refusal(&response.url, &response.reply).await?;
        let FinalResponse { url, reply: Response { status, body, link, date, .. }, .. } = *response;
        if let Some(outcome) = refusal {
            return Ok(Err(Refused { cause: cause_of(outcome), status: Some(status), body, is_redirect: false }));
        }
        let file = self.file.try_clone().map_err(unwritable)?;
        Ok(Ok(Downloaded { file, url, link, arrived: self.visit.run.now(), date }))
    }

    /// Whether the URL is on an origin that gets the source's credentials.
    pub fn takes_credentials(&self, url: &Url) -> bool {
        self.visit.scope().takes_credentials(url)
    }
}

fn cause_of(outcome: Outcome) -> String {
    match outcome {
        Outcome::Missing(absence) => absence.reason,
        Outcome::Unavailable(cause) | Outcome::Unusable(cause) => cause,
        Outcome::Fetched(_) | Outcome::Same(_) => String::new(),
    }
}

fn unwritable(error: std::io::Error) -> Error {
    Error::failed(format!("cannot make a file in {STORE}: {error}")).caused_by(error)
}

/// Returns whether a reply that is no listing may be records.
pub fn may_be_records(url: &Url, reply: &Response) -> bool {
    let kind = reply.content_type.as_deref().unwrap_or_default().to_lowercase();
    let start = reply.body.trim_ascii_start();
    let is_data = ["json", "csv", "tab-separated", "parquet", "gzip"].iter().any(|word| kind.contains(word));
    !start.starts_with(b"<")
        && (is_data
            || is_record_name(url.path())
            || [&b"{\""[..], b"[{", b"PAR1"].iter().any(|it| start.starts_with(it)))
}
