//! A website on loopback, with honest ETags, that a test can edit and break.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::Router;
use axum::body::Bytes;
use axum::http::{HeaderMap, Response, Uri};
use unstale_core::Hash;

#[derive(Clone, Debug)]
pub struct Request {
    pub path: String,
    pub headers: HeaderMap,
    pub body: String,
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn html(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self::typed("text/html; charset=utf-8", body).status(status)
    }

    pub fn typed(kind: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { status: 200, headers: vec![("content-type", kind.into())], body: body.into() }
    }

    pub fn redirect(status: u16, to: &str) -> Self {
        Self::html(status, "").header("location", to)
    }

    pub fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.into()));
        self
    }
}

type Fault = Arc<dyn Fn(&Request) -> Option<Reply> + Send + Sync>;

#[derive(Default)]
pub struct Content {
    pub routes: BTreeMap<String, Reply>,
    pub log: Vec<Request>,
    fault: Option<Fault>,
}

pub struct Site {
    origin: String,
    content: Arc<Mutex<Content>>,
    _runtime: tokio::runtime::Runtime,
}

impl Site {
    pub fn empty() -> Self {
        Self::at("127.0.0.1:0")
    }

    pub fn at(address: &str) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind(address)).unwrap();
        let (origin, content) =
            (format!("http://{}", listener.local_addr().unwrap()), Arc::<Mutex<Content>>::default());
        let shared = content.clone();
        let handle = move |uri: Uri, headers: HeaderMap, body: Bytes| async move {
            let request = Request { path: uri.to_string(), headers, body: String::from_utf8_lossy(&body).into() };
            let Reply { status, headers, body } =
                tokio::task::spawn_blocking(move || answer(&shared, request)).await.unwrap();
            let response = headers
                .into_iter()
                .fold(Response::builder().status(status), |it, (name, value)| it.header(name, value));
            response.body(axum::body::Body::from(body)).unwrap()
        };
        runtime.spawn(axum::serve(listener, Router::new().fallback(handle)).into_future());
        Self { origin, content, _runtime: runtime }
    }

    /// `/docs/0` and so on, each with the text `prose(n)`, and `/docs/`, which links to them.
    pub fn manual(pages: u64) -> Self {
        let site = Self::empty();
        site.fill(pages);
        site
    }

    pub fn fill(&self, pages: u64) {
        (0..pages).for_each(|n| self.page(&format!("/docs/{n}"), &prose(n)));
        let links: String = (0..pages).map(|n| format!("<a href='/docs/{n}'>Part {n}</a> ")).collect();
        self.put("/docs/", Reply::html(200, format!("<nav>{links}</nav>{}", article("Contents", &prose(1000)))));
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.origin)
    }

    pub fn content(&self) -> MutexGuard<'_, Content> {
        self.content.lock().unwrap()
    }

    pub fn put(&self, path: &str, reply: Reply) {
        self.content().routes.insert(path.into(), reply);
    }

    pub fn page(&self, path: &str, text: &str) {
        self.put(path, Reply::html(200, article(&format!("About {}", path.trim_start_matches("/docs/")), text)));
    }

    pub fn delete(&self, path: &str) {
        self.content().routes.remove(path);
    }

    /// Answers in the site's place wherever it gives a reply.
    pub fn intercept(&self, fault: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static) {
        self.content().fault = Some(Arc::new(fault));
    }

    pub fn heal(&self) {
        self.content().fault = None;
    }

    pub fn take_log(&self) -> Vec<Request> {
        std::mem::take(&mut self.content().log)
    }

    /// Also answers `/v1/embeddings`. Gives the table that says so.
    pub fn embedder(&self) -> String {
        format!("[embedder]\nkind = 'openai'\nurl = '{}'\nmodel = 'letters'\n", self.url("/v1"))
    }
}

fn answer(content: &Mutex<Content>, request: Request) -> Reply {
    let fault = {
        let mut content = content.lock().unwrap();
        content.log.push(request.clone());
        content.fault.clone()
    };
    if let Some(reply) = fault.and_then(|fault| fault(&request)) {
        return reply;
    }
    if request.path == "/v1/embeddings" {
        return embeddings(&request.body);
    }
    let Some(reply) = content.lock().unwrap().routes.get(&request.path).cloned() else {
        return Reply::html(404, "<h1>Not Found</h1>");
    };
    let etag = format!("\"{:x}\"", Hash::of(&reply.body).short());
    let is_known = reply.status == 200 && request.headers.get("if-none-match").is_some_and(|theirs| *theirs == etag);
    if is_known { Reply::html(304, "") } else { reply.header("etag", &etag) }
}

fn embeddings(body: &str) -> Reply {
    let asked: serde_json::Value = serde_json::from_str(body).unwrap();
    let vector = |text: &str| {
        (b'a'..=b'z').map(|letter| 1 + text.bytes().filter(|byte| *byte == letter).count()).collect::<Vec<_>>()
    };
    let inputs = asked["input"].as_array().unwrap().iter().enumerate();
    let data: Vec<_> = inputs
        .map(|(index, text)| serde_json::json!({ "index": index, "embedding": vector(text.as_str().unwrap()) }))
        .collect();
    Reply::typed("application/json", serde_json::json!({ "data": data }).to_string())
}

pub fn article(title: &str, text: &str) -> String {
    let paragraphs: String = text.lines().map(|line| format!("<p>{line}</p>")).collect();
    format!("<title>{title}</title><main><h1>{title}</h1>{paragraphs}</main>")
}

/// A paragraph of sixty made-up words, which no other seed gives.
pub fn prose(seed: u64) -> String {
    let mut dice = fastrand::Rng::with_seed(seed);
    let mut word = || {
        (0..3)
            .flat_map(|_| [dice.choice(*b"bdfgklmnprstv"), dice.choice(*b"aeiou")])
            .flatten()
            .map(char::from)
            .collect::<String>()
    };
    (0..60).map(|_| word()).collect::<Vec<_>>().join(" ") + "."
}
