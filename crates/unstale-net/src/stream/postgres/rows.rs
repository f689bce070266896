//! Makes whole rows of replicated tuples, which lack generated columns and large values that an update left alone.

use std::collections::HashMap;
use std::time::Duration;

use tokio_postgres::{Client, SimpleQueryMessage};

use super::catalog::Shape;
use super::pgoutput::Cell;
use crate::stream::changes::Changes;
use crate::stream::reader::Malformed;
use crate::stream::{Change, Error, Row, join_key};

/// The most incomplete rows in a batch. Each is read again from the table and may be large, so the limit is low.
const MAX_PARTIAL: usize = 200;

#[derive(Default)]
pub struct Rows {
    pub changes: Changes,
    /// The key's columns, for each row that came in part.
    partial: HashMap<String, Vec<String>>,
    /// The transactions that wrote those rows.
    writers: Vec<u32>,
}

/// The tuples of one replicated change, with their columns' names.
pub struct Tuples<'a> {
    pub names: &'a [String],
    pub old: Option<Vec<Cell>>,
    pub new: Option<Vec<Cell>>,
}

impl Tuples<'_> {
    /// `None` if the value was not sent.
    fn cell<'t>(&self, tuple: &'t Option<Vec<Cell>>, name: &str) -> Option<Option<&'t str>> {
        match tuple.as_ref()?.get(self.names.iter().position(|it| it == name)?)? {
            Cell::Null => Some(None),
            Cell::Unchanged => None,
            Cell::Text(text) => Some(Some(text)),
        }
    }

    fn before(&self, name: &str) -> Option<&str> {
        self.cell(&self.old, name)?
    }

    /// The column's value after the change, from the old tuple if the new one omits it. A null in the old tuple may
    /// only mean "not part of the key", so it is never used.
    fn after(&self, name: &str) -> Option<Option<&str>> {
        self.cell(&self.new, name).or_else(|| self.before(name).map(Some))
    }
}

impl Rows {
    pub fn is_full(&self) -> bool {
        self.changes.is_full() || self.partial.len() >= MAX_PARTIAL
    }

    /// Fails if the change does not carry the table's key.
    pub fn add(&mut self, shape: &Shape, tuples: &Tuples, xid: u32, bytes: usize) -> Result<(), Malformed> {
        let old_key = shape.key().iter().map(|name| tuples.before(name)).collect::<Option<Vec<_>>>();
        let old_key =
            tuples.old.as_ref().map(|_| old_key.map(|parts| join_key(&parts)).ok_or(Malformed)).transpose()?;
        if tuples.new.is_none() {
            self.changes.push(Change::Delete { key: old_key.ok_or(Malformed)? }, bytes);
            return Ok(());
        }
        let parts = shape.key().iter().map(|name| Some(tuples.after(name)??.to_string()));
        let parts = parts.collect::<Option<Vec<_>>>().ok_or(Malformed)?;
        let key = join_key(&parts);
        if let Some(old_key) = old_key.filter(|old_key| *old_key != key) {
            self.changes.push(Change::Delete { key: old_key }, 0);
        }
        let (mut row, mut unchanged) = (Row::new(), Vec::new());
        for column in &shape.columns {
            match tuples.after(&column.name) {
                Some(text) => drop(row.insert(column.name.clone(), column.value(text))),
                None => unchanged.push(column.name.clone()),
            }
        }
        if !unchanged.is_empty() {
            self.partial.insert(key.clone(), parts);
            self.writers.push(xid);
        }
        self.changes.push(Change::Upsert { key: Some(key), row, unchanged, place: None }, bytes);
        Ok(())
    }

    /// Replaces each partial row by the table's current row. One that no longer exists is dropped, as its deletion will
    /// follow in the stream.
    pub async fn complete(self, shape: &Shape, client: &Client) -> Result<Vec<Change>, Error> {
        let mut changes = self.changes.into_vec();
        let lacking = changes.iter().filter_map(|change| match change {
            Change::Upsert { key: Some(key), unchanged, .. } if !unchanged.is_empty() => self.partial.get(key).cloned(),
            _ => None,
        });
        let keys: Vec<_> = lacking.collect();
        if keys.is_empty() {
            return Ok(changes);
        }
        await_visibility(client, &self.writers).await?;
        let mut whole = HashMap::new();
        for message in client.simple_query(&shape.select(Some(&keys))).await? {
            if let SimpleQueryMessage::Row(row) = message {
                whole.extend([shape.row(&(0..row.len()).map(|index| row.get(index).map(String::from)).collect())]);
            }
        }
        changes.retain_mut(|change| match change {
            Change::Upsert { key: Some(key), row, unchanged, .. } if !unchanged.is_empty() => {
                unchanged.clear();
                whole.remove(key).map(|whole| *row = whole).is_some()
            }
            _ => true,
        });
        Ok(changes)
    }
}

/// Waits until queries can see these transactions. A commit is replicated as soon as it is logged, which is earlier.
async fn await_visibility(client: &Client, writers: &[u32]) -> Result<(), Error> {
    const SNAPSHOT: &str =
        "SELECT txid_snapshot_xmax(s), ARRAY(SELECT txid_snapshot_xip(s)) FROM txid_current_snapshot() s";
    loop {
        let snapshot = client.query_one(SNAPSHOT, &[]).await?;
        let (next, running): (i64, Vec<i64>) = (snapshot.try_get(0)?, snapshot.try_get(1)?);
        // The stream has only the low 32 bits of an id, which wrap around.
        let ended =
            |xid: &u32| (xid.wrapping_sub(next as u32) as i32) < 0 && running.iter().all(|it| *it as u32 != *xid);
        if writers.iter().all(ended) {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}
