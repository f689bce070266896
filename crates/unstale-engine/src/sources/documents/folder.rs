//! What a source's `path` holds now, and why any other file is not among its documents.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use unstale_core::config::Source;
use unstale_core::plan::{Absence, Outcome};
use url::Url;

use crate::Result;
use crate::compute::compute;
use crate::ingest::file_type;
use crate::sources::walk::{NEVER_WALKED, Walked, indexed_path, is_never_walked, walk_unignored};

/// The documents that a source's `path` has now. Paths are spelled as they are indexed, unless they are to be read.
pub struct Folder {
    /// The prefix of every document's URL.
    pub url: Option<Url>,
    /// True if the source names one file.
    pub single: bool,
    /// Each document's URL, with the file to read it from.
    pub files: Vec<(Url, PathBuf)>,
    /// The files whose extension is not that of any format.
    pub unread: Vec<Url>,
    /// Each path that could not be looked at, with the cause.
    pub unreadable: Vec<(PathBuf, String)>,
    /// Each file or folder that an ignore file excludes, with the reason.
    pub ignored: HashMap<PathBuf, String>,
    root: PathBuf,
}

impl Folder {
    /// Walks `path`. `index_folder` is the folder of the index itself.
    pub async fn read(index_folder: &Path, source: &Source, path: &Path) -> Result<Self> {
        let (source, path) = (source.clone(), path.to_owned());
        let Walked { files, unreadable, ignored, single, real_root, named_root } =
            compute(move || walk_unignored(&source, &path)).await?;
        let root = indexed_path(index_folder, &named_root);
        let indexed = |file: &Path| match file.strip_prefix(&real_root) {
            // An empty path stands for the whole source, whose root could not be read.
            Ok(below) if !file.as_os_str().is_empty() => root.components().chain(below.components()).collect(),
            _ => file.to_owned(),
        };
        let files = files.into_iter().filter_map(|file| Some((Url::from_file_path(indexed(&file)).ok()?, file)));
        let (files, unread): (Vec<_>, Vec<_>) =
            files.partition(|(_, file)| single || unstale_extract::is_document(file));
        Ok(Self {
            url: Url::from_directory_path(if single { root.parent().unwrap_or(&root) } else { &root }).ok(),
            single,
            files,
            unread: unread.into_iter().map(|(url, _)| url).collect(),
            unreadable: unreadable.into_iter().map(|(path, cause)| (indexed(&path), cause)).collect(),
            ignored: ignored.into_iter().map(|(path, reason)| (indexed(&path), reason)).collect(),
            root,
        })
    }

    /// Returns where readers find the file at `url`, if the source has a `link` template.
    pub fn link(&self, source: &Source, url: &Url) -> Option<String> {
        let template = source.link.as_ref()?;
        let path = url.as_str().strip_prefix(self.url.as_ref()?.as_str())?;
        Some(template.fill(&percent_decode_str(path).decode_utf8_lossy()))
    }

    /// Returns the reason if the file at `url` is still there, and an ignore file excludes it or a folder above it.
    pub fn ignores(&self, url: &str) -> Option<&String> {
        let file = file_at(url);
        file.ancestors().find_map(|path| self.ignored.get(path)).filter(|_| file.exists())
    }

    /// Returns the outcome for a stored page whose file was not found. `moved_to` is its URL in the folder's new place.
    pub fn absence(&self, url: &str, moved_to: Option<String>) -> Outcome {
        if moved_to.is_some() {
            let reason = "its folder is now elsewhere".into();
            return Outcome::Missing(Absence { reason, moved_to, ..Absence::default() });
        }
        if let Some(reason) = self.ignores(url) {
            return Outcome::missing(reason);
        }
        let file = file_at(url);
        match self.unreadable.iter().find(|(folder, _)| file.starts_with(folder)) {
            Some((_, cause)) => Outcome::Unavailable(cause.clone()),
            None if file.exists() => {
                Outcome::missing("the source's `path`, `include` and `exclude` no longer cover it")
            }
            None => Outcome::missing("the file is gone"),
        }
    }

    /// Returns why the file at `url` has no page, or `None` if the folder has no such file.
    pub fn reason_for_no_page(&self, source: &Source, url: &str) -> Option<String> {
        let file = file_at(url);
        let below = file.strip_prefix(&self.root).ok().filter(|_| file.is_file())?;
        if let Some(reason) = self.ignores(url) {
            return Some(reason.clone());
        }
        if let Some(unread) = self.unread.iter().find(|unread| file_at(unread.as_str()) == file) {
            let kind = file_type(unread, None);
            return Some(format!(
                "files of its type ({kind}) are not read; convert it to PDF, HTML or Markdown, or if it is plain \
                 text, name it as a source's `path`"
            ));
        }
        if below.iter().any(is_never_walked) {
            return Some(format!("{NEVER_WALKED}; name it as a source's `path`"));
        }
        Some(match self.files.iter().position(|(known, _)| file_at(known.as_str()) == file) {
            Some(position) if position >= source.max_pages => "the source is at its `max_pages`; raise that".into(),
            Some(_) => "it was not there at the last sync".into(),
            None => {
                let refusal = source.rules.refusal(&format!("/{}", below.to_string_lossy()));
                refusal.unwrap_or_else(|| "it does not match the glob in the source's `path`".into())
            }
        })
    }
}

fn file_at(url: &str) -> PathBuf {
    Url::parse(url).ok().and_then(|url| url.to_file_path().ok()).unwrap_or_default()
}
