//! How far each sink is behind, from the store alone.

use futures_util::future::try_join_all;
use serde::Serialize;
use unstale_core::Time;
use unstale_core::config::SinkConfig;
use unstale_net::sink;

use super::Sinks;
use crate::report::plural;
use crate::{Context, Problem, ProblemKind, Result};

const REFUSALS_NAMED: usize = 5;

/// How far a sink is behind.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SinkLag {
    /// The sink's name.
    pub name: String,
    /// Its kind of database, such as `qdrant`.
    pub kind: &'static str,
    /// The collection or table that gets the rows.
    pub collection: String,
    /// Pages whose rows in the sink are not yet what they should be.
    pub pending: usize,
    /// How many of the pending pages the sink refused.
    pub refused: usize,
    /// The first few refused pages, each as `URL: cause`.
    pub refusals: Vec<String>,
    /// When a row was last written or deleted.
    pub last_delivered: Option<Time>,
    /// Why the last delivery failed or was incomplete.
    pub error: Option<String>,
}

impl SinkLag {
    /// Whether the sink fails, or refuses some pages, rather than only being behind.
    pub(crate) fn is_stuck(&self) -> bool {
        self.error.is_some() || self.refused > 0
    }

    /// Returns what needs attention, if anything does.
    pub fn problem(&self) -> Option<Problem> {
        let name = &self.name;
        let behind = plural(self.pending, "page");
        let detail = match &self.error {
            Some(error) if self.pending == 0 => format!("sink `{name}`: {error}\nIt has missed no change so far"),
            Some(error) => {
                format!("sink `{name}` is {behind} behind: {error}\nNothing is lost: it catches up once that is over")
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
        };
        Some(Problem::new(ProblemKind::Sink, detail))
    }
}

impl Sinks {
    /// Returns how far each sink is behind. It reads only the store, and contacts no sink.
    pub async fn lags(&self) -> Result<Vec<SinkLag>> {
        try_join_all(self.context.config.sinks.iter().map(|config| self.lag(config))).await
    }

    pub(super) async fn lag(&self, config: &SinkConfig) -> Result<SinkLag> {
        SinkLag::of(&self.context, config).await
    }
}

impl SinkLag {
    pub(super) async fn of(context: &Context, config: &SinkConfig) -> Result<Self> {
        let state = context.store.sink(&config.name).await?;
        // If the sink's destination has changed, nothing has been delivered to the new one yet.
        let reached = if state.destination == Some(sink::destination(config)) { state.reached } else { 0 };
        let backlog = context.store.backlog(&config.name, reached, REFUSALS_NAMED).await?;
        Ok(Self {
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
