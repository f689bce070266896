//! Splits a text to fit a server's window, and joins the vectors of its parts. No text is dropped.

/// Common words are one token, but rare ones and other languages break into pieces of about three letters.
const LETTERS_PER_TOKEN: usize = 3;
const DIGITS_PER_TOKEN: usize = 2;
/// The smallest token limit that `split` applies. Any text that is too short to halve fits within it.
pub const LEAST_ROOM: usize = 8;

/// Estimates the tokens in a text without the server's tokenizer. It errs high, as a server drops any excess.
pub fn most_tokens(text: &str) -> usize {
    let is_one_run = |a: &u8, b: &u8| {
        (a.is_ascii_alphabetic() && b.is_ascii_lowercase()) || (a.is_ascii_digit() && b.is_ascii_digit())
    };
    let tokens_of = |run: &[u8]| match run[0] {
        b' ' => 0,
        byte if byte.is_ascii_alphabetic() => run.len().div_ceil(LETTERS_PER_TOKEN),
        byte if byte.is_ascii_digit() => run.len().div_ceil(DIGITS_PER_TOKEN),
        // This is the first byte of a non-ASCII character. Only the bytes after it count, as one token each.
        0xC0.. => 0,
        _ => 1,
    };
    text.as_bytes().chunk_by(is_one_run).map(tokens_of).sum()
}

/// Halves a text until each part has at most `room` tokens. The parts are in order.
pub fn split(text: &str, room: usize) -> Vec<&str> {
    if most_tokens(text) <= room.max(LEAST_ROOM) {
        return vec![text];
    }
    halves(text).into_iter().flat_map(|half| split(half, room)).collect()
}

/// Cuts at the last space of the text's second quarter, or else in the middle.
pub fn halves(text: &str) -> [&str; 2] {
    let middle = text.floor_char_boundary(text.len() / 2);
    let space = text[..middle].rfind(char::is_whitespace).filter(|&at| at > middle / 2);
    text.split_at(space.unwrap_or(middle)).into()
}

/// The mean of the parts' vectors, weighted by the parts' lengths and scaled to unit length.
pub fn mean(mut parts: Vec<(&str, Vec<f32>)>) -> Result<Vec<f32>, String> {
    if parts.len() == 1 {
        return Ok(parts.remove(0).1);
    }
    let mut sum = Vec::new();
    for (part, vector) in parts {
        sum.resize(vector.len(), 0.0);
        sum.iter_mut().zip(vector).for_each(|(sum, x)| *sum += x * part.len() as f32);
    }
    super::unit(sum, None)
}
