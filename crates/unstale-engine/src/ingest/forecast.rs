//! Says what reading a source's stored bodies again will cost, before any of the new text is queued for embedding.

use std::sync::Arc;

use unstale_core::config::{EmbedderConfig, EmbedderKind};
use unstale_net::embed;

use super::{DryRun, reprocess};
use crate::report::plural;
use crate::{Advice, Event, Result, Run};

/// Reprocesses the pages at `urls` without storing them, and tells the observer what their new text costs to embed.
/// That reads each body twice, so it is done only if a server embeds, which may charge for it.
pub async fn announce(run: &Arc<Run>, urls: &[String]) -> Result<()> {
    let embedder = &run.context.config.embedder;
    if run.is_dry() || urls.is_empty() || matches!(embedder.kind, EmbedderKind::Local | EmbedderKind::None) {
        return Ok(());
    }
    let dry_run = Arc::<DryRun>::default();
    reprocess::pages(&run.dry_twin(dry_run.clone()), urls.to_vec()).await?;
    let (chunks, tokens) = dry_run.cost();
    if chunks == 0 {
        return Ok(());
    }
    let notice = format!(
        "{}: {} will be read again, since unstale or the source's settings changed: {}\n\
         Text that stays the same keeps its vector",
        run.source.name,
        plural(urls.len(), "stored page"),
        embedding_cost(embedder, chunks, tokens)
    );
    run.context.tell(Event::Notice(&notice));
    Ok(())
}

/// Says how much there is to embed. If that is past the daily cap, a second line says how long it takes.
pub fn embedding_cost(embedder: &EmbedderConfig, chunks: usize, tokens: usize) -> String {
    let mut cost = format!("{} to embed, about {}", plural(chunks, "chunk"), plural(tokens, "token"));
    if let Some(cap) = embed::daily_cap(embedder).filter(|cap| tokens as u64 > *cap) {
        let days = (tokens as u64).div_ceil(cap.max(1));
        cost += &format!("\nWithin `max_tokens` that takes {days} days. {}", Advice::AcceptCost);
    }
    cost
}
