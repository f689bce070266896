//! How often a source's pages are checked on average, and how one budget is shared among sources.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A check is planned within this share of `max_age`, so that `max_age` is kept even if the check runs late.
const MARGIN: f64 = 0.8;
/// With no budget, a source may spend as much as checking each page this many times in one `max_age` would cost.
const CHECKS_PER_PROMISE: f64 = 2.0;
/// If the mean interval changes by this factor or more, all pages are planned again. A smaller change takes effect as
/// pages come due.
const DRIFT: f64 = 1.5;
/// The shortest interval between checks of a page. Times are stored in milliseconds, and a check takes about this long.
const SHORTEST: Duration = Duration::from_millis(10);

/// The settings and size of one source, from which its share of the budget is worked out.
#[derive(Clone, Copy, Debug)]
pub struct Demand {
    pub max_age: Duration,
    pub min_interval: Duration,
    pub weight: f64,
    pub pages: usize,
    /// From [`super::Scheduler::volatility`], once the source has been checked.
    pub volatility: Option<f64>,
}

/// How often one source's pages are checked, given its share of the budget.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pace {
    pub max_age: Duration,
    pub min_interval: Duration,
    pub pages: usize,
    /// The interval that each page would have if all were checked alike.
    pub mean_interval: Duration,
    /// A budget is set, so bursts are limited too.
    pub budgeted: bool,
}

impl Pace {
    /// The longest wait between two checks of a page.
    pub fn longest(self) -> Duration {
        self.max_age.mul_f64(MARGIN).max(self.min_interval).max(SHORTEST)
    }

    pub fn checks_per_second(self) -> f64 {
        self.pages.max(1) as f64 / self.period()
    }

    /// Returns the least number of checks a second that keeps every page within `max_age`.
    pub fn least_per_second(self) -> f64 {
        self.pages as f64 / self.longest().as_secs_f64()
    }

    /// The scheduler's unit of time, in seconds. All its time constants are multiples of this.
    pub(super) fn period(self) -> f64 {
        self.mean_interval.as_secs_f64()
    }

    pub(super) fn bound(self, seconds: f64) -> Duration {
        let wait = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
        wait.clamp(self.min_interval.max(SHORTEST), self.longest())
    }

    pub(super) fn resembles(self, other: Self) -> bool {
        (self.max_age, self.min_interval) == (other.max_age, other.min_interval)
            && (1.0 / DRIFT..DRIFT).contains(&(self.period() / other.period()))
    }
}

impl Demand {
    fn at(self, seconds: f64, budgeted: bool) -> Pace {
        let Self { max_age, min_interval, pages, .. } = self;
        let pace = Pace { max_age, min_interval, pages, mean_interval: max_age, budgeted };
        Pace { mean_interval: pace.bound(seconds), ..pace }
    }

    fn usual_interval(self) -> f64 {
        self.max_age.as_secs_f64() / CHECKS_PER_PROMISE
    }

    /// Returns the source's relative claim on the budget. Checks are best shared in proportion to √(weight × change
    /// rate).
    fn claim(self) -> f64 {
        self.weight.sqrt() * self.volatility.unwrap_or_else(|| super::rate::first_guess(self.usual_interval()).sqrt())
    }
}

/// Shares `budget`, in checks a second, among sources. Each gets at least what its `max_age` requires, even past the
/// budget, and no more than its `min_interval` lets it use.
pub fn share(demands: &[Demand], budget: Option<f64>) -> Vec<Pace> {
    let Some(budget) = budget else {
        return demands.iter().map(|demand| demand.at(demand.usual_interval(), false)).collect();
    };
    let paces = |log_price: f64| demands.iter().map(move |demand| demand.at(log_price.exp() / demand.claim(), true));
    let (mut low, mut high) = (-60.0, 60.0);
    for _ in 0..48 {
        let middle = f64::midpoint(low, high);
        let spent: f64 = paces(middle).map(|pace| pace.pages as f64 / pace.period()).sum();
        if spent > budget { low = middle } else { high = middle }
    }
    paces(high).collect()
}
