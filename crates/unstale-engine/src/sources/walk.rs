//! Finds the files that a source's `path` stands for, whether they are documents or records.

use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use unstale_core::config::Source;
use walkdir::WalkDir;

use super::gitignore::IgnoreFiles;
pub use crate::ingest::indexed_path;
use crate::ingest::literal_part;

/// The files that a source's `path` stands for.
#[derive(Default)]
pub struct Walked {
    /// The files, in order of name.
    pub files: Vec<PathBuf>,
    /// Each folder or file that could not be looked at, with the cause.
    pub unreadable: Vec<(PathBuf, String)>,
    /// Each file or folder that an ignore file excludes, with the reason.
    pub ignored: Vec<(PathBuf, String)>,
    /// True if the path names one file, which is then read whatever its extension.
    pub single: bool,
    /// The folder that holds the files, with symbolic links resolved, so that a pass is not affected if a link is
    /// pointed at a new release meanwhile.
    pub real_root: PathBuf,
    /// The folder that holds the files, as the source's `path` spells it.
    pub named_root: PathBuf,
}

/// Finds the files whatever git's ignore files say, since files of records are seldom meant to be committed.
pub fn walk(source: &Source, path: &Path) -> Walked {
    walk_with(source, path, false)
}

/// Finds the files that no ignore file of a git work tree excludes.
pub fn walk_unignored(source: &Source, path: &Path) -> Walked {
    walk_with(source, path, true)
}

fn walk_with(source: &Source, path: &Path, heeds_ignore_files: bool) -> Walked {
    let literal = literal_part(path);
    let pattern = path.strip_prefix(&literal).unwrap_or(path).to_string_lossy().into_owned();
    let unreadable = |cause: String| Walked { unreadable: vec![(PathBuf::new(), cause)], ..Walked::default() };
    let glob = match GlobBuilder::new(if pattern.is_empty() { "**" } else { &pattern }).literal_separator(true).build()
    {
        Ok(glob) => glob.compile_matcher(),
        Err(error) => return unreadable(format!("`{pattern}` is not a glob: {}", error.kind())),
    };
    let root = match fs::canonicalize(&literal) {
        Ok(file) if file.is_file() => {
            return Walked {
                files: vec![file.clone()],
                single: true,
                real_root: file,
                named_root: literal,
                ..Walked::default()
            };
        }
        Ok(root) => root,
        Err(error) => return unreadable(format!("cannot read {}: {error}", literal.display())),
    };
    let mut walked = Walked { real_root: root.clone(), named_root: literal, ..Walked::default() };
    let mut ignore_files = heeds_ignore_files.then(|| IgnoreFiles::above(&root));
    let shown = |entry: &walkdir::DirEntry| {
        let is_root = entry.depth() == 0;
        if !is_root && is_never_walked(entry.file_name()) {
            return false;
        }
        let Some(ignore_files) = &mut ignore_files else { return true };
        let is_folder = entry.file_type().is_dir();
        if !is_root && let Some(reason) = ignore_files.reason(entry.path(), is_folder) {
            tracing::debug!(path = ?entry.path(), ?reason, "left out");
            walked.ignored.push((entry.path().to_owned(), reason));
            return false;
        }
        if is_folder {
            ignore_files.enter(entry.path());
        }
        true
    };
    for entry in WalkDir::new(&root).follow_links(true).sort_by_file_name().into_iter().filter_entry(shown) {
        match entry {
            Ok(entry) => {
                let below = entry.path().strip_prefix(&root).unwrap_or(entry.path());
                let allowed =
                    source.rules.refusal(&format!("/{}", below.to_string_lossy().replace('\\', "/"))).is_none();
                if entry.file_type().is_file() && glob.is_match(below) && allowed {
                    walked.files.push(entry.into_path());
                }
            }
            Err(error) if error.io_error().is_none_or(|error| error.kind() == ErrorKind::NotFound) => {}
            Err(error) => walked.unreadable.push((error.path().unwrap_or(&root).to_owned(), error.to_string())),
        }
    }
    walked
}

/// Says what [`is_never_walked`] passes over.
pub const NEVER_WALKED: &str = "hidden files, Office's lock files and `node_modules` are passed over";

/// Returns whether a file or folder of this name is passed over, unless a source names it.
pub fn is_never_walked(name: &OsStr) -> bool {
    matches!(name.as_encoded_bytes(), [b'.', ..] | [b'~', b'$', ..]) || name == "node_modules"
}
