use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, Uri};
use axum::response::Response;

use super::*;

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// Each request's path, and whether it had a token.
type Log = Arc<Mutex<Vec<(String, bool)>>>;

async fn serve(log: &Log, answer: impl Fn(&str) -> Response<String> + Clone + Send + Sync + 'static) -> Url {
    let log = log.clone();
    let handler = move |uri: Uri, headers: HeaderMap| async move {
        log.lock().unwrap().push((uri.path().to_owned(), headers.contains_key("authorization")));
        answer(uri.path())
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(handler)).into_future());
    url.parse().unwrap()
}

/// A hub that keeps the weights on another server, as the real one does.
async fn hub(cache: &Path, stored: &'static str) -> (Hub, Log) {
    let log = Log::default();
    let storage = serve(&log, move |_| Response::new(stored.into())).await.join("blob").unwrap();
    let endpoint = serve(&log, move |path| {
        let reply = Response::builder().header("x-repo-commit", COMMIT);
        let reply = match path.strip_prefix("/a/b/resolve/").and_then(|rest| rest.split_once('/')) {
            Some((_, "config.json" | "tokenizer.json" | "1_Pooling/config.json")) => reply,
            Some((COMMIT, "model.safetensors")) => reply
                .status(302)
                .header("location", storage.as_str())
                .header("x-linked-etag", format!("\"{}\"", Hash::of("weights"))),
            _ => reply.status(404),
        };
        reply.body("{}".into()).unwrap()
    })
    .await;
    (Hub { endpoint, cache: cache.into(), token: Some("t".into()), offline: false, timeout: DEFAULT_TIMEOUT }, log)
}

fn quiet() -> OnDownload {
    Arc::new(|_, _, _| {})
}

#[tokio::test]
async fn a_model_is_downloaded_once_and_the_token_stays_with_the_hub() {
    let (cache, quiet) = (tempfile::tempdir().unwrap(), quiet());
    let (hub, log) = hub(cache.path(), "weights").await;
    let (one, other) = tokio::join!(hub.model("a/b", &quiet), hub.model("a/b", &quiet));
    let folder = cache.path().join("models--a--b/snapshots").join(COMMIT);
    assert_eq!((one.as_ref(), other.as_ref()), (Ok(&folder), Ok(&folder)));
    assert_eq!(fs::read(folder.join("model.safetensors")).unwrap(), b"weights");

    let requests = std::mem::take(&mut *log.lock().unwrap());
    assert_eq!(requests.iter().filter(|(path, _)| path == "/blob").count(), 1);
    assert!(requests.iter().all(|(path, token)| *token == (path != "/blob")));
    assert_eq!(hub.model("a/b", &quiet).await, Ok(folder));
    assert!(log.lock().unwrap().is_empty());
}

#[tokio::test]
async fn damaged_weights_are_not_kept_and_the_next_run_mends_it() {
    let cache = tempfile::tempdir().unwrap();
    let error = hub(cache.path(), "weighs").await.0.model("a/b", &quiet()).await.unwrap_err();
    assert!(error.contains("model.safetensors arrived damaged"), "{error}");
    let folder = hub(cache.path(), "weights").await.0.model("a/b", &quiet()).await.unwrap();
    assert_eq!(fs::read(folder.join("model.safetensors")).unwrap(), b"weights");
}

#[tokio::test]
async fn a_wrong_name_and_offline_mode_are_named() {
    let cache = tempfile::tempdir().unwrap();
    let (hub, log) = hub(cache.path(), "weights").await;
    assert!(hub.model("a/typo", &quiet()).await.unwrap_err().contains("no such model"));
    assert!(Hub { offline: true, ..hub }.model("a/b", &quiet()).await.unwrap_err().contains("HF_HUB_OFFLINE"));
    assert_eq!(log.lock().unwrap().len(), 1);
}
