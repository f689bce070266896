//! JSON Feed, versions 1 and 1.1.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use serde_json::value::RawValue;
use url::Url;

use super::{Entry, Found, Kind, date, feed, one_line, resolve};

static ITEMS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""items"\s*:\s*\["#).expect("a valid pattern"));

pub fn read(text: &str, url: &Url, found: &mut Found) -> Result<Option<Kind>, String> {
    let Some(mark) = text.find("jsonfeed.org") else { return Ok(None) };
    let items = match serde_json::from_str::<HashMap<String, &RawValue>>(text) {
        Ok(feed) if !feed.get("version").is_some_and(|it| it.get().contains("jsonfeed.org")) => return Ok(None),
        Ok(feed) => feed.get("items").and_then(|items| items.get().strip_prefix('[')),
        Err(_) if !text[..mark].rsplit(',').next().is_some_and(|key| key.contains("\"version\"")) => return Ok(None),
        Err(error) => {
            found.damaged(|| format!("the JSON is cut short or malformed at line {}", error.line()));
            ITEMS.find(text).map(|start| &text[start.end()..])
        }
    };
    if items.is_none() {
        found.damaged(|| "the feed has no list of `items`".into());
    }
    // Item by item, so that those before any damage are kept.
    let mut rest = items.unwrap_or_default();
    loop {
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
        let Some(Ok(item)) = values.next() else { break };
        if let Some(entry) = entry(&item, url) {
            found.push(entry)?;
        }
        rest = rest[values.byte_offset()..].trim_start().strip_prefix(',').unwrap_or("]");
    }
    if !rest.trim_start().starts_with(']') {
        found.damaged(|| "an item of the feed cannot be read".into());
    }
    Ok(Some(Kind::Feed))
}

fn entry(item: &Value, base: &Url) -> Option<Entry> {
    let text = |key: &str| item[key].as_str().filter(|text| !text.trim().is_empty());
    let url = resolve(base, text("url").or(text("id").filter(|id| id.contains("://")))?)?;
    let content = text("content_html").map(str::to_string).or_else(|| text("content_text").map(feed::paragraphs));
    Some(Entry {
        title: text("title").and_then(one_line),
        updated: text("date_modified").and_then(date::parse),
        published: text("date_published").and_then(date::parse),
        full_html: content.filter(|content| feed::is_whole(content, text("summary"))),
        ..Entry::new(url)
    })
}
