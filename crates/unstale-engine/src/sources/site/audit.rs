//! Detects hosts that answer 304 for changed pages. After one such answer, a host gets no more conditional requests.

use std::collections::BTreeMap;
use std::sync::Arc;

use unstale_core::page::Page;
use unstale_core::plan::Outcome;
use url::Url;

use super::check::{Candidate, FoundBy};
use super::frontier::Frontier;
use super::request::Validators;
use super::{Visit, origin};
use crate::Result;
use crate::lock::locked;

/// One 304 in this many is asked again without validators.
pub const ONE_IN: usize = 40;

/// Downloads a sample of each host's pages that answered 304, starting with those downloaded longest ago. If a host's
/// 304 proves wrong, all its other such pages are downloaded too.
pub async fn sample(visit: &Arc<Visit>, frontier: &mut Frontier) -> Result<()> {
    let mut vouched = std::mem::take(&mut frontier.vouched);
    vouched.sort_unstable();
    let mut hosts: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (_, url) in vouched {
        if let Ok(parsed) = Url::parse(&url) {
            hosts.entry(origin(&parsed).to_owned()).or_default().push(url);
        }
    }
    let audited = hosts.values_mut().flat_map(|urls| urls.drain(..(urls.len() / ONE_IN).max(1)).collect::<Vec<_>>());
    again(visit, frontier, audited.collect()).await?;
    let lied = hosts.into_iter().filter(|(host, _)| locked(&visit.hosts.get(host.clone()).health).lied);
    again(visit, frontier, lied.flat_map(|(_, urls)| urls).collect()).await
}

async fn again(visit: &Visit, frontier: &mut Frontier, urls: Vec<String>) -> Result<()> {
    if urls.is_empty() {
        return Ok(());
    }
    visit.run.flush().await?;
    visit.run.count(|counts| {
        (counts.checked, counts.unchanged) = (counts.checked - urls.len(), counts.unchanged - urls.len())
    });
    urls.iter()
        .filter_map(|url| Url::parse(url).ok())
        .for_each(|url| frontier.push(Candidate { url, found_by: FoundBy::Ledger, unconditional: true }));
    frontier.drain().await
}

impl Visit {
    /// If a download found new text, repeats the request with the old validators. A host that answers 304 to that is
    /// marked as distrusted.
    pub(super) async fn audit(&self, old: &Page, url: &Url, outcome: &Outcome) -> Result<()> {
        let Outcome::Fetched(capture) = outcome else { return Ok(()) };
        let receipt = &old.receipt;
        let validators = Validators { etag: receipt.etag.as_deref(), last_modified: receipt.last_modified.as_deref() };
        let same_reading = old.recipe == capture.recipe && receipt.via == capture.receipt.via;
        if !validators.any()
            || !same_reading
            || old.hash == Some(capture.document.hash())
            || !self.trusts_validators(url).await?
        {
            return Ok(());
        }
        let answered_by = receipt.answered_by.as_deref().and_then(|url| Url::parse(url).ok());
        let vouches =
            self.request(answered_by.as_ref().unwrap_or(url), validators).await?.is_ok_and(|reply| reply.status == 304);
        if vouches && !std::mem::replace(&mut locked(&self.host(url).health).lied, true) {
            self.run.note(format!("{url} changed though its host answered \"not modified\", so that host's pages are now always downloaded"));
            if !self.run.is_dry() {
                self.run.context.store.distrust(origin(url)).await?;
            }
        }
        Ok(())
    }
}
