//! A chunk as search, export and sinks give it out.

use serde::Serialize;
use uuid::Uuid;

use crate::filter::Facts;
use crate::{ChunkType, Fields, PageId, PassageId, Time};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Served {
    pub id: Uuid,
    pub url: String,
    pub source: String,
    pub title: String,
    pub heading: String,
    pub chunk_type: ChunkType,
    pub text: String,
    pub scraped_at: Time,
    pub last_scanned: Time,
    pub category: Option<String>,
    pub language: Option<String>,
    pub fields: Fields,
    /// The store's number for the page.
    #[serde(skip)]
    pub page: PageId,
    /// The store's number for the embedded text, under which its vectors are kept.
    #[serde(skip)]
    pub passage: PassageId,
}

impl Served {
    pub fn facts(&self) -> Facts<'_> {
        Facts {
            id: self.id,
            url: &self.url,
            source: &self.source,
            title: &self.title,
            heading: &self.heading,
            chunk_type: self.chunk_type,
            scraped_at: self.scraped_at,
            last_scanned: self.last_scanned,
            category: self.category.as_deref(),
            language: self.language.as_deref(),
            fields: &self.fields,
        }
    }
}
