//! Cuts a document into passages, so that an edit changes as few of them as it can.
//!
//! Markdown is read into [`atoms`], which [`seams`] groups by content alone. No model has a say, so a change of model
//! never rechunks, and nothing volatile is embedded, so a renumbered section keeps its vectors.

mod atoms;
mod numbering;
mod outline;
mod seams;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use uuid::Uuid;

use self::atoms::{Atom, Frame, Seam};
use self::outline::Outline;
use crate::{ChunkType, Document, Hash};

/// Part of each page's recipe: raise it whenever the same document would give other chunks.
pub const VERSION: u32 = 1;

/// Sizes are counted in quarters of a token, which for English is bytes.
const TOKEN: usize = 4;
/// Atoms are joined up to this size.
const FULL: usize = 400 * TOKEN;
/// A paragraph, table or code block up to this size is worth more whole than cut.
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
    /// Of `embedded`.
    pub hash: Hash,
}

/// The document's chunks, in order. Only a document with neither text nor title has none.
pub fn chunks(source: &str, url: &str, document: &Document) -> Vec<Chunk> {
    let mut chunks = Vec::new();
    let mut occurrences: HashMap<Hash, u32> = HashMap::new();
    let mut add = |kind, heading, text, embedded: String| {
        let hash = Hash::of(&embedded);
        let occurrence = occurrences.entry(hash).and_modify(|count| *count += 1).or_default();
        let name = Hash::of_parts([source.as_bytes(), url.as_bytes(), &hash.0, &occurrence.to_le_bytes()]);
        let id = uuid::Builder::from_custom_bytes(std::array::from_fn(|i| name.0[i])).into_uuid();
        chunks.push(Chunk { id, kind, heading, text, embedded, hash });
    };
    let title = document.title.trim();
    if document.is_blank() && !title.is_empty() {
        add(ChunkType::Text, String::new(), title.to_owned(), title.to_owned());
    }
    for section in document.sections.iter().filter(|section| !section.markdown.trim().is_empty()) {
        let markdown = section.markdown.as_str();
        if section.kind == ChunkType::Identity {
            let text = markdown.trim();
            let context = if text.contains(title) { "" } else { title };
            add(section.kind, String::new(), text.to_owned(), in_context(context, text));
            continue;
        }
        let atoms = atoms::of(markdown);
        let mut outline = Outline::new(title, markdown, &atoms);
        for group in seams::groups(markdown, &atoms) {
            let atoms = &atoms[group];
            let (heading, context) = outline.enter(atoms);
            let text = passage(markdown, atoms, std::iter::empty());
            let mut numbers = atoms.iter().filter_map(|atom| outline.number_in(atom)).peekable();
            let embedded = match numbers.peek() {
                Some(_) => in_context(&context, &passage(markdown, atoms, numbers)),
                None => in_context(&context, &text),
            };
            add(section.kind, heading, text, embedded);
        }
    }
    chunks
}

/// About what a subword tokenizer makes of the text: four bytes a token, and one token a CJK character.
pub fn estimate_tokens(text: &str) -> usize {
    size(text).div_ceil(TOKEN)
}

fn size(text: &str) -> usize {
    // UTF-8 opens kana, Han and Hangul with these bytes, and gives each character three.
    let wide = if text.is_ascii() { 0 } else { text.bytes().filter(|byte| (0xE3..=0xEF).contains(byte)).count() };
    text.len() + wide
}

fn in_context(context: &str, text: &str) -> String {
    if context.is_empty() { text.to_owned() } else { [context, "\n\n", text].concat() }
}

/// The atoms' Markdown less `omitted`, with what a piece of a table, code block or paragraph needs to stand alone.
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
