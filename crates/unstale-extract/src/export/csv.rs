//! Chunks as CSV, in which no cell is a formula to a spreadsheet.

use std::io::{self, Write};

use csv::{QuoteStyle, WriterBuilder};
use unstale_core::Served;

use super::{COLUMNS, Cell, cells};

/// What a spreadsheet takes for the start of a formula, in East Asian widths too.
const FORMULA: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

pub struct CsvWriter<W: Write>(csv::Writer<W>);

impl<W: Write> CsvWriter<W> {
    pub fn new(out: W) -> io::Result<Self> {
        // A spreadsheet that splits at semicolons or tabs must not find the start of a cell inside a text.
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

    /// The cause keeps its kind, by which a closed pipe is told from a full disk.
    fn row(&mut self, cells: [String; COLUMNS.len()]) -> io::Result<()> {
        self.0.write_record(cells).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        })
    }
}
