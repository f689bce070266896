//! The tools, described for a model. Their results are kept small, since each byte takes room in its context.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use unstale_core::Time;
use unstale_core::time::{parse_duration, roughly};
use unstale_engine::{ChangeQuery, Engine, Error, Format, Hit, Result, Search, Tool, now};

use super::Server;

const MOST_HITS: usize = 50;
const PAGE_CHARACTERS: usize = 12_000;
const DIFF_CHARACTERS: usize = 1500;
const MOST_CHANGES: usize = 100;
/// An agent's site is a library's manual, not the web.
const MOST_ADDED_PAGES: u32 = 2000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Searching {
    query: String,
    k: Option<usize>,
    source: Option<String>,
    filters: Option<Vec<String>>,
    max_age: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Reading {
    url: String,
    source: Option<String>,
    offset: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Recent {
    since: Option<String>,
    source: Option<String>,
    url: Option<String>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Adding {
    url: String,
    name: Option<String>,
}

impl Server {
    pub(super) fn tools(&self) -> Vec<Value> {
        let engine = self.daemon.engine();
        let names: Vec<&str> = engine.config().sources.iter().take(30).map(|source| &*source.name).collect();
        let text = |description: &str| json!({ "type": "string", "description": description });
        let source = text(&format!("Only this source. The index has: {}", names.join(", ")));
        let tool = |name: &str, description: &str, required: &[&str], properties: Value| Tool {
            name: name.into(),
            description: description.into(),
            schema: json!({ "type": "object", "properties": properties, "required": required }),
        };
        let mut tools = vec![
            tool(
                "search",
                "Find the passages that best answer a question, by meaning and by keyword. Each has its URL and age; cite the \
                URL, and say so if a passage is stale.",
                &["query"],
                json!({
                    "query": text("A question, or words to look for"),
                    "k": { "type": "integer", "minimum": 1, "maximum": MOST_HITS, "description": "How many passages; 5 by default" },
                    "source": source,
                    "filters": { "type": "array", "items": text("Such as price<100, language=en or category=Earbuds"), "description": "Conditions that must all hold" },
                    "max_age": text("Such as 10m. Older passages are first checked at their origin, which takes up to 5 seconds. Use it for prices, stock and news"),
                }),
            ),
            tool(
                "read_page",
                "Read an indexed page as Markdown, when a passage is not enough. A long page comes in parts: pass \
                next_offset as offset for the next.",
                &["url"],
                json!({
                    "url": text("A URL that search gave"),
                    "source": source,
                    "offset": { "type": "integer", "minimum": 0, "description": "The character to start at" },
                }),
            ),
            tool(
                "recent_changes",
                "List the pages that were added, changed or removed, newest first, with what changed in each.",
                &[],
                json!({
                    "since": text("A date, a time, or a duration ago such as 7d"),
                    "source": source,
                    "url": text("Only this page"),
                    "limit": { "type": "integer", "minimum": 1, "maximum": MOST_CHANGES, "description": "20 by default" },
                }),
            ),
            tool(
                "status",
                "List the indexed sources, with the number of pages of each and how fresh they are.",
                &[],
                json!({}),
            ),
        ];
        tools.extend(self.allows_add.then(|| {
            let description = format!("Index a public site, such as a library's documentation: the given path and below, up to \
                {MOST_ADDED_PAGES} pages. Pages become searchable as they are fetched, a few a second; status shows how many.");
            tool("add_source", &description, &["url"], json!({ "url": text("A site, sitemap, feed or llms.txt"), "name": text("What to call it") }))
        }));
        let described = |Tool { name, description, schema }| {
            let hints = json!({ "readOnlyHint": name != "add_source", "destructiveHint": false });
            json!({ "name": name, "description": description, "inputSchema": schema, "annotations": hints })
        };
        tools.into_iter().chain(engine.live_tools()).map(described).collect()
    }

    pub(super) async fn call(&self, name: &str, arguments: &Value) -> Result<Value> {
        let engine = self.daemon.engine();
        match name {
            "search" => search(&engine, read(arguments)?).await,
            "read_page" => read_page(&engine, read(arguments)?).await,
            "recent_changes" => recent_changes(&engine, read(arguments)?).await,
            "status" => Ok(json!(engine.status().await?)),
            "add_source" => {
                let Adding { url, name } = read(arguments)?;
                let name = engine.add_public_site(&url, name.as_deref(), MOST_ADDED_PAGES).await?;
                self.daemon.reload(|_| Ok(()))?;
                Ok(json!({ "source": name, "state": "being indexed; search it in a few seconds" }))
            }
            _ => {
                let (text, age) = engine.call_live(name, arguments).await?;
                Ok(
                    json!({ "result": serde_json::from_str(&text).unwrap_or(Value::String(text)), "age_seconds": age.round() }),
                )
            }
        }
    }
}

fn read<T: DeserializeOwned>(arguments: &Value) -> Result<T> {
    T::deserialize(arguments).map_err(|error| Error::Usage(format!("wrong arguments: {error}")))
}

async fn search(engine: &Engine, Searching { query, k, source, filters, max_age }: Searching) -> Result<Value> {
    let mut filters = filters.unwrap_or_default();
    if let Some(source) = source {
        filters.push(format!("source={}", engine.source(&source)?.name));
    }
    let max_age = max_age.as_deref().map(parse_duration).transpose().map_err(Error::Usage)?;
    let found =
        engine.search(&Search { k: k.unwrap_or(5).min(MOST_HITS), filters, max_age, ..Search::new(query) }).await?;
    let brief = |Hit { chunk, stale, .. }: Hit| {
        json!({
            "url": chunk.url, "title": chunk.title, "heading": chunk.heading, "source": chunk.source, "text": chunk.text,
            "fields": chunk.fields, "last_scanned": chunk.last_scanned, "age": roughly(now().since(chunk.last_scanned)), "stale": stale,
        })
    };
    Ok(json!({ "hits": found.hits.into_iter().map(brief).collect::<Value>(), "problems": found.problems }))
}

async fn read_page(engine: &Engine, Reading { url, source, offset }: Reading) -> Result<Value> {
    let (page, text) = engine.show(&url, source.as_deref(), None, Format::Markdown).await?;
    if page.withheld {
        return Err(Error::NotFound(format!("{url} has not been confirmed for so long that its text is withheld")));
    }
    let (offset, total) = (offset.unwrap_or(0), text.chars().count());
    let next = Some(offset.saturating_add(PAGE_CHARACTERS)).filter(|next| *next < total);
    let part: String = text.chars().skip(offset).take(PAGE_CHARACTERS).collect();
    Ok(json!({
        "url": page.url, "title": page.title, "state": page.state, "last_scanned": page.last_scanned,
        "text": part, "total_characters": total, "next_offset": next,
    }))
}

async fn recent_changes(engine: &Engine, Recent { since, source, url, limit }: Recent) -> Result<Value> {
    let since = since.map(|since| Time::parse_relative(&since, now())).transpose().map_err(Error::Usage)?;
    let query = ChangeQuery {
        since,
        source,
        url,
        newest: true,
        limit: limit.unwrap_or(20).min(MOST_CHANGES),
        ..ChangeQuery::default()
    };
    let mut changes = engine.changes(query).await?;
    for change in &mut changes {
        if let Some((end, _)) = change.diff.char_indices().nth(DIFF_CHARACTERS) {
            change.diff.replace_range(end.., "… (cut; read_page has the whole text)");
        }
    }
    Ok(json!({ "changes": changes }))
}
