//! Loads one page in a tab that shares nothing with any other, waits until it settles, and reads it.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};
use url::Url;

use super::Rendered;
use super::cdp::{Connection, GONE};
use super::relay::{Answer, Paused, Relay, Role};
use crate::fetch::MAX_BODY;

const POLL: Duration = Duration::from_millis(100);
/// A page has settled when neither its requests nor its text have moved for this long.
const QUIET: Duration = Duration::from_millis(500);
/// The quiet time for a page with under `THIN` characters. It is longer, as the page may be a spinner waiting on a
/// timer.
const QUIET_WHEN_THIN: Duration = Duration::from_secs(3);
const THIN: u64 = 200;
/// Tickers and polling never go quiet; such a page is read this long after it loaded.
const RESTLESS: Duration = Duration::from_secs(8);
/// The time allowed for opening the tab, and again for reading the document, on top of the page's own timeout.
const GRACE: Duration = Duration::from_secs(15);
/// The most requests that one page may make. Unbundled applications load some hundreds of modules.
const MAX_REQUESTS: usize = 1000;

const PROBE: &str = include_str!("probe.js");
const SERIALIZE: &str = include_str!("serialize.js");

struct Tab<'a> {
    connection: &'a Connection,
    session: String,
    frame: String,
    traffic: Mutex<Traffic>,
}

#[derive(Default)]
struct Traffic {
    started: usize,
    pending: Vec<(Role, Url)>,
    /// The failed requests for the site's own scripts and data. They are keyed by path, so that a retry that succeeds
    /// clears its failure, and no query string is ever shown.
    failures: BTreeMap<String, String>,
}

/// Closes the tab and drops its cookies and storage, even when the render is cancelled.
struct Context<'a>(&'a Connection, Value);

impl Drop for Context<'_> {
    fn drop(&mut self) {
        self.0.send(None, "Target.disposeBrowserContext", json!({ "browserContextId": self.1 }));
    }
}

pub async fn render(connection: &Connection, relay: &Relay<'_>, limit: Duration) -> Result<Rendered, String> {
    let opened = timeout(limit.saturating_add(GRACE), Tab::open(connection, relay)).await;
    let (_context, tab, events) = opened.map_err(|_| "the browser opened no tab")??;
    tokio::select! {
        failure = tab.serve(events, relay) => Err(failure),
        rendered = tab.load(relay.url, limit) => rendered,
    }
}

impl<'a> Tab<'a> {
    async fn open(
        connection: &'a Connection,
        relay: &Relay<'_>,
    ) -> Result<(Context<'a>, Self, mpsc::Receiver<Value>), String> {
        let call = |method, params| connection.call(None, method, params);
        let text = |value: &Value| value.as_str().unwrap_or_default().to_string();
        let context =
            Context(connection, call("Target.createBrowserContext", json!({})).await?["browserContextId"].take());
        let id = &context.1;
        call("Browser.setDownloadBehavior", json!({ "behavior": "deny", "browserContextId": id })).await?;
        for cookie in relay.cookies.map(|jar| jar.of_host(relay.url)).unwrap_or_default() {
            let mut param = json!({
                "name": cookie.name, "value": cookie.value, "path": cookie.path,
                "secure": cookie.secure, "httpOnly": cookie.http_only,
            });
            param["domain"] = format!("{}{}", if cookie.subdomains { "." } else { "" }, cookie.domain).into();
            // Cookies are set one by one and errors are ignored, so that one refused cookie does not lose the others.
            let _ = call("Storage.setCookies", json!({ "cookies": [param], "browserContextId": id })).await;
        }
        let target = call("Target.createTarget", json!({ "url": "about:blank", "browserContextId": id })).await?;
        let attached =
            call("Target.attachToTarget", json!({ "targetId": target["targetId"], "flatten": true })).await?;
        let (session, frame) = (text(&attached["sessionId"]), text(&target["targetId"]));
        let events = connection.events(&session);
        let tab = Tab { connection, session, frame, traffic: Mutex::default() };
        tab.call("Fetch.enable", json!({})).await?;
        tab.call("Page.enable", json!({})).await?;
        // A tall window, so that what loads as it scrolls into view does load.
        let window = json!({ "width": 1280, "height": 8000, "deviceScaleFactor": 1, "mobile": false });
        tab.call("Emulation.setDeviceMetricsOverride", window).await?;
        Ok((context, tab, events))
    }

    /// Answers the page's requests and dialogs. Returns only when the page is lost, with the reason.
    async fn serve(&self, mut events: mpsc::Receiver<Value>, relay: &Relay<'_>) -> String {
        let mut requests = FuturesUnordered::new();
        loop {
            let mut event = tokio::select! {
                event = events.recv() => match event {
                    Some(event) => event,
                    None => return GONE.into(),
                },
                Some(outcome) = requests.next() => match outcome {
                    Ok(()) => continue,
                    Err(failure) => return failure,
                },
            };
            match event["method"].as_str().unwrap_or_default() {
                "Fetch.requestPaused" => {
                    requests.push(self.relay(relay.classify(event["params"].take(), &self.frame), relay))
                }
                "Page.javascriptDialogOpening" => self.send("Page.handleJavaScriptDialog", json!({ "accept": false })),
                "Inspector.targetCrashed" => return "its tab crashed".into(),
                _ => {}
            }
        }
    }

    async fn relay(&self, request: Paused, relay: &Relay<'_>) -> Result<(), String> {
        let Paused { role, url, .. } = &request;
        let counts = !matches!(role, Role::Style | Role::Needless);
        if counts {
            let mut traffic = self.traffic();
            traffic.started += 1;
            traffic.pending.push((*role, url.clone()));
            if traffic.started > MAX_REQUESTS {
                return Err(format!("it made more than the limit of {MAX_REQUESTS} requests"));
            }
        }
        let Answer { method, params, failure } = relay.answer(&request).await;
        let mut traffic = self.traffic();
        match (role, failure) {
            (Role::Document, Some(failure)) => return Err(failure),
            (Role::OwnData, Some(failure)) => drop(traffic.failures.insert(url.path().into(), failure)),
            (Role::OwnData, None) => drop(traffic.failures.remove(url.path())),
            _ => {}
        }
        if let Some(index) = traffic.pending.iter().position(|it| counts && it.0 == *role && it.1 == *url) {
            traffic.pending.swap_remove(index);
        }
        self.send(method, params);
        Ok(())
    }

    async fn load(&self, url: &Url, limit: Duration) -> Result<Rendered, String> {
        let late = || format!("it did not load in {limit:?} (`timeout` in [fetch])");
        let mut loaded = None;
        let settled = timeout(limit, async {
            let reply = self.call("Page.navigate", json!({ "url": url })).await?;
            if let Some(error) = reply["errorText"].as_str().filter(|error| !error.is_empty()) {
                return Err(format!("the browser would not open it ({error})"));
            }
            self.settle(&mut loaded).await;
            Ok(())
        });
        match settled.await {
            Ok(outcome) => outcome?,
            Err(_) if loaded.is_none() => return Err(late()),
            Err(_) => {}
        }
        let failed_data = self.traffic().trouble();
        let script = format!("({SERIALIZE})({MAX_BODY})");
        let mut page = timeout(limit.min(GRACE), self.evaluate(&script)).await.map_err(|_| late())??;
        let Value::String(html) = page["html"].take() else {
            return Err(format!("the document is over the limit of {} MiB", MAX_BODY >> 20));
        };
        let url = page["url"].as_str().and_then(|url| Url::parse(url).ok());
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or("it left for an error page")?;
        Ok(Rendered { html, url, failed_data })
    }

    /// Returns once the page is at rest. `loaded` holds when its current document finished loading.
    async fn settle(&self, loaded: &mut Option<Instant>) {
        let mut last = (Value::Null, 0);
        let mut quiet_since = Instant::now();
        loop {
            sleep(POLL).await;
            // The probe fails while one document replaces another.
            let probe = self.evaluate(&format!("({PROBE})()")).await.unwrap_or_default();
            let traffic = self.traffic();
            let leaving = traffic.pending.iter().any(|(role, _)| *role == Role::Document);
            *loaded = (probe["parsed"] == true && !leaving).then(|| loaded.unwrap_or_else(Instant::now));
            let thin = probe["length"].as_u64().unwrap_or(0) < THIN;
            let now = (probe, traffic.started);
            if now != last || !traffic.pending.is_empty() {
                (last, quiet_since) = (now, Instant::now());
            }
            let Some(loaded) = loaded else { continue };
            let awaited = traffic.pending.iter().any(|(role, _)| thin || *role == Role::OwnData);
            let quiet = quiet_since.elapsed() >= if thin { QUIET_WHEN_THIN } else { QUIET };
            if quiet || (loaded.elapsed() >= RESTLESS && !awaited) {
                return;
            }
        }
    }

    async fn evaluate(&self, script: &str) -> Result<Value, String> {
        let mut reply = self.call("Runtime.evaluate", json!({ "expression": script, "returnByValue": true })).await?;
        if reply["exceptionDetails"].is_object() {
            return Err("its document could not be read".into());
        }
        Ok(reply["result"]["value"].take())
    }

    async fn call(&self, method: &str, params: Value) -> Result<Value, String> {
        self.connection.call(Some(&self.session), method, params).await
    }

    fn send(&self, method: &str, params: Value) {
        self.connection.send(Some(&self.session), method, params);
    }

    fn traffic(&self) -> MutexGuard<'_, Traffic> {
        self.traffic.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Traffic {
    fn trouble(&self) -> Option<String> {
        let failed = self.failures.iter().next().map(|(path, failure)| format!("{path}: {failure}"));
        let unanswered = self.pending.iter().find(|(role, _)| *role == Role::OwnData);
        failed.or_else(|| unanswered.map(|(_, url)| format!("{}: no reply in time", url.path())))
    }
}
