//! Carries out the tools. Their results are kept small, since each byte takes room in a model's context.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use unstale::{Error, ErrorKind, Index};
use unstale_core::time::parse_duration;

use super::size::{LARGEST_RESULT, first_that_fit, shortened};
use super::{changes, read_page, search};

pub const MOST_CHECKED: usize = 20;
/// A site that an agent adds is a library's manual, not the web.
pub const MOST_ADDED_PAGES: u32 = 2000;
/// The limit for one source's status, and for each other part of the index's.
const STATUS_BYTES: usize = 4000;

/// Returns the result of the tool of this name, which the caller has found in the catalog.
pub async fn call(index: &Index, name: &str, arguments: &Value) -> Result<Value, Error> {
    match name {
        "search" => search::call(index, read(arguments)?).await,
        "read_page" => read_page::call(index, read(arguments)?).await,
        "recent_changes" => changes::call(index, read(arguments)?).await,
        "check" if !super::catalog::has_live_check(index) => check(index, read(arguments)?).await,
        "status" => status(index, read(arguments)?).await,
        "add_source" => add_source(index, read(arguments)?).await,
        _ => call_live(index, name, arguments).await,
    }
}

/// Parses a tool's arguments. Some models fill in every argument, with an empty text where they mean none.
fn read<T: DeserializeOwned>(arguments: &Value) -> Result<T, Error> {
    let mut arguments = arguments.clone();
    if let Some(given) = arguments.as_object_mut() {
        given.retain(|_, value| *value != "");
    }
    T::deserialize(&arguments).map_err(|error| usage(format!("wrong arguments: {error}")))
}

pub fn usage(message: String) -> Error {
    Error::new(ErrorKind::Usage, message)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CheckArguments {
    ids: Vec<String>,
    max_age: Option<String>,
}

async fn check(index: &Index, arguments: CheckArguments) -> Result<Value, Error> {
    if arguments.ids.len() > MOST_CHECKED {
        return Err(usage(format!("give at most {MOST_CHECKED} ids in one call")));
    }
    let max_age = arguments.max_age.as_deref().map(parse_duration).transpose().map_err(usage)?;
    let checked = index.check(&arguments.ids, max_age).await?;
    let share = LARGEST_RESULT / checked.len().max(1);
    let chunks: Value = checked.iter().map(|chunk| shortened(json!(chunk), share)).collect();
    Ok(json!({ "chunks": chunks }))
}

#[derive(Deserialize)]
struct StatusArguments {
    offset: Option<usize>,
}

async fn status(index: &Index, arguments: StatusArguments) -> Result<Value, Error> {
    let mut status = index.status().await?;
    let all = std::mem::take(&mut status.sources);
    let start = arguments.offset.unwrap_or(0);
    let sources = first_that_fit(all.iter().skip(start).map(|source| shortened(json!(source), STATUS_BYTES)));
    let end = start.saturating_add(sources.len());
    let mut result = json!(status);
    for part in result.as_object_mut().into_iter().flat_map(|parts| parts.values_mut()) {
        *part = shortened(part.take(), STATUS_BYTES);
    }
    result["sources"] = sources.into();
    result["next_offset"] = (end < all.len()).then_some(end).into();
    Ok(result)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AddSourceArguments {
    url: String,
    name: Option<String>,
}

async fn add_source(index: &Index, arguments: AddSourceArguments) -> Result<Value, Error> {
    let name = index.add_public_site(&arguments.url, arguments.name.as_deref(), MOST_ADDED_PAGES).await?;
    Ok(json!({ "source": name, "state": "being indexed; search it in a few seconds" }))
}

/// Returns the API's reply as JSON if it is that, and otherwise as a string.
async fn call_live(index: &Index, name: &str, arguments: &Value) -> Result<Value, Error> {
    let reading = index.call_live(name, arguments).await?;
    let result = serde_json::from_str(&reading.text).unwrap_or(Value::String(reading.text));
    Ok(json!({ "result": shortened(result, LARGEST_RESULT), "age_seconds": reading.age_seconds.round() }))
}
