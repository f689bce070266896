//! Lists in memory the chunks that have each value of each [`Column`], so that a filter which was never seen before is
//! tested once for each distinct value, and not once for each chunk.
//!
//! A row is one chunk as it stood when its page was last read. A page that changes gets new rows and keeps its old ones,
//! so the index may name too many passages, but never too few.

use std::collections::HashMap;
use std::ops::Range;

use serde_json::value::RawValue;
use unstale_core::filter::{Filter, field_root};
use unstale_core::{PageId, PassageId};

use super::column::{self, Column, OWN_KEYS};
use crate::driver::{Db, values};
use crate::{Result, counters};

/// The distinct values of one column may take this many bytes for each id of the store, or `LEAST_ROOM` if that is
/// more. A column with more, such as that of a description, is not kept: testing them all would save no time.
const ROOM_AN_ID: usize = 2;
const LEAST_ROOM: usize = 1 << 20;
/// What a distinct value costs beside its text.
const BYTES_A_VALUE: usize = 96;
/// Fields are kept under at most this many names, since data may be used as names.
const MOST_NAMES: usize = 4096;
/// The index is outgrown at twice the rows that it began with, plus these.
const SPARE_ROWS: usize = 4096;

pub struct ValueIndex {
    /// The value of the `touched` counter up to which the index is current.
    pub reached: i64,
    /// The passage of each row.
    passages: Vec<PassageId>,
    first_rows: usize,
    /// The own keys come first, in their order, and then the fields. A column that outgrew its room is `None`.
    columns: Vec<Option<Values>>,
    /// The place in `columns` of each field's name, and of each root of a name.
    names: HashMap<String, usize>,
    roots: HashMap<String, usize>,
    /// Whether some field was left out because of `MOST_NAMES`.
    lacks_fields: bool,
    room: usize,
}

/// The rows that have each value of one column, as runs. Rows that have no value are not listed.
#[derive(Default)]
struct Values {
    rows: HashMap<Box<str>, Vec<Range<u32>>>,
    bytes: usize,
}

impl ValueIndex {
    /// Reads every chunk that a page now has.
    pub fn read(db: Db) -> Result<Self> {
        let mut index = Self {
            reached: 0,
            passages: Vec::new(),
            first_rows: 0,
            columns: OWN_KEYS.iter().map(|_| Some(Values::default())).collect(),
            names: HashMap::new(),
            roots: HashMap::new(),
            lacks_fields: false,
            room: LEAST_ROOM.max(ROOM_AN_ID * counters::get(db, "id")? as usize),
        };
        index.catch_up(db, counters::get(db, "touched")?)?;
        index.first_rows = index.passages.len();
        Ok(index)
    }

    /// Whether so many rows are old, or the store has grown so much, that the index should be read anew.
    pub fn is_outgrown(&self) -> bool {
        self.passages.len() > 2 * self.first_rows + SPARE_ROWS
    }

    /// Adds the pages that were touched since the index was last current. `touched` is the snapshot's counter.
    pub fn catch_up(&mut self, db: Db, touched: i64) -> Result<()> {
        if self.reached >= touched {
            return Ok(());
        }
        let sql = format!(
            "SELECT {}, c.passage, p.id, p.fields
            FROM pages p CROSS JOIN chunks c WHERE p.touched > ?1 AND c.page = p.id AND c.until IS NULL",
            OWN_KEYS.map(|(_, sql)| sql).join(", ")
        );
        let mut page = PageId::NONE;
        let mut fields = Vec::new();
        let since = self.reached;
        db.0.stream(&sql, values![since], &mut |chunk| {
            if std::mem::replace(&mut page, chunk.get::<PageId>(OWN_KEYS.len() + 1)?) != page {
                fields = self.split(chunk.get(OWN_KEYS.len() + 2)?)?;
            }
            let row = self.passages.len() as u32;
            self.passages.push(chunk.get(OWN_KEYS.len())?);
            for key in 0..OWN_KEYS.len() {
                if self.columns[key].is_some()
                    && let Some(value) = chunk.get(key)?
                {
                    self.add(key, value, row);
                }
            }
            fields.iter().for_each(|(column, value)| self.add(*column, value, row));
            Ok(())
        })?;
        self.reached = touched;
        Ok(())
    }

    /// Splits a page's fields into one JSON object for each column that is kept.
    fn split(&mut self, json: &str) -> Result<Vec<(usize, String)>> {
        let mut objects: Vec<(usize, String)> = Vec::new();
        for (name, value) in serde_json::from_str::<Members>(json)?.0 {
            let Some(column) = self.column_of(name)?.filter(|column| self.columns[*column].is_some()) else { continue };
            match objects.iter_mut().find(|(other, _)| *other == column) {
                Some((_, object)) => {
                    *object = [&object[..object.len() - 1], ",", name.get(), ":", value.get(), "}"].concat()
                }
                None => objects.push((column, ["{", name.get(), ":", value.get(), "}"].concat())),
            }
        }
        Ok(objects)
    }

    /// Returns the place of the column for a field's name, which is still in its quotes.
    fn column_of(&mut self, name: &RawValue) -> Result<Option<usize>> {
        if let Some(column) = self.names.get(name.get()) {
            return Ok(Some(*column));
        }
        if self.names.len() == MOST_NAMES {
            self.lacks_fields = true;
            return Ok(None);
        }
        let root = field_root(&serde_json::from_str::<String>(name.get())?);
        let column = *self.roots.entry(root).or_insert(self.columns.len());
        if column == self.columns.len() {
            self.columns.push(Some(Values::default()));
        }
        self.names.insert(name.get().into(), column);
        Ok(Some(column))
    }

    fn add(&mut self, column: usize, value: &str, row: u32) {
        let Some(values) = &mut self.columns[column] else { return };
        if let Some(runs) = values.rows.get_mut(value) {
            match runs.last_mut() {
                Some(run) if run.end == row => run.end += 1,
                _ => runs.push(row..row + 1),
            }
            return;
        }
        values.rows.entry(value.into()).or_default().push(row..row + 1);
        values.bytes += BYTES_A_VALUE + value.len();
        if values.bytes > self.room {
            self.columns[column] = None;
        }
    }

    /// Returns the passages that may pass the filter, or `None` if its column is not kept.
    pub fn passing(&self, filter: &Filter) -> Result<Option<Vec<PassageId>>> {
        let Some(column) = Column::read_by(filter) else { return Ok(None) };
        let place = match &column {
            Column::Own(key) => Some(*key),
            Column::Fields(_) if self.lacks_fields => return Ok(None),
            Column::Fields(root) => self.roots.get(root).copied(),
        };
        let none = Values::default();
        let Some(values) = place.map_or(Some(&none), |place| self.columns[place].as_ref()) else { return Ok(None) };

        // The rows with no value cannot be listed, so those that fare otherwise are.
        let passes_without = column::passes(filter, &column, None)?;
        let mut others: Vec<&Range<u32>> = Vec::new();
        for (value, runs) in &values.rows {
            if column::passes(filter, &column, Some(value))? != passes_without {
                others.extend(runs);
            }
        }
        let rows = |run: &Range<u32>| run.start as usize..run.end as usize;
        if !passes_without {
            return Ok(Some(others.into_iter().flat_map(|run| &self.passages[rows(run)]).copied().collect()));
        }
        let mut passes = vec![true; self.passages.len()];
        others.into_iter().for_each(|run| passes[rows(run)].fill(false));
        Ok(Some(self.passages.iter().zip(passes).filter(|(_, passes)| *passes).map(|(passage, _)| *passage).collect()))
    }
}

/// The names and values of a JSON object, in order and unparsed.
struct Members<'a>(Vec<(&'a RawValue, &'a RawValue)>);

impl<'a> serde::Deserialize<'a> for Members<'a> {
    fn deserialize<D: serde::Deserializer<'a>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'a> serde::de::Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: serde::de::MapAccess<'a>>(mut self, mut map: A) -> std::result::Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
