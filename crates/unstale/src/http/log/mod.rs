//! Logs refused and failed requests, and slow searches.
//!
//! Anyone who can connect can cause a line, so lines are limited in number and length, and hold no secret.

mod limit;
mod redact;

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use unstale::Index;

use self::limit::RateLimit;

/// A search takes milliseconds, unless it waits for an embedder, an origin or the store.
const SLOW_SEARCH: Duration = Duration::from_secs(1);

/// Why a request was refused or failed. It is attached to the response, and may quote the request.
#[derive(Clone)]
pub struct Cause(pub String);

#[derive(Default)]
pub struct Log {
    /// Each status has its own limit, so that a stranger's 401s do not hide a real client's 400.
    errors: RateLimit<u16>,
    slow_searches: RateLimit<()>,
}

impl Log {
    pub fn searched(&self, elapsed: Duration) {
        if elapsed < SLOW_SEARCH {
            return;
        }
        if let Some(permit) = self.slow_searches.permit((), Instant::now()) {
            let milliseconds = elapsed.as_millis() as u64;
            tracing::warn!(milliseconds, unlogged = permit.unlogged, "a search was slow");
        }
    }
}

/// Logs each response with a status of 400 or more.
pub async fn errors(State((index, log)): State<(Index, Arc<Log>)>, request: Request, next: Next) -> Response {
    let method = request.method().clone();
    let uri = request.uri().clone();
    let response = next.run(request).await;
    let status = response.status().as_u16();
    if status < 400 {
        return response;
    }
    let Some(permit) = log.errors.permit(status, Instant::now()) else { return response };

    // The index's secrets are hidden before a text is cut, since the log's writer would not know half of one.
    let secrets = index.redactor();
    let request = redact::line(&secrets.hide(&format!("{method} {}", uri.path())), "");
    let cause = response.extensions().get::<Cause>().map_or("", |cause| &cause.0);
    let cause = redact::line(&secrets.hide(cause), uri.query().unwrap_or_default());
    let outcome = if status < 500 { "was refused" } else { "failed" };
    tracing::warn!(status, request, cause, unlogged = permit.unlogged, "a request {outcome}");
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_slow_search_is_logged() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let subscriber = tracing_subscriber::fmt().with_writer(file.reopen().unwrap()).finish();
        tracing::subscriber::with_default(subscriber, || {
            let log = Log::default();
            log.searched(Duration::from_millis(30));
            log.searched(Duration::from_millis(2500));
        });
        let written = std::fs::read_to_string(file.path()).unwrap();
        assert_eq!(written.lines().count(), 1, "{written}");
        assert!(written.contains("WARN") && written.contains("a search was slow") && written.contains("2500"));
    }
}
