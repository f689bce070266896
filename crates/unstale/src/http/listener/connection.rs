//! Serves one connection, with a deadline on each wait for its client, and reports whose turn it is.

use std::convert::Infallible;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes, HttpBody};
use axum::http::{Request, StatusCode};
use axum::response::{IntoResponse, Response};
use hyper::body::{Frame, Incoming, SizeHint};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Instant, Sleep, sleep};

use super::Limits;
use crate::http::problem::ProblemDetails;

/// A body must keep up this many bytes a second, so that a trickle cannot hold a connection.
const SLOWEST_BODY: f64 = 1024.0;

/// What one connection is doing, as its socket, its request and its response report it.
#[derive(Clone)]
pub struct Activity(Arc<Mutex<State>>);

struct State {
    /// A request has been received, and its response is not complete.
    is_answering: bool,
    /// The client has not made room for what is being written.
    is_blocked: bool,
    body_timed_out: bool,
    last_progress: Instant,
}

impl Activity {
    pub fn new() -> Self {
        let state =
            State { is_answering: false, is_blocked: false, body_timed_out: false, last_progress: Instant::now() };
        Self(Arc::new(Mutex::new(state)))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn progress(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state();
        state.last_progress = Instant::now();
        change(&mut state);
    }

    /// `None` while it is the server's turn.
    pub fn waiting_since(&self) -> Option<Instant> {
        let state = self.state();
        (state.is_blocked || !state.is_answering).then_some(state.last_progress)
    }
}

pub async fn serve(stream: TcpStream, routes: Router, activity: Activity, limits: Limits) {
    // Without it, responses are only slower.
    let _ = stream.set_nodelay(true);
    let socket = Socket { stream, activity: activity.clone(), timeout: limits.write_timeout, deadline: None };
    let service = service_fn(move |request| answer(request, routes.clone(), activity.clone(), limits.read_timeout));
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(limits.read_timeout);
    // An error here is the client's, and has ended its connection.
    let _ = builder.serve_connection(TokioIo::new(socket), service).await;
}

async fn answer(
    request: Request<Incoming>,
    routes: Router,
    activity: Activity,
    timeout: Duration,
) -> Result<Response<ResponseBody>, Infallible> {
    activity.progress(|state| state.is_answering = request.body().is_end_stream());
    let deadline = Box::pin(sleep(timeout));
    let request = request.map(|body| RequestBody { body, activity: activity.clone(), timeout, deadline });
    let mut response = TowerToHyperService::new(routes).call(request).await?;
    if activity.state().body_timed_out {
        let detail = format!("the body stopped for {} s, or came slower than 1 KiB a second", timeout.as_secs());
        response = ProblemDetails::new(StatusCode::REQUEST_TIMEOUT, detail).into_response();
    }
    activity.progress(|state| state.is_answering = true);
    Ok(response.map(|body| ResponseBody { body, activity }))
}

/// A request's body, which fails if it comes too slowly.
struct RequestBody {
    body: Incoming,
    activity: Activity,
    timeout: Duration,
    deadline: Pin<Box<Sleep>>,
}

impl HttpBody for RequestBody {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(context) else {
            ready!(self.deadline.as_mut().poll(context));
            self.activity.state().body_timed_out = true;
            return Poll::Ready(Some(Err(io::ErrorKind::TimedOut.into())));
        };
        let frame = frame.transpose().map_err(io::Error::other)?;
        let bytes = frame.as_ref().and_then(Frame::data_ref).map_or(0, Bytes::len);
        let now = Instant::now();
        let extended = self.deadline.deadline().max(now) + Duration::from_secs_f64(bytes as f64 / SLOWEST_BODY);
        let deadline = extended.min(now + self.timeout);
        self.deadline.as_mut().reset(deadline);
        self.activity.progress(|_| {});
        Poll::Ready(frame.map(Ok))
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// A route drops the body once it has read all that it wants, and from then on the client waits for the server.
impl Drop for RequestBody {
    fn drop(&mut self) {
        self.activity.progress(|state| state.is_answering = true);
    }
}

/// A response's body. Once it is dropped, the connection waits for its client again.
struct ResponseBody {
    body: Body,
    activity: Activity,
}

impl HttpBody for ResponseBody {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        Pin::new(&mut self.body).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Drop for ResponseBody {
    fn drop(&mut self) {
        self.activity.progress(|state| state.is_answering = false);
    }
}

/// A socket whose writes fail if the client takes nothing for too long.
struct Socket {
    stream: TcpStream,
    activity: Activity,
    timeout: Duration,
    /// It is set while a write is blocked.
    deadline: Option<Pin<Box<Sleep>>>,
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        if let Poll::Ready(written) = Pin::new(&mut self.stream).poll_write_vectored(context, slices) {
            self.deadline = None;
            self.activity.progress(|state| state.is_blocked = false);
            return Poll::Ready(written);
        }
        self.activity.state().is_blocked = true;
        let timeout = self.timeout;
        ready!(self.deadline.get_or_insert_with(|| Box::pin(sleep(timeout))).as_mut().poll(context));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
