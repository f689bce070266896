//! A document's table of contents: the parts that can be read alone, and the names by which each is asked for.
//!
//! A part reaches at least as far as the chunks whose links have its anchor, so a hit's link never leads to less.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use percent_encoding::percent_decode_str;

use crate::anchor::{self, Anchor};
use crate::chunk::{HeadingLine, heading_lines};
use crate::{Document, Section};

/// The level of the text before all headings, which any heading ends.
const ABOVE_ALL_HEADINGS: u8 = u8::MAX;

pub struct Contents<'a> {
    /// The headings, in the order of the text. After them come the anchors that stand elsewhere.
    parts: Vec<Part<'a>>,
}

pub struct Part<'a> {
    /// The heading's level from 1 to 6, or 0 for an anchor that is on no heading, such as a page of a PDF.
    pub level: u8,
    pub heading: &'a str,
    /// The headings down to this one, as a chunk has them.
    path: String,
    /// Its anchor, or if it has none, a slug of its heading that no other part has.
    pub name: String,
    /// Further anchors of the same heading.
    aliases: Vec<&'a str>,
    /// The Markdown from the heading to the next one that is not beneath it.
    pub text: &'a str,
}

impl<'a> Contents<'a> {
    pub fn of(document: &'a Document) -> Self {
        let (mut parts, mut others) = (Vec::new(), Vec::new());
        for section in &document.sections {
            let lines = heading_lines(&section.markdown);
            let mut headed = headed_parts(&section.markdown, &lines);
            let loose = attach_anchors(section, &lines, &mut headed);
            parts.extend(headed);
            others.extend(loose_parts(&section.markdown, &lines, &loose));
        }
        parts.extend(others);
        name_by_slug(&mut parts);
        Self { parts }
    }

    pub fn parts(&self) -> &[Part<'a>] {
        &self.parts
    }

    /// Finds a part by its anchor, which may be percent-encoded, or else by its heading or path of headings.
    pub fn find(&self, name: &str) -> Option<&Part<'a>> {
        let decoded = percent_decode_str(name).decode_utf8_lossy();
        let wanted = slug(&decoded);
        let first = |test: &dyn Fn(&Part) -> bool| self.parts.iter().find(|part| test(part));
        first(&|part| part.has_name(name))
            .or_else(|| first(&|part| part.has_name(&decoded)))
            .or_else(|| first(&|part| part.level > 0 && part.path == decoded))
            .or_else(|| first(&|part| !wanted.is_empty() && slug(part.heading) == wanted))
            .or_else(|| first(&|part| part.name.eq_ignore_ascii_case(&decoded)))
    }

    /// Returns the part of the innermost heading above a chunk, given the chunk's path of headings and its text.
    pub fn around(&self, path: &str, text: &str) -> Option<&Part<'a>> {
        let lines: Vec<&str> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        let mut candidates = self.parts.iter().filter(|part| part.level > 0 && part.path == path).peekable();
        let first = candidates.next()?;
        if candidates.peek().is_none() {
            return Some(first);
        }
        // Headings may repeat, as they do in a changelog.
        let lacking = |part: &&Part| lines.iter().filter(|line| !part.text.contains(**line)).count();
        [first].into_iter().chain(candidates).min_by_key(lacking)
    }
}

impl Part<'_> {
    /// Whether the other part, of the same document, lies within this one.
    pub fn holds(&self, other: &Part) -> bool {
        self.text.as_bytes().as_ptr_range().contains(&other.text.as_ptr())
    }

    fn has_name(&self, name: &str) -> bool {
        self.name == name || self.aliases.contains(&name)
    }
}

fn headed_parts<'a>(markdown: &'a str, lines: &[HeadingLine<'a>]) -> Vec<Part<'a>> {
    let mut ends = section_ends(markdown, lines);
    // Signatures that follow each other directly share the description after the last of them.
    for (at, pair) in lines.windows(2).enumerate().rev() {
        let is_stacked = pair.iter().all(|line| line.is_signature) && pair[0].level == pair[1].level;
        if is_stacked && markdown[pair[0].range.end..pair[1].range.start].trim().is_empty() {
            ends[at] = ends[at + 1];
        }
    }
    let mut above: Vec<&HeadingLine> = Vec::new();
    let mut parts = Vec::with_capacity(lines.len());
    for (line, end) in lines.iter().zip(ends) {
        above.retain(|outer| outer.level < line.level);
        above.push(line);
        parts.push(Part {
            level: line.level,
            heading: line.words,
            path: above.iter().map(|outer| outer.words).collect::<Vec<_>>().join(" > "),
            name: String::new(),
            aliases: Vec::new(),
            text: markdown[line.range.start..end].trim_end(),
        });
    }
    parts
}

/// Returns, for each heading, where the next one begins that is not beneath it.
fn section_ends(markdown: &str, lines: &[HeadingLine]) -> Vec<usize> {
    let mut ends = vec![markdown.len(); lines.len()];
    let mut open: Vec<usize> = Vec::new();
    for (at, line) in lines.iter().enumerate() {
        while let Some(closed) = open.pop_if(|last| lines[*last].level >= line.level) {
            ends[closed] = line.range.start;
        }
        open.push(at);
    }
    ends
}

/// Names each heading by the anchors on it or just before it. Returns the other anchors.
fn attach_anchors<'a>(section: &'a Section, lines: &[HeadingLine], parts: &mut [Part<'a>]) -> Vec<&'a Anchor> {
    let mut loose = Vec::new();
    for anchor in &section.anchors {
        let next = lines.partition_point(|line| line.range.end < anchor.at);
        let is_on = |line: &HeadingLine| {
            section.markdown.get(anchor.at..line.range.start).is_none_or(|gap| gap.trim_start().is_empty())
        };
        if anchor.is_page() || !lines.get(next).is_some_and(is_on) {
            loose.push(anchor);
        } else {
            // The last anchor of a heading is the one that links have.
            parts[next].name.clone_from(&anchor.name);
            parts[next].aliases.push(&anchor.name);
        }
    }
    loose
}

/// A page of a PDF ends at the next page. Any other anchor reaches to the end of the section that it stands in, or to
/// the next anchor that stands directly in that section.
fn loose_parts<'a>(markdown: &'a str, lines: &[HeadingLine], anchors: &[&Anchor]) -> Vec<Part<'a>> {
    let ends = section_ends(markdown, lines);
    let mut next_page = markdown.len();
    let mut later: HashMap<u8, Range<usize>> = HashMap::new();
    let mut parts = Vec::with_capacity(anchors.len());
    let mut start = markdown.len();
    for anchor in anchors.iter().rev() {
        let at = markdown.floor_char_boundary(anchor.at);
        if at < start || start == markdown.len() {
            start = markdown[..at].rfind('\n').map_or(0, |newline| newline + 1);
        }
        let range = if anchor.is_page() {
            at..std::mem::replace(&mut next_page, at).max(at)
        } else {
            let within = lines.partition_point(|line| line.range.start <= start).checked_sub(1);
            let first_heading = lines.first().map_or(markdown.len(), |line| line.range.start);
            let (level, end) = within.map_or((ABOVE_ALL_HEADINGS, first_heading), |at| (lines[at].level, ends[at]));
            // Anchors in one line share their part.
            let next = later.get(&level).map_or(end, |next| if next.start > start { next.start } else { next.end });
            later.insert(level, start..end.min(next));
            start..end.min(next)
        };
        let text = markdown[range].trim();
        parts.push(Part {
            level: 0,
            heading: "",
            path: String::new(),
            name: anchor.name.clone(),
            aliases: Vec::new(),
            text,
        });
    }
    parts.reverse();
    parts
}

/// Gives each heading that has no anchor its slug. As on GitHub, a repeated one ends in `-1`, `-2` and so on.
fn name_by_slug(parts: &mut [Part]) {
    let aliases = parts.iter().flat_map(|part| &part.aliases).map(|name| (*name).to_owned());
    let mut taken: HashSet<String> = parts.iter().map(|part| part.name.clone()).chain(aliases).collect();
    let mut repeats: HashMap<String, usize> = HashMap::new();
    for part in parts.iter_mut().filter(|part| part.name.is_empty()) {
        let base = Some(slug(part.heading)).filter(|slug| !slug.is_empty()).unwrap_or_else(|| "section".into());
        let count = repeats.entry(base.clone()).or_default();
        part.name.clone_from(&base);
        while !taken.insert(part.name.clone()) {
            *count += 1;
            part.name = format!("{base}-{count}");
        }
    }
}

/// Returns the slug of a heading in Markdown, in which the targets of its links have no part.
fn slug(heading: &str) -> String {
    let mut pieces = heading.trim().split("](");
    let first = pieces.next().unwrap_or("");
    let rest = pieces.map(|piece| piece.split_once(')').map_or(piece, |(_, after)| after));
    anchor::slug(&[first].into_iter().chain(rest).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In these texts, `{name}` marks an anchor.
    fn document(text: &str) -> Document {
        Document::text("", text.replace('{', "\u{2}").replace('}', "\u{3}"))
    }

    #[test]
    fn a_name_leads_to_its_part_and_no_further() {
        let guide = "# Guide\n\nHello\n\n## {old}{set up}Install\n\nRun\n\n```\n# no heading\n```\n\n### Linux & BSD\n\napt\n\n\
            ## Notes\n\nOne\n\n## Notes\n\nTwo\n\n## [Café](https://a.example/)\n\nThree";
        let install = "## Install\n\nRun\n\n```\n# no heading\n```\n\n### Linux & BSD\n\napt";
        let api = "## {f}`f()`\n\n## {g}`g()`\n\nBoth\n\n## {h}`h()`\n\nOther";
        let terms = "{top}Intro\n\n## Terms\n\n- {a}A is {also}first\n\n  More\n- {b}B\n\n### Deeper\n\nC\n\n## End";
        let pdf = "{page=1}# One\n\nStart {page=2}end\n\n# Two\n\n{page=3}Last";
        for (text, name, expected) in [
            (guide, "old", Some(install)),
            (guide, "set%20up", Some(install)),
            (guide, "install", Some(install)),
            (guide, "linux--bsd", Some("### Linux & BSD\n\napt")),
            (guide, "Guide > Install > Linux & BSD", Some("### Linux & BSD\n\napt")),
            (guide, "notes", Some("## Notes\n\nOne")),
            (guide, "notes-1", Some("## Notes\n\nTwo")),
            (guide, "caf%C3%A9", Some("## [Café](https://a.example/)\n\nThree")),
            (guide, "no-heading", None),
            ("## प्रश्न?\n\nOne", "प्रश्न", Some("## प्रश्न?\n\nOne")),
            (api, "f", Some("## `f()`\n\n## `g()`\n\nBoth")),
            (api, "h", Some("## `h()`\n\nOther")),
            (terms, "top", Some("Intro")),
            (terms, "a", Some("- A is first\n\n  More")),
            (terms, "b", Some("- B\n\n### Deeper\n\nC")),
            (pdf, "page=2", Some("end\n\n# Two")),
            (pdf, "one", Some("# One\n\nStart end")),
            (pdf, "page=4", None),
        ] {
            assert_eq!(Contents::of(&document(text)).find(name).map(|part| part.text), expected, "{name}");
        }
    }

    #[test]
    fn a_chunk_under_a_repeated_heading_is_placed_by_its_text() {
        let document = document("## Fixed\n\nA leak\n\n## Fixed\n\nA crash");
        let contents = Contents::of(&document);
        assert_eq!(contents.around("Fixed", "## Fixed\n\nA crash").unwrap().name, "fixed-1");
        assert!(contents.around("", "A crash").is_none());
    }
}
