//! The connector for sources on the web: what a source may reach, how hosts are asked, and what their answers mean.

mod aliases;
mod answer;
mod audit;
mod check;
mod compare;
mod connector;
mod crawl;
mod crawl_scope;
mod diagnosis;
mod discover;
mod download;
mod frontier;
mod host;
mod listing_updates;
mod listings;
mod once;
mod partial;
mod read;
mod recovery;
mod redirect;
mod request;
mod sessions;
mod soft404;
mod start;
mod throttle;
mod waiting;

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, RwLock};

pub use compare::{Finding, PageReader};
pub(super) use connector::Site;
pub(super) use download::{Downloaded, Downloader, Refused};
pub use once::extract_one;
use tokio::sync::OnceCell;
use unstale_core::Time;
use unstale_core::classify::Absent;
use unstale_core::config::FetchConfig;
use unstale_extract::robots::Robots;
use unstale_net::browser::Browser;
use unstale_net::cookies::Cookies;
use unstale_net::fetch::{BodyBudget, Fetcher};

use self::crawl_scope::CrawlScope;
use self::host::Host;
use self::throttle::Throttle;
use crate::lock::locked;
use crate::sources::Urgency;
use crate::{Error, Evidence, ProblemKind, Result, Run, notes};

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
        self.fetcher.get_or_init(new).as_ref().map_err(|cause| Error::usage(format!("unstale.toml: [fetch]: {cause}")))
    }
}

/// One run's visit to a source's hosts, and what it has learned of them.
struct Visit {
    web: Arc<Web>,
    run: Arc<Run>,
    urgency: Urgency,
    /// True in a full pass, which checks every page and does not rely on what earlier runs learned.
    full: bool,
    scope: RwLock<Arc<CrawlScope>>,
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
    last_wait: waiting::LastWait,
    /// How many of the source's pages were held when the visit began.
    held_at_first: usize,
}

impl Visit {
    async fn begin(web: &Arc<Web>, run: &Arc<Run>, urgency: Urgency, full: bool) -> Result<Arc<Self>> {
        web.fetcher()?;
        let source = &run.source;
        let cookies = source.web.cookies.clone().map(Cookies::new);
        if let Some(Err(cause)) = cookies.as_ref().map(Cookies::check) {
            run.problem(ProblemKind::Configuration, cause);
        }
        if full && run.options.force {
            run.save(&notes::session_ids(&source.name), None).await?;
        }
        let (scope, problems) = CrawlScope::of(&run.context, source).await?;
        problems.into_iter().for_each(|problem| run.problem(ProblemKind::Configuration, problem));
        Ok(Arc::new(Self {
            web: web.clone(),
            run: run.clone(),
            urgency,
            full,
            scope: RwLock::new(Arc::new(scope)),
            headers: source.web.headers.iter().map(|(name, value)| (name.clone(), value.expose().to_owned())).collect(),
            cookies,
            hosts: Memo::default(),
            listings: Memo::default(),
            absent: Memo::default(),
            aliases: aliases::Aliases::default(),
            tested_parameters: Memo::default(),
            start_lost: AtomicBool::new(false),
            last_wait: waiting::LastWait::default(),
            held_at_first: run.context.store.count_held(&source.name).await?,
        }))
    }

    fn scope(&self) -> Arc<CrawlScope> {
        self.scope.read().unwrap_or_else(|poisoned| poisoned.into_inner()).clone()
    }

    /// Returns a URL or a cause as it may stand in a log: with no secret, and no control character.
    fn loggable(&self, text: impl ToString) -> String {
        unstale_core::printable(&self.run.context.config.secrets.hide(&text.to_string())).into_owned()
    }

    fn log_left_out(&self, url: &url::Url, reason: &str) {
        tracing::debug!(url = self.loggable(url), reason = self.loggable(reason), "left out");
    }

    /// Returns what the visit has shown of the source as a whole.
    fn evidence(&self) -> Evidence {
        let start = self.scope().start.as_ref().map(url::Url::to_string);
        Evidence { by_host: true, start, start_lost: self.start_lost.load(Ordering::Relaxed), ..Evidence::default() }
    }

    fn may_be_private(&self, url: &url::Url) -> bool {
        !self.run.source.web.public_only && self.scope().is_home(url)
    }

    /// Replaces the scope, and keeps what is known of session ids.
    fn set_scope(&self, scope: CrawlScope) {
        let mut current = self.scope.write().unwrap_or_else(|poisoned| poisoned.into_inner());
        *current = Arc::new(scope.with_sessions(current.sessions.clone()));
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
