//! Vectors in 8 bits, packed into blocks for an exact scan: there is no index to rebuild as pages come and go.
//!
//! An entry is a passage's number (8 bytes), a scale (4 bytes), and one signed byte a dimension.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::thread;

use crate::driver::{Db, values};
use crate::{Result, counters};

const HEAD: usize = 12;
/// The last block is rewritten as it fills, so it is not much larger than one batch of vectors.
const BLOCK_BYTES: usize = 128 << 10;
/// With this range for a query, a sum over 16,000 dimensions fits 32 bits.
const QUERY_RANGE: f32 = 1023.0;
/// Fewer are scanned before a thread has started.
const BLOCKS_A_THREAD: usize = 64;
const REWRITES: &str = "codes rewritten";
static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));

pub fn append(db: Db, model: i64, vectors: &[(i64, &[f32])]) -> Result<()> {
    let sql = "SELECT id, block FROM codes WHERE model = ?1 ORDER BY id DESC LIMIT 1";
    let last: Option<(i64, Vec<u8>)> = db.one(sql, values![model], |row| Ok((row.get(0)?, row.get(1)?)))?;
    let mut open = last.filter(|(_, block)| block.len() < BLOCK_BYTES);
    for (index, (passage, vector)) in vectors.iter().enumerate() {
        let (id, block) = match &mut open {
            Some(open) => open,
            none => none.insert((db.value::<i64>("SELECT max(id) FROM codes", &[])?.unwrap_or(0) + 1, Vec::new())),
        };
        let scale = largest(vector) / 127.0;
        block.extend(passage.to_le_bytes().into_iter().chain(scale.to_le_bytes()));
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

pub fn forget(db: Db, passages: &HashSet<i64>) -> Result<()> {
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
pub fn count(db: Db, model: i64, dimensions: usize) -> Result<usize> {
    let lengths =
        db.all("SELECT length(block) FROM codes WHERE model = ?1", values![model], |row| row.get::<usize>(0))?;
    Ok(lengths.into_iter().sum::<usize>() / (HEAD + dimensions))
}

/// The blocks in memory, from a process's second search on. A process that searches once reads them and keeps none.
#[derive(Default)]
pub struct Blocks(Mutex<Option<Kept>>);

#[derive(Default)]
struct Kept {
    /// The model, and how often blocks had been rewritten. While that stands, only the last block can have changed.
    of: (i64, i64),
    blocks: Vec<(i64, Arc<[u8]>)>,
}

impl Blocks {
    fn current(&self, db: Db, model: i64) -> Result<Option<Vec<Arc<[u8]>>>> {
        let mut slot = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(kept) = slot.as_mut() else {
            *slot = Some(Kept::default());
            return Ok(None);
        };
        let of = (model, counters::get(db, REWRITES)?);
        if kept.of != of {
            *kept = Kept { of, blocks: Vec::new() };
        }
        let last = kept.blocks.last().map_or(0, |(id, _)| *id);
        db.each(
            "SELECT id, block FROM codes WHERE model = ?1 AND id >= ?2 ORDER BY id",
            values![model, last],
            |row| {
                let id = row.get(0)?;
                kept.blocks.pop_if(|(known, _)| *known == id);
                kept.blocks.push((id, row.get::<&[u8]>(1)?.into()));
                Ok(())
            },
        )?;
        Ok(Some(kept.blocks.iter().map(|(_, block)| block.clone()).collect()))
    }
}

pub fn clear(db: Db, model: i64) -> Result<()> {
    counters::add(db, REWRITES, 1)?;
    db.send("DELETE FROM codes WHERE model = ?1", values![model])
}

/// Each passage of the model, with a score that orders them nearly as their cosines would.
pub fn scan(db: Db, kept: &Blocks, model: i64, query: &[f32]) -> Result<Vec<(i64, f32)>> {
    let scale = QUERY_RANGE / largest(query);
    let query: Vec<i16> = query.iter().map(|value| (value * scale).round() as i16).collect();
    let mut scores = Vec::new();
    let Some(blocks) = kept.current(db, model)? else {
        db.each("SELECT block FROM codes WHERE model = ?1", values![model], |row| {
            let (block, from) = (row.get::<&[u8]>(0)?, scores.len());
            scores.resize(from + block.len() / (HEAD + query.len()), (0, 0.0));
            score_block(block, &query, &mut scores[from..]);
            Ok(())
        })?;
        return Ok(scores);
    };
    let entries = |blocks: &[Arc<[u8]>]| blocks.iter().map(|block| block.len() / (HEAD + query.len())).sum::<usize>();
    let score_all = |blocks: &[Arc<[u8]>], mut scores: &mut [(i64, f32)]| {
        for block in blocks {
            score_block(block, &query, scores.split_off_mut(..block.len() / (HEAD + query.len())).unwrap_or_default());
        }
    };
    scores = vec![(0, 0.0); entries(&blocks)];
    let share = blocks.len().div_ceil(*CORES).max(BLOCKS_A_THREAD);
    thread::scope(|scope| {
        let (mut shares, mut rest) = (blocks.chunks(share), &mut scores[..]);
        let own = shares.next_back().unwrap_or_default();
        for blocks in shares {
            let scores = rest.split_off_mut(..entries(blocks)).unwrap_or_default();
            scope.spawn(|| score_all(blocks, scores));
        }
        score_all(own, rest);
    });
    Ok(scores)
}

fn score_block(block: &[u8], query: &[i16], scores: &mut [(i64, f32)]) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn wide(block: &[u8], query: &[i16], scores: &mut [(i64, f32)]) {
            score_entries(block, query, scores);
        }
        // SAFETY: the processor has AVX2.
        return unsafe { wide(block, query, scores) };
    }
    score_entries(block, query, scores);
}

#[inline(always)]
fn score_entries(block: &[u8], query: &[i16], scores: &mut [(i64, f32)]) {
    for (entry, score) in block.chunks_exact(HEAD + query.len()).zip(scores) {
        let products = entry[HEAD..].iter().zip(query).map(|(code, part)| i32::from(*code as i8) * i32::from(*part));
        let scale = f32::from_le_bytes(std::array::from_fn(|i| entry[8 + i]));
        *score = (passage_of(entry), products.fold(0, i32::wrapping_add) as f32 * scale);
    }
}

fn passage_of(entry: &[u8]) -> i64 {
    i64::from_le_bytes(std::array::from_fn(|i| entry[i]))
}

fn largest(vector: &[f32]) -> f32 {
    vector.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs()))
}
