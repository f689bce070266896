//! The places in a document that a link can lead to, such as a heading with an `id` or the top of a PDF's page.
//!
//! A reader writes [`mark`] into its Markdown where such a place begins. `Section::new` takes the marks out again and
//! keeps their positions, so that an anchor is never part of the text that is compared, embedded or shown.

use serde::{Deserialize, Serialize};
use unicode_normalization::char::is_combining_mark;

use crate::printable;

// No text keeps a control character, so these two cannot be mistaken for text.
const OPEN: char = '\u{2}';
const CLOSE: char = '\u{3}';
/// A longer name is dropped. It is stored with every chunk beneath it, and real ones are far shorter.
const LONGEST_NAME: usize = 500;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Anchor {
    /// The byte offset in the section's Markdown, or in the chunk's text, at which the place begins.
    pub at: usize,
    /// What follows `#` in the link, not yet percent-encoded: `install`, or `page=3`.
    pub name: String,
}

impl Anchor {
    /// Whether it leads to a page of a PDF, and not to a section.
    pub fn is_page(&self) -> bool {
        self.name.starts_with("page=")
    }
}

/// Returns the text that marks a place. It may stand anywhere in a heading's line, or just before any other text.
pub fn mark(name: &str) -> String {
    let name = name.replace(char::is_control, "");
    format!("{OPEN}{name}{CLOSE}")
}

/// Returns the name that GitHub gives to a heading: in lower case, with hyphens for spaces and without punctuation.
pub fn slug(words: &str) -> String {
    let is_kept = |c: &char| c.is_alphanumeric() || " -_".contains(*c) || is_combining_mark(*c);
    words.to_lowercase().chars().filter(is_kept).collect::<String>().replace(' ', "-")
}

/// Returns the Markdown without its marks and control characters, and the anchors that the marks stood for.
pub(crate) fn lift(marked: String) -> (String, Vec<Anchor>) {
    if !marked.contains(OPEN) {
        return (marked, Vec::new());
    }
    let mut markdown = String::with_capacity(marked.len());
    let mut anchors = Vec::new();
    let mut pieces = marked.split(OPEN);
    markdown.push_str(&printable(pieces.next().unwrap_or("")));
    for piece in pieces {
        // A stray control character of the original text opens no mark, and what follows it stays text.
        let mark = piece.split_once(CLOSE).filter(|(name, _)| !name.contains(char::is_control));
        let (name, text) = mark.unwrap_or(("", piece));
        if (1..=LONGEST_NAME).contains(&name.len()) {
            anchors.push(Anchor { at: markdown.len(), name: name.to_owned() });
        }
        markdown.push_str(&printable(text));
    }
    (markdown, anchors)
}
