//! Sources on the web: what a source may reach, how hosts are asked, and what their answers mean.

mod aliases;
mod answer;
mod audit;
mod check;
mod crawl;
mod diagnosis;
mod discover;
mod download;
mod frontier;
mod host;
mod listing_updates;
mod listings;
mod once;
mod partial;
mod reach;
mod read;
mod redirect;
mod request;
mod sessions;
mod soft404;
mod start;
mod throttle;

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock, RwLock};

pub use crawl::sync;
pub use diagnosis::{absence, covered};
pub use discover::failure_note;
pub use download::download;
pub use once::extract_one;
pub use partial::PartialCrawl;
pub use request::rate_for;
pub use sessions::session_id;
use tokio::sync::OnceCell;
use unstale_core::Time;
use unstale_core::classify::Absent;
use unstale_core::config::FetchConfig;
use unstale_extract::robots::Robots;
use unstale_net::browser::Browser;
use unstale_net::cookies::Cookies;
use unstale_net::fetch::{BodyBudget, Fetcher};

use self::host::Host;
use self::reach::Reach;
use self::throttle::Throttle;
use crate::run::{Run, locked};
use crate::{Error, Result};

/// Who is waiting for a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    /// Nobody waits, so the pauses that hosts asked of earlier runs are heeded.
    Schedule,
    /// A person or a hook asked for it.
    Asked,
    /// A question waits for the answer, so nothing is tried twice, no validator is trusted and no link is followed.
    Question,
}

/// Holds each robots.txt by source and origin, with the time that it was read, for checks of a few pages.
type RobotsCache = HashMap<(String, String), (Time, Arc<Robots>)>;

/// What all runs of a process share.
pub struct Web {
    config: FetchConfig,
    fetcher: OnceLock<std::result::Result<Fetcher, String>>,
    pub browser: Browser,
    throttles: Memo<String, Throttle>,
    bodies: BodyBudget,
    robots: Mutex<RobotsCache>,
}

impl Web {
    pub fn new(config: &FetchConfig) -> Self {
        let browser = Browser::new(config.timeout.0, config.proxy.as_ref().map(|proxy| proxy.expose()));
        Self {
            config: config.clone(),
            fetcher: OnceLock::new(),
            browser,
            throttles: Memo::default(),
            bodies: BodyBudget::default(),
            robots: Mutex::default(),
        }
    }

    fn fetcher(&self) -> Result<&Fetcher> {
        let new = || Fetcher::new(self.config.timeout.0, self.config.proxy.as_ref().map(|proxy| proxy.expose()));
        self.fetcher.get_or_init(new).as_ref().map_err(|cause| Error::Usage(format!("unstale.toml: [fetch]: {cause}")))
    }
}

/// One run's visit to a source's hosts, and what it has learned of them.
pub struct Visit {
    pub run: Arc<Run>,
    urgency: Urgency,
    /// Every page is checked, so nothing learned by earlier runs is relied on.
    full: bool,
    reach: RwLock<Arc<Reach>>,
    headers: Vec<(String, String)>,
    cookies: Option<Cookies>,
    hosts: Memo<String, Host>,
    listings: Memo<String, OnceCell<listings::Read>>,
    absent: Memo<String, OnceCell<Absent>>,
    aliases: aliases::Aliases,
    /// The parameters that this run has tested for being session ids, by name.
    tested_parameters: Memo<String, OnceCell<()>>,
    /// The source's own listing worked before, and does not now.
    start_lost: AtomicBool,
    /// When set, a successful body goes into this file, not into memory.
    spool: OnceLock<std::fs::File>,
}

impl Visit {
    async fn begin(run: &Arc<Run>, urgency: Urgency, full: bool) -> Result<Arc<Self>> {
        run.engine.web.fetcher()?;
        let source = &run.source;
        let cookies = source.cookies.clone().map(Cookies::new);
        if let Some(Err(cause)) = cookies.as_ref().map(Cookies::check) {
            run.problem(cause);
        }
        if full && run.options.force && !run.is_dry() {
            sessions::forget(&run.engine, source).await?;
        }
        let (reach, problems) = Reach::of(&run.engine, source).await?;
        problems.into_iter().for_each(|problem| run.problem(problem));
        Ok(Arc::new(Self {
            run: run.clone(),
            urgency,
            full,
            reach: RwLock::new(Arc::new(reach)),
            headers: source.headers.iter().map(|(name, value)| (name.clone(), value.expose().to_owned())).collect(),
            cookies,
            hosts: Memo::default(),
            listings: Memo::default(),
            absent: Memo::default(),
            aliases: aliases::Aliases::default(),
            tested_parameters: Memo::default(),
            start_lost: AtomicBool::new(false),
            spool: OnceLock::new(),
        }))
    }

    fn reach(&self) -> Arc<Reach> {
        self.reach.read().unwrap_or_else(|poisoned| poisoned.into_inner()).clone()
    }

    /// Returns a URL or a cause as it may stand in a log: with no secret, and no control character.
    fn loggable(&self, text: impl ToString) -> String {
        unstale_core::printable(&self.run.engine.config.secrets.hide(&text.to_string())).into_owned()
    }

    fn log_left_out(&self, url: &url::Url, reason: &str) {
        tracing::debug!(
            source = self.run.source.name,
            url = self.loggable(url),
            reason = self.loggable(reason),
            "left out"
        );
    }

    fn may_be_private(&self, url: &url::Url) -> bool {
        !self.run.source.public_only && self.reach().is_home(url)
    }

    /// Replaces the reach, and keeps what is known of session ids.
    fn set_reach(&self, reach: Reach) {
        let mut current = self.reach.write().unwrap_or_else(|poisoned| poisoned.into_inner());
        *current = Arc::new(reach.with_sessions(current.sessions.clone()));
    }
}

/// One shared value for each key, made when first asked for.
struct Memo<K, V>(Mutex<HashMap<K, Arc<V>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Default> Memo<K, V> {
    fn get(&self, key: K) -> Arc<V> {
        locked(&self.0).entry(key).or_default().clone()
    }
}

fn origin(url: &url::Url) -> &str {
    &url[..url::Position::BeforePath]
}
