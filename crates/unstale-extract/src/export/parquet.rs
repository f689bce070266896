//! Chunks as Parquet, with their vectors on request. One row group at a time is in memory.

use std::io::{self, Write};
use std::sync::Arc;

use parquet::basic::{Compression, ZstdLevel};
use parquet::data_type::{ByteArray, ByteArrayType, DataType, DoubleType, FloatType, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;
use unstale_core::Served;

use super::{COLUMNS, Cell, Kind, cells};

/// The size at which a row group is written. It compresses well, and is small beside the memory that a sync uses.
const GROUP_BYTES: usize = 32 << 20;

pub struct ParquetWriter<W: Write + Send> {
    file: SerializedFileWriter<W>,
    rows: Vec<[Cell; COLUMNS.len()]>,
    /// The vector of each buffered row. It is `None` when the file has no `vector` column.
    vectors: Option<Vec<Option<Vec<f32>>>>,
    bytes: usize,
}

impl<W: Write + Send> ParquetWriter<W> {
    /// With the name of a `model`, the file has a `vector` column, and that name in its metadata.
    pub fn new(out: W, model: Option<&str>) -> io::Result<Self> {
        let columns = COLUMNS.map(|(name, kind)| match kind {
            Kind::Text => format!("optional binary {name} (STRING);"),
            Kind::Time => format!("optional int64 {name} (TIMESTAMP(MILLIS,true));"),
            Kind::Number => format!("optional double {name};"),
        });
        let vector =
            model.map_or("", |_| "optional group vector (LIST) { repeated group list { required float element; } }");
        let schema =
            parse_message_type(&format!("message chunk {{ {} {vector} }}", columns.concat())).map_err(cause)?;
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_key_value_metadata(model.map(|model| vec![KeyValue::new("unstale.model".into(), model.to_owned())]));
        let file = SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties.build())).map_err(cause)?;
        Ok(Self { file, rows: Vec::new(), vectors: model.map(|_| Vec::new()), bytes: 0 })
    }

    /// Adds one row. `vector` is `None` for a chunk that is not embedded yet, and is then written as null.
    pub fn write(&mut self, chunk: &Served, vector: Option<Vec<f32>>) -> io::Result<()> {
        let row = cells(chunk);
        let texts: usize = row.iter().map(|cell| if let Cell::Text(text) = cell { text.len() } else { 0 }).sum();
        self.bytes += size_of_val(&row) + texts + vector.as_deref().map_or(0, size_of_val);
        self.rows.push(row);
        if let Some(vectors) = &mut self.vectors {
            vectors.push(vector);
        }
        if self.bytes < GROUP_BYTES { Ok(()) } else { self.flush().map_err(cause) }
    }

    pub fn finish(mut self) -> io::Result<()> {
        if !self.rows.is_empty() {
            self.flush().map_err(cause)?;
        }
        self.file.into_inner().map_err(cause)?.flush()
    }

    fn flush(&mut self) -> Result<()> {
        let mut group = self.file.next_row_group()?;
        for (index, (_, kind)) in COLUMNS.into_iter().enumerate() {
            let (mut texts, mut times, mut numbers, mut present) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
            for row in &mut self.rows {
                present.push(i16::from(!matches!(row[index], Cell::Empty)));
                match std::mem::replace(&mut row[index], Cell::Empty) {
                    Cell::Text(text) => texts.push(ByteArray::from(text.into_bytes())),
                    Cell::Time(time) => times.push(time.0),
                    Cell::Number(number) => numbers.push(number),
                    Cell::Empty => {}
                }
            }
            match kind {
                Kind::Text => column::<ByteArrayType, W>(&mut group, &texts, &present, None)?,
                Kind::Time => column::<Int64Type, W>(&mut group, &times, &present, None)?,
                Kind::Number => column::<DoubleType, W>(&mut group, &numbers, &present, None)?,
            }
        }
        if let Some(vectors) = &mut self.vectors {
            // `defined` and `continues` are Parquet's definition and repetition levels for each value.
            let (mut values, mut defined, mut continues) = (Vec::new(), Vec::new(), Vec::new());
            for vector in vectors.drain(..).map(Option::unwrap_or_default) {
                let length = vector.len().max(1);
                defined.extend(std::iter::repeat_n(if vector.is_empty() { 0 } else { 2 }, length));
                continues.extend((0..length).map(|at| i16::from(at > 0)));
                values.extend(vector);
            }
            column::<FloatType, W>(&mut group, &values, &defined, Some(&continues))?;
        }
        self.rows.clear();
        self.bytes = 0;
        group.close().map(drop)
    }
}

fn column<T: DataType, W: Write + Send>(
    group: &mut SerializedRowGroupWriter<W>,
    values: &[T::T],
    defined: &[i16],
    continues: Option<&[i16]>,
) -> Result<()> {
    let mut column = group.next_column()?.ok_or_else(|| ParquetError::General("the schema lacks a column".into()))?;
    column.typed::<T>().write_batch(values, Some(defined), continues)?;
    column.close()
}

fn cause(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(inner) => inner.downcast().map_or_else(io::Error::other, |error| *error),
        other => io::Error::other(other),
    }
}
