//! Decides on sweeps, which are early checks of the siblings of a page that changed, since a site is edited in bursts.
//!
//! A check's *surprise* is 1 if it found a change and 0 if not, minus the predicted chance of a change. A page's
//! *hunch* is the mean surprise of recent checks in its folder. Each is weighted by how much of the period that it
//! covered lies after the page's own last check.

use std::collections::{BTreeMap, HashMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::{folder, seconds};
use crate::Time;

/// Checks remembered for each folder.
const RECENT: usize = 32;
/// A check's weight in a hunch is halved after this many mean intervals: two days, at weekly checks.
const FADE: f64 = 0.25;
/// A folder is no longer watched this many mean intervals after its last change.
const ALARM_LIFE: f64 = 2.0;
/// A hunch starts as if this many checks had brought no surprise. A folder needs fewer, since its pages change together
/// far more than those of a whole source.
const FOLDER_DOUBT: f64 = 2.0;
const SOURCE_DOUBT: f64 = 16.0;
/// Hunches are scaled by the ratio of the changes that sweeps found to those that hunches predicted. Both sums have the
/// prior `RECORD_START`, and are multiplied by `RECORD_KEPT` at each sweep.
const RECORD_START: f64 = 5.0;
const RECORD_KEPT: f64 = 0.998;
/// The least factor by which hunches are scaled. A strong burst must still cause sweeps, or the factor could never
/// recover.
const LEAST_BELIEF: f64 = 0.05;
/// The most folders that are watched at once. Past this, the one whose change is oldest is dropped.
const MOST_ALARMS: usize = 64;
/// The most hunches that may await their check. This is more than any batch holds, so it is reached only when checks
/// are abandoned.
const MOST_PENDING: usize = 1024;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Sweeps {
    /// The watched folders, by URL prefix. The empty prefix stands for the whole source.
    alarms: BTreeMap<String, Alarm>,
    promised: f64,
    found: f64,
    #[serde(skip)]
    pending: HashMap<String, f64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Alarm {
    /// For each recent check: the start and end of the period that it covered, in milliseconds, and its surprise.
    checks: VecDeque<(i64, i64, f32)>,
    raised: Time,
    /// True if the folder's pages should be considered for a sweep. It is cleared when one proves not worth an early
    /// check.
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

    /// Returns a folder whose pages should be considered for a sweep. Subfolders come before their parents.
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
