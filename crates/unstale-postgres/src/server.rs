//! Opens connections: tries each host in turn, until one is of the kind that `target_session_attrs` asks for.

use std::path::PathBuf;

use rustls::ClientConfig;
use tokio_postgres::config::{ChannelBinding, LoadBalanceHosts, SslMode};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Config, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::hosts::{CONNECT_TIMEOUT, Host, hosts};
use crate::parameters::Parameters;
use crate::{Error, describe, may_pass, password_file, tls};

/// A condition in SQL that a server must meet, or `None` if any will do.
type Target = Option<&'static str>;

const STANDBY: Target = Some("pg_is_in_recovery()");
/// For each value of `target_session_attrs`, what is looked for among the hosts, in order.
const TARGETS: &[(&str, &[Target])] = &[
    ("any", &[None]),
    ("read-write", &[Some("current_setting('transaction_read_only') = 'off'")]),
    ("read-only", &[Some("current_setting('transaction_read_only') = 'on'")]),
    ("primary", &[Some("NOT pg_is_in_recovery()")]),
    ("standby", &[STANDBY]),
    ("prefer-standby", &[STANDBY, None]),
];

/// An SQL expression whose value differs between any two sessions that are open at once, even on different servers.
const SESSION_ID: &str = "concat(pg_backend_pid(), ' ', extract(epoch FROM pg_postmaster_start_time()))";

/// A parsed `postgres://` URL, completed from the environment.
#[derive(Clone)]
pub struct Server {
    hosts: Vec<Host>,
    targets: &'static [Target],
    password_file: Option<PathBuf>,
    /// The user name that is looked up in the password file if the parameters give none.
    system_user: String,
    pub tls: ClientConfig,
}

impl Server {
    pub fn parse(url: &str) -> Result<Self, Error> {
        Self::parse_with(url, &|name| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned()))
    }

    /// As `parse`, with `environment` in place of the process's own.
    pub fn parse_with(url: &str, environment: &dyn Fn(&str) -> Option<String>) -> Result<Self, Error> {
        let parameters = Parameters::gather(url, environment).map_err(Error::Url)?;
        let (ssl_mode, tls) = tls::configure(&parameters).map_err(Error::Url)?;
        Ok(Self {
            hosts: hosts(&parameters, ssl_mode).map_err(Error::Url)?,
            targets: parameters.choice("target_session_attrs", TARGETS).map_err(Error::Url)?.unwrap_or(&[None]),
            password_file: parameters.get("passfile").map(PathBuf::from).or_else(|| parameters.in_home(".pgpass")),
            system_user: environment("USER").or_else(|| environment("LOGNAME")).unwrap_or_default(),
            tls,
        })
    }

    /// Returns `host:port/database` for the first host. It holds no password, so it is safe to show and to store.
    pub fn name(&self) -> String {
        let Host { name, port, config } = &self.hosts[0];
        format!("{name}:{port}/{}", config.get_dbname().or(config.get_user()).unwrap_or_default())
    }

    pub fn has_one_host(&self) -> bool {
        self.hosts.len() == 1
    }

    pub async fn connect(&self) -> Result<Client, Error> {
        Ok(self.connect_with_config().await?.0)
    }

    /// Connects, and also returns the host, password and TLS mode that worked, for a caller that opens its own socket.
    pub async fn connect_with_config(&self) -> Result<(Client, Config), Error> {
        let mut hosts: Vec<&Host> = self.hosts.iter().collect();
        if hosts[0].config.get_load_balance_hosts() == LoadBalanceHosts::Random {
            fastrand::shuffle(&mut hosts);
        }
        let mut failure = self.failure("it has no host".into(), false);
        for target in self.targets {
            for host in &hosts {
                let limit = *host.config.get_connect_timeout().unwrap_or(&CONNECT_TIMEOUT);
                failure = match tokio::time::timeout(limit, self.try_host(host, *target)).await {
                    Ok(Ok(connected)) => return Ok(connected),
                    Ok(Err(error)) => error,
                    Err(_) => self.failure(format!("no answer in {} s", limit.as_secs()), true),
                };
            }
        }
        Err(failure)
    }

    /// Fails if a pooler passes the session behind `client` among its clients, as PgBouncer's transaction mode does.
    /// Settings and locks would then leak to other programs. The test leaves nothing on the server.
    pub async fn require_own_session(&self, client: &Client) -> Result<(), Error> {
        let other = self.connect().await?;
        // A pooler hands out either the session that was last used, or the next in turn. So either `other` sees the
        // session of `client`, or that of `client` changes between queries.
        let own = self.evaluate(client, SESSION_ID).await?;
        if self.evaluate(client, SESSION_ID).await? == own
            && self.evaluate(&other, SESSION_ID).await? != own
            && self.evaluate(client, SESSION_ID).await? == own
        {
            return Ok(());
        }
        Err(Error::Url(format!(
            "{} is a pooler that shares sessions among clients, such as PgBouncer in transaction mode, and unstale \
             needs its own; connect to the server directly, or through a pool with pool_mode = session",
            self.name()
        )))
    }

    async fn try_host(&self, host: &Host, target: Target) -> Result<(Client, Config), Error> {
        let mut config = host.config.clone();
        let mut warning = None;
        match self.stored_password(host) {
            Ok(Some(password)) => _ = config.password(password),
            Ok(None) => {}
            Err(ignored) => warning = Some(ignored),
        }
        let client = self.log_in(&mut config).await.map_err(|error| match warning {
            Some(warning) => self.failure(format!("{}; {warning}", describe(&error)), may_pass(&error)),
            None => self.failure_of(&error),
        })?;
        if let Some(condition) = target
            && self.evaluate(&client, condition).await?.as_deref() != Some("t")
        {
            return Err(self.failure("no host is of the kind that target_session_attrs asks for".into(), true));
        }
        Ok((client, config))
    }

    /// Looks the password up in the password file, unless one was given. The file is read for each connection, so a
    /// password that is rotated there needs no restart.
    fn stored_password(&self, Host { name, port, config }: &Host) -> Result<Option<String>, String> {
        let (Some(path), None) = (&self.password_file, config.get_password()) else { return Ok(None) };
        let user = config.get_user().unwrap_or(&self.system_user);
        let find = |host: &str| {
            password_file::find(path, [host, &port.to_string(), config.get_dbname().unwrap_or(user), user])
        };
        match find(name)? {
            None if name.starts_with('/') => find("localhost"),
            found => Ok(found),
        }
    }

    /// Where TLS is only preferred and pg_hba.conf refuses it, this tries without, and leaves `config` saying so.
    async fn log_in(&self, config: &mut Config) -> Result<Client, tokio_postgres::Error> {
        let may_be_plain =
            config.get_ssl_mode() == SslMode::Prefer && config.get_channel_binding() != ChannelBinding::Require;
        match self.open(config).await {
            Err(refused) if may_be_plain && refused.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION) => {
                config.ssl_mode(SslMode::Disable);
                self.open(config).await.map_err(|error| if error.code() == refused.code() { refused } else { error })
            }
            opened => opened,
        }
    }

    async fn open(&self, config: &Config) -> Result<Client, tokio_postgres::Error> {
        let (client, connection) = config.connect(MakeRustlsConnect::new(self.tls.clone())).await?;
        // A broken connection shows as an error of the client's next call.
        tokio::spawn(connection);
        Ok(client)
    }

    /// The value of an expression as text. It prepares no statement, which could outlive it in a pooler's session.
    async fn evaluate(&self, client: &Client, expression: &str) -> Result<Option<String>, Error> {
        let answer = client.simple_query(&format!("SELECT {expression}")).await;
        Ok(answer.map_err(|error| self.failure_of(&error))?.iter().find_map(|message| match message {
            SimpleQueryMessage::Row(row) => row.try_get(0).ok()?.map(String::from),
            _ => None,
        }))
    }

    fn failure(&self, cause: String, may_pass: bool) -> Error {
        Error::Connect { server: self.name(), cause, may_pass }
    }

    fn failure_of(&self, error: &tokio_postgres::Error) -> Error {
        self.failure(describe(error), may_pass(error))
    }
}
