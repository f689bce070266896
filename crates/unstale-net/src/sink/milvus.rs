//! Milvus 2.5 and later, and Zilliz Cloud, over REST v2. A row fills the fields that the collection has.

use std::collections::BTreeMap;

use async_trait::async_trait;
use reqwest::Method;
use serde::Serialize;
use serde_json::{Value, json};
use unstale_core::Fields;
use unstale_core::config::{Layout, SinkConfig};

use super::http::{Http, take};
use super::row::{NESTS, object, plain};
use super::{Collection, Error, Found, Result, Row, Scan, Sink, choose_vector};

const SCAN_ROWS: usize = 1000;

/// The most bytes that a VarChar holds. Unused ones cost nothing.
const LONGEST: usize = 65_535;

/// LangChain reads only declared fields, so these are declared. All other keys go in the dynamic field.
const STRINGS: [&str; 10] = [
    "url",
    "source",
    "title",
    "heading",
    "chunk_type",
    "category",
    "language",
    "scraped_at",
    "last_scanned",
    "currency",
];
const OTHERS: [(&str, &str); 4] =
    [("price", "Double"), ("outdated", "Bool"), ("scraped_at_unix", "Int64"), ("last_scanned_unix", "Int64")];
const INDEXED: [&str; 2] = ["url", "source"];

pub(super) struct Milvus {
    http: Http,
    config: SinkConfig,
    key: String,
    vector: String,
    /// The declared fields that we write, but for the key and the vector, as Milvus describes them.
    fields: Vec<Value>,
    /// Every declared name.
    taken: Vec<String>,
    dynamic: bool,
    loaded: bool,
}

#[derive(Serialize)]
struct Call<'a, T> {
    #[serde(rename = "collectionName")]
    collection: &'a str,
    #[serde(rename = "dbName", skip_serializing_if = "Option::is_none")]
    database: Option<&'a str>,
    #[serde(flatten)]
    body: T,
}

#[derive(Serialize)]
struct Entity<'a> {
    #[serde(flatten)]
    vector: BTreeMap<&'a str, &'a [f32]>,
    #[serde(flatten)]
    scalars: Fields,
}

impl Milvus {
    pub fn new(config: &SinkConfig) -> Result<Self> {
        let http = Http::new(config, ("authorization", "Bearer "), &[("accept-type-allow-int64", "true")])?;
        let (key, vector, fields, taken) = Default::default();
        Ok(Self { http, config: config.clone(), key, vector, fields, taken, dynamic: false, loaded: false })
    }

    async fn call(&self, [noun, verb]: [&str; 2], body: impl Serialize) -> Result<Value> {
        let body = Call { collection: &self.config.collection, database: self.config.namespace.as_deref(), body };
        let request = self.http.request(Method::POST, &["v2", "vectordb", noun, verb]).json(&body);
        let mut answer = self.http.find(request).await?.ok_or_else(|| self.http.unexpected())?;
        let cause = format!("Milvus says: {}", plain(&answer["message"]));
        // Milvus answers 200 whatever happened. The codes are those of its `merr` package.
        Err(match answer["code"].as_i64().ok_or_else(|| self.http.unexpected())? {
            0 => return Ok(take(&mut answer, "data")),
            100 => Error::Absent(cause),
            1100..=1102 | 1804 => Error::Rejected(cause),
            1400 | 1401 | 1800 => Error::Unfit(format!("{cause}; check `api_key`, which may be USER:PASSWORD")),
            102 | 105 | 700..=802 | 1700..=1806 => Error::Unfit(cause),
            _ => Error::unavailable(cause),
        })
    }

    fn unfit(&self, problem: &str) -> Error {
        Error::Unfit(format!("`{}` {problem}; set `collection` to a new name", self.config.collection))
    }
}

#[async_trait]
impl Sink for Milvus {
    async fn describe(&mut self) -> Result<Option<Collection>> {
        let mut collection = match self.call(["collections", "describe"], json!({})).await {
            Err(Error::Absent(_)) => return Ok(None),
            answer => answer?,
        };
        let fields = self.http.list(&mut collection, "/fields")?;
        let key = fields.iter().find(|field| field["primaryKey"] == true).ok_or_else(|| self.http.unexpected())?;
        if key["type"] != "VarChar" || key["autoId"] == true {
            return Err(self.unfit("has an integer or automatic key, which cannot hold the ids of chunks"));
        }
        let vectors = fields.iter().filter(|field| field["type"] == "FloatVector");
        let (name, vector) = choose_vector(&self.config, vectors.map(|field| (plain(&field["name"]), field)))?;
        let dimension = vector["params"].as_array().into_iter().flatten().find(|param| param["key"] == "dim");
        let dimension = dimension.and_then(|param| plain(&param["value"]).parse().ok());
        (self.key, self.vector) = (plain(&key["name"]), name);
        self.dynamic = collection["enableDynamicField"] == true;
        self.loaded = collection["load"] == "LoadStateLoaded";
        self.taken = fields.iter().map(|field| plain(&field["name"])).collect();
        self.fields = fields;
        self.fields.retain(|field| {
            field["primaryKey"] != true
                && field["isFunctionOutput"] != true
                && !plain(&field["type"]).ends_with("Vector")
        });
        if !self.dynamic && !self.taken.iter().any(|name| name == "text") {
            return Err(self.unfit("has no field `text`"));
        }
        Ok(Some(Collection { dimension }))
    }

    async fn create(&mut self, dimension: usize) -> Result<()> {
        // Each framework's own names, and the metric that it searches with unless told otherwise.
        let (key, vector, metric, own) = match self.config.layout {
            Layout::Flat => ("id", "vector", "COSINE", None),
            Layout::Langchain => ("pk", "vector", "L2", Some("source_name")),
            Layout::Llamaindex => ("id", "embedding", "IP", Some("doc_id")),
        };
        let vector = self.config.vector_name.as_deref().unwrap_or(vector);
        let text = json!({ "max_length": LONGEST });
        let mut fields = vec![
            json!({ "fieldName": key, "dataType": "VarChar", "isPrimary": true, "elementTypeParams": text }),
            json!({ "fieldName": vector, "dataType": "FloatVector", "elementTypeParams": { "dim": dimension } }),
            json!({ "fieldName": "text", "dataType": "VarChar", "elementTypeParams": text }),
        ];
        // Nullable, so that the application can still add rows of its own.
        let string =
            |name| json!({ "fieldName": name, "dataType": "VarChar", "nullable": true, "elementTypeParams": text });
        fields.extend(STRINGS.into_iter().chain(own).map(string));
        fields.extend(OTHERS.map(|(name, kind)| json!({ "fieldName": name, "dataType": kind, "nullable": true })));
        let mut indexes =
            vec![json!({ "fieldName": vector, "indexName": vector, "metricType": metric, "indexType": "AUTOINDEX" })];
        indexes.extend(INDEXED.map(|name| json!({ "fieldName": name, "indexName": name, "indexType": "INVERTED" })));
        let schema = json!({ "autoID": false, "enableDynamicField": true, "fields": fields });
        self.call(["collections", "create"], json!({ "schema": schema, "indexParams": indexes })).await.map(drop)
    }

    fn payload(&self, row: &Row) -> Fields {
        let mut keys = row.metadata(self.config.layout);
        let whole = Value::from(keys.clone());
        keys.insert("text".into(), row.text.clone().into());
        let mut payload = Fields::new();
        for field in &self.fields {
            let (name, kind) = (plain(&field["name"]), plain(&field["type"]));
            let value = keys.get(&name).or_else(|| row.fields.get(&name));
            let (fits, blank): (fn(&Value) -> bool, _) = match kind.as_str() {
                "VarChar" | "Text" => (Value::is_string, json!("")),
                "Bool" => (Value::is_boolean, json!(false)),
                "Float" | "Double" => (Value::is_number, json!(0)),
                "Array" => (Value::is_array, json!([])),
                "JSON" => (Value::is_object, json!({})),
                _ => (Value::is_i64, json!(0)),
            };
            let optional = field["nullable"] == true && field["defaultValue"].is_null();
            let value = match value {
                _ if kind == "JSON" && NESTS.contains(&name.as_str()) => whole.clone(),
                Some(value) if fits(value) => value.clone(),
                Some(value) if kind == "VarChar" => plain(value).into(),
                // Milvus refuses it by name, where a blank would pass for the truth.
                Some(value) if !optional => value.clone(),
                None if !optional => blank,
                _ => Value::Null,
            };
            payload.insert(name, value);
        }
        payload.extend(keys.into_iter().filter(|(name, _)| self.dynamic && !self.taken.contains(name)));
        payload
    }

    async fn upsert(&mut self, rows: &[Row]) -> Result<()> {
        let entities = rows.iter().map(|row| {
            let mut scalars = self.payload(row);
            scalars.insert(self.key.clone(), row.id.to_string().into());
            Entity { vector: [(self.vector.as_str(), &row.vector[..])].into(), scalars }
        });
        let body = BTreeMap::from([("data", entities.collect::<Vec<_>>())]);
        self.call(["entities", "upsert"], body).await.map(drop)
    }

    async fn delete(&mut self, ids: &[String]) -> Result<()> {
        self.call(["entities", "delete"], json!({ "filter": format!("{} in {}", self.key, json!(ids)) }))
            .await
            .map(drop)
    }

    /// A limited query returns any rows it likes, so a range of keys that fills the limit is split and asked again.
    /// The position is the rising list of the ranges' bounds.
    async fn scan(&mut self, from: Option<&str>) -> Result<Scan> {
        if !self.loaded {
            self.call(["collections", "load"], json!({})).await?;
            self.loaded = true;
        }
        let mut bounds = from.and_then(|from| serde_json::from_str(from).ok()).unwrap_or_else(|| vec![String::new()]);
        let mut output: Vec<_> = self.fields.iter().map(|field| plain(&field["name"])).collect();
        output.extend([self.key.clone()].into_iter().chain(self.dynamic.then(|| "$meta".to_owned())));
        loop {
            let limits =
                bounds.iter().zip([">=", "<"]).map(|(bound, is)| format!("{} {is} {}", self.key, json!(bound)));
            let filter = limits.collect::<Vec<_>>().join(" and ");
            let query =
                json!({ "filter": filter, "limit": SCAN_ROWS, "outputFields": output, "consistencyLevel": "Strong" });
            let entities = self.http.list(&mut self.call(["entities", "query"], query).await?, "")?;
            let mut rows: Vec<_> = entities.into_iter().map(|entity| found(&self.key, object(entity))).collect();
            let full = rows.len() >= SCAN_ROWS;
            rows.sort_by(|a, b| a.id.cmp(&b.id));
            rows.dedup_by(|a, b| a.id == b.id);
            if let (true, [_, _, .., last]) = (full, &rows[..]) {
                bounds.splice(1..1, [rows[rows.len() / 2].id.clone(), last.id.clone()]);
            } else {
                return Ok(Scan { rows, next: (bounds.len() > 1).then(|| json!(bounds[1..]).to_string()) });
            }
        }
    }
}

fn found(key: &str, mut payload: Fields) -> Found {
    let id = payload.remove(key).map(|id| plain(&id)).unwrap_or_default();
    // Some versions give a JSON field as its text.
    for (_, value) in payload.iter_mut().filter(|(name, _)| NESTS.contains(&name.as_str())) {
        *value = value.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_else(|| value.take());
    }
    Found { id, payload }
}
