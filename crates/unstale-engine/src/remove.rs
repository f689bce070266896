//! Drops a source: from the file, from the index, from sinks, and from the server that kept a log for it.

use unstale_core::page::Page;
use unstale_core::plan::{self, Absence, Staged, Write};
use unstale_store::Batch;

use crate::{Engine, Error, Options, Report, Result, SourceReport, lease, now, stream};

/// Pages that are removed in one transaction.
const BATCH_SIZE: usize = 512;

impl Engine {
    pub async fn remove(&self, name: &str) -> Result<Report> {
        if self.config.source(name).is_none() && !self.store.sources().await?.iter().any(|known| known == name) {
            return Err(self.no_source(name));
        }
        self.config.secrets.require_all().map_err(Error::Usage)?;
        self.enrol_receivers().await?;
        // A daemon lets go of the source once the file lacks it.
        self.forget_source(name)?;
        let held = self.lease(&lease::of_source(name)).await?;
        let mut report = SourceReport { name: name.to_owned(), ..SourceReport::default() };
        stream::release(self, name, &mut report).await?;
        let mut after = String::new();
        loop {
            let pages = self.store.pages_of(name, &after, BATCH_SIZE).await?;
            let Some(last) = pages.last().map(|page| page.url.clone()) else { break };
            let batch = Batch::of(pages.into_iter().filter(Page::is_live).map(dropped))?;
            let committed = self.store.commit(Batch { fence: Some(held.fence()), ..batch }, now()).await?;
            report.counts.removed += committed.removed;
            if committed.refused.is_empty() {
                after = last;
            }
        }
        self.store.undeclare(name).await?;
        // Only now, so that nothing is embedded for pages that are about to go.
        self.working(&Options::default(), async { Ok(vec![report]) }).await
    }
}

fn dropped(page: Page) -> Write {
    let absence = Absence { reason: "its source was removed".into(), ..Absence::default() };
    plan::release(Page { last_tried: now(), ..page }, None, Staged::Removal(absence))
}
