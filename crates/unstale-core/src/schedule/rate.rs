//! Estimates how often a page changes. Most pages change too seldom for an estimate of their own, so a folder's rate is
//! the prior for its pages, and the source's rate is the prior for its folders.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{folder, seconds};
use crate::Time;

/// Evidence fades by 1/e in this many mean intervals: a year, at weekly checks.
const MEMORY: f64 = 52.0;
/// Before any evidence, a page is taken to change once in this many mean intervals.
const FIRST_GUESS: f64 = 4.0;
/// The strength of each prior, as a number of observed changes. A source's prior is the first guess, a folder's is its
/// source's rate, and a page's is its folder's rate.
const SOURCE_PRIOR: f64 = 2.0;
const FOLDER_PRIOR: f64 = 2.0;
const PAGE_PRIOR: f64 = 0.6;
/// An edit is often followed by another, so a page's rate is raised by
/// `ECHO / (time since the edit + ECHO_DELAY mean intervals)`.
const ECHO: f64 = 0.05;
const ECHO_DELAY: f64 = 0.3;
/// The most folders whose rates are kept. Past this, the least observed are forgotten, and their pages use the source's
/// rate.
const MOST_FOLDERS: usize = 2048;

/// A ratio of two sums in which old terms fade.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "(f32, f32, i64)", into = "(f32, f32, i64)")]
pub(super) struct Mean {
    sum: f64,
    weight: f64,
    at: Time,
}

impl From<(f32, f32, i64)> for Mean {
    fn from((sum, weight, at): (f32, f32, i64)) -> Self {
        Self { sum: sum.into(), weight: weight.into(), at: Time(at) }
    }
}

impl From<Mean> for (f32, f32, i64) {
    fn from(mean: Mean) -> Self {
        (mean.sum as f32, mean.weight as f32, mean.at.0)
    }
}

impl Mean {
    /// `memory` is the seconds in which a term fades by 1/e.
    pub fn add(&mut self, sum: f64, weight: f64, now: Time, memory: f64) {
        let kept = (-seconds(now, self.at) / memory).exp();
        *self = Self { sum: self.sum * kept + sum, weight: self.weight * kept + weight, at: now.max(self.at) };
    }

    pub fn value(self) -> Option<f64> {
        (self.weight > 0.0).then(|| self.sum / self.weight)
    }

    /// The ratio, with a prior added to each sum.
    pub fn ratio(self, sum: f64, weight: f64) -> f64 {
        (self.sum + sum) / (self.weight + weight)
    }

    /// Returns the ratio with `guess` as a prior that weighs as much as `count` observed events.
    fn toward(self, guess: f64, count: f64) -> f64 {
        self.ratio(count, count / guess)
    }

    pub fn sum(self) -> f64 {
        self.sum
    }
}

/// Changes a second, where nothing is known but the mean interval.
pub(super) fn first_guess(period: f64) -> f64 {
    1.0 / (FIRST_GUESS * period)
}

/// The observed change rates, in changes a second, of a source and of each of its folders.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Rates {
    source: Mean,
    folders: BTreeMap<String, Mean>,
}

impl Rates {
    pub fn record(&mut self, url: &str, page: &mut Mean, changes: f64, watched: f64, now: Time, period: f64) {
        let add = |history: &mut Mean| history.add(changes, watched, now, MEMORY * period);
        add(page);
        add(&mut self.source);
        let name = folder(url);
        match self.folders.get_mut(name) {
            Some(history) => add(history),
            None => {
                self.make_room();
                add(self.folders.entry(name.to_owned()).or_default());
            }
        }
    }

    fn make_room(&mut self) {
        if self.folders.len() >= MOST_FOLDERS {
            let mut watched: Vec<f64> = self.folders.values().map(|history| history.weight).collect();
            let (_, &mut least, _) = watched.select_nth_unstable_by(MOST_FOLDERS / 4, f64::total_cmp);
            self.folders.retain(|_, history| history.weight > least);
        }
    }

    /// Changes a second, of a page that has not changed for `quiet` seconds.
    pub fn of(&self, url: &str, page: Mean, quiet: f64, period: f64) -> f64 {
        let source = self.source.toward(first_guess(period), SOURCE_PRIOR);
        let folder = self.folders.get(folder(url)).map_or(source, |history| history.toward(source, FOLDER_PRIOR));
        page.toward(folder, PAGE_PRIOR) + ECHO / (quiet + ECHO_DELAY * period)
    }
}
