//! Finds what two sequences of lines or words have in common, in time that is linear in their length.
//!
//! Myers' algorithm is given only parts of a bounded size. Long sequences are first cut at the runs that they share.

use std::collections::HashMap;
use std::ops::Range;

use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices};

/// The most items, of both sides together, that Myers' algorithm compares at once.
const MOST_COMPARED: usize = 40_000;
/// This many equal items in a row are seldom shared by chance, even if the items are single letters.
const ANCHOR: usize = 16;
/// After this many changed items, the rest counts as replaced without being compared, since no diff has room to show
/// more.
const MOST_CHANGED: usize = 1 << 18;

/// The operations that turn `old` into `new`, in order. Equal and changed parts alternate.
pub fn operations(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    let mut numbers = HashMap::new();
    let [old, new]: [Vec<u32>; 2] = [old, new].map(|items| {
        let number = |item| {
            let next = numbers.len() as u32;
            *numbers.entry(item).or_insert(next)
        };
        items.iter().copied().map(number).collect()
    });
    let mut script = Script::default();
    if old.len() + new.len() <= MOST_COMPARED {
        script.compare(&old, &new);
        return script.operations;
    }
    let tail = old.iter().rev().zip(new.iter().rev()).take_while(|(a, b)| a == b).count();
    let old = &old[..old.len() - tail];
    let new = &new[..new.len() - tail];
    while script.old_end < old.len() || script.new_end < new.len() {
        let shared = old[script.old_end..].iter().zip(&new[script.new_end..]).take_while(|(a, b)| a == b).count();
        script.keep(shared);
        let old = &old[script.old_end..];
        let new = &new[script.new_end..];
        let anchor = if script.changed < MOST_CHANGED { nearest_anchor(old, new) } else { None };
        let (old_len, new_len) = anchor.unwrap_or((old.len(), new.len()));
        script.compare(&old[..old_len], &new[..new_len]);
    }
    script.keep(tail);
    script.operations
}

/// Returns where the nearest shared run of `ANCHOR` items starts on each side. The search widens by doubling, so its
/// cost is proportional to the distance to that run.
fn nearest_anchor(old: &[u32], new: &[u32]) -> Option<(usize, usize)> {
    let mut width = ANCHOR;
    loop {
        let mut starts = HashMap::new();
        for (start, run) in new.windows(ANCHOR).take(width).enumerate() {
            starts.entry(run).or_insert(start);
        }
        let shared = old.windows(ANCHOR).take(width).enumerate().filter_map(|(at, run)| Some((at, *starts.get(run)?)));
        let nearest = shared.min_by_key(|(old_start, new_start)| old_start + new_start);
        if nearest.is_some() || width >= old.len().max(new.len()).min(MOST_CHANGED) {
            return nearest;
        }
        width *= 2;
    }
}

/// The operations so far, and how far into each side they reach.
#[derive(Default)]
struct Script {
    operations: Vec<DiffOp>,
    old_end: usize,
    new_end: usize,
    changed: usize,
}

impl Script {
    /// Appends the operations for the next items of each side. Long sides are split into the same number of parts,
    /// which are compared in pairs.
    fn compare(&mut self, old: &[u32], new: &[u32]) {
        let parts = (old.len() + new.len()).div_ceil(MOST_COMPARED);
        for part in 0..parts {
            let share = |length: usize| -> Range<usize> { length * part / parts..length * (part + 1) / parts };
            let old = &old[share(old.len())];
            let new = &new[share(new.len())];
            if self.changed >= MOST_CHANGED {
                self.replace(old.len(), new.len());
                continue;
            }
            // Like git's, this implementation of Myers settles for a longer edit script on hard inputs.
            for operation in capture_diff_slices(Algorithm::Myers, old, new) {
                match operation.as_tag_tuple() {
                    (DiffTag::Equal, kept, _) => self.keep(kept.len()),
                    (_, removed, added) => self.replace(removed.len(), added.len()),
                }
            }
        }
    }

    fn keep(&mut self, count: usize) {
        match self.operations.last_mut() {
            _ if count == 0 => {}
            Some(DiffOp::Equal { len, .. }) => *len += count,
            _ => self.operations.push(DiffOp::Equal { old_index: self.old_end, new_index: self.new_end, len: count }),
        }
        self.old_end += count;
        self.new_end += count;
    }

    fn replace(&mut self, removed: usize, added: usize) {
        if let Some(DiffOp::Replace { old_len, new_len, .. }) = self.operations.last_mut() {
            *old_len += removed;
            *new_len += added;
        } else {
            self.operations.push(DiffOp::Replace {
                old_index: self.old_end,
                old_len: removed,
                new_index: self.new_end,
                new_len: added,
            });
        }
        self.old_end += removed;
        self.new_end += added;
        self.changed += removed + added;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_operations_turn_any_sequence_into_the_other() {
        let mut random = fastrand::Rng::with_seed(1);
        let names: Vec<String> = (0..500).map(|number| number.to_string()).collect();
        for (length, kinds) in [(0, 2), (9, 2), (30_000, 1), (30_000, 3), (30_000, 500)] {
            let old: Vec<&str> = (0..length).map(|_| &*names[random.usize(..kinds)]).collect();
            let mut new = old.clone();
            for _ in 0..20 {
                let start = random.usize(..=new.len());
                let end = new.len().min(start + random.usize(..40));
                let added: Vec<&str> =
                    (0..random.usize(..40)).map(|_| &*names[random.usize(..=kinds.min(9))]).collect();
                new.splice(start..end, added);
            }
            let mut rebuilt: Vec<&str> = Vec::new();
            let mut changed = 0;
            for (tag, before, after) in operations(&old, &new).iter().map(DiffOp::as_tag_tuple) {
                changed += if tag == DiffTag::Equal { 0 } else { before.len() + after.len() };
                rebuilt.extend(if tag == DiffTag::Equal { &old[before] } else { &new[after] });
            }
            assert!(rebuilt == new, "{length} items of {kinds} kinds");
            assert!(changed <= 20 * 80, "{changed} changed in {length} items of {kinds} kinds");
        }
    }
}
