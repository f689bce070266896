//! MCP over streamable HTTP. There is no session, and each reply is one JSON body.
//!
//! A client cancels a call by closing its connection. A `notifications/cancelled` is ignored, because without a session
//! its request id may be another client's.

use std::sync::Arc;

use axum::Json;
use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{Request, State};
use axum::http::header::{ACCEPT, CONTENT_TYPE, HOST};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use futures_util::future::try_join_all;
use rmcp::model::ClientRequest;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::{Value, json};
use unstale::Index;

use super::log::Cause;
use super::problem::{ProblemDetails, Reply};
use crate::mcp::Server;
use crate::mcp::message::{self, Message, Payload, batch_reply};

/// The status of one message, and its JSON-RPC reply if it has one.
struct Answer {
    status: StatusCode,
    reply: Option<Value>,
}

pub async fn post(State(index): State<Index>, headers: HeaderMap, body: Bytes) -> Reply<Response> {
    let server = Server { index, allows_add: false };
    let Answer { status, reply } = match Payload::parse(&body) {
        Payload::Single(message) => answer(&server, &headers, message).await?,
        Payload::Batch(messages) => {
            let answers = try_join_all(messages.into_iter().map(|message| answer(&server, &headers, message))).await?;
            let replies = answers.into_iter().map(|answer| answer.reply).collect();
            Answer { status: StatusCode::OK, reply: batch_reply(replies) }
        }
    };
    let Some(reply) = reply else { return Ok(StatusCode::ACCEPTED.into_response()) };
    let mut response = (status, Json(&reply)).into_response();
    if let Some(cause) = reply["error"]["message"].as_str() {
        response.extensions_mut().insert(Cause(cause.into()));
    }
    Ok(response)
}

async fn answer(server: &Server, headers: &HeaderMap, message: Message) -> Reply<Answer> {
    match message {
        Message::Request(request) => call(server.clone(), headers.clone(), &request).await,
        Message::Cancellation(_) | Message::Ignored => Ok(Answer { status: StatusCode::ACCEPTED, reply: None }),
        Message::Invalid(error) => {
            let status = if error["id"].is_null() { StatusCode::BAD_REQUEST } else { StatusCode::OK };
            Ok(Answer { status, reply: Some(error) })
        }
    }
}

/// Returns the answer of `rmcp` to one request. It checks the protocol's headers against the body.
async fn call(server: Server, mut headers: HeaderMap, request: &message::Request) -> Reply<Answer> {
    // `rmcp` insists on these, and a plain POST need not send them. The guard has judged the real `Host` already.
    headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.insert(HOST, HeaderValue::from_static("localhost"));
    if matches!(request.request, ClientRequest::InitializeRequest(_)) {
        // No revision is agreed yet, so only the one in the body counts.
        headers.remove("mcp-protocol-version");
    }
    let mut post = Request::new(Body::from(json!(request).to_string()));
    *post.method_mut() = Method::POST;
    *post.headers_mut() = headers;

    let config = StreamableHttpServerConfig::default().with_legacy_session_mode(false).with_json_response(true);
    let sessions = Arc::new(NeverSessionManager::default());
    let response = StreamableHttpService::new(move || Ok(server.clone()), sessions, config).handle(post).await;

    let status = response.status();
    let body = to_bytes(Body::new(response.into_body()), usize::MAX).await.unwrap_or_default();
    match serde_json::from_slice(&body) {
        Ok(reply) => Ok(Answer { status, reply: Some(reply) }),
        Err(_) => Err(ProblemDetails::new(status, String::from_utf8_lossy(&body))),
    }
}
