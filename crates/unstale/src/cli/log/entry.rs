//! One entry of the log, and how it is written as JSON and as text.

use std::time::SystemTime;

use serde_json::{Map, Value, json};
use tracing::Level;
use unstale::{Redactor, Time};

/// The keys that are ours, and so can hold no secret.
const OWN_KEYS: [&str; 3] = ["timestamp", "level", "target"];
/// An event with this field is known to hold no secret, and is not searched for any.
const PUBLIC: &str = "public";

/// The keys of a JSON line: [`OWN_KEYS`], `message`, `spans`, and the event's fields.
pub struct Entry(Value);

impl Entry {
    /// Makes an entry for a message that did not come through `tracing`.
    pub fn new(level: Level, message: &str) -> Self {
        let timestamp = Time::from(SystemTime::now());
        Self(json!({ "timestamp": timestamp, "level": level.as_str(), "target": "unstale", "message": message }))
    }

    /// Reads a line of tracing-subscriber's. One that is no JSON object is its report of a failure of its own.
    pub fn parse(json: &[u8]) -> Self {
        match serde_json::from_slice::<Map<_, _>>(json) {
            Ok(keys) => Self(keys.into()),
            Err(_) => Self::new(Level::ERROR, String::from_utf8_lossy(json).trim_end()),
        }
    }

    /// Returns the message, without the fields.
    pub fn message(&self) -> &str {
        self.0["message"].as_str().unwrap_or_default()
    }

    /// Takes secrets and all control characters out of every value.
    pub fn sanitise(&mut self, redactor: Option<&Redactor>) {
        let Value::Object(keys) = &mut self.0 else { return };
        let redactor = if keys.remove(PUBLIC).is_some() { None } else { redactor };
        for (key, value) in keys {
            if !OWN_KEYS.contains(&key.as_str()) {
                sanitise(value, redactor);
            }
        }
    }

    /// Returns the entry as one line of JSON.
    pub fn to_json(&self) -> String {
        self.0.to_string()
    }

    /// Returns `TIME LEVEL span{key=value}: message key=value`. The level is left out when it is INFO.
    pub fn to_text(&self) -> String {
        let mut words = vec![Time::from(SystemTime::now()).timestamp().strftime("%FT%TZ").to_string()];
        if self.0["level"] != Level::INFO.as_str() {
            words.push(text_of(&self.0["level"]));
        }
        words.push(self.body());
        words.join(" ")
    }

    /// Returns `span{key=value}: message key=value`.
    pub fn body(&self) -> String {
        let mut words = Vec::new();
        for span in self.0["spans"].as_array().into_iter().flatten() {
            words.push(format!("{}{{{}}}:", text_of(&span["name"]), fields(span, &["name"]).join(" ")));
        }
        words.push(self.message().to_owned());
        words.extend(fields(&self.0, &[&OWN_KEYS[..], &["message", "spans"]].concat()));
        // Further lines are indented, so that text from outside cannot pass for an entry.
        words.join(" ").replace('\n', "\n    ")
    }
}

fn sanitise(value: &mut Value, redactor: Option<&Redactor>) {
    match value {
        Value::String(text) => {
            *text = unstale_core::printable(text).into_owned();
            if let Some(redactor) = redactor {
                *text = redactor.hide(text);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| sanitise(item, redactor)),
        Value::Object(keys) => keys.values_mut().for_each(|value| sanitise(value, redactor)),
        _ => {}
    }
}

/// Returns `key=value` for each key of `object` other than those in `except`.
fn fields(object: &Value, except: &[&str]) -> Vec<String> {
    let wanted = object.as_object().into_iter().flatten().filter(|(key, _)| !except.contains(&key.as_str()));
    wanted.map(|(key, value)| format!("{key}={}", text_of(value))).collect()
}

/// Returns a single word as it is, and anything else as JSON.
fn text_of(value: &Value) -> String {
    match value {
        Value::String(word) if !word.contains(char::is_whitespace) => word.clone(),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_line_has_spans_and_fields_and_no_control_characters() {
        let event = json!({
            "timestamp": "", "level": "DEBUG", "target": "unstale", "message": "a\u{1b}[2J\u{9b}\r\nb", "status": 200,
            "url": "x\u{7}", "why": "two words", "spans": [{ "name": "sync", "source": "do\u{1b}cs" }],
        });
        let mut entry = Entry::parse(event.to_string().as_bytes());
        entry.sanitise(None);
        let line = entry.to_text();
        assert!(line.ends_with("Z DEBUG sync{source=docs}: a[2J\n    b status=200 url=x why=\"two words\""), "{line}");
    }
}
