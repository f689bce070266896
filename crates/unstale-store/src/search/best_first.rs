//! Hands out scored passages from the best down, and sorts only as many as are asked for.

use std::cmp::Ordering;

use unstale_core::PassageId;

/// A passage with its score.
pub type Ranked = (PassageId, f32);

/// This many passages are sorted at first, which is enough for most searches. Each later step sorts `GROWTH` times as
/// many as the one before.
const FIRST_STEP: usize = 512;
const GROWTH: usize = 8;

/// Orders by falling score, and equal scores by passage.
pub fn order(a: &Ranked, b: &Ranked) -> Ordering {
    b.1.total_cmp(&a.1).then(a.0.cmp(&b.0))
}

pub struct BestFirst {
    lists: Vec<Vec<Ranked>>,
    /// The last passage that was handed out.
    last: Option<Ranked>,
    step: usize,
}

impl BestFirst {
    pub fn of(lists: Vec<Vec<Ranked>>) -> Self {
        Self { lists, last: None, step: FIRST_STEP }
    }

    /// Adds passages, which must all come after those that were handed out.
    pub fn add(&mut self, list: Vec<Ranked>) {
        self.lists.push(list);
    }

    /// Returns the next passages in order, or none if all were handed out.
    pub fn more(&mut self) -> Vec<Ranked> {
        self.more_before(None)
    }

    /// Like `more`, but returns only passages that come before `limit`.
    pub fn more_before(&mut self, mut limit: Option<Ranked>) -> Vec<Ranked> {
        let mut best = Vec::new();
        let mut least = limit.map_or(f32::NEG_INFINITY, |limit| limit.1);
        for list in &self.lists {
            for ranked in list {
                // This one comparison turns away nearly all of a long list.
                if ranked.1 < least {
                    continue;
                }
                let is_new = self.last.is_none_or(|last| order(&last, ranked).is_lt());
                if is_new && limit.is_none_or(|limit| order(ranked, &limit).is_lt()) {
                    best.push(*ranked);
                }
                if best.len() > self.step.saturating_mul(2) {
                    let first_left_out = *best.select_nth_unstable_by(self.step, order).1;
                    best.truncate(self.step);
                    limit = Some(first_left_out);
                    least = first_left_out.1;
                }
            }
        }
        best.sort_unstable_by(order);
        if best.len() >= self.step {
            self.step = self.step.saturating_mul(GROWTH);
        }
        self.last = best.last().copied().or(self.last);
        best
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_passage_comes_once_and_in_order() {
        let mut random = fastrand::Rng::with_seed(1);
        for (count, scores) in [(0, 1), (3, 2), (5000, 1), (5000, 7), (9000, 255)] {
            let mut all: Vec<Ranked> = (0..count).map(|n| (PassageId(n), f32::from(random.u8(..scores)))).collect();
            random.shuffle(&mut all);
            let mut ranking = BestFirst::of(all.chunks(2000).map(<[_]>::to_vec).collect());
            all.sort_by(order);
            let mut found = ranking.more_before(all.get(2).copied());
            assert_eq!(found.len(), all.len().min(2));
            found.extend(std::iter::repeat_with(|| ranking.more()).take_while(|more| !more.is_empty()).flatten());
            assert_eq!(found, all);
        }
    }
}
