//! Fills in the vectors that commits have queued. Text is searchable by keyword without them, so this may lag or fail.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, OnceCell, watch};
use tokio::task::JoinSet;
use unstale_core::Time;
use unstale_core::chunk::estimate_tokens;
use unstale_net::embed::{self, EmbedError, Embedder, Purpose};
use unstale_store::{Models, Pending};

use crate::report::plural;
use crate::{Engine, Event, Report, Result, now, remodel};

/// One process embeds at a time, so that no text is paid for twice.
const LEASE: &str = "the embedder";

/// Past this many refused texts, it is the embedder that is wrong.
const MOST_REJECTED: usize = 16;

/// A question pays for a few changed pages, and leaves any more to a sync, which reports what it costs.
const MOST_FOR_A_QUESTION: usize = 256;
const FAILURE_NOTE: &str = "embedder/failure";

/// Why the last attempt to embed fell short, and when such attempts began to.
#[derive(Serialize, Deserialize)]
pub struct Failure {
    pub since: Time,
    pub cause: String,
}

#[derive(Default)]
pub struct Embedding {
    embedder: OnceCell<Arc<dyn Embedder>>,
    pub outgoing: remodel::Outgoing,
    pub queued: Notify,
}

impl Embedding {
    pub fn wake(&self) {
        self.queued.notify_waiters();
    }
}

#[derive(Clone, Copy)]
pub struct Pass {
    pub accept_cost: bool,
    /// Waits for another process that is embedding, rather than leave the work to it.
    pub waits: bool,
}

enum Called {
    Done {
        chunks: usize,
        tokens: usize,
    },
    /// The batch is to be tried in halves, or if it is one text, left out for this reason.
    Refused(Vec<Pending>, Refusal),
    Down(String),
}

enum Refusal {
    Rejected(String),
    OverCap(u64),
}

impl Engine {
    pub(crate) async fn embedder(&self) -> std::result::Result<Arc<dyn Embedder>, EmbedError> {
        let observer = self.observer.clone();
        let progress = Arc::new(move |file: &str, done, total| observer(Event::Downloading { file, done, total }));
        self.embedding.embedder.get_or_try_init(|| embed::open(&self.config.embedder, progress)).await.cloned()
    }

    /// Tells the store which model new vectors are for.
    pub(crate) async fn aim(&self) -> Result<Models> {
        let identity = embed::identity(&self.config.embedder);
        if let Some(identity) = &identity {
            self.remember_model(identity).await?;
        }
        Ok(self.store.aim(identity).await?)
    }

    /// Embeds what is queued, and goes on for as long as `more` says that commits may queue more.
    pub(crate) async fn embed_pending(
        &self,
        pass: Pass,
        mut more: watch::Receiver<bool>,
        report: &mut Report,
    ) -> Result<()> {
        let Some(model) = self.store.models().await?.target else { return Ok(()) };
        let mut trouble = None;
        if !self.next_pending(0, 1, &mut more).await?.is_empty() {
            let held = if pass.waits { Some(self.lease(LEASE).await?) } else { self.try_lease(LEASE).await? };
            let Some(_held) = held else { return Ok(()) };
            trouble = match self.embedder().await {
                Ok(embedder) => self.drain(&embedder, model.id, pass, &mut more, report).await?,
                Err(error) => Some(error.to_string()),
            };
        }
        let _ = more.wait_for(|more| !more).await;
        self.store.switch_model().await?;
        self.note_embedder_failure(trouble.as_deref()).await?;
        if let Some(trouble) = trouble {
            report.chunks_pending = self.store.count_pending().await?;
            report.problems.push(self.config.secrets.hide(&format!(
                "{} without a vector: {trouble}\nKeyword search finds their text, and the next sync goes on with them",
                plural(report.chunks_pending, "chunk")
            )));
        }
        Ok(())
    }

    /// Embeds the passages that were stored after the one numbered `after`. It never starts or continues a change of
    /// model, and never pays for a backlog.
    pub(crate) async fn embed_for_a_question(&self, after: i64) -> Result<()> {
        let Models { active, target } = self.store.models().await?;
        let configured = embed::identity(&self.config.embedder);
        let Some(model) = active.filter(|active| Some(active) == target.as_ref()) else { return Ok(()) };
        if configured != Some(model.identity) {
            return Ok(());
        }
        let Some(_held) = self.try_lease(LEASE).await? else { return Ok(()) };
        // What cannot be embedded now stays queued, and is found by keyword meanwhile.
        let Ok(embedder) = self.embedder().await else { return Ok(()) };
        let cap = embed::daily_cap(&self.config.embedder);
        for batch in self.store.pending(after, MOST_FOR_A_QUESTION).await?.chunks(embedder.batch()) {
            let called = self.clone().call(embedder.clone(), model.id, cap, batch.to_vec()).await?;
            if !matches!(called, Called::Done { .. }) {
                break;
            }
        }
        Ok(())
    }

    pub(crate) async fn embedder_failure(&self) -> Result<Option<Failure>> {
        Ok(self.store.note(FAILURE_NOTE).await?.and_then(|json| serde_json::from_str(&json).ok()))
    }

    async fn note_embedder_failure(&self, cause: Option<&str>) -> Result<()> {
        let before = self.embedder_failure().await?;
        let cause = cause.map(|cause| unstale_core::printable(&self.config.secrets.hide(cause)).into_owned());
        if before.as_ref().map(|failure| &failure.cause) == cause.as_ref() {
            return Ok(());
        }
        let since = before.map_or_else(now, |failure| failure.since);
        let json = cause.and_then(|cause| serde_json::to_string(&Failure { since, cause }).ok());
        Ok(self.store.set_note(FAILURE_NOTE, json).await?)
    }

    /// Gives the reason why some vectors are still missing, if any are.
    async fn drain(
        &self,
        embedder: &Arc<dyn Embedder>,
        model: i64,
        pass: Pass,
        more: &mut watch::Receiver<bool>,
        report: &mut Report,
    ) -> Result<Option<String>> {
        let cap = embed::daily_cap(&self.config.embedder).filter(|_| !pass.accept_cost);
        let (mut calls, mut halves) = (JoinSet::new(), VecDeque::new());
        let (mut after, mut left, mut rejected, mut trouble, mut stopped) = (0, 0, Vec::new(), None, false);
        // A commit may queue a passage that the first sweep is already past.
        let mut sweeps = 2;
        loop {
            while !stopped && calls.len() < embedder.calls_at_once() {
                let mut batch = match halves.pop_front() {
                    Some(half) => half,
                    None => {
                        let next = self.next_pending(after, embedder.batch(), more).await?;
                        let Some(last) = next.last() else { break };
                        after = last.passage;
                        next
                    }
                };
                batch.retain(|pending: &Pending| !rejected.contains(&pending.passage));
                if !batch.is_empty() {
                    calls.spawn(self.clone().call(embedder.clone(), model, cap, batch));
                }
            }
            match calls.join_next().await.transpose()?.transpose()? {
                Some(Called::Done { chunks, tokens }) => {
                    report.chunks_embedded += chunks;
                    report.tokens_embedded += tokens;
                    left = if left > chunks { left - chunks } else { self.store.count_pending().await? };
                    self.tell(Event::Embedding { done: report.chunks_embedded, total: report.chunks_embedded + left });
                }
                Some(Called::Refused(mut batch, _)) if batch.len() > 1 => {
                    halves.push_front(batch.split_off(batch.len() / 2));
                    halves.push_front(batch);
                }
                Some(Called::Refused(batch, Refusal::Rejected(cause))) => {
                    rejected.extend(batch.iter().map(|pending| pending.passage));
                    stopped |= rejected.len() >= MOST_REJECTED;
                    trouble.get_or_insert(cause);
                }
                Some(Called::Refused(_, Refusal::OverCap(cap))) => {
                    let way_out = "raise `max_tokens` in [embedder], or pass it once with: unstale sync --accept-cost";
                    (trouble, stopped) = (Some(format!("today's cap of {cap} tokens is reached; {way_out}")), true);
                }
                Some(Called::Down(cause)) => (trouble, stopped) = (Some(cause), true),
                None if stopped || sweeps == 1 => return Ok(trouble),
                None => (after, sweeps) = (0, sweeps - 1),
            }
        }
    }

    /// Waits for a full batch while more may come.
    async fn next_pending(&self, after: i64, batch: usize, more: &mut watch::Receiver<bool>) -> Result<Vec<Pending>> {
        loop {
            let (queued, last) = (self.embedding.queued.notified(), !*more.borrow() || more.has_changed().is_err());
            let pending = self.store.pending(after, batch).await?;
            if last || pending.len() == batch {
                return Ok(pending);
            }
            tokio::select! {
                () = queued => {}
                _ = more.changed() => {}
            }
        }
    }

    async fn call(
        self,
        embedder: Arc<dyn Embedder>,
        model: i64,
        cap: Option<u64>,
        batch: Vec<Pending>,
    ) -> Result<Called> {
        let texts: Vec<String> = batch.iter().map(|pending| pending.text.clone()).collect();
        let (tokens, day) = (texts.iter().map(|text| estimate_tokens(text)).sum::<usize>(), now());
        if !self.store.spend(tokens as i64, cap.map(|cap| cap as i64), day).await? {
            return Ok(Called::Refused(batch, Refusal::OverCap(cap.unwrap_or_default())));
        }
        let failed = match embedder.embed(&texts, Purpose::Document).await {
            Ok(vectors) => {
                let vectors = batch.iter().map(|pending| pending.passage).zip(vectors).collect();
                return match self.store.put_vectors(model, vectors).await {
                    Err(error @ unstale_store::Error::OtherModel { .. }) => Ok(Called::Down(error.to_string())),
                    stored => Ok(stored.map(|()| Called::Done { chunks: batch.len(), tokens })?),
                };
            }
            Err(EmbedError::Rejected(cause)) => Called::Refused(batch, Refusal::Rejected(cause)),
            Err(EmbedError::Unavailable(cause)) => Called::Down(cause),
        };
        self.store.spend(-(tokens as i64), None, day).await?;
        Ok(failed)
    }
}
