//! Counts the pages of a source and of its hosts, and asks the guard which of the staged losses must be held.

use std::collections::{BTreeMap, HashMap, HashSet};

use unstale_core::guard::{self, Census, Decline, Grounds, Survivors, Suspicion};
use unstale_core::{PageId, Time};
use unstale_store::Suspect;
use url::{Position, Url};

use super::Run;
use crate::Result;

/// What a run knows beyond the staged pages themselves.
#[derive(Default)]
pub struct Evidence {
    /// True if the pages are on the web. Each host is then also judged by itself, as one may fail while the others
    /// work.
    pub by_host: bool,
    /// The URL of the source's own page.
    pub start: Option<String>,
    /// The source's own listing or folder worked before, and does not now.
    pub start_lost: bool,
    /// Pages that were removed one check at a time not long ago, whether or not new pages made up for them.
    pub recently_removed: usize,
    /// This is set if the pages are pushed or streamed records, which cannot be checked again at an origin. The guard
    /// then decides all that was staged at this time or later.
    pub edits_since: Option<Time>,
    /// A reason to hold every loss that the connector has found itself, such as a delivery with no records.
    pub alarm: Option<String>,
    /// For each host, by `host_prefix`, the reason why a sample of its pages makes a mass removal likely.
    pub sampled: HashMap<String, String>,
    /// When the origin gave a listing with every page's version. That confirms all pages that the guard does not hold.
    pub listed_at: Option<Time>,
}

/// What the URLs of all pages on the same host as `url` begin with.
pub fn host_prefix(url: &str) -> String {
    Url::parse(url).map_or_else(|_| url.to_owned(), |url| format!("{}/", &url[..Position::BeforePath]))
}

impl Run {
    /// Returns the reason to hold each of the `lost` pages that must be held, by the page's id.
    pub(super) async fn verdict(
        &self,
        lost: &[&Suspect],
        evidence: &Evidence,
        decline: Option<&Decline>,
    ) -> Result<HashMap<PageId, String>> {
        if lost.is_empty() {
            return Ok(HashMap::new());
        }
        if let Some(reason) = self.reason_to_hold_all(lost, evidence, decline).await? {
            return Ok(lost.iter().map(|suspect| (suspect.page, reason.clone())).collect());
        }
        let mut hosts: BTreeMap<String, Vec<&Suspect>> = BTreeMap::new();
        if evidence.by_host {
            for suspect in lost.iter().filter(|suspect| suspect.suspicion != Suspicion::Gone(Grounds::OutOfScope)) {
                hosts.entry(host_prefix(&suspect.url)).or_default().push(suspect);
            }
        }
        let mut reasons = HashMap::new();
        for (prefix, lost) in hosts {
            let census = Census {
                live: self.live_enough(&prefix, lost.len()).await?,
                survivors: Some(self.survivors(&prefix, &lost, None).await?),
                ..Census::default()
            };
            let host = prefix.split('/').nth(2).unwrap_or(&prefix);
            let for_host = guard::reason_to_hold_host(host, &suspicions(&lost), census, self.source.max_removed)
                .or_else(|| evidence.sampled.get(&prefix).cloned());
            for suspect in lost {
                let for_page = || guard::reason_to_hold_page(suspect.suspicion, self.source.max_removed);
                reasons.extend(for_host.clone().or_else(for_page).map(|reason| (suspect.page, reason)));
            }
        }
        Ok(reasons)
    }

    async fn reason_to_hold_all(
        &self,
        lost: &[&Suspect],
        evidence: &Evidence,
        decline: Option<&Decline>,
    ) -> Result<Option<String>> {
        let mut census = Census { recently_removed: evidence.recently_removed, ..Census::default() };
        match decline {
            Some(decline) => {
                census.live = self.context.store.live_pages(&self.source.name).await?;
                let shortfall = decline.shortfall(census.live, &lost.iter().map(|suspect| suspect.page).collect());
                census.recently_removed = census.recently_removed.max(shortfall.removed);
                census.recently_emptied = shortfall.emptied;
            }
            None => census.live = self.live_enough("", lost.len() + evidence.recently_removed).await?,
        }
        let start = evidence.start.as_deref();
        if evidence.by_host {
            census.survivors = Some(self.survivors("", lost, start).await?);
        }
        // A start page is often a table of contents, and may be rewritten like any other. So its loss signals an outage
        // only if it is gone, or if other pages were lost too.
        let is_lost_start = |suspect: &&Suspect| {
            Some(suspect.url.as_str()) == start && (lost.len() > 1 || matches!(suspect.suspicion, Suspicion::Gone(_)))
        };
        let start_lost = evidence.start_lost || lost.iter().any(is_lost_start);
        let is_only_a_cut = matches!(lost, [one] if one.suspicion == Suspicion::Rewritten(guard::Rewrite::Shortened));
        let by_count = guard::reason_to_hold_source(&suspicions(lost), census, self.source.max_removed);
        let for_files = guard::reason_to_hold_files(&suspicions(lost), census, self.source.max_removed)
            .filter(|_| !evidence.by_host && evidence.edits_since.is_none());
        Ok(by_count
            .filter(|_| !is_only_a_cut)
            .or(for_files)
            .or_else(|| start_lost.then(|| "the source's own URL went the same way".into()))
            .or_else(|| evidence.alarm.clone()))
    }

    /// Counts the live pages under `prefix`, but only until `lost` pages are too few of them to be a mass removal.
    async fn live_enough(&self, prefix: &str, lost: usize) -> Result<usize> {
        let enough = (lost as f64 / self.source.max_removed.min(0.5)) as usize;
        Ok(self.context.store.live_up_to(&self.source.name, prefix, enough.saturating_add(1)).await?)
    }

    async fn survivors(&self, prefix: &str, lost: &[&Suspect], start: Option<&str>) -> Result<Survivors> {
        let lost: HashSet<&str> = lost.iter().map(|suspect| suspect.url.as_str()).collect();
        let mut left = self.context.store.indexed_urls(&self.source.name, prefix, lost.len() + 2).await?;
        left.retain(|url| !lost.contains(url.as_str()));
        Ok(match &left[..] {
            // A dry run has not stored the pages that it found.
            _ if self.is_dry() && self.counts().added > 1 => Survivors::Others,
            [] => Survivors::None,
            [only] if Some(only.as_str()) == start => Survivors::StartOnly,
            _ => Survivors::Others,
        })
    }
}

fn suspicions(suspects: &[&Suspect]) -> Vec<Suspicion> {
    suspects.iter().map(|suspect| suspect.suspicion).collect()
}
