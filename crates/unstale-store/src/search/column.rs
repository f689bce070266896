//! The one value of a chunk that a filter reads.
//!
//! Many chunks share such a value, so a filter can be tested once for all of them. The test is always the filter's own,
//! so no rule of comparison is written twice.

use std::collections::HashSet;

use unstale_core::filter::{Facts, Filter, field_root};
use unstale_core::{ChunkType, Fields, PageId, PassageId, Time};

use crate::Result;
use crate::driver::{Db, values};

/// A chunk's own keys that have a column, each with its SQL over the chunk `c` and its page `p`.
pub const OWN_KEYS: [(&str, &str); 8] = [
    ("url", "p.url"),
    ("source", "p.source"),
    ("title", "p.title"),
    ("heading", "c.heading"),
    ("chunk_type", "c.kind"),
    ("scraped_at", "CAST(p.scraped_at AS TEXT)"),
    ("category", "coalesce(p.category, (SELECT category FROM sources WHERE name = p.source))"),
    ("language", "p.language"),
];

const PAGES_AT_ONCE: usize = 1024;

pub enum Column {
    /// The key at this place in [`OWN_KEYS`].
    Own(usize),
    /// The fields whose names have this [`field_root`]. The value is a JSON object that has at least those.
    Fields(String),
}

impl Column {
    /// Returns `None` for `id`, which no two chunks share, and for `last_scanned`, which every check changes.
    pub fn read_by(filter: &Filter) -> Option<Self> {
        let key = filter.key();
        if key == "id" || filter.reads_last_scan() {
            return None;
        }
        let own = OWN_KEYS.iter().position(|(name, _)| *name == key);
        Some(own.map_or_else(|| Self::Fields(field_root(key.strip_prefix("fields.").unwrap_or(key))), Self::Own))
    }

    fn sql(&self) -> &'static str {
        match self {
            Self::Own(key) => OWN_KEYS[*key].1,
            Self::Fields(_) => "p.fields",
        }
    }
}

/// Whether the filter passes a chunk that has this value in the filter's column.
pub fn passes(filter: &Filter, column: &Column, value: Option<&str>) -> Result<bool> {
    let fields: Fields = match (column, value) {
        (Column::Fields(_), Some(json)) => serde_json::from_str(json)?,
        _ => Fields::default(),
    };
    // The filter reads only one of these, so each may be given the value.
    let text = value.unwrap_or_default();
    Ok(filter.matches(&Facts {
        id: uuid::Uuid::nil(),
        url: text,
        source: text,
        title: text,
        heading: text,
        chunk_type: ChunkType::named(text).unwrap_or(ChunkType::Text),
        scraped_at: Time(text.parse().unwrap_or_default()),
        last_scanned: Time::default(),
        category: value,
        language: value,
        fields: &fields,
    }))
}

/// Returns the passages of the pages that pass the filter, by reading that one column of every page. Returns `None` if
/// the filter reads something that differs among a page's chunks.
pub fn of_passing_pages(db: Db, filter: &Filter) -> Result<Option<Vec<PassageId>>> {
    let Some(column) = Column::read_by(filter).filter(|column| !column.sql().starts_with("c.")) else {
        return Ok(None);
    };
    let mut pages: Vec<PageId> = Vec::new();
    db.0.stream(&format!("SELECT p.id, {} FROM pages p", column.sql()), &[], &mut |row| {
        if passes(filter, &column, row.get(1)?)? {
            pages.push(row.get(0)?);
        }
        Ok(())
    })?;
    let sql = "SELECT passage FROM chunks WHERE page = ?1 AND until IS NULL";
    let mut passages = Vec::new();
    for batch in pages.chunks(PAGES_AT_ONCE) {
        let found = db.all_for(sql, batch.iter().map(|page| values![*page].to_vec()), |row| row.get::<PassageId>(0))?;
        passages.extend(found.into_iter().flatten());
    }
    Ok(Some(passages))
}

/// Returns those of the passages that no page now has in a chunk that could pass the filter. It is for PostgreSQL, where
/// the server groups the passages by the filter's column in one statement, and sends no text.
pub fn refused_among(db: Db, filter: &Filter, passages: &[PassageId]) -> Result<Vec<PassageId>> {
    let Some(column) = Column::read_by(filter) else { return Ok(Vec::new()) };
    if passages.is_empty() {
        return Ok(Vec::new());
    }
    let value = column.sql();
    let sql = format!(
        "SELECT {value}, string_agg(int8send(c.passage), '')
        FROM unnest(string_to_array(?1, ' ')::bigint[]) AS asked (passage) CROSS JOIN chunks c CROSS JOIN pages p
        WHERE c.passage = asked.passage AND c.until IS NULL AND p.id = c.page GROUP BY 1"
    );
    let listed: Vec<String> = passages.iter().map(PassageId::to_string).collect();
    let mut passing = HashSet::new();
    db.each(&sql, values![listed.join(" ")], |row| {
        if passes(filter, &column, row.get(0)?)? {
            passing.extend(row.get::<&[u8]>(1)?.as_chunks().0.iter().map(|id| PassageId(i64::from_be_bytes(*id))));
        }
        Ok(())
    })?;
    Ok(passages.iter().copied().filter(|passage| !passing.contains(passage)).collect())
}
