//! How each source is doing, now and over time.

use std::time::Duration;

use unstale_core::Time;
use unstale_core::page::{ChangeKind, Page};
use unstale_core::time::CLOCK_SKEW;

use crate::counters::Counter;
use crate::driver::{Row, values};
use crate::pages::{PAGES, page_at};
use crate::sources::scanned;
use crate::{Result, Store, notes};

/// A prime, by which page numbers are scattered for a sample that stays the same from one call to the next.
const SCATTER: i64 = 1_000_003;

/// An SQL condition for whether the last check of the page `p` failed.
macro_rules! failing {
    () => {
        "(p.state = 'failing' OR (p.state = 'skipped' AND p.failures > 0))"
    };
}
pub(crate) use failing;

/// Counts of a source's pages.
#[derive(Clone, Copy, Debug, Default)]
pub struct SourceStats {
    pub pages: usize,
    pub stale: usize,
    /// The number of pages whose last check failed, including pages that were never read successfully.
    pub failing: usize,
    /// Those of the stale pages whose last confirmation was timed by a clock that was ahead.
    pub of_unknown_age: usize,
    pub held: usize,
    pub withheld: usize,
    pub last_scanned: Option<Time>,
    pub last_changed: Option<Time>,
    pub work: Work,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Work {
    pub checks: usize,
    pub unchanged: usize,
    pub chunks_reused: usize,
}

#[derive(Clone, Debug)]
pub struct Alert {
    pub seq: i64,
    pub at: Time,
    pub source: String,
    pub kind: String,
    pub pages: usize,
}

impl Store {
    /// A page is stale if it was last confirmed more than `max_age` ago, or at a time that is still to come.
    pub async fn stats(&self, source: &str, max_age: Duration, now: Time) -> Result<SourceStats> {
        let source = source.to_owned();
        let sql = concat!(
            "SELECT count(p.shown), count(CASE WHEN p.shown IS NOT NULL AND ",
            scanned!(),
            " < ?2 THEN 1 END),
                count(CASE WHEN ",
            failing!(),
            " THEN 1 END), count(CASE WHEN p.state = 'held' THEN 1 END),
                count(CASE WHEN p.withheld = 1 THEN 1 END), max(p.last_changed),
                max(CASE WHEN p.shown IS NOT NULL THEN ",
            scanned!(),
            " END),
                count(CASE WHEN p.shown IS NOT NULL AND (s.caught_up > ?3 OR (s.caught_up IS NULL AND p.last_scanned > ?3
                    AND p.receipt NOT LIKE '%\"dated\":true%')) THEN 1 END)
            FROM sources s CROSS JOIN pages p WHERE s.name = ?1 AND p.source = ?1"
        );
        self.read(move |db| {
            let work = |r: Row| Ok(Work { checks: r.get(0)?, unchanged: r.get(1)?, chunks_reused: r.get(2)? });
            let work =
                db.one("SELECT checks, unchanged, reused FROM sources WHERE name = ?1", values![source], work)?;
            let stats = |r: Row| {
                let of_unknown_age = r.get(7)?;
                Ok(SourceStats {
                    pages: r.get(0)?,
                    stale: r.get::<usize>(1)? + of_unknown_age,
                    failing: r.get(2)?,
                    of_unknown_age,
                    held: r.get(3)?,
                    withheld: r.get(4)?,
                    last_changed: r.get(5)?,
                    last_scanned: r.get(6)?,
                    work: work.unwrap_or_default(),
                })
            };
            Ok(db.one(sql, values![source, now - max_age, now + CLOCK_SKEW], stats)?.unwrap_or_default())
        })
        .await
    }

    /// The page of the source that has failed most often in a row, and when the first failing page is next due.
    pub async fn longest_failing(&self, source: &str) -> Result<Option<(Page, Option<Time>)>> {
        let source = source.to_owned();
        let longest = format!("{PAGES} WHERE p.source = ?1 AND {} ORDER BY p.failures DESC, p.id LIMIT 1", failing!());
        let next = concat!("SELECT min(p.next_scan) FROM pages p WHERE p.source = ?1 AND ", failing!());
        self.read(move |db| {
            let Some(page) = db.one(&longest, values![source], page_at)? else { return Ok(None) };
            Ok(Some((page, db.value(next, values![source])?)))
        })
        .await
    }

    /// About `share` of the source's pages that have text, each with its number of chunks.
    pub async fn cross_section(&self, source: &str, share: f64) -> Result<Vec<(Page, usize)>> {
        let (source, below) = (source.to_owned(), (share.min(1.0) * SCATTER as f64) as i64);
        let sql = format!(
            "{PAGES} WHERE p.source = ?1 AND p.id % {SCATTER} * 2654435761 % {SCATTER} < ?2 AND p.shown IS NOT NULL"
        );
        self.read(move |db| {
            let pages = db.all(&sql, values![source, below], page_at)?;
            let sql = "SELECT count(*) FROM chunks WHERE page = ?1 AND until IS NULL";
            let chunks = db.one_for(sql, pages.iter().map(|page| values![page.id].to_vec()), |row| row.get(0))?;
            Ok(pages.into_iter().zip(chunks.into_iter().map(Option::unwrap_or_default)).collect())
        })
        .await
    }

    /// Adds to the source's running totals, and sets the `noted` notes in the same transaction.
    pub async fn add_work(&self, source: &str, work: Work, noted: Vec<(String, String)>) -> Result<()> {
        let source = source.to_owned();
        let sql =
            "UPDATE sources SET checks = checks + ?2, unchanged = unchanged + ?3, reused = reused + ?4 WHERE name = ?1";
        self.write(move |db| {
            // A source that was removed meanwhile gets no notes.
            let exists = db.run(sql, values![source, work.checks, work.unchanged, work.chunks_reused])? > 0;
            noted.iter().filter(|_| exists).try_for_each(|(name, value)| notes::set(db, name, Some(value)))
        })
        .await
    }

    /// Logs an alert unless the source's last alert was of the same kind. A source with no alert yet counts as having
    /// the kind `calm`.
    pub async fn alert(
        &self,
        source: &str,
        kind: &'static str,
        calm: &'static str,
        pages: usize,
        now: Time,
    ) -> Result<()> {
        let (source, name) = (source.to_owned(), format!("source/{source}/alert"));
        if self.note(&name).await?.as_deref().unwrap_or(calm) == kind {
            return Ok(());
        }
        self.write(move |db| {
            if db.value::<String>("SELECT value FROM notes WHERE name = ?1", values![name])?.as_deref().unwrap_or(calm)
                == kind
            {
                return Ok(());
            }
            let mut seq = Counter::load(db, "seq")?;
            let sql = "INSERT INTO alerts (seq, at, source, kind, pages) VALUES (?1, ?2, ?3, ?4, ?5)";
            db.send(sql, values![seq.next(), now, source, kind, pages])?;
            notes::set(db, &name, Some(kind))?;
            seq.save(db)
        })
        .await
    }

    /// The alerts whose `seq` is above `after`, and at most `up_to`.
    pub async fn alerts(&self, after: i64, up_to: i64) -> Result<Vec<Alert>> {
        let sql = "SELECT seq, at, source, kind, pages FROM alerts WHERE seq > ?1 AND seq <= ?2 ORDER BY seq";
        let alert =
            |r: Row| Ok(Alert { seq: r.get(0)?, at: r.get(1)?, source: r.get(2)?, kind: r.get(3)?, pages: r.get(4)? });
        self.read(move |db| db.all(sql, values![after, up_to], alert)).await
    }

    pub async fn record_freshness(&self, source: &str, at: Time, share: f64) -> Result<()> {
        let source = source.to_owned();
        let sql = "INSERT INTO freshness (source, at, share) VALUES (?1, ?2, ?3) ON CONFLICT (source, at) DO UPDATE SET share = ?3";
        self.write(move |db| db.send(sql, values![source, at, share])).await
    }

    /// Returns each source's least freshness in each `step` of milliseconds after `since`, as the source, the step's
    /// number and the share.
    pub async fn freshness(&self, since: Time, step: i64) -> Result<Vec<(String, usize, f64)>> {
        let sql = "SELECT source, (at - ?1) / ?2, min(share) FROM freshness WHERE at >= ?1 GROUP BY 1, 2";
        self.read(move |db| db.all(sql, values![since, step], |r| Ok((r.get(0)?, r.get(1)?, r.get(2)?)))).await
    }

    /// Counts the changes of each kind in each `step` of milliseconds after `since`. Returns the kind, the step's
    /// number and the count.
    pub async fn changes_over_time(&self, since: Time, step: i64) -> Result<Vec<(Option<ChangeKind>, usize, usize)>> {
        let sql = "SELECT kind, (at - ?1) / ?2, count(*) FROM changes WHERE at >= ?1 GROUP BY 1, 2";
        self.read(move |db| {
            db.all(sql, values![since, step], |r| Ok((ChangeKind::named(r.get(0)?), r.get(1)?, r.get(2)?)))
        })
        .await
    }
}
