//! Turns connection parameters into one tokio-postgres configuration for each host that they name.

use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, LoadBalanceHosts, SslMode, SslNegotiation};

use crate::parameters::Parameters;

const DEFAULT_PORT: u16 = 5432;
/// The time limit for connecting to each host, unless `connect_timeout` is set. It covers the login too, since a pooler
/// may accept and then stall.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// TCP keepalives start after this long, so a vanished server is noticed in minutes, not the system's default hours.
const KEEPALIVE_IDLE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Host {
    /// A host's name or address, or the folder of a Unix socket.
    pub name: String,
    pub port: u16,
    pub config: Config,
}

/// Returns the configuration of each host that the parameters name. The list is never empty.
pub fn hosts(parameters: &Parameters, ssl_mode: SslMode) -> Result<Vec<Host>, String> {
    let shared = shared_config(parameters, ssl_mode)?;
    let names = parameters.list("host");
    let addresses = parameters.list("hostaddr");
    let ports = parameters.list("port");
    let count = names.len().max(addresses.len()).max(1);
    if !names.is_empty() && !addresses.is_empty() && names.len() != addresses.len() {
        return Err(format!("{} must have one address for each host", parameters.label("hostaddr")));
    }
    if ports.len() > 1 && ports.len() != count {
        return Err(format!("{} must have one port, or one for each host", parameters.label("port")));
    }
    let host = |index: usize| {
        let address = addresses.get(index).filter(|address| !address.is_empty());
        let name = names.get(index).filter(|name| !name.is_empty()).or(address);
        let name =
            name.ok_or("the PostgreSQL URL names no host; write postgres://USER@HOST/DATABASE, or set PGHOST")?;
        let port = match ports.get(index).or(ports.first()).filter(|port| !port.is_empty()) {
            Some(port) => port.parse().map_err(|_| format!("{} must be a port's number", parameters.label("port")))?,
            None => DEFAULT_PORT,
        };
        let mut config = shared.clone();
        config.host(*name).port(port);
        if let Some(address) = address {
            let malformed = |_| format!("{} must be an IP address", parameters.label("hostaddr"));
            config.hostaddr(address.parse().map_err(malformed)?);
        } else if name.starts_with('/') {
            parameters.refuse("requirepeer", "unset it, and protect the socket's folder by its permissions")?;
            // A server offers no TLS on a Unix socket, so libpq ignores `sslmode` there.
            config.ssl_mode(SslMode::Disable);
        }
        Ok(Host { name: name.to_string(), port, config })
    };
    (0..count).map(host).collect()
}

fn shared_config(parameters: &Parameters, ssl_mode: SslMode) -> Result<Config, String> {
    parameters.refuse("require_auth", "unset it; channel_binding=require also admits only SCRAM")?;
    parameters.choice("gssencmode", &[("disable", ()), ("prefer", ())])?;
    parameters.choice("min_protocol_version", &[("3.0", ())])?;

    let mut config = Config::new();
    if let Some(user) = parameters.get("user") {
        config.user(user);
    }
    if let Some(password) = parameters.bytes("password") {
        config.password(password);
    }
    if let Some(database) = parameters.get("dbname") {
        config.dbname(database);
    }
    if let Some(options) = parameters.get("options") {
        config.options(options);
    }
    let application = parameters.get("application_name").or(parameters.get("fallback_application_name"));
    config.application_name(application.unwrap_or("unstale"));

    config.ssl_mode(ssl_mode);
    let negotiations = [("postgres", SslNegotiation::Postgres), ("direct", SslNegotiation::Direct)];
    let negotiation = parameters.choice("sslnegotiation", &negotiations)?.unwrap_or(SslNegotiation::Postgres);
    if negotiation == SslNegotiation::Direct && ssl_mode != SslMode::Require {
        return Err(format!("{}=direct needs sslmode=require or stronger", parameters.label("sslnegotiation")));
    }
    config.ssl_negotiation(negotiation);
    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    config.channel_binding(parameters.choice("channel_binding", &bindings)?.unwrap_or(ChannelBinding::Prefer));
    let orders = [("disable", LoadBalanceHosts::Disable), ("random", LoadBalanceHosts::Random)];
    config.load_balance_hosts(parameters.choice("load_balance_hosts", &orders)?.unwrap_or(LoadBalanceHosts::Disable));

    set_timeouts(&mut config, parameters)?;
    Ok(config)
}

fn set_timeouts(config: &mut Config, parameters: &Parameters) -> Result<(), String> {
    let seconds = |key| parameters.positive(key).map(|number| number.map(|it| Duration::from_secs(it.into())));
    config.connect_timeout(seconds("connect_timeout")?.unwrap_or(CONNECT_TIMEOUT));
    config.keepalives(parameters.get("keepalives").is_none() || parameters.positive("keepalives")?.is_some());
    config.keepalives_idle(seconds("keepalives_idle")?.unwrap_or(KEEPALIVE_IDLE));
    if let Some(interval) = seconds("keepalives_interval")? {
        config.keepalives_interval(interval);
    }
    if let Some(count) = parameters.positive("keepalives_count")? {
        config.keepalives_retries(count);
    }
    if let Some(milliseconds) = parameters.positive("tcp_user_timeout")? {
        config.tcp_user_timeout(Duration::from_millis(milliseconds.into()));
    }
    Ok(())
}
