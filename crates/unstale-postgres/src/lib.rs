//! Connects to PostgreSQL as libpq would, with `sslmode` and `sslrootcert` honoured. No error shows a password.

use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

/// For each address, unless the URL sets `connect_timeout`. It covers the login too: a pooler may accept and then stall.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Notices a vanished server in minutes, where the system's default takes hours.
const KEEPALIVE_IDLE: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The URL is wrong, so trying again will not help.
    #[error("{0}")]
    Url(String),
    #[error("cannot connect to {server}: {cause}")]
    Connect { server: String, cause: String, may_pass: bool },
}

/// Opens a connection, which a task of the current runtime drives until the client is dropped.
pub async fn connect(url: &str) -> Result<Client, Error> {
    Server::parse(url)?.connect().await
}

/// What the server said, or else the innermost cause. The error's own `Display` is only "db error".
pub fn describe(error: &tokio_postgres::Error) -> String {
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    error.as_db_error().map_or_else(|| causes.last().unwrap_or(error).to_string(), |said| said.message().to_owned())
}

/// Whether trying again may help: the connection broke, or the server is restarting, crowded or failing over.
pub fn may_pass(error: &tokio_postgres::Error) -> bool {
    let is_io = |cause: &(dyn std::error::Error + 'static)| cause.is::<std::io::Error>();
    match error.code().map(SqlState::code) {
        // A protocol violation is in the class of broken connections, but is the client's fault.
        Some("08P01") => false,
        Some(code) => ["08", "40", "57P", "53300", "25P03", "25006"].iter().any(|class| code.starts_with(class)),
        None => error.is_closed() || std::error::Error::source(error).is_some_and(is_io),
    }
}

/// A parsed `postgres://` URL.
#[derive(Clone)]
pub struct Server {
    pub config: Config,
    pub tls: ClientConfig,
}

impl Server {
    pub fn parse(url: &str) -> Result<Self, Error> {
        let (url, mode, roots) = without_tls_options(url)?;
        let mut config: Config = url.parse().map_err(|_| {
            let example = "postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=require";
            Error::Url(format!("cannot read the PostgreSQL URL, or one of its options; write it as {example}"))
        })?;
        // As in libpq, the weaker modes encrypt without asking who answers, unless they are given a root.
        let rooted = roots.is_some();
        let (ssl_mode, checks_chain, checks_name) = match mode.as_deref() {
            None if roots.as_deref() == Some("system") => (SslMode::Require, true, true),
            Some("disable") => (SslMode::Disable, false, false),
            None | Some("allow" | "prefer") => (SslMode::Prefer, rooted, false),
            Some("require") => (SslMode::Require, rooted, false),
            Some("verify-ca") if rooted => (SslMode::Require, true, false),
            // Anyone can have a certificate from a public authority, so there only the name proves anything.
            Some("verify-ca" | "verify-full") => (SslMode::Require, true, true),
            Some(_) => return Err(Error::Url("sslmode is disable, prefer, require, verify-ca or verify-full".into())),
        };
        config.ssl_mode(ssl_mode);
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        if config.get_application_name().is_none() {
            config.application_name("unstale");
        }

        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let chain = checks_chain.then(|| authorities(roots.as_deref(), &provider)).transpose().map_err(Error::Url)?;
        let checks_name = checks_name || roots.as_deref() == Some("system");
        let tls = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .map_err(|error| Error::Url(error.to_string()))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier { chain, checks_name, provider }))
            .with_no_client_auth();
        Ok(Self { config, tls })
    }

    /// `host:port/database`: fit to show and to store.
    pub fn name(&self) -> String {
        let host = match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            #[cfg(unix)]
            Some(Host::Unix(path)) => path.display().to_string(),
            None => String::new(),
        };
        let port = self.config.get_ports().first().unwrap_or(&5432);
        format!("{host}:{port}/{}", self.config.get_dbname().or(self.config.get_user()).unwrap_or_default())
    }

    pub async fn connect(&self) -> Result<Client, Error> {
        let failed = |cause, may_pass| Error::Connect { server: self.name(), cause, may_pass };
        let each = *self.config.get_connect_timeout().unwrap_or(&CONNECT_TIMEOUT);
        let patience = each.saturating_mul(self.config.get_hosts().len().max(1) as u32);
        let connecting = self.config.connect(MakeRustlsConnect::new(self.tls.clone()));
        let (client, connection) = tokio::time::timeout(patience, connecting)
            .await
            .map_err(|_| failed(format!("no answer in {} s", patience.as_secs()), true))?
            .map_err(|error| failed(describe(&error), may_pass(&error)))?;
        // A broken connection shows as an error of the client's next call.
        tokio::spawn(connection);
        Ok(client)
    }
}

/// Takes out `sslmode` and `sslrootcert`, which tokio-postgres knows in part or not at all.
fn without_tls_options(url: &str) -> Result<(String, Option<String>, Option<String>), Error> {
    // SQLAlchemy names its driver in the scheme, and people paste such URLs.
    let scheme = url.split_once("://").map(|(scheme, rest)| (scheme.split('+').next(), rest));
    let Some((Some("postgres" | "postgresql"), rest)) = scheme else {
        return Err(Error::Url("a PostgreSQL URL starts with postgres://".into()));
    };
    let (login, rest) = rest.split_at(rest.find('@').map_or(0, |at| at + 1));
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    // It would put part of a password where the host goes, which is shown.
    if place.contains('@') {
        return Err(Error::Url("the PostgreSQL URL is ambiguous; write an @ in its password as %40".into()));
    }
    let (mut mode, mut roots, mut kept) = (None, None, Vec::new());
    for option in query.split('&').filter(|option| !option.is_empty()) {
        let decoded = |value| Some(percent_decode_str(value).decode_utf8_lossy().into_owned());
        match option.split_once('=') {
            Some(("sslmode", value)) => mode = decoded(value),
            Some(("sslrootcert", value)) => roots = decoded(value),
            _ => kept.push(option),
        }
    }
    // The first is a default: a later option of the same name replaces it.
    let idle = format!("keepalives_idle={}", KEEPALIVE_IDLE.as_secs());
    kept.insert(0, &idle);
    Ok((format!("postgres://{login}{place}?{}", kept.join("&")), mode, roots))
}

fn authorities(path: Option<&str>, provider: &Arc<CryptoProvider>) -> Result<Arc<dyn ServerCertVerifier>, String> {
    let Some(path) = path.filter(|path| *path != "system") else {
        let system = rustls_platform_verifier::Verifier::new(provider.clone());
        return Ok(Arc::new(system.map_err(|error| format!("cannot read the system's certificates: {error}"))?));
    };
    let unreadable = |error: &dyn std::error::Error| format!("cannot read sslrootcert {path}: {error}");
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_file_iter(path).map_err(|e| unreadable(&e))? {
        roots.add(certificate.map_err(|e| unreadable(&e))?).map_err(|e| unreadable(&e))?;
    }
    let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build();
    Ok(verifier.map_err(|e| unreadable(&e))?)
}

/// Checks as much of the server's certificate as `sslmode` asks for.
#[derive(Debug)]
struct Verifier {
    chain: Option<Arc<dyn ServerCertVerifier>>,
    checks_name: bool,
    provider: Arc<CryptoProvider>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        use CertificateError::{NotValidForName, NotValidForNameContext};
        match self.chain.as_ref().map(|chain| chain.verify_server_cert(certificate, intermediates, name, ocsp, now)) {
            // The name is checked last, so this error means that the chain was good.
            Some(Err(rustls::Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. })))
                if !self.checks_name =>
            {
                Ok(ServerCertVerified::assertion())
            }
            Some(verdict) => verdict,
            None => Ok(ServerCertVerified::assertion()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
