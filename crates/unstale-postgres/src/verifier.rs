//! Checks as much of the server's certificate as `sslmode` asks for.
//!
//! rustls follows the rules for web certificates. libpq also accepts those that PostgreSQL's manual tells people to
//! make: self-signed, of X.509 version 1, or with the host only as the common name. This verifier accepts them too if
//! it is given a file of roots.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::der::Encode;

use crate::certificate::Certificate;

#[derive(Debug)]
pub enum Trust {
    Anyone,
    System(Arc<dyn ServerCertVerifier>),
    Roots { roots: Vec<CertificateDer<'static>>, store: RootCertStore, checks_name: bool },
}

impl Trust {
    pub fn roots(roots: Vec<CertificateDer<'static>>, checks_name: bool) -> Result<Self, String> {
        let mut store = RootCertStore::empty();
        for root in &roots {
            store.add(root.clone()).map_err(|error| error.to_string())?;
        }
        Ok(Self::Roots { roots, store, checks_name })
    }
}

#[derive(Debug)]
pub struct Verifier {
    trust: Trust,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub fn new(trust: Trust, provider: &CryptoProvider) -> Self {
        Self { trust, algorithms: provider.signature_verification_algorithms }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let (roots, store, checks_name) = match &self.trust {
            Trust::Anyone => return Ok(ServerCertVerified::assertion()),
            Trust::System(system) => return system.verify_server_cert(der, intermediates, name, ocsp, now),
            Trust::Roots { roots, store, checks_name } => (roots, store, *checks_name),
        };
        let parse_all =
            |list: &[CertificateDer]| list.iter().filter_map(|it| Certificate::parse(it)).collect::<Vec<_>>();
        let (own_roots, own_intermediates) = (parse_all(roots), parse_all(intermediates));
        let certificate = Certificate::parse(der);
        match &certificate {
            Some(certificate) if own_roots.contains(certificate) => certificate.check_use(now)?,
            Some(certificate) if certificate.is_version_1() || certificate.is_authority() => {
                certificate.check_chain(&own_intermediates, &own_roots, self.algorithms.all, now)?;
            }
            _ => {
                let parsed = ParsedCertificate::try_from(der)?;
                verify_server_cert_signed_by_trust_anchor(&parsed, store, intermediates, now, self.algorithms.all)?;
            }
        }
        if checks_name && ParsedCertificate::try_from(der).and_then(|it| verify_server_name(&it, name)).is_err() {
            // rustls holds only alternative names to an authority's name constraints, so a common name could evade them.
            let is_unconstrained = own_intermediates.len() == intermediates.len()
                && own_roots.len() == roots.len()
                && !own_roots.iter().chain(&own_intermediates).any(Certificate::constrains_names);
            if !(is_unconstrained && certificate.is_some_and(|certificate| certificate.names(&name.to_str()))) {
                return Err(CertificateError::NotValidForName.into());
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(certificate) = Certificate::parse(der).filter(Certificate::is_version_1) else {
            return verify_tls12_signature(message, der, signed, &self.algorithms);
        };
        let of_scheme = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let mut algorithms = of_scheme.flat_map(|(_, algorithms)| algorithms.iter());
        if algorithms.any(|algorithm| certificate.has_signed(*algorithm, message, signed.signature())) {
            Ok(HandshakeSignatureValid::assertion())
        } else {
            Err(CertificateError::BadSignature.into())
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(certificate) = Certificate::parse(der).filter(Certificate::is_version_1) else {
            return verify_tls13_signature(message, der, signed, &self.algorithms);
        };
        let key = certificate.key().to_der().map_err(|_| CertificateError::BadEncoding)?;
        rustls::crypto::verify_tls13_signature_with_raw_key(message, &key.into(), signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
