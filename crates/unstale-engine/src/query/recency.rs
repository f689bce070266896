//! An optional preference for recent text. It reorders hits that match about equally, and hides none.

use std::time::Duration;

use unstale_core::{Served, Time};

/// However old a hit is, it keeps this share of its score.
const FLOOR: f64 = 0.5;
/// Hits beyond `k` that are looked at, as a recent one among them may rise.
pub const DEPTH: usize = 50;

/// Returns `score` lowered for the chunk's age. The age counts from its `published` field, or else from when this
/// version was captured.
pub fn weighted(score: f32, chunk: &Served, half_life: Duration, now: Time) -> f32 {
    let published = chunk.fields.get("published").and_then(|published| published.as_str()?.parse().ok());
    let age = now.since(published.unwrap_or(chunk.scraped_at)).div_duration_f64(half_life.max(Duration::from_secs(1)));
    let loss = (1.0 - FLOOR) * (1.0 - 0.5f64.powf(age));
    score - score.abs() * loss as f32
}
