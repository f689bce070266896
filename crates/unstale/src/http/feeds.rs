//! The latest changes as RSS, Atom and JSON Feed. A diff is text, and stays so in a reader.

use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::{CONTENT_TYPE, HOST};
use axum::response::IntoResponse;
use quick_xml::escape::escape;
use serde_json::{Value, json};
use unstale_core::Time;
use unstale_core::page::Change;
use unstale_engine::{ChangeQuery, Daemon, now};

use super::guard::header;
use super::params::Params;
use super::problem::Reply;

const TITLE: &str = "Changes that unstale found";
const DIFF_CHARACTERS: usize = 20_000;

struct Entry {
    id: String,
    title: String,
    url: String,
    at: Time,
    text: String,
}

async fn entries(daemon: &Daemon, mut params: Params) -> Reply<Vec<Entry>> {
    let query = ChangeQuery {
        source: params.text("source"),
        url: params.text("url"),
        newest: true,
        limit: params.limit()?,
        ..ChangeQuery::default()
    };
    params.finish()?;
    let entry = |Change { seq, at, kind, url, title, diff, fields, .. }| {
        let fields = fields.iter().map(|(name, values)| format!("{name}: {} → {}\n", values["from"], values["to"]));
        let text = fields.collect::<String>() + &diff.chars().take(DIFF_CHARACTERS).collect::<String>();
        let title = format!("{}: {}", kind.name(), if title.is_empty() { &url } else { &title });
        Entry { id: format!("urn:unstale:change:{}-{seq}", at.0), title, url, at, text }
    };
    Ok(daemon.engine().changes(query).await?.into_iter().map(entry).collect())
}

/// XML 1.0 cannot hold these, even escaped.
fn xml(text: &str) -> String {
    escape(unstale_core::printable(text).replace(['\u{fffe}', '\u{ffff}'], "")).into_owned()
}

fn as_html(text: &str) -> String {
    xml(&format!("<pre>{}</pre>", xml(text)))
}

fn home(headers: &HeaderMap) -> String {
    format!("http://{}/", header(headers, HOST).unwrap_or("localhost"))
}

pub async fn rss(State(daemon): State<Daemon>, headers: HeaderMap, params: Params) -> Reply<impl IntoResponse> {
    let item = |Entry { id, title, url, at, text }| {
        let (title, url, text, date) =
            (xml(&title), xml(&url), as_html(&text), at.timestamp().strftime("%a, %d %b %Y %T GMT"));
        format!(
            "<item><title>{title}</title><link>{url}</link><guid isPermaLink=\"false\">{id}</guid><pubDate>{date}</pubDate>\
             <description>{text}</description></item>\n"
        )
    };
    let (items, home) =
        (entries(&daemon, params).await?.into_iter().map(item).collect::<String>(), xml(&home(&headers)));
    let feed = format!(
        "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<rss version=\"2.0\"><channel><title>{TITLE}</title><link>{home}</link>\
         <description>{TITLE}</description>\n{items}</channel></rss>\n"
    );
    Ok(([(CONTENT_TYPE, "application/rss+xml; charset=utf-8")], feed))
}

pub async fn atom(State(daemon): State<Daemon>, headers: HeaderMap, params: Params) -> Reply<impl IntoResponse> {
    let entry = |Entry { id, title, url, at, text }| {
        let (title, url, text) = (xml(&title), xml(&url), as_html(&text));
        format!(
            "<entry><id>{id}</id><title>{title}</title><link href=\"{url}\"/><updated>{at}</updated>\
             <content type=\"html\">{text}</content></entry>\n"
        )
    };
    let (entries, home) = (entries(&daemon, params).await?, xml(&home(&headers)));
    let updated = entries.first().map_or(now(), |entry| entry.at);
    let entries: String = entries.into_iter().map(entry).collect();
    let feed = format!(
        "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<feed xmlns=\"http://www.w3.org/2005/Atom\"><id>{home}v1/changes.atom</id>\
         <title>{TITLE}</title><link href=\"{home}\"/><updated>{updated}</updated><author><name>unstale</name></author>\n{entries}</feed>\n"
    );
    Ok(([(CONTENT_TYPE, "application/atom+xml; charset=utf-8")], feed))
}

pub async fn json_feed(State(daemon): State<Daemon>, headers: HeaderMap, params: Params) -> Reply<impl IntoResponse> {
    let item = |Entry { id, title, url, at, text }| json!({ "id": id, "url": url, "title": title, "date_published": at, "content_text": text });
    let items: Value = entries(&daemon, params).await?.into_iter().map(item).collect();
    let feed = json!({ "version": "https://jsonfeed.org/version/1.1", "title": TITLE, "home_page_url": home(&headers), "items": items });
    Ok(([(CONTENT_TYPE, "application/feed+json")], feed.to_string()))
}
