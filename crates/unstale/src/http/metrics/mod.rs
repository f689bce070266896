//! `/metrics`, in Prometheus's text format.
//!
//! What this process has done is counted here, from the index's events. The state of the index is in `status`.

mod status;

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use unstale::{Event, Index};

use self::status::StatusCollector;
use super::problem::{ProblemDetails, Reply};

/// The upper bounds of the histograms' buckets, in seconds. They reach from a keyword search to a request's timeout.
const BUCKETS: [f64; 14] = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0];

pub struct Metrics {
    requests: Family<[(&'static str, String); 2], Counter>,
    fetch_time: Histogram,
    embedding_time: Histogram,
    search_time: Histogram,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            requests: Family::default(),
            fetch_time: Histogram::new(BUCKETS),
            embedding_time: Histogram::new(BUCKETS),
            search_time: Histogram::new(BUCKETS),
        }
    }
}

impl Metrics {
    pub fn record(&self, event: Event) {
        match event {
            Event::Requested { source, outcome, elapsed } => {
                self.requests_of(source, outcome).inc();
                self.fetch_time.observe(elapsed.as_secs_f64());
            }
            Event::Embedded { elapsed } => self.embedding_time.observe(elapsed.as_secs_f64()),
            Event::Searched { elapsed } => self.search_time.observe(elapsed.as_secs_f64()),
            _ => {}
        }
    }

    /// Returns the counter, which starts at 0 if it is new.
    fn requests_of(&self, source: &str, outcome: &str) -> Counter {
        self.requests.get_or_create_owned(&[("source", source.into()), ("outcome", outcome.into())])
    }

    fn registry(&self) -> Registry {
        let mut registry = Registry::with_prefix("unstale");
        registry.register("requests", "Requests that this process made to sources", self.requests.clone());
        registry.register("fetch_duration_seconds", "Time of a request to a source", self.fetch_time.clone());
        registry.register("embedding_duration_seconds", "Time of a call that embeds", self.embedding_time.clone());
        registry.register("search_duration_seconds", "Time of a search", self.search_time.clone());
        registry
    }
}

pub async fn get(State(index): State<Index>, Extension(metrics): Extension<Arc<Metrics>>) -> Reply<impl IntoResponse> {
    let status = index.status().await?;
    // A source that has made no request yet has a rate of 0, rather than no series.
    for source in &status.sources {
        metrics.requests_of(&source.name, "2xx");
    }
    let mut registry = metrics.registry();
    registry.register_collector(Box::new(StatusCollector(status)));
    let mut text = String::new();
    prometheus_text::encode(&mut text, &registry)
        .map_err(|error| ProblemDetails::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    Ok(([(CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], text))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn each_event_is_counted_in_its_own_metric() {
        let metrics = Metrics::default();
        let elapsed = Duration::from_millis(200);
        for outcome in ["2xx", "429", "429"] {
            metrics.record(Event::Requested { source: "a \"b\"\\", outcome, elapsed });
        }
        metrics.record(Event::Embedded { elapsed: elapsed * 10 });
        metrics.record(Event::Searched { elapsed });
        let mut text = String::new();
        prometheus_text::encode(&mut text, &metrics.registry()).unwrap();
        for line in [
            "# TYPE unstale_requests_total counter",
            r#"unstale_requests_total{source="a \"b\"\\",outcome="429"} 2"#,
            r#"unstale_fetch_duration_seconds_bucket{le="0.1"} 0"#,
            r#"unstale_fetch_duration_seconds_bucket{le="0.25"} 3"#,
            r#"unstale_embedding_duration_seconds_bucket{le="0.25"} 0"#,
            "unstale_embedding_duration_seconds_count 1",
            "unstale_search_duration_seconds_sum 0.2",
        ] {
            assert!(text.lines().any(|written| written == line), "{line}\n{text}");
        }
    }
}
