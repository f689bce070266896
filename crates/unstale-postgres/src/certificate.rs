//! Reads an X.509 certificate for the checks that rustls does not make. Whatever is not understood fails the check.

use std::net::IpAddr;

use ring::digest::{SHA256, SHA384, SHA512, digest};
use rustls::CertificateError;
use rustls::pki_types::{SignatureVerificationAlgorithm as Algorithm, UnixTime};
use x509_cert::Version;
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::{rfc4519, rfc5280, rfc5912};
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints, SubjectAltName};
use x509_cert::spki::{AlgorithmIdentifierOwned, SubjectPublicKeyInfoOwned};

/// A chain may have this many intermediate certificates, as in rustls. The limit bounds the work that a server can
/// cause.
const MAX_INTERMEDIATES: u8 = 6;

/// The data that binds a SCRAM login to this server's certificate: its hash, by the function that its signature uses.
/// RFC 5929, section 4.1, puts SHA-256 in place of SHA-1. `None` if the signature has no such function.
pub fn end_point_hash(der: &[u8]) -> Option<Vec<u8>> {
    let function = match Certificate::parse(der)?.0.signature_algorithm.oid {
        rfc5912::SHA_1_WITH_RSA_ENCRYPTION | rfc5912::SHA_256_WITH_RSA_ENCRYPTION | rfc5912::ECDSA_WITH_SHA_256 => {
            &SHA256
        }
        rfc5912::SHA_384_WITH_RSA_ENCRYPTION | rfc5912::ECDSA_WITH_SHA_384 => &SHA384,
        rfc5912::SHA_512_WITH_RSA_ENCRYPTION | rfc5912::ECDSA_WITH_SHA_512 => &SHA512,
        _ => return None,
    };
    Some(digest(function, der).as_ref().to_vec())
}

#[derive(PartialEq)]
pub struct Certificate(x509_cert::Certificate);

impl Certificate {
    pub fn parse(der: &[u8]) -> Option<Self> {
        x509_cert::Certificate::from_der(der).ok().map(Self)
    }

    pub fn key(&self) -> &SubjectPublicKeyInfoOwned {
        &self.0.tbs_certificate.subject_public_key_info
    }

    pub fn is_version_1(&self) -> bool {
        self.0.tbs_certificate.version == Version::V1
    }

    pub fn is_authority(&self) -> bool {
        self.extension::<BasicConstraints>().is_some_and(|constraints| constraints.ca)
    }

    pub fn constrains_names(&self) -> bool {
        self.has::<NameConstraints>()
    }

    /// Fails unless it is valid at `now`, may serve TLS, and demands nothing that is not checked here.
    pub fn check_use(&self, now: UnixTime) -> Result<(), CertificateError> {
        let validity = &self.0.tbs_certificate.validity;
        if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
            return Err(CertificateError::NotValidYet);
        }
        if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
            return Err(CertificateError::Expired);
        }
        let serves = |usage: ExtendedKeyUsage| usage.0.contains(&rfc5280::ID_KP_SERVER_AUTH);
        if self.has::<ExtendedKeyUsage>() && !self.extension().is_some_and(serves) {
            return Err(CertificateError::InvalidPurpose);
        }
        let checked = [BasicConstraints::OID, KeyUsage::OID, ExtendedKeyUsage::OID, SubjectAltName::OID];
        if self.constrains_names() || self.extensions().iter().any(|it| it.critical && !checked.contains(&it.extn_id)) {
            return Err(CertificateError::UnhandledCriticalExtension);
        }
        Ok(())
    }

    /// Fails unless signatures lead from this certificate to one of `roots`, and each certificate on the way is usable.
    pub fn check_chain(
        &self,
        intermediates: &[Self],
        roots: &[Self],
        algorithms: &[&dyn Algorithm],
        now: UnixTime,
    ) -> Result<(), CertificateError> {
        let mut current = self;
        for below in 0..=MAX_INTERMEDIATES {
            current.check_use(now)?;
            let issued = |issuer: &&Self| issuer.may_issue(below) && issuer.has_issued(current, algorithms);
            // A root of version 1 cannot say that it is an authority. The user says so by trusting it.
            let is_old_root = |root: &&Self| root.is_version_1() && root.has_issued(current, algorithms);
            if roots.iter().any(|root| (issued(&root) || is_old_root(&root)) && root.check_use(now).is_ok()) {
                return Ok(());
            }
            current = intermediates.iter().find(issued).ok_or(CertificateError::UnknownIssuer)?;
        }
        Err(CertificateError::UnknownIssuer)
    }

    /// Whether `signature` over `message` was made with this certificate's key.
    pub fn has_signed(&self, algorithm: &dyn Algorithm, message: &[u8], signature: &[u8]) -> bool {
        let key = self.key();
        is_identifier(&key.algorithm, &algorithm.public_key_alg_id())
            && algorithm.verify_signature(key.subject_public_key.raw_bytes(), message, signature).is_ok()
    }

    /// Whether the certificate is for `host`, by libpq's rule. The common name counts only if there is no alternative
    /// name of the same kind as `host`: a DNS name, or an IP address.
    pub fn names(&self, host: &str) -> bool {
        let alternatives = match self.extension::<SubjectAltName>() {
            Some(names) => names.0,
            None if self.has::<SubjectAltName>() => return false,
            None => Vec::new(),
        };
        let address = host.parse::<IpAddr>().ok().map(|address| match address {
            IpAddr::V4(address) => address.octets().to_vec(),
            IpAddr::V6(address) => address.octets().to_vec(),
        });
        let mut has_kind = false;
        for alternative in &alternatives {
            match (alternative, &address) {
                (GeneralName::DnsName(name), _) if matches_host(name.as_bytes(), host) => return true,
                (GeneralName::IpAddress(own), Some(address)) if own.as_bytes() == address => return true,
                (GeneralName::DnsName(_), None) | (GeneralName::IpAddress(_), Some(_)) => has_kind = true,
                _ => {}
            }
        }
        let mut attributes = self.0.tbs_certificate.subject.0.iter().flat_map(|part| part.0.iter());
        let common_name = attributes.find(|attribute| attribute.oid == rfc4519::CN);
        !has_kind && common_name.is_some_and(|name| matches_host(name.value.value(), host))
    }

    /// Whether it is an authority that may have `below` intermediates under it.
    fn may_issue(&self, below: u8) -> bool {
        let allows = |it: BasicConstraints| it.ca && it.path_len_constraint.is_none_or(|most| below <= most);
        let signs = !self.has::<KeyUsage>() || self.extension::<KeyUsage>().is_some_and(|usage| usage.key_cert_sign());
        signs && self.extension().is_some_and(allows)
    }

    fn has_issued(&self, Self(other): &Self, algorithms: &[&dyn Algorithm]) -> bool {
        let Ok(message) = other.tbs_certificate.to_der() else { return false };
        other.tbs_certificate.issuer == self.0.tbs_certificate.subject
            && algorithms.iter().any(|algorithm| {
                is_identifier(&other.tbs_certificate.signature, &algorithm.signature_alg_id())
                    && self.has_signed(*algorithm, &message, other.signature.raw_bytes())
            })
    }

    fn extensions(&self) -> &[Extension] {
        self.0.tbs_certificate.extensions.as_deref().unwrap_or_default()
    }

    fn has<T: AssociatedOid>(&self) -> bool {
        self.extensions().iter().any(|extension| extension.extn_id == T::OID)
    }

    /// Returns the extension of type `T`, or `None` if it is missing, repeated or malformed.
    fn extension<'a, T: Decode<'a> + AssociatedOid>(&'a self) -> Option<T> {
        self.0.tbs_certificate.get().ok()?.map(|(_, extension)| extension)
    }
}

/// rustls gives an algorithm's identifier as the DER of its fields, without the sequence around them.
fn is_identifier(identifier: &AlgorithmIdentifierOwned, fields: &[u8]) -> bool {
    match (identifier.oid.to_der(), identifier.parameters.to_der()) {
        (Ok(oid), Ok(parameters)) => [oid, parameters].concat() == fields,
        _ => false,
    }
}

/// A leading `*.` stands for exactly one label of a name.
fn matches_host(pattern: &[u8], host: &str) -> bool {
    match (pattern.strip_prefix(b"*."), host.split_once('.')) {
        (Some(domain), Some((_, rest))) if host.parse::<IpAddr>().is_err() => {
            domain.eq_ignore_ascii_case(rest.as_bytes())
        }
        _ => pattern.eq_ignore_ascii_case(host.as_bytes()),
    }
}
