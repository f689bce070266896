//! The last good copy of each sitemap, feed and llms.txt, so that an unchanged one costs a 304.

use unstale_core::Time;

use crate::driver::{LockMode, Row, values};
use crate::packing::{pack, unpack};
use crate::{Result, Store};

#[derive(Clone, Debug)]
pub struct Listing {
    pub fetched: Time,
    pub etag: Option<String>,
    pub last_modified: Option<String>,
    pub content_type: Option<String>,
    pub bytes: Vec<u8>,
}

impl Store {
    pub async fn listing(&self, source: &str, url: &str) -> Result<Option<Listing>> {
        let (source, url) = (source.to_owned(), url.to_owned());
        let sql =
            "SELECT fetched, etag, last_modified, content_type, bytes FROM listings WHERE source = ?1 AND url = ?2";
        let listing = |row: Row| {
            let (fetched, etag, last_modified, content_type) = (row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?);
            Ok(Listing { fetched, etag, last_modified, content_type, bytes: unpack(row.get(4)?)? })
        };
        self.read(move |db| db.one(sql, values![source, url], listing)).await
    }

    /// The URLs that have been listings of this source.
    pub async fn listings(&self, source: &str) -> Result<Vec<String>> {
        let source = source.to_owned();
        self.read(move |db| db.all("SELECT url FROM listings WHERE source = ?1", values![source], |row| row.get(0)))
            .await
    }

    /// Stores the last good copy of a listing, or deletes it if `listing` is `None`.
    pub async fn keep_listing(&self, source: &str, url: &str, listing: Option<Listing>) -> Result<()> {
        let (source, url) = (source.to_owned(), url.to_owned());
        self.concurrently(move |db| {
            db.0.lock(&format!("listing {url}"), LockMode::Exclusive)?;
            db.run("DELETE FROM listings WHERE source = ?1 AND url = ?2", values![source, url])?;
            let Some(Listing { fetched, etag, last_modified, content_type, bytes }) = listing else { return Ok(()) };
            let sql = "INSERT INTO listings (source, url, fetched, etag, last_modified, content_type, bytes)
                VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)";
            db.run(sql, values![source, url, fetched, etag, last_modified, content_type, pack(&bytes)?]).map(drop)
        })
        .await
    }
}
