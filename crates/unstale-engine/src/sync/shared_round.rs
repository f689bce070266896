//! Shares the due pages of one source among the workers of a PostgreSQL store.
//!
//! The worker with the source's lease leads the round. It keeps the round's cursor in a note, from which it and any
//! helpers take one batch after another. A helper only checks pages, so what it finds lost stays staged. The leader
//! closes the round, waits for its helpers, and then has the guard decide once about all that is staged.
//!
//! Each helper holds a numbered lease of its own, and the leader waits by taking each of those. So a helper that has
//! died is not waited for, and one that was frozen can commit nothing afterwards. Its pages are still due, and the
//! leader checks them. Nor can a helper commit once the source's lease has a new owner.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::sleep;
use unstale_core::config::Source;
use unstale_core::page::Page;
use unstale_core::schedule::Scheduler;
use unstale_store::Fence;

use super::batches::has_backlog;
use crate::lock::locked;
use crate::notes::{self, OpenRound, RoundCursor};
use crate::sources::PageChecker;
use crate::{Context, Options, Result, Run, lease};

/// How often the leader looks whether a helper has finished.
const POLL: Duration = Duration::from_millis(50);

/// One worker's part in a shared round.
pub struct SharedRound {
    /// The leader's lease, which also tells this round from any later one.
    leader: Fence,
    /// The round's cursor when this worker opened or joined it.
    pub first_seen: RoundCursor,
}

/// Whether the source has due pages that several workers would check sooner than one.
pub async fn is_worth_sharing(
    context: &Context,
    source: &Source,
    checker: &dyn PageChecker,
    options: &Options,
) -> Result<bool> {
    let may_share = context.config.store.url.is_some() && options.shard.is_none() && !options.dry_run;
    Ok(may_share && checker.gains_from_workers() && has_backlog(context, &source.name).await?)
}

impl SharedRound {
    /// Lets other workers join the run's round. Returns `None` if the run does not hold the source's lease.
    pub async fn open(run: &Run, scheduler: &Mutex<Scheduler>) -> Result<Option<Self>> {
        let Some(leader) = run.fence.clone() else { return Ok(None) };
        let allowance = Some(locked(scheduler).allowance());
        let cursor = RoundCursor { allowance, ..RoundCursor::first(run, scheduler) };
        let round = OpenRound { leader: leader.clone(), cursor: cursor.clone(), helpers: 0, pages_of_helpers: 0 };
        notes::open_round(&run.source.name).write_fenced(&run.context.store, &round, &leader).await?;
        Ok(Some(Self { leader, first_seen: cursor }))
    }

    /// Joins the source's round, if one is open and has pages left. Returns it with the helper's lease.
    pub async fn join(context: &Context, source: &str) -> Result<Option<(Self, lease::Held)>> {
        let note = notes::open_round(source);
        while let Some((text, mut round)) = note.read_to_swap(&context.store).await? {
            if round.cursor.is_at_end() {
                break;
            }
            let mut number = 0;
            let held = loop {
                match context.try_lease(&lease::of_helper(source, number)).await? {
                    Some(held) => break held,
                    None => number += 1,
                }
            };
            round.helpers = round.helpers.max(number + 1);
            match note.swap(&context.store, text, Some(&round), &round.leader).await {
                Ok(true) => return Ok(Some((Self { leader: round.leader, first_seen: round.cursor }, held))),
                Ok(false) => {}
                // The note was left by a leader that died.
                Err(error) if error.is_lost_lease() => break,
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    /// Returns the fence for the commits of the helper that has this lease.
    pub fn fence_of(&self, helper: &lease::Held) -> Fence {
        helper.fence().within(self.leader.clone())
    }

    /// Takes up to `most` pages that no other worker gets, and sets `seen` to the round's cursor after them. Returns
    /// `None` once the round has no more, or is closed.
    pub async fn take(&self, run: &Run, seen: &mut RoundCursor, most: usize) -> Result<Option<Vec<Page>>> {
        let note = notes::open_round(&run.source.name);
        while let Some((text, mut round)) = self.read(run).await? {
            let Some(pages) = round.cursor.advance(run, most).await? else { break };
            if run.is_helper {
                round.pages_of_helpers += pages.len();
            }
            if note.swap(&run.context.store, text, Some(&round), &self.leader).await? {
                *seen = round.cursor;
                return Ok(Some(pages));
            }
        }
        Ok(None)
    }

    /// Ends the round, and returns once no helper can commit any more. Returns how many pages the helpers took.
    pub async fn close(self, run: &Run) -> Result<usize> {
        let (context, source) = (&run.context, &run.source.name);
        while let Some((text, round)) = self.read(run).await? {
            if !notes::open_round(source).swap(&context.store, text, None, &self.leader).await? {
                continue;
            }
            for number in 0..round.helpers {
                while context.try_lease(&lease::of_helper(source, number)).await?.is_none() {
                    sleep(POLL).await;
                }
            }
            return Ok(round.pages_of_helpers);
        }
        Ok(0)
    }

    async fn read(&self, run: &Run) -> Result<Option<(String, OpenRound)>> {
        let round = notes::open_round(&run.source.name).read_to_swap(&run.context.store).await?;
        Ok(round.filter(|(_, round)| round.leader == self.leader))
    }
}
