//! Plain text as Markdown. Wrapped paragraphs are joined, and lines that are laid out by hand stay as they are.

use unstale_core::Document;

use super::{Extracted, language};
use crate::html::{self, collapsed, escaped, fenced};

/// A line this long that is followed by another was wrapped, not ended.
const WRAPPED_CHARS: usize = 50;
const LONGEST_TITLE: usize = 120;

pub fn read(text: &str) -> Extracted {
    let text = text.replace("\r\n", "\n").replace(['\r', '\x0c'], "\n");
    let lines: Vec<&str> = text.lines().map(str::trim_end).collect();
    let blocks: Vec<&[&str]> = lines.split(|line| line.is_empty()).filter(|block| !block.is_empty()).collect();
    let written = blocks.iter().map(|lines| block(lines)).filter(|block| !block.is_empty());
    let markdown = written.collect::<Vec<_>>().join("\n\n");
    let title = match blocks.first() {
        Some([line]) if blocks.len() > 1 && line.len() <= LONGEST_TITLE => collapsed(line),
        Some([line, rule]) if is_rule(rule) => collapsed(line),
        _ => String::new(),
    };
    let nature = html::nature_of_text(&markdown);
    let language = language::of(None, &markdown);
    Extracted { nature, ..Extracted::of(Document { language, ..Document::text(title, markdown) }) }
}

fn is_rule(line: &str) -> bool {
    let line = line.trim();
    line.len() >= 3 && ["=", "-", "~"].iter().any(|mark| line.trim_matches(|c| mark.contains(c)).is_empty())
}

fn block(lines: &[&str]) -> String {
    if let [title, rule] = lines
        && is_rule(rule)
    {
        return format!("{} {}", if rule.contains('=') { "#" } else { "##" }, escaped(&collapsed(title)));
    }
    let indent = |line: &str| line.len() - line.trim_start().len();
    let has_columns = |line: &&str| line.trim_start().contains("   ") || line.trim_start().contains('\t');
    let has_items = lines.iter().any(|line| item(line).is_some());
    let is_stepped = !has_items && lines[1..].iter().any(|line| indent(line) > indent(lines[0]));
    if lines.len() > 1 && (is_stepped || lines.iter().all(has_columns)) {
        return fenced(&lines.join("\n"), "").unwrap_or_default();
    }
    let mut joined: Vec<String> = Vec::new();
    for (place, line) in lines.iter().enumerate() {
        let continues = place > 0 && lines[place - 1].chars().count() >= WRAPPED_CHARS && item(line).is_none();
        match joined.last_mut() {
            Some(last) if continues => last.extend([" ", line]),
            _ => joined.push((*line).into()),
        }
    }
    let written = joined.iter().map(|line| match item(line) {
        Some((marker, rest)) => format!("{marker} {}", escaped(&collapsed(rest))),
        None => escaped(&collapsed(line)),
    });
    written.collect::<Vec<_>>().join("\n")
}

/// The marker and the text of a list item.
fn item(line: &str) -> Option<(&str, &str)> {
    let (marker, rest) = line.trim_start().split_once(' ')?;
    match marker.strip_suffix('.') {
        Some(number) if number.len() < 3 && number.parse::<u8>().is_ok() => Some((marker, rest)),
        _ => matches!(marker, "-" | "*" | "•").then_some(("-", rest)),
    }
}
