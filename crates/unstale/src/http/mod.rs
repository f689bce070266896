//! The HTTP API, the dashboard and the metrics. Routes check their input and call the engine; `openapi.json` describes them.

mod answers;
mod dashboard;
mod feeds;
mod guard;
mod inbound;
mod ledger;
mod listener;
mod metrics;
mod params;
mod problem;

use std::io;

use axum::extract::DefaultBodyLimit;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{get, post};
use axum::{Router, middleware};
use tokio::net::TcpListener;
use unstale_engine::Daemon;

const LARGEST_BODY: usize = 1 << 20;
/// GitHub sends up to 25 MB.
const LARGEST_DELIVERY: usize = 32 << 20;

pub async fn serve(listener: TcpListener, daemon: Daemon) -> io::Result<()> {
    let deliveries = Router::new()
        .route("/v1/sources/{name}/records", post(inbound::records))
        .route("/hooks/{source}", post(inbound::hook))
        .layer(DefaultBodyLimit::max(LARGEST_DELIVERY));
    let routes = Router::new()
        .route("/", get(dashboard::asset))
        .route("/assets/{name}", get(dashboard::asset))
        .route("/healthz", get(async || "ok\n"))
        .route("/metrics", get(metrics::metrics))
        .route("/openapi.json", get(async || ([(CONTENT_TYPE, "application/json")], include_str!("openapi.json"))))
        .route("/mcp", post(answers::mcp))
        .route("/v1/search", get(answers::search))
        .route("/v1/ask", post(answers::ask))
        .route("/v1/status", get(ledger::status))
        .route("/v1/history", get(ledger::history))
        .route("/v1/pages", get(ledger::pages))
        .route("/v1/show", get(ledger::show))
        .route("/v1/explain", get(ledger::explain))
        .route("/v1/changes", get(ledger::changes))
        .route("/v1/changes.rss", get(feeds::rss))
        .route("/v1/changes.atom", get(feeds::atom))
        .route("/v1/changes.json", get(feeds::json_feed))
        .route("/v1/refresh", post(inbound::refresh))
        .route("/v1/sources/{name}/accept-removals", post(inbound::accept_removals))
        .layer(DefaultBodyLimit::max(LARGEST_BODY))
        .merge(deliveries)
        .layer(middleware::from_fn_with_state(daemon.clone(), guard::admit))
        .layer(middleware::map_response(problem::dress))
        .with_state(daemon);
    match listener::serve(listener, routes, listener::Limits::default()).await {}
}
