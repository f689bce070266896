//! `serve`, with nobody watching.

use serde_json::Value;

use crate::rig::{Index, Reply, Site, outlast_a_promise, prose, text, until};

#[test]
fn an_edited_file_is_picked_up_a_broken_one_is_not_and_sigterm_ends_it_cleanly() {
    let (site, other) = (Site::manual(2), Site::empty());
    other.page("/", &prose(50));
    let index = Index::of(&site, "max_age = '2s'\n# more");
    let daemon = index.serve();
    until("the first sync", || index.has(&prose(1)));
    index.edit("# more", "oops = ");
    daemon.wait_for_log("stays in force");
    site.page("/docs/1", &format!("{} Zebra.", prose(1)));
    until("the old configuration works on", || daemon.json("GET /v1/search?q=zebra", "", 200)["hits"][0].is_object());
    index.edit("oops = ", &format!("[[source]]\nname = 'other'\nurl = '{}'", other.url("/")));
    until("the new source is indexed", || index.has(&prose(50)));
    index.run(&["remove", "docs"], &[0]);
    outlast_a_promise();
    outlast_a_promise();
    assert_eq!(index.texts().into_keys().collect::<Vec<_>>(), [other.url("/")]);
    assert_eq!(daemon.process.stop(libc::SIGTERM), Some(0));
}

#[test]
fn new_pages_are_found_between_full_passes_by_link_and_by_sitemap() {
    let site = Site::manual(2);
    site.put("/sitemap.xml", Reply::typed("text/plain", site.url("/docs/0")));
    let index = Index::of(&site, "max_age = '2s'");
    index.sync(0);
    let _daemon = index.serve();
    site.fill(3);
    site.page("/docs/unlinked", &prose(60));
    site.put("/sitemap.xml", Reply::typed("text/plain", site.url("/docs/unlinked")));
    site.delete("/docs/1");
    until("both are indexed, and the deleted one is gone", || {
        index.has(&prose(2)) && index.has(&prose(60)) && !index.has(&prose(1))
    });
}

#[test]
fn status_names_a_sitemap_that_fails_between_full_passes_until_it_is_back() {
    let site = Site::manual(2);
    let list = || site.put("/sitemap.xml", Reply::typed("text/plain", site.url("/docs/0")));
    list();
    let index = Index::of(&site, "max_age = '2s'");
    index.sync(0);
    let _daemon = index.serve();
    let is_named = || index.run(&["status", "--json"], &[0]).out.contains("sitemap.xml cannot be read");
    site.put("/sitemap.xml", Reply::html(500, ""));
    until("the failure is named", is_named);
    list();
    until("it is no longer named", || !is_named());
}

#[test]
fn a_date_in_the_sitemap_puts_its_page_first_when_the_budget_is_short() {
    let site = Site::manual(100);
    let dated = [13, 38, 61, 77, 96].map(|n| format!("/docs/{n}"));
    let list = |date: &str| {
        let entry = |path| format!("<url><loc>{}</loc><lastmod>{date}</lastmod></url>", site.url(path));
        let entries: String = dated.iter().map(String::as_str).map(entry).collect();
        site.put("/sitemap.xml", Reply::typed("text/xml", format!("<urlset>{entries}</urlset>")));
    };
    list("2001-01-01");
    let index = Index::of(&site, "max_age = '1h'\nmin_interval = '1s'\n[schedule]\nbudget = '25/s'");
    index.sync(0);
    for (path, n) in dated.iter().zip([13, 38, 61, 77, 96]) {
        site.page(path, &format!("{} Zebra.", prose(n)));
    }
    list(&unstale_engine::now().to_string());
    // By then the listing is due, and so are more pages than one batch holds.
    std::thread::sleep(std::time::Duration::from_secs(6));
    index.edit("[schedule]", "[fetch]\nrequests_per_second = 50\n[schedule]");
    site.take_log();
    index.run(&["sync", "--due"], &[0]);
    let asked: Vec<String> =
        site.take_log().into_iter().map(|it| it.path).filter(|it| it.starts_with("/docs/")).collect();
    // The 48 pages that are under way together reach the site in any order.
    assert!(dated.iter().all(|path| asked.iter().take(48).any(|it| it == path)), "{asked:?}");
    assert!(index.has("Zebra"));
}

#[test]
fn events_arrive_in_order_from_plain_syncs_through_an_outage() {
    let (site, receiver) = (Site::manual(12), Site::empty());
    receiver.put("/in", Reply::html(204, ""));
    let index = Index::of(&site, &format!("max_age = '1h'\n[[notify]]\nurl = '{}'", receiver.url("/in")));
    index.sync(0);
    assert_eq!(receiver.take_log().len(), 13);

    receiver.intercept(|_| Some(Reply::html(500, "")));
    site.page("/docs/0", &format!("{} Zebra.", prose(0)));
    assert!(index.run(&["sync"], &[3]).err.contains("1 event behind"));
    site.intercept(|_| Some(Reply::html(503, "")));
    index.edit("1h", "1s");
    outlast_a_promise();
    index.sync(3);
    site.intercept(|_| Some(Reply::html(404, "")));
    index.sync(3);
    let tried = receiver.take_log();
    receiver.heal();
    site.heal();
    index.edit("1s", "1h");
    index.sync(0);
    let sent = receiver.take_log();
    let kinds: Vec<String> =
        sent.iter().map(|it| text(&serde_json::from_str::<Value>(&it.body).unwrap()["type"]).into()).collect();
    assert_eq!(kinds, ["page.changed", "source.stale", "source.held", "source.recovered"]);
    assert!(tried.iter().all(|attempt| attempt.headers["webhook-id"] == sent[0].headers["webhook-id"]));
}

#[test]
fn status_and_explain_name_a_page_that_changes_at_every_check() {
    let site = Site::manual(1);
    let index = Index::of(&site, "");
    for count in 0..14 {
        site.page("/docs/0", &format!("{}\nSeats left: {count}", prose(0)));
        index.sync(0);
    }
    let advice = index.json(&["status", "--check"], 0)["sources"][0]["advice"].to_string();
    assert!(advice.contains("Seats left: 13") && advice.contains("promised weekly"), "{advice}");
    assert!(index.run(&["explain", &site.url("/docs/0")], &[0]).out.contains("each of its last 12 checks"));
}
