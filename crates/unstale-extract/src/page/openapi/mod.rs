//! OpenAPI 3 and Swagger 2, as one section for the API, one for each operation and one for each named schema.
//! A `$ref` is followed only within the file.

mod schema;

use serde_json::Value;
use unstale_core::Section;
use url::Url;

use super::markup::{Html, bold, code_span, escaped, prepared};
use super::{Extracted, Recipe, Refusal, language, markdown};
use crate::html::collapsed;

const METHODS: [&str; 9] = ["get", "post", "put", "patch", "delete", "head", "options", "trace", "query"];
/// The most text that a description may give with its references followed.
const MAX_OUTPUT: usize = 64 << 20;
/// A longer chain of references is a cycle.
const MAX_HOPS: usize = 8;

pub fn read(api: &Value, url: &Url, recipe: &Recipe) -> Result<Extracted, Refusal> {
    let mut writer =
        Writer { api, url, recipe, html: Html::default(), followed: Vec::new(), properties: 0, written: 0 };
    writer.overview()?;
    let mut extracted = std::mem::take(&mut writer.html).convert(url, recipe)?;
    let document = &mut extracted.document;
    document.title = collapsed(&text(&api["info"]["title"]));
    for (path, item) in entries(&api["paths"]).chain(entries(&api["webhooks"])) {
        let item = writer.resolved(item);
        for method in METHODS.iter().filter(|method| item[**method].is_object()) {
            writer.operation(&format!("{} {path}", method.to_uppercase()), item, &item[*method])?;
            document.sections.extend(writer.section()?);
        }
    }
    for (name, schema) in entries(&api["components"]["schemas"]).chain(entries(&api["definitions"])) {
        writer.html.heading(2, &format!("Schema {}", code_span(&prepared(name))), "");
        writer.schema("", schema)?;
        document.sections.extend(writer.section()?);
    }
    document.sections.retain(|section| !section.markdown.is_empty());
    document.language = language::of(None, &document.body());
    Ok(Extracted { links: extracted.links, ..Extracted::of(extracted.document) })
}

struct Writer<'a> {
    api: &'a Value,
    url: &'a Url,
    recipe: &'a Recipe,
    /// The present section.
    html: Html,
    /// The references that the present section has spelled out. Each is spelled out once, which ends a cycle.
    followed: Vec<&'a str>,
    /// How many properties the present section lists.
    properties: usize,
    /// The bytes of the sections before the present one.
    written: usize,
}

impl<'a> Writer<'a> {
    fn section(&mut self) -> Result<Vec<Section>, Refusal> {
        self.check_size()?;
        self.written += self.html.len();
        self.followed.clear();
        self.properties = 0;
        Ok(std::mem::take(&mut self.html).convert(self.url, self.recipe)?.document.sections)
    }

    fn check_size(&self) -> Result<(), Refusal> {
        if self.written + self.html.len() > MAX_OUTPUT {
            return Err(Refusal::Limit(format!(
                "its references expand to more than {} MB; split it",
                MAX_OUTPUT >> 20
            )));
        }
        Ok(())
    }

    /// Returns what a value refers to, or the value itself if that is not in this file.
    fn resolved(&self, mut value: &'a Value) -> &'a Value {
        for _ in 0..MAX_HOPS {
            let pointer = value["$ref"].as_str().and_then(|reference| reference.strip_prefix('#'));
            let pointer = pointer.map(|pointer| percent_encoding::percent_decode_str(pointer).decode_utf8_lossy());
            let Some(target) = pointer.and_then(|pointer| self.api.pointer(&pointer)) else { break };
            value = target;
        }
        value
    }

    fn prose(&mut self, value: &Value) -> Result<(), Refusal> {
        markdown::write(&mut self.html, value.as_str().unwrap_or(""), 2)?;
        self.check_size()
    }

    /// Writes a label that the description of `value` follows.
    fn described(&mut self, label: &str, value: &Value) -> Result<(), Refusal> {
        self.html.push(&format!("<li>{label} "));
        let start = self.html.len();
        self.prose(&value["description"])?;
        let description = self.html.split_off(start);
        let opened = description.strip_prefix("<p>").map(|rest| format!("— {}", rest.replacen("</p>", "", 1)));
        self.html.push(&opened.unwrap_or(description));
        Ok(())
    }

    fn overview(&mut self) -> Result<(), Refusal> {
        let api = self.api;
        self.html.heading(1, &escaped(&text(&api["info"]["title"])), "");
        self.prose(&api["info"]["summary"])?;
        self.prose(&api["info"]["description"])?;
        self.html.push("<ul>");
        let address = text(&api["host"]) + &text(&api["basePath"]);
        for (label, value) in [("Version", text(&api["info"]["version"])), ("Server", address)] {
            if !value.is_empty() {
                self.html.push(&format!("<li>{label} {}", code_span(&value)));
            }
        }
        for server in items(&api["servers"]) {
            self.described(&format!("Server {}", code_span(&text(&server["url"]))), server)?;
        }
        for (name, scheme) in entries(&api["components"]["securitySchemes"]).chain(entries(&api["securityDefinitions"]))
        {
            let facts = ["type", "scheme", "in", "name"].map(|key| text(&scheme[key])).join(" ");
            self.described(&format!("Authentication {} ({})", code_span(name), escaped(&collapsed(&facts))), scheme)?;
        }
        for tag in items(&api["tags"]).iter().filter(|tag| tag["description"].is_string()) {
            self.described(&escaped(&text(&tag["name"])), tag)?;
        }
        self.html.push("</ul>");
        Ok(())
    }

    fn operation(&mut self, name: &str, item: &'a Value, operation: &'a Value) -> Result<(), Refusal> {
        let id = text(&operation["operationId"]);
        let anchor = if id.is_empty() { markdown::unique_slug(&mut self.html, name) } else { id.clone() };
        self.html.heading(2, &code_span(&prepared(name)), &anchor);
        if operation["deprecated"] == true {
            self.html.paragraph(&bold("Deprecated"));
        }
        for value in [&operation["summary"], &item["summary"], &operation["description"], &item["description"]] {
            self.prose(value)?;
        }
        let tags: Vec<String> = items(&operation["tags"]).iter().map(text).collect();
        let security = items(operation.get("security").unwrap_or(&self.api["security"]));
        let schemes: Vec<&str> = security.iter().flat_map(entries).map(|(name, _)| name.as_str()).collect();
        let facts = [("Operation", id), ("Tags", tags.join(", ")), ("Authentication", schemes.join(", "))];
        let facts = facts.iter().filter(|(_, value)| !value.is_empty());
        self.html.paragraph(
            &facts.map(|(label, value)| format!("{label}: {}.", escaped(value))).collect::<Vec<_>>().join(" "),
        );
        self.parameters(item, operation)?;
        if let Some(body) = operation.get("requestBody").map(|body| self.resolved(body)) {
            self.html.paragraph(&bold("Request body"));
            self.prose(&body["description"])?;
            self.content(body)?;
        }
        if operation["responses"].is_object() {
            self.html.paragraph(&bold("Responses"));
        }
        self.html.push("<ul>");
        for (status, response) in entries(&operation["responses"]) {
            let response = self.resolved(response);
            self.described(&code_span(status), response)?;
            self.html.push("<ul>");
            for (name, header) in entries(&response["headers"]) {
                self.parameter(name, "header", self.resolved(header))?;
            }
            self.html.push("</ul>");
            self.content(response)?;
        }
        self.html.push("</ul>");
        Ok(())
    }

    /// Lists an operation's parameters, and those of its path that it does not replace.
    fn parameters(&mut self, item: &'a Value, operation: &'a Value) -> Result<(), Refusal> {
        let all = items(&operation["parameters"]).iter().chain(items(&item["parameters"]));
        let mut seen = std::collections::HashSet::new();
        for parameter in all {
            let parameter = self.resolved(parameter);
            let name = text(parameter.get("name").unwrap_or(&parameter["$ref"]));
            let place = text(&parameter["in"]);
            if seen.is_empty() {
                self.html.paragraph(&bold("Parameters"));
                self.html.push("<ul>");
            }
            if seen.insert((name.clone(), place.clone())) {
                self.parameter(&name, &place, parameter)?;
            }
        }
        self.html.push("</ul>");
        Ok(())
    }

    /// Writes the schemas of a request or response. Media types with the same schema share one entry.
    fn content(&mut self, message: &'a Value) -> Result<(), Refusal> {
        let media: Vec<_> = entries(&message["content"]).collect();
        for group in media.chunk_by(|one, other| one.1["schema"] == other.1["schema"]) {
            let names: Vec<&str> = group.iter().map(|(name, _)| name.as_str()).collect();
            self.schema(&escaped(&names.join(", ")), &group[0].1["schema"])?;
        }
        message.get("schema").map_or(Ok(()), |schema| self.schema("", schema))
    }
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => prepared(text),
        other => other.to_string(),
    }
}
