//! Answers a query from the store, with the age of each hit. On request, old hits are first checked at their origin.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout_at};
use unstale_core::filter::{Filter, values_at};
use unstale_core::time::DAY;
use unstale_core::{ModelId, Served, Time};
use unstale_net::embed;
use unstale_store::{Query, Scored};

use super::pinpoint;
use crate::follow::embedding::Embedding;
use crate::sync::Syncer;
use crate::{Advice, Context, Error, Event, Problem, ProblemKind, Result};

pub const MOST_HITS: usize = 1000;
/// A ranked search finds all the hits before its offset too, so the offset has a limit.
const LARGEST_RANKED_OFFSET: usize = 10_000;
/// The most chunks on each side of a hit. A longer text is better read as a section or a page.
const MOST_CONTEXT: usize = 20;
const LONGEST_QUERY: usize = 32 << 10;
/// How long a search waits for origins. A page that is not checked by then is returned as stored, and marked stale.
const TIMEOUT: Duration = Duration::from_secs(5);
/// A search rechecks old hits up to this many times, since a changed page can bring other old pages into the result.
const ROUNDS: usize = 3;
/// The `max_age` that is assumed for a source that is no longer in the configuration.
const DEFAULT_PROMISE: Duration = DAY.saturating_mul(7);

/// How passages are ranked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Mode {
    /// By both words and meaning.
    #[default]
    Hybrid,
    /// By BM25, which needs no embedder.
    Keyword,
    /// By the cosine of vectors.
    Vector,
}

#[derive(Clone, Debug)]
pub struct Search {
    pub query: String,
    pub k: usize,
    pub mode: Mode,
    /// Conditions that each hit must meet, such as `price<100`.
    pub filters: Vec<String>,
    pub max_age: Option<Duration>,
    pub as_of: Option<Time>,
    /// Prefers recent text, with this half-life. A hit of this age gets half of the greatest penalty for age.
    pub prefer_recent: Option<Duration>,
    /// Lists the pages that hold every word in the order of this field, such as `price` or `-published`.
    pub sort: Option<String>,
    /// Keeps only the first hit for each value of this field.
    pub group_by: Option<String>,
    /// Leaves out this many of the first hits.
    pub offset: usize,
    /// Gives each hit its text with this many chunks on each side.
    pub context: Option<usize>,
    /// Gives each hit the address of its section.
    pub sections: bool,
}

impl Search {
    pub fn new(query: impl Into<String>) -> Self {
        Self {
            query: query.into(),
            k: 5,
            mode: Mode::Hybrid,
            filters: Vec::new(),
            max_age: None,
            as_of: None,
            prefer_recent: None,
            sort: None,
            group_by: None,
            offset: 0,
            context: None,
            sections: false,
        }
    }

    /// Whether pages are listed in the order of a field or of their URLs, and nothing is ranked.
    pub fn is_listing(&self) -> bool {
        self.sort.is_some() || self.query.trim().is_empty()
    }

    fn check(&self) -> Result<()> {
        let wrong = |problem: &str| Err(Error::usage(problem.into()));
        if self.query.trim().is_empty() && self.filters.is_empty() && self.sort.is_none() && self.group_by.is_none() {
            wrong("the query is empty; give some words to look for, or a filter or a sort to list pages by")
        } else if self.query.len() > LONGEST_QUERY {
            wrong(&format!("the query is over the limit of {} KiB; shorten it", LONGEST_QUERY >> 10))
        } else if !(1..=MOST_HITS).contains(&self.k) {
            Err(Error::usage(format!("`k` must be from 1 to {MOST_HITS}")).with_advice(Advice::Export))
        } else if self.max_age.is_some() && self.as_of.is_some() {
            wrong("the past cannot be checked again; give `max_age` or `as_of`, not both")
        } else if self.is_listing() && (self.mode == Mode::Vector || self.prefer_recent.is_some()) {
            wrong("a sort or an empty query lists pages and ranks none; leave out `prefer_recent` and the vector mode")
        } else if !self.is_listing() && self.offset > LARGEST_RANKED_OFFSET {
            wrong(&format!("`offset` may be at most {LARGEST_RANKED_OFFSET}; narrow the search, or give a sort"))
        } else if self.context.is_some_and(|chunks| chunks > MOST_CONTEXT) {
            wrong(&format!("`context` may be at most {MOST_CONTEXT}; for more, show the section or the page"))
        } else if self.group_by.as_ref().is_some_and(|key| key.trim().is_empty()) {
            wrong("`group_by` names no field; give one such as url or brand")
        } else {
            Ok(())
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Hit {
    #[serde(flatten)]
    pub chunk: Served,
    pub score: f32,
    pub stale: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    /// The page's URL with the name of the hit's section.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub section: Option<String>,
    /// The cosine of query and passage, where both have a vector.
    #[serde(skip)]
    pub similarity: Option<f32>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Found {
    pub hits: Vec<Hit>,
    /// If there are more hits, the offset at which they begin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_offset: Option<usize>,
    /// Why the answer is less than was asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<Problem>,
}

/// Finds the passages that best match a query.
pub struct Searcher {
    pub(super) context: Arc<Context>,
    embedding: Embedding,
    syncer: Arc<Syncer>,
}

impl Searcher {
    pub(crate) fn new(context: &Arc<Context>, embedding: &Embedding, syncer: &Arc<Syncer>) -> Self {
        Self { context: context.clone(), embedding: embedding.clone(), syncer: syncer.clone() }
    }

    pub async fn search(&self, search: &Search) -> Result<Found> {
        let began = Instant::now();
        let mut found = self.fresh_hits(search).await?;
        if let Some(reach) = search.context {
            self.add_context(&mut found.hits, reach, search.as_of).await?;
        }
        if search.sections {
            self.add_sections(&mut found.hits, search.as_of).await?;
        }
        let elapsed = began.elapsed();
        tracing::debug!(hits = found.hits.len(), ms = elapsed.as_millis() as u64, "searched");
        self.context.tell(Event::Searched { elapsed });
        Ok(found)
    }

    /// Searches, has the hits that are older than `max_age` checked, and searches again.
    async fn fresh_hits(&self, search: &Search) -> Result<Found> {
        let asked = self.context.now();
        let mut problems = Vec::new();
        let query = self.query(search, asked, &mut problems).await?;
        let (mut hits, mut next_offset) = self.hits(&query, search, asked).await?;
        let Some(max_age) = search.max_age else { return Ok(Found { hits, next_offset, problems }) };
        // A hit that was confirmed in the future counts as too old if it is marked stale, as a wrong clock dated it.
        let too_old = |hit: &&Hit| {
            asked.since(hit.chunk.last_scanned) > max_age || (hit.stale && hit.chunk.last_scanned.is_ahead_of(asked))
        };
        let (deadline, mut tried) = (Instant::now() + TIMEOUT, HashSet::new());
        // An old price that fails a filter may pass it now, so the best hits without such filters are checked too.
        let lasting: Vec<Filter> = query.filters.iter().filter(|filter| filter.is_lasting()).cloned().collect();
        let mut contenders = match lasting.len() < query.filters.len() {
            true => self.hits(&Query { filters: lasting, ..query.clone() }, search, asked).await?.0,
            false => Vec::new(),
        };
        let earlier_problems = problems.len();
        for _ in 0..ROUNDS {
            let mut old: BTreeMap<String, Vec<String>> = BTreeMap::new();
            for hit in hits
                .iter()
                .chain(&std::mem::take(&mut contenders))
                .filter(too_old)
                .filter(|hit| tried.insert(hit.chunk.page))
            {
                old.entry(hit.chunk.source.clone()).or_default().push(hit.chunk.url.clone());
            }
            if old.is_empty() || Instant::now() >= deadline {
                break;
            }
            // The checks are spawned, so that one that outlasts the deadline still finishes and helps the next search.
            let checks =
                old.into_iter().map(|(source, urls)| tokio::spawn(self.syncer.clone().recheck(source, urls, asked)));
            for check in timeout_at(deadline, join_all(checks)).await.unwrap_or_default() {
                problems.extend(check?.err().map(|error| Problem::new(ProblemKind::Stale, error.to_string())));
            }
            (hits, next_offset) =
                self.hits(&Query { cutoffs: self.context.cutoffs(), ..query.clone() }, search, asked).await?;
        }
        if let Some(old) = hits.iter().find(too_old) {
            let page = self.context.store.page(&old.chunk.source, &old.chunk.url).await?;
            let usual = if problems.len() > earlier_problems {
                "a check could not be made"
            } else if Instant::now() < deadline {
                "its source has nothing newer"
            } else {
                "its origin did not answer in time"
            };
            let cause = page.and_then(|page| page.error).unwrap_or_else(|| usual.into());
            let detail = format!("{} is older than asked for, and is marked stale: {cause}", old.chunk.url);
            problems.push(Problem::new(ProblemKind::Stale, detail).in_source(&old.chunk.source).at_url(&old.chunk.url));
        }
        Ok(Found { hits, next_offset, problems })
    }

    /// Returns why a search with filters found nothing, if one of them names a source or a field that no near passage has.
    pub async fn misspelt_filter(&self, search: &Search) -> Result<Option<String>> {
        let now = self.context.now();
        let filters: Vec<_> =
            search.filters.iter().filter_map(|text| Some((text, Filter::parse(text, now).ok()?))).collect();
        if filters.is_empty() && search.group_by.is_none() && search.sort.is_none() {
            return Ok(None);
        }
        let sort = search.is_listing().then(|| "-last_scanned".into());
        let unfiltered = Search { k: 100, sort, mode: search.mode, as_of: search.as_of, ..Search::new(&search.query) };
        let hits = self.search(&unfiltered).await?.hits;
        let lacking = |key: &str| {
            let root = key.trim_start_matches("fields.").split('.').next().unwrap_or(key);
            let is_known = hits.iter().any(|hit| {
                !values_at(&hit.chunk.fields, root).is_empty() || serde_json::json!(hit.chunk).get(root).is_some()
            });
            (!is_known && !hits.is_empty()).then(|| format!("none of the best passages has a field `{root}`"))
        };
        let of_filter = |(text, filter): &(&String, Filter)| match text.split_once('=') {
            Some((key, name)) if key.trim() == "source" => {
                self.context.source(name.trim_start_matches('=').trim()).err().map(|error| error.to_string())
            }
            _ => lacking(filter.key()),
        };
        let sorted_by = search.sort.as_deref().map(|field| field.trim().trim_start_matches(['-', '+']));
        let mut arranged_by = search.group_by.as_deref().into_iter().chain(sorted_by);
        Ok(filters.iter().find_map(of_filter).or_else(|| arranged_by.find_map(lacking)))
    }

    pub(super) async fn query(&self, search: &Search, now: Time, problems: &mut Vec<Problem>) -> Result<Query> {
        search.check()?;
        let filters = search.filters.iter().map(|filter| Filter::parse(filter, now).map_err(Error::usage));
        let filters = filters.collect::<Result<_>>()?;
        let vector = match search.mode {
            _ if search.is_listing() => None,
            Mode::Keyword => None,
            Mode::Vector if embed::identity(&self.context.config.embedder).is_none() => {
                let problem = "this index has no vectors, as its [embedder] has kind = \"none\"; search by keyword";
                return Err(Error::usage(problem.into()));
            }
            Mode::Vector => self.query_vector(&search.query).await?,
            Mode::Hybrid => self.query_vector(&search.query).await.unwrap_or_else(|error| {
                problems.push(Problem::new(ProblemKind::Embedder, format!("searched by keyword alone: {error}")));
                None
            }),
        };
        let has_words = search.mode != Mode::Vector && !search.query.trim().is_empty();
        let words = has_words.then(|| search.query.clone());
        // One hit more than is wanted shows whether the list goes on.
        let k = search.offset.saturating_add(search.k + 1);
        Ok(Query { words, vector, k, filters, as_of: search.as_of, cutoffs: self.context.cutoffs() })
    }

    /// Returns the model and the vector, or `None` if there are no vectors to compare it with.
    async fn query_vector(&self, query: &str) -> Result<Option<(ModelId, Vec<f32>)>> {
        if embed::identity(&self.context.config.embedder).is_none() {
            return Ok(None);
        }
        let Some(model) = self.context.store.models().await?.active.filter(|model| model.dimensions.is_some()) else {
            return Ok(None);
        };
        let failed = |error: embed::EmbedError| {
            Error::failed(self.context.config.secrets.hide(&error.to_string())).caused_by(error)
        };
        let vector = self.embedding.of_query(&model.identity, query).await.map_err(failed)?;
        match model.dimensions.filter(|stored| *stored != vector.len()) {
            Some(stored) => Err(unstale_store::Error::OtherModel { stored, given: vector.len() }.into()),
            None => Ok(Some((model.id, vector))),
        }
    }

    /// Returns the hits that the search asks for, and the offset of the next if there is one.
    async fn hits(&self, query: &Query, search: &Search, asked: Time) -> Result<(Vec<Hit>, Option<usize>)> {
        let found = self.chosen(query, search, asked).await?;
        let end = search.offset.saturating_add(search.k);
        let next_offset = (found.len() > end).then_some(end);
        let mut hits = Vec::new();
        for mut scored in found.into_iter().take(end).skip(search.offset) {
            pinpoint::point_at(&mut scored.chunk, &search.query);
            let promise =
                self.context.config.source(&scored.chunk.source).map_or(DEFAULT_PROMISE, |source| source.max_age);
            let age = search.as_of.unwrap_or(asked).since(scored.chunk.last_scanned);
            let is_too_old = age > promise.min(search.max_age.unwrap_or(promise));
            let stale = is_too_old || self.has_unknown_age(&scored.chunk).await?;
            let Scored { chunk, score, similarity, .. } = scored;
            hits.push(Hit { chunk, score, stale, context: None, section: None, similarity });
        }
        Ok((hits, next_offset))
    }

    /// Whether the chunk was last confirmed by a clock that was ahead. A stream that has caught up since confirms it anew.
    async fn has_unknown_age(&self, chunk: &Served) -> Result<bool> {
        if !chunk.last_scanned.is_ahead_of(self.context.now()) {
            return Ok(false);
        }
        if let Some(caught_up) = self.context.store.caught_up(&chunk.source).await? {
            return Ok(caught_up.is_ahead_of(self.context.now()));
        }
        Ok(self
            .context
            .store
            .page(&chunk.source, &chunk.url)
            .await?
            .is_some_and(|page| page.has_unknown_age(self.context.now())))
    }
}
