//! One connection, used from one thread at a time. A statement whose answer is not needed is queued, and is sent with
//! the next one whose answer is.

use std::collections::HashMap;
use std::pin::pin;

use futures_util::future::maybe_done;
use futures_util::{FutureExt, TryStreamExt};
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::{Client, Row, Statement};
use unstale_postgres::Server;

use super::wire::{self, Parameter};
use crate::driver::Value;
use crate::{Error, Result};

/// The settings of each session. The planner is forced to use indexes and the written join order, which the statements
/// are designed for, since a plan made for a small table stays in use after the table grows. The keepalives let the
/// server notice a vanished client within a minute.
const SETTINGS: &str = "SELECT set_config('search_path', 'unstale, ' || current_setting('search_path'), false);
    SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off; SET join_collapse_limit = 1;
    SET jit = off; SET max_parallel_workers_per_gather = 0; SET client_min_messages = warning;
    SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3";
const MOST_STATEMENTS: usize = 512;
/// Bounds the memory of statements not yet sent.
const MOST_WAITING_BYTES: usize = 1 << 20;
const ROWS_AT_ONCE: usize = 256;

pub struct Session {
    client: Client,
    statements: HashMap<String, Statement>,
    waiting: Vec<(Statement, Vec<Parameter>)>,
    waiting_bytes: usize,
    /// The statements that are kept until the transaction commits.
    last: Vec<(Statement, Vec<Parameter>)>,
    id: i64,
    commits: i64,
    driver: Driver,
}

/// The connection's own Tokio runtime. With it, a statement needs no switch of threads, and the connection can outlive
/// the caller's runtime.
struct Driver(Option<Runtime>);

impl Driver {
    fn wait<T>(&self, work: impl Future<Output = T>) -> T {
        self.0.as_ref().expect("taken only when dropped").block_on(work)
    }
}

impl Drop for Driver {
    /// Shuts the runtime down in the background, since dropping a runtime in async code panics.
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Session {
    /// Connects, and makes sure that no connection pooler shares the session, before anything is set or locked in it.
    pub fn connect_first(server: &Server) -> Result<Self> {
        Self::open(async {
            let client = server.connect().await?;
            server.require_own_session(&client).await?;
            Ok(client)
        })
    }

    pub fn connect(server: &Server) -> Result<Self> {
        Self::open(server.connect())
    }

    fn open(connecting: impl Future<Output = std::result::Result<Client, unstale_postgres::Error>>) -> Result<Self> {
        let driver = Driver(Some(Builder::new_current_thread().enable_all().build()?));
        let client = driver.wait(connecting).map_err(|error| match error {
            unstale_postgres::Error::Url(cause) => Error::Address(cause),
            unstale_postgres::Error::Connect { may_pass: true, .. } => Error::Unreachable(error.to_string()),
            _ => Error::Failed(format!("{error}\nCheck `url` in [store], and that the database exists")),
        })?;
        driver.wait(client.batch_execute(SETTINGS))?;
        let (statements, waiting, last) = Default::default();
        Ok(Self { client, statements, waiting, waiting_bytes: 0, last, id: fastrand::i64(..), commits: 0, driver })
    }

    /// Returns the session's id and a new serial number, which together identify the coming commit.
    pub fn next_commit(&mut self) -> (i64, i64) {
        self.commits += 1;
        (self.id, self.commits)
    }

    pub fn script(&mut self, sql: &str) -> Result<()> {
        self.flush()?;
        Ok(self.driver.wait(self.client.batch_execute(sql))?)
    }

    pub fn send(&mut self, sql: &str, values: &[Value]) -> Result<()> {
        self.queue(sql, values)?;
        if self.waiting_bytes > MOST_WAITING_BYTES { self.flush().map(drop) } else { Ok(()) }
    }

    pub fn execute(&mut self, sql: &str, values: &[Value]) -> Result<usize> {
        self.queue(sql, values)?;
        Ok(self.flush()?.pop().map_or(0, |(changed, _)| changed))
    }

    pub fn execute_for(&mut self, sql: &str, lists: &[Vec<Value>]) -> Result<Vec<usize>> {
        Ok(self.run_for(sql, lists)?.into_iter().map(|(changed, _)| changed).collect())
    }

    /// Keeps a statement until [`Self::send_kept`].
    pub fn keep(&mut self, sql: &str, values: &[Value]) -> Result<()> {
        let statement = self.statement(sql, values)?;
        self.last.push((statement, values.iter().map(Parameter::of).collect()));
        Ok(())
    }

    pub fn has_kept(&self) -> bool {
        !self.last.is_empty()
    }

    pub fn send_kept(&mut self) {
        self.waiting.append(&mut self.last);
    }

    pub fn queries(&mut self, sql: &str, lists: &[Vec<Value>]) -> Result<Vec<Vec<Row>>> {
        Ok(self.run_for(sql, lists)?.into_iter().map(|(_, rows)| rows).collect())
    }

    fn run_for(&mut self, sql: &str, lists: &[Vec<Value>]) -> Result<Vec<(usize, Vec<Row>)>> {
        if lists.is_empty() {
            return Ok(Vec::new());
        }
        let before = self.waiting.len();
        lists.iter().try_for_each(|values| self.queue(sql, values))?;
        Ok(self.flush()?.split_off(before))
    }

    pub fn stream(&mut self, sql: &str, values: &[Value], mut each: impl FnMut(&Row) -> Result<()>) -> Result<()> {
        self.flush()?;
        let statement = self.statement(sql, values)?;
        let rows = self.driver.wait(self.client.query_raw(&statement, values.iter().map(Parameter::of)))?;
        let mut batches = pin!(rows.try_chunks(ROWS_AT_ONCE));
        while let Some(batch) = self.driver.wait(batches.try_next()).map_err(|error| error.1)? {
            batch.iter().try_for_each(&mut each)?;
        }
        Ok(())
    }

    fn queue(&mut self, sql: &str, values: &[Value]) -> Result<()> {
        let statement = self.statement(sql, values)?;
        let parameters: Vec<Parameter> = values.iter().map(Parameter::of).collect();
        self.waiting_bytes += size_of::<Statement>() + parameters.iter().map(Parameter::weight).sum::<usize>();
        self.waiting.push((statement, parameters));
        Ok(())
    }

    /// Sends all queued statements. Returns each one's count of changed rows and its result rows, or the first error.
    fn flush(&mut self) -> Result<Vec<(usize, Vec<Row>)>> {
        let (client, waiting) = (&self.client, std::mem::take(&mut self.waiting));
        self.waiting_bytes = 0;
        self.driver.wait(async {
            let mut sent = Vec::with_capacity(waiting.len());
            for (statement, parameters) in &waiting {
                // A statement is sent when its future is first polled, so polling each once here pipelines them in
                // order.
                let mut answer = Box::pin(maybe_done(client.query_raw(statement, parameters)));
                answer.as_mut().now_or_never();
                sent.push(answer);
            }
            let mut answers = Vec::with_capacity(sent.len());
            for mut answer in sent {
                answer.as_mut().await;
                let mut stream = pin!(answer.as_mut().take_output().expect("it was awaited")?);
                let rows = stream.as_mut().try_collect().await?;
                answers.push((stream.rows_affected().unwrap_or(0) as usize, rows));
            }
            Ok(answers)
        })
    }

    fn statement(&mut self, sql: &str, values: &[Value]) -> Result<Statement> {
        let key: String = values.iter().map(wire::letter).chain([' ']).chain(sql.chars()).collect();
        if let Some(statement) = self.statements.get(&key) {
            return Ok(statement.clone());
        }
        let types: Vec<_> = values.iter().map(wire::type_of).collect();
        let statement = self.driver.wait(self.client.prepare_typed(&wire::respelled(sql, values), &types))?;
        if self.statements.len() >= MOST_STATEMENTS {
            self.statements.clear();
        }
        self.statements.insert(key, statement.clone());
        Ok(statement)
    }
}
