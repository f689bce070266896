//! The connector for a file, folder or glob of documents. Each file is a page under its `file://` URL.
//!
//! A file is read on every pass, since times and sizes lie. A folder that cannot be read removes nothing.

mod content;
mod folder;
mod relocate;
pub(super) mod versioned;

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use unstale_core::Hash;
use unstale_core::config::{self, Source, SourceKind};
use unstale_core::page::{Page, Receipt};
use unstale_core::plan::Outcome;
use url::Url;

use self::content::Finding;
use self::folder::Folder;
use super::{Access, Connector, Listed};
use crate::compute::compute;
use crate::{Context, Evidence, ProblemKind, Result, Run};

/// This many files are read at once, which keeps every core of a small machine busy.
const AT_ONCE: usize = 16;
/// A report names this many of the folders that cannot be read.
const NAMED: usize = 3;

pub struct Documents<'a> {
    pub context: &'a Context,
    pub source: &'a Source,
    pub path: &'a Path,
}

#[async_trait]
impl Connector for Documents<'_> {
    async fn list(&self, run: &Arc<Run>) -> Result<Listed> {
        let folder = Folder::read(&run.context.folder, &run.source, self.path).await?;
        let is_ours = |url: &Url| url.path().rsplit('/').next() == Some(config::FILE);
        folder.unread.iter().filter(|url| !is_ours(url)).for_each(|url| run.unread(url, None));
        self.report_gaps(run, &folder);
        let present: HashSet<String> = folder.files.iter().map(|(url, _)| url.to_string()).collect();
        let mut superseded = HashMap::new();
        if let Some(root) = folder.url.as_ref().filter(|_| !present.is_empty()) {
            run.settle_kind(SourceKind::Documents).await?;
            superseded = relocate::follow(run, root, &present).await?;
        }

        let checks = folder.files.iter().take(run.source.max_pages).cloned().enumerate().collect::<Vec<_>>();
        let checks = stream::iter(checks).map(|(done, (url, file))| {
            run.progress(done, present.len());
            let link = folder.link(&run.source, &url);
            check(run.clone(), url, file, link, folder.single)
        });
        checks.buffer_unordered(AT_ONCE).try_collect::<()>().await?;

        for url in run.live_urls().await?.into_iter().filter(|url| !present.contains(url)) {
            let page = run.page(&url).await?;
            match folder.ignores(&url) {
                // A rule that leaves nothing of the source is likely a mistake, so the guard judges that.
                Some(reason) if !present.is_empty() => run.withdraw(page, reason).await?,
                _ => run.apply(page, folder.absence(&url, superseded.remove(&url))).await?,
            }
        }
        // An unmounted disk looks like an empty folder, so the guard is told when no file was found.
        Ok(Listed::Pages(Evidence { start_lost: present.is_empty(), ..Evidence::default() }))
    }

    async fn explain_absence(&self, url: &str) -> Result<String> {
        let folder = Folder::read(&self.context.folder, self.source, self.path).await?;
        let reason = folder.reason_for_no_page(self.source, url);
        Ok(reason.unwrap_or_else(|| format!("{} had no such file at the last sync", self.path.display())))
    }

    fn access(&self) -> Access<'_> {
        Access::Local
    }
}

impl Documents<'_> {
    /// Reports the folders that cannot be read, and a folder with no file or too many.
    fn report_gaps(&self, run: &Run, folder: &Folder) {
        for (_, cause) in folder.unreadable.iter().take(NAMED) {
            run.problem(ProblemKind::SourceUnreadable, cause);
        }
        if folder.files.is_empty() && folder.unreadable.is_empty() {
            let ignore_files = if folder.ignored.is_empty() { "" } else { ", and git's ignore files" };
            let path = self.path.display();
            let detail = format!("{path} has no file to index\nCheck `path`, `include` and `exclude`{ignore_files}");
            run.problem(ProblemKind::Configuration, detail);
        }
        let (most, found) = (run.source.max_pages, folder.files.len());
        if found > most {
            let detail = format!("only the first {most} of {found} files were read\nRaise `max_pages`");
            run.problem(ProblemKind::LimitReached, detail);
        }
    }
}

async fn check(run: Arc<Run>, url: Url, file: PathBuf, link: Option<String>, is_named: bool) -> Result<()> {
    let page = Page { link, ..run.page(url.as_str()).await? };
    let reader = run.clone();
    let (finding, page, url) = compute(move || (read(&reader, &page, &url, &file), page, url)).await?;
    finding.apply(&run, page, &url, is_named).await
}

fn read(run: &Run, page: &Page, url: &Url, file: &Path) -> Finding {
    if let Some(too_large) = fs::metadata(file).ok().and_then(|metadata| Finding::of_size(metadata.len())) {
        return too_large;
    }
    let bytes = match fs::read(file) {
        Ok(bytes) => bytes,
        Err(error) => return Finding::Outcome(Outcome::Unavailable(format!("cannot read the file: {error}"))),
    };
    let receipt = Receipt { bytes: Hash::of(&bytes).short(), ..Receipt::default() };
    if page.is_live() && page.receipt.bytes == receipt.bytes && page.recipe == run.recipe_id && !run.options.force {
        return Finding::Outcome(Outcome::Same(receipt));
    }
    Finding::of_content(run, url, bytes, receipt)
}
