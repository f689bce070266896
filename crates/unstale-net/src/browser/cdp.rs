//! The DevTools protocol over a pair of pipes: JSON messages, each ended by a NUL.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::{mpsc, oneshot};

use crate::fetch::MAX_BODY;

/// The longest message from the browser. It may hold a whole document, and JSON spends up to six bytes on a character.
const MAX_MESSAGE: u64 = 6 * MAX_BODY as u64;
/// The most unread events that are queued for a tab. Further events are dropped, and the page then times out.
const EVENT_BACKLOG: usize = 4096;
/// How long the browser may take to show that it is alive. Its main process runs no page's script, so only a frozen one
/// takes this long.
const TIMEOUT: Duration = Duration::from_secs(20);
pub const GONE: &str = "the browser crashed";

pub struct Connection {
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// `None` once closed. Unbounded so that `Drop` can send; what is queued is bounded by the tabs' own limits.
    outbox: Option<mpsc::UnboundedSender<Vec<u8>>>,
    last_id: u64,
    waiting: HashMap<u64, oneshot::Sender<Value>>,
    sessions: HashMap<String, mpsc::Sender<Value>>,
}

impl Connection {
    pub fn open(mut input: ChildStdin, output: ChildStdout) -> Arc<Self> {
        let (outbox, mut queue) = mpsc::unbounded_channel::<Vec<u8>>();
        let connection = Arc::new(Self { state: Mutex::new(State { outbox: Some(outbox), ..State::default() }) });
        tokio::spawn(async move {
            while let Some(message) = queue.recv().await
                && input.write_all(&message).await.is_ok()
            {}
        });
        tokio::spawn(Self::listen(Arc::downgrade(&connection), BufReader::with_capacity(1 << 16, output)));
        connection
    }

    async fn listen(connection: Weak<Self>, mut output: BufReader<ChildStdout>) {
        loop {
            let mut bytes = Vec::new();
            let whole =
                (&mut output).take(MAX_MESSAGE).read_until(0, &mut bytes).await.is_ok() && bytes.pop() == Some(0);
            let Some(connection) = connection.upgrade() else { return };
            if !whole {
                return connection.close();
            }
            let Ok(message) = serde_json::from_slice::<Value>(&bytes) else { continue };
            let mut state = connection.state();
            if let Some(caller) = message["id"].as_u64().and_then(|id| state.waiting.remove(&id)) {
                let _ = caller.send(message);
            } else if let Some(tab) = message["sessionId"].as_str().and_then(|id| state.sessions.get(id)) {
                let _ = tab.try_send(message);
            }
        }
    }

    /// Sends a command, to a tab or to the browser itself, at once. The reply need not be awaited.
    pub fn call(
        &self,
        session: Option<&str>,
        method: &str,
        params: Value,
    ) -> impl Future<Output = Result<Value, String>> + use<> {
        let reply = self.send(session, method, params);
        async move {
            let mut message = reply.await.map_err(|_| GONE)?;
            match message["error"]["message"].as_str() {
                Some(error) => Err(error.to_string()),
                None => Ok(message["result"].take()),
            }
        }
    }

    pub fn send(&self, session: Option<&str>, method: &str, params: Value) -> oneshot::Receiver<Value> {
        let (caller, reply) = oneshot::channel();
        let mut state = self.state();
        state.last_id += 1;
        let id = state.last_id;
        let mut message = json!({ "id": id, "method": method });
        message["params"] = params;
        if let Some(session) = session {
            message["sessionId"] = session.into();
        }
        let mut bytes = message.to_string().into_bytes();
        bytes.push(0);
        if state.outbox.as_ref().is_some_and(|outbox| outbox.send(bytes).is_ok()) {
            state.waiting.retain(|_, caller| !caller.is_closed());
            state.waiting.insert(id, caller);
        }
        reply
    }

    /// The events of one tab, until the receiver is dropped.
    pub fn events(&self, session: &str) -> mpsc::Receiver<Value> {
        let (sender, receiver) = mpsc::channel(EVENT_BACKLOG);
        let mut state = self.state();
        state.sessions.retain(|_, tab| !tab.is_closed());
        if state.outbox.is_some() {
            state.sessions.insert(session.into(), sender);
        }
        receiver
    }

    /// Whether the browser is alive. The connection to one that is frozen is closed.
    pub async fn answers(&self) -> bool {
        let reply = tokio::time::timeout(TIMEOUT, self.call(None, "Browser.getVersion", json!({}))).await;
        if reply.is_err() {
            self.close();
        }
        !self.is_closed()
    }

    /// Fails every open call, and closes the pipe, upon which the browser exits.
    pub fn close(&self) {
        *self.state() = State::default();
    }

    pub fn is_closed(&self) -> bool {
        self.state().outbox.is_none()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
