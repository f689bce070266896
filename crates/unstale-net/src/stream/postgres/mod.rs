//! Follows one table by logical replication: a copy from the slot's own snapshot, then every commit after it.
//!
//! Whenever the log cannot say what became of the rows (a truncate, an altered table, a lost slot, another server), the
//! table is copied again. So the rows delivered always end equal to the table.

mod catalog;
pub mod pgoutput;
mod publication;
mod release;
mod rows;
mod setup;
mod slot;
pub mod values;
mod wire;

use std::collections::HashMap;
use std::time::Duration;

use postgres_protocol::escape::escape_identifier;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_postgres::{Client, Config};
use unstale_core::Time;

use super::changes::Changes;
use super::reader::Malformed;
use super::{Batch, Change, Error, Origin, now};
use crate::postgres::{self, Server};
use catalog::Shape;
use pgoutput::Message;
use publication::Publication;
pub use release::{Removal, release};
use rows::{Rows, Tuples};
use slot::{Position, Slot};
pub use slot::{held_back, is_whole};
use wire::{SILENCE, Wire};

/// The settings of both the query and the replication connection. They make values print the same on both, and make a
/// row security policy fail the copy instead of hiding rows.
const SESSION: &str = "SET DateStyle = ISO; SET TimeZone = UTC; SET IntervalStyle = iso_8601; SET bytea_output = hex; \
    SET extra_float_digits = 3; SET row_security = off; SET statement_timeout = 0; \
    SET idle_in_transaction_session_timeout = 0";
const LOG_END: &str = "SELECT (CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END - '0/0')::int8";
const LOG_PAGE: u64 = 8192;

/// How often the table's shape and the end of the log are looked at.
const TICK: Duration = Duration::from_secs(1);
/// How long a change waits for others to share its batch.
const LINGER: Duration = Duration::from_millis(50);
/// The timeout for the small queries that run beside the stream, which may wait behind an `ALTER TABLE`.
const QUERY_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Table {
    server: Server,
    /// The host, user and password that the replication connection logs in with.
    login: Config,
    table: String,
    /// The publication that the source names, if any.
    publication: Option<String>,
    /// A warning from the setup check, which is delivered as a notice before the first rows.
    warning: Option<String>,
    client: Client,
    wire: Wire,
    shape: Shape,
    /// The position after the last batch that was returned.
    position: Position,
    phase: Phase,
}

enum Phase {
    /// The table has to be copied, for this reason, and the old position has to be forgotten first.
    Outdated(Option<String>),
    /// The caller has been given the slot's name to store, so the slot can now be created.
    Named,
    Copying {
        lsn: u64,
        copied_from: String,
        begun: bool,
    },
    Following(Following),
}

struct Following {
    /// The columns of the tuples, for the table and for each partition.
    names: HashMap<u32, Vec<String>>,
    transaction: Option<u32>,
    /// The log position before which every commit has been read.
    read: u64,
    stored: u64,
    /// A time, and where the log ended then. Once `read` gets there, the stream is caught up to that time.
    mark: Option<(Time, u64)>,
    tick: Instant,
    heard: Instant,
}

impl Table {
    pub async fn open(origin: Origin<'_>, position: Option<&str>, afresh: bool) -> Result<Table, Error> {
        let table = origin.table.ok_or_else(|| Error::Setup("say which table: table = \"public.inventory\"".into()))?;
        let server = Server::parse(origin.url)?;
        if !server.has_one_host() {
            return Err(Error::Setup("a replication slot lives on one server; name one host in `url`".into()));
        }
        let (client, mut login) = server.connect_with_config().await?;
        with_timeout(async {
            server.require_own_session(&client).await?;
            Ok(client.batch_execute(SESSION).await?)
        })
        .await?;
        let position = position.and_then(Position::read).unwrap_or_else(|| Position::first(origin, server.name()));
        let (shape, warning) = with_timeout(setup::check(&client, table, origin.publication, &position)).await?;
        login.user(client.query_one("SELECT session_user::text", &[]).await?.try_get::<_, String>(0)?);
        let wire = Wire::connect(&server, &login).await?;
        let slot = Slot::idle(&client, &position.slot).await?;
        let mut this = Table {
            server,
            login,
            table: table.into(),
            publication: origin.publication.map(String::from),
            warning,
            client,
            wire,
            shape,
            position,
            phase: Phase::Named,
        };
        let source = this.source().await?;
        let why = match (this.position.lsn.filter(|_| !afresh), slot) {
            (_, None) if this.position.server != this.server.name() => {
                Some(format!("the source has moved to another server; {}", this.position.way_out()))
            }
            (None, _) => None,
            (_, None | Some(Slot { usable: false, .. })) => Some("the server no longer has the slot's log".into()),
            (Some(lsn), Some(slot)) if slot.confirmed > lsn || lsn > this.log_end().await? => {
                Some("the index or the server has been restored to an earlier time".into())
            }
            _ if this.position.copied_from != source => Some("the table was altered or emptied".into()),
            (Some(lsn), _) => return this.follow(lsn).await.map(|()| this),
        };
        this.phase = Phase::Outdated(why);
        Ok(this)
    }

    pub async fn next(&mut self) -> Result<Batch, Error> {
        if let Some(warning) = self.warning.take() {
            return Ok(Batch { notice: Some(warning), ..Batch::default() });
        }
        loop {
            let batch = match &mut self.phase {
                Phase::Outdated(why) => {
                    let notice = why.take().map(|why| format!("copying the table again: {why}"));
                    self.position.lsn = None;
                    self.position.server = self.server.name();
                    self.phase = Phase::Named;
                    Some(Batch { position: self.position.text(), notice, ..Batch::default() })
                }
                Phase::Named => self.start_copy().await.map(|()| None)?,
                Phase::Copying { .. } => self.copy().await?,
                Phase::Following(_) => self.changes().await?,
            };
            if let Some(batch) = batch {
                return Ok(batch);
            }
        }
    }

    pub async fn stored(&mut self) -> Result<(), Error> {
        let (Phase::Following(state), Some(lsn)) = (&mut self.phase, self.position.lsn) else { return Ok(()) };
        state.stored = lsn;
        self.wire.report(lsn, false).await
    }

    pub async fn close(self) {
        self.wire.close().await;
    }

    /// Identifies what is being copied: the server's system id and timeline, and the table's fingerprint.
    async fn source(&mut self) -> Result<String, Error> {
        let system: Vec<_> = self.wire.query("IDENTIFY_SYSTEM").await?.into_iter().take(2).flatten().collect();
        Ok(format!("{} {}", system.join(" "), self.shape.fingerprint()))
    }

    async fn log_end(&self) -> Result<u64, Error> {
        Ok(self.client.query_one(LOG_END, &[]).await?.try_get::<_, i64>(0)? as u64)
    }

    async fn start_copy(&mut self) -> Result<(), Error> {
        Slot::remove(&self.client, &self.position).await?;
        // The slot and the publication are created only after their name is stored, so `remove` can always drop them.
        let publishing = setup::publish(&self.client, &self.table, self.publication.as_deref(), &self.position);
        self.shape = with_timeout(publishing).await?;
        let copied_from = self.source().await?;
        self.wire.query("BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ").await?;
        let create = format!("CREATE_REPLICATION_SLOT {} LOGICAL pgoutput USE_SNAPSHOT", self.position.slot);
        let start = self.wire.query(&create).await?.into_iter().nth(1).flatten().unwrap_or_default();
        let lsn = start.parse::<tokio_postgres::types::PgLsn>().map_err(|_| Malformed)?.into();
        self.wire.start(&self.shape.select(None)).await?;
        self.phase = Phase::Copying { lsn, copied_from, begun: false };
        Ok(())
    }

    async fn copy(&mut self) -> Result<Option<Batch>, Error> {
        let Phase::Copying { lsn, copied_from, begun } = &mut self.phase else { return Ok(None) };
        let starts_copy = !std::mem::replace(begun, true);
        let mut changes = Changes::default();
        while let Some(cells) = self.wire.row().await? {
            let ((key, row), bytes) = (self.shape.row(&cells), cells.iter().flatten().map(String::len).sum());
            changes.push(Change::Upsert { key: Some(key), row, unchanged: Vec::new(), place: None }, bytes);
            if changes.is_full() {
                return Ok(Some(Batch { starts_copy, changes: changes.into_vec(), ..Batch::default() }));
            }
        }
        let (lsn, copied_from) = (*lsn, std::mem::take(copied_from));
        self.wire.query("COMMIT").await?;
        // A table that was rewritten after the snapshot was taken looks empty in that snapshot, so the copy is redone.
        if self.is_reshaped().await? {
            return self.start_over("the table was altered or emptied").await;
        }
        (self.position.lsn, self.position.copied_from) = (Some(lsn), copied_from);
        self.follow(lsn).await?;
        Ok(Some(Batch { starts_copy, changes: changes.into_vec(), position: self.position.text(), ..Batch::default() }))
    }

    async fn follow(&mut self, lsn: u64) -> Result<(), Error> {
        let publication = escape_identifier(self.shape.publication_name()).replace('\'', "''");
        let options = format!("proto_version '1', publication_names '{publication}'");
        let (slot, from) = (&self.position.slot, tokio_postgres::types::PgLsn::from(lsn));
        self.wire.query(&format!("START_REPLICATION SLOT {slot} LOGICAL {from} ({options})")).await?;
        let (tick, heard) = (Instant::now(), Instant::now());
        let state =
            Following { names: HashMap::new(), transaction: None, read: lsn, stored: lsn, mark: None, tick, heard };
        self.phase = Phase::Following(state);
        Ok(())
    }

    async fn is_reshaped(&self) -> Result<bool, Error> {
        with_timeout(async {
            let shape = Shape::read(&self.client, &self.table).await?;
            let publication = Publication::named(&self.client, &shape, self.shape.publication_name()).await?;
            let shape = shape.through(publication);
            Ok(shape.fingerprint() != self.shape.fingerprint() || !setup::identity_steps(&shape).is_empty())
        })
        .await
    }

    async fn start_over(&mut self, why: &str) -> Result<Option<Batch>, Error> {
        let fresh = Wire::connect(&self.server, &self.login).await?;
        std::mem::replace(&mut self.wire, fresh).close().await;
        self.phase = Phase::Outdated(Some(why.into()));
        Ok(None)
    }

    async fn changes(&mut self) -> Result<Option<Batch>, Error> {
        if matches!(&self.phase, Phase::Following(state) if state.tick <= Instant::now()) {
            let mark = (now(), with_timeout(self.log_end()).await?);
            if self.is_reshaped().await? {
                return self.start_over("the table was altered or emptied").await;
            }
            self.tick(mark).await?;
        }
        let Phase::Following(state) = &mut self.phase else { return Ok(None) };
        let Some(rows) = state.gather(&mut self.wire, &self.shape).await? else {
            return self.start_over("the table was altered or emptied").await;
        };
        let changes = with_timeout(rows.complete(&self.shape, &self.client)).await?;
        let caught_up = state.mark.take_if(|(_, end)| state.read >= *end).map(|(time, _)| time);
        self.position.lsn = Some(state.read);
        Ok(Some(Batch { changes, position: self.position.text(), caught_up, ..Batch::default() }))
    }

    async fn tick(&mut self, mark: (Time, u64)) -> Result<(), Error> {
        let Phase::Following(state) = &mut self.phase else { return Ok(()) };
        state.tick = Instant::now() + TICK;
        // A log that is flushed up to a page's edge may end in half a record. A dummy commit flushes the rest.
        if state.mark.is_some_and(|(_, end)| end == mark.1) && mark.1.is_multiple_of(LOG_PAGE) {
            let _ = timeout(TICK, self.client.batch_execute("SELECT txid_current()")).await;
        }
        state.mark.get_or_insert(mark);
        self.wire.report(state.stored, true).await
    }
}

impl Following {
    /// Reads until a batch is due. `None` if the log no longer describes the table that was copied.
    async fn gather(&mut self, wire: &mut Wire, shape: &Shape) -> Result<Option<Rows>, Error> {
        let mut rows = Rows::default();
        let mut deadline = self.tick;
        while !rows.is_full() && self.mark.is_none_or(|(_, end)| self.read < end) {
            let Ok(bytes) = timeout_at(deadline, wire.copied()).await else { break };
            let bytes = bytes?;
            self.heard = Instant::now();
            match pgoutput::parse(&bytes)? {
                Message::Keepalive { read, wants_reply } => {
                    self.read = self.read.max(if self.transaction.is_none() { read } else { 0 });
                    if wants_reply {
                        wire.report(self.stored, false).await?;
                        // A server that is shutting down asks again and again, until all that it sent is stored.
                        deadline = if self.read > self.stored { self.heard } else { deadline };
                    }
                }
                Message::Begin { xid } => self.transaction = Some(xid),
                Message::Commit { end } => (self.transaction, self.read) = (None, self.read.max(end)),
                Message::Relation { table, columns } if shape.includes(table) => _ = self.names.insert(table, columns),
                Message::Truncate { tables } if tables.iter().any(|table| shape.includes(*table)) => return Ok(None),
                Message::Row { table, old, new } if shape.includes(table) => {
                    let tuples = Tuples { names: self.names.get(&table).ok_or(Malformed)?, old, new };
                    let xid = self.transaction.ok_or(Malformed)?;
                    if rows.changes.is_empty() {
                        deadline = self.heard + LINGER;
                    }
                    if rows.add(shape, &tuples, xid, bytes.len()).is_err() {
                        return Ok(None);
                    }
                }
                _ => {}
            }
            if self.heard >= deadline {
                break;
            }
        }
        if self.heard.elapsed() > SILENCE {
            return Err(Error::Outage("the server has stopped answering".into()));
        }
        Ok(Some(rows))
    }
}

async fn with_timeout<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    timeout(QUERY_TIMEOUT, work)
        .await
        .map_err(|_| Error::Outage("the server did not answer a query in a minute".into()))?
}

/// Turns an error of the server into `Setup` or `Outage`, by its SQLSTATE.
fn refusal(code: &str, message: &str) -> Error {
    match code {
        "53400" => Error::Setup(format!("{message}; raise max_replication_slots, or drop a slot that nothing reads")),
        "42501" if message.contains("row-level") => {
            Error::Setup(format!("{message}; replication ignores policies, so the role needs BYPASSRLS"))
        }
        "42501" | "28000" | "28P01" => Error::Setup(message.into()),
        _ => Error::Outage(message.into()),
    }
}

impl From<postgres::Error> for Error {
    fn from(error: postgres::Error) -> Self {
        match error {
            postgres::Error::Url(cause) => Error::Setup(cause),
            other => Error::Outage(other.to_string()),
        }
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        refusal(error.code().map_or("", |state| state.code()), &postgres::describe(&error))
    }
}
