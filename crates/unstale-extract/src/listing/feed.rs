//! RSS and Atom, and what tells an entry's whole text from a teaser.

use url::Url;

use super::xml::{self, Field, Item, attribute};
use super::{Entry, Found, date, one_line, resolve};

/// The fewest characters that count as an entry's full text. Less is more likely a caption. Doubting a full text costs
/// one request, but trusting a teaser loses text.
const SHORTEST_ARTICLE: usize = 200;
/// How many of the last characters are searched for a phrase such as "read more". A line of credits may follow it.
const TAIL: usize = 200;
const MORE: [&str; 16] = [
    "[…]",
    "[...]",
    "read more",
    "read the rest",
    "read the full",
    "read full",
    "continue reading",
    "keep reading",
    "weiterlesen",
    "lire la suite",
    "leer más",
    "seguir leyendo",
    "leia mais",
    "читать далее",
    "続きを読む",
    "阅读全文",
];

pub fn read(text: &str, url: &Url, found: &mut Found) -> Result<(), String> {
    xml::walk(text, &["item", "entry"], url, found, |item, found| {
        // An entry with no link, such as a podcast's episode, is not a page.
        let Some(url) = link(item) else { return Ok(()) };
        let time =
            |names: &[&'static str]| names.iter().flat_map(|name| item.any(name)).find_map(|it| date::parse(&it.text));
        let summary = item.own("description").chain(item.own("summary")).next().map(html);
        let content = item.any("encoded").map(html).chain(item.own("content").filter_map(atom_content));
        found.push(Entry {
            title: item.own("title").chain(item.any("title")).next().and_then(title),
            updated: time(&["updated", "modified", "date"]),
            published: time(&["published", "pubDate", "issued", "date"]),
            full_html: content.take(2).find(|content| is_whole(content, summary.as_deref())),
            ..Entry::new(url)
        })
    })
}

fn link(item: &Item) -> Option<Url> {
    let written = item.own("link").find_map(|link| resolve(&item.base, &link.text));
    let alternate = || {
        let alternates = item.any("link").filter(|it| attribute(&it.tag, "rel").is_none_or(|rel| rel == "alternate"));
        let pages = alternates.filter_map(|link| {
            let other_type = attribute(&link.tag, "type").is_some_and(|kind| !kind.contains("html"));
            Some((other_type, resolve(&item.base, &attribute(&link.tag, "href")?)?))
        });
        pages.min_by_key(|(other_type, _)| *other_type).map(|(_, url)| url)
    };
    let identifier = || {
        let permanent =
            |id: &&Field| attribute(&id.tag, "isPermaLink").is_none_or(|it| it.eq_ignore_ascii_case("true"));
        let ids = item.own("guid").chain(item.own("id")).filter(permanent).map(|id| id.text.trim().to_string());
        let mut ids = ids.chain(attribute(&item.tag, "rdf:about"));
        ids.find_map(|id| resolve(&item.base, &id).filter(|_| id.contains("://") || id.starts_with('/')))
    };
    written.or_else(alternate).or_else(identifier)
}

fn title(field: &Field) -> Option<String> {
    match attribute(&field.tag, "type").as_deref() {
        Some("html" | "text/html") => one_line(&plain(&field.text)),
        Some(_) => one_line(&field.text),
        // RSS does not say whether a title is HTML. Tags are likely meant as text and are kept, but entities are
        // decoded.
        None => one_line(&xml::unescape(&field.text)),
    }
}

fn html(field: &Field) -> String {
    field.markup.map_or_else(|| field.text.clone(), str::to_string)
}

fn atom_content(field: &Field) -> Option<String> {
    match attribute(&field.tag, "type").as_deref() {
        _ if attribute(&field.tag, "mode").is_some_and(|mode| mode == "base64") => None,
        Some(kind) if kind.contains("html") => Some(html(field)),
        None if field.markup.is_some() || field.text.contains("</") => Some(html(field)),
        None | Some("text" | "text/plain") => Some(paragraphs(&field.text)),
        Some(_) => None,
    }
}

/// Plain text as HTML.
pub fn paragraphs(text: &str) -> String {
    let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace("\r\n", "\n");
    escaped.split("\n\n").filter(|it| !it.trim().is_empty()).map(|it| format!("<p>{}</p>", it.trim())).collect()
}

pub fn is_whole(content: &str, summary: Option<&str>) -> bool {
    let words = |html: &str| one_line(&plain(html)).unwrap_or_default().to_lowercase();
    let text = words(content);
    let Some((tail, _)) = text.char_indices().nth_back(TAIL - 1) else { return false };
    text.chars().count() >= SHORTEST_ARTICLE
        && !text.ends_with('…')
        && !text.ends_with("...")
        && !MORE.iter().any(|phrase| text[tail..].contains(phrase))
        && summary.is_none_or(|summary| words(summary).len() < text.len())
}

/// Roughly the text of some HTML: enough to measure it and see how it ends.
fn plain(html: &str) -> String {
    let mut parts = html.split('<');
    let mut text = parts.next().unwrap_or_default().to_string();
    for part in parts {
        match part.split_once('>') {
            Some((_, after)) => text.push_str(after),
            None => text.extend(["<", part]),
        }
    }
    xml::unescape(&text)
}
