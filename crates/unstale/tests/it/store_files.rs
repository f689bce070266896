//! An SQLite store whose files cannot be written, or were cut short.
#![cfg(unix)]

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Command;

use tempfile::TempDir;

use crate::rig::*;

const NOBODY: u32 = 65534;

/// Runs commands as a user who may read an index but not write to it.
struct Reader(TempDir);

impl Reader {
    /// The binary is copied to where any user can run it.
    fn new() -> Self {
        let reader = Self(tempfile::tempdir().unwrap());
        fs::copy(env!("CARGO_BIN_EXE_unstale"), reader.0.path().join("unstale")).unwrap();
        chmod(&reader.0, "a+rx");
        reader
    }

    #[track_caller]
    fn run(&self, index: &Index, arguments: &[&str], status: i32) -> String {
        let mut command = Command::new(self.0.path().join("unstale"));
        command.args(arguments).current_dir(index.0.path()).env_remove("UNSTALE_DIR");
        // SAFETY: the call has no arguments and cannot fail.
        if unsafe { libc::geteuid() } == 0 {
            command.uid(NOBODY).gid(NOBODY);
        }
        chmod(&index.0, "a+rX,a-w");
        let done = command.output().unwrap();
        chmod(&index.0, "u+w");
        let said = String::from_utf8([done.stdout, done.stderr].concat()).unwrap();
        assert_eq!(done.status.code(), Some(status), "{arguments:?}: {said}");
        said
    }
}

fn chmod(folder: &TempDir, mode: &str) {
    assert!(Command::new("chmod").args(["-R", mode]).arg(folder.path()).status().unwrap().success());
}

fn synced() -> Index {
    let files = "[[source]]\nname = 'notes'\npath = '*.md'\n";
    let index = Index::new(&format!("{NO_VECTORS}{files}"));
    index.write("ferry.md", "# Ferry\n\nThe ferry leaves the north quay every hour, and the fare is fortynine.");
    index.sync(0);
    index
}

#[test]
fn a_read_only_index_answers_every_reader_and_refuses_every_writer() {
    let index = synced();
    let reader = Reader::new();
    let url = index.texts().into_keys().next().unwrap();
    for (arguments, words) in [
        (&["search", "ferry"][..], "fortynine"),
        (&["ask", "ferry fare"], "fortynine"),
        (&["export"], "fortynine"),
        (&["show", &url], "fortynine"),
        (&["explain", &url], "ferry.md"),
        (&["pages"], "ferry.md"),
        (&["changes"], "ferry.md"),
        (&["status"], "notes"),
        (&["verify"], "sound"),
    ] {
        assert!(reader.run(&index, arguments, 0).contains(words), "{arguments:?}");
    }
    for arguments in [&["sync"][..], &["reprocess"], &["verify", "--repair"]] {
        assert!(reader.run(&index, arguments, 1).contains("is read-only"), "{arguments:?}");
    }

    // This change is only in the log of a writer that is first alive and then killed.
    let daemon = index.serve();
    index.write("ferry.md", "# Ferry\n\nThe ferry leaves the north quay every hour, and the fare is seventyfive.");
    index.sync(0);
    let finds_the_change = || reader.run(&index, &["search", "ferry"], 0).contains("seventyfive");
    assert!(finds_the_change());
    drop(daemon);
    assert!(finds_the_change());
    fs::remove_file(index.0.path().join(".unstale/store.sqlite-shm")).unwrap();
    assert!(finds_the_change());
}

#[test]
fn a_store_that_was_cut_short_is_not_said_to_be_repairable() {
    let index = synced();
    let file = fs::File::options().write(true).open(index.0.path().join(".unstale/store.sqlite")).unwrap();
    file.set_len(file.metadata().unwrap().len() / 2).unwrap();
    for arguments in [&["verify", "--repair"][..], &["search", "ferry"]] {
        let said = index.run(arguments, &[1]).err;
        assert!(said.contains("backup") && !said.contains("--repair"), "{said}");
    }
}
