//! Numbers as people and spreadsheets write them: `1,234.5`, `1 234,5`, `−3`, `(3)`, `3-`, `1.2E+3`.

use crate::price::amount::{self, Amount, Mark};

/// A number with more digits than a float holds exactly is an identifier, and stays text.
const MOST_DIGITS: usize = 15;

pub struct Number {
    amount: Amount,
    exponent: i32,
}

impl Number {
    pub fn is_ambiguous(&self) -> bool {
        self.exponent == 0 && self.amount.lone_separator().is_some()
    }

    /// With no `mark`, `1.299` has a fraction and `1,299` has none.
    pub fn value(&self, mark: Option<Mark>) -> Option<f64> {
        let mark = if self.exponent == 0 { mark.or(Some(Mark::Point)) } else { self.amount.lone_separator() };
        self.amount.value(mark).map(|value| amount::scaled(value, self.exponent)).filter(|value| value.is_finite())
    }
}

/// The number that opens the text, and what follows it.
pub fn leading(text: &str) -> Option<(Number, String)> {
    let chars = amount::plain(text.chars());
    let (negative, body) = match chars.as_slice() {
        ['(', body @ .., '0'..='9', ')'] => (true, &chars[1..body.len() + 2]),
        [.., '0'..='9', '-'] => (true, &chars[..chars.len() - 1]),
        ['-' | '−' | '–', body @ ..] => (true, body),
        body => (false, body),
    };
    if !matches!(body, ['1'..='9', ..] | ['0'] | ['0', '.' | ',' | ' ' | '%', ..] | ['.', '0'..='9', ..]) {
        return None;
    }
    let mut amount = Amount::at(body, 0);
    amount.negative = negative;
    let (digits, rest) = body.split_at_checked(amount.end)?;
    let whole = digits.iter().take_while(|c| c.is_ascii_digit()).count();
    // `10, 12` is a list.
    if whole > MOST_DIGITS || digits.windows(2).any(|pair| matches!(pair, ['.' | ',', ' '])) {
        return None;
    }
    let rest: String = rest.iter().collect();
    // `12E4` may be a part number, so an exponent counts only with a fraction or a sign.
    let is_scientific = whole < digits.len() || rest.contains(['+', '-']);
    match rest.strip_prefix(['e', 'E']).and_then(|power| power.parse().ok()).filter(|_| is_scientific) {
        Some(0) => {
            let plain: String = digits.iter().map(|c| if *c == ',' { '.' } else { *c }).collect();
            // Zeros are appended so that the point in `1.299E+00` cannot be read as grouping thousands.
            let padded = if whole < digits.len() { format!("{plain}0000") } else { plain };
            leading(&format!("{}{padded}", if negative { "-" } else { "" }))
        }
        Some(exponent) => Some((Number { amount, exponent }, String::new())),
        None => Some((Number { amount, exponent: 0 }, rest)),
    }
}

/// The decimal mark that a bare number shows by itself.
pub fn mark_shown(text: &str) -> Option<Mark> {
    const LONGEST: usize = 32;
    let (number, rest) = leading(Some(text).filter(|text| text.len() <= LONGEST)?)?;
    number.amount.own_mark().filter(|_| rest.is_empty() && number.value(None).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_as_people_write_them() {
        let read = |text| leading(text).filter(|(_, rest)| rest.is_empty()).and_then(|(number, _)| number.value(None));
        for (text, value) in [
            ("1,234.5", 1234.5),
            ("1\u{a0}234,5", 1234.5),
            ("−3", -3.0),
            ("(3.5)", -3.5),
            ("3-", -3.0),
            ("1.234E+3", 1234.0),
            ("1,234e0", 1.234),
            ("３０", 30.0),
            ("0", 0.0),
        ] {
            assert_eq!(read(text), Some(value), "{text}");
        }
        for text in ["007", "1.2.3", "10, 12", "12E4", "+4930123", "12345678901234567", "()", "-", "1e+999"] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
