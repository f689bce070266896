//! Folds duplicates, which means hiding the chunks that a page shares with its original. A page's original is the
//! near-duplicate in the same source, with equal fields, that has the shortest URL. A page whose text is not in the
//! language that it declares comes after all others.
//!
//! Only chunks that the original also has are hidden, so folding loses no fact, and the order of writes does not
//! matter. All pages of a commit are folded together, so a commit that removes many originals moves each duplicate only
//! once.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, HashSet};

use unstale_core::minhash::Signature;
use unstale_core::{PageId, PassageId};

use super::Writer;
use super::fingerprint::{Fingerprint, PAGES_PER_BAND, pages_in_bands, with_shared_bands};
use crate::driver::{Db, LockMode, Row, Value, values};
use crate::{Error, Result};

/// A larger commit is folded in parts of this many pages, which bounds the fingerprints that it holds in memory.
const MOST_UNFOLDED_PAGES: usize = 8192;
/// The chunks of this many pages are read in one round trip.
const PAGES_PER_READ: usize = 512;

/// Decides which of several near-duplicates is the original: the one with the least rank. Fields are compared in order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    withheld: bool,
    untranslated: bool,
    length: usize,
    url: String,
}

/// A page that has text, as it is stored.
struct Candidate {
    id: PageId,
    rank: Rank,
    original: Option<PageId>,
    fingerprint: Fingerprint,
}

struct StoredChunk {
    id: i64,
    passage: PassageId,
    text_key: i64,
    hidden: bool,
}

impl Writer<'_> {
    /// Notes that the page's text or rank has changed. It and the pages near it are folded before the commit ends.
    pub fn refold(&mut self, page: PageId) -> Result<()> {
        self.unfolded.insert(page);
        self.fold_if_many()
    }

    pub(super) fn fold_if_many(&mut self) -> Result<()> {
        if self.unfolded.len() + self.newcomers.len() < MOST_UNFOLDED_PAGES { Ok(()) } else { self.fold() }
    }

    /// Finds the original of each changed page, of its duplicates, and of the pages whose original it may now be.
    pub(super) fn fold(&mut self) -> Result<()> {
        for source in self.written_sources.keys() {
            self.db.0.lock(&format!("duplicates of {source}"), LockMode::Exclusive)?;
        }
        let mut changed = std::mem::take(&mut self.unfolded);
        changed.extend(with_shared_bands(self.db, &std::mem::take(&mut self.newcomers))?);
        if changed.is_empty() {
            return Ok(());
        }
        let mut candidates = Candidates { db: self.db, pages: HashMap::new(), bands_read: HashSet::new() };
        let mut affected = duplicates_of(self.db, &changed)?;
        affected.extend(&changed);
        candidates.read_around(&changed)?;
        let outranked = &candidates.outranked_by(&changed) - &affected;
        affected.extend(duplicates_of(self.db, &outranked)?);
        affected.extend(outranked);
        candidates.read_around(&affected)?;

        let index = BandIndex::of(candidates.pages.values());
        let mut originals = Vec::new();
        for page in candidates.among(&affected) {
            let original = index.original_of(page, candidates.stored_original(page)).map(|original| original.id);
            if original != page.original {
                self.db.send("UPDATE pages SET original = ?2 WHERE id = ?1", values![page.id, original])?;
            }
            originals.push((page.id, original));
        }
        originals.chunks(PAGES_PER_READ).try_for_each(|originals| self.hide_shared_chunks(originals))
    }

    /// Takes pairs of a page and its original, and hides exactly those chunks of the page that the original has too.
    fn hide_shared_chunks(&mut self, originals: &[(PageId, Option<PageId>)]) -> Result<()> {
        let distinct: BTreeSet<PageId> = originals.iter().filter_map(|(_, original)| *original).collect();
        let mut text_keys = HashSet::new();
        for (original, chunks) in distinct.iter().zip(chunks_of(self.db, distinct.iter())?) {
            text_keys.extend(chunks.iter().map(|chunk| (Some(*original), chunk.text_key)));
        }
        let chunks = chunks_of(self.db, originals.iter().map(|(page, _)| page))?;
        for (&(page, original), mut chunks) in originals.iter().zip(chunks) {
            chunks.retain(|chunk| chunk.hidden != text_keys.contains(&(original, chunk.text_key)));
            for chunk in &chunks {
                self.db.send("UPDATE chunks SET hidden = ?2 WHERE id = ?1", values![chunk.id, !chunk.hidden])?;
                if chunk.hidden {
                    self.to_queue.insert(chunk.passage);
                }
            }
            if !chunks.is_empty() {
                self.touch(page)?;
            }
        }
        Ok(())
    }
}

/// The pages that one fold has read. Each page and each band is read once.
struct Candidates<'a> {
    db: Db<'a>,
    pages: HashMap<PageId, Candidate>,
    bands_read: HashSet<i64>,
}

impl Candidates<'_> {
    /// Returns those of `pages` that have been read and have text.
    fn among<'a>(&'a self, pages: &'a BTreeSet<PageId>) -> impl Iterator<Item = &'a Candidate> {
        pages.iter().filter_map(|id| self.pages.get(id))
    }

    fn stored_original(&self, page: &Candidate) -> Option<&Candidate> {
        self.pages.get(&page.original?)
    }

    /// Reads these pages, those that share a band with them, their originals, and the originals of those.
    fn read_around(&mut self, pages: &BTreeSet<PageId>) -> Result<()> {
        self.read(pages)?;
        let mut bands: Vec<i64> = self.among(pages).flat_map(|page| &page.fingerprint.bands).copied().collect();
        bands.retain(|band| self.bands_read.insert(*band));
        let mut nearby: BTreeSet<PageId> = pages_in_bands(self.db, &bands)?.into_iter().collect();
        nearby.extend(pages);
        self.read(&nearby)?;
        for _ in 0..2 {
            nearby = self.among(&nearby).filter_map(|page| page.original).collect();
            self.read(&nearby)?;
        }
        Ok(())
    }

    fn read(&mut self, pages: &BTreeSet<PageId>) -> Result<()> {
        let sql = "SELECT p.id, p.url, p.withheld, p.original, f.signature, f.bands
            FROM pages p JOIN prints f ON f.page = p.id WHERE p.id = ?1";
        let unread = pages.iter().filter(|id| !self.pages.contains_key(id));
        let found = self.db.one_for(sql, unread.map(key), candidate_at)?;
        self.pages.extend(found.into_iter().flatten().map(|page| (page.id, page)));
        Ok(())
    }

    /// The pages for which one of `changed` is a better original than the one that they have.
    fn outranked_by(&self, changed: &BTreeSet<PageId>) -> BTreeSet<PageId> {
        let index = BandIndex::of(self.among(changed));
        let is_outranked = |page: &&Candidate| {
            let best = index.original_of(page, self.stored_original(page));
            best.is_some_and(|best| Some(best.id) != page.original)
        };
        self.pages
            .values()
            .filter(|page| !changed.contains(&page.id))
            .filter(is_outranked)
            .map(|page| page.id)
            .collect()
    }
}

/// For each band, its best-ranked few pages, best first. A withheld page cannot be an original, so it is left out.
struct BandIndex<'a>(HashMap<i64, Vec<&'a Candidate>>);

impl<'a> BandIndex<'a> {
    fn of(pages: impl Iterator<Item = &'a Candidate>) -> Self {
        let mut pages: Vec<_> = pages.filter(|page| !page.rank.withheld).collect();
        pages.sort_by(|a, b| a.rank.cmp(&b.rank));
        let mut bands: HashMap<i64, Vec<&Candidate>> = HashMap::new();
        for page in pages {
            for band in &page.fingerprint.bands {
                match bands.entry(*band) {
                    Entry::Occupied(listed) if listed.get().len() == PAGES_PER_BAND => {}
                    listed => listed.or_default().push(page),
                }
            }
        }
        Self(bands)
    }

    /// Returns the best-ranked near-duplicate that outranks `page`, looking at this index and at its `present`
    /// original.
    fn original_of(&self, page: &Candidate, present: Option<&'a Candidate>) -> Option<&'a Candidate> {
        let is_near = |other: &&Candidate| other.fingerprint.can_stand_for(&page.fingerprint);
        let mut best = present.filter(|other| !other.rank.withheld && other.rank < page.rank).filter(is_near);
        for listed in page.fingerprint.bands.iter().filter_map(|band| self.0.get(band)) {
            let to_beat = best.map_or(&page.rank, |best| &best.rank);
            best = listed.iter().copied().take_while(|other| other.rank < *to_beat).find(is_near).or(best);
        }
        best
    }
}

fn key(page: &PageId) -> Vec<Value<'static>> {
    vec![Value::Integer(page.0)]
}

fn duplicates_of(db: Db, pages: &BTreeSet<PageId>) -> Result<BTreeSet<PageId>> {
    let found =
        db.all_for("SELECT id FROM pages WHERE original = ?1", pages.iter().map(key), |row| row.get::<PageId>(0))?;
    Ok(found.into_iter().flatten().collect())
}

/// The current chunks of each page, in the order of `pages`.
fn chunks_of<'a>(db: Db, pages: impl Iterator<Item = &'a PageId>) -> Result<Vec<Vec<StoredChunk>>> {
    let sql = "SELECT id, passage, text_key, hidden FROM chunks WHERE page = ?1 AND until IS NULL";
    db.all_for(sql, pages.map(key), |row| {
        Ok(StoredChunk { id: row.get(0)?, passage: row.get(1)?, text_key: row.get(2)?, hidden: row.get(3)? })
    })
}

fn candidate_at(row: Row) -> Result<Candidate> {
    let url: String = row.get(1)?;
    let signature = Signature::from_bytes(row.get(4)?).ok_or_else(|| Error::Damaged("a MinHash is cut".into()))?;
    let fingerprint = Fingerprint::unpack(signature, row.get(5)?);
    Ok(Candidate {
        id: row.get(0)?,
        rank: Rank { withheld: row.get(2)?, untranslated: fingerprint.is_untranslated(), length: url.len(), url },
        original: row.get(3)?,
        fingerprint,
    })
}
