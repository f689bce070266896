//! The part of a commit that needs no database, so that it runs on any core and before any lock is taken.

use unstale_core::chunk::Chunk;
use unstale_core::page::Page;
use unstale_core::plan::{Logged, Text, Write};

use super::fingerprint::Fingerprint;
use crate::Result;
use crate::packing::{PackedRaw, pack_json};
use crate::staged::PackedStage;

/// A [`Write`], compressed and fingerprinted.
pub struct Prepared {
    pub page: Page,
    pub(super) receipt: String,
    pub(super) rhythm: String,
    pub(super) fields: String,
    pub(super) text: NewText,
    pub(super) raw: Option<PackedRaw>,
    pub(super) change: Option<Logged>,
    pub(super) staged: Option<PackedStage>,
    pub(super) settles: bool,
}

pub(super) enum NewText {
    Keep,
    Replace(Box<PackedText>),
    Drop,
}

pub(super) struct PackedText {
    pub document: Vec<u8>,
    pub chunks: Vec<Chunk>,
    /// The keyword terms of each chunk. This is empty for a page that is already stored, since most of its terms are
    /// indexed.
    pub terms: Vec<String>,
    pub fingerprint: Fingerprint,
}

impl Prepared {
    pub fn of(Write { page, text, raw, change, staged, settles }: Write) -> Result<Self> {
        let fields = serde_json::to_string(&page.fields)?;
        let text = match text {
            Text::Keep => NewText::Keep,
            Text::Drop => NewText::Drop,
            Text::Replace { document, chunks } => {
                let new = chunks.iter().filter(|_| !page.is_stored());
                let terms = new.map(|chunk| unstale_core::terms::of_text(&chunk.embedded)).collect();
                let fingerprint = Fingerprint::of(&page.source, &fields, &document);
                NewText::Replace(Box::new(PackedText { document: pack_json(&document)?, chunks, terms, fingerprint }))
            }
        };
        Ok(Self {
            receipt: serde_json::to_string(&page.receipt)?,
            rhythm: serde_json::to_string(&page.rhythm)?,
            raw: raw.as_ref().map(PackedRaw::of).transpose()?,
            staged: staged.map(|staged| PackedStage::of(&staged)).transpose()?,
            page,
            fields,
            text,
            change,
            settles,
        })
    }

    /// Returns how many ids this write may need: for the page, its version, and each chunk and its passage.
    pub(super) fn most_ids(&self) -> usize {
        let for_text = if let NewText::Replace(text) = &self.text { 1 + 2 * text.chunks.len() } else { 0 };
        usize::from(!self.page.is_stored()) + for_text
    }

    /// Estimates the bytes of memory that this write holds. Batches are limited by this weight.
    pub fn weight(&self) -> usize {
        let text = match &self.text {
            NewText::Replace(text) => text.chunks.iter().map(|chunk| 3 * chunk.embedded.len()).sum(),
            _ => 0,
        };
        size_of::<Self>() + text + self.raw.as_ref().map_or(0, |raw| raw.bytes.len())
    }
}
