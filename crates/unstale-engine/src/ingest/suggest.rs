//! Suggests lines to name in `ignore`. No line is dropped automatically, since one that most pages have may be content.

use std::collections::{BTreeMap, BTreeSet};

use unstale_core::PageId;
use unstale_core::page::Page;
use unstale_store::ChangeQuery;

use crate::Run;
use crate::{Context, Result};

const SAMPLE: usize = 24;
/// No line is suggested from a sample of fewer pages than this, as they may share it by chance.
const FEWEST: usize = 8;
const MOST: f64 = 0.75;
const SHORTEST_LINE: usize = 20;
const QUOTED: usize = 80;

/// Notes the longest line that most pages of the run's source have, if there is one. Call it after the first pass.
pub async fn repeated_line(run: &Run) -> Result<()> {
    let (store, source) = (&run.context.store, &run.source.name);
    let pages = store.pages_at(source, store.sample(source, "", SAMPLE).await?).await?;
    let pages: Vec<PageId> = pages.iter().filter(|page| page.duplicate_of.is_none()).map(|page| page.id).collect();
    let texts: Vec<String> =
        store.documents(pages).await?.into_iter().flatten().map(|document| document.body()).collect();
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    let is_prose = |line: &&str| line.len() >= SHORTEST_LINE && !line.starts_with(['#', '|', '`', ' ']);
    for line in texts.iter().flat_map(|text| text.lines().filter(is_prose).collect::<BTreeSet<_>>()) {
        *counts.entry(line).or_default() += 1;
    }
    let common =
        counts.into_iter().filter(|(_, pages)| texts.len() >= FEWEST && *pages as f64 >= MOST * texts.len() as f64);
    if let Some((line, _)) = common.max_by_key(|(line, _)| line.len()) {
        run.note(format!(
            "most pages have the line {}\nIf it is not content, name its element in `ignore`",
            quoted(line)
        ));
    }
    Ok(())
}

/// Returns advice for a page that changes at every check, which quotes the line that changed last.
pub async fn churning_line(context: &Context, page: &Page) -> Result<String> {
    let (url, source) = (Some(page.url.clone()), Some(page.source.clone()));
    let changes =
        context.store.changes(ChangeQuery { url, source, newest: true, limit: 1, ..ChangeQuery::default() }).await?;
    let line = changes
        .first()
        .and_then(|change| change.diff.lines().find_map(|line| line.strip_prefix('+').filter(|it| !it.is_empty())));
    let place = line.map(|line| format!(", last in the line {}", quoted(line))).unwrap_or_default();
    Ok(format!(
        "{} changes at every check{place}; if that is a counter or a clock, name its element in `ignore`",
        page.url
    ))
}

fn quoted(line: &str) -> String {
    let cut = if line.chars().nth(QUOTED).is_some() { "…" } else { "" };
    format!("\"{line:.QUOTED$}{cut}\"")
}
