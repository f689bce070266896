//! Vectors in 8 bits, packed into blocks for an exact scan: there is no index to rebuild as pages come and go.
//!
//! An entry is a passage's number (8 bytes), a scale (4 bytes), and one signed byte a dimension.

use std::collections::HashSet;

use crate::Result;
use crate::driver::{Db, values};

const HEAD: usize = 12;
/// The last block is rewritten as it fills, so it is not much larger than one batch of vectors.
const BLOCK_BYTES: usize = 128 << 10;
/// With this range for a query, a sum over 16,000 dimensions fits 32 bits.
const QUERY_RANGE: f32 = 1023.0;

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

/// Each passage of the model, with a score that orders them nearly as their cosines would.
pub fn scan(db: Db, model: i64, query: &[f32]) -> Result<Vec<(i64, f32)>> {
    let scale = QUERY_RANGE / largest(query);
    let query: Vec<i16> = query.iter().map(|value| (value * scale).round() as i16).collect();
    let mut scores = Vec::new();
    db.each("SELECT block FROM codes WHERE model = ?1", values![model], |row| {
        score_block(row.get(0)?, &query, &mut scores);
        Ok(())
    })?;
    Ok(scores)
}

fn score_block(block: &[u8], query: &[i16], scores: &mut Vec<(i64, f32)>) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn wide(block: &[u8], query: &[i16], scores: &mut Vec<(i64, f32)>) {
            score_entries(block, query, scores);
        }
        // SAFETY: the processor has AVX2.
        return unsafe { wide(block, query, scores) };
    }
    score_entries(block, query, scores);
}

#[inline(always)]
fn score_entries(block: &[u8], query: &[i16], scores: &mut Vec<(i64, f32)>) {
    for entry in block.chunks_exact(HEAD + query.len()) {
        let products = entry[HEAD..].iter().zip(query).map(|(code, part)| i32::from(*code as i8) * i32::from(*part));
        let scale = f32::from_le_bytes(std::array::from_fn(|i| entry[8 + i]));
        scores.push((passage_of(entry), products.fold(0, i32::wrapping_add) as f32 * scale));
    }
}

fn passage_of(entry: &[u8]) -> i64 {
    i64::from_le_bytes(std::array::from_fn(|i| entry[i]))
}

fn largest(vector: &[f32]) -> f32 {
    vector.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs()))
}
