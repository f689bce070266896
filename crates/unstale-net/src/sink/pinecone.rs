//! Pinecone's serverless indexes, over its REST API. `url` is the control plane, or one index's own host.

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use reqwest::{Method, RequestBuilder};
use serde::Serialize;
use serde_json::{Value, json};
use unstale_core::Fields;
use unstale_core::config::SinkConfig;
use url::Url;
use uuid::Uuid;

use super::http::{Http, take};
use super::row::object;
use super::{Collection, Contents, Error, OwnKeys, Result, Row, Scan, Sink, StoredRow, ids_of};

const VERSION: (&str, &str) = ("x-pinecone-api-version", "2026-04");

/// The default region, which is the only one that the free plan has.
const REGION: &str = "aws/us-east-1";

/// The most ids that one `list` request returns.
const SCAN_ROWS: &str = "100";

/// The most bytes of ids in the URL of one fetch. A whole `list` page of unstale's ids fits, but another writer's ids
/// may be 512 bytes each.
const FETCH_BYTES: usize = 4100;

/// How long a read may still miss a write. Pinecone gives no bound, but a write usually shows within a few seconds.
const READ_LAG: Duration = Duration::from_secs(15);

/// The key of a record's sparse vector.
const SPARSE: &str = "sparseValues";

pub(super) struct Pinecone {
    control: Http,
    data: Http,
    config: SinkConfig,
}

#[derive(Serialize)]
struct Upsert<'a> {
    vectors: Vec<Record<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<&'a str>,
}

#[derive(Serialize)]
struct Delete<'a> {
    ids: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<&'a str>,
}

#[derive(Serialize)]
struct Record<'a> {
    id: Uuid,
    values: &'a [f32],
    metadata: Fields,
    #[serde(flatten)]
    other_vectors: Fields,
}

impl Pinecone {
    pub fn new(config: &SinkConfig) -> Result<Self> {
        let control = Http::new(config, ("api-key", ""), &[VERSION])?;
        Ok(Self { data: control.clone(), control, config: config.clone() })
    }

    fn namespace(&self) -> Option<&str> {
        self.config.namespace.as_deref()
    }

    fn get(&self, what: &str) -> RequestBuilder {
        self.data.request(Method::GET, &["vectors", what]).query(&[("namespace", self.namespace())])
    }

    /// Whether `url` is one index's own host, such as `docs-c01b5b5.svc.aped-4627-b74a.pinecone.io`.
    fn url_is_an_index(&self) -> bool {
        self.control.base.host_str().is_some_and(|host| host.contains(".svc.") && host.ends_with(".pinecone.io"))
    }
}

#[async_trait]
impl Sink for Pinecone {
    fn request_bytes(&self) -> usize {
        2_000_000
    }

    fn read_lag(&self) -> Duration {
        READ_LAG
    }

    async fn describe(&mut self) -> Result<Option<Collection>> {
        let index = if self.url_is_an_index() {
            self.data.send(self.data.request(Method::POST, &["describe_index_stats"]).json(&json!({}))).await?
        } else {
            let request = self.control.request(Method::GET, &["indexes", &self.config.collection]);
            let Some(index) = self.control.find(request).await? else { return Ok(None) };
            if index["status"]["ready"] == false {
                let cause = format!("the index `{}` is not ready", self.config.collection);
                return Err(Error::Unavailable { cause, retry_after: Some(Duration::from_secs(2)) });
            }
            let host = index["host"].as_str().ok_or_else(|| self.control.unexpected())?;
            let host = host.split_once("://").map_or(host, |(_, host)| host);
            let url = Url::parse(&format!("{}://{host}", self.control.base.scheme()));
            self.data.base = url.map_err(|_| self.control.unexpected())?;
            index
        };
        let sparse = || Error::Unfit(format!("`{}` is a sparse index; name a dense one", self.config.collection));
        Ok(Some(Collection { dimension: Some(index["dimension"].as_u64().ok_or_else(sparse)? as usize) }))
    }

    async fn create(&mut self, dimension: usize) -> Result<()> {
        let (cloud, region) = self.config.region.as_deref().unwrap_or(REGION).split_once('/').unwrap_or_default();
        let body = json!({
            "name": self.config.collection, "dimension": dimension, "metric": "cosine",
            "spec": { "serverless": { "cloud": cloud, "region": region } },
        });
        self.control.send(self.control.request(Method::POST, &["indexes"]).json(&body)).await.map(drop)
    }

    fn payload(&self, row: &Row) -> Fields {
        row.unnested(self.config.layout)
    }

    async fn read(&mut self, ids: &[String]) -> Result<HashMap<String, Contents>> {
        // Pinecone's fetch refuses an id with a space. No id that unstale writes has one.
        let ids: Vec<_> = ids.iter().filter(|id| !id.contains(' ')).map(|id| ("ids", id)).collect();
        let longest = ids.iter().map(|(_, id)| id.len() + "&ids=".len()).max().unwrap_or(1);
        let mut found = HashMap::new();
        for ids in ids.chunks((FETCH_BYTES / longest).max(1)) {
            let mut answer = self.data.send(self.get("fetch").query(ids)).await?;
            for (id, mut record) in object(take(&mut answer, "vectors")) {
                let mut contents = Contents { payload: object(take(&mut record, "metadata")), ..Contents::default() };
                if record[SPARSE]["indices"].get(0).is_some_and(Value::is_number) {
                    contents.other_vectors.insert(SPARSE.into(), take(&mut record, SPARSE));
                }
                found.insert(id, contents);
            }
        }
        Ok(found)
    }

    async fn upsert(&mut self, rows: &[Row], own: &OwnKeys) -> Result<()> {
        let mut stored = self.read(&ids_of(rows)).await?;
        let records = rows.iter().map(|row| {
            let Contents { payload, other_vectors } = stored.remove(&row.id.to_string()).unwrap_or_default();
            Record { id: row.id, values: &row.vector, metadata: own.merge(self.payload(row), payload), other_vectors }
        });
        let body = Upsert { vectors: records.collect(), namespace: self.namespace() };
        let answer = self.data.send(self.data.request(Method::POST, &["vectors", "upsert"]).json(&body)).await?;
        if answer["upsertedCount"] == rows.len() { Ok(()) } else { Err(self.data.unexpected()) }
    }

    async fn delete(&mut self, ids: &[String]) -> Result<()> {
        let body = Delete { ids, namespace: self.namespace() };
        // A namespace exists only once it has had a record, and until then a delete is a 404.
        self.data.find(self.data.request(Method::POST, &["vectors", "delete"]).json(&body)).await.map(drop)
    }

    async fn scan(&mut self, from: Option<&str>) -> Result<Scan> {
        let request = self.get("list").query(&[("limit", Some(SCAN_ROWS)), ("paginationToken", from)]);
        let listed = self.data.send(request).await?;
        let next = listed["pagination"]["next"].as_str().filter(|next| !next.is_empty()).map(str::to_owned);
        let ids = listed["vectors"].as_array().into_iter().flatten().filter_map(|record| record["id"].as_str());
        let ids: Vec<_> = ids.map(str::to_owned).collect();
        let rows = self.read(&ids).await?.into_iter().map(|(id, contents)| StoredRow { id, payload: contents.payload });
        Ok(Scan { rows: rows.collect(), next })
    }
}
