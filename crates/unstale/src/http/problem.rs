//! Every error is `application/problem+json`, the framework's own included.

use axum::body::to_bytes;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::json;
use unstale_engine::Error;

const TYPE: &str = "application/problem+json";

pub type Reply<T> = Result<T, Problem>;

pub struct Problem(pub StatusCode, pub String);

impl Problem {
    pub fn bad(detail: impl Into<String>) -> Self {
        Self(StatusCode::BAD_REQUEST, detail.into())
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Usage(_) => StatusCode::BAD_REQUEST,
            Error::NotFound(_) => StatusCode::NOT_FOUND,
            Error::Failed(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self(status, error.to_string())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Self(status, detail) = self;
        let body = json!({ "type": "about:blank", "title": status.canonical_reason(), "status": status.as_u16(), "detail": detail });
        (status, [(CONTENT_TYPE, TYPE)], body.to_string()).into_response()
    }
}

pub async fn dress(mut response: Response) -> Response {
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
        _ => String::from_utf8_lossy(&to_bytes(body, 4096).await.unwrap_or_default()).into_owned(),
    };
    head.headers.remove(CONTENT_LENGTH);
    head.headers.insert(CONTENT_TYPE, HeaderValue::from_static(TYPE));
    let body = Problem(head.status, detail).into_response().into_body();
    Response::from_parts(head, body)
}
