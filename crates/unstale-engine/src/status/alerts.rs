//! Logs each source that has gone stale, been held, or recovered since it was last looked at.

use crate::schedule::Pass;
use crate::{Engine, Result, now};

const CALM: &str = "recovered";

impl Engine {
    pub(crate) async fn raise_alerts(&self) -> Result<()> {
        for source in &self.config.sources {
            let vitals = self.store.vitals(&source.name, source.max_age, now()).await?;
            let is_unreadable = vitals.pages == 0 && !Pass::last(self, source, None).await?.problems.is_empty();
            let (kind, pages) = match (vitals.held, vitals.stale) {
                (0, 0) if !is_unreadable => (CALM, vitals.pages),
                (0, stale) => ("stale", stale),
                (held, _) => ("held", held),
            };
            self.store.alert(&source.name, kind, CALM, pages, now()).await?;
        }
        Ok(())
    }
}
