//! Reads a page's documents and bodies, now or as they stood at some time.

use std::collections::HashMap;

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

    /// Returns the stored size, in bytes, of the present document of each of these pages that has one.
    pub async fn document_sizes(&self, pages: Vec<PageId>) -> Result<HashMap<PageId, usize>> {
        let sql = "SELECT p.id, CAST(length(v.document) AS BIGINT) FROM pages p JOIN versions v ON v.id = p.shown
            WHERE p.id = ?1";
        self.read(move |db| {
            let lists = pages.iter().map(|page| values![*page].to_vec());
            let sizes = db.one_for(sql, lists, |row| Ok((row.get(0)?, row.get::<i64>(1)? as usize)))?;
            Ok(sizes.into_iter().flatten().collect())
        })
        .await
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
