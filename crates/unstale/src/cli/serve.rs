//! `serve` and `mcp`: the commands that run until they are told to stop, and then end with status 0.

use std::io::{self, Write};
use std::sync::Arc;

use clap::Args;
use tokio::net::TcpListener;
use unstale_engine::{Daemon, Engine, Event, Observer, now};

use super::exit::{Error, Exit, Result};
use super::{Context, summary};
use crate::{http, mcp};

#[derive(Args)]
pub struct Serve {
    /// Beyond loopback, this takes a `token` in [server]
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7878")]
    listen: String,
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
        let guarded = move |engine: &Engine| {
            match engine.config().server.token {
            None if !is_local => Err(unstale_engine::Error::Usage(
                "listening beyond loopback takes a token\nAdd [server] with token = \"${UNSTALE_TOKEN}\" to unstale.toml".into(),
            )),
            _ => Ok(()),
        }
        };
        let daemon = Daemon::new(context.open_with(logger()).await?, false).await?;
        guarded(&daemon.engine())?;
        let listener = TcpListener::bind(&addresses[..]).await.map_err(|error| Error::failed(wrong(error)))?;
        log(&format!("serving http://{}", listener.local_addr()?));
        tokio::select! {
            served = http::serve(listener, daemon.clone()) => served?,
            never = daemon.run(guarded) => match never {},
            () = stopped => log("stopped"),
        }
        daemon.engine().close().await;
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
        if self.allow_add {
            Engine::create(&context.dir)?;
        }
        let daemon = Daemon::new(context.open_with(logger()).await?, true).await?;
        tokio::select! {
            served = mcp::over_stdio(mcp::Server { daemon: daemon.clone(), allows_add: self.allow_add }) => served?,
            never = daemon.run(|_| Ok(())) => match never {},
            () = stopped => {}
        }
        daemon.engine().close().await;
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

fn logger() -> Observer {
    Arc::new(|event| match event {
        Event::Notice(text) => log(text),
        Event::Done(report) => log(&summary::in_a_log(report)),
        Event::Downloading { file, done, total } if total == Some(done) => log(&format!("downloaded {file}")),
        _ => {}
    })
}

fn log(text: &str) {
    let text = unstale_core::printable(text).replace('\n', "\n    ");
    let _ = writeln!(io::stderr(), "{} {text}", now().timestamp().strftime("%FT%TZ"));
}
