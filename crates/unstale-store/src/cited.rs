//! Looks chunks up by their ids, whether or not they are still served.

use unstale_core::page::Page;
use unstale_core::{ChunkType, PageId, Time};
use uuid::Uuid;

use crate::driver::{Db, Row, values};
use crate::{Result, Store, chunks, pages};

/// A chunk as it last stood, with its page as that is now.
#[derive(Clone, Debug)]
pub struct Cited {
    pub page: Page,
    pub text: String,
    pub kind: Option<ChunkType>,
    /// When the chunk came onto its page.
    pub since: Time,
    /// When it left its page, if it has.
    pub until: Option<Time>,
    /// Whether a change of the page was logged then or later. If none was, the page was only read in a new way.
    pub has_page_changed: bool,
}

impl Store {
    /// Returns each chunk, in order, from one snapshot. An id that the store never had, or has pruned, gives `None`.
    pub async fn cited(&self, ids: Vec<Uuid>) -> Result<Vec<Option<Cited>>> {
        self.read(move |db| ids.iter().map(|id| cited(db, *id)).collect()).await
    }
}

fn cited(db: Db, id: Uuid) -> Result<Option<Cited>> {
    let sql = "SELECT c.page, t.embedded, c.text_from, c.own_text, c.since, c.until,
            (SELECT count(*) FROM changes l WHERE l.page = c.page AND l.at >= c.until), c.kind
        FROM chunks c CROSS JOIN passages t WHERE c.uuid = ?1 AND t.id = c.passage
        ORDER BY c.until IS NULL DESC, c.id DESC LIMIT 1";
    let read = |row: Row| {
        let text = chunks::text_at(row, 1)?;
        let page = Page { id: row.get(0)?, ..Page::default() };
        let kind = ChunkType::named(row.get(7)?);
        Ok(Cited { page, text, kind, since: row.get(4)?, until: row.get(5)?, has_page_changed: row.get::<i64>(6)? > 0 })
    };
    let Some(cited) = db.one(sql, values![id], read)? else { return Ok(None) };
    Ok(pages::page_by_id(db, cited.page.id)?.map(|page| Cited { page, ..cited }))
}

/// Returns the ids of the chunks that the page's change with this `seq` and time ended.
///
/// Those that reprocessing ended since the page's change before are among them. Their text was still true until now,
/// and an application may have kept their ids.
pub(crate) fn retired(db: Db, page: PageId, seq: i64, at: Time) -> Result<Vec<Uuid>> {
    let before = "SELECT max(at) FROM changes WHERE page = ?1 AND seq < ?2 AND at < ?3";
    let before: Time = db.value(before, values![page, seq, at])?.unwrap_or(Time(i64::MIN));
    let sql = "SELECT uuid FROM chunks WHERE page = ?1 AND until > ?2 AND until <= ?3
        EXCEPT SELECT uuid FROM chunks WHERE page = ?1 AND since <= ?3 AND (until IS NULL OR until > ?3)
        ORDER BY 1";
    db.all(sql, values![page, before, at], |row| row.get(0))
}
