//! Freshness and changes over time, in equal steps.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;
use unstale_core::Time;
use unstale_core::page::ChangeKind;

use super::Monitor;
use crate::Result;

const STEPS: usize = 48;

/// Changes and freshness over a span of time, in equal steps.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct History {
    /// When the first step begins.
    pub since: Time,
    /// The length of each step.
    pub step_seconds: f64,
    /// The pages that were added in each step.
    pub added: Vec<usize>,
    /// The pages that changed in each step.
    pub changed: Vec<usize>,
    /// The pages that were removed in each step.
    pub removed: Vec<usize>,
    /// Each source's least freshness in each step. It is `None` for a step in which no daemon ran.
    pub freshness: BTreeMap<String, Vec<Option<f64>>>,
}

impl Monitor {
    pub async fn history(&self, span: Duration) -> Result<History> {
        let step = (span.as_millis() as i64 / STEPS as i64).max(1);
        let since = Time((self.context.now().0 / step + 1 - STEPS as i64) * step);
        let [added, changed, removed] = [(); 3].map(|()| vec![0; STEPS]);
        let freshness =
            self.context.config.sources.iter().map(|source| (source.name.clone(), vec![None; STEPS])).collect();
        let mut history = History { since, step_seconds: step as f64 / 1000.0, added, changed, removed, freshness };
        for (kind, step, count) in self.context.store.changes_over_time(since, step).await? {
            let series = match kind {
                Some(ChangeKind::Added) => &mut history.added,
                Some(ChangeKind::Removed) => &mut history.removed,
                _ => &mut history.changed,
            };
            series[step.min(STEPS - 1)] += count;
        }
        for (source, step, share) in self.context.store.freshness(since, step).await? {
            history.freshness.entry(source).and_modify(|series| series[step.min(STEPS - 1)] = Some(share));
        }
        Ok(history)
    }

    pub(crate) async fn record_freshness(&self) -> Result<()> {
        for source in &self.context.config.sources {
            let status = self.source_status(source).await?;
            if status.pages > 0 {
                self.context.store.record_freshness(&source.name, self.context.now(), status.freshness).await?;
            }
        }
        Ok(())
    }
}
