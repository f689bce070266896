//! A signed-in session, from a file that a browser exported. The file is only ever read, and no error quotes it.

mod cookie;
mod file;

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use reqwest::header::{HeaderMap, SET_COOKIE};
use url::Url;

pub(crate) use cookie::Cookie;

/// How many cookies sites may add to those of the file. Browsers keep about as many for one site.
const MAX_ADDED: usize = 180;

pub struct Cookies {
    file: PathBuf,
    jar: Mutex<Jar>,
}

#[derive(Default)]
struct Jar {
    /// The file's time and size when it was read.
    stamp: Option<(SystemTime, u64)>,
    error: Option<String>,
    cookies: Vec<Cookie>,
    added: usize,
}

impl Cookies {
    /// `file` is a Netscape `cookies.txt` or a browser extension's JSON. It is read again whenever it changes.
    pub fn new(file: PathBuf) -> Self {
        Self { file, jar: Mutex::default() }
    }

    /// Says why the file cannot be read, if it cannot.
    pub fn check(&self) -> Result<(), String> {
        let file = self.file.display();
        self.jar().error.as_ref().map_or(Ok(()), |cause| Err(format!("cookies file {file}: {cause}")))
    }

    /// Whether the session for `url` has run out. Where some cookies are `HttpOnly`, as sessions are, only those count:
    /// the ones for analytics outlive any login.
    pub fn expired(&self, url: &Url) -> bool {
        let jar = self.jar();
        let mut session: Vec<_> = jar.cookies.iter().filter(|it| it.exported && it.goes_to(url)).collect();
        if session.iter().any(|cookie| cookie.http_only) {
            session.retain(|cookie| cookie.http_only);
        }
        !session.is_empty() && !session.iter().any(|cookie| cookie.is_live(now()))
    }

    /// The value of the `Cookie` header for `url`.
    pub fn header(&self, url: &Url) -> Option<String> {
        let jar = self.jar();
        let mut sent: Vec<_> = jar.cookies.iter().filter(|it| it.goes_to(url) && it.is_live(now())).collect();
        sent.sort_by_key(|cookie| std::cmp::Reverse(cookie.path.len()));
        let pairs: Vec<_> = sent.into_iter().map(Cookie::pair).collect();
        (!pairs.is_empty()).then(|| pairs.join("; "))
    }

    /// The live cookies of `url`'s host, for every path.
    pub(crate) fn of_host(&self, url: &Url) -> Vec<Cookie> {
        let host = url.host_str().unwrap_or_default();
        self.jar().cookies.iter().filter(|it| it.covers(host) && it.is_live(now())).cloned().collect()
    }

    /// Keeps what a reply sets, in memory, until the file next changes.
    pub fn renew(&self, url: &Url, headers: &HeaderMap) {
        for line in headers.get_all(SET_COOKIE) {
            let Some(new) = Cookie::from_reply(&String::from_utf8_lossy(line.as_bytes()), url, now()) else { continue };
            let mut jar = self.jar();
            if let Some(old) = jar.cookies.iter_mut().find(|old| old.shares_slot_with(&new)) {
                *old = Cookie { exported: old.exported, http_only: old.http_only || new.http_only, ..new };
            } else if jar.added < MAX_ADDED && new.is_live(now()) {
                jar.added += 1;
                jar.cookies.push(new);
            }
        }
    }

    fn jar(&self) -> MutexGuard<'_, Jar> {
        let mut jar = self.jar.lock().unwrap_or_else(PoisonError::into_inner);
        let stamp = std::fs::metadata(&self.file).and_then(|file| Ok((file.modified()?, file.len()))).ok();
        if stamp.is_none() || stamp != jar.stamp {
            match file::read(&self.file) {
                Ok(cookies) => *jar = Jar { stamp, cookies, ..Jar::default() },
                // The file may be half written; the session that we have is still the best.
                Err(cause) => (jar.stamp, jar.error) = (stamp, Some(cause)),
            }
        }
        jar
    }
}

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}
