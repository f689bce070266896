//! Routes that search, and answer questions.

use std::convert::Infallible;
use std::time::Duration;

use axum::Json;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::ACCEPT;
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use unstale::{Error, Found, Index, Mode, Query, Time};
use unstale_core::config::Span;

use super::guard::header;
use super::params::{self, Params};
use super::problem::{ProblemDetails, Reply};

/// What both routes take beside the words.
struct SearchOptions {
    k: Option<usize>,
    mode: Option<Mode>,
    filters: Vec<String>,
    max_age: Option<Duration>,
    as_of: Option<Time>,
    prefer_recent: Option<Duration>,
}

impl SearchOptions {
    fn query(self, text: String) -> Query {
        let mut query = Query::new(text).mode(self.mode.unwrap_or_default());
        if let Some(k) = self.k {
            query = query.k(k);
        }
        if let Some(max_age) = self.max_age {
            query = query.max_age(max_age);
        }
        if let Some(time) = self.as_of {
            query = query.as_of(time.into());
        }
        if let Some(within) = self.prefer_recent {
            query = query.prefer_recent(within);
        }
        self.filters.into_iter().fold(query, Query::filter)
    }
}

pub async fn search(State(index): State<Index>, mut params: Params) -> Reply<Json<Found>> {
    let text = params.text("q").unwrap_or_default();
    let options = SearchOptions {
        k: params.read("k", str::parse)?,
        mode: params.choice("mode")?,
        filters: params.all("filter"),
        max_age: params.duration("max_age")?,
        as_of: params.time("as_of")?,
        prefer_recent: params.duration("prefer_recent")?,
    };
    let mut query = options.query(text).offset(params.read("offset", str::parse)?.unwrap_or(0));
    query = params.text("sort").into_iter().fold(query, Query::sort);
    query = params.text("group_by").into_iter().fold(query, Query::group_by);
    query = params.read("context", str::parse)?.into_iter().fold(query, Query::context);
    params.finish()?;
    let mut found = index.search(query.clone()).await?;
    if found.hits.is_empty() {
        found.problems.extend(index.misspelt_filter(&query).await?);
    }
    Ok(Json(found))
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

pub async fn ask(State(index): State<Index>, headers: HeaderMap, body: Bytes) -> Reply<Response> {
    let asked: Question = params::json(&body)?;
    let options = SearchOptions {
        k: asked.k,
        mode: asked.mode,
        filters: asked.filters,
        max_age: asked.max_age.map(|span| span.0),
        as_of: asked.as_of.as_deref().map(params::parse_time).transpose().map_err(ProblemDetails::bad_request)?,
        prefer_recent: asked.prefer_recent.map(|span| span.0),
    };
    let query = options.query(asked.question);
    if header(&headers, ACCEPT).is_some_and(|accept| accept.contains("text/event-stream")) {
        return stream_answer(index, query).await;
    }
    Ok(Json(index.ask(query).await?).into_response())
}

/// Returns the answer as server-sent events: a `delta` for each piece, and then `done` or `error`.
async fn stream_answer(index: Index, query: Query) -> Reply<Response> {
    // The chat client bounds the length of an answer, and so that of this queue.
    let (sender, mut events) = mpsc::unbounded_channel::<Result<Event, Error>>();
    tokio::spawn(async move {
        let on_text = |text: &str| drop(sender.send(Ok(event("delta", json!({ "text": text })))));
        tokio::select! {
            answer = index.ask_streaming(query, on_text) => {
                drop(sender.send(answer.map(|answer| event("done", json!(answer)))));
            }
            () = sender.closed() => {}
        }
    });
    // The response waits for the first event, so that a failure before the first word still gets its status.
    let first = events.recv().await.transpose()?;
    let rest = stream::poll_fn(move |context| events.poll_recv(context))
        .map(|next| next.unwrap_or_else(|error| event("error", json!({ "detail": error.to_string() }))));
    let events = stream::iter(first).chain(rest).map(Ok::<_, Infallible>);
    // Without this header, nginx holds the events back until its buffer is full.
    Ok(([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default())).into_response())
}

fn event(name: &str, data: Value) -> Event {
    Event::default().event(name).data(data.to_string())
}
