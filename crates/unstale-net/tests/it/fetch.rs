use std::io::Write;
use std::time::Duration;

use flate2::Compression;
use flate2::write::{DeflateEncoder, GzEncoder, ZlibEncoder};
use unstale_net::fetch::{BodyBudget, Destination, FetchError, Fetcher, MAX_BODY, Request};
use url::Url;

use crate::site::{PATIENCE, Reply, Site, html, reply, request, silence};

const TEXT: &[u8] = b"<p>The warehouse opens at nine, and closes when the last van has left.</p>";
const CHUNKED: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// A Brotli stream of one uncompressed block (RFC 7932, 9.2).
fn brotli(bytes: &[u8]) -> Vec<u8> {
    let header = (bytes.len() as u32 - 1) << 4 | 1 << 20;
    [&header.to_le_bytes()[..3], bytes, &[3]].concat()
}

fn encoded(encoding: &str, body: impl AsRef<[u8]>) -> Reply {
    reply(200, &format!("Content-Encoding: {encoding}"), body)
}

#[tokio::test]
async fn bodies_are_read_however_servers_compress_them() {
    let (mut zlib, mut raw) =
        (ZlibEncoder::new(Vec::new(), Compression::fast()), DeflateEncoder::new(Vec::new(), Compression::fast()));
    zlib.write_all(TEXT).unwrap();
    raw.write_all(TEXT).unwrap();
    for (encoding, body) in [
        ("GZIP", gzip(TEXT)),
        ("gzip", [gzip(&TEXT[..9]), gzip(&TEXT[9..]), b"<!-- cached -->".to_vec()].concat()),
        ("gzip, gzip", gzip(&gzip(TEXT))),
        ("gzip\nContent-Encoding: gzip", gzip(&gzip(TEXT))),
        ("gzip", TEXT.to_vec()),
        ("deflate", zlib.finish().unwrap()),
        ("deflate", raw.finish().unwrap()),
        ("zstd", zstd::encode_all(TEXT, 1).unwrap()),
        ("br", brotli(TEXT)),
        ("gzip, br", brotli(&gzip(TEXT))),
        ("UTF-8", TEXT.to_vec()),
    ] {
        assert_eq!(Site::always(encoded(encoding, body)).await.get().await.unwrap().body, TEXT, "{encoding}");
    }
}

#[tokio::test]
async fn a_cut_body_is_an_error_and_never_a_shorter_page() {
    let (gzipped, zstd) = (gzip(TEXT), zstd::encode_all(TEXT, 1).unwrap());
    let mut zlib = ZlibEncoder::new(Vec::new(), Compression::none());
    zlib.write_all(TEXT).unwrap();
    for (how, reply) in [
        ("short of its length", Reply::Raw(b"HTTP/1.1 200 OK\r\nContent-Length: 90\r\n\r\n<p>The".into())),
        ("no last chunk", Reply::Raw(format!("{CHUNKED}6\r\n<p>The\r\n").into())),
        ("in the headers", Reply::Raw(b"HTTP/1.1 200 OK\r\nContent-Le".into())),
        ("gzip", encoded("gzip", &gzipped[..gzipped.len() / 2])),
        ("gzip with no checksum", encoded("gzip", &gzipped[..gzipped.len() - 8])),
        ("deflate", encoded("deflate", &zlib.finish().unwrap()[..40])),
        ("zstd", encoded("zstd", &zstd[..zstd.len() - 4])),
        ("brotli", encoded("br", &brotli(TEXT)[..40])),
        ("an encoding that is not known", encoded("compress", "?")),
        ("a whole range with a short body", reply(206, "Content-Range: bytes 0-89/90", "<p>The")),
        ("a range not asked for", reply(206, "Content-Range: bytes 0-5/90", "<p>The")),
    ] {
        let outcome = Site::always(reply).await.get().await;
        assert!(matches!(outcome, Err(FetchError::Cut(_))), "{how}: {outcome:?}");
    }
}

#[tokio::test]
async fn a_body_past_the_limit_is_refused_before_and_after_decompression() {
    let megabyte = vec![b'a'; 1 << 20];
    let announced = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", MAX_BODY + 1);
    for (how, reply) in [
        ("announced", Reply::Endless(announced.into(), vec![], PATIENCE)),
        ("endless", Reply::Endless(b"HTTP/1.1 200 OK\r\n\r\n".into(), megabyte.clone(), Duration::ZERO)),
        ("gzip", encoded("gzip", gzip(&megabyte).repeat(1000))),
        ("zstd", encoded("zstd", zstd::encode_all(&megabyte[..], 1).unwrap().repeat(1000))),
    ] {
        let error = Site::always(reply).await.get().await.map(|it| it.body.len()).unwrap_err();
        assert!(matches!(&error, FetchError::TooLarge(text) if text.contains("64 MiB")), "{how}: {error}");
    }
}

#[tokio::test]
async fn the_timeout_covers_silence_and_a_slow_drip() {
    let pause = Duration::from_millis(20);
    for reply in [
        silence(),
        Reply::Endless(b"HTTP/1.1 200 OK\r\nX: ".into(), b"a".into(), pause),
        Reply::Endless(CHUNKED.into(), b"1\r\na\r\n".into(), pause),
    ] {
        let site = Site::always(reply).await;
        let outcome = Fetcher::new(Duration::from_millis(400), None).unwrap().get(request(&site.url("/"))).await;
        assert!(matches!(outcome, Err(FetchError::Timeout(_))), "{outcome:?}");
    }
}

#[tokio::test]
async fn a_private_address_that_no_source_names_gets_no_request() {
    let site = Site::always(html("internal")).await;
    let (fetcher, port) = (Fetcher::new(PATIENCE, None).unwrap(), site.url("/").port().unwrap());
    for host in ["127.0.0.1", "localhost", "LOCALHOST", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"] {
        let url: Url = format!("http://{host}:{port}/").parse().unwrap();
        let outcome = fetcher.get(Request { private_ok: false, ..request(&url) }).await;
        assert!(matches!(outcome, Err(FetchError::Private(_))), "{host}: {outcome:?}");
    }
    assert!(site.seen().is_empty());
}

#[tokio::test]
async fn validators_and_headers_are_sent_and_a_redirect_is_left_to_the_caller() {
    let site = Site::always(reply(301, "Location: /new", "")).await;
    let (url, headers) = (site.url("/old"), [("Authorization".to_string(), "Bearer k".to_string())]);
    let asked = Request { headers: &headers, etag: Some("W/\"1\""), last_modified: Some("then"), ..request(&url) };
    let response = Fetcher::new(PATIENCE, None).unwrap().get(asked).await.unwrap();
    assert_eq!((response.status, response.location.as_deref()), (301, Some("/new")));
    let [seen] = &site.seen()[..] else { panic!("more than one request") };
    let sent = ["authorization", "if-none-match", "if-modified-since"].map(|name| seen.header(name));
    assert_eq!(sent, [Some("Bearer k"), Some("W/\"1\""), Some("then")]);
    assert!(seen.header("user-agent").unwrap().contains("unstale/"));
}

#[tokio::test]
async fn dates_in_a_reply_are_read_against_the_servers_own_clock() {
    let get = async |headers: &str| {
        let headers = format!("Date: Sat, 01 Aug 2026 06:00:00 GMT\n{headers}");
        Site::always(reply(200, &headers, "")).await.get().await.unwrap()
    };
    assert_eq!(get("Retry-After: Sat, 01 Aug 2026 06:01:30 GMT").await.retry_after, Some(Duration::from_secs(90)));
    assert_eq!(get("Retry-After: -5").await.retry_after, None);
    assert!(get("Last-Modified: Sat, 01 Aug 2026 05:59:59 GMT").await.last_modified.is_some());
    for unsettled in ["Sat, 01 Aug 2026 06:00:00 GMT", "Thu, 01 Jan 2099 00:00:00 GMT"] {
        assert_eq!(get(&format!("Last-Modified: {unsettled}")).await.last_modified, None);
    }
}

#[tokio::test]
async fn a_challenge_is_told_from_a_page_that_the_same_vendor_lets_through() {
    for (status, header, vendor) in [
        (403, "cf-mitigated: challenge", Some("Cloudflare")),
        (202, "x-amzn-waf-action: challenge", Some("AWS WAF")),
        (403, "X-DataDome: protected", Some("DataDome")),
        (200, "X-DataDome: protected", None),
        (404, "Server: AkamaiGHost", None),
    ] {
        assert_eq!(Site::always(reply(status, header, "")).await.get().await.unwrap().challenge, vendor, "{header}");
    }
}

#[tokio::test]
async fn a_proxy_carries_the_request_but_never_to_a_private_address() {
    let (site, proxy) = (Site::always(html("direct")).await, Site::always(html("proxied")).await);
    let fetcher = Fetcher::new(PATIENCE, Some(proxy.url("/").as_str())).unwrap();
    let url = site.url("/a");
    assert_eq!(fetcher.get(request(&url)).await.unwrap().body, b"proxied");
    assert!(matches!(fetcher.get(Request { private_ok: false, ..request(&url) }).await, Err(FetchError::Private(_))));
    assert_eq!(proxy.seen().iter().map(|seen| &seen.path).collect::<Vec<_>>(), [url.as_str()]);
}

#[tokio::test]
async fn no_error_shows_a_secret() {
    let site = Site::always(Reply::Raw(vec![])).await;
    let (fetcher, url) = (Fetcher::new(PATIENCE, None).unwrap(), site.url("/?token=hunter2"));
    let mut errors = vec![Fetcher::new(PATIENCE, Some("ftp://me:hunter2@127.0.0.1")).err().unwrap()];
    for (name, value) in [("X-Key", "hunter2"), ("X-Key", "hunter2\r\nX: y"), ("X-Key: hunter2", "")] {
        let headers = [(name.to_string(), value.to_string())];
        errors.push(format!("{:?}", fetcher.get(Request { headers: &headers, ..request(&url) }).await.unwrap_err()));
    }
    assert!(errors.iter().all(|error| !error.contains("hunter2")), "{errors:?}");
}

#[tokio::test]
async fn a_206_that_covers_the_whole_body_is_a_page() {
    let response = Site::always(reply(206, "Content-Range: bytes 0-5/6", "<p>The")).await.get().await.unwrap();
    assert_eq!((response.status, &response.body[..]), (200, &b"<p>The"[..]));
}

#[tokio::test]
async fn large_bodies_share_one_budget_of_bytes_and_small_ones_never_wait() {
    let (fetcher, budget) = (Fetcher::new(PATIENCE, None).unwrap(), BodyBudget::default());
    let large = vec![b'a'; 8 << 20];
    let unannounced = Reply::Raw([b"HTTP/1.1 200 OK\r\n\r\n", &large[..]].concat());
    for reply in [reply(200, "", &large), unannounced, encoded("zstd", zstd::encode_all(&large[..], 1).unwrap())] {
        let (site, small) = (Site::always(reply).await, Site::always(html("small")).await);
        let others = [budget.reservation(), budget.reservation()];
        for other in &others {
            other.wait_for(MAX_BODY).await;
        }
        let room = budget.reservation();
        let get = async |site: &Site| fetcher.get_into(request(&site.url("/")), Destination::Memory(Some(&room))).await;
        assert_eq!(get(&small).await.unwrap().body, b"small");
        let Err(FetchError::NoRoom(length)) = get(&site).await else { panic!("the budget was overdrawn") };
        drop(others);
        room.wait_for(length).await;
        assert_eq!(get(&site).await.unwrap().body.len(), large.len());
    }
}
