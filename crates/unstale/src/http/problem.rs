//! Every error is `application/problem+json` (RFC 9457), the framework's own included.

use axum::Extension;
use axum::body::to_bytes;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::json;
use unstale::{Error, ErrorKind};

use super::log::Cause;

const MEDIA_TYPE: &str = "application/problem+json";
/// The bytes of a plain error from the framework that are kept as its detail.
const LONGEST_PLAIN_ERROR: usize = 4096;

pub type Reply<T> = Result<T, ProblemDetails>;

pub struct ProblemDetails {
    status: StatusCode,
    detail: String,
}

impl ProblemDetails {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self { status, detail: detail.into() }
    }

    pub fn bad_request(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }
}

impl From<Error> for ProblemDetails {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Usage => StatusCode::BAD_REQUEST,
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, error.to_string())
    }
}

impl IntoResponse for ProblemDetails {
    fn into_response(self) -> Response {
        let Self { status, detail } = self;
        let title = status.canonical_reason();
        let body = json!({ "type": "about:blank", "title": title, "status": status.as_u16(), "detail": detail });
        (status, [(CONTENT_TYPE, MEDIA_TYPE)], Extension(Cause(detail)), body.to_string()).into_response()
    }
}

/// Turns an error that is not JSON into problem details, and tells browsers not to guess the type of any response.
pub async fn standardize(mut response: Response) -> Response {
    response.headers_mut().insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    let is_json = response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().ends_with(b"json"));
    if response.status().as_u16() < 400 || is_json {
        return response;
    }
    let (mut head, body) = response.into_parts();
    let detail = match head.status {
        StatusCode::NOT_FOUND => "there is no such route; see /openapi.json".into(),
        StatusCode::METHOD_NOT_ALLOWED => "this route takes another method; see /openapi.json".into(),
        StatusCode::PAYLOAD_TOO_LARGE => {
            "the body is over the limit: 32 MiB for records and hooks, 1 MiB for the rest".into()
        }
        _ => String::from_utf8_lossy(&to_bytes(body, LONGEST_PLAIN_ERROR).await.unwrap_or_default()).into_owned(),
    };
    head.headers.remove(CONTENT_LENGTH);
    head.headers.remove(CONTENT_TYPE);
    (head.headers, ProblemDetails::new(head.status, detail)).into_response()
}
