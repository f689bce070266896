//! Brings a source up to its delivery. Nothing is removed on the word of a damaged file, or of an old one.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use unstale_core::Time;
use unstale_core::config::{Mode, SourceKind};
use unstale_core::page::State;
use unstale_core::plan::{self, Outcome};
use unstale_extract::records::Normaliser;

use super::compare::{Comparison, compare};
use super::origin::{self, Found};
use super::parcel::Parcel;
use super::remarks::Remarks;
use super::survey::Survey;
use super::truncation;
use super::write::{Order, write};
use crate::report::plural;
use crate::run::{Evidence, Run};
use crate::{Result, now};

/// Some file systems keep times this coarsely, so a file this new could change again with no trace.
const SETTLED: Duration = Duration::from_secs(2);
const STRETCH: usize = 1024;

pub async fn sync(run: &Arc<Run>) -> Result<()> {
    let (store, source, normaliser) = (&run.engine.store, &run.source, Normaliser::new(&run.source));
    let Found { mut parcels, missing } = origin::find(run).await?;
    let read_note = format!("source/{}/delivered", source.name);
    let seal = |parcel: &Parcel| parcel.stamp ^ normaliser.recipe().wrapping_add(source.mode as i64);
    let is_settled = |parcel: &&Parcel| run.started.since(parcel.modified) >= SETTLED;
    let sealed: BTreeSet<i64> = parcels.iter().filter(is_settled).map(seal).collect();
    let noted = store.note(&read_note).await?.filter(|_| !run.options.force);
    let read: BTreeSet<i64> = noted.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
    let is_as_read = source.mode == Mode::Append || (read == sealed && sealed.len() == parcels.len());
    if is_as_read && missing.is_empty() {
        parcels.retain(|parcel| !read.contains(&seal(parcel)));
        if parcels.is_empty() {
            let live = store.tally(&source.name).await?.live;
            run.count(|counts| (counts.checked, counts.unchanged) = (live, live));
            return Ok(());
        }
    }
    if !run.is_dry() && source.mode == Mode::Snapshot {
        store.set_note(&read_note, None).await?;
    }
    let mut remarks = Remarks::default();
    missing.into_iter().for_each(|cause| remarks.broken(|| cause));
    if deliver(run, Arc::new(parcels), &normaliser, remarks).await? && !run.is_dry() {
        store.set_note(&read_note, serde_json::to_string(&sealed).ok()).await?;
    }
    Ok(())
}

/// True if reading these files again would neither do nor tell anything.
async fn deliver(
    run: &Arc<Run>,
    parcels: Arc<Vec<Parcel>>,
    normaliser: &Normaliser,
    mut remarks: Remarks,
) -> Result<bool> {
    let (surveyor, files, reader) = (run.clone(), parcels.clone(), normaliser.clone());
    let surveying = move || (Survey::of(&surveyor, &files, &reader, &mut remarks), remarks);
    let (survey, mut remarks) = tokio::task::spawn_blocking(surveying).await?;
    let mut comparison = compare(run, &survey).await?;
    truncation::doubt(run, &survey.open_rows, &mut comparison, &mut remarks).await?;
    let Comparison { wanted, absent, live, unchanged, late, is_behind } = comparison;
    run.count(|counts| (counts.checked, counts.unchanged) = (counts.checked + unchanged, counts.unchanged + unchanged));
    let Survey { sightings, ends, rivals, empty, .. } = survey;
    let (total, is_snapshot) = (sightings.len(), run.source.mode == Mode::Snapshot);
    drop(sightings);
    if total > 0 {
        run.settle_kind(SourceKind::Records).await?;
    }
    write(run, Order { parcels: parcels.clone(), ends, wanted, normaliser: normaliser.clone(), total }, &mut remarks)
        .await?;

    // An empty file is what a failed export leaves. It is harmless where it takes nothing away.
    for name in empty.iter().filter(|_| !absent.is_empty()) {
        remarks.broken(|| format!("{name} cannot be read: it is empty"));
    }
    for parcel in parcels.iter().filter(|parcel| !absent.is_empty() && !parcel.is_intact()) {
        remarks.broken(|| {
            format!("{} changed while it was read; write it under another name, then rename it", parcel.name)
        });
    }
    if total == 0 && live == 0 && remarks.damaged == 0 && is_snapshot {
        remarks.notes.push("the delivery has no records".into());
    }
    if late > 0 {
        let so = if is_behind && is_snapshot { ", and nothing newer than this delivery was removed" } else { "" };
        remarks.notes.push(format!("{} came older than the stored ones, which were kept{so}", plural(late, "record")));
    }
    if rivals > 0 && is_snapshot {
        remarks.notes.push(format!(
            "{} gave way to a later line with the same URL or id\n\
             If each is a record of its own, set id = \"COLUMN\" and columns = {{ url = \"\" }}",
            plural(rivals, "record")
        ));
    }
    let is_quiet = remarks.is_quiet();
    settle_absent(run, &absent, remarks.damage.first()).await?;
    if remarks.damaged > 0 {
        run.count(|counts| counts.failed += remarks.damaged.max(absent.len()));
    }
    let rest = if total > 0 { "The other records were read" } else { "No record was read" };
    let kept = if is_snapshot && live > 0 { ", and nothing is removed until the delivery is whole" } else { "" };
    remarks.tell(run, &format!("{rest}{kept}"));
    let alarm = (total == 0).then(|| "the delivery has no records".into());
    run.decide(Evidence { alarm, ..Evidence::default() }).await?;
    Ok(is_quiet && run.counts().held == 0)
}

/// Stages the removal of the records that a snapshot lacks. Any of them may be in its `damage`, so then they only fail.
async fn settle_absent(run: &Run, urls: &[String], damage: Option<&String>) -> Result<()> {
    let cause = damage.map(|damage| run.engine.config.secrets.hide(&format!("the delivery is damaged: {damage}")));
    for stretch in urls.chunks(STRETCH) {
        run.count(|counts| counts.checked += stretch.len());
        for page in run.engine.store.pages_at(&run.source.name, stretch.to_vec()).await? {
            // It was pushed while the delivery was read, or is marked so already.
            let was_pushed = page.was_tried_since(Time(run.started.0 + 1), now());
            if was_pushed || (page.state == State::Failing && cause.is_some() && page.error == cause) {
                continue;
            }
            let outcome =
                cause.clone().map_or_else(|| Outcome::missing("it is not in the delivery"), Outcome::Unavailable);
            run.write(plan::plan(page, None, outcome, now())).await?;
        }
    }
    Ok(())
}
