//! Gathers the changes of one batch, and keeps only the last for each key, so that a burst is indexed once.

use std::collections::HashMap;

use super::Change;

/// A batch is one transaction of the store: large enough to spread its cost, small enough to take well under a second.
const MAX_ROWS: usize = 1000;
const MAX_CHANGES: usize = 4 * MAX_ROWS;
const MAX_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct Changes {
    list: Vec<Option<Change>>,
    latest: HashMap<String, usize>,
    bytes: usize,
    /// If true, every change is kept, because the messages' keys do not identify records.
    pub keeps_all: bool,
}

impl Changes {
    /// `bytes` is the change's size on the wire.
    pub fn push(&mut self, mut change: Change, bytes: usize) {
        self.bytes += bytes;
        if let Change::Upsert { key: Some(key), .. } | Change::Delete { key } = &change
            && !self.keeps_all
            && let Some(index) = self.latest.insert(key.clone(), self.list.len())
            && let Some(Change::Upsert { row: mut earlier, .. }) = self.list[index].take()
            && let Change::Upsert { row, unchanged, .. } = &mut change
        {
            unchanged.retain(|column| earlier.remove(column).map(|value| row.insert(column.clone(), value)).is_none());
        }
        self.list.push(Some(change));
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.latest.len() >= MAX_ROWS || self.list.len() >= MAX_CHANGES || self.bytes >= MAX_BYTES
    }

    pub fn into_vec(self) -> Vec<Change> {
        self.list.into_iter().flatten().collect()
    }
}
