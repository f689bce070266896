use futures_util::future::join_all;
use unstale_core::Time;
use unstale_store::{Error, Store};

use crate::rig::*;

on_each_store!(a_newer_format_is_refused_untouched,);

async fn a_newer_format_is_refused_untouched(rig: &Rig) {
    rig.say("/a", "text", 1).await;
    rig.tamper("UPDATE counters SET value = 99 WHERE name = 'format'").await;
    assert!(matches!(rig.place.open().await, Err(Error::Newer { found: 99, .. })));
    assert_eq!(rig.place.number("SELECT value FROM counters WHERE name = 'format'").await, 99);
    assert_eq!(rig.texts().await, ["text"]);
}

#[tokio::test]
async fn many_who_open_a_new_store_at_once_share_one() {
    for place in [Place::folder()].into_iter().chain(Place::database().await) {
        let opener = async |n: u8| place.open().await.unwrap().declare(&n.to_string(), None, Time(0)).await.unwrap();
        join_all((0..6).map(opener)).await;
        assert_eq!(place.open().await.unwrap().sources().await.unwrap().len(), 6);
    }
}

#[tokio::test]
async fn a_file_that_is_no_store_is_named_as_damaged_and_left() {
    let folder = tempfile::tempdir().unwrap();
    let (file, text) = (folder.path().join("store.sqlite"), "not a database ".repeat(99));
    std::fs::write(&file, &text).unwrap();
    assert!(matches!(Store::open(folder.path()).await, Err(Error::Corrupt(_))));
    assert_eq!(std::fs::read_to_string(file).unwrap(), text);
}

#[tokio::test]
async fn a_database_keeps_its_own_tables_and_a_missing_one_is_named() {
    let Some(place) = Place::database().await else { return };
    place.tamper("", "CREATE TABLE public.pages (mine INTEGER); CREATE TABLE public.counters (mine INTEGER)").await;
    place
        .open()
        .await
        .unwrap()
        .commit(unstale_store::Batch::of([first("/a", sections(&[1]))]).unwrap(), Time(1))
        .await
        .unwrap();
    assert_eq!(place.number("SELECT count(*) FROM public.pages").await, 0);
    let error = Store::connect(&format!("{}_absent&password=hunter2", place.url())).await.err().unwrap().to_string();
    assert!(error.contains("does not exist") && !error.contains("hunter2"), "{error}");
}
