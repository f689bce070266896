//! `status` in Prometheus's text format. Every figure comes from the store, so any worker reports the same.

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use unstale_core::Time;
use unstale_engine::{Daemon, SourceStatus, Status};

use super::problem::Reply;

type Measure = fn(&SourceStatus) -> Option<f64>;

/// A name that ends in `_total` is a counter.
#[rustfmt::skip]
const BY_SOURCE: [(&str, &str, Measure); 15] = [
    ("pages", "Pages with text.", |it| Some(it.pages as f64)),
    ("pages_overdue", "Pages not confirmed within max_age.", |it| Some(it.stale as f64)),
    ("pages_failing", "Pages whose last check failed.", |it| Some(it.failing as f64)),
    ("pages_held", "Pages whose removal awaits consent.", |it| Some(it.held as f64)),
    ("pages_withheld", "Pages hidden for being past withhold_after.", |it| Some(it.withheld as f64)),
    ("source_ok", "1 if the source has been read, and no page is overdue or held.", |it| Some(f64::from(it.ok))),
    ("source_health", "0 if the source is ok, 1 if degraded, 2 if broken.", |it| Some(f64::from(it.health as u8))),
    ("freshness_ratio", "Estimated share of pages that match the live site.", |it| Some(it.freshness)),
    ("max_age_seconds", "The source's promise.", |it| Some(it.max_age_seconds)),
    ("last_success_timestamp_seconds", "The last check that succeeded; 0 before the first.", |it| Some(seconds(it.last_scanned))),
    ("last_change_timestamp_seconds", "The last change that was found.", |it| Some(seconds(it.last_changed))),
    ("checks_total", "Checks of pages and records.", |it| Some(it.checks as f64)),
    ("embeddings_saved", "Estimated chunks that checks found and that needed no new vector.", |it| Some(it.embeddings_saved as f64)),
    ("stream_lag_seconds", "Time since the stream was last caught up.", |it| it.stream.as_ref()?.lag_seconds),
    ("stream_held_back_bytes", "Log that the replication slot keeps.", |it| Some(it.stream.as_ref()?.held_back_bytes? as f64)),
];

fn seconds(time: Option<Time>) -> f64 {
    time.unwrap_or_default().0 as f64 / 1000.0
}

pub async fn metrics(State(daemon): State<Daemon>) -> Reply<impl IntoResponse> {
    let Status { health, sources, sinks, notify, chunks_pending, .. } = daemon.engine().status().await?;
    let mut text = String::new();
    let mut family = |name: &str, help: &str, label: &str, samples: &mut dyn Iterator<Item = (String, f64)>| {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        text += &format!("# HELP unstale_{name} {help}\n# TYPE unstale_{name} {kind}\n");
        for (value, figure) in samples {
            let value = value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
            let labels = if label.is_empty() { String::new() } else { format!("{{{label}=\"{value}\"}}") };
            text += &format!("unstale_{name}{labels} {figure}\n");
        }
    };
    for (name, help, measure) in BY_SOURCE {
        family(
            name,
            help,
            "source",
            &mut sources.iter().filter_map(|source| Some((source.name.clone(), measure(source)?))),
        );
    }
    let overall = (String::new(), f64::from(health as u8));
    family(
        "health",
        "0 if all is ok, 1 if something is failing, 2 if a promise is broken.",
        "",
        &mut [overall].into_iter(),
    );
    family(
        "chunks_pending",
        "Chunks that lack a vector.",
        "",
        &mut [(String::new(), chunks_pending as f64)].into_iter(),
    );
    family(
        "sink_pending_pages",
        "Pages that a sink is behind.",
        "sink",
        &mut sinks.iter().map(|it| (it.name.clone(), it.pending as f64)),
    );
    family(
        "sink_up",
        "0 if the last delivery failed.",
        "sink",
        &mut sinks.iter().map(|it| (it.name.clone(), f64::from(it.error.is_none()))),
    );
    // Two receivers may share an origin.
    let mut receivers = notify.iter().zip(1..).map(|(it, place)| (format!("{place}: {}", it.name), it.pending as f64));
    family("notify_pending_events", "Events that a receiver is behind.", "receiver", &mut receivers);
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}
