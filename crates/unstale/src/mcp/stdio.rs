//! MCP over standard input and output, with one message or batch a line.
//!
//! Lines are read here, because the transport of `rmcp` takes no batches, and drops the calls that still run five
//! seconds after the input ends.

use std::collections::HashMap;
use std::io;
use std::pin::pin;
use std::sync::{Arc, Weak};

use futures_util::future::{BoxFuture, join_all, ready};
use futures_util::{FutureExt, TryStreamExt, stream};
use rmcp::RoleServer;
use rmcp::model::{JsonRpcMessage, RequestId};
use rmcp::service::serve_directly;
use rmcp::transport::OneshotTransport;
use serde_json::{Value, json};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::Server;
use super::message::{Message, Payload, Request, batch_reply};

/// The bytes of one line, which is also the limit of a body over HTTP.
const LONGEST_LINE: u64 = 1 << 20;
const CALLS_AT_ONCE: usize = 32;
/// More lines are read than can run, so that a cancellation gets past the calls that wait for their turn.
const UNANSWERED_LINES: usize = 4 * CALLS_AT_ONCE;

/// Serves until the input ends and every call is answered or cancelled.
pub async fn over_stdio(server: Server) -> io::Result<()> {
    let mut calls = Calls { server, permits: Arc::new(Semaphore::new(CALLS_AT_ONCE)), running: HashMap::new() };
    let payloads = stream::try_unfold(BufReader::new(tokio::io::stdin()), |mut input| async move {
        let payload = read_payload(&mut input).await?;
        io::Result::Ok(payload.map(|payload| (payload, input)))
    });
    let replies = payloads.map_ok(|payload| calls.start_all(payload).map(Ok));
    let mut replies = pin!(replies.try_buffer_unordered(UNANSWERED_LINES));
    let mut output = tokio::io::stdout();
    while let Some(reply) = replies.try_next().await? {
        if let Some(reply) = reply {
            output.write_all(format!("{reply}\n").as_bytes()).await?;
            output.flush().await?;
        }
    }
    Ok(())
}

/// Returns what the next line holds, or `None` at the end of the input.
async fn read_payload(input: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<Payload>> {
    let mut line = Vec::new();
    let mut is_too_long = false;
    loop {
        let length = input.take(LONGEST_LINE + 1).read_until(b'\n', &mut line).await?;
        if length as u64 <= LONGEST_LINE || line.ends_with(b"\n") {
            break;
        }
        is_too_long = true;
        line.clear();
    }
    Ok(if is_too_long {
        Some(Payload::Single(Message::invalid(&Value::Null, "the message is over the limit of 1 MiB".into())))
    } else if line.is_empty() {
        None
    } else if line.trim_ascii().is_empty() {
        Some(Payload::Single(Message::Ignored))
    } else {
        Some(Payload::parse(line.trim_ascii()))
    })
}

/// Gives the reply to write, or `None` if there is to be none.
type PendingReply = BoxFuture<'static, Option<Value>>;

/// The client's calls that have not ended.
struct Calls {
    server: Server,
    permits: Arc<Semaphore>,
    /// A call owns its token, so its entry here is dead once it has ended.
    running: HashMap<RequestId, Weak<CancellationToken>>,
}

impl Calls {
    fn start_all(&mut self, payload: Payload) -> PendingReply {
        match payload {
            Payload::Single(message) => self.start(message),
            Payload::Batch(messages) => {
                let replies: Vec<PendingReply> = messages.into_iter().map(|message| self.start(message)).collect();
                join_all(replies).map(batch_reply).boxed()
            }
        }
    }

    /// A request is registered before this returns, so the very next message can cancel it.
    fn start(&mut self, message: Message) -> PendingReply {
        match message {
            Message::Request(request) => {
                let token = Arc::new(CancellationToken::new());
                self.running.retain(|_, token| token.strong_count() > 0);
                self.running.insert(request.id.clone(), Arc::downgrade(&token));
                let reply = answer(self.server.clone(), *request, self.permits.clone());
                async move {
                    tokio::select! {
                        biased;
                        () = token.cancelled() => None,
                        reply = reply => reply,
                    }
                }
                .boxed()
            }
            Message::Cancellation(id) => {
                if let Some(token) = self.running.get(&id).and_then(Weak::upgrade) {
                    token.cancel();
                }
                ready(None).boxed()
            }
            Message::Ignored => ready(None).boxed(),
            Message::Invalid(error) => ready(Some(error)).boxed(),
        }
    }
}

/// Returns the reply of `rmcp` to one request. Dropping the future stops the call.
async fn answer(server: Server, request: Request, permits: Arc<Semaphore>) -> Option<Value> {
    let _permit = permits.acquire().await;
    let (transport, mut replies) = OneshotTransport::<RoleServer>::new(JsonRpcMessage::Request(request));
    let _service = serve_directly(server, transport, None);
    replies.recv().await.map(|reply| json!(reply))
}
