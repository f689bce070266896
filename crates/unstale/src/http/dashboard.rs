//! The dashboard's files, from inside the binary. Its policy lets no script, style or request come from anywhere else.

use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY};
use axum::http::{StatusCode, Uri};
use axum::response::IntoResponse;

const POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

macro_rules! files {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("dashboard/", $name)))),*] };
}

#[rustfmt::skip]
const FILES: [(&str, &str); 12] = files![
    "index.html", "style.css", "icon.svg", "app.js", "api.js", "dom.js", "charts.js", "diff.js", "overview.js",
    "timeline.js", "pages.js", "search.js"
];

pub async fn asset(uri: Uri) -> Result<impl IntoResponse, StatusCode> {
    let wanted = uri.path().strip_prefix("/assets/").unwrap_or("index.html");
    let (name, text) = FILES.into_iter().find(|(name, _)| *name == wanted).ok_or(StatusCode::NOT_FOUND)?;
    let kind = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    Ok((
        [
            (CONTENT_TYPE, kind),
            (CONTENT_SECURITY_POLICY, POLICY),
            (REFERRER_POLICY, "no-referrer"),
            (CACHE_CONTROL, "no-cache"),
        ],
        text,
    ))
}
