//! A connection to one broker, logged in, with one request in flight at a time.

use std::ops::RangeInclusive;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout};

use super::address::Address;
use super::protocol::{Api, Body, Fields};
use crate::stream::reader::Malformed;
use crate::stream::{Error, Socket};

const CONNECT: Duration = Duration::from_secs(10);
const REPLY: Duration = Duration::from_secs(60);
/// The largest reply. A broker sends a whole batch however few bytes are asked for, and by default it accepts requests
/// of up to 100 MiB from producers.
const MAX_REPLY: u32 = 128 << 20;

pub struct Broker {
    socket: Box<dyn Socket>,
    sent: i32,
    /// Each API's key, and its oldest and newest version.
    versions: Vec<(i16, i16, i16)>,
    /// When to log in again, if the broker limits the length of a SASL session.
    pub renew_at: Option<Instant>,
}

impl Broker {
    pub async fn connect(address: &Address, host: &str, port: u16) -> Result<Broker, Error> {
        let connecting = async {
            let socket = TcpStream::connect((host, port)).await?;
            socket.set_nodelay(true)?;
            let socket: Box<dyn Socket> = match &address.tls {
                Some(tls) => Box::new(tls.connect(host.to_string().try_into().map_err(|_| Malformed)?, socket).await?),
                None => Box::new(socket),
            };
            let mut broker = Broker { socket, sent: 0, versions: Vec::new(), renew_at: None };
            let reply = broker.call(Api::Versions, 0, Body::default()).await?;
            let mut fields = Fields::new(&reply);
            fields.i16()?;
            broker.versions = fields.list(|it| Ok((it.i16()?, it.i16()?, it.i16()?)))?;
            if let Some(login) = &address.login {
                login.perform(&mut broker).await?;
            }
            Ok(broker)
        };
        timeout(CONNECT, connecting).await.unwrap_or_else(|_| Err(Error::Outage("no answer".into()))).map_err(|error| {
            let Error::Outage(cause) = error else { return error };
            Error::Outage(format!("cannot connect to {host}:{port}: {cause}"))
        })
    }

    /// Logs in again on the same connection if the session is about to end, as KIP-368 has it.
    pub async fn renew_session(&mut self, address: &Address) -> Result<(), Error> {
        match (&address.login, self.renew_at) {
            (Some(login), Some(due)) if Instant::now() >= due => login.perform(self).await,
            _ => Ok(()),
        }
    }

    /// Returns the newest version of `api` within `ours` that the broker supports.
    pub fn version(&self, api: Api, ours: RangeInclusive<i16>) -> Result<i16, Error> {
        let (_, oldest, newest) = self.versions.iter().copied().find(|it| it.0 == api as i16).unwrap_or((0, 0, -1));
        let shared = ours.rev().find(|version| (oldest..=newest).contains(version));
        shared.ok_or_else(|| {
            Error::Setup(format!("the broker has no version of {api:?} that we speak (Kafka 1.0 and later)"))
        })
    }

    pub async fn call(&mut self, api: Api, version: i16, body: Body) -> Result<Vec<u8>, Error> {
        self.sent = self.sent.wrapping_add(1);
        let header = Body::default().i16(api as i16).i16(version).i32(self.sent).text("unstale");
        let frame = Body::default().sized(&header.raw(&body.0).0);
        let exchange = async {
            self.socket.write_all(&frame.0).await?;
            self.socket.flush().await?;
            let length = self.socket.read_u32().await?;
            if !(4..=MAX_REPLY).contains(&length) || self.socket.read_i32().await? != self.sent {
                return Err(std::io::ErrorKind::InvalidData.into());
            }
            let mut reply = vec![0; length as usize - 4];
            self.socket.read_exact(&mut reply).await.map(|_| reply)
        };
        match timeout(REPLY, exchange).await {
            Ok(Ok(reply)) => Ok(reply),
            // A broker just closes the connection on a client that lacks TLS or a login, so the message suggests both.
            Ok(Err(error)) if self.sent <= 2 => Err(Error::Outage(format!(
                "the broker hung up ({error}); if it needs TLS or SASL, put ?tls=true or USER:PASSWORD@ in the URL"
            ))),
            Ok(Err(error)) => Err(error.into()),
            Err(_) => Err(Error::Outage("the broker did not answer in a minute".into())),
        }
    }
}
