//! Adds, lists and removes sources.

use std::path::Path;
use std::time::Duration;

use unstale_core::config::edit::NewSource;
use unstale_engine::{Settings, TaskKind};

use super::{Error, ErrorKind, Index, Report, SyncOptions, Website};

impl Index {
    /// Writes a source into the configuration, and syncs it. Adding the same target again updates its settings.
    ///
    /// Once the sync has found pages, and so what kind of source it is, `kind` is written too.
    pub async fn add(&mut self, source: Source) -> Result<Report, Error> {
        let name = self.add_without_sync(&source)?;
        let report = self.sync_with(std::slice::from_ref(&name), &SyncOptions::default()).await?;
        if report.details.counts.pages > 0 {
            self.run(self.engine().sources.write_kind(&name, &source.0)).await?;
            self.reload()?;
        }
        Ok(report)
    }

    /// Writes a source into the configuration, and returns its name. The next sync, or a running daemon, indexes it.
    pub fn add_without_sync(&self, source: &Source) -> Result<String, Error> {
        let name = self.engine().context.settings.add_source(&source.0).map_err(Error::of)?;
        self.reload()?;
        Ok(name)
    }

    /// As [`Self::add_without_sync`], for an index that is not open. It needs no store, and creates `unstale.toml` in
    /// `folder` if need be.
    pub fn add_to_file(folder: impl AsRef<Path>, source: &Source) -> Result<String, Error> {
        Settings::in_file(folder.as_ref()).and_then(|settings| settings.add_source(&source.0)).map_err(Error::of)
    }

    /// As [`Self::add_without_sync`], for a URL that an agent or a stranger names. It must be on a public host and hold
    /// no login or variable, and at most `max_pages` of its pages are indexed.
    pub async fn add_public_site(&self, url: &str, name: Option<&str>, max_pages: u32) -> Result<String, Error> {
        let mut site = Website::new(url);
        site.name = name.map(str::to_owned);
        site.max_pages = Some(max_pages);
        self.add_website(&site, false).await
    }

    /// As [`Self::add_without_sync`], for a site that someone other than the index's owner names. Its address must be
    /// on the web and hold no login or variable. Unless `allows_private`, its host must be public. If a source has
    /// that address already, its name is returned and nothing is written.
    pub async fn add_website(&self, site: &Website, allows_private: bool) -> Result<String, Error> {
        self.reload_as_a_daemon()?;
        let name = self.run(self.engine().sources.add_website(site, allows_private)).await?;
        self.reload_as_a_daemon()?;
        Ok(name)
    }

    /// As [`Self::remove`], for someone other than the index's owner. The source must be a site, or have left the
    /// configuration already.
    pub async fn remove_website(&self, name: &str) -> Result<Report, Error> {
        self.reload_as_a_daemon()?;
        let engine = self.engine();
        self.run(engine.context.require_known_source(name)).await.map_err(|error| match error.kind() {
            ErrorKind::Usage => Error::new(ErrorKind::NotFound, error.to_string()),
            _ => error,
        })?;
        engine.sources.require_website(name).map_err(Error::of)?;
        self.remove(name).await
    }

    /// Drops a source from the configuration, and its pages from the index and its sinks. If the call is cut short,
    /// make it again.
    pub async fn remove(&self, name: &str) -> Result<Report, Error> {
        let engine = self.engine();
        let removal = Box::pin(engine.syncer.remove(name));
        let removed = self.run(engine.context.track(TaskKind::Remove, name, removal, |it| Some(it.counts))).await;
        // The source leaves the configuration first, so it may be gone even if the rest failed.
        let reloaded = self.reload();
        let details = removed?;
        reloaded?;
        Ok(Report::of(details))
    }

    /// Returns the names of the sources, in the order of the configuration.
    pub fn source_names(&self) -> Vec<String> {
        self.engine().config().sources.iter().map(|source| source.name.clone()).collect()
    }

    /// Fails unless there is a source of this name. The error lists the names that there are.
    pub fn require_source(&self, name: &str) -> Result<(), Error> {
        self.engine().context.source(name).map(drop).map_err(Error::of)
    }
}

/// Something to index. Its other settings are keys of `unstale.toml`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Source(NewSource);

impl Source {
    /// The URL of a site, sitemap, feed, llms.txt, repository, bucket, PostgreSQL database or Kafka topic; or a file, folder or glob,
    /// relative to the index's folder.
    pub fn new(target: impl Into<String>) -> Self {
        Self(NewSource { target: target.into(), ..NewSource::default() })
    }

    /// What to call it, rather than by its host or file name.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self(NewSource { name: Some(name.into()), ..self.0 })
    }

    /// The promise: a hit that was not confirmed within this time is marked stale. The default is 7 days.
    pub fn max_age(self, max_age: Duration) -> Self {
        self.max_age_text(format!("{}s", max_age.as_secs_f64()))
    }

    /// As [`Self::max_age`], in the words that the configuration is to have, such as `6h`.
    pub fn max_age_text(self, max_age: impl Into<String>) -> Self {
        Self(NewSource { max_age: Some(max_age.into()), ..self.0 })
    }

    /// Takes the settings that suit `news`, `inventory`, `jobs`, `pricing`, `docs`, `blog` or `legal`.
    pub fn preset(self, preset: impl Into<String>) -> Self {
        Self(NewSource { preset: Some(preset.into()), ..self.0 })
    }

    /// Reads the site through the API of `zendesk`, `confluence`, `wordpress`, `mediawiki` or `shopify`.
    pub fn api(self, api: impl Into<String>) -> Self {
        Self(NewSource { api: Some(api.into()), ..self.0 })
    }

    /// Gives its pages a label, which searches can filter by.
    pub fn category(self, category: impl Into<String>) -> Self {
        Self(NewSource { category: Some(category.into()), ..self.0 })
    }

    /// Takes only paths that match this glob, or another that is included.
    pub fn include(mut self, glob: impl Into<String>) -> Self {
        self.0.include.push(glob.into());
        self
    }

    /// Leaves out paths that match this glob.
    pub fn exclude(mut self, glob: impl Into<String>) -> Self {
        self.0.exclude.push(glob.into());
        self
    }

    /// Sends this header with each request. Write a secret as `${VARIABLE}` to keep it out of the file.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.headers.push((name.into(), value.into()));
        self
    }

    /// Says what the target is, where its address and content do not: `site`, `documents`, `records` or `git`.
    pub fn kind(self, kind: impl Into<String>) -> Self {
        Self(NewSource { kind: Some(kind.into()), ..self.0 })
    }

    /// Takes the target for a git repository, at this branch, tag or commit.
    pub fn reference(self, reference: impl Into<String>) -> Self {
        Self(NewSource { reference: Some(reference.into()), ..self.0 })
    }

    /// Says where readers find its files, as in `https://docs.example.com/{stem}/`.
    pub fn link(self, template: impl Into<String>) -> Self {
        Self(NewSource { link: Some(template.into()), ..self.0 })
    }

    /// Gives each of its pages this field, which searches can filter by.
    pub fn label(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.labels.push((name.into(), value.into()));
        self
    }

    /// Names the table to follow, for a `postgres://` URL.
    pub fn table(self, table: impl Into<String>) -> Self {
        Self(NewSource { table: Some(table.into()), ..self.0 })
    }

    /// Whether to follow links, which is the default. Without it, only the one URL is indexed.
    pub fn crawl(self, crawl: bool) -> Self {
        Self(NewSource { no_crawl: !crawl, ..self.0 })
    }
}
