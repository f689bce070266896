//! Files that list pages: sitemaps, feeds and llms.txt. They are told by their content, whatever their name or type.
//!
//! A damaged listing gives the entries that are whole, and says that it is damaged.

pub(crate) mod date;
mod feed;
mod json_feed;
mod llms;
mod sitemap;
mod xml;

use std::borrow::Cow;
use std::io::Read;
use std::time::Duration;

use flate2::bufread::GzDecoder;
use unstale_core::Time;
use url::Url;

use crate::decode;

/// The most bytes in a listing after decompression. The sitemap protocol allows 50 MB.
pub const MAX_BYTES: usize = 64 << 20;
/// The most entries in a listing, which is ten times what the sitemap protocol allows.
pub const MAX_ENTRIES: usize = 500_000;
/// How many bytes are read to detect the format. It gets past the comments and style sheets before a root element.
const HEAD: usize = 8 << 10;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Sitemap,
    SitemapIndex,
    Feed,
    Llms,
}

#[derive(Clone, Debug)]
pub struct Listing {
    pub kind: Kind,
    pub entries: Vec<Entry>,
    /// The file is cut or malformed, and `entries` are those that could be read.
    pub damage: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Entry {
    /// Absolute, and HTTP or HTTPS.
    pub url: Url,
    pub title: Option<String>,
    pub updated: Option<Time>,
    pub published: Option<Time>,
    pub changes_every: Option<Duration>,
    /// The entry's whole text as HTML; `None` for a summary or a teaser.
    pub full_html: Option<String>,
}

#[derive(Clone, Copy)]
enum Format {
    Xml(Kind),
    Json,
    Lines,
    Markdown,
}

/// `Ok(None)`, cheaply, for what is not a listing. `Err` for one that is past a limit or cannot be read at all.
pub fn parse(bytes: &[u8], content_type: Option<&str>, url: &Url) -> Result<Option<Listing>, String> {
    let format = |bytes: &[u8]| sniff(&decode(&bytes[..bytes.len().min(HEAD)], content_type), url);
    let (bytes, cut) = if bytes.starts_with(&GZIP_MAGIC) {
        match gunzip(bytes, HEAD) {
            (head, Some(damage)) if format(&head).is_none() => return Err(damage),
            (head, _) if format(&head).is_none() => return Ok(None),
            _ => {}
        }
        let (whole, cut) = gunzip(bytes, MAX_BYTES + 1);
        (Cow::Owned(whole), cut)
    } else {
        (Cow::Borrowed(bytes), None)
    };
    let Some(format) = format(&bytes) else { return Ok(None) };
    if bytes.len() > MAX_BYTES {
        return match format {
            Format::Json | Format::Markdown => Ok(None),
            _ => {
                Err(format!("the listing is over the limit of {} MiB; split it under a sitemap index", MAX_BYTES >> 20))
            }
        };
    }
    let text = decode(&bytes, content_type);
    // If the file was cut short, its last line is dropped, since half a line would be read as another URL.
    let lines = if cut.is_some() { text.rsplit_once(['\n', '\r']).map_or("", |(whole, _)| whole) } else { &text };
    let mut found = Found::default();
    let kind = match format {
        Format::Xml(Kind::Feed) => feed::read(&text, url, &mut found).map(|()| Some(Kind::Feed)),
        Format::Xml(kind) => sitemap::read_xml(&text, url, &mut found).map(|()| Some(kind)),
        Format::Json => json_feed::read(&text, url, &mut found),
        Format::Lines => sitemap::read_lines(lines, &mut found),
        Format::Markdown => llms::read(lines, url, &mut found),
    }?;
    Ok(kind.map(|kind| Listing { kind, entries: found.entries, damage: cut.or(found.damage) }))
}

fn sniff(head: &str, url: &Url) -> Option<Format> {
    let head = head.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    if let Some(root) = xml::root(head) {
        return match root.as_str() {
            "urlset" => Some(Format::Xml(Kind::Sitemap)),
            "sitemapindex" => Some(Format::Xml(Kind::SitemapIndex)),
            "rss" | "feed" | "entry" => Some(Format::Xml(Kind::Feed)),
            "rdf" if head.contains("<channel") || head.contains("/rss/1.0") => Some(Format::Xml(Kind::Feed)),
            // An llms.txt made from a README may open with HTML for a logo. Requiring a Markdown link rules out the
            // HTML page that some sites serve for every URL.
            "p" | "div" | "h1" | "img" | "system" if llms::is_named(url) && head.contains("](") => {
                Some(Format::Markdown)
            }
            _ => None,
        };
    }
    if head.starts_with('{') {
        Some(Format::Json)
    } else if llms::is_named(url) {
        Some(Format::Markdown)
    } else if sitemap::opens_with_url(head) {
        Some(Format::Lines)
    } else {
        llms::may_be(head, url).then_some(Format::Markdown)
    }
}

/// Decompresses at most `limit` bytes. Also returns a message if the gzip data is cut short or damaged.
fn gunzip(mut bytes: &[u8], limit: usize) -> (Vec<u8>, Option<String>) {
    let mut out = Vec::new();
    while bytes.starts_with(&GZIP_MAGIC) && out.len() < limit {
        if let Err(error) = GzDecoder::new(&mut bytes).take((limit - out.len()) as u64).read_to_end(&mut out) {
            return (out, Some(format!("the gzip file is cut short or damaged: {error}")));
        }
    }
    (out, None)
}

/// The entries read so far, within the limits, and the first damage seen.
#[derive(Default)]
struct Found {
    entries: Vec<Entry>,
    damage: Option<String>,
    url_bytes: usize,
}

impl Found {
    fn push(&mut self, entry: Entry) -> Result<(), String> {
        // Relative links can add up to far more than the file that holds them.
        self.url_bytes += entry.url.as_str().len();
        if self.entries.len() == MAX_ENTRIES || self.url_bytes > MAX_BYTES {
            let limit = format!("{MAX_ENTRIES} entries or {} MiB of URLs", MAX_BYTES >> 20);
            return Err(format!("the listing is over the limit of {limit}; split it under a sitemap index"));
        }
        self.entries.push(entry);
        Ok(())
    }

    fn damaged(&mut self, how: impl FnOnce() -> String) {
        self.damage.get_or_insert_with(how);
    }
}

impl Entry {
    fn new(url: Url) -> Self {
        Self { url, title: None, updated: None, published: None, changes_every: None, full_html: None }
    }
}

/// The web page that `link` names, if it names one.
fn resolve(base: &Url, link: &str) -> Option<Url> {
    let link = Some(link.trim()).filter(|link| !link.is_empty())?;
    base.join(link).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// Text on one line, unless there is none.
fn one_line(text: &str) -> Option<String> {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    Some(words.collect::<Vec<_>>().join(" ")).filter(|line| !line.is_empty())
}
