//! Replaces each link in an answer that does not exactly match a retrieved one. The same rule finds the links in
//! retrieved text and in answers.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use url::Url;

const REMOVED: &str = "a link that was not retrieved";
/// These end a link in scripts that have no spaces.
const WIDE_PUNCTUATION: &str = "。、，；：！？（）「」『』【】《》—…“”";
/// At the end of a link, these characters belong to the sentence or its Markdown, and not to the link.
const TRAILING: &str = ".,;:!?*_~'\"`>|’»";
/// Chinese, Japanese and Korean characters start at this code point. Such words follow a link with no space between.
const FIRST_WIDE: char = '\u{2e80}';

/// The start of a link. The groups `target` and `relative` are ordinary syntax in code, and count only in prose.
static START: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r#"(?<target>\]\(<?|(?i-u:\b(?:href|src)=["']?))"#,
        r"(?i-u:https?:[/\\]|[a-z][a-z0-9+]*://|(?:https?|mailto|javascript):[a-z0-9]|www\.[a-z0-9])",
        r"(?<relative>//[A-Za-z0-9-]+\.[A-Za-z0-9])",
        // A bare host name is not a link. It is one if a path follows, and its top-level domain is no file extension.
        r"(?:[a-z0-9-]+\.)+(?:com|org|net|edu|gov|info|io|co|ai|app|dev|uk|de|fr|jp|cn|ru|example)/",
    ];
    Regex::new(&forms.join("|")).expect("it is valid")
});

#[derive(Clone, Copy, PartialEq)]
enum Context {
    Prose,
    Code,
    /// Retrieved text, which may be HTML or JSON.
    Source,
}

struct Link {
    range: Range<usize>,
    /// Whether it is the target of a Markdown or HTML link.
    is_target: bool,
}

#[derive(Default)]
pub struct LinkFilter {
    /// The allowed links, each in every form that `spellings` gives.
    allowed: HashSet<String>,
    /// The last word so far, which is held back because the next piece of text may continue it.
    pending: String,
}

impl LinkFilter {
    pub fn allow_url(&mut self, url: &str) {
        self.allowed.extend(spellings(url));
    }

    /// Allows the links in the strings of `value`, other than those in the strings of `except`.
    pub fn allow_links_in(&mut self, value: &Value, except: &Value) {
        let excepted = links_in(except);
        self.allowed.extend(links_in(value).into_iter().filter(|link| !excepted.contains(link)));
    }

    /// Takes the next piece of prose, and returns the filtered text that later pieces can no longer affect.
    pub fn take_prose(&mut self, text: &str) -> String {
        let mut settled = String::new();
        for c in text.chars() {
            // Markdown allows white space before a link's target.
            let awaits_target = c.is_whitespace() && self.pending.trim_end().ends_with("](");
            // No link starts beyond ASCII, so text without spaces need not wait for the end of its word.
            let is_settled = ends_word(c) || (self.pending.is_empty() && !c.is_ascii());
            self.pending.push(c);
            if is_settled && !awaits_target {
                settled += &self.flush();
            }
        }
        settled
    }

    pub fn take_code(&mut self, code: &str) -> String {
        self.flush() + &self.filtered(code, Context::Code)
    }

    pub fn flush(&mut self) -> String {
        let word = std::mem::take(&mut self.pending);
        self.filtered(&word, Context::Prose)
    }

    fn filtered(&self, text: &str, context: Context) -> String {
        let mut result = String::new();
        let mut at = 0;
        while let Some(Link { range, is_target }) = next_link(text, at, context) {
            result += &text[at..range.start];
            let endings = endings(&text[range.clone()]);
            let is_allowed = |link: &str| spellings(link).iter().any(|it| self.allowed.contains(it));
            let link = endings.iter().find(|link| is_allowed(link));
            match link {
                Some(link) => result += link,
                None if is_target => result += REMOVED,
                None => result += &format!("({REMOVED})"),
            }
            at = range.start + link.or(endings.last()).map_or(range.len(), |link| link.len());
        }
        result + &text[at..]
    }
}

fn ends_word(c: char) -> bool {
    c.is_whitespace() || WIDE_PUNCTUATION.contains(c)
}

/// The first link at or after `from`, with any punctuation that follows it.
fn next_link(text: &str, mut from: usize, context: Context) -> Option<Link> {
    loop {
        let found = START.captures_at(text, from)?;
        let opening = found.get(0)?;
        from = opening.end();
        let is_target = found.name("target").is_some();
        if context == Context::Code && (is_target || found.name("relative").is_some()) {
            continue;
        }
        let start = if is_target { text.len() - text[from..].trim_start().len() } else { opening.start() };
        let link = &text[start..start + extent(&text[start..], is_target || context == Context::Source)];
        let leads_somewhere = match is_target {
            // A target must look like an address: `[1](roughly)` is a citation and a remark, not a link.
            true => without_trailing(link).contains(['.', '/', ':', '&', '\\']),
            // A scheme with nothing after it, such as `https://`, is not a link.
            false => link.split_once(':').map_or(link, |(_, rest)| rest).contains(char::is_alphanumeric),
        };
        if leads_somewhere {
            return Some(Link { range: start..start + link.len(), is_target });
        }
    }
}

/// The length of the link that `text` starts with.
///
/// A quote or a bracket ends a bare link only after its host, as `https://a.example)@b.example` leads to `b.example`.
fn extent(text: &str, is_delimited: bool) -> usize {
    let host_start = text.find("//").map_or(0, |at| at + 2);
    let mut may_end = is_delimited;
    let mut depth = 0;
    for (at, c) in text.char_indices() {
        let is_delimiter = "\"`>|".contains(c) || (is_delimited && c == ')' && depth == 0);
        if ends_word(c) || c == '<' || text[at..].starts_with("](") || (may_end && is_delimiter) {
            return at;
        }
        match c {
            '(' => depth += 1,
            ')' => depth -= 1,
            '/' if at >= host_start => may_end = true,
            _ => {}
        }
    }
    text.len()
}

/// The link less one mark of punctuation, unmatched bracket or citation at its end, if it has one.
fn shortened(link: &str) -> Option<&str> {
    let (at, last) = link.char_indices().next_back()?;
    let rest = &link[..at];
    let is_unmatched = |opening: char| link.matches(last).count() > link.matches(opening).count();
    let before_number = rest.trim_end_matches(|c: char| c.is_ascii_digit());
    match last {
        ']' if before_number.len() < rest.len() && before_number.ends_with('[') => before_number.strip_suffix('['),
        ']' => is_unmatched('[').then_some(rest),
        ')' => is_unmatched('(').then_some(rest),
        _ => TRAILING.contains(last).then_some(rest),
    }
}

fn without_trailing(link: &str) -> &str {
    std::iter::successors(Some(link), |link| shortened(link)).last().unwrap_or(link)
}

/// Each place where a link in a sentence may really end, the longest first. None is empty.
fn endings(link: &str) -> Vec<&str> {
    let mut endings: Vec<&str> = std::iter::successors(Some(link), |link| shortened(link)).collect();
    if let Some(at) = link.find(|c| c >= FIRST_WIDE) {
        endings.push(without_trailing(&link[..at]));
    }
    endings.retain(|ending| !ending.is_empty());
    endings
}

/// The forms under which a link is compared: its scheme and host in any case, and either web scheme if it has none.
fn spellings(link: &str) -> Vec<String> {
    if let Ok(url) = Url::parse(link) {
        return vec![url.into()];
    }
    let rest = link.strip_prefix("//").unwrap_or(link);
    let has_host = rest.starts_with(char::is_alphanumeric);
    let urls = ["https", "http"].into_iter().filter_map(|scheme| Url::parse(&format!("{scheme}://{rest}")).ok());
    let urls: Vec<String> = urls.map(String::from).collect();
    if has_host && !urls.is_empty() { urls } else { vec![link.to_owned()] }
}

/// The spellings of every link in the strings of a JSON value.
fn links_in(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => {
            let mut links = Vec::new();
            let mut at = 0;
            while let Some(Link { range, .. }) = next_link(text, at, Context::Source) {
                at = range.end;
                links.extend(spellings(without_trailing(&text[range])));
            }
            links
        }
        Value::Array(items) => items.iter().flat_map(links_in).collect(),
        Value::Object(fields) => fields.values().flat_map(links_in).collect(),
        _ => Vec::new(),
    }
}
