//! What near-duplicates are found by: each page's MinHash, and the LSH bands that it is indexed under.

use unstale_core::minhash::Signature;
use unstale_core::{Document, Hash, PageId};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Writer;
use crate::driver::{Db, Dialect, Value, values};
use crate::{Result, counters};

/// At most this many pages are read for each band. In a larger group of duplicates, these few still point to the
/// original, which is the only page that is needed.
pub const PAGES_PER_BAND: usize = 32;
/// New bands are merged into the main index once there are this many, which is about a megabyte.
const MOST_UNMERGED_BANDS: i64 = 64_000;

pub struct Fingerprint {
    pub signature: Signature,
    pub bands: Vec<i64>,
    /// The language that the page declares, if its text is in another. Otherwise it is empty.
    pub declared_language: Vec<u8>,
}

impl Fingerprint {
    pub fn of(source: &str, fields: &str, document: &Document) -> Self {
        let signature = Signature::of(&if document.is_blank() { document.title.clone() } else { document.markdown() });
        let facts = [document.language.as_deref(), document.category.as_deref()].map(Option::unwrap_or_default);
        let group = Hash::of_parts([source, fields, facts[0], facts[1]]).short() as u64;
        let band = |bytes: &[u8]| xxh3_64_with_seed(bytes, group) as i64;
        let bands = if document.has_identity() {
            // Products with different names are never duplicates, so the title is the only band. That keeps the index
            // small for millions of products.
            vec![band(document.title.as_bytes())]
        } else {
            signature.bands().iter().map(|value| band(&value.to_le_bytes())).collect()
        };
        let declared = document.declared_language.as_deref().unwrap_or_default();
        Self { signature, bands, declared_language: declared.bytes().take(size_of::<i64>() - 1).collect() }
    }

    /// Returns the bands as they are stored. The declared language follows them, and is shorter than a band.
    fn packed_bands(&self) -> Vec<u8> {
        self.bands.iter().flat_map(|band| band.to_le_bytes()).chain(self.declared_language.iter().copied()).collect()
    }

    pub fn unpack(signature: Signature, packed_bands: &[u8]) -> Self {
        let declared_language = packed_bands.as_chunks::<{ size_of::<i64>() }>().1.to_vec();
        Self { signature, bands: unpack_bands(packed_bands), declared_language }
    }

    pub fn is_untranslated(&self) -> bool {
        !self.declared_language.is_empty()
    }

    /// Returns whether this page can be the original of `other`. An untranslated copy can be that only for pages that
    /// declare the same language, or readers would be sent to a part of the site that is meant for others.
    pub fn can_stand_for(&self, other: &Self) -> bool {
        (!self.is_untranslated() || self.declared_language == other.declared_language) && self.is_near(other)
    }

    fn is_near(&self, other: &Self) -> bool {
        self.bands.iter().any(|band| other.bands.contains(band)) && self.signature.is_near(&other.signature)
    }
}

fn unpack_bands(bytes: &[u8]) -> Vec<i64> {
    bytes.as_chunks().0.iter().map(|bytes| i64::from_le_bytes(*bytes)).collect()
}

/// The first few pages of each band. A page may be listed more than once.
pub fn pages_in_bands(db: Db, bands: &[i64]) -> Result<Vec<PageId>> {
    let sql = format!(
        "SELECT page FROM bands WHERE settled = 1 AND band = ?1
        UNION ALL SELECT page FROM bands WHERE settled = 0 AND band = ?1 ORDER BY page LIMIT {PAGES_PER_BAND}"
    );
    let found = db.all_for(&sql, bands.iter().map(|band| values![*band].to_vec()), |row| row.get::<PageId>(0))?;
    Ok(found.into_iter().flatten().collect())
}

/// Returns those of these pages, each given with its bands, that share a band with any other page.
pub fn with_shared_bands(db: Db, pages: &[(PageId, Vec<i64>)]) -> Result<Vec<PageId>> {
    let mut found = Vec::new();
    for alike in pages.chunk_by(|a, b| a.1.len() == b.1.len()) {
        let sql = format!(
            "SELECT ?1 FROM bands WHERE settled IN (0, 1) AND band IN ({}) AND page <> ?1 LIMIT 1",
            band_marks(&alike[0].1, |mark| mark)
        );
        let lists = alike.iter().map(|(page, bands)| page_and_bands(*page, bands));
        found.extend(db.one_for(&sql, lists, |row| row.get::<PageId>(0))?.into_iter().flatten());
    }
    Ok(found)
}

/// Returns the parameters of a statement about all of a page's bands. One such statement costs a server far less than
/// one for each band.
fn page_and_bands(page: PageId, bands: &[i64]) -> Vec<Value<'static>> {
    [page.0].iter().chain(bands).copied().map(Value::Integer).collect()
}

/// Lists an item for each band, which `item` makes from the mark of that band among [`page_and_bands`].
fn band_marks(bands: &[i64], item: impl Fn(String) -> String) -> String {
    (2..bands.len() + 2).map(|number| item(format!("?{number}"))).collect::<Vec<_>>().join(", ")
}

impl Writer<'_> {
    pub(super) fn put_fingerprint(&mut self, page: PageId, fingerprint: &Fingerprint, had_text: bool) -> Result<()> {
        if had_text {
            self.delete_fingerprint(page)?;
        }
        let bands = fingerprint.packed_bands();
        let sql = "INSERT INTO prints (page, signature, bands) VALUES (?1, ?2, ?3)";
        self.db.send(sql, values![page, fingerprint.signature.to_bytes(), bands])?;
        let rows = band_marks(&fingerprint.bands, |mark| format!("({}, {mark}, ?1)", i64::from(self.is_bulk)));
        let sql = format!("INSERT INTO bands (settled, band, page) VALUES {rows} ON CONFLICT DO NOTHING");
        self.db.send(&sql, &page_and_bands(page, &fingerprint.bands))?;
        self.new_bands += if self.is_bulk { 0 } else { fingerprint.bands.len() as i64 };
        if had_text {
            return self.refold(page);
        }
        self.newcomers.push((page, fingerprint.bands.clone()));
        self.fold_if_many()
    }

    pub(super) fn withdraw_fingerprint(&mut self, page: PageId) -> Result<()> {
        self.delete_fingerprint(page)?;
        self.db.send("UPDATE pages SET original = NULL, withheld = 0 WHERE id = ?1", values![page])?;
        self.refold(page)
    }

    /// Moves SQLite's new bands into the main index, once there are enough of them.
    pub(super) fn merge_bands(&self) -> Result<()> {
        if self.new_bands == 0 || self.db.0.dialect() != Dialect::Sqlite {
            return Ok(());
        }
        let unmerged = counters::get(self.db, "unsettled bands")? + self.new_bands;
        if unmerged < MOST_UNMERGED_BANDS {
            return counters::set(self.db, "unsettled bands", unmerged);
        }
        self.db
            .send("INSERT INTO bands SELECT 1, band, page FROM bands WHERE settled = 0 ON CONFLICT DO NOTHING", &[])?;
        self.db.send("DELETE FROM bands WHERE settled = 0", &[])?;
        counters::set(self.db, "unsettled bands", 0)
    }

    fn delete_fingerprint(&self, page: PageId) -> Result<()> {
        let sql = "SELECT bands FROM prints WHERE page = ?1";
        let bands = self.db.one(sql, values![page], |row| row.get(0).map(unpack_bands))?.unwrap_or_default();
        if !bands.is_empty() {
            let marks = band_marks(&bands, |mark| mark);
            let sql = format!("DELETE FROM bands WHERE settled IN (0, 1) AND band IN ({marks}) AND page = ?1");
            self.db.send(&sql, &page_and_bands(page, &bands))?;
        }
        self.db.send("DELETE FROM prints WHERE page = ?1", values![page])
    }
}
