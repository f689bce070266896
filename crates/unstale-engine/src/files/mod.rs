//! A `path` source of documents. Each file is a page under its `file://` URL.
//!
//! A file is read on every pass, since times and sizes lie. A folder that cannot be read removes nothing.

mod relocate;

use std::collections::HashSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use globset::GlobBuilder;
use unstale_core::Hash;
use unstale_core::config::{Source, SourceKind};
use unstale_core::page::{Page, Receipt};
use unstale_core::plan::{Absence, Capture, Outcome, Raw};
use unstale_extract::Body;
use unstale_net::fetch::MAX_BODY;
use url::Url;
use walkdir::WalkDir;

use crate::Result;
use crate::run::{Evidence, Run, compute};

const DOCUMENTS: [&str; 10] = ["adoc", "htm", "html", "markdown", "md", "mdx", "pdf", "rst", "txt", "xhtml"];
const AT_ONCE: usize = 16;

/// The files that a source's `path` stands for.
#[derive(Default)]
pub struct Walked {
    /// In order of name.
    pub files: Vec<PathBuf>,
    /// Each folder or file that could not be looked at, with the cause.
    pub unreadable: Vec<(PathBuf, String)>,
    /// The path named one file, which then counts whatever its extension.
    pub single: bool,
    /// The folder that holds the files, with every link resolved, so that one pass reads one release of it.
    pub real_root: PathBuf,
    /// The same folder as the source names it.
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

/// The path under which a file or folder is indexed. Links in the index's own `folder` are resolved, so it may be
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

pub fn is_document(file: &Path) -> bool {
    file.extension().is_some_and(|extension| DOCUMENTS.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

pub async fn sync(run: &Arc<Run>, path: &Path) -> Result<()> {
    let (source, target) = (run.source.clone(), path.to_owned());
    let Walked { mut files, unreadable, single, real_root, named_root } =
        compute(move || walk(&source, &target)).await?;
    files.retain(|file| single || is_document(file));
    unreadable.iter().take(3).for_each(|(_, cause)| run.problem(cause));
    if files.is_empty() && unreadable.is_empty() {
        run.problem(format!("{} has no file to index\nCheck `path`, `include` and `exclude`", path.display()));
    }
    let root = indexed_path(&run.engine.folder, &named_root);
    let indexed = |file: &Path| match file.strip_prefix(&real_root) {
        Ok(below) => root.components().chain(below.components()).collect(),
        Err(_) => file.to_owned(),
    };
    let urls: Vec<(Url, PathBuf)> =
        files.into_iter().filter_map(|file| Some((Url::from_file_path(indexed(&file)).ok()?, file))).collect();
    let present: HashSet<String> = urls.iter().map(|(url, _)| url.to_string()).collect();
    let folder = if single { root.parent().unwrap_or(&root) } else { &root };
    let superseded = match Url::from_directory_path(folder) {
        Ok(folder) if !present.is_empty() => {
            run.settle_kind(SourceKind::Documents).await?;
            relocate::follow(run, &folder, &present).await?
        }
        _ => Default::default(),
    };
    if urls.len() > run.source.max_pages {
        run.problem(format!(
            "only the first {} of {} files were read\nRaise `max_pages`",
            run.source.max_pages,
            urls.len()
        ));
    }
    let checks = stream::iter(urls.into_iter().take(run.source.max_pages).enumerate()).map(|(done, (url, file))| {
        run.progress(done, present.len());
        check(run.clone(), url, file)
    });
    checks.buffer_unordered(AT_ONCE).try_collect::<()>().await?;

    let store = &run.engine.store;
    for known in
        store.known(&run.source.name).await?.iter().filter(|it| it.state.is_live() && !present.contains(&it.url))
    {
        let file = Url::parse(&known.url).ok().and_then(|url| url.to_file_path().ok()).unwrap_or_default();
        let outcome = match unreadable
            .iter()
            .find(|(folder, _)| folder.as_os_str().is_empty() || file.starts_with(indexed(folder)))
        {
            _ if superseded.contains_key(&known.url) => {
                let moved_to = superseded.get(&known.url).cloned();
                Outcome::Missing(Absence {
                    reason: "its folder is now elsewhere".into(),
                    moved_to,
                    ..Absence::default()
                })
            }
            Some((_, cause)) => Outcome::Unavailable(cause.clone()),
            None if file.exists() => {
                Outcome::missing("the source's `path`, `include` and `exclude` no longer cover it")
            }
            None => Outcome::missing("the file is gone"),
        };
        if let Some(page) = store.page(&run.source.name, &known.url).await? {
            run.apply(page, outcome).await?;
        }
    }
    // An empty folder is what a disk that is not mounted looks like.
    run.decide(Evidence { start_lost: present.is_empty(), ..Evidence::default() }).await
}

async fn check(run: Arc<Run>, url: Url, file: PathBuf) -> Result<()> {
    let page = run.engine.store.page(&run.source.name, url.as_str()).await?;
    let (page, reader) = (page.unwrap_or_else(|| Page::new(&run.source.name, url.as_str())), run.clone());
    let (outcome, page) = compute(move || (read(&reader, &page, &url, &file), page)).await?;
    run.apply(page, outcome).await
}

fn read(run: &Run, page: &Page, url: &Url, file: &Path) -> Outcome {
    if fs::metadata(file).is_ok_and(|metadata| metadata.len() > MAX_BODY as u64) {
        return Outcome::Unusable(format!("it is over the limit of {} MiB a document; split it", MAX_BODY >> 20));
    }
    let bytes = match fs::read(file) {
        Ok(bytes) => bytes,
        Err(error) => return Outcome::Unavailable(format!("cannot read the file: {error}")),
    };
    let receipt = Receipt { bytes: Hash::of(&bytes).short(), ..Receipt::default() };
    if page.is_live() && page.receipt.bytes == receipt.bytes && page.recipe == run.recipe_id && !run.options.force {
        return Outcome::Same(receipt);
    }
    match unstale_extract::extract(Body { bytes: &bytes, content_type: None, url }, &run.recipe) {
        Ok(extracted) if extracted.document.is_blank() => Outcome::Unusable("the file has no text".into()),
        Ok(extracted) => {
            let (document, raw) = (extracted.document, Some(Raw { bytes, ..Raw::default() }));
            Outcome::Fetched(Box::new(Capture { document, recipe: run.recipe_id, receipt, raw, ..Capture::default() }))
        }
        Err(refusal) => Outcome::Unusable(refusal.to_string()),
    }
}
