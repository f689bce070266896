//! Handles a change of embedding model. The cost is announced before anything is embedded, and searches use the old
//! vectors until the new ones are complete.

use std::sync::Arc;

use unstale_core::Hash;
use unstale_core::config::{EmbedderConfig, EmbedderKind};
use unstale_net::embed::{self, EmbedError, Embedder};
use unstale_store::Models;

use super::embedding::Embedding;
use crate::ingest::embedding_cost;
use crate::notes::{self, QuerySettings};
use crate::{Advice, Event, Result};

impl QuerySettings {
    fn of(config: &EmbedderConfig) -> Self {
        let EmbedderConfig { kind, url, model, dimensions, query_prefix, pooling, window, .. } = config.clone();
        let server = Hash::of(url.map(|url| url.origin().ascii_serialization()).unwrap_or_default()).short();
        Self { kind, server, model, dimensions, query_prefix, pooling, window }
    }

    /// Rebuilds the old model's configuration from these settings and the `present` configuration. Returns `None` if
    /// the old model was on a server that `present` no longer names.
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

impl Embedding {
    /// If the configured model is not the one that searches use, says what the change costs.
    /// Returns the chunks and tokens that are left to embed for it.
    pub(crate) async fn announce_model_change(&self) -> Result<Option<(usize, usize)>> {
        let Some(new) = embed::identity(&self.context.config.embedder) else { return Ok(None) };
        let Models { active, target } = self.context.store.models().await?;
        let Some(old) = active.filter(|old| old.dimensions.is_some() && old.identity != new) else {
            return if target.is_some_and(|target| target.identity == new) {
                Ok(None)
            } else {
                self.announce_backlog(new).await
            };
        };
        let (chunks, tokens) = self.context.store.unpaid(new.clone()).await?;
        let cost = embedding_cost(&self.context.config.embedder, chunks, tokens);
        let mut notice = format!("the model changes from {} to {new}: {cost}", old.identity);
        notice += "\nSearch goes on meanwhile. The old vectors are kept, so going back costs only what has changed";
        for sink in &self.context.config.sinks {
            if self.context.store.sink(&sink.name).await?.model.is_some_and(|model| model.identity != new) {
                notice += &format!("\nSink `{}` needs a `collection` of its own for the new model", sink.name);
            }
        }
        self.context.tell(Event::Notice(&self.context.config.secrets.hide(&notice)));
        Ok(Some((chunks, tokens)))
    }

    /// Says what it costs to embed the text that was indexed while there was no embedder.
    async fn announce_backlog(&self, model: String) -> Result<Option<(usize, usize)>> {
        let (chunks, tokens) = self.context.store.unpaid(model.clone()).await?;
        if chunks == 0 {
            return Ok(None);
        }
        let cost = embedding_cost(&self.context.config.embedder, chunks, tokens);
        self.context.tell(Event::Notice(
            &self.context.config.secrets.hide(&format!("indexed text has no vectors of {model}: {cost}")),
        ));
        Ok(Some((chunks, tokens)))
    }

    /// Stores how the configured model embeds queries, so that searches can still use it while a new model replaces it.
    pub(crate) async fn remember_model(&self, identity: &str) -> Result<()> {
        let note = notes::query_settings(identity);
        let settings = Some(QuerySettings::of(&self.context.config.embedder));
        if note.read(&self.context.store).await? != settings {
            note.write(&self.context.store, settings.as_ref()).await?;
        }
        Ok(())
    }

    /// Opens the embedder of a model that searches still use, but that `unstale.toml` no longer names.
    pub(crate) async fn outgoing_embedder(&self, identity: &str) -> std::result::Result<Arc<dyn Embedder>, EmbedError> {
        let beyond_reach = || {
            let cause = "the vectors are still those of";
            EmbedError::Unavailable(format!(
                "{cause} {identity}, on another server, and the new ones are not made yet\n{}",
                Advice::Sync
            ))
        };
        let open = async || {
            let settings = notes::query_settings(identity).read(&self.context.store).await.ok().flatten();
            let config = settings.and_then(|it| it.restored(&self.context.config.embedder)).ok_or_else(beyond_reach)?;
            Ok((identity.to_owned(), embed::open(&config, Arc::new(|_, _, _| {})).await?))
        };
        let (opened, embedder) = self.embedders.outgoing.get_or_try_init(open).await?;
        if opened == identity { Ok(embedder.clone()) } else { Err(beyond_reach()) }
    }
}
