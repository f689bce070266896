//! A replication connection, which tokio-postgres does not offer: login, simple queries, and the two-way copy.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, BytesMut};
use postgres_protocol::authentication::{md5_hash, sasl};
use postgres_protocol::message::frontend;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, Host, SslMode, SslNegotiation};
use tokio_rustls::TlsConnector;

use super::{SESSION, refusal};
use crate::postgres::{Server, end_point_hash};
use crate::stream::reader::{Malformed, Reader};
use crate::stream::{Error, Socket};

const LOGIN: Duration = Duration::from_secs(30);
/// How long the server may stay silent. It is long because creating a slot waits for every open transaction, and a
/// server that decodes a huge transaction may not answer meanwhile.
pub const SILENCE: Duration = Duration::from_secs(600);

pub type Cells = Vec<Option<String>>;

pub struct Wire {
    socket: Box<dyn Socket>,
    inbox: BytesMut,
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Error::Outage(format!("the connection failed: {error}"))
    }
}

impl Wire {
    /// `login` is the configuration by which an ordinary connection reached `server`, with its user filled in.
    pub async fn connect(server: &Server, login: &Config) -> Result<Wire, Error> {
        let connecting = async {
            let (socket, certificate) = dial(server, login).await?;
            let mut wire = Wire { socket, inbox: BytesMut::new() };
            let user = login.get_user().unwrap_or_default();
            let database = login.get_dbname().unwrap_or(user);
            let mut parameters = vec![("user", user), ("database", database), ("replication", "database")];
            parameters.extend([("client_encoding", "UTF8"), ("application_name", "unstale")]);
            parameters.extend(login.get_options().map(|options| ("options", options)));
            wire.send(|out| frontend::startup_message(parameters, out)).await?;
            wire.log_in(login, user, certificate).await?;
            wire.query(SESSION).await?;
            Ok(wire)
        };
        let late = |_| Error::Outage(format!("{} did not answer a replication login", server.name()));
        timeout(LOGIN, connecting).await.map_err(late)?
    }

    async fn log_in(&mut self, login: &Config, user: &str, certificate: Option<Vec<u8>>) -> Result<(), Error> {
        let password = login.get_password().unwrap_or_default();
        let must_bind = login.get_channel_binding() == ChannelBinding::Require;
        let may_bind = login.get_channel_binding() != ChannelBinding::Disable;
        let (mut scram, mut proven) = (None, false);
        loop {
            let (tag, body) = self.receive().await?;
            let mut body = Reader(&body);
            match (tag, if tag == b'R' { body.i32()? } else { -1 }) {
                (b'Z', _) => return Ok(()),
                (_, 0 | 3 | 5) if !proven && (must_bind || scram.is_some()) => {
                    return Err(Error::Setup("the server did not prove that it knows the password".into()));
                }
                (_, -1 | 0) => {}
                (_, 3) => self.send(|out| frontend::password_message(password, out)).await?,
                (_, 5) => {
                    let hash = md5_hash(user.as_bytes(), password, body.array()?);
                    self.send(|out| frontend::password_message(hash.as_bytes(), out)).await?;
                }
                (_, 10) => {
                    let hash = if may_bind { certificate.as_deref().and_then(end_point_hash) } else { None };
                    let offers_binding =
                        body.0.split(|byte| *byte == 0).any(|it| it == sasl::SCRAM_SHA_256_PLUS.as_bytes());
                    let (mechanism, binding) = match hash {
                        Some(hash) if offers_binding => {
                            (sasl::SCRAM_SHA_256_PLUS, sasl::ChannelBinding::tls_server_end_point(hash))
                        }
                        _ if must_bind => {
                            return Err(Error::Setup(
                                "the server does not allow what `channel_binding` requires".into(),
                            ));
                        }
                        // This tells the server that the client supports channel binding, so it can detect that its own
                        // offer was removed in transit.
                        Some(_) => (sasl::SCRAM_SHA_256, sasl::ChannelBinding::unrequested()),
                        None => (sasl::SCRAM_SHA_256, sasl::ChannelBinding::unsupported()),
                    };
                    let scram = scram.insert(sasl::ScramSha256::new(password, binding));
                    self.send(|out| frontend::sasl_initial_response(mechanism, scram.message(), out)).await?;
                }
                (_, 11) => {
                    let scram = scram.as_mut().ok_or(Malformed)?;
                    scram.update(body.0)?;
                    self.send(|out| frontend::sasl_response(scram.message(), out)).await?;
                }
                (_, 12) => {
                    scram.as_mut().ok_or(Malformed)?.finish(body.0)?;
                    proven = true;
                }
                _ => return Err(Error::Setup("the server asks for a kind of login other than a password".into())),
            }
        }
    }

    /// Sends a query, whose rows `row` then gives one by one.
    pub async fn start(&mut self, sql: &str) -> Result<(), Error> {
        self.send(|out| frontend::query(sql, out)).await
    }

    /// Returns the query's next row, or `None` once the query has ended or has begun streaming (CopyBoth).
    pub async fn row(&mut self) -> Result<Option<Cells>, Error> {
        loop {
            let late =
                |_| Error::Outage("no answer in ten minutes; a long open transaction holds up a new slot".into());
            match timeout(SILENCE, self.receive()).await.map_err(late)?? {
                (b'D', body) => {
                    let mut body = Reader(&body);
                    let count = body.i16()?;
                    let cell = |_| Ok(body.sized()?.map(|bytes| String::from_utf8_lossy(bytes).into_owned()));
                    return (0..count).map(cell).collect::<Result<_, _>>().map(Some);
                }
                (b'Z' | b'W', _) => return Ok(None),
                _ => {}
            }
        }
    }

    /// Runs a query to its end, and gives its last row.
    pub async fn query(&mut self, sql: &str) -> Result<Cells, Error> {
        self.start(sql).await?;
        let mut last = Vec::new();
        while let Some(row) = self.row().await? {
            last = row;
        }
        Ok(last)
    }

    /// Returns the next message of the replication stream. Cancelling the call loses nothing.
    pub async fn copied(&mut self) -> Result<BytesMut, Error> {
        loop {
            match self.receive().await? {
                (b'd', body) => return Ok(body),
                (b'c' | b'C', _) => return Err(Error::Outage("the server is shutting down".into())),
                _ => {}
            }
        }
    }

    /// Says that the log before `stored` is no longer needed. With `ask`, the server answers how far it has read.
    pub async fn report(&mut self, stored: u64, ask: bool) -> Result<(), Error> {
        let status = [b"r", &stored.to_be_bytes().repeat(3)[..], &[0; 8], &[u8::from(ask)]].concat();
        self.send(|out| frontend::CopyData::new(&status[..]).map(|data| data.write(out))).await
    }

    /// Waits until the server hangs up, by when it has taken our last report and let go of the slot.
    pub async fn close(mut self) {
        let goodbye = self.send(|out| {
            frontend::terminate(out);
            Ok(())
        });
        if goodbye.await.is_ok() {
            let _ = timeout(Duration::from_secs(2), async { while self.receive().await.is_ok() {} }).await;
        }
    }

    async fn send(&mut self, write: impl FnOnce(&mut BytesMut) -> io::Result<()>) -> Result<(), Error> {
        let mut out = BytesMut::new();
        write(&mut out)?;
        self.socket.write_all(&out).await?;
        Ok(self.socket.flush().await?)
    }

    async fn receive(&mut self) -> Result<(u8, BytesMut), Error> {
        loop {
            if let [tag, a, b, c, d, ref rest @ ..] = self.inbox[..] {
                let length = (u32::from_be_bytes([a, b, c, d]) as usize).checked_sub(4).ok_or(Malformed)?;
                if rest.len() >= length {
                    self.inbox.advance(5);
                    let body = self.inbox.split_to(length);
                    return if tag == b'E' { Err(server_error(Reader(&body))?) } else { Ok((tag, body)) };
                }
            }
            self.inbox.reserve(64 << 10);
            if self.socket.read_buf(&mut self.inbox).await? == 0 {
                return Err(Error::Outage("the server closed the connection".into()));
            }
        }
    }
}

fn server_error(mut body: Reader) -> Result<Error, Malformed> {
    let (mut code, mut message) = (String::new(), String::new());
    loop {
        match body.u8()? {
            0 => return Ok(refusal(&code, &message)),
            b'C' => code = body.terminated()?,
            b'M' => message = body.terminated()?,
            _ => drop(body.terminated()?),
        }
    }
}

/// The socket, and the server's certificate if it is encrypted.
async fn dial(server: &Server, config: &Config) -> Result<(Box<dyn Socket>, Option<Vec<u8>>), Error> {
    let port = config.get_ports().first().copied().unwrap_or(5432);
    let host = match config.get_hosts() {
        [Host::Tcp(host)] => host,
        #[cfg(unix)]
        [Host::Unix(folder)] => {
            let socket = tokio::net::UnixStream::connect(folder.join(format!(".s.PGSQL.{port}"))).await?;
            return Ok((Box::new(socket), None));
        }
        _ => return Err(Error::Setup("a replication slot lives on one server; name one host in `url`".into())),
    };
    let mut socket = match config.get_hostaddrs().first() {
        Some(address) => TcpStream::connect((*address, port)).await?,
        None => TcpStream::connect((host.as_str(), port)).await?,
    };
    socket.set_nodelay(true)?;
    if config.get_ssl_mode() == SslMode::Disable {
        return Ok((Box::new(socket), None));
    }
    if config.get_ssl_negotiation() != SslNegotiation::Direct {
        let mut request = BytesMut::new();
        frontend::ssl_request(&mut request);
        socket.write_all(&request).await?;
        match socket.read_u8().await? {
            b'S' => {}
            _ if config.get_ssl_mode() == SslMode::Prefer => return Ok((Box::new(socket), None)),
            _ => return Err(Error::Setup("the server offers no TLS, which `sslmode` asks for".into())),
        }
    }
    let name = host.clone().try_into().map_err(|_| Error::Setup(format!("`{host}` is not a host's name")))?;
    let socket = TlsConnector::from(Arc::new(server.tls.clone())).connect(name, socket).await?;
    let certificate = socket.get_ref().1.peer_certificates().and_then(<[_]>::first).map(|it| it.to_vec());
    Ok((Box::new(socket), certificate))
}
