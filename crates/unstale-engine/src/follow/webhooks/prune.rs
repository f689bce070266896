//! Forgets the history that is past `retention`. It lives here because unsent events decide how much may go.

use unstale_core::time::DAY;

use super::Webhooks;
use crate::{Result, notes};

impl Webhooks {
    /// Deletes the history that is past `retention` and that no receiver waits for. It does so once a day, or ten times
    /// per `retention` if that is more often.
    pub async fn prune_history(&self) -> Result<()> {
        let store = &self.context.store;
        let retention = self.context.config.store.retention.0;
        let now = self.context.now();
        // A time in the future was written while the clock was ahead.
        let is_due = |last| last > now || now.since(last) >= DAY.min(retention / 10);
        if notes::pruned().read(store).await?.is_none_or(is_due) {
            store.prune(self.spare_unsent_events(now - retention).await?).await?;
            notes::pruned().write(store, Some(&now)).await?;
        }
        Ok(())
    }
}
