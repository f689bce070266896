//! Records that come a batch at a time, pushed or from a stream. A batch and its position commit together.

use std::collections::HashMap;
use std::sync::Arc;

use unstale_core::config::{Mode, Source};
use unstale_core::page::{Page, State};
use unstale_core::plan::{self, Outcome, Raw, Write};
use unstale_core::time::DAY;
use unstale_core::{Document, Time};
use unstale_extract::records::{Doubt, Entry, Normaliser, Object};
use unstale_store::{Batch, Committed, Fence, Store};

use super::arrival::{Arrival, Moment, Stored};
use crate::run::{Evidence, Run, compute};
use crate::{Engine, Error, Options, Result, SourceReport, now};

/// The type of a record's stored body, which is the object as it came.
pub const RECORD_TYPE: &str = "application/vnd.unstale.record+json";
/// A batch that another writer overtook is planned again, this many times in all.
const ATTEMPTS: usize = 5;

#[derive(Clone, Debug)]
pub enum Edit {
    /// Stores the record, unless the stored one has a later `scraped_at`.
    Upsert(Object),
    /// Stores the record whatever its time, for a log whose order is the truth. A column that the object lacks keeps
    /// its stored value, and a null clears it.
    Merge(Object),
    /// The object needs only the columns that name the record.
    Delete(Object),
}

/// One transaction's worth of edits to one source, in order.
#[derive(Default)]
pub struct Edits {
    pub edits: Vec<Edit>,
    /// Notes to set in the same transaction, such as a stream's position under `source/NAME/position`.
    pub notes: Vec<(String, Option<String>)>,
    pub fence: Option<Fence>,
}

/// Each `usize` of a pair is an index into the edits.
#[derive(Debug, Default)]
pub struct Applied {
    pub committed: Committed,
    pub unchanged: usize,
    /// Records that were older than the stored ones, and so left out.
    pub late: usize,
    /// Deletions, and rewrites that lose most of their text. They are stored, and wait for the guard's decision.
    pub staged: usize,
    /// Edits that name no record, and why. The others were applied.
    pub rejected: Vec<(usize, String)>,
    pub doubts: Vec<(usize, Doubt)>,
}

impl Engine {
    /// Commits a batch of a source's records and its notes in one transaction, and leaves their vectors queued. Many
    /// edits to one record are one write, so a burst is embedded once.
    ///
    /// When [`Applied::staged`] is not 0, [`Engine::decide_records`] finishes the work.
    pub async fn edit_records(&self, source: &Source, normaliser: &Normaliser, batch: Edits) -> Result<Applied> {
        self.store.declare(&source.name, source.category.as_deref(), now()).await?;
        self.aim().await?;
        let applied = apply(&self.store, &source.name, normaliser, batch, now()).await?;
        if applied.committed.queued > 0 {
            self.embedding.wake();
        }
        Ok(applied)
    }

    /// Carries out the deletions and rewrites that were staged at `since` or later, or holds them if, with those of
    /// the recent past, they are a mass removal.
    pub async fn decide_records(&self, source: &Source, since: Time, accept_removals: bool) -> Result<SourceReport> {
        let options = Options { accept_removals, ..Options::default() };
        let mut run = Run::start(self, source, &options, None, None).await?;
        Arc::get_mut(&mut run).ok_or_else(|| Error::Failed("a new run is already shared".into()))?.started = since;
        let recently_removed = self.store.removed_since(&source.name, now() - source.max_age.min(DAY)).await?;
        run.decide(Evidence { recently_removed, ..Evidence::default() }).await?;
        run.finish().await
    }
}

/// What the stored body of a pushed record says under the source's present settings. None if it now has another name.
pub fn reread(source: &Source, page: &Page, raw: &Raw) -> Option<(Document, i64)> {
    let normaliser = Normaliser::new(source);
    let record = normaliser.record(serde_json::from_slice(&raw.bytes).ok()?).ok()?;
    (record.url == page.url).then(|| (record.document, normaliser.recipe()))
}

async fn apply(store: &Store, source: &str, normaliser: &Normaliser, batch: Edits, now: Time) -> Result<Applied> {
    let Edits { edits, notes, fence } = batch;
    let normaliser = normaliser.clone();
    let grouped = Arc::new(compute(move || Grouped::of(normaliser, edits)).await?);
    let mut attempts = 0;
    loop {
        attempts += 1;
        let pages = store.pages_at(source, grouped.records.iter().map(|(url, _)| url.clone()).collect()).await?;
        let documents = super::documents(store, &pages).await?;
        let mut bodies = HashMap::new();
        for (page, (_, steps)) in pages.iter().zip(&grouped.records) {
            if page.is_live() && matches!(steps.first(), Some(Step { edit: Edit::Merge(_), .. })) {
                let raw = store.raw(page.id, None).await?;
                bodies.extend(raw.and_then(|raw| Some((page.id, serde_json::from_slice(&raw.bytes).ok()?))));
            }
        }
        let grouped = grouped.clone();
        let (planned, applied) = compute(move || grouped.plan(pages, documents, bodies, now)).await??;
        let batch = Batch { notes: notes.clone(), fence: fence.clone(), indivisible: true, ..planned };
        match store.commit(batch, now).await {
            Err(unstale_store::Error::Overtaken) if attempts < ATTEMPTS => {}
            committed => return Ok(Applied { committed: committed?, ..applied }),
        }
    }
}

struct Step {
    index: usize,
    edit: Edit,
    entry: Entry,
}

struct Grouped {
    normaliser: Normaliser,
    /// Each record's URL, and its edits in order.
    records: Vec<(String, Vec<Step>)>,
    rejected: Vec<(usize, String)>,
}

/// What a record is after some of its edits.
enum Standing {
    Untouched,
    Set { index: usize, object: Object, entry: Entry },
    Deleted,
}

impl Grouped {
    fn of(normaliser: Normaliser, edits: Vec<Edit>) -> Self {
        let (mut records, mut rejected, mut places) = (Vec::new(), Vec::new(), HashMap::new());
        for (index, edit) in edits.into_iter().enumerate() {
            let (Edit::Upsert(object) | Edit::Merge(object) | Edit::Delete(object)) = &edit;
            match normaliser.entry(object.clone()) {
                Err(cause) => rejected.push((index, cause)),
                Ok(entry) => {
                    let place = *places.entry(entry.url.clone()).or_insert_with(|| {
                        records.push((entry.url.clone(), Vec::new()));
                        records.len() - 1
                    });
                    records[place].1.push(Step { index, edit, entry });
                }
            }
        }
        Self { normaliser, records, rejected }
    }

    fn plan(
        &self,
        pages: Vec<Page>,
        documents: Vec<Option<Document>>,
        mut bodies: HashMap<i64, Object>,
        now: Time,
    ) -> Result<(Batch, Applied)> {
        let mut applied = Applied { rejected: self.rejected.clone(), ..Applied::default() };
        let mut writes: Vec<Write> = Vec::new();
        for ((page, old), (_, steps)) in pages.into_iter().zip(documents).zip(&self.records) {
            let write = match self.fold(&page, bodies.remove(&page.id), steps, &mut applied.late, now) {
                Standing::Deleted if page.is_live() => plan::plan(page, None, Outcome::missing("it was deleted"), now),
                Standing::Untouched | Standing::Deleted => continue,
                Standing::Set { index, object, entry } => {
                    let content_type = Some(RECORD_TYPE.into());
                    let raw = Raw {
                        bytes: serde_json::to_vec(&object).unwrap_or_default(),
                        content_type,
                        links: String::new(),
                    };
                    let moment = Moment::of(&entry, now);
                    let mut arrival = Arrival::of(&self.normaliser, entry, moment, Some(raw));
                    applied.doubts.extend(arrival.doubts.drain(..).map(|doubt| (index, doubt)));
                    let mut write = arrival.plan(page, old.as_ref(), now);
                    // The next merge builds on this one, so it cannot wait for the guard.
                    let is_merge = matches!(steps.last(), Some(Step { edit: Edit::Merge(_), .. }));
                    match write.staged.take_if(|_| is_merge) {
                        Some(rewrite) => plan::release(write.page, old.as_ref(), rewrite),
                        None => write,
                    }
                }
            };
            applied.staged += usize::from(write.staged.is_some());
            applied.unchanged += usize::from(write.staged.is_none() && write.change.is_none());
            writes.push(write);
        }
        Ok((Batch::of(writes)?, applied))
    }

    fn fold(&self, page: &Page, mut body: Option<Object>, steps: &[Step], late: &mut usize, now: Time) -> Standing {
        let (mut standing, mut stored) = (Standing::Untouched, Stored::of(page));
        for Step { index, edit, entry } in steps {
            let moment = Moment::of(entry, now);
            standing = match edit {
                Edit::Delete(_) => Standing::Deleted,
                Edit::Upsert(_) if moment.own && moment.is_late(stored, Mode::Append, now) => {
                    *late += 1;
                    continue;
                }
                Edit::Upsert(object) => Standing::Set { index: *index, object: object.clone(), entry: entry.clone() },
                Edit::Merge(changes) => {
                    let mut object = match standing {
                        Standing::Untouched => body.take().unwrap_or_default(),
                        Standing::Set { object, .. } => object,
                        Standing::Deleted => Object::new(),
                    };
                    object.extend(changes.clone());
                    let merged = self.normaliser.entry(object.clone()).unwrap_or_else(|_| entry.clone());
                    Standing::Set { index: *index, object, entry: merged }
                }
            };
            if matches!(standing, Standing::Set { .. }) {
                stored = Stored { state: State::Indexed, last_scanned: Some(moment.time), dated: moment.own, ..stored };
            }
        }
        standing
    }
}
