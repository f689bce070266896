//! Writes chunks as CSV, escaping any cell that a spreadsheet would take for a formula.

use std::io::{self, Write};

use csv::{QuoteStyle, WriterBuilder};
use unstale_core::Served;

use super::{COLUMNS, Cell, cells};

/// What a spreadsheet takes for the start of a formula, in East Asian widths too.
const FORMULA: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

pub struct CsvWriter<W: Write>(csv::Writer<W>);

impl<W: Write> CsvWriter<W> {
    pub fn new(out: W) -> io::Result<Self> {
        // All text is quoted, so that a spreadsheet that splits at semicolons or tabs starts no cell inside it.
        let mut writer = Self(WriterBuilder::new().quote_style(QuoteStyle::NonNumeric).from_writer(out));
        writer.row(COLUMNS.map(|(name, _)| name.to_owned()))?;
        Ok(writer)
    }

    pub fn write(&mut self, chunk: &Served) -> io::Result<()> {
        self.row(cells(chunk).map(|cell| match cell {
            Cell::Text(text) if text.trim_start().starts_with(FORMULA) || text.starts_with(['\t', '\r']) => {
                format!("'{text}")
            }
            Cell::Text(text) => text,
            Cell::Time(time) => time.to_string(),
            Cell::Number(number) => number.to_string(),
            Cell::Empty => String::new(),
        }))
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }

    /// Writes one row. An I/O error keeps its kind, so that the caller can tell a closed pipe from a full disk.
    fn row(&mut self, cells: [String; COLUMNS.len()]) -> io::Result<()> {
        self.0.write_record(cells).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        })
    }
}
