//! Pushes each change and alert to every `[[notify]]` receiver: at least once, and in order. Each has its own cursor.

use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::sleep;
use unstale_core::Hash;
use unstale_core::config::NotifyConfig;
use unstale_net::webhook::Receiver;
use unstale_store::{Batch, ChangeQuery};

use crate::report::plural;
use crate::{Engine, Event, Result, now};

const STRETCH: usize = 64;
const POLL: Duration = Duration::from_millis(300);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Serialize)]
pub struct NotifyLag {
    /// The receiver's origin. The rest of its URL may be a key.
    pub name: String,
    pub pending: usize,
    pub error: Option<String>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Cursor {
    seq: i64,
    error: Option<String>,
}

fn note_of(config: &NotifyConfig) -> String {
    format!("notify/{:.16}", Hash::of(config.url.expose()).to_string())
}

impl NotifyLag {
    pub fn problem(&self) -> Option<String> {
        let (name, behind, error) = (&self.name, plural(self.pending, "event"), self.error.as_ref()?);
        Some(format!(
            "the receiver at {name} is {behind} behind: {error}\nNothing is lost: they are sent again, in order"
        ))
    }
}

impl Engine {
    async fn cursor(&self, config: &NotifyConfig) -> Result<Option<Cursor>> {
        Ok(self.store.note(&note_of(config)).await?.and_then(|note| serde_json::from_str(&note).ok()))
    }

    /// A new receiver hears of what happens from now on. Call this before anything is committed.
    pub(crate) async fn enrol_receivers(&self) -> Result<()> {
        for config in &self.config.notify {
            if self.cursor(config).await?.is_none() {
                let cursor = Cursor { seq: self.store.last_seq().await?, error: None };
                self.store.note_once(&note_of(config), json!(cursor).to_string()).await?;
            }
        }
        Ok(())
    }

    pub(crate) async fn notify_lags(&self) -> Result<Vec<NotifyLag>> {
        let (last, mut lags) = (self.store.last_seq().await?, Vec::new());
        for config in &self.config.notify {
            let Cursor { seq, error } = self.cursor(config).await?.unwrap_or(Cursor { seq: last, error: None });
            lags.push(NotifyLag { name: config.name(), pending: (last - seq).max(0) as usize, error });
        }
        Ok(lags)
    }

    /// Raises alerts and sends all that is pending, once. Gives the receivers that fell short.
    pub(crate) async fn notify(&self) -> Result<Vec<String>> {
        if self.config.notify.is_empty() {
            return Ok(Vec::new());
        }
        self.raise_alerts().await?;
        try_join_all(self.config.notify.iter().map(|config| self.send_pending(config))).await?;
        Ok(self.notify_lags().await?.iter().filter_map(NotifyLag::problem).collect())
    }

    /// Sends each event as it commits, until it is dropped.
    pub(crate) async fn keep_notifying(&self) {
        join_all(self.config.notify.iter().map(|config| self.keep_notifying_one(config))).await;
    }

    async fn keep_notifying_one(&self, config: &NotifyConfig) {
        let mut pause = POLL;
        loop {
            let error = self.send_pending(config).await.unwrap_or_else(|error| Some(error.to_string()));
            if let Some(error) = error.as_ref().filter(|_| pause == POLL) {
                self.tell(Event::Notice(&format!("the receiver at {} will be tried again: {error}", config.name())));
            }
            pause = if error.is_some() { (pause * 2).min(LONGEST_BACKOFF) } else { POLL };
            sleep(pause).await;
        }
    }

    /// Gives the receiver's failure, if it fails.
    async fn send_pending(&self, config: &NotifyConfig) -> Result<Option<String>> {
        let last = self.store.last_seq().await?;
        if self.cursor(config).await?.is_none_or(|cursor| cursor.seq >= last) {
            return Ok(None);
        }
        let Some(held) = self.try_lease(&note_of(config)).await? else { return Ok(None) };
        let (index, receiver) = (self.store.index_id().await?, Receiver::new(config));
        let mut cursor = self.cursor(config).await?.unwrap_or_default();
        let save = |cursor: &Cursor| {
            let notes = vec![(note_of(config), Some(json!(cursor).to_string()))];
            self.store.commit(Batch { notes, fence: Some(held.fence()), ..Batch::default() }, now())
        };
        while cursor.seq < last {
            let (events, reached) = self.events(cursor.seq, last).await?;
            for (seq, event) in events {
                let sent = match &receiver {
                    Ok(receiver) => receiver.send(&format!("msg_{index}_{seq}"), event.to_string().into(), now()).await,
                    Err(cause) => Err(cause.clone()),
                };
                cursor = Cursor {
                    seq: if sent.is_ok() { seq } else { cursor.seq },
                    error: sent.err().map(|it| self.config.secrets.hide(&it)),
                };
                // After each one, so that a crash repeats at most the last, and a worker that lost its turn stops.
                save(&cursor).await?;
                if cursor.error.is_some() {
                    return Ok(cursor.error);
                }
            }
            if cursor.seq < reached {
                cursor = Cursor { seq: reached, error: None };
                save(&cursor).await?;
            }
        }
        Ok(None)
    }

    /// The next events after `after`, in order, and the `seq` up to which there are no others.
    async fn events(&self, after: i64, last: i64) -> Result<(Vec<(i64, Value)>, i64)> {
        let changes = self.store.changes(ChangeQuery { after, limit: STRETCH, ..ChangeQuery::default() }).await?;
        let newest = changes.last().map_or(last, |change| change.seq);
        let reached = if changes.len() == STRETCH { newest } else { newest.max(last) };
        let event = |kind: String, at, data: Value| json!({ "type": kind, "timestamp": at, "data": data });
        let mut events: Vec<_> =
            changes.iter().map(|it| (it.seq, event(format!("page.{}", it.kind.name()), it.at, json!(it)))).collect();
        for alert in self.store.alerts(after, reached).await? {
            let data = json!({ "seq": alert.seq, "source": alert.source, "pages": alert.pages });
            events.push((alert.seq, event(format!("source.{}", alert.kind), alert.at, data)));
        }
        events.sort_by_key(|(seq, _)| *seq);
        Ok((events, reached))
    }
}
