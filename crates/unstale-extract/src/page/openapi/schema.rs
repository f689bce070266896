//! Parameters and schemas, as nested lists of names with their types and descriptions.

use std::collections::HashSet;

use serde_json::Value;

use super::{Writer, entries, items, text};
use crate::Refusal;
use crate::page::markup::{self, code_span, escaped};

/// A reference is only named, and not spelled out, below this depth or after this many properties of one section.
/// Each named schema has a section of its own, so nothing is lost.
const FOLLOWED_DEPTH: usize = 3;
const FOLLOWED_PROPERTIES: usize = 60;
/// The keywords that are shown with their values.
const CONSTRAINTS: [&str; 9] =
    ["format", "default", "const", "minimum", "maximum", "minLength", "maxLength", "pattern", "example"];
/// A longer value, such as an example of a whole reply, is left out.
const LONGEST_VALUE: usize = 200;

impl<'a> Writer<'a> {
    pub(super) fn parameter(&mut self, name: &str, place: &str, parameter: &'a Value) -> Result<(), Refusal> {
        // Swagger 2 gives the type beside the name.
        let schema = parameter.get("schema").unwrap_or(parameter);
        let mut facts = vec![escaped(place)];
        facts.extend(["required", "deprecated"].into_iter().filter(|flag| parameter[*flag] == true).map(String::from));
        let described = if parameter["description"].is_string() { parameter } else { self.resolved(schema) };
        self.described(&self.label(&code_span(name), facts, schema), described)?;
        self.members(schema, 1)
    }

    pub(super) fn schema(&mut self, name: &str, schema: &'a Value) -> Result<(), Refusal> {
        self.html.push("<ul>");
        self.property(name, Vec::new(), schema, 0)?;
        self.html.push("</ul>");
        Ok(())
    }

    fn property(&mut self, name: &str, facts: Vec<String>, schema: &'a Value, depth: usize) -> Result<(), Refusal> {
        self.properties += 1;
        let described = if schema["description"].is_string() { schema } else { self.resolved(schema) };
        self.described(&self.label(name, facts, schema), described)?;
        self.members(schema, depth + 1)
    }

    /// Returns a name with its type and its other `facts`.
    fn label(&self, name: &str, mut facts: Vec<String>, schema: &'a Value) -> String {
        let target = self.resolved(schema);
        facts.insert(0, escaped(&self.type_name(schema)));
        // A named schema's example stands in its own section, and is not repeated for each reference to it.
        let is_named = schema["$ref"].as_str().is_some_and(is_named_schema);
        let value = |key: &str| match schema.get(key) {
            Some(own) => text(own),
            None if key == "example" && is_named => String::new(),
            None => text(&target[key]),
        };
        let values = CONSTRAINTS.into_iter().map(|key| (key, value(key)));
        let values = values.filter(|(_, value)| (1..=LONGEST_VALUE).contains(&value.len()));
        facts.extend(values.map(|(key, value)| format!("{key} {}", code_span(&value))));
        let choices = items(target.get("enum").unwrap_or(&target["items"]["enum"]));
        if !choices.is_empty() {
            facts.push(format!(
                "one of {}",
                choices.iter().map(|it| code_span(&text(it))).collect::<Vec<_>>().join(", ")
            ));
        }
        facts.retain(|fact| !fact.is_empty());
        if name.is_empty() || facts.is_empty() {
            format!("{name}{}", facts.join(", "))
        } else {
            format!("{name} ({})", facts.join(", "))
        }
    }

    fn type_name(&self, schema: &Value) -> String {
        match (schema["$ref"].as_str(), &schema["type"]) {
            (Some(reference), _) => reference.rsplit('/').next().unwrap_or("").into(),
            _ if schema["items"].is_object() => format!("array of {}", self.type_name(&schema["items"])),
            (_, Value::Array(types)) => types.iter().map(text).collect::<Vec<_>>().join(" or "),
            (_, Value::Null) if schema["properties"].is_object() || schema["allOf"].is_array() => "object".into(),
            (_, kind) => text(kind),
        }
    }

    /// Lists what lies within a schema.
    fn members(&mut self, schema: &'a Value, depth: usize) -> Result<(), Refusal> {
        if depth > markup::MAX_DEPTH {
            return Err(markup::too_deep());
        }
        if let Some(reference) = schema["$ref"].as_str() {
            let is_full = self.properties.max(self.followed.len()) > FOLLOWED_PROPERTIES;
            if depth > FOLLOWED_DEPTH || is_full || self.followed.contains(&reference) {
                return Ok(());
            }
            self.followed.push(reference);
        }
        let schema = self.resolved(schema);
        let required: HashSet<&str> = items(&schema["required"]).iter().filter_map(Value::as_str).collect();
        self.html.push("<ul>");
        for (name, property) in entries(&schema["properties"]) {
            let flags = ["deprecated", "readOnly", "nullable"].into_iter().filter(|flag| property[*flag] == true);
            let facts = required.contains(name.as_str()).then_some("required").into_iter().chain(flags);
            self.property(&code_span(name), facts.map(String::from).collect(), property, depth)?;
        }
        for (key, label) in [("allOf", "Includes"), ("oneOf", "Either"), ("anyOf", "Any of")] {
            for part in items(&schema[key]) {
                self.property(label, Vec::new(), part, depth)?;
            }
        }
        if schema["additionalProperties"].is_object() {
            self.property("Any other key", Vec::new(), &schema["additionalProperties"], depth)?;
        }
        let element = &schema["items"];
        if element["description"].is_string() {
            self.described("Each item", element)?;
        }
        self.html.push("</ul>");
        if element.is_object() { self.members(element, depth + 1) } else { Ok(()) }
    }
}

/// Returns whether a reference leads to a schema that has a section of its own.
fn is_named_schema(reference: &str) -> bool {
    matches!(reference.rsplit_once('/'), Some(("#/components/schemas" | "#/definitions", _)))
}
