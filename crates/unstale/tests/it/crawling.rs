//! What a crawl honours: directives for robots, pauses, cookies, sitemaps elsewhere, and the limits of this machine.

use std::os::unix::process::CommandExt;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::rig::{Index, NO_VECTORS, Reply, Site, article, prose};

fn hub(head: &str, relation: &str) -> Reply {
    Reply::html(200, format!("{head}{}<a rel='{relation}' href='/docs/leaf'>On</a>", article("Hub", &prose(0))))
}

#[test]
fn a_host_that_refuses_a_request_is_asked_more_slowly_and_status_shows_its_rate() {
    let site = Site::manual(1);
    let has_refused = AtomicBool::new(false);
    site.intercept(move |request| {
        let refuses = request.path == "/docs/0" && !has_refused.swap(true, Ordering::Relaxed);
        refuses.then(|| Reply::html(429, "").header("retry-after", "0"))
    });
    let index = Index::of(&site, "[fetch]\nrequests_per_second = 'auto'");
    assert_eq!(index.sync(0)["added"], 2);
    let rate = || index.json(&["status"], 0)["sources"][0]["requests_per_second"].as_f64();
    assert!(rate().is_some_and(|rate| rate < 4.0), "{:?}", rate());
    index.edit("'auto'", "10");
    assert_eq!(rate(), Some(10.0));
}

#[test]
fn directives_for_robots_mean_the_same_in_a_header_and_in_a_tag() {
    for (directives, is_indexed, is_followed) in [
        ("nofollow", true, false),
        ("noindex, follow", false, true),
        ("none", false, false),
        ("unavailable_after: 2020-01-01", false, true),
        ("unavailable_after: 2999-01-01", true, true),
    ] {
        let tag = format!("<meta name=robots content='{directives}'>");
        for reply in [hub(&tag, ""), hub("", "").header("x-robots-tag", directives)] {
            let site = Site::manual(2);
            site.put("/docs/0", reply);
            site.page("/docs/leaf", &prose(50));
            let index = Index::of(&site, "");
            // The second sync gets 304s, which do not repeat the header.
            index.sync(0);
            index.sync(0);
            assert_eq!((index.has(&prose(0)), index.has(&prose(50))), (is_indexed, is_followed), "{directives}");
        }
    }
}

#[test]
fn a_nofollow_link_is_followed_only_where_robots_rules_are_ignored() {
    let site = Site::manual(2);
    site.put("/docs/0", hub("", "noopener nofollow"));
    site.page("/docs/leaf", &prose(50));
    for (setting, is_followed) in [("", false), ("robots = 'ignore'", true)] {
        let index = Index::of(&site, setting);
        index.sync(0);
        assert_eq!(index.has(&prose(50)), is_followed, "{setting}");
    }
}

#[test]
fn noindex_on_a_304_removes_the_page() {
    let site = Site::manual(4);
    let index = Index::of(&site, "");
    index.sync(0);
    site.intercept(|it| (it.path == "/docs/1").then(|| Reply::html(304, "").header("x-robots-tag", "noindex")));
    assert_eq!(index.sync(0)["removed"], 1);
    assert!(!index.has(&prose(1)));
}

#[test]
fn a_page_that_will_expire_is_read_at_each_check() {
    let site = Site::manual(2);
    site.put("/docs/0", hub("<meta name=robots content='unavailable_after: 2999-01-01'>", ""));
    let index = Index::of(&site, "");
    index.sync(0);
    site.take_log();
    index.sync(0);
    let log = site.take_log();
    assert!(!log.iter().find(|it| it.path == "/docs/0").unwrap().headers.contains_key("if-none-match"));
}

#[test]
fn a_503_with_retry_after_pauses_the_host_unless_only_one_page_says_so() {
    let closed = || Reply::html(503, "Closed").header("retry-after", "3600");
    let site = Site::manual(80);
    site.put("/docs/0", closed());
    let index = Index::of(&site, "");
    assert_eq!(index.sync(3)["added"], 80);
    let before = index.texts();

    site.take_log();
    let is_page = |path: &str| path.strip_prefix("/docs/").is_some_and(|rest| rest.parse::<u8>().is_ok());
    site.intercept(move |it| is_page(&it.path).then(closed));
    assert!(index.run(&["sync"], &[3]).err.contains("asked for a pause"));
    let refused = site.take_log().iter().filter(|it| is_page(&it.path)).count();
    assert!(refused <= 20, "{refused} requests");
    assert_eq!(index.texts(), before);
}

#[test]
fn a_redirect_that_sets_a_cookie_leads_to_the_page() {
    let site = Site::manual(3);
    site.intercept(|it| match (&*it.path, it.headers.contains_key("cookie")) {
        ("/docs/0", false) => Some(Reply::redirect(302, "/docs/0").header("set-cookie", "seen=1")),
        ("/docs/1", false) => Some(Reply::redirect(302, "/docs/enter?back=/docs/1")),
        ("/docs/enter?back=/docs/1", _) => Some(Reply::redirect(302, "/docs/1").header("set-cookie", "seen=1; Path=/")),
        ("/docs/2", true) => Some(Reply::html(500, "the cookie of another page")),
        _ => None,
    });
    let index = Index::of(&site, "");
    assert_eq!(index.sync(0)["added"], 4);
    assert!(index.texts()[&site.url("/docs/1")].contains(&prose(1)));
    assert_eq!(index.sync(0)["unchanged"], 4);
    assert!(index.run(&["extract", &site.url("/docs/0")], &[0]).out.contains(&prose(0)));
}

#[test]
fn a_declared_sitemap_on_another_host_is_used_unless_that_host_is_private() {
    // Every request goes to this proxy on loopback, which answers for two addresses that count as public.
    let proxy = Site::empty();
    let private = Site::empty();
    let robots = format!("Sitemap: http://203.0.113.2/map.xml\nSitemap: {}\n", private.url("/map.xml"));
    let map = "<urlset><url><loc>http://203.0.113.1/docs/unlinked</loc></url></urlset>";
    proxy.put("http://203.0.113.1/robots.txt", Reply::typed("text/plain", robots));
    proxy.put("http://203.0.113.2/map.xml", Reply::typed("application/xml", map));
    proxy.put("http://203.0.113.1/docs/", Reply::html(200, article("Contents", &prose(0))));
    proxy.put("http://203.0.113.1/docs/unlinked", Reply::html(200, article("Unlinked", &prose(1))));
    let source = "[[source]]\nname = 'docs'\nurl = 'http://203.0.113.1/docs/'";
    let index =
        Index::new(&format!("{NO_VECTORS}[fetch]\nrequests_per_second = 100\nproxy = '{}'\n{source}", proxy.url("")));
    let ran = index.run(&["sync"], &[0]);
    let said = ran.out + &ran.err;
    assert!(index.has(&prose(1)), "{said}");
    assert!(said.contains(&private.url("/map.xml")) && said.contains("private address"), "{said}");
}

#[test]
fn more_hosts_than_open_files_are_all_read() {
    const OPEN_FILES: libc::rlim_t = 64;
    let hosts: Vec<Site> = (0..OPEN_FILES + 16).map(|_| Site::manual(1)).collect();
    let urls: Vec<String> = hosts.iter().map(|host| host.url("/docs/0")).collect();
    let index = Index::new(&format!("{NO_VECTORS}[[source]]\nname = 'many'\nurls = {urls:?}"));
    let mut command = index.command(&["sync"]);
    let lower_limit = || {
        let limit = libc::rlimit { rlim_cur: OPEN_FILES, rlim_max: OPEN_FILES };
        // SAFETY: the pointer is to a live `rlimit`.
        if unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &limit) } == 0 {
            Ok(())
        } else {
            Err(std::io::Error::last_os_error())
        }
    };
    // SAFETY: the closure makes one system call, and allocates nothing.
    let done = unsafe { command.pre_exec(lower_limit) }.output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    assert!(index.lines(&["pages"]).iter().filter(|page| page["error"].is_null()).count() == hosts.len());
}

#[test]
fn more_large_bodies_than_fit_in_the_budget_are_all_read() {
    let site = Site::manual(8);
    // Each is refused as no text once it has arrived, which keeps the test quick.
    site.intercept(|it| {
        let is_large = it.path.strip_prefix("/docs/").is_some_and(|rest| rest.parse::<u8>().is_ok_and(|n| n > 0));
        is_large.then(|| Reply::typed("application/zip", vec![0; 30 << 20]))
    });
    let index = Index::of(&site, "");
    let report = index.sync(0);
    assert_eq!((&report["added"], &report["skipped"], &report["failed"]), (&2.into(), &7.into(), &0.into()));
}

#[test]
fn each_route_of_a_scripted_manual_is_a_page() {
    if std::process::Command::new("chromium").arg("--version").output().is_err() {
        assert!(std::env::var_os("UNSTALE_TEST_SERVICES").is_none(), "chromium is not on PATH");
        return eprintln!("skipped: chromium is not on PATH");
    }
    let site = Site::empty();
    let menu = "<nav><a href='#/'>Home</a><a href='#/fares'>Fares</a><a href='#/fares?id=week'>Week</a></nav>";
    let (home, fares) = (article("Home", &prose(0)), article("Fares", &prose(1)));
    let script = format!("app.innerHTML = `{menu}` + (location.hash.includes('fares') ? `{fares}` : `{home}`)");
    site.put("/docs/app.js", Reply::typed("text/javascript", script));
    site.put("/docs/", Reply::html(200, "<html><div id=app></div><script src=app.js></script>"));
    let index = Index::of(&site, "");
    index.sync(0);
    let texts = index.texts();
    assert_eq!(Vec::from_iter(texts.keys().cloned()), [site.url("/docs/"), site.url("/docs/#/fares")]);
    assert!(index.has(&prose(1)));
}

#[test]
fn a_fragment_that_looks_like_a_route_is_no_page_where_no_script_makes_the_content() {
    let site = Site::manual(2);
    site.put("/docs/0", hub("<a href='#/definitions/Boat'>Boat</a>", ""));
    let index = Index::of(&site, "");
    index.sync(0);
    assert!(index.lines(&["pages"]).iter().all(|page| !page["url"].to_string().contains('#')));
}
