//! Keeps the lines of the log, without their secrets, until a call hands them to `logging`.

use std::io::{self, Write};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, Weak};

use tracing::{Level, Metadata};
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::prelude::*;
use unstale::command::{LogEntry, is_harmless_panic};
use unstale::{Index, Redactor};

use crate::call::Message;
use crate::events::Queue;
use crate::session::locked;

/// The least level that is wanted, in the numbers of `logging`.
static LEVEL: AtomicU32 = AtomicU32::new(30);
static LINES: Queue = Queue::new();
/// One for each index that is open. A line does not say which index it is about, so it passes through all of them.
static REDACTORS: Mutex<Vec<Weak<Redactor>>> = Mutex::new(Vec::new());

/// Starts the log, and sends panics there. Both settings are this module's own, so no other extension is affected.
pub fn start() {
    let subscriber = tracing_subscriber::fmt().json().flatten_event(true).with_current_span(false);
    let subscriber = subscriber.with_max_level(Level::DEBUG).with_writer(|| LineWriter).finish();
    let _ = subscriber.with(filter_fn(is_wanted)).try_init();
    std::panic::set_hook(Box::new(|panic| {
        if !is_harmless_panic(panic) {
            push(LogEntry::new(Level::ERROR, &panic.to_string()));
        }
    }));
}

pub fn set_level(level: u32) {
    if LEVEL.swap(level, Ordering::Relaxed) != level {
        tracing::callsite::rebuild_interest_cache();
    }
}

pub fn drain(messages: &mut Vec<Message>) {
    LINES.drain(messages);
}

/// Hides this index's secrets until the result is dropped.
pub fn hide_secrets_of(index: &Index) -> Arc<Redactor> {
    let redactor = Arc::new(index.redactor());
    let mut redactors = locked(&REDACTORS);
    redactors.retain(|held| held.strong_count() > 0);
    redactors.push(Arc::downgrade(&redactor));
    redactor
}

pub fn hide_secrets(text: &str) -> String {
    redactors().iter().fold(text.to_owned(), |text, redactor| redactor.hide(&text))
}

fn redactors() -> Vec<Arc<Redactor>> {
    let mut redactors: Vec<_> = locked(&REDACTORS).iter().filter_map(Weak::upgrade).collect();
    if redactors.is_empty() {
        // It still hides the password of a URL.
        redactors.push(Arc::default());
    }
    redactors
}

fn is_wanted(metadata: &Metadata) -> bool {
    let level = match *metadata.level() {
        Level::ERROR => 40,
        Level::WARN => 30,
        Level::INFO => 20,
        _ => 10,
    };
    metadata.target().starts_with("unstale") && level >= LEVEL.load(Ordering::Relaxed)
}

/// Queues a JSON array of the entry's text and its fields.
fn push(mut entry: LogEntry) {
    for redactor in redactors() {
        entry.sanitise(Some(&redactor));
    }
    LINES.push(("log", format!("[{},{}]", serde_json::Value::from(entry.body()), entry.to_json())));
}

/// Takes events from the subscriber, which writes each one whole, in one call.
struct LineWriter;

impl Write for LineWriter {
    fn write(&mut self, json: &[u8]) -> io::Result<usize> {
        push(LogEntry::parse(json));
        Ok(json.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
