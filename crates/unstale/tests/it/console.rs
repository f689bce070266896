//! The routes that the dashboard works with: adding and removing sites, troubles, tasks, and a page's versions.

use std::fs;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::rig::{Daemon, Index, NO_VECTORS, Reply, Site, article, prose, text, until};

fn config_of(index: &Index) -> String {
    fs::read_to_string(index.0.path().join("unstale.toml")).unwrap()
}

/// Waits until the overview has a trouble of this kind, and returns it.
#[track_caller]
fn trouble(daemon: &Daemon, kind: &str) -> Value {
    let mut found = None;
    until(kind, || {
        let overview = daemon.json("GET /v1/overview", "", 200);
        found = overview["troubles"].as_array().unwrap().iter().find(|it| it["kind"] == kind).cloned();
        found.is_some()
    });
    found.unwrap()
}

/// Waits until the task of this kind has ended, and returns it.
#[track_caller]
fn ended_task(daemon: &Daemon, kind: &str) -> Value {
    let mut found = None;
    until(kind, || {
        let activity = daemon.json("GET /v1/activity", "", 200);
        let is_wanted = |task: &&Value| task["kind"] == kind && !task["ended"].is_null();
        found = activity["tasks"].as_array().unwrap().iter().find(is_wanted).cloned();
        found.is_some() && activity["requested"] == json!([])
    });
    found.unwrap()
}

#[test]
fn a_site_is_added_to_a_running_daemon_shows_its_progress_and_is_removed() {
    let site = Site::manual(3);
    let gate = Arc::new(Mutex::new(()));
    let closed = gate.lock().unwrap();
    let waited_at = gate.clone();
    site.intercept(move |request| {
        if request.path == "/docs/2" {
            drop(waited_at.lock());
        }
        None
    });
    let index = Index::new(NO_VECTORS);
    let daemon = index.serve_with(&["--allow-add"]);
    let asked = json!({ "url": site.url("/docs/"), "name": "my docs", "max_age": "1h" }).to_string();
    assert_eq!(daemon.json("POST /v1/sources", &asked, 201), json!({ "name": "my docs" }));
    assert_eq!(daemon.json("POST /v1/sources", &asked, 200), json!({ "name": "my docs" }));
    until("three of four pages are done", || {
        let progress = daemon.json("GET /v1/activity", "", 200)["progress"][0].clone();
        progress["name"] == "my docs" && progress["done"] == 3 && progress["total"] == 4
    });
    drop(closed);
    until("all are indexed", || daemon.json("GET /v1/overview", "", 200)["sources"][0]["pages"] == 4);

    assert_eq!(daemon.json("DELETE /v1/sources/my%20docs", "", 200)["removed"], 4);
    assert_eq!(ended_task(&daemon, "remove")["counts"]["removed"], 4);
    assert!(index.texts().is_empty() && !config_of(&index).contains("source"));
    daemon.json("DELETE /v1/sources/my%20docs", "", 404);
}

#[test]
fn serve_starts_an_index_in_an_empty_folder() {
    let index = Index(tempfile::tempdir().unwrap());
    let overview = index.serve().json("GET /v1/overview", "", 200);
    assert_eq!((&overview["sources"], &overview["allows_add"]), (&json!([]), &json!(false)));
    assert_eq!(config_of(&index), "");
}

#[test]
fn a_client_changes_no_source_without_consent_and_none_but_sites() {
    let site = Site::manual(1);
    let index = Index::of(&site, "[[source]]\nname = 'files'\npath = 'files'");
    index.write("files/a.md", prose(1));
    let before = config_of(&index);
    let more = json!({ "url": site.url("/more/") }).to_string();
    let daemon = index.serve();
    daemon.json("POST /v1/sources", &more, 403);
    daemon.json("DELETE /v1/sources/docs", "", 403);
    drop(daemon);

    let daemon = index.serve_with(&["--allow-add"]);
    for (headers, body, status, words) in [
        ("", json!({ "url": "files" }).to_string(), 400, "web address"),
        ("", json!({ "url": site.url("/?key=${TEST_KEY}") }).to_string(), 400, "plain URL"),
        ("", json!({ "url": site.url("/more/"), "name": "docs" }).to_string(), 400, "pick another name"),
        ("", json!({ "url": site.url("/more/"), "max_age": "soon" }).to_string(), 400, "soon"),
        ("", json!({ "url": site.url("/more/"), "cookies": "jar" }).to_string(), 400, "cookies"),
        ("X-Forwarded-For: 203.0.113.7", more.clone(), 400, "not a public host"),
        ("Origin: http://other.example", more.clone(), 403, "localhost"),
    ] {
        let (given, reply) = daemon.call("POST /v1/sources", headers, &body);
        assert!(given == status && reply.contains(words), "{body}: {reply}");
    }
    assert!(text(&daemon.json("DELETE /v1/sources/files", "", 400)["detail"]).contains("not a site"));
    assert_eq!(config_of(&index), before);
}

#[test]
fn a_site_that_links_to_the_placeholder_of_another_sources_secret_does_not_get_it() {
    let owned = Site::manual(1);
    let other = Site::empty();
    let page = format!("<a href='/docs/more?key=${{TEST_KEY}}'>More</a>{}", article("Other", &prose(5)));
    other.put("/docs/", Reply::html(200, page));
    let keyed = format!("[[source]]\nname = 'keyed'\nurl = '{}'", owned.url("/docs/?key=${TEST_KEY}"));
    Index::of(&other, &keyed).run(&["sync"], &[0, 3]);
    let paths = |site: &Site| site.take_log().into_iter().map(|request| request.path).collect::<Vec<_>>().join(" ");
    assert!(paths(&owned).contains("key=key-0123456789abcdef"));
    let asked = paths(&other);
    assert!(asked.contains("/docs/more") && !asked.contains("key-0123456789abcdef"), "{asked}");
}

#[test]
fn an_outage_and_a_hold_say_since_when_and_what_is_served() {
    let site = Site::manual(14);
    let index = Index::of(&site, "");
    index.sync(0);
    let daemon = index.serve();
    assert_eq!(daemon.json("GET /v1/overview", "", 200)["troubles"], json!([]));

    site.intercept(|it| it.path.starts_with("/docs/").then(|| Reply::html(500, "")));
    daemon.json("POST /v1/refresh", r#"{"source": "docs"}"#, 202);
    assert_eq!(ended_task(&daemon, "check")["counts"]["failed"], 15);
    let failing = trouble(&daemon, "failing");
    assert_eq!((text(&failing["health"]), text(&failing["serving"])), ("degraded", "last_good_text"));
    assert!(failing["count"] == 15 && text(&failing["cause"]).contains("500"), "{failing}");
    assert!(failing["since"].is_string() && failing["next_try"].is_string(), "{failing}");

    site.heal();
    (0..12).for_each(|number| site.delete(&format!("/docs/{number}")));
    daemon.json("POST /v1/refresh", r#"{"source": "docs"}"#, 202);
    assert_eq!(ended_task(&daemon, "check")["counts"]["held"], 12);
    let held = trouble(&daemon, "held");
    assert!(held["count"] == 12 && held["health"] == "broken" && text(&held["cause"]).contains("404"), "{held}");
    let listed = daemon.json("GET /v1/pages?state=held&containing=ABOUT+1", "", 200);
    assert_eq!(listed["pages"].as_array().unwrap().len(), 3, "{listed}");
}

#[test]
fn a_refused_edit_is_a_trouble_until_the_file_is_sound() {
    let site = Site::manual(1);
    let index = Index::of(&site, "");
    index.sync(0);
    let daemon = index.serve_with(&["--allow-add"]);
    let sound = config_of(&index);
    index.write("unstale.toml", format!("{sound}[server]\ntoken = '${{NOT_SET_ANYWHERE}}'"));
    assert!(text(&trouble(&daemon, "refused_edit")["cause"]).contains("NOT_SET_ANYWHERE"));
    daemon.json("POST /v1/sources", &json!({ "url": site.url("/more/") }).to_string(), 400);
    index.write("unstale.toml", sound);
    until("all is well", || daemon.json("GET /v1/overview", "", 200)["health"] == "ok");

    index.write("unstale.toml", NO_VECTORS);
    assert_eq!(trouble(&daemon, "paused")["count"], 2);
    assert_eq!(daemon.json("DELETE /v1/sources/docs", "", 200)["removed"], 2);
}

#[test]
fn a_failing_embedder_is_tried_again_on_request() {
    let (site, embedder) = (Site::manual(1), Site::empty());
    embedder.intercept(|_| Some(Reply::typed("application/json", r#"{"error":{"message":"wrong key"}}"#).status(401)));
    let index =
        Index::new(&format!("{}[[source]]\nname = 'docs'\nurl = '{}'", embedder.embedder(), site.url("/docs/")));
    let daemon = index.serve();
    let failing = trouble(&daemon, "embedder");
    assert!(failing["serving"] == "keywords_only" && text(&failing["cause"]).contains("wrong key"), "{failing}");
    assert_eq!(daemon.call("POST /v1/embed", "", "").0, 202);
    assert!(text(&ended_task(&daemon, "embed")["error"]).contains("wrong key"));
    embedder.heal();
    daemon.call("POST /v1/embed", "", "");
    until("all is well", || daemon.json("GET /v1/overview", "", 200)["health"] == "ok");
}

#[test]
fn any_two_versions_of_a_page_are_compared() {
    let site = Site::manual(2);
    let index = Index::of(&site, "[[source]]\nname = 'other'\nurls = []");
    for fare in ["ten", "eleven", "twelve"] {
        site.page("/docs/0", &format!("{}\nThe fare is {fare} crowns.", prose(0)));
        index.run(&["sync", "docs"], &[0]);
    }
    let daemon = index.serve();
    let url = site.url("/docs/0");
    let newest = daemon.json(&format!("GET /v1/versions?url={url}&limit=2"), "", 200);
    let oldest = daemon.json(&format!("GET /v1/versions?url={url}&before={}", newest["next"]), "", 200);
    assert!(newest["versions"][0]["until"].is_null() && oldest["next"].is_null());
    assert_eq!(oldest["versions"][0]["until"], newest["versions"][1]["since"]);

    let range = format!("from={}&to={}", oldest["versions"][0]["id"], newest["versions"][0]["id"]);
    let diff = daemon.json(&format!("GET /v1/diff?url={url}&{range}"), "", 200)["diff"].take();
    assert!(text(&diff).ends_with("-The fare is ten crowns.\n+The fare is twelve crowns.\n"), "{diff}");
    daemon.json(&format!("GET /v1/diff?url={}&{range}", site.url("/docs/1")), "", 404);

    let accounts = daemon.json(&format!("GET /v1/explain?url={}", site.url("/docs/unlinked")), "", 200);
    assert_eq!([0, 1].map(|place| accounts["sources"][place]["nearest"] == true), [true, false]);
    let misspelt = daemon.json("GET /v1/search?q=fare&filter=prise%3C100", "", 200);
    assert!(text(&misspelt["problems"][0]).contains("`prise`"), "{misspelt}");
}
