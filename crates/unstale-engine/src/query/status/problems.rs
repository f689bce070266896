//! Says in plain words what is failing, since when, and when it is tried next.

use unstale_core::Time;
use unstale_core::config::Source;
use unstale_core::page::Page;
use unstale_core::time::roughly;
use unstale_store::SourceStats;

use crate::ingest::LastPass;
use crate::report::plural;
use crate::{Advice, Context, Problem, ProblemKind, Result, notes};

/// What the store says of one source.
pub struct Condition<'a> {
    pub source: &'a Source,
    pub stats: &'a SourceStats,
    pub pass: &'a LastPass,
    /// The page that has failed longest, and when the first failing page is next due.
    pub failing: Option<&'a (Page, Option<Time>)>,
    /// Whether the source has ever been read.
    pub is_read: bool,
    /// Whether its pages are checked one at a time.
    pub is_scheduled: bool,
    pub is_stream: bool,
}

impl Condition<'_> {
    pub async fn problems(&self, context: &Context) -> Result<Vec<Problem>> {
        let Self { source, stats, .. } = self;
        // Where pages are checked one at a time, the last full pass's problems may be out of date. The pages' states,
        // which later checks keep current, are reported instead.
        let mut problems = if self.is_scheduled { Vec::new() } else { self.pass.problems(source) };
        if !self.is_read && problems.is_empty() {
            problems.push(
                Problem::new(ProblemKind::SourceUnreadable, "it has not been read yet").with_advice(Advice::Sync),
            );
        }
        if stats.of_unknown_age > 0 {
            let pages = plural(stats.of_unknown_age, "page");
            let detail = format!(
                "{pages} last confirmed at a time that is still to come, so a clock is or was wrong\n\
                 Check this machine's clock, and then have them checked again"
            );
            problems.push(Problem::new(ProblemKind::Stale, detail).with_advice(Advice::Sync));
        }
        if let Some((longest, retry)) = self.failing {
            problems.push(failing_pages(context, stats.failing, longest, self.pass.next().or(*retry)));
        }
        if stats.held > 0 && !problems.iter().any(|problem| problem.kind == ProblemKind::Held) {
            let held = Problem::new(ProblemKind::Held, format!("{} held", plural(stats.held, "page")));
            problems.push(held.with_advice(Advice::AcceptRemovals(source.name.clone())));
        }
        if self.is_scheduled {
            problems.extend(self.problems_of_a_schedule());
            let listing_failure = notes::listing_failure(&source.name).read(&context.store).await?;
            problems.extend(listing_failure.map(|detail| Problem::new(ProblemKind::SourceUnreadable, detail)));
        } else if !self.is_stream && stats.stale > 0 && problems.is_empty() {
            let detail = "its last delivery is older than `max_age`\nDeliver a newer one and sync, or raise `max_age`";
            problems.push(Problem::new(ProblemKind::Stale, detail));
        }
        Ok(problems.into_iter().map(|problem| problem.in_source(&source.name)).collect())
    }

    fn problems_of_a_schedule(&self) -> Vec<Problem> {
        let stats = self.stats;
        let mut problems = Vec::new();
        let unchecked = stats.stale.saturating_sub(stats.failing + stats.held + stats.of_unknown_age);
        if unchecked > 0 {
            let detail = format!("{} not checked within `max_age`", plural(unchecked, "page"));
            problems.push(Problem::new(ProblemKind::Stale, detail).with_advice(Advice::Schedule));
        }
        if stats.pages >= self.source.max_pages {
            let detail = "it is at `max_pages`, so new pages are left out; raise that";
            problems.push(Problem::new(ProblemKind::LimitReached, detail));
        }
        problems
    }
}

pub fn paused(source: String) -> Problem {
    let detail = format!("source `{source}` is no longer in unstale.toml, and its pages still show");
    Problem::new(ProblemKind::Configuration, detail).in_source(&source).with_advice(Advice::Remove(source))
}

/// Says why `pending` chunks lack a vector, unless they only wait for an embedder that works.
pub async fn missing_vectors(context: &Context, pending: usize) -> Result<Option<Problem>> {
    if pending == 0 {
        return Ok(None);
    }
    let has_vectors = context.store.models().await?.active.is_some_and(|model| model.dimensions.is_some());
    let trouble = match notes::embedder_failure().read(&context.store).await? {
        Some(failure) => format!("embedding has failed {}: {}", since(failure.since, context.now()), failure.cause),
        None if has_vectors => return Ok(None),
        None => "no vector has been made yet".into(),
    };
    let detail = format!(
        "{} without a vector, as {trouble}\n\
         Keyword search finds their text. The next sync tries again, and a running daemon does within 2 minutes",
        plural(pending, "chunk")
    );
    Ok(Some(Problem::new(ProblemKind::Embedder, detail).with_advice(Advice::Sync)))
}

/// Returns when the page's checks began to fail, as far as the store knows.
pub fn failing_since(page: &Page) -> Time {
    page.receipt.failing_since.unwrap_or(page.last_tried)
}

/// Describes `count` failing pages by the one that has failed longest. `retry` is when the first of them is next due.
fn failing_pages(context: &Context, count: usize, longest: &Page, retry: Option<Time>) -> Problem {
    let now = context.now();
    let cause = longest.error.as_deref().unwrap_or("no cause is on record");
    let which = if count > 1 { "For one, " } else { "" };
    let served = match longest.is_live() {
        true if context.withholds(longest) => "Its last good text is past `withhold_after`, and so hidden",
        true => "Its last good text is served",
        false => "It has never been read",
    };
    let due =
        retry.filter(|retry| *retry > now).map_or("now".into(), |retry| format!("in {}", roughly(retry.since(now))));
    let detail = format!(
        "{} failing {}\n{which}{}: {cause}\n{served}. The next try is due {due}",
        plural(count, "page"),
        since(failing_since(longest), now),
        longest.url
    );
    Problem::new(ProblemKind::PagesFailing, detail).at_url(&longest.url).with_advice(Advice::Sync)
}

/// Returns words such as `since 2026-08-01T06:00:00Z (3 h ago)`.
fn since(time: Time, now: Time) -> String {
    format!("since {} ({} ago)", Time(time.0 / 1000 * 1000), roughly(now.since(time)))
}
