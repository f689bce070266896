//! When a page is next checked.

use unstale_core::Time;
use unstale_core::config::Source;
use unstale_core::page::Page;

pub fn next_scan(source: &Source, page: &Page, now: Time) -> Time {
    let backoff = source.min_interval.saturating_mul(1 << page.failures.min(16));
    let interval = if page.failures > 0 { backoff.min(source.max_age / 2) } else { source.max_age / 2 };
    now + interval.max(source.min_interval)
}
