//! Keeps the citations of retrieved passages, each written as `[1]`, and takes out all other numbers in brackets.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

const OPENING: [char; 3] = ['[', '【', '［'];
const CLOSING: [char; 3] = [']', '】', '］'];

/// What models write between a citation's brackets: `1`, `^1`, `1, 3-4`, `Source 1 and 2` or `1†title`.
static CITATION: LazyLock<Regex> = LazyLock::new(|| {
    let list = r"(?<list>[0-9](?:[0-9\s,;^#，、–—-]|and)*)";
    Regex::new(&format!(r"(?i)^[\s^#]*(?:(?:source|passage|ref)s?[.:]?\s*)?{list}(?:†.*)?\\?$")).expect("it is valid")
});
static RANGE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"([0-9]+)(?:\s*[–—-]\s*([0-9]+))?").expect("it is valid"));

pub struct NumberFilter {
    passages: usize,
    /// The text that may still become part of a citation.
    pending: String,
    /// Where each unclosed bracket of this line stands in `pending`.
    open: Vec<usize>,
    /// The ranks of the cited passages, from 0.
    pub cited: BTreeSet<usize>,
}

impl NumberFilter {
    pub fn new(passages: usize) -> Self {
        Self { passages, pending: String::new(), open: Vec::new(), cited: BTreeSet::new() }
    }

    /// Takes the next piece of text, and returns the filtered text that later pieces can no longer affect.
    pub fn take(&mut self, text: &str) -> String {
        let mut settled = String::new();
        for c in text.chars() {
            if OPENING.contains(&c) {
                self.open.push(self.pending.len());
            } else if c == '\n' {
                self.open.clear();
            }
            self.pending.push(c);
            if CLOSING.contains(&c) {
                self.close();
            }
            if self.open.is_empty() {
                // Trailing spaces and backslashes are held back, since they are removed with a citation that follows.
                let length = self.pending.trim_end_matches([' ', '\\']).len();
                settled.extend(self.pending.drain(..length));
            }
        }
        settled
    }

    pub fn flush(&mut self) -> String {
        self.open.clear();
        std::mem::take(&mut self.pending)
    }

    /// Rewrites the brackets that `pending` ends with, if they are a citation.
    fn close(&mut self) {
        let Some(start) = self.open.pop() else { return };
        let inside = self.pending[start..].trim_start_matches(OPENING).trim_end_matches(CLOSING);
        let Some(citation) = CITATION.captures(inside) else { return };
        let ranks = self.ranks(&citation["list"]);
        let before = &self.pending[..start];
        let before = before.strip_suffix('\\').unwrap_or(before);
        let kept = if ranks.is_empty() { before.strip_suffix(' ').unwrap_or(before).len() } else { before.len() };
        self.pending.truncate(kept);
        self.pending.extend(ranks.iter().map(|rank| format!("[{}]", rank + 1)));
        self.cited.extend(ranks);
    }

    /// The retrieved passages among a list such as `1, 3-4`.
    fn ranks(&self, list: &str) -> BTreeSet<usize> {
        let mut ranks = BTreeSet::new();
        for range in RANGE.captures_iter(list) {
            let number = |digits: &str| digits.parse().unwrap_or(usize::MAX);
            let first = number(&range[1]);
            let last = range.get(2).map_or(first, |last| number(last.as_str()));
            ranks.extend(first.saturating_sub(1)..last.min(self.passages));
        }
        ranks
    }
}
