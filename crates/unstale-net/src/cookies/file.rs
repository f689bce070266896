//! Reads exported cookies: Netscape's `cookies.txt`, or the JSON of browser extensions and test drivers.

use std::io::Read;
use std::path::Path;

use serde_json::Value;

/// The largest cookies file. An export of all of a browser's cookies has about a megabyte.
const MAX_FILE: usize = 16 << 20;
const WAY_OUT: &str = "export it again from the browser, as cookies.txt or JSON";

/// One cookie, as files and browsers describe it. It is not `Debug`, as its value is a secret.
#[derive(Clone, Default)]
pub struct Cookie {
    pub name: String,
    pub value: String,
    /// The domain is in lower case, with no leading dot.
    pub domain: String,
    pub subdomains: bool,
    pub path: String,
    pub secure: bool,
    pub http_only: bool,
    /// The expiry is in Unix seconds. A session cookie has none.
    pub expires: Option<i64>,
}

/// Whether a cookie's name or value can be sent without changing the meaning of the `Cookie` header.
pub fn fits_a_header(text: &str) -> bool {
    !text.contains(|c: char| c.is_ascii_control() || c == ';')
}

pub fn read(path: &Path) -> Result<Vec<Cookie>, String> {
    let mut bytes = Vec::new();
    let file = std::fs::File::open(path).map_err(|error| error.to_string())?;
    file.take(MAX_FILE as u64 + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    if bytes.len() > MAX_FILE {
        return Err(format!("it is over the limit of {} MiB; export only this site's cookies", MAX_FILE >> 20));
    }
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let cookies = if text.trim_start().starts_with(['[', '{']) { json(&text) } else { netscape(&text) };
    match cookies {
        Ok(cookies) if cookies.is_empty() => Err(format!("it holds no cookie; sign in, then {WAY_OUT}")),
        other => other.map_err(|cause| format!("{cause}; {WAY_OUT}")),
    }
}

fn netscape(text: &str) -> Result<Vec<Cookie>, String> {
    let mut cookies = Vec::new();
    for (index, line) in text.replace("\r\n", "\n").split(['\n', '\r']).enumerate() {
        let line = line.trim_start();
        let (line, http_only) = line.strip_prefix("#HttpOnly_").map_or((line, false), |rest| (rest, true));
        if !line.is_empty() && !line.starts_with('#') {
            let cookie = netscape_line(line, http_only);
            cookies.push(cookie.ok_or_else(|| format!("line {} is not a cookie's seven fields", index + 1))?);
        }
    }
    Ok(cookies)
}

fn netscape_line(line: &str, http_only: bool) -> Option<Cookie> {
    // Pasting through a terminal or an editor turns the tabs into spaces.
    let tabbed = line.matches('\t').count() >= 5;
    let fields: Vec<_> =
        if tabbed { line.split('\t').map(str::trim).collect() } else { line.split_whitespace().collect() };
    let [domain, subdomains, path, secure, expires, name, value @ ..] = fields.as_slice() else { return None };
    let flag = |text: &str| text.to_lowercase().parse::<bool>().ok();
    let expires = if expires.is_empty() { None } else { expiry(expires.parse().ok()?) };
    let (subdomains, secure) = (flag(subdomains)?, flag(secure)?);
    let (name, value) = (name.to_string(), value.join(" ").trim().to_string());
    with_scope(Cookie { name, value, subdomains, secure, http_only, expires, ..Cookie::default() }, domain, path)
}

fn json(text: &str) -> Result<Vec<Cookie>, String> {
    let root: Value = serde_json::from_str(text)
        .map_err(|error| format!("the JSON breaks at line {}, column {}", error.line(), error.column()))?;
    let list = root.get("cookies").unwrap_or(&root).as_array().ok_or("the JSON is not a list of cookies")?;
    let wrong = |index: usize| format!("cookie {} has no sound `name`, `value`, `domain` or expiry", index + 1);
    list.iter().enumerate().map(|(index, item)| json_cookie(item).ok_or_else(|| wrong(index))).collect()
}

fn json_cookie(item: &Value) -> Option<Cookie> {
    let flag = |key: &str| item[key].as_bool().or_else(|| item[key].as_str()?.to_lowercase().parse().ok());
    let domain = item["domain"].as_str()?;
    let expires =
        match ["expirationDate", "expires", "expiry"].map(|key| &item[key]).into_iter().find(|it| !it.is_null()) {
            Some(Value::String(text)) => match text.parse() {
                Ok(number) => expiry(number),
                Err(_) => Some(text.parse::<unstale_core::Time>().ok()?.0 / 1000),
            },
            Some(number) => expiry(number.as_f64()?),
            None => None,
        };
    let cookie = Cookie {
        name: item["name"].as_str()?.into(),
        value: item["value"].as_str()?.into(),
        subdomains: flag("hostOnly").map_or(domain.starts_with('.'), |only| !only),
        secure: flag("secure").unwrap_or(false),
        http_only: flag("httpOnly").unwrap_or(false),
        expires,
        ..Cookie::default()
    };
    with_scope(cookie, domain, item["path"].as_str().unwrap_or("/"))
}

/// Zero and below mean a session cookie. Some exporters count milliseconds: as seconds, 10^12 is past the year 30000.
fn expiry(number: f64) -> Option<i64> {
    (number > 0.0).then_some(if number > 1e12 { number / 1000.0 } else { number } as i64)
}

fn with_scope(cookie: Cookie, domain: &str, path: &str) -> Option<Cookie> {
    let domain = domain.trim().trim_start_matches('.');
    // Some exporters keep the port, which cookies do not have.
    let host = domain.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(domain, |(host, _)| host);
    // A whole browser's export has cookies of extensions too. They match no host, and do no harm.
    let domain = url::Host::parse(host).map_or_else(|_| domain.to_lowercase(), |host| host.to_string());
    let path = if path.starts_with('/') { path } else { "/" }.to_string();
    let is_sound = !domain.is_empty() && fits_a_header(&cookie.name) && fits_a_header(&cookie.value);
    is_sound.then_some(Cookie { domain, path, ..cookie })
}
