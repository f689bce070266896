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
        let digits = opening_digits(numbered);
        let after = &numbered[digits.len()..];
        let closed = after.strip_prefix(['.', ')']).or(label.and(after.strip_prefix(':')));
        let after = closed.unwrap_or(after);
        let words = after.trim_start_matches([' ', '\u{a0}', '\u{2002}', '\u{2003}']);

        let (head, tail) = digits.split_once('.').map_or((digits, None), |(head, tail)| (head, Some(tail)));
        // A letter alone may be an initial, as in "E. coli".
        let lettered = head.len() == 1 && (tail.is_some() || label.is_some());
        let roman = label.is_some() && !head.is_empty() && head.bytes().all(|b| b"IVX".contains(&b));
        let formed = (is_count(head) || lettered || roman) && tail.is_none_or(|tail| tail.split('.').all(is_count));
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

/// Returns what may be a number at the start of `text`: its digits, capital letters and inner dots.
fn opening_digits(text: &str) -> &str {
    let end = text.bytes().take(20).take_while(|b| b.is_ascii_digit() || b.is_ascii_uppercase() || *b == b'.');
    text[..end.count()].trim_end_matches('.')
}

/// Whether one part of a number is small enough to count sections.
fn is_count(part: &str) -> bool {
    (1..=2).contains(&part.len()) && part.bytes().all(|b| b.is_ascii_digit())
}

/// Splits `text` into its words and the numbers of its cross-references, such as the `9.4` of "see Table 9.4".
///
/// A number of one part stays, as in "Chapter 11", and so does one in another work, as in "Section 7.4 of the RFC".
/// Those are names that people search for, and they do not shift.
pub fn take_references(text: &str) -> (String, String) {
    let (mut words, mut numbers, mut kept) = (String::with_capacity(text.len()), String::new(), 0);
    for (at, space) in text.match_indices([' ', '\u{a0}']) {
        let start = at + space.len();
        let digits = opening_digits(&text[start..]);
        let Some((head, tail)) = digits.split_once('.') else { continue };
        let after = &text[start + digits.len()..];
        let is_number = (is_count(head) || head.len() == 1) && tail.split('.').all(is_count);
        let goes_on = after.starts_with(|c: char| c.is_alphanumeric() || c == '-' || c == '(');
        let is_labelled = LABELS.iter().any(|label| text[..at].ends_with(label.trim_end()));
        if is_number && is_labelled && !goes_on && !after.starts_with(" of ") {
            words.push_str(&text[kept..at]);
            kept = start + digits.len();
            numbers.push_str(&text[at..kept]);
        }
    }
    words.push_str(&text[kept..]);
    (words, numbers)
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
