//! Decides when each page of a source is next checked. The engine and the simulator run this same code.
//!
//! It minimises the time in which pages differ from the site, for the checks that a source may spend. It never plans a
//! check later than `max_age` allows, which is called the promise. Losing what it has learnt costs only extra checks,
//! never text.

mod budget;
mod pace;
mod rate;
mod rhythm;
mod sweep;
mod trust;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use self::budget::Account;
pub use self::pace::{Demand, Pace, share};
use self::rate::{Mean, Rates};
pub use self::rhythm::{Reason, Rhythm, Timescale};
use self::sweep::Sweeps;
use self::trust::Trust;
use crate::Time;
use crate::page::Page;

/// Pages that were checked together are spread by this share of their interval, so that each samples another moment.
const JITTER: f64 = 0.3;
/// The first retry comes after this share of `max_age`, which leaves room for several before `max_age` is exceeded.
const FIRST_RETRY: f64 = 1.0 / 128.0;
/// A page with no text is checked again after this many times `max_age`, in case it comes back.
const TOMBSTONE_PROMISES: u32 = 4;
/// `Scheduler::level` and `Scheduler::accuracy` fade by 1/e in these numbers of mean intervals.
const LEVEL_MEMORY: f64 = 2.0;
const ACCURACY_MEMORY: f64 = 16.0;
/// The prior of `Scheduler::accuracy`: it starts as if this many changes had been both predicted and found.
const EVEN_START: f64 = 1.0;
/// The weight in the estimate of freshness of a sweep, which is an early check made because a sibling page changed. A
/// sweep finds a change sooner than a routine check does, so it counts for less.
const SWEPT_STALENESS: f64 = 1.0 / 3.0;

/// What has been learnt about one source. Its size does not grow with the pages.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scheduler {
    pace: Pace,
    /// The pace that all pages were last planned for.
    planned_for: Pace,
    account: Account,
    rates: Rates,
    /// The mean of √rate over the pages.
    level: Mean,
    /// The ratio of the changes that checks found to the changes that the estimated rates predicted.
    accuracy: Mean,
    sweeps: Sweeps,
    trust: Trust,
}

impl Scheduler {
    pub fn new(pace: Pace, now: Time) -> Self {
        Self {
            pace,
            planned_for: pace,
            account: Account::new(now),
            rates: Rates::default(),
            level: Mean::default(),
            accuracy: Mean::default(),
            sweeps: Sweeps::default(),
            trust: Trust::default(),
        }
    }

    pub fn pace(&self) -> Pace {
        self.pace
    }

    pub fn set_pace(&mut self, pace: Pace) {
        self.pace = pace;
    }

    /// Returns the mean over the pages of √(changes a second), counting only changes that no listing announces.
    pub fn volatility(&self) -> Option<f64> {
        self.level.value().map(|level| level * self.trust.unannounced().sqrt())
    }

    /// Whether `max_age`, `min_interval` or the budget has changed so much that every page must go through
    /// [`Self::replan`].
    pub fn is_outdated(&self) -> bool {
        !self.pace.resembles(self.planned_for)
    }

    /// Call before planning every page again.
    pub fn start_over(&mut self, now: Time) {
        (self.planned_for, self.account, self.level) = (self.pace, Account::new(now), Mean::default());
    }

    /// Learns from the check that `page` has just had, and sets its next one.
    pub fn checked(&mut self, page: &mut Page, now: Time) {
        let on_time = page.next_scan.is_some_and(|due| due <= now) && page.rhythm.reason != Reason::Announced;
        let hunch = self.sweeps.take_hunch(&page.url);
        page.rhythm.seen.take_if(|seen| seen.is_ahead_of(now) && page.last_scanned < Some(*seen));
        if let Some(scanned) = page.last_scanned.filter(|scanned| page.rhythm.seen.is_none_or(|seen| seen < *scanned)) {
            if let Some(seen) = page.rhythm.seen {
                self.learn(page, seen, scanned, hunch);
            }
            (page.rhythm.seen, page.rhythm.announced) = (Some(scanned), false);
        }
        self.plan(page, !on_time, now);
    }

    /// Plans the page's next check again, without learning from a check.
    pub fn replan(&mut self, page: &mut Page, now: Time) {
        self.plan(page, true, now);
    }

    fn learn(&mut self, page: &mut Page, seen: Time, scanned: Time, hunch: Option<f64>) {
        let (period, span) = (self.pace.period(), seconds(scanned, seen));
        let changed = page.last_changed.is_some_and(|change| change > seen);
        let (found, announced) = (f64::from(u8::from(changed)), page.rhythm.announced);
        let expected = chance(page.rhythm.rate, span);
        if !announced || !self.trust.holds() {
            let counts = if hunch.is_some() { SWEPT_STALENESS } else { 1.0 };
            self.accuracy.add(found * counts, expected * counts, scanned, period * ACCURACY_MEMORY);
            let expected = expected * self.trust.unannounced();
            self.sweeps.record(&page.url, seen, scanned, found - expected, hunch, period);
        }
        self.trust.record(announced, changed, expected, scanned, period);
        // A change that a sweep found counts only in part, since it says little about how often this page changes
        // alone.
        let own = hunch.map_or(found, |hunch| found * expected / (expected + hunch));
        page.rhythm.streak = if changed { page.rhythm.streak.saturating_add(1) } else { 0 };
        if !page.rhythm.is_churning() {
            let watched = if changed { span / 2.0 } else { span };
            self.rates.record(&page.url, &mut page.rhythm.history, own, watched, scanned, period);
        }
    }

    fn plan(&mut self, page: &mut Page, spread: bool, now: Time) {
        let (wait, reason) = match page.last_scanned {
            _ if page.failures > 0 => (self.retry_after(page.failures), Reason::Retry),
            Some(scanned) if page.is_live() && scanned < page.last_tried => (self.retry_after(1), Reason::Retry),
            Some(scanned) if page.is_live() => self.interval(page, scanned, spread, now),
            _ => (self.pace.max_age * TOMBSTONE_PROMISES, Reason::Absent),
        };
        (page.next_scan, page.rhythm.reason) = (Some(page.last_tried + wait), reason);
        self.heed_announcement(page, now);
    }

    fn retry_after(&self, failures: u32) -> Duration {
        let first = self.pace.max_age.mul_f64(FIRST_RETRY).max(self.pace.min_interval);
        self.pace.bound(first.as_secs_f64() * f64::from(failures.min(32) - 1).exp2())
    }

    /// Returns the wait until the page's next check, and its reason. The wait is proportional to 1/√rate, which makes
    /// one more check worth the same on every page.
    fn interval(&mut self, page: &mut Page, scanned: Time, spread: bool, now: Time) -> (Duration, Reason) {
        let period = self.pace.period();
        if !page.rhythm.is_churning() {
            let quiet = seconds(scanned, page.last_changed.unwrap_or(scanned));
            page.rhythm.rate = self.rates.of(&page.url, page.rhythm.history, quiet, period);
        }
        let root = page.rhythm.rate.sqrt();
        let price = self.level.value().unwrap_or(root) * period * self.account.stretch(self.pace, now);
        let best = price / root + self.trust.unannounced() * price * price / 3.0;
        // Each term is weighted by its interval, so that a page that is planned often counts no more than one that is
        // planned seldom.
        let covered = self.pace.bound(best).as_secs_f64();
        self.level.add(root * covered, covered, now, period * LEVEL_MEMORY);

        let reason = match self.pace.bound(best) {
            _ if page.rhythm.is_churning() => Reason::Churning,
            wait if wait == self.pace.longest() => Reason::Promise,
            wait if wait == self.pace.min_interval => Reason::Floor,
            _ => Reason::Rate,
        };
        let luck = xxh3_64_with_seed(page.url.as_bytes(), scanned.0 as u64) as f64 / u64::MAX as f64;
        let jitter = match reason {
            _ if !spread => 1.0,
            Reason::Promise => 1.0 - JITTER * luck,
            _ => 1.0 + JITTER * (2.0 * luck - 1.0),
        };
        (self.pace.bound(covered * jitter), reason)
    }

    /// What one check must save to be worth making, in seconds of stale time.
    fn worth_of_a_check(&self, now: Time) -> f64 {
        let price = self.volatility().unwrap_or(0.0) * self.pace.period() * self.account.stretch(self.pace, now);
        price * price / 2.0
    }

    /// Takes in the date that a sitemap or feed gives a page. Returns whether `page` must be stored again.
    pub fn listed(&mut self, page: &mut Page, modified: Time, now: Time) -> bool {
        let Some(scanned) = page.last_scanned.filter(|_| page.is_live()) else { return false };
        let before = page.rhythm.listed.replace(modified);
        if before == Some(modified) {
            return false;
        }
        // An edit may be published after the date that it bears. So a new date announces a change even if it is before
        // the last check, unless a change has been found since that date.
        let unseen = before.is_some() && page.last_changed.is_none_or(|change| change < modified);
        page.rhythm.announced |= unseen || modified > scanned;
        self.heed_announcement(page, now);
        true
    }

    fn heed_announcement(&self, page: &mut Page, now: Time) {
        if page.rhythm.announced && self.trust.holds() && page.failures == 0 && page.is_live() {
            let due = page.last_tried + self.pace.bound(self.worth_of_a_check(now) / self.trust.precision());
            if page.next_scan.is_none_or(|planned| due < planned) {
                (page.next_scan, page.rhythm.reason) = (Some(due), Reason::Announced);
            }
        }
    }

    /// Whether a due page should still be checked. A page that was due only because a listing announced a change is
    /// planned again if the listings have since proved unreliable.
    pub fn still_due(&mut self, page: &mut Page, now: Time) -> bool {
        if page.rhythm.reason == Reason::Announced && !self.trust.holds() {
            self.replan(page, now);
        }
        page.next_scan.is_none_or(|due| due <= now)
    }

    /// Records that reading the sitemaps and feeds took `requests` requests and found `new_pages` new pages.
    pub fn listings_read(&mut self, requests: usize, new_pages: usize, now: Time) {
        self.trust.read(requests, new_pages, now, self.pace.period());
    }

    pub fn listings_due(&self, now: Time) -> Time {
        self.trust.next_read(self.pace, self.worth_of_a_check(now))
    }

    /// Whether the dates in the listings have proved reliable. It is `None` until enough of them have been tested.
    pub fn trusts_listings(&self) -> Option<bool> {
        self.trust.verdict()
    }

    /// Returns a folder in which a change was just found, as a URL prefix that is empty for the whole source. The
    /// caller should pass its longest-unchecked pages to [`Self::sweeps`], or call [`Self::calm`] if it has none.
    pub fn alarm(&self) -> Option<&str> {
        self.sweeps.ringing()
    }

    /// Whether to check `page` early because other pages in `folder` have changed. If not, the folder's alarm is
    /// cleared.
    pub fn sweeps(&mut self, folder: &str, page: &Page, now: Time) -> bool {
        let hunch = self.sweeps.hunch(folder, page.last_tried, now, self.pace.period());
        let early = seconds(page.next_scan.unwrap_or(now), now);
        let cost = page.rhythm.rate * self.trust.unannounced() * early;
        let worth_it = hunch > cost && now.since(page.last_tried) >= self.pace.min_interval;
        if worth_it {
            self.sweeps.expect(&page.url, hunch);
        } else {
            self.calm(folder);
        }
        worth_it
    }

    pub fn calm(&mut self, folder: &str) {
        self.sweeps.calm(folder);
    }

    /// Starts a round of checks, which may spend what was earned since the last.
    pub fn open_round(&mut self, now: Time) {
        self.account.refill(self.pace, now);
    }

    /// Returns how many more checks this round may make. Pages that are about to exceed `max_age` are checked
    /// regardless.
    pub fn allowance(&self) -> usize {
        self.account.allowance(self.pace)
    }

    /// When the allowance is next above zero.
    pub fn allowed_at(&self) -> Time {
        self.account.allowed_at(self.pace)
    }

    pub fn spend(&mut self, checks: usize, now: Time) {
        self.account.spend(checks, self.pace, now);
    }

    /// The chance that a page, last confirmed at `scanned`, still matches the site.
    pub fn freshness(&self, rhythm: &Rhythm, scanned: Time, now: Time) -> f64 {
        if rhythm.announced && self.trust.holds() {
            return 1.0 - self.trust.precision();
        }
        let unannounced = rhythm.rate * self.accuracy.ratio(EVEN_START, EVEN_START) * seconds(now, scanned);
        (-unannounced - self.trust.unread(self.pace, scanned, now)).exp()
    }
}

fn seconds(later: Time, earlier: Time) -> f64 {
    later.0.saturating_sub(earlier.0).max(0) as f64 / 1000.0
}

/// The chance of at least one change in `span` seconds.
fn chance(rate: f64, span: f64) -> f64 {
    -(-rate * span).exp_m1()
}

/// The prefix that a page shares with its siblings. `a/b/`, `a/b/index.html` and `a/b.html` are all in `a/`.
pub fn folder(url: &str) -> &str {
    let path = url.split_once('?').map_or(url, |(path, _)| path);
    let root = path.find("://").map_or(0, |scheme| scheme + 3);
    let parent = |path: &str| path.rfind('/').filter(|slash| *slash >= root).map(|slash| slash + 1);
    let Some(end) = parent(path) else { return "" };
    let stem = path[end..].split('.').next().unwrap_or_default();
    let names_its_folder = matches!(stem, "" | "index" | "_index" | "README");
    let above = parent(&path[..end - 1]).unwrap_or(if root == 0 { 0 } else { end });
    &path[..if names_its_folder { above } else { end }]
}

#[cfg(test)]
mod tests;
