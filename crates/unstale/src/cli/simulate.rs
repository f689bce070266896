//! `simulate`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use unstale::{Policy, SimulateOptions, SimulatedSitemap, simulate};

use super::exit::{Exit, Result};
use super::output::{Out, number};
use super::{Context, flags};

#[derive(Args)]
pub struct Simulate {
    /// JSON Lines, also gzipped: one page a line, as {"path": "a.md", "change_times": [HOURS, ...]}
    trace: PathBuf,
    /// unstale, uniform, buckets or nutch [default: all]
    #[arg(long)]
    policy: Option<Policy>,
    /// Each policy may fetch as often as checking every page this often would
    #[arg(long, value_name = "DURATION", default_value = "7d", value_parser = flags::duration)]
    every: Duration,
    /// The `lastmod` of the site's sitemap: none, honest, frozen or now
    #[arg(long, default_value = "none")]
    sitemap: SimulatedSitemap,
    /// The longest wait between two checks of a page [default: 90d]
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    max_age: Option<Duration>,
    /// The shortest [default: 1h]
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    min_interval: Option<Duration>,
    /// The length of the trace [default: two years, or up to its last event]
    #[arg(long)]
    hours: Option<f64>,
    /// Varies the random phases
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

impl Simulate {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let Self { trace, policy, every, sitemap, max_age, min_interval, hours, seed } = self;
        let options = SimulateOptions { policy, every, sitemap, max_age, min_interval, hours, seed };
        let simulated = tokio::task::spawn_blocking(move || simulate(trace, &options)).await;
        let outcomes = simulated.map_err(unstale::Error::from)??;
        let mut out = Out::new();
        for outcome in &outcomes {
            if context.json {
                out.json(outcome)?;
                continue;
            }
            let policy = outcome.policy.name();
            let fetches = number(outcome.fetches as usize);
            let stale = outcome.stale_share * 100.0;
            let delay = outcome.mean_delay_hours;
            out.line(format_args!(
                "{policy:<8} {fetches:>11} fetches  {stale:>6.3}% stale  a change waits {delay:.1} h"
            ))?;
        }
        out.finish()?;
        Ok(Exit::Done)
    }
}
