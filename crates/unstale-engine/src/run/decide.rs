//! Finishes what a run staged: releases its removals and rewrites, or holds them if together they look like a bad day.

use unstale_core::Time;
use unstale_core::guard::{Losses, Situation, Suspicion};
use unstale_core::plan::{self, Absence, Outcome, Staged};
use unstale_core::time::DAY;
use unstale_store::Suspect;

use super::Run;
use crate::report::plural;
use crate::{Result, now};

const STRETCH: usize = 256;

/// What the run knows beyond the staged pages themselves.
#[derive(Default)]
pub struct Evidence {
    /// The URL of the source's own page.
    pub start: Option<String>,
    /// The source's own listing or folder worked before, and does not now.
    pub start_lost: bool,
    pub recently_removed: usize,
    /// A sample of the other pages says that many have gone the same way, in these words.
    pub by_sample: Option<String>,
}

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
        let mut suspects = self.suspects().await?;
        if suspects.iter().all(|suspect| suspect.seen < since) {
            return Ok(());
        }
        let losses = Losses::among(suspects.iter().map(|suspect| suspect.suspicion));
        let is_lost_start = |it: &Suspect| Some(&it.url) == evidence.start.as_ref() && losses.includes(it.suspicion);
        // With more pages than this the losses are no mass removal, and counting millions takes time.
        let enough = ((losses.count() + evidence.recently_removed) as f64 / self.source.max_removed) as usize;
        let situation = Situation {
            live: self.engine.store.live_up_to(&self.source.name, enough.saturating_add(1)).await?,
            recently_removed: evidence.recently_removed,
            start_lost: evidence.start_lost || suspects.iter().any(is_lost_start),
            max_removed: self.source.max_removed,
        };
        let why = losses.reason_to_hold(situation).or(evidence.by_sample).filter(|_| !self.options.accept_removals);
        suspects.retain(|suspect| suspect.seen >= since);
        let (held, released): (Vec<_>, Vec<_>) =
            suspects.into_iter().partition(|suspect| why.is_some() && losses.includes(suspect.suspicion));
        if let Some(why) = why.filter(|_| !held.is_empty()) {
            self.hold(&held, &why).await?;
        }
        self.release(&released).await?;
        self.flush().await?;
        if self.options.accept_removals && !self.is_dry() {
            self.engine.store.set_note(&consent_note(&self.source.name), Some(now().to_string())).await?;
        }
        Ok(())
    }

    async fn hold(&self, suspects: &[Suspect], why: &str) -> Result<()> {
        let mut seen = None;
        for stretch in suspects.chunks(STRETCH).filter(|_| !self.is_dry()) {
            for (page, staged, _) in self.engine.store.staged(stretch.iter().map(|it| it.page).collect()).await? {
                if let Staged::Removal(absence) = &staged {
                    seen.get_or_insert_with(|| format!(" ({})", absence.reason));
                }
                self.conclude(plan::hold(page, staged, why)).await?;
            }
        }
        self.count(|counts| counts.held += suspects.len());
        self.problem(format!(
            "{} held, not removed, as {why}{}\nIf the site really dropped them: unstale sync {} --accept-removals",
            plural(suspects.len(), "page"),
            seen.unwrap_or_default(),
            self.source.name
        ));
        Ok(())
    }

    async fn release(&self, suspects: &[Suspect]) -> Result<()> {
        if self.is_dry() {
            let rewritten = suspects.iter().filter(|it| matches!(it.suspicion, Suspicion::Rewritten(_))).count();
            self.count(|counts| counts.changed += rewritten);
            self.count(|counts| counts.removed += suspects.len() - rewritten);
            return Ok(());
        }
        let store = &self.engine.store;
        for stretch in suspects.chunks(STRETCH) {
            for (page, staged, old) in store.staged(stretch.iter().map(|it| it.page).collect()).await? {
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

fn consent_note(source: &str) -> String {
    format!("source/{source}/consented")
}
