//! Leases and a host's turns, between handles that share nothing but the store.

use std::time::Duration;

use futures_util::future::join_all;
use unstale_core::Time;
use unstale_core::politeness::{Answer, Sign};
use unstale_store::{Error, RequestSlot, Spacing, Store};

use crate::rig::*;

async fn is_free(store: &Store, now: i64) -> bool {
    store.lease("work", Time(now + 10), Time(now)).await.unwrap().is_some()
}

/// A server may take a moment to hear that a lease was dropped.
async fn comes_free(store: &Store, now: i64) -> bool {
    for _ in 0..300 {
        if is_free(store, now).await {
            return true;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    false
}

on_each_store!(
    a_lease_is_held_while_it_is_renewed_and_free_once_dropped,
    a_frozen_owner_that_wakes_frees_nothing_of_its_heirs,
    of_many_who_ask_at_once_one_gets_the_lease,
    no_two_processes_get_the_same_turn_at_a_host,
    a_pause_and_a_distrust_reach_every_process,
    one_workers_refusal_slows_all_that_adapt_and_a_longer_gap_still_holds,
);

async fn a_lease_is_held_while_it_is_renewed_and_free_once_dropped(rig: &Rig) {
    let other = rig.place.open().await.unwrap();
    let lease = rig.store.lease("work", Time(10), Time(0)).await.unwrap().unwrap();
    assert!(!is_free(&other, 5).await && !is_free(&rig.store, 5).await);
    assert!(other.lease("other work", Time(10), Time(0)).await.unwrap().is_some());
    rig.store.renew(&lease.fence, Time(30)).await.unwrap();
    assert!(!is_free(&other, 20).await);
    drop(lease);
    assert!(comes_free(&other, 20).await);
}

async fn a_frozen_owner_that_wakes_frees_nothing_of_its_heirs(rig: &Rig) {
    let (second, third) = (rig.place.open().await.unwrap(), rig.place.open().await.unwrap());
    let frozen = rig.store.lease("work", Time(10), Time(0)).await.unwrap().unwrap();
    let heir = second.lease("work", Time(99), Time(20)).await.unwrap().unwrap();
    assert!(matches!(rig.store.renew(&frozen.fence, Time(99)).await, Err(Error::LostLease(_))));
    drop(frozen);
    assert!(!is_free(&third, 21).await);
    drop(heir);
    assert!(comes_free(&third, 22).await);
}

async fn of_many_who_ask_at_once_one_gets_the_lease(rig: &Rig) {
    let stores = join_all((0..4).map(async |_| rig.place.open().await.unwrap())).await;
    let mut frozen = Vec::new();
    for round in 0..5 {
        let asked = stores.iter().map(|store| store.lease("work", Time(round * 10 + 5), Time(round * 10)));
        frozen.extend(join_all(asked).await.into_iter().filter_map(Result::unwrap));
        assert_eq!(frozen.len() as i64, round + 1);
    }
}

async fn no_two_processes_get_the_same_turn_at_a_host(rig: &Rig) {
    let gap = Duration::from_secs(1000);
    let caller = async |_| {
        let store = rig.place.open().await.unwrap();
        join_all((0..8).map(|_| store.take_turn("a.example", Spacing { gap, answers: None }, Time(0), Time(0)))).await
    };
    let turns = join_all((0..3).map(caller)).await.into_iter().flatten();
    let mut turns: Vec<_> =
        turns.map(|turn| if let Ok(RequestSlot::Reserved { at, .. }) = turn { at } else { panic!() }).collect();
    turns.sort();
    assert!(turns.windows(2).all(|pair| pair[1].since(pair[0]) == gap), "{turns:?}");
}

async fn one_workers_refusal_slows_all_that_adapt_and_a_longer_gap_still_holds(rig: &Rig) {
    let other = rig.place.open().await.unwrap();
    let gap_ms = async |least, answers| {
        let spacing = Spacing { gap: Duration::from_millis(least), answers };
        match other.take_turn("a.example", spacing, Time(0), Time(900)).await.unwrap() {
            RequestSlot::Reserved { gap, .. } => gap.as_millis(),
            paused => panic!("{paused:?}"),
        }
    };
    assert_eq!(gap_ms(0, Some(Vec::new())).await, 250);
    let refusal = Answer { sent: Time(100), sign: Sign::TooManyRequests };
    rig.store.pause_host("a.example", Time(500), vec![refusal], Time(200)).await.unwrap();
    assert_eq!(gap_ms(0, Some(Vec::new())).await, 500);
    assert_eq!(gap_ms(2000, Some(Vec::new())).await, 2000);
    assert_eq!(gap_ms(10, None).await, 10);
}

async fn a_pause_and_a_distrust_reach_every_process(rig: &Rig) {
    let other = rig.place.open().await.unwrap();
    rig.store.pause_host("a.example", Time(500), Vec::new(), Time(100)).await.unwrap();
    rig.store.distrust("a.example").await.unwrap();
    let turn =
        async |host, heed_from| other.take_turn(host, Spacing::default(), Time(heed_from), Time(200)).await.unwrap();
    assert_eq!(turn("a.example", 0).await, RequestSlot::Paused(Time(500)));
    assert!(matches!(
        [turn("a.example", 150).await, turn("b.example", 0).await],
        [RequestSlot::Reserved { .. }, RequestSlot::Reserved { .. }]
    ));
    assert!(other.is_distrusted("a.example").await.unwrap() && !other.is_distrusted("b.example").await.unwrap());
}
