//! What is left out by design is counted and explained, and is neither a failure nor a change of the origin.

use serde_json::json;

use crate::rig::{Index, NO_VECTORS, Reply, Site, article, prose};

const LISTINGS: u64 = 12;
const NAMES_LISTINGS: &str = "include = ['**', '_modules/**']";

fn listing(seed: u64) -> String {
    let head = "<script src=documentation_options.js></script>";
    format!(
        "<html>{head}<main><h1>Source code for m{seed}</h1><pre>{}</pre><a href=../leaf>Leaf</a></main>",
        prose(seed)
    )
}

/// Returns a manual of three pages, one of which only the source listings link to.
fn site_with_listings() -> Site {
    let site = Site::empty();
    let links: String = (0..LISTINGS).map(|n| format!("<a href=_modules/{n}.html>Source</a>")).collect();
    site.put("/docs/", Reply::html(200, format!("{}{links}<a href=guide>Guide</a>", article("Home", &prose(0)))));
    (0..LISTINGS).for_each(|n| site.put(&format!("/docs/_modules/{n}.html"), Reply::html(200, listing(100 + n))));
    site.page("/docs/guide", &prose(1));
    site.page("/docs/leaf", &prose(2));
    site
}

fn folder(path: &str) -> Index {
    Index::new(&format!("{NO_VECTORS}\n[[source]]\nname = 'files'\npath = '{path}'\n"))
}

fn explained(index: &Index, url: &str) -> String {
    index.json(&["explain", url], 0)["reasons"].to_string()
}

#[test]
fn navigation_pages_are_followed_and_not_indexed_and_take_none_of_max_pages() {
    let site = site_with_listings();
    let index = Index::of(&site, "include = ['docs/**']\nmax_pages = 4");
    index.sync(0);
    assert_eq!(index.texts().len(), 3);
    assert!(index.has(&prose(2)));
    let reasons = explained(&index, &site.url("/docs/_modules/3.html"));
    assert!(reasons.contains("Sphinx") && reasons.contains("**/_modules/**"), "{reasons}");
}

#[test]
fn indexed_navigation_pages_leave_without_a_hold_or_a_change_though_the_site_is_unchanged() {
    let site = site_with_listings();
    let index = Index::of(&site, NAMES_LISTINGS);
    assert_eq!(index.sync(0)["pages"], 3 + LISTINGS);
    // This removal makes the guard remember the size that the source had.
    site.delete("/docs/_modules/0.html");
    assert_eq!(index.sync(0)["removed"], 1);
    let changes = index.lines(&["changes"]).len();

    index.edit(NAMES_LISTINGS, "");
    let report = index.sync(0);
    assert_eq!((&report["pages"], &report["removed"], &report["held"]), (&json!(3), &json!(0), &json!(0)));
    assert_eq!(index.lines(&["changes"]).len(), changes);
    index.run(&["verify"], &[0]);

    site.delete("/docs/guide");
    assert_eq!(index.sync(0)["removed"], 1);
}

#[test]
fn pages_that_the_site_turns_into_navigation_pages_are_judged_by_the_guard() {
    let site = site_with_listings();
    (0..LISTINGS).for_each(|n| site.page(&format!("/docs/_modules/{n}.html"), &prose(200 + n)));
    let index = Index::of(&site, "");
    index.sync(0);
    (0..LISTINGS).for_each(|n| site.put(&format!("/docs/_modules/{n}.html"), Reply::html(200, listing(100 + n))));
    assert_eq!(index.sync(3)["held"], LISTINGS);
}

#[test]
fn a_folder_leaves_out_navigation_pages_unless_the_source_names_them() {
    for (path, is_indexed) in [("site", false), ("site/_modules", true), ("site/_modules/m.html", true)] {
        let index = folder(path);
        index.write("site/guide.md", prose(1));
        index.write("site/_modules/m.html", listing(2));
        index.sync(0);
        assert_eq!(index.has(&prose(2)), is_indexed, "{path}");
    }
}

#[test]
fn files_of_unread_types_are_counted_in_a_folder_and_behind_links() {
    let index = folder("files");
    index.write("files/guide.md", prose(1));
    ["a.dwg", "b.DWG", "Makefile", "unstale.toml", "~$plan.docx"]
        .iter()
        .for_each(|name| index.write(&format!("files/{name}"), "data"));
    assert_eq!(index.sync(0)["sources"][0]["unread"], json!({"dwg": 2, "other": 1}));
    assert!(explained(&index, "files/a.dwg").contains("type (dwg)"));
    assert!(explained(&index, "files/~$plan.docx").contains("lock files"));

    let site = Site::manual(2);
    let links = "<a href=a.zip>A</a><a href='a.zip?utm_source=x'>A</a><a href=get>B</a><a href=/outside.zip>C</a>";
    site.put("/docs/0", Reply::html(200, format!("{}{links}", article("Files", &prose(0)))));
    site.put("/docs/get", Reply::typed("image/png", *b"\x89PNG"));
    let index = Index::of(&site, "");
    for _ in 0..2 {
        assert_eq!(index.sync(0)["sources"][0]["unread"], json!({"png": 1, "zip": 1}));
    }
}

#[test]
fn ignore_files_hold_in_a_work_tree_but_not_for_a_folder_that_the_user_names() {
    for (rule_file, rule, is_indexed) in [
        (".gitignore", "draft-*.md", false),
        (".gitignore", "/docs/more/", false),
        (".git/info/exclude", "more", false),
        ("docs/more/.gitignore", "*.md", false),
        (".gitignore", "*.md\n!guide.md\n!draft-a.md", true),
        (".gitignore", "docs/\n*.md", true),
        (".gitignore", "docs/**", true),
        ("../.gitignore", "draft-*.md", true),
    ] {
        let index = folder("repo/docs");
        index.write("repo/.git/HEAD", "ref: refs/heads/main\n");
        index.write("repo/docs/guide.md", prose(1));
        index.write("repo/docs/more/draft-a.md", prose(2));
        index.write(&format!("repo/{rule_file}"), rule);
        index.sync(0);
        assert_eq!((index.has(&prose(1)), index.has(&prose(2))), (true, is_indexed), "{rule_file}: {rule}");
        if !is_indexed {
            let reasons = explained(&index, "repo/docs/more/draft-a.md");
            assert!(reasons.contains(rule_file) && reasons.contains(rule), "{reasons}");
        }
    }
}

#[test]
fn files_that_become_ignored_leave_without_a_change_unless_none_would_be_left() {
    for (rule, held, pages) in [("built/", 0, 1), ("*.md", 13, 13)] {
        let index = folder("repo");
        index.write("repo/.git/HEAD", "ref: refs/heads/main\n");
        index.write("repo/guide.md", prose(0));
        (1..=12).for_each(|n| index.write(&format!("repo/built/{n}.md"), prose(n)));
        index.sync(0);
        index.write("repo/.gitignore", rule);
        let report = index.sync(if held > 0 { 3 } else { 0 });
        assert_eq!((&report["held"], &report["pages"]), (&json!(held), &json!(pages)), "{rule}");
        assert_eq!(index.lines(&["changes"]).len(), 13);
    }
}

#[test]
fn a_page_never_folds_into_an_untranslated_copy() {
    let text = "The ferry leaves from the outer harbour, and you can pay for it with a card when you are on board. ";
    let site = Site::empty();
    for (path, language) in [("de", "de"), ("fr", "fr"), ("english", "en")] {
        let html = format!("<html lang={language}><title>Fares</title><p>{}</p>", text.repeat(4));
        site.put(&format!("/docs/{path}"), Reply::html(200, html));
    }
    for (paths, original) in [(["de", "fr"], None), (["de", "english"], Some(site.url("/docs/english")))] {
        let urls = paths.map(|path| site.url(&format!("/docs/{path}")));
        let index = Index::new(&format!("{NO_VECTORS}\n[[source]]\nname = 'fares'\nurls = {urls:?}\n"));
        index.sync(0);
        assert_eq!(index.page(&urls[0])["duplicate_of"], json!(original));
        assert_eq!(index.page(&urls[1])["duplicate_of"], json!(null));
    }
}
