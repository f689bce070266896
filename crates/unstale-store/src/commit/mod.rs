//! Writes what was planned: each page's row, text, chunks and change-log row together, or none of them.
//!
//! On PostgreSQL commits run at once. Each takes these locks in this order, and holds them until it ends.
//!
//! | Lock | So that |
//! |---|---|
//! | The owner of its lease, shared | Nobody takes the lease between the check of the fence and the commit |
//! | Each page's row, and each new passage's hash | A page is written from one revision, and a text has one passage |
//! | The duplicates of each source whose text it writes | Of two near-duplicates, the later commit sees the earlier |
//! | Stored passages that gain or lose a chunk, by id | The last commit to use one files and queues it rightly |
//! | The order of commits | See [`numbers`] |
//!
//! Two commits that meet the same pages or new passages in opposite orders deadlock. One then runs again alone.

mod fingerprint;
mod fold;
mod numbers;
mod prepared;
mod text;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

pub use prepared::Prepared;
use unstale_core::page::{ChangeKind, Page};
use unstale_core::plan::Write;
use unstale_core::{Fields, ModelId, PageId, PassageId, Time};

use self::numbers::{IdBlock, Numbers};
use self::prepared::NewText;
pub(crate) use self::text::lock_passages;
use crate::driver::{Db, Row, values};
use crate::leases::Fence;
use crate::search::keywords;
use crate::{Confirmation, Error, Result, Store, counters, labels, notes, sources, staged, vectors};

const BULK: usize = 4096;

/// One transaction's worth of work.
#[derive(Default)]
pub struct Batch {
    pub pages: Vec<Prepared>,
    /// Notes to set, or with `None` to delete: a stream's position, say.
    pub notes: Vec<(String, Option<String>)>,
    /// The whole batch is refused if this lease was lost.
    pub fence: Option<Fence>,
    /// If true, the whole batch fails with [`Error::Overtaken`] when one page is refused, so that a note such as a
    /// stream's position is never stored without its pages.
    pub indivisible: bool,
}

impl Batch {
    /// Prepares the writes. This compresses and tokenises them, so a large batch should be built off the async threads.
    pub fn of(writes: impl IntoIterator<Item = Write>) -> Result<Self> {
        Ok(Self { pages: writes.into_iter().map(Prepared::of).collect::<Result<_>>()?, ..Self::default() })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Committed {
    pub added: usize,
    pub changed: usize,
    pub removed: usize,
    /// Chunks of the pages whose text was written, if there is a model to embed them.
    pub chunks: usize,
    /// How many of those chunks need a new vector.
    pub queued: usize,
    /// The URLs of pages that someone else wrote after they were read. Nothing was written for them.
    pub refused: Vec<String>,
}

impl Store {
    pub async fn commit(&self, batch: Batch, now: Time) -> Result<Committed> {
        let writes_text = batch.pages.iter().any(|page| !matches!(page.text, NewText::Keep));
        let batch = Arc::new(batch);
        let ids = self.reserve_ids(batch.pages.iter().map(Prepared::most_ids).sum()).await?;
        let committed = self
            .concurrently(move |db| {
                db.0.make_room(batch.pages.iter().map(Prepared::weight).sum())?;
                batch.fence.iter().try_for_each(|fence| fence.check(db))?;
                batch.notes.iter().try_for_each(|(name, value)| notes::set(db, name, value.as_deref()))?;
                let committed = Writer::run_with_ids(db, ids, now, |writer| {
                    writer.is_bulk = batch.pages.len() >= BULK;
                    batch.pages.iter().try_for_each(|page| writer.page(page))
                })?;
                if batch.indivisible && !committed.refused.is_empty() { Err(Error::Overtaken) } else { Ok(committed) }
            })
            .await?;
        // The batch is stored, so packing must not fail the commit. Searches are right without it.
        if writes_text && let Err(error) = self.pack_terms().await {
            tracing::warn!(%error, "the keyword index could not be packed, so the next commit tries again");
        }
        Ok(committed)
    }
}

/// A writing transaction, with the work that it leaves for its end.
pub(crate) struct Writer<'a> {
    db: Db<'a>,
    now: Time,
    numbers: Numbers<'a>,
    target_model: Option<ModelId>,
    terms: Vec<(PassageId, String)>,
    /// The labels of each source that the commit has written text for.
    labels: HashMap<String, Fields>,
    /// Stored passages that have gained or lost a chunk, and so may belong in the other part of the keyword index.
    to_refile: BTreeSet<PassageId>,
    /// Stored passages that are served anew, and so may need a vector.
    to_queue: BTreeSet<PassageId>,
    /// Each source whose text was written, with the change in its number of pages that have text.
    written_sources: BTreeMap<String, i64>,
    new_bands: i64,
    /// Pages that have got their first text, with their bands. Those that share none with another page need no folding.
    newcomers: Vec<(PageId, Vec<i64>)>,
    /// Pages whose duplicates are yet to be worked out again.
    unfolded: BTreeSet<PageId>,
    /// True if the commit is so large that it rewrites most of each index anyway. New bands then go straight into the
    /// main index.
    is_bulk: bool,
    committed: Committed,
}

impl<'a> Writer<'a> {
    pub fn run(db: Db<'a>, now: Time, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<Committed> {
        Self::run_with_ids(db, IdBlock::default(), now, work)
    }

    fn run_with_ids(
        db: Db<'a>,
        ids: IdBlock,
        now: Time,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Committed> {
        let mut writer = Self {
            db,
            now,
            numbers: Numbers::begin(db, ids)?,
            target_model: vectors::models(db)?.target.map(|model| model.id),
            terms: Vec::new(),
            labels: HashMap::new(),
            to_refile: BTreeSet::new(),
            to_queue: BTreeSet::new(),
            written_sources: BTreeMap::new(),
            new_bands: 0,
            newcomers: Vec::new(),
            unfolded: BTreeSet::new(),
            is_bulk: false,
            committed: Committed::default(),
        };
        work(&mut writer)?;
        if db.0.is_concurrent() {
            // Indexing is the dearest part of a commit, so it comes before the fold, for which commits take turns.
            keywords::CURRENT.add(db, &std::mem::take(&mut writer.terms))?;
        }
        writer.fold()?;
        writer.merge_bands()?;
        lock_passages(db, &(&writer.to_refile | &writer.to_queue))?;
        writer.queue_stored_passages()?;
        keywords::CURRENT.add(db, &writer.terms)?;
        keywords::refile(db, &writer.to_refile)?;
        for (source, gained) in &writer.written_sources {
            counters::add(db, &sources::live_counter(source), *gained)?;
        }
        writer.numbers.end()?;
        Ok(writer.committed)
    }

    /// Raises the page's `touched` number, which tells sinks and filter bitmaps that the page has changed.
    pub fn touch(&mut self, page: PageId) -> Result<()> {
        self.db.send("UPDATE pages SET touched = ?2 WHERE id = ?1", values![page, self.numbers.touched(page)?])
    }

    pub fn confirm(&mut self, &Confirmation { page, revision, before, scanned }: &Confirmation) -> Result<()> {
        // `touched` rises only on the first confirmation of a day, so sinks refresh `last_scanned` at most daily.
        if before.map(Time::day) == Some(scanned.day()) {
            let sql = "UPDATE pages SET revision = ?2 + 1, last_scanned = ?3, last_tried = ?4
                WHERE id = ?1 AND revision = ?2";
            return self.db.send(sql, values![page, revision, scanned, self.now]);
        }
        let sql = "UPDATE pages SET revision = ?2 + 1, last_scanned = ?3, last_tried = ?4, touched = ?5
            WHERE id = ?1 AND revision = ?2";
        if self.db.run(sql, values![page, revision, scanned, self.now, self.numbers.next_touched()])? > 0 {
            self.numbers.touched(page)?;
        }
        Ok(())
    }

    pub fn page(&mut self, write: &Prepared) -> Result<()> {
        let Prepared { page, .. } = write;
        let new_version = matches!(write.text, NewText::Replace(_)).then(|| self.numbers.id()).transpose()?;
        let stored = if page.is_stored() { self.update(write, new_version)? } else { self.insert(write, new_version)? };
        let Some((id, old_version)) = stored else {
            self.committed.refused.push(page.url.clone());
            return Ok(());
        };
        if !matches!(write.text, NewText::Keep) {
            let gained = i64::from(new_version.is_some()) - i64::from(old_version.is_some());
            *self.written_sources.entry(page.source.clone()).or_default() += gained;
        }
        match (&write.text, new_version) {
            (NewText::Replace(text), Some(version)) => self.replace_text(id, page, text, old_version, version)?,
            (NewText::Drop, _) => self.drop_text(id, old_version)?,
            _ => {}
        }
        let version = new_version.or(old_version);
        if let Some(version) = version {
            // If the site changed, the old body does not match the new text, so it is carried over only when no change
            // is logged.
            self.keep_body(version, write.raw.as_ref(), old_version.filter(|_| write.change.is_none()))?;
        }
        if page.is_stored() && (write.staged.is_some() || write.settles) {
            staged::set(self.db, id, write.staged.as_ref())?;
        }
        let Some(change) = &write.change else { return Ok(()) };
        *match change.kind {
            ChangeKind::Added => &mut self.committed.added,
            ChangeKind::Changed => &mut self.committed.changed,
            ChangeKind::Removed => &mut self.committed.removed,
        } += 1;
        let sql = "INSERT INTO changes (seq, at, kind, page, version, fields, diff)
            VALUES (?1 + coalesce((SELECT value FROM counters WHERE name = 'seq'), 0), ?2, ?3, ?4, ?5, ?6, ?7)";
        let fields = serde_json::to_string(&change.fields)?;
        let offset = self.numbers.seq_offset();
        self.db.0.send_last(sql, values![offset, self.now, change.kind.name(), id, version, fields, change.diff])
    }

    /// Returns the page's fields as JSON, with the labels of its source.
    fn labelled_fields<'w>(&mut self, write: &'w Prepared) -> Result<Cow<'w, str>> {
        let Page { source, fields, .. } = &write.page;
        if !self.labels.contains_key(source) {
            self.labels.insert(source.clone(), labels::of_source(self.db, source)?);
        }
        match &self.labels[source] {
            labels if labels.is_empty() => Ok(Cow::Borrowed(&write.fields)),
            labels => {
                Ok(serde_json::to_string(&fields.clone().into_iter().chain(labels.clone()).collect::<Fields>())?.into())
            }
        }
    }

    /// Inserts a new page. Returns its id and, like `update`, its previous version, which here is always absent.
    /// Returns `None` if another writer has stored the page meanwhile.
    fn insert(&mut self, write: &Prepared, shown: Option<i64>) -> Result<Option<(PageId, Option<i64>)>> {
        let sql = "INSERT INTO pages (id, source, url, revision, state, error, last_scanned, last_tried, last_changed,
                next_scan, failures, recipe, receipt, touched, shown, version, scraped_at, hash, title, language,
                category, fields, rhythm, link)
            VALUES (?1, ?2, ?3, 1, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19, ?20, ?21,
                ?22, ?23)
            ON CONFLICT (source, url) DO NOTHING";
        let fields = self.labelled_fields(write)?;
        let p = &write.page;
        let id = PageId(self.numbers.id()?);
        let touched = self.numbers.touched(id)?;
        #[rustfmt::skip]
        let inserted = self.db.run(sql, values![
            id, p.source, p.url, p.state.name(), p.error, p.last_scanned, p.last_tried, p.last_changed, p.next_scan,
            p.failures, p.recipe, write.receipt, touched, shown, p.version, p.scraped_at, p.hash, p.title, p.language,
            p.category, fields.as_ref() as &str, write.rhythm, p.link,
        ])?;
        Ok((inserted > 0).then_some((id, None)))
    }

    fn update(&mut self, write: &Prepared, shown: Option<i64>) -> Result<Option<(PageId, Option<i64>)>> {
        let p: &Page = &write.page;
        let sql = format!(
            "SELECT shown, last_scanned, last_changed, CASE WHEN url = ?3 AND coalesce(link, '') = ?4 THEN 0 ELSE 1 END
            FROM pages WHERE id = ?1 AND revision = ?2 {}",
            self.db.for_update()
        );
        let link = p.link.as_deref().unwrap_or_default();
        let stored =
            |row: Row| Ok((row.get(0)?, row.get::<Option<Time>>(1)?, row.get::<Option<Time>>(2)?, row.get::<bool>(3)?));
        let Some((old_version, old_scan, old_change, is_renamed)) =
            self.db.one(&sql, values![p.id, p.revision, p.url, link], stored)?
        else {
            return Ok(None);
        };
        if is_renamed {
            self.db.send("UPDATE pages SET url = ?2, link = ?3 WHERE id = ?1", values![p.id, p.url, p.link])?;
            self.touch(p.id)?;
        }
        let sql =
            "UPDATE pages SET revision = revision + 1, state = ?2, error = ?3, last_scanned = ?4, last_tried = ?5,
            next_scan = ?6, failures = ?7, recipe = ?8, receipt = ?9, rhythm = ?10 WHERE id = ?1";
        #[rustfmt::skip]
        self.db.send(sql, values![
            p.id, p.state.name(), p.error, p.last_scanned, p.last_tried, p.next_scan, p.failures, p.recipe,
            write.receipt, write.rhythm,
        ])?;
        // SQLite rewrites an index's entry whenever its column is set, and most checks find no change.
        if old_change != p.last_changed {
            self.db.send("UPDATE pages SET last_changed = ?2 WHERE id = ?1", values![p.id, p.last_changed])?;
        }
        if !matches!(write.text, NewText::Keep) {
            let sql = "UPDATE pages SET touched = ?2, shown = ?3, version = ?4, scraped_at = ?5, hash = ?6, title = ?7,
                language = ?8, category = ?9, fields = ?10 WHERE id = ?1";
            let fields = self.labelled_fields(write)?;
            #[rustfmt::skip]
            self.db.send(sql, values![
                p.id, self.numbers.touched(p.id)?, shown, p.version, p.scraped_at, p.hash, p.title, p.language, p.category,
                fields.as_ref() as &str,
            ])?;
        } else if p.is_live() && old_scan.map(Time::day) != p.last_scanned.map(Time::day) {
            // The page is touched only when the day of `last_scanned` changes, so sinks refresh that at most daily.
            self.touch(p.id)?;
        }
        Ok(Some((p.id, old_version)))
    }
}
