//! Conditions such as `price<100`, over a chunk's own keys and its fields.
//!
//! Text is compared without regard to case. A list matches when any item does. `!=` is exactly the opposite of `=`, so
//! it is the only operator that matches a chunk which lacks the field.

use std::cmp::Ordering;

use serde_json::Value;
use unicode_normalization::UnicodeNormalization;
use uuid::Uuid;

use crate::time::DAY;
use crate::{ChunkType, Fields, Time};

/// All that a filter can ask about one chunk.
#[derive(Clone, Copy, Debug)]
pub struct Facts<'a> {
    pub id: Uuid,
    pub url: &'a str,
    pub source: &'a str,
    pub title: &'a str,
    pub heading: &'a str,
    pub chunk_type: ChunkType,
    pub scraped_at: Time,
    pub last_scanned: Time,
    pub category: Option<&'a str>,
    pub language: Option<&'a str>,
    pub fields: &'a Fields,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Op {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

/// The operators. Longer spellings come first, so that `<=` is not read as `<`.
const OPS: [(&str, Op); 7] = [
    ("!=", Op::NotEqual),
    ("<=", Op::AtMost),
    (">=", Op::AtLeast),
    ("==", Op::Equal),
    ("=", Op::Equal),
    ("<", Op::Less),
    (">", Op::Greater),
];

#[derive(Clone, Debug, PartialEq)]
pub struct Filter {
    key: String,
    op: Op,
    /// The filter's value as text. `number` and `time` hold its other readings, and the field's type decides which is
    /// used.
    text: String,
    number: Option<f64>,
    /// The first and last instant that the value covers. They differ for a date, which `=` and `<=` take as the whole
    /// day.
    time: Option<(Time, Time)>,
    /// True if the value is a time relative to now, such as `6h`.
    drifts: bool,
}

impl Filter {
    pub fn parse(text: &str, now: Time) -> Result<Filter, String> {
        let wrong = |cause: &str| {
            format!("the filter `{text}` {cause}; write it as price<100, language=en or published>2026-01-01")
        };
        let (key, rest) = text.split_at(text.find(['=', '!', '<', '>']).unwrap_or(text.len()));
        let (op, value) = OPS
            .iter()
            .find_map(|(spelling, op)| Some((*op, rest.strip_prefix(spelling)?.trim())))
            .ok_or_else(|| wrong("has none of =, !=, <, <=, > and >="))?;
        let key = key.trim();
        if key.is_empty() {
            return Err(wrong("names no field"));
        }
        if value.starts_with(['=', '<', '>']) {
            return Err(wrong("has an operator other than =, !=, <, <=, > and >="));
        }
        if value.is_empty() {
            return Err(wrong("has no value after its operator"));
        }
        let value =
            ['"', '\''].iter().find_map(|quote| value.strip_prefix(*quote)?.strip_suffix(*quote)).unwrap_or(value);
        let number = value.parse().ok().filter(|number: &f64| number.is_finite());
        let time = Time::parse_relative(value, now).ok().filter(|_| number.is_none()).map(|start| {
            let is_day = start.0 % DAY.as_millis() as i64 == 0 && !value.contains(':');
            (start, if is_day { Time((start + DAY).0 - 1) } else { start })
        });
        let drifts = time.is_some_and(|(start, _)| Time::parse_relative(value, Time(now.0 - 1)) != Ok(start));
        let filter = Filter { key: key.into(), op, text: folded(value), number, time, drifts };
        let ordered = !matches!(op, Op::Equal | Op::NotEqual);
        let is_clock = value.contains(':') && value.chars().all(|c| c.is_ascii_digit() || c == ':');
        match key {
            "scraped_at" | "last_scanned" if time.is_none() => {
                Err(wrong("needs a time, such as 2026-08-01, yesterday or 6h"))
            }
            "price" | "fields.price" if number.is_none() => Err(wrong("needs a plain number")),
            _ if ordered && number.is_none() && time.is_none() && !is_clock => Err(wrong("needs a number or a time")),
            _ => Ok(filter),
        }
    }

    /// The field as it was typed.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// Whether the filter is on a key, such as `url` or `source`, that is taken to stay the same when a page's text
    /// changes.
    pub fn is_lasting(&self) -> bool {
        matches!(&*self.key, "source" | "url" | "category" | "language" | "chunk_type")
    }

    /// Whether the filter is on `last_scanned`, so that even a check which finds no change can alter what matches.
    pub fn reads_last_scan(&self) -> bool {
        self.key == "last_scanned"
    }

    /// Whether the value is a time relative to now, so that parsing the same text later would give another filter.
    pub fn drifts(&self) -> bool {
        self.drifts
    }

    pub fn matches(&self, facts: &Facts) -> bool {
        let found = match self.key.as_str() {
            "id" => self.fits_text(&facts.id.to_string()) || self.fits_path(facts.fields, "id"),
            "url" => self.fits_text(facts.url),
            "source" => self.fits_text(facts.source),
            "title" => self.fits_text(facts.title),
            "heading" => self.fits_levels(facts.heading),
            "chunk_type" => self.fits_text(facts.chunk_type.name()),
            "scraped_at" => self.fits_time(facts.scraped_at),
            "last_scanned" => self.fits_time(facts.last_scanned),
            "category" => facts.category.is_some_and(|category| self.fits_levels(category)),
            "language" => facts
                .language
                .is_some_and(|tag| self.fits_text(tag) || tag.split('-').take(1).any(|t| self.fits_text(t))),
            key => self.fits_path(facts.fields, key.strip_prefix("fields.").unwrap_or(key)),
        };
        found != (self.op == Op::NotEqual)
    }

    /// Whether the operator accepts this ordering of the field against the filter's value. `!=` is treated as `=` here,
    /// and `matches` negates the result.
    fn fits(&self, ordering: Ordering) -> bool {
        match self.op {
            Op::Equal | Op::NotEqual => ordering.is_eq(),
            Op::Less => ordering.is_lt(),
            Op::AtMost => ordering.is_le(),
            Op::Greater => ordering.is_gt(),
            Op::AtLeast => ordering.is_ge(),
        }
    }

    fn is_equality(&self) -> bool {
        matches!(self.op, Op::Equal | Op::NotEqual)
    }

    /// Whether the field at a dotted path matches. A key may itself hold a dot, so each dot is tried as the step into
    /// an object.
    fn fits_path(&self, fields: &Fields, path: &str) -> bool {
        let get =
            |key: &str| fields.get(key).or_else(|| fields.iter().find(|(name, _)| same_key(name, key)).map(|(_, v)| v));
        let inside = |value: &Value, path| match value {
            Value::Object(fields) => self.fits_path(fields, path),
            Value::Array(items) => items.iter().filter_map(Value::as_object).any(|fields| self.fits_path(fields, path)),
            _ => false,
        };
        get(path).is_some_and(|value| self.fits_value(value))
            || path
                .match_indices('.')
                .any(|(at, _)| get(&path[..at]).is_some_and(|value| inside(value, &path[at + 1..])))
    }

    fn fits_value(&self, value: &Value) -> bool {
        match value {
            Value::String(text) => self.fits_text(text),
            // Whole numbers are compared as integers, since long identifiers differ in digits that a float drops.
            Value::Number(number) => match (number.as_i128(), self.text.parse::<i128>()) {
                (Some(whole), Ok(wanted)) => self.fits(whole.cmp(&wanted)),
                _ => number.as_f64().is_some_and(|number| self.fits_number(number)),
            },
            Value::Bool(yes) => {
                self.is_equality() && if *yes { ["true", "yes"] } else { ["false", "no"] }.contains(&self.text.as_str())
            }
            Value::Array(items) => items.iter().any(|item| self.fits_value(item)),
            Value::Null | Value::Object(_) => false,
        }
    }

    fn fits_number(&self, number: f64) -> bool {
        self.number.and_then(|wanted| number.partial_cmp(&wanted)).is_some_and(|ordering| self.fits(ordering))
    }

    fn fits_time(&self, time: Time) -> bool {
        self.time.is_some_and(|(first, last)| match self.op {
            Op::Equal | Op::NotEqual => (first..=last).contains(&time),
            Op::AtMost => time <= last,
            _ => self.fits(time.cmp(&first)),
        })
    }

    fn fits_text(&self, text: &str) -> bool {
        let is_date = matches!(text.as_bytes(), [b'0'..=b'9', _, _, _, b'-', ..]);
        if let Some(time) = self.time.filter(|_| is_date).and_then(|_| text.parse().ok()) {
            return self.fits_time(time);
        }
        if self.is_equality() {
            return if text.is_ascii() {
                text.trim().eq_ignore_ascii_case(&self.text)
            } else {
                folded(text) == self.text
            };
        }
        match (self.number, clock(text), clock(&self.text)) {
            (Some(_), ..) if is_date => {
                text.get(..4).and_then(|year| year.parse().ok()).is_some_and(|y| self.fits_number(y))
            }
            (Some(_), ..) => text.trim().parse().is_ok_and(|number| self.fits_number(number)),
            (_, Some(time), Some(wanted)) => self.fits(time.cmp(&wanted)),
            _ => false,
        }
    }

    /// Whether the value matches one level, or several consecutive levels, of a path such as `Audio > Earbuds`.
    fn fits_levels(&self, path: &str) -> bool {
        fn levels(path: &str) -> Vec<&str> {
            path.split(['>', '›', '»', '|', '/']).map(str::trim).collect()
        }
        if !self.is_equality() {
            return self.fits_text(path);
        }
        let (path, wanted) = (folded(path), levels(&self.text));
        levels(&path).windows(wanted.len()).any(|run| run == wanted)
    }
}

fn folded(text: &str) -> String {
    if text.is_ascii() {
        text.trim().to_ascii_lowercase()
    } else {
        text.trim().nfkc().collect::<String>().to_lowercase()
    }
}

/// Compares keys without regard to case, spaces, `_` and `-`, so `Battery Life` equals `battery_life`.
fn same_key(a: &str, b: &str) -> bool {
    fn letters(key: &str) -> impl Iterator<Item = char> {
        key.chars().filter(|c| !matches!(c, ' ' | '_' | '-')).flat_map(char::to_lowercase)
    }
    letters(a).eq(letters(b))
}

/// Parses a time of day, such as `8:05` or `08:05:30`, into seconds since midnight.
fn clock(text: &str) -> Option<u32> {
    let (hours, rest) = text.trim().split_once(':')?;
    let (minutes, seconds) = rest.split_once(':').unwrap_or((rest, "0"));
    [hours, minutes, seconds].iter().try_fold(0, |total, part| Some(total * 60 + u32::from(part.parse::<u8>().ok()?)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn now() -> Time {
        "2026-08-02T12:00:00Z".parse().unwrap()
    }

    fn holds(text: &str) -> bool {
        let fields = json!({"price": 79.99, "brand": "Müller", "sku": "007", "tags": ["red", "Sale"], "in_stock": true,
            "published": "2026-03-04T10:00:00Z", "departs": "8:05", "order": 9007199254740993u64, "offers": [{"price": 5}],
            "specs": {"battery_hours": 30, "bluetooth": "5.4", "v1.2": 3}});
        let facts = Facts {
            id: Uuid::nil(),
            url: "https://a.example/p?x=1",
            source: "shop",
            title: "Earbuds",
            heading: "Care > Cleaning",
            chunk_type: ChunkType::Specs,
            scraped_at: "2026-08-01T06:00:00Z".parse().unwrap(),
            last_scanned: now(),
            category: Some("Electronics > Audio > Earbuds"),
            language: Some("en-GB"),
            fields: fields.as_object().unwrap(),
        };
        Filter::parse(text, now()).unwrap().matches(&facts)
    }

    #[test]
    fn a_filter_holds_or_not_by_the_type_of_its_field() {
        for (yes, no) in [
            ("price<100", "price<79.99"),
            ("fields.price >= 79.99", "price!=79.99"),
            ("brand=MÜLLER", "brand=Mül"),
            ("sku=007", "sku=7"),
            ("tags=sale", "tags!=red"),
            ("in_stock=true", "in_stock=no"),
            ("specs.battery_hours>=20", "specs.weight>=0"),
            ("specs.Battery Hours=30.0", "specs=30"),
            ("specs.bluetooth>5", "specs.bluetooth>10"),
            ("specs.v1.2=3", "specs.v1.3=3"),
            ("offers.price<6", "offers.price>6"),
            ("order=9007199254740993", "order=9007199254740992"),
            ("colour!=red", "colour=red"),
            ("published>2026-01-01", "published>30d"),
            ("published=2026-03-04", "published<2026-03-04"),
            ("published<=2026-03-04", "published>2026"),
            ("departs<10:00", "departs>08:05"),
            ("scraped_at>2026-08-01", "scraped_at>today"),
            ("last_scanned>yesterday", "last_scanned<1h"),
            ("category=earbuds", "category=Ear"),
            ("category='Audio > Earbuds'", "category=Electronics>Earbuds"),
            ("heading=Care", "category!=Audio"),
            ("language=en", "language=de"),
            ("url=https://a.example/p?x=1", "source!=shop"),
            ("chunk_type=specs", "title=Ear"),
        ] {
            assert!(holds(yes), "{yes}");
            assert!(!holds(no), "{no}");
        }
    }

    #[test]
    fn only_a_time_that_is_counted_back_from_now_drifts() {
        for (text, drifts) in [("published>30d", true), ("published>today", false), ("price<30", false)] {
            assert_eq!(Filter::parse(text, now()).unwrap().drifts(), drifts, "{text}");
        }
    }

    #[test]
    fn a_filter_that_cannot_be_meant_is_refused() {
        for text in
            ["", "price", "<5", "price<", "price<<", "price=>5", "price<$5", "price!5", "brand>Acme", "scraped_at>soon"]
        {
            assert!(Filter::parse(text, now()).unwrap_err().contains(text), "{text}");
        }
    }
}
