//! Routes that read what the index holds.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};
use unstale::{Activity, ChangeQuery, Comparison, History, Index, PageQuery, PageState, ShowOptions, Status, Time};
use unstale_core::time::DAY;

use super::params::{Params, parse_time};
use super::problem::Reply;

/// A longer span is cut to this, so that its start is still a valid date.
const LONGEST_HISTORY: Duration = DAY.saturating_mul(3650);

pub async fn status(State(index): State<Index>) -> Reply<Json<Status>> {
    Ok(Json(index.status().await?))
}

pub async fn activity(State(index): State<Index>) -> Reply<Json<Activity>> {
    Ok(Json(index.activity().await?))
}

pub async fn history(State(index): State<Index>, mut params: Params) -> Reply<Json<History>> {
    let span = params.duration("span")?.unwrap_or(DAY).min(LONGEST_HISTORY);
    params.finish()?;
    Ok(Json(index.history(span).await?))
}

pub async fn pages(State(index): State<Index>, mut params: Params) -> Reply<Json<Value>> {
    let limit = params.limit()?;
    let query = PageQuery {
        source: params.text("source"),
        state: params.read("state", |name| PageState::named(name).ok_or("there is no such state"))?,
        failing: params.read("failing", str::parse)?.unwrap_or(false),
        containing: params.text("containing"),
        after: params.read("after", str::parse)?.unwrap_or(0),
        limit: limit + 1,
        ..PageQuery::default()
    };
    params.finish()?;
    let mut pages = index.pages(query).await?;
    let next = cut_to(limit, &mut pages).map(|page| page.id);
    Ok(Json(json!({ "pages": pages, "next": next })))
}

/// Where a list of changes begins.
enum Since {
    Seq(i64),
    Time(Time),
}

impl Since {
    fn parse(text: &str) -> Result<Self, String> {
        text.parse().map(Self::Seq).or_else(|_| parse_time(text).map(Self::Time))
    }
}

pub async fn changes(State(index): State<Index>, mut params: Params) -> Reply<Json<Value>> {
    let limit = params.limit()?;
    let mut query = ChangeQuery {
        before: params.read("before", str::parse)?,
        url: params.text("url"),
        source: params.text("source"),
        kind: params.text("kind"),
        field: params.text("field"),
        direction: params.choice("direction")?,
        newest: params.read("newest", str::parse)?.unwrap_or(false),
        limit: limit + 1,
        ..ChangeQuery::default()
    };
    match params.read("since", Since::parse)? {
        Some(Since::Seq(seq)) => query.after = seq,
        Some(Since::Time(time)) => query.since = Some(time),
        None => {}
    }
    params.finish()?;
    let mut changes = index.changes_matching(query).await?;
    let next = cut_to(limit, &mut changes).map(|change| change.seq);
    Ok(Json(json!({ "changes": changes, "next": next })))
}

pub async fn show(State(index): State<Index>, mut params: Params) -> Reply<Json<Value>> {
    let url = params.required("url")?;
    let options = ShowOptions {
        source: params.text("source"),
        as_of: params.time("as_of")?,
        format: params.choice("format")?.unwrap_or_default(),
    };
    let wants_outline = params.read("outline", str::parse)?.unwrap_or(false);
    params.finish()?;
    if wants_outline {
        return Ok(Json(json!(index.outline(&url, &options).await?)));
    }
    let shown = index.show(&url, &options).await?;
    Ok(Json(json!({ "page": shown.page, "section": shown.section, "text": shown.text })))
}

pub async fn versions(State(index): State<Index>, mut params: Params) -> Reply<Json<Value>> {
    let url = params.required("url")?;
    let source = params.text("source");
    let before = params.read("before", str::parse)?;
    let limit = params.limit()?;
    params.finish()?;
    let mut versions = index.versions(&url, source.as_deref(), before, limit + 1).await?;
    let next = cut_to(limit, &mut versions).map(|version| version.id);
    Ok(Json(json!({ "versions": versions, "next": next })))
}

pub async fn diff(State(index): State<Index>, mut params: Params) -> Reply<Json<Comparison>> {
    let url = params.required("url")?;
    let source = params.text("source");
    let from = params.required_integer("from")?;
    let to = params.required_integer("to")?;
    params.finish()?;
    Ok(Json(index.compare(&url, source.as_deref(), from, to).await?))
}

pub async fn explain(State(index): State<Index>, mut params: Params) -> Reply<Json<Value>> {
    let url = params.required("url")?;
    params.finish()?;
    Ok(Json(json!({ "sources": index.explain(&url).await? })))
}

/// Keeps the first `limit` items. If there were more, returns the last one kept, which is where the next request goes on.
fn cut_to<T>(limit: usize, items: &mut Vec<T>) -> Option<&T> {
    if items.len() <= limit {
        return None;
    }
    items.truncate(limit);
    items.last()
}
