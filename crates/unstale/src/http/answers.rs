//! Search, questions and MCP.

use std::convert::Infallible;

use axum::Json;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::header::ACCEPT;
use axum::http::{HeaderMap, StatusCode};
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::mpsc;
use unstale_core::Time;
use unstale_core::config::Span;
use unstale_engine::{Daemon, Found, Mode, Search, now};

use super::guard::header;
use super::params::{self, Params};
use super::problem::{Problem, Reply};
use crate::mcp;

pub async fn search(State(daemon): State<Daemon>, mut params: Params) -> Reply<Json<Found>> {
    let usual = Search::new(params.required("q")?);
    let search = Search {
        k: params.read("k", str::parse)?.unwrap_or(usual.k),
        mode: params.choice("mode")?.unwrap_or_default(),
        filters: params.all("filter"),
        max_age: params.duration("max_age")?,
        as_of: params.time("as_of")?,
        prefer_recent: params.duration("prefer_recent")?,
        ..usual
    };
    params.finish()?;
    Ok(Json(daemon.engine().search(&search).await?))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Question {
    question: String,
    k: Option<usize>,
    mode: Option<Mode>,
    #[serde(default, alias = "filter")]
    filters: Vec<String>,
    max_age: Option<Span>,
    as_of: Option<String>,
    prefer_recent: Option<Span>,
}

pub async fn ask(State(daemon): State<Daemon>, headers: HeaderMap, body: Bytes) -> Reply<Response> {
    let Question { question, k, mode, filters, max_age, as_of, prefer_recent } = params::json(&body)?;
    let (usual, engine) = (Search::new(question), daemon.engine());
    let as_of = as_of.map(|time| Time::parse_relative(&time, now())).transpose().map_err(Problem::bad)?;
    let [max_age, prefer_recent] = [max_age, prefer_recent].map(|span| span.map(|span| span.0));
    let search = Search {
        k: k.unwrap_or(usual.k),
        mode: mode.unwrap_or_default(),
        filters,
        max_age,
        as_of,
        prefer_recent,
        ..usual
    };
    if !header(&headers, ACCEPT).is_some_and(|accept| accept.contains("text/event-stream")) {
        return Ok(Json(engine.ask(&search, &mut |_| {}).await?).into_response());
    }
    // The chat client bounds the length of an answer, and so this queue.
    let (sender, mut events) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        let event = |name, data: serde_json::Value| Event::default().event(name).data(data.to_string());
        let mut on_text = |text: &str| drop(sender.send(Ok(event("delta", json!({ "text": text })))));
        tokio::select! {
            answer = engine.ask(&search, &mut on_text) => drop(sender.send(answer.map(|answer| event("done", json!(answer))))),
            () = sender.closed() => {}
        }
    });
    // What fails before the first word still gets its status.
    let first = events.recv().await.transpose()?;
    let rest = stream::poll_fn(move |context| events.poll_recv(context));
    let rest = rest.map(|event| {
        event.unwrap_or_else(|error| {
            Event::default().event("error").data(json!({ "detail": error.to_string() }).to_string())
        })
    });
    Ok(Sse::new(stream::iter(first).chain(rest).map(Ok::<_, Infallible>))
        .keep_alive(KeepAlive::default())
        .into_response())
}

/// Streamable HTTP, with each reply as one JSON body.
pub async fn mcp(State(daemon): State<Daemon>, headers: HeaderMap, body: Bytes) -> Reply<Response> {
    if header(&headers, "mcp-protocol-version").is_some_and(|version| !mcp::VERSIONS.contains(&version)) {
        return Err(Problem::bad(format!("the protocol versions are {}", mcp::VERSIONS.join(", "))));
    }
    Ok(match (mcp::Server { daemon, allows_add: false }).answer(&body).await {
        Some(reply) if reply.get("id").is_some_and(|id| id.is_null()) => {
            (StatusCode::BAD_REQUEST, Json(reply)).into_response()
        }
        Some(reply) => Json(reply).into_response(),
        None => StatusCode::ACCEPTED.into_response(),
    })
}
