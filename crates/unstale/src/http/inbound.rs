//! Routes that ask for work. What is answered with 202 is in the store already.

use std::time::Duration;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{FromRequest, Path, Request, State};
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use unstale_engine::{Daemon, Engine, Error, Pushed, Report, is_signed, now};

use super::guard::header;
use super::params;
use super::problem::{Problem, Reply};

/// Anyone may send a hook, and its body must be read whole to be checked. These bound what a stranger can make us hold.
static UNVERIFIED: Semaphore = Semaphore::const_new(8);
const BODY_PATIENCE: Duration = Duration::from_secs(10);

type Accepted<T> = Reply<(StatusCode, Json<T>)>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Refresh {
    urls: Option<Vec<String>>,
    source: Option<String>,
}

pub async fn refresh(State(daemon): State<Daemon>, body: Bytes) -> Accepted<Value> {
    let Refresh { urls, source } = params::json(&body)?;
    let engine = source.as_ref().map_or(Ok(daemon.engine()), |name| having(&daemon, name))?;
    engine.request_check(source.as_deref(), urls.as_deref()).await?;
    Ok((StatusCode::ACCEPTED, Json(json!({ "source": source, "urls": urls.map(|urls| urls.len()) }))))
}

pub async fn hook(State(daemon): State<Daemon>, Path(source): Path<String>, request: Request) -> Accepted<Value> {
    let (engine, headers) = (daemon.engine(), request.headers().clone());
    // A stranger is not told which sources there are.
    let refused = || {
        let detail =
            "sign the body with the source's `hook_secret`, as GitHub (X-Hub-Signature-256) or Standard Webhooks do";
        Problem(StatusCode::UNAUTHORIZED, detail.into())
    };
    let secret = engine.config().source(&source).and_then(|source| source.hook_secret.as_ref()).ok_or_else(refused)?;
    let _turn = UNVERIFIED.acquire().await;
    let too_slow =
        |_| Problem(StatusCode::REQUEST_TIMEOUT, format!("the body took over {} s", BODY_PATIENCE.as_secs()));
    let body = timeout(BODY_PATIENCE, Bytes::from_request(request, &())).await.map_err(too_slow)?;
    let body = body.map_err(|refusal| Problem(refusal.status(), refusal.body_text()))?;
    if !is_signed(secret, |name| header(&headers, name), &body, now()) {
        return Err(refused());
    }
    let said: Value = serde_json::from_slice(&body).unwrap_or_default();
    let urls =
        said["urls"].as_str().map(|one| vec![one.into()]).or_else(|| Vec::<String>::deserialize(&said["urls"]).ok());
    engine.request_check(Some(&source), urls.as_deref()).await?;
    Ok((StatusCode::ACCEPTED, Json(json!({ "source": source, "urls": urls.map(|urls| urls.len()) }))))
}

pub async fn records(State(daemon): State<Daemon>, Path(name): Path<String>, body: Bytes) -> Accepted<Pushed> {
    let engine = having(&daemon, &name)?;
    let pushed = detached(async move { engine.push_records(&name, &body).await }).await?;
    if pushed.failed > 0 && pushed.added + pushed.changed + pushed.unchanged + pushed.late == 0 {
        return Err(Problem::bad(format!("no record could be read\n{}", pushed.problems.join("\n"))));
    }
    Ok((StatusCode::ACCEPTED, Json(pushed)))
}

pub async fn accept_removals(State(daemon): State<Daemon>, Path(name): Path<String>) -> Reply<Json<Report>> {
    let engine = having(&daemon, &name)?;
    Ok(Json(detached(async move { engine.accept_removals(&name).await }).await?))
}

fn having(daemon: &Daemon, source: &str) -> Reply<Engine> {
    let engine = daemon.engine();
    engine.source(source).map_err(|error| Error::NotFound(error.to_string()))?;
    Ok(engine)
}

/// Finishes the work even if the caller hangs up.
async fn detached<T: Send + 'static>(
    work: impl Future<Output = Result<T, Error>> + Send + 'static,
) -> Result<T, Error> {
    tokio::spawn(work).await?
}
