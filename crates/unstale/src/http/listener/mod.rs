//! Accepts HTTP connections, and keeps slow or silent clients from using them up.
//!
//! Every wait for a client has a deadline. When connections run short, the one that has waited longest for its client is
//! closed. A request that the server is working on is never cut.

mod connection;
#[cfg(test)]
mod tests;

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use axum::Router;
use tokio::net::TcpListener;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::sleep;
use unstale_net::fetch::open_file_limit;

use self::connection::Activity;

/// A connection is not closed to make room before its client has had this long to speak.
const GRACE: Duration = Duration::from_millis(500);
/// How long to wait before looking again, when there is no room and nothing can be closed.
const RETRY: Duration = Duration::from_millis(20);

#[derive(Clone, Copy)]
pub struct Limits {
    /// For the head of a request, which also ends an idle connection, and for a pause in its body.
    pub read_timeout: Duration,
    /// For a client that takes nothing of its response.
    pub write_timeout: Duration,
    pub connections: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { read_timeout: Duration::from_secs(10), write_timeout: Duration::from_secs(30), connections: 1024 }
    }
}

/// Serves until it is dropped, which closes every connection.
pub async fn serve(listener: TcpListener, routes: Router, limits: Limits) -> Infallible {
    let mut connections = Connections::default();
    loop {
        let accepted = listener.accept().await;
        connections.forget_closed();
        match accepted {
            Ok((socket, _)) => {
                // Half of the process's files are left for the store and for fetching.
                while connections.open.len()
                    >= limits.connections.min(open_file_limit().unwrap_or(usize::MAX) / 2).max(1)
                {
                    connections.make_room().await;
                }
                let activity = Activity::new();
                let task = connections.tasks.spawn(connection::serve(socket, routes.clone(), activity.clone(), limits));
                connections.open.push((task, activity));
            }
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            // The process is out of files or memory.
            Err(_) => connections.make_room().await,
        }
    }
}

#[derive(Default)]
struct Connections {
    tasks: JoinSet<()>,
    open: Vec<(AbortHandle, Activity)>,
}

impl Connections {
    fn forget_closed(&mut self) {
        while self.tasks.try_join_next().is_some() {}
        self.open.retain(|(task, _)| !task.is_finished());
    }

    /// Closes the connection that has waited longest for its client, and gives any connection a moment to end.
    async fn make_room(&mut self) {
        let waiting = self.open.iter().filter_map(|(task, activity)| Some((activity.waiting_since()?, task)));
        if let Some((since, task)) = waiting.min_by_key(|(since, _)| *since)
            && since.elapsed() >= GRACE
        {
            task.abort();
        }
        tokio::select! {
            Some(_) = self.tasks.join_next() => {}
            () = sleep(RETRY) => {}
        }
        self.forget_closed();
    }
}
