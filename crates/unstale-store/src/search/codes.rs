//! Vectors in 8 bits, packed into blocks for an exact scan: there is no index to rebuild as pages come and go.
//!
//! An entry is a passage's number (8 bytes), a scale (4 bytes), and one signed byte a dimension.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock, Mutex};
use std::thread;

use unstale_core::{ModelId, PassageId};

use super::bitmaps::BitmapSet;
use crate::driver::{Db, values};
use crate::{Result, counters, locked};

const HEAD: usize = 12;
/// The size at which a block is full. The last block is rewritten at each append, so this is not much larger than one
/// batch of vectors.
const BLOCK_BYTES: usize = 128 << 10;
/// A query is quantised to integers of at most this size, so that a dot product over 16,000 dimensions fits 32 bits.
const QUERY_RANGE: f32 = 1023.0;
/// The fewest blocks that are given to a thread. Scanning fewer takes less time than starting one.
const BLOCKS_A_THREAD: usize = 64;
/// The entries that a bitmap admits are scattered in memory, so each is prefetched this many entries before it is
/// scored.
const READ_AHEAD: usize = 6;
const REWRITES: &str = "codes rewritten";
static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));

pub fn append(db: Db, model: ModelId, vectors: &[(PassageId, &[f32])]) -> Result<()> {
    let sql = "SELECT id, block FROM codes WHERE model = ?1 ORDER BY id DESC LIMIT 1";
    let last: Option<(i64, Vec<u8>)> = db.one(sql, values![model], |row| Ok((row.get(0)?, row.get(1)?)))?;
    let mut open = last.filter(|(_, block)| block.len() < BLOCK_BYTES);
    for (index, (passage, vector)) in vectors.iter().enumerate() {
        let (id, block) = match &mut open {
            Some(open) => open,
            none => none.insert((db.value::<i64>("SELECT max(id) FROM codes", &[])?.unwrap_or(0) + 1, Vec::new())),
        };
        let scale = largest(vector) / 127.0;
        block.extend(passage.0.to_le_bytes().into_iter().chain(scale.to_le_bytes()));
        block.extend(vector.iter().map(|value| (value / scale).round() as i8 as u8));
        if block.len() >= BLOCK_BYTES || index + 1 == vectors.len() {
            let sql =
                "INSERT INTO codes (id, model, block) VALUES (?1, ?2, ?3) ON CONFLICT (id) DO UPDATE SET block = ?3";
            db.run(sql, values![*id, model, *block])?;
            open = None;
        }
    }
    Ok(())
}

pub fn forget(db: Db, passages: &HashSet<PassageId>) -> Result<()> {
    counters::add(db, REWRITES, 1)?;
    let sql = "SELECT c.id, m.dimensions FROM codes c JOIN models m ON m.id = c.model";
    let blocks: Vec<(i64, usize)> = db.all(sql, &[], |row| Ok((row.get(0)?, row.get(1)?)))?;
    for (id, dimensions) in blocks {
        let block: Vec<u8> = db.value("SELECT block FROM codes WHERE id = ?1", values![id])?.unwrap_or_default();
        let kept = block.chunks_exact(HEAD + dimensions).filter(|entry| !passages.contains(&passage_of(entry)));
        match kept.collect::<Vec<_>>().concat() {
            kept if kept.is_empty() => db.run("DELETE FROM codes WHERE id = ?1", values![id])?,
            kept if kept.len() < block.len() => {
                db.run("UPDATE codes SET block = ?2 WHERE id = ?1", values![id, kept])?
            }
            _ => 0,
        };
    }
    Ok(())
}

/// How many vectors of the model the blocks hold.
pub fn count(db: Db, model: ModelId, dimensions: usize) -> Result<usize> {
    let lengths =
        db.all("SELECT length(block) FROM codes WHERE model = ?1", values![model], |row| row.get::<usize>(0))?;
    Ok(lengths.into_iter().sum::<usize>() / (HEAD + dimensions))
}

/// The blocks in memory, from a process's second search on. A process that searches once reads them and keeps none.
#[derive(Default)]
pub struct Blocks(Mutex<Option<Kept>>);

#[derive(Default)]
struct Kept {
    /// The model and the `REWRITES` counter when the blocks were read. While both stay the same, only the last of these
    /// blocks can have changed.
    of: (ModelId, i64),
    blocks: Vec<Arc<Block>>,
}

struct Block {
    id: i64,
    entries: Box<[u8]>,
    /// A contiguous copy of the entries' passage ids, so that testing them against a bitmap reads little memory.
    passages: Box<[PassageId]>,
}

impl Blocks {
    fn current(&self, db: Db, model: ModelId, width: usize) -> Result<Option<Vec<Arc<Block>>>> {
        let mut slot = locked(&self.0);
        let Some(kept) = slot.as_mut() else {
            *slot = Some(Kept::default());
            return Ok(None);
        };
        let of = (model, counters::get(db, REWRITES)?);
        if kept.of != of {
            *kept = Kept { of, blocks: Vec::new() };
        }
        let last = kept.blocks.last().map_or(0, |block| block.id);
        db.each(
            "SELECT id, block FROM codes WHERE model = ?1 AND id >= ?2 ORDER BY id",
            values![model, last],
            |row| {
                let (id, entries) = (row.get(0)?, row.get::<&[u8]>(1)?);
                let passages = entries.chunks_exact(width).map(passage_of).collect();
                kept.blocks.pop_if(|known| known.id == id);
                kept.blocks.push(Arc::new(Block { id, entries: entries.into(), passages }));
                Ok(())
            },
        )?;
        Ok(Some(kept.blocks.clone()))
    }
}

pub fn clear(db: Db, model: ModelId) -> Result<()> {
    counters::add(db, REWRITES, 1)?;
    db.send("DELETE FROM codes WHERE model = ?1", values![model])
}

/// Each passage of the model that the bitmaps admit, with a score that orders them nearly as their cosines would.
pub fn scan(db: Db, kept: &Blocks, active: &BitmapSet, model: ModelId, query: &[f32]) -> Result<Vec<(PassageId, f32)>> {
    let scale = QUERY_RANGE / largest(query);
    let query: Vec<i16> = query.iter().map(|value| (value * scale).round() as i16).collect();
    let width = HEAD + query.len();
    let Some(blocks) = kept.current(db, model, width)? else {
        let mut scores = Vec::new();
        db.each("SELECT block FROM codes WHERE model = ?1", values![model], |row| {
            let entries = row.get::<&[u8]>(0)?.chunks_exact(width);
            score(entries.filter(|entry| active.admits(passage_of(entry))), &query, &mut scores);
            Ok(())
        })?;
        return Ok(scores);
    };
    let count = |blocks: &[Arc<Block>]| blocks.iter().map(|block| block.passages.len()).sum::<usize>();
    let score_all = |blocks: &[Arc<Block>], room: usize| {
        let (mut scores, mut places, mut admitted) = (Vec::with_capacity(room), Vec::new(), Vec::new());
        for block in blocks {
            if active.is_empty() {
                score(block.entries.chunks_exact(width), &query, &mut scores);
            } else {
                active.select(&block.passages, &mut places);
                admitted.extend(places.iter().map(|place| &block.entries[*place as usize * width..][..width]));
            }
        }
        let mut ahead = admitted.iter().copied().skip(READ_AHEAD);
        let entries = admitted.iter().copied().inspect(|_| prefetch(ahead.next().unwrap_or_default()));
        score(entries, &query, &mut scores);
        scores
    };
    let mut shares = blocks.chunks(blocks.len().div_ceil(*CORES).max(BLOCKS_A_THREAD));
    let own = shares.next_back().unwrap_or_default();
    Ok(thread::scope(|scope| {
        let others: Vec<_> = shares.map(|share| scope.spawn(|| score_all(share, count(share)))).collect();
        let mut scores = score_all(own, count(&blocks));
        for other in others {
            scores.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        scores
    }))
}

fn score<'a>(entries: impl Iterator<Item = &'a [u8]>, query: &[i16], scores: &mut Vec<(PassageId, f32)>) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn wide<'a>(entries: impl Iterator<Item = &'a [u8]>, query: &[i16], scores: &mut Vec<(PassageId, f32)>) {
            score_entries(entries, query, scores);
        }
        // SAFETY: the processor has AVX2.
        return unsafe { wide(entries, query, scores) };
    }
    score_entries(entries, query, scores);
}

#[inline(always)]
fn score_entries<'a>(entries: impl Iterator<Item = &'a [u8]>, query: &[i16], scores: &mut Vec<(PassageId, f32)>) {
    for entry in entries {
        let products = entry[HEAD..].iter().zip(query).map(|(code, part)| i32::from(*code as i8) * i32::from(*part));
        let scale = f32::from_le_bytes(std::array::from_fn(|i| entry[8 + i]));
        scores.push((passage_of(entry), products.fold(0, i32::wrapping_add) as f32 * scale));
    }
}

#[inline(always)]
fn prefetch(entry: &[u8]) {
    #[cfg(target_arch = "x86_64")]
    for line in entry.chunks(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 processor has SSE, and a prefetch changes nothing that a program can see.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(line.as_ptr().cast()) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = entry;
}

fn passage_of(entry: &[u8]) -> PassageId {
    PassageId(i64::from_le_bytes(std::array::from_fn(|i| entry[i])))
}

fn largest(vector: &[f32]) -> f32 {
    vector.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs()))
}
