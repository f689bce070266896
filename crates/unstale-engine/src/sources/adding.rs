//! The parts of adding a source that go beyond editing `unstale.toml`: recording the kind that it turns out to be, and
//! checking what someone who is not the index's owner may add.

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use unstale_core::config::edit::NewSource;
use unstale_core::config::{Location, is_repository, web_url};
use url::Url;

use super::Sources;
use crate::{Advice, Error, Result};

/// A name is shown in lists, and is part of URLs.
const LONGEST_NAME: usize = 100;

/// A site that an agent or a server's client asks for. It has no setting that could reach a file or a secret.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Website {
    /// The `http` or `https` address of a site, a sitemap, a feed or a file of records.
    pub url: String,
    /// What to call it, rather than by its host.
    pub name: Option<String>,
    /// The promise, such as `6h`.
    pub max_age: Option<String>,
    /// If there are any, only paths that match one of these globs are taken.
    #[serde(default)]
    pub include: Vec<String>,
    /// Paths that match one of these globs are left out.
    #[serde(default)]
    pub exclude: Vec<String>,
    /// The most pages to index.
    pub max_pages: Option<u32>,
}

impl Website {
    /// Returns the site at `url`, with the default settings.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), ..Self::default() }
    }

    /// Returns the site's address, unless that or a setting is more than a plain value for the web.
    fn check(&self) -> std::result::Result<Url, String> {
        // A `${NAME}` in the source would be filled from the environment, and its value sent to the site.
        let has_variable = |url: &str| percent_decode_str(url).decode_utf8_lossy().contains("${");
        let mut texts = self.name.iter().chain(&self.max_age).chain(&self.include).chain(&self.exclude);
        let not_plain = "give a plain URL, with no login and no ${VARIABLE}";
        if has_variable(&self.url) || texts.any(|text| text.contains("${")) {
            return Err(not_plain.into());
        }
        let url = web_url(&self.url).map_err(|_| "give a web address, which starts with https:// or http://")?;
        // Parsing drops tabs and line breaks, so it can join a `$` to a `{`.
        if has_variable(url.as_str()) || url.authority().contains('@') {
            return Err(not_plain.into());
        }
        if is_repository(url.as_str()) {
            return Err("that is a git repository, which only the index's owner can add".into());
        }
        let is_unfit = |name: &str| matches!(name, "." | "..") || name.chars().count() > LONGEST_NAME;
        if self.name.as_deref().is_some_and(is_unfit) {
            return Err(format!("give a name of at most {LONGEST_NAME} characters, other than `.` and `..`"));
        }
        Ok(url)
    }
}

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

    /// Writes a source for the site, and returns its name. A source that has this address already is left as it is.
    ///
    /// A site on a public host gets `public_only`, so that neither a redirect nor a later change of its address can
    /// lead to a private one. Any other host is refused, unless `allows_private` is set.
    pub async fn add_website(&self, site: &Website, allows_private: bool) -> Result<String> {
        let url = site.check().map_err(Error::usage)?;
        let is_public = unstale_net::is_public(&url).await;
        if !is_public && !allows_private {
            let message = format!(
                "{} cannot be found, or is not a public host. Check the address; only the index's owner can add a private one",
                url.authority()
            );
            return Err(Error::usage(message).with_advice(Advice::Add));
        }
        let config = &self.context.config;
        let location = Location::Site(url.clone());
        if let Some(source) = config.sources.iter().find(|source| source.location == location) {
            return Ok(source.name.clone());
        }
        if let Some(name) = site.name.as_deref().filter(|name| config.source(name).is_some()) {
            return Err(Error::usage(format!("there is already a source named `{name}`; pick another name")));
        }
        self.context.settings.add_source(&NewSource {
            name: site.name.clone(),
            target: url.into(),
            max_age: site.max_age.clone(),
            include: site.include.clone(),
            exclude: site.exclude.clone(),
            max_pages: site.max_pages,
            public_only: is_public,
            ..NewSource::default()
        })
    }

    /// Fails if the source of this name is not one that [`Self::add_website`] could have added.
    pub fn require_website(&self, name: &str) -> Result<()> {
        match self.context.config.source(name) {
            Some(source) if !matches!(source.location, Location::Site(_)) => {
                let message = format!("source `{name}` is not a site, so only the index's owner can remove it");
                Err(Error::usage(message).with_advice(Advice::Remove(name.into())))
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_web_address_passes() {
        assert!(Website::new("https://example.com/docs/?a=$1").check().is_ok());
        for url in [
            "/etc",
            "file:///etc",
            "s3://bucket/",
            "postgres://db/shop",
            "git@example.com:a/b",
            "https://example.com/a.git/",
            "https://user:word@example.com/",
            "https://example.com/${HOME}",
            "https://example.com/$%7BHOME%7D",
            "https://example.com/?a=$\t{HOME}",
            "https://example.com/$\t{HOME}",
            "https://example.com/$%\t7BHOME%7D",
        ] {
            assert!(Website::new(url).check().is_err(), "{url}");
        }
        let site = Website::new("https://example.com/");
        assert!(Website { name: Some("..".into()), ..site.clone() }.check().is_err());
        assert!(Website { exclude: vec!["${HOME}".into()], ..site }.check().is_err());
    }
}
