//! Compares the store with itself, and rebuilds what can be derived from its documents and vectors.

use unstale_core::page::Page;
use unstale_core::plan::{self, Write};
use unstale_core::{PageId, Time};

use crate::commit::{Prepared, Writer};
use crate::driver::{Access, Db, values};
use crate::search::{keywords, nearness};
use crate::{Error, Result, Store, counters, history, pages, sources, vectors};

const WHOLE: &str = "SELECT p.id, p.url FROM pages p WHERE p.shown IS NOT NULL ORDER BY p.id";

impl Store {
    /// Returns one sentence for each kind of fault found. With `repair`, it also mends what can be mended.
    pub async fn verify(&self, repair: bool, now: Time) -> Result<Vec<String>> {
        self.transaction(if repair { Access::Write } else { Access::Read }, move |db| {
            let mut faults: Vec<String> =
                db.0.damage()?.iter().map(|line| format!("the file is damaged: {line}")).collect();
            for check in [check_pages, check_counts, check_leftovers, check_terms, check_queue, check_nearness] {
                faults.extend(check(db, repair.then_some(now))?);
            }
            Ok(faults)
        })
        .await
        .map_err(|error| match error {
            Error::Damaged(cause) if repair => Error::Corrupt(cause),
            error => error,
        })
    }
}

fn fault(count: usize, what: &str) -> Option<String> {
    (count > 0).then(|| format!("{what}: {count}"))
}

fn check_pages(db: Db, repair: Option<Time>) -> Result<Option<String>> {
    let mut torn = Vec::new();
    for (id, url) in db.all(WHOLE, &[], |row| Ok((row.get::<PageId>(0)?, row.get::<String>(1)?)))? {
        let Some(page) = pages::page_by_id(db, id)? else { continue };
        let version = history::version(db, id, None)?;
        let document = match history::document(db, version) {
            Err(Error::Damaged(_) | Error::Corrupt(_)) => None,
            read => read?,
        };
        let sql =
            "SELECT count(*) FROM chunks c JOIN passages t ON t.id = c.passage WHERE c.page = ?1 AND c.until IS NULL";
        let whole = db.value("SELECT chunks FROM versions WHERE id = ?1", values![version])?
            == Some(db.count(sql, values![id])?);
        let document = document.filter(|document| Some(document.hash()) == page.hash);
        if whole && document.is_some() {
            continue;
        }
        torn.push(url);
        let Some(now) = repair else { continue };
        let sql =
            "DELETE FROM chunks AS c WHERE page = ?1 AND NOT EXISTS (SELECT 1 FROM passages WHERE id = c.passage)";
        db.run(sql, values![id])?;
        let recipe = page.recipe;
        let write = match document {
            Some(document) => plan::reprocess(page, document, recipe),
            None => Write { text: plan::Text::Drop, ..Write::ledger(forgotten(page)) },
        };
        Writer::run(db, now, |writer| writer.page(&Prepared::of(write)?))?;
    }
    Ok(torn
        .first()
        .and_then(|first| fault(torn.len(), &format!("pages whose text or chunks are not whole, first {first}"))))
}

/// Returns the page with its text and state cleared, so that the next sync fetches it afresh.
fn forgotten(page: Page) -> Page {
    let blank = Page::new(&page.source, &page.url);
    Page { id: page.id, revision: page.revision, version: page.version, next_scan: Some(Time(0)), ..blank }
}

fn check_counts(db: Db, repair: Option<Time>) -> Result<Option<String>> {
    let mut wrong = 0;
    let sql = "SELECT source, count(shown) FROM pages GROUP BY source";
    for (source, live) in db.all(sql, &[], |row| Ok((row.get::<String>(0)?, row.get::<i64>(1)?)))? {
        let counter = sources::live_counter(&source);
        if counters::get(db, &counter)? != live {
            wrong += 1;
            if repair.is_some() {
                counters::set(db, &counter, live)?;
            }
        }
    }
    Ok(fault(wrong, "sources whose pages are miscounted"))
}

fn check_leftovers(db: Db, repair: Option<Time>) -> Result<Option<String>> {
    let left = "until IS NULL AND NOT EXISTS (SELECT 1 FROM pages p WHERE p.id = chunks.page AND p.shown IS NOT NULL)";
    let count = match repair {
        Some(_) => db.run(&format!("DELETE FROM chunks WHERE {left}"), &[])?,
        None => db.count(&format!("SELECT count(*) FROM chunks WHERE {left}"), &[])?,
    };
    Ok(fault(count, "chunks of pages that have no text"))
}

fn check_terms(db: Db, repair: Option<Time>) -> Result<Option<String>> {
    let misfiled = keywords::count_misfiled(db)?;
    if misfiled > 0 && repair.is_some() {
        keywords::rebuild(db)?;
    }
    Ok(fault(misfiled, "passages missing from the keyword index, or wrongly in it"))
}

fn check_queue(db: Db, repair: Option<Time>) -> Result<Option<String>> {
    let count = match repair {
        Some(_) => vectors::queue_missing(db)?,
        None => db.count(&format!("SELECT count(*) FROM ({}) AS missing", vectors::unqueued()), &[])?,
    };
    Ok(fault(count, "passages with no vector that are not queued for one"))
}

fn check_nearness(db: Db, repair: Option<Time>) -> Result<Option<String>> {
    let Some(model) = vectors::models(db)?.active else { return Ok(None) };
    let stored = db.count("SELECT count(*) FROM vectors WHERE model = ?1", values![model.id])?;
    let wrong = stored.abs_diff(nearness::count(db, &model)?);
    if wrong > 0 && repair.is_some() {
        nearness::rebuild(db, model.id)?;
    }
    Ok(fault(wrong, "vectors that the scan would miss or find twice"))
}
