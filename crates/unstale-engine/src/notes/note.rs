//! Reads and writes one note as a value of its type.

use std::fmt::Display;
use std::str::FromStr;

use serde::Serialize;
use serde::de::DeserializeOwned;
use unstale_store::{Fence, Store};

use crate::{Error, Result};

/// The name of a note in the store, and how its value of type `T` is encoded there.
pub struct Note<T> {
    name: String,
    encode: fn(&T) -> Option<String>,
    decode: fn(&str) -> Option<T>,
    is_essential: bool,
}

impl<T: Serialize + DeserializeOwned> Note<T> {
    pub(super) fn json(name: String) -> Self {
        let encode = |value: &T| serde_json::to_string(value).ok();
        Self { name, encode, decode: |text| serde_json::from_str(text).ok(), is_essential: false }
    }
}

impl<T: Display + FromStr> Note<T> {
    pub(super) fn text(name: String) -> Self {
        Self { name, encode: |value| Some(value.to_string()), decode: |text| text.parse().ok(), is_essential: false }
    }
}

impl<T> Note<T> {
    /// Marks a note that cannot be worked out again, so that it is an error if it cannot be read. Any other note that
    /// cannot be read is logged, and learned anew.
    pub(super) fn essential(self) -> Self {
        Self { is_essential: true, ..self }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub async fn read(&self, store: &Store) -> Result<Option<T>> {
        self.parse(store.note(&self.name).await?)
    }

    /// Returns the value of each note, in order, from one snapshot of the store.
    pub async fn read_all(notes: &[Self], store: &Store) -> Result<Vec<Option<T>>> {
        let texts = store.notes(notes.iter().map(|note| note.name.clone()).collect()).await?;
        notes.iter().zip(texts).map(|(note, text)| note.parse(text)).collect()
    }

    /// Sets the note, or with `None` deletes it.
    pub async fn write(&self, store: &Store, value: Option<&T>) -> Result<()> {
        Ok(store.set_note(&self.name, value.and_then(self.encode)).await?)
    }

    /// Sets the note, unless the lease of `fence` is lost.
    pub async fn write_fenced(&self, store: &Store, value: &T, fence: &Fence) -> Result<()> {
        Ok(store.set_note_fenced(&self.name, (self.encode)(value), fence).await?)
    }

    /// Returns the note's value, after the stored text that [`Self::swap`] needs.
    pub async fn read_to_swap(&self, store: &Store) -> Result<Option<(String, T)>> {
        let text = store.note(&self.name).await?;
        Ok(text.clone().zip(self.parse(text)?))
    }

    /// Sets the note, or with `None` deletes it, if its text is still `read`. Returns whether it was.
    pub async fn swap(&self, store: &Store, read: String, value: Option<&T>, fence: &Fence) -> Result<bool> {
        Ok(store.swap_note(&self.name, read, value.and_then(self.encode), fence).await?)
    }

    /// Sets the note, unless another process has set it first.
    pub async fn write_once(&self, store: &Store, value: &T) -> Result<()> {
        store.note_once(&self.name, (self.encode)(value).unwrap_or_default()).await?;
        Ok(())
    }

    /// Returns the name and the text, for a batch that commits the note together with pages.
    pub fn entry(&self, value: Option<&T>) -> (String, Option<String>) {
        (self.name.clone(), value.and_then(self.encode))
    }

    /// Decodes the note's stored `text`.
    pub fn parse(&self, text: Option<String>) -> Result<Option<T>> {
        let Some(text) = text else { return Ok(None) };
        match (self.decode)(&text) {
            Some(value) => Ok(Some(value)),
            None if self.is_essential => Err(Error::failed(format!(
                "the store's note `{}` cannot be read, so it is damaged or was written by a newer unstale\n\
                 Upgrade unstale, restore a backup, or delete that row of the table `notes`",
                self.name
            ))),
            None => {
                tracing::warn!(note = self.name, "a note in the store cannot be read, so it is learned anew");
                Ok(None)
            }
        }
    }
}
