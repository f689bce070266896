//! Reads and writes the state that all the pages of a source share.

use unstale_core::{PageId, Time};

use crate::commit::Writer;
use crate::driver::{Access, Db, values};
use crate::{Fence, Result, Store, counters};

/// When the page `p` of the source `s` was last confirmed.
macro_rules! scanned {
    () => {
        "(CASE WHEN s.caught_up > p.last_scanned AND p.state = 'indexed' AND p.receipt NOT LIKE '%dated%'
            THEN s.caught_up ELSE p.last_scanned END)"
    };
}
pub(crate) use scanned;

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    /// Pages with text, whatever their state.
    pub live: usize,
    pub duplicates: usize,
}

impl Store {
    pub async fn sources(&self) -> Result<Vec<String>> {
        self.read(|db| db.all("SELECT name FROM sources ORDER BY name", &[], |row| row.get(0))).await
    }

    /// Makes the source's pages visible, under this category where they have none of their own.
    pub async fn declare(&self, source: &str, category: Option<&str>, now: Time) -> Result<()> {
        let (source, category) = (source.to_owned(), category.map(str::to_owned));
        let name = source.clone();
        let sql = "SELECT category FROM sources WHERE name = ?1";
        match self.read(move |db| db.one(sql, values![name], |row| row.get::<Option<String>>(0))).await? {
            Some(stored) if stored == category => return Ok(()),
            None if self.declare_empty(source.clone(), category.clone()).await? => return Ok(()),
            _ => {}
        }
        self.write(move |db| {
            let sql =
                "INSERT INTO sources (name, category) VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET category = ?2";
            db.run(sql, values![source, category])?;
            let sql = "SELECT id FROM pages WHERE source = ?1 AND shown IS NOT NULL AND category IS NULL";
            let pages = db.all(sql, values![source], |row| row.get(0))?;
            Writer::run(db, now, |writer| pages.into_iter().try_for_each(|page| writer.touch(page))).map(drop)
        })
        .await
    }

    /// Declares a new source that has no text, which need not wait for other commits. Returns whether it was one.
    async fn declare_empty(&self, source: String, category: Option<String>) -> Result<bool> {
        let sql = "INSERT INTO sources (name, category) VALUES (?1, ?2) ON CONFLICT DO NOTHING";
        self.concurrently(move |db| Ok(live(db, &source)? == 0 && db.run(sql, values![source, category])? > 0)).await
    }

    /// Hides a source whose pages were all removed, and drops what was noted about it.
    pub async fn undeclare(&self, source: &str) -> Result<()> {
        let source = source.to_owned();
        self.write(move |db| {
            db.run("DELETE FROM sources WHERE name = ?1", values![source])?;
            for table in ["listings", "requests", "freshness"] {
                db.run(&format!("DELETE FROM {table} WHERE source = ?1"), values![source])?;
            }
            db.run("UPDATE pages SET next_scan = NULL WHERE source = ?1", values![source])?;
            let prefix = format!("source/{source}/");
            db.run("DELETE FROM notes WHERE substr(name, 1, length(?1)) = ?1", values![prefix]).map(drop)
        })
        .await
    }

    /// Notes that the source's stream has delivered all that happened before `time`.
    pub async fn set_caught_up(&self, source: &str, time: Time, fence: &Fence) -> Result<()> {
        let (source, fence, before) = (source.to_owned(), fence.clone(), self.caught_up(source).await?);
        let is_same_day = before.is_none_or(|before| before.day() == time.day());
        self.transaction(if is_same_day { Access::Concurrent } else { Access::Write }, move |db| {
            fence.check(db)?;
            db.send("UPDATE sources SET caught_up = ?2 WHERE name = ?1", values![source, time])?;
            if is_same_day {
                return Ok(());
            }
            // The pages are touched only when the day changes, so sinks refresh `last_scanned` at most daily.
            let pages =
                db.all("SELECT id FROM pages WHERE source = ?1 AND shown IS NOT NULL", values![source], |row| {
                    row.get(0)
                })?;
            Writer::run(db, time, |writer| pages.into_iter().try_for_each(|page| writer.touch(page))).map(drop)
        })
        .await
    }

    pub async fn caught_up(&self, source: &str) -> Result<Option<Time>> {
        let source = source.to_owned();
        self.read(move |db| db.value("SELECT caught_up FROM sources WHERE name = ?1", values![source])).await
    }

    /// Returns the number of the source's pages that have text.
    pub async fn live_pages(&self, source: &str) -> Result<usize> {
        let source = source.to_owned();
        self.read(move |db| live(db, &source)).await
    }

    pub async fn tally(&self, source: &str) -> Result<Tally> {
        let source = source.to_owned();
        let sql = "SELECT count(*) FROM pages WHERE source = ?1 AND original IS NOT NULL";
        self.read(move |db| Ok(Tally { live: live(db, &source)?, duplicates: db.count(sql, values![source])? })).await
    }

    /// The number of pages with text whose URL begins with `prefix`, counted no further than `most`.
    pub async fn live_up_to(&self, source: &str, prefix: &str, most: usize) -> Result<usize> {
        let (source, from, to) = (source.to_owned(), prefix.to_owned(), format!("{prefix}\u{10ffff}"));
        let sql = "SELECT count(*) FROM (SELECT 1 FROM pages
            WHERE source = ?1 AND url >= ?2 AND url < ?3 AND shown IS NOT NULL LIMIT ?4) AS few";
        self.read(move |db| db.count(sql, values![source, from, to, most])).await
    }

    /// Up to `most` URLs that begin with `prefix`, of pages that are neither failing nor held.
    pub async fn indexed_urls(&self, source: &str, prefix: &str, most: usize) -> Result<Vec<String>> {
        let (source, from, to) = (source.to_owned(), prefix.to_owned(), format!("{prefix}\u{10ffff}"));
        let sql = "SELECT url FROM pages WHERE source = ?1 AND url >= ?2 AND url < ?3 AND state = 'indexed' LIMIT ?4";
        self.read(move |db| db.all(sql, values![source, from, to, most], |row| row.get(0))).await
    }

    /// Marks exactly the pages last confirmed before `cutoff` as withheld. Sinks then delete their rows, and chunks
    /// that were hidden as duplicates of theirs are shown again.
    pub async fn withhold(&self, source: &str, cutoff: Option<Time>, now: Time) -> Result<()> {
        let (source, name) = (source.to_owned(), source.to_owned());
        if self.read(move |db| wrongly_marked(db, &name, cutoff)).await?.is_empty() {
            return Ok(());
        }
        self.write(move |db| {
            let pages = wrongly_marked(db, &source, cutoff)?;
            Writer::run(db, now, |writer| {
                pages.iter().try_for_each(|page| {
                    db.run("UPDATE pages SET withheld = 1 - withheld WHERE id = ?1", values![page])?;
                    writer.touch(*page)?;
                    writer.refold(*page)
                })
            })
            .map(drop)
        })
        .await
    }
}

/// Returns the name of the counter of the source's pages that have text.
pub(crate) fn live_counter(source: &str) -> String {
    format!("pages of {source}")
}

pub(crate) fn live(db: Db, source: &str) -> Result<usize> {
    Ok(counters::get(db, &live_counter(source))?.max(0) as usize)
}

fn wrongly_marked(db: Db, source: &str, cutoff: Option<Time>) -> Result<Vec<PageId>> {
    let sql = concat!(
        "SELECT p.id FROM sources s CROSS JOIN pages p
        WHERE s.name = ?1 AND p.source = ?1 AND p.shown IS NOT NULL AND (",
        scanned!(),
        " < ?2) <> (p.withheld = 1)"
    );
    match cutoff {
        Some(cutoff) => db.all(sql, values![source, cutoff], |row| row.get(0)),
        None => db.all("SELECT id FROM pages WHERE source = ?1 AND withheld = 1", values![source], |row| row.get(0)),
    }
}
