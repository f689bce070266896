//! Decides who may call. With a token, that is whoever has it. Without one, it is any program on this machine, but no web
//! page that the machine's browser visits.

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, AsHeaderName, HOST, ORIGIN, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use unstale::Index;
use url::Url;

use super::problem::ProblemDetails;

pub async fn admit(State(index): State<Index>, request: Request, next: Next) -> Response {
    match refusal(&index, request.uri().path(), request.headers()) {
        Some(refusal) => refusal,
        None => next.run(request).await,
    }
}

/// Returns the response that refuses a request, or `None` if the request may pass.
fn refusal(index: &Index, path: &str, headers: &HeaderMap) -> Option<Response> {
    // The dashboard's own files hold no data, and a hook has its signature.
    let is_open = path == "/" || path == "/healthz" || path.starts_with("/assets/") || path.starts_with("/hooks/");
    if !index.has_token() {
        if is_local(headers, is_open) {
            return None;
        }
        return Some(forbidden("with no `token` in [server], only requests to and from localhost are answered"));
    }
    // MCP requires this whatever the credentials. A proxy before the server may speak TLS.
    if path == "/mcp" && has_foreign_origin(headers, &["http://", "https://"]) {
        return Some(forbidden(
            "MCP is not served to other sites' pages, and this request's `Origin` is not its `Host`",
        ));
    }
    if is_open {
        return None;
    }
    match offered_token(headers) {
        Some(offered) if index.accepts_token(&offered) => None,
        Some(_) => Some(unauthorized("the token is wrong")),
        None => Some(unauthorized("the token is missing")),
    }
}

fn forbidden(detail: &str) -> Response {
    ProblemDetails::new(StatusCode::FORBIDDEN, detail).into_response()
}

fn unauthorized(cause: &str) -> Response {
    let detail = format!("{cause}\nSend the token of [server], as `Authorization: Bearer TOKEN`");
    ([(WWW_AUTHENTICATE, "Bearer")], ProblemDetails::new(StatusCode::UNAUTHORIZED, detail)).into_response()
}

/// Returns a header's value. One that is not ASCII is returned as empty, so that it still counts as present.
pub fn header(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// Returns the bearer token, or else the Basic password, because a feed reader can send only a password.
fn offered_token(headers: &HeaderMap) -> Option<String> {
    let (scheme, value) = header(headers, AUTHORIZATION)?.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(value.trim().into()),
        "basic" => {
            let credentials = String::from_utf8(BASE64_STANDARD.decode(value.trim()).ok()?).ok()?;
            let (_user, password) = credentials.split_once(':')?;
            Some(password.into())
        }
        _ => None,
    }
}

/// Returns whether the request is addressed to this machine, and comes from no other site's script, form or link.
fn is_local(headers: &HeaderMap, is_open: bool) -> bool {
    let is_cross_site = header(headers, "sec-fetch-site") == Some("cross-site");
    // Any other `Host` is a stranger's name that was pointed at this machine.
    header(headers, HOST).is_none_or(is_loopback)
        && !has_foreign_origin(headers, &["http://"])
        && (is_open || !is_cross_site)
}

/// Returns whether there is an `Origin` that is not the request's `Host` under one of these schemes.
fn has_foreign_origin(headers: &HeaderMap, schemes: &[&str]) -> bool {
    let Some(origin) = header(headers, ORIGIN) else { return false };
    let Some(host) = header(headers, HOST) else { return true };
    !schemes.iter().any(|scheme| origin.strip_prefix(scheme) == Some(host))
}

fn is_loopback(host: &str) -> bool {
    Url::parse(&format!("http://{host}"))
        .is_ok_and(|url| !url.authority().contains('@') && unstale_net::is_loopback(&url))
}
