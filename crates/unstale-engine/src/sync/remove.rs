//! Removes a source from `unstale.toml`, the index and the sinks, and drops any replication slot that it has.

use unstale_core::Time;
use unstale_core::page::Page;
use unstale_core::plan::{self, Absence, Staged, Write};
use unstale_store::Batch;

use super::{Report, Syncer};
use crate::{Options, Result, SourceReport, lease};

/// Pages that are removed in one transaction.
const BATCH_SIZE: usize = 512;

impl Syncer {
    pub async fn remove(&self, name: &str) -> Result<Report> {
        self.context.require_known_source(name).await?;
        self.context.require_secrets()?;
        self.webhooks.enrol_receivers().await?;
        // The file is edited first, since a daemon gives up the source's lease only once `unstale.toml` lacks it.
        self.context.settings.remove_source(name)?;
        let held = self.context.lease(&lease::of_source(name)).await?;
        let mut report = SourceReport::new(name);
        self.sources.release(name, &mut report).await?;
        let mut after = String::new();
        loop {
            let pages = self.context.store.pages_of(name, &after, BATCH_SIZE).await?;
            let Some(last) = pages.last().map(|page| page.url.clone()) else { break };
            let batch =
                Batch::of(pages.into_iter().filter(Page::is_live).map(|page| dropped(page, self.context.now())))?;
            let committed =
                self.context.store.commit(Batch { fence: Some(held.fence()), ..batch }, self.context.now()).await?;
            report.counts.removed += committed.removed;
            if committed.refused.is_empty() {
                after = last;
            }
        }
        self.context.store.undeclare(name).await?;
        // Embedding starts only now, so that nothing is paid for pages that are about to go.
        self.with_follow_up(&Options::default(), async { Ok(vec![report]) }).await
    }
}

fn dropped(page: Page, now: Time) -> Write {
    let absence = Absence { reason: "its source was removed".into(), ..Absence::default() };
    plan::release(Page { last_tried: now, ..page }, None, Staged::Removal(absence))
}
