//! Session ids and endless paths take no real page's room, and the rules against them lose no page.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::rig::{Index, Reply, Site, article, prose};

fn page(seed: u64, links: impl IntoIterator<Item = String>) -> Reply {
    let links: String = links.into_iter().map(|link| format!("<a href='{link}'>More</a> ")).collect();
    Reply::html(200, format!("<nav>{links}</nav>{}", article(&format!("Part {seed}"), &prose(seed))))
}

fn token() -> String {
    format!("7{:016x}", fastrand::u64(..))
}

fn paths(index: &Index, site: &Site) -> Vec<String> {
    let live = index.lines(&["pages"]).into_iter().filter(|it| it["state"] != "skipped" && it["state"] != "removed");
    let mut paths: Vec<String> = live.map(|it| it["url"].as_str().unwrap().replace(&site.url(""), "")).collect();
    paths.sort();
    paths
}

fn manual(pages: u64) -> Vec<String> {
    ["/docs/".to_owned()].into_iter().chain((0..pages).map(|n| format!("/docs/{n}"))).collect()
}

/// Serves a manual whose pages all link to each other, with `suffix` on each link. Returns its number of pages.
fn serve_with_suffix(site: &Site, suffix: impl Fn() -> String + Send + Sync + 'static) -> Arc<AtomicU64> {
    let pages = Arc::new(AtomicU64::new(4));
    let count = pages.clone();
    site.intercept(move |request| {
        let count = count.load(Ordering::Relaxed);
        let name = request.path.split(['?', ';']).next()?.strip_prefix("/docs/")?;
        let seed = if name.is_empty() { 1000 } else { name.parse().ok().filter(|n| *n < count)? };
        Some(page(seed, (0..count).map(|n| format!("/docs/{n}{}", suffix()))))
    });
    pages
}

#[test]
fn session_ids_of_any_name_and_place_leave_each_page_one_url() {
    for form in ["?visit=ID", ";token=ID", ";jsessionid=ID", "?a=ID&b=ID"] {
        let site = Site::empty();
        let pages = serve_with_suffix(&site, move || form.replace("ID", &token()));
        let index = Index::of(&site, "max_pages = 6");
        index.sync(0);
        pages.store(5, Ordering::Relaxed);
        site.take_log();
        index.sync(0);
        assert_eq!(paths(&index, &site), manual(5), "{form}");
        assert!(site.take_log().iter().all(|request| !request.path.contains('=')), "{form}");
        let said = index.run(&["explain", &site.url(&format!("/docs/1{}", form.replace("ID", &token())))], &[0, 3]).out;
        assert!(said.contains("session id") || said.contains("It is indexed"), "{said}");
    }
}

#[test]
fn a_session_id_that_lasts_a_whole_sync_leaves_each_page_one_url() {
    let site = Site::empty();
    let index = Index::of(&site, "max_pages = 6");
    for _ in 0..3 {
        let id = token();
        serve_with_suffix(&site, move || format!("?s={id}"));
        index.sync(0);
        assert_eq!(paths(&index, &site), manual(4));
    }
}

#[test]
fn ids_that_choose_the_page_are_kept_even_if_each_load_links_to_others() {
    let site = Site::empty();
    let loads = AtomicU64::new(0);
    site.intercept(move |request| match request.path.strip_prefix("/docs/item") {
        Some(query) => Some(page(query.strip_prefix("?id=").map_or(0, |id| id.parse().unwrap()), [])),
        None if request.path == "/docs/" => {
            let first = 100_000 + 3 * loads.fetch_add(1, Ordering::Relaxed);
            Some(page(1000, (first..first + 3).map(|id| format!("/docs/item?id={id}"))))
        }
        None => None,
    });
    let index = Index::of(&site, "");
    index.sync(0);
    assert!((100_000..100_003).all(|id| index.has(&prose(id))));
}

/// Each site has `/docs/` and `/docs/0`, and answers endless paths in its own way.
type Endless = fn(&str) -> Option<Reply>;
const ENDLESS: [(&str, Endless); 4] = [
    ("any path below a page", |path| {
        let links = ["0/next/", "0/back/", "next/"].map(String::from);
        (path == "0" || path.starts_with("0/")).then(|| page(0, links))
    }),
    ("only the last segment counts", |path| {
        (path == "0" || path.ends_with("/0")).then(|| page(0, ["a/0".into(), "b/0".into()]))
    }),
    ("a page that quotes its path", |path| {
        let text = format!("You are at /docs/{path} now.\n{}", prose(0));
        let links = "<nav><a href='0/next/'>On</a> <a href='0/back/'>Back</a></nav>";
        (path == "0" || path.starts_with("0/")).then(|| Reply::html(200, format!("{links}{}", article("Tour", &text))))
    }),
    ("a folder that holds itself", |path| (path.replace("loop/", "") == "0").then(|| page(0, ["loop/0".into()]))),
];

#[test]
fn relative_links_that_lead_ever_deeper_end() {
    for (how, answer) in ENDLESS {
        let site = Site::manual(1);
        site.intercept(move |request| answer(request.path.strip_prefix("/docs/")?));
        let index = Index::of(&site, "max_pages = 200");
        index.sync(0);
        assert!(paths(&index, &site).len() <= 3 && index.has(&prose(0)), "{how}: {:?}", paths(&index, &site));
        assert!(site.take_log().len() < 30, "{how}");
    }
}

#[test]
fn explain_says_why_a_crawl_went_no_deeper() {
    let site = Site::manual(1);
    site.intercept(|request| ENDLESS[0].1(request.path.strip_prefix("/docs/")?));
    let index = Index::of(&site, "");
    index.sync(0);
    for path in ["/docs/0/next/", "/docs/0/next/next/"] {
        let said = index.run(&["explain", &site.url(path)], &[0, 3]).out;
        assert!(said.split_whitespace().collect::<Vec<_>>().join(" ").contains("for any path there"), "{said}");
    }
}

#[test]
fn a_copy_of_a_page_in_a_real_folder_still_leads_to_that_folders_own_pages() {
    let site = Site::empty();
    for folder in ["/docs/", "/docs/en/", "/docs/en/v1/"] {
        site.put(folder, page(1000, ["en/".into(), "v1/".into(), "news".into()]));
    }
    site.page("/docs/en/v1/news", &prose(7));
    let index = Index::of(&site, "");
    index.sync(0);
    assert!(index.has(&prose(7)));
}

#[test]
fn an_index_that_aliases_have_filled_recovers_in_one_sync() {
    type Alias = fn(usize) -> String;
    let aliases: [Alias; 2] =
        [|n| format!("/docs/0?sid=700000000000{n:04}"), |n| format!("/docs/0/{}", "next/".repeat(n + 1))];
    for alias in aliases {
        // What a sitemap lists is never taken for an alias, so this fills the index as a crawl without the rules did.
        let site = Site::manual(1);
        let listed: String = (0..28).map(|n| format!("<url><loc>{}</loc></url>", site.url(&alias(n)))).collect();
        site.put("/sitemap.xml", Reply::typed("application/xml", format!("<urlset>{listed}</urlset>")));
        site.intercept(|request| request.path.starts_with("/docs/0").then(|| page(0, [])));
        let index = Index::of(&site, "max_pages = 30");
        assert_eq!(index.sync(0)["added"], 30);

        site.delete("/sitemap.xml");
        site.fill(3);
        let report = index.sync(0);
        assert_eq!(paths(&index, &site), manual(3), "{report}");
    }
}

#[test]
fn pages_that_were_indexed_only_under_session_ids_move_to_their_plain_urls() {
    let site = Site::empty();
    let listed =
        (0..20).map(|n| format!("<url><loc>{}?s={}</loc></url>", site.url(&format!("/docs/{}", n % 4)), token()));
    site.put(
        "/sitemap.xml",
        Reply::typed("application/xml", format!("<urlset>{}</urlset>", listed.collect::<String>())),
    );
    site.intercept(|request| match request.path.split('?').next()?.strip_prefix("/docs/")? {
        "" => Some(page(1000, [])),
        name => Some(page(name.parse().ok()?, [])),
    });
    let index = Index::of(&site, "max_pages = 21");
    assert_eq!(index.sync(0)["added"], 21);

    site.delete("/sitemap.xml");
    serve_with_suffix(&site, || format!("?s={}", token())).store(6, Ordering::Relaxed);
    index.sync(0);
    assert_eq!(paths(&index, &site), manual(6));
}
