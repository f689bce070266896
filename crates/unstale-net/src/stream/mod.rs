//! Follows a PostgreSQL table or a Kafka topic, as batches of changed rows.
//!
//! The caller stores a batch and its position in one transaction, and then calls [`Stream::stored`]. Opened again at the
//! last stored position, a stream may repeat changes but never skips one.

mod changes;
pub mod kafka;
pub mod postgres;
mod reader;

use serde_json::{Map, Value};
use tokio::io::{AsyncRead, AsyncWrite};
use unstale_core::Time;

pub type Row = Map<String, Value>;

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    Upsert {
        /// A row's primary key or a message's key. A message may have none.
        key: Option<String>,
        row: Row,
        /// Columns that `row` lacks because they did not change.
        unchanged: Vec<String>,
        /// For a message, its partition and offset.
        place: Option<String>,
    },
    Delete {
        key: String,
    },
    /// A topic's message, from which the caller picks the record's id. It comes only after
    /// [`Stream::keep_every_message`].
    Event(Box<kafka::message::Event>),
    /// A message that cannot be read.
    Bad {
        place: String,
        cause: String,
    },
}

#[derive(Debug, Default)]
pub struct Batch {
    /// A full copy of the table starts with this batch, and ends with the next batch that has a `position`. Any row
    /// that the copy lacks has been deleted.
    pub starts_copy: bool,
    /// The changes in order, with only the last for each key unless [`Stream::keep_every_message`] was called.
    pub changes: Vec<Change>,
    /// Where to resume once this batch is stored. `None` within a copy.
    pub position: Option<String>,
    /// Whatever was committed before this time, by our clock, has now been delivered.
    pub caught_up: Option<Time>,
    /// Something that the user should hear of once.
    pub notice: Option<String>,
}

/// Why a stream failed. No message holds a password.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A failure that may end by itself, so a retry may succeed.
    #[error("{0}")]
    Outage(String),
    /// Someone has to act, and the text says how.
    #[error("{0}")]
    Setup(String),
    /// Messages were dropped before we read them. Only opening the stream `afresh` gets past it.
    #[error("{0}")]
    Expired(String),
}

/// The table or topic to follow, and who follows it. It is not `Debug`, because the URL may hold a password.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub url: &'a str,
    pub table: Option<&'a str>,
    /// The user's own publication of the table.
    pub publication: Option<&'a str>,
    /// The source's name.
    pub name: &'a str,
    /// Tells this index from others that follow the same table.
    pub owner: &'a str,
}

pub enum Stream {
    Table(Box<postgres::Table>),
    Topic(Box<kafka::Topic>),
}

impl Stream {
    /// Resumes at `position`, or reads all there is if it is `None` or `afresh` is set.
    pub async fn open(origin: Origin<'_>, position: Option<&str>, afresh: bool) -> Result<Stream, Error> {
        Ok(if origin.url.starts_with(kafka::SCHEME) {
            Stream::Topic(Box::new(kafka::Topic::open(origin.url, position.filter(|_| !afresh)).await?))
        } else {
            Stream::Table(Box::new(postgres::Table::open(origin, position, afresh).await?))
        })
    }

    /// Stops a message from replacing an earlier one with the same key. It is for topics whose keys only choose a
    /// partition.
    pub fn keep_every_message(&mut self) {
        if let Stream::Topic(topic) = self {
            topic.keeps_all = true;
        }
    }

    /// Returns as soon as there are changes, and about once a second when there are none. After an error or a cancelled
    /// call, open the stream again.
    pub async fn next(&mut self) -> Result<Batch, Error> {
        match self {
            Stream::Table(table) => table.next().await,
            Stream::Topic(topic) => topic.next().await,
        }
    }

    /// Says that every batch so far is durable, so the server may forget it.
    pub async fn stored(&mut self) -> Result<(), Error> {
        match self {
            Stream::Table(table) => table.stored().await,
            Stream::Topic(_) => Ok(()),
        }
    }

    pub async fn close(self) {
        if let Stream::Table(table) = self {
            table.close().await;
        }
    }
}

trait Socket: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Socket for T {}

/// Joins the columns of a key into one string. Commas are escaped, so different keys never give the same string.
fn join_key<T: AsRef<str>>(parts: &[T]) -> String {
    match parts {
        [only] => only.as_ref().into(),
        _ => parts.iter().map(|it| it.as_ref().replace('%', "%25").replace(',', "%2C")).collect::<Vec<_>>().join(","),
    }
}

/// A decimal as a JSON number if that keeps every digit, and otherwise as text.
fn decimal(text: &str) -> Value {
    let fractional = text.contains('.');
    let digits = if fractional { text.trim_end_matches('0') } else { text }.trim_start_matches(['-', '0', '.']);
    let exact = digits.bytes().filter(u8::is_ascii_digit).count() <= f64::DIGITS as usize;
    let float = || text.parse().ok().filter(|_| exact).and_then(serde_json::Number::from_f64).map(Value::Number);
    text.parse::<i64>().ok().map(Value::from).or_else(float).unwrap_or_else(|| text.into())
}

fn now() -> Time {
    jiff::Timestamp::now().into()
}
