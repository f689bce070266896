//! The public library, as a program uses it.

#[path = "../../examples/watch.rs"]
mod example;

use std::sync::{Arc, Mutex};

use serde_json::json;
use tokio::sync::Notify;
use unstale::{CancellationToken, DaemonOptions, ErrorKind, Event, OpenOptions, Query, ShowOptions, Source};

use crate::rig::{Index, NO_VECTORS, Reply, Site, prose, until};

#[test]
fn the_example_follows_a_price() {
    let (site, folder, runtime) = (Site::manual(2), Index::new(NO_VECTORS), tokio::runtime::Runtime::new().unwrap());
    let (path, url) = (folder.0.path().to_str().unwrap(), site.url("/docs/"));
    for (price, summary) in [("$49", "3 added, 0 changed, 0 removed"), ("$75", "0 added, 1 changed, 0 removed")] {
        site.page("/docs/0", &format!("The team plan costs {price}. {}", prose(0)));
        let lines = runtime.block_on(example::watch(path, &url, "team plan")).unwrap();
        assert!(lines[0] == summary && lines[1].contains(price) && lines[1].contains("stale: false"), "{lines:?}");
    }
    // A caller must be able to spawn these.
    let index = runtime.block_on(unstale::Index::open(path)).unwrap();
    let spawned = runtime
        .spawn(async move { (index.sync().await.unwrap().unchanged, index.search("").await.unwrap_err().kind()) });
    assert_eq!(runtime.block_on(spawned).unwrap(), (3, unstale::ErrorKind::Usage));
}

async fn open(folder: &Index) -> unstale::Index {
    unstale::Index::open(folder.0.path()).await.unwrap()
}

#[test]
fn results_are_serialised_as_the_command_line_prints_them() {
    let site = Site::manual(2);
    let folder = Index::of(&site, "");
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let index = runtime.block_on(open(&folder));
    let report = json!(runtime.block_on(index.sync()).unwrap());
    assert!(report["added"] == 3 && report["sources"][0]["name"] == "docs", "{report}");

    let hit = json!(runtime.block_on(index.search(Query::new(prose(0)).k(1))).unwrap().hits[0]);
    for (key, value) in
        folder.lines(&["export"]).iter().find(|row| row["id"] == hit["id"]).unwrap().as_object().unwrap()
    {
        assert_eq!(&hit[key], value, "{key}");
    }
    assert_eq!(json!(runtime.block_on(index.changes(0, 10)).unwrap()), json!(folder.lines(&["changes"])));
    let missing = runtime.block_on(index.show(&site.url("/absent"), &ShowOptions::default())).unwrap_err();
    assert_eq!(missing.kind(), ErrorKind::NotFound);
}

#[test]
fn a_configuration_from_a_value_is_shared_by_clones_and_writes_no_file() {
    let site = Site::manual(2);
    let folder = tempfile::tempdir().unwrap();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let mut index = OpenOptions::new().config(NO_VECTORS).open(folder.path().join("new")).await.unwrap();
        let clone = index.clone();
        let checked = Arc::new(Mutex::new(Vec::new()));
        let seen = checked.clone();
        clone.observe(move |event| {
            if let Event::Checked { source } = event {
                seen.lock().unwrap().push(source.to_owned());
            }
        });
        assert_eq!(index.add(Source::new(site.url("/docs/")).name("docs")).await.unwrap().added, 3);
        assert_eq!(*checked.lock().unwrap(), ["docs"]);
        assert_eq!(clone.sync().await.unwrap().unchanged, 3);
        assert_eq!(clone.remove("docs").await.unwrap().removed, 3);
        assert!(index.source_names().is_empty() && !index.folder().join("unstale.toml").exists());
        let refused = OpenOptions::new().config("colour = 1").open(folder.path()).await.unwrap_err();
        assert_eq!(refused.kind(), ErrorKind::Usage);
    });
}

#[test]
fn held_removals_can_be_accepted() {
    let site = Site::manual(30);
    let folder = Index::of(&site, "");
    folder.sync(0);
    (0..20).for_each(|page| site.delete(&format!("/docs/{page}")));
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let index = open(&folder).await;
        assert_eq!(index.sync().await.unwrap().held, 20);
        assert_eq!(index.accept_removals("docs").await.unwrap().removed, 20);
    });
}

#[test]
fn a_sync_that_is_dropped_or_cancelled_is_finished_by_the_next() {
    for by_token in [false, true] {
        let site = Site::manual(20);
        let folder = Index::of(&site, "");
        let reached = Arc::new(Notify::new());
        let signal = reached.clone();
        // The sync cannot end while it is waiting to ask for this page again.
        site.intercept(move |request| {
            (request.path == "/docs/15").then(|| {
                signal.notify_one();
                Reply::html(429, "").header("retry-after", "2")
            })
        });
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let index = open(&folder).await;
            let token = CancellationToken::new();
            let cancellable = index.cancelled_by(token.clone());
            let sync = tokio::spawn(async move { cancellable.sync().await });
            reached.notified().await;
            if by_token {
                token.cancel();
                assert_eq!(sync.await.unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
            } else {
                sync.abort();
                assert!(sync.await.unwrap_err().is_cancelled());
            }
            site.heal();
            let report = index.sync().await.unwrap();
            assert!(report.details.counts.pages == 21 && report.problems.is_empty(), "{report:?}");
            assert_eq!(index.changes(0, 100).await.unwrap().len(), 21);
            assert!(index.verify(Default::default()).await.unwrap().ok);
        });
    }
}

#[test]
fn clones_see_what_a_daemon_reloads_and_a_token_stops_it() {
    let site = Site::manual(2);
    let folder = Index::new(NO_VECTORS);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let index = runtime.block_on(open(&folder));
    let token = CancellationToken::new();
    let daemon = runtime.block_on(index.cancelled_by(token.clone()).daemon(DaemonOptions::default())).unwrap();
    let running = runtime.spawn(async move { daemon.run().await });
    folder.run(&["add", &site.url("/docs/"), "--no-sync"], &[0]);
    let pages = || runtime.block_on(index.status()).unwrap().sources.first().map(|source| source.pages);
    until("the daemon indexes the new source", || pages() == Some(3));
    token.cancel();
    runtime.block_on(running).unwrap();
}

#[test]
fn a_required_token_cannot_be_reloaded_away() {
    let folder = Index::new("[server]\ntoken = 'a-token-that-is-long-enough'\n");
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let index = runtime.block_on(OpenOptions::new().require_token(true).open(folder.0.path())).unwrap();
    folder.write("unstale.toml", "");
    assert_eq!(index.reload().unwrap_err().kind(), ErrorKind::Usage);
    assert!(index.accepts_token("a-token-that-is-long-enough") && !index.accepts_token(""));
}

#[test]
fn add_writes_a_kind_only_once_pages_have_shown_it() {
    let site = Site::manual(1);
    site.put("/export", Reply::typed("text/csv", "id,name,price\n1,Lamp,5\n2,Desk,90\n"));
    for (target, flags, kind) in [
        (site.url("/docs/"), &[][..], Some("site")),
        (site.url("/export"), &[], Some("records")),
        ("notes.md".into(), &[], Some("documents")),
        ("stock.csv".into(), &[], Some("records")),
        (site.url("/docs/"), &["--no-sync"], None),
        (site.url("/absent/"), &[], None),
        ("empty".into(), &[], None),
    ] {
        let folder = Index::new(NO_VECTORS);
        folder.write("notes.md", prose(1));
        folder.write("stock.csv", "id,name,price\n1,Lamp,5\n");
        std::fs::create_dir(folder.0.path().join("empty")).unwrap();
        folder.run(&[&["add", &target], flags].concat(), &[0, 3]);
        let config = std::fs::read_to_string(folder.0.path().join("unstale.toml")).unwrap();
        let written = config.split_once("kind = \"").and_then(|(_, rest)| rest.split('"').next());
        assert_eq!(written, kind, "{config}");
        if kind.is_some() {
            let again = folder.sync(0);
            assert!(again["added"] == 0 && again["removed"] == 0 && again["pages"] != 0, "{again}");
        }
    }
}
