//! Keeps each sink true to the store. Each has its own cursor and lease, so one that is down holds up nothing else.
//!
//! [`binding`] creates or adopts a collection, [`writer`] delivers to it, and [`audit`] compares it with the store.

mod audit;
mod binding;
mod lag;
mod own_keys;
mod verify;
mod writer;

use std::sync::Arc;
use std::time::Duration;

pub use audit::Differences;
use futures_util::future::{join_all, try_join_all};
pub use lag::SinkLag;
use serde::Serialize;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use unstale_core::config::SinkConfig;
use unstale_net::sink::Connection;
use unstale_store::{Fence, PageSelection, Store};
pub use verify::{Mend, SinkVerdict};

use self::audit::Auditor;
use self::binding::Binding;
use self::writer::{RowCounts, SinkWriter};
use crate::lease::Held;
use crate::report::plural;
use crate::{Advice, Context, Error, Event, Result};

/// A long sync delivers this often while it runs. A shorter one delivers once, after its vectors are made.
const DURING_SYNC: Duration = Duration::from_secs(10);

/// How often the daemon looks for changes to deliver, which any process may have committed.
const POLL: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

/// How often the daemon inspects the collection again, and retries refused rows.
const FULL_PASS_EVERY: Duration = Duration::from_secs(600);

/// At most this many rows of an adopted collection are scanned for leftovers. Only `verify` scans all of a larger one.
const SWEEP_ROWS: usize = 50_000;

/// What a sync did to one sink, and how far the sink is still behind.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SinkReport {
    /// How far the sink is still behind.
    #[serde(flatten)]
    pub lag: SinkLag,
    /// Rows that were written to it.
    pub rows_written: usize,
    /// Rows that were deleted from it.
    pub rows_deleted: usize,
    /// Remarks about the sink for the user. A sync moves them to the notes of its own report.
    #[serde(skip)]
    pub notes: Vec<String>,
}

/// Why a delivery failed. A sink's failure is reported and the command goes on, but a failure of the store ends it.
enum Fault {
    Sink(String),
    Store(Error),
}

type Outcome<T> = std::result::Result<T, Fault>;

impl From<unstale_net::sink::Error> for Fault {
    fn from(error: unstale_net::sink::Error) -> Self {
        Self::Sink(error.to_string())
    }
}

impl From<unstale_store::Error> for Fault {
    fn from(error: unstale_store::Error) -> Self {
        Self::Store(error.into())
    }
}

/// The sole right to write to one sink.
struct SinkLease<'a> {
    context: &'a Context,
    store: &'a Store,
    config: &'a SinkConfig,
    name: &'a str,
    /// The index's id, which is written into each row to show who wrote it.
    index: String,
    fence: Fence,
    _held: Held,
}

/// What one process keeps from one pass over a sink to the next.
#[derive(Default)]
struct SinkSession {
    bound: Option<Binding>,
    counts: RowCounts,
    notes: Vec<String>,
}

/// Delivers an index's chunks to its sinks.
#[derive(Clone)]
pub struct Sinks {
    context: Arc<Context>,
}

impl Sinks {
    pub(crate) fn new(context: &Arc<Context>) -> Self {
        Self { context: context.clone() }
    }

    /// Delivers to every sink while `more` is true, and then all that is left.
    pub(crate) async fn deliver(&self, more: watch::Receiver<bool>) -> Result<Vec<SinkReport>> {
        try_join_all(self.context.config.sinks.iter().map(|config| self.deliver_to(config, more.clone()))).await
    }

    async fn deliver_to(&self, config: &SinkConfig, mut more: watch::Receiver<bool>) -> Result<SinkReport> {
        let mut session = SinkSession::default();
        loop {
            let last = timeout(DURING_SYNC, more.wait_for(|more| !more)).await.is_ok();
            let lease = self.sink_lease(config, self.context.lease(&lease_name(config)).await?).await?;
            let reached = lease.pass(&mut session, last).await?;
            // If the sink failed just as the sync ended, no last pass is made, as that would wait out its timeout
            // again.
            if last || (!reached && !*more.borrow()) {
                let SinkSession { counts: RowCounts { written, deleted }, notes, .. } = session;
                return Ok(SinkReport {
                    lag: self.lag(config).await?,
                    rows_written: written,
                    rows_deleted: deleted,
                    notes,
                });
            }
        }
    }

    /// Delivers what a check of a few pages has changed. A sink that another process is delivering to is skipped.
    pub(crate) async fn deliver_once(&self) -> Result<()> {
        let passes = self
            .context
            .config
            .sinks
            .iter()
            .map(async |config| self.try_pass(config, &mut SinkSession::default(), false).await);
        try_join_all(passes).await.map(drop)
    }

    /// Delivers each change as it commits, until it is dropped. Failures show in [`Self::lags`], and as notices.
    pub async fn keep_delivering(&self) -> std::convert::Infallible {
        join_all(self.context.config.sinks.iter().map(|config| self.keep_delivering_to(config))).await;
        std::future::pending().await
    }

    async fn keep_delivering_to(&self, config: &SinkConfig) {
        let (mut session, mut pause, mut due, mut said) = (SinkSession::default(), POLL, Instant::now(), None);
        loop {
            let thorough = Instant::now() >= due;
            if thorough {
                session.bound = None;
            }
            let trouble = match self.try_pass(config, &mut session, thorough).await {
                Ok(true) => None,
                Ok(false) => self.context.store.sink(&config.name).await.ok().and_then(|state| state.error),
                Err(error) => Some(error.to_string()),
            };
            match (&trouble, thorough) {
                (Some(_), _) => (pause, due) = ((pause * 2).min(LONGEST_BACKOFF), Instant::now()),
                (None, true) => (pause, due) = (POLL, Instant::now() + FULL_PASS_EVERY),
                (None, false) => pause = POLL,
            }
            let trouble = trouble.or_else(|| session.bound.as_ref()?.superseded.clone());
            if trouble != said {
                let news = trouble.as_deref().unwrap_or("is being delivered to again");
                session.notes.push(format!("sink `{}`: {news}", config.name));
                said = trouble;
            }
            session.notes.drain(..).for_each(|note| self.context.tell(Event::Notice(&note)));
            sleep(pause).await;
        }
    }

    /// Makes one pass over the sink, if there is work and its lease is free. Returns false if the sink failed.
    async fn try_pass(&self, config: &SinkConfig, session: &mut SinkSession, thorough: bool) -> Result<bool> {
        if !thorough && !self.context.store.has_page_updates(&config.name).await? {
            return Ok(true);
        }
        match self.context.try_lease(&lease_name(config)).await? {
            Some(held) => self.sink_lease(config, held).await?.pass(session, thorough).await,
            None => Ok(true),
        }
    }

    async fn sink_lease<'a>(&'a self, config: &'a SinkConfig, held: Held) -> Result<SinkLease<'a>> {
        let (store, index) = (&self.context.store, self.context.store.index_id().await?);
        Ok(SinkLease {
            context: &self.context,
            store,
            config,
            name: &config.name,
            index,
            fence: held.fence(),
            _held: held,
        })
    }
}

impl SinkLease<'_> {
    /// Delivers what is ready, and stores the sink's error or clears it. Returns false if the sink failed.
    #[tracing::instrument(name = "delivery", skip_all, fields(sink = self.name))]
    async fn pass(&self, session: &mut SinkSession, thorough: bool) -> Result<bool> {
        let (reached, error) = match self.deliver(session, thorough).await {
            Ok(()) => (true, session.bound.as_ref().and_then(|bound| bound.superseded.clone())),
            Err(Fault::Sink(cause)) => (false, Some(cause)),
            Err(Fault::Store(error)) => return Err(error),
        };
        tracing::debug!(written = session.counts.written, deleted = session.counts.deleted, reached, "delivered");
        self.store.set_sink_error(self.name, error.map(|error| self.context.config.secrets.hide(&error))).await?;
        Ok(reached)
    }

    /// Binds the collection if need be, and writes to it. A failure leaves the session unbound, so the next pass
    /// inspects the collection again.
    async fn deliver(&self, session: &mut SinkSession, thorough: bool) -> Outcome<()> {
        let mut bound = match session.bound.take() {
            Some(bound) if bound.still_holds(self).await? => bound,
            _ => match binding::bind(self, &mut session.notes).await? {
                Some(bound) => bound,
                None => return Ok(()),
            },
        };
        self.load_own_keys(&mut bound.connection).await?;
        // Pages left over from earlier passes go first, so that a page that this pass cannot finish is not tried twice.
        let owed: &[_] =
            if thorough { &[PageSelection::Refused, PageSelection::Waiting] } else { &[PageSelection::Embedded] };
        for selection in owed.iter().chain(&[PageSelection::Touched]) {
            SinkWriter { lease: self, bound: &mut bound, counts: &mut session.counts }.run(*selection).await?;
        }
        if thorough {
            self.sweep(&mut bound, session).await?;
        }
        session.bound = Some(bound);
        Ok(())
    }

    /// Returns how much longer reads of the sink may miss the last delivery, or `None` if they already show it.
    async fn remaining_read_lag(&self, connection: &Connection) -> Outcome<Option<Duration>> {
        let Some(delivered) = self.store.sink(self.name).await?.last_delivered else { return Ok(None) };
        let elapsed = Duration::from_millis(u64::try_from(self.context.now().0 - delivered.0).unwrap_or(0));
        Ok(connection.read_lag().checked_sub(elapsed).filter(|left| !left.is_zero()))
    }

    /// Runs once for an adopted collection, after it is filled. Deletes the rows that this index wrote there under
    /// another sink name, and reports other writers' rows for the index's URLs.
    async fn sweep(&self, bound: &mut Binding, session: &mut SinkSession) -> Outcome<()> {
        let state = self.store.sink(self.name).await?;
        if !state.unswept || self.store.backlog(self.name, state.reached, 0).await.map(|b| b.pages > b.refused)? {
            return Ok(());
        }
        let mut auditor = Auditor { lease: self, connection: &mut bound.connection };
        let inventory = auditor.inventory(SWEEP_ROWS).await?;
        session.counts.deleted += auditor.delete_replaced(&inventory.untracked).await?.0;
        if !inventory.rivals.is_empty() {
            session.notes.push(verify::other_writer(self.name, inventory.rivals.len()).to_string());
        }
        if !inventory.whole {
            let (name, read) = (self.name, plural(SWEEP_ROWS, "row"));
            session.notes.push(format!("sink `{name}`: only its first {read} were looked at\n{}", Advice::Verify));
        }
        Ok(self.store.set_swept(self.name).await?)
    }
}

fn lease_name(config: &SinkConfig) -> String {
    format!("sink {}", config.name)
}
