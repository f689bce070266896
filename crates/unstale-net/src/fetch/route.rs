//! Chooses the HTTP client for a host, and keeps a site from leading the crawler to a private address.
//!
//! Addresses are checked in the connection's own DNS resolver, so a name cannot resolve one way when checked and
//! another when used. A proxy resolves names itself, so behind one only the local resolution can be checked.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Mutex, PoisonError};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, Proxy, redirect, retry};
use url::{Host, Url};

use super::FetchError;
use super::connections::{IDLE_TIMEOUT, is_file_shortage};
use crate::{client_builder, is_loopback, root_cause};

const PROXY_VARIABLES: [&str; 6] = ["ALL_PROXY", "all_proxy", "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Route {
    Guarded,
    Open,
    /// Bypasses any proxy from the environment, for a loopback URL. The proxy would reach its own loopback instead.
    Direct,
}

/// Each route has its own clients, so that no pooled connection serves two routes. A client is built on first use,
/// since that reads the trust store.
pub struct Routes {
    proxy: Option<Proxy>,
    proxy_hosts: Vec<String>,
    /// Each route has one client that keeps its connections alive, and one that does not.
    clients: Mutex<HashMap<(Route, bool), Client>>,
}

impl Routes {
    pub fn new(proxy: Option<&str>) -> Result<Self, String> {
        let wrong = || "`proxy` is not a proxy's URL; write it as http://host:3128 or socks5://host:1080".to_string();
        let urls: Vec<Url> = match proxy {
            Some(text) => vec![proxy_url(text).ok_or_else(wrong)?],
            None => PROXY_VARIABLES.iter().filter_map(|name| proxy_url(&std::env::var(name).ok()?)).collect(),
        };
        Ok(Self {
            proxy: proxy.and(urls.first()).map(|url| Proxy::all(url.as_str())).transpose().map_err(|_| wrong())?,
            proxy_hosts: urls.iter().filter_map(Url::host_str).map(str::to_lowercase).collect(),
            clients: Default::default(),
        })
    }

    pub async fn client(&self, url: &Url, private_ok: bool, keep_alive: bool) -> Result<Client, FetchError> {
        let route = if !private_ok {
            self.refuse_private(url).await?;
            Route::Guarded
        } else if self.proxy.is_none() && is_loopback(url) {
            Route::Direct
        } else {
            Route::Open
        };
        let mut clients = self.clients.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(client) = clients.get(&(route, keep_alive)) {
            return Ok(client.clone());
        }
        let failed = |cause| FetchError::Unreachable(format!("could not set up HTTPS: {cause}"));
        let client = self.build(route, keep_alive).map_err(failed)?;
        clients.insert((route, keep_alive), client.clone());
        Ok(client)
    }

    /// Closes the connections that are kept alive, each as soon as no request uses its client.
    pub fn close_idle(&self) {
        self.clients.lock().unwrap_or_else(PoisonError::into_inner).retain(|(_, keep_alive), _| !keep_alive);
    }

    /// Checks what the resolver never sees: an address written out, and a name that goes to a proxy.
    async fn refuse_private(&self, url: &Url) -> Result<(), FetchError> {
        let private = match url.host() {
            Some(Host::Ipv4(address)) => is_private(address.into()),
            Some(Host::Ipv6(address)) => is_private(address.into()),
            _ if is_loopback(url) => true,
            Some(Host::Domain(name)) if !self.proxy_hosts.is_empty() => {
                matches!(resolve(name, false).await, Err(FetchError::Private(_)))
            }
            _ => false,
        };
        if private { Err(refusal()) } else { Ok(()) }
    }

    fn build(&self, route: Route, keep_alive: bool) -> Result<Client, String> {
        let mut builder = client_builder()
            .redirect(redirect::Policy::none())
            .retry(retry::never())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .no_brotli()
            .no_gzip()
            .no_deflate()
            .no_zstd()
            .http1_title_case_headers()
            .http1_allow_obsolete_multiline_headers_in_responses(true)
            .http1_allow_spaces_after_header_name_in_responses(true)
            .http1_ignore_invalid_headers_in_responses(true);
        if !keep_alive {
            builder = builder.pool_max_idle_per_host(0);
        }
        if let Some(proxy) = &self.proxy {
            builder = builder.proxy(proxy.clone());
        }
        match route {
            Route::Guarded => builder.dns_resolver(PublicOnly { except: self.proxy_hosts.clone() }),
            Route::Open => builder,
            Route::Direct => builder.no_proxy(),
        }
        .build()
        .map_err(|error| root_cause(&error))
    }
}

fn proxy_url(text: &str) -> Option<Url> {
    let text = text.trim();
    let url = Url::parse(&if text.contains("://") { text.into() } else { format!("http://{text}") }).ok()?;
    let known = matches!(url.scheme(), "http" | "https" | "socks4" | "socks4a" | "socks5" | "socks5h");
    (known && url.has_host()).then_some(url)
}

struct PublicOnly {
    except: Vec<String>,
}

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        let private_ok = self.except.iter().any(|host| host.eq_ignore_ascii_case(name.as_str()));
        Box::pin(async move { Ok(Box::new(resolve(name.as_str(), private_ok).await?.into_iter()) as Addrs) })
    }
}

async fn resolve(name: &str, private_ok: bool) -> Result<Vec<SocketAddr>, FetchError> {
    let found = tokio::net::lookup_host((name, 0)).await;
    let found = found.map_err(|error| match error {
        _ if is_file_shortage(&error) => FetchError::OutOfFiles,
        _ => FetchError::Unreachable(format!("could not find the host: {error}")),
    })?;
    let allowed: Vec<_> = found.filter(|address| private_ok || !is_private(address.ip())).collect();
    if allowed.is_empty() { Err(refusal()) } else { Ok(allowed) }
}

fn refusal() -> FetchError {
    FetchError::Private("refused: it is at a private address that no source names".into())
}

fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => {
            // These ranges count as private too: "this network", carrier NAT, protocol assignments, benchmarking,
            // multicast and reserved.
            let special = matches!(
                address.octets(),
                [0, ..] | [100, 64..128, ..] | [192, 0, 0, _] | [198, 18..20, ..] | [224..=255, ..]
            );
            special || address.is_loopback() || address.is_private() || address.is_link_local()
        }
        IpAddr::V6(address) => match carried_v4(address) {
            Some(carried) => is_private(carried.into()),
            // Public addresses are all in 2000::/3.
            None => address.segments()[0] >> 13 != 1,
        },
    }
}

/// The IPv4 address that a mapped, NAT64 or 6to4 address leads to.
fn carried_v4(address: Ipv6Addr) -> Option<Ipv4Addr> {
    match address.segments() {
        [0, 0, 0, 0, 0, 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            Some(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)))
        }
        _ => None,
    }
}

/// Whether the URL's host has addresses, and all of them are public.
pub async fn is_public(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => !is_private(address.into()),
        Some(Host::Ipv6(address)) => !is_private(address.into()),
        Some(Host::Domain(name)) if !is_loopback(url) => {
            resolve(name, true).await.is_ok_and(|found| found.iter().all(|address| !is_private(address.ip())))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn private_addresses_are_known_in_every_spelling() {
        let private = "0.0.0.0 127.8.0.1 10.0.0.1 172.31.0.1 192.168.0.1 169.254.1.1 100.64.0.1 224.0.0.1 \
                       :: ::1 fe80::1 fd00::1 ::ffff:10.0.0.1 64:ff9b::7f00:1 2002:c0a8:1::";
        for address in private.split_whitespace() {
            assert!(is_private(address.parse().unwrap()), "{address}");
        }
        for address in ["203.0.113.7", "172.32.0.1", "100.128.0.1", "2001:db8::1", "64:ff9b::cb00:7107"] {
            assert!(!is_private(address.parse().unwrap()), "{address}");
        }
    }

    #[tokio::test]
    async fn a_name_that_resolves_to_a_private_address_is_refused_as_the_connection_is_made() {
        let site = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let client = client_builder().no_proxy().dns_resolver(PublicOnly { except: vec![] }).build().unwrap();
        let url = format!("http://localhost:{}/", site.local_addr().unwrap().port());
        let error = client.get(url).timeout(std::time::Duration::from_secs(20)).send().await.unwrap_err();
        assert!(matches!(crate::fetch::classify(error), FetchError::Private(_)));
    }
}
