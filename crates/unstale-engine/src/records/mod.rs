//! Record sources: deliveries of files, and batches that are pushed or streamed. Both end in the same `plan` as pages.

mod arrival;
mod compare;
mod dates;
mod delivery;
mod edits;
mod origin;
mod parcel;
mod push;
mod remarks;
mod survey;
mod truncation;
mod write;

pub(crate) use delivery::sync;
pub(crate) use edits::{Edit, Edits};
pub(crate) use edits::{RECORD_TYPE, reread};
pub(crate) use origin::{holds_records, is_delivered};
pub use push::Pushed;
use unstale_core::Document;
use unstale_core::page::Page;
pub(crate) use unstale_extract::records::{Normaliser, Object};
use unstale_store::Store;

use crate::Result;

/// The stored document of each page, in order. Only live pages are asked for.
async fn documents(store: &Store, pages: &[Page]) -> Result<Vec<Option<Document>>> {
    let live: Vec<_> = pages.iter().filter(|page| page.is_live()).map(|page| page.id).collect();
    let mut found = if live.is_empty() { Vec::new() } else { store.documents(live).await? }.into_iter();
    Ok(pages.iter().map(|page| if page.is_live() { found.next().flatten() } else { None }).collect())
}
