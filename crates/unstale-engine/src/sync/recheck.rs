//! Checks some pages at once, for a search with `max_age` that waits for them. The guard applies as in any other check.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use tracing::instrument;
use unstale_core::Time;
use unstale_core::config::Source;

use super::Syncer;
use super::source::check_pages;
use crate::lock::locked;
use crate::sources::{Access, Urgency};
use crate::{Counts, Options, Result, lease};

type PageLock = tokio::sync::Mutex<()>;

/// A lock for each page that questions are checking, by source and URL.
#[derive(Default)]
pub struct Rechecks(Mutex<HashMap<(String, String), Weak<PageLock>>>);

impl Rechecks {
    fn lock_of(&self, source: &str, url: &str) -> Arc<PageLock> {
        let mut locks = locked(&self.0);
        locks.retain(|_, lock| lock.strong_count() > 0);
        let slot = locks.entry((source.to_owned(), url.to_owned())).or_default();
        let lock = slot.upgrade().unwrap_or_default();
        *slot = Arc::downgrade(&lock);
        lock
    }
}

impl Syncer {
    /// Checks those of the pages that nobody has checked since `asked`, so that equal questions share one fetch.
    #[instrument(name = "run", skip_all, fields(source = source))]
    pub(crate) async fn recheck(self: Arc<Self>, source: String, mut urls: Vec<String>, asked: Time) -> Result<()> {
        let context = &self.context;
        let Some(source) = context.config.source(&source) else { return Ok(()) };
        // Every question takes its locks in the same order, so that no two wait for each other.
        urls.sort();
        let mut locks = Vec::new();
        for url in &urls {
            locks.push(self.rechecks.lock_of(&source.name, url).lock_owned().await);
        }
        let mut pages = context.store.pages_at(&source.name, urls).await?;
        pages.retain(|page| !page.was_tried_since(asked, context.now()));
        if pages.is_empty() {
            return Ok(());
        }
        let last_passage = context.store.last_passage().await?;
        let counts = self.check_for_a_question(source, pages.into_iter().map(|page| page.url).collect()).await?;
        drop(locks);
        if counts.added + counts.changed > 0 {
            self.embedding.embed_for_a_question(last_passage).await?;
        }
        if counts.added + counts.changed + counts.removed > 0 {
            self.sinks.deliver_once().await?;
        }
        Ok(())
    }

    /// Commits the text of these pages, and leaves their vectors queued. A source whose pages cannot be checked alone
    /// is read whole, unless another pass over it is under way.
    async fn check_for_a_question(&self, source: &Source, urls: Vec<String>) -> Result<Counts> {
        self.context.require_secrets()?;
        self.webhooks.enrol_receivers().await?;
        let connector = self.sources.connector(source).await?;
        let options = Options::default();
        let report = match connector.access() {
            Access::Stream(stream) => stream.catch_up(&options).await?,
            Access::ByPage(checker) => {
                let run = self.start_run(source, &*connector, &options, None).await?;
                check_pages(&run, checker, urls, Urgency::Question).await?;
                run.finish().await?
            }
            Access::Whole | Access::Local => {
                let Some(lease) = self.context.try_lease(&lease::of_source(&source.name)).await? else {
                    return Ok(Counts::default());
                };
                let run = self.start_run(source, &*connector, &options, Some(lease.fence())).await?;
                self.full_pass(&run, &*connector).await?
            }
        };
        Ok(report.counts)
    }
}
