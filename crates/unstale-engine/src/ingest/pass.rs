//! Remembers a source's last full pass, and says when the next is due.

use std::time::Duration;

use unstale_core::config::Source;
use unstale_core::{Hash, Time};

use super::recipe::recipe_id;
use super::{Run, Shard};
use crate::notes::{self, Note, PassRecord};
use crate::{Context, Problem, ProblemKind, Result, SourceReport};

/// The wait before the first retry of a pass that gave no pages. Each later wait is twice as long, up to the source's
/// usual interval.
const FIRST_RETRY: Duration = Duration::from_secs(5);
/// The next pass starts within this share of `max_age`, which leaves time to finish or retry it.
const SHARE_OF_PROMISE: f64 = 0.8;

/// A source's last full pass. A source that has had none has one that started at time 0.
pub struct LastPass {
    record: PassRecord,
    /// True if the source was last worked on at a time in the future. A clock is or was wrong, so none of the source's
    /// planned times can be trusted.
    is_ahead: bool,
}

impl LastPass {
    pub async fn of(context: &Context, source: &Source, shard: Option<Shard>) -> Result<Self> {
        let now = context.now();
        let records = Note::read_all(&[note(source, None), note(source, shard)], &context.store).await?;
        let record = records.into_iter().flatten().max_by_key(|pass| (!pass.started.is_ahead_of(now), pass.started));
        let record = record.unwrap_or_default();
        let latest = notes::latest_time(&source.name).read(&context.store).await?;
        let is_ahead = record.started.max(latest.unwrap_or_default()).is_ahead_of(now);
        Ok(Self { record, is_ahead })
    }

    pub fn started(&self) -> Time {
        self.record.started
    }

    /// Whether any pass over the source has ended, with or without problems.
    pub fn exists(&self) -> bool {
        self.record.started > Time(0)
    }

    /// Returns when the next pass is planned, or `None` for a source that is kept fresh page by page.
    pub fn next(&self) -> Option<Time> {
        self.record.next
    }

    /// As [`Self::next`], but a pass is due at once if the source's settings have changed, or the clock has gone back.
    pub fn due(&self, source: &Source, is_read_whole: bool) -> Option<Time> {
        let is_unplanned = is_read_whole && self.record.next.is_none();
        if self.is_ahead || is_unplanned || self.record.settings != settings_hash(source) {
            return Some(Time(0));
        }
        self.record.next.map(|next| next.min(self.record.started + longest_wait(source)))
    }

    pub fn problems(&self, source: &Source) -> Vec<Problem> {
        let kinds = self.record.problem_kinds.iter().copied().chain(std::iter::repeat(ProblemKind::Other));
        let problem = |(text, kind): (&String, ProblemKind)| Problem::new(kind, text).in_source(&source.name);
        self.record.problems.iter().zip(kinds).map(problem).collect()
    }

    /// Replaces the problems that `status` shows for a source that has no passes, such as a stream.
    pub async fn set_problems(context: &Context, source: &Source, problems: &[Problem]) -> Result<()> {
        let before = Self::of(context, source, None).await?.record;
        let after = with_problems(before.clone(), problems);
        if after.problems == before.problems {
            return Ok(());
        }
        note(source, None).write(&context.store, Some(&after)).await
    }
}

impl Run {
    /// Returns the record of the pass that is about to be made. Settings that are edited while it runs are left for
    /// the next.
    pub(crate) fn begin_pass(&self) -> PassRecord {
        PassRecord { started: self.started, settings: settings_hash(&self.source), ..PassRecord::default() }
    }

    /// Stores the pass, and plans the next. The wait shrinks after a pass that found something, and grows otherwise.
    ///
    /// With `is_free`, a pass that finds nothing costs no request, so it is repeated as often as is allowed.
    pub(crate) async fn record_pass(&self, pass: PassRecord, report: &SourceReport, is_free: bool) -> Result<()> {
        let (context, source) = (&self.context, &self.source);
        let last = LastPass::of(context, source, self.options.shard).await?;
        let counts = report.counts;
        let wait = if self.is_offline() || (counts.pages == 0 && !report.problems.is_empty()) {
            (last.record.wait * 2).max(FIRST_RETRY)
        } else if is_free {
            source.min_interval
        } else if counts.added + counts.changed + counts.removed + counts.failed > 0 {
            (last.record.wait / 2).max(source.min_interval)
        } else {
            last.record.wait.mul_f64(1.5).max(source.min_interval)
        };
        let wait = wait.min(longest_wait(source));
        let needs_passes = self.scheduler.is_none() || counts.pages == 0 || self.is_offline();
        let next = needs_passes.then(|| self.now() + wait);
        if last.is_ahead {
            self.save(&notes::latest_time(&source.name), None).await?;
        }
        let pass = with_problems(PassRecord { next, wait, ..pass }, &report.problems);
        self.save(&note(source, self.options.shard), Some(&pass)).await
    }

    /// Stores the present as the time at which the source was last worked on, by which a clock that goes back is
    /// noticed. The write is skipped while the stored time is recent enough for that.
    pub(super) async fn note_time(&self) -> Result<()> {
        let note = notes::latest_time(&self.source.name);
        if note.read(&self.context.store).await?.is_none_or(|noted| self.now().is_ahead_of(noted)) {
            self.save(&note, Some(&self.now())).await?;
        }
        Ok(())
    }
}

fn note(source: &Source, shard: Option<Shard>) -> Note<PassRecord> {
    let shard = shard.filter(|_| source.location.is_list());
    notes::last_pass(&source.name, shard.map(|shard| shard.to_string()))
}

fn with_problems(record: PassRecord, problems: &[Problem]) -> PassRecord {
    PassRecord {
        problems: problems.iter().map(Problem::to_string).collect(),
        problem_kinds: problems.iter().map(|problem| problem.kind).collect(),
        ..record
    }
}

fn longest_wait(source: &Source) -> Duration {
    source.max_age.mul_f64(SHARE_OF_PROMISE).max(source.min_interval)
}

fn settings_hash(source: &Source) -> i64 {
    let coverage = source.coverage(|file| std::fs::read(file).unwrap_or_default());
    Hash::of(coverage).short() ^ recipe_id(source)
}
