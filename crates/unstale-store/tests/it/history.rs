use unstale_core::page::ChangeKind::{Added, Changed, Removed};
use unstale_core::{Document, Time, plan};
use unstale_store::{ChangeQuery, Query};

use crate::rig::*;

fn priced(price: u32) -> Document {
    let mut document = Document::text("Plans", format!("The team plan costs {price} dollars a month for each seat"));
    document.fields.insert("price".into(), price.into());
    document
}

on_each_store!(
    the_past_is_read_and_searched_as_it_stood,
    the_log_has_each_change_with_its_diff,
    a_new_recipe_keeps_the_body_and_logs_nothing,
);

async fn the_past_is_read_and_searched_as_it_stood(rig: &Rig) {
    rig.put("/a", priced(49), 10).await;
    rig.put("/a", priced(75), 20).await;
    rig.remove("/a", 30).await;
    rig.put("/a", priced(49), 40).await;
    let id = rig.page("/a").await.id;
    for (time, price) in [(9, None), (10, Some(49)), (19, Some(49)), (20, Some(75)), (30, None), (45, Some(49))] {
        let as_of = Some(Time(time));
        assert_eq!(rig.store.document(id, as_of).await.unwrap(), price.map(priced), "at {time}");
        let raw = rig.store.raw(id, as_of).await.unwrap().map(|raw| raw.bytes);
        assert_eq!(raw, price.map(|price| priced(price).markdown().into_bytes()));
        let hits = rig.store.search(Query { as_of, ..words("plan") }).await.unwrap();
        let hits: Vec<_> = hits.into_iter().map(|hit| (hit.chunk.text, hit.chunk.fields)).collect();
        assert_eq!(hits, Vec::from_iter(price.map(priced).map(|then| (then.markdown(), then.fields))));
    }
    assert!(rig.found(words("75")).await.is_empty());
}

async fn the_log_has_each_change_with_its_diff(rig: &Rig) {
    rig.put("/a", priced(49), 10).await;
    rig.put("/a", priced(49), 15).await;
    rig.put("/a", priced(75), 20).await;
    rig.say("/b", "other", 25).await;
    rig.remove("/a", 30).await;
    let log = rig.log().await;
    assert_eq!(log.iter().map(|change| change.kind).collect::<Vec<_>>(), [Added, Changed, Added, Removed]);
    assert!(log[0].diff.contains("+The team plan costs 49") && log[3].diff.contains("-The team plan costs 75"));
    assert_eq!(log[1].fields["price"], serde_json::json!({"from": 49, "to": 75}));
    let all = ChangeQuery { limit: 9, ..ChangeQuery::default() };
    for (query, expected) in [
        (ChangeQuery { after: 1, limit: 2, ..all.clone() }, &[2, 3][..]),
        (ChangeQuery { since: Some(Time(25)), ..all.clone() }, &[3, 4]),
        (ChangeQuery { since: Some(Time(31)), ..all.clone() }, &[]),
        (ChangeQuery { url: Some("/a".into()), ..all.clone() }, &[1, 2, 4]),
        (ChangeQuery { url: Some("/a".into()), newest: true, limit: 2, ..all.clone() }, &[4, 2]),
        (ChangeQuery { source: Some("other".into()), ..all.clone() }, &[]),
    ] {
        let seqs: Vec<_> = rig.store.changes(query.clone()).await.unwrap().iter().map(|one| one.seq).collect();
        assert_eq!(seqs, expected, "{query:?}");
    }
    assert_eq!(rig.store.removed_since(SOURCE, Time(30)).await.unwrap(), 1);
    assert_eq!(rig.store.removed_since(SOURCE, Time(31)).await.unwrap(), 0);
}

async fn a_new_recipe_keeps_the_body_and_logs_nothing(rig: &Rig) {
    rig.put("/a", priced(49), 10).await;
    rig.commit([plan::reprocess(rig.page("/a").await, Document::text("Plans", "less"), 2)], 20).await;
    let raw = rig.store.raw(rig.page("/a").await.id, None).await.unwrap().unwrap();
    assert_eq!(raw.bytes, priced(49).markdown().as_bytes());
    assert_eq!((rig.texts().await, rig.log().await.len()), (vec!["less".into()], 1));
}
