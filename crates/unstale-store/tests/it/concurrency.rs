//! Commits that run at once, from handles that share nothing but the store.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::join_all;
use unstale_core::page::Page;
use unstale_core::plan::{self, Outcome, Write};
use unstale_core::{ModelId, PassageId, Time};
use unstale_store::{Batch, ChangeQuery, Error, PageSelection, Store};

use crate::rig::*;

const SOURCES: [&str; 2] = [SOURCE, "mirror"];

on_each_store!(
    writers_of_the_same_pages_and_passages_leave_a_whole_store_and_no_cursor_misses_anything,
    a_helpers_commit_is_refused_once_the_outer_lease_has_a_new_owner,
);

/// Writes and removes a few pages at a time. They have few sections among them, so they share passages and are often
/// duplicates.
async fn write_at_random(store: &Store, seed: u64) {
    let mut dice = fastrand::Rng::with_seed(seed);
    for time in 1..=12 {
        let source = SOURCES[dice.usize(..SOURCES.len())];
        let urls = dice.choose_multiple(0..12, 2).into_iter().map(|number| format!("/{number}")).collect();
        let mut writes = Vec::new();
        for page in store.pages_at(source, urls).await.unwrap() {
            let old = store.document(page.id, None).await.unwrap();
            let seeds = [0, 10 + dice.u64(..3)];
            let outcome = if dice.u8(..5) == 0 { Outcome::missing("HTTP 404") } else { fetched(sections(&seeds)) };
            let mut write = plan::plan(page, old.as_ref(), outcome, Time(time));
            writes.push(match write.staged.take() {
                Some(staged) => plan::release(write.page, old.as_ref(), staged),
                None => write,
            });
        }
        store.commit(Batch::of(writes).unwrap(), Time(time)).await.unwrap();
    }
}

/// Follows each cursor as a webhook, a sink and the embedder do.
#[derive(Default)]
struct Follower {
    seqs: Vec<i64>,
    touched: i64,
    /// The chunks of each page, as a sink would hold them.
    rows: BTreeMap<i64, BTreeSet<String>>,
    embedded: Vec<PassageId>,
}

impl Follower {
    async fn catch_up(&mut self, store: &Store, model: ModelId) {
        let query =
            ChangeQuery { after: self.seqs.last().copied().unwrap_or(0), limit: 1000, ..ChangeQuery::default() };
        self.seqs.extend(store.changes(query).await.unwrap().iter().map(|change| change.seq));
        for update in store.page_updates("sink", None, PageSelection::Touched, self.touched).await.unwrap() {
            self.touched = update.position;
            self.rows.insert(update.page.id.0, update.chunks.into_iter().map(|it| it.chunk.text).collect());
        }
        let pending = store.pending(PassageId::NONE, 1000).await.unwrap();
        self.embedded.extend(pending.iter().map(|it| it.passage));
        store.put_vectors(model, pending.iter().map(|it| (it.passage, vector(&it.text, 4))).collect()).await.unwrap();
    }
}

async fn writers_of_the_same_pages_and_passages_leave_a_whole_store_and_no_cursor_misses_anything(rig: &Rig) {
    rig.store.declare(SOURCES[1], None, Time(0)).await.unwrap();
    let (model, _) = rig.embed("model", 4).await;
    let has_ended = AtomicBool::new(false);
    let mut follower = Follower::default();
    let write = async {
        join_all((0..4).map(async |seed| write_at_random(&rig.place.open().await.unwrap(), seed).await)).await;
        has_ended.store(true, Relaxed);
    };
    let follow = async {
        while !has_ended.load(Relaxed) {
            follower.catch_up(&rig.store, model).await;
        }
        follower.catch_up(&rig.store, model).await;
    };
    tokio::join!(write, follow);

    rig.assert_whole().await;
    assert!(follower.seqs.len() > 30);
    assert_eq!(follower.seqs, (1..=rig.rows("changes").await).collect::<Vec<_>>());
    assert_eq!(follower.embedded.len(), BTreeSet::from_iter(&follower.embedded).len(), "a text was paid for twice");
    let mut latecomer = Follower::default();
    latecomer.catch_up(&rig.store, model).await;
    assert!(latecomer.rows.iter().all(|(page, rows)| follower.rows.get(page) == Some(rows)));
    for source in SOURCES {
        let mut pages = rig.store.pages_of(source, "", 100).await.unwrap();
        pages.retain(Page::is_live);
        let texts: BTreeSet<_> = pages.iter().map(|page| page.hash.map(|hash| hash.0)).collect();
        assert_eq!(pages.iter().filter(|page| page.duplicate_of.is_none()).count(), texts.len(), "{source}");
    }
}

async fn a_helpers_commit_is_refused_once_the_outer_lease_has_a_new_owner(rig: &Rig) {
    let outer = rig.store.lease("source", Time(10), Time(0)).await.unwrap().unwrap();
    let inner = rig.store.lease("helper", Time(99), Time(0)).await.unwrap().unwrap();
    let fence = inner.fence.clone().within(outer.fence.clone());
    let commit = async |url| {
        let batch = Batch { fence: Some(fence.clone()), ..Batch::of([first(url, sections(&[1]))]).unwrap() };
        rig.store.commit(batch, Time(1)).await
    };
    assert_eq!(commit("/a").await.unwrap().added, 1);
    let _heir = rig.place.open().await.unwrap().lease("source", Time(99), Time(20)).await.unwrap().unwrap();
    assert!(matches!(commit("/b").await, Err(Error::LostLease(_))));
}

#[tokio::test]
async fn a_commit_that_is_held_up_delays_no_other_and_is_logged_after_them() {
    let Some(rig) = Rig::postgres().await else { return };
    rig.put("/held", sections(&[1]), 1).await;
    let blocker = unstale_postgres::connect(&rig.place.url()).await.unwrap();
    blocker.batch_execute("BEGIN; SELECT 1 FROM unstale.pages FOR UPDATE").await.unwrap();
    let writes: [Write; 2] =
        [first("/early", sections(&[2])), rig.planned("/held", fetched(sections(&[1, 3])), 2).await];
    let other = rig.place.open().await.unwrap();
    let held_up = tokio::spawn(async move { other.commit(Batch::of(writes).unwrap(), Time(2)).await });
    let waiting =
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    while rig.place.number(waiting).await == 0 {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }

    rig.put("/late", sections(&[4]), 3).await;
    let touched = rig.store.last_touched().await.unwrap();
    blocker.batch_execute("COMMIT").await.unwrap();
    held_up.await.unwrap().unwrap();
    let logged: Vec<_> = rig.log().await.into_iter().map(|change| (change.seq, change.url)).collect();
    assert_eq!(
        logged,
        [(1, "/held"), (2, "/late"), (3, "/early"), (4, "/held")].map(|(seq, url)| (seq, url.to_owned()))
    );
    assert_eq!(rig.store.page_updates("sink", None, PageSelection::Touched, touched).await.unwrap().len(), 2);
    rig.assert_whole().await;
}
