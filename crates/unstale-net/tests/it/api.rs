//! A scripted API on loopback, which keeps every request.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use serde_json::Value;

#[derive(Clone)]
pub struct Asked {
    /// From 0.
    pub number: usize,
    pub target: String,
    pub headers: HeaderMap,
    pub json: Value,
}

pub struct Api {
    pub origin: String,
    log: Arc<Mutex<Vec<Asked>>>,
}

impl Api {
    pub async fn start(answer: impl Fn(&Asked) -> Response + Clone + Send + Sync + 'static) -> Self {
        let log = Arc::new(Mutex::new(Vec::new()));
        let kept = log.clone();
        let handler = move |uri: Uri, headers: HeaderMap, body: Bytes| async move {
            let mut log = kept.lock().unwrap();
            let json = serde_json::from_slice(&body).unwrap_or_default();
            let asked = Asked { number: log.len(), target: uri.to_string(), headers, json };
            log.push(asked.clone());
            answer(&asked)
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handler)).into_future());
        Self { origin, log }
    }

    pub fn log(&self) -> Vec<Asked> {
        self.log.lock().unwrap().clone()
    }
}

pub fn reply(status: u16, body: impl ToString) -> Response {
    with_header(status, ("content-type", "application/json"), body)
}

pub fn with_header(status: u16, (name, value): (&str, &str), body: impl ToString) -> Response {
    Response::builder().status(status).header(name, value).body(body.to_string().into()).unwrap()
}

pub fn config(text: &str) -> unstale_core::config::Config {
    let environment = |name: &str| (name == "KEY").then(|| KEY.into());
    unstale_core::config::Config::parse(text, ".".as_ref(), &environment).unwrap()
}

/// The value of `${KEY}`.
pub const KEY: &str = "sk-0123456789abcdef";
