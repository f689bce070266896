use futures_util::future::join_all;
use unstale_core::chunk::chunks;
use unstale_core::time::DAY;
use unstale_core::{PassageId, Time};
use unstale_store::Error;

use crate::rig::*;

on_each_store!(
    a_text_is_paid_for_once,
    text_that_goes_before_its_turn_is_not_embedded,
    searches_keep_the_old_model_until_the_new_one_is_whole,
    a_vector_of_another_length_is_refused_with_its_batch,
    the_daily_cap_holds_over_processes,
);

async fn a_text_is_paid_for_once(rig: &Rig) {
    rig.embed("model", 8).await;
    for (url, seeds, new) in [("/a", [1, 2, 3], 3), ("/b", [1, 4, 4], 1), ("/a", [3, 2, 5], 1), ("/a", [1, 2, 3], 0)] {
        assert_eq!(rig.put(url, sections(&seeds), 1).await.queued, new, "{seeds:?}");
        assert_eq!(rig.embed("model", 8).await.1, new);
    }
    let hashes = chunks(SOURCE, "/c", &sections(&[5, 6])).iter().map(|chunk| chunk.hash).collect();
    assert_eq!(rig.store.paid_for("model".into(), hashes).await.unwrap(), [true, false]);
}

async fn text_that_goes_before_its_turn_is_not_embedded(rig: &Rig) {
    let (model, _) = rig.embed("model", 8).await;
    rig.say("/a", "first", 1).await;
    let overtaken = rig.store.pending(PassageId::NONE, 9).await.unwrap().remove(0);
    rig.say("/a", "second", 2).await;
    assert_eq!(rig.store.count_pending().await.unwrap(), 1);
    rig.store.prune(Time(3)).await.unwrap();
    rig.store.put_vectors(model, vec![(overtaken.passage, vector("first", 8))]).await.unwrap();
    assert_eq!(rig.rows("vectors").await, 0);
    assert!(rig.store.pending(PassageId::NONE, 9).await.unwrap()[0].text.ends_with("second"));
}

async fn searches_keep_the_old_model_until_the_new_one_is_whole(rig: &Rig) {
    rig.put("/a", sections(&[1, 2]), 1).await;
    let (old, _) = rig.embed("old", 8).await;
    let models = rig.store.set_target_model(Some("new".into())).await.unwrap();
    assert_eq!((models.active.unwrap().id, rig.store.count_pending().await.unwrap()), (old, 2));
    assert!(!rig.store.switch_model().await.unwrap());
    // More dimensions than pgvector can index.
    let (new, _) = rig.embed("new", 4096).await;
    assert_eq!(rig.found(near(old, "x", 8)).await.len(), 2);
    assert!(rig.store.switch_model().await.unwrap());
    let active = rig.store.models().await.unwrap().active.unwrap();
    assert_eq!((active.id, active.dimensions), (new, Some(4096)));
    assert_eq!(rig.found(near(new, "x", 4096)).await.len(), 2);
    assert_eq!(rig.embed("old", 8).await, (old, 0));
}

async fn a_vector_of_another_length_is_refused_with_its_batch(rig: &Rig) {
    rig.put("/a", sections(&[1, 2]), 1).await;
    let model = rig.store.set_target_model(Some("model".into())).await.unwrap().target.unwrap().id;
    let passages: Vec<_> = rig.store.pending(PassageId::NONE, 9).await.unwrap().iter().map(|one| one.passage).collect();
    for lengths in [[0, 0], [8, 9]] {
        let vectors = passages.iter().zip(lengths).map(|(passage, length)| (*passage, vec![0.5; length]));
        assert!(matches!(rig.store.put_vectors(model, vectors.collect()).await, Err(Error::OtherModel { .. })));
    }
    rig.store.put_vectors(model, vec![(passages[1], vec![0.6, 0.8])]).await.unwrap();
    assert_eq!(rig.store.vectors(model, passages).await.unwrap(), [None, Some(vec![0.6, 0.8])]);
}

async fn the_daily_cap_holds_over_processes(rig: &Rig) {
    let spender = async |_| {
        let store = rig.place.open().await.unwrap();
        let granted = join_all((0..10).map(|_| store.spend(10, Some(155), Time(0)))).await;
        granted.into_iter().filter(|granted| *granted.as_ref().unwrap()).count()
    };
    assert_eq!(join_all((0..3).map(spender)).await.into_iter().sum::<usize>(), 15);
    assert!(rig.store.spend(-5, None, Time(0)).await.unwrap());
    assert!(rig.store.spend(10, Some(155), Time(0)).await.unwrap());
    assert!(rig.store.spend(155, Some(155), Time(0) + DAY).await.unwrap());
}
