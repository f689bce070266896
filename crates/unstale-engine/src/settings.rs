//! Reads and edits `unstale.toml`. An edit is checked first, and replaces the file in one step.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use unstale_core::Hash;
use unstale_core::config::edit::{self, NewSource};
use unstale_core::config::{Config, FILE, SourceKind};
use unstale_extract::Recipe;

use crate::lock::locked;
use crate::{Advice, Error, Result};

/// The folder, below the index's own, that holds the SQLite store and temporary files.
pub const STORE: &str = ".unstale";

/// The result of an edit: the new text of the configuration, and a value for the caller, such as a new source's name.
type Edited<T> = std::result::Result<(String, T), String>;

/// The text of an index's configuration, wherever it is kept.
#[derive(Clone)]
pub struct Settings {
    pub(crate) folder: PathBuf,
    /// The configuration that a program gave instead of `unstale.toml`. Edits then change only this text, and no file.
    in_memory: Option<Arc<Mutex<String>>>,
}

impl Settings {
    /// The settings of the index in `folder`, from its `unstale.toml`.
    pub fn in_file(folder: &Path) -> Result<Self> {
        let folder = std::path::absolute(folder)
            .map_err(|error| Error::usage(format!("{}: {error}", folder.display())).caused_by(error))?;
        Ok(Self { folder, in_memory: None })
    }

    /// The settings of the index in `folder`, with `toml` in the place of its file.
    pub fn in_memory(folder: &Path, toml: String) -> Result<Self> {
        Ok(Self { in_memory: Some(Arc::new(toml.into())), ..Self::in_file(folder)? })
    }

    /// Makes an empty `unstale.toml`, unless there is one.
    pub fn create(&self) -> Result<()> {
        if self.read()?.is_some() { Ok(()) } else { self.edit(|text| Ok((text.to_owned(), ()))) }
    }

    /// Writes a source, and returns its name. The file is created if need be, and nothing is synced.
    pub fn add_source(&self, source: &NewSource) -> Result<String> {
        let target = &source.target;
        if !source.is_url() && !target.contains(['*', '?', '[', '{']) && !self.folder.join(target).exists() {
            return Err(Error::usage(format!(
                "`{target}` is not a file or folder\nA site's address starts with https://"
            )));
        }
        self.edit(|text| edit::add(text, source))
    }

    pub(crate) fn set_kind(&self, name: &str, added: &NewSource, kind: SourceKind) -> Result<()> {
        self.edit(|text| Ok((edit::set_kind(text, name, added, kind)?, ())))
    }

    pub(crate) fn remove_source(&self, name: &str) -> Result<()> {
        self.edit(|text| Ok((edit::remove(text, name)?, ())))
    }

    /// Returns the configuration as it is now, and the hash of its text.
    pub(crate) fn load(&self) -> Result<(Config, Hash)> {
        let missing = || {
            let folder = self.folder.display();
            Error::usage(format!("there is no index in {folder}: it has no {FILE}")).with_advice(Advice::Create)
        };
        let text = self.read()?.ok_or_else(missing)?;
        Ok((self.parse(&text)?, Hash::of(&text)))
    }

    /// Returns the hash of the text as it is now, or `None` if that cannot be read.
    pub(crate) fn present_hash(&self) -> Option<Hash> {
        self.read().ok().flatten().map(Hash::of)
    }

    fn read(&self) -> Result<Option<String>> {
        if let Some(text) = &self.in_memory {
            return Ok(Some(locked(text).clone()));
        }
        let file = self.folder.join(FILE);
        match fs::read(&file) {
            Ok(bytes) => Ok(Some(unstale_extract::decode(&bytes, Some("text/plain")).to_string())),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Error::usage(format!("cannot read {}: {error}", file.display())).caused_by(error)),
        }
    }

    fn parse(&self, text: &str) -> Result<Config> {
        let config = Config::parse(text, &self.folder, &|name| std::env::var(name).ok()).map_err(Error::usage)?;
        for source in &config.sources {
            let wrong = |problem| Error::usage(format!("{FILE}: source `{}`: {problem}", source.name));
            Recipe::of(source).check().map_err(wrong)?;
        }
        Ok(config)
    }

    /// Replaces the text by what `change` makes of it, if that is a sound configuration.
    fn edit<T>(&self, change: impl Fn(&str) -> Edited<T>) -> Result<T> {
        let checked = |text: &str| {
            let (text, value) = change(text).map_err(Error::usage)?;
            self.parse(&text).map(|_| (text, value))
        };
        if let Some(text) = &self.in_memory {
            let mut text = locked(text);
            let (changed, value) = checked(&text)?;
            *text = changed;
            return Ok(value);
        }
        // The edit is tried before the lock is taken, so that a refused one creates no folder.
        checked(&self.read()?.unwrap_or_default())?;
        let file = self.folder.join(FILE);
        let failed =
            |error: io::Error| Error::failed(format!("cannot write {}: {error}", file.display())).caused_by(error);
        fs::create_dir_all(self.folder.join(STORE)).map_err(failed)?;
        let lock = File::create(self.folder.join(STORE).join("edit.lock")).map_err(failed)?;
        lock.lock().map_err(failed)?;
        let (text, value) = checked(&self.read()?.unwrap_or_default())?;
        replace(&file, &text).map_err(failed)?;
        Ok(value)
    }
}

/// Replaces the file's content in one step. It keeps its permissions, and stays a symbolic link if it is one.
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
