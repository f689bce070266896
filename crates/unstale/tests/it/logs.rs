//! What the command writes to standard error, at each level and in each format.

use std::io::{BufRead, BufReader};

use serde_json::Value;

use crate::rig::{Index, NO_VECTORS, Process, Reply, Site, text};

#[track_caller]
fn entries(log: &str) -> Vec<Value> {
    let entries: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    assert!(entries.iter().all(|entry| entry["timestamp"].is_string() && entry["level"].is_string()), "{log}");
    entries
}

#[test]
fn requests_are_logged_only_when_asked_for() {
    let site = Site::manual(1);
    let index = Index::of(&site, "");
    index.sync(0);
    for (flags, rust_log, is_logged) in [
        (&[][..], "", false),
        (&["-v"], "", false),
        (&["-vv"], "", true),
        (&["-vv"], "off", true),
        (&[], "debug", true),
        (&[], "unstale_engine=debug", true),
        (&[], "hyper=debug", false),
    ] {
        let done = index.command(&[&["sync"], flags].concat()).env("RUST_LOG", rust_log).output().unwrap();
        let log = String::from_utf8(done.stderr).unwrap();
        let has_request = log.lines().any(|line| line.contains("DEBUG") && line.contains(&site.url("/docs/0")));
        assert!(done.status.success() && has_request == is_logged, "{flags:?} {rust_log}\n{log}");
    }
}

#[test]
fn a_line_about_a_run_names_its_source() {
    let site = Site::manual(1);
    let log = Index::of(&site, "").run(&["sync", "-vv"], &[0]).err;
    assert!(log.lines().any(|line| line.contains("run{source=") && line.contains("docs")), "{log}");
}

#[test]
fn a_json_log_has_only_json_and_only_our_own_lines() {
    let site = Site::manual(2);
    let index = Index::of(&site, "");
    index.sync(0);
    site.put("/docs/1", Reply::html(403, ""));
    let log = entries(&index.run(&["sync", "-vv", "--log-format", "json"], &[3]).err);
    assert!(log.iter().all(|entry| text(&entry["target"]).starts_with("unstale")), "{log:?}");
    for level in ["DEBUG", "WARN"] {
        assert!(log.iter().any(|entry| entry["level"] == level), "{log:?}");
    }
    for wrong in [&["sync", "absent", "--log-format", "json"][..], &["sync", "--colour", "--log-format=json"]] {
        let done = index.command(wrong).env("RUST_LOG", "unstale=loud").output().unwrap();
        let log = entries(&String::from_utf8(done.stderr).unwrap());
        assert!(done.status.code() == Some(2) && log.last().unwrap()["level"] == "ERROR", "{log:?}");
    }
}

#[test]
fn a_secret_that_a_site_echoes_is_not_logged_even_after_a_reload() {
    let site = Site::manual(1);
    site.put("/docs/0", Reply::redirect(302, "/docs/opensesame77"));
    let index = Index::new(NO_VECTORS);
    let arguments = ["serve", "--listen", "127.0.0.1:0", "-vv", "--log-format", "json"];
    let mut serving = Process(index.command(&arguments).spawn().unwrap());
    let mut lines = BufReader::new(serving.0.stderr.take().unwrap()).lines().map_while(Result::ok);
    assert!(lines.any(|line| line.contains("serving http://127.0.0.1:")));
    index.run(&["add", &site.url("/docs/"), "--no-sync", "--header", "Authorization: Bearer opensesame77"], &[0]);
    let echoed = lines.find(|line| line.contains("opensesame77") || line.contains("/docs/***")).unwrap();
    assert!(!echoed.contains("opensesame77") && entries(&echoed).len() == 1, "{echoed}");
}
