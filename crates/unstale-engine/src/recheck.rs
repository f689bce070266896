//! Checks some pages now, for a question that waits. Every guard of a full sync holds.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use unstale_core::Time;
use unstale_core::config::{Location, Source};

use crate::run::{Run, locked};
use crate::web::{PartialCrawl, Urgency};
use crate::{Engine, Error, Options, Result, SourceReport, lease, now, records, sync};

type Turn = tokio::sync::Mutex<()>;

/// The pages that questions are checking, by source and URL.
#[derive(Default)]
pub struct Rechecks(Mutex<HashMap<(String, String), Weak<Turn>>>);

impl Rechecks {
    fn turn(&self, source: &str, url: &str) -> Arc<Turn> {
        let mut turns = locked(&self.0);
        turns.retain(|_, turn| turn.strong_count() > 0);
        let slot = turns.entry((source.to_owned(), url.to_owned())).or_default();
        let turn = slot.upgrade().unwrap_or_default();
        *slot = Arc::downgrade(&turn);
        turn
    }
}

impl Engine {
    /// Commits the text of these pages, and leaves vectors queued.
    ///
    /// A source of files is read whole, unless another pass over it is under way.
    async fn check_pages(&self, source: &Source, urls: Vec<String>) -> Result<SourceReport> {
        self.config.secrets.require_all().map_err(Error::Usage)?;
        self.enrol_receivers().await?;
        if matches!(source.location, Location::Stream { .. }) {
            return crate::stream::catch_up(self, source, &Options::default()).await;
        }
        if !source.is_on_the_web() || records::is_delivered(self, source).await? {
            let Some(held) = self.try_lease(&lease::of_source(&source.name)).await? else {
                return Ok(SourceReport { name: source.name.clone(), ..SourceReport::default() });
            };
            return sync::full_pass(&Run::start(self, source, &Options::default(), Some(held.fence()), None).await?)
                .await;
        }
        let run = Run::start(self, source, &Options::default(), None, None).await?;
        let mut crawl = PartialCrawl::begin(&run, Urgency::Question).await?;
        crawl.check(self.store.pages_at(&source.name, urls).await?).await?;
        crawl.conclude().await?;
        run.finish().await
    }

    /// Checks the pages that nobody has checked since `asked`, so that equal questions share one fetch.
    pub(crate) async fn recheck(self, source: String, mut urls: Vec<String>, asked: Time) -> Result<()> {
        let Some(source) = self.config.source(&source) else { return Ok(()) };
        urls.sort();
        let mut turns = Vec::new();
        for url in &urls {
            turns.push(self.rechecks.turn(&source.name, url).lock_owned().await);
        }
        let pages = self.store.pages_at(&source.name, urls).await?;
        let urls: Vec<String> =
            pages.into_iter().filter(|page| !page.was_tried_since(asked, now())).map(|page| page.url).collect();
        if urls.is_empty() {
            return Ok(());
        }
        let last_passage = self.store.last_passage().await?;
        let counts = self.check_pages(source, urls).await?.counts;
        drop(turns);
        if counts.added + counts.changed > 0 {
            self.embed_for_a_question(last_passage).await?;
        }
        if counts.added + counts.changed + counts.removed > 0 {
            self.deliver_once().await?;
        }
        Ok(())
    }
}
