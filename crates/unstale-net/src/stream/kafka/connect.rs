//! Undoes the encodings of Kafka Connect and Debezium: decimals, dates, times, and the placeholder for a large value that
//! an update did not touch. Pure.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde_json::Value;

use crate::stream::{Row, decimal};

/// What Debezium writes for a large value that an update did not touch.
pub(super) const UNAVAILABLE: &str = "__debezium_unavailable_value";
/// The `UNAVAILABLE` placeholder in a column of UUIDs: the version 3 UUID of its bytes.
const UNAVAILABLE_UUID: &str = "b68a35a7-17ad-35b3-af2a-ae46edb4545a";

const MICROS_A_DAY: i64 = 86_400_000_000;

/// The schema of one field of a struct, or null.
pub(super) fn field<'a>(schema: &'a Value, name: &str) -> &'a Value {
    schema["fields"].as_array().into_iter().flatten().find(|field| field["field"] == name).unwrap_or(&Value::Null)
}

/// Decodes each column by its schema, which alone tells these encodings from text and numbers.
pub(super) fn decode_row(schema: &Value, row: &mut Row) {
    for field in schema["fields"].as_array().into_iter().flatten() {
        if let Some(value) = field["field"].as_str().and_then(|name| row.get_mut(name))
            && !is_unavailable(value)
        {
            decode(field, value);
        }
    }
}

fn decode(schema: &Value, value: &mut Value) {
    match (logical(schema, value), value) {
        (Some(plain), value) => *value = plain,
        (None, Value::Array(items)) => items.iter_mut().for_each(|item| decode(&schema["items"], item)),
        (None, Value::Object(row)) => decode_row(schema, row),
        (None, _) => {}
    }
}

/// Replaces Debezium's placeholders with the values in `before`. Removes the columns that it cannot fill, and returns
/// their names.
pub(super) fn take_unavailable(row: &mut Row, before: Option<&Row>) -> Vec<String> {
    let mut unchanged = Vec::new();
    row.retain(|name, value| {
        if !is_unavailable(value) {
            return true;
        }
        let known = before.and_then(|before| before.get(name)).filter(|old| !old.is_null() && !is_unavailable(old));
        match known {
            Some(old) => *value = old.clone(),
            None => unchanged.push(name.clone()),
        }
        known.is_some()
    });
    unchanged
}

/// Whether the value is Debezium's placeholder. That is encoded in the column's type: as text, encoded bytes, a map, a
/// list of one of those, or a number for each byte.
fn is_unavailable(value: &Value) -> bool {
    static SPELLINGS: std::sync::LazyLock<[String; 5]> = std::sync::LazyLock::new(|| {
        let hex = UNAVAILABLE.bytes().map(|byte| format!("{byte:02x}")).collect();
        let map = serde_json::json!({ UNAVAILABLE: UNAVAILABLE }).to_string();
        [UNAVAILABLE.into(), UNAVAILABLE_UUID.into(), BASE64_STANDARD.encode(UNAVAILABLE), hex, map]
    });
    let number = |item: &Value| item.as_f64().or_else(|| item.as_str()?.parse().ok());
    match value {
        Value::String(text) => SPELLINGS.contains(text),
        Value::Object(map) => map.len() == 1 && map.contains_key(UNAVAILABLE),
        Value::Array(items) if items.len() == 1 => is_unavailable(&items[0]),
        Value::Array(items) => items.iter().map(number).eq(UNAVAILABLE.bytes().map(|byte| Some(f64::from(byte)))),
        _ => false,
    }
}

fn logical(schema: &Value, value: &Value) -> Option<Value> {
    let instant = |micros_each: i64| Timestamp::from_microsecond(value.as_i64()?.checked_mul(micros_each)?).ok();
    match schema["name"].as_str()?.rsplit('.').next()? {
        "Decimal" => scaled(value.as_str()?, schema["parameters"]["scale"].as_str()?.parse().ok()?),
        "VariableScaleDecimal" => scaled(value["value"].as_str()?, value["scale"].as_u64()?.try_into().ok()?),
        "Date" => Some(instant(MICROS_A_DAY)?.strftime("%F").to_string().into()),
        "Timestamp" => Some(instant(1000)?.to_string().into()),
        "MicroTimestamp" => Some(instant(1)?.to_string().into()),
        "NanoTimestamp" => Some(Timestamp::from_nanosecond(value.as_i64()?.into()).ok()?.to_string().into()),
        "Time" => time_of_day(value.as_i64()?.checked_mul(1_000_000)?),
        "MicroTime" => time_of_day(value.as_i64()?.checked_mul(1000)?),
        "NanoTime" => time_of_day(value.as_i64()?),
        "Json" => serde_json::from_str(value.as_str()?).ok(),
        _ => None,
    }
}

/// Formats nanoseconds as `HH:MM:SS` and any fraction. The hours may be negative or over 23, as they may in MySQL.
fn time_of_day(nanos: i64) -> Option<Value> {
    let time = std::time::Duration::from_nanos(nanos.unsigned_abs());
    let seconds = time.as_secs();
    let minus = if nanos < 0 { "-" } else { "" };
    let fraction = format!(".{:09}", time.subsec_nanos());
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    Some(format!("{minus}{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60).into())
}

/// A big-endian integer in base64, with `scale` digits after the point.
fn scaled(encoded: &str, scale: u8) -> Option<Value> {
    let bytes = BASE64_STANDARD.decode(encoded).ok().filter(|bytes| bytes.len() <= 16)?;
    let sign = if *bytes.first()? >= 0x80 { -1 } else { 0 };
    let whole = bytes.iter().fold(sign, |sum: i128, byte| sum << 8 | i128::from(*byte));
    let digits = format!("{:01$}", whole.unsigned_abs(), usize::from(scale) + 1);
    let (integer, fraction) = digits.split_at(digits.len() - usize::from(scale));
    let (minus, point) = (if whole < 0 { "-" } else { "" }, if scale > 0 { "." } else { "" });
    Some(decimal(&format!("{minus}{integer}{point}{fraction}")))
}
