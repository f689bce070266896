//! Follows a folder that is now somewhere else, as when an index is moved with its documents.
//!
//! Each page keeps its history and its vectors, and takes the URL of the file that has its place in the folder now.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use unstale_core::page::Page;
use unstale_core::plan;
use url::Url;

use crate::Result;
use crate::Run;

/// Renames the pages that lie outside `root` and have a counterpart among the `present` URLs. Where the counterpart is
/// a page already, the old page is left as it is, and is returned with the counterpart's URL.
pub async fn follow(run: &Arc<Run>, root: &Url, present: &HashSet<String>) -> Result<HashMap<String, String>> {
    let (store, name) = (&run.context.store, &run.source.name);
    let known = store.known(name).await?;
    let mut taken: HashSet<String> = known.iter().map(|page| page.url.clone()).collect();
    let mut superseded = HashMap::new();
    // The newest pages come first, since a folder that was deployed several times may have left a set for each release.
    for old in known.iter().rev().filter(|page| page.state.is_live() && !page.url.starts_with(root.as_str())) {
        let Some(url) = counterpart(&old.url, root, present) else { continue };
        if run.is_dry() || !taken.insert(url.clone()) {
            superseded.insert(old.url.clone(), url);
            continue;
        }
        let Some(page) = store.page(name, &old.url).await? else { continue };
        let Some(document) = run.old_document(&page).await? else { continue };
        let recipe = page.recipe;
        run.write(plan::reprocess(Page { url, ..page }, document, recipe)).await?;
    }
    run.flush().await?;
    Ok(superseded)
}

/// The present file whose path below `root` is the longest ending of `old`.
fn counterpart(old: &str, root: &Url, present: &HashSet<String>) -> Option<String> {
    let endings = old.strip_prefix("file://")?.match_indices('/').map(|(slash, _)| &old["file://".len() + slash + 1..]);
    endings.map(|ending| format!("{root}{ending}")).find(|url| present.contains(url))
}
