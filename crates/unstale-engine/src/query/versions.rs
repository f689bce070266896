//! Lists the texts that a page has had, and compares any two of them.

use serde::Serialize;
use unstale_core::page::Page;
use unstale_core::{Document, Fields, Time, diff};
use unstale_store::StoredVersion;

use super::ledger::Ledger;
use crate::{Error, Result};

/// One text that a page has had.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Version {
    /// Names the version. A later one has a higher id.
    pub id: i64,
    /// When it was stored.
    pub since: Time,
    /// When it was replaced or removed. It is `None` for the present text.
    pub until: Option<Time>,
    /// The page's title then.
    pub title: String,
    /// The page's typed values then, such as `price`.
    pub fields: Fields,
}

/// How two versions of a page differ.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// A unified diff of their Markdown.
    pub diff: String,
    /// Each field that differs, as `{"price": {"from": 49, "to": 75}}`.
    pub fields: Fields,
}

impl Ledger {
    /// Returns up to `limit` versions of a page, newest first. With `before`, only those with a lower id.
    pub async fn versions(
        &self,
        url: &str,
        source: Option<&str>,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Vec<Version>> {
        let (page, _) = self.locate(url, source).await?;
        let stored = self.context.store.versions(page.id, before.unwrap_or(i64::MAX), limit).await?;
        let version = |StoredVersion { id, since, until, title, fields }| Version { id, since, until, title, fields };
        Ok(stored.into_iter().map(version).collect())
    }

    /// Compares the two versions of a page that have these ids.
    pub async fn compare(&self, url: &str, source: Option<&str>, from: i64, to: i64) -> Result<Comparison> {
        let (page, _) = self.locate(url, source).await?;
        let old = self.version(&page, from).await?;
        let new = self.version(&page, to).await?;
        Ok(Comparison { diff: diff::documents(&old, &new), fields: diff::fields(&old.fields, &new.fields) })
    }

    async fn version(&self, page: &Page, id: i64) -> Result<Document> {
        let missing = || Error::not_found(format!("{} has no version {id}; it may be past `retention`", page.url));
        self.context.store.version(page.id, id).await?.ok_or_else(missing)
    }
}
