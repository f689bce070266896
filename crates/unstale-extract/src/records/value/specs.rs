//! Gathers a record's specs into one object, from whatever shape they came in.

use serde_json::Value;

use super::text;
use crate::records::{Normaliser, Object, columns};

/// A longer name before a colon is the start of a sentence.
const LONGEST_NAME: usize = 40;

/// Removes the specs from the columns. Returns the pairs of name and value, and any text that is not such a pair.
pub fn take(columns: &mut Object, normaliser: &Normaliser) -> (Object, String) {
    let given = normaliser.take(columns, columns::SPECS, |value| Some(value.clone()));
    let (mut specs, mut prose) = (Object::new(), Vec::new());
    if let Some(given) = given {
        gather(given, &mut specs, &mut prose);
    }
    // A flat file spells them `specs.weight`, or `specs_weight`.
    let inner = |name: &str| name.strip_prefix("specs")?.strip_prefix(['.', '_']).map(String::from);
    let flat: Vec<_> = columns.keys().filter_map(|name| Some((name.clone(), inner(name)?))).collect();
    for (column, name) in flat {
        columns::insert_apart(&mut specs, name, columns.remove(&column).unwrap_or_default());
    }
    (specs, prose.join("\n\n") + "\n")
}

/// An object or a list that was put in one cell, as JSON or as Python prints it.
pub fn embedded(cell: &str) -> Option<Value> {
    let cell = cell.trim();
    if !matches!(cell.as_bytes(), [b'{', .., b'}'] | [b'[', .., b']']) {
        return None;
    }
    serde_json::from_str(cell).ok().or_else(|| {
        let words = [("'", "\""), (": True", ": true"), (": False", ": false"), (": None", ": null")];
        let json = words.iter().fold(cell.to_owned(), |json, (python, ours)| json.replace(python, ours));
        serde_json::from_str(&json).ok()
    })
}

fn gather(value: Value, specs: &mut Object, prose: &mut Vec<String>) {
    match value {
        Value::Object(object) => object.into_iter().for_each(|(name, value)| columns::insert_apart(specs, name, value)),
        Value::Array(items) => {
            for item in items {
                match pair(&item) {
                    Some((name, value)) => columns::insert_apart(specs, name, value),
                    None => gather(item, specs, prose),
                }
            }
        }
        Value::String(cell) => match (embedded(&cell), listed(&cell)) {
            (Some(inner), _) => gather(inner, specs, prose),
            (_, Some(pairs)) => pairs.for_each(|(name, value)| columns::insert_apart(specs, name.into(), value.into())),
            _ => prose.push(text::markdown(&cell)),
        },
        other => prose.push(text::of(&other)),
    }
}

/// `{"name": "Weight", "value": 1.2, "unit": "kg"}`.
fn pair(item: &Value) -> Option<(String, Value)> {
    let part = |names: &[&str]| names.iter().find_map(|name| columns::at(item.as_object()?, name));
    let (name, value) = (text::of(part(&["name", "key", "label"])?), part(&["value"])?);
    let unit = part(&["unit", "unit_text"]).and_then(Value::as_str);
    Some((name, unit.map_or_else(|| value.clone(), |unit| format!("{} {unit}", text::of(value)).into())))
}

/// `Weight: 1.2 kg; Battery: 30 h`, if every part is such a pair.
fn listed(cell: &str) -> Option<impl Iterator<Item = (&str, &str)>> {
    let parts = cell.split([';', '|', '\n']).filter(|part| !part.trim().is_empty());
    let pairs = parts.map(|part| part.split_once([':', '=']).filter(|(name, _)| name.len() <= LONGEST_NAME));
    pairs.collect::<Option<Vec<_>>>().filter(|_| !text::is_html(cell)).map(Vec::into_iter)
}
