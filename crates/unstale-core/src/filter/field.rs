//! Finds a field by its name, as filters, sorting, grouping and the change log all do.

use serde_json::{Value, json};
use unicode_normalization::UnicodeNormalization;

use super::Facts;
use crate::Fields;

impl Facts<'_> {
    /// Returns the values of a chunk's own key or of a field. A list gives its items. Null and blank text are left out.
    pub fn values(&self, key: &str) -> Vec<Value> {
        let own = match key {
            "id" => json!(self.id.to_string()),
            "url" => json!(self.url),
            "source" => json!(self.source),
            "title" => json!(self.title),
            "heading" => json!(self.heading),
            "chunk_type" => json!(self.chunk_type.name()),
            "scraped_at" => json!(self.scraped_at),
            "last_scanned" => json!(self.last_scanned),
            "category" => json!(self.category),
            "language" => json!(self.language),
            _ => return values_at(self.fields, key),
        };
        let mut values = if key == "id" { values_at(self.fields, key) } else { Vec::new() };
        if values.is_empty() {
            flatten(&own, &mut values);
        }
        values
    }
}

/// Returns the values at a dotted path, as [`Facts::values`] does.
pub fn values_at(fields: &Fields, path: &str) -> Vec<Value> {
    let mut values = Vec::new();
    any_at(fields, path.strip_prefix("fields.").unwrap_or(path), &mut |value| {
        flatten(value, &mut values);
        false
    });
    values
}

fn flatten(value: &Value, values: &mut Vec<Value>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| flatten(item, values)),
        Value::String(text) if text.trim().is_empty() => {}
        Value::Null => {}
        _ => values.push(value.clone()),
    }
}

/// Whether a value at a dotted path passes `test`. A key may itself hold a dot, so each dot is tried as the step into an
/// object.
pub(super) fn any_at(fields: &Fields, path: &str, test: &mut dyn FnMut(&Value) -> bool) -> bool {
    let get =
        |key: &str| fields.get(key).or_else(|| fields.iter().find(|(name, _)| same_key(name, key)).map(|(_, v)| v));
    if get(path).is_some_and(&mut *test) {
        return true;
    }
    path.match_indices('.').any(|(at, _)| {
        let rest = &path[at + 1..];
        match get(&path[..at]) {
            Some(Value::Object(fields)) => any_at(fields, rest, test),
            Some(Value::Array(items)) => items.iter().filter_map(Value::as_object).any(|item| any_at(item, rest, test)),
            _ => false,
        }
    })
}

pub(super) fn is_date(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0'..=b'9', _, _, _, b'-', ..])
}

pub(super) fn folded(text: &str) -> String {
    if text.is_ascii() {
        text.trim().to_ascii_lowercase()
    } else {
        text.trim().nfkc().collect::<String>().to_lowercase()
    }
}

/// Compares keys without regard to case, spaces, `_` and `-`, so `Battery Life` equals `battery_life`.
fn same_key(a: &str, b: &str) -> bool {
    letters(a).eq(letters(b))
}

/// Returns the part of a key before its first dot, spelled so that it is equal for all keys that a filter takes alike.
pub fn field_root(key: &str) -> String {
    letters(key).take_while(|letter| *letter != '.').collect()
}

fn letters(key: &str) -> impl Iterator<Item = char> {
    key.chars().filter(|c| !matches!(c, ' ' | '_' | '-')).flat_map(char::to_lowercase)
}

/// Parses a time of day, such as `8:05` or `08:05:30`, into seconds since midnight.
pub(super) fn clock(text: &str) -> Option<u32> {
    let (hours, rest) = text.trim().split_once(':')?;
    let (minutes, seconds) = rest.split_once(':').unwrap_or((rest, "0"));
    [hours, minutes, seconds].iter().try_fold(0, |total, part| Some(total * 60 + u32::from(part.parse::<u8>().ok()?)))
}
