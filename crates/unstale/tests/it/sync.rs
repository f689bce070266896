//! The main loop, on a site that behaves.

use serde_json::{Value, json};

use crate::rig::{Index, NO_VECTORS, Process, Reply, Site, article, outlast_a_promise, prose, text, until};

fn embedded(embedder: &Site) -> Vec<usize> {
    let size = |body: &str| serde_json::from_str::<Value>(body).unwrap()["input"].as_array().unwrap().len();
    embedder.take_log().iter().map(|request| size(&request.body)).collect()
}

fn long_text(paragraphs: u64) -> String {
    (0..paragraphs).map(|n| prose(500 + n) + "\n").collect()
}

#[test]
fn a_page_with_more_chunks_than_a_batch_is_whole_and_an_edit_pays_for_one() {
    let (site, embedder) = (Site::manual(1), Site::empty());
    site.page("/docs/0", &format!("{}It costs $49.", long_text(60)));
    let index = Index::new(&format!("{}batch = 4\n", embedder.embedder()));
    let first = index.json(&["add", &site.url("/docs/")], 0);
    let batches = embedded(&embedder);
    assert!(batches.len() > 3 && batches.iter().all(|size| *size <= 4), "{batches:?}");
    assert_eq!(first["chunks_embedded"], index.lines(&["export"]).len());
    assert!(long_text(60).lines().all(|line| index.texts()[&site.url("/docs/0")].contains(line)));

    site.page("/docs/0", &format!("{}It costs $75.", long_text(60)));
    let rehearsed = index.json(&["sync", "--dry-run"], 0);
    assert!(index.has("$49") && embedded(&embedder).is_empty());
    let done = index.sync(0);
    for count in ["changed", "chunks_embedded", "tokens_embedded"] {
        assert_eq!(rehearsed[count], done[count], "{count}");
    }
    assert_eq!((embedded(&embedder), index.has("$49")), (vec![1], false));
}

#[test]
fn the_daily_cap_leaves_vectors_pending_until_the_cost_is_accepted() {
    let (site, embedder) = (Site::manual(8), Site::empty());
    let index = Index::of(&site, "");
    index.edit(NO_VECTORS, &format!("{}max_tokens = '300/d'\n", embedder.embedder()));
    let capped = index.sync(3);
    assert!(capped["tokens_embedded"].as_u64() <= Some(300) && capped["chunks_pending"].as_u64() > Some(0), "{capped}");
    assert!(index.has(&prose(7)));
    assert_eq!(index.json(&["sync", "--accept-cost"], 0)["chunks_embedded"], capped["chunks_pending"]);
}

#[test]
fn a_304_is_no_change() {
    let site = Site::manual(5);
    let index = Index::of(&site, "");
    index.sync(0);
    site.take_log();
    let again = index.sync(0);
    assert!(site.take_log().iter().filter(|request| request.headers.contains_key("if-none-match")).count() >= 5);
    assert_eq!((&again["unchanged"], &again["changed"], index.lines(&["changes"]).len()), (&json!(6), &json!(0), 6));
}

#[test]
fn one_digit_a_sign_a_not_or_two_swapped_steps_count_and_a_ticking_clock_does_not() {
    let site = Site::manual(1);
    let index = Index::of(&site, "");
    for (said, changes) in [
        ("Keep it at 5 degrees. Do open it.\nFirst unplug.\nThen drain.\nUpdated 3 minutes ago", 0),
        ("Keep it at 5 degrees. Do open it.\nFirst unplug.\nThen drain.\nUpdated 9 minutes ago", 0),
        ("Keep it at 6 degrees. Do open it.\nFirst unplug.\nThen drain.", 1),
        ("Keep it at -6 degrees. Do open it.\nFirst unplug.\nThen drain.", 1),
        ("Keep it at -6 degrees. Do not open it.\nFirst unplug.\nThen drain.", 1),
        ("Keep it at -6 degrees. Do not open it.\nThen drain.\nFirst unplug.", 1),
    ] {
        site.page("/docs/0", &format!("{}\n{said}", prose(0)));
        assert_eq!(index.sync(0)["changed"], changes, "{said}");
    }
}

/// Returns a PDF whose last page says "Descale it every month."
pub fn manual_as_pdf() -> String {
    let stream = |words: &str| {
        format!("<</Length {}>>stream\nBT /F 12 Tf 72 720 Td ({words}) Tj ET\nendstream", words.len() + 30)
    };
    let leaf = |content: u32| {
        format!(
            "<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<</F 7 0 R>>>>/Contents {content} 0 R>>"
        )
    };
    let objects = [
        "<</Type/Catalog/Pages 2 0 R>>".into(),
        "<</Type/Pages/Kids[3 0 R 4 0 R]/Count 2>>".into(),
        leaf(5),
        leaf(6),
        stream("The kettle holds two litres."),
        stream("Descale it every month."),
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>".into(),
    ];
    let (mut pdf, mut table) = ("%PDF-1.4\n".to_owned(), "xref\n0 8\n0000000000 65535 f \n".to_owned());
    for (object, number) in objects.iter().zip(1..) {
        table += &format!("{:010} 00000 n \n", pdf.len());
        pdf += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{pdf}{table}trailer<</Size 8/Root 1 0 R>>\nstartxref\n{}\n%%EOF", pdf.len())
}

#[test]
fn a_pdf_url_that_is_really_html_is_read_as_html_and_a_pdf_is_read_to_its_last_page() {
    let site = Site::empty();
    site.put("/a.pdf", Reply::typed("application/pdf", article("Terms", &prose(1))));
    site.put("/b.pdf", Reply::typed("application/pdf", manual_as_pdf()));
    let index = Index::new(&format!(
        "{NO_VECTORS}[[source]]\nname = 'a'\nurls = {:?}",
        ["/a.pdf", "/b.pdf"].map(|it| site.url(it))
    ));
    index.sync(0);
    assert!(index.has(&prose(1)) && !index.has("<p>"));
    assert!(index.lines(&["search", "descale"])[0].to_string().contains("Descale it every month."));
}

#[test]
fn a_page_whose_canonical_differs_is_not_due_for_ever() {
    let site = Site::manual(2);
    site.put("/docs/0", Reply::html(200, format!("<link rel=canonical href='/docs/1'>{}", article("Zero", &prose(0)))));
    let index = Index::of(&site, "");
    index.sync(0);
    site.take_log();
    assert_eq!(index.json(&["sync", "--due"], 0)["checked"], 0);
    assert!(site.take_log().is_empty() && index.has(&prose(0)));
}

#[test]
fn a_crawl_that_finds_nothing_says_why() {
    for (path, reply, named) in [
        ("/robots.txt", Reply::typed("text/plain", "User-agent: *\nDisallow: /"), "robots.txt bars it"),
        ("/docs/", Reply::redirect(301, "https://elsewhere.invalid/"), "another host"),
        ("/docs/", Reply::html(200, "<div id=root></div><script src=/app.js></script>"), "JavaScript"),
    ] {
        let site = Site::manual(2);
        site.put(path, reply);
        let said = Index::of(&site, "render = 'never'").run(&["sync"], &[3]).err;
        assert!(said.contains("nothing was indexed") && said.contains(named), "{said}");
    }
}

#[test]
fn a_line_that_most_pages_have_is_suggested_and_ignoring_it_is_no_change() {
    let site = Site::manual(10);
    for n in 0..10 {
        let page = article("Part", &prose(n))
            .replace("</main>", "<p id=x>The office moves to Leith in the spring.</p></main>");
        site.put(&format!("/docs/{n}"), Reply::html(200, page));
    }
    let index = Index::of(&site, "ignore = []");
    assert!(
        index.run(&["sync"], &[0]).err.contains("most pages have the line \"The office moves") && index.has("Leith")
    );
    index.edit("[]", "['#x']");
    site.take_log();
    assert_eq!(index.json(&["reprocess"], 0)["reprocessed"], 10);
    assert!(!index.has("Leith") && site.take_log().is_empty() && index.lines(&["changes"]).len() == 11);
}

#[test]
fn the_past_is_kept_until_retention_ends() {
    let site = Site::manual(1);
    site.page("/docs/0", &format!("{}\nPriced in guilders.", prose(0)));
    let index = Index::of(&site, "[store]\nretention = '90d'");
    index.sync(0);
    let then = text(&index.lines(&["changes"])[1]["at"]).to_owned();
    site.page("/docs/0", &format!("{}\nPriced in euros.", prose(0)));
    index.sync(0);
    assert!(index.run(&["show", &site.url("/docs/0"), "--as-of", &then], &[0]).out.contains("guilders"));
    assert_eq!(
        [&["search", "guilders", "--as-of", &then][..], &["search", "guilders"]].map(|it| index.lines(it).len()),
        [1, 0]
    );
    index.edit("90d", "1s");
    outlast_a_promise();
    index.sync(0);
    assert!(index.lines(&["search", "guilders", "--as-of", &then]).is_empty() && index.has("euros"));
    index.run(&["verify"], &[0]);
}

#[test]
fn a_folder_is_followed_and_one_that_vanishes_is_held() {
    let index = Index::new(NO_VECTORS);
    let folder = index.0.path().join("notes");
    std::fs::create_dir(&folder).unwrap();
    index.write("notes/a.md", format!("# A\n\n{}", prose(1)));
    index.write("notes/b.html", article("B", &prose(2)));
    assert_eq!(index.json(&["add", "notes"], 0)["added"], 2);
    assert!(index.texts().keys().all(|url| url.starts_with("file://")));
    std::fs::remove_file(folder.join("a.md")).unwrap();
    assert_eq!(index.sync(0)["removed"], 1);
    std::fs::remove_file(folder.join("b.html")).unwrap();
    assert!(index.sync(3)["held"] == 1 && index.has(&prose(2)));
    index.run(&["remove", "notes"], &[0]);
    assert!(index.texts().is_empty());
}

#[test]
fn shards_divide_the_hosts_of_a_list() {
    let sites: Vec<Site> = (0..8).map(|_| Site::manual(2)).collect();
    let urls: Vec<String> = sites.iter().flat_map(|site| ["/docs/0", "/docs/1"].map(|path| site.url(path))).collect();
    let index = Index::new(&format!("{NO_VECTORS}[[source]]\nname = 'a'\nurls = {urls:?}\nmax_age = '1s'"));
    for _ in 0..2 {
        let mut asked = vec![0; sites.len()];
        for shard in ["0/3", "1/3", "2/3"] {
            index.run(&["sync", "--due", "--shard", shard], &[0]);
            for (site, asked) in sites.iter().zip(&mut asked) {
                *asked += usize::from(site.take_log().iter().any(|request| request.path == "/docs/1"));
            }
        }
        assert_eq!(asked, [1; 8]);
        outlast_a_promise();
    }
}

#[test]
fn the_manual_and_completions_cover_the_commands() {
    let index = Index::new("");
    for arguments in [&["man"][..], &["completions", "bash"], &["completions", "zsh"], &["completions", "fish"]] {
        assert!(index.run(arguments, &[0]).out.replace("\\-", "-").contains("accept-removals"), "{arguments:?}");
    }
}

#[test]
fn the_start_page_and_its_links_are_searchable_while_the_rest_is_still_awaited() {
    let (site, embedder) = (Site::manual(3), Site::empty());
    site.page("/docs/listed", &prose(50));
    site.put("/sitemap.xml", Reply::typed("text/plain", site.url("/docs/listed")));
    let (release, released) = std::sync::mpsc::channel::<()>();
    let released = std::sync::Mutex::new(released);
    site.intercept(move |request| {
        if request.path == "/docs/listed" {
            let _ = released.lock().unwrap().recv();
        }
        None
    });
    let index = Index::of(&site, "");
    index.edit(NO_VECTORS, &embedder.embedder());
    let mut sync = Process(index.command(&["sync"]).spawn().unwrap());
    // This is bound last, so that a failed test lets the site answer before it waits for the site to stop.
    let release = release;
    until("the last page is asked for", || site.content().log.iter().any(|request| request.path == "/docs/listed"));
    let found = |mode| index.run(&["search", "--json", "--mode", mode, &prose(2)], &[0, 1, 3]).out;
    until("keywords find a linked page", || found("keyword").contains("/docs/2"));
    until("four pages have vectors", || found("vector").lines().count() == 4);
    assert!(sync.0.try_wait().unwrap().is_none() && !index.has(&prose(50)));
    drop(release);
    assert!(sync.0.wait().unwrap().success() && index.has(&prose(50)));
}
