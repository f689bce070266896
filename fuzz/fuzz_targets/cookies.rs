//! The input is an exported file, and each of its lines is a `Set-Cookie` too.
#![no_main]

use std::sync::LazyLock;

use reqwest::header::{HeaderValue, SET_COOKIE};
use tempfile::NamedTempFile;
use unstale_net::cookies::Cookies;

static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    std::fs::write(FILE.path(), bytes).unwrap();
    let (cookies, url) = (Cookies::new(FILE.path().into()), "https://wiki.corp.test/team/a".parse().unwrap());
    let other = "https://elsewhere.example/".parse().unwrap();
    let before = cookies.header(&other).map(|header| header.len());
    let lines = bytes.split(|byte| *byte == b'\n').take(8).filter_map(|line| HeaderValue::from_bytes(line).ok());
    cookies.renew(&url, &lines.map(|value| (SET_COOKIE, value)).collect());
    cookies.expired(&url);
    assert!(cookies.header(&url).is_none_or(|header| HeaderValue::from_bytes(header.as_bytes()).is_ok()));
    assert!(before.is_some() || cookies.header(&other).is_none(), "one site set a cookie for another");
});
