//! Verifies the store and its sinks, and moves the store to PostgreSQL.

use serde::Serialize;

use super::{Error, Index, Problem, ProblemKind, SinkVerdict, VerifyOptions};

impl Index {
    /// Compares the store with itself and with each sink, and mends what `options` allow.
    pub async fn verify(&self, options: VerifyOptions) -> Result<Verification, Error> {
        let engine = self.engine();
        let repaired = if options.repair { self.run(engine.context.verify(true)).await? } else { Vec::new() };
        let faults = self.run(engine.context.verify(false)).await?;
        let sinks = if engine.context.store.is_read_only() && !options.take_over {
            engine.config().sinks.iter().map(|sink| unverified(&sink.name)).collect()
        } else {
            self.run(engine.sinks.verify(options)).await?
        };
        let ok = faults.is_empty() && sinks.iter().all(|sink| sink.problems.is_empty());
        Ok(Verification { ok, faults, repaired, sinks })
    }

    /// Copies the folder's SQLite store into the PostgreSQL database that `[store]` names. The old store is only read.
    pub async fn migrate(&self) -> Result<Migrated, Error> {
        let copied = self.run(self.engine().context.migrate()).await?;
        Ok(Migrated {
            pages: copied.pages,
            versions: copied.versions,
            changes: copied.changes,
            vectors: copied.vectors,
        })
    }
}

/// A sink is compared under a lease, which keeps deliveries out meanwhile, and taking a lease writes to the store.
fn unverified(name: &str) -> SinkVerdict {
    let problem =
        format!("sink `{name}` was not verified, as the store is read-only\nRun it as a user who may write there");
    let mut verdict = SinkVerdict::default();
    verdict.name = name.into();
    verdict.problems.push(Problem::new(ProblemKind::Sink, problem));
    verdict
}

/// What [`Index::verify`] found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Verification {
    /// True if nothing is wrong any more, in the store or in a sink.
    pub ok: bool,
    /// What is still wrong in the store.
    pub faults: Vec<String>,
    /// What a repair found in the store. One that is also among `faults` could not be mended.
    pub repaired: Vec<String>,
    /// The result for each sink.
    pub sinks: Vec<SinkVerdict>,
}

/// How much [`Index::migrate`] copied.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Migrated {
    /// Pages and records.
    pub pages: usize,
    /// Present and past versions of their text.
    pub versions: usize,
    /// Rows of the change log.
    pub changes: usize,
    /// Stored vectors.
    pub vectors: usize,
}
