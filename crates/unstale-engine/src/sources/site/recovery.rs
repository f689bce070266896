//! Asks again for held pages when a site has recovered during a run.
//!
//! The pages that were asked for just before the recovery still look lost. They may be too few for the guard to go on
//! holding them, so it would remove them.

use url::Url;

use super::Visit;
use super::check::{Candidate, FoundBy};
use super::frontier::Frontier;
use crate::Result;

/// If any held page has come back since the visit began, checks once more those that it has found still lost.
pub async fn recheck_held(visit: &Visit, frontier: &mut Frontier) -> Result<()> {
    let run = &visit.run;
    if visit.held_at_first == 0 || run.is_dry() {
        return Ok(());
    }
    let mut held = run.suspects().await?;
    held.retain(|suspect| suspect.is_held);
    if held.len() >= visit.held_at_first {
        return Ok(());
    }
    held.retain(|suspect| suspect.seen >= run.started && !suspect.unconfirmed);
    run.count(|counts| counts.checked = counts.checked.saturating_sub(held.len()));
    for url in held.iter().filter_map(|suspect| Url::parse(&suspect.url).ok()) {
        frontier.push(Candidate::new(url, FoundBy::Ledger));
    }
    frontier.drain().await
}
