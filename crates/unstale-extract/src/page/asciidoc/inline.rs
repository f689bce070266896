//! The markup within a paragraph: attribute references, formatting, links and other macros.

use std::collections::HashMap;

use super::{Metadata, attribute_entry, heading};
use crate::Refusal;
use crate::page::markup::{self, code_span, escaped, link};

/// The attributes that are defined in every document, as lines of a name and a value.
const BUILT_IN: &str = "empty=\nblank=\nzwsp=\nwj=\nsp= \nnbsp= \nplus=+\nstartsb=[\nendsb=]\nvbar=|\ncaret=^\n\
    asterisk=*\ntilde=~\nbackslash=\\\nbacktick=`\napos='\nquot=\"\namp=&\nlt=<\ngt=>\ndeg=°\ncpp=C++\n\
    two-colons=::\ntwo-semicolons=;;\nidprefix=_";
/// Each opening mark with its closing one. Longer marks come first, as the shorter ones are their prefixes.
const MARKS: [(&str, &str); 17] = [
    ("+++", "+++"),
    ("(((", ")))"),
    ("``", "``"),
    ("**", "**"),
    ("__", "__"),
    ("##", "##"),
    ("++", "++"),
    ("<<", ">>"),
    ("[[", "]]"),
    ("\"`", "`\""),
    ("`", "`"),
    ("*", "*"),
    ("_", "_"),
    ("#", "#"),
    ("+", "+"),
    ("[.", "]"),
    ("^", "^"),
];
const MACROS: &str =
    "http https link mailto xref image icon anchor indexterm kbd btn menu pass footnote stem latexmath";
/// Formatting within this much other formatting is shown as it is written.
const MAX_NESTING: usize = 6;
/// A macro's brackets are looked for within this many bytes.
const LONGEST_MACRO: usize = 1000;

#[derive(Default)]
pub struct Attributes {
    values: HashMap<String, String>,
    /// The heading that has each explicit id.
    titles: HashMap<String, String>,
    /// How many bytes the two, and repeated cells, have added so far.
    expanded: usize,
}

impl Attributes {
    pub fn of(lines: &[&str]) -> Self {
        let values =
            BUILT_IN.lines().filter_map(|line| line.split_once('=')).map(|(name, value)| (name.into(), value.into()));
        let titles = lines.iter().enumerate().filter_map(|(at, line)| {
            let mut metadata = Metadata::default();
            metadata.absorb(line);
            Some((metadata.id?.into(), heading(&lines[at + 1..])?.1.into()))
        });
        Self { values: values.collect(), titles: titles.collect(), expanded: 0 }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    /// Takes in the attribute entry that the lines start with, and returns how many lines it has.
    pub fn define(&mut self, lines: &[&str]) -> Result<usize, Refusal> {
        let used = lines.len().min(1 + lines.iter().take_while(|line| line.ends_with(" \\")).count());
        let joined = lines[..used].join("\n").replace(" \\\n", " ");
        if let Some((name, value)) = attribute_entry(&joined) {
            let value = self.substituted(value)?;
            self.values.remove(name.trim_matches('!'));
            self.values.insert(name.to_lowercase(), value);
        }
        Ok(used)
    }

    /// Replaces each `{name}` that is defined.
    pub fn substituted(&mut self, text: &str) -> Result<String, Refusal> {
        let mut pieces = text.split('{');
        let mut out = pieces.next().unwrap_or("").to_owned();
        for piece in pieces {
            let known =
                piece.split_once('}').and_then(|(name, rest)| Some((self.values.get(&name.to_lowercase())?, rest)));
            match known.filter(|_| !out.ends_with('\\')) {
                Some((value, rest)) => {
                    out.extend([value, rest]);
                    self.count(value.len())?;
                }
                None => out.extend(["{", piece]),
            }
        }
        Ok(out)
    }

    /// Counts bytes that the text gains by repetition, and fails if they are past the limit.
    pub fn count(&mut self, bytes: usize) -> Result<(), Refusal> {
        self.expanded += bytes;
        if self.expanded > markup::MAX_EXPANSION {
            Err(markup::too_expanded("attributes and repeated cells"))
        } else {
            Ok(())
        }
    }

    /// Returns a paragraph's text as HTML.
    pub fn inline(&mut self, text: &str) -> Result<String, Refusal> {
        let text = self.substituted(text)?;
        self.formatted(&text, 0)
    }

    fn formatted(&mut self, text: &str, depth: usize) -> Result<String, Refusal> {
        if depth > MAX_NESTING {
            return Ok(escaped(text));
        }
        let mut html = String::new();
        // A mark whose end was not found once is not looked for again, which keeps the time linear.
        let mut is_unclosed = [false; MARKS.len()];
        let mut at = 0;
        while let Some(c) = text[at..].chars().next() {
            let rest = &text[at..];
            let starts_word = !text[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_');
            let is_macro = (starts_word && c.is_ascii_lowercase()) || rest.starts_with("footnote:");
            if let Some((name, target, list, length)) = is_macro.then(|| inline_macro(rest)).flatten() {
                html += &self.macro_text(name, target, list, depth)?;
                at += length;
                continue;
            }
            let kind = MARKS.iter().position(|(open, _)| c.is_ascii_punctuation() && rest.starts_with(open));
            if let Some(kind) = kind.filter(|&kind| !is_unclosed[kind]) {
                let (open, close) = MARKS[kind];
                let inner = &rest[open.len()..];
                let is_constrained = open.len() == 1 && open != "^";
                if (starts_word || !is_constrained) && inner.starts_with(|c: char| !c.is_whitespace()) {
                    if let Some(length) = closing(inner, close, is_constrained) {
                        html += &self.span(open, &inner[..length], depth)?;
                        at += open.len() + length + close.len();
                        continue;
                    }
                    is_unclosed[kind] = true;
                }
            }
            let escapes = c == '\\' && rest[1..].starts_with(|next| "*_`#+{[<^~'".contains(next));
            at += usize::from(escapes);
            let length = if escapes { 1 } else { c.len_utf8() };
            // An ampersand is left as it is, since a character reference is AsciiDoc too.
            html += &text[at..at + length].replace('<', "&lt;");
            at += length;
        }
        Ok(html)
    }

    fn span(&mut self, open: &str, text: &str, depth: usize) -> Result<String, Refusal> {
        Ok(match open {
            "`" | "``" => code_span(text.strip_prefix('+').and_then(|rest| rest.strip_suffix('+')).unwrap_or(text)),
            "+" | "++" | "+++" => escaped(text),
            "[[" if text.contains(' ') && !text.contains(',') => escaped(&format!("[[{text}]]")),
            "[." if text.contains([' ', '/']) || text.starts_with('.') => escaped(&format!("[.{text}]")),
            "(((" | "[[" | "[." => String::new(),
            "^" if text.contains(char::is_whitespace) => format!("^{}^", self.formatted(text, depth + 1)?),
            "^" => format!("<sup>{}</sup>", escaped(text)),
            "\"`" => format!("“{}”", self.formatted(text, depth + 1)?),
            "<<" => {
                let (target, shown) = text.split_once(',').unwrap_or((text, ""));
                self.macro_text("xref", target, shown.trim(), depth)?
            }
            _ => self.formatted(text, depth + 1)?,
        })
    }

    fn macro_text(&mut self, name: &str, target: &str, list: &str, depth: usize) -> Result<String, Refusal> {
        let address = if name.starts_with("http") { format!("{name}:{target}") } else { target.into() };
        // Named attributes, such as `window=_blank`, follow a link's text.
        let text = list.split_once('=').and_then(|(start, _)| start.rsplit_once(',')).map_or(list, |(text, _)| text);
        let text = text.trim_end_matches('^').trim_matches('"');
        Ok(match name {
            "image" | "icon" | "anchor" | "indexterm" => String::new(),
            "kbd" => code_span(list),
            "pass" | "btn" | "stem" | "latexmath" => escaped(list),
            "menu" => escaped(&format!("{target} > {list}")),
            "footnote" => format!(" ({})", self.formatted(list, depth + 1)?),
            "xref" if text.is_empty() => {
                let title = self.titles.get(target).map_or(target, String::as_str).to_owned();
                self.count(title.len())?;
                self.formatted(&title, depth + 1)?
            }
            "xref" => self.formatted(text, depth + 1)?,
            _ if text.is_empty() => link(&address, &escaped(&address)),
            _ => link(&address, &self.formatted(text, depth + 1)?),
        })
    }
}

/// Returns the name, the target, the text in brackets and the length of the macro or bare URL that the text starts with.
fn inline_macro(text: &str) -> Option<(&str, &str, &str, usize)> {
    let text = &text[..text.floor_char_boundary(LONGEST_MACRO)];
    let (name, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_lowercase).count());
    let rest = rest.strip_prefix(':').filter(|_| MACROS.split(' ').any(|known| known == name))?;
    let (target, rest) = rest.split_at(rest.find(|c: char| c.is_whitespace() || c == '[').unwrap_or(rest.len()));
    let length = name.len() + 1 + target.len();
    match rest.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((list, _)) => Some((name, target, list, length + list.len() + 2)),
        None => {
            let address = target.trim_end_matches(['.', ',', ')', '>', ';']);
            name.starts_with("http").then_some((name, address, "", name.len() + 1 + address.len()))
        }
    }
}

/// Returns the length of the text before the mark that ends it. A constrained mark ends a word.
fn closing(text: &str, mark: &str, is_constrained: bool) -> Option<usize> {
    let ends_word = |at: usize| {
        !text[..at].ends_with(char::is_whitespace)
            && !text[at + 1..].starts_with(|c: char| c.is_alphanumeric() || c == '_')
    };
    text.match_indices(mark).map(|(at, _)| at).find(|&at| at > 0 && (!is_constrained || ends_word(at)))
}
