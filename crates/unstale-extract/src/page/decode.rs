//! Bytes to text, for pages, listings and records alike: in the declared encoding, or else in `chardetng`'s guess.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// How far into a page its `<meta charset>` is looked for. Browsers also heed one that comes after a long comment.
const LABEL_WINDOW: usize = 8192;
/// Detection is slow, so it reads this many bytes, from the first that is not ASCII.
pub const DETECTION_WINDOW: usize = 64 << 10;

/// The text of the bytes. Those that their encoding does not allow become U+FFFD.
pub fn decode<'a>(bytes: &'a [u8], content_type: Option<&str>) -> Cow<'a, str> {
    declared_encoding(bytes, content_type).unwrap_or_else(|| guessed_encoding(bytes)).decode_with_bom_removal(bytes).0
}

/// The encoding that a byte order mark names, or else the header, or else the markup itself.
pub fn declared_encoding(bytes: &[u8], content_type: Option<&str>) -> Option<&'static Encoding> {
    Encoding::for_bom(bytes)
        .map(|(encoding, _)| encoding)
        .or_else(|| label_after("charset", content_type?.as_bytes()))
        .or_else(|| label_in_markup(bytes))
}

/// The likeliest encoding of bytes that declare none. They may end in the middle of a character.
pub fn guessed_encoding(bytes: &[u8]) -> &'static Encoding {
    // The detector gives the same answer for valid UTF-8, but far more slowly.
    if str::from_utf8(bytes).is_ok() {
        return UTF_8;
    }
    let end = bytes.len().min(Encoding::ascii_valid_up_to(bytes) + DETECTION_WINDOW);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[..end], false);
    detector.guess(None, Utf8Detection::Allow)
}

/// Returns the encoding named by an XML declaration or a `<meta>`. Text that does not open with a tag is not searched,
/// since it may only quote such a label.
fn label_in_markup(bytes: &[u8]) -> Option<&'static Encoding> {
    match bytes.trim_ascii_start() {
        // This is how XML and HTML both recognise an XML declaration in UTF-16.
        [b'<', 0, b'?', 0, ..] => return Some(UTF_16LE),
        [0, b'<', 0, b'?', ..] => return Some(UTF_16BE),
        [b'<', ..] => {}
        _ => return None,
    }
    let start = bytes[..bytes.len().min(LABEL_WINDOW)].to_ascii_lowercase();
    let mut rest = &start[..];
    loop {
        rest = &rest[memchr::memchr(b'<', rest)?..];
        let closing: &[u8] = if rest.starts_with(b"<!--") { b"-->" } else { b">" };
        let (tag, after) = rest.split_at(memchr::memmem::find(rest, closing)?);
        let key = [("<meta", "charset"), ("<?xml", "encoding")].into_iter().find(|it| tag.starts_with(it.0.as_bytes()));
        if let Some(encoding) = key.and_then(|(_, key)| label_after(key, tag)) {
            // A label that could be read as ASCII is not in UTF-16, whatever it says.
            return Some(encoding.output_encoding());
        }
        rest = after;
    }
}

fn label_after(key: &str, text: &[u8]) -> Option<&'static Encoding> {
    let at = text.windows(key.len()).position(|window| window.eq_ignore_ascii_case(key.as_bytes()))?;
    let value = text[at + key.len()..].trim_ascii_start().strip_prefix(b"=")?;
    Encoding::for_label_no_replacement(value.split(|byte| b"\"'; /,?".contains(byte)).find(|word| !word.is_empty())?)
}
