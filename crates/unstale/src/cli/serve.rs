//! `serve` and `mcp`: the commands that run until they are told to stop, and then end with status 0.

use std::io;

use clap::Args;
use tokio::net::TcpListener;
use tracing::info;
use unstale::{DaemonOptions, Event, OpenOptions};

use super::exit::{Error, Exit, Result};
use super::{Context, summary};
use crate::{http, mcp};

#[derive(Args)]
pub struct Serve {
    /// Beyond loopback, this takes a `token` in [server]
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7878")]
    listen: String,
    /// Let the dashboard and the API add and remove sites
    #[arg(long)]
    allow_add: bool,
}

impl Serve {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let stopped = stop_signal()?;
        let wrong = |error: io::Error| {
            format!("cannot listen on {}: {error}\nGive another address, as --listen 127.0.0.1:7879", self.listen)
        };
        let addresses: Vec<_> =
            tokio::net::lookup_host(&self.listen).await.map_err(|error| Error::usage(wrong(error)))?.collect();
        let is_local = addresses.iter().all(|address| address.ip().is_loopback());
        // An empty folder becomes a new index, unless a token is needed, which only an existing file can give.
        let index = context.open_with(OpenOptions::new().must_exist(!is_local).require_token(!is_local)).await?;
        index.observe(log_event);
        let daemon = index.daemon(DaemonOptions { roaming: false }).await?;
        let listener = TcpListener::bind(&addresses[..]).await.map_err(|error| Error::failed(wrong(error)))?;
        let address = listener.local_addr()?;
        // Scripts read the address from this line, so it shows even if a variable of the configuration holds its host.
        info!(public = true, "serving http://{address}");
        tokio::select! {
            never = http::serve(listener, index, http::Options { allows_add: self.allow_add, is_local }) => match never {},
            () = daemon.run() => {}
            () = stopped => info!("stopped"),
        }
        Ok(Exit::Done)
    }
}

#[derive(Args)]
pub struct Mcp {
    /// Offer the tool `add_source`, with which an agent can index a public site
    #[arg(long)]
    allow_add: bool,
}

impl Mcp {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let stopped = stop_signal()?;
        let index = context.open_with(OpenOptions::new().must_exist(!self.allow_add)).await?;
        index.observe(log_event);
        let daemon = index.daemon(DaemonOptions { roaming: true }).await?;
        tokio::select! {
            served = mcp::over_stdio(mcp::Server { index, allows_add: self.allow_add }) => served?,
            () = daemon.run() => {}
            () = stopped => {}
        }
        Ok(Exit::Done)
    }
}

/// Signals are caught from this call on.
#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}

fn log_event(event: Event) {
    match event {
        Event::Notice(text) => info!("{text}"),
        Event::Done(report) => info!("{}", summary::in_a_log(report)),
        Event::Downloading { file, done, total } if total == Some(done) => info!("downloaded {file}"),
        _ => {}
    }
}
