//! Runs one call on the Python thread that made it, a slice of time at once, with the GIL released.
//!
//! Between slices Python handles signals, logs and events. To stop the work, it drops the future.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use pyo3::prelude::*;
use tokio::sync::mpsc::{self, UnboundedReceiver};
use unstale::{Error, ErrorKind};

use crate::session::{Shared, locked};
use crate::{log, methods, runtime};

/// How long Ctrl-C, a cancellation or a line of the log may have to wait.
const SLICE: Duration = Duration::from_millis(50);

/// A call's work, which ends in its result as JSON.
pub type Job = Pin<Box<dyn Future<Output = Result<String, Error>> + Send>>;

/// A kind and its text. `log`, `event` and `text` come on the way. The last of a call is `result`, or the kind of error.
pub type Message = (&'static str, String);

/// A call that has not ended.
#[pyclass(frozen, module = "unstale._native")]
pub struct Call(Mutex<Option<Running>>);

struct Running {
    shared: Arc<Shared>,
    job: Job,
    /// The pieces of an answer that is being written.
    pieces: UnboundedReceiver<String>,
}

impl Call {
    pub fn new(shared: Arc<Shared>, method: String, arguments: String, body: Vec<u8>) -> Self {
        let (on_text, pieces) = mpsc::unbounded_channel();
        let request = methods::Request { shared: shared.clone(), method, arguments, body, on_text };
        let job = Box::pin(async move { methods::start(request)?.await });
        Self(Mutex::new(Some(Running { shared, job, pieces })))
    }

    fn take(&self) -> Option<Running> {
        locked(&self.0).take()
    }

    fn work(&self, log_level: u32) -> Vec<Message> {
        let runtime = match runtime::get() {
            Ok(runtime) => runtime,
            Err(error) => return vec![(name_of(error.kind()), error.to_string())],
        };
        let Some(mut running) = self.take() else { return vec![("usage", "the call has ended".into())] };
        log::set_level(log_level);
        let mut messages = Vec::new();
        let slice = AssertUnwindSafe(|| runtime.block_on(running.slice(&mut messages)));
        let ended = catch_unwind(slice).unwrap_or_else(|_| {
            let message =
                "an internal error, which is a bug in unstale; the log has its place, and what was committed is kept";
            Some(Err(Error::new(ErrorKind::Failed, message)))
        });
        log::drain(&mut messages);
        running.shared.events.drain(&mut messages);
        match ended {
            Some(Ok(json)) => messages.push(("result", json)),
            Some(Err(error)) => messages.push((name_of(error.kind()), log::hide_secrets(&error.to_string()))),
            None => {
                *locked(&self.0) = Some(running);
                return messages;
            }
        }
        runtime::release(Box::new(running));
        messages
    }
}

impl Running {
    /// Works until the job ends, a piece of an answer arrives, or the slice is over. Returns the job's end, if it came.
    async fn slice(&mut self, messages: &mut Vec<Message>) -> Option<Result<String, Error>> {
        let work = poll_fn(|context| {
            let ended = self.job.as_mut().poll(context);
            while let Poll::Ready(Some(piece)) = self.pieces.poll_recv(context) {
                messages.push(("text", piece));
            }
            match ended {
                Poll::Pending if !messages.is_empty() => Poll::Ready(None),
                _ => ended.map(Some),
            }
        });
        let ended = tokio::time::timeout(SLICE, work).await.unwrap_or(None);
        // Tokio's budget may have ended the loop above early.
        while let Ok(piece) = self.pieces.try_recv() {
            messages.push(("text", piece));
        }
        ended
    }
}

#[pymethods]
impl Call {
    /// Works for a short while, and returns the messages that came of it. `log_level` is a level of `logging`.
    fn advance(&self, py: Python<'_>, log_level: u32) -> Vec<Message> {
        py.detach(|| self.work(log_level))
    }

    /// Stops the work, unless it has ended. What was committed is kept.
    fn cancel(&self, py: Python<'_>) {
        if let Some(running) = self.take() {
            py.detach(|| runtime::release(Box::new(running)));
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        if let Some(running) = self.take() {
            runtime::release(Box::new(running));
        }
    }
}

fn name_of(kind: ErrorKind) -> &'static str {
    match kind {
        ErrorKind::Usage => "usage",
        ErrorKind::NotFound => "not_found",
        ErrorKind::Cancelled => "closed",
        _ => "failed",
    }
}
