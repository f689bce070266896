//! Routes that read what the index holds.

use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};
use unstale_core::time::DAY;
use unstale_core::{Time, page};
use unstale_engine::{ChangeQuery, Daemon, History, PageQuery, Status, now};

use super::params::Params;
use super::problem::Reply;

pub async fn status(State(daemon): State<Daemon>) -> Reply<Json<Status>> {
    Ok(Json(daemon.engine().status().await?))
}

pub async fn history(State(daemon): State<Daemon>, mut params: Params) -> Reply<Json<History>> {
    let span = params.duration("span")?.unwrap_or(DAY).min(DAY * 3650);
    params.finish()?;
    Ok(Json(daemon.engine().history(span).await?))
}

pub async fn pages(State(daemon): State<Daemon>, mut params: Params) -> Reply<Json<Value>> {
    let state = params.read("state", |name| page::State::named(name).ok_or("there is no such state"))?;
    let (after, limit) = (params.read("after", str::parse)?.unwrap_or(0), params.limit()?);
    let query = PageQuery { source: params.text("source"), state, after, limit: limit + 1 };
    params.finish()?;
    let (pages, next) = paged(daemon.engine().pages(query).await?, limit, |page| page.id);
    Ok(Json(json!({ "pages": pages, "next": next })))
}

pub async fn changes(State(daemon): State<Daemon>, mut params: Params) -> Reply<Json<Value>> {
    let seq_or_time = |text: &str| {
        text.parse().map(|seq| (seq, None)).or_else(|_| Time::parse_relative(text, now()).map(|time| (0, Some(time))))
    };
    let ((after, since), limit) = (params.read("since", seq_or_time)?.unwrap_or_default(), params.limit()?);
    let (newest, before) = (params.read("newest", str::parse)?.unwrap_or(false), params.read("before", str::parse)?);
    let query = ChangeQuery {
        after,
        since,
        before,
        url: params.text("url"),
        source: params.text("source"),
        newest,
        limit: limit + 1,
    };
    params.finish()?;
    let (changes, next) = paged(daemon.engine().changes(query).await?, limit, |change| change.seq);
    Ok(Json(json!({ "changes": changes, "next": next })))
}

pub async fn show(State(daemon): State<Daemon>, mut params: Params) -> Reply<Json<Value>> {
    let (url, source, as_of) = (params.required("url")?, params.text("source"), params.time("as_of")?);
    let format = params.choice("format")?.unwrap_or_default();
    params.finish()?;
    let (page, text) = daemon.engine().show(&url, source.as_deref(), as_of, format).await?;
    Ok(Json(json!({ "page": page, "text": text })))
}

pub async fn explain(State(daemon): State<Daemon>, mut params: Params) -> Reply<Json<Value>> {
    let url = params.required("url")?;
    params.finish()?;
    Ok(Json(json!({ "sources": daemon.engine().explain(&url).await? })))
}

/// The first `limit` items, and where to go on from if there are more.
fn paged<T>(mut items: Vec<T>, limit: usize, place: impl Fn(&T) -> i64) -> (Vec<T>, Option<i64>) {
    let has_more = items.len() > limit;
    items.truncate(limit);
    let next = items.last().filter(|_| has_more).map(place);
    (items, next)
}
