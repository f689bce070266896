//! Cuts a document into passages, so that an edit changes as few of them as it can.
//!
//! Markdown is split into indivisible pieces, the `atoms`, which `seams` groups into chunks by content alone. No
//! tokenizer is used, so a change of model never rechunks. Volatile text such as section numbers is not embedded, so a
//! renumbered section keeps its vectors, and so does the text that refers to it.

mod atoms;
mod headings;
mod numbering;
mod outline;
mod places;
mod seams;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use uuid::Uuid;

use self::atoms::{Atom, Frame, Seam};
pub(crate) use self::atoms::{marker as list_marker, sentence_starts};
pub(crate) use self::headings::{HeadingLine, heading_lines};
use self::outline::Outline;
use self::places::Places;
use crate::anchor::Anchor;
use crate::{ChunkType, Document, Hash};

/// Part of each page's recipe: raise it whenever the same document would give other chunks.
pub const VERSION: u32 = 2;

/// The size of one token. Sizes are counted in quarters of a token, each of which is about one byte of English.
const TOKEN: usize = 4;
/// Atoms are joined up to this size.
const FULL: usize = 400 * TOKEN;
/// A paragraph, table or code block up to this size is kept whole, as it is more useful in one chunk.
const WHOLE: usize = 500 * TOKEN;
/// How much of a cut paragraph the next chunk repeats.
const OVERLAP: usize = 40 * TOKEN;

#[derive(Clone, Debug, PartialEq)]
pub struct Chunk {
    pub id: Uuid,
    pub kind: ChunkType,
    /// The path of headings, as shown: `A > B`.
    pub heading: String,
    /// Markdown, as served.
    pub text: String,
    /// Exactly what is embedded and keyword-indexed. It ends with `text`, unless that holds section numbers.
    pub embedded: String,
    /// The hash of `embedded`.
    pub hash: Hash,
    /// The places in `text` that a link can lead to. If the chunk begins beneath an anchor, that comes first, at 0.
    pub anchors: Vec<Anchor>,
}

/// The document's chunks, in order. Only a document with neither text nor title has none.
pub fn chunks(source: &str, url: &str, document: &Document) -> Vec<Chunk> {
    let mut chunks = Vec::new();
    let mut occurrences: HashMap<Hash, u32> = HashMap::new();
    let mut add = |kind, heading, text, embedded: String, references: &str, anchors| {
        let hash = Hash::of(&embedded);
        let occurrence = *occurrences.entry(hash).and_modify(|count| *count += 1).or_default();
        // A sentence that now points elsewhere keeps its vector, but it has changed, and so its chunk gets a new id.
        let which = [&occurrence.to_le_bytes()[..], references.as_bytes()].concat();
        let name = Hash::of_parts([source.as_bytes(), url.as_bytes(), &hash.0, &which]);
        let id = uuid::Builder::from_custom_bytes(std::array::from_fn(|i| name.0[i])).into_uuid();
        chunks.push(Chunk { id, kind, heading, text, embedded, hash, anchors });
    };
    let title = document.title.trim();
    if document.is_blank() && !title.is_empty() {
        add(ChunkType::Text, String::new(), title.to_owned(), title.to_owned(), "", Vec::new());
    }
    for section in document.sections.iter().filter(|section| !section.markdown.trim().is_empty()) {
        let markdown = section.markdown.as_str();
        if section.kind == ChunkType::Identity {
            let text = markdown.trim();
            let context = if text.contains(title) { "" } else { title };
            add(section.kind, String::new(), text.to_owned(), in_context(context, text), "", Vec::new());
            continue;
        }
        let atoms = atoms::of(markdown);
        let mut outline = Outline::new(title, markdown, &atoms);
        let mut places = Places::new(&section.anchors);
        for group in seams::groups(markdown, &atoms) {
            let atoms = &atoms[group];
            let (heading, context) = outline.enter(atoms);
            let text = passage(markdown, atoms, std::iter::empty());
            let mut numbers = atoms.iter().filter_map(|atom| outline.number_in(atom)).peekable();
            let (words, references) = match numbers.peek() {
                Some(_) => numbering::take_references(&passage(markdown, atoms, numbers)),
                None => numbering::take_references(&text),
            };
            let anchors = places.enter(atoms, repeated_length(&text, atoms));
            add(section.kind, heading, text, in_context(&context, &words), &references, anchors);
        }
    }
    chunks
}

/// Estimates how many tokens a subword tokenizer would make of the text: one for four bytes, or for a CJK character.
pub fn estimate_tokens(text: &str) -> usize {
    size(text).div_ceil(TOKEN)
}

fn size(text: &str) -> usize {
    // In UTF-8, a kana, Han or Hangul character is three bytes and starts with one of these. One more makes it a token.
    let wide = if text.is_ascii() { 0 } else { text.bytes().filter(|byte| (0xE3..=0xEF).contains(byte)).count() };
    text.len() + wide
}

fn in_context(context: &str, text: &str) -> String {
    if context.is_empty() { text.to_owned() } else { [context, "\n\n", text].concat() }
}

/// Returns the atoms' Markdown without the `omitted` ranges. A piece of a block also gets what it needs to stand alone:
/// its table header, its code fences, or the preceding words of its paragraph.
fn passage(markdown: &str, atoms: &[Atom], omitted: impl Iterator<Item = std::ops::Range<usize>>) -> String {
    let (Some(first), Some(last)) = (atoms.first(), atoms.last()) else { return String::new() };
    let mut text = String::with_capacity(last.end - first.start);
    let mut from = first.start;
    match first.before {
        Frame::Lines(lines) => text.extend([lines, "\n"]),
        Frame::Paragraph(start) if first.seam < Seam::Row => from = overlap_start(markdown, start, first.start),
        _ => {}
    }
    for range in omitted {
        text.push_str(&markdown[from..range.start]);
        from = range.end;
    }
    text.push_str(&markdown[from..last.end]);
    if !last.after.is_empty() {
        text.extend(["\n", last.after]);
    }
    text
}

/// Returns how many bytes [`passage`] put before the first atom in `text`.
fn repeated_length(text: &str, atoms: &[Atom]) -> usize {
    let (Some(first), Some(last)) = (atoms.first(), atoms.last()) else { return 0 };
    let closing = if last.after.is_empty() { 0 } else { 1 + last.after.len() };
    text.len() - closing - (last.end - first.start)
}

/// Where the overlap before `cut` begins: at a sentence if one is in reach, else at a word.
fn overlap_start(markdown: &str, paragraph: usize, cut: usize) -> usize {
    let earliest = markdown.ceil_char_boundary(cut.saturating_sub(OVERLAP));
    if earliest <= paragraph {
        return paragraph;
    }
    let reach = markdown[earliest..cut].trim_end();
    let sentence = atoms::sentence_starts(reach).next();
    earliest + sentence.or_else(|| atoms::word_starts(reach).next()).unwrap_or(0)
}
