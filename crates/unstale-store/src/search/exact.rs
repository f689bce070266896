//! Finds and rewards the chunks that have what a query asks for word for word: a name's definition, its exact spelling,
//! a quoted phrase, or a long run of its words, as of an error message.

use unstale_core::terms::defines::{self, Definition};
use unstale_core::terms::{self, Literals, Name};
use unstale_core::{PassageId, Served, words};

use super::postings::{Postings, Reader};
use crate::Result;

/// What each kind of match adds to a score, in which all other evidence makes at most 1. So where a name is all of the
/// query, its definitions come before its mentions, and those before the passages that only have its words.
const DEFINED: f32 = 2.0;
const SPELLED: f32 = 1.0;
const QUOTED: f32 = 1.0;
const RUN: f32 = 1.0;
/// In a query of one term, the only passage with it is never outranked by one that is merely similar.
const ONLY_TERM: f32 = 0.3;
/// A shorter run of shared words is chance, unless it is all of a query of `LEAST_PHRASE` words.
const LEAST_RUN: usize = 4;
const LEAST_PHRASE: usize = 3;
/// Only so many words of a query are compared, which bounds the work for each candidate.
const MOST_WORDS: usize = 64;

/// How surely a chunk defines a name: by its anchor, by a heading, or by an entry in a list.
const BY_ANCHOR: f32 = 1.0;
const BY_HEADING: f32 = 0.6;
const BY_ENTRY: f32 = 0.3;
/// A definition counts for this much if the query spells its name in another case, or is an ordinary word, which is
/// less likely to be meant as a name.
const DOUBTFUL: f32 = 0.5;

pub struct Exact<'a> {
    query: &'a str,
    literals: Literals<'a>,
    /// The hashes of the words of the query, and of each phrase that it quotes.
    words: Vec<u64>,
    phrases: Vec<Vec<u64>>,
}

impl<'a> Exact<'a> {
    pub fn of(query: &'a str) -> Self {
        let literals = Literals::of(query);
        let hashes = |text: &str| words::hashes(text).into_iter().take(MOST_WORDS).collect();
        let phrases = literals.phrases.iter().copied().map(hashes).collect();
        Self { query, literals, words: hashes(query), phrases }
    }

    /// Returns the passages that may define one of the query's names.
    pub fn defining(&self, reader: Reader) -> Result<Vec<PassageId>> {
        let mut terms: Vec<String> = self.literals.names.iter().map(|name| defines::term(name.text)).collect();
        terms.sort();
        terms.dedup();
        Ok(reader.postings(terms)?.terms.iter().flat_map(|term| term.passages()).collect())
    }

    /// Returns the passages that have a quoted phrase, the whole query, or the exact spelling of a query of one name.
    pub fn matching(&self, reader: Reader, postings: &mut Postings) -> Result<Vec<PassageId>> {
        let mut phrases = self.literals.phrases.clone();
        if phrases.is_empty() && self.words.len() >= LEAST_PHRASE {
            phrases.push(self.query);
        }
        let mut passages = Vec::new();
        for phrase in phrases {
            let terms = terms::of_words(phrase);
            let terms: Vec<&str> = terms.split_ascii_whitespace().take(MOST_WORDS).collect();
            if !terms.is_empty() {
                passages.extend(reader.with_phrase(&terms.join(" "))?);
            }
        }
        if let [name] = &self.literals.names[..]
            && name.share == 1.0
            && let Some(first) = name.exact_terms.first()
        {
            let having = reader.passages_with(postings, first)?;
            passages.extend(having.into_iter().filter(|passage| is_spelled(name, *passage, postings)));
        }
        Ok(passages)
    }

    /// Returns what the chunk's exact matches add to its score.
    pub fn bonus(&self, chunk: &Served, postings: &Postings) -> f32 {
        let has_only_term = matches!(&postings.terms[..], [only] if only.repeats_in(chunk.passage) > 0);
        let mut bonus = if has_only_term { ONLY_TERM } else { 0.0 };
        let definitions = if self.literals.names.is_empty() { Vec::new() } else { definitions_in(chunk) };
        for name in &self.literals.names {
            let surely = definitions.iter().map(|found| sureness(name, found, chunk)).fold(0.0, f32::max);
            let is_exact = !name.exact_terms.is_empty() && surely > 0.0 || is_spelled(name, chunk.passage, postings);
            // The share is squared, so a name that a long question only touches on counts for little.
            bonus += name.share.powi(2) * (DEFINED * surely + if is_exact { SPELLED } else { 0.0 });
        }
        let has_no_run = self.words.len() < LEAST_PHRASE || postings.length_of(chunk.passage).is_none();
        if self.phrases.is_empty() && has_no_run {
            return bonus;
        }
        let text = words::hashes(&chunk.text);
        let quoted = self.phrases.iter().filter(|phrase| text.windows(phrase.len()).any(|run| run == &phrase[..]));
        bonus += QUOTED * quoted.count() as f32;
        let run = longest_run(&self.words, &text);
        if run >= LEAST_RUN.min(self.words.len()) {
            // The share is cubed, so a few words that a question happens to share count for little.
            bonus += RUN * (run as f32 / self.words.len() as f32).powi(3);
        }
        bonus
    }
}

fn is_spelled(name: &Name, passage: PassageId, postings: &Postings) -> bool {
    let has = |term: &String| postings.term(term).is_some_and(|term| term.repeats_in(passage) > 0);
    !name.exact_terms.is_empty() && name.exact_terms.iter().all(has)
}

/// The title counts as a heading of the text that stands directly beneath it.
fn definitions_in(chunk: &Served) -> Vec<Definition<'_>> {
    let mut definitions = defines::all_in(&chunk.text);
    if chunk.heading.is_empty() {
        let titled = defines::in_label(&chunk.title).into_iter();
        definitions.extend(titled.map(|name| Definition { name, is_heading: true }));
    }
    definitions
}

/// Returns how surely the definition is that of the name, from 0 to 1.
fn sureness(name: &Name, found: &Definition, chunk: &Served) -> f32 {
    let is_anchor = found.is_heading && chunk.anchors.iter().any(|anchor| anchor.name == name.text);
    let (asked, defined) = (defines::last_part(name.text), defines::last_part(found.name));
    let is_named = asked.eq_ignore_ascii_case(&defined);
    // A heading of many signatures may be cut short, so the anchor of a name of code counts without it.
    if is_anchor && (is_named || !name.exact_terms.is_empty()) {
        return BY_ANCHOR;
    }
    if !is_named {
        return 0.0;
    }
    // The rest of the name's path must be somewhere above the definition, or this one belongs to something else.
    let anchors: Vec<&str> = chunk.anchors.iter().map(|anchor| anchor.name.as_str()).collect();
    let outer_headings = chunk.heading.rsplit_once(" > ").map_or("", |(outer, _)| outer);
    // The innermost heading is left out where it is the signature, whose parameters are no part of the path.
    let headings = if chunk.heading.ends_with('`') { outer_headings } else { &chunk.heading };
    let above = words::hashes(&[found.name, &chunk.title, headings, &anchors.join(" ")].join(" "));
    if !words::hashes(name.text).iter().all(|part| above.contains(part)) {
        return 0.0;
    }
    let sureness = if found.is_heading { BY_HEADING } else { BY_ENTRY };
    if asked != defined || name.exact_terms.is_empty() { sureness * DOUBTFUL } else { sureness }
}

/// Returns the length of the longest run of words that both have.
fn longest_run(query: &[u64], text: &[u64]) -> usize {
    let mut longest = 0;
    for (start, first) in query.iter().enumerate() {
        for (at, _) in text.iter().enumerate().filter(|(_, word)| *word == first) {
            longest = longest.max(query[start..].iter().zip(&text[at..]).take_while(|(a, b)| a == b).count());
        }
    }
    longest
}
