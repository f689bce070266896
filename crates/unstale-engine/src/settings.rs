//! Reads and edits `unstale.toml`. An edit is checked first, and replaces the file in one step.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::sync::{Arc, Mutex};

use unstale_core::Hash;
use unstale_core::config::edit::{self, NewSource};
use unstale_core::config::{Config, FILE, Location, Source, web_url};
use unstale_store::Store;

use crate::run::{locked, recipe_of};
use crate::{Engine, Error, Result, STORE};

/// Where the text of an index's configuration is kept.
#[derive(Clone)]
pub enum ConfigText {
    /// In `unstale.toml`, in the index's folder.
    File,
    /// In memory, as a program gave it.
    Value(Arc<Mutex<String>>),
}

impl ConfigText {
    /// Returns the configuration, and the hash of its text.
    pub fn load(&self, folder: &Path) -> Result<(Config, Hash)> {
        let missing = || {
            Error::Usage(format!(
                "there is no index in {}: it has no {FILE}\nStart one with `unstale add URL`, or name its folder with --dir",
                folder.display()
            ))
        };
        let text = self.read(folder)?.ok_or_else(missing)?;
        Ok((parse(&text, folder)?, Hash::of(&text)))
    }

    fn read(&self, folder: &Path) -> Result<Option<String>> {
        match self {
            Self::File => read(folder),
            Self::Value(text) => Ok(Some(locked(text).clone())),
        }
    }

    /// Replaces the text by what `change` makes of it, if that is a sound configuration.
    fn edit<T>(&self, folder: &Path, change: impl Fn(&str) -> std::result::Result<(String, T), String>) -> Result<T> {
        let Self::Value(text) = self else { return rewrite(folder, change) };
        let mut text = locked(text);
        let (changed, value) = change(&text).map_err(Error::Usage)?;
        parse(&changed, folder)?;
        *text = changed;
        Ok(value)
    }

    fn add(&self, folder: &Path, source: &NewSource) -> Result<String> {
        if !source.is_url() && !source.target.contains(['*', '?', '[', '{']) && !folder.join(&source.target).exists() {
            let target = &source.target;
            return Err(Error::Usage(format!(
                "`{target}` is not a file or folder\nA site's address starts with https://"
            )));
        }
        self.edit(folder, |text| edit::add(text, source))
    }
}

/// `.unstale/` is made for either kind of store, as downloads are spooled there.
pub async fn store(folder: &Path, config: &Config) -> Result<Store> {
    let Some(url) = &config.store.url else { return Ok(Store::open(&folder.join(STORE)).await?) };
    if url.expose().contains("${") {
        config.secrets.require_all().map_err(Error::Usage)?;
    }
    // A read-only folder serves a worker that has nothing to spool.
    let _ = fs::create_dir_all(folder.join(STORE));
    Ok(Store::connect(url.expose()).await?)
}

fn read(folder: &Path) -> Result<Option<String>> {
    match fs::read(folder.join(FILE)) {
        Ok(bytes) => Ok(Some(unstale_extract::decode(&bytes, Some("text/plain")).to_string())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Error::Usage(format!("cannot read {}: {error}", folder.join(FILE).display()))),
    }
}

fn parse(text: &str, folder: &Path) -> Result<Config> {
    let config = Config::parse(text, folder, &|name| std::env::var(name).ok()).map_err(Error::Usage)?;
    for source in &config.sources {
        recipe_of(source)
            .check()
            .map_err(|problem| Error::Usage(format!("{FILE}: source `{}`: {problem}", source.name)))?;
    }
    Ok(config)
}

impl Engine {
    /// Makes an empty `unstale.toml`, unless there is one.
    pub fn create(folder: &Path) -> Result<()> {
        if folder.join(FILE).exists() { Ok(()) } else { rewrite(folder, |text| Ok((text.to_owned(), ()))) }
    }

    /// Writes a source into the file, which it creates if need be, and gives the source's name. Nothing is synced.
    pub fn add_source(folder: &Path, source: &NewSource) -> Result<String> {
        ConfigText::File.add(folder, source)
    }

    /// As [`Self::add_source`], into this index's configuration, whether that is a file or a value.
    pub fn write_source(&self, source: &NewSource) -> Result<String> {
        self.config_text.add(&self.folder, source)
    }

    /// Writes `kind` into the table of the source that was `added`. Call it only after a sync has found pages there,
    /// because until then the kind is a guess.
    pub async fn write_kind(&self, name: &str, added: &NewSource) -> Result<()> {
        let source = self.source(name)?;
        if source.kind.is_some() {
            return Ok(());
        }
        let kind = self.kind_of(source).await?;
        self.config_text.edit(&self.folder, |text| Ok((edit::set_kind(text, name, added, kind)?, ())))
    }

    /// As [`Self::add_source`], for a site that an agent names: on a public host, and with a cap on its pages.
    pub async fn add_public_site(&self, url: &str, name: Option<&str>, max_pages: u32) -> Result<String> {
        let url = web_url(url).map_err(Error::Usage)?;
        // `${NAME}` would be filled from the environment, and sent to the site.
        if url.authority().contains('@') || url.as_str().contains("${") || name.is_some_and(|name| name.contains("${"))
        {
            return Err(Error::Usage("give a plain URL, with no login and no ${VARIABLE}".into()));
        }
        if !unstale_net::is_public(&url).await {
            return Err(Error::Usage(format!(
                "{} is not a public host; its owner can add it with `unstale add`",
                url.authority()
            )));
        }
        let is_same = |source: &&Source| source.location == Location::Site(url.clone());
        if let Some(source) = self.config.sources.iter().find(is_same) {
            return Ok(source.name.clone());
        }
        let (name, target, max_pages) = (name.map(Into::into), url.into(), Some(max_pages));
        self.write_source(&NewSource { name, target, max_pages, public_only: true, ..NewSource::default() })
    }

    /// Whether this process may read the store's files but not write to them.
    pub fn is_read_only(&self) -> bool {
        self.store.is_read_only()
    }

    /// The hash of the file's text now.
    pub(crate) fn present_stamp(&self) -> Option<Hash> {
        self.config_text.read(&self.folder).ok().flatten().map(Hash::of)
    }

    /// Whether the file has since been edited into a sound one that lacks this source. Work on it would undo its removal.
    pub(crate) fn has_dropped(&self, source: &str) -> bool {
        self.present_stamp() != Some(self.stamp)
            && self.config_text.load(&self.folder).is_ok_and(|(config, _)| config.source(source).is_none())
    }

    pub(crate) fn forget_source(&self, name: &str) -> Result<()> {
        self.config_text.edit(&self.folder, |text| Ok((edit::remove(text, name)?, ())))
    }
}

fn rewrite<T>(folder: &Path, change: impl Fn(&str) -> std::result::Result<(String, T), String>) -> Result<T> {
    let changed = || {
        let (text, value) = change(&read(folder)?.unwrap_or_default()).map_err(Error::Usage)?;
        parse(&text, folder).map(|_| (text, value))
    };
    // A refused edit creates nothing.
    changed()?;
    let file = folder.join(FILE);
    let failed = |error: io::Error| Error::Failed(format!("cannot write {}: {error}", file.display()));
    fs::create_dir_all(folder.join(STORE)).map_err(failed)?;
    let lock = File::create(folder.join(STORE).join("edit.lock")).map_err(failed)?;
    lock.lock().map_err(failed)?;
    let (text, value) = changed()?;
    replace(&file, &text).map_err(failed)?;
    Ok(value)
}

/// Keeps the file's permissions, and a link that it may be.
fn replace(file: &Path, text: &str) -> io::Result<()> {
    let real = fs::canonicalize(file).unwrap_or_else(|_| file.to_owned());
    let draft = real.with_extension("toml.new");
    let mut out = File::create(&draft)?;
    if let Ok(old) = fs::metadata(&real) {
        out.set_permissions(old.permissions())?;
    }
    out.write_all(text.as_bytes())?;
    out.sync_all()?;
    fs::rename(draft, real)
}
