//! Weaviate, over its REST API. Every property is declared before it is written, or Weaviate would guess its type.

use std::collections::BTreeMap;

use async_trait::async_trait;
use reqwest::{Method, RequestBuilder};
use serde::Serialize;
use serde_json::{Value, json};
use unstale_core::config::{Layout, SinkConfig};
use unstale_core::{Fields, Time};
use uuid::Uuid;

use super::http::{Http, take};
use super::row::{object, plain};
use super::{Collection, Error, Found, Result, Row, Scan, Sink, choose_vector};

const SCAN_ROWS: usize = 500;

/// Each property costs Weaviate files and memory. Further fields are only in `fields`.
const MOST_PROPERTIES: usize = 128;
const LONGEST_NAME: usize = 231;

/// Searched by word. Other text is matched whole, or a filter on one URL would find every URL with its words.
const PROSE: [&str; 3] = ["text", "title", "heading"];

/// Ours, whatever else fills the class. They are declared even before a row has them.
const ALWAYS: [(&str, &str); 3] = [("price", "number"), ("category", "text"), ("language", "text")];

pub(super) struct Weaviate {
    http: Http,
    config: SinkConfig,
    class: String,
    /// Empty for a class's one unnamed vector.
    vector: String,
    /// Each property's name and type.
    properties: BTreeMap<String, String>,
}

#[derive(Serialize)]
struct Object<'a> {
    class: &'a str,
    id: Uuid,
    properties: Fields,
    #[serde(skip_serializing_if = "Option::is_none")]
    vector: Option<&'a [f32]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    vectors: Option<BTreeMap<&'a str, &'a [f32]>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tenant: Option<&'a str>,
}

impl Weaviate {
    pub fn new(config: &SinkConfig) -> Result<Self> {
        let mut class = config.collection.clone();
        class.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
        let http = Http::new(config, ("authorization", "Bearer "), &[])?;
        Ok(Self { http, config: config.clone(), class, vector: String::new(), properties: BTreeMap::new() })
    }

    fn schema(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.http.request(method, &[&["v1", "schema", self.class.as_str()], path].concat())
    }

    async fn objects(&self, limit: usize, more: &[(&str, Option<&str>)]) -> Result<Vec<Value>> {
        let place = [("class", Some(self.class.as_str())), ("tenant", self.config.namespace.as_deref())];
        let request = self.http.request(Method::GET, &["v1", "objects"]).query(&place).query(&[("limit", limit)]);
        let mut answer = self.http.send(request.query(more)).await?;
        if answer["objects"].is_null() { Ok(Vec::new()) } else { self.http.list(&mut answer, "/objects") }
    }

    /// Whether the class, read anew, has our tenant.
    async fn read_class(&mut self) -> Result<bool> {
        let Some(class) = self.http.find(self.schema(Method::GET, &[])).await? else { return Ok(false) };
        class["class"].as_str().ok_or_else(|| self.http.unexpected())?;
        let properties = class["properties"].as_array().into_iter().flatten();
        self.properties = properties.map(|one| (plain(&one["name"]), plain(&one["dataType"][0]))).collect();
        let mut vectors = object(class["vectorConfig"].clone());
        if vectors.is_empty() {
            vectors.insert(String::new(), Value::Null);
        }
        self.vector = choose_vector(&self.config, vectors)?.0;
        let problem = match (&self.config.namespace, class["multiTenancyConfig"]["enabled"] == true) {
            (None, false) => return Ok(true),
            (Some(tenant), true) => {
                let tenants = self.http.send(self.schema(Method::GET, &["tenants"])).await?;
                return Ok(tenants.as_array().into_iter().flatten().any(|one| one["name"] == **tenant));
            }
            (None, true) => "has tenants; set `namespace` to one",
            (Some(_), false) => "has no tenants; remove `namespace`",
        };
        Err(Error::Unfit(format!("`{}` {problem}", self.class)))
    }

    async fn declare(&mut self, name: &str, kind: &str) -> Result<()> {
        if self.properties.keys().any(|known| known.eq_ignore_ascii_case(name)) {
            return Ok(());
        }
        let mut property = json!({ "name": name, "dataType": [kind] });
        match name {
            "fields" | "_node_content" => {
                property["indexFilterable"] = false.into();
                property["indexSearchable"] = false.into();
            }
            _ if kind.starts_with("text") && !PROSE.contains(&name) => property["tokenization"] = "field".into(),
            _ => {}
        }
        match self.http.send(self.schema(Method::POST, &["properties"]).json(&property)).await {
            Ok(_) => drop(self.properties.insert(name.to_owned(), kind.to_owned())),
            // Another writer may have been first.
            Err(Error::Rejected(cause)) => {
                self.read_class().await?;
                self.properties.get(name).ok_or(Error::Rejected(cause))?;
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// The row's keys that can be properties. `fields` holds every field as JSON, whatever its name or type.
    fn keys(&self, row: &Row) -> Fields {
        let fits = |key: &str| {
            let word = key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            word && key.len() <= LONGEST_NAME && !key.starts_with(|c: char| c.is_ascii_digit())
        };
        let mut keys = Fields::new();
        // Small letters sort last, so our own keys replace any field that differs only in case.
        for (key, value) in row.unnested(self.config.layout).into_iter().filter(|(key, _)| fits(key)) {
            keys.insert(key.to_ascii_lowercase(), value);
        }
        keys.retain(|key, _| !["id", "vector", "fields"].contains(&key.as_str()));
        if self.config.layout == Layout::Flat || !row.fields.is_empty() {
            keys.insert("fields".into(), Value::from(row.fields.clone()).to_string().into());
        }
        keys
    }
}

#[async_trait]
impl Sink for Weaviate {
    async fn describe(&mut self) -> Result<Option<Collection>> {
        if !self.read_class().await? {
            return Ok(None);
        }
        // A class does not state its dimension.
        let first = self.objects(1, &[("include", Some("vector"))]).await?.pop().unwrap_or_default();
        let vector = if self.vector.is_empty() { &first["vector"] } else { &first["vectors"][&self.vector] };
        Ok(Some(Collection { dimension: vector.as_array().map(Vec::len).filter(|length| *length > 0) }))
    }

    async fn create(&mut self, _: usize) -> Result<()> {
        if self.http.find(self.schema(Method::GET, &[])).await?.is_none() {
            let tenancy = json!({ "enabled": self.config.namespace.is_some() });
            let mut class = json!({ "class": self.class, "multiTenancyConfig": tenancy });
            if let Some(name) = &self.config.vector_name {
                class["vectorConfig"] = json!({ name: { "vectorizer": { "none": {} }, "vectorIndexType": "hnsw" } });
            } else {
                class["vectorizer"] = "none".into();
            }
            self.http.send(self.http.request(Method::POST, &["v1", "schema"]).json(&class)).await?;
        }
        if let Some(tenant) = &self.config.namespace {
            self.http.send(self.schema(Method::POST, &["tenants"]).json(&json!([{ "name": tenant }]))).await?;
        }
        Ok(())
    }

    async fn prepare(&mut self) -> Result<()> {
        for (name, kind) in ALWAYS {
            self.declare(name, kind).await?;
        }
        Ok(())
    }

    fn payload(&self, row: &Row) -> Fields {
        let mut keys = self.keys(row);
        keys.retain(|key, value| self.properties.get(key).is_some_and(|kind| holds(kind, value)));
        keys
    }

    async fn upsert(&mut self, rows: &[Row]) -> Result<()> {
        for row in rows {
            let own = self.keys(&Row { fields: object(json!({ "": null })), vector: Vec::new(), ..row.clone() });
            for (key, value) in self.keys(row) {
                if own.contains_key(&key) || self.properties.len() < MOST_PROPERTIES {
                    self.declare(&key, kind_of(&key, &value)).await?;
                }
            }
        }
        let objects = rows.iter().map(|row| Object {
            class: &self.class,
            id: row.id,
            properties: self.payload(row),
            vector: self.vector.is_empty().then_some(&row.vector),
            vectors: (!self.vector.is_empty()).then(|| [(self.vector.as_str(), &row.vector[..])].into()),
            tenant: self.config.namespace.as_deref(),
        });
        let body = BTreeMap::from([("objects", objects.collect::<Vec<_>>())]);
        let mut answer =
            self.http.send(self.http.request(Method::POST, &["v1", "batch", "objects"]).json(&body)).await?;
        // A batch is a 200 whatever became of its objects.
        let results = self.http.list(&mut answer, "")?;
        match results.iter().find_map(|object| object.pointer("/result/errors/error/0/message")).map(plain) {
            Some(cause) if cause.contains("read-only") => Err(Error::unavailable(cause)),
            Some(cause) => Err(Error::Rejected(cause)),
            None if results.len() == rows.len() => Ok(()),
            None => Err(self.http.unexpected()),
        }
    }

    async fn delete(&mut self, ids: &[String]) -> Result<()> {
        let filter = json!({ "path": ["id"], "operator": "ContainsAny", "valueTextArray": ids });
        let request = self.http.request(Method::DELETE, &["v1", "batch", "objects"]);
        let request = request.query(&[("tenant", &self.config.namespace)]);
        let answer =
            self.http.send(request.json(&json!({ "match": { "class": self.class, "where": filter } }))).await?;
        let count = |key| answer["results"][key].as_u64().ok_or_else(|| self.http.unexpected());
        match count("matches")?.saturating_sub(count("successful")?) {
            0 => Ok(()),
            left => Err(Error::unavailable(format!("Weaviate did not delete {left} objects"))),
        }
    }

    async fn scan(&mut self, from: Option<&str>) -> Result<Scan> {
        // An empty `after` starts the cursor, which alone is sure to go by id.
        let objects = self.objects(SCAN_ROWS, &[("after", from.or(Some("")))]).await?.into_iter();
        let found = |mut one: Value| Found { id: plain(&one["id"]), payload: object(take(&mut one, "properties")) };
        let rows: Vec<_> = objects.map(found).collect();
        Ok(Scan { next: rows.last().map(|row| row.id.clone()), rows })
    }
}

fn kind_of(key: &str, value: &Value) -> &'static str {
    match value {
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::Array(_) => "text[]",
        _ if matches!(key, "scraped_at" | "last_scanned") => "date",
        _ => "text",
    }
}

fn holds(kind: &str, value: &Value) -> bool {
    match (kind, value) {
        ("text" | "string", Value::String(_)) | ("text[]" | "string[]", Value::Array(_)) => true,
        ("boolean", Value::Bool(_)) | ("number", Value::Number(_)) => true,
        ("int", number) => number.is_i64(),
        ("uuid", Value::String(text)) => Uuid::parse_str(text).is_ok(),
        ("date", Value::String(text)) => text.parse::<Time>().is_ok_and(|time| time.to_string() == *text),
        _ => false,
    }
}
