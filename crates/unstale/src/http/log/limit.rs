//! Limits how many lines of each kind are logged, and counts those that are not.

use std::collections::HashMap;
use std::hash::Hash;
use std::num::NonZeroU64;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

const WINDOW: Duration = Duration::from_secs(60);
/// This is enough for a person who tries things by hand, and comes to a few megabytes a day at most.
const LINES_IN_A_WINDOW: u32 = 10;

#[derive(Default)]
pub struct RateLimit<Kind>(Mutex<HashMap<Kind, Window>>);

struct Window {
    began: Instant,
    logged: u32,
    unlogged: u64,
}

/// Leave to log one line.
pub struct Permit {
    /// How many lines of its kind were left out since the last one, if any were.
    pub unlogged: Option<NonZeroU64>,
}

impl<Kind: Eq + Hash> RateLimit<Kind> {
    /// Returns `None` if the line is to be left out.
    pub fn permit(&self, kind: Kind, now: Instant) -> Option<Permit> {
        let mut windows = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let window = windows.entry(kind).or_insert(Window { began: now, logged: 0, unlogged: 0 });
        if now.duration_since(window.began) >= WINDOW {
            window.began = now;
            window.logged = 0;
        }
        if window.logged == LINES_IN_A_WINDOW {
            window.unlogged += 1;
            return None;
        }
        window.logged += 1;
        Some(Permit { unlogged: NonZeroU64::new(std::mem::take(&mut window.unlogged)) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_one_kind_is_cut_and_counted_and_hides_no_other_kind() {
        let limit = RateLimit::default();
        let start = Instant::now();
        assert_eq!((0..100).filter_map(|_| limit.permit(401, start)).count(), 10);
        assert!(limit.permit(400, start).is_some());
        assert_eq!(limit.permit(401, start + WINDOW).unwrap().unlogged, NonZeroU64::new(90));
        assert_eq!(limit.permit(401, start + WINDOW).unwrap().unlogged, None);
    }
}
