//! One cookie, and where RFC 6265 lets it go.

use url::{Host, Url};

use crate::fetch::http_date;
use crate::is_loopback;

/// What browsers keep of one `Set-Cookie`, with room for its attributes.
const MAX_SET_COOKIE: usize = 8192;

/// Not `Debug`: its value is a secret.
#[derive(Clone, Default)]
pub struct Cookie {
    pub name: String,
    pub value: String,
    /// Lower case, with no leading dot.
    pub domain: String,
    pub subdomains: bool,
    pub path: String,
    pub secure: bool,
    pub http_only: bool,
    /// Unix seconds; `None` for a session cookie.
    pub expires: Option<i64>,
    /// It came from the user's file, or renews one that did.
    pub exported: bool,
}

impl Cookie {
    pub fn from_reply(line: &str, url: &Url, now: i64) -> Option<Cookie> {
        let host = url.host_str().filter(|_| line.len() <= MAX_SET_COOKIE)?;
        let mut parts = line.split(';');
        let (name, value) = parts.next()?.split_once('=')?;
        let folder = url.path().rsplit_once('/').map(|(folder, _)| folder).filter(|folder| !folder.is_empty());
        let mut cookie = Cookie {
            name: name.trim().into(),
            value: value.trim().into(),
            domain: host.into(),
            path: folder.unwrap_or("/").into(),
            ..Cookie::default()
        };
        let mut max_age = None;
        for part in parts {
            let (key, value) = part.split_once('=').map_or((part, ""), |(key, value)| (key, value.trim()));
            match key.trim().to_lowercase().as_str() {
                "domain" if !value.is_empty() => {
                    cookie.domain = value.trim_start_matches('.').to_lowercase();
                    cookie.subdomains = cookie.domain.contains('.');
                }
                "path" if value.starts_with('/') => cookie.path = value.into(),
                "expires" => cookie.expires = http_date(value).map(|date| date.as_second()),
                "max-age" => max_age = value.parse::<i64>().ok(),
                "secure" => cookie.secure = true,
                "httponly" => cookie.http_only = true,
                _ => {}
            }
        }
        cookie.expires = max_age.map(|age| now.saturating_add(age)).or(cookie.expires);
        (cookie.covers(host) && cookie.fits_a_header()).then_some(cookie)
    }

    pub fn fits_a_header(&self) -> bool {
        !self.name.chars().chain(self.value.chars()).any(|c| c.is_ascii_control() || c == ';')
    }

    pub fn pair(&self) -> String {
        if self.name.is_empty() { self.value.clone() } else { format!("{}={}", self.name, self.value) }
    }

    pub fn is_live(&self, now: i64) -> bool {
        self.expires.is_none_or(|expires| expires > now)
    }

    pub fn shares_slot_with(&self, other: &Cookie) -> bool {
        (&self.name, &self.domain, &self.path) == (&other.name, &other.domain, &other.path)
    }

    pub fn covers(&self, host: &str) -> bool {
        host.strip_suffix(&self.domain).is_some_and(|front| {
            let below = self.subdomains && front.ends_with('.');
            front.is_empty() || (below && matches!(Host::parse(host), Ok(Host::Domain(_))))
        })
    }

    pub fn goes_to(&self, url: &Url) -> bool {
        let below = |rest: &str| rest.is_empty() || rest.starts_with('/') || self.path.ends_with('/');
        self.covers(url.host_str().unwrap_or_default())
            && url.path().strip_prefix(&self.path).is_some_and(below)
            && (!self.secure || url.scheme() == "https" || is_loopback(url))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cookie_goes_only_where_it_belongs() {
        let from = Url::parse("https://wiki.corp.test/team/page").unwrap();
        for (line, to, goes) in [
            ("a=1", "https://wiki.corp.test/team/x", true),
            ("a=1", "https://wiki.corp.test/teams", false),
            ("a=1; Path=/", "https://old.wiki.corp.test/", false),
            ("a=1; Path=/; Domain=.corp.test", "https://mail.corp.test/", true),
            ("a=1; Path=/; Domain=corp.test", "https://evilcorp.test/", false),
            ("a=1; Path=/; Domain=other.test", "https://other.test/", false),
            ("a=1; Path=/; Domain=test", "https://other.test/", false),
            ("a=1; Path=/; Secure", "http://wiki.corp.test/", false),
        ] {
            let sent = Cookie::from_reply(line, &from, 0).is_some_and(|it| it.goes_to(&Url::parse(to).unwrap()));
            assert_eq!(sent, goes, "{line} to {to}");
        }
    }
}
