//! Folders and files as they are really deployed: by symlink, moved, mixed with data, and cut short.

use std::fs;
use std::os::unix::fs::symlink;

use crate::rig::{Index, NO_VECTORS, Site, article, prose, text};
use crate::sync::manual_as_pdf;

fn of_path(path: &str) -> Index {
    Index::new(&format!("{NO_VECTORS}[[source]]\nname = 'files'\npath = '{path}'\n"))
}

fn write_notes(index: &Index, folder: &str, price: u32) {
    fs::create_dir_all(index.0.path().join(folder).join("deep")).unwrap();
    (1..12).for_each(|n| index.write(&format!("{folder}/deep/{n}.md"), format!("# Note {n}\n\n{}\n", prose(n))));
    index.write(&format!("{folder}/1.md"), format!("# Plans\n\n{} It costs ${price}.\n", prose(0)));
}

#[test]
fn data_files_never_turn_a_folder_of_documents_into_records() {
    let index = of_path("notes");
    write_notes(&index, "notes", 49);
    index.sync(0);
    (0..20).for_each(|n| index.write(&format!("notes/{n}.json"), format!(r#"{{"id": {n}, "name": "Thing"}}"#)));
    assert_eq!((index.sync(0)["unchanged"].as_u64(), index.texts().len()), (Some(12), 12));
    index.edit("path =", "kind = 'records'\npath =");
    assert_eq!(index.json(&["sync", "--accept-removals"], 0)["added"], 20);
    index.edit("'records'", "'site'");
    assert!(index.run(&["sync"], &[2]).err.contains("needs `url`"));
}

#[test]
fn a_deploy_by_symlink_changes_only_the_files_that_differ() {
    let index = of_path("current");
    let link = index.0.path().join("current");
    let mut report = serde_json::Value::Null;
    for price in [49, 75] {
        write_notes(&index, &format!("release{price}"), price);
        let _ = fs::remove_file(&link);
        symlink(format!("release{price}"), &link).unwrap();
        report = index.sync(0);
    }
    assert_eq!([&report["added"], &report["changed"], &report["removed"]], [0, 1, 0]);
    assert!(!index.has("$49"));
    for path in ["current/1.md", "release75/1.md"] {
        assert!(index.run(&["show", path], &[0]).out.contains("$75"), "{path}");
    }
}

#[test]
fn a_small_folder_whose_files_all_lose_their_text_is_held() {
    let index = of_path("site");
    let folder = index.0.path().join("site");
    fs::create_dir(&folder).unwrap();
    let build = |body: fn(u64) -> String| {
        for n in 0..4 {
            fs::write(folder.join(format!("{n}.html")), article(&format!("About {n}"), &body(n))).unwrap();
        }
    };
    build(prose);
    index.sync(0);
    let before = index.texts();
    build(|_| String::new());
    assert_eq!(index.sync(3)["held"], 4);
    assert_eq!(index.texts(), before);
}

#[test]
fn a_login_page_that_is_saved_over_a_document_leaves_its_text() {
    let index = of_path("notes");
    write_notes(&index, "notes", 49);
    index.write("notes/plan.pdf", manual_as_pdf());
    index.sync(0);
    let before = index.texts();
    assert!(index.has("Descale it"));
    index.write("notes/plan.pdf", format!("<!doctype html>{}", article("Sign in", &prose(51))));
    assert_eq!(index.json(&["sync"], 3)["failed"], 1);
    assert!(index.run(&["explain", "notes/plan.pdf"], &[0]).out.contains("login page"));
    assert_eq!(index.texts(), before);
}

#[test]
fn an_index_that_moves_with_its_folder_keeps_its_pages_and_their_history() {
    let embedder = Site::empty();
    let index = Index::new(&format!("{}[[source]]\nname = 'files'\npath = 'notes'\n", embedder.embedder()));
    write_notes(&index, "notes", 49);
    index.sync(0);
    embedder.take_log();
    let moved = Index(tempfile::tempdir().unwrap());
    fs::rename(index.0.path(), moved.0.path()).unwrap();

    assert_eq!(moved.sync(0)["unchanged"], 12);
    assert_eq!((moved.lines(&["changes"]).len(), embedder.take_log().len()), (12, 0));
    let ids = || {
        moved
            .lines(&["export"])
            .iter()
            .map(|it| [&it["url"], &it["id"]].map(|it| text(it).to_owned()))
            .collect::<Vec<_>>()
    };
    let after_the_move = ids();
    moved.run(&["verify"], &[0]);
    fs::remove_dir_all(moved.0.path().join(".unstale")).unwrap();
    moved.sync(0);
    assert_eq!(after_the_move, ids());
}

#[test]
fn a_table_that_is_cut_in_its_last_cell_falsifies_and_removes_nothing() {
    let rows: String = (0..20).map(|n| format!("\nA{n},Desk {n},1299.00")).collect();
    let whole = format!("id,title,price{rows}");
    let prices =
        |index: &Index| index.lines(&["pages"]).iter().map(|page| page["fields"]["price"].as_f64()).collect::<Vec<_>>();
    let in_the_middle = whole.find("99.00\nA18").unwrap();
    for (ending, cut) in [("\n", in_the_middle), ("\r\n", whole.len() - 5), ("", in_the_middle)] {
        let index = of_path("feed.csv");
        index.write("feed.csv", format!("{whole}{ending}"));
        index.sync(0);
        index.write("feed.csv", &whole[..cut]);
        assert!(index.run(&["sync"], &[3]).err.contains("no line break"));
        assert_eq!((prices(&index), index.texts().len()), (vec![Some(1299.0); 20], 20));
        index.run(&["sync", "--force"], &[0]);
        assert!(prices(&index).contains(&Some(12.0)));
    }
}

#[test]
fn a_table_with_no_final_line_break_reads_like_any_other() {
    let index = of_path("feed.csv");
    for (table, changed) in [("A,Desk,1\nB,Lamp,2\n", 0), ("A,Desk,3\nB,Lamp,2", 1), ("A,Desk,3\nB,Lamp,4", 1)] {
        index.write("feed.csv", format!("id,title,price\n{table}"));
        assert_eq!(index.sync(0)["changed"], changed);
    }
}
