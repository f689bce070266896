//! Tells how fresh an index is, and was.

use std::time::Duration;

use super::{Activity, Error, History, Index, Overview, Status};

impl Index {
    /// Returns how fresh each source is, and how far sinks and receivers are behind.
    pub async fn status(&self) -> Result<Status, Error> {
        self.run(self.engine().monitor.status()).await
    }

    /// Returns the status with each problem as facts, for a program that words them itself.
    pub async fn overview(&self) -> Result<Overview, Error> {
        self.run(Box::pin(self.engine().monitor.overview())).await
    }

    /// Returns the work that is under way, and the results of what was asked for. It is cheap however large the index.
    pub async fn activity(&self) -> Result<Activity, Error> {
        self.run(self.engine().monitor.activity()).await
    }

    /// Returns the number of changes, and each source's freshness, over the last `span`.
    pub async fn history(&self, span: Duration) -> Result<History, Error> {
        self.run(self.engine().monitor.history(span)).await
    }
}
