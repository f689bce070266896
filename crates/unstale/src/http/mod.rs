//! The HTTP API, the dashboard and the metrics. Routes check their input and call the index; `openapi.json` describes them.

mod answers;
mod check;
mod contents;
mod dashboard;
mod eval;
mod feeds;
mod guard;
mod inbound;
mod listener;
mod log;
mod mcp;
mod metrics;
mod params;
mod problem;
mod sources;

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{MethodRouter, delete, get, post};
use axum::{Router, middleware};
use tokio::net::TcpListener;
use unstale::{Event, Index};

use self::log::Log;
use self::metrics::Metrics;

const OPENAPI: &str = include_str!("openapi.json");
const LARGEST_BODY: usize = 1 << 20;
/// The limit for records and hooks. GitHub sends hooks of up to 25 MB.
const LARGEST_UPLOAD: usize = 32 << 20;

/// What the server may do, as its command line says.
#[derive(Clone, Copy)]
pub struct Options {
    /// Whether clients may add and remove sites.
    pub allows_add: bool,
    /// Whether it listens on loopback only.
    pub is_local: bool,
}

/// Answers requests until the future is dropped. The metrics count the index's events from this call on.
pub fn serve(listener: TcpListener, index: Index, options: Options) -> impl Future<Output = Infallible> {
    let log = Arc::new(Log::default());
    let metrics = Arc::new(Metrics::default());
    observe(&index, log.clone(), metrics.clone());

    let mut router = Router::new()
        .route("/", get(dashboard::asset))
        .route("/assets/{*path}", get(dashboard::asset))
        .route("/openapi.json", get(async || ([(CONTENT_TYPE, "application/json")], OPENAPI)));
    for (path, route) in api_routes() {
        router = router.route(path, route);
    }
    // A request passes these layers from the last to the first.
    let router = router
        .layer(axum::Extension(metrics))
        .layer(axum::Extension(options))
        .layer(DefaultBodyLimit::max(LARGEST_BODY))
        .layer(middleware::from_fn_with_state(index.clone(), guard::admit))
        .layer(middleware::map_response(problem::standardize))
        .layer(middleware::from_fn_with_state((index.clone(), log), log::errors))
        .with_state(index);
    listener::serve(listener, router, listener::Limits::default())
}

fn observe(index: &Index, log: Arc<Log>, metrics: Arc<Metrics>) {
    index.observe(move |event| {
        if let Event::Searched { elapsed } = event {
            log.searched(elapsed);
        }
        metrics.record(event);
    });
}

/// Returns the routes that `openapi.json` describes.
fn api_routes() -> Vec<(&'static str, MethodRouter<Index>)> {
    vec![
        ("/healthz", get(async || "ok\n")),
        ("/metrics", get(metrics::get)),
        ("/mcp", post(mcp::post)),
        ("/v1/search", get(answers::search)),
        ("/v1/ask", post(answers::ask)),
        ("/v1/check", post(check::post)),
        ("/v1/eval", post(eval::post)),
        ("/v1/status", get(contents::status)),
        ("/v1/overview", get(sources::overview)),
        ("/v1/activity", get(contents::activity)),
        ("/v1/history", get(contents::history)),
        ("/v1/pages", get(contents::pages)),
        ("/v1/show", get(contents::show)),
        ("/v1/versions", get(contents::versions)),
        ("/v1/diff", get(contents::diff)),
        ("/v1/explain", get(contents::explain)),
        ("/v1/changes", get(contents::changes)),
        ("/v1/changes.rss", get(feeds::rss)),
        ("/v1/changes.atom", get(feeds::atom)),
        ("/v1/changes.json", get(feeds::json_feed)),
        ("/v1/refresh", post(inbound::refresh)),
        ("/v1/embed", post(inbound::embed)),
        ("/v1/sources", post(sources::add)),
        ("/v1/sources/{name}", delete(sources::remove)),
        ("/v1/sources/{name}/accept-removals", post(inbound::accept_removals)),
        (
            "/v1/sources/{name}/records",
            delete(inbound::delete_record).post(inbound::records).layer(DefaultBodyLimit::max(LARGEST_UPLOAD)),
        ),
        ("/hooks/{source}", post(inbound::hook).layer(DefaultBodyLimit::max(LARGEST_UPLOAD))),
    ]
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_description_has_every_route_and_no_other() {
        let description: serde_json::Value = serde_json::from_str(OPENAPI).unwrap();
        let described: BTreeSet<&str> = description["paths"].as_object().unwrap().keys().map(String::as_str).collect();
        let routed: BTreeSet<&str> = api_routes().into_iter().map(|(path, _)| path).collect();
        assert_eq!(described, routed);
    }
}
