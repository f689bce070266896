use std::net::SocketAddr;
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::routing::{get, post};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::{Notify, mpsc};

use super::*;

const SOON: Duration = Duration::from_millis(200);
const NEVER: Duration = Duration::from_secs(3600);
/// Only a hang takes this long, however busy the machine.
const HANG: Duration = Duration::from_secs(90);

const HALF_A_BODY: &str = "POST /length HTTP/1.1\r\nContent-Length: 100000\r\n\r\nhalf";
const ENDLESS: &str = "GET /endless HTTP/1.1\r\n\r\n";
/// What a client sends before it falls silent, and how the server's reply starts.
const STALLS: [(&str, &str); 4] =
    [("", ""), ("GET / HTTP/1.1\r\nHo", ""), ("GET / HTTP/1.1\r\n\r\n", "HTTP/1.1 200"), (HALF_A_BODY, "HTTP/1.1 408")];

async fn start(limits: Limits, more: Router) -> SocketAddr {
    let endless = || futures_util::stream::repeat(Ok::<_, Infallible>(Bytes::from(vec![0; 1 << 16])));
    let routes = more
        .route("/", get(async || "ok"))
        .route("/length", post(async |body: Bytes| body.len().to_string()))
        .route("/endless", get(move || async move { Body::from_stream(endless()) }));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(serve(listener, routes, limits));
    address
}

async fn send(address: SocketAddr, text: &str) -> TcpStream {
    let mut socket = TcpStream::connect(address).await.unwrap();
    socket.write_all(text.as_bytes()).await.unwrap();
    socket
}

/// All that the server sends until it closes the connection.
async fn reply(mut socket: TcpStream) -> String {
    let mut reply = Vec::new();
    let _ = tokio::time::timeout(HANG, socket.read_to_end(&mut reply)).await.expect("the connection stayed open");
    String::from_utf8(reply).unwrap()
}

#[tokio::test]
async fn a_client_that_falls_silent_is_disconnected() {
    let address = start(Limits { read_timeout: SOON, ..Limits::default() }, Router::new()).await;
    for (sent, expected) in STALLS {
        let reply = reply(send(address, sent).await).await;
        assert!(reply.starts_with(expected), "{sent:?}: {reply}");
    }
}

#[tokio::test]
async fn a_client_that_trickles_or_never_reads_is_disconnected() {
    let address = start(Limits { read_timeout: SOON, write_timeout: SOON, connections: 9 }, Router::new()).await;
    for sent in ["GET / HTTP/1.1\r\nName: ", HALF_A_BODY, ENDLESS] {
        let mut socket = send(address, sent).await;
        let trickle = async {
            while socket.write_all(b"x").await.is_ok() {
                sleep(SOON / 10).await;
            }
        };
        assert!(tokio::time::timeout(HANG, trickle).await.is_ok(), "{sent:?}");
    }
}

#[tokio::test]
async fn stalled_connections_make_room_and_a_request_at_work_is_kept() {
    let (started, mut has_started) = mpsc::unbounded_channel();
    let release = Arc::new(Notify::new());
    let released = release.clone();
    let slow = post(move |_: Bytes| async move {
        started.send(()).unwrap();
        released.notified().await;
        "finished"
    });
    let limits = Limits { read_timeout: NEVER, write_timeout: NEVER, connections: 3 };
    let address = start(limits, Router::new().route("/slow", slow)).await;
    let working = send(address, "POST /slow HTTP/1.0\r\nContent-Length: 1\r\n\r\nx").await;
    has_started.recv().await;
    for sent in STALLS.map(|(sent, _)| sent).into_iter().chain([ENDLESS]) {
        let _older = send(address, sent).await;
        let _newer = send(address, sent).await;
        assert!(reply(send(address, "GET / HTTP/1.0\r\n\r\n").await).await.ends_with("ok"), "{sent:?}");
    }
    release.notify_one();
    assert!(reply(working).await.ends_with("finished"));
}
