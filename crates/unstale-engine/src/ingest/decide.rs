//! Finishes what a run staged: releases its removals and rewrites, or holds them if together they look like an outage.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use unstale_core::guard::{Decline, Losses, Suspicion, Symptom};
use unstale_core::plan::{self, Absence, Outcome, Staged};
use unstale_core::time::DAY;
use unstale_core::{PageId, Time};
use unstale_store::Suspect;

use super::{Evidence, Run};
use crate::report::plural;
use crate::{Advice, Problem, ProblemKind, Result, notes};

const BATCH_SIZE: usize = 256;
/// Each host may be held for a reason of its own, and a summary must stay short.
const REASONS_SHOWN: usize = 4;

impl Run {
    /// Returns every page of the source that has something staged.
    pub(crate) async fn suspects(&self) -> Result<Vec<Suspect>> {
        self.flush().await?;
        match self.dry_run() {
            Some(dry_run) => Ok(dry_run.suspects(&self.source.name)),
            None => Ok(self.context.store.suspects(&self.source.name).await?),
        }
    }

    /// Counts the pages that were removed not long ago, and since the user last consented.
    pub(crate) async fn recently_removed(&self) -> Result<usize> {
        let (store, name) = (&self.context.store, &self.source.name);
        let consented = notes::consented(name).read(store).await?.filter(|time| !time.is_ahead_of(self.now()));
        let after_consent = consented.map_or(Time(0), |time| Time(time.0 + 1));
        let since = (self.now() - self.source.max_age.min(DAY)).max(after_consent);
        Ok(store.removed_since(name, since).await?)
    }

    /// Returns the evidence for judging records that were pushed or streamed at `since` or later.
    pub(crate) async fn evidence_of_edits(&self, since: Time) -> Result<Evidence> {
        Ok(Evidence {
            edits_since: Some(since),
            recently_removed: self.recently_removed().await?,
            ..Evidence::default()
        })
    }

    /// Releases or holds what this run has staged. All that is staged for the source counts toward the verdict.
    pub(crate) async fn decide(&self, evidence: Evidence) -> Result<()> {
        self.discount_withdrawn().await?;
        let since = evidence.edits_since.unwrap_or(self.started);
        let suspects = self.suspects().await?;
        let is_current = |suspect: &&Suspect| suspect.seen >= since && !suspect.unconfirmed;
        let unconfirmed = suspects.iter().filter(|suspect| suspect.seen >= since && suspect.unconfirmed).count();
        self.count(|counts| counts.held += unconfirmed);
        if unconfirmed > 0 && self.options.accept_removals {
            let pages = plural(unconfirmed, "page");
            self.report_hold(format!("{pages} still held, as consent applies only while the origin confirms the loss"));
        }
        if !suspects.iter().any(|suspect| is_current(&suspect)) {
            return Ok(());
        }
        let losses = Losses::among(suspects.iter().map(|suspect| suspect.suspicion));
        let lost: Vec<&Suspect> = suspects.iter().filter(|suspect| losses.includes(suspect.suspicion)).collect();
        // No decline is kept for streamed or pushed records. A stream states each deletion, and may have too many
        // records to count them each time.
        let decline = match evidence.edits_since {
            Some(_) => None,
            None => Some(self.decline().await?),
        };
        let reasons = if self.options.accept_removals {
            let unforeseen = self.beyond_consent(&suspects, &lost).await?;
            let evidence = Evidence { recently_removed: 0, ..evidence };
            self.verdict(&unforeseen, &evidence, decline.is_some().then(Decline::default).as_ref()).await?
        } else {
            self.verdict(&lost, &evidence, decline.as_ref()).await?
        };
        let (held, released): (Vec<&Suspect>, Vec<&Suspect>) =
            suspects.iter().filter(is_current).partition(|suspect| reasons.contains_key(&suspect.page));
        self.hold(&held, &reasons).await?;
        if !held.is_empty() {
            let held_before = suspects.iter().filter(|suspect| suspect.is_held && !is_current(suspect));
            let symptoms = held.iter().copied().chain(held_before).filter_map(|it| it.suspicion.symptom()).collect();
            self.save(&notes::held_symptoms(&self.source.name), Some(&symptoms)).await?;
        }
        let let_through: Vec<&Suspect> = released.iter().copied().filter(|it| losses.includes(it.suspicion)).collect();
        self.remember(&let_through, decline).await?;
        self.release(&released).await?;
        self.flush().await?;
        tracing::info!(held = held.len(), released = released.len(), "the guard has decided");
        if self.options.accept_removals {
            self.save(&notes::consented(&self.source.name), Some(&self.now())).await?;
        }
        Ok(())
    }

    /// Returns the losses that `--accept-removals` does not cover. While pages are held, it covers only losses with the
    /// same symptom as theirs, so that consent to a few 404s does not also let a maintenance page through. With nothing
    /// held, it covers all.
    async fn beyond_consent<'a>(&self, suspects: &[Suspect], lost: &[&'a Suspect]) -> Result<Vec<&'a Suspect>> {
        let shown: Option<BTreeSet<Symptom>> =
            notes::held_symptoms(&self.source.name).read(&self.context.store).await?;
        let Some(shown) = shown.filter(|_| suspects.iter().any(|suspect| suspect.is_held)) else {
            return Ok(Vec::new());
        };
        let is_new = |suspect: &&Suspect| suspect.suspicion.symptom().is_some_and(|symptom| !shown.contains(&symptom));
        Ok(lost.iter().copied().filter(is_new).collect())
    }

    /// Reads what the source has lost without consent, less the pages that have recovered since.
    async fn decline(&self) -> Result<Decline> {
        let store = &self.context.store;
        let mut decline = notes::decline(&self.source.name).read(store).await?.unwrap_or_default();
        decline.update(&store.document_sizes(decline.emptied_pages()).await?, self.now());
        Ok(decline)
    }

    fn report_hold(&self, detail: String) {
        self.report(
            Problem::new(ProblemKind::Held, detail).with_advice(Advice::AcceptRemovals(self.source.name.clone())),
        );
    }

    /// Adds the losses that are about to be released to the source's `Decline`, its running total of losses without
    /// consent. With consent, the total is cleared instead.
    async fn remember(&self, losses: &[&Suspect], decline: Option<Decline>) -> Result<()> {
        let (store, name) = (&self.context.store, &self.source.name);
        let Some(mut decline) = decline else { return Ok(()) };
        if losses.is_empty() {
            return Ok(());
        }
        if self.options.accept_removals {
            return self.save(&notes::decline(name), None).await;
        }
        let live_before = store.live_pages(name).await?.saturating_sub(self.counts().added);
        let emptied = losses.iter().filter(|suspect| matches!(suspect.suspicion, Suspicion::Rewritten(_)));
        let sizes = store.document_sizes(emptied.map(|suspect| suspect.page).collect()).await?;
        decline.record(live_before, &sizes, self.now());
        self.save(&notes::decline(name), Some(&decline)).await
    }

    async fn hold(&self, suspects: &[&Suspect], reasons: &HashMap<PageId, String>) -> Result<()> {
        let mut by_reason: BTreeMap<&str, Vec<PageId>> = BTreeMap::new();
        for suspect in suspects {
            by_reason.entry(&reasons[&suspect.page]).or_default().push(suspect.page);
        }
        let mut lines = Vec::new();
        for (reason, pages) in by_reason {
            let mut example = None;
            for batch in pages.chunks(BATCH_SIZE).filter(|_| !self.is_dry()) {
                for (page, staged, _) in self.context.store.staged(batch.to_vec()).await? {
                    if let Staged::Removal(absence) = &staged {
                        example.get_or_insert_with(|| format!(" ({})", absence.reason));
                    }
                    self.conclude(plan::hold(page, staged, reason)).await?;
                }
            }
            let pages = plural(pages.len(), "page");
            lines.push(format!("{pages} held, not removed, as {reason}{}", example.unwrap_or_default()));
        }
        if lines.len() > REASONS_SHOWN {
            lines.truncate(REASONS_SHOWN);
            lines.push("and more, for other reasons".into());
        }
        if !lines.is_empty() {
            self.count(|counts| counts.held += suspects.len());
            self.report_hold(lines.join("\n"));
        }
        Ok(())
    }

    async fn release(&self, suspects: &[&Suspect]) -> Result<()> {
        if self.is_dry() {
            let rewritten = suspects.iter().filter(|it| matches!(it.suspicion, Suspicion::Rewritten(_))).count();
            self.count(|counts| counts.changed += rewritten);
            self.count(|counts| counts.removed += suspects.len() - rewritten);
            return Ok(());
        }
        let store = &self.context.store;
        for batch in suspects.chunks(BATCH_SIZE) {
            for (page, staged, old) in store.staged(batch.iter().map(|it| it.page).collect()).await? {
                if let Staged::Removal(Absence { moved_to: Some(target), .. }) = &staged
                    && !store.page(&page.source, target).await?.is_some_and(|target| target.is_live())
                {
                    let cause = format!("it moved to {target}, which is not indexed yet");
                    self.count(|counts| counts.checked = counts.checked.saturating_sub(1));
                    self.write(self.planned(page, None, Outcome::Unavailable(cause))).await?;
                    continue;
                }
                self.conclude(plan::release(page, old.as_ref(), staged)).await?;
            }
        }
        Ok(())
    }
}
