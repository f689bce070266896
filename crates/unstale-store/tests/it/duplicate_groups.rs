//! Large groups of near-duplicates, whose original goes or changes.

use unstale_core::Document;
use unstale_core::plan::Outcome;

use crate::rig::*;

on_each_store!(a_commit_moves_each_duplicate_once_however_many_originals_go,);

const PAGES: u64 = 120;
/// Of each group. It is more than the store reads of one band.
const GOING: u64 = 40;

fn url(group: u64, number: u64) -> String {
    format!("/{group}/{number:03}")
}

fn branch(group: u64, number: u64) -> Document {
    let mut document = sections(&[group]);
    document.sections[0].markdown += &format!("\n\nBranch {number}.");
    document
}

/// Makes the database count each write of a page's original.
async fn count_moves(rig: &Rig) {
    let sqlite = "CREATE TABLE moves (page INTEGER); CREATE TRIGGER moved AFTER UPDATE OF original ON pages
        BEGIN INSERT INTO moves VALUES (new.id); END";
    let postgres = "CREATE TABLE moves (page BIGINT);
        CREATE FUNCTION moved() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN INSERT INTO unstale.moves VALUES (new.id); RETURN NULL; END';
        CREATE TRIGGER moved AFTER UPDATE OF original ON pages FOR EACH ROW EXECUTE FUNCTION moved()";
    rig.place.tamper(sqlite, postgres).await;
}

async fn a_commit_moves_each_duplicate_once_however_many_originals_go(rig: &Rig) {
    let pages = (0..PAGES).rev().flat_map(|number| [0, 1].map(|group| (group, number)));
    rig.commit(pages.map(|(group, number)| first(&url(group, number), branch(group, number))), 1).await;
    count_moves(rig).await;
    let mut writes = Vec::new();
    for number in 0..GOING {
        writes.push(rig.planned(&url(0, number), Outcome::missing("HTTP 404"), 2).await);
        writes.push(rig.planned(&url(1, number), fetched(branch(2, number)), 2).await);
    }
    rig.commit(writes, 2).await;
    assert!(rig.rows("moves").await <= 2 * PAGES as i64);
    for (group, numbers) in [(0, GOING..PAGES), (1, GOING..PAGES), (1, 0..GOING)] {
        for number in numbers.clone() {
            let original = (number > numbers.start).then(|| url(group, numbers.start));
            assert_eq!(rig.page(&url(group, number)).await.duplicate_of, original);
        }
    }
    rig.assert_whole().await;
}
