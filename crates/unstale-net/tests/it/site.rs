//! A web server on loopback that writes its replies byte for byte, so that it can write wrong ones.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use unstale_net::fetch::{FetchError, Fetcher, Request, Response};
use url::Url;

/// Only a hang takes this long, however busy the machine.
pub const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Debug)]
pub struct Seen {
    pub path: String,
    pub head: String,
    pub body: String,
}

impl Seen {
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(": "));
        headers.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }
}

#[derive(Clone)]
pub enum Reply {
    /// These bytes, and then the connection closes.
    Raw(Vec<u8>),
    /// The first bytes, and then the second for ever, with this pause between.
    Endless(Vec<u8>, Vec<u8>, Duration),
}

pub fn reply(status: u16, headers: &str, body: impl AsRef<[u8]>) -> Reply {
    let (body, headers) = (body.as_ref(), headers.lines().map(|line| format!("{line}\r\n")).collect::<String>());
    let head = format!("HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}\r\n{headers}\r\n", body.len());
    Reply::Raw([head.as_bytes(), body].concat())
}

pub fn html(body: &str) -> Reply {
    reply(200, "Content-Type: text/html", body)
}

pub fn silence() -> Reply {
    Reply::Endless(vec![], vec![], PATIENCE)
}

pub struct Site {
    origin: Url,
    log: Arc<Mutex<Vec<Seen>>>,
}

impl Site {
    pub async fn start(answer: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Site {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
        let site = Site { origin, log: Arc::default() };
        let log = site.log.clone();
        let answer = Arc::new(move |seen: Seen| {
            log.lock().unwrap().push(seen.clone());
            answer(&seen)
        });
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let answer = answer.clone();
                tokio::spawn(async move { serve(socket, &*answer).await });
            }
        });
        site
    }

    pub async fn always(reply: Reply) -> Site {
        Site::start(move |_| reply.clone()).await
    }

    pub fn url(&self, path: &str) -> Url {
        self.origin.join(path).unwrap()
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.log.lock().unwrap().clone()
    }

    pub async fn get(&self) -> Result<Response, FetchError> {
        Fetcher::new(PATIENCE, None).unwrap().get(request(&self.url("/"))).await
    }
}

pub fn request(url: &Url) -> Request<'_> {
    Request { url, headers: &[], cookies: None, etag: None, last_modified: None, private_ok: true }
}

pub async fn until(what: &str, condition: impl Fn() -> bool) {
    let wait = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(PATIENCE, wait).await.unwrap_or_else(|_| panic!("never happened: {what}"));
}

async fn serve(socket: TcpStream, answer: &(dyn Fn(Seen) -> Reply + Sync)) -> std::io::Result<()> {
    let mut socket = BufReader::new(socket);
    let mut head = String::new();
    while socket.read_line(&mut head).await? > 2 {}
    let mut seen = Seen { path: head.split(' ').nth(1).unwrap_or_default().into(), head, body: String::new() };
    let length = seen.header("content-length").map_or(0, |length| length.parse().unwrap());
    (&mut socket).take(length).read_to_string(&mut seen.body).await?;
    match answer(seen) {
        Reply::Raw(bytes) => socket.write_all(&bytes).await,
        Reply::Endless(first, again, pause) => {
            socket.write_all(&first).await?;
            loop {
                socket.write_all(&again).await?;
                tokio::time::sleep(pause).await;
            }
        }
    }
}
