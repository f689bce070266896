//! Finds the pages to check next, and keeps the checks that were asked for.

use std::ops::Range;

use unstale_core::page::Page;
use unstale_core::{PageId, Time};

use crate::driver::{Row, values};
use crate::pages::{PAGES, page_at};
use crate::{Result, Store};

/// The range from which a new request's `asked` number is drawn. The number rises when the request is repeated. If it
/// always began at the same value, a slow worker could mistake a later request for the one that it had read, and delete
/// it.
const FIRST_ASKED: Range<i64> = 1 << 32..1 << 62;

/// A check that a hook or a client asked for. With no `url`, it covers the whole source.
#[derive(Clone, Debug)]
pub struct Request {
    pub url: Option<String>,
    asked: i64,
}

impl Store {
    /// When the source's next page is due.
    pub async fn next_due(&self, source: &str) -> Result<Option<Time>> {
        let source = source.to_owned();
        let sql = "SELECT min(next_scan) FROM pages WHERE source = ?1 AND next_scan IS NOT NULL";
        self.read(move |db| db.value(sql, values![source])).await
    }

    /// Returns the pages that are due by `time`, earliest first, starting after the cursor `after`. With `tried_by`,
    /// returns only pages with text that have not been checked since that time.
    pub async fn due(
        &self,
        source: &str,
        time: Time,
        tried_by: Option<Time>,
        after: (Time, PageId),
        limit: usize,
    ) -> Result<Vec<Page>> {
        let source = source.to_owned();
        let sql = format!(
            "{PAGES} WHERE p.source = ?1 AND p.next_scan IS NOT NULL AND p.next_scan <= ?2 AND (p.next_scan, p.id) > (?4, ?5)
            AND (?3 IS NULL OR (p.last_tried <= ?3 AND p.shown IS NOT NULL)) ORDER BY p.next_scan, p.id LIMIT ?6"
        );
        self.read(move |db| db.all(&sql, values![source, time, tried_by, after.0, after.1, limit], page_at)).await
    }

    /// Returns the `Indexed` pages whose URL begins with `prefix`, least recently checked first.
    pub async fn longest_unchecked(&self, source: &str, prefix: &str, limit: usize) -> Result<Vec<Page>> {
        let (source, from, to) = (source.to_owned(), prefix.to_owned(), format!("{prefix}\u{10ffff}"));
        let sql = format!(
            "{PAGES} WHERE p.id IN (SELECT id FROM pages WHERE source = ?1 AND url >= ?2 AND url < ?3 AND state = 'indexed'
                ORDER BY last_tried LIMIT ?4)
            ORDER BY p.last_tried"
        );
        self.read(move |db| db.all(&sql, values![source, from, to, limit], page_at)).await
    }

    /// The time of the source's latest check, whatever came of it.
    pub async fn last_tried(&self, source: &str) -> Result<Option<Time>> {
        let source = source.to_owned();
        self.read(move |db| db.value("SELECT max(last_tried) FROM pages WHERE source = ?1", values![source])).await
    }

    /// Records a request to check these URLs or, with no `urls`, the whole source.
    pub async fn request(&self, source: &str, urls: Option<Vec<String>>) -> Result<()> {
        let (source, urls) = (source.to_owned(), urls.unwrap_or_else(|| vec![String::new()]));
        let sql = "INSERT INTO requests (source, url, asked) VALUES (?1, ?2, ?3)
            ON CONFLICT (source, url) DO UPDATE SET asked = requests.asked + 1";
        let asked = fastrand::i64(FIRST_ASKED);
        self.apart("requests".into(), move |db| {
            urls.iter().try_for_each(|url| db.send(sql, values![source, url, asked]))
        })
        .await
    }

    pub async fn requested_sources(&self) -> Result<Vec<String>> {
        self.read(|db| db.all("SELECT DISTINCT source FROM requests", &[], |row| row.get(0))).await
    }

    /// Returns the source's open requests. A request for the whole source comes first.
    pub async fn requests(&self, source: &str, limit: usize) -> Result<Vec<Request>> {
        let source = source.to_owned();
        let request = |row: Row| {
            Ok(Request { url: Some(row.get::<String>(0)?).filter(|url| !url.is_empty()), asked: row.get(1)? })
        };
        let sql = "SELECT url, asked FROM requests WHERE source = ?1 ORDER BY url LIMIT ?2";
        self.read(move |db| db.all(sql, values![source, limit], request)).await
    }

    /// Forgets these requests, unless they were made again after they were read.
    pub async fn fulfil(&self, source: &str, requests: Vec<Request>) -> Result<()> {
        let source = source.to_owned();
        let sql = "DELETE FROM requests WHERE source = ?1 AND url = ?2 AND asked = ?3";
        self.apart("requests".into(), move |db| {
            let forget = |Request { url, asked }: &Request| {
                db.send(sql, values![source, url.as_deref().unwrap_or_default(), *asked])
            };
            requests.iter().try_for_each(forget)
        })
        .await
    }
}
