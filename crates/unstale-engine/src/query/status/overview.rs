//! Gives the status in the form that a console needs: each source with its address, and each problem as facts.

use serde::Serialize;
use unstale_core::config::{Location, Source};
use unstale_net::embed;

use super::trouble::{self, Trouble};
use super::{Health, Monitor, SourceStatus, Status};
use crate::{NotifyLag, Result, SinkLag, WatchStatus};

/// All that someone who looks after an index should see first.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Overview {
    /// The worst `health` among the troubles.
    pub health: Health,
    /// What needs attention, worst first.
    pub troubles: Vec<Trouble>,
    /// Each configured source.
    pub sources: Vec<SourceOverview>,
    /// How far each sink is behind.
    pub sinks: Vec<SinkLag>,
    /// How far each receiver of webhooks is behind.
    pub notify: Vec<NotifyLag>,
    /// Each standing question, with its answer.
    pub watches: Vec<WatchStatus>,
    /// Whether passages get vectors, so that they can be searched by meaning.
    pub has_embedder: bool,
    /// Whether a model writes the answers to questions, which otherwise only quote passages.
    pub has_chat_model: bool,
    /// The index's folder.
    pub folder: String,
}

/// One source, and how it is doing.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SourceOverview {
    /// Its counts and times.
    #[serde(flatten)]
    pub status: SourceStatus,
    /// Where its pages come from, without any secret.
    pub location: String,
    /// Whether it is a site, which is the only kind of source that a server's clients may remove.
    pub is_website: bool,
    /// Its `withhold_after`, if it has one.
    pub withhold_after_seconds: Option<f64>,
}

impl Monitor {
    pub async fn overview(&self) -> Result<Overview> {
        let context = &self.context;
        let config = &context.config;
        let status = self.status().await?;
        let troubles = trouble::of(context, &status).await?;
        let Status { sources, sinks, notify, watches, .. } = status;
        let describe = |(source, status): (&Source, SourceStatus)| SourceOverview {
            status,
            location: config.secrets.hide(&location(source)),
            is_website: matches!(source.location, Location::Site(_)),
            withhold_after_seconds: source.withhold_after.map(|limit| limit.as_secs_f64()),
        };
        Ok(Overview {
            health: troubles.first().map_or(Health::Ok, |worst| worst.health),
            troubles,
            sources: config.sources.iter().zip(sources).map(describe).collect(),
            sinks,
            notify,
            watches,
            has_embedder: embed::identity(&config.embedder).is_some(),
            has_chat_model: config.llm.is_some(),
            folder: context.folder.display().to_string(),
        })
    }
}

fn location(source: &Source) -> String {
    match &source.location {
        Location::Site(url) => url.to_string(),
        Location::Urls(_) => "a list of URLs".into(),
        Location::UrlsFile(path) | Location::Path(path) => path.display().to_string(),
        Location::Repository(repository) => repository.shown(),
        Location::Bucket(bucket) => bucket.shown(),
        Location::Stream(stream) => match &stream.table {
            Some(table) => format!("the PostgreSQL table {table}"),
            None => "a Kafka topic".into(),
        },
        Location::Pushed => "records that are pushed to it".into(),
    }
}
