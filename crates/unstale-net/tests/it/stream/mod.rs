//! Each test keeps a plain map in step with a stream, as the engine keeps its store.

mod kafka;
mod postgres;
mod publications;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use unstale_core::Time;
use unstale_net::stream::{Change, Error, Origin, Stream};

use crate::site::PATIENCE;

/// The service that this variable names, or `None` to skip the test.
fn service(variable: &str) -> Option<String> {
    let value = std::env::var(variable).ok();
    if value.is_none() {
        assert!(std::env::var_os("UNSTALE_TEST_SERVICES").is_none(), "{variable} is not set");
        eprintln!("skipped: {variable} is not set; .ci/services/streams.sh sets it");
    }
    value
}

#[derive(Clone, Default)]
struct Mirror {
    url: String,
    table: String,
    publication: Option<String>,
    /// Tells two followers of one table apart.
    owner: String,
    position: Option<String>,
    rows: BTreeMap<String, Value>,
    unseen: BTreeSet<String>,
    delivered: usize,
    copies: usize,
    said: Vec<String>,
}

impl Mirror {
    async fn open(&self, afresh: bool) -> Result<Stream, Error> {
        let origin = Origin {
            url: &self.url,
            table: Some(&self.table),
            publication: self.publication.as_deref(),
            name: "Stock list",
            owner: &self.owner,
        };
        Stream::open(origin, self.position.as_deref(), afresh).await
    }

    async fn step(&mut self, stream: &mut Stream) -> Result<Option<Time>, Error> {
        let batch = tokio::time::timeout(PATIENCE, stream.next()).await.unwrap()?;
        if batch.starts_copy {
            (self.unseen, self.copies) = (self.rows.keys().cloned().collect(), self.copies + 1);
        }
        self.delivered += batch.changes.len();
        self.said.extend(batch.notice);
        for change in batch.changes {
            match change {
                Change::Upsert { key, row, .. } => {
                    self.unseen.remove(key.as_ref().unwrap());
                    self.rows.insert(key.unwrap(), row.into());
                }
                Change::Delete { key } => drop(self.rows.remove(&key)),
                Change::Event(event) => panic!("no test here keeps every message: {event:?}"),
                Change::Bad { place, cause } => self.said.push(format!("{place}: {cause}")),
            }
        }
        if batch.position.is_some() {
            self.position = batch.position;
        }
        Ok(batch.caught_up)
    }

    async fn catch_up(&mut self, stream: &mut Stream) -> Result<(), Error> {
        let start = Time::from(jiff::Timestamp::now());
        loop {
            let caught_up = self.step(stream).await?;
            stream.stored().await?;
            if caught_up >= Some(start) {
                let gone = std::mem::take(&mut self.unseen);
                self.rows.retain(|key, _| !gone.contains(key));
                return Ok(());
            }
        }
    }

    async fn sync(&mut self) -> Result<(), Error> {
        let mut stream = self.open(false).await?;
        self.catch_up(&mut stream).await?;
        stream.close().await;
        Ok(())
    }
}
