//! The tool `recent_changes`.

use std::time::SystemTime;

use serde::Deserialize;
use serde_json::{Value, json};
use unstale::{Change, ChangeQuery, Direction, Error, Index, Time};

use super::size::{cut, first_that_fit, shortened};
use super::tools::usage;

pub const DEFAULT_CHANGES: usize = 20;
pub const MOST_CHANGES: usize = 100;
const DIFF_CHARACTERS: usize = 1500;
/// The limit for each other part of a change, such as its fields.
const PART_BYTES: usize = 2500;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    since: Option<String>,
    source: Option<String>,
    url: Option<String>,
    kind: Option<String>,
    field: Option<String>,
    direction: Option<Direction>,
    limit: Option<usize>,
    before: Option<i64>,
}

pub async fn call(index: &Index, arguments: Arguments) -> Result<Value, Error> {
    let since = arguments.since.map(|since| Time::parse_relative(&since, SystemTime::now().into()));
    let limit = arguments.limit.unwrap_or(DEFAULT_CHANGES).clamp(1, MOST_CHANGES);
    let has_diffs = arguments.field.is_none();
    let query = ChangeQuery {
        since: since.transpose().map_err(usage)?,
        source: arguments.source,
        url: arguments.url,
        kind: arguments.kind,
        field: arguments.field,
        direction: arguments.direction,
        before: arguments.before,
        newest: true,
        limit: limit + 1,
        ..ChangeQuery::default()
    };
    let all = index.changes_matching(query).await?;
    let changes = first_that_fit(all.iter().take(limit).map(|change| summary(change, has_diffs)));
    let next_before = changes.last().filter(|_| changes.len() < all.len()).map(|last| last["seq"].clone());
    Ok(json!({ "changes": changes, "next_before": next_before }))
}

/// Whoever asks about a field is told only the fields, so that many changes fit in one result.
fn summary(change: &Change, has_diff: bool) -> Value {
    let Value::Object(parts) = json!(change) else { return Value::Null };
    let part = |(key, value): (String, Value)| match key.as_str() {
        "diff" | "retired" if !has_diff => None,
        "diff" => Some((key, cut(&change.diff, DIFF_CHARACTERS, "… (cut; read_page has the whole text)").into())),
        _ => Some((key, shortened(value, PART_BYTES))),
    };
    parts.into_iter().filter_map(part).collect()
}
