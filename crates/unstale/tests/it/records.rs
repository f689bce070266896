//! Record sources, from files and from an API.

use serde_json::{Value, json};

use crate::rig::{Index, NO_VECTORS, Reply, Site, text};

fn lamps(count: u32, price: u32) -> Vec<Value> {
    (0..count)
        .map(|n| json!({ "sku": format!("L{n}"), "title": format!("Lamp {n}"), "price": price + n, "currency": "EUR" }))
        .collect()
}

fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

fn index_of(keys: &str) -> Index {
    Index::new(&format!("{NO_VECTORS}[[source]]\nname = 'shop'\n{keys}"))
}

fn prices(index: &Index) -> Vec<f64> {
    index.lines(&["export"]).iter().map(|chunk| chunk["fields"]["price"].as_f64().unwrap()).collect()
}

#[test]
fn a_json_api_is_polled_and_its_bad_day_removes_nothing() {
    let site = Site::empty();
    let serve = |body: String| site.put("/api/stock", Reply::typed("application/json", body));
    let index = index_of(&format!("url = '{}'", site.url("/api/stock")));
    serve(json!({ "total": 3, "items": lamps(3, 10) }).to_string());
    assert_eq!(index.sync(0)["added"], 3);
    for broken in
        ["<h1>Maintenance</h1>".into(), json!({ "items": lamps(3, 10) }).to_string()[..90].to_owned(), "[]".into()]
    {
        serve(broken);
        index.sync(3);
        assert_eq!(prices(&index), [10.0, 11.0, 12.0]);
    }
    serve(json!({ "items": lamps(2, 20) }).to_string());
    assert_eq!(index.sync(0)["removed"], 1);
    assert_eq!(
        index.lines(&["changes", "--url", "record://shop/L0"])[1]["fields"],
        json!({ "price": { "from": 10, "to": 20 } })
    );
}

#[test]
fn snapshot_append_and_latest_differ_in_what_an_absence_means() {
    for (keys, expected) in [("latest = true", &[20.0][..]), ("mode = 'append'", &[20.0, 11.0])] {
        let index = index_of(&format!("path = 'feed-*.jsonl'\n{keys}"));
        index.write("feed-2026-08-01.jsonl", lines(&lamps(2, 10)));
        index.sync(0);
        index.write("feed-2026-08-02.jsonl", lines(&lamps(1, 20)));
        index.sync(0);
        assert_eq!(prices(&index), expected, "{keys}");
    }
}

#[test]
fn a_broken_line_is_named_and_the_rest_goes_in() {
    let index = index_of("path = 'feed.jsonl'");
    index.write("feed.jsonl", lines(&lamps(3, 10)));
    index.sync(0);
    index.write("feed.jsonl", lines(&lamps(2, 20)) + "{\"sku\": \"L2\", \"pri\n");
    assert!(index.run(&["sync"], &[3]).err.contains("feed.jsonl:3"));
    assert_eq!(prices(&index), [20.0, 21.0, 12.0]);
}

#[test]
fn recent_text_is_preferred_only_on_request() {
    let index = index_of("path = 'news.jsonl'");
    let story = |id: &str, title: &str, published: &str| json!({ "id": id, "title": title, "published": published });
    index.write(
        "news.jsonl",
        lines(&[story("old", "Ferry strike", "2001-01-01"), story("new", "Ferry strike goes on", "2099-01-01")]),
    );
    index.sync(0);
    let first = |more: &[&str]| text(&index.lines(&[&["search", "ferry strike"], more].concat())[0]["url"]).to_owned();
    assert_eq!([first(&[]), first(&["--prefer-recent", "30d"])], ["record://shop/old", "record://shop/new"]);
}

#[test]
fn every_export_format_has_every_record() {
    let index = index_of("path = 'feed.jsonl'");
    index.write("feed.jsonl", lines(&lamps(3, 10)));
    index.sync(0);
    for format in ["jsonl", "csv", "markdown", "text", "llms-txt"] {
        index.run(&["export", "--format", format, "-o", "out"], &[0]);
        let written = std::fs::read_to_string(index.0.path().join("out")).unwrap();
        assert!((0..3).all(|n| written.contains(&format!("Lamp {n}"))), "{format}: {written}");
    }
}
