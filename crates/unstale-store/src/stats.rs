//! How each source is doing, now and over time.

use std::time::Duration;

use unstale_core::Time;
use unstale_core::page::{ChangeKind, Page};
use unstale_core::time::CLOCK_SKEW;

use crate::driver::{Db, Row, values};
use crate::pages::{PAGES, page_at};
use crate::{Result, Store, counters, notes, sources};

/// A prime, by which page numbers are scattered for a sample that stays the same from one call to the next.
const SCATTER: i64 = 1_000_003;
/// The index `pages_sampled` has the pages whose scattered number is below this, which is one in 16.
const INDEXED_SCATTER: i64 = 62_500;

/// The index `pages_by_last_scan` lists the pages with text that meet this condition, in order of `last_scanned`. `?2`
/// is 1 for the pages that their source's `caught_up` confirms, and 0 for the others.
const BY_LAST_SCAN: &str = "FROM pages WHERE source = ?1 AND shown IS NOT NULL AND last_scanned IS NOT NULL
    AND (CASE WHEN state = 'indexed' AND receipt NOT LIKE '%dated%' THEN 1 ELSE 0 END) = ?2";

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

impl SourceStats {
    /// Sets `stale`, `of_unknown_age` and `last_scanned`. It reads only the pages that it counts.
    fn count_ages(
        &mut self,
        db: Db,
        source: &str,
        caught_up: Option<Time>,
        max_age: Duration,
        now: Time,
    ) -> Result<()> {
        let oldest = now - max_age;
        for may_catch_up in [false, true] {
            let confirmed = caught_up.filter(|_| may_catch_up);
            let latest =
                db.value(&format!("SELECT max(last_scanned) {BY_LAST_SCAN}"), values![source, may_catch_up])?;
            if latest.is_some() {
                self.last_scanned = self.last_scanned.max(latest).max(confirmed);
            }
            if confirmed.is_none_or(|confirmed| confirmed < oldest) {
                let sql = format!("SELECT count(*) {BY_LAST_SCAN} AND last_scanned < ?3");
                self.stale += db.count(&sql, values![source, may_catch_up, oldest])?;
            }
            if caught_up.is_none() {
                let sql = format!(
                    "SELECT count(*) {BY_LAST_SCAN} AND last_scanned > ?3 AND receipt NOT LIKE '%\"dated\":true%'"
                );
                self.of_unknown_age += db.count(&sql, values![source, may_catch_up, now + CLOCK_SKEW])?;
            }
        }
        if caught_up.is_some_and(|time| time.is_ahead_of(now)) {
            self.of_unknown_age = self.pages;
        }
        self.stale += self.of_unknown_age;
        Ok(())
    }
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
        self.read(move |db| {
            let sql = "SELECT checks, unchanged, reused, caught_up FROM sources WHERE name = ?1";
            let read =
                |r: Row| Ok((Work { checks: r.get(0)?, unchanged: r.get(1)?, chunks_reused: r.get(2)? }, r.get(3)?));
            let Some((work, caught_up)) = db.one(sql, values![source], read)? else {
                return Ok(SourceStats::default());
            };
            let count = |condition: &str| {
                db.count(&format!("SELECT count(*) FROM pages p WHERE p.source = ?1 AND {condition}"), values![source])
            };
            let sql = "SELECT max(last_changed) FROM pages WHERE source = ?1 AND last_changed IS NOT NULL";
            let mut stats = SourceStats {
                pages: sources::live(db, &source)?,
                failing: count(failing!())?,
                held: count("p.state = 'held'")?,
                withheld: count("p.withheld = 1")?,
                last_changed: db.value(sql, values![source])?,
                work,
                ..SourceStats::default()
            };
            stats.count_ages(db, &source, caught_up, max_age, now)?;
            Ok(stats)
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
        let scattered = format!("p.id % {SCATTER} * 2654435761 % {SCATTER}");
        let indexed =
            if below <= INDEXED_SCATTER { format!("AND {scattered} < {INDEXED_SCATTER}") } else { String::new() };
        let sql = format!("{PAGES} WHERE p.source = ?1 AND {scattered} < ?2 {indexed} AND p.shown IS NOT NULL");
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
        self.concurrently(move |db| {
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
            let seq = counters::next(db, "seq")?;
            let sql = "INSERT INTO alerts (seq, at, source, kind, pages) VALUES (?1, ?2, ?3, ?4, ?5)";
            db.send(sql, values![seq, now, source, kind, pages])?;
            notes::set(db, &name, Some(kind))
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
        self.concurrently(move |db| db.send(sql, values![source, at, share])).await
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
