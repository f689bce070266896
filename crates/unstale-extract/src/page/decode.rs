//! Bytes to text. Labels are believed only where the bytes bear them out.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, ISO_2022_JP, REPLACEMENT, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252, X_USER_DEFINED};

/// Browsers look at 1,024 bytes, and start again if they meet a later label.
const LABEL_WINDOW: usize = 8192;
/// Detection is slow, and is settled well within this.
const DETECTION_WINDOW: usize = 64 << 10;

/// A byte order mark decides. Then valid UTF-8 is UTF-8 whatever its label, then come the header, the page's own
/// label, and detection.
pub fn decode<'a>(bytes: &'a [u8], content_type: Option<&str>) -> Cow<'a, str> {
    if let Some((encoding, mark)) = Encoding::for_bom(bytes).or_else(|| Some((unmarked_utf16(bytes)?, 0))) {
        return encoding.decode_without_bom_handling(&bytes[mark..]).0;
    }
    let labels = || [content_type.and_then(|header| label_after("charset", header.as_bytes())), own_label(bytes)];
    if let Some(text) = UTF_8.decode_without_bom_handling_and_without_replacement(bytes) {
        let is_escaped = memchr::memchr(0x1b, bytes).is_some() && labels().contains(&Some(ISO_2022_JP));
        return if is_escaped { ISO_2022_JP.decode_without_bom_handling(bytes).0 } else { text };
    }
    if is_damaged_utf8(bytes) {
        return String::from_utf8_lossy(bytes);
    }
    let mut labels = labels();
    // Servers send Latin-1 by default, so a page that says otherwise knows better.
    if labels[0] == Some(WINDOWS_1252) {
        labels.reverse();
    }
    let usable = labels.into_iter().flatten().filter(|label| ![UTF_8, REPLACEMENT, X_USER_DEFINED].contains(label));
    let mut readings = usable.filter(|label| label.is_ascii_compatible());
    let clean = readings.find_map(|label| label.decode_without_bom_handling_and_without_replacement(bytes));
    clean.unwrap_or_else(|| detected(bytes).decode_without_bom_handling(bytes).0)
}

/// Markup and Latin text in UTF-16 have a zero in every other byte.
pub(super) fn unmarked_utf16(bytes: &[u8]) -> Option<&'static Encoding> {
    let start = &bytes[..bytes.len().min(512)];
    let zeros = |offset: usize| start.iter().skip(offset).step_by(2).filter(|&&byte| byte == 0).count();
    match (zeros(0), zeros(1)) {
        (even, odd) if odd > start.len() / 6 && even <= odd / 16 => Some(UTF_16LE),
        (even, odd) if even > start.len() / 6 && odd <= even / 16 => Some(UTF_16BE),
        _ => None,
    }
}

/// Legacy text seldom forms UTF-8 sequences by chance, so many good ones outweigh a stray byte.
fn is_damaged_utf8(bytes: &[u8]) -> bool {
    let (mut good, mut bad) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        good += chunk.valid().bytes().filter(|&byte| byte >= 0xc0).count();
        bad += usize::from(!chunk.invalid().is_empty());
    }
    good >= 3 * bad
}

fn own_label(bytes: &[u8]) -> Option<&'static Encoding> {
    let start = bytes[..bytes.len().min(LABEL_WINDOW)].to_ascii_lowercase();
    start.split(|&byte| byte == b'<').find_map(|tag| {
        let tag = tag.split(|&byte| byte == b'>').next()?;
        match tag {
            [b'm', b'e', b't', b'a', ..] => label_after("charset", tag),
            [b'?', b'x', b'm', b'l', ..] => label_after("encoding", tag),
            _ => None,
        }
    })
}

fn label_after(key: &str, text: &[u8]) -> Option<&'static Encoding> {
    let at = text.windows(key.len()).position(|window| window.eq_ignore_ascii_case(key.as_bytes()))?;
    let value = text[at + key.len()..].trim_ascii_start().strip_prefix(b"=")?;
    Encoding::for_label(value.split(|byte| b"\"'; /,".contains(byte)).find(|word| !word.is_empty())?)
}

fn detected(bytes: &[u8]) -> &'static Encoding {
    let rest = &bytes[Encoding::ascii_valid_up_to(bytes).saturating_sub(16)..];
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&rest[..rest.len().min(DETECTION_WINDOW)], rest.len() <= DETECTION_WINDOW);
    detector.guess(None, Utf8Detection::Deny)
}
