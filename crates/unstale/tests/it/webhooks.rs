//! Receivers that are down for long, refuse an event, ask for a pause or are gone.

use serde_json::Value;

use crate::rig::{Index, Reply, Site, prose, text, until};

/// A site of three pages, a receiver that takes everything, and an index that keeps no history.
fn notifying() -> (Site, Site, Index) {
    let site = Site::manual(2);
    let receiver = Site::empty();
    receiver.put("/in", Reply::html(204, ""));
    let index = Index::of(&site, &format!("[store]\nretention = '1ms'\n[[notify]]\nurl = '{}'", receiver.url("/in")));
    (site, receiver, index)
}

fn events(receiver: &Site) -> Vec<Value> {
    receiver.take_log().iter().map(|request| serde_json::from_str(&request.body).unwrap()).collect()
}

#[test]
fn unsent_events_outlast_retention_with_their_text() {
    let (site, receiver, index) = notifying();
    receiver.intercept(|_| Some(Reply::html(503, "")));
    index.sync(3);
    site.page("/docs/0", &format!("{} Zebra.", prose(0)));
    index.sync(3);
    index.sync(3);
    receiver.heal();
    receiver.take_log();
    index.sync(0);
    let sent = events(&receiver);
    let kinds: Vec<&str> = sent.iter().map(|event| text(&event["type"])).collect();
    assert_eq!(kinds, ["page.added", "page.added", "page.added", "page.changed"]);
    assert!(sent[..3].iter().any(|event| text(&event["data"]["diff"]).contains(&prose(0))));
    until("the sent events are pruned", || {
        index.sync(0);
        index.lines(&["changes"]).is_empty()
    });
}

#[test]
fn events_that_were_pruned_unsent_are_counted_and_reported() {
    let (_site, receiver, index) = notifying();
    receiver.intercept(|_| Some(Reply::html(503, "")));
    index.sync(3);
    let table = format!("[[notify]]\nurl = '{}'", receiver.url("/in"));
    index.edit(&table, "# no receiver");
    index.sync(0);
    index.edit("# no receiver", &table);
    assert_eq!(index.json(&["status"], 0)["notify"][0]["dropped"], 3);
    assert!(index.run(&["sync"], &[0]).err.contains("lost 3 events"));
    assert_eq!(index.json(&["status"], 0)["notify"][0]["dropped"], 0);
}

#[test]
fn an_event_that_is_too_large_is_sent_cut_and_says_so() {
    for (status, limit) in [(413, 30_000), (413, 2_000), (400, 30_000)] {
        let (site, receiver, index) = notifying();
        site.page("/docs/0", &(0..100).map(|n| prose(100 + n) + "\n").collect::<String>());
        receiver.intercept(move |request| (request.body.len() > limit).then(|| Reply::html(status, "")));
        index.sync(0);
        let mut taken = events(&receiver);
        taken.retain(|event| event.to_string().len() <= limit);
        assert_eq!(taken.len(), 3);
        for event in taken {
            assert_eq!(event["data"]["truncated"] == true, event["data"]["url"] == site.url("/docs/0"), "{event}");
        }
    }
}

#[test]
fn an_event_that_is_refused_in_any_size_is_named() {
    let (_site, receiver, index) = notifying();
    receiver.intercept(|_| Some(Reply::html(413, "")));
    assert!(index.run(&["sync"], &[3]).err.contains("HTTP 413 for the event with seq 1"));
    index.run(&["status", "--check"], &[3]);
}

#[test]
fn a_receiver_that_asks_for_a_pause_or_is_gone_is_left_alone() {
    for (reply, said, sent_by_force) in [
        (Reply::html(429, "").header("retry-after", "3600"), "a pause until", 0),
        (Reply::html(503, "").header("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT"), "a pause until", 0),
        (Reply::html(410, ""), "sync --force", 3),
    ] {
        let (_site, receiver, index) = notifying();
        receiver.intercept(move |_| Some(reply.clone()));
        index.sync(3);
        receiver.heal();
        assert!(index.run(&["sync"], &[3]).err.contains(said));
        assert_eq!(receiver.take_log().len(), 1);
        index.run(&["sync", "--force"], &[0, 3]);
        assert_eq!(receiver.take_log().len(), sent_by_force);
    }
}
