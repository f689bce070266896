//! How far each sink is behind, from the store alone.

use futures_util::future::try_join_all;
use serde::Serialize;
use unstale_core::Time;
use unstale_core::config::SinkConfig;
use unstale_net::sink;

use crate::report::plural;
use crate::{Engine, Result};

const REFUSALS_NAMED: usize = 5;

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SinkLag {
    pub name: String,
    pub kind: &'static str,
    pub collection: String,
    /// Pages whose rows in the sink are not yet what they should be.
    pub pending: usize,
    /// Those of them that the sink would not take.
    pub refused: usize,
    /// The first few of these, each as `URL: cause`.
    pub refusals: Vec<String>,
    /// When a row was last written or deleted.
    pub last_delivered: Option<Time>,
    /// Why the last attempt fell short.
    pub error: Option<String>,
}

impl SinkLag {
    /// What needs attention, with the way out.
    pub fn problem(&self) -> Option<String> {
        let (name, behind) = (&self.name, plural(self.pending, "page"));
        Some(match &self.error {
            Some(error) if error.contains('\n') => format!("sink `{name}`: {error}"),
            Some(error) if self.pending == 0 => format!("sink `{name}`: {error}\nIt has missed no change so far"),
            Some(error) => {
                format!("sink `{name}` is {behind} behind: {error}\nNothing is lost: the next sync catches up")
            }
            None if self.refused > 0 => format!(
                "sink `{name}` would not take {}, and keeps any older rows in their place\n{}",
                plural(self.refused, "page"),
                self.refusals.join("\n")
            ),
            None if self.pending > 0 => {
                format!("sink `{name}` is {behind} behind\nEach is delivered once it has its vectors")
            }
            None => return None,
        })
    }
}

impl Engine {
    /// Asks no sink.
    pub async fn sink_lags(&self) -> Result<Vec<SinkLag>> {
        try_join_all(self.config.sinks.iter().map(|config| self.lag(config))).await
    }

    pub(super) async fn lag(&self, config: &SinkConfig) -> Result<SinkLag> {
        let state = self.store.sink(&config.name).await?;
        // A sink that now leads elsewhere has had nothing yet.
        let reached = if state.destination == Some(sink::destination(config)) { state.reached } else { 0 };
        let backlog = self.store.backlog(&config.name, reached, REFUSALS_NAMED).await?;
        Ok(SinkLag {
            name: config.name.clone(),
            kind: config.kind.name(),
            collection: config.collection.clone(),
            pending: backlog.pages,
            refused: backlog.refused,
            refusals: backlog.refusals.into_iter().map(|(url, cause)| format!("{url}: {cause}")).collect(),
            last_delivered: state.last_delivered,
            error: state.error,
        })
    }
}
