//! `simulate`.

use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use unstale_core::simulate::{Outcome, Policy, Setup, Sitemap, Trace, simulate};
use unstale_extract::records::read::unpacked;

use super::exit::{Error, Exit, Result};
use super::output::{Out, number};
use super::{Context, flags};

const LARGEST_TRACE: u64 = 1 << 30;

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
    sitemap: Sitemap,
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
        let outcomes =
            tokio::task::spawn_blocking(move || self.outcomes()).await.map_err(unstale_engine::Error::from)??;
        let mut out = Out::new();
        for outcome in &outcomes {
            if context.json {
                out.json(outcome)?;
                continue;
            }
            let (policy, fetches) = (outcome.policy.name(), number(outcome.fetches as usize));
            let (stale, delay) = (outcome.stale_share * 100.0, outcome.mean_delay_hours);
            out.line(format_args!(
                "{policy:<8} {fetches:>11} fetches  {stale:>6.3}% stale  a change waits {delay:.1} h"
            ))?;
        }
        out.finish()?;
        Ok(Exit::Done)
    }

    fn outcomes(self) -> Result<Vec<Outcome>> {
        let wrong = |problem: String| Error::usage(format!("{}: {problem}", self.trace.display()));
        let mut bytes = Vec::new();
        let read = std::fs::File::open(&self.trace)
            .and_then(|file| unpacked(file).take(LARGEST_TRACE + 1).read_to_end(&mut bytes));
        if read.map_err(|error| wrong(error.to_string()))? as u64 > LARGEST_TRACE {
            return Err(wrong("it is over the limit of 1 GiB; leave some pages out".into()));
        }
        let trace = Trace::parse(&unstale_extract::decode(&bytes, Some("text/plain")), self.hours).map_err(wrong)?;
        let usual = Setup::every(self.every);
        let (max_age, min_interval) =
            (self.max_age.unwrap_or(usual.max_age), self.min_interval.unwrap_or(usual.min_interval));
        let setup = Setup { max_age, min_interval, sitemap: self.sitemap, seed: self.seed, ..usual };
        let policies = Policy::ALL.into_iter().filter(|policy| self.policy.is_none_or(|only| only == *policy));
        policies.map(|policy| simulate(&trace, policy, &setup).map_err(Error::usage)).collect()
    }
}
