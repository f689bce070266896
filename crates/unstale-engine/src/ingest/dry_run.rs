//! A dry run's stand-in for the store: counts what would be written and embedded.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use unstale_core::page::ChangeKind;
use unstale_core::plan::{Staged, Text, Write};
use unstale_core::{Hash, chunk};
use unstale_store::Suspect;

use super::Run;
use crate::Result;
use crate::lock::locked;

#[derive(Default)]
pub struct DryRun(Mutex<Seen>);

#[derive(Default)]
struct Seen {
    suspects: HashMap<String, Vec<Suspect>>,
    unpaid: HashSet<Hash>,
    tokens: usize,
}

impl DryRun {
    /// Returns the chunks and tokens that would be embedded.
    pub fn cost(&self) -> (usize, usize) {
        let seen = locked(&self.0);
        (seen.unpaid.len(), seen.tokens)
    }

    pub(super) fn suspects(&self, source: &str) -> Vec<Suspect> {
        locked(&self.0).suspects.get(source).cloned().unwrap_or_default()
    }

    pub(super) async fn take(&self, run: &Run, Write { page, text, change, staged, .. }: Write) -> Result<()> {
        run.count(|counts| match change.map(|change| change.kind) {
            Some(ChangeKind::Added) => counts.added += 1,
            Some(ChangeKind::Changed) => counts.changed += 1,
            Some(ChangeKind::Removed) => counts.removed += 1,
            None => {}
        });
        if let Some(staged) = &staged {
            let (suspicion, url) = (staged.suspicion(), page.url.clone());
            let is_held = page.state == unstale_core::page::State::Held;
            let suspect = Suspect { page: page.id, url, suspicion, seen: page.last_tried, unconfirmed: false, is_held };
            locked(&self.0).suspects.entry(page.source.clone()).or_default().push(suspect);
        }
        let chunks = match (text, staged) {
            (Text::Replace { chunks, .. }, _) => chunks,
            (_, Some(Staged::Rewrite(capture, _))) => chunk::chunks(&page.source, &page.url, &capture.document),
            _ => return Ok(()),
        };
        let Some(model) = unstale_net::embed::identity(&run.context.config.embedder) else { return Ok(()) };
        let paid = run.context.store.paid_for(model, chunks.iter().map(|chunk| chunk.hash).collect()).await?;
        let mut seen = locked(&self.0);
        for (chunk, paid) in chunks.iter().zip(paid) {
            if !paid && seen.unpaid.insert(chunk.hash) {
                seen.tokens += chunk::estimate_tokens(&chunk.embedded);
            } else {
                run.count(|counts| counts.chunks_reused += 1);
            }
        }
        Ok(())
    }
}
