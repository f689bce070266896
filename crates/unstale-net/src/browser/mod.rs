//! Renders pages that need JavaScript, in a headless Chromium.
//!
//! The browser has no network of its own. Each request of a page is handed to the fetcher, so the same proxy, limits and
//! guard against private addresses hold, and what cannot be handed over (WebSockets, WebRTC) goes nowhere.

mod cdp;
mod process;
mod relay;
mod tab;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, Semaphore};
use url::Url;

use crate::cookies::Cookies;
use crate::fetch::Fetcher;
use cdp::Connection;
use process::Process;
use relay::Relay;

/// The most pages that are rendered at once. A tab takes about 100 MB, and most of a core while it loads.
const TABS: usize = 4;

pub struct Browser {
    timeout: Duration,
    fetcher: Result<Fetcher, String>,
    tabs: Semaphore,
    process: Mutex<Option<Process>>,
}

#[derive(Clone, Debug)]
pub struct Rendered {
    /// The document as scripts left it, with open shadow roots in place. It declares UTF-8.
    pub html: String,
    /// Where the page ended, after any navigation.
    pub url: Url,
    /// A script or data request to the same site failed, so the text may be an error state.
    pub failed_data: Option<String>,
}

#[derive(thiserror::Error, Debug)]
pub enum RenderError {
    #[error("{0}")]
    NoBrowser(String),
    #[error("{0}")]
    Failed(String),
}

impl Browser {
    /// Starts nothing until the first page is rendered.
    pub fn new(timeout: Duration, proxy: Option<&str>) -> Self {
        Self { timeout, fetcher: Fetcher::new(timeout, proxy), tabs: Semaphore::new(TABS), process: Mutex::default() }
    }

    /// Loads `url` and returns its document. `headers` are sent only to the origin of `url`. With `private_ok`, that
    /// origin may be at a private address. Other origins never may.
    pub async fn render(
        &self,
        url: &Url,
        headers: &[(String, String)],
        cookies: Option<&Cookies>,
        private_ok: bool,
    ) -> Result<Rendered, RenderError> {
        let fetcher = self.fetcher.as_ref().map_err(|cause| RenderError::Failed(cause.clone()))?;
        let _tab = self.tabs.acquire().await;
        let relay = Relay::new(fetcher, url, headers, cookies, private_ok);
        let mut connection = self.connection().await?;
        let mut outcome = tab::render(&connection, &relay, self.timeout).await;
        if outcome.is_err() && !connection.answers().await {
            // Another page may have brought the browser down, so this one gets a second try.
            connection = self.connection().await?;
            outcome = tab::render(&connection, &relay, self.timeout).await;
        }
        outcome.map_err(|cause| RenderError::Failed(format!("could not render the page: {cause}")))
    }

    /// Ends the browser, if one runs, and waits until it and its profile folder are gone.
    pub async fn close(&self) {
        if let Some(process) = self.process.lock().await.take() {
            process.end().await;
        }
    }

    async fn connection(&self) -> Result<Arc<Connection>, RenderError> {
        let mut slot = self.process.lock().await;
        if let Some(dead) = slot.take_if(|process| process.connection.is_closed()) {
            dead.end().await;
        }
        let process = match &mut *slot {
            Some(process) => process,
            empty => empty.insert(Process::start().await?),
        };
        Ok(process.connection.clone())
    }
}
