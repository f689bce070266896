//! Character references, as browsers read them.

use std::borrow::Cow;

use html5ever::data::{C1_REPLACEMENTS, NAMED_ENTITIES};

/// The length of the longest entity name, `CounterClockwiseContourIntegral;`.
const LONGEST_NAME: usize = 32;

pub fn unescape(text: &str) -> Cow<'_, str> {
    replace(text, false)
}

/// In an attribute, `?a=1&copy=2` keeps its `&copy`.
pub(super) fn replace(text: &str, in_attribute: bool) -> Cow<'_, str> {
    let (mut out, mut copied) = (String::new(), 0);
    for at in memchr::memchr_iter(b'&', text.as_bytes()) {
        let rest = &text[at + 1..];
        let found = if rest.starts_with('#') { numeric(rest) } else { named(rest, in_attribute) };
        if let Some((length, first, second)) = found {
            out.push_str(&text[copied..at]);
            out.extend([first].into_iter().chain(second));
            copied = at + 1 + length;
        }
    }
    if copied == 0 { text.into() } else { (out + &text[copied..]).into() }
}

type Reference = (usize, char, Option<char>);

fn numeric(text: &str) -> Option<Reference> {
    let (start, radix) = if text[1..].starts_with(['x', 'X']) { (2, 16) } else { (1, 10) };
    let end = start + text[start..].chars().take_while(|c| c.is_digit(radix)).count();
    let c = match u32::from_str_radix(&text[start..end], radix) {
        _ if end == start => return None,
        Ok(code @ 0x80..=0x9f) => C1_REPLACEMENTS[code as usize - 0x80].or(char::from_u32(code)),
        Ok(code @ 1..) => char::from_u32(code),
        _ => None,
    };
    Some((end + usize::from(text[end..].starts_with(';')), c.unwrap_or(char::REPLACEMENT_CHARACTER), None))
}

fn named(text: &str, in_attribute: bool) -> Option<Reference> {
    let letters = text.bytes().take(LONGEST_NAME).take_while(u8::is_ascii_alphanumeric).count();
    let longest = letters + usize::from(text[letters..].starts_with(';'));
    // The table also lists every prefix of a name, as zero.
    let known = |length: usize| Some((length, *NAMED_ENTITIES.get(&text[..length]).filter(|codes| codes.0 != 0)?));
    let (length, (first, second)) = (2..=longest).rev().find_map(known)?;
    let continues = text[length..].starts_with(|c: char| c == '=' || c.is_ascii_alphanumeric());
    if in_attribute && continues && !text[..length].ends_with(';') {
        return None;
    }
    Some((length, char::from_u32(first)?, char::from_u32(second).filter(|&c| c != '\0')))
}
