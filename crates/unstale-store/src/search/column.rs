//! The one value of a chunk that a filter reads.
//!
//! Many chunks share such a value, so a filter can be tested once for all of them. The test is always the filter's own,
//! so no rule of comparison is written twice.

use std::collections::HashSet;

use unstale_core::filter::{Facts, Filter, field_root};
use unstale_core::{ChunkType, Fields, PassageId, Time};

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

/// Returns those of the passages that no page now has in a chunk that could pass the filter. It is for PostgreSQL, where
/// the server groups the passages by the filter's column in one statement, and sends no text.
pub fn refused_among(db: Db, filter: &Filter, passages: &[PassageId]) -> Result<Vec<PassageId>> {
    let Some(column) = Column::read_by(filter) else { return Ok(Vec::new()) };
    if passages.is_empty() {
        return Ok(Vec::new());
    }
    let value = match column {
        Column::Own(key) => OWN_KEYS[key].1,
        Column::Fields(_) => "p.fields",
    };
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
