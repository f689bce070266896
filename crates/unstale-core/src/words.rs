//! Finds the words of a text in any script, in the one form under which they are matched.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use xxhash_rust::xxh3::xxh3_64;

/// The text in NFKC without accents or invisible joiners. Case is kept.
pub fn folded(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let mut folded = String::with_capacity(text.len());
    let mut rest = text;
    while !rest.is_empty() {
        let (ascii, tail) = rest.split_at(rest.bytes().position(|b| !b.is_ascii()).unwrap_or(rest.len()));
        let (other, tail) = tail.split_at(tail.bytes().position(|b| b.is_ascii()).unwrap_or(tail.len()));
        folded.push_str(ascii);
        // `™` and `℠` become spaces, since they would decompose to letters and join the word before them.
        let spaced = other.chars().map(|c| if matches!(c, '™' | '℠') { ' ' } else { c });
        for c in spaced.nfkd().filter(|&c| !is_optional(c)).nfc() {
            match c {
                'ß' => folded.push_str("ss"),
                'æ' | 'Æ' => folded.push_str("ae"),
                'œ' | 'Œ' => folded.push_str("oe"),
                'ø' | 'Ø' => folded.push('o'),
                'ł' | 'Ł' => folded.push('l'),
                'đ' | 'Đ' => folded.push('d'),
                'ı' => folded.push('i'),
                'ς' => folded.push('σ'),
                // A virama or tone mark is dropped, since it is no letter and would otherwise split its word.
                _ if is_combining_mark(c) && !c.is_alphabetic() => {}
                _ => folded.push(c),
            }
        }
        rest = tail;
    }
    folded.into()
}

/// Accents, Hebrew and Arabic vowel points, and soft hyphens and joiners: what people leave out when they type.
fn is_optional(c: char) -> bool {
    matches!(c, '\u{300}'..='\u{36f}' | '\u{5b0}'..='\u{5bd}' | '\u{64b}'..='\u{652}' | '\u{640}')
        || matches!(c, '\u{ad}' | '\u{200c}' | '\u{200d}' | '\u{2060}')
}

/// Whether the letter is of a script whose words spaces do not set apart: Han, kana, Hangul, Thai and its neighbours.
pub fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}')
        || matches!(c, '\u{3005}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{20000}'..='\u{3ffff}')
}

/// A hash of each word, whatever its case. Each letter of an unspaced script counts as a word.
pub fn hashes(text: &str) -> Vec<u64> {
    let text = folded(text).to_lowercase();
    let mut hashes = Vec::with_capacity(text.len() / 5);
    let mut start = 0;
    for (at, c) in text.char_indices().chain([(text.len(), ' ')]) {
        if c.is_alphanumeric() && (c.is_ascii() || !is_unspaced(c)) {
            continue;
        }
        if start < at {
            hashes.push(xxh3_64(&text.as_bytes()[start..at]));
        }
        start = at + c.len_utf8();
        if c.is_alphanumeric() {
            hashes.push(xxh3_64(&text.as_bytes()[at..start]));
        }
    }
    hashes
}

/// A hash of each run of `width` words.
pub fn shingles(words: &[u64], width: usize) -> impl Iterator<Item = u64> {
    words.windows(width.max(1)).map(|run| mix(run.iter().fold(0, |hash: u64, word| hash.rotate_left(21) ^ word)))
}

/// Spreads every bit of `x` over the result.
pub fn mix(x: u64) -> u64 {
    let product = u128::from(x ^ 0x2d35_8dcc_aa6c_78a5) * 0x9e37_79b9_7f4a_7c15;
    (product >> 64) as u64 ^ product as u64
}
