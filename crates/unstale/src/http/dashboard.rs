//! The dashboard's files, from inside the binary. Its policy lets no script, style or request come from anywhere else.

use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY};
use axum::http::{StatusCode, Uri};
use axum::response::IntoResponse;

const POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

macro_rules! files {
    ($($name:literal,)*) => { [$(($name, include_str!(concat!("dashboard/", $name)))),*] };
}

#[rustfmt::skip]
const FILES: &[(&str, &str)] = &files![
    "app.js", "dom.js", "icon.svg", "index.html", "shapes.js",
    "parts/buttons.js", "parts/change.js", "parts/charts.js", "parts/confirm.js", "parts/controls.js",
    "parts/frame.js", "parts/page-list.js", "parts/passage.js", "parts/progress.js", "parts/source-facts.js",
    "parts/trouble.js", "parts/versions.js",
    "screens/add.js", "screens/ask.js", "screens/changes.js", "screens/held.js", "screens/overview.js",
    "screens/page.js", "screens/pages.js", "screens/questions.js", "screens/search.js", "screens/sign-in.js",
    "screens/source.js",
    "state/actions.js", "state/api.js", "state/live.js", "state/resources.js", "state/route.js", "state/session.js",
    "style/base.css", "style/parts.css", "style/text.css",
    "text/causes.js", "text/diff.js", "text/filters.js", "text/format.js", "text/inline.js", "text/markdown.js",
];

pub async fn asset(uri: Uri) -> Result<impl IntoResponse, StatusCode> {
    let wanted = uri.path().strip_prefix("/assets/").unwrap_or("index.html");
    let (name, text) = FILES.iter().copied().find(|(name, _)| *name == wanted).ok_or(StatusCode::NOT_FOUND)?;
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
