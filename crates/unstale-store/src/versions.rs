//! Reads the list of texts that a page has had.

use unstale_core::{Document, Fields, PageId, Time};

use crate::driver::{Row, values};
use crate::packing::unpack_json;
use crate::{Result, Store};

/// One row of `versions`, without its text.
#[derive(Clone, Debug)]
pub struct StoredVersion {
    pub id: i64,
    pub since: Time,
    pub until: Option<Time>,
    pub title: String,
    pub fields: Fields,
}

impl Store {
    /// Returns up to `limit` of the page's versions whose id is below `before`, newest first.
    pub async fn versions(&self, page: PageId, before: i64, limit: usize) -> Result<Vec<StoredVersion>> {
        let sql =
            "SELECT id, since, until, document FROM versions WHERE page = ?1 AND id < ?2 ORDER BY id DESC LIMIT ?3";
        let version = |row: Row| {
            let Document { title, fields, .. } = unpack_json(row.get(3)?)?;
            Ok(StoredVersion { id: row.get(0)?, since: row.get(1)?, until: row.get(2)?, title, fields })
        };
        self.read(move |db| db.all(sql, values![page, before, limit], version)).await
    }

    /// Returns the document of the version with this id, unless that is not one of the page's.
    pub async fn version(&self, page: PageId, id: i64) -> Result<Option<Document>> {
        let sql = "SELECT document FROM versions WHERE id = ?1 AND page = ?2";
        self.read(move |db| db.one(sql, values![id, page], |row| unpack_json(row.get(0)?))).await
    }
}
