//! The tool `search`.

use serde::Deserialize;
use serde_json::{Value, json};
use unstale::{Error, Hit, Index, Query, Time};
use unstale_core::time::{parse_duration, roughly};

use super::size::{cut, first_that_fit, shortened};
use super::tools::usage;

pub const DEFAULT_HITS: usize = 5;
pub const MOST_HITS: usize = 50;
/// With so many chunks on each side, one hit may fill half of a result.
pub const MOST_CONTEXT: usize = 3;
/// A chunk is shorter than this, unless it lists the facts of a very wide record.
const TEXT_CHARACTERS: usize = 4000;
const TITLE_CHARACTERS: usize = 500;
const FIELDS_BYTES: usize = 2000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    query: Option<String>,
    k: Option<usize>,
    source: Option<String>,
    filters: Option<Vec<String>>,
    max_age: Option<String>,
    sort: Option<String>,
    group_by: Option<String>,
    context: Option<usize>,
    offset: Option<usize>,
}

pub async fn call(index: &Index, arguments: Arguments) -> Result<Value, Error> {
    let offset = arguments.offset.unwrap_or(0);
    let k = arguments.k.unwrap_or(DEFAULT_HITS).min(MOST_HITS);
    let mut query = Query::new(arguments.query.unwrap_or_default()).k(k).offset(offset).with_sections();
    query = arguments.filters.into_iter().flatten().fold(query, Query::filter);
    query = arguments.sort.into_iter().fold(query, Query::sort);
    query = arguments.group_by.into_iter().fold(query, Query::group_by);
    if let Some(chunks) = arguments.context.filter(|chunks| *chunks > 0) {
        query = query.context(chunks.min(MOST_CONTEXT));
    }
    if let Some(source) = arguments.source {
        index.require_source(&source)?;
        query = query.filter(format!("source={source}"));
    }
    if let Some(max_age) = arguments.max_age {
        query = query.max_age(parse_duration(&max_age).map_err(usage)?);
    }
    let mut found = index.search(query.clone()).await?;
    if found.hits.is_empty() {
        found.problems.extend(index.misspelt_filter(&query).await?);
    }
    let hits = first_that_fit(found.hits.iter().map(summary));
    let next_offset = if hits.len() < found.hits.len() { Some(offset + hits.len()) } else { found.next_offset };
    Ok(json!({ "hits": hits, "next_offset": next_offset, "problems": found.problems }))
}

/// Returns what a model needs of a hit, with its age in words.
fn summary(hit: &Hit) -> Value {
    let mark = "… (cut; read_page has the whole text)";
    let mut summary = json!({
        "id": hit.id,
        "url": hit.url,
        "link": hit.link,
        "section": hit.section.as_ref().unwrap_or(&hit.url),
        "title": cut(&hit.title, TITLE_CHARACTERS, "…"),
        "heading": hit.heading,
        "source": hit.source,
        "text": cut(&hit.text, TEXT_CHARACTERS, mark),
        "fields": shortened(json!(hit.fields), FIELDS_BYTES),
        "last_scanned": Time::from(hit.last_scanned),
        "age": roughly(hit.last_scanned.elapsed().unwrap_or_default()),
        "stale": hit.stale,
    });
    if let Some(context) = &hit.context {
        summary["context"] = cut(context, (MOST_CONTEXT + 1) * TEXT_CHARACTERS, mark).into();
    }
    summary
}
