//! What every HTTP client here shares: one TLS provider, and a user agent that says who we are.

use url::{Host, Url};

pub const USER_AGENT: &str = concat!("Mozilla/5.0 (compatible; unstale/", env!("CARGO_PKG_VERSION"), ")");

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone")]
pub(crate) fn crypto() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

pub fn client_builder() -> reqwest::ClientBuilder {
    // This fails only if the host program has already installed a TLS provider, which works as well.
    let _ = crypto().install_default();
    reqwest::Client::builder().user_agent(USER_AGENT).connect_timeout(std::time::Duration::from_secs(10))
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// The innermost cause of an error. The outer ones of an HTTP client repeat the URL, which may hold a secret.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
