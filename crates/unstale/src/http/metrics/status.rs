//! The index's status as metrics. Every figure comes from the store, so any worker reports the same.

use std::fmt;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;
use unstale::{Health, SourceStatus, Status, Time};

/// Returns a source's figure, or `None` if that kind of source has none.
type Measure = fn(&SourceStatus) -> Option<f64>;

/// The name, help and measure of each gauge that has the label `source`.
#[rustfmt::skip]
const SOURCE_GAUGES: [(&str, &str, Measure); 14] = [
    ("pages", "Pages with text.", |source| Some(source.pages as f64)),
    ("pages_overdue", "Pages not confirmed within max_age.", |source| Some(source.stale as f64)),
    ("pages_failing", "Pages whose last check failed.", |source| Some(source.failing as f64)),
    ("pages_held", "Pages whose removal awaits consent.", |source| Some(source.held as f64)),
    ("pages_withheld", "Pages hidden for being past withhold_after.", |source| Some(source.withheld as f64)),
    ("source_ok", "1 if the source has been read, and no page is overdue or held.", |source| Some(source.ok.into())),
    ("source_health", "0 if the source is ok, 1 if degraded, 2 if broken.", |source| Some(severity(source.health))),
    ("freshness_ratio", "Estimated share of pages that match the live site.", |source| Some(source.freshness)),
    ("max_age_seconds", "The source's promise.", |source| Some(source.max_age_seconds)),
    ("last_success_timestamp_seconds", "The last check that succeeded; 0 before the first.", |source| Some(seconds(source.last_scanned))),
    ("last_change_timestamp_seconds", "The last change that was found.", |source| Some(seconds(source.last_changed))),
    ("embeddings_saved", "Estimated chunks that checks found and that needed no new vector.", |source| Some(source.embeddings_saved as f64)),
    ("stream_lag_seconds", "Time since the stream was last caught up.", |source| source.stream.as_ref()?.lag_seconds),
    ("stream_held_back_bytes", "Log that the replication slot keeps.", |source| Some(source.stream.as_ref()?.held_back_bytes? as f64)),
];

/// Writes every metric's `# TYPE` line, even for one that has no sample. A registered family would leave that out.
#[derive(Debug)]
pub struct StatusCollector(pub Status);

impl Collector for StatusCollector {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        self.encode_index(&mut encoder)?;
        self.encode_sources(&mut encoder)?;
        self.encode_sinks(&mut encoder)?;
        self.encode_receivers(&mut encoder)
    }
}

impl StatusCollector {
    fn encode_index(&self, encoder: &mut DescriptorEncoder) -> fmt::Result {
        let help = "0 if all is ok, 1 if something is failing, 2 if a promise is broken.";
        set(gauge(encoder, "health", help)?, severity(self.0.health))?;
        set(gauge(encoder, "chunks_pending", "Chunks that lack a vector.")?, self.0.chunks_pending as f64)
    }

    fn encode_sources(&self, encoder: &mut DescriptorEncoder) -> fmt::Result {
        for (name, help, measure) in SOURCE_GAUGES {
            let mut family = gauge(encoder, name, help)?;
            for source in &self.0.sources {
                if let Some(value) = measure(source) {
                    set(family.encode_family(&[("source", &source.name)])?, value)?;
                }
            }
        }
        let mut checks =
            encoder.encode_descriptor("checks", "Checks of pages and records.", None, MetricType::Counter)?;
        for source in &self.0.sources {
            let labels = [("source", &source.name)];
            checks.encode_family(&labels)?.encode_counter::<NoLabelSet, _, u64>(&source.checks, None)?;
        }
        Ok(())
    }

    fn encode_sinks(&self, encoder: &mut DescriptorEncoder) -> fmt::Result {
        let mut pending = gauge(encoder, "sink_pending_pages", "Pages that a sink is behind.")?;
        for sink in &self.0.sinks {
            set(pending.encode_family(&[("sink", &sink.name)])?, sink.pending as f64)?;
        }
        let mut up = gauge(encoder, "sink_up", "0 if the last delivery failed.")?;
        for sink in &self.0.sinks {
            set(up.encode_family(&[("sink", &sink.name)])?, sink.error.is_none().into())?;
        }
        Ok(())
    }

    fn encode_receivers(&self, encoder: &mut DescriptorEncoder) -> fmt::Result {
        let mut pending = gauge(encoder, "notify_pending_events", "Events that a receiver is behind.")?;
        for (receiver, number) in self.0.notify.iter().zip(1..) {
            // The label has the receiver's number, because its name is an origin, which two receivers may share.
            let label = format!("{number}: {}", receiver.name);
            set(pending.encode_family(&[("receiver", label)])?, receiver.pending as f64)?;
        }
        Ok(())
    }
}

fn gauge<'a>(encoder: &'a mut DescriptorEncoder, name: &'a str, help: &str) -> Result<MetricEncoder<'a>, fmt::Error> {
    encoder.encode_descriptor(name, help, None, MetricType::Gauge)
}

/// Writes a whole number as `7` and not `7.0`, so that a shell script can compare it.
fn set(mut gauge: MetricEncoder, value: f64) -> fmt::Result {
    if value.fract() == 0.0 { gauge.encode_gauge(&(value as i64)) } else { gauge.encode_gauge(&value) }
}

fn severity(health: Health) -> f64 {
    match health {
        Health::Ok => 0.0,
        Health::Degraded => 1.0,
        Health::Broken => 2.0,
    }
}

/// Returns a Unix time, or 0 for never.
fn seconds(time: Option<Time>) -> f64 {
    time.unwrap_or_default().0 as f64 / 1000.0
}
