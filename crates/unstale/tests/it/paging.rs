//! JSON APIs with paging: each way to ask for the next page, and each way in which a listing goes wrong.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::rig::{Index, NO_VECTORS, Reply, Request, Site, clock_ahead, prose, text};

pub const PAGE: usize = 10;

pub type Rows = Arc<Mutex<Vec<Value>>>;

pub fn row(n: u64) -> Value {
    json!({"id": n, "url": format!("https://help.example/a/{n}"), "title": "Help", "body": format!("<p>{}</p>", prose(n))})
}

pub fn rows(count: u64) -> Rows {
    Arc::new(Mutex::new((0..count).map(row).collect()))
}

pub fn json_reply(body: Value) -> Reply {
    Reply::typed("application/json", body.to_string())
}

pub fn param(request: &Request, name: &str) -> Option<String> {
    let mut pairs = url::form_urlencoded::parse(request.path.split_once('?')?.1.as_bytes());
    pairs.find(|(own, _)| own == name).map(|(_, value)| value.into_owned())
}

pub fn number(request: &Request, name: &str) -> Option<usize> {
    param(request, name)?.parse().ok()
}

/// Returns the rows from `at` on that fit a page, and where the next page starts if there is one.
pub fn slice(rows: &[Value], at: usize) -> (Vec<Value>, Option<usize>) {
    (rows.iter().skip(at).take(PAGE).cloned().collect(), Some(at + PAGE).filter(|next| *next < rows.len()))
}

/// Answers with a next URL in the body.
pub fn by_next_url(rows: &[Value], request: &Request) -> Reply {
    let (page, next) = slice(rows, number(request, "at").unwrap_or(0));
    json_reply(json!({"articles": page, "next_page": next.map(|at| format!("/api?at={at}"))}))
}

pub fn serve(site: &Site, rows: &Rows, answer: impl Fn(&mut Vec<Value>, &Request) -> Reply + Send + Sync + 'static) {
    let rows = rows.clone();
    site.intercept(move |request| request.path.starts_with("/api").then(|| answer(&mut rows.lock().unwrap(), request)));
}

pub fn index_of(site: &Site, more: &str) -> Index {
    Index::new(&format!("{NO_VECTORS}[[source]]\nname = 'help'\nurl = '{}'\n{more}\n", site.url("/api")))
}

/// Returns a site with 35 records, and an index that has them.
fn synced(more: &str) -> (Site, Rows, Index) {
    let (site, rows) = (Site::empty(), rows(35));
    serve(&site, &rows, |rows, request| by_next_url(rows, request));
    let index = index_of(&site, more);
    assert_eq!(index.sync(0)["added"], 35);
    (site, rows, index)
}

type Answer = fn(&mut Vec<Value>, &Request) -> Reply;

#[test]
fn each_kind_of_paging_gives_every_record_and_finds_a_deletion() {
    let kinds: [(&str, Answer); 8] = [
        ("", |rows, request| by_next_url(rows, request)),
        ("", |rows, request| {
            let (page, next) = slice(rows, number(request, "at").unwrap_or(0));
            let reply = json_reply(page.into()).header("link", "</api>; rel=\"first\"");
            next.iter().fold(reply, |reply, at| reply.header("link", &format!("</api?at={at}>; rel=\"next\"")))
        }),
        ("items = 'data.a'\npaging = { param = 'after', from = 'meta.cursor' }", |rows, request| {
            let (page, next) = slice(rows, number(request, "after").unwrap_or(0));
            json_reply(json!({"data": {"a": page, "items": [{"id": "decoy"}]}, "meta": {"cursor": next}}))
        }),
        ("paging = { param = 'page' }", |rows, request| {
            json_reply(json!({"articles": slice(rows, (number(request, "page").unwrap_or(1) - 1) * PAGE).0}))
        }),
        ("paging = { param = 'from_zero' }", |rows, request| {
            json_reply(slice(rows, number(request, "from_zero").unwrap_or(0) * PAGE).0.into())
        }),
        ("paging = { param = 'clamped' }", |rows, request| {
            json_reply(slice(rows, (number(request, "clamped").unwrap_or(1).min(4) - 1) * PAGE).0.into())
        }),
        ("paging = { param = 'strict' }", |rows, request| match number(request, "strict").unwrap_or(1) {
            5.. => Reply::html(404, ""),
            page => json_reply(slice(rows, (page - 1) * PAGE).0.into()),
        }),
        ("paging = { param = 'offset', step = 'items' }", |rows, request| {
            json_reply(json!({"total": rows.len(), "rows": slice(rows, number(request, "offset").unwrap_or(0)).0}))
        }),
    ];
    for (settings, answer) in kinds {
        let (site, rows) = (Site::empty(), rows(35));
        serve(&site, &rows, answer);
        let index = index_of(&site, settings);
        assert_eq!(index.sync(0)["added"], 35, "{settings}");
        rows.lock().unwrap().remove(12);
        let report = index.sync(0);
        assert_eq!([&report["removed"], &report["changed"], &report["unchanged"]], [1, 0, 34], "{settings}");
    }
}

#[test]
fn a_listing_that_fails_anywhere_says_why_and_removes_nothing() {
    let (site, rows, index) = synced("headers = { Authorization = 'Bearer ${TEST_KEY}' }");
    let before = index.texts();
    rows.lock().unwrap().pop();
    let wrong_token = json!({"error": {"message": "Bad token key-0123456789abcdef"}});
    for (at, fault, words) in [
        (0, json_reply(wrong_token).status(401), "may have expired (the API says: Bad token ${TEST_KEY})"),
        (
            0,
            Reply::html(200, "<!doctype html><title>Sign in</title><form></form>"),
            "login page, where records should be; check the URL",
        ),
        (30, Reply::html(200, "<title>Sign in</title>"), "login page, where JSON should be; check the URL"),
        (30, Reply::html(404, ""), "HTTP 404"),
        (30, Reply::typed("application/json", "{\"articles\": [{\"id\""), "not valid JSON"),
        (30, json_reply(json!({"message": "slow down"})), "no list at `articles`, among message"),
        (30, json_reply(json!({"articles": [], "errors": ["timeout"]})), "reports an error"),
        (30, json_reply(json!({"articles": [row(30)], "next_page": "/api?at=10"})), "circle"),
        (30, json_reply(json!({"articles": [row(30)], "next_cursor": "x"})), "from = \"next_cursor\""),
    ] {
        serve(&site, &rows, move |rows, request| {
            if number(request, "at").unwrap_or(0) == at { fault.clone() } else { by_next_url(rows, request) }
        });
        let said = index.run(&["sync"], &[3]).err;
        assert!(said.contains(words), "{words}: {said}");
        assert_eq!(index.texts(), before, "{words}");
    }
    serve(&site, &rows, |rows, request| by_next_url(rows, request));
    assert_eq!(index.sync(0)["removed"], 1);
}

#[test]
fn a_first_page_that_is_not_strict_json_is_never_taken_for_the_whole_listing() {
    let site = Site::empty();
    let put_first = |first: &str| {
        let body = format!(r#"{{"value": [{first}], "@odata.nextLink": "/rest"}}"#);
        site.put("/api", Reply::typed("application/json", body));
    };
    site.put("/rest", json_reply(json!({"value": [row(1)]})));
    put_first(r#"{"id": 0, "title": "Cut \ud83d"}"#);
    let index = index_of(&site, "kind = 'records'");
    assert_eq!(index.sync(0)["added"], 2);
    put_first(r#"{"id": 0, "title": "Cut"},"#);
    assert!(index.run(&["sync"], &[3]).err.contains("further pages"));
    assert!(index.has(&prose(1)));
}

#[test]
fn a_single_page_whose_next_link_is_empty_is_whole() {
    let site = Site::empty();
    site.put("/api", json_reply(json!({"items": [row(0)], "_links": {"next": {"href": null}}})));
    assert_eq!(index_of(&site, "kind = 'records'").sync(0)["added"], 1);
}

#[test]
fn a_listing_with_no_end_is_given_up() {
    let answers: [(&str, Answer, &str); 3] = [
        ("paging = { param = 'ignored' }", |rows, _| json_reply(slice(rows, 0).0.into()), "circle"),
        ("", |_, request| endless(request, Vec::new()), "100 pages in a row were empty"),
        (
            "max_pages = 5",
            |_, request| endless(request, vec![row(number(request, "at").unwrap_or(0) as u64)]),
            "`max_pages`",
        ),
    ];
    fn endless(request: &Request, page: Vec<Value>) -> Reply {
        json_reply(json!({"items": page, "next": format!("?at={}", number(request, "at").unwrap_or(0) + 1)}))
    }
    for (settings, answer, words) in answers {
        let site = Site::empty();
        serve(&site, &rows(35), answer);
        let said = index_of(&site, settings).run(&["sync"], &[3]).err;
        assert!(said.contains(words), "{said}");
    }
}

#[test]
fn a_record_that_slides_onto_a_page_already_read_is_not_removed() {
    let (site, rows, index) = synced("");
    serve(&site, &rows, |rows, request| {
        if number(request, "at") == Some(PAGE) && rows.len() == 35 {
            rows.remove(0);
        }
        by_next_url(rows, request)
    });
    assert_eq!(index.sync(0)["removed"], 0);
    assert_eq!(index.sync(0)["removed"], 1);
    assert!(index.has(&prose(10)) && !index.has(&prose(0)));
}

#[test]
fn a_list_with_another_order_for_each_request_removes_nothing() {
    let (site, rows, index) = synced("");
    let dice = Mutex::new(fastrand::Rng::with_seed(1));
    rows.lock().unwrap().pop();
    serve(&site, &rows, move |rows, request| {
        dice.lock().unwrap().shuffle(rows);
        by_next_url(rows, request)
    });
    assert!(index.run(&["sync"], &[3]).err.contains("shifted each time"));
    assert_eq!(index.texts().len(), 35);
}

#[test]
fn a_404_after_a_full_page_removes_nothing_without_consent() {
    let (site, rows) = (Site::empty(), rows(32));
    serve(&site, &rows, |rows, request| match slice(rows, number(request, "at").unwrap_or(0)).0 {
        page if page.is_empty() => Reply::html(404, ""),
        page => json_reply(page.into()),
    });
    let index = index_of(&site, "paging = { param = 'at', step = 10 }");
    index.sync(0);
    rows.lock().unwrap().truncate(30);
    assert!(index.run(&["sync"], &[3]).err.contains("--accept-removals"));
    assert_eq!(index.json(&["sync", "--accept-removals"], 0)["removed"], 2);
}

#[test]
fn a_next_url_on_another_origin_gets_no_credentials_and_may_not_be_private() {
    // Every request goes to this proxy on loopback, which answers for two addresses that count as public.
    let (proxy, private) = (Site::empty(), Site::empty());
    let page = |n: u64, next: &str| json_reply(json!({"items": [row(n)], "next": next}));
    let key = "key=key-0123456789abcdef";
    proxy.put(
        &format!("http://203.0.113.1/api?{key}"),
        page(0, &format!("http://203.0.113.2/2?{key}&k=${{TEST_KEY}}&p=2")),
    );
    proxy.put("http://203.0.113.2/2?p=2", page(1, &private.url("/3")));
    let index = Index::new(&format!(
        "{NO_VECTORS}[fetch]\nrequests_per_second = 100\nproxy = '{}'\n[[source]]\nname = 'help'\nkind = 'records'\n\
         url = 'http://203.0.113.1/api?key=${{TEST_KEY}}'\nheaders = {{ Authorization = 'Bearer ${{TEST_KEY}}' }}",
        proxy.url("")
    ));
    assert!(index.run(&["sync"], &[3]).err.contains("private"));
    assert_eq!(index.texts().len(), 2);
    for request in proxy.take_log() {
        assert!(request.path.starts_with("http://203.0.113."), "{request:?}");
        assert_eq!(request.headers.contains_key("authorization"), request.path.contains("113.1/"), "{request:?}");
    }
    assert!(private.take_log().is_empty());
}

#[test]
fn the_pages_of_an_api_keep_to_a_crawl_delay_and_are_read_whatever_robots_txt_bars() {
    let site = Site::empty();
    site.put("/robots.txt", Reply::typed("text/plain", "User-agent: *\nDisallow: /\nCrawl-delay: 0.2"));
    site.put("/api", json_reply(json!({"items": [row(0)], "next": site.url("/second")})));
    site.put("/second", json_reply(json!({"items": [row(1)], "next": null})));
    let source = format!("[[source]]\nname = 'help'\nkind = 'records'\nurl = '{}'", site.url("/api"));
    let said = Index::new(&format!("{NO_VECTORS}{source}")).run(&["sync", "-v"], &[0]).err;
    assert!(said.contains("added=2") && said.contains("gap_ms=200"), "{said}");
    let asked: Vec<String> = site.take_log().into_iter().map(|request| request.path).collect();
    assert_eq!(asked, ["/robots.txt", "/api", "/second"]);
}

#[test]
fn a_429_is_waited_out_and_the_listing_goes_on() {
    let (site, refusals) = (Site::empty(), AtomicUsize::new(0));
    serve(&site, &rows(35), move |rows, request| {
        if number(request, "at") == Some(20) && refusals.fetch_add(1, Ordering::Relaxed) == 0 {
            return Reply::html(429, "").header("retry-after", "0");
        }
        by_next_url(rows, request)
    });
    assert_eq!(index_of(&site, "").sync(0)["added"], 35);
}

#[test]
fn html_in_a_body_keeps_its_structure_and_anchors_and_loses_what_is_ignored() {
    let body = "<h2 id='reset'>Reset</h2><ol><li>Open settings</li></ol><pre>```x```</pre><p class='ad'>Buy now</p>";
    let site = Site::empty();
    site.put("/api", json_reply(json!([{"url": "https://help.example/a", "title": "Keys", "body": body}])));
    let index = index_of(&site, "kind = 'records'\nignore = ['.ad']");
    index.sync(0);
    let chunk = index.lines(&["export"]).into_iter().find(|chunk| chunk["chunk_type"] == "description").unwrap();
    let markdown = text(&chunk["text"]);
    assert!(
        markdown.contains("1. Open settings") && !markdown.contains("Buy") && !markdown.contains('<'),
        "{markdown}"
    );
    assert_eq!(chunk["link"], "https://help.example/a#reset");
}

#[test]
fn the_schedule_asks_for_changes_and_lists_everything_within_max_age() {
    let (site, rows, index) = synced("since = 'after={time}'\nmin_interval = '0s'\nwhere = ['draft!=true']");
    rows.lock().unwrap().remove(0);
    let (mut edited, mut drafted) = (row(1), row(2));
    edited["body"] = format!("{} Edited.", prose(1)).into();
    drafted["draft"] = true.into();
    rows.lock().unwrap()[..2].clone_from_slice(&[edited, drafted]);
    serve(&site, &rows, |rows, request| match param(request, "after") {
        Some(time) if time.parse::<unstale_core::Time>().is_ok() => by_next_url(&rows[..2], request),
        _ => by_next_url(rows, request),
    });
    let report = index.json(&["sync", "--due"], 0);
    assert_eq!([&report["checked"], &report["changed"], &report["removed"]], [2, 1, 1]);
    assert!(index.has(&prose(0)) && !index.has(&prose(2)));
    let mut later = index.command(&["sync"]);
    if let Some(clock) = clock_ahead("+6d") {
        later.arg("--due").envs(clock);
    }
    assert!(later.output().unwrap().status.success());
    assert!(!index.has(&prose(0)));
}
