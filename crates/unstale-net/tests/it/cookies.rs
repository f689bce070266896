use tempfile::NamedTempFile;
use unstale_net::cookies::Cookies;
use unstale_net::fetch::{Fetcher, Request};

use crate::site::{PATIENCE, Site, html, reply, request};

pub fn jar(text: impl AsRef<[u8]>) -> (NamedTempFile, Cookies) {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let cookies = Cookies::new(file.path().into());
    (file, cookies)
}

pub fn session(value: &str) -> String {
    format!("# Netscape HTTP Cookie File\n#HttpOnly_127.0.0.1\tFALSE\t/\tFALSE\t0\tsid\t{value}\n")
}

async fn sent(site: &Site, cookies: &Cookies) -> Option<String> {
    let fetcher = Fetcher::new(PATIENCE, None).unwrap();
    fetcher.get(Request { cookies: Some(cookies), ..request(&site.url("/")) }).await.unwrap();
    site.seen().last()?.header("cookie").map(str::to_string)
}

#[tokio::test]
async fn exports_read_alike_however_they_were_saved() {
    let site = Site::always(html("")).await;
    let json = r#"[{"name": "sid", "value": "k1", "domain": "127.0.0.1", "expirationDate": 99999999999.5}]"#;
    let utf16 = format!("\u{feff}{}", session("k1")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    for text in [
        session("k1").into_bytes(),
        format!("\u{feff}{}", session("k1").replace('\n', "\r\n")).into(),
        session("k1").replace('\t', "    ").into(),
        format!("{}other.test\tTRUE\t/\tFALSE\t0\tad\t1\n127.0.0.1\tFALSE\t/\tFALSE\t9\told\t1", session("k1")).into(),
        utf16,
        json.into(),
        format!(r#"{{"cookies": {json}, "origins": []}}"#).into(),
    ] {
        let (_file, cookies) = jar(&text);
        assert_eq!(sent(&site, &cookies).await.as_deref(), Some("sid=k1"), "{}", String::from_utf8_lossy(&text));
    }
}

#[tokio::test]
async fn a_renewed_session_is_kept_until_the_file_changes_and_a_half_written_file_loses_nothing() {
    let site = Site::always(reply(200, "Set-Cookie: sid=renewed; Path=/", "")).await;
    let (file, cookies) = jar(session("first"));
    assert_eq!(sent(&site, &cookies).await.unwrap(), "sid=first");
    std::fs::write(&file, "127.0.0.1\tFAL").unwrap();
    assert_eq!(sent(&site, &cookies).await.unwrap(), "sid=renewed");
    std::fs::write(&file, session("exported-again")).unwrap();
    assert_eq!(sent(&site, &cookies).await.unwrap(), "sid=exported-again");
    assert_eq!(cookies.check(), Ok(()));
}

#[tokio::test]
async fn a_cookie_that_is_not_ascii_does_not_cost_the_session() {
    let site = Site::always(reply(200, "Set-Cookie: city=Zürich; Path=/", "")).await;
    let (_file, cookies) = jar(session("first"));
    sent(&site, &cookies).await;
    assert_eq!(sent(&site, &cookies).await.unwrap(), "sid=first; city=Zürich");
}

#[test]
fn a_session_is_expired_even_while_an_analytics_cookie_lives() {
    let url = "http://127.0.0.1/".parse().unwrap();
    let analytics = "127.0.0.1\tFALSE\t/\tFALSE\t99999999999\t_visits\t4\n";
    assert!(!jar(session("k") + analytics).1.expired(&url));
    assert!(jar(session("k").replace("\t0\t", "\t1000\t") + analytics).1.expired(&url));
}

#[test]
fn a_file_that_cannot_be_read_is_named_with_the_place_and_never_quoted() {
    for (text, cause) in [
        ("# Netscape HTTP Cookie File\n", "no cookie"),
        ("\nsid=hunter2", "line 2"),
        (r#"[{"name": "sid", "value": "hunter2"#, "line 1"),
        (r#"[{"name": "sid", "value": "hunter2\r\nX: y", "domain": "a.test"}]"#, "cookie 1"),
    ] {
        let error = jar(text).1.check().unwrap_err();
        assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
    }
}
