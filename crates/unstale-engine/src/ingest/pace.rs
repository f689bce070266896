//! Connects the scheduler of `unstale_core` to the store: loads each source's state, and shares the budget of checks
//! among the sources.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use unstale_core::config::Source;
use unstale_core::plan::Write;
use unstale_core::schedule::{Demand, Pace, Scheduler, share};

use super::Ingest;
use crate::lock::locked;
use crate::notes::{self, Note};
use crate::{Result, Run};

/// The sources' shares of the budget are cached this long. Computing them reads every source's scheduler, and their
/// inputs change slowly.
const SHARES_LAST: Duration = Duration::from_secs(10);
const BATCH_SIZE: usize = 1024;

#[derive(Default)]
pub struct Schedulers {
    /// The schedulers that runs are using, by source. Overlapping runs of a source in one process share one scheduler.
    in_use: Mutex<HashMap<String, Weak<Mutex<Scheduler>>>>,
    shares: Mutex<Option<(Instant, HashMap<String, Pace>)>>,
}

fn demand(source: &Source, scheduler: Option<&Scheduler>) -> Demand {
    let Source { max_age, min_interval, weight, .. } = *source;
    let (pages, volatility) = scheduler.map_or((0, None), |it| (it.pace().pages, it.volatility()));
    Demand { max_age, min_interval, weight, pages, volatility }
}

impl Ingest {
    /// Returns the source's scheduler, at the pace that the configuration now gives it.
    pub(crate) async fn scheduler(&self, source: &Source) -> Result<Arc<Mutex<Scheduler>>> {
        let stored = notes::scheduler(&source.name).read(&self.context.store).await?;
        let pace = self.pace(source, demand(source, stored.as_ref())).await?;
        let mut in_use = locked(&self.schedulers.in_use);
        let slot = in_use.entry(source.name.clone()).or_default();
        let scheduler = slot.upgrade().unwrap_or_else(|| {
            let mut scheduler = stored.unwrap_or_else(|| Scheduler::new(pace, self.context.now()));
            scheduler.set_pace(pace);
            Arc::new(Mutex::new(scheduler))
        });
        *slot = Arc::downgrade(&scheduler);
        Ok(scheduler)
    }

    async fn pace(&self, source: &Source, own: Demand) -> Result<Pace> {
        let Some(budget) = self.context.config.schedule.budget else { return Ok(share(&[own], None)[0]) };
        if let Some((at, shares)) = &*locked(&self.schedulers.shares)
            && let Some(pace) =
                shares.get(&source.name).filter(|pace| pace.pages == own.pages && at.elapsed() < SHARES_LAST)
        {
            return Ok(*pace);
        }
        let others: Vec<&Source> = self
            .context
            .config
            .sources
            .iter()
            .filter(|other| other.location.is_on_the_web() && other.name != source.name)
            .collect();
        let notes: Vec<_> = others.iter().map(|other| notes::scheduler(&other.name)).collect();
        let stored = Note::read_all(&notes, &self.context.store).await?;
        let theirs = others.iter().zip(stored).map(|(other, scheduler)| demand(other, scheduler.as_ref()));
        let paces = share(&[own].into_iter().chain(theirs).collect::<Vec<_>>(), Some(budget.per_second()));
        let names = [source].into_iter().chain(others).map(|source| source.name.clone());
        *locked(&self.schedulers.shares) = Some((Instant::now(), names.zip(paces.iter().copied()).collect()));
        Ok(paces[0])
    }

    /// Gives the scheduler the source's number of `pages`, if known. If the pace of checks has changed a lot, every
    /// page's next check is planned again.
    pub async fn keep_pace(&self, run: &Run, pages: Option<usize>) -> Result<()> {
        let Some(scheduler) = run.scheduler.as_ref() else { return Ok(()) };
        if let Some(pages) = pages {
            let own = Demand { pages, ..demand(&run.source, Some(&locked(scheduler))) };
            let pace = self.pace(&run.source, own).await?;
            locked(scheduler).set_pace(pace);
        }
        if !locked(scheduler).is_outdated() {
            return Ok(());
        }
        locked(scheduler).start_over(self.context.now());
        let mut after = String::new();
        loop {
            let pages = run.context.store.pages_of(&run.source.name, &after, BATCH_SIZE).await?;
            let Some(last) = pages.last() else { return run.flush().await };
            after = last.url.clone();
            for mut page in pages.into_iter().filter(|page| page.next_scan.is_some()) {
                locked(scheduler).replan(&mut page, self.context.now());
                run.write(Write::ledger(page)).await?;
            }
        }
    }
}
