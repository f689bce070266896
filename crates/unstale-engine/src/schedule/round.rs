//! One round of what a source's schedule asks for: its listings, pages at the end of their promise, the siblings of
//! pages that changed, and then the earliest due, for as long as the budget allows.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use unstale_core::Time;
use unstale_core::config::Source;
use unstale_core::page::Page;
use unstale_core::plan::Write;
use unstale_core::schedule::Scheduler;

use super::{Pass, Shard, keep_pace};
use crate::run::{Run, locked};
use crate::web::{PartialCrawl, Urgency};
use crate::{Engine, Result, now};

/// Twice what is under way at once, so that connections seldom wait for a batch's last page.
const BATCH: usize = 96;
/// A sweep learns from each few checks whether to go on.
const SWEPT_AT_ONCE: usize = 8;
const NEVER: Time = Time(i64::MAX);

impl Engine {
    /// When the source's pages or listings next need a round.
    pub(crate) async fn next_round(&self, source: &Source) -> Result<Time> {
        let scheduler = locked(&*self.scheduler(source).await?).clone();
        if scheduler.is_outdated() {
            return Ok(Time(0));
        }
        let due = self.store.next_due(&source.name).await?.unwrap_or(NEVER);
        let wanted = if scheduler.alarm().is_some() { Time(0) } else { due };
        // A promise does not wait for the budget, and one may be ending if pages are due.
        let patience = (source.max_age / 20).min(Duration::from_secs(60));
        let allowed = scheduler.allowed_at().min(due.max(now()) + patience);
        let promised = self.store.due(&source.name, now(), Some(now() - scheduler.pace().longest()), (Time(0), 0), 1);
        let is_pressing = allowed > now() && due <= now() && !promised.await?.is_empty();
        Ok(if is_pressing { now() } else { wanted.max(allowed).min(scheduler.listings_due(now())) })
    }

    /// When the source next needs a full pass or a round, and whether it is the former.
    pub(crate) async fn next_work(&self, source: &Source) -> Result<(Time, bool)> {
        Ok(match Pass::last(self, source, None).await?.due(source) {
            Some(due) => (due, true),
            None if source.is_on_the_web() => (self.next_round(source).await?, false),
            None => (NEVER, false),
        })
    }
}

struct Round<'a> {
    run: &'a Arc<Run>,
    scheduler: &'a Mutex<Scheduler>,
    /// How far the pages at the end of their promise, and the others that are due, have been read.
    promised: Option<(Time, i64)>,
    due: Option<(Time, i64)>,
    swept: HashSet<i64>,
}

impl Run {
    /// Checks what is due, each page at most once, and stops early at `until`.
    pub async fn round(self: &Arc<Self>, until: Option<Time>) -> Result<()> {
        let Some(scheduler) = &self.scheduler else { return Ok(()) };
        keep_pace(self, None).await?;
        let mut crawl = PartialCrawl::begin(self, Urgency::Schedule).await?;
        locked(scheduler).open_round(now());
        let listings_due = locked(scheduler).listings_due(now());
        if listings_due <= now() {
            crawl.read_listings().await?;
        }
        let mut round = Round {
            run: self,
            scheduler,
            promised: Some((Time(0), 0)),
            due: Some((Time(0), 0)),
            swept: HashSet::new(),
        };
        let mut spent = 0;
        // In a list, the pages of other hosts may come after those of one that cannot be reached.
        while (!self.is_offline() || Shard::divides(&self.source)) && until.is_none_or(|until| now() < until) {
            let Some(pages) = round.next().await? else { break };
            spent += pages.len();
            locked(scheduler).spend(pages.len(), now());
            crawl.check(pages).await?;
        }

        crawl.conclude().await?;
        let counts = self.counts();
        // New pages, and the guard's samples, are checks too.
        locked(scheduler).spend(counts.checked.saturating_sub(spent), now());
        let pages = (locked(scheduler).pace().pages + counts.added).saturating_sub(counts.removed);
        keep_pace(self, Some(pages)).await?;
        self.count(|counts| counts.pages = pages);
        Ok(())
    }
}

impl Round<'_> {
    /// The next batch, which may be empty. `None` when the round is over.
    async fn next(&mut self) -> Result<Option<Vec<Page>>> {
        let (Run { engine, source, started, .. }, scheduler) = (&**self.run, self.scheduler);
        let pace = locked(scheduler).pace();
        let allowance = locked(scheduler).allowance();
        if let Some(after) = self.promised.filter(|_| pace.budgeted) {
            let pages = engine.store.due(&source.name, *started, Some(*started - pace.longest()), after, BATCH).await?;
            self.promised = place_of(&pages);
            return Ok(Some(self.ours(pages)));
        }
        if allowance == 0 {
            return Ok(None);
        }
        let alarm = locked(scheduler).alarm().map(str::to_owned);
        if let Some(folder) = alarm.filter(|_| !self.run.is_dry()) {
            let mut pages =
                self.ours(engine.store.longest_unchecked(&source.name, &folder, allowance.min(SWEPT_AT_ONCE)).await?);
            // A page that could not be checked would be offered for ever.
            pages.retain(|page| self.swept.insert(page.id));
            let mut scheduler = locked(scheduler);
            pages.retain(|page| scheduler.sweeps(&folder, page, now()));
            if pages.is_empty() {
                scheduler.calm(&folder);
            }
            return Ok(Some(pages));
        }
        let Some(after) = self.due else { return Ok(None) };
        let pages = engine.store.due(&source.name, *started, None, after, allowance.min(BATCH)).await?;
        self.due = place_of(&pages);
        let mut due = Vec::new();
        for mut page in self.ours(pages) {
            let is_due = locked(scheduler).still_due(&mut page, now());
            if is_due { due.push(page) } else { self.run.write(Write::ledger(page)).await? }
        }
        Ok(Some(due))
    }

    /// Without the pages of other shards, and those that this round has checked.
    fn ours(&self, mut pages: Vec<Page>) -> Vec<Page> {
        let shard = self.run.options.shard.filter(|_| Shard::divides(&self.run.source));
        pages.retain(|page| {
            !page.was_tried_since(self.run.started, now()) && shard.is_none_or(|shard| shard.has(&page.url))
        });
        pages
    }
}

fn place_of(pages: &[Page]) -> Option<(Time, i64)> {
    pages.last().and_then(|page| Some((page.next_scan?, page.id)))
}
