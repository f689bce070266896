//! Stores an alert for each source that has gone stale, been held, or recovered since the last look.

use super::Webhooks;
use crate::Result;
use crate::ingest::LastPass;

const CALM: &str = "recovered";

impl Webhooks {
    pub(crate) async fn raise_alerts(&self) -> Result<()> {
        for source in &self.context.config.sources {
            let stats = self.context.store.stats(&source.name, source.max_age, self.context.now()).await?;
            let is_unreadable =
                stats.pages == 0 && !LastPass::of(&self.context, source, None).await?.problems(source).is_empty();
            let (kind, pages) = match (stats.held, stats.stale) {
                (0, 0) if !is_unreadable => (CALM, stats.pages),
                (0, stale) => ("stale", stale),
                (held, _) => ("held", held),
            };
            self.context.store.alert(&source.name, kind, CALM, pages, self.context.now()).await?;
        }
        Ok(())
    }
}
