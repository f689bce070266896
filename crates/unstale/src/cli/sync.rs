//! `sync` and `reprocess`.

use clap::Args;
use unstale::{Shard, SyncOptions};

use super::exit::{Exit, Result};
use super::{Context, log, summary};

#[derive(Args)]
pub struct Sync {
    /// The sources to check [default: all]
    #[arg(value_name = "SOURCE")]
    sources: Vec<String>,
    /// Check only what the schedule asks for, as from cron
    #[arg(long, conflicts_with_all = ["force", "accept_removals"])]
    due: bool,
    /// Take only this share of the hosts, such as 0/4
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Download every page, whatever its validators say
    #[arg(long)]
    force: bool,
    /// Fetch, but store nothing: say what would change, and how many tokens that would cost
    #[arg(long)]
    dry_run: bool,
    /// Carry out removals that are held because so many pages went at once
    #[arg(long)]
    accept_removals: bool,
    /// Embed past the daily `max_tokens`, this once
    #[arg(long)]
    accept_cost: bool,
}

impl Sync {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let Self { sources, due, shard, force, dry_run, accept_removals, accept_cost } = self;
        let index = context.open().await?;
        if index.source_names().is_empty() && sources.is_empty() {
            log::note("unstale.toml has no [[source]]; add one with: unstale add URL");
        }
        let options =
            SyncOptions { force, dry_run, accept_removals, accept_cost, due, shard, ..SyncOptions::default() };
        summary::print(context, &index.sync_with(&sources, &options).await?)
    }
}

#[derive(Args)]
pub struct Reprocess {
    /// The sources to reprocess [default: all]
    #[arg(value_name = "SOURCE")]
    sources: Vec<String>,
}

impl Reprocess {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        summary::print(context, &context.open().await?.reprocess(&self.sources).await?)
    }
}
