//! Replays a history of changes, and compares scheduling policies at equal cost. It needs no index.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use unstale_core::simulate::{Setup, Trace};
use unstale_core::time::DAY;
use unstale_extract::records::read::unpacked;

use super::{Error, Policy, SimulatedSitemap, SimulationOutcome};

/// A trace is held in memory whole.
const MAX_TRACE_BYTES: u64 = 1 << 30;

/// What [`simulate`] compares, and under what conditions.
#[derive(Clone, Debug)]
pub struct SimulateOptions {
    /// The one policy to try. By default all are tried.
    pub policy: Option<Policy>,
    /// Each policy may fetch as often as checking every page this often would. The default is 7 days.
    pub every: Duration,
    /// What the site's sitemap says. By default it has none.
    pub sitemap: SimulatedSitemap,
    /// The longest wait between two checks of a page. The default is 90 days.
    pub max_age: Option<Duration>,
    /// The shortest wait between two checks of a page. The default is an hour.
    pub min_interval: Option<Duration>,
    /// The length of the trace. The default is two years, or up to its last event.
    pub hours: Option<f64>,
    /// Varies the random phases.
    pub seed: u64,
}

impl Default for SimulateOptions {
    fn default() -> Self {
        Self {
            policy: None,
            every: DAY * 7,
            sitemap: SimulatedSitemap::None,
            max_age: None,
            min_interval: None,
            hours: None,
            seed: 1,
        }
    }
}

/// Returns what each policy achieves on the trace in this file. It blocks while it computes.
///
/// A trace is JSON Lines, also gzipped, with one page a line: `{"path": "a.md", "change_times": [HOURS, ...]}`.
pub fn simulate(trace: impl AsRef<Path>, options: &SimulateOptions) -> Result<Vec<SimulationOutcome>, Error> {
    let path = trace.as_ref();
    let trace = read(path, options.hours).map_err(|cause| Error::usage(format!("{}: {cause}", path.display())))?;
    let usual = Setup::every(options.every);
    let setup = Setup {
        max_age: options.max_age.unwrap_or(usual.max_age),
        min_interval: options.min_interval.unwrap_or(usual.min_interval),
        sitemap: options.sitemap,
        seed: options.seed,
        ..usual
    };
    let policies = options.policy.map_or(Policy::ALL.to_vec(), |only| vec![only]);
    let replay = |policy| unstale_core::simulate::simulate(&trace, policy, &setup).map_err(Error::usage);
    policies.into_iter().map(replay).collect()
}

fn read(path: &Path, hours: Option<f64>) -> Result<Trace, String> {
    let file = File::open(path).map_err(|error| error.to_string())?;
    let mut bytes = Vec::new();
    unpacked(file).take(MAX_TRACE_BYTES + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    if bytes.len() as u64 > MAX_TRACE_BYTES {
        return Err("it is over the limit of 1 GiB; leave some pages out".into());
    }
    Trace::parse(&unstale_extract::decode(&bytes, Some("text/plain")), hours)
}
