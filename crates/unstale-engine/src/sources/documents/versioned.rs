//! Syncs documents whose listing gives each file's version, as a git tree and a bucket do. Only a file whose version
//! has changed is read, and all the others are confirmed in one write.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use unstale_core::Time;
use unstale_core::config::Source;
use unstale_core::link::LinkTemplate;
use unstale_core::page::{Page, Receipt, State};
use unstale_core::plan::Outcome;
use url::Url;

use super::AT_ONCE;
use super::content::Finding;
use crate::compute::compute;
use crate::ingest::file_type;
use crate::sources::walk::{NEVER_WALKED, is_never_walked};
use crate::{Evidence, ProblemKind, Result, Run};

/// Stored pages are compared with the listing in batches of this many.
const BATCH_SIZE: usize = 4096;

pub struct ListedFile {
    pub url: Url,
    /// The file's path within the source, which `include`, `exclude` and `link` apply to.
    pub path: String,
    /// What the [`FileReader`] finds the file by.
    pub key: String,
    pub version: String,
    pub size: u64,
}

#[async_trait]
pub trait FileReader: Send + Sync {
    async fn read(&self, file: &ListedFile) -> Content;
}

pub enum Content {
    Bytes(Vec<u8>),
    /// The file has no content to index, for this reason, and will have none until its version changes.
    Unusable(String),
    Unavailable(String),
}

/// All that an origin holds at one time.
pub struct Listing {
    pub files: Vec<ListedFile>,
    /// When the origin was asked.
    pub time: Time,
    pub link: Option<LinkTemplate>,
}

/// Returns why the file at this path is not among the source's documents, if it is not.
pub fn refusal(source: &Source, url: &Url, path: &str) -> Option<String> {
    out_of_scope(source, path).or_else(|| unread_type(url, path))
}

fn unread_type(url: &Url, path: &str) -> Option<String> {
    let reason = || format!("files of its type ({}) are not read", file_type(url, None));
    (!unstale_extract::has_document_extension(path)).then(reason)
}

/// Returns why the source does not cover the file at this path, whatever its type, if it does not.
pub fn out_of_scope(source: &Source, path: &str) -> Option<String> {
    let [include, _] = source.rules.globs();
    let is_named = |name: &str| include.iter().any(|glob| glob.split('/').any(|part| part == name));
    let passed_over = path.split('/').find(|name| is_never_walked(name.as_ref()) && !is_named(name));
    let reason = passed_over.map(|name| format!("{NEVER_WALKED}; name `{name}` in `include`"));
    source.rules.refusal(&format!("/{path}")).or(reason)
}

/// Brings the source's pages up to date with the listing.
pub async fn sync(run: &Arc<Run>, listing: Listing, reader: &dyn FileReader) -> Result<Evidence> {
    let Listing { files, time, link } = listing;
    let link = run.source.link.as_ref().or(link.as_ref());
    let mut left_out = HashMap::new();
    let mut documents = HashMap::new();
    for file in files {
        if let Some(reason) = out_of_scope(&run.source, &file.path) {
            left_out.insert(String::from(file.url), reason);
        } else if let Some(reason) = unread_type(&file.url, &file.path) {
            run.unread(&file.url, None);
            left_out.insert(String::from(file.url), reason);
        } else {
            documents.insert(file.url.to_string(), file);
        }
    }
    let is_empty = documents.is_empty();
    if is_empty {
        run.problem(ProblemKind::Configuration, "it has no file to index\nCheck `url`, `include` and `exclude`");
    }
    let to_read = compare(run, documents, &left_out, link).await?;
    let total = to_read.len();
    let checks = stream::iter(to_read.into_iter().enumerate()).map(|(done, (page, file))| {
        run.progress(done, total);
        check(run, page, file, reader)
    });
    checks.buffer_unordered(AT_ONCE).try_collect::<()>().await?;
    Ok(Evidence { start_lost: is_empty, listed_at: Some(time), ..Evidence::default() })
}

/// Reports that the origin could not be listed. Every page keeps its text, and is failing.
pub async fn fail(run: &Arc<Run>, origin: &str, cause: &str, advice: &str) -> Result<Evidence> {
    run.problem(ProblemKind::SourceUnreadable, format!("{origin} cannot be read: {cause}\n{advice}"));
    let urls = run.live_urls().await?;
    for batch in urls.chunks(BATCH_SIZE) {
        for page in run.context.store.pages_at(&run.source.name, batch.to_vec()).await? {
            run.apply(page, Outcome::Unavailable(format!("{origin} cannot be read"))).await?;
        }
    }
    Ok(Evidence::default())
}

/// Gives each stored page its outcome, unless its file must be read. Returns those files and the new ones, with their pages.
async fn compare(
    run: &Arc<Run>,
    mut documents: HashMap<String, ListedFile>,
    left_out: &HashMap<String, String>,
    link: Option<&LinkTemplate>,
) -> Result<Vec<(Page, ListedFile)>> {
    let link_of = |file: &ListedFile| link.map(|template| template.fill(&file.path));
    let listed = documents.len();
    let mut to_read = Vec::new();
    let mut after = String::new();
    loop {
        let pages = run.context.store.pages_of(&run.source.name, &after, BATCH_SIZE).await?;
        let Some(last) = pages.last() else { break };
        after = last.url.clone();
        for page in pages {
            let Some(file) = documents.remove(&page.url) else {
                if page.is_live() {
                    let reason = left_out.get(&page.url).map_or("the file is gone", String::as_str);
                    run.apply(page, Outcome::missing(reason)).await?;
                }
                continue;
            };
            let is_same = page.receipt.etag.as_ref() == Some(&file.version) && page.recipe == run.recipe_id;
            let link = link_of(&file);
            if !is_same || run.options.force {
                to_read.push((Page { link, ..page }, file));
            } else if page.state == State::Indexed && page.link == link {
                run.count(|counts| (counts.checked, counts.unchanged) = (counts.checked + 1, counts.unchanged + 1));
            } else if page.is_live() {
                let receipt = page.receipt.clone();
                run.apply(Page { link, ..page }, Outcome::Same(receipt)).await?;
            }
        }
    }
    let room = run.source.max_pages.saturating_sub(listed - documents.len());
    let mut new: Vec<(String, ListedFile)> = documents.into_iter().collect();
    new.sort_by(|(one, _), (other, _)| one.cmp(other));
    if new.len() > room {
        let detail = format!("{} of its {listed} files were not read\nRaise `max_pages`", new.len() - room);
        run.problem(ProblemKind::LimitReached, detail);
    }
    for (url, file) in new.into_iter().take(room) {
        to_read.push((Page { link: link_of(&file), ..Page::new(&run.source.name, &url) }, file));
    }
    Ok(to_read)
}

async fn check(run: &Arc<Run>, mut page: Page, file: ListedFile, reader: &dyn FileReader) -> Result<()> {
    let receipt = Receipt { etag: Some(file.version.clone()), ..Receipt::default() };
    let finding = match Finding::of_size(file.size) {
        Some(too_large) => too_large,
        None => match reader.read(&file).await {
            Content::Unavailable(cause) => return run.apply(page, Outcome::Unavailable(cause)).await,
            Content::Unusable(reason) => Finding::Outcome(Outcome::Unusable(reason)),
            Content::Bytes(bytes) if unstale_extract::is_mere_data(&file.path, &bytes) => {
                Finding::Unsupported("it is JSON or YAML, and no description of an API".into())
            }
            Content::Bytes(bytes) => {
                let (run, url, receipt) = (run.clone(), file.url.clone(), receipt.clone());
                compute(move || Finding::of_content(&run, &url, bytes, receipt)).await?
            }
        },
    };
    // A file that gives no text is remembered by its version too, so that it is not read again until it changes.
    if !page.is_live() {
        page = Page { receipt, recipe: run.recipe_id, ..page };
    }
    finding.apply(run, page, &file.url, false).await
}
