//! Fills in the vectors that commits have queued. Text is searchable by keyword without them, so this may lag or fail.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OnceCell, watch};
use tokio::task::JoinSet;
use tokio::time::Instant;
use tracing::{Instrument, debug, instrument};
use unstale_core::chunk::estimate_tokens;
use unstale_core::{ModelId, PassageId};
use unstale_net::embed::{self, EmbedError, Embedder, Purpose};
use unstale_store::{Models, Pending};

use crate::notes::{self, EmbedderFailure};
use crate::report::plural;
use crate::{Advice, Context, Event, Problem, ProblemKind, Result};

/// A call that takes this long is logged while it is still under way.
const SLOW_CALL: Duration = Duration::from_secs(10);
/// While commits go on, a batch that is not full waits for more text for as long as embedding has been under way, within
/// these limits. So the first pages get their vectors at once, and a long, slow crawl still makes few calls.
const LEAST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// One process embeds at a time, so that no text is paid for twice.
const LEASE: &str = "the embedder";

/// Once the embedder has rejected this many texts, the fault is taken to be its own, and embedding stops.
const MOST_REJECTED: usize = 16;

/// A search with `max_age` embeds at most this many changed passages. Any more are left to a sync, which reports what
/// they cost.
const MOST_FOR_A_QUESTION: usize = 256;

/// Makes the vectors of an index's passages and queries.
#[derive(Clone)]
pub struct Embedding {
    pub(super) context: Arc<Context>,
    pub(super) embedders: Arc<Embedders>,
}

/// The embedders that are open. Each is opened when it is first needed, as that may download a model.
#[derive(Default)]
pub(super) struct Embedders {
    configured: OnceCell<Arc<dyn Embedder>>,
    /// The model that searches still use during a change of model, with its identity.
    pub outgoing: OnceCell<(String, Arc<dyn Embedder>)>,
}

#[derive(Clone, Copy)]
pub struct EmbedOptions {
    /// Embeds past the daily cap.
    pub accept_cost: bool,
    /// Waits for another process that is embedding, rather than leave the work to it.
    pub waits: bool,
}

/// What one attempt to empty the queue has done.
#[derive(Default)]
pub struct Embedded {
    pub chunks: usize,
    pub tokens: usize,
    /// Chunks that are left without a vector because of the `problem`.
    pub pending: usize,
    pub problem: Option<Problem>,
}

enum Called {
    Done {
        chunks: usize,
        tokens: usize,
    },
    /// The batch was refused. It is tried again in halves, or left out if it is a single text.
    Refused(Vec<Pending>, Refusal),
    Down(String),
}

enum Refusal {
    Rejected(String),
    OverCap(u64),
}

impl Embedding {
    pub fn new(context: &Arc<Context>) -> Self {
        Self { context: context.clone(), embedders: Arc::default() }
    }

    /// Returns the service for a new configuration. It keeps the open embedders if `[embedder]` is unchanged.
    pub fn reloaded(&self, context: &Arc<Context>) -> Self {
        let is_unchanged = context.config.embedder == self.context.config.embedder;
        Self { context: context.clone(), embedders: if is_unchanged { self.embedders.clone() } else { Arc::default() } }
    }

    /// Returns the embedder for queries against the vectors of the model with this identity.
    pub async fn for_queries(&self, identity: &str) -> std::result::Result<Arc<dyn Embedder>, EmbedError> {
        if embed::identity(&self.context.config.embedder).as_deref() == Some(identity) {
            self.embedder().await
        } else {
            self.outgoing_embedder(identity).await
        }
    }

    /// Returns the query's vector under the model with this identity. That of a standing question is kept in the store.
    pub async fn of_query(&self, identity: &str, query: &str) -> std::result::Result<Vec<f32>, EmbedError> {
        let Context { config, store, .. } = &*self.context;
        let is_watched = config.watches.iter().any(|watch| watch.query == query);
        let prefix = config.embedder.query_prefix.as_deref().unwrap_or_default();
        let note = notes::question_vector(identity, &format!("{prefix}{query}"));
        if is_watched && let Ok(Some(vector)) = note.read(store).await {
            return Ok(vector);
        }
        let embedder = self.for_queries(identity).await?;
        let vector = embedder.embed(&[query.to_owned()], Purpose::Query).await?.pop().unwrap_or_default();
        if is_watched && let Err(error) = note.write(store, Some(&vector)).await {
            debug!(%error, "the vector of a standing question cannot be kept");
        }
        Ok(vector)
    }

    async fn embedder(&self) -> std::result::Result<Arc<dyn Embedder>, EmbedError> {
        let observer = self.context.observer.clone();
        let progress = Arc::new(move |file: &str, done, total| observer(Event::Downloading { file, done, total }));
        self.embedders
            .configured
            .get_or_try_init(|| embed::open(&self.context.config.embedder, progress))
            .await
            .cloned()
    }

    /// Tells the store which model new vectors are for.
    pub(crate) async fn set_target_model(&self) -> Result<Models> {
        let identity = embed::identity(&self.context.config.embedder);
        if let Some(identity) = &identity {
            self.remember_model(identity).await?;
        }
        Ok(self.context.store.set_target_model(identity).await?)
    }

    /// Embeds what is queued, and goes on for as long as `more` says that commits may queue more.
    #[instrument(name = "embedding", skip_all)]
    pub async fn embed_pending(&self, options: EmbedOptions, mut more: watch::Receiver<bool>) -> Result<Embedded> {
        let context = &self.context;
        let mut report = Embedded::default();
        let Some(model) = context.store.models().await?.target else { return Ok(report) };
        let mut trouble = None;
        if !self.next_pending(PassageId::NONE, 1, LEAST_WAIT, &mut more).await?.is_empty() {
            let lease =
                if options.waits { Some(context.lease(LEASE).await?) } else { context.try_lease(LEASE).await? };
            let Some(_lease) = lease else { return Ok(report) };
            trouble = match self.embedder().await {
                Ok(embedder) => self.drain(&embedder, model.id, options, &mut more, &mut report).await?,
                Err(error) => Some(Problem::new(ProblemKind::Embedder, error.to_string())),
            };
            tracing::info!(chunks = report.chunks, tokens = report.tokens, "embedding ended");
        }
        let _ = more.wait_for(|more| !more).await;
        context.store.switch_model().await?;
        self.note_failure(trouble.as_ref()).await?;
        if let Some(trouble) = trouble {
            report.pending = context.store.count_pending().await?;
            let detail = context.config.secrets.hide(&format!(
                "{} without a vector: {}\nKeyword search finds their text, and the next sync goes on with them",
                plural(report.pending, "chunk"),
                trouble.detail
            ));
            report.problem = Some(Problem { detail, ..trouble });
        }
        Ok(report)
    }

    /// Embeds the passages that a search's recheck has just stored, which are those after `after`. It does nothing
    /// during a change of model, and never pays for passages that were queued earlier.
    pub(crate) async fn embed_for_a_question(&self, after: PassageId) -> Result<()> {
        let Models { active, target } = self.context.store.models().await?;
        let configured = embed::identity(&self.context.config.embedder);
        let Some(model) = active.filter(|active| Some(active) == target.as_ref()) else { return Ok(()) };
        if configured != Some(model.identity) {
            return Ok(());
        }
        let Some(_held) = self.context.try_lease(LEASE).await? else { return Ok(()) };
        // What cannot be embedded now stays queued, and is found by keyword meanwhile.
        let Ok(embedder) = self.embedder().await else { return Ok(()) };
        let cap = embed::daily_cap(&self.context.config.embedder);
        for batch in self.context.store.pending(after, MOST_FOR_A_QUESTION).await?.chunks(embedder.batch()) {
            let called = self.clone().call(embedder.clone(), model.id, cap, batch.to_vec()).await?;
            if !matches!(called, Called::Done { .. }) {
                break;
            }
        }
        Ok(())
    }

    /// Keeps the cause of a failure for `status`, or with `None` forgets the last one.
    async fn note_failure(&self, problem: Option<&Problem>) -> Result<()> {
        let context = &self.context;
        let before = notes::embedder_failure().read(&context.store).await?;
        let cause =
            problem.map(|problem| unstale_core::printable(&context.config.secrets.hide(&problem.detail)).into_owned());
        if before.as_ref().map(|failure| &failure.cause) == cause.as_ref() {
            return Ok(());
        }
        let since = before.map_or_else(|| context.now(), |failure| failure.since);
        let failure = cause.map(|cause| EmbedderFailure { since, cause });
        notes::embedder_failure().write(&context.store, failure.as_ref()).await
    }

    /// Embeds until the queue is empty or the embedder fails. Returns why some vectors are still missing, if any are.
    async fn drain(
        &self,
        embedder: &Arc<dyn Embedder>,
        model: ModelId,
        options: EmbedOptions,
        more: &mut watch::Receiver<bool>,
        report: &mut Embedded,
    ) -> Result<Option<Problem>> {
        let cap = if options.accept_cost { None } else { embed::daily_cap(&self.context.config.embedder) };
        let began = Instant::now();
        let mut calls = JoinSet::new();
        let mut halves = VecDeque::new();
        let mut after = PassageId::NONE;
        let mut left = 0;
        let mut rejected = Vec::new();
        let mut trouble = None;
        let mut stopped = false;
        // The queue is read twice, since a commit may queue a passage whose id the first sweep has already passed.
        let mut sweeps = 2;
        // While commits go on, it is also read anew whenever the embedder has caught up with them.
        let mut has_caught_up = false;
        loop {
            while !stopped && calls.len() < embedder.calls_at_once() {
                let mut batch = match halves.pop_front() {
                    Some(half) => half,
                    None if has_caught_up => break,
                    None => {
                        let wait = began.elapsed().clamp(LEAST_WAIT, LONGEST_WAIT);
                        let next = self.next_pending(after, embedder.batch(), wait, more).await?;
                        let Some(last) = next.last() else { break };
                        after = last.passage;
                        has_caught_up = next.len() < embedder.batch() && may_queue_more(more);
                        next
                    }
                };
                batch.retain(|pending: &Pending| !rejected.contains(&pending.passage));
                if !batch.is_empty() {
                    calls.spawn(self.clone().call(embedder.clone(), model, cap, batch).in_current_span());
                }
            }
            match calls.join_next().await.transpose()?.transpose()? {
                Some(Called::Done { chunks, tokens }) => {
                    report.chunks += chunks;
                    report.tokens += tokens;
                    left = if left > chunks { left - chunks } else { self.context.store.count_pending().await? };
                    self.context.tell(Event::Embedding { done: report.chunks, total: report.chunks + left });
                }
                Some(Called::Refused(mut batch, _)) if batch.len() > 1 => {
                    halves.push_front(batch.split_off(batch.len() / 2));
                    halves.push_front(batch);
                }
                Some(Called::Refused(batch, Refusal::Rejected(cause))) => {
                    rejected.extend(batch.iter().map(|pending| pending.passage));
                    stopped |= rejected.len() >= MOST_REJECTED;
                    trouble.get_or_insert(Problem::new(ProblemKind::Embedder, cause));
                }
                Some(Called::Refused(_, Refusal::OverCap(cap))) => {
                    let detail = format!("today's cap of {cap} tokens is reached; raise `max_tokens` in [embedder]");
                    trouble = Some(Problem::new(ProblemKind::Embedder, detail).with_advice(Advice::AcceptCost));
                    stopped = true;
                }
                Some(Called::Down(cause)) => {
                    trouble = Some(Problem::new(ProblemKind::Embedder, cause));
                    stopped = true;
                }
                None if has_caught_up && !stopped => (after, has_caught_up) = (PassageId::NONE, false),
                None if stopped || sweeps == 1 => return Ok(trouble),
                None => (after, sweeps) = (PassageId::NONE, sweeps - 1),
            }
        }
    }

    /// Returns the next `batch` queued passages after `after`. While `more` is true, it waits until the batch is full, or
    /// until `wait` has passed and it is not empty.
    async fn next_pending(
        &self,
        after: PassageId,
        batch: usize,
        wait: Duration,
        more: &mut watch::Receiver<bool>,
    ) -> Result<Vec<Pending>> {
        let deadline = Instant::now() + wait;
        loop {
            let queued = self.context.signals.passages_queued.notified();
            let last = !may_queue_more(more);
            let pending = self.context.store.pending(after, batch).await?;
            if last || pending.len() == batch || !pending.is_empty() && Instant::now() >= deadline {
                return Ok(pending);
            }
            tokio::select! {
                () = queued => {}
                () = tokio::time::sleep_until(deadline), if !pending.is_empty() => {}
                _ = more.changed() => {}
            }
        }
    }

    async fn call(
        self,
        embedder: Arc<dyn Embedder>,
        model: ModelId,
        cap: Option<u64>,
        batch: Vec<Pending>,
    ) -> Result<Called> {
        let texts: Vec<String> = batch.iter().map(|pending| pending.text.clone()).collect();
        let (tokens, day) = (texts.iter().map(|text| estimate_tokens(text)).sum::<usize>(), self.context.now());
        if !self.context.store.spend(tokens as i64, cap.map(|cap| cap as i64), day).await? {
            return Ok(Called::Refused(batch, Refusal::OverCap(cap.unwrap_or_default())));
        }
        let began = Instant::now();
        let mut embedding = std::pin::pin!(embedder.embed(&texts, Purpose::Document));
        let vectors = loop {
            match tokio::time::timeout(SLOW_CALL, &mut embedding).await {
                Ok(vectors) => break vectors,
                Err(_) => tracing::info!(seconds = began.elapsed().as_secs(), "waiting for the embedder"),
            }
        };
        let elapsed = began.elapsed();
        debug!(chunks = texts.len(), tokens, ms = elapsed.as_millis() as u64, ok = vectors.is_ok(), "embedded");
        self.context.tell(Event::Embedded { elapsed });
        let failed = match vectors {
            Ok(vectors) => {
                let vectors = batch.iter().map(|pending| pending.passage).zip(vectors).collect();
                return match self.context.store.put_vectors(model, vectors).await {
                    Err(error @ unstale_store::Error::OtherModel { .. }) => Ok(Called::Down(error.to_string())),
                    stored => Ok(stored.map(|()| Called::Done { chunks: batch.len(), tokens })?),
                };
            }
            Err(EmbedError::Rejected(cause)) => Called::Refused(batch, Refusal::Rejected(cause)),
            Err(EmbedError::Unavailable(cause)) => Called::Down(cause),
        };
        self.context.store.spend(-(tokens as i64), None, day).await?;
        Ok(failed)
    }
}

fn may_queue_more(more: &watch::Receiver<bool>) -> bool {
    *more.borrow() && more.has_changed().is_ok()
}
