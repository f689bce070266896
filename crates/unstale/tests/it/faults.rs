//! Bad days: nothing true is lost, nothing false gets in, and the cause is named.

use crate::rig::{Index, Reply, Request, Site, article, outlast_a_promise, prose, text, until};

type Fault = fn(&Request) -> Option<Reply>;

fn on_pages(request: &Request, reply: Reply) -> Option<Reply> {
    request.path.starts_with("/docs/").then_some(reply)
}

/// Each with words that name it.
pub const BAD_DAYS: [(&str, Fault); 11] = [
    ("503", |_| Some(Reply::html(503, "down"))),
    ("403", |it| on_pages(it, Reply::html(403, "forbidden"))),
    ("404", |_| Some(Reply::html(404, "<h1>Not Found</h1>"))),
    ("no text", |it| on_pages(it, Reply::html(200, "<html><body></body></html>"))),
    ("challenge", |it| {
        on_pages(it, Reply::html(403, "<title>Just a moment...</title>").header("cf-mitigated", "challenge"))
    }),
    ("challenge", |it| {
        let page = "<p>Please enable JS and disable any ad blocker</p><script src='https://ct.captcha-delivery.com/c.js'></script>";
        on_pages(it, Reply::html(200, page))
    }),
    ("login", |it| {
        let form = "<title>Sign in</title><h1>Sign in</h1><form><input name=user><input type=password><button>Sign in</button></form>";
        on_pages(it, Reply::html(200, form))
    }),
    ("robots.txt", |it| (it.path == "/robots.txt").then(|| Reply::typed("text/plain", "User-agent: *\nDisallow: /"))),
    ("noindex", |it| on_pages(it, Reply::html(200, article("Staging", &prose(77))).header("x-robots-tag", "noindex"))),
    ("/oops", |it| match &*it.path {
        "/oops" => Some(Reply::html(200, article("Back soon", &prose(77)))),
        _ => on_pages(it, Reply::redirect(302, "/oops")),
    }),
    ("held", |it| on_pages(it, Reply::html(200, article("This domain is for sale", &prose(77))))),
];

fn survives_every_bad_day(arguments: &[&str]) {
    std::thread::scope(|scope| {
        for (named, fault) in BAD_DAYS {
            scope.spawn(move || {
                let site = Site::manual(14);
                let index = Index::of(&site, "max_age = '1s'");
                index.sync(0);
                let (before, url) = (index.texts(), site.url("/docs/3"));
                site.intercept(fault);
                outlast_a_promise();
                let summary = index.run(arguments, &[3]);
                assert_eq!(index.texts(), before, "{named}");
                // A search waits only seconds for its check, which a busy machine may need longer for.
                let is_marked = || matches!(text(&index.page(&url)["state"]), "failing" | "held");
                if summary.err.contains("did not answer in time") {
                    until(named, || (index.run(arguments, &[3]), is_marked()).1);
                }
                let page = index.page(&url);
                assert!(is_marked(), "{named}: {page}");
                let explained = index.run(&["explain", &url], &[0]).out;
                assert!(explained.contains(text(&page["error"])), "{explained}");
                assert!(page.to_string().contains(named), "{named}: {page}");
                assert!(arguments[0] == "search" || summary.err.contains(named), "{named}: {}", summary.err);
                site.heal();
                assert_eq!(index.sync(0)["unchanged"], 15, "{named}");
                assert_eq!(index.lines(&["changes"]).len(), 15, "{named}");
            });
        }
    });
}

#[test]
fn no_bad_day_costs_a_full_sync_any_text() {
    survives_every_bad_day(&["sync"]);
}

#[test]
fn no_bad_day_costs_due_checks_any_text() {
    survives_every_bad_day(&["sync", "--due"]);
}

#[test]
fn no_bad_day_costs_a_check_of_one_page_any_text() {
    survives_every_bad_day(&["search", &prose(3), "-k", "1", "--max-age", "1s"]);
}

#[test]
fn each_way_of_saying_that_one_page_is_gone_removes_it() {
    let site = Site::manual(40);
    let index = Index::of(&site, "exclude = []");
    index.sync(0);
    site.put("/docs/0", Reply::html(410, ""));
    site.put("/docs/1", Reply::html(200, article("Page not found", "Sorry, we could not find that page.")));
    site.put("/docs/2", Reply::html(200, format!("<meta name=robots content=noindex>{}", article("Two", &prose(2)))));
    site.put("/robots.txt", Reply::typed("text/plain", "User-agent: *\nDisallow: /docs/3$"));
    site.put("/docs/4", Reply::redirect(301, "/docs/moved"));
    site.page("/docs/moved", &prose(4));
    index.edit("[]", "['/docs/5']");
    assert_eq!(index.sync(0)["removed"], 6);
    assert!((0..6).all(|n| index.page(&site.url(&format!("/docs/{n}")))["state"] == "removed"));
    assert_eq!(
        (0..7).map(|n| index.has(&prose(n))).collect::<Vec<_>>(),
        [false, false, false, false, true, false, true]
    );
}

#[test]
fn a_host_that_answers_403_or_its_front_page_for_what_is_missing_still_loses_a_deleted_page() {
    for missing in [Reply::html(403, "<Error>AccessDenied</Error>"), Reply::html(200, article("Welcome", &prose(77)))] {
        let site = Site::manual(5);
        let index = Index::of(&site, "");
        index.sync(0);
        site.intercept(move |it| {
            (!["/docs/", "/docs/1", "/docs/2", "/docs/3", "/docs/4"].contains(&&*it.path)).then(|| missing.clone())
        });
        assert_eq!(index.sync(0)["removed"], 1);
        assert!(!index.has(&prose(0)) && !index.has(&prose(77)));
    }
}

#[test]
fn a_far_future_validator_hides_no_change() {
    let site = Site::manual(1);
    let serve = |price: u32| {
        site.intercept(move |it| {
            let status = if it.headers.contains_key("if-modified-since") { 304 } else { 200 };
            let page = Reply::html(status, article("Plans", &format!("{} It costs ${price}.", prose(0))));
            (it.path == "/docs/0").then(|| page.header("last-modified", "Fri, 01 Jan 2100 00:00:00 GMT"))
        })
    };
    let index = Index::of(&site, "");
    for price in [49, 75] {
        serve(price);
        index.sync(0);
        assert!(index.has(&format!("${price}")));
    }
}

#[test]
fn a_listing_that_fails_ends_the_run_and_leaves_none_in_progress() {
    let site = Site::manual(3);
    let locations: String =
        (0..3).map(|n| format!("<url><loc>{}</loc></url>", site.url(&format!("/docs/{n}")))).collect();
    site.put("/map.xml", Reply::typed("text/xml", format!("<urlset>{locations}</urlset>")));
    let index = Index::of(&site, "");
    index.edit("/docs/", "/map.xml");
    index.sync(0);
    site.intercept(|it| (it.path == "/map.xml").then(|| Reply::html(500, "")));
    assert!(index.run(&["sync"], &[3]).err.contains("map.xml cannot be read") && index.texts().len() == 3);
    site.heal();
    assert_eq!(index.run(&["sync"], &[0]).err, "");
}

#[test]
fn an_expired_session_is_named_and_loses_nothing() {
    let site = Site::manual(12);
    let admit = |session: &'static str| {
        site.intercept(move |it| match it.headers.get("cookie") {
            Some(cookie) if cookie == session => None,
            _ if it.path == "/login" => {
                Some(Reply::html(200, "<title>Log in</title><form><input type=password></form>"))
            }
            _ => on_pages(it, Reply::redirect(302, "/login")),
        })
    };
    let index = Index::of(&site, "cookies = 'cookies.txt'");
    let log_in = |session: &str| index.write("cookies.txt", format!("127.0.0.1\tFALSE\t/\tFALSE\t0\tid\t{session}\n"));
    admit("id=first");
    log_in("first");
    assert_eq!(index.sync(0)["added"], 13);
    admit("id=second");
    assert!(index.run(&["sync"], &[3]).err.contains("expired") && index.texts().len() == 13);
    log_in("second");
    assert_eq!(index.sync(0)["unchanged"], 13);
}

#[test]
fn text_past_withhold_after_is_hidden_until_a_check_succeeds() {
    let site = Site::manual(2);
    let index = Index::of(&site, "withhold_after = '1h'");
    index.sync(0);
    site.intercept(|_| Some(Reply::html(503, "")));
    index.sync(3);
    assert_eq!(index.texts().len(), 3);
    index.edit("1h", "1s");
    outlast_a_promise();
    assert!(index.texts().is_empty() && index.lines(&["search", &prose(0)]).is_empty());
    site.heal();
    index.edit("1s", "1h");
    assert_eq!((index.sync(0)["added"].as_u64(), index.texts().len()), (Some(0), 3));
}

#[test]
fn a_page_past_a_limit_is_named_and_the_sync_goes_on() {
    let site = Site::manual(4);
    site.put("/docs/0", Reply::redirect(302, "/docs/0"));
    site.put("/docs/1", Reply::html(200, "<div>".repeat(200_000) + &prose(1)));
    site.put("/docs/2", Reply::typed("application/pdf", "%PDF-1.7\n1 0 obj<</Kids[1 0 R]"));
    site.page("/docs/3", &format!("{}<a href='/docs/{}'>on</a>", prose(3), "x".repeat(9000)));
    let index = Index::of(&site, "");
    index.run(&["sync"], &[0, 3]);
    for (path, named) in [("/docs/0", "loop"), ("/docs/1", "limit"), ("/docs/2", "PDF")] {
        let page = index.page(&site.url(path));
        assert!(text(&page["error"]).contains(named), "{page}");
    }
    assert!(index.has(&prose(3)) && site.take_log().iter().all(|request| request.path.len() < 9000));
    assert!(Index::of(&site, "max_pages = 2").run(&["sync"], &[3]).err.contains("limit of 2 pages"));
}

#[test]
fn a_secret_reaches_the_origin_and_nothing_else() {
    let (site, key) = (Site::manual(2), "key-0123456789abcdef");
    site.page("/docs/0", &format!("{} Signed in with {key}.", prose(0)));
    site.put("/docs/1", Reply::redirect(302, &format!("https://login.invalid/{key}?token={key}")));
    let index = Index::of(&site, "headers = { Authorization = 'Bearer ${TEST_KEY}' }");
    let ran = index.run(&["sync"], &[0, 3]);
    assert!(site.take_log().iter().all(|request| request.headers["authorization"] == format!("Bearer {key}")));
    let url = site.url("/docs/0");
    let shown =
        [&["pages"][..], &["export"], &["show", &url, "--format", "html"]].map(|it| index.run(it, &[0]).out).concat();
    assert!(!(shown + &ran.out + &ran.err).contains(key));
    let files = std::fs::read_dir(index.0.path().join(".unstale"))
        .unwrap()
        .filter_map(|it| std::fs::read(it.unwrap().path()).ok());
    assert!(!String::from_utf8_lossy(&files.flatten().collect::<Vec<u8>>()).contains(key));
}

#[test]
fn terminal_escapes_are_never_printed() {
    let site = Site::manual(1);
    site.put(
        "/docs/0",
        Reply::html(200, article("A\x1b]0;owned\x07", &format!("{} \x1b[2J &#27;[31m \u{9b}1m", prose(0)))),
    );
    let (index, url, words) = (Index::of(&site, ""), site.url("/docs/0"), prose(0));
    for arguments in [
        &["sync"][..],
        &["pages"],
        &["search", &words],
        &["ask", &words],
        &["show", &url, "--format", "html"],
        &["extract", &url],
    ] {
        let ran = index.run(arguments, &[0]);
        assert!(!ran.out.is_empty() && !(ran.out + &ran.err).contains(['\x1b', '\x07', '\u{9b}']), "{arguments:?}");
    }
}

#[test]
fn sitemaps_nested_past_the_limit_are_named() {
    let site = Site::manual(1);
    site.intercept(|it| {
        let index = format!("<sitemapindex><sitemap><loc>{}l</loc></sitemap></sitemapindex>", it.path);
        it.path.starts_with("/sitemap.xml").then(|| Reply::typed("text/xml", index))
    });
    let index = Index::of(&site, "");
    assert!(index.run(&["sync"], &[3]).err.contains("nested 5 deep") && index.has(&prose(0)));
}
