//! Qdrant, over its REST API.

use std::collections::BTreeMap;

use async_trait::async_trait;
use reqwest::{Method, RequestBuilder};
use serde::Serialize;
use serde_json::{Value, json};
use unstale_core::Fields;
use unstale_core::config::{Layout, SinkConfig};
use uuid::Uuid;

use super::http::{Http, take};
use super::row::{object, plain};
use super::{Collection, Error, Found, Result, Row, Scan, Sink, choose_vector};

const SCAN_ROWS: usize = 500;

/// In strict mode, which Qdrant Cloud sets, a filter on any other key is refused.
const INDEXES: [(&str, &str); 11] = [
    ("url", "keyword"),
    ("source", "keyword"),
    ("category", "keyword"),
    ("language", "keyword"),
    ("chunk_type", "keyword"),
    ("outdated", "bool"),
    ("price", "float"),
    ("scraped_at", "datetime"),
    ("last_scanned", "datetime"),
    ("scraped_at_unix", "integer"),
    ("last_scanned_unix", "integer"),
];

pub(super) struct Qdrant {
    http: Http,
    config: SinkConfig,
    /// Empty for a collection's one unnamed vector.
    vector: String,
    indexed: Fields,
}

#[derive(Serialize)]
struct Point<'a> {
    id: Uuid,
    vector: Vector<'a>,
    payload: Fields,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Vector<'a> {
    Unnamed(&'a [f32]),
    Named(BTreeMap<&'a str, &'a [f32]>),
}

impl Qdrant {
    pub fn new(config: &SinkConfig) -> Result<Self> {
        let http = Http::new(config, ("api-key", ""), &[])?;
        Ok(Self { http, config: config.clone(), vector: String::new(), indexed: Fields::new() })
    }

    fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.http.request(method, &[&["collections", self.config.collection.as_str()], path].concat())
    }

    /// Without `wait`, Qdrant answers before it has checked or applied the change.
    async fn apply(&self, request: RequestBuilder) -> Result<()> {
        match self.http.send(request.query(&[("wait", true)])).await?["result"]["status"].as_str() {
            Some("completed") => Ok(()),
            Some(status) => Err(Error::unavailable(format!("Qdrant left a write unfinished, as `{status}`"))),
            None => Err(self.http.unexpected()),
        }
    }
}

#[async_trait]
impl Sink for Qdrant {
    async fn describe(&mut self) -> Result<Option<Collection>> {
        let Some(answer) = self.http.find(self.request(Method::GET, &[])).await? else { return Ok(None) };
        let params = answer.pointer("/result/config/params").ok_or_else(|| self.http.unexpected())?;
        let vectors = match &params["vectors"] {
            unnamed if unnamed["size"].is_u64() => vec![(String::new(), unnamed.clone())],
            named => object(named.clone()).into_iter().collect(),
        };
        let (name, vector) = choose_vector(&self.config, vectors)?;
        self.vector = name;
        self.indexed = object(answer["result"]["payload_schema"].clone());
        Ok(Some(Collection { dimension: vector["size"].as_u64().map(|size| size as usize) }))
    }

    async fn create(&mut self, dimension: usize) -> Result<()> {
        let vector = json!({ "size": dimension, "distance": "Cosine" });
        let vectors = self.config.vector_name.as_ref().map_or_else(|| vector.clone(), |name| json!({ name: vector }));
        self.http.send(self.request(Method::PUT, &[]).json(&json!({ "vectors": vectors }))).await.map(drop)
    }

    async fn prepare(&mut self) -> Result<()> {
        let (prefix, own): (_, &[_]) = match self.config.layout {
            Layout::Flat => ("", &[("fields.price", "float")]),
            Layout::Langchain => ("metadata.", &[("source_name", "keyword")]),
            Layout::Llamaindex => ("", &[("source_name", "keyword"), ("doc_id", "keyword")]),
        };
        for (key, schema) in INDEXES.iter().chain(own) {
            let key = format!("{prefix}{key}");
            if !self.indexed.contains_key(&key) {
                // It does not wait: indexing a large collection takes long, and nothing of ours needs the index.
                let request = self.request(Method::PUT, &["index"]);
                match self.http.send(request.json(&json!({ "field_name": key, "field_schema": schema }))).await {
                    // A key that may only write points, or a limit on indexes, is no reason to hold rows back.
                    Err(Error::Unfit(_) | Error::Rejected(_)) => break,
                    answer => answer?,
                };
            }
        }
        Ok(())
    }

    fn payload(&self, row: &Row) -> Fields {
        let mut metadata = row.metadata(self.config.layout);
        if self.config.layout == Layout::Langchain {
            return object(json!({ "page_content": row.text, "metadata": metadata }));
        }
        metadata.insert("text".into(), row.text.clone().into());
        metadata
    }

    async fn upsert(&mut self, rows: &[Row]) -> Result<()> {
        let points = rows.iter().map(|row| {
            let vector = match self.vector.as_str() {
                "" => Vector::Unnamed(&row.vector),
                name => Vector::Named([(name, &row.vector[..])].into()),
            };
            Point { id: row.id, vector, payload: self.payload(row) }
        });
        let body = BTreeMap::from([("points", points.collect::<Vec<_>>())]);
        self.apply(self.request(Method::PUT, &["points"]).json(&body)).await
    }

    async fn delete(&mut self, ids: &[String]) -> Result<()> {
        let points: Vec<_> = ids.iter().map(|id| point_id(id)).collect();
        self.apply(self.request(Method::POST, &["points", "delete"]).json(&json!({ "points": points }))).await
    }

    async fn scan(&mut self, from: Option<&str>) -> Result<Scan> {
        let body = json!({ "limit": SCAN_ROWS, "offset": from.map(point_id), "with_payload": true });
        let mut answer = self.http.send(self.request(Method::POST, &["points", "scroll"]).json(&body)).await?;
        let points = self.http.list(&mut answer, "/result/points")?.into_iter();
        let rows =
            points.map(|mut point| Found { id: plain(&point["id"]), payload: object(take(&mut point, "payload")) });
        let next = Some(&answer["result"]["next_page_offset"]).filter(|next| !next.is_null()).map(plain);
        Ok(Scan { rows: rows.collect(), next })
    }
}

/// Another writer's ids may be integers.
fn point_id(id: &str) -> Value {
    id.parse::<u64>().map_or_else(|_| id.into(), Value::from)
}
