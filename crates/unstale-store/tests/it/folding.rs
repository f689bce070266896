//! Random writes, checked against a model that looks only at what each page says now.

use std::collections::{BTreeMap, BTreeSet};

use unstale_core::chunk::chunks;
use unstale_core::minhash::Signature;
use unstale_core::{Document, Time};

use crate::rig::*;

/// Each page's document, and when it was last confirmed.
type Site = BTreeMap<String, (Document, i64)>;

/// One of a few texts, with small edits, so that pages are equal, near, or near only by way of a third.
fn variant(random: &mut fastrand::Rng) -> Document {
    let family = 10 * random.u64(0..2);
    let mut document = sections(&[family, family + 1, family + 2]);
    for edit in 0..random.u64(0..3) {
        document.sections[0].markdown += &format!(" {}", prose(500 + edit + 2 * random.u64(0..2), 45));
    }
    if random.u8(..6) == 0 {
        document.fields.insert("price".into(), 5.into());
    }
    document
}

fn original<'a>(site: &'a Site, url: &str, cutoff: i64) -> Option<&'a String> {
    let rank = |url: &str| (site[url].1 < cutoff, url.len(), url.to_owned());
    let print = |url: &str| Signature::of(&site[url].0.markdown());
    let ours = print(url);
    let before = site.keys().filter(|other| rank(other) < rank(url) && site[*other].1 >= cutoff);
    let alike = before.filter(|other| site[*other].0.fields == site[url].0.fields).filter(|other| {
        let theirs = print(other);
        theirs.is_near(&ours) && theirs.bands().iter().any(|band| ours.bands().contains(band))
    });
    alike.min_by_key(|other| rank(other))
}

/// Returns how many pages are folded.
async fn assert_as_modelled(rig: &Rig, site: &Site, cutoff: i64, step: i64) -> usize {
    let texts = |url: &str| chunks(SOURCE, url, &site[url].0).into_iter().map(|chunk| (chunk.heading, chunk.text));
    let (mut expected, mut folded) = (Vec::new(), 0);
    for url in site.keys() {
        let original = original(site, url, cutoff);
        assert_eq!(rig.page(url).await.duplicate_of.as_ref(), original, "{url} at step {step}");
        let theirs: BTreeSet<_> = original.into_iter().flat_map(|original| texts(original)).collect();
        expected.extend(texts(url).filter(|text| !theirs.contains(text)).map(|(_, text)| (url.clone(), text)));
        folded += usize::from(original.is_some());
    }
    let served: Vec<_> = rig.served().await.into_iter().map(|chunk| (chunk.url, chunk.text)).collect();
    assert!(served == expected, "other chunks are served at step {step}");
    folded
}

on_each_store!(
    what_is_served_depends_only_on_what_pages_say_now,
    a_crowd_of_copies_follows_the_shortest_url,
    pages_of_two_sources_do_not_fold,
);

async fn what_is_served_depends_only_on_what_pages_say_now(rig: &Rig) {
    let seed = std::env::var("UNSTALE_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (mut random, mut site, mut cutoff, mut folded) = (fastrand::Rng::with_seed(seed), Site::new(), 0, 0);
    rig.embed("model", 8).await;
    for step in 1..=120 {
        let url = random.choice(["/z", "/a", "/ab", "/b/", "/abc", "/Abc", "/a/b/c", "/longest"]).unwrap();
        match random.u8(..12) {
            0 | 1 => {
                rig.remove(url, step).await;
                site.remove(url);
            }
            2 => cutoff = step - random.i64(0..30),
            3 => rig.store.prune(Time(step - 5)).await.unwrap(),
            4 => drop(rig.embed("model", 8).await),
            _ => {
                let document = variant(&mut random);
                rig.put(url, document.clone(), step).await;
                site.insert(url.into(), (document, step));
            }
        }
        rig.store.withhold(SOURCE, Some(Time(cutoff)), Time(step)).await.unwrap();
        folded += assert_as_modelled(rig, &site, cutoff, step).await;
        rig.assert_whole().await;
    }
    assert!(folded > 40, "only {folded} folds were tried");
}

async fn a_crowd_of_copies_follows_the_shortest_url(rig: &Rig) {
    let document = Document::text("Page", prose(1, 30));
    rig.commit((10..55).rev().map(|n| first(&format!("/copy/{n}"), document.clone())), 1).await;
    rig.put("/a", document, 2).await;
    for original in ["/a", "/copy/10", "/copy/11"] {
        assert_eq!(rig.served().await.iter().map(|chunk| &chunk.url).collect::<Vec<_>>(), [original]);
        assert_eq!(rig.page("/copy/54").await.duplicate_of.as_deref(), Some(original));
        rig.remove(original, 3).await;
    }
}

async fn pages_of_two_sources_do_not_fold(rig: &Rig) {
    rig.store.declare("wiki", Some("notes"), Time(0)).await.unwrap();
    let page = unstale_core::page::Page::new("wiki", "/a");
    let other = unstale_core::plan::plan(page, None, fetched(sections(&[1])), Time(1));
    rig.commit([first("/a", sections(&[1])), other], 1).await;
    let served: Vec<_> = rig.served().await.into_iter().map(|chunk| (chunk.source, chunk.category)).collect();
    assert_eq!(served, [(SOURCE.into(), None), ("wiki".into(), Some("notes".into()))]);
    assert_eq!(rig.found(words(&prose(1, 1))).await.len(), 1);
}
