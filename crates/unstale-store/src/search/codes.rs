//! Vectors in 8 bits, packed into blocks for an exact scan: there is no index to rebuild as pages come and go.
//!
//! An entry is a passage's number (8 bytes), a scale (4 bytes), and one signed byte a dimension.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock, Mutex};
use std::thread;

use unstale_core::{ModelId, PassageId};

use super::best_first::Ranked;
use super::bitmaps::BitmapSet;
use super::dot_product::{dot, prefetch};
use crate::driver::{Db, values};
use crate::{Result, counters, locked};

const HEAD: usize = 12;
/// The size at which a block is full. The last block is rewritten at each append, so this is not much larger than one
/// batch of vectors.
const BLOCK_BYTES: usize = 128 << 10;
/// A query is quantised to integers of at most this size, so that a dot product over 16,000 dimensions fits 32 bits.
const QUERY_RANGE: f32 = 1023.0;
/// A thread takes this many blocks at a time. Scanning fewer takes less time than starting one.
const BLOCKS_A_THREAD: usize = 64;
/// A scan waits for memory far longer than it computes, so each entry is prefetched about this many bytes of entries
/// before it is scored.
const READ_AHEAD: usize = 4096;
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
    blocks: Arc<Vec<Arc<Block>>>,
}

struct Block {
    id: i64,
    entries: Box<[u8]>,
    /// The entries' passages, in a form that is tested against a bitmap a whole word at a time.
    groups: Box<[Group]>,
}

/// Consecutive entries whose passages rise, and lie in one word of a bitmap.
struct Group {
    word: i64,
    /// A bit for each of the passages.
    bits: u64,
    /// The place of the first entry in its block.
    first: usize,
}

impl Block {
    fn new(id: i64, entries: &[u8], width: usize) -> Self {
        let mut groups: Vec<Group> = Vec::new();
        for (place, PassageId(passage)) in entries.chunks_exact(width).map(passage_of).enumerate() {
            let (word, bit) = (passage >> 6, 1 << (passage & 63));
            match groups.last_mut() {
                Some(group) if group.word == word && group.bits < bit => group.bits |= bit,
                _ => groups.push(Group { word, bits: bit, first: place }),
            }
        }
        Self { id, entries: entries.into(), groups: groups.into() }
    }

    /// Adds to `admitted` the entries whose passages the bitmaps admit.
    fn select<'a>(&'a self, active: &BitmapSet, width: usize, admitted: &mut Vec<&'a [u8]>) {
        for Group { word, bits, first } in &self.groups {
            let mut left = bits & active.word(*word);
            if left == *bits {
                admitted.extend(self.entries[first * width..].chunks_exact(width).take(bits.count_ones() as usize));
                continue;
            }
            while left != 0 {
                let before = *bits & ((1_u64 << left.trailing_zeros()) - 1);
                admitted.push(&self.entries[(first + before.count_ones() as usize) * width..][..width]);
                left &= left - 1;
            }
        }
    }
}

impl Blocks {
    fn current(&self, db: Db, model: ModelId, width: usize) -> Result<Option<Arc<Vec<Arc<Block>>>>> {
        let mut slot = locked(&self.0);
        let Some(kept) = slot.as_mut() else {
            *slot = Some(Kept::default());
            return Ok(None);
        };
        let of = (model, counters::get(db, REWRITES)?);
        if kept.of != of {
            *kept = Kept { of, blocks: Arc::default() };
        }
        let last = kept.blocks.last().map_or(0, |block| block.id);
        db.each(
            "SELECT id, block FROM codes WHERE model = ?1 AND id >= ?2 ORDER BY id",
            values![model, last],
            |row| {
                let (id, entries) = (row.get(0)?, row.get::<&[u8]>(1)?);
                if kept.blocks.last().is_none_or(|known| known.id != id || known.entries.len() != entries.len()) {
                    let blocks = Arc::make_mut(&mut kept.blocks);
                    blocks.pop_if(|known| known.id == id);
                    blocks.push(Arc::new(Block::new(id, entries, width)));
                }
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

/// Returns each passage of the model that the bitmaps admit, with a score that orders them nearly as their cosines would.
/// They come in several lists.
pub fn scan(db: Db, kept: &Blocks, active: &BitmapSet, model: ModelId, query: &[f32]) -> Result<Vec<Vec<Ranked>>> {
    let scale = QUERY_RANGE / largest(query);
    let query: Vec<i16> = query.iter().map(|value| (value * scale).round() as i16).collect();
    let width = HEAD + query.len();
    let Some(blocks) = kept.current(db, model, width)? else {
        let mut scores = Vec::new();
        db.each("SELECT block FROM codes WHERE model = ?1", values![model], |row| {
            let entries = row.get::<&[u8]>(0)?.chunks_exact(width).filter(|entry| active.admits(passage_of(entry)));
            scores.extend(entries.map(|entry| score(entry, &query)));
            Ok(())
        })?;
        return Ok(vec![scores]);
    };
    // Threads take their shares as they go, so one that starts late or shares its core holds nothing up.
    let threads = blocks.len().div_ceil(BLOCKS_A_THREAD).clamp(1, *CORES);
    let shares = Mutex::new(blocks.chunks(BLOCKS_A_THREAD));
    let work = || {
        let next_share = || locked(&shares).next();
        std::iter::from_fn(next_share).map(|share| score_blocks(share, active, &query)).collect::<Vec<_>>()
    };
    Ok(thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
        let mut scores = work();
        for other in others {
            scores.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        scores
    }))
}

fn score_blocks(blocks: &[Arc<Block>], active: &BitmapSet, query: &[i16]) -> Vec<Ranked> {
    let width = HEAD + query.len();
    let mut entries = Vec::new();
    blocks.iter().for_each(|block| block.select(active, width, &mut entries));
    let mut ahead = entries.iter().skip(READ_AHEAD.div_ceil(width));
    let mut scores = Vec::with_capacity(entries.len());
    for entry in &entries {
        prefetch(ahead.next().copied().unwrap_or_default());
        scores.push(score(entry, query));
    }
    scores
}

fn score(entry: &[u8], query: &[i16]) -> Ranked {
    let scale = f32::from_le_bytes(std::array::from_fn(|i| entry[8 + i]));
    (passage_of(entry), dot(&entry[HEAD..], query) as f32 * scale)
}

fn passage_of(entry: &[u8]) -> PassageId {
    PassageId(i64::from_le_bytes(std::array::from_fn(|i| entry[i])))
}

fn largest(vector: &[f32]) -> f32 {
    vector.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs()))
}
