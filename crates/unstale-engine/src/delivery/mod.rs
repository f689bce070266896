//! Keeps each sink true to the store. Each has its own cursor and lease, so one that is down holds up nothing else.
//!
//! [`binding`] creates or adopts a collection, [`courier`] delivers to it, and [`audit`] compares it with the store.

mod audit;
mod binding;
mod courier;
mod lag;
mod verify;

use std::time::Duration;

pub use audit::Differences;
use futures_util::future::{join_all, try_join_all};
pub use lag::SinkLag;
use serde::Serialize;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use unstale_core::config::SinkConfig;
use unstale_store::{Errand, Fence, Store};
pub use verify::{Mend, SinkVerdict};

use self::audit::Auditor;
use self::binding::Bound;
use self::courier::{Courier, Moved};
use crate::lease::Held;
use crate::report::plural;
use crate::{Engine, Error, Event, Result};

/// A long sync delivers this often as it goes. A short one delivers once, with its vectors made.
const DURING_SYNC: Duration = Duration::from_secs(10);

/// How often a server looks for work, which any process may have committed.
const POLL: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

/// How often a server looks at the collection afresh, and tries refused rows again.
const THOROUGHLY: Duration = Duration::from_secs(600);

/// An adopted collection is looked through this far. All of a larger one is left to `verify`.
const SWEEP_ROWS: usize = 50_000;

/// What a sync did to one sink, and how far behind that still is.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SinkReport {
    #[serde(flatten)]
    pub lag: SinkLag,
    pub rows_written: usize,
    pub rows_deleted: usize,
    #[serde(skip)]
    pub notes: Vec<String>,
}

/// A failure of the sink is reported and outlived. One of the store ends the command.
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
struct Turn<'a> {
    engine: &'a Engine,
    store: &'a Store,
    config: &'a SinkConfig,
    name: &'a str,
    /// The mark on our rows.
    index: String,
    fence: Fence,
    _held: Held,
}

/// What one process keeps from one pass over a sink to the next.
#[derive(Default)]
struct Line {
    bound: Option<Bound>,
    moved: Moved,
    notes: Vec<String>,
}

impl Engine {
    /// Delivers to every sink while `more` is true, and then all that is left.
    pub(crate) async fn deliver(&self, more: watch::Receiver<bool>) -> Result<Vec<SinkReport>> {
        try_join_all(self.config.sinks.iter().map(|config| self.deliver_to(config, more.clone()))).await
    }

    async fn deliver_to(&self, config: &SinkConfig, mut more: watch::Receiver<bool>) -> Result<SinkReport> {
        let mut line = Line::default();
        loop {
            let last = timeout(DURING_SYNC, more.wait_for(|more| !more)).await.is_ok();
            let turn = self.turn(config, self.lease(&lease_of(config)).await?).await?;
            let reached = turn.pass(&mut line, last).await?;
            // A sink that has only now run out of time is not waited for twice.
            if last || (!reached && !*more.borrow()) {
                let Line { moved: Moved { written, deleted }, notes, .. } = line;
                return Ok(SinkReport {
                    lag: self.lag(config).await?,
                    rows_written: written,
                    rows_deleted: deleted,
                    notes,
                });
            }
        }
    }

    /// Delivers what a check of a few pages has changed, unless another process is at it.
    pub(crate) async fn deliver_once(&self) -> Result<()> {
        let passes = self.config.sinks.iter().map(async |config| self.offer(config, &mut Line::default(), false).await);
        try_join_all(passes).await.map(drop)
    }

    /// Delivers each change as it commits, until it is dropped. Failures show in [`Self::sink_lags`], and as notices.
    pub async fn keep_delivering(&self) -> std::convert::Infallible {
        join_all(self.config.sinks.iter().map(|config| self.keep_delivering_to(config))).await;
        std::future::pending().await
    }

    async fn keep_delivering_to(&self, config: &SinkConfig) {
        let (mut line, mut pause, mut due, mut said) = (Line::default(), POLL, Instant::now(), None);
        loop {
            let thorough = Instant::now() >= due;
            if thorough {
                line.bound = None;
            }
            let trouble = match self.offer(config, &mut line, thorough).await {
                Ok(true) => None,
                Ok(false) => self.store.sink(&config.name).await.ok().and_then(|state| state.error),
                Err(error) => Some(error.to_string()),
            };
            match (&trouble, thorough) {
                (Some(_), _) => (pause, due) = ((pause * 2).min(LONGEST_BACKOFF), Instant::now()),
                (None, true) => (pause, due) = (POLL, Instant::now() + THOROUGHLY),
                (None, false) => pause = POLL,
            }
            let trouble = trouble.or_else(|| line.bound.as_ref()?.superseded.clone());
            if trouble != said {
                let news = trouble.as_deref().unwrap_or("is being delivered to again");
                line.notes.push(format!("sink `{}`: {news}", config.name));
                said = trouble;
            }
            line.notes.drain(..).for_each(|note| self.tell(Event::Notice(&note)));
            sleep(pause).await;
        }
    }

    /// One pass, if there is work and nobody else has the sink. False if the sink failed.
    async fn offer(&self, config: &SinkConfig, line: &mut Line, thorough: bool) -> Result<bool> {
        if !thorough && !self.store.has_parcels(&config.name).await? {
            return Ok(true);
        }
        match self.try_lease(&lease_of(config)).await? {
            Some(held) => self.turn(config, held).await?.pass(line, thorough).await,
            None => Ok(true),
        }
    }

    async fn turn<'a>(&'a self, config: &'a SinkConfig, held: Held) -> Result<Turn<'a>> {
        let (store, index) = (&self.store, self.store.index_id().await?);
        Ok(Turn { engine: self, store, config, name: &config.name, index, fence: held.fence(), _held: held })
    }
}

impl Turn<'_> {
    /// Delivers what can be, and records how that ended. False if the sink failed.
    async fn pass(&self, line: &mut Line, thorough: bool) -> Result<bool> {
        let (reached, error) = match self.deliver(line, thorough).await {
            Ok(()) => (true, line.bound.as_ref().and_then(|bound| bound.superseded.clone())),
            Err(Fault::Sink(cause)) => (false, Some(cause)),
            Err(Fault::Store(error)) => return Err(error),
        };
        self.store.set_sink_error(self.name, error.map(|error| self.engine.config.secrets.hide(&error))).await?;
        Ok(reached)
    }

    /// After a failure the line has no connection, so the next pass starts by looking at the collection.
    async fn deliver(&self, line: &mut Line, thorough: bool) -> Outcome<()> {
        let mut bound = match line.bound.take() {
            Some(bound) if bound.still_holds(self).await? => bound,
            _ => match binding::bind(self).await? {
                Some(bound) => bound,
                None => return Ok(()),
            },
        };
        // What is owed goes first, so that a page that this pass leaves owed is not tried twice.
        let owed: &[_] = if thorough { &[Errand::Refused, Errand::Waiting] } else { &[Errand::Embedded] };
        for errand in owed.iter().chain(&[Errand::Touched]) {
            Courier { turn: self, bound: &mut bound, moved: &mut line.moved }.run(*errand).await?;
        }
        if thorough {
            self.sweep(&mut bound, line).await?;
        }
        line.bound = Some(bound);
        Ok(())
    }

    /// Once an adopted collection is filled: deletes what this index left there under another name, and tells of rivals.
    async fn sweep(&self, bound: &mut Bound, line: &mut Line) -> Outcome<()> {
        let state = self.store.sink(self.name).await?;
        if !state.unswept || self.store.backlog(self.name, state.reached, 0).await.map(|b| b.pages > b.refused)? {
            return Ok(());
        }
        let mut auditor = Auditor { turn: self, connection: &mut bound.connection };
        let census = auditor.census(SWEEP_ROWS).await?;
        line.moved.deleted += auditor.evict(&census.strays).await?.0;
        if !census.rivals.is_empty() {
            line.notes.push(verify::rivalry(self.name, census.rivals.len()));
        }
        if !census.whole {
            let (name, read) = (self.name, plural(SWEEP_ROWS, "row"));
            line.notes.push(format!("sink `{name}`: only its first {read} were looked at\nFor all: unstale verify"));
        }
        Ok(self.store.set_swept(self.name).await?)
    }
}

fn lease_of(config: &SinkConfig) -> String {
    format!("sink {}", config.name)
}
