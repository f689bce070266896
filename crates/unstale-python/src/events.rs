//! Keeps an index's events, as JSON, until a call hands them to Python.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use unstale::Event;

use crate::call::Message;
use crate::log;
use crate::session::locked;

/// A queue is emptied twenty times a second, so it holds this many only if Python is stuck. The oldest are then dropped.
const MOST_QUEUED: usize = 10_000;

/// Messages that wait for Python.
#[derive(Default)]
pub struct Queue(Mutex<VecDeque<Message>>);

impl Queue {
    pub const fn new() -> Self {
        Self(Mutex::new(VecDeque::new()))
    }

    pub fn push(&self, message: Message) {
        let mut queue = locked(&self.0);
        if queue.len() == MOST_QUEUED {
            queue.pop_front();
        }
        queue.push_back(message);
    }

    pub fn drain(&self, messages: &mut Vec<Message>) {
        messages.extend(locked(&self.0).drain(..));
    }
}

#[derive(Default)]
pub struct Events {
    is_enabled: AtomicBool,
    queue: Queue,
}

impl Events {
    pub fn enable(&self) {
        self.is_enabled.store(true, Ordering::Relaxed);
    }

    pub fn observer(self: &Arc<Self>) -> impl Fn(Event) + Send + Sync + use<> {
        let events = self.clone();
        move |event: Event| {
            if events.is_enabled.load(Ordering::Relaxed)
                && let Some(json) = to_json(event)
            {
                events.queue.push(("event", json.to_string()));
            }
        }
    }

    pub fn drain(&self, messages: &mut Vec<Message>) {
        self.queue.drain(messages);
    }
}

/// Returns the fields of Python's `Event`.
fn to_json(event: Event) -> Option<Value> {
    let shown = |text: &str| log::hide_secrets(&unstale_core::printable(text));
    Some(match event {
        Event::Checking { source, done, found } => {
            json!({ "kind": "checking", "source": source, "done": done, "total": found })
        }
        Event::Checked { source } => json!({ "kind": "checked", "source": source }),
        Event::Embedding { done, total } => json!({ "kind": "embedding", "done": done, "total": total }),
        Event::Downloading { file, done, total } => {
            json!({ "kind": "downloading", "detail": shown(file), "done": done, "total": total })
        }
        Event::Requested { source, outcome, elapsed } => {
            json!({ "kind": "requested", "source": source, "detail": outcome, "seconds": elapsed.as_secs_f64() })
        }
        Event::Embedded { elapsed } => json!({ "kind": "embedded", "seconds": elapsed.as_secs_f64() }),
        Event::Searched { elapsed } => json!({ "kind": "searched", "seconds": elapsed.as_secs_f64() }),
        Event::Waiting { source, what } => json!({ "kind": "waiting", "source": source, "detail": shown(what) }),
        Event::Done(report) => json!({ "kind": "done", "source": report.name, "report": report }),
        Event::Notice(text) => json!({ "kind": "notice", "detail": shown(text) }),
        _ => return None,
    })
}
