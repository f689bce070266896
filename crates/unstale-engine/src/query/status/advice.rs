//! What a source's owner should know or change, from a sample of its pages.

use std::time::Duration;

use unstale_core::config::{Config, Source};
use unstale_core::page::Page;
use unstale_core::schedule::{Scheduler, Timescale};
use unstale_core::time::{DAY, roughly};

/// A page's rate of change is used only once the page has had more versions than this.
const FEW_CHANGES: i64 = 3;

/// Returns advice on the source's settings. `rate_limit` is the most checks that the source can be given in a second.
pub fn of(
    config: &Config,
    source: &Source,
    scheduler: &Scheduler,
    sample: &[Page],
    rate_limit: Option<f64>,
) -> Vec<String> {
    let (mut advice, pace) = (Vec::new(), scheduler.pace());
    let mut habits: Vec<Duration> = sample
        .iter()
        .filter(|page| page.version > FEW_CHANGES)
        .filter_map(|page| page.rhythm.changes_every())
        .collect();
    habits.sort();
    // The advice goes by the interval within which the busiest quarter of the sampled pages change.
    if let Some(every) = habits.get(sample.len() / 4).filter(|every| **every * 3 < source.max_age) {
        advice.push(format!(
            "it changes about {}, but is promised {}; lower `max_age`",
            often(*every),
            often(source.max_age)
        ));
    }

    let daily = pace.least_per_second() * DAY.as_secs_f64();
    if let Some(budget) = config.schedule.budget.filter(|_| pace.mean_interval >= pace.longest() && pace.pages > 0) {
        advice.push(format!(
            "its promise alone costs {daily:.0} checks a day, which it gets whatever the `budget` of {:.0} allows; raise `budget` or `max_age`",
            budget.per_day()
        ));
    }
    if let Some(rate) = rate_limit.filter(|rate| *rate < pace.least_per_second()) {
        let takes = roughly(Duration::from_secs_f64(pace.pages as f64 / rate));
        advice.push(format!(
            "at {rate} requests a second its pages take {takes}, and politeness beats `max_age`; raise one of them"
        ));
    }
    if scheduler.trusts_listings() == Some(false) {
        advice.push("the dates in its sitemap or feed have proved wrong, so they are ignored".into());
    }
    advice
}

fn often(interval: Duration) -> String {
    let scale = Timescale::nearest(interval);
    let is_near = (0.7..1.4).contains(&interval.div_duration_f64(scale.interval()));
    if is_near { scale.name().into() } else { format!("every {}", roughly(interval)) }
}
