//! The cookies of a session: those of a file that a browser exported, and those that replies set.
//!
//! The file is only ever read, and no error quotes it. `cookie_store` decides where each cookie goes.

mod file;

use std::collections::HashSet;
use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use cookie_store::{CookieDomain, CookieExpiration, CookieStore, RawCookie, StoreAction};
use reqwest::header::{HeaderMap, SET_COOKIE};
use url::Url;

pub(crate) use file::Cookie;

type Stored = cookie_store::Cookie<'static>;

/// Sites may add this many cookies to those of the file. Browsers keep about as many for one site.
const MAX_ADDED: usize = 180;
/// Browsers keep this much of one `Set-Cookie`, with room for its attributes.
const MAX_SET_COOKIE: usize = 8192;

/// A cookie jar. The default one has no file, and holds only what replies set.
#[derive(Default)]
pub struct Cookies {
    file: Option<PathBuf>,
    jar: Mutex<Jar>,
}

#[derive(Default)]
struct Jar {
    /// The file's time and size when it was read.
    stamp: Option<(SystemTime, u64)>,
    error: Option<String>,
    store: CookieStore,
    /// The keys of the file's cookies, and of those among them that are `HttpOnly`.
    exported: HashSet<Key>,
    http_only: HashSet<Key>,
    added: usize,
}

/// A cookie's domain, path and name. A new cookie replaces the one with the same key.
type Key = (String, String, String);

impl Cookies {
    /// `file` is a Netscape `cookies.txt` or a browser extension's JSON. It is read again whenever it changes.
    pub fn new(file: PathBuf) -> Self {
        Self { file: Some(file), jar: Mutex::default() }
    }

    /// Says why the file cannot be read, if it cannot.
    pub fn check(&self) -> Result<(), String> {
        match (&self.file, &self.jar().error) {
            (Some(file), Some(cause)) => Err(format!("cookies file {}: {cause}", file.display())),
            _ => Ok(()),
        }
    }

    /// Whether all of the file's session cookies for `url` have expired. If some cookies are `HttpOnly`, as session
    /// cookies are, only those count, because analytics cookies outlive any login.
    pub fn expired(&self, url: &Url) -> bool {
        let jar = self.jar();
        let among = |keys: &HashSet<Key>| -> Vec<&Stored> {
            jar.store.iter_any().filter(|cookie| cookie.matches(url) && keys.contains(&key(cookie))).collect()
        };
        let mut session = among(&jar.http_only);
        if session.is_empty() {
            session = among(&jar.exported);
        }
        !session.is_empty() && session.iter().all(|cookie| cookie.is_expired())
    }

    /// Returns the value of the `Cookie` header for `url`: longer paths first, and then the file's cookies.
    pub fn header(&self, url: &Url) -> Option<String> {
        let jar = self.jar();
        let mut sent = jar.store.matches(url);
        sent.sort_by_cached_key(|cookie| {
            (std::cmp::Reverse(cookie.path.len()), !jar.exported.contains(&key(cookie)), key(cookie))
        });
        let pair = |cookie: &Stored| match cookie.name_value() {
            ("", value) => value.to_owned(),
            (name, value) => format!("{name}={value}"),
        };
        let pairs: Vec<String> = sent.into_iter().map(pair).collect();
        (!pairs.is_empty()).then(|| pairs.join("; "))
    }

    /// Returns the live cookies of `url`'s host, for every path.
    pub(crate) fn of_host(&self, url: &Url) -> Vec<Cookie> {
        let described = |cookie: &Stored| Cookie {
            name: cookie.name().into(),
            value: cookie.value().into(),
            domain: String::from(&cookie.domain),
            subdomains: matches!(cookie.domain, CookieDomain::Suffix(_)),
            path: String::from(&cookie.path),
            secure: cookie.secure().unwrap_or(false),
            http_only: cookie.http_only().unwrap_or(false),
            expires: None,
        };
        self.jar().store.iter_unexpired().filter(|cookie| cookie.domain.matches(url)).map(described).collect()
    }

    /// Keeps what a reply sets, in memory, until the file next changes.
    pub fn renew(&self, url: &Url, headers: &HeaderMap) {
        for line in headers.get_all(SET_COOKIE).iter().filter(|line| line.len() <= MAX_SET_COOKIE) {
            let Some(cookie) = from_reply(String::from_utf8_lossy(line.as_bytes()).into_owned(), url) else { continue };
            let (domain, path, name) = key(&cookie);
            let mut jar = self.jar();
            let has_room = jar.added < MAX_ADDED || jar.store.contains_any(&domain, &path, &name);
            if has_room && matches!(jar.store.insert(cookie, url), Ok(StoreAction::Inserted)) {
                jar.added += 1;
            }
        }
    }

    fn jar(&self) -> MutexGuard<'_, Jar> {
        let mut jar = self.jar.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(path) = &self.file else { return jar };
        let stamp = std::fs::metadata(path).and_then(|file| Ok((file.modified()?, file.len()))).ok();
        if stamp.is_none() || stamp != jar.stamp {
            match file::read(path) {
                Ok(cookies) => *jar = Jar::of(cookies),
                // The file may be half written, so the cookies that were read before are kept.
                Err(cause) => jar.error = Some(cause),
            }
            jar.stamp = stamp;
        }
        jar
    }
}

impl Jar {
    fn of(cookies: Vec<Cookie>) -> Self {
        let cookies: Vec<Stored> = cookies.into_iter().filter_map(from_file).collect();
        let exported = cookies.iter().map(key).collect();
        let http_only = cookies.iter().filter(|cookie| cookie.http_only() == Some(true)).map(key).collect();
        // Expired cookies are kept, so that `expired` can tell a session that ran out from none at all.
        let Ok(store) = CookieStore::from_cookies(cookies.into_iter().map(Ok::<_, Infallible>), true);
        Self { store, exported, http_only, ..Self::default() }
    }
}

fn key(cookie: &Stored) -> Key {
    (String::from(&cookie.domain), String::from(&cookie.path), cookie.name().to_owned())
}

/// Returns `None` for a cookie that belongs to no web host, such as one of a browser's extension.
fn from_file(cookie: Cookie) -> Option<Stored> {
    let origin = Url::parse(&format!("https://{}/", cookie.domain)).ok()?;
    let raw = RawCookie::build((cookie.name, cookie.value));
    let raw = raw.path(cookie.path).secure(cookie.secure).http_only(cookie.http_only).build();
    let mut stored = Stored::try_from_raw_cookie(&raw, &origin).ok()?;
    if cookie.subdomains {
        stored.domain = CookieDomain::Suffix(cookie.domain);
    }
    if let Some(expires) = cookie.expires {
        let seconds_left = expires.saturating_sub(jiff::Timestamp::now().as_second());
        stored.expires = CookieExpiration::from(u64::try_from(seconds_left).unwrap_or(0));
    }
    Some(stored)
}

fn from_reply(line: String, url: &Url) -> Option<Stored> {
    let mut cookie = Stored::parse(line, url).ok()?;
    // A cookie for a whole top-level domain would go to other sites.
    if matches!(&cookie.domain, CookieDomain::Suffix(domain) if !domain.contains('.')) {
        cookie.domain = CookieDomain::host_only(url).ok()?;
    }
    (file::fits_a_header(cookie.name()) && file::fits_a_header(cookie.value())).then_some(cookie)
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
            ("a=1; Path=/; Max-Age=0", "https://wiki.corp.test/", false),
        ] {
            let jar = Cookies::default();
            jar.renew(&from, &HeaderMap::from_iter([(SET_COOKIE, line.parse().unwrap())]));
            assert_eq!(jar.header(&Url::parse(to).unwrap()).is_some(), goes, "{line} to {to}");
        }
    }
}
