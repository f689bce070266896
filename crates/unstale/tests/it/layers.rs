//! Keeps the library the only way to the engine, so that a program can do all that the command can.

use std::fs;
use std::path::{Path, PathBuf};

/// The folders under `src` that may only parse, call the library, and print.
const SURFACES: [&str; 3] = ["cli", "http", "mcp"];

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(rust_files(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    files
}

#[test]
fn no_surface_names_the_engine() {
    for surface in SURFACES {
        let files = rust_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(surface));
        assert!(!files.is_empty(), "{surface} has no Rust files");
        for file in files {
            let names_engine = fs::read_to_string(&file).unwrap().contains("unstale_engine");
            assert!(!names_engine, "{} names the engine; add what it needs to Index", file.display());
        }
    }
}
