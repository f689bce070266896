//! Tells a section's number, which shifts when another section is inserted, from a version, year or measure.

use super::atoms::marker;

/// A number after one of these words only gives a position. `Article` and `Step` are left out, because people search
/// for their numbers.
const LABELS: [&str; 7] = ["Chapter ", "Section ", "Appendix ", "Part ", "Table ", "Figure ", "Example "];

/// A number such as `E.2.1` at the start of a text.
pub struct Number<'a> {
    digits: &'a str,
    /// The length in bytes of the number with its label, its closing punctuation and the space after it.
    pub len: usize,
    /// True if closing punctuation, as in `Chapter 2:` and `2.1.`, shows that the number is no version or measure.
    pub certain: bool,
}

impl<'a> Number<'a> {
    pub fn opening(text: &'a str) -> Option<Self> {
        let label = LABELS.iter().find_map(|label| {
            let rest = text.strip_prefix(label.trim_end())?;
            rest.strip_prefix([' ', '\u{a0}'])
        });
        let numbered = label.unwrap_or(text);
        let end = numbered.bytes().take(20).take_while(|b| b.is_ascii_digit() || b.is_ascii_uppercase() || *b == b'.');
        let digits = numbered[..end.count()].trim_end_matches('.');
        let after = &numbered[digits.len()..];
        let closed = after.strip_prefix(['.', ')']).or(label.and(after.strip_prefix(':')));
        let after = closed.unwrap_or(after);
        let words = after.trim_start_matches([' ', '\u{a0}', '\u{2002}', '\u{2003}']);

        let numeric = |part: &str| (1..=2).contains(&part.len()) && part.bytes().all(|b| b.is_ascii_digit());
        let (head, tail) = digits.split_once('.').map_or((digits, None), |(head, tail)| (head, Some(tail)));
        // A letter alone may be an initial, as in "E. coli".
        let lettered = head.len() == 1 && (tail.is_some() || label.is_some());
        let roman = label.is_some() && !head.is_empty() && head.bytes().all(|b| b"IVX".contains(&b));
        let formed = (numeric(head) || lettered || roman) && tail.is_none_or(|tail| tail.split('.').all(numeric));
        let opens = closed.is_some() || words.starts_with(char::is_uppercase);
        let found = formed && opens && words.len() < after.len() && !words.is_empty();
        found.then_some(Self { digits, len: text.len() - words.len(), certain: closed.is_some() })
    }

    /// Whether the number has several parts, like `2.1` and unlike the `2` of an ordered list.
    pub fn is_nested(&self) -> bool {
        self.digits.contains('.')
    }

    /// Whether this could be the next section after `earlier`: its first subsection, or one more at some level.
    pub fn follows(&self, earlier: &Number) -> bool {
        let mut earlier = earlier.digits.split('.');
        let mut parts = self.digits.split('.');
        while let Some(part) = parts.next() {
            let before = earlier.next().unwrap_or("0");
            if part != before {
                let stepped = before.parse::<u8>().is_ok_and(|before| part.parse() == Ok(before + 1));
                return stepped && parts.all(|part| part == "1");
            }
        }
        false
    }
}

/// Where the words of a line begin, past any list marker, `#` or emphasis.
pub fn words_start(line: &str) -> usize {
    line.len() - line[marker(line)..].trim_start_matches(['#', ' ', '\t', '*', '[']).len()
}

/// Returns the text after any Markdown markers and section number, which is the part that renumbering leaves alone.
pub fn past_label(text: &str) -> &str {
    let words = &text[words_start(text)..];
    &words[Number::opening(words).map_or(0, |number| number.len)..]
}
