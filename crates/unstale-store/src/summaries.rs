//! Reads and confirms pages without their text, for a file of millions of records of which few have changed.

use unstale_core::page::{Receipt, State};
use unstale_core::{PageId, Time};

use crate::commit::Writer;
use crate::driver::{Row, values};
use crate::{Error, Fence, Result, Store};

/// What is needed to tell whether a record has changed.
#[derive(Clone, Debug)]
pub struct PageSummary {
    pub id: PageId,
    pub revision: i64,
    pub url: String,
    pub state: State,
    pub last_scanned: Option<Time>,
    pub scraped_at: Option<Time>,
    pub receipt: Receipt,
    /// True if a removal or a rewrite of the page is staged.
    pub staged: bool,
}

/// Records that a check found a page unchanged.
#[derive(Clone, Copy, Debug)]
pub struct Confirmation {
    pub page: PageId,
    pub revision: i64,
    pub before: Option<Time>,
    pub scanned: Time,
}

impl Store {
    /// The least and the greatest id of the source's pages.
    pub async fn span(&self, source: &str) -> Result<Option<(PageId, PageId)>> {
        let source = source.to_owned();
        let span = |row: Row| Ok(row.get::<Option<PageId>>(0)?.zip(row.get(1)?));
        let sql = "SELECT min(id), max(id) FROM pages WHERE source = ?1";
        self.read(move |db| Ok(db.one(sql, values![source], span)?.flatten())).await
    }

    /// The source's first pages within a span of ids, in the order that they are stored in.
    pub async fn summaries(
        &self,
        source: &str,
        (first, last): (PageId, PageId),
        limit: usize,
    ) -> Result<Vec<PageSummary>> {
        let source = source.to_owned();
        let sql = "SELECT p.id, p.revision, p.url, p.state, p.last_scanned, p.scraped_at, p.receipt, s.page
            FROM pages p LEFT JOIN staged s ON s.page = p.id
            WHERE p.id >= ?2 AND p.id <= ?3 AND p.source || '' = ?1 ORDER BY p.id LIMIT ?4";
        let summary = |row: Row| {
            Ok(PageSummary {
                id: row.get(0)?,
                revision: row.get(1)?,
                url: row.get(2)?,
                state: State::named(row.get(3)?).ok_or_else(|| Error::Damaged("a page has an unknown state".into()))?,
                last_scanned: row.get(4)?,
                scraped_at: row.get(5)?,
                receipt: serde_json::from_str(row.get(6)?)?,
                staged: row.get::<Option<PageId>>(7)?.is_some(),
            })
        };
        self.read(move |db| db.all(sql, values![source, first, last, limit], summary)).await
    }

    /// Moves each page's `last_scanned`, unless someone else wrote the page after it was read.
    pub async fn confirm(&self, pages: Vec<Confirmation>, fence: Option<Fence>, now: Time) -> Result<()> {
        if pages.is_empty() {
            return Ok(());
        }
        self.concurrently(move |db| {
            fence.iter().try_for_each(|fence| fence.check(db))?;
            Writer::run(db, now, |writer| pages.iter().try_for_each(|page| writer.confirm(page))).map(drop)
        })
        .await
    }
}
