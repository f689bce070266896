//! The guard holds what looks like a bad day, on one host or a whole source, and lets true news through.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::rig::{Index, NO_VECTORS, Reply, Request, Site, article, outlast_a_promise, prose};

/// Serves each numbered page of a manual under its own title, with the body that `body` makes of its number.
fn under_each_title(site: &Site, body: impl Fn(u64) -> String + Send + Sync + 'static) {
    site.intercept(move |request| {
        let number = request.path.strip_prefix("/docs/")?.parse().ok()?;
        Some(Reply::html(200, article(&format!("About {number}"), &body(number))))
    });
}

fn listing(urls: &[String]) -> Index {
    Index::new(&format!("{NO_VECTORS}[[source]]\nname = 'docs'\nmax_age = '1s'\nurls = {urls:?}\n"))
}

#[test]
fn a_body_that_is_lost_under_each_title_is_held_on_a_site_of_any_size() {
    let bodies: [fn(u64) -> String; 5] = [
        |_| String::new(),
        |n| format!("Dieser Artikel konnte nicht geladen werden. Fehler {n}a7."),
        |_| "続きを読むにはログインしてください。".into(),
        |n| format!("{} Sign in to continue.", &prose(n)[..70]),
        |n| format!("Subscribe to read About {n}. {}\n{} {}", prose(77), prose(78), &prose(n + 500)[..20]),
    ];
    for pages in [2, 4, 14] {
        let site = Site::manual(pages);
        let index = Index::of(&site, "");
        index.sync(0);
        let before = index.texts();
        for body in bodies {
            under_each_title(&site, body);
            index.sync(3);
            assert_eq!(index.texts(), before, "{}", body(0));
            site.heal();
            assert_eq!(index.sync(0)["changed"], 0);
        }
    }
}

#[test]
fn a_site_that_recovers_during_a_sync_loses_no_held_page() {
    let site = Site::manual(14);
    let index = Index::of(&site, "");
    index.sync(0);
    site.intercept(|request| {
        request.path.strip_prefix("/docs/")?.parse::<u64>().ok().map(|_| Reply::html(404, "Gone"))
    });
    assert_eq!(index.sync(3)["held"], 14);

    let has_recovered = AtomicBool::new(false);
    site.intercept(move |request| {
        (request.path == "/docs/3" && !has_recovered.swap(true, Ordering::Relaxed)).then(|| Reply::html(404, "Gone"))
    });
    let report = index.sync(0);
    assert_eq!((&report["removed"], &report["held"]), (&0.into(), &0.into()));
    assert!(index.texts().contains_key(&site.url("/docs/3")));
}

#[test]
fn new_numbers_and_new_text_on_every_page_are_news() {
    let timetable =
        |minute: u64| (6..20).map(|hour| format!("{hour}:{minute} {hour}:{}, ", minute + 5)).collect::<String>();
    let site = Site::manual(12);
    let index = Index::of(&site, "");
    index.sync(0);
    under_each_title(&site, |n| prose(n + 100));
    assert_eq!(index.sync(0)["changed"], 12);

    let index = Index::of(&site, "");
    for first in [10, 30] {
        under_each_title(&site, move |n| format!("Departures on weekdays: {}", timetable(first + n)));
        index.sync(0);
    }
    assert!(index.texts()[&site.url("/docs/0")].contains("6:30"));
}

#[test]
fn one_hosts_bad_day_costs_a_list_no_text() {
    let bad_days: [fn(&Request) -> Option<Reply>; 3] = [
        |it| (it.path != "/robots.txt").then(|| Reply::html(200, article("Back soon", &prose(77)))),
        |it| (it.path == "/robots.txt").then(|| Reply::typed("text/plain", "User-agent: *\nDisallow: /")),
        |it| {
            it.path.starts_with("/docs/").then(|| Reply::html(200, article("Maintenance", "We will be back at noon.")))
        },
    ];
    std::thread::scope(|scope| {
        for share in [1, 4] {
            scope.spawn(move || {
                let (small, large) = (Site::manual(share), Site::manual(40));
                let of =
                    |site: &Site, pages: std::ops::Range<u64>| pages.map(|n| site.url(&format!("/docs/{n}"))).collect();
                let urls: [Vec<String>; 2] = [of(&small, 0..share), of(&large, 10..40)];
                let index = listing(&urls.concat());
                index.sync(0);
                let before = index.texts();
                for bad_day in bad_days {
                    for arguments in [&["sync"][..], &["sync", "--due"]] {
                        small.intercept(bad_day);
                        outlast_a_promise();
                        index.run(arguments, &[3]);
                        assert_eq!(index.texts(), before, "{share} pages, {arguments:?}");
                        small.heal();
                        index.sync(0);
                    }
                }
            });
        }
    });
}

#[test]
fn a_list_loses_a_deleted_page_and_a_host_that_its_owner_took_out() {
    let sites = [Site::manual(1), Site::manual(3), Site::manual(5)];
    let urls = [sites[0].url("/docs/0"), sites[1].url("/docs/1"), sites[1].url("/docs/2"), sites[2].url("/docs/4")];
    let index = listing(&urls);
    index.sync(0);
    sites[0].delete("/docs/0");
    index.edit(&format!("{:?}, {:?}, ", urls[1], urls[2]), "");
    assert_eq!(index.sync(0)["removed"], 3);
    assert_eq!(index.texts().into_keys().collect::<Vec<_>>(), [urls[3].clone()]);
}

#[test]
fn a_hold_outlasts_an_outage_and_consent_given_during_it() {
    let site = Site::manual(20);
    let index = Index::of(&site, "");
    index.sync(0);
    (0..12).for_each(|n| site.delete(&format!("/docs/{n}")));
    assert_eq!(index.sync(3)["held"], 12);
    site.intercept(|_| Some(Reply::html(503, "down")));
    assert!(index.run(&["sync", "--accept-removals"], &[3]).err.contains("still held"));
    assert_eq!((index.json(&["status"], 0)["sources"][0]["held"].as_u64(), index.texts().len()), (Some(12), 21));
    site.heal();
    assert_eq!(index.sync(3)["held"], 12);
    assert_eq!(index.json(&["sync", "--accept-removals"], 0)["removed"], 12);
}

#[test]
fn consent_to_some_removals_lets_no_other_bad_day_through() {
    let bad_days: [fn(&Request) -> Option<Reply>; 2] = [
        |request| {
            (request.path != "/robots.txt").then(|| Reply::html(200, article("Maintenance", "We are back soon.")))
        },
        |request| (request.path == "/robots.txt").then(|| Reply::html(200, "User-agent: *\nDisallow: /")),
    ];
    for bad_day in bad_days {
        let site = Site::manual(20);
        let index = Index::of(&site, "");
        index.sync(0);
        let before = index.texts();
        (0..12).for_each(|n| site.delete(&format!("/docs/{n}")));
        assert_eq!(index.sync(3)["held"], 12);
        site.intercept(bad_day);
        index.run(&["sync", "--accept-removals"], &[3]);
        assert_eq!(index.texts(), before);
        site.heal();
        assert_eq!(index.sync(3)["held"], 12);
        site.delete("/docs/12");
        assert_eq!(index.json(&["sync", "--accept-removals"], 0)["removed"], 13);
    }
}

#[test]
fn emptied_pages_add_up_only_while_they_stay_empty() {
    let site = Site::manual(24);
    let index = Index::of(&site, "");
    index.sync(0);
    let empty = |pages: std::ops::Range<u64>| {
        site.heal();
        site.intercept(move |request| {
            let number = request.path.strip_prefix("/docs/")?.parse().ok().filter(|number| pages.contains(number))?;
            Some(Reply::html(200, article(&format!("About {number}"), "This article could not be loaded.")))
        });
    };
    for first in [0, 4, 8, 12] {
        empty(first..first + 4);
        index.sync(0);
    }
    empty(12..20);
    index.sync(0);
    empty(12..24);
    assert_eq!(index.sync(3)["held"], 4);
}

#[test]
fn slow_decay_is_held_once_it_adds_up_and_turnover_is_not() {
    for is_replaced in [false, true] {
        let site = Site::manual(40);
        let index = Index::of(&site, "");
        index.sync(0);
        for step in 1..=8 {
            if is_replaced {
                site.fill(40 + step * 2);
            }
            (0..step * 2).for_each(|n| site.delete(&format!("/docs/{n}")));
            index.sync(if step > 6 && !is_replaced { 3 } else { 0 });
        }
        assert_eq!(index.texts().len(), if is_replaced { 41 } else { 29 });
        index.run(&["sync", "--accept-removals"], &[0]);
        site.delete("/docs/39");
        assert_eq!(index.sync(0)["removed"], 1);
    }
}

#[test]
fn a_typo_in_a_small_sources_url_removes_nothing() {
    let site = Site::manual(4);
    let index = Index::of(&site, "");
    index.sync(0);
    let before = index.texts();
    index.edit("/docs/", "/dosc/");
    assert_eq!(index.sync(3)["held"], 5);
    assert_eq!(index.texts(), before);
    index.edit("/dosc/", "/docs/");
    assert_eq!(index.sync(0)["unchanged"], 5);
}
