//! The parts of adding a source that go beyond editing `unstale.toml`: recording the kind that it turns out to be, and
//! checking whether an agent may add it.

use unstale_core::config::edit::NewSource;
use unstale_core::config::{Location, web_url};

use super::Sources;
use crate::{Advice, Error, Result};

impl Sources {
    /// Writes `kind` into the table of the source that was `added`. Call it only after a sync has found pages there,
    /// because until then the kind is a guess.
    pub async fn write_kind(&self, name: &str, added: &NewSource) -> Result<()> {
        let source = self.context.source(name)?;
        if source.kind.is_some() {
            return Ok(());
        }
        self.context.settings.set_kind(name, added, self.kind_of(source).await?)
    }

    /// Writes a source for a site that an agent names, and returns its name. The site must be on a public host.
    pub async fn add_public_site(&self, url: &str, name: Option<&str>, max_pages: u32) -> Result<String> {
        let url = web_url(url).map_err(Error::usage)?;
        // A `${NAME}` in the source would be filled from the environment, and its value sent to the site.
        let has_variable = url.as_str().contains("${") || name.is_some_and(|name| name.contains("${"));
        if has_variable || url.authority().contains('@') {
            return Err(Error::usage("give a plain URL, with no login and no ${VARIABLE}".into()));
        }
        if !unstale_net::is_public(&url).await {
            let message = format!("{} is not a public host, so only the index's owner can add it", url.authority());
            return Err(Error::usage(message).with_advice(Advice::Add));
        }
        let location = Location::Site(url.clone());
        if let Some(source) = self.context.config.sources.iter().find(|source| source.location == location) {
            return Ok(source.name.clone());
        }
        self.context.settings.add_source(&NewSource {
            name: name.map(Into::into),
            target: url.into(),
            max_pages: Some(max_pages),
            public_only: true,
            ..NewSource::default()
        })
    }
}
