//! Turns the problems of a status into facts that a console can word for itself: what happened, since when, what is
//! served meanwhile, and when it is tried next.

use std::cmp::Reverse;

use serde::Serialize;
use unstale_core::Time;
use unstale_core::config::Location;

use super::{Health, SourceStatus, Status, problems};
use crate::ingest::LastPass;
use crate::{Advice, Context, Problem, ProblemKind, Result, TaskKind, notes};

/// One thing that needs attention.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Trouble {
    /// What happened.
    pub kind: TroubleKind,
    /// How bad it is. It is `ok` for work that has only just begun, such as the first pass of a new source.
    pub health: Health,
    /// The name of the source that it concerns, if it concerns one.
    pub source: Option<String>,
    /// The name of the sink, receiver or standing question that it concerns.
    pub name: Option<String>,
    /// The page that it concerns, or one of several.
    pub url: Option<String>,
    /// How many pages it concerns. For the embedder it counts chunks, and for a receiver events.
    pub count: Option<usize>,
    /// Why it happened, in words.
    pub cause: String,
    /// When it began, if that is known. For held pages, when one of them was last confirmed.
    pub since: Option<Time>,
    /// When it is next tried without being asked for, if that is known.
    pub next_try: Option<Time>,
    /// What searches get meanwhile, if they are affected.
    pub serving: Option<Serving>,
}

/// The sorts of [`Trouble`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TroubleKind {
    /// An edit of `unstale.toml` was refused, so the configuration before it is in force.
    RefusedEdit,
    /// Checks of some pages fail.
    Failing,
    /// Removals await consent.
    Held,
    /// Pages are hidden for being older than `withhold_after`.
    Withheld,
    /// Pages were not confirmed within `max_age`.
    Stale,
    /// A source, or its listing, cannot be read.
    Unreadable,
    /// A source has not finished its first pass yet.
    Unread,
    /// A source has left the configuration, and its pages still show.
    Paused,
    /// The embedder fails.
    Embedder,
    /// The first vectors have not been made yet.
    AwaitingVectors,
    /// A sink is stuck.
    Sink,
    /// A receiver of webhooks is stuck.
    Receiver,
    /// The answer to a standing question lacks its `expect`.
    Watch,
    /// Anything else, which only its `cause` tells.
    Other,
}

/// What searches get of the pages that a [`Trouble`] concerns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Serving {
    /// The text of each page's last successful check.
    LastGoodText,
    /// Nothing, as they were never read or are withheld.
    Nothing,
    /// Their text, but only by keyword.
    KeywordsOnly,
}

impl Trouble {
    fn new(kind: TroubleKind, health: Health, cause: impl Into<String>) -> Self {
        Self {
            kind,
            health,
            source: None,
            name: None,
            url: None,
            count: None,
            cause: cause.into(),
            since: None,
            next_try: None,
            serving: None,
        }
    }

    fn of_problem(problem: &Problem, kind: TroubleKind, health: Health) -> Self {
        Self { url: problem.url.clone(), source: problem.source.clone(), ..Self::new(kind, health, &problem.detail) }
    }
}

/// Returns the troubles of the index, worst first.
pub(super) async fn of(context: &Context, status: &Status) -> Result<Vec<Trouble>> {
    let mut troubles = Vec::new();
    if let Some(edit) = context.tracker.refused_edit() {
        let refused =
            Trouble::new(TroubleKind::RefusedEdit, Health::Degraded, context.config.secrets.hide(&edit.cause));
        troubles.push(Trouble { since: Some(edit.since), ..refused });
    }
    for source in &status.sources {
        let of_source = of_source(context, source).await?.into_iter();
        troubles.extend(of_source.map(|trouble| Trouble { source: Some(source.name.clone()), ..trouble }));
    }
    troubles.extend(of_followers(status));
    for problem in &status.problems {
        troubles.extend(of_index(context, status, problem).await?);
    }
    troubles.sort_by_key(|trouble| Reverse(trouble.health));
    Ok(troubles)
}

async fn of_source(context: &Context, source: &SourceStatus) -> Result<Vec<Trouble>> {
    let mut troubles = Vec::new();
    if source.withheld > 0 {
        let withheld = Trouble::new(TroubleKind::Withheld, source.health, "they are older than `withhold_after`");
        troubles.push(Trouble { count: Some(source.withheld), serving: Some(Serving::Nothing), ..withheld });
    }
    if source.held > 0 {
        troubles.push(held(context, source).await?);
    }
    troubles.extend(failing(context, source).await?);
    for problem in &source.problems {
        let trouble = |kind, health| Trouble::of_problem(problem, kind, health);
        troubles.push(match problem.kind {
            ProblemKind::Held if source.held > 0 => continue,
            ProblemKind::PagesFailing if source.failing > 0 => continue,
            // Only a source that has had no pass is advised to sync. The problems of a failed pass have no advice.
            ProblemKind::SourceUnreadable if problem.advice == Some(Advice::Sync) => {
                trouble(TroubleKind::Unread, Health::Ok)
            }
            ProblemKind::SourceUnreadable => Trouble {
                next_try: source.next_scan,
                serving: Some(serving(source)),
                ..trouble(TroubleKind::Unreadable, source.health)
            },
            ProblemKind::Stale => stale(source, &problem.detail),
            _ if source.pages == 0 => {
                Trouble { serving: Some(Serving::Nothing), ..trouble(TroubleKind::Other, source.health) }
            }
            _ => trouble(TroubleKind::Other, Health::Degraded),
        });
    }
    if source.pages > 0 && is_in_first_pass(context, &source.name).await? {
        troubles.push(Trouble::new(TroubleKind::Unread, Health::Ok, "only a part of it has been read yet"));
    }
    // A stream that is behind has stale pages and reports no problem.
    if source.stale > 0 && troubles.iter().all(|trouble| trouble.health < source.health) {
        troubles.push(stale(source, "it is behind its origin"));
    }
    Ok(troubles)
}

async fn is_in_first_pass(context: &Context, name: &str) -> Result<bool> {
    let source = context.source(name)?;
    let has_passes = !matches!(source.location, Location::Stream(_) | Location::Pushed);
    Ok(has_passes && !LastPass::of(context, source, None).await?.exists())
}

fn serving(source: &SourceStatus) -> Serving {
    if source.pages > source.withheld { Serving::LastGoodText } else { Serving::Nothing }
}

fn stale(source: &SourceStatus, cause: &str) -> Trouble {
    Trouble {
        count: Some(source.stale),
        next_try: source.next_scan,
        serving: Some(serving(source)),
        ..Trouble::new(TroubleKind::Stale, source.health, cause)
    }
}

async fn held(context: &Context, source: &SourceStatus) -> Result<Trouble> {
    let example = context.store.a_held_page(&source.name).await?.unwrap_or_default();
    Ok(Trouble {
        url: example.is_stored().then_some(example.url),
        count: Some(source.held),
        since: example.last_scanned,
        serving: Some(serving(source)),
        ..Trouble::new(TroubleKind::Held, source.health, example.error.unwrap_or_default())
    })
}

async fn failing(context: &Context, source: &SourceStatus) -> Result<Option<Trouble>> {
    if source.failing == 0 {
        return Ok(None);
    }
    let Some((longest, retry)) = context.store.longest_failing(&source.name).await? else { return Ok(None) };
    let is_served = longest.is_live() && !context.withholds(&longest);
    Ok(Some(Trouble {
        count: Some(source.failing),
        since: Some(problems::failing_since(&longest)),
        next_try: if source.pages == 0 { source.next_scan } else { retry.or(source.next_scan) },
        serving: Some(if is_served { Serving::LastGoodText } else { Serving::Nothing }),
        url: Some(longest.url),
        ..Trouble::new(TroubleKind::Failing, source.health, longest.error.unwrap_or_default())
    }))
}

/// Returns the troubles of the sinks, the receivers and the standing questions.
fn of_followers(status: &Status) -> Vec<Trouble> {
    let broken = |kind, name: &str, count, cause: String| Trouble {
        name: Some(name.to_owned()),
        count,
        ..Trouble::new(kind, Health::Broken, cause)
    };
    let mut troubles = Vec::new();
    for sink in status.sinks.iter().filter(|sink| sink.is_stuck()) {
        let cause = sink.error.clone().unwrap_or_else(|| sink.refusals.join("\n"));
        troubles.push(broken(TroubleKind::Sink, &sink.name, Some(sink.pending), cause));
    }
    for receiver in &status.notify {
        let Some(cause) = receiver.error.clone() else { continue };
        troubles.push(broken(TroubleKind::Receiver, &receiver.name, Some(receiver.pending), cause));
    }
    for watch in &status.watches {
        let Some(problem) = watch.problem() else { continue };
        troubles.push(Trouble { url: problem.url, ..broken(TroubleKind::Watch, &watch.name, None, problem.detail) });
    }
    troubles
}

/// Returns the trouble for a problem that belongs to no configured source, unless [`of_followers`] tells of it.
async fn of_index(context: &Context, status: &Status, problem: &Problem) -> Result<Option<Trouble>> {
    let trouble = |kind, health| Trouble::of_problem(problem, kind, health);
    Ok(Some(match (problem.kind, &problem.advice) {
        // A source that is being removed leaves the configuration before its pages go.
        (_, Some(Advice::Remove(name))) if context.tracker.is_running(TaskKind::Remove, name) => return Ok(None),
        (_, Some(Advice::Remove(name))) => Trouble {
            count: Some(context.store.live_pages(name).await?),
            serving: Some(Serving::LastGoodText),
            ..trouble(TroubleKind::Paused, Health::Degraded)
        },
        (ProblemKind::Embedder, _) => {
            let trouble = match notes::embedder_failure().read(&context.store).await? {
                Some(failure) => Trouble {
                    since: Some(failure.since),
                    ..Trouble::new(TroubleKind::Embedder, Health::Degraded, failure.cause)
                },
                None => Trouble::new(TroubleKind::AwaitingVectors, Health::Ok, "no vector has been made yet"),
            };
            Trouble { count: Some(status.chunks_pending), serving: Some(Serving::KeywordsOnly), ..trouble }
        }
        (ProblemKind::Sink | ProblemKind::Receiver | ProblemKind::Watch, _) => return Ok(None),
        _ => trouble(TroubleKind::Other, Health::Degraded),
    }))
}
