use futures_util::future::join_all;
use unstale_core::guard::Suspicion;
use unstale_core::page::{Page, State};
use unstale_core::plan::{self, Outcome, Staged, Write};
use unstale_core::{Document, PageId, Time};
use unstale_store::{Batch, Error, Listing, PageQuery};

use crate::rig::*;

on_each_store!(
    a_page_reads_back_as_it_was_written,
    a_commit_that_fails_halfway_leaves_nothing,
    a_write_planned_from_an_old_revision_is_refused_alone,
    a_commit_under_a_lost_lease_is_refused_whole,
    rival_writers_log_each_page_once_and_leave_no_gap,
    a_reader_sees_one_snapshot_and_holds_up_no_writer,
    what_is_staged_is_kept_until_a_write_settles_it,
    the_ledger_is_read_in_stretches_by_source_state_and_url,
    a_dropped_source_takes_its_own_notes_and_listings,
);

async fn a_page_reads_back_as_it_was_written(rig: &Rig) {
    let mut document = Document::text("Prix 'été' ?1", "日本語 and `code` \\ \"quoted\"");
    document.fields.insert("price".into(), 49.5.into());
    (document.language, document.category) = (Some("fr".into()), Some("Audio".into()));
    let write = first("/a", document.clone());
    let expected = write.page.clone();
    assert_eq!(rig.commit([write], 1).await.added, 1);
    let page = rig.page("/a").await;
    assert_eq!(page, Page { id: page.id, revision: 1, ..expected });
    assert_eq!(rig.store.document(page.id, None).await.unwrap(), Some(document.clone()));
    assert_eq!(rig.store.raw(page.id, None).await.unwrap().unwrap().bytes, document.markdown().as_bytes());
    assert_eq!(rig.store.links(vec![page.id, PageId(999)]).await.unwrap(), ["/a", ""]);
    assert_eq!(rig.store.chunks_of(page.id).await.unwrap(), rig.served().await);
    assert_eq!(rig.texts().await, [document.markdown()]);
    assert_eq!(rig.store.pages_named("/a").await.unwrap(), [page]);
    assert_eq!(rig.store.pages_named("/a\0").await.unwrap(), []);
}

async fn a_commit_that_fails_halfway_leaves_nothing(rig: &Rig) {
    rig.say("/a", "old text", 1).await;
    // The second change of the batch cannot be logged.
    rig.tamper("INSERT INTO changes (seq, at, kind, page, fields) VALUES (3, 0, 'added', 0, '{}')").await;
    let change = rig.planned("/a", fetched(Document::text("Page", "new text")), 2).await;
    let mut batch = Batch::of([change, first("/b", Document::text("Page", "other"))]).unwrap();
    batch.notes.push(("position".into(), Some("7".into())));
    assert!(rig.store.commit(batch, Time(2)).await.is_err());
    assert_eq!(rig.texts().await, ["old text"]);
    assert_eq!((rig.page("/a").await.revision, rig.page("/b").await.id), (1, PageId::NONE));
    assert_eq!((rig.store.note("position").await.unwrap(), rig.store.last_seq().await.unwrap()), (None, 1));
    assert!(rig.found(words("new other")).await.is_empty());
    rig.assert_whole().await;
}

async fn a_write_planned_from_an_old_revision_is_refused_alone(rig: &Rig) {
    let late_addition = first("/a", Document::text("Page", "late"));
    rig.say("/a", "one", 1).await;
    let late_change = rig.planned("/a", fetched(Document::text("Page", "late")), 2).await;
    rig.say("/a", "two", 3).await;
    let done = rig.commit([late_addition, late_change, first("/b", Document::text("Page", "three"))], 4).await;
    assert_eq!((done.refused, done.added, done.changed), (vec!["/a".into(), "/a".into()], 1, 0));
    assert_eq!(rig.texts().await, ["two", "three"]);
    assert_eq!(rig.log().await.len(), 3);
}

async fn a_commit_under_a_lost_lease_is_refused_whole(rig: &Rig) {
    let frozen = rig.store.lease("sync", Time(10), Time(0)).await.unwrap().unwrap();
    let heir = rig.place.open().await.unwrap().lease("sync", Time(30), Time(20)).await.unwrap().unwrap();
    let batch = |fence| Batch { fence: Some(fence), ..Batch::of([first("/a", sections(&[1]))]).unwrap() };
    assert!(matches!(rig.store.commit(batch(frozen.fence), Time(21)).await, Err(Error::LostLease(_))));
    assert!(rig.served().await.is_empty());
    assert_eq!(rig.store.commit(batch(heir.fence), Time(22)).await.unwrap().added, 1);
}

async fn rival_writers_log_each_page_once_and_leave_no_gap(rig: &Rig) {
    let rival = async |_| {
        let store = rig.place.open().await.unwrap();
        for page in 0..15 {
            let batch = Batch::of([first(&format!("/{page}"), sections(&[page, 99]))]).unwrap();
            store.commit(batch, Time(1)).await.unwrap();
        }
    };
    join_all((0..4).map(rival)).await;
    let log: Vec<_> = rig.log().await.into_iter().map(|change| (change.seq, change.url)).collect();
    assert_eq!(log, (0..15).map(|page| (page + 1, format!("/{page}"))).collect::<Vec<_>>());
    assert_eq!(rig.rows("passages").await, 16);
    rig.assert_whole().await;
}

async fn a_reader_sees_one_snapshot_and_holds_up_no_writer(rig: &Rig) {
    let pages = |text: &'static str| (0..1200).map(move |n| (format!("/{n:04}"), format!("{text} {n}")));
    rig.commit(pages("old").map(|(url, text)| first(&url, Document::text("Page", text))), 1).await;
    let mut stretches = rig.store.chunks(Default::default());
    let mut seen = stretches.recv().await.unwrap().unwrap();
    rig.say("/1199", "new", 2).await;
    while let Some(stretch) = stretches.recv().await {
        seen.extend(stretch.unwrap());
    }
    assert!(seen.into_iter().map(|chunk| (chunk.url, chunk.text)).eq(pages("old")));
}

async fn what_is_staged_is_kept_until_a_write_settles_it(rig: &Rig) {
    rig.put("/a", sections(&[1]), 1).await;
    rig.put("/b", sections(&[2]), 1).await;
    let rewrite = plan::plan(rig.page("/a").await, Some(&sections(&[1])), fetched(sections(&[3])), Time(2));
    rig.commit([rewrite, plan::plan(rig.page("/b").await, None, Outcome::missing("404"), Time(2))], 2).await;
    // Making a page's text again says nothing of whether the page is gone.
    rig.commit([plan::reprocess(rig.page("/b").await, sections(&[4]), 2)], 2).await;
    let suspects = rig.store.suspects(SOURCE).await.unwrap();
    assert!(matches!([&suspects[0].suspicion, &suspects[1].suspicion], [Suspicion::Rewritten(_), Suspicion::Gone(_)]));
    assert_eq!(rig.served().await.len(), 2);

    let mut staged = rig.store.staged(suspects.iter().map(|suspect| suspect.page).collect()).await.unwrap();
    let (page, removal, _) = staged.pop().unwrap();
    assert!(matches!(removal, Staged::Removal(_)));
    rig.commit([plan::hold(page, removal, "too many went")], 3).await;
    let (page, rewrite, old) = staged.pop().unwrap();
    let id = page.id;
    rig.commit([plan::release(page, old.as_ref(), rewrite)], 3).await;
    assert_eq!(rig.store.raw(id, None).await.unwrap().unwrap().bytes, sections(&[3]).markdown().as_bytes());
    let left = rig.store.suspects(SOURCE).await.unwrap();
    assert_eq!(left.iter().map(|one| (one.url.as_str(), one.unconfirmed)).collect::<Vec<_>>(), [("/b", false)]);
}

async fn the_ledger_is_read_in_stretches_by_source_state_and_url(rig: &Rig) {
    for (seed, url) in ["/b", "/B", "/a/1", "/a-1"].into_iter().enumerate() {
        rig.put(url, sections(&[seed as u64]), 1).await;
    }
    rig.put("/b/copy", sections(&[0]), 1).await;
    rig.remove("/B", 2).await;
    rig.commit([Write::ledger(Page::new("undeclared", "/x"))], 2).await;
    let urls = |pages: Vec<Page>| pages.into_iter().map(|page| page.url).collect::<Vec<_>>();
    let all = PageQuery { limit: 9, ..PageQuery::default() };
    for (query, expected) in [
        (all.clone(), &["/b", "/B", "/a/1", "/a-1", "/b/copy"][..]),
        (PageQuery { after: rig.page("/B").await.id.0, limit: 1, ..all.clone() }, &["/a/1"]),
        (PageQuery { state: Some(State::Duplicate), ..all.clone() }, &["/b/copy"]),
        (PageQuery { state: Some(State::Removed), source: Some(SOURCE.into()), ..all.clone() }, &["/B"]),
        (PageQuery { source: Some("other".into()), ..all }, &[]),
    ] {
        assert_eq!(urls(rig.store.pages(query).await.unwrap()), expected);
    }
    assert_eq!(urls(rig.store.pages_of(SOURCE, "", 4).await.unwrap()), ["/B", "/a-1", "/a/1", "/b"]);
    assert_eq!(rig.store.sample(SOURCE, "/a/", 5).await.unwrap(), ["/a/1"]);
    assert_eq!(rig.store.known(SOURCE).await.unwrap().iter().filter(|known| known.state.is_live()).count(), 4);
    assert_eq!(rig.store.made_otherwise(SOURCE, 7).await.unwrap().len(), 4);
    let tally = rig.store.tally(SOURCE).await.unwrap();
    assert_eq!((tally.live, tally.duplicates), (4, 1));
}

async fn a_dropped_source_takes_its_own_notes_and_listings(rig: &Rig) {
    let listing = Listing { fetched: Time(1), etag: None, last_modified: None, content_type: None, bytes: vec![7] };
    for source in [SOURCE, "docs2"] {
        rig.store.set_note(&format!("source/{source}/at"), Some("1".into())).await.unwrap();
        rig.store.keep_listing(source, "/feed", Some(listing.clone())).await.unwrap();
    }
    rig.store.undeclare(SOURCE).await.unwrap();
    assert!(rig.store.sources().await.unwrap().is_empty() && rig.store.listings(SOURCE).await.unwrap().is_empty());
    assert_eq!(rig.store.note("source/docs/at").await.unwrap(), None);
    assert_eq!(rig.store.note("source/docs2/at").await.unwrap().as_deref(), Some("1"));
    assert_eq!(rig.store.listing("docs2", "/feed").await.unwrap().unwrap().bytes, [7]);
}
