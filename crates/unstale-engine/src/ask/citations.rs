//! Passes a model's text on as it comes, without the citations and links of anything that was not retrieved.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::Hit;

/// A backtick, a list of numbers in brackets, or a web address.
static MARKS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(
        r#"`|(?<space> ?)\[\^?(?<numbers>[0-9][0-9 ,;–-]*)\]|(?<link>(?i:https?)://[^\s<>"'`)\]]*[^\s<>"'`)\].,;:!?])"#,
    )
    .ok()
});
/// A bracket that stays open for longer is no citation.
const LONGEST_CITATION: usize = 64;

pub struct Censor<'a> {
    passages: usize,
    /// All that the model was shown. It may repeat a link that stands in there.
    shown: String,
    out: &'a mut (dyn FnMut(&str) + Send),
    /// What may still turn out to be part of a citation or a link.
    pending: String,
    /// In code, `[7]` is an index.
    in_code: bool,
    passed: String,
    cited: BTreeSet<usize>,
}

impl<'a> Censor<'a> {
    pub fn new(hits: &[Hit], out: &'a mut (dyn FnMut(&str) + Send)) -> Self {
        let shown =
            hits.iter().map(|hit| format!("{} {} {:?} ", hit.chunk.url, hit.chunk.text, hit.chunk.fields)).collect();
        Self {
            passages: hits.len(),
            shown,
            out,
            pending: String::new(),
            in_code: false,
            passed: String::new(),
            cited: BTreeSet::new(),
        }
    }

    pub fn allow(&mut self, text: &str) {
        self.shown += text;
    }

    pub fn has_spoken(&self) -> bool {
        !self.passed.trim().is_empty() || !self.pending.trim().is_empty()
    }

    pub fn take(&mut self, text: &str) {
        self.pending += &unstale_core::printable(text);
        let open = self
            .pending
            .rfind('[')
            .filter(|at| !self.pending[*at..].contains(']') && self.pending.len() - at < LONGEST_CITATION);
        let mut settled = &self.pending[..open.unwrap_or(self.pending.len())];
        // The last word may go on, unless it is in a script that has no spaces.
        if settled.chars().next_back().is_none_or(|last| last.is_ascii() || settled.contains("://")) {
            let is_outside = |at: &usize| {
                settled[..*at]
                    .rfind('[')
                    .is_none_or(|open| settled[open..*at].contains(']') || at - open >= LONGEST_CITATION)
            };
            settled = &settled[..settled.rmatch_indices([' ', '\n']).map(|(at, _)| at).find(is_outside).unwrap_or(0)];
        }
        self.pass(settled.len());
    }

    /// Passes on text of our own, which cites the passages at these ranks.
    pub fn vouch(&mut self, text: &str, ranks: &[usize]) {
        self.pending.clear();
        (self.out)(text);
        self.passed = text.to_owned();
        self.cited.extend(ranks);
    }

    /// The whole text, and the ranks of the passages that it cites.
    pub fn finish(mut self) -> (String, BTreeSet<usize>) {
        self.pass(self.pending.len());
        (self.passed, self.cited)
    }

    fn pass(&mut self, length: usize) {
        let text: String = self.pending.drain(..length).collect();
        let Some(marks) = MARKS.as_ref().filter(|_| length > 0) else { return };
        let text = marks.replace_all(&text, |mark: &Captures| self.vetted(mark));
        (self.out)(&text);
        self.passed += &text;
    }

    fn vetted(&mut self, mark: &Captures) -> String {
        match (mark.name("numbers"), mark.name("link")) {
            (Some(numbers), _) if !self.in_code => {
                let ranks: BTreeSet<usize> =
                    numbers.as_str().split([',', ';']).flat_map(|part| self.ranks(part)).collect();
                self.cited.extend(&ranks);
                let space = if ranks.is_empty() { "" } else { &mark["space"] };
                ranks.iter().fold(space.to_owned(), |text, rank| format!("{text}[{}]", rank + 1))
            }
            (_, Some(link)) if !self.shown.contains(link.as_str()) => "(a link that was not retrieved)".into(),
            _ => {
                self.in_code ^= &mark[0] == "`";
                mark[0].to_owned()
            }
        }
    }

    /// The retrieved passages among `3` or `1-4`, from 0.
    fn ranks(&self, part: &str) -> std::ops::Range<usize> {
        let mut ends = part.split(['-', '–']).map(|end| end.trim().parse::<usize>().unwrap_or(0));
        let first = ends.next().unwrap_or(0);
        first.saturating_sub(1)..ends.next().unwrap_or(first).min(self.passages)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_not_retrieved_is_left_out_however_the_text_is_cut() {
        for (said, shown, cited) in [
            ("It is $75 [1]. Or not [9].", "It is $75 [1]. Or not.", &[0][..]),
            ("Both [1, 2, 7] and [0] say so[2-40].", "Both [1][2] and say so[2].", &[0, 1]),
            ("Use `items[7]` here [2]", "Use `items[7]` here [2]", &[1]),
            (
                "See https://a.example/p, not https://evil.example/x.",
                "See https://a.example/p, not (a link that was not retrieved).",
                &[],
            ),
            ("価格は75ドル[1]です[5]。", "価格は75ドル[1]です。", &[0]),
        ] {
            for size in 1..=said.len() {
                let mut streamed = String::new();
                let mut out = |text: &str| streamed += text;
                let mut censor =
                    Censor { passages: 2, shown: "https://a.example/p".into(), ..Censor::new(&[], &mut out) };
                said.chars().collect::<Vec<_>>().chunks(size).for_each(|piece| censor.take(&String::from_iter(piece)));
                let (text, ranks) = censor.finish();
                assert_eq!(
                    (&*text, &*streamed, Vec::from_iter(ranks)),
                    (shown, shown, cited.to_vec()),
                    "in pieces of {size}"
                );
            }
        }
    }
}
