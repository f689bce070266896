//! Reads JSON-RPC messages for `rmcp`, over either transport.
//!
//! It takes two things that `rmcp` would refuse: batches, which revision 2025-03-26 has, and requests that leave out
//! what this server does not need, as a script with `curl` does.

use rmcp::ErrorData;
use rmcp::model::{ClientRequest, JsonRpcRequest, ProtocolVersion, RequestId};
use serde::Deserialize;
use serde_json::{Value, json};

/// The most messages in a batch. They all run at once.
const LARGEST_BATCH: usize = 32;

pub type Request = JsonRpcRequest<ClientRequest>;

/// One line of standard input, or the body of one POST.
pub enum Payload {
    Single(Message),
    Batch(Vec<Message>),
}

pub enum Message {
    Request(Box<Request>),
    /// The client no longer wants the answer to this request.
    Cancellation(RequestId),
    /// A response, or a notification that changes nothing here.
    Ignored,
    /// A message that cannot be read. This holds the error to reply with.
    Invalid(Value),
}

impl Payload {
    pub fn parse(text: &[u8]) -> Self {
        match serde_json::from_slice(text) {
            Err(error) => {
                let error = ErrorData::parse_error(error.to_string(), None);
                Self::Single(Message::Invalid(error_reply(&Value::Null, &error)))
            }
            Ok(Value::Array(batch)) if (1..=LARGEST_BATCH).contains(&batch.len()) => {
                Self::Batch(batch.into_iter().map(Message::read).collect())
            }
            Ok(Value::Array(_)) => {
                Self::Single(Message::invalid(&Value::Null, format!("a batch holds 1 to {LARGEST_BATCH} messages")))
            }
            Ok(message) => Self::Single(Message::read(message)),
        }
    }
}

impl Message {
    pub fn invalid(id: &Value, cause: String) -> Self {
        Self::Invalid(error_reply(id, &ErrorData::invalid_request(cause, None)))
    }

    fn read(message: Value) -> Self {
        let Some(method) = message["method"].as_str() else {
            if message.get("result").is_some() || message.get("error").is_some() {
                return Self::Ignored;
            }
            return Self::invalid(&message["id"], "a request needs a `method`".into());
        };
        let params = &message["params"];
        let Some(id) = message.get("id") else {
            return match RequestId::deserialize(&params["requestId"]) {
                Ok(id) if method == "notifications/cancelled" => Self::Cancellation(id),
                _ => Self::Ignored,
            };
        };
        let request = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": complete(method, params) });
        match serde_json::from_value(request) {
            Ok(request) => Self::Request(Box::new(request)),
            Err(error) => Self::invalid(id, format!("the request cannot be read: {error}")),
        }
    }
}

/// Returns a request's parameters in the strict form that `rmcp` reads.
fn complete(method: &str, params: &Value) -> Value {
    if method == "initialize" {
        // Only the revision matters, since the server never asks anything of a client.
        let newest = ProtocolVersion::LATEST_WITH_INITIALIZE;
        let revision = params["protocolVersion"].as_str().unwrap_or(newest.as_str());
        return json!({ "protocolVersion": revision, "capabilities": {}, "clientInfo": { "name": "", "version": "" } });
    }
    let mut params = params.as_object().cloned().unwrap_or_default();
    params.retain(|_, value| !value.is_null());
    params.into()
}

pub fn error_reply(id: &Value, error: &ErrorData) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": error })
}

/// Returns the reply to a batch, or `None` if none of its messages has one.
pub fn batch_reply(replies: Vec<Option<Value>>) -> Option<Value> {
    let replies: Vec<Value> = replies.into_iter().flatten().collect();
    if replies.is_empty() { None } else { Some(replies.into()) }
}
