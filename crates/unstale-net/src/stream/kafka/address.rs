//! Reads `kafka://USER:PASSWORD@HOST:PORT,HOST:PORT/TOPIC?OPTIONS`. No error quotes the login.

use std::sync::Arc;

use percent_encoding::percent_decode_str;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_rustls::TlsConnector;

use super::SCHEME;
use super::sasl::{Login, Mechanism};

const DEFAULT_PORT: u16 = 9092;
const FORM: &str = "write it as kafka://HOST:9092/TOPIC, or kafka://USER:PASSWORD@HOST:9092/TOPIC?sasl=scram-sha-512";

pub struct Address {
    pub brokers: Vec<(String, u16)>,
    pub topic: String,
    pub tls: Option<TlsConnector>,
    pub login: Option<Login>,
}

impl Address {
    pub fn parse(url: &str) -> Result<Address, String> {
        let wrong = || format!("cannot read the Kafka URL; {FORM}");
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let rest = url.strip_prefix(SCHEME).ok_or_else(wrong)?;
        // The login ends at the last `@`, so that a password may hold any character, as those of hosted clusters do.
        let (login, rest) = rest.rsplit_once('@').map_or((None, rest), |(login, rest)| (Some(login), rest));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (hosts, topic) = rest.split_once('/').ok_or_else(wrong)?;
        let topic = topic.trim_end_matches('/');
        let legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        if !(1..250).contains(&topic.len()) || !topic.bytes().all(legal) {
            return Err(wrong());
        }

        let (mut tls, mut mechanism, mut ca, mut cert, mut key) = (None, None, None, None, None);
        for option in query.split('&').filter(|option| !option.is_empty()) {
            let (name, value) = option.split_once('=').unwrap_or((option, "true"));
            match name {
                "tls" => tls = Some(value.to_lowercase().parse().map_err(|_| "`tls` is true or false")?),
                "sasl" => mechanism = Some(Mechanism::named(value)?),
                "ca" => ca = Some(decoded(value)),
                "cert" => cert = Some(decoded(value)),
                "key" => key = Some(decoded(value)),
                _ => return Err("the options of a Kafka URL are tls, sasl, ca, cert and key".into()),
            }
        }
        let login = match (login.map(|login| login.split_once(':')), mechanism) {
            (Some(Some((user, password))), _) => Some(Login {
                user: decoded(user),
                password: decoded(password),
                mechanism: mechanism.unwrap_or_default(),
            }),
            (None, None) => None,
            _ => return Err(format!("SASL needs a user and a password; {FORM}")),
        };
        // A login turns TLS on, so a password is sent unencrypted only if the URL has `tls=false`.
        let tls = tls.unwrap_or(login.is_some() || ca.is_some() || cert.is_some());
        Ok(Address {
            brokers: hosts.split(',').map(broker).collect::<Option<_>>().ok_or_else(wrong)?,
            topic: topic.into(),
            tls: tls.then(|| connector(ca, cert, key)).transpose()?,
            login,
        })
    }
}

fn broker(text: &str) -> Option<(String, u16)> {
    let (host, port) = match text.trim().rsplit_once(':').filter(|(_, port)| !port.ends_with(']')) {
        Some((host, port)) => (host, port.parse().ok()?),
        None => (text.trim(), DEFAULT_PORT),
    };
    (!host.is_empty()).then(|| (host.trim_matches(['[', ']']).into(), port))
}

fn connector(ca: Option<String>, cert: Option<String>, key: Option<String>) -> Result<TlsConnector, String> {
    let unreadable = |path: &str, error: &dyn std::error::Error| format!("cannot read {path} as PEM: {error}");
    let certificates = |path: &str| {
        let all = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let all = all.map_err(|error| unreadable(path, &error))?;
        if all.is_empty() { Err(format!("{path} holds no PEM certificate")) } else { Ok(all) }
    };
    let builder = ClientConfig::builder_with_provider(Arc::new(crate::client::crypto()));
    let builder = builder.with_safe_default_protocol_versions().map_err(|error| error.to_string())?;
    let builder = match ca {
        Some(path) => {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(certificates(&path)?);
            builder.with_root_certificates(roots)
        }
        None => builder.with_platform_verifier().map_err(|error| error.to_string())?,
    };
    let config = match cert {
        Some(cert) => {
            let path = key.as_ref().unwrap_or(&cert);
            let key = PrivateKeyDer::from_pem_file(path).map_err(|error| unreadable(path, &error))?;
            builder.with_client_auth_cert(certificates(&cert)?, key).map_err(|error| unreadable(path, &error))?
        }
        None => builder.with_no_client_auth(),
    };
    Ok(Arc::new(config).into())
}
