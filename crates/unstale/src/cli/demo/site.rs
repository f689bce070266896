//! The demo's site: the manual of a made-up backup service, with the chrome and the ETags of a real one.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Response};
use tokio::net::TcpListener;
use unstale_core::Hash;

/// Pages follow each other, each after a line `=== path Title`.
const PAGES: &str = include_str!("pages.txt");
const DELETED: &str = "/tape";

pub struct Site {
    pub url: String,
    released: Arc<AtomicBool>,
}

impl Site {
    pub async fn serve() -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let site = Self { url: format!("http://{}/", listener.local_addr()?), released: Arc::default() };
        let released = site.released.clone();
        let answer = move |uri: Uri, headers: HeaderMap| {
            std::future::ready(answer(uri.path(), &headers, released.load(Ordering::Relaxed)))
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
        Ok(site)
    }

    pub fn publish_next_release(&self) {
        self.released.store(true, Ordering::Relaxed);
    }
}

fn answer(path: &str, headers: &HeaderMap, released: bool) -> Response {
    let pages = PAGES.split("=== ").filter_map(|page| {
        let (head, body) = page.split_once('\n')?;
        head.split_once(' ').map(|(path, title)| (path, title.trim(), body))
    });
    let pages = pages.filter(|(path, ..)| !(released && *path == DELETED));
    let menu: String = pages.clone().map(|(path, title, _)| format!("<a href=\"{path}\">{title}</a> ")).collect();
    let Some((_, title, body)) = pages.clone().find(|page| page.0 == path) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let body = if released { body.replace("$49", "$75") } else { body.to_owned() };
    let html = format!(
        "<!doctype html><html lang=\"en\"><title>{title} | Larder</title><nav>{menu}</nav>\
         <main><h1>{title}</h1>{body}</main><footer>Larder is a made-up service.</footer></html>"
    );
    let etag = format!("\"{:x}\"", Hash::of(&html).short());
    if headers.get(header::IF_NONE_MATCH).is_some_and(|theirs| *theirs == etag) {
        return StatusCode::NOT_MODIFIED.into_response();
    }
    ([(header::ETAG, etag)], Html(html)).into_response()
}
