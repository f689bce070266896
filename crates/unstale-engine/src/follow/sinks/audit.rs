//! Compares the rows in a sink with the index, and deletes those that should not be there.
//!
//! A row belongs to this index if it carries the index's id, or if the store records writing it. Any other row is
//! deleted only if the user asks, only if it is for one of the index's URLs, and only once the index's own rows for
//! that URL are in the sink.

use std::collections::{HashMap, HashSet};

use serde::Serialize;
use unstale_core::config::web_url;
use unstale_net::sink::{Connection, StoredRow};
use unstale_store::{DeliveryState, PageSelection, PageUpdate};
use uuid::Uuid;

use super::{Outcome, SinkLease, writer};

/// How a sink differs from the index, in rows.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Differences {
    /// Rows of this index that the sink holds.
    pub rows: usize,
    /// Chunks that have no row in the sink.
    pub missing: usize,
    /// Rows whose text or payload is not the page's present one.
    pub outdated: usize,
    /// Rows that this index wrote, for chunks that it no longer has.
    pub orphaned: usize,
    /// Rows that another program wrote, for URLs that the index has or had.
    pub rivals: usize,
    /// Rows that another program wrote, for anything else.
    pub unrelated: usize,
}

/// Sorts the rows that a scan found in a sink's collection by who wrote them.
#[derive(Default)]
pub struct Inventory {
    /// The digest of each row that the store records as written to this sink, by the row's id.
    known: HashMap<Uuid, i64>,
    /// These rows name this index as their writer, but the store has no record of them in this sink.
    pub untracked: Vec<RowRef>,
    pub rivals: Vec<RowRef>,
    unrelated: usize,
    /// True if the scan reached the end of the collection.
    pub whole: bool,
}

pub struct RowRef {
    id: String,
    /// The URL of the row's page, spelled as in the store.
    url: String,
}

pub struct Auditor<'a> {
    pub lease: &'a SinkLease<'a>,
    pub connection: &'a mut Connection,
}

impl Auditor<'_> {
    /// Reads the collection, up to about `most` rows.
    pub async fn inventory(&mut self, most: usize) -> Outcome<Inventory> {
        let held = self.lease.store.held_ids(self.lease.name).await?;
        let (mut inventory, mut from, mut read) = (Inventory::default(), None, 0);
        while !inventory.whole && read < most {
            let scan = self.connection.scan(from.as_deref()).await?;
            read += scan.rows.len();
            let mut others = Vec::new();
            for row in scan.rows {
                match chunk_id(&row.id).filter(|id| held.contains(id)) {
                    Some(id) => drop(inventory.known.insert(id, self.connection.stored_digest(&row))),
                    None if row.index() == Some(&self.lease.index) => {
                        inventory.untracked.push(RowRef { url: row.url().unwrap_or_default().to_owned(), id: row.id });
                    }
                    None => others.push(row),
                }
            }
            let (count, rivals) = (others.len(), self.rivals_among(others).await?);
            inventory.unrelated += count - rivals.len();
            inventory.rivals.extend(rivals);
            (inventory.whole, from) = (scan.next.is_none(), scan.next);
        }
        Ok(inventory)
    }

    async fn rivals_among(&self, rows: Vec<StoredRow>) -> Outcome<Vec<RowRef>> {
        let spelt =
            |row: &StoredRow| row.url().map(spellings).into_iter().flatten().map(|url| (row.id.clone(), url)).collect();
        let candidates: Vec<_> = rows.iter().flat_map::<Vec<_>, _>(spelt).collect();
        let ours =
            self.lease.store.landed(self.lease.name, candidates.iter().map(|(_, url)| url.clone()).collect()).await?;
        let matches = candidates.into_iter().zip(ours).filter(|(_, landed)| landed.is_some());
        let mut rivals: Vec<_> = matches.map(|((id, url), _)| RowRef { id, url }).collect();
        rivals.dedup_by(|a, b| a.id == b.id);
        Ok(rivals)
    }

    /// Counts the differences. With `repair`, each missing or outdated row is marked `IN_DOUBT` in the store, so that
    /// the next delivery writes it again.
    pub async fn compare(&mut self, inventory: &Inventory, model: &str, repair: bool) -> Outcome<Differences> {
        let Inventory { known, untracked, rivals, unrelated, .. } = inventory;
        let mut found =
            Differences { rows: known.len() + untracked.len(), unrelated: *unrelated, ..Default::default() };
        // An earlier store may have written a row under an id that this store will write too. The loop below counts
        // such a row as outdated, and not as missing, orphaned or a rival.
        let (mut orphans, mut rivals) = (ids(untracked), ids(rivals));
        let mut after = 0;
        loop {
            let updates = self.lease.store.page_updates(self.lease.name, None, PageSelection::Touched, after).await?;
            let Some(last) = updates.last() else { break };
            after = last.position;
            let mut doubted = Vec::new();
            for PageUpdate { chunks, mut state, .. } in updates {
                let (mut stale, before) = (state.held.clone(), state.clone());
                let left = if chunks.is_empty() { &mut found.orphaned } else { &mut found.outdated };
                stale.retain(|id, _| known.contains_key(id));
                chunks.iter().for_each(|stored| _ = stale.remove(&stored.chunk.id));
                *left += stale.len();
                for row in chunks.into_iter().map(|chunk| writer::row(chunk, "", &self.lease.index, model)) {
                    let id = row.id.to_string();
                    match known.get(&row.id) {
                        Some(digest) if *digest == self.connection.digest(&row) => continue,
                        None if !orphans.remove(id.as_str()) && !rivals.remove(id.as_str()) => found.missing += 1,
                        _ => found.outdated += 1,
                    }
                    state.held.insert(row.id, DeliveryState::IN_DOUBT);
                    state.owed = true;
                }
                doubted.extend((repair && state != before).then_some(state));
            }
            if !doubted.is_empty() {
                self.lease.store.settle(self.lease.name, &self.lease.fence, doubted, None, None).await?;
            }
        }
        Ok(Differences { orphaned: found.orphaned + orphans.len(), rivals: rivals.len(), ..found })
    }

    /// Removes from `rows` those that hold a vector which unstale does not write, such as a sparse one, so that they
    /// are not deleted. Returns that vector's name for each.
    pub async fn spare_other_vectors(&mut self, rows: &mut Vec<RowRef>) -> Outcome<Vec<String>> {
        // A row that this index has written over since the inventory kept its vectors, and must not be deleted.
        let held = self.lease.store.held_ids(self.lease.name).await?;
        rows.retain(|row| chunk_id(&row.id).is_none_or(|id| !held.contains(&id)));
        let ids: Vec<_> = rows.iter().map(|row| row.id.clone()).collect();
        let spared = self.connection.with_other_vectors(&ids).await?;
        rows.retain(|row| !spared.contains_key(&row.id));
        Ok(spared.into_values().collect())
    }

    /// Deletes these rows from the sink, except where the index's own rows for their URL are not there yet. Returns how
    /// many it deleted, and how many must stay for now.
    pub async fn delete_replaced(&mut self, rows: &[RowRef]) -> Outcome<(usize, usize)> {
        if rows.is_empty() {
            return Ok((0, 0));
        }
        // A delivery since the inventory may have written one of these ids, and that row must stay.
        let held = self.lease.store.held_ids(self.lease.name).await?;
        let rows: Vec<_> = rows.iter().filter(|row| chunk_id(&row.id).is_none_or(|id| !held.contains(&id))).collect();
        let landed = self.lease.store.landed(self.lease.name, rows.iter().map(|row| row.url.clone()).collect()).await?;
        let replaced = rows.iter().zip(landed).filter(|(_, landed)| *landed != Some(false));
        let ids: Vec<_> = replaced.map(|(row, _)| row.id.clone()).collect();
        let deleted = ids.len() - self.connection.delete(&ids).await?.len();
        Ok((deleted, rows.len() - deleted))
    }
}

/// Parses a row's id only if it is spelled as unstale writes UUIDs. Most databases take another spelling of the same
/// UUID for another row.
fn chunk_id(id: &str) -> Option<Uuid> {
    Uuid::try_parse(id).ok().filter(|parsed| parsed.to_string() == id)
}

fn ids(rows: &[RowRef]) -> HashSet<&str> {
    rows.iter().map(|row| row.id.as_str()).collect()
}

/// Returns the URLs under which the store may have the page that another loader calls `written`. Other loaders keep a
/// fragment, and add or drop the last slash.
fn spellings(written: &str) -> Vec<String> {
    let mut spellings = vec![unstale_core::printable(written).into_owned()];
    if let Ok(mut url) = web_url(written) {
        url.set_fragment(None);
        spellings.push(url.to_string());
        let path = url.path().strip_suffix('/').map_or_else(|| format!("{}/", url.path()), str::to_owned);
        url.set_path(&path);
        spellings.push(url.into());
    }
    spellings.dedup();
    spellings
}
