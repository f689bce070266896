//! Remembers how large a source has been, so that losses which come a few at a time add up.

use serde::{Deserialize, Serialize};

use crate::Time;

/// A weekly sync fits four times into this many days, and a site that really shrinks is asked about once.
const REMEMBERED_DAYS: i64 = 30;
/// Nothing tells when an emptied page recovers or ends, so those count only today and yesterday.
const EMPTIED_DAYS: i64 = 2;

/// What a source has lost without the user's consent. It has an entry for each day on which something was lost.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Decline(Vec<Day>);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Day {
    day: i64,
    /// The most pages that the source had before a loss on that day.
    peak: usize,
    emptied: usize,
}

impl Decline {
    /// How many pages the source is short of its recent peak. New pages make up for removed ones.
    pub fn shrinkage(&self, live: usize, now: Time) -> usize {
        self.within(REMEMBERED_DAYS, now).map(|day| day.peak.saturating_sub(live)).max().unwrap_or(0)
    }

    /// How many pages recently stayed in the index but lost their text.
    pub fn emptied(&self, now: Time) -> usize {
        self.within(EMPTIED_DAYS, now).map(|day| day.emptied).sum()
    }

    /// Notes a loss that was let through: the source had `live` pages before it, and `emptied` of them lost their text.
    pub fn record(&mut self, live: usize, emptied: usize, now: Time) {
        self.0 = self.within(REMEMBERED_DAYS, now).copied().collect();
        match self.0.iter_mut().find(|entry| entry.day == now.day()) {
            Some(today) => {
                today.peak = today.peak.max(live);
                today.emptied += emptied;
            }
            None => self.0.push(Day { day: now.day(), peak: live, emptied }),
        }
    }

    fn within(&self, days: i64, now: Time) -> impl Iterator<Item = &Day> {
        self.0.iter().filter(move |entry| (now.day() - entry.day).abs() < days)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::DAY;

    #[test]
    fn losses_add_up_until_new_pages_or_time_make_up_for_them() {
        let mut decline = Decline::default();
        for week in 0..3 {
            decline.record(100 - 5 * week as usize, 1, Time(0) + DAY * 7 * week);
        }
        let now = Time(0) + DAY * 15;
        assert_eq!((decline.shrinkage(85, now), decline.emptied(now)), (15, 1));
        assert_eq!(decline.shrinkage(120, now), 0);
        assert_eq!(decline.shrinkage(85, now + DAY * 30), 0);
    }
}
