//! Remembers what this process is doing and what it was last asked to do, so that a client can show both. Nothing here
//! is stored, and its size grows only with the number of sources.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::Serialize;
use unstale_core::Time;
use unstale_core::time::MINUTE;

use crate::lock::locked;
use crate::{Counts, Error, Event};

/// Work that fails or is cancelled does not report its end, so it is taken to be over after this long without news.
const LONGEST_SILENCE: Duration = MINUTE;
/// Work that has caught up is shown for this long, since a crawl may still find more pages.
const LINGER: Duration = Duration::from_secs(2);

/// How far one piece of work has got.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Progress {
    /// What is being done.
    pub stage: Stage,
    /// The source that is being checked, or the file that is being downloaded. It is empty for embedding.
    pub name: String,
    /// The pages, chunks or bytes that are done.
    pub done: u64,
    /// How many there are in all, as far as is known yet.
    pub total: u64,
    /// The page or host that holds the work up, if one does.
    pub waiting_for: Option<String>,
    #[serde(skip)]
    reported: Time,
}

/// The sorts of work that report their [`Progress`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Stage {
    /// Pages of a source are being checked.
    Checking,
    /// Chunks are being embedded.
    Embedding,
    /// A model's file is being downloaded.
    Downloading,
}

/// The latest piece of work of one kind that was asked for, and its result.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Task {
    /// What was asked for.
    pub kind: TaskKind,
    /// The name of the source, if the task is about one.
    pub source: Option<String>,
    /// When it ended. It is `None` while the task runs.
    pub ended: Option<Time>,
    /// What became of the pages, if it ended well and checked any.
    pub counts: Option<Counts>,
    /// Why it failed, if it did.
    pub error: Option<String>,
}

/// The sorts of [`Task`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TaskKind {
    /// The checks that hooks and clients have asked for.
    Check,
    /// The removal of held pages.
    AcceptRemovals,
    /// The removal of a source.
    Remove,
    /// An early attempt to embed.
    Embed,
}

/// An edit of `unstale.toml` that the daemon did not put in force.
#[derive(Clone)]
pub(crate) struct RefusedEdit {
    pub since: Time,
    pub cause: String,
}

/// Clones share their state, which so outlasts a reload of the configuration.
#[derive(Clone, Default)]
pub(crate) struct Tracker(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    progress: Vec<Progress>,
    tasks: BTreeMap<(TaskKind, Option<String>), Task>,
    refused_edit: Option<RefusedEdit>,
}

impl Tracker {
    pub fn record(&self, event: Event, now: Time) {
        match event {
            Event::Checking { source, done, found } => {
                self.advance(Stage::Checking, source, done as u64, found as u64, now);
            }
            Event::Embedding { done, total } => self.advance(Stage::Embedding, "", done as u64, total as u64, now),
            Event::Downloading { file, done, total } => {
                self.advance(Stage::Downloading, file, done, total.unwrap_or(done), now);
            }
            Event::Waiting { source, what } => {
                self.update(Stage::Checking, source, now, |progress| progress.waiting_for = Some(what.to_owned()));
            }
            Event::Checked { source } => {
                locked(&self.0).progress.retain(|it| it.stage != Stage::Checking || it.name != source);
            }
            _ => {}
        }
    }

    fn advance(&self, stage: Stage, name: &str, done: u64, total: u64, now: Time) {
        self.update(stage, name, now, |progress| {
            progress.done = done;
            progress.total = total;
            progress.waiting_for = None;
        });
    }

    fn update(&self, stage: Stage, name: &str, now: Time, change: impl FnOnce(&mut Progress)) {
        let all = &mut locked(&self.0).progress;
        let place = all.iter().position(|it| it.stage == stage && it.name == name).unwrap_or_else(|| {
            all.push(Progress { stage, name: name.to_owned(), done: 0, total: 0, waiting_for: None, reported: now });
            all.len() - 1
        });
        all[place].reported = now;
        change(&mut all[place]);
    }

    /// Returns the work that is under way.
    pub fn progress(&self, now: Time) -> Vec<Progress> {
        let all = &mut locked(&self.0).progress;
        all.retain(|it| {
            let has_caught_up = it.done >= it.total && it.waiting_for.is_none();
            now.since(it.reported) < if has_caught_up { LINGER } else { LONGEST_SILENCE }
        });
        all.clone()
    }

    /// Forgets all progress, because the work that reported it was cancelled.
    pub fn clear_progress(&self) {
        locked(&self.0).progress.clear();
    }

    pub fn begin(&self, kind: TaskKind, source: Option<&str>) {
        let source = source.map(str::to_owned);
        let task = Task { kind, source: source.clone(), ended: None, counts: None, error: None };
        locked(&self.0).tasks.insert((kind, source), task);
    }

    /// Gives the task its result, unless it has one already.
    pub fn end(&self, kind: TaskKind, source: Option<&str>, result: Result<Option<Counts>, String>, now: Time) {
        let tasks = &mut locked(&self.0).tasks;
        let Some(task) = tasks.get_mut(&(kind, source.map(str::to_owned))) else { return };
        if task.ended.is_some() {
            return;
        }
        task.ended = Some(now);
        match result {
            Ok(counts) => task.counts = counts,
            Err(error) => task.error = Some(error),
        }
    }

    pub fn tasks(&self) -> Vec<Task> {
        locked(&self.0).tasks.values().cloned().collect()
    }

    pub fn is_running(&self, kind: TaskKind, source: &str) -> bool {
        locked(&self.0).tasks.get(&(kind, Some(source.to_owned()))).is_some_and(|task| task.ended.is_none())
    }

    pub fn refused_edit(&self) -> Option<RefusedEdit> {
        locked(&self.0).refused_edit.clone()
    }

    /// Records why the file was refused, or with `None` that it is in force. A series of refusals keeps its first time.
    pub fn set_refused_edit(&self, cause: Option<&Error>, now: Time) {
        let refused = &mut locked(&self.0).refused_edit;
        let since = refused.as_ref().map_or(now, |earlier| earlier.since);
        *refused = cause.map(|cause| RefusedEdit { since, cause: cause.to_string() });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn progress_ends_when_it_says_so_or_has_long_been_silent() {
        let tracker = Tracker::default();
        let names = |now| tracker.progress(now).into_iter().map(|it| it.name).collect::<Vec<_>>();
        for (source, done) in [("ended", 1), ("caught up", 9), ("silent", 1)] {
            tracker.record(Event::Checking { source, done, found: 9 }, Time(0));
        }
        tracker.record(Event::Checked { source: "ended" }, Time(0));
        assert_eq!(names(Time(0)), ["caught up", "silent"]);
        assert_eq!(names(Time(0) + LINGER), ["silent"]);
        assert!(names(Time(0) + LONGEST_SILENCE).is_empty());
    }
}
