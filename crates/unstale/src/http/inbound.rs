//! Routes that ask for work. A check or a record that is answered with 202 is in the store already.

use std::time::Duration;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{FromRequest, Path, Request, State};
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use unstale::{Deleted, Error, Index, Pushed, Report};

use super::guard::header;
use super::params::{self, Params};
use super::problem::{ProblemDetails, Reply};

/// Anyone may send a hook, and its body must be read whole to be checked. So only this many are read at once, and each
/// for only so long, which bounds the memory that a stranger can take.
static UNVERIFIED_HOOKS: Semaphore = Semaphore::const_new(8);
const HOOK_BODY_TIMEOUT: Duration = Duration::from_secs(10);

type Accepted<T> = Reply<(StatusCode, Json<T>)>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Refresh {
    urls: Option<Vec<String>>,
    source: Option<String>,
}

pub async fn refresh(State(index): State<Index>, body: Bytes) -> Accepted<Value> {
    let Refresh { urls, source } = params::json(&body)?;
    if let Some(source) = &source {
        require_source(&index, source)?;
    }
    request_check(&index, source.as_deref(), urls).await
}

pub async fn embed(State(index): State<Index>) -> StatusCode {
    index.request_embedding();
    StatusCode::ACCEPTED
}

pub async fn hook(State(index): State<Index>, Path(source): Path<String>, request: Request) -> Accepted<Value> {
    // An unknown source is refused like a wrong signature, so that a stranger is not told which sources there are.
    let unsigned = || {
        let detail = "sign the body with the source's `hook_secret`, as GitHub (X-Hub-Signature-256) or Standard Webhooks do, or send it as GitLab does (X-Gitlab-Token)";
        ProblemDetails::new(StatusCode::UNAUTHORIZED, detail)
    };
    if !index.takes_hooks(&source) {
        return Err(unsigned());
    }
    let _permit = UNVERIFIED_HOOKS.acquire().await;
    let headers = request.headers().clone();
    let body = read_hook_body(request).await?;
    if !index.is_hook_signed(&source, |name| header(&headers, name), &body) {
        return Err(unsigned());
    }
    request_check(&index, Some(&source), urls_in(&body)).await
}

pub async fn records(State(index): State<Index>, Path(name): Path<String>, body: Bytes) -> Accepted<Pushed> {
    require_source(&index, &name)?;
    let pushed = detached(async move { index.push_records(&name, &body).await }).await?;
    let read = pushed.added + pushed.changed + pushed.unchanged + pushed.late + pushed.left_out;
    if pushed.failed > 0 && read == 0 {
        let problems: Vec<String> = pushed.problems.iter().map(ToString::to_string).collect();
        return Err(ProblemDetails::bad_request(format!("no record could be read\n{}", problems.join("\n"))));
    }
    Ok((StatusCode::ACCEPTED, Json(pushed)))
}

pub async fn delete_record(
    State(index): State<Index>,
    Path(name): Path<String>,
    mut params: Params,
) -> Accepted<Deleted> {
    require_source(&index, &name)?;
    let id = params.required("id")?;
    params.finish()?;
    let deleted = detached(async move { index.delete_record(&name, &id).await }).await?;
    if deleted.removed + deleted.held == 0 {
        return Err(ProblemDetails::new(StatusCode::NOT_FOUND, "the source has no record with this id or URL"));
    }
    Ok((StatusCode::ACCEPTED, Json(deleted)))
}

pub async fn accept_removals(State(index): State<Index>, Path(name): Path<String>) -> Reply<Json<Report>> {
    require_source(&index, &name)?;
    Ok(Json(detached(async move { index.accept_removals(&name).await }).await?))
}

async fn read_hook_body(request: Request) -> Reply<Bytes> {
    let Ok(body) = timeout(HOOK_BODY_TIMEOUT, Bytes::from_request(request, &())).await else {
        let detail = format!("the body took over {} s", HOOK_BODY_TIMEOUT.as_secs());
        return Err(ProblemDetails::new(StatusCode::REQUEST_TIMEOUT, detail));
    };
    body.map_err(|rejection| ProblemDetails::new(rejection.status(), rejection.body_text()))
}

/// Returns the `urls` of a hook's body, which may be a single string. Any other body gives `None`, for the whole source.
fn urls_in(body: &[u8]) -> Option<Vec<String>> {
    let body: Value = serde_json::from_slice(body).ok()?;
    match &body["urls"] {
        Value::String(url) => Some(vec![url.clone()]),
        urls => Vec::deserialize(urls).ok(),
    }
}

async fn request_check(index: &Index, source: Option<&str>, urls: Option<Vec<String>>) -> Accepted<Value> {
    index.request_check(source, urls.as_deref()).await?;
    Ok((StatusCode::ACCEPTED, Json(json!({ "source": source, "urls": urls.map(|urls| urls.len()) }))))
}

/// Fails with 404 unless there is a source of this name.
fn require_source(index: &Index, name: &str) -> Reply<()> {
    index.require_source(name).map_err(|error| ProblemDetails::new(StatusCode::NOT_FOUND, error.to_string()))
}

/// Returns the result of `work`, which goes on to its end even if the caller hangs up.
pub async fn detached<T: Send + 'static>(
    work: impl Future<Output = Result<T, Error>> + Send + 'static,
) -> Result<T, Error> {
    tokio::spawn(work).await?
}
