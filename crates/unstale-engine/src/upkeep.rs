//! Checks the store, and forgets what is past keeping.

use unstale_core::Time;
use unstale_core::time::DAY;

use crate::{Engine, Result, now};

impl Engine {
    /// What the store finds wrong with itself.
    pub async fn verify(&self, repair: bool) -> Result<Vec<String>> {
        Ok(self.store.verify(repair, now()).await?)
    }

    /// Forgets what is past `retention` and that no receiver waits for, but looks for it at most daily.
    pub(crate) async fn prune(&self) -> Result<()> {
        let retention = self.config.store.retention.0;
        let last = self.store.note("pruned").await?.and_then(|time| time.parse::<Time>().ok());
        // A time in the future was written while the clock was ahead.
        if last.is_none_or(|last| last > now() || now().since(last) >= DAY.min(retention / 10)) {
            let before = self.spare_unsent_events(now() - retention).await?;
            self.store.prune(before).await?;
            self.store.set_note("pruned", Some(now().to_string())).await?;
        }
        Ok(())
    }
}
