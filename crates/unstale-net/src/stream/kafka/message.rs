//! What one message says: a JSON record, a Debezium event, or a tombstone. Pure.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde_json::Value;

use super::batch::Message;
use crate::stream::{Change, Row, decimal, join_key};

/// What Debezium writes for a large value that an update did not touch.
const UNAVAILABLE: &str = "__debezium_unavailable_value";

/// `None` for a message that changes no record.
pub fn change(partition: i32, message: &Message) -> Option<Change> {
    let place = format!("partition {partition}, offset {}", message.offset);
    read(message, &place).unwrap_or_else(|cause| Some(Change::Bad { place, cause }))
}

fn read(message: &Message, place: &str) -> Result<Option<Change>, String> {
    let key = message.key.as_deref().filter(|key| !key.is_empty()).map(key);
    let deletion = |key: Option<String>| {
        key.map(|key| Some(Change::Delete { key })).ok_or_else(|| "it is a deletion with no key".to_string())
    };
    let Some(bytes) = message.value.as_ref()? else { return deletion(key) };
    let value = json(bytes).map_err(|error| match bytes.first() {
        Some(0) => "it is not JSON; Avro and Protobuf are not read".to_string(),
        _ => format!("it is not JSON (line {}, column {})", error.line(), error.column()),
    })?;
    let (mut schema, mut row) = match unwrap_payload(value) {
        (schema, Value::Object(row)) => (schema, row),
        (_, Value::Null) => return deletion(key),
        _ => return Err("it is not a JSON object".into()),
    };
    let mut before = Value::Null;
    let is_event =
        row.contains_key("after") || row.contains_key("before") || row.get("source").is_some_and(Value::is_object);
    if let Some(operation @ ("c" | "r" | "u" | "d" | "t" | "m")) = row.get("op").and_then(Value::as_str)
        && is_event
    {
        match operation {
            "d" => return deletion(key),
            "m" => return Ok(None),
            // It is in one partition, so nothing tells which rows of the others came before it.
            "t" => return Err("it is a truncate, which is not applied; remove the source and add it again".into()),
            _ => {}
        }
        before = row.remove("before").unwrap_or_default();
        // The MongoDB connector writes the document as a string.
        let after = row.remove("after").map(|it| it.as_str().and_then(|text| json(text.as_bytes()).ok()).unwrap_or(it));
        let Some(Value::Object(after)) = after else { return Err("the event has no row in `after`".into()) };
        let after_schema = fields(&schema).find(|field| field["field"] == "after").cloned();
        (schema, row) = (after_schema.unwrap_or_default(), after);
    }
    if row.remove("__deleted").is_some_and(|flag| flag == "true" || flag == true) {
        return deletion(key);
    }
    let unchanged = take_unavailable(&mut row, &before);
    for field in fields(&schema) {
        if let Some(value) = field["field"].as_str().and_then(|name| row.get_mut(name))
            && let Some(plain) = logical(field, value)
        {
            *value = plain;
        }
    }
    Ok(Some(Change::Upsert { key, row, unchanged, place: Some(place.into()) }))
}

/// A schema registry's serializer puts a zero and the schema's id before the JSON.
fn json(bytes: &[u8]) -> serde_json::Result<Value> {
    match bytes {
        [0, _, _, _, _, rest @ ..] | [0xef, 0xbb, 0xbf, rest @ ..] => serde_json::from_slice(rest),
        _ => serde_json::from_slice(bytes),
    }
}

/// Kafka Connect wraps a value as `{"schema": …, "payload": …}`.
fn unwrap_payload(mut value: Value) -> (Value, Value) {
    let wrapped =
        value.as_object().is_some_and(|it| it.len() == 2 && it.contains_key("schema") && it.contains_key("payload"));
    if wrapped { (value["schema"].take(), value["payload"].take()) } else { (Value::Null, value) }
}

fn fields(schema: &Value) -> impl Iterator<Item = &Value> {
    schema["fields"].as_array().into_iter().flatten()
}

/// `A-1`, `"A-1"` and `{"sku": "A-1"}` are one key. Bytes that are not text are written in hex.
fn key(bytes: &[u8]) -> String {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    // A number too large for JSON's own would lose digits, and so share a key with its neighbours.
    let exact = |value: &Value| !value.is_f64();
    match json(bytes).map(|value| unwrap_payload(value).1) {
        Ok(Value::Object(parts)) if !parts.is_empty() && parts.values().all(exact) => {
            join_key(&parts.values().map(text).collect::<Vec<_>>())
        }
        Ok(Value::String(text)) if !text.is_empty() => text,
        _ => match std::str::from_utf8(bytes).ok().filter(|text| !text.contains(char::is_control)) {
            Some(text) => text.into(),
            None => bytes.iter().map(|byte| format!("{byte:02x}")).collect(),
        },
    }
}

/// Fills placeholders from the row as it was, and takes out and names those that it cannot fill.
fn take_unavailable(row: &mut Row, before: &Value) -> Vec<String> {
    let missing = |value: &Value| *value == UNAVAILABLE || value.as_array().is_some_and(|it| *it == [UNAVAILABLE]);
    let mut unchanged = Vec::new();
    row.retain(|name, value| {
        if missing(value) && !before[name].is_null() {
            *value = before[name].clone();
        }
        unchanged.extend(missing(value).then(|| name.clone()));
        !missing(value)
    });
    unchanged
}

/// Undoes Connect's encodings of decimals, dates and times, which only the schema tells from text and numbers.
fn logical(schema: &Value, value: &Value) -> Option<Value> {
    let time = |micros_each: i64| Timestamp::from_microsecond(value.as_i64()?.checked_mul(micros_each)?).ok();
    match schema["name"].as_str()?.rsplit('.').next()? {
        "Decimal" => scaled(value.as_str()?, schema["parameters"]["scale"].as_str()?.parse().ok()?),
        "VariableScaleDecimal" => scaled(value["value"].as_str()?, value["scale"].as_u64()?.try_into().ok()?),
        "Date" => Some(time(86_400_000_000)?.strftime("%F").to_string().into()),
        "Timestamp" => Some(time(1000)?.to_string().into()),
        "MicroTimestamp" => Some(time(1)?.to_string().into()),
        "NanoTimestamp" => Some(Timestamp::from_nanosecond(value.as_i64()?.into()).ok()?.to_string().into()),
        "Json" => json(value.as_str()?.as_bytes()).ok(),
        _ => None,
    }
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn said(key: &str, value: Option<Value>) -> Value {
        let value = Ok(value.map(|value| value.to_string().into()));
        match change(2, &Message { offset: 5, key: Some(key.into()), value }) {
            Some(Change::Upsert { key, row, unchanged, .. }) => json!([key, row, unchanged]),
            Some(Change::Delete { key }) => json!({ "delete": key }),
            Some(Change::Bad { place, .. }) => place.into(),
            None => Value::Null,
        }
    }

    #[test]
    fn records_events_and_tombstones_are_told_apart() {
        let (row, gone) = (json!({ "name": "Lamp" }), json!({ "delete": "7" }));
        let stored = json!(["7", row, []]);
        for (key, value, expected) in [
            ("7", Some(row.clone()), &stored),
            (r#"{"id": 7}"#, Some(json!({ "op": "u", "before": null, "after": row })), &stored),
            (r#"{"schema": {}, "payload": {"id": 7}}"#, Some(json!({ "schema": {}, "payload": row })), &stored),
            ("\"7\"", None, &gone),
            ("7", Some(json!({ "op": "d", "before": row, "after": null })), &gone),
            ("7", Some(json!({ "name": "Lamp", "__deleted": "true" })), &gone),
            ("7", Some(json!({ "op": "d" })), &json!(["7", { "op": "d" }, []])),
            ("7", Some(json!({ "op": "u", "after": { "text": UNAVAILABLE } })), &json!(["7", {}, ["text"]])),
            ("7", Some(json!({ "op": "u", "before": row, "after": { "name": UNAVAILABLE } })), &stored),
            ("", None, &json!("partition 2, offset 5")),
            ("7", Some(json!([1])), &json!("partition 2, offset 5")),
        ] {
            assert_eq!(&said(key, value.clone()), expected, "{key} {value:?}");
        }
    }

    #[test]
    fn decimals_and_dates_are_decoded_by_their_schema() {
        let decimal = "org.apache.kafka.connect.data.Decimal";
        let schema = json!({ "fields": [{ "field": "after", "fields": [
            { "field": "price", "name": decimal, "parameters": { "scale": "2" } },
            { "field": "credit", "name": decimal, "parameters": { "scale": "3" } },
            { "field": "due", "name": "io.debezium.time.Date" },
            { "field": "at", "name": "io.debezium.time.MicroTimestamp" },
        ]}]});
        let after = json!({ "price": "B88=", "credit": "+w==", "due": 365, "at": 1_500_000 });
        let row = json!({ "price": 19.99, "credit": -0.005, "due": "1971-01-01", "at": "1970-01-01T00:00:01.5Z" });
        assert_eq!(said("7", Some(json!({ "schema": schema, "payload": { "op": "c", "after": after } })))[1], row);
    }
}
