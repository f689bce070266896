//! Random stores and queries, on which each shortcut of search must give what the plain way gives.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::json;
use unstale_core::filter::Filter;
use unstale_core::plan::Outcome;
use unstale_core::{Document, Time};
use unstale_store::{Batch, Query, Store};

use crate::rig::*;

on_each_store!(a_new_filter_passes_the_chunks_that_a_test_of_each_passes);

/// A product with a few words that are common and some that are rare. Its fields are spelled in several ways.
fn product(number: usize, random: &mut Rng) -> Document {
    let word = |random: &mut Rng| format!(" w{}", (random.f32().powi(4) * 400.0) as u32);
    let text: String = (0..random.usize(3..25)).map(|_| word(random)).collect();
    let mut document = Document::text(format!("Kind {}", random.u8(..30)), format!("item{number} thing{text}"));
    let fields = match random.u8(..5) {
        0 => json!({}),
        1 => json!({ "Shelf Mark": random.u8(..60), "specs": { "size": random.u8(..60) } }),
        2 => json!({ "shelf_mark": [random.u8(..60), random.u8(..60)], "specs.size": random.u8(..60).to_string() }),
        3 => json!({ "shelf-mark": null, "shelfmark": random.u8(..60), "specs": [{ "Size": random.u8(..60) }] }),
        _ => json!({ "shelf_mark": random.u8(..60), "title": "Kind 3" }),
    };
    document.fields = serde_json::from_value(fields).unwrap();
    document.language = (random.u8(..20) == 0).then(|| "de-AT".into());
    document
}

fn filter(random: &mut Rng) -> String {
    let n = random.u8(..64);
    match random.u8(..11) {
        0 => format!("shelf_mark={n}"),
        1 => format!("fields.SHELFMARK<{}", n / 8),
        2 => format!("specs.size in {n},{}", n + 1),
        3 => format!("shelf_mark not in {}", (0..n).map(|n| format!("{n},")).collect::<String>() + "99"),
        4 => format!("title=kind {n}"),
        5 => format!("url^=/{n}"),
        6 => format!("language={}", ["de", "de-at", "fr"][usize::from(n % 3)]),
        7 => format!("absent={n}"),
        8 => format!("fields.title=Kind {}", n % 5),
        9 => format!("language!=de-{n}"),
        _ => format!("scraped_at<1970-01-01T00:00:{:02}Z", n % 8),
    }
}

/// Rewrites or removes `count` of the first `pages` pages, in the same way in each store.
async fn edit(stores: &[(&Rig, &Store)], pages: usize, count: usize, random: &mut Rng, at: i64) {
    let mut edits = BTreeMap::new();
    for _ in 0..count {
        let number = random.usize(..pages);
        // A page has only three texts, so some of them come back.
        let mut version = Rng::with_seed(3 * number as u64 + random.u64(..3));
        edits.insert(format!("/{number}"), (random.u8(..4) > 0).then(|| product(number, &mut version)));
    }
    for (rig, writer) in stores {
        let mut writes = Vec::new();
        for (url, document) in edits.clone() {
            writes.push(rig.planned(&url, document.map_or_else(|| Outcome::missing("HTTP 404"), fetched), at).await);
        }
        writer.commit(Batch::of(writes).unwrap(), Time(at)).await.unwrap();
    }
}

async fn fill(rig: &Rig, pages: usize) {
    let write = |number| first(&format!("/{number}"), product(number, &mut Rng::with_seed(3 * number as u64)));
    rig.commit((0..pages).map(write), 1).await;
}

async fn a_new_filter_passes_the_chunks_that_a_test_of_each_passes(rig: &Rig) {
    const PAGES: usize = 400;
    let (writer, mut random) = (rig.place.open().await.unwrap(), Rng::with_seed(1));
    fill(rig, PAGES).await;
    let mut found_in_all = 0;
    for round in 1..7 {
        let (model, _) = rig.embed("model", 16).await;
        let served = rig.served().await;
        for turn in 0..14 {
            let texts: Vec<String> = (0..random.usize(1..3)).map(|_| filter(&mut random)).collect();
            let filters: Vec<Filter> = texts.iter().map(|text| Filter::parse(text, Time(0)).unwrap()).collect();
            let passing = served.iter().filter(|chunk| filters.iter().all(|filter| filter.matches(&chunk.facts())));
            let expected: BTreeSet<String> = passing.map(|chunk| chunk.url.clone()).collect();
            let query = if turn % 2 == 0 { words("thing") } else { near(model, "w1", 16) };
            let found = rig.found(Query { k: 40, filters, ..query }).await;
            assert_eq!(found.len(), expected.len().min(40), "{texts:?} in round {round}");
            assert!(found.iter().all(|url| expected.contains(url)), "{texts:?} in round {round}");
            found_in_all += found.len();
        }
        // After many edits the indexes are too far behind for a search to bring them up to date.
        edit(&[(rig, &writer)], PAGES, if round == 3 { 60 } else { 8 }, &mut random, round * 1000).await;
    }
    assert!(found_in_all > 300, "{found_in_all}");
}

/// SQLite reads every posting of a term, so it is the plain way.
#[tokio::test]
async fn blocks_of_postings_rank_as_all_postings_do() {
    const PAGES: usize = 1500;
    let (Some(postgres), sqlite) = (Rig::postgres().await, Rig::sqlite().await) else { return };
    let (rigs, mut random) = ([&sqlite, &postgres], Rng::with_seed(2));
    for rig in rigs {
        // Gaps between the ids spread the passages over more blocks than a search reads at first.
        for start in (0..PAGES).step_by(10) {
            let write = |number| first(&format!("/{number}"), product(number, &mut Rng::with_seed(3 * number as u64)));
            rig.commit((start..start + 10).map(write), 1).await;
            rig.tamper("UPDATE counters SET value = value + 3000 WHERE name = 'id'").await;
        }
    }
    assert!(postgres.place.number("SELECT count(*) FROM term_blocks WHERE term = 'w0'").await > 64);
    let mut longest_log = 0;
    for round in 2..7 {
        for _ in 0..8 {
            let text: String = (0..random.usize(1..4)).map(|_| format!("w{} ", random.u32(..20).pow(2) / 8)).collect();
            let filters = random.bool().then(|| Filter::parse(&filter(&mut random), Time(0)).unwrap());
            let query = Query { filters: filters.into_iter().collect(), ..words(&text) };
            let plain = sqlite.store.search(query.clone()).await.unwrap();
            let found = postgres.store.search(query.clone()).await.unwrap();
            let [plain, found] =
                [plain, found].map(|hits| Vec::from_iter(hits.into_iter().map(|hit| (hit.chunk.url, hit.score))));
            assert_eq!(found, plain, "{query:?} in round {round}");
        }
        postgres.assert_whole().await;
        edit(&rigs.map(|rig| (rig, &rig.store)), PAGES, 250, &mut random, round * 1000).await;
        longest_log = longest_log.max(postgres.rows("term_changes").await);
    }
    assert!((1..1024).contains(&longest_log), "the log is used, and is packed: {longest_log}");

    postgres.tamper("DELETE FROM term_blocks WHERE term = 'w0' AND block < 9").await;
    assert_eq!(postgres.store.verify(true, Time(9000)).await.unwrap().len(), 1);
    postgres.assert_whole().await;
    assert_eq!(postgres.found(words("w0 w1")).await, sqlite.found(words("w0 w1")).await);
}
