//! Folds duplicates. A page's original is the near page of its source, with equal fields, that has the shortest URL.
//!
//! Only chunks that the original also has are hidden, so folding loses no fact, and the order of writes does not matter.

use std::collections::{BTreeSet, HashSet};

use unstale_core::minhash::Signature;
use unstale_core::{Document, Hash};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Writer;
use crate::driver::{Dialect, values};
use crate::{Error, Result, counters};

/// Pages looked at for each band. In a larger crowd, those few lead to their original, which is the one that matters.
const NEIGHBOURS: usize = 32;
/// About a megabyte of the index.
const MOST_UNSETTLED: i64 = 64_000;

pub struct Print {
    signature: Signature,
    bands: Vec<i64>,
}

impl Print {
    pub fn of(source: &str, fields: &str, document: &Document) -> Self {
        let signature = Signature::of(&if document.is_blank() { document.title.clone() } else { document.markdown() });
        let facts = [document.language.as_deref(), document.category.as_deref()].map(Option::unwrap_or_default);
        let group = Hash::of_parts([source, fields, facts[0], facts[1]]).short() as u64;
        let band = |bytes: &[u8]| xxh3_64_with_seed(bytes, group) as i64;
        let bands = if document.has_identity() {
            // Products with other names are other products, so one band is enough, where there may be millions.
            vec![band(document.title.as_bytes())]
        } else {
            signature.bands().iter().map(|value| band(&value.to_le_bytes())).collect()
        };
        Self { signature, bands }
    }
}

/// A page that has text. The order of the fields is the order of precedence.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    withheld: bool,
    length: usize,
    url: String,
    id: i64,
}

struct Filed {
    rank: Rank,
    original: Option<i64>,
    print: Print,
}

impl Writer<'_> {
    pub(super) fn file_print(&mut self, page: i64, print: &Print, had_text: bool) -> Result<()> {
        if had_text {
            self.unfile(page)?;
        }
        let bands: Vec<u8> = print.bands.iter().flat_map(|band| band.to_le_bytes()).collect();
        let sql = "INSERT INTO prints (page, signature, bands) VALUES (?1, ?2, ?3)";
        self.db.send(sql, values![page, print.signature.to_bytes(), bands])?;
        let alone = !had_text && self.neighbours(&print.bands)?.is_empty();
        for band in &print.bands {
            let sql = "INSERT INTO bands (settled, band, page) VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING";
            self.db.send(sql, values![self.is_bulk, band, page])?;
        }
        self.filed_bands += if self.is_bulk { 0 } else { print.bands.len() as i64 };
        if alone { Ok(()) } else { self.refold(page) }
    }

    pub(super) fn settle_bands(&self) -> Result<()> {
        if self.filed_bands == 0 || self.db.0.dialect() != Dialect::Sqlite {
            return Ok(());
        }
        let unsettled = counters::get(self.db, "unsettled bands")? + self.filed_bands;
        if unsettled < MOST_UNSETTLED {
            return counters::set(self.db, "unsettled bands", unsettled);
        }
        self.db
            .send("INSERT INTO bands SELECT 1, band, page FROM bands WHERE settled = 0 ON CONFLICT DO NOTHING", &[])?;
        self.db.send("DELETE FROM bands WHERE settled = 0", &[])?;
        counters::set(self.db, "unsettled bands", 0)
    }

    pub(super) fn withdraw_print(&mut self, page: i64) -> Result<()> {
        self.unfile(page)?;
        self.db.send("UPDATE pages SET original = NULL, withheld = 0 WHERE id = ?1", values![page])?;
        self.refold(page)
    }

    /// Settles the page, its duplicates, and the pages whose original it now is.
    pub fn refold(&mut self, page: i64) -> Result<()> {
        let mut unsettled = BTreeSet::new();
        if let Some(filed) = self.filed(page)? {
            for other in self.near(&filed, None)?.into_iter().filter(|other| other.rank > filed.rank) {
                let original = other.original.map(|id| self.filed(id)).transpose()?.flatten();
                if original.is_none_or(|original| original.rank > filed.rank) {
                    unsettled.extend(self.duplicates_of(other.rank.id)?);
                    unsettled.insert(other.rank);
                }
            }
            unsettled.insert(filed.rank);
        }
        unsettled.extend(self.duplicates_of(page)?);
        let first = unsettled.first().map(|rank| rank.id);
        unsettled.into_iter().try_for_each(|rank| self.settle(rank.id, first))
    }

    fn settle(&mut self, page: i64, likely: Option<i64>) -> Result<()> {
        let Some(filed) = self.filed(page)? else { return Ok(()) };
        let before = self.near(&filed, likely)?.into_iter().map(|other| other.rank).filter(|rank| *rank < filed.rank);
        let original = before.filter(|rank| !rank.withheld).min().map(|rank| rank.id);
        let mut changed = original != filed.original;
        if changed {
            self.db.send("UPDATE pages SET original = ?2 WHERE id = ?1", values![page, original])?;
        }
        let sql = "SELECT text_key FROM chunks WHERE page = ?1 AND until IS NULL";
        let theirs: HashSet<i64> = self.db.all(sql, values![original], |row| row.get(0))?.into_iter().collect();
        let sql = "SELECT id, passage, text_key, hidden FROM chunks WHERE page = ?1 AND until IS NULL";
        let ours: Vec<(i64, i64, i64, bool)> =
            self.db.all(sql, values![page], |r| Ok((r.get(0)?, r.get(1)?, r.get(2)?, r.get(3)?)))?;
        for (row, passage, _, was_hidden) in
            ours.into_iter().filter(|(.., key, hidden)| theirs.contains(key) != *hidden)
        {
            changed = true;
            self.db.send("UPDATE chunks SET hidden = ?2 WHERE id = ?1", values![row, !was_hidden])?;
            if was_hidden {
                self.queue(passage)?;
            }
        }
        if changed { self.touch(page) } else { Ok(()) }
    }

    /// The near pages among those that share a band, and among their originals.
    fn near(&self, page: &Filed, likely: Option<i64>) -> Result<Vec<Filed>> {
        let mut queue: Vec<i64> = self.neighbours(&page.print.bands)?.into_iter().chain(likely).collect();
        let (mut seen, mut near) = (HashSet::from([page.rank.id]), Vec::new());
        while let Some(id) = queue.pop() {
            let Some(other) = seen.insert(id).then(|| self.filed(id)).transpose()?.flatten() else { continue };
            let shares_band = other.print.bands.iter().any(|band| page.print.bands.contains(band));
            if shares_band && other.print.signature.is_near(&page.print.signature) {
                queue.extend(other.original);
                near.push(other);
            }
        }
        Ok(near)
    }

    fn neighbours(&self, bands: &[i64]) -> Result<BTreeSet<i64>> {
        let sql = format!(
            "SELECT page FROM bands WHERE settled = 1 AND band = ?1
            UNION ALL SELECT page FROM bands WHERE settled = 0 AND band = ?1 ORDER BY page LIMIT {NEIGHBOURS}"
        );
        let found = self.db.all_for(&sql, bands.iter().map(|band| values![*band].to_vec()), |row| row.get::<i64>(0))?;
        Ok(found.into_iter().flatten().collect())
    }

    fn duplicates_of(&self, page: i64) -> Result<Vec<Rank>> {
        self.db.all("SELECT id, url, withheld FROM pages WHERE original = ?1", values![page], rank)
    }

    fn filed(&self, page: i64) -> Result<Option<Filed>> {
        let sql = "SELECT p.id, p.url, p.withheld, p.original, f.signature, f.bands
            FROM pages p JOIN prints f ON f.page = p.id WHERE p.id = ?1";
        self.db.one(sql, values![page], |row| {
            let signature =
                Signature::from_bytes(row.get(4)?).ok_or_else(|| Error::Damaged("a MinHash is cut".into()))?;
            let bands = row.get::<&[u8]>(5)?.as_chunks().0.iter().map(|bytes| i64::from_le_bytes(*bytes)).collect();
            Ok(Filed { rank: rank(row)?, original: row.get(3)?, print: Print { signature, bands } })
        })
    }

    fn unfile(&self, page: i64) -> Result<()> {
        for band in self.filed(page)?.iter().flat_map(|filed| &filed.print.bands) {
            self.db
                .send("DELETE FROM bands WHERE settled IN (0, 1) AND band = ?1 AND page = ?2", values![band, page])?;
        }
        self.db.send("DELETE FROM prints WHERE page = ?1", values![page])
    }
}

fn rank(row: crate::driver::Row) -> Result<Rank> {
    let url: String = row.get(1)?;
    Ok(Rank { withheld: row.get(2)?, length: url.len(), url, id: row.get(0)? })
}
