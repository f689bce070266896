//! Tells how fresh an index is, and was.

use std::time::Duration;

use super::{Error, History, Index, Status};

impl Index {
    /// Returns how fresh each source is, and how far sinks and receivers are behind.
    pub async fn status(&self) -> Result<Status, Error> {
        self.run(self.engine().monitor.status()).await
    }

    /// Returns the number of changes, and each source's freshness, over the last `span`.
    pub async fn history(&self, span: Duration) -> Result<History, Error> {
        self.run(self.engine().monitor.history(span)).await
    }
}
