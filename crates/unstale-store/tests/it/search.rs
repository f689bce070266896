use std::collections::BTreeSet;

use unstale_core::filter::Filter;
use unstale_core::plan::Outcome;
use unstale_core::{Document, Time};
use unstale_store::{Batch, Cutoffs, Error, Query};

use crate::rig::*;

fn filtered(filter: &str, query: Query) -> Query {
    Query { filters: vec![Filter::parse(filter, Time(0)).unwrap()], ..query }
}

/// Products whose texts are drawn from a small vocabulary, and whose price is their number.
async fn shop(rig: &Rig, count: u32) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = |n| (0..random.u8(4..12)).fold(format!("item{n}"), |text, _| format!("{text} w{}", random.u8(..60)));
    let texts: Vec<String> = (0..count).map(&mut text).collect();
    let writes = texts.iter().enumerate().map(|(n, text)| {
        let mut document = Document::text("Page", text);
        document.fields.insert("price".into(), n.into());
        first(&format!("/{n}"), document)
    });
    rig.commit(writes, 1).await;
    texts
}

on_each_store!(
    a_keyword_finds_its_forms_and_no_query_is_syntax,
    each_mode_finds_what_it_should,
    filters_apply_before_the_cut_and_the_nearest_are_found,
    a_filter_that_comes_again_sees_every_change_since,
    a_search_that_is_repeated_gives_the_same_scores,
    withheld_text_is_hidden_and_its_copy_takes_over,
);

async fn a_keyword_finds_its_forms_and_no_query_is_syntax(rig: &Rig) {
    rig.say("/stem", "Running the crawlers", 1).await;
    rig.say("/code", "Set maxRetryCount in version 1.5", 1).await;
    rig.say("/cjk", "東京の天気予報 Привет", 1).await;
    rig.say("/repeats", &"echo ".repeat(300), 1).await;
    for (query, expected) in [
        ("crawler runs", &["/stem"][..]),
        ("retry", &["/code"]),
        ("1.5", &["/code"]),
        ("天気", &["/cjk"]),
        ("ПРИВЕТ", &["/cjk"]),
        ("echo", &["/repeats"]),
        ("\"crawler* NEAR( ' & ! <-> \\ :A \0 ?7", &["/stem"]),
        ("'\"", &[]),
        ("absent", &[]),
    ] {
        assert_eq!(rig.found(words(query)).await, expected, "{query}");
    }
}

async fn each_mode_finds_what_it_should(rig: &Rig) {
    let texts = shop(rig, 40).await;
    let (model, _) = rig.embed("model", 64).await;
    rig.say("/fresh", "zebra", 2).await;
    assert_eq!(rig.found(words("item7")).await, ["/7"]);
    let hits = rig.store.search(near(model, &format!("Page {}", texts[7]), 64)).await.unwrap();
    assert_eq!((hits.len(), hits[0].chunk.url.as_str()), (10, "/7"));
    assert!(hits[0].score > 0.99 && hits.is_sorted_by(|a, b| a.score >= b.score));
    let hybrid = Query { words: Some("zebra".into()), ..near(model, &texts[7], 64) };
    assert_eq!(rig.found(hybrid).await[..2], ["/fresh", "/7"], "text with no vector yet must be found");
    assert!(rig.found(Query { k: 0, ..words("item7") }).await.is_empty());
    assert_eq!(rig.found(Query { k: usize::MAX, ..near(model, "w1", 64) }).await.len(), 40);
    assert!(matches!(rig.store.search(near(model, "w1", 32)).await, Err(Error::OtherModel { .. })));
}

async fn filters_apply_before_the_cut_and_the_nearest_are_found(rig: &Rig) {
    // Enough vectors that PostgreSQL searches its graph.
    let texts = shop(rig, 2100).await;
    let (model, _) = rig.embed("model", 16).await;
    let mut recalled = 0;
    for (words, below) in [("w1 w2", 2100), ("w3 w4 w5", 2100), ("w6", 200), ("w7 w8", 12), ("w9", 3)] {
        let ours = vector(words, 16);
        let cosine =
            |n: &usize| vector(&format!("Page {}", texts[*n]), 16).iter().zip(&ours).map(|(a, b)| a * b).sum::<f32>();
        let mut exact: Vec<_> = (0..below).map(|n| (cosine(&n), format!("/{n}"))).collect();
        exact.sort_by(|a, b| b.0.total_cmp(&a.0));
        exact.truncate(10);
        let found = rig.found(filtered(&format!("price<{below}"), near(model, words, 16))).await;
        assert_eq!(found.len(), exact.len(), "{words}");
        recalled += exact.iter().filter(|(_, url)| found.contains(url)).count();
    }
    assert!(recalled >= 42, "{recalled} of 43");
    assert_eq!(rig.found(filtered("price>=2090", words("page"))).await.len(), 10);
    rig.assert_whole().await;
}

async fn a_filter_that_comes_again_sees_every_change_since(rig: &Rig) {
    let texts = shop(rig, 600).await;
    let mut prices: Vec<Option<usize>> = (0..600).map(Some).collect();
    let (writer, mut random) = (rig.place.open().await.unwrap(), fastrand::Rng::with_seed(2));
    for round in 2..22 {
        let (model, _) = rig.embed("model", 16).await;
        let cheap = (0..600).filter(|n| prices[*n].is_some_and(|price| price < 4));
        let expected: BTreeSet<String> = cheap.map(|n| format!("/{n}")).collect();
        for query in [words("page"), near(model, "w1", 16)] {
            let found = rig.found(Query { k: 30, ..filtered("price<4", query) }).await;
            assert_eq!(BTreeSet::from_iter(found), expected, "round {round}");
        }
        // Another process changes a price. The text, and so the passage, stays the same.
        let n = if round % 4 == 0 { round as usize / 4 } else { random.usize(..600) };
        prices[n] = (round % 7 != 0).then(|| random.usize(..6));
        let mut document = Document::text("Page", &texts[n]);
        document.fields.insert("price".into(), prices[n].into());
        let outcome = if prices[n].is_some() { fetched(document) } else { Outcome::missing("HTTP 404") };
        let write = rig.planned(&format!("/{n}"), outcome, round).await;
        writer.commit(Batch::of([write]).unwrap(), Time(round)).await.unwrap();
    }
    let past = Query { as_of: Some(Time(1)), ..filtered("price<4", words("page")) };
    assert_eq!(rig.found(past).await.len(), 4);
    for (category, hits) in [(None, 0), (Some("Shop"), 10)] {
        writer.declare(SOURCE, category, Time(30)).await.unwrap();
        assert_eq!(rig.found(filtered("category=shop", words("page"))).await.len(), hits);
    }
}

async fn a_search_that_is_repeated_gives_the_same_scores(rig: &Rig) {
    shop(rig, 1500).await;
    let (model, _) = rig.embed("model", 16).await;
    let query = filtered("price<300", Query { words: Some("w1 w2".into()), ..near(model, "w3", 16) });
    let scores = async || {
        let hits = rig.store.search(query.clone()).await.unwrap();
        hits.into_iter().map(|hit| (hit.chunk.url, hit.score)).collect::<Vec<_>>()
    };
    let first = scores().await;
    assert_eq!(first.len(), 10);
    for _ in 0..20 {
        assert_eq!(scores().await, first);
    }
}

async fn withheld_text_is_hidden_and_its_copy_takes_over(rig: &Rig) {
    rig.put("/a", sections(&[1]), 1).await;
    rig.put("/a/copy", sections(&[1]), 9).await;
    let query = words(&prose(1, 1));
    let strict = Query { cutoffs: Cutoffs([(SOURCE.into(), Time(5))].into()), ..query.clone() };
    rig.store.withhold(SOURCE, Some(Time(5)), Time(10)).await.unwrap();
    assert_eq!(rig.found(strict.clone()).await, ["/a/copy"]);
    assert_eq!(rig.found(Query { as_of: Some(Time(2)), ..strict }).await, ["/a"]);
    rig.store.withhold(SOURCE, None, Time(11)).await.unwrap();
    assert_eq!((rig.found(query).await, rig.served().await.len()), (vec!["/a".into()], 1));
}

#[tokio::test]
async fn both_stores_give_a_query_the_same_scores() {
    let (Some(postgres), sqlite) = (Rig::postgres().await, Rig::sqlite().await) else { return };
    shop(&postgres, 200).await;
    shop(&sqlite, 200).await;
    for query in ["w1", "w2 w3 item9", "page w4"].map(words) {
        let (ours, theirs) = (sqlite.store.search(query.clone()).await, postgres.store.search(query).await);
        let (ours, theirs) = (ours.unwrap(), theirs.unwrap());
        assert_eq!((ours.len(), theirs.len()), (10, 10));
        assert!(ours.iter().zip(theirs).all(|(a, b)| a.chunk == b.chunk && (a.score - b.score).abs() < 1e-4));
    }
}
