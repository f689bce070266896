//! The simulator compares unstale's scheduler with these simpler ones. Each times a page's checks without regard to
//! other pages, and reads no sitemap.

use super::Setup;
use super::site::{Score, Site};
use super::trace::Trace;
use crate::Time;
use crate::schedule::Timescale;

/// Nutch's adaptive interval starts at 30 days. It is multiplied by `NUTCH_CHANGED` after a change, and else by
/// `NUTCH_SAME`.
const NUTCH_CHANGED: f64 = 0.8;
const NUTCH_SAME: f64 = 1.4;

/// Every page at the same interval.
pub(super) fn uniform(trace: &Trace, setup: &Setup) -> Score {
    replay(trace, setup, || |_| setup.every.as_secs_f64())
}

/// A page moves one step among hourly, daily, weekly and monthly after each check.
pub(super) fn buckets(trace: &Trace, setup: &Setup, scale: f64) -> Score {
    replay(trace, setup, || {
        let mut step: usize = 2;
        move |changed| {
            step = match changed {
                Some(true) => step.saturating_sub(1),
                Some(false) => (step + 1).min(Timescale::ALL.len() - 1),
                None => step,
            };
            setup.bound(Timescale::ALL[step].interval().as_secs_f64() * scale)
        }
    })
}

/// Runs Nutch's adaptive schedule. `scale` shortens its longest interval too, or a quiet site could not spend its
/// fetches.
pub(super) fn nutch(trace: &Trace, setup: &Setup, scale: f64) -> Score {
    replay(trace, setup, || {
        let mut interval = Timescale::Monthly.interval().as_secs_f64();
        move |changed| {
            let factor = changed.map_or(1.0, |changed| if changed { NUTCH_CHANGED } else { NUTCH_SAME });
            interval = setup.bound(interval * factor);
            setup.bound(interval * scale)
        }
    })
}

/// `policy` makes, for each page, a function from what a fetch found to the seconds until the next.
fn replay<P: FnMut(Option<bool>) -> f64>(trace: &Trace, setup: &Setup, policy: impl Fn() -> P) -> Score {
    let (mut site, mut random) = (Site::new(trace), fastrand::Rng::with_seed(setup.seed));
    for (page, (_, created, ended)) in site.pages().enumerate() {
        let mut next = policy();
        site.fetch(page, created);
        // Each page starts at a random offset. Edits come in bursts, so pages that were checked in step would all be
        // lucky or unlucky together.
        let mut at = created.0 as f64 + next(None) * 1000.0 * random.f64();
        while at < ended.0 as f64 {
            at += next(Some(site.fetch(page, Time(at as i64)))) * 1000.0;
        }
    }
    site.finish()
}
