//! Checks that were promised to a hook or a client.

use crate::rig::*;

on_each_store!(a_request_is_forgotten_only_by_a_worker_that_read_it,);

async fn a_request_is_forgotten_only_by_a_worker_that_read_it(rig: &Rig) {
    let ask = async || rig.store.request(SOURCE, Some(vec!["/a".into()])).await.unwrap();
    let waiting = async || rig.store.requests(SOURCE, 10).await.unwrap();
    for another_worker_was_faster in [false, true] {
        ask().await;
        let read = waiting().await;
        if another_worker_was_faster {
            rig.store.fulfil(SOURCE, read.clone()).await.unwrap();
        }
        ask().await;
        rig.store.fulfil(SOURCE, read).await.unwrap();
        assert_eq!(waiting().await.len(), 1);
        rig.store.fulfil(SOURCE, waiting().await).await.unwrap();
        assert!(waiting().await.is_empty());
    }
}
