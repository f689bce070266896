//! Treats one found change as news about the page's siblings, since a site is edited in bursts.
//!
//! The surprise of a check is what it found (1 or 0) less what its rate predicted. A page's hunch is the mean surprise of
//! recent checks in its folder, each counted by how much of the time that it covered the page has not been seen in.

use std::collections::{BTreeMap, HashMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::{folder, seconds};
use crate::Time;

/// Checks remembered for each folder.
const RECENT: usize = 32;
/// A check counts half after this many mean intervals: two days, at weekly checks.
const FADE: f64 = 0.25;
/// A folder is no longer watched this many mean intervals after its last change.
const ALARM_LIFE: f64 = 2.0;
/// Unsurprising checks that a hunch starts from. Pages of one folder change together far more than those of one source.
const FOLDER_DOUBT: f64 = 2.0;
const SOURCE_DOUBT: f64 = 16.0;
/// Hunches are scaled by how much of what they promised was found. These sums start at this, and fade a little each sweep.
const RECORD_START: f64 = 5.0;
const RECORD_KEPT: f64 = 0.998;
/// However poor that record, a strong burst is still followed, or it could never mend.
const LEAST_BELIEF: f64 = 0.05;
/// Folders watched at once. Past this, the one whose change is oldest makes way.
const MOST_ALARMS: usize = 64;
/// Hunches that await their check. More than any batch holds: they pile up only when checks are abandoned.
const MOST_PENDING: usize = 1024;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Sweeps {
    /// By URL prefix. The source's is empty.
    alarms: BTreeMap<String, Alarm>,
    promised: f64,
    found: f64,
    #[serde(skip)]
    pending: HashMap<String, f64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Alarm {
    /// The milliseconds that each check covered, and its surprise.
    checks: VecDeque<(i64, i64, f32)>,
    raised: Time,
    /// There is news since a page was last found not worth a sweep.
    ringing: bool,
}

impl Alarm {
    fn has_change(&self) -> bool {
        self.checks.iter().any(|(_, _, surprise)| *surprise > 0.0)
    }
}

impl Sweeps {
    pub fn record(&mut self, url: &str, from: Time, to: Time, surprise: f64, hunch: Option<f64>, period: f64) {
        if let Some(hunch) = hunch {
            self.promised = self.promised * RECORD_KEPT + hunch / self.belief();
            self.found = self.found * RECORD_KEPT + surprise;
        }
        if self.alarms.is_empty() {
            self.alarms.insert(String::new(), Alarm::default());
        }
        if surprise > 0.0 {
            self.raise(folder(url), to);
        }
        self.alarms.retain(|prefix, alarm| {
            if url.starts_with(prefix.as_str()) {
                if alarm.checks.len() >= RECENT {
                    alarm.checks.pop_front();
                }
                alarm.checks.push_back((from.0, to.0, surprise as f32));
                alarm.ringing = alarm.has_change();
                return alarm.ringing || prefix.is_empty();
            }
            prefix.is_empty() || seconds(to, alarm.raised) < period * ALARM_LIFE
        });
    }

    fn raise(&mut self, prefix: &str, now: Time) {
        self.alarms.entry(prefix.to_owned()).or_default().raised = now;
        if self.alarms.len() > MOST_ALARMS {
            let folders = self.alarms.iter().filter(|(prefix, _)| !prefix.is_empty());
            let oldest = folders.min_by_key(|(_, alarm)| alarm.raised).map(|(prefix, _)| prefix.clone());
            self.alarms.retain(|prefix, _| Some(prefix) != oldest.as_ref());
        }
    }

    /// Narrow folders come before the ones that hold them.
    pub fn ringing(&self) -> Option<&str> {
        self.alarms.iter().rev().find(|(_, alarm)| alarm.ringing).map(|(prefix, _)| prefix.as_str())
    }

    pub fn calm(&mut self, prefix: &str) {
        if let Some(alarm) = self.alarms.get_mut(prefix) {
            alarm.ringing = false;
        }
    }

    /// The chance, beyond its own rate, that a page under `prefix` has changed since it was `checked`.
    pub fn hunch(&self, prefix: &str, checked: Time, now: Time, period: f64) -> f64 {
        let Some(alarm) = self.alarms.get(prefix) else { return 0.0 };
        let (mut sum, mut weight) = (0.0, if prefix.is_empty() { SOURCE_DOUBT } else { FOLDER_DOUBT });
        for &(from, to, surprise) in &alarm.checks {
            let unseen = (to - from.max(checked.0)).max(0) as f64 / (to - from).max(1) as f64;
            let counts = unseen / (1.0 + seconds(now, Time(to)) / (FADE * period));
            sum += counts * f64::from(surprise);
            weight += counts;
        }
        sum / weight * self.belief()
    }

    fn belief(&self) -> f64 {
        ((self.found + RECORD_START) / (self.promised + RECORD_START)).clamp(LEAST_BELIEF, 1.0)
    }

    pub fn expect(&mut self, url: &str, hunch: f64) {
        if self.pending.len() >= MOST_PENDING {
            self.pending.clear();
        }
        self.pending.insert(url.to_owned(), hunch);
    }

    pub fn take_hunch(&mut self, url: &str) -> Option<f64> {
        if self.pending.is_empty() { None } else { self.pending.remove(url) }
    }
}
