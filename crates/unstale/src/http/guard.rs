//! Who may call. With a token, whoever has it. Without one, programs on this machine, but no web page that it visits.

use axum::extract::{Request, State};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use unstale_core::Hash;
use unstale_engine::Daemon;
use url::{Host, Url};

use super::problem::Problem;

pub async fn admit(State(daemon): State<Daemon>, request: Request, next: Next) -> Response {
    let (engine, path, headers) = (daemon.engine(), request.uri().path(), request.headers());
    // The dashboard's own files hold no data, and a hook has its signature.
    let is_open = path == "/" || path == "/healthz" || path.starts_with("/assets/") || path.starts_with("/hooks/");
    match &engine.config().server.token {
        // Hashes are compared, so that the time taken tells nothing of the token.
        Some(token) if !is_open && offered(headers).is_none_or(|given| Hash::of(given) != Hash::of(token.expose())) => {
            let problem = Problem(
                StatusCode::UNAUTHORIZED,
                "send the token of [server], as `Authorization: Bearer TOKEN`".into(),
            );
            ([(WWW_AUTHENTICATE, "Bearer")], problem).into_response()
        }
        None if !is_local(headers, is_open) => {
            let detail = "with no `token` in [server], only requests to and from localhost are answered";
            Problem(StatusCode::FORBIDDEN, detail.into()).into_response()
        }
        _ => next.run(request).await,
    }
}

pub fn header(headers: &HeaderMap, name: impl axum::http::header::AsHeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// A feed reader can send only a password.
fn offered(headers: &HeaderMap) -> Option<String> {
    let (scheme, value) = header(headers, AUTHORIZATION)?.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(value.trim().into()),
        "basic" => Some(String::from_utf8(BASE64_STANDARD.decode(value.trim()).ok()?).ok()?.split_once(':')?.1.into()),
        _ => None,
    }
}

/// A foreign `Host` is a name that was pointed at this machine. A foreign `Origin` is another site's script or form.
fn is_local(headers: &HeaderMap, is_open: bool) -> bool {
    let Some(host) = header(headers, HOST) else { return !headers.contains_key(ORIGIN) };
    let is_loopback = Url::parse(&format!("http://{host}")).is_ok_and(|url| match url.host() {
        _ if url.authority().contains('@') => false,
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    });
    let is_own = header(headers, ORIGIN).is_none_or(|origin| origin.strip_prefix("http://") == Some(host));
    is_loopback && is_own && (is_open || header(headers, "sec-fetch-site") != Some("cross-site"))
}
