//! Remembers which passages can pass a filter, so that a search need not score or read the others.
//!
//! A bitmap may admit too many passages, since every hit is still tested against the filter itself. It never admits too
//! few, because it is used only once it has seen every page that was touched up to the search's own snapshot.
//!
//! A new filter gets its bitmap from the [`ValueIndex`]. Where that cannot tell, a pass over all pages fills one.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex};

use unstale_core::filter::{Facts, Filter};
use unstale_core::{ChunkType, Fields, PageId, PassageId, Time};

use super::column;
use super::value_index::ValueIndex;
use crate::driver::{Access, Backend, Db, values};
use crate::{Error, Result, attempt, counters, locked};

/// The most filters that are remembered. A new one evicts one of the least recently used.
const KEPT: usize = 32;
/// A filter that has slowed this many searches is likely to come again, so its bitmap is filled in the background.
const USES: u32 = 6;
/// A search updates a bitmap itself if it is behind by at most `ALWAYS_BEHIND` pages, plus one page for this many rows
/// of the store. That is less work than a scan of every vector.
const ROWS_A_PAGE_BEHIND: i64 = 2048;
const ALWAYS_BEHIND: i64 = 16;
/// The value index is read, or brought up to date, once this many searches have lacked it. So a process that searches
/// once never pays for it.
const MISSES: u32 = 2;
/// In a store of this many rows a pass over all pages is slow, so the value index is read before any filter needs it.
const LARGE_STORE: i64 = 200_000;
/// A bitmap takes at most 4 MB. Beyond that, passages share bits.
const MOST_BITS: u64 = 1 << 25;

/// A bit for each passage that passes the filter, or once did.
struct FilterBitmap {
    filter: Filter,
    words: Box<[AtomicU64]>,
    /// The value of the `touched` counter up to which the bitmap is current.
    reached: AtomicI64,
    /// The bitmap is dropped once `touched` passes this. By then so much has changed or been added that many bits may
    /// be wrong.
    rebuild_at: i64,
    /// True if the bitmap came from the value index, so that it is cheap to make again.
    is_cheap: bool,
}

impl FilterBitmap {
    fn empty(db: Db, filter: &Filter) -> Result<Self> {
        let bits = (2 * counters::get(db, "id")?.unsigned_abs()).clamp(1 << 16, MOST_BITS).next_power_of_two();
        Ok(Self {
            filter: filter.clone(),
            words: (0..bits / 64).map(|_| AtomicU64::new(0)).collect(),
            reached: AtomicI64::new(0),
            rebuild_at: counters::get(db, "touched")? + (bits / 8) as i64,
            is_cheap: false,
        })
    }

    /// Returns the bitmap of exactly these passages, as of the snapshot at `touched`.
    fn of(db: Db, filter: &Filter, passages: &[PassageId], touched: i64) -> Result<Self> {
        let bitmap = Self { reached: AtomicI64::new(touched), is_cheap: true, ..Self::empty(db, filter)? };
        for passage in passages {
            // No other thread has the bitmap yet, so this needs no locked instruction.
            let (word, bit) = bitmap.bit(*passage);
            word.store(word.load(Relaxed) | bit, Relaxed);
        }
        Ok(bitmap)
    }

    /// Returns a new bitmap with its `reached`. It is complete if one column of the pages tells, and otherwise empty.
    fn begin(db: Db, filter: &Filter, touched: i64) -> Result<(Arc<Self>, i64)> {
        Ok(match column::of_passing_pages(db, filter)? {
            Some(passages) => {
                (Arc::new(Self { is_cheap: false, ..Self::of(db, filter, &passages, touched)? }), touched)
            }
            None => (Arc::new(Self::empty(db, filter)?), 0),
        })
    }

    fn bit(&self, PassageId(passage): PassageId) -> (&AtomicU64, u64) {
        (&self.words[(passage >> 6) as usize & (self.words.len() - 1)], 1 << (passage & 63))
    }

    /// Returns the bitmap with its `reached`. Returns `None` if the bitmap is ahead of the snapshot at `touched`, since
    /// it may then never have seen a page as that snapshot has it.
    fn not_past(self: &Arc<Self>, touched: i64) -> Option<(Arc<Self>, i64)> {
        Some((self.clone(), self.reached.load(Acquire))).filter(|(_, reached)| *reached <= touched)
    }
}

/// The bitmaps that are valid for one snapshot.
#[derive(Clone, Default)]
pub struct BitmapSet(Vec<Arc<FilterBitmap>>);

impl BitmapSet {
    pub fn covers(&self, filter: &Filter) -> bool {
        self.0.iter().any(|bitmap| bitmap.filter == *filter)
    }

    pub fn admits(&self, passage: PassageId) -> bool {
        self.0.iter().map(|bitmap| bitmap.bit(passage)).all(|(word, bit)| word.load(Relaxed) & bit != 0)
    }

    /// Returns a bit for each of the 64 passages from `64 * word` on, which is set if every bitmap admits it.
    pub fn word(&self, word: i64) -> u64 {
        self.0.iter().fold(!0, |bits, bitmap| bits & bitmap.bit(PassageId(word << 6)).0.load(Relaxed))
    }

    /// Brings each bitmap up to this snapshot, in one pass. Each is paired with the `reached` that it had when it was
    /// chosen, since a search of a later snapshot may have advanced it meanwhile.
    fn caught_up(db: Db, chosen: Vec<(Arc<FilterBitmap>, i64)>, touched: i64) -> Result<Self> {
        let since = chosen.iter().map(|(_, reached)| *reached).min().unwrap_or(touched);
        let active = Self(chosen.into_iter().map(|(bitmap, _)| bitmap).collect());
        if since == touched {
            return Ok(active);
        }
        let sql = "SELECT c.passage, c.uuid, p.url, p.source, p.title, c.heading, c.kind, p.scraped_at,
                coalesce(p.category, (SELECT category FROM sources WHERE name = p.source)), p.language, p.fields, p.id
            FROM pages p CROSS JOIN chunks c WHERE p.touched > ?1 AND c.page = p.id AND c.until IS NULL";
        let (mut page, mut fields) = (PageId::NONE, Fields::default());
        db.0.stream(sql, values![since], &mut |row| {
            if std::mem::replace(&mut page, row.get::<PageId>(11)?) != page {
                fields = serde_json::from_str(row.get(10)?)?;
            }
            let facts = Facts {
                id: row.get(1)?,
                url: row.get(2)?,
                source: row.get(3)?,
                title: row.get(4)?,
                heading: row.get(5)?,
                chunk_type: ChunkType::named(row.get(6)?)
                    .ok_or_else(|| Error::Damaged("a chunk has no kind".into()))?,
                scraped_at: row.get::<Option<Time>>(7)?.unwrap_or_default(),
                last_scanned: Time::default(),
                category: row.get(8)?,
                language: row.get(9)?,
                fields: &fields,
            };
            for bitmap in active.0.iter().filter(|bitmap| bitmap.filter.matches(&facts)) {
                let (word, bit) = bitmap.bit(row.get(0)?);
                word.fetch_or(bit, Relaxed);
            }
            Ok(())
        })?;
        for bitmap in &active.0 {
            bitmap.reached.fetch_max(touched, Release);
        }
        Ok(active)
    }
}

#[derive(Default)]
pub struct FilterBitmaps {
    /// The remembered filters, from the least to the most recently used.
    known: Mutex<Vec<CacheEntry>>,
    values: Mutex<Option<ValueIndex>>,
    /// Counts the searches that wanted the value index since it was last brought up to date, and could not use it.
    misses: AtomicU32,
    is_working: AtomicBool,
}

struct CacheEntry {
    filter: Filter,
    /// Counts the searches in which this filter rejected many passages and had no usable bitmap. At `USES`, a bitmap is
    /// built in the background and the count returns to 0.
    uses: u32,
    bitmap: Option<Arc<FilterBitmap>>,
}

impl FilterBitmaps {
    /// Returns those bitmaps of these filters that are cheap to make or to bring up to date. `rows` is the size of the
    /// store.
    pub fn ready(&self, db: Db, filters: &[Filter], rows: i64) -> Result<BitmapSet> {
        let touched = counters::get(db, "touched")?;
        let mut chosen = Vec::new();
        for filter in filters {
            let kept = |known: &mut CacheEntry| {
                known.bitmap.take_if(|bitmap| bitmap.rebuild_at < touched);
                known.bitmap.as_ref()?.not_past(touched)
            };
            let kept = is_worth_keeping(filter).then(|| self.with(filter, kept)).flatten();
            match kept.filter(|(_, reached)| is_near(*reached, touched, rows)) {
                Some(kept) => chosen.push(kept),
                None => chosen.extend(self.by_values(db, filter, touched, rows)?),
            }
        }
        BitmapSet::caught_up(db, chosen, touched)
    }

    /// Makes and remembers the filter's bitmap, if the value index is nearly current and has the filter's column.
    fn by_values(&self, db: Db, filter: &Filter, touched: i64, rows: i64) -> Result<Option<(Arc<FilterBitmap>, i64)>> {
        let mut values = locked(&self.values);
        let Some(index) = values.as_mut().filter(|index| is_near(index.reached, touched, rows)) else {
            return Ok(None);
        };
        index.catch_up(db, touched)?;
        let Some(passages) = index.passing(filter)? else { return Ok(None) };
        drop(values);
        let bitmap = Arc::new(FilterBitmap::of(db, filter, &passages, touched)?);
        if is_worth_keeping(filter) {
            self.with(filter, |known| (known.uses, known.bitmap) = (0, Some(bitmap.clone())));
        }
        Ok(Some((bitmap, touched)))
    }

    /// Counts a miss if the value index has outgrown its room, or if the store is large and the index is not current.
    pub fn watch_values(&self, db: Db) -> Result<()> {
        let (touched, rows) = (counters::get(db, "touched")?, counters::get(db, "id")?);
        let mut values = locked(&self.values);
        values.take_if(|index| index.is_outgrown());
        let is_current = values.as_ref().is_some_and(|index| is_near(index.reached.min(touched), touched, rows));
        if rows >= LARGE_STORE && !is_current {
            self.misses.fetch_add(1, Relaxed);
        }
        Ok(())
    }

    /// Records that these filters slowed a search by rejecting many passages. Filters with a bitmap in `active` are
    /// skipped.
    pub fn missed(&self, filters: &[Filter], active: &BitmapSet) {
        let lacking = || filters.iter().filter(|filter| !active.covers(filter) && !filter.reads_last_scan());
        for filter in lacking().filter(|filter| is_worth_keeping(filter)) {
            self.with(filter, |known| known.uses = known.uses.saturating_add(1));
        }
        if lacking().next().is_some() {
            self.misses.fetch_add(1, Relaxed);
        }
    }

    /// Returns up-to-date bitmaps for these filters, even if building them takes a pass over every page.
    pub fn fill(&self, db: Db, filters: &[Filter]) -> Result<BitmapSet> {
        let touched = counters::get(db, "touched")?;
        let mut chosen = Vec::new();
        for filter in filters.iter().filter(|filter| !filter.reads_last_scan()) {
            let kept = |known: &mut CacheEntry| known.bitmap.as_ref()?.not_past(touched);
            let kept = is_worth_keeping(filter).then(|| self.with(filter, kept)).flatten();
            chosen.push(kept.map_or_else(|| FilterBitmap::begin(db, filter, touched), Ok)?);
        }
        let active = BitmapSet::caught_up(db, chosen, touched)?;
        for bitmap in active.0.iter().filter(|bitmap| is_worth_keeping(&bitmap.filter)) {
            self.with(&bitmap.filter, |known| (known.uses, known.bitmap) = (0, Some(bitmap.clone())));
        }
        Ok(active)
    }

    /// Brings the value index up to this snapshot, or reads it for the first time. Searches do without it meanwhile.
    fn update_values(&self, db: Db) -> Result<()> {
        let touched = counters::get(db, "touched")?;
        let mut values = locked(&self.values);
        if values.as_ref().is_some_and(|index| index.reached >= touched) {
            return Ok(());
        }
        let old = values.take();
        drop(values);
        let mut index = old.map_or_else(|| ValueIndex::read(db), Ok)?;
        index.catch_up(db, touched)?;
        *locked(&self.values) = Some(index);
        Ok(())
    }

    /// Updates the value index if searches missed it, and fills the bitmaps of frequent filters. That is done on a
    /// detached thread, which delays neither a search nor the process's exit.
    pub fn fill_in_background(self: &Arc<Self>, backend: &Arc<dyn Backend>) {
        let frequent = |known: &CacheEntry| (known.uses >= USES).then(|| known.filter.clone());
        let wanted: Vec<Filter> = locked(&self.known).iter().filter_map(frequent).collect();
        let wants_values = self.misses.load(Relaxed) >= MISSES;
        if wanted.is_empty() && !wants_values || self.is_working.swap(true, Acquire) {
            return;
        }
        let (bitmaps, backend) = (self.clone(), backend.clone());
        let work = move || {
            let fill = |db: Db| {
                if wants_values {
                    let updated = bitmaps.update_values(db);
                    bitmaps.misses.store(0, Relaxed);
                    updated?;
                }
                // The value index may now serve some of the frequent filters.
                bitmaps.ready(db, &wanted, counters::get(db, "id")?)?;
                bitmaps.fill(db, &wanted)
            };
            // The error is not reported. Searches are correct without bitmaps, and will meet the same fault themselves.
            if attempt(&*backend, &Access::Read, fill).is_err() {
                locked(&bitmaps.known).clear();
            }
            bitmaps.is_working.store(false, Release);
        };
        if std::thread::Builder::new().spawn(work).is_err() {
            self.is_working.store(false, Release);
        }
    }

    fn with<T>(&self, filter: &Filter, work: impl FnOnce(&mut CacheEntry) -> T) -> T {
        let mut all = locked(&self.known);
        let mut known = match all.iter().position(|known| known.filter == *filter) {
            Some(place) => all.remove(place),
            None => CacheEntry { filter: filter.clone(), uses: 0, bitmap: None },
        };
        let value = work(&mut known);
        if all.len() == KEPT {
            // Filters that never come again must not push out the bitmaps of those that do.
            let is_spare = |known: &CacheEntry| known.bitmap.as_ref().is_none_or(|bitmap| bitmap.is_cheap);
            let spare = all[..KEPT / 2].iter().position(is_spare);
            all.remove(spare.unwrap_or(0));
        }
        all.push(known);
        value
    }
}

/// Whether what was current at `reached` is cheap to bring up to `touched`, in a store of so many rows.
fn is_near(reached: i64, touched: i64, rows: i64) -> bool {
    (0..=ALWAYS_BEHIND + rows / ROWS_A_PAGE_BEHIND).contains(&(touched - reached))
}

fn is_worth_keeping(filter: &Filter) -> bool {
    !filter.reads_last_scan() && !filter.drifts()
}
