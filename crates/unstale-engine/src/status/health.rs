//! Sums up in one word whether anything is failing, and says in plain words what, since when, and when it is tried next.

use serde::Serialize;
use unstale_core::Time;
use unstale_core::page::Page;
use unstale_core::time::roughly;

use crate::report::plural;

/// The order of the variants is from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    /// Something is failing, and the promise still holds.
    Degraded,
    /// A promise is broken, a removal is held, or a sink or receiver is stuck.
    Broken,
}

impl Health {
    pub(super) fn of(keeps_promise: bool, is_failing: bool) -> Self {
        match (keeps_promise, is_failing) {
            (false, _) => Self::Broken,
            (true, true) => Self::Degraded,
            (true, false) => Self::Ok,
        }
    }
}

/// When the page's checks began to fail, as far as the store knows.
pub fn failing_since(page: &Page) -> Time {
    page.receipt.failing_since.unwrap_or(page.last_tried)
}

/// Describes `count` failing pages by the one that has failed longest. `retry` is when the first of them is next due.
pub fn failing_pages(count: usize, longest: &Page, retry: Option<Time>, now: Time) -> String {
    let cause = longest.error.as_deref().unwrap_or("no cause is on record");
    let which = if count > 1 { "For one, " } else { "" };
    let served = if longest.is_live() { "Its last good text is served" } else { "It has never been read" };
    let retry = match retry.filter(|retry| *retry > now) {
        Some(retry) => format!("The next try is due in {}", roughly(retry.since(now))),
        None => "The next try is due now".into(),
    };
    format!(
        "{} failing {}\n{which}{}: {cause}\n{served}. {retry}, or run `unstale sync`",
        plural(count, "page"),
        since(failing_since(longest), now),
        longest.url
    )
}

/// As in `since 2026-08-01T06:00:00Z (3 h ago)`.
pub fn since(time: Time, now: Time) -> String {
    format!("since {} ({} ago)", Time(time.0 / 1000 * 1000), roughly(now.since(time)))
}
