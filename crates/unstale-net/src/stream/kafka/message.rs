//! What one message says: a JSON record, a Debezium event, or a tombstone. Pure.

use serde_json::Value;

use super::batch::Message;
use super::connect::{decode_row, field, take_unavailable};
use crate::stream::{Change, Row, join_key};

/// A message that sets or deletes a record. A tombstone has neither `before` nor `after`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Event {
    pub key: Option<String>,
    /// The key's columns, if it is a JSON object.
    pub key_columns: Option<Row>,
    /// The row as it was. Unless the table's replica identity is FULL, only its primary key is filled in.
    pub before: Option<Row>,
    /// The row as it is now. `None` if it was deleted.
    pub after: Option<Row>,
    /// Columns that `after` lacks because they did not change.
    pub unchanged: Vec<String>,
    /// The message's partition and offset.
    pub place: String,
}

/// The change to the record that the message's key names. `None` for a message that changes no record.
pub fn change(partition: i32, message: &Message) -> Option<Change> {
    let event = match event(partition, message)? {
        Change::Event(event) => *event,
        bad => return Some(bad),
    };
    Some(match (event.key, event.after) {
        (key, Some(row)) => Change::Upsert { key, row, unchanged: event.unchanged, place: Some(event.place) },
        (Some(key), None) => Change::Delete { key },
        (None, None) => Change::Bad { place: event.place, cause: "it is a deletion with no key".into() },
    })
}

/// Like [`change`], but returns the whole event, so that the caller can decide which record it belongs to.
pub fn event(partition: i32, message: &Message) -> Option<Change> {
    let place = format!("partition {partition}, offset {}", message.offset);
    match read(message) {
        Ok(event) => Some(Change::Event(Box::new(Event { place, ..event? }))),
        Err(cause) => Some(Change::Bad { place, cause }),
    }
}

fn read(message: &Message) -> Result<Option<Event>, String> {
    let key_bytes = message.key.as_deref().filter(|key| !key.is_empty());
    let mut event = Event { key: key_bytes.map(key), key_columns: key_bytes.and_then(key_columns), ..Event::default() };
    let Some(bytes) = message.value.as_ref()? else { return Ok(Some(event)) };
    let value = json(bytes).map_err(|error| match bytes.first() {
        Some(0) => "it is not JSON; Avro and Protobuf are not read".to_string(),
        _ => format!("it is not JSON (line {}, column {})", error.line(), error.column()),
    })?;
    let (schema, mut row) = match unwrap_payload(value) {
        (schema, Value::Object(row)) => (schema, row),
        (_, Value::Null) => return Ok(Some(event)),
        _ => return Err("it is not a JSON object".into()),
    };
    let is_envelope =
        row.contains_key("after") || row.contains_key("before") || row.get("source").is_some_and(Value::is_object);
    match row.get("op").and_then(Value::as_str) {
        Some("m") if is_envelope => return Ok(None),
        // A truncate arrives in one partition, so there is no telling which rows of the others came before it.
        Some("t") if is_envelope => {
            return Err("it is a truncate, which is not applied; remove the source and add it again".into());
        }
        Some("d") if is_envelope => {
            event.before = Some(take_row(&mut row, &schema, "before").unwrap_or_default());
            return Ok(Some(event));
        }
        Some("c" | "r" | "u") if is_envelope => {
            event.before = take_row(&mut row, &schema, "before");
            row = take_row(&mut row, &schema, "after").ok_or("the event has no row in `after`")?;
        }
        _ => decode_row(&schema, &mut row),
    }
    if row.remove("__deleted").is_some_and(|flag| flag == "true" || flag == true) {
        event.before = Some(row);
    } else {
        event.unchanged = take_unavailable(&mut row, event.before.as_ref());
        event.after = Some(row);
    }
    Ok(Some(event))
}

/// Takes `before` or `after` out of a Debezium event. The MongoDB connector writes each as a string.
fn take_row(envelope: &mut Row, schema: &Value, name: &str) -> Option<Row> {
    let mut row = match envelope.remove(name)? {
        Value::Object(row) => row,
        Value::String(text) => serde_json::from_str(&text).ok()?,
        _ => return None,
    };
    decode_row(field(schema, name), &mut row);
    Some(row)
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

fn key_columns(bytes: &[u8]) -> Option<Row> {
    let (schema, Value::Object(mut columns)) = unwrap_payload(json(bytes).ok()?) else { return None };
    decode_row(&schema, &mut columns);
    Some(columns)
}

/// `A-1`, `"A-1"` and `{"sku": "A-1"}` are one key. Bytes that are not text are written in hex.
fn key(bytes: &[u8]) -> String {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    // A number that was parsed as a float may have lost digits, so different keys could become equal.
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::connect::UNAVAILABLE;
    use super::*;

    fn said(key: &str, value: Option<Value>) -> Value {
        let value = Ok(value.map(|value| value.to_string().into()));
        match change(2, &Message { offset: 5, key: Some(key.into()), value }) {
            Some(Change::Upsert { key, row, unchanged, .. }) => json!([key, row, unchanged]),
            Some(Change::Delete { key }) => json!({ "delete": key }),
            Some(Change::Bad { place, .. }) => place.into(),
            Some(Change::Event(_)) | None => Value::Null,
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
    fn the_placeholder_of_an_unchanged_value_is_known_in_every_type() {
        let bytes: Vec<u8> = UNAVAILABLE.into();
        let base64 = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==";
        for placeholder in [
            json!(bytes),
            json!(bytes.iter().map(|byte| format!("{byte}.00")).collect::<Vec<_>>()),
            json!(base64),
            json!([base64]),
            json!("5f5f646562657a69756d5f756e617661696c61626c655f76616c7565"),
            json!([UNAVAILABLE]),
            json!({ UNAVAILABLE: UNAVAILABLE }),
            json!(json!({ UNAVAILABLE: UNAVAILABLE }).to_string()),
        ] {
            let event = json!({ "op": "u", "after": { "large": placeholder, "sizes": [95, 95], "none": [] } });
            let expected = json!(["7", { "sizes": [95, 95], "none": [] }, ["large"]]);
            assert_eq!(said("7", Some(event)), expected, "{placeholder}");
        }
    }

    #[test]
    fn arrays_and_times_of_day_are_decoded_by_their_schema() {
        let decimal = json!({ "name": "org.apache.kafka.connect.data.Decimal", "parameters": { "scale": "2" } });
        let schema = json!({ "fields": [
            { "field": "tiers", "type": "array", "items": decimal },
            { "field": "opens", "name": "io.debezium.time.MicroTime" },
            { "field": "closes", "name": "org.apache.kafka.connect.data.Time" },
        ]});
        let payload = json!({ "tiers": ["B88=", null], "opens": 34_200_000_000_i64, "closes": 61_200_500 });
        let row = json!({ "tiers": [19.99, null], "opens": "09:30:00", "closes": "17:00:00.5" });
        assert_eq!(said("7", Some(json!({ "schema": schema, "payload": payload })))[1], row);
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
