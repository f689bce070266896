//! Reads the rows of the `pages` table.

use unstale_core::PageId;
use unstale_core::page::{Page, State};

use crate::driver::{Db, Row, values};
use crate::sources::scanned;
use crate::stats::failing;
use crate::{Error, Result, Store};

/// Selects what [`page_at`] reads, from `pages p`.
pub(crate) const PAGES: &str = concat!(
    "SELECT p.id, p.revision, p.source, p.url, p.state, p.error, p.title, p.hash, p.version,
        p.language, p.category, p.fields, (SELECT o.url FROM pages o WHERE o.id = p.original), ",
    scanned!(),
    ",
        p.last_tried, p.last_changed, p.scraped_at, p.next_scan, p.failures, p.recipe, p.receipt, p.rhythm, p.link
    FROM pages p LEFT JOIN sources s ON s.name = p.source"
);

/// Selects one batch of pages, in the order in which they were first stored.
#[derive(Clone, Debug, Default)]
pub struct PageQuery {
    pub source: Option<String>,
    pub state: Option<State>,
    /// Only pages whose last check failed. Unlike the state `failing`, this includes those that were never read.
    pub failing: bool,
    /// Only pages whose URL or title holds this text, whatever the case of its ASCII letters.
    pub containing: Option<String>,
    /// The `id` of the last page already read.
    pub after: i64,
    pub limit: usize,
    /// Makes callers build this struct with `..Default::default()`, so that fields can be added later.
    #[doc(hidden)]
    pub _more: (),
}

/// The little that a crawl needs to know of a stored page before it checks that page.
#[derive(Clone, Debug)]
pub struct Known {
    pub url: String,
    pub state: State,
    /// True if the page's last check failed, or ended in a held removal.
    pub failed: bool,
}

impl Store {
    pub async fn page(&self, source: &str, url: &str) -> Result<Option<Page>> {
        Ok(self.pages_at(source, vec![url.to_owned()]).await?.pop().filter(|page| page.is_stored()))
    }

    /// Returns the page at each URL, in order. A URL that is not stored gives a new, empty `Page`.
    pub async fn pages_at(&self, source: &str, urls: Vec<String>) -> Result<Vec<Page>> {
        let source = source.to_owned();
        self.read(move |db| {
            let sql = format!("{PAGES} WHERE p.source = ?1 AND p.url = ?2");
            let stored = db.one_for(&sql, urls.iter().map(|url| values![source, *url].to_vec()), page_at)?;
            Ok(stored
                .into_iter()
                .zip(&urls)
                .map(|(page, url)| page.unwrap_or_else(|| Page::new(&source, url)))
                .collect())
        })
        .await
    }

    /// The URL's page in each source that has one, those with text first.
    pub async fn pages_named(&self, url: &str) -> Result<Vec<Page>> {
        let url = url.to_owned();
        let sql = format!(
            "{PAGES} WHERE p.source IN (SELECT name FROM sources) AND p.url = ?1 ORDER BY p.shown IS NULL, p.id"
        );
        self.read(move |db| db.all(&sql, values![url], page_at)).await
    }

    pub async fn pages(&self, query: PageQuery) -> Result<Vec<Page>> {
        // `|| ''` keeps the planner off the index on `source`, so the scan follows `id` and each batch resumes where
        // the last ended.
        let sql = format!(
            "{PAGES} WHERE p.id > ?1 AND p.source || '' = coalesce(?2, p.source)
                AND EXISTS (SELECT 1 FROM sources named WHERE named.name = p.source)
                AND coalesce(?3, '') IN ('', CASE WHEN p.state = 'indexed' AND p.original IS NOT NULL
                    THEN 'duplicate' ELSE p.state END)
                AND (?5 = '' OR replace(lower(p.url || ' ' || p.title), lower(?5), '') <> lower(p.url || ' ' || p.title))
                AND {}
            ORDER BY p.id LIMIT ?4",
            if query.failing { failing!() } else { "1 = 1" }
        );
        let PageQuery { source, state, containing, after, limit, .. } = query;
        let text = containing.unwrap_or_default();
        self.read(move |db| db.all(&sql, values![after, source, state.map(State::name), limit, text], page_at)).await
    }

    /// A source's pages in order of URL, from the one past `after`.
    pub async fn pages_of(&self, source: &str, after: &str, limit: usize) -> Result<Vec<Page>> {
        let (source, after) = (source.to_owned(), after.to_owned());
        let sql = format!("{PAGES} WHERE p.source = ?1 AND p.url > ?2 ORDER BY p.url LIMIT ?3");
        self.read(move |db| db.all(&sql, values![source, after, limit], page_at)).await
    }

    pub async fn known(&self, source: &str) -> Result<Vec<Known>> {
        let source = source.to_owned();
        let sql = "SELECT url, state, failures FROM pages WHERE source = ?1 ORDER BY id";
        let known = |row: Row| Ok(Known { url: row.get(0)?, state: state_at(row, 1)?, failed: row.get(2)? });
        self.read(move |db| db.all(sql, values![source], known)).await
    }

    /// The URLs of up to `count` pages that have text and begin with `prefix`, picked at random.
    pub async fn sample(&self, source: &str, prefix: &str, count: usize) -> Result<Vec<String>> {
        let (source, from, to) = (source.to_owned(), prefix.to_owned(), format!("{prefix}\u{10ffff}"));
        let sql = "SELECT url FROM pages WHERE source = ?1 AND url >= ?2 AND url < ?3 AND shown IS NOT NULL
            ORDER BY random() LIMIT ?4";
        self.read(move |db| db.all(sql, values![source, from, to, count], |row| row.get(0))).await
    }

    /// Returns the URLs of the pages that have a stored body, and whose text was made by a recipe other than `recipe`.
    pub async fn made_otherwise(&self, source: &str, recipe: i64) -> Result<Vec<String>> {
        let source = source.to_owned();
        let sql = "SELECT url FROM pages p WHERE source = ?1 AND recipe <> ?2
            AND EXISTS (SELECT 1 FROM bodies b WHERE b.version = p.shown)";
        self.read(move |db| db.all(sql, values![source, recipe], |row| row.get(0))).await
    }
}

pub(crate) fn page_by_id(db: Db, id: PageId) -> Result<Option<Page>> {
    db.one(&format!("{PAGES} WHERE p.id = ?1"), values![id], page_at)
}

pub(crate) fn page_at(row: Row) -> Result<Page> {
    Ok(Page {
        id: row.get(0)?,
        revision: row.get(1)?,
        source: row.get(2)?,
        url: row.get(3)?,
        state: state_at(row, 4)?,
        error: row.get(5)?,
        title: row.get(6)?,
        hash: row.get(7)?,
        version: row.get(8)?,
        language: row.get(9)?,
        category: row.get(10)?,
        fields: serde_json::from_str(row.get(11)?)?,
        duplicate_of: row.get(12)?,
        last_scanned: row.get(13)?,
        last_tried: row.get(14)?,
        last_changed: row.get(15)?,
        scraped_at: row.get(16)?,
        next_scan: row.get(17)?,
        failures: row.get(18)?,
        recipe: row.get(19)?,
        receipt: serde_json::from_str(row.get(20)?)?,
        link: row.get(22)?,
        rhythm: serde_json::from_str(row.get(21)?).unwrap_or_default(),
    })
}

fn state_at(row: Row, column: usize) -> Result<State> {
    State::named(row.get(column)?).ok_or_else(|| Error::Damaged("a page has an unknown state".into()))
}
