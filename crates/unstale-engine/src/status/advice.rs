//! What a source's owner should know or change, from a sample of its pages.

use std::time::Duration;

use unstale_core::config::{Config, Location, Source};
use unstale_core::page::Page;
use unstale_core::schedule::{Scheduler, Timescale};
use unstale_core::time::{DAY, roughly};
use unstale_store::Vitals;

use crate::report::plural;
use crate::web::rate_for;

/// A page's first few changes make no habit.
const FEW_CHANGES: i64 = 3;

pub fn troubles(source: &Source, vitals: &Vitals) -> Vec<String> {
    let full = (vitals.pages >= source.max_pages)
        .then(|| "it is at `max_pages`, so new pages are left out; raise that".into());
    let unchecked = vitals.stale.saturating_sub(vitals.failing + vitals.held + vitals.of_unknown_age);
    let unchecked = (unchecked > 0).then(|| {
        format!(
            "{} not checked within `max_age`\nIs `unstale serve` running, or `unstale sync --due` in cron?",
            plural(unchecked, "page")
        )
    });
    [held(source, vitals), unchecked, full].into_iter().flatten().collect()
}

pub fn clock_was_ahead(vitals: &Vitals) -> Option<String> {
    (vitals.of_unknown_age > 0).then(|| {
        format!(
            "{} last confirmed at a time that is still to come, so a clock is or was wrong\n\
             Check this machine's clock, and run `unstale sync`",
            plural(vitals.of_unknown_age, "page")
        )
    })
}

pub fn held(source: &Source, vitals: &Vitals) -> Option<String> {
    let (pages, name) = (plural(vitals.held, "page"), &source.name);
    (vitals.held > 0).then(|| format!("{pages} held\nIf they really are gone: unstale sync {name} --accept-removals"))
}

pub fn of(config: &Config, source: &Source, scheduler: &Scheduler, sample: &[Page]) -> Vec<String> {
    let (mut advice, pace) = (Vec::new(), scheduler.pace());
    let mut habits: Vec<Duration> = sample
        .iter()
        .filter(|page| page.version > FEW_CHANGES)
        .filter_map(|page| page.rhythm.changes_every())
        .collect();
    habits.sort();
    // The busiest quarter of the pages speaks for the source.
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
    if let Location::Site(url) = &source.location
        && let Some(rate) = rate_for(&config.fetch, url).filter(|rate| *rate < pace.least_per_second())
    {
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
