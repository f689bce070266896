//! Conditions such as `price<100`, over a chunk's own keys and its fields, and the order and groups that fields give.
//!
//! Text is compared without regard to case. A list matches when any item does. `!=` and `not in` are exactly the
//! opposites of `=` and `in`, so only they match a chunk which lacks the field.

mod comparison;
mod field;
mod order;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use uuid::Uuid;

use self::comparison::{Comparison, Op};
pub use self::field::{field_root, values_at};
pub use self::order::{Sort, SortKey, group_of};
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

/// The operators. Longer spellings come first, so that `<=` is not read as `<`.
const OPS: [(&str, Op); 8] = [
    ("!=", Op::Equal),
    ("^=", Op::StartsWith),
    ("<=", Op::AtMost),
    (">=", Op::AtLeast),
    ("==", Op::Equal),
    ("=", Op::Equal),
    ("<", Op::Less),
    (">", Op::Greater),
];
/// Each item of a list is compared with each chunk that a search looks at.
const MOST_ITEMS: usize = 1000;

#[derive(Clone, Debug, PartialEq)]
pub struct Filter {
    key: String,
    test: Test,
}

#[derive(Clone, Debug, PartialEq)]
enum Test {
    Any(Vec<Comparison>),
    NoneOf(Vec<Comparison>),
    /// The chunk has the field, and its group is not one of these.
    OtherGroup(BTreeSet<String>),
}

impl Filter {
    pub fn parse(text: &str, now: Time) -> Result<Filter, String> {
        // A field's name may hold the word "in", and a list's item may hold an operator. What could be either is a
        // comparison, unless its name would have a character that is more at home in a list.
        let is_name = |filter: &Filter| !filter.key.contains([',', '/', ':', '?', '"', '\'']);
        let parsed = match (Self::comparison(text, now), Self::list(text, now)) {
            (Ok(filter), Some(_)) if is_name(&filter) => Ok(filter),
            (_, Some(list)) => list,
            (comparison, None) => comparison,
        };
        parsed.map_err(|cause| {
            format!("the filter `{text}` {cause}; write it as price<100, source in docs,blog or published>2026-01-01")
        })
    }

    /// Returns a filter for the chunks that have the field, with a [`group_of`] that is not among `seen`.
    pub fn outside_groups(key: &str, seen: BTreeSet<String>) -> Self {
        Self { key: key.into(), test: Test::OtherGroup(seen) }
    }

    fn comparison(text: &str, now: Time) -> Result<Self, String> {
        let at = text.find(['=', '!', '<', '>']).unwrap_or(text.len());
        let (key, rest) = text.split_at(text[..at].strip_suffix('^').map_or(at, str::len));
        let (op, value) = OPS
            .iter()
            .find_map(|(spelling, op)| Some((*op, rest.strip_prefix(spelling)?.trim())))
            .ok_or("has none of =, !=, <, <=, >, >=, ^= and in")?;
        if value.starts_with(['=', '<', '>']) {
            return Err("has an operator other than =, !=, <, <=, >, >= and ^=".into());
        }
        let values = if value.is_empty() { Vec::new() } else { vec![unquoted(value)] };
        Self::of_values(key, op, &values, rest.starts_with('!'), now)
    }

    /// Returns `None` if the word `in` does not stand before any operator.
    fn list(text: &str, now: Time) -> Option<Result<Self, String>> {
        let lower = text.to_ascii_lowercase();
        let at = lower.find(" in ").filter(|at| !text[..*at].contains(['=', '!', '<', '>']))?;
        let negated = lower[..at].trim_end().strip_suffix(" not");
        let key = &text[..negated.map_or(at, str::len)];
        Some(Self::of_values(key, Op::Equal, &items(&text[at + " in ".len()..]), negated.is_some(), now))
    }

    fn of_values(key: &str, op: Op, values: &[&str], is_negated: bool, now: Time) -> Result<Self, String> {
        let key = key.trim();
        if key.is_empty() {
            return Err("names no field".into());
        } else if values.is_empty() {
            return Err("has no value after its operator".into());
        } else if values.len() > MOST_ITEMS {
            return Err(format!("lists more than {MOST_ITEMS} values"));
        }
        let comparisons = values.iter().map(|value| Comparison::new(key, op, value, now)).collect::<Result<_, _>>()?;
        Ok(Self { key: key.into(), test: if is_negated { Test::NoneOf(comparisons) } else { Test::Any(comparisons) } })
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
        match &self.test {
            Test::Any(comparisons) | Test::NoneOf(comparisons) => comparisons.iter().any(|one| one.drifts),
            Test::OtherGroup(_) => false,
        }
    }

    pub fn matches(&self, facts: &Facts) -> bool {
        match &self.test {
            Test::Any(comparisons) => comparisons.iter().any(|one| one.matches(&self.key, facts)),
            Test::NoneOf(comparisons) => !comparisons.iter().any(|one| one.matches(&self.key, facts)),
            Test::OtherGroup(seen) => group_of(&self.key, facts).is_some_and(|group| !seen.contains(&group)),
        }
    }
}

/// Whether the chunks of one page can differ in this key.
pub fn varies_within_a_page(key: &str) -> bool {
    matches!(key, "id" | "heading" | "chunk_type")
}

fn unquoted(value: &str) -> &str {
    ['"', '\''].iter().find_map(|quote| value.strip_prefix(*quote)?.strip_suffix(*quote)).unwrap_or(value)
}

/// Splits a list at its commas, but for those within an item in quotes. The list may stand in brackets.
fn items(list: &str) -> Vec<&str> {
    let list = list.trim();
    let inside = |(open, close): (char, char)| {
        list.strip_prefix(open)?.strip_suffix(close).filter(|inside: &&str| !inside.contains(close))
    };
    let mut rest = [('(', ')'), ('[', ']')].into_iter().find_map(inside).unwrap_or(list).trim_start();
    let mut items = Vec::new();
    while !rest.is_empty() && items.len() <= MOST_ITEMS {
        let closing = |quote: char| Some(rest.strip_prefix(quote)?.find(quote)? + 1);
        let quoted = ['"', '\''].into_iter().find_map(closing).unwrap_or(0);
        let end = rest[quoted..].find(',').map_or(rest.len(), |comma| quoted + comma);
        let item = rest[..end].trim_end();
        if !item.is_empty() {
            items.push(unquoted(item));
        }
        rest = rest.get(end + 1..).unwrap_or("").trim_start();
    }
    items
}
