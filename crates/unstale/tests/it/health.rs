//! Trouble shows in `status` while the promise still holds, and no command runs up a bill unannounced.

use crate::rig::{Index, Reply, Site, clock_ahead, outlast_a_promise, prose, text, until};

fn with_vectors(site: &Site, embedder: &Site) -> Index {
    Index::new(&format!("{}[[source]]\nname = 'docs'\nurl = '{}'\n", embedder.embedder(), site.url("/docs/")))
}

#[test]
fn a_site_that_is_down_is_degraded_and_says_since_when() {
    let site = Site::manual(3);
    site.put("/docs/2", Reply::html(500, ""));
    let index = Index::of(&site, "");
    index.sync(3);
    let never_read = index.json(&["status", "--check"], 0)["sources"][0].take();
    assert_eq!((text(&never_read["health"]), never_read["failing"].as_u64()), ("degraded", Some(1)));

    site.intercept(|it| it.path.starts_with("/docs/").then(|| Reply::html(503, "down")));
    index.sync(3);
    let status = index.json(&["status", "--check"], 0);
    assert_eq!(status["health"], "degraded");
    assert_eq!(status["sources"][0]["failing_since"], never_read["failing_since"]);
    let said = index.run(&["status"], &[0]).out;
    assert!(["4 pages failing since", "HTTP 503", "next try"].iter().all(|words| said.contains(words)), "{said}");

    site.heal();
    site.fill(3);
    index.sync(0);
    assert_eq!(index.json(&["status"], 0)["health"], "ok");
    index.edit("name = 'docs'", "name = 'docs'\nmax_age = '1s'");
    outlast_a_promise();
    assert_eq!(index.json(&["status", "--check"], 3)["health"], "broken");
}

#[test]
fn a_sources_own_sitemap_that_fails_is_degraded() {
    let site = Site::manual(1);
    site.put(
        "/map.xml",
        Reply::typed("text/xml", format!("<urlset><url><loc>{}</loc></url></urlset>", site.url("/docs/0"))),
    );
    let index = Index::of(&site, "");
    index.edit("/docs/", "/map.xml");
    index.sync(0);
    site.intercept(|it| (it.path == "/map.xml").then(|| Reply::html(500, "")));
    index.sync(3);
    assert_eq!(index.json(&["status"], 0)["health"], "degraded");
    site.heal();
    index.sync(0);
    assert_eq!(index.json(&["status"], 0)["health"], "ok");
}

#[test]
fn an_embedder_that_fails_is_degraded_until_it_works() {
    let (site, embedder) = (Site::manual(2), Site::empty());
    let index = with_vectors(&site, &embedder);
    index.sync(0);
    site.page("/docs/0", &format!("{} And more.", prose(0)));
    embedder.intercept(|_| Some(Reply::typed("application/json", r#"{"error":{"message":"wrong key"}}"#).status(401)));
    index.sync(3);
    let status = index.json(&["status"], 0);
    assert!(status["health"] == "degraded" && text(&status["problems"][0]).contains("has failed since"), "{status}");
    embedder.heal();
    index.sync(0);
    assert_eq!(index.json(&["status"], 0)["health"], "ok");
}

#[test]
fn a_question_pays_for_its_own_pages_and_never_for_a_new_model() {
    let (site, embedder) = (Site::manual(8), Site::empty());
    let index = with_vectors(&site, &embedder);
    index.sync(0);
    let ask_after_an_edit = |word: &str| {
        site.page("/docs/0", &format!("{} {word}.", prose(0)));
        outlast_a_promise();
        embedder.take_log();
        index.run(&["search", &prose(0), "-k", "1", "--mode", "keyword", "--max-age", "1s"], &[0, 3]);
        embedder.take_log().into_iter().map(|request| request.body).collect::<String>()
    };
    let paid = ask_after_an_edit("First");
    assert!(paid.contains("First") && !paid.contains(&prose(1)), "{paid}");
    index.edit("letters", "another");
    assert_eq!(ask_after_an_edit("Second"), "");
    assert!(index.run(&["sync"], &[0]).err.contains("the model changes"));
}

#[test]
fn a_clock_that_was_ahead_shows_and_stops_no_check() {
    let Some(ahead) = clock_ahead("+3d") else { return };
    let (site, words) = (Site::manual(2), prose(0));
    let index = Index::of(&site, "");
    index.sync(0);
    for (step, arguments) in
        [&["sync"][..], &["sync", "--due"], &["search", &words, "--max-age", "1h"]].iter().enumerate()
    {
        assert!(index.command(&["sync"]).envs(ahead.clone()).output().unwrap().status.success());
        assert_eq!(index.json(&["status", "--check"], 3)["sources"][0]["stale"], 3);
        assert_eq!(index.lines(&["search", &words])[0]["stale"], true);
        site.page("/docs/0", &format!("{words} Edition {step}."));
        // A search waits only seconds for its check, which a busy machine may need longer for.
        until("the edit is indexed", || {
            index.run(arguments, &[0, 3]);
            index.has(&format!("Edition {step}"))
        });
    }
    index.run(&["sync", "--due"], &[0]);
    assert_eq!(index.json(&["status", "--check"], 0)["health"], "ok");
}
