//! Turns PostgreSQL's text form of a value into JSON. What has no exact JSON form stays text.

use serde_json::Value;

use crate::stream::decimal;

/// Column types that hold no readable text. They are left out of a record.
pub const OPAQUE: [&str; 7] = ["bytea", "tsvector", "vector", "halfvec", "sparsevec", "geometry", "geography"];
/// The most dimensions of an array, which is PostgreSQL's own limit.
const MAX_DIMENSIONS: usize = 6;

/// `kind` is the name of the type, or of an array's elements.
pub fn to_json(text: &str, kind: &str, is_array: bool) -> Value {
    let value = match kind {
        _ if is_array => array(text, kind),
        "bool" => Some((text == "t").into()),
        "int2" | "int4" | "int8" | "numeric" => Some(decimal(text)),
        "float4" | "float8" | "json" | "jsonb" => serde_json::from_str(text).ok(),
        "timestamp" | "timestamptz" => (text.split_once(' ').filter(|_| !text.ends_with("BC")))
            .map(|(day, time)| format!("{day}T{}Z", time.trim_end_matches("+00")).into()),
        _ => None,
    };
    value.unwrap_or_else(|| text.into())
}

/// Reads `{1,NULL,"a \"b\""}`, which may be nested and may follow its bounds, as in `[0:1]={1,2}`.
fn array(text: &str, kind: &str) -> Option<Value> {
    let mut open: Vec<Vec<Value>> = Vec::new();
    let mut characters = text[text.find('{')?..].chars().peekable();
    loop {
        let value = match characters.next()? {
            ',' => continue,
            '{' if open.len() == MAX_DIMENSIONS => return None,
            '{' => {
                open.push(Vec::new());
                continue;
            }
            '}' => Value::Array(open.pop()?),
            '"' => {
                let mut item = String::new();
                while let Some(next) = characters.next().filter(|next| *next != '"') {
                    item.push(if next == '\\' { characters.next()? } else { next });
                }
                to_json(&item, kind, false)
            }
            first => {
                let mut item = String::from(first);
                item.extend(std::iter::from_fn(|| characters.next_if(|next| !matches!(next, ',' | '}'))));
                if item == "NULL" { Value::Null } else { to_json(&item, kind, false) }
            }
        };
        match open.last_mut() {
            Some(list) => list.push(value),
            None => return Some(value),
        }
    }
}
