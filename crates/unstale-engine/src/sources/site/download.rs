//! Fetches a source's own URL into a file, whatever its size, under the same rate limit as any page.

use std::fs::File;
use std::sync::Arc;

use unstale_core::plan::Outcome;
use unstale_extract::records::read::is_record_name;
use unstale_net::fetch::Response;
use url::Url;

use super::redirect::Followed;
use super::{Visit, Web};
use crate::Run;
use crate::settings::STORE;
use crate::sources::Urgency;
use crate::{Error, Result};

/// Returns the whole body in a file, or why there is none. The request is never conditional, since a wrong 304 would
/// leave every record stale.
pub async fn download(web: &Arc<Web>, run: &Arc<Run>, url: &Url) -> Result<std::result::Result<File, String>> {
    let failed =
        |error: std::io::Error| Error::failed(format!("cannot make a file in {STORE}: {error}")).caused_by(error);
    let file = tempfile::tempfile_in(run.context.folder.join(STORE)).map_err(failed)?;
    let visit = Visit::begin(web, run, Urgency::Asked, true).await?;
    let _ = visit.spool.set(file.try_clone().map_err(failed)?);
    let refusal = match visit.follow(url, None, |_| false).await? {
        Followed::Arrived(response) => visit.refusal(&response.url, &response.reply).await?,
        Followed::Ended(outcome) => Some(outcome),
        Followed::Stopped(target) => Some(Outcome::Unusable(format!("it redirects to {target}"))),
    };
    Ok(match refusal {
        Some(Outcome::Missing(absence)) => Err(absence.reason),
        Some(Outcome::Unavailable(cause) | Outcome::Unusable(cause)) => Err(cause),
        _ => Ok(file),
    })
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
