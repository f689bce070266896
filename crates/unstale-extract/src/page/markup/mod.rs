//! What the readers of documentation formats share. Each writes [`Html`], which then becomes Markdown as a web page
//! does, so that a page reads the same in any format.

pub mod directive;
pub mod lines;
mod unclosed;

use std::collections::HashMap;

use unstale_core::{Document, anchor};
use url::Url;

use super::{Extracted, Recipe, Refusal, language};
use crate::html;

// These three are Unicode noncharacters. They pass through the HTML reader unchanged, and `prepared` removes them from
// the input.
/// Stands at both ends of a label, and becomes `**`.
const BOLD: char = '\u{fdd0}';
/// Stands at both ends of an anchor's number.
const ANCHOR: char = '\u{fdd1}';
/// Ends a paragraph that runs on into the next one.
const RUN_ON: char = '\u{fdd2}';

/// The largest file that is read. The largest public API descriptions have about a third of this.
pub const MAX_BYTES: usize = 32 << 20;
/// The deepest nesting of blocks. Real manuals stay under ten, and each level takes stack space.
pub const MAX_DEPTH: usize = 48;
/// How much text a file may gain from substitutions, attributes or aliases.
pub const MAX_EXPANSION: usize = 8 << 20;

pub fn check_size(text: &str) -> Result<(), Refusal> {
    if text.len() > MAX_BYTES {
        return Err(Refusal::Limit(format!("the file is larger than {} MB; split it", MAX_BYTES >> 20)));
    }
    Ok(())
}

pub fn too_deep() -> Refusal {
    Refusal::Limit(format!("it is nested more than {MAX_DEPTH} levels deep; flatten it"))
}

pub fn too_expanded(what: &str) -> Refusal {
    Refusal::Limit(format!("its {what} expand to more than {} MB; use fewer of them", MAX_EXPANSION >> 20))
}

/// Returns the text with Unix line ends and without the characters that this module reserves.
pub fn prepared(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n").replace([BOLD, ANCHOR, RUN_ON, '\u{feff}'], "")
}

pub fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;")
}

pub fn code_span(text: &str) -> String {
    format!("<code>{}</code>", escaped(text))
}

pub fn link(target: &str, inline: &str) -> String {
    format!("<a href=\"{}\">{inline}</a>", escaped(target))
}

/// Returns the words of inline HTML.
pub fn words(inline: &str) -> String {
    let mut pieces = inline.split('<');
    let mut text = pieces.next().unwrap_or("").to_owned();
    text.extend(pieces.map(|piece| piece.split_once('>').map_or(piece, |(_, after)| after)));
    html::collapsed(&html::unescape(&text))
}

/// Returns a label in bold, such as a tab's. The text may be inline HTML or Markdown.
pub fn bold(text: &str) -> String {
    if text.trim().is_empty() { String::new() } else { format!("{BOLD}{}{BOLD}", text.trim()) }
}

/// Returns a label in bold that opens the next paragraph.
pub fn run_in(label: &str) -> String {
    format!("{}{RUN_ON}", bold(&format!("{label}:")))
}

/// Returns the paragraph that opens an admonition.
pub fn admonition(kind: &str, title: &str) -> String {
    let title = title.trim();
    if title.is_empty() || title.eq_ignore_ascii_case(kind) { run_in(kind) } else { bold(&format!("{kind}: {title}")) }
}

/// A document as HTML, with the anchors of its headings.
#[derive(Default)]
pub struct Html {
    text: String,
    anchors: Vec<String>,
    /// How often each anchor was asked for.
    uses: HashMap<String, usize>,
}

impl Html {
    pub fn push(&mut self, html: &str) {
        self.text.push_str(html);
    }

    pub fn len(&self) -> usize {
        self.text.len()
    }

    pub fn ends_with_digit(&self) -> bool {
        self.text.ends_with(|c: char| c.is_ascii_digit())
    }

    /// Removes and returns all that was written from the offset `start` on.
    pub fn split_off(&mut self, start: usize) -> String {
        self.text.split_off(start)
    }

    pub fn paragraph(&mut self, inline: &str) {
        if !inline.trim().is_empty() {
            self.text.extend(["<p>", inline, "</p>"]);
        }
    }

    pub fn code(&mut self, code: &str, language: &str) {
        self.text.extend(["<pre data-language=\"", &escaped(language), "\">\n", &escaped(code), "</pre>"]);
    }

    pub fn heading(&mut self, level: usize, inline: &str, anchor: &str) {
        let level = level.clamp(1, 6);
        self.push(&format!("<h{level}>"));
        if !anchor.is_empty() && !words(inline).is_empty() {
            self.push(&format!("{ANCHOR}{}{ANCHOR}", self.anchors.len()));
            self.anchors.push(anchor.into());
        }
        self.push(&format!("{inline}</h{level}>"));
    }

    /// Counts one more use of an anchor, and returns how many there were before.
    pub fn count_use(&mut self, anchor: &str) -> usize {
        let uses = self.uses.entry(anchor.into()).or_default();
        *uses += 1;
        *uses - 1
    }

    /// Returns the document, whose title is the heading that it opens with. Its language is not set.
    pub fn convert(self, url: &Url, recipe: &Recipe) -> Result<Extracted, Refusal> {
        let joined = self.text.replace(&format!("{RUN_ON}</p><p>{BOLD}"), &format!("</p><p>{BOLD}"));
        let joined = joined.replace(&format!("{RUN_ON}</p><p>"), " ").replace(RUN_ON, "");
        let mut extracted = html::read_whole(&format!("<body>{}", unclosed::mended(&joined)), url, recipe)?;
        let title: String = extracted.document.title.split(ANCHOR).step_by(2).collect();
        let mut markdown = String::new();
        for (place, piece) in marked(&extracted.document).replace(BOLD, "**").split(ANCHOR).enumerate() {
            let name = piece.parse().ok().and_then(|number: usize| self.anchors.get(number));
            match name {
                Some(name) if place % 2 == 1 => markdown.push_str(&anchor::mark(name)),
                _ => markdown.push_str(piece),
            }
        }
        extracted.document = Document::text(title.replace(BOLD, "").trim(), markdown);
        Ok(extracted)
    }

    /// Returns the document with its language, which the file may have `declared`.
    pub fn finish(self, declared: Option<&str>, url: &Url, recipe: &Recipe) -> Result<Extracted, Refusal> {
        let mut extracted = self.convert(url, recipe)?;
        extracted.document.language = language::of(declared, &extracted.document.body());
        Ok(extracted)
    }
}

/// Returns the document's Markdown with a mark for each anchor that raw HTML in the file gave it.
fn marked(document: &Document) -> String {
    let mut text = String::new();
    for section in &document.sections {
        let mut copied = 0;
        for found in &section.anchors {
            text.extend([&section.markdown[copied..found.at], &anchor::mark(&found.name)]);
            copied = found.at;
        }
        text.push_str(&section.markdown[copied..]);
    }
    text
}
