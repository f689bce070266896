//! Checks the store, and forgets what is past keeping.

use unstale_core::Time;
use unstale_core::time::DAY;

use crate::{Engine, Result, now};

impl Engine {
    /// What the store finds wrong with itself.
    pub async fn verify(&self, repair: bool) -> Result<Vec<String>> {
        Ok(self.store.verify(repair, now()).await?)
    }

    /// Forgets what is past `retention`, but looks for it at most daily.
    pub(crate) async fn prune(&self) -> Result<()> {
        let retention = self.config.store.retention.0;
        let last = self.store.note("pruned").await?.and_then(|time| time.parse::<Time>().ok());
        if last.is_none_or(|last| now().since(last) >= DAY.min(retention / 10)) {
            self.store.prune(now() - retention).await?;
            self.store.set_note("pruned", Some(now().to_string())).await?;
        }
        Ok(())
    }
}
