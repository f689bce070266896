//! Finds the numbers in a text, in any script and with any grouping, and says when one has two readings.

/// The character between a number's whole part and its fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    Point,
    Comma,
}

impl Mark {
    pub fn of_locale(locale: &str) -> Option<Self> {
        const COMMA: &str = "af az be bg bs ca cs da de el es et eu fi fr gl hr hu hy id is it ka kk lt lv mk nb nl nn no \
                             pl pt ro ru sk sl sq sr sv tr uk uz vi";
        const POINT: &str =
            "am ar bn cy en fa fil ga gu he hi ja km kn ko ml mr ms mt my ne pa si sw ta te th tl ur zh";
        let (language, region) = locale_parts(locale);
        match (language.as_str(), region.as_str()) {
            ("de" | "it", "CH" | "LI")
            | ("es", "MX" | "US" | "PE" | "PR" | "DO" | "GT" | "HN" | "NI" | "PA" | "SV") => Some(Self::Point),
            _ if COMMA.split(' ').any(|code| code == language) => Some(Self::Comma),
            _ => POINT.split(' ').any(|code| code == language).then_some(Self::Point),
        }
    }

    pub fn other(self) -> Self {
        if self == Self::Point { Self::Comma } else { Self::Point }
    }

    fn of(separator: char) -> Option<Self> {
        match separator {
            '.' => Some(Self::Point),
            ',' => Some(Self::Comma),
            _ => None,
        }
    }
}

/// The language and the region (or nothing) of `de`, `en-US`, `zh-Hant-TW` or `pt_BR.UTF-8`.
pub(crate) fn locale_parts(locale: &str) -> (String, String) {
    let mut parts = locale.trim().split(['-', '_', '.']);
    let language = parts.next().unwrap_or("").to_ascii_lowercase();
    (language, parts.find(|part| part.len() == 2).unwrap_or("").to_ascii_uppercase())
}

/// Runs of digits and the separators between them, at `start..end` of a text's characters.
#[derive(Debug)]
pub(crate) struct Amount {
    pub start: usize,
    pub end: usize,
    pub negative: bool,
    /// One more than `separators`. The first is empty in `.75`.
    groups: Vec<String>,
    separators: Vec<char>,
}

impl Amount {
    /// Reads the number that starts at `start`, on a digit or on the point of `.75`.
    pub fn at(chars: &[char], start: usize) -> Self {
        let run = |from: usize| chars.iter().skip(from).take_while(|c| c.is_ascii_digit()).collect::<String>();
        let first = run(start);
        let mut amount =
            Self { start, end: start + first.len(), negative: false, groups: vec![first], separators: vec![] };
        while let Some(&separator) = chars.get(amount.end) {
            let spaced = Mark::of(separator).is_some() && chars.get(amount.end + 1) == Some(&' ');
            let from = amount.end + 1 + usize::from(spaced);
            let group = run(from);
            let rest = chars.get(from + group.len()..).unwrap_or_default();
            let goes_on = matches!(rest, ['.' | ',', '0'..='9', ..] | ['%', ..] | [' ', '%', ..]);
            let joins = match separator {
                // Cents that a page sets in an element of their own: `119. 95`.
                _ if spaced => group.len() == 2 && !goes_on && !amount.has_cents(),
                '.' | ',' => !group.is_empty(),
                ' ' | '\'' => {
                    group.len() == 3 && amount.groups[0].len() <= 3 && amount.separators.iter().all(|s| *s == separator)
                }
                _ => false,
            };
            if !joins {
                break;
            }
            amount.end = from + group.len();
            amount.separators.push(separator);
            amount.groups.push(group);
        }
        amount
    }

    /// Returns the separator of an ambiguous number such as `1.299`, where it may group thousands or start a fraction.
    pub fn lone_separator(&self) -> Option<Mark> {
        match (self.groups.as_slice(), self.separators.as_slice()) {
            ([whole, rest], [separator])
                if (1..=3).contains(&whole.len()) && !whole.starts_with('0') && rest.len() == 3 =>
            {
                Mark::of(*separator)
            }
            _ => None,
        }
    }

    /// The decimal mark that the number itself shows.
    pub fn own_mark(&self) -> Option<Mark> {
        let (last, earlier) = self.separators.split_last()?;
        let mark = Mark::of(*last).filter(|_| self.lone_separator().is_none())?;
        let only_groups = earlier.contains(last) && self.groups.last().is_some_and(|group| group.len() == 3);
        Some(if only_groups { mark.other() } else { mark })
    }

    /// Returns the number's value. `mark` is the decimal mark for an ambiguous number such as `1.299`, and without it
    /// the separator groups thousands. Returns `None` for an invalid grouping, such as `1.2.3`.
    pub fn value(&self, mark: Option<Mark>) -> Option<f64> {
        let mark = if self.lone_separator().is_some() { mark } else { self.own_mark() };
        let has_fraction = mark.is_some() && self.separators.last().and_then(|s| Mark::of(*s)) == mark;
        let (whole, fraction) = self.groups.split_at(self.groups.len() - usize::from(has_fraction));
        let grouped = match whole {
            // Indian grouping has pairs before the last three digits.
            [_, middle @ .., last] => last.len() == 3 && middle.iter().all(|group| matches!(group.len(), 2 | 3)),
            _ => true,
        };
        let sign = if self.negative { "-" } else { "" };
        let digits = format!("{sign}0{}.{}0", whole.concat(), fraction.concat());
        digits.parse().ok().filter(|value: &f64| grouped && value.is_finite())
    }

    pub fn is_zero(&self) -> bool {
        self.groups.iter().all(|group| group.bytes().all(|digit| digit == b'0'))
    }

    /// Whether it has a decimal mark or groups of digits.
    pub fn has_separators(&self) -> bool {
        !self.separators.is_empty()
    }

    pub fn has_cents(&self) -> bool {
        self.separators.last().is_some_and(|s| Mark::of(*s).is_some())
            && self.groups.last().is_some_and(|g| g.len() < 3)
    }

    /// Joins the cents of `17€45`, given the text after the amount and after the sign.
    pub fn take_cents(&mut self, after: &str, after_sign: &str) {
        let cents: String = after_sign.chars().take_while(char::is_ascii_digit).collect();
        let goes_on = matches!(after_sign.as_bytes(), [_, _, b'.' | b',', b'0'..=b'9', ..]);
        if after.starts_with('€') && cents.len() == 2 && !goes_on && !self.has_cents() {
            self.separators.push(',');
            self.groups.push(cents);
        }
    }
}

pub(crate) fn all(chars: &[char]) -> Vec<Amount> {
    let mut amounts = Vec::new();
    let mut at = 0;
    while at < chars.len() {
        // The point of `Rs.75` ends a word, and that of `$.75` starts a fraction.
        let after_word = at > 0 && (chars[at - 1].is_alphanumeric() || chars[at - 1] == '/');
        let bare_fraction = !after_word && matches!(chars[at..], ['.', '0'..='9', ..]);
        let amount = (chars[at].is_ascii_digit() || bare_fraction).then(|| Amount::at(chars, at));
        match amount.filter(|amount| !bare_fraction || amount.separators.len() == 1) {
            // `#DIV/0!` is a spreadsheet's error, not a zero.
            Some(amount) if chars[..at].ends_with(&['V', '/']) => at = amount.end,
            Some(amount) => {
                at = amount.end;
                amounts.push(amount);
            }
            None => at += 1,
        }
    }
    amounts
}

/// `value` times a power of ten, with no error of binary arithmetic: 1.1 and 2 give 110.
pub(crate) fn scaled(value: f64, exponent: i32) -> f64 {
    if exponent == 0 { value } else { format!("{value}e{exponent}").parse().unwrap_or(value) }
}

/// The text with ASCII digits, single spaces, and one kind of apostrophe. Raised cents become a fraction.
pub(crate) fn plain(text: impl Iterator<Item = char>) -> Vec<char> {
    const ZEROS: [u32; 7] = [0x660, 0x6f0, 0x966, 0x9e6, 0xe50, 0x1040, 0x17e0];
    const RAISED: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];
    let digit = |value: u32| char::from_digit(value, 10);
    let raised = |c: char| RAISED.iter().position(|r| *r == c).and_then(|value| digit(value as u32));
    let mut chars: Vec<char> = Vec::new();
    let mut text = text.peekable();
    while let Some(c) = text.next() {
        match c {
            _ if c.is_whitespace() => chars.extend((chars.last() != Some(&' ')).then_some(' ')),
            _ if c.is_ascii() => chars.push(c),
            '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{61c}' | '\u{feff}' => {}
            '！'..='～' => chars.extend(char::from_u32(c as u32 - 0xfee0)),
            '’' | '‘' | '´' | 'ʼ' => chars.push('\''),
            '٫' => chars.push('.'),
            '٬' | '،' => chars.push(','),
            _ => match (raised(c), text.peek().and_then(|next| raised(*next)), chars.last()) {
                (Some(tens), Some(ones), Some(last @ ('0'..='9' | '.' | ','))) => {
                    let point = last.is_ascii_digit().then_some('.');
                    chars.extend(point.into_iter().chain([tens, ones]));
                    text.next();
                }
                _ => chars.push(ZEROS.iter().find_map(|zero| digit((c as u32).checked_sub(*zero)?)).unwrap_or(c)),
            },
        }
    }
    chars
}
