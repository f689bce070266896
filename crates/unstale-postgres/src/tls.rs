//! Turns the `ssl*` parameters into a TLS configuration.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, SupportedProtocolVersion};
use tokio_postgres::config::SslMode;

use crate::parameters::Parameters;
use crate::password_file::check_private;
use crate::verifier::{Trust, Verifier};

/// The values of `sslmode`, weakest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Mode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

/// `allow` reaches the same servers as `prefer`, which tries TLS first.
const MODES: &[(&str, Mode)] = &[
    ("disable", Mode::Disable),
    ("allow", Mode::Prefer),
    ("prefer", Mode::Prefer),
    ("require", Mode::Require),
    ("verify-ca", Mode::VerifyCa),
    ("verify-full", Mode::VerifyFull),
];

/// Returns whether TLS is disabled, preferred or required, and the rustls configuration for it.
pub fn configure(parameters: &Parameters) -> Result<(SslMode, ClientConfig), String> {
    let mut mode = parameters.choice("sslmode", MODES)?.unwrap_or(Mode::Prefer);
    if mode != Mode::Disable && parameters.get("sslrootcert") == Some("system") {
        mode = Mode::VerifyFull;
    }
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let verifier = Verifier::new(trust(parameters, mode, &provider)?, &provider);
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(&versions(parameters)?)
        .map_err(|error| error.to_string())?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let identity = if mode == Mode::Disable { None } else { client_identity(parameters, &provider)? };
    let mut config = match identity {
        Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))),
        None => builder.with_no_client_auth(),
    };
    config.enable_sni = parameters.choice("sslsni", &[("0", false), ("1", true)])?.unwrap_or(true);
    // A server takes `sslnegotiation=direct` only from a client that names its protocol.
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    let ssl_mode = match mode {
        Mode::Disable => SslMode::Disable,
        Mode::Prefer => SslMode::Prefer,
        _ => SslMode::Require,
    };
    Ok((ssl_mode, config))
}

/// Decides which server certificates to trust. As in libpq, the modes below `verify-ca` accept any certificate, unless
/// a root certificate is given.
fn trust(parameters: &Parameters, mode: Mode, provider: &Arc<CryptoProvider>) -> Result<Trust, String> {
    let file = match parameters.get("sslrootcert") {
        Some("system") => None,
        Some(path) => Some(PathBuf::from(path)),
        None if mode >= Mode::Require => parameters.in_home(".postgresql/root.crt"),
        None => None,
    };
    if mode == Mode::Disable || (file.is_none() && mode < Mode::VerifyCa) {
        return Ok(Trust::Anyone);
    }
    let way_out = "revocation is not checked, so trust only the server's own certificate, as sslrootcert";
    parameters.refuse("sslcrl", way_out)?;
    parameters.refuse("sslcrldir", way_out)?;
    let Some(file) = file else {
        // Anyone can have a certificate from a public authority, so there the name is checked even for `verify-ca`.
        let system = rustls_platform_verifier::Verifier::new(provider.clone());
        let system = system.map_err(|error| format!("cannot read the system's certificates: {error}"))?;
        return Ok(Trust::System(Arc::new(system)));
    };
    if let Some(list) = parameters.in_home(".postgresql/root.crl") {
        return Err(format!("{} is not supported; {way_out}", list.display()));
    }
    let unreadable = |cause| format!("cannot read {} {}: {cause}", parameters.label("sslrootcert"), file.display());
    certificates(&file).and_then(|roots| Trust::roots(roots, mode == Mode::VerifyFull)).map_err(unreadable)
}

fn versions(parameters: &Parameters) -> Result<Vec<&'static SupportedProtocolVersion>, String> {
    let minors = [("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3)];
    let lowest = parameters.choice("ssl_min_protocol_version", &minors)?.unwrap_or(2);
    let highest = parameters.choice("ssl_max_protocol_version", &minors[2..])?.unwrap_or(3);
    if lowest > highest {
        return Err(format!("{} is above the highest version", parameters.label("ssl_min_protocol_version")));
    }
    let supported = [(2, &rustls::version::TLS12), (3, &rustls::version::TLS13)];
    Ok(supported.into_iter().filter(|(minor, _)| (lowest..=highest).contains(minor)).map(|(_, it)| it).collect())
}

/// The certificate and key to show to a server that asks for one.
fn client_identity(parameters: &Parameters, provider: &CryptoProvider) -> Result<Option<CertifiedKey>, String> {
    if parameters.choice("sslcertmode", &[("disable", false), ("allow", true)])? == Some(false) {
        return Ok(None);
    }
    let file = |key, default| parameters.get(key).map(PathBuf::from).or_else(|| parameters.in_home(default));
    let Some(chain) = file("sslcert", ".postgresql/postgresql.crt") else { return Ok(None) };
    let unreadable =
        |key, path: &Path, cause| format!("cannot use {} {}: {cause}", parameters.label(key), path.display());
    let chain = certificates(&chain).map_err(|cause| unreadable("sslcert", &chain, cause))?;
    let path = file("sslkey", ".postgresql/postgresql.key");
    let path = path.ok_or_else(|| format!("{} needs its key; set sslkey", parameters.label("sslcert")))?;
    let key = check_private(&path)
        .and_then(|()| PrivateKeyDer::from_pem_file(&path).map_err(|_| "it must hold an unencrypted PEM key".into()))
        .and_then(|key| provider.key_provider.load_private_key(key).map_err(|error| error.to_string()))
        .map_err(|cause| unreadable("sslkey", &path, cause))?;
    Ok(Some(CertifiedKey::new(chain, key)))
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let read = CertificateDer::pem_file_iter(path).and_then(|certificates| certificates.collect::<Result<Vec<_>, _>>());
    match read {
        Ok(certificates) if certificates.is_empty() => Err("it holds no PEM certificate".into()),
        read => read.map_err(|error| error.to_string()),
    }
}
