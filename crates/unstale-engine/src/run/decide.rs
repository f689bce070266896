//! Finishes what a run staged: releases its removals and rewrites, or holds them if together they look like a bad day.

use std::collections::{BTreeMap, HashMap};

use unstale_core::Time;
use unstale_core::config::Location;
use unstale_core::guard::{Decline, Losses, Suspicion};
use unstale_core::plan::{self, Absence, Outcome, Staged};
use unstale_core::time::DAY;
use unstale_store::Suspect;

use super::{Evidence, Run};
use crate::report::plural;
use crate::{Result, now};

const BATCH_SIZE: usize = 256;
/// Each host may be held for a reason of its own, and a summary must stay short.
const REASONS_SHOWN: usize = 4;

impl Run {
    pub async fn suspects(&self) -> Result<Vec<Suspect>> {
        self.flush().await?;
        match &self.rehearsal {
            Some(rehearsal) => Ok(rehearsal.suspects(&self.source.name)),
            None => Ok(self.engine.store.suspects(&self.source.name).await?),
        }
    }

    /// Pages that went one at a time not long ago, and since the user last consented.
    pub async fn recently_removed(&self) -> Result<usize> {
        let (store, name) = (&self.engine.store, &self.source.name);
        let consented: Option<Time> = store.note(&consent_note(name)).await?.and_then(|time| time.parse().ok());
        let consented = consented.filter(|time| !time.is_ahead_of(now()));
        let since = (now() - self.source.max_age.min(DAY)).max(consented.map_or(Time(0), |time| Time(time.0 + 1)));
        Ok(store.removed_since(name, since).await?)
    }

    /// All that is staged counts toward the verdict, but only what this run saw is acted on.
    pub async fn decide(&self, evidence: Evidence) -> Result<()> {
        self.decide_since(self.started, evidence).await
    }

    /// For records that nobody can be asked about again: acts on all that was staged at `since` or later.
    pub async fn decide_records(&self, since: Time) -> Result<()> {
        self.decide_since(since, Evidence { recently_removed: self.recently_removed().await?, ..Evidence::default() })
            .await
    }

    async fn decide_since(&self, since: Time, evidence: Evidence) -> Result<()> {
        let suspects = self.suspects().await?;
        let is_current = |suspect: &&Suspect| suspect.seen >= since && !suspect.unconfirmed;
        let unconfirmed = suspects.iter().filter(|suspect| suspect.seen >= since && suspect.unconfirmed).count();
        self.count(|counts| counts.held += unconfirmed);
        if unconfirmed > 0 && self.options.accept_removals {
            self.problem(format!(
                "{} still held, as the origin did not confirm the loss\nWhen it answers again: unstale sync {} --accept-removals",
                plural(unconfirmed, "page"),
                self.source.name
            ));
        }
        if !suspects.iter().any(|suspect| is_current(&suspect)) {
            return Ok(());
        }
        let losses = Losses::among(suspects.iter().map(|suspect| suspect.suspicion));
        let lost: Vec<&Suspect> = suspects.iter().filter(|suspect| losses.includes(suspect.suspicion)).collect();
        let decline = self.decline().await?;
        let reasons = if self.options.accept_removals {
            HashMap::new()
        } else {
            self.verdict(&lost, &evidence, decline.as_ref()).await?
        };
        let (held, released): (Vec<&Suspect>, Vec<&Suspect>) =
            suspects.iter().filter(is_current).partition(|suspect| reasons.contains_key(&suspect.page));
        self.hold(&held, &reasons).await?;
        let let_through: Vec<Suspicion> =
            released.iter().map(|suspect| suspect.suspicion).filter(|suspicion| losses.includes(*suspicion)).collect();
        self.remember(&let_through, decline).await?;
        self.release(&released).await?;
        self.flush().await?;
        if self.options.accept_removals && !self.is_dry() {
            self.engine.store.set_note(&consent_note(&self.source.name), Some(now().to_string())).await?;
        }
        Ok(())
    }

    /// What the source has lost lately. A stream states each deletion, and may be too large to count at each.
    async fn decline(&self) -> Result<Option<Decline>> {
        if matches!(self.source.location, Location::Stream { .. } | Location::Pushed) {
            return Ok(None);
        }
        let note = self.engine.store.note(&decline_note(&self.source.name)).await?;
        Ok(Some(note.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default()))
    }

    /// Adds the losses that are about to be released to the source's decline. Consent clears it.
    async fn remember(&self, losses: &[Suspicion], decline: Option<Decline>) -> Result<()> {
        let (store, name) = (&self.engine.store, &self.source.name);
        let Some(mut decline) = decline else { return Ok(()) };
        if self.is_dry() || losses.is_empty() {
            return Ok(());
        }
        if self.options.accept_removals {
            return Ok(store.set_note(&decline_note(name), None).await?);
        }
        let live_before = store.tally(name).await?.live.saturating_sub(self.counts().added);
        let emptied = losses.iter().filter(|suspicion| matches!(suspicion, Suspicion::Rewritten(_))).count();
        decline.record(live_before, emptied, now());
        Ok(store.set_note(&decline_note(name), serde_json::to_string(&decline).ok()).await?)
    }

    async fn hold(&self, suspects: &[&Suspect], reasons: &HashMap<i64, String>) -> Result<()> {
        let mut by_reason: BTreeMap<&str, Vec<i64>> = BTreeMap::new();
        for suspect in suspects {
            by_reason.entry(&reasons[&suspect.page]).or_default().push(suspect.page);
        }
        let mut lines = Vec::new();
        for (reason, pages) in by_reason {
            let mut example = None;
            for batch in pages.chunks(BATCH_SIZE).filter(|_| !self.is_dry()) {
                for (page, staged, _) in self.engine.store.staged(batch.to_vec()).await? {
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
            lines.push("`unstale pages --state held` lists the others".into());
        }
        if !lines.is_empty() {
            self.count(|counts| counts.held += suspects.len());
            self.problem(format!(
                "{}\nIf the site really dropped them: unstale sync {} --accept-removals",
                lines.join("\n"),
                self.source.name
            ));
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
        let store = &self.engine.store;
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

fn decline_note(source: &str) -> String {
    format!("source/{source}/decline")
}

fn consent_note(source: &str) -> String {
    format!("source/{source}/consented")
}
