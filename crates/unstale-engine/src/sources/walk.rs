//! Finds the files that a source's `path` stands for, whether they are documents or records.

use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use globset::GlobBuilder;
use unstale_core::config::Source;
use walkdir::WalkDir;

/// The files that a source's `path` stands for.
#[derive(Default)]
pub struct Walked {
    /// The files, in order of name.
    pub files: Vec<PathBuf>,
    /// Each folder or file that could not be looked at, with the cause.
    pub unreadable: Vec<(PathBuf, String)>,
    /// True if the path names one file, which is then read whatever its extension.
    pub single: bool,
    /// The folder that holds the files, with symbolic links resolved, so that a pass is not affected if a link is
    /// pointed at a new release meanwhile.
    pub real_root: PathBuf,
    /// The folder that holds the files, as the source's `path` spells it.
    pub named_root: PathBuf,
}

pub fn walk(source: &Source, path: &Path) -> Walked {
    let is_pattern = |part: &Component| part.as_os_str().to_string_lossy().contains(['*', '?', '[', '{']);
    let literal: PathBuf =
        if path.exists() { path.into() } else { path.components().take_while(|it| !is_pattern(it)).collect() };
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
    let shown = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || name == "node_modules")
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

/// Returns the path under which a file or folder is indexed. Links in the index's own `folder` are resolved, so it may be
/// reached in any way. Links below it are not, so a page keeps its URL when a link is pointed at the next release.
pub fn indexed_path(folder: &Path, path: &Path) -> PathBuf {
    let resolved = |path: &Path| fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let (mut indexed, rest) = match path.strip_prefix(folder) {
        Ok(rest) => (resolved(folder), rest),
        Err(_) => (PathBuf::new(), path),
    };
    for part in rest.components() {
        indexed.push(part);
        if part == Component::ParentDir {
            indexed = resolved(&indexed);
        }
    }
    indexed.components().collect()
}
