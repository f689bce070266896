use unstale_core::{ModelId, Time};
use unstale_store::{Copied, Error, Query};

use crate::rig::*;

on_each_store!(a_copy_answers_as_its_original_and_goes_on_from_it,);

async fn a_copy_answers_as_its_original_and_goes_on_from_it(rig: &Rig) {
    let old = Rig::sqlite().await;
    for (url, seeds, at) in [("/a", [1, 2], 1), ("/a", [1, 3], 5), ("/a/copy", [1, 3], 6), ("/b", [4, 5], 7)] {
        old.put(url, sections(&seeds), at).await;
        old.embed("model", 8).await;
    }
    old.remove("/b", 8).await;
    old.say("/pending", "no vector yet", 9).await;
    let copied = old.store.copy_to(&rig.store).await.unwrap();
    assert_eq!(copied, Copied { pages: 4, versions: 5, changes: 6, vectors: 5 });
    assert_eq!((rig.served().await, rig.log().await), (old.served().await, old.log().await));
    for as_of in [None, Some(Time(2))] {
        let query = Query { words: Some(prose(2, 3)), as_of, ..near(ModelId(1), &prose(1, 9), 8) };
        let (ours, theirs) = (rig.store.search(query.clone()).await.unwrap(), old.store.search(query).await.unwrap());
        assert!(ours.len() == 2 && ours.iter().map(|hit| &hit.chunk).eq(theirs.iter().map(|hit| &hit.chunk)));
    }
    rig.put("/b", sections(&[4, 5]), 10).await;
    assert_eq!((rig.embed("model", 8).await.1, rig.store.last_seq().await.unwrap()), (1, 7));
    rig.assert_whole().await;
    assert!(matches!(old.store.copy_to(&rig.store).await, Err(Error::Occupied)));
    assert_eq!(rig.log().await.len(), 7);
}
