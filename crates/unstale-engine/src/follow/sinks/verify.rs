//! Compares each sink with the index for `verify`. Unless it is asked to mend, it creates, writes and deletes nothing.

use futures_util::future::try_join_all;
use serde::Serialize;
use tokio::time::{Instant, sleep_until};
use unstale_core::config::SinkConfig;
use unstale_net::sink::{self, Connection};

use super::audit::{Auditor, Differences, Inventory};
use super::{Fault, Outcome, SinkLag, SinkLease, SinkSession, Sinks, lease_name};
use crate::report::plural;
use crate::{Advice, Problem, ProblemKind, Result};

#[derive(Clone, Copy, Debug, Default)]
pub struct Mend {
    /// Writes missing and outdated rows, and deletes orphaned ones.
    pub repair: bool,
    /// Deletes other writers' rows for the index's URLs, once the index's own rows are in the sink. It implies
    /// `repair`, which puts them there.
    pub take_over: bool,
    /// Makes callers end the struct literal with `..Default::default()`, so that fields can be added.
    #[doc(hidden)]
    pub _more: (),
}

/// What a comparison of one sink with the index found and mended.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct SinkVerdict {
    /// The sink's name.
    pub name: String,
    /// The differences as they were found, before any mending.
    #[serde(flatten)]
    pub found: Differences,
    /// Rows that the mending wrote.
    pub rows_written: usize,
    /// Rows that the mending deleted.
    pub rows_deleted: usize,
    /// What is still wrong.
    pub problems: Vec<Problem>,
}

impl Sinks {
    pub async fn verify(&self, mend: Mend) -> Result<Vec<SinkVerdict>> {
        if !self.context.config.sinks.is_empty() {
            self.context.require_secrets()?;
        }
        try_join_all(self.context.config.sinks.iter().map(|config| self.verify_sink(config, mend))).await
    }

    async fn verify_sink(&self, config: &SinkConfig, mend: Mend) -> Result<SinkVerdict> {
        let lease = self.sink_lease(config, self.context.lease(&lease_name(config)).await?).await?;
        let mut verdict = SinkVerdict { name: config.name.clone(), ..SinkVerdict::default() };
        match lease.verify(mend, &mut verdict).await {
            Ok(()) => {}
            Err(Fault::Sink(cause)) => {
                let cause = self.context.config.secrets.hide(&cause);
                verdict.problems.push(problem(format!("sink `{}` was not verified: {cause}", config.name)));
            }
            Err(Fault::Store(error)) => return Err(error),
        }
        Ok(verdict)
    }
}

impl SinkLease<'_> {
    async fn verify(&self, mend: Mend, verdict: &mut SinkVerdict) -> Outcome<()> {
        let (name, state) = (self.name, self.store.sink(self.name).await?);
        let bound = state.model.filter(|_| state.destination == Some(sink::destination(self.config)));
        let model = bound.or(self.store.models().await?.target).map(|model| model.identity).unwrap_or_default();
        let mut connection = Connection::new(self.config)?;
        let exists = connection.describe().await?.is_some();
        if exists {
            self.load_own_keys(&mut connection).await?;
        }
        let lag = self.remaining_read_lag(&connection).await?;
        let settled = lag.map(|lag| Instant::now() + lag);
        let mut auditor = Auditor { lease: self, connection: &mut connection };
        let mut inventory = if exists { auditor.inventory(usize::MAX).await? } else { Inventory::default() };
        // Reads may not show the last delivery yet, so a sink that differs is read again after that lag.
        if exists && let Some(settled) = settled {
            let Differences { missing, outdated, orphaned, .. } = auditor.compare(&inventory, &model, false).await?;
            if missing + outdated + orphaned > 0 {
                sleep_until(settled).await;
                inventory = auditor.inventory(usize::MAX).await?;
            }
        }
        let repair = mend.repair || mend.take_over;
        verdict.found = auditor.compare(&inventory, &model, repair).await?;

        let Differences { missing, outdated, orphaned, mut rivals, .. } = verdict.found;
        let mut session = SinkSession::default();
        if repair {
            self.pass(&mut session, true).await.map_err(Fault::Store)?;
            verdict.problems.extend(SinkLag::of(self.context, self.config).await.map_err(Fault::Store)?.problem());
            (verdict.rows_written, verdict.rows_deleted) = (session.counts.written, session.counts.deleted);
            let (deleted, left) = auditor.delete_replaced(&inventory.untracked).await?;
            verdict.rows_deleted += deleted;
            verdict.problems.extend(
                (left > 0).then(|| problem(format!("sink `{name}` still has {}", plural(left, "orphaned row")))),
            );
        } else if missing + outdated + orphaned > 0 {
            let harm = match (exists, verdict.found.rows) {
                (false, _) => format!("has no collection `{}`", self.config.collection),
                (true, 0) => format!("has none of its {}", plural(missing, "row")),
                _ => format!("has {missing} missing, {outdated} outdated and {orphaned} orphaned rows"),
            };
            verdict.problems.push(problem(format!("sink `{name}` {harm}")).with_advice(Advice::Repair));
        }
        if mend.take_over {
            let spared = auditor.spare_other_vectors(&mut inventory.rivals).await?;
            verdict.problems.extend(spared.first().map(|vector| {
                problem(format!(
                    "sink `{name}` keeps {} of another writer, as they hold the vector `{vector}`, which unstale does \
                     not fill\nGive that vector to unstale's rows and delete the others yourself, or set `collection` \
                     to a new name",
                    plural(spared.len(), "row")
                ))
            }));
            let deleted;
            (deleted, rivals) = auditor.delete_replaced(&inventory.rivals).await?;
            verdict.rows_deleted += deleted;
        }
        verdict.problems.extend((rivals > 0).then(|| other_writer(name, rivals)));
        Ok(())
    }
}

/// Returns the problem that the sink has `rows` rows from another writer for the index's URLs.
pub fn other_writer(sink: &str, rows: usize) -> Problem {
    let rows = plural(rows, "row");
    problem(format!(
        "sink `{sink}` also has {rows} from another writer for this index's URLs, which nothing keeps fresh"
    ))
    .with_advice(Advice::TakeOver)
}

fn problem(detail: String) -> Problem {
    Problem::new(ProblemKind::Sink, detail)
}
