//! Holds the readers to the public sets of robots.txt decisions, sitemaps and feeds, where `../shared` has them.
//!
//! Each test names the cases that it expects to differ, so one more or one fewer fails it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use unstale_core::Time;
use unstale_extract::listing::{self, Entry, Kind, Listing};
use unstale_extract::robots::Robots;
use url::Url;

/// Checks each line of a file of labels, and compares the names of those that differ with `known`.
fn hold(set: &str, labels: &str, known: &[&str], check: impl Fn(&Value, &[u8]) -> Result<(), String>) {
    let folder = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data").join(set);
    let Ok(lines) = std::fs::read_to_string(folder.join(labels)) else {
        return eprintln!("skipped: there is no ../shared/data/{set}");
    };
    let mut differing = BTreeSet::new();
    for label in lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let bytes = label["file"].as_str().map(|file| std::fs::read(folder.join(file)).unwrap());
        if let Err(how) = check(&label, &bytes.unwrap_or_default()) {
            let name = label["file"].as_str().or(label["id"].as_str()).unwrap();
            eprintln!("{name}: {how}");
            differing.insert(name.rsplit('/').next().unwrap().to_string());
        }
    }
    eprintln!("{set}/{labels}: {} of {} differ", differing.len(), lines.lines().count());
    assert_eq!(differing, known.iter().map(|name| name.to_string()).collect());
}

fn same<T: PartialEq + std::fmt::Debug>(read: T, labelled: T) -> Result<(), String> {
    if read == labelled { Ok(()) } else { Err(format!("read {read:?}, labelled {labelled:?}")) }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().unwrap().iter()
}

fn read(bytes: &[u8], url: &Url) -> Result<Listing, String> {
    listing::parse(bytes, None, url)?.ok_or_else(|| "not a listing".into())
}

fn urls(entries: &[Entry]) -> Vec<String> {
    entries.iter().map(|entry| entry.url.to_string()).collect()
}

#[test]
fn robots_decisions_are_as_labelled() {
    let known = [
        // Their URL is empty, which no request's can be.
        "empty-string#0.0",
        "empty-string#0.1",
        "empty-string#1.0",
        "empty-string#1.1",
        // RFC 9309 has both sides percent-encoded alike before they are compared; these labels do not.
        "non-ascii-paths#1.1",
        "non-ascii-paths#2.1",
        "non-ascii-paths#3.0",
    ];
    hold("robots", "robots.jsonl", &known, |label, _| {
        let robots = text(&label["robots"]);
        let bytes = if label["encoding"] == "base64" { BASE64_STANDARD.decode(robots).unwrap() } else { robots.into() };
        let url = Url::parse(text(&label["url"])).map_err(|error| error.to_string())?;
        same(Robots::parse(&bytes, text(&label["agent"])).barred_by(&url).is_none(), label["allowed"] == true)
    });
}

#[test]
fn sitemaps_read_as_labelled() {
    let base = Url::parse("https://site.test/sitemap").unwrap();
    hold("sitemaps", "expected.jsonl", &[], |label, bytes| {
        let listing = read(bytes, &base)?;
        same((listing.kind == Kind::SitemapIndex, listing.damage), (label["kind"] == "sitemapindex", None))?;
        same(listing.entries.len(), list(&label["entries"]).count())?;
        listing.entries.into_iter().zip(list(&label["entries"])).try_for_each(|(entry, label)| {
            let updated = label["lastmod"].as_str().map(|date| date.parse::<Time>().unwrap());
            same((entry.url, entry.updated), (base.join(text(&label["loc"])).unwrap(), updated))
        })
    });
}

/// The labels have every link as written; a listing has each page once.
#[test]
fn llms_txt_files_list_the_labelled_pages() {
    let base = Url::parse("https://site.test/llms.txt").unwrap();
    hold("sitemaps", "llms-expected.jsonl", &[], |label, bytes| {
        let links = list(&label["links"]).map(|link| base.join(text(link).split('#').next().unwrap()).unwrap());
        let pages = links.filter(|url| *url != base && url.scheme().starts_with("http"));
        let labelled: BTreeSet<_> = pages.map(String::from).collect();
        let read = listing::parse(bytes, None, &base)?.into_iter().flat_map(|listing| urls(&listing.entries)).collect();
        same(&read - &labelled, &labelled - &read)
    });
}

#[test]
fn feeds_read_as_labelled() {
    let known = [
        // The entry has no link. The label gives its `urn:` or `tag:` id, which is no page.
        "feed-rs-atom_entry_1.xml",
        "feed-rs-atom_example_7.xml",
        "feed-rs-atom_pub_spec_1.xml",
        // A date's zone is cut to `+00:0`, and we do not guess the missing digit.
        "feed-rs-rss_1.0_example_1.xml",
        // The label reads `02:02:33 PM` as two in the morning.
        "feed-rs-rss_2.0_nbcny.xml",
    ];
    hold("feeds", "expected.jsonl", &known, |label, bytes| {
        let base = Url::parse(text(&label["base_url"])).unwrap();
        let listing = read(bytes, &base)?;
        let links = list(&label["links"]).map(|link| base.join(text(link)).map_or(text(link).into(), String::from));
        same(urls(&listing.entries), links.collect())?;
        same(listing.damage.filter(|_| label["malformed"] == false), None)?;
        let linked = list(&label["entries"]).filter(|entry| entry["link"].is_string());
        listing.entries.into_iter().zip(linked).try_for_each(|(entry, label)| {
            let words = |title: &str| title.split_whitespace().collect::<Vec<_>>().join(" ");
            same(entry.title.unwrap_or_default(), words(label["title"].as_str().unwrap_or_default()))?;
            // The labels lack dates that their parser could not read, and repeat `published` for a missing `updated`.
            let times =
                [(entry.published, &label["published"]), (entry.updated.or(entry.published), &label["updated"])];
            let mut labelled = times.into_iter().filter(|(_, label)| !label.is_null());
            labelled.try_for_each(|(time, label)| same(time.map(|time| time.0 / 1000), label.as_i64()))
        })
    });
}
