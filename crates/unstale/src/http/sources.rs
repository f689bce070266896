//! Routes that add and remove sources, and the overview that a console begins with.

use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::{Extension, Json};
use serde_json::{Value, json};
use unstale::{Index, Report, Website};

use super::inbound::detached;
use super::problem::{ProblemDetails, Reply};
use super::{Options, params};

/// A proxy says with one of these that a request comes from elsewhere.
const FORWARDING_HEADERS: [&str; 3] = ["forwarded", "x-forwarded-for", "x-real-ip"];

pub async fn overview(State(index): State<Index>, Extension(options): Extension<Options>) -> Reply<Json<Value>> {
    let mut overview = json!(index.overview().await?);
    overview["allows_add"] = options.allows_add.into();
    Ok(Json(overview))
}

pub async fn add(
    State(index): State<Index>,
    Extension(options): Extension<Options>,
    headers: HeaderMap,
    body: Bytes,
) -> Reply<(StatusCode, Json<Value>)> {
    require_consent(options)?;
    let site: Website = params::json(&body)?;
    // A caller on this machine can reach its private networks anyway. Any other must not reach them through the index.
    let is_on_this_machine = options.is_local && !FORWARDING_HEADERS.iter().any(|name| headers.contains_key(*name));
    let known = index.source_names();
    let name = index.add_website(&site, is_on_this_machine).await?;
    let status = if known.contains(&name) { StatusCode::OK } else { StatusCode::CREATED };
    Ok((status, Json(json!({ "name": name }))))
}

pub async fn remove(
    State(index): State<Index>,
    Extension(options): Extension<Options>,
    Path(name): Path<String>,
) -> Reply<Json<Report>> {
    require_consent(options)?;
    Ok(Json(detached(async move { index.remove_website(&name).await }).await?))
}

fn require_consent(options: Options) -> Reply<()> {
    if options.allows_add {
        return Ok(());
    }
    let detail = "this server does not add or remove sources\nStart it as: unstale serve --allow-add";
    Err(ProblemDetails::new(StatusCode::FORBIDDEN, detail))
}
