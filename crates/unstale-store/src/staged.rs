//! Removals and rewrites that wait for the guard, or for the user's consent.

use unstale_core::Time;
use unstale_core::guard::{Grounds, Rewrite, Suspicion};
use unstale_core::page::{Page, Receipt, State};
use unstale_core::plan::{Capture, Staged};
use unstale_core::{Document, PageId};

use crate::driver::{Db, Row, values};
use crate::packing::{PackedRaw, pack_json, raw_at, unpack_json};
use crate::{Result, Store, history, pages};

#[derive(Clone, Debug)]
pub struct Suspect {
    pub page: PageId,
    pub url: String,
    pub suspicion: Suspicion,
    /// The time of the page's last check.
    pub seen: Time,
    /// True if the page's last check failed, so that what an earlier check staged may no longer be true.
    pub unconfirmed: bool,
    /// True if an earlier run held the page.
    pub is_held: bool,
}

pub(crate) struct PackedStage {
    suspicion: Suspicion,
    payload: Vec<u8>,
    raw: Option<PackedRaw>,
}

impl PackedStage {
    pub fn of(staged: &Staged) -> Result<Self> {
        let (payload, raw) = match staged {
            Staged::Removal(absence) => (pack_json(absence)?, None),
            Staged::Rewrite(capture, _) => (pack_json(capture)?, capture.raw.as_ref().map(PackedRaw::of).transpose()?),
        };
        Ok(Self { suspicion: staged.suspicion(), payload, raw })
    }
}

/// The `kind` and `gist` columns of each suspicion that has no fingerprint.
const COLUMNS: [(Suspicion, &str, i64); 7] = [
    (Suspicion::Gone(Grounds::Stated), "gone", 0),
    (Suspicion::Gone(Grounds::Inferred), "gone", 1),
    (Suspicion::Gone(Grounds::OutOfScope), "gone", 2),
    (Suspicion::Moved, "moved", 0),
    (Suspicion::Rewritten(Rewrite::Blank), "rewritten", 1),
    (Suspicion::Rewritten(Rewrite::Emptied), "rewritten", 2),
    (Suspicion::Rewritten(Rewrite::Shortened), "rewritten", 3),
];

fn to_columns(suspicion: Suspicion) -> (&'static str, i64) {
    if let Suspicion::Rewritten(Rewrite::Replaced(fingerprint)) = suspicion {
        return ("rewritten", fingerprint as i64);
    }
    let row = COLUMNS.into_iter().find(|(known, ..)| *known == suspicion);
    row.map_or(("gone", 0), |(_, kind, gist)| (kind, gist))
}

fn from_columns(kind: &str, gist: i64) -> Suspicion {
    match COLUMNS.into_iter().find(|row| (row.1, row.2) == (kind, gist)) {
        Some((suspicion, ..)) => suspicion,
        None if kind == "rewritten" => Suspicion::Rewritten(Rewrite::Replaced(gist as u64)),
        None => Suspicion::Gone(Grounds::Inferred),
    }
}

pub(crate) fn set(db: Db, page: PageId, stage: Option<&PackedStage>) -> Result<()> {
    db.send("DELETE FROM staged WHERE page = ?1", values![page])?;
    let Some(PackedStage { suspicion, payload, raw }) = stage else { return Ok(()) };
    let (kind, gist) = to_columns(*suspicion);
    let (content_type, links, bytes) =
        raw.as_ref().map_or((None, None, None), |raw| (raw.content_type.as_ref(), Some(&raw.links), Some(&raw.bytes)));
    let sql = "INSERT INTO staged (page, kind, gist, payload, content_type, links, bytes) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)";
    db.send(sql, values![page, kind, gist, payload, content_type, links, bytes])
}

impl Store {
    pub async fn suspects(&self, source: &str) -> Result<Vec<Suspect>> {
        let source = source.to_owned();
        let sql = "SELECT p.id, p.url, s.kind, s.gist, p.last_tried, p.receipt, p.state
            FROM staged s CROSS JOIN pages p WHERE p.id = s.page AND p.source = ?1 ORDER BY s.page";
        let suspect = |row: Row| {
            let suspicion = from_columns(row.get(2)?, row.get(3)?);
            let unconfirmed = serde_json::from_str::<Receipt>(row.get(5)?)?.failing_since.is_some();
            let is_held = row.get::<&str>(6)? == State::Held.name();
            Ok(Suspect { page: row.get(0)?, url: row.get(1)?, suspicion, seen: row.get(4)?, unconfirmed, is_held })
        };
        self.read(move |db| db.all(sql, values![source], suspect)).await
    }

    pub async fn count_held(&self, source: &str) -> Result<usize> {
        let source = source.to_owned();
        self.read(move |db| {
            db.count("SELECT count(*) FROM pages WHERE source = ?1 AND state = 'held'", values![source])
        })
        .await
    }

    /// Returns one of the source's held pages, if it has any.
    pub async fn a_held_page(&self, source: &str) -> Result<Option<Page>> {
        let source = source.to_owned();
        let sql = "SELECT p.id FROM staged s CROSS JOIN pages p
            WHERE p.id = s.page AND p.source = ?1 AND p.state = 'held' ORDER BY s.page LIMIT 1";
        self.read(move |db| db.value(sql, values![source])?.map_or(Ok(None), |id| pages::page_by_id(db, id))).await
    }

    /// Returns each of these pages that still has something staged. For a staged rewrite, the page's present document
    /// comes too.
    pub async fn staged(&self, pages: Vec<PageId>) -> Result<Vec<(Page, Staged, Option<Document>)>> {
        self.read(move |db| pages.into_iter().filter_map(|page| staged_for(db, page).transpose()).collect()).await
    }
}

fn staged_for(db: Db, id: PageId) -> Result<Option<(Page, Staged, Option<Document>)>> {
    let sql = "SELECT kind, payload, content_type, links, bytes, gist FROM staged WHERE page = ?1";
    let staged = db.one(sql, values![id], |row| {
        let Suspicion::Rewritten(rewrite) = from_columns(row.get(0)?, row.get(5)?) else {
            return Ok((Staged::Removal(unpack_json(row.get(1)?)?), None));
        };
        let raw = row.get::<Option<&[u8]>>(4)?.map(|_| raw_at(row, 2)).transpose()?;
        let capture = Capture { raw, ..unpack_json(row.get(1)?)? };
        Ok((Staged::Rewrite(Box::new(capture), rewrite), Some(id)))
    })?;
    let (Some((staged, rewritten)), Some(page)) = (staged, pages::page_by_id(db, id)?) else { return Ok(None) };
    let old = rewritten.map(|id| history::document(db, history::version(db, id, None)?)).transpose()?.flatten();
    Ok(Some((page, staged, old)))
}
