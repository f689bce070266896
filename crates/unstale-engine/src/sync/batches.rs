//! Picks the pages of one round, a batch at a time, and has them checked: the pages that are about to exceed `max_age`,
//! the pages in the same folder as one that changed, and then the pages that are due, earliest first.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use unstale_core::page::Page;
use unstale_core::plan::Write;
use unstale_core::schedule::Scheduler;
use unstale_core::{PageId, Time};

use super::shared_round::SharedRound;
use crate::lock::locked;
use crate::notes::RoundCursor;
use crate::sources::PageChecks;
use crate::{Context, Result, Run};

/// A batch has twice as many pages as are checked at once, so that connections seldom wait for its last page.
const BATCH_SIZE: usize = 96;
/// When a page changes, the others in its folder are checked this many at a time. After each batch the scheduler
/// decides whether to go on.
const SWEPT_AT_ONCE: usize = 8;

pub struct Batches<'a> {
    run: &'a Arc<Run>,
    scheduler: &'a Mutex<Scheduler>,
    /// In a shared round, this is the store's cursor as it was last seen.
    cursor: RoundCursor,
    shared: Option<&'a SharedRound>,
    swept: HashSet<PageId>,
}

impl<'a> Batches<'a> {
    pub fn new(run: &'a Arc<Run>, scheduler: &'a Mutex<Scheduler>, shared: Option<&'a SharedRound>) -> Self {
        let cursor = shared.map_or_else(|| RoundCursor::first(run, scheduler), |shared| shared.first_seen.clone());
        Self { run, scheduler, cursor, shared, swept: HashSet::new() }
    }

    /// Checks one batch after another, and stops early at `until`. Returns the number of pages.
    pub async fn check(mut self, checks: &mut dyn PageChecks, until: Option<Time>) -> Result<usize> {
        let run = self.run;
        let mut spent = 0;
        // A list of URLs goes on even if the machine seems offline, since its other hosts may still answer.
        while (!run.is_offline() || run.source.location.is_list()) && until.is_none_or(|until| run.now() < until) {
            let Some(pages) = self.next().await? else { break };
            spent += pages.len();
            locked(self.scheduler).spend(pages.len(), run.now());
            checks.check(pages).await?;
        }
        Ok(spent)
    }

    /// Returns the next batch, which may be empty, or `None` when the round is over.
    async fn next(&mut self) -> Result<Option<Vec<Page>>> {
        let run = self.run;
        if self.cursor.promised.is_some() {
            return Ok(self.take(BATCH_SIZE).await?.map(|pages| self.ours(pages)));
        }
        // A helper's scheduler is only a copy, so the budget reaches it through the cursor.
        let allowance = if run.is_helper { usize::MAX } else { locked(self.scheduler).allowance() };
        if allowance == 0 {
            return Ok(None);
        }
        // A sweep would pick pages that other workers are checking, so it waits until the round is no longer shared.
        let alarm = locked(self.scheduler).alarm().map(str::to_owned);
        if let Some(folder) = alarm
            && !run.is_dry()
            && self.shared.is_none()
        {
            return self.sweep(&folder, allowance.min(SWEPT_AT_ONCE)).await.map(Some);
        }
        let Some(pages) = self.take(allowance.min(BATCH_SIZE)).await? else { return Ok(None) };
        let mut due = Vec::new();
        for mut page in self.ours(pages) {
            let is_due = locked(self.scheduler).still_due(&mut page, run.now());
            if is_due { due.push(page) } else { run.write(Write::ledger(page)).await? }
        }
        Ok(Some(due))
    }

    async fn take(&mut self, most: usize) -> Result<Option<Vec<Page>>> {
        match self.shared {
            Some(shared) => shared.take(self.run, &mut self.cursor, most).await,
            None => self.cursor.advance(self.run, most).await,
        }
    }

    async fn sweep(&mut self, folder: &str, most: usize) -> Result<Vec<Page>> {
        let run = self.run;
        let mut pages = self.ours(run.context.store.longest_unchecked(&run.source.name, folder, most).await?);
        // Each page is swept once a round. One that cannot be checked would otherwise be picked again for ever.
        pages.retain(|page| self.swept.insert(page.id));
        let mut scheduler = locked(self.scheduler);
        pages.retain(|page| scheduler.sweeps(folder, page, run.now()));
        if pages.is_empty() {
            scheduler.calm(folder);
        }
        Ok(pages)
    }

    /// Returns the pages without those of other shards, and without those that this round has checked.
    fn ours(&self, mut pages: Vec<Page>) -> Vec<Page> {
        let shard = if self.run.source.location.is_list() { self.run.options.shard } else { None };
        pages.retain(|page| {
            !page.was_tried_since(self.cursor.started, self.run.now()) && shard.is_none_or(|shard| shard.has(&page.url))
        });
        pages
    }
}

impl RoundCursor {
    /// Returns the cursor with which the run's round begins.
    pub(super) fn first(run: &Run, scheduler: &Mutex<Scheduler>) -> Self {
        let pace = locked(scheduler).pace();
        let promised_by = pace.budgeted.then(|| run.started - pace.longest());
        let start = (Time(0), PageId::NONE.0);
        Self {
            started: run.started,
            promised_by,
            promised: promised_by.map(|_| start),
            due: Some(start),
            allowance: None,
        }
    }

    pub(super) fn is_at_end(&self) -> bool {
        self.promised.is_none() && (self.due.is_none() || self.allowance == Some(0))
    }

    /// Returns up to `most` pages and moves past them. Returns `None` at the end.
    pub(super) async fn advance(&mut self, run: &Run, most: usize) -> Result<Option<Vec<Page>>> {
        let (store, source) = (&run.context.store, &run.source.name);
        let place_of = |pages: &[Page]| pages.last().and_then(|page| Some((page.next_scan?, page.id.0)));
        let pages = match (self.promised, self.due) {
            (Some((time, id)), _) => {
                let pages = store.due(source, self.started, self.promised_by, (time, PageId(id)), most).await?;
                self.promised = place_of(&pages);
                pages
            }
            (None, Some((time, id))) if !self.is_at_end() => {
                let most = most.min(self.allowance.unwrap_or(most));
                let mut pages = store.due(source, self.started, None, (time, PageId(id)), most).await?;
                self.due = place_of(&pages);
                // These were handed out first, and another worker may still be checking them.
                pages.retain(|page| !(page.is_live() && self.promised_by.is_some_and(|time| page.last_tried <= time)));
                pages
            }
            _ => return Ok(None),
        };
        self.allowance = self.allowance.map(|allowance| allowance.saturating_sub(pages.len()));
        Ok(Some(pages))
    }
}

/// Whether more of the source's pages are due than fit in one batch.
pub async fn has_backlog(context: &Context, source: &str) -> Result<bool> {
    let due = context.store.due(source, context.now(), None, (Time(0), PageId::NONE), BATCH_SIZE + 1).await?;
    Ok(due.len() > BATCH_SIZE)
}
