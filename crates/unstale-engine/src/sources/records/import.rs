//! Updates a source's pages from its delivery. A damaged file or an old one never causes a removal.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use unstale_core::Time;
use unstale_core::config::{Mode, SourceKind};
use unstale_core::page::State;
use unstale_core::plan::{self, Outcome};
use unstale_extract::records::Normaliser;

use super::compare::{Comparison, compare};
use super::diagnostics::Diagnostics;
use super::file::RecordFile;
use super::first_pass::FirstPass;
use super::origin::{self, Delivery, Origin};
use super::write::{WritePlan, write};
use super::{objects, truncation};
use crate::report::plural;
use crate::{Evidence, Result, Run, notes};

/// A file newer than this is not remembered as imported. Some file systems keep times this coarsely, so it could change
/// again and keep the same time.
const SETTLED: Duration = Duration::from_secs(2);
const BATCH_SIZE: usize = 1024;

/// How much of a source its files hold.
pub struct Extent<'a> {
    /// True if the source has records beside those in the files, so that empty files are no cause for alarm.
    pub is_partial: bool,
    /// Says whether a stored record is to stay, though the files lack it.
    pub stands: &'a (dyn Fn(&str) -> bool + Sync),
    /// True if the files were gathered from the pages of an API.
    pub is_paged: bool,
}

impl Extent<'static> {
    pub const FILES: Self = Self { is_partial: false, stands: &|_| false, is_paged: false };
}

/// Reads the files that have changed since the last pass, and returns the evidence for the guard.
pub async fn import(run: &Arc<Run>, origin: Origin<'_>) -> Result<Evidence> {
    let (store, source) = (&run.context.store, &run.source);
    let normaliser = Normaliser::new(source).at(run.now());
    let Delivery { mut files, mut missing } = origin::find(run, origin).await?;
    let fingerprint = |file: &RecordFile| file.stamp ^ normaliser.recipe().wrapping_add(source.records.mode as i64);
    let is_settled = |file: &&RecordFile| run.started.since(file.modified) >= SETTLED;
    let settled: BTreeSet<i64> = files.iter().filter(is_settled).map(fingerprint).collect();
    let note = notes::imported_files(&source.name);
    // What is staged or held must be confirmed by another reading before the guard acts on it.
    let reads_all = run.options.force || !run.suspects().await?.is_empty();
    let imported = if reads_all { BTreeSet::new() } else { note.read(store).await?.unwrap_or_default() };
    let is_unchanged = imported == settled && settled.len() == files.len();
    if (is_unchanged || source.records.mode == Mode::Append) && missing.is_empty() {
        files.retain(|file| !imported.contains(&fingerprint(file)));
        if files.is_empty() {
            let live = store.live_pages(&source.name).await?;
            run.count(|counts| (counts.checked, counts.unchanged) = (live, live));
            return Ok(Evidence::default());
        }
    }
    if source.records.mode == Mode::Snapshot {
        run.save(&note, None).await?;
    }
    if let Origin::Bucket(location) = origin {
        missing.extend(objects::download(run, location, &mut files).await);
    }
    let mut diagnostics = Diagnostics::default();
    missing.into_iter().for_each(|cause| diagnostics.broken(|| cause));
    let (evidence, is_clean) = read_files(run, Arc::new(files), &normaliser, diagnostics, Extent::FILES).await?;
    if is_clean {
        run.flush().await?;
        run.save(&note, Some(&settled)).await?;
    }
    Ok(evidence)
}

/// Imports the files. Returns the evidence for the guard, and true if reading them again would change and report
/// nothing.
pub async fn read_files(
    run: &Arc<Run>,
    files: Arc<Vec<RecordFile>>,
    normaliser: &Normaliser,
    mut diagnostics: Diagnostics,
    extent: Extent<'_>,
) -> Result<(Evidence, bool)> {
    let (task_run, task_files, reader) = (run.clone(), files.clone(), normaliser.clone());
    let reading = move || (FirstPass::of(&task_run, &task_files, &reader, &mut diagnostics), diagnostics);
    let (first_pass, mut diagnostics) = tokio::task::spawn_blocking(reading).await?;
    let mut comparison = compare(run, &first_pass).await?;
    comparison.absent.retain(|url| !(extent.stands)(url));
    truncation::doubt(run, &first_pass.open_rows, &mut comparison, &mut diagnostics).await?;
    let Comparison { wanted, absent, live, unchanged, late, is_behind } = comparison;
    run.count(|counts| (counts.checked, counts.unchanged) = (counts.checked + unchanged, counts.unchanged + unchanged));
    let FirstPass { records, ends, rivals, empty, left_out, has_dates_ahead, .. } = first_pass;
    let (total, is_snapshot) = (records.len(), run.source.records.mode == Mode::Snapshot);
    drop(records);
    if total > 0 {
        run.settle_kind(SourceKind::Records).await?;
    }
    write(
        run,
        WritePlan {
            files: files.clone(),
            ends,
            wanted,
            normaliser: normaliser.clone(),
            total,
            is_paged: extent.is_paged,
        },
        &mut diagnostics,
    )
    .await?;

    // A failed export leaves an empty file, so one counts as damage if any record would otherwise be removed.
    for name in empty.iter().filter(|_| !absent.is_empty()) {
        diagnostics.broken(|| format!("{name} cannot be read: it is empty"));
    }
    for file in files.iter().filter(|file| !absent.is_empty() && !file.is_intact()) {
        diagnostics
            .broken(|| format!("{} changed while it was read; write it under another name, then rename it", file.name));
    }
    if total == 0 && live == 0 && !extent.is_partial && diagnostics.damaged == 0 && is_snapshot {
        diagnostics.notes.push("the delivery has no records".into());
    }
    for (reason, count) in left_out {
        diagnostics.notes.push(format!("{} left out: {reason}", plural(count, "record")));
    }
    if late > 0 {
        let so = if is_behind && is_snapshot { ", and nothing newer than this delivery was removed" } else { "" };
        diagnostics
            .notes
            .push(format!("{} came older than the stored ones, which were kept{so}", plural(late, "record")));
    }
    if rivals > 0 && is_snapshot {
        diagnostics.notes.push(format!(
            "{} gave way to a later line with the same URL or id\n\
             If each is a record of its own, set id = \"COLUMN\" and columns = {{ url = \"\" }}",
            plural(rivals, "record")
        ));
    }
    let is_quiet = diagnostics.is_quiet();
    settle_absent(run, &absent, diagnostics.damage.first()).await?;
    if diagnostics.damaged > 0 {
        run.count(|counts| counts.failed += diagnostics.damaged.max(absent.len()));
    }
    let rest = if total > 0 { "The other records were read" } else { "No record was read" };
    let kept = if is_snapshot && live > 0 { ", and nothing is removed until the delivery is whole" } else { "" };
    diagnostics.tell(run, &format!("{rest}{kept}"));
    let alarm = (total == 0 && !extent.is_partial).then(|| "the delivery has no records".into());
    Ok((Evidence { alarm, ..Evidence::default() }, is_quiet && !has_dates_ahead))
}

/// Stages the removal of the records that a snapshot lacks. If the snapshot has `damage`, any of them may be in the
/// damaged part, so they are marked as failing instead.
async fn settle_absent(run: &Run, urls: &[String], damage: Option<&String>) -> Result<()> {
    let cause = damage.map(|damage| run.context.config.secrets.hide(&format!("the delivery is damaged: {damage}")));
    for batch in urls.chunks(BATCH_SIZE) {
        run.count(|counts| counts.checked += batch.len());
        for page in run.context.store.pages_at(&run.source.name, batch.to_vec()).await? {
            // A record is skipped if it was pushed while the delivery was read, or is already failing for this cause.
            let was_pushed = page.was_tried_since(Time(run.started.0 + 1), run.now());
            if was_pushed || (page.state == State::Failing && cause.is_some() && page.error == cause) {
                continue;
            }
            let outcome =
                cause.clone().map_or_else(|| Outcome::missing("it is not in the delivery"), Outcome::Unavailable);
            run.write(plan::plan(page, None, outcome, run.now())).await?;
        }
    }
    Ok(())
}
