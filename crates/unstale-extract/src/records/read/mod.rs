//! Bytes to objects, one at a time, whatever the size. The format, the packing and the encoding are told by content.
//!
//! A row that cannot be read comes back as [`Broken`], and reading goes on after it where it can.

mod cells;
pub mod envelope;
mod feed;
mod json;
mod parquet;
mod scanner;
mod sheets;
mod shop;
mod stream;
mod table;

use std::collections::VecDeque;
use std::io::Read;

use ::parquet::file::reader::ChunkReader;
pub use json::parse as parse_json;
use serde_json::Value;
pub use stream::unpacked;

use self::table::{Layout, Table};
use super::habits::Habits;
use super::{Normaliser, Object};
use crate::page::office;

/// One record may be this large. It bounds memory when a quote or a bracket is never closed.
const LARGEST_RECORD: usize = 16 << 20;
/// The rows that show how a file writes numbers and dates, and the most text that they may hold.
const SAMPLE_ROWS: usize = 500;
const SAMPLE_BYTES: usize = 4 << 20;

/// Why no row of a file can be read.
#[derive(thiserror::Error, Clone, Debug, PartialEq, Eq)]
pub enum OpenError {
    /// The file has nothing in it.
    #[error("it is empty")]
    Empty,
    /// The file is damaged, is in no format of records, or could not be opened.
    #[error("{0}")]
    Unreadable(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Line(u64),
    /// The place of a record that shares its line with others.
    Item {
        line: u64,
        nth: u64,
    },
    /// The number of a record's row in a file that has no lines, such as a Parquet file.
    Row(u64),
    /// A row of a workbook. Sheets are counted from 1, without the hidden ones.
    Sheet {
        sheet: u64,
        row: u64,
    },
    /// The number of an item in an XML feed.
    FeedItem(u64),
}

impl Place {
    /// As in `feed.jsonl:7`.
    pub fn in_file(self, name: &str) -> String {
        match self {
            Self::Line(line) => format!("{name}:{line}"),
            Self::Item { line, nth } => format!("{name}:{line} (record {nth})"),
            Self::Row(row) => format!("{name} (row {row})"),
            Self::Sheet { sheet, row } => format!("{name} (sheet {sheet}, row {row})"),
            Self::FeedItem(nth) => format!("{name} (item {nth})"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Row {
    pub place: Place,
    pub object: Object,
}

impl Row {
    /// About how much memory it holds.
    pub fn size(&self) -> usize {
        fn of_object(object: &Object) -> usize {
            object.iter().map(|(key, value)| key.len() + of(value)).sum()
        }
        fn of(value: &Value) -> usize {
            size_of::<Value>()
                + match value {
                    Value::String(text) => text.len(),
                    Value::Array(items) => items.iter().map(of).sum(),
                    Value::Object(object) => of_object(object),
                    _ => 0,
                }
        }
        of_object(&self.object)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Broken {
    pub place: Place,
    pub cause: String,
}

type Item = Result<Row, Broken>;
type Items<'a> = Box<dyn Iterator<Item = Item> + 'a>;

/// The rows of one file.
pub struct Rows<'a> {
    /// Reads these rows, having learnt from the first of them how the file writes numbers and dates.
    pub normaliser: Normaliser,
    /// Columns that the source's settings name, and the first rows lack.
    pub unmatched: Vec<String>,
    sample: VecDeque<Item>,
    rest: Items<'a>,
}

impl<'a> Rows<'a> {
    /// JSON Lines, JSON, CSV, a Google Merchant feed or an Excel workbook, gzipped or not.
    pub fn of_text(bytes: impl Read + 'a, normaliser: &Normaliser) -> Result<Self, OpenError> {
        let (signature, bytes) = stream::peeked(unpacked(bytes), 4);
        if office::is_zip(&signature) {
            return Ok(Self::of_tables(sheets::tables(bytes, normaliser)?, normaliser));
        }
        let (head, text) = stream::text(bytes).map_err(OpenError::Unreadable)?;
        if json::opens(&head) {
            return Ok(Self::sampled(json::rows(&head, text, normaliser), Habits::default(), normaliser));
        }
        if feed::opens(&head) {
            let mut habits = Habits::default();
            habits.untyped = true;
            let items = shop::merchant_items(Box::new(feed::Feed::new(text)), normaliser, &habits);
            return Ok(Self::sampled(items, habits, normaliser));
        }
        Ok(Self::of_tables(vec![Table::open(&head, text, normaliser)?], normaliser))
    }

    fn of_tables(tables: Vec<Table<'a>>, normaliser: &Normaliser) -> Self {
        let mut habits = Habits::default();
        habits.untyped = true;
        let mut records = Vec::new();
        for table in tables {
            habits.is_delimited = matches!(table.layout(), Layout::Delimited(_));
            habits.comma_separated = table.layout() == Layout::Delimited(b',');
            let names = table.names.clone();
            records.push(shop::records(Box::new(table), &names, normaliser, &mut habits));
        }
        Self::sampled(Box::new(records.into_iter().flatten()), habits, normaliser)
    }

    /// Parquet keeps its index at its end, so it needs a file and not a stream.
    pub fn of_parquet(file: impl ChunkReader + 'static, normaliser: &Normaliser) -> Result<Self, OpenError> {
        let rows = parquet::Rows::open(file).map_err(OpenError::Unreadable)?;
        Ok(Self::sampled(Box::new(rows), Habits::default(), normaliser))
    }

    fn sampled(mut rest: Items<'a>, habits: Habits, normaliser: &Normaliser) -> Self {
        let (mut sample, mut bytes) = (VecDeque::new(), 0);
        for item in rest.by_ref() {
            bytes += item.as_ref().map_or(0, Row::size);
            sample.push_back(item);
            if sample.len() == SAMPLE_ROWS || bytes > SAMPLE_BYTES {
                break;
            }
        }
        let objects = || sample.iter().flatten().map(|row| &row.object);
        let unmatched = objects().next().map(|_| normaliser.unmatched(objects())).into_iter().flatten().collect();
        Self { normaliser: normaliser.taught(habits, objects()), unmatched, sample, rest: Box::new(rest.fuse()) }
    }
}

impl Iterator for Rows<'_> {
    type Item = Result<Row, Broken>;

    fn next(&mut self) -> Option<Self::Item> {
        self.sample.pop_front().or_else(|| self.rest.next())
    }

    fn nth(&mut self, skipped: usize) -> Option<Self::Item> {
        let sampled = skipped.min(self.sample.len());
        self.sample.drain(..sampled);
        self.sample.pop_front().or_else(|| self.rest.nth(skipped - sampled))
    }
}

/// Whether bytes that start so, once [`unpacked`], are Parquet.
pub fn is_parquet(head: &[u8]) -> bool {
    head.starts_with(b"PAR1") || head.starts_with(b"PARE")
}

/// Whether these bytes, gzipped or not, are a Google Merchant feed in XML. Only their start is read.
pub fn is_merchant_feed(bytes: impl Read) -> bool {
    feed::opens(&stream::peeked(unpacked(bytes), stream::HEAD).0)
}

/// Whether a file or URL of this name is meant to hold records.
pub fn is_record_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let extension = name.strip_suffix(".gz").unwrap_or(&name).rsplit_once('.').map(|(_, extension)| extension);
    matches!(extension, Some("jsonl" | "ndjson" | "jl" | "json" | "csv" | "tsv" | "parquet" | "pq"))
}

fn too_large() -> String {
    format!("the record is larger than {} MB", LARGEST_RECORD >> 20)
}

fn unreadable(error: &std::io::Error) -> String {
    format!("the file is cut short or damaged here ({error})")
}
