//! What each sink should hold for a page, and what it may hold now.
//!
//! Before a row is written to or deleted from a sink, it is marked here as in doubt. So after a crash, the sink has no
//! row that the store does not know of, and the store is not sure of any row that the sink lacks.

use std::collections::{BTreeMap, HashSet};

use unstale_core::page::Page;
use unstale_core::{Hash, ModelId, PageId, Served, Time};
use uuid::Uuid;

use crate::chunks::{self, JOINED, SERVED, VISIBLE, served_at};
use crate::driver::{Db, Row, values};
use crate::sinks::CONCERNED;
use crate::{Error, Fence, Result, Store, pages, vectors};

/// A batch ends when it reaches either of these limits. Together they keep its vectors to some tens of megabytes.
const BATCH_PAGES: usize = 500;
const BATCH_CHUNKS: usize = 2000;

const ENTRY_BYTES: usize = 24;

/// Which pages to read for a sink.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PageSelection {
    /// Selects the pages that changed after a position.
    Touched,
    /// Selects the pages waiting for a retry whose vectors are all ready now.
    Embedded,
    /// Selects the pages waiting for a retry, even if their vectors are not ready.
    Waiting,
    /// Selects the pages that the sink would not take.
    Refused,
}

impl PageSelection {
    /// Selects each page's id, its position, and whether it is withheld, for the sink `?1` after the position `?2`.
    fn sql(self) -> String {
        // A waiting page that changed again after the sink's cursor is left out, since `Touched` will select it.
        let owed = "SELECT p.id, p.id, p.withheld FROM deliveries d CROSS JOIN sinks k CROSS JOIN pages p
            WHERE d.sink = ?1 AND d.owed = 1 AND d.page > ?2 AND k.name = ?1 AND p.id = d.page AND p.touched <= k.reached";
        match self {
            Self::Touched => format!(
                "SELECT p.id, p.touched, p.withheld FROM pages p WHERE p.touched > ?2 AND {CONCERNED} ORDER BY p.touched"
            ),
            Self::Embedded => format!(
                "{owed} AND d.refusal IS NULL AND NOT EXISTS (SELECT 1 FROM chunks c WHERE c.page = d.page AND {VISIBLE}
                    AND NOT EXISTS (SELECT 1 FROM vectors v WHERE v.passage = c.passage AND v.model = k.model))
                ORDER BY d.page"
            ),
            Self::Waiting => format!("{owed} AND d.refusal IS NULL ORDER BY d.page"),
            Self::Refused => format!("{owed} AND d.refusal IS NOT NULL ORDER BY d.page"),
        }
    }
}

/// A chunk with its vector, if that has been made.
#[derive(Clone, Debug)]
pub struct Stored {
    pub chunk: Served,
    /// The hash of the text that was embedded.
    pub hash: Hash,
    pub vector: Option<Vec<f32>>,
}

/// What is known of one page in one sink.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DeliveryState {
    pub page: PageId,
    /// The fingerprint of each row that the sink may hold.
    pub held: BTreeMap<Uuid, i64>,
    /// True if the page must be delivered again, although the sink's cursor has passed it.
    pub owed: bool,
    pub refusal: Option<String>,
}

impl DeliveryState {
    /// The fingerprint of a row that may be absent, or in any state.
    pub const IN_DOUBT: i64 = 0;
}

#[derive(Clone, Debug)]
pub struct PageUpdate {
    pub page: Page,
    /// What to pass as `after` to go on from here.
    pub position: i64,
    /// This is empty for a page that is removed, withheld or wholly a duplicate.
    pub chunks: Vec<Stored>,
    pub state: DeliveryState,
}

impl Store {
    /// The next batch of pages for a sink, from one snapshot. With no `model`, no vector is read.
    pub async fn page_updates(
        &self,
        sink: &str,
        model: Option<ModelId>,
        selection: PageSelection,
        after: i64,
    ) -> Result<Vec<PageUpdate>> {
        let sql = selection.sql();
        let sink = sink.to_owned();
        self.read(move |db| {
            let listed = |row: Row| Ok((row.get(0)?, row.get(1)?, row.get::<bool>(2)?));
            let listed = db.all(&format!("{sql} LIMIT ?3"), values![sink, after, BATCH_PAGES], listed)?;
            let (mut updates, mut count) = (Vec::new(), 0);
            for (id, position, withheld) in listed {
                let Some(page) = pages::page_by_id(db, id)? else { continue };
                let served = if withheld { Vec::new() } else { chunks::of_page(db, id)? };
                let chunks = served.into_iter().map(|chunk| stored(db, chunk, model)).collect::<Result<Vec<_>>>()?;
                count += chunks.len();
                updates.push(PageUpdate { page, position, chunks, state: delivery_state(db, &sink, id)? });
                if count >= BATCH_CHUNKS {
                    break;
                }
            }
            Ok(updates)
        })
        .await
    }

    /// Returns whether a page has been touched, or has got its vectors, since the sink's last delivery.
    pub async fn has_page_updates(&self, sink: &str) -> Result<bool> {
        let sink = sink.to_owned();
        self.read(move |db| {
            let reached = db.value("SELECT reached FROM sinks WHERE name = ?1", values![sink])?.unwrap_or(0);
            let any = |selection: PageSelection, after: i64| {
                db.value::<i64>(&format!("{} LIMIT 1", selection.sql()), values![sink, after]).map(|id| id.is_some())
            };
            Ok(any(PageSelection::Touched, reached)? || any(PageSelection::Embedded, 0)?)
        })
        .await
    }

    /// Chunks that a page no longer shows: their old text and times, with the page's present fields.
    pub async fn former_chunks(&self, page: PageId, ids: HashSet<Uuid>, model: ModelId) -> Result<Vec<Stored>> {
        self.read(move |db| {
            let sql = "SELECT uuid, id, since FROM chunks WHERE page = ?1 ORDER BY id";
            let all = db.all(sql, values![page], |row| Ok((row.get(0)?, (row.get(1)?, row.get(2)?))))?;
            let latest: BTreeMap<Uuid, (i64, Time)> = all.into_iter().filter(|(id, _)| ids.contains(id)).collect();
            let sql = format!(
                "{SERVED} chunks c CROSS JOIN pages p CROSS JOIN sources s CROSS JOIN passages t {JOINED} AND c.id = ?1"
            );
            let mut former = Vec::new();
            for (row, since) in latest.into_values() {
                if let Some(chunk) = db.one(&sql, values![row], served_at)? {
                    former.push(stored(db, Served { scraped_at: since, last_scanned: since, ..chunk }, Some(model))?);
                }
            }
            Ok(former)
        })
        .await
    }

    /// Saves the delivery states. In the same transaction, moves the sink's cursor to `reached` and sets the time of
    /// its last delivery to `delivered`, where these are given.
    pub async fn settle(
        &self,
        sink: &str,
        fence: &Fence,
        states: Vec<DeliveryState>,
        reached: Option<i64>,
        delivered: Option<Time>,
    ) -> Result<()> {
        let (sink, fence) = (sink.to_owned(), fence.clone());
        self.concurrently(move |db| {
            fence.check(db)?;
            for DeliveryState { page, held, owed, refusal } in states {
                if held.is_empty() && !owed {
                    db.send("DELETE FROM deliveries WHERE page = ?1 AND sink = ?2", values![page, sink])?;
                    continue;
                }
                let entries =
                    held.iter().flat_map(|(id, print)| id.into_bytes().into_iter().chain(print.to_le_bytes()));
                let sql =
                    "INSERT INTO deliveries (page, sink, held, trusted, owed, refusal) VALUES (?1, ?2, ?3, 1, ?4, ?5)
                    ON CONFLICT (page, sink) DO UPDATE SET held = ?3, trusted = 1, owed = ?4, refusal = ?5";
                db.send(sql, values![page, sink, entries.collect::<Vec<u8>>(), owed, refusal])?;
            }
            let sql = "UPDATE sinks SET reached = coalesce(?2, reached), last_delivered = coalesce(?3, last_delivered)
                WHERE name = ?1";
            db.run(sql, values![sink, reached, delivered]).map(drop)
        })
        .await
    }

    /// The id of every row that the sink may hold.
    pub async fn held_ids(&self, sink: &str) -> Result<HashSet<Uuid>> {
        let sink = sink.to_owned();
        self.read(move |db| {
            let mut ids = HashSet::new();
            let sql = "SELECT held FROM deliveries WHERE sink = ?1";
            db.each(sql, values![sink], |row| row.get(0).map(|held| ids.extend(entries(held).map(|(id, _)| id))))?;
            Ok(ids)
        })
        .await
    }
}

fn stored(db: Db, chunk: Served, model: Option<ModelId>) -> Result<Stored> {
    let sql = "SELECT embedded FROM passages WHERE id = ?1";
    let hash = db.one(sql, values![chunk.passage], |row| row.get::<&str>(0).map(Hash::of))?;
    let hash = hash.ok_or_else(|| Error::Damaged("a chunk has no passage".into()))?;
    let vector = model.map(|model| vectors::vector(db, model, chunk.passage)).transpose()?.flatten();
    Ok(Stored { chunk, hash, vector })
}

fn delivery_state(db: Db, sink: &str, page: PageId) -> Result<DeliveryState> {
    let sql = "SELECT held, trusted, owed, refusal FROM deliveries WHERE page = ?1 AND sink = ?2";
    let read = |row: Row| {
        let trusted: bool = row.get(1)?;
        let held = entries(row.get(0)?).map(|(id, print)| (id, if trusted { print } else { DeliveryState::IN_DOUBT }));
        Ok(DeliveryState { page, held: held.collect(), owed: row.get(2)?, refusal: row.get(3)? })
    };
    Ok(db.one(sql, values![page, sink], read)?.unwrap_or(DeliveryState { page, ..DeliveryState::default() }))
}

fn entries(held: &[u8]) -> impl Iterator<Item = (Uuid, i64)> {
    held.as_chunks::<ENTRY_BYTES>().0.iter().map(|entry| {
        let id = Uuid::from_bytes(std::array::from_fn(|i| entry[i]));
        (id, i64::from_le_bytes(std::array::from_fn(|i| entry[16 + i])))
    })
}
