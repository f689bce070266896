//! One body, whatever its format, to one document. The result depends only on the bytes, the URL and the recipe.

mod asciidoc;
mod data;
pub(crate) mod decode;
mod formats;
pub(crate) mod language;
mod markdown;
mod markup;
mod notebook;
pub(crate) mod office;
mod openapi;
mod pdf;
mod plain;
mod rst;
mod sniff;
mod text;
mod yaml;

use std::collections::{BTreeMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};

use unstale_core::Document;
pub use unstale_core::classify::Nature;
use unstale_core::config::{ExtractionSettings, Source};
use unstale_core::standing::foreign::Block;
use url::Url;

use crate::directives::Directives;
use crate::{Navigation, html};
pub use data::is_api_file;
pub use decode::decode;
use formats::{FORMATS, Format, Reader};
pub use formats::{has_document_extension, is_document, is_mere_data, is_worth_following};
pub use plain::plain_text;
use sniff::Labels;

/// Part of each page's stored recipe. Raise it when the same bytes would give another document.
pub const VERSION: u32 = 3;

/// The largest body that is read. It is far above any real page or manual, and keeps every offset within 32 bits.
const MAX_BYTES: usize = 256 << 20;

/// What a source says about reading its pages.
#[derive(Clone, Debug, Default)]
pub struct Recipe {
    /// A CSS selector for the page's content.
    pub select: Option<String>,
    /// CSS selectors for elements to leave out.
    pub ignore: Vec<String>,
    /// Maps a field's name to the CSS selector of its value.
    pub fields: BTreeMap<String, String>,
    pub currency: Option<String>,
    pub locale: Option<String>,
}

impl Recipe {
    pub fn of(source: &Source) -> Self {
        let ExtractionSettings { select, ignore, fields, currency, locale } = source.extraction.clone();
        Self { select, ignore, fields, currency, locale }
    }

    /// Fails with a message that names the first invalid CSS selector.
    pub fn check(&self) -> Result<(), String> {
        html::Rules::of(self).map(drop)
    }
}

#[derive(Clone, Copy)]
pub struct Body<'a> {
    pub bytes: &'a [u8],
    pub content_type: Option<&'a str>,
    /// The body's URL, whose scheme is `http`, `https`, `file`, `git` or `s3`.
    pub url: &'a Url,
}

#[derive(Clone, Debug)]
pub struct Extracted {
    pub document: Document,
    /// The links of the whole page, including menus and frames. They are absolute, without fragments, and distinct.
    pub links: Vec<Url>,
    /// The links whose fragment is a route, such as `#/install`. They are pages only where a script makes the content.
    pub routes: Vec<Url>,
    /// This is set if a generator made the page for finding other pages.
    pub navigation: Option<Navigation>,
    /// The feeds that the page advertises.
    pub feeds: Vec<Url>,
    pub canonical: Option<Url>,
    /// Where a page with no content of its own sends its reader at once.
    pub refresh: Option<Url>,
    /// Those of `links` that the page only ever marks `rel="nofollow"`.
    pub nofollow_links: HashSet<Url>,
    pub directives: Directives,
    pub nature: Nature,
    /// The recipe's `select` matched nothing, so the content was found as usual.
    pub unselected: bool,
}

impl Extracted {
    /// A document that says nothing about other pages or about crawling.
    pub(crate) fn of(document: Document) -> Self {
        let nature = if document.is_blank() { Nature::Blank } else { Nature::Content };
        let (links, feeds) = (Vec::new(), Vec::new());
        Self {
            document,
            links,
            routes: Vec::new(),
            navigation: None,
            feeds,
            canonical: None,
            refresh: None,
            nofollow_links: HashSet::new(),
            directives: Directives::default(),
            nature,
            unselected: false,
        }
    }
}

#[derive(thiserror::Error, Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// Not text that is indexed: an image, an archive, a script.
    #[error("not a text document: {0}")]
    Unsupported(String),
    #[error("past a limit: {0}")]
    Limit(String),
    #[error("unreadable: {0}")]
    Unreadable(String),
}

/// Reads a body in any format of the table in `page/formats.rs`. The format is told by content, then by type and extension.
pub fn extract(body: Body, recipe: &Recipe) -> Result<Extracted, Refusal> {
    if body.bytes.len() > MAX_BYTES {
        return Err(Refusal::Limit(format!("the document is larger than {} MB", MAX_BYTES >> 20)));
    }
    let mut extracted = contained(|| read(FORMATS, body, recipe))?;
    extracted.document = extracted.document.printable();
    extracted.navigation = extracted.navigation.or_else(|| Navigation::of_source_copy(body.url));
    Ok(extracted)
}

/// Returns all the text of an HTML page, chrome included. It is empty for any other format, which has no chrome.
pub fn visible_text(body: Body) -> Vec<Block> {
    let read = || {
        sniff::refuse_binary(body)?;
        let text = decode(body.bytes, body.content_type);
        let is_html = sniff::text_format(FORMATS, &text, &Labels::of(body))?.name == formats::HTML.name;
        if is_html { html::visible_blocks(&text, body.url) } else { Ok(Vec::new()) }
    };
    contained(read).unwrap_or_default()
}

/// Reads HTML that is all content, such as a feed entry's full text. Past a limit, the document is blank.
pub fn fragment(html: &str, title: &str, url: &Url, recipe: &Recipe) -> Document {
    let read = if html.len() > MAX_BYTES { None } else { contained(|| html::read_whole(html, url, recipe)).ok() };
    let mut document =
        Document::text(html::collapsed(title), read.map(|read| read.document.body()).unwrap_or_default());
    document.language = language::of(None, &document.body());
    document.printable()
}

fn read(formats: &[Format], body: Body, recipe: &Recipe) -> Result<Extracted, Refusal> {
    let labels = Labels::of(body);
    let binary = formats.iter().find(|format| match format.reader {
        Reader::Binary { has_signature, .. } => has_signature(body.bytes),
        Reader::Text(_) => false,
    });
    let (format, text) = match binary {
        Some(format) => (format, Default::default()),
        None => {
            office::refuse_unreadable(body)?;
            sniff::refuse_binary(body)?;
            let text = decode(body.bytes, body.content_type);
            (sniff::text_format(formats, &text, &labels)?, text)
        }
    };
    let mut extracted = match format.reader {
        Reader::Binary { read, .. } => read(body, recipe)?,
        Reader::Text(read) => read(&text, body.url, recipe)?,
    };
    if extracted.document.title.is_empty() {
        extracted.document.title = file_name(body.url);
    }
    Ok(extracted)
}

/// Turns a parser's panic into a refusal, so that it fails only this page.
fn contained<T>(work: impl FnOnce() -> Result<T, Refusal>) -> Result<T, Refusal> {
    let failed = |_| Err(Refusal::Unreadable("the parser failed on this document, which may be damaged".into()));
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(failed)
}

fn file_name(url: &Url) -> String {
    let name = url.path().rsplit('/').find(|segment| !segment.is_empty()).unwrap_or("");
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    html::collapsed(&percent_encoding::percent_decode_str(stem).decode_utf8_lossy())
}
