//! Reads a page's documents and bodies, now or as they stood at some time.

use unstale_core::plan::Raw;
use unstale_core::{Document, PageId, Time};

use crate::driver::{Db, values};
use crate::packing::{raw_at, unpack_json, unpack_text};
use crate::{Result, Store};

impl Store {
    pub async fn document(&self, page: PageId, as_of: Option<Time>) -> Result<Option<Document>> {
        self.read(move |db| document(db, version(db, page, as_of)?)).await
    }

    /// The present document of each page, in order.
    pub async fn documents(&self, pages: Vec<PageId>) -> Result<Vec<Option<Document>>> {
        self.read(move |db| pages.into_iter().map(|page| document(db, version(db, page, None)?)).collect()).await
    }

    pub async fn raw(&self, page: PageId, as_of: Option<Time>) -> Result<Option<Raw>> {
        let sql = "SELECT content_type, links, bytes FROM bodies WHERE version = ?1";
        self.read(move |db| db.one(sql, values![version(db, page, as_of)?], |row| raw_at(row, 0))).await
    }

    /// The links of each page's stored body, one a line.
    pub async fn links(&self, pages: Vec<PageId>) -> Result<Vec<String>> {
        let sql = "SELECT b.links FROM pages p JOIN bodies b ON b.version = p.shown WHERE p.id = ?1";
        self.read(move |db| {
            let lists = pages.iter().map(|page| values![*page].to_vec());
            Ok(db
                .one_for(sql, lists, |row| unpack_text(row.get(0)?))?
                .into_iter()
                .map(Option::unwrap_or_default)
                .collect())
        })
        .await
    }
}

pub(crate) fn version(db: Db, page: PageId, as_of: Option<Time>) -> Result<Option<i64>> {
    let then = "SELECT max(id) FROM versions WHERE page = ?1 AND since <= ?2 AND (until IS NULL OR until > ?2)";
    match as_of {
        Some(time) => db.value(then, values![page, time]),
        None => db.value("SELECT shown FROM pages WHERE id = ?1", values![page]),
    }
}

pub(crate) fn document(db: Db, version: Option<i64>) -> Result<Option<Document>> {
    db.one("SELECT document FROM versions WHERE id = ?1", values![version], |row| unpack_json(row.get(0)?))
}
