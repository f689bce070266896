//! A change of model: its cost is said before any of it is paid, and searches use the old vectors until the new are whole.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;
use unstale_core::Hash;
use unstale_core::config::{EmbedderConfig, EmbedderKind, Pooling};
use unstale_net::embed::{self, EmbedError, Embedder};

use unstale_store::Models;

use crate::report::plural;
use crate::{Engine, Event, Result};

/// The model that searches still use, with its identity.
pub type Outgoing = OnceCell<(String, Arc<dyn Embedder>)>;

/// Enough of an `[embedder]` to embed queries as it did, once the file names another. It has no address and no key.
#[derive(Serialize, Deserialize)]
struct Recollection {
    kind: EmbedderKind,
    /// Tells whether the file still names the same server.
    server: i64,
    model: Option<String>,
    dimensions: Option<usize>,
    query_prefix: Option<String>,
    pooling: Option<Pooling>,
    #[serde(default)]
    window: Option<usize>,
}

impl Recollection {
    fn of(config: &EmbedderConfig) -> Self {
        let EmbedderConfig { kind, url, model, dimensions, query_prefix, pooling, window, .. } = config.clone();
        let server = Hash::of(url.map(|url| url.origin().ascii_serialization()).unwrap_or_default()).short();
        Self { kind, server, model, dimensions, query_prefix, pooling, window }
    }

    /// `None` if it was on a server that `present` does not reach.
    fn restored(self, present: &EmbedderConfig) -> Option<EmbedderConfig> {
        let Self { kind, server, model, dimensions, query_prefix, pooling, window } = self;
        let way = match kind {
            EmbedderKind::Local => EmbedderConfig { base: present.base.clone(), ..EmbedderConfig::default() },
            _ if (kind, server) == (present.kind, Self::of(present).server) => present.clone(),
            _ => return None,
        };
        Some(EmbedderConfig { model, dimensions, query_prefix, pooling, window, ..way })
    }
}

fn note_of(identity: &str) -> String {
    format!("model/{identity}")
}

impl Engine {
    /// If the configured model is not the one that searches use, says what the change costs.
    /// Returns the chunks and tokens that are left to embed for it.
    pub(crate) async fn announce_remodel(&self) -> Result<Option<(usize, usize)>> {
        let Some(new) = embed::identity(&self.config.embedder) else { return Ok(None) };
        let Models { active, target } = self.store.models().await?;
        let Some(old) = active.filter(|old| old.dimensions.is_some() && old.identity != new) else {
            return if target.is_some_and(|target| target.identity == new) {
                Ok(None)
            } else {
                self.announce_backlog(new).await
            };
        };
        let (chunks, tokens) = self.store.unpaid(new.clone()).await?;
        let mut notice = format!(
            "the model changes from {} to {new}: {} to embed, about {}",
            old.identity,
            plural(chunks, "chunk"),
            plural(tokens, "token")
        );
        if let Some(cap) = embed::daily_cap(&self.config.embedder).filter(|cap| tokens as u64 > *cap) {
            let days = (tokens as u64).div_ceil(cap.max(1));
            notice +=
                &format!("\nWithin `max_tokens` that takes {days} days; to do it now: unstale sync --accept-cost");
        }
        notice += "\nSearch goes on meanwhile. The old vectors are kept, so going back costs only what has changed";
        for sink in &self.config.sinks {
            if self.store.sink(&sink.name).await?.model.is_some_and(|model| model.identity != new) {
                notice += &format!("\nSink `{}` needs a `collection` of its own for the new model", sink.name);
            }
        }
        self.tell(Event::Notice(&self.config.secrets.hide(&notice)));
        Ok(Some((chunks, tokens)))
    }

    /// Says what it costs to embed the text that was indexed while there was no embedder.
    async fn announce_backlog(&self, model: String) -> Result<Option<(usize, usize)>> {
        let (chunks, tokens) = self.store.unpaid(model.clone()).await?;
        if chunks == 0 {
            return Ok(None);
        }
        let cost = format!("{} to embed, about {}", plural(chunks, "chunk"), plural(tokens, "token"));
        self.tell(Event::Notice(&self.config.secrets.hide(&format!("indexed text has no vectors of {model}: {cost}"))));
        Ok(Some((chunks, tokens)))
    }

    /// Notes how the configured model embeds queries, for when it is on its way out.
    pub(crate) async fn remember_model(&self, identity: &str) -> Result<()> {
        let note = serde_json::to_string(&Recollection::of(&self.config.embedder)).ok();
        if self.store.note(&note_of(identity)).await? != note {
            self.store.set_note(&note_of(identity), note).await?;
        }
        Ok(())
    }

    /// The embedder of the model with this identity, which the file no longer names.
    pub(crate) async fn outgoing_embedder(&self, identity: &str) -> std::result::Result<Arc<dyn Embedder>, EmbedError> {
        let beyond_reach = || {
            let cause = "the vectors are still those of";
            EmbedError::Unavailable(format!(
                "{cause} {identity}, on another server\nRun `unstale sync` to make the new ones"
            ))
        };
        let open = async || {
            let note = self.store.note(&note_of(identity)).await.ok().flatten();
            let recollection = note.and_then(|note| serde_json::from_str::<Recollection>(&note).ok());
            let config = recollection.and_then(|it| it.restored(&self.config.embedder)).ok_or_else(beyond_reach)?;
            Ok((identity.to_owned(), embed::open(&config, Arc::new(|_, _, _| {})).await?))
        };
        let (opened, embedder) = self.embedding.outgoing.get_or_try_init(open).await?;
        if opened == identity { Ok(embedder.clone()) } else { Err(beyond_reach()) }
    }
}
