//! Parquet rows as JSON objects, a page at a time.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp, civil};
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::file::reader::{ChunkReader, FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::record::reader::RowIter;
use parquet::schema::types::{Type, TypePtr};
use serde_json::Value;

use super::{Broken, Item, Place, Row};
use crate::price;
use crate::records::Object;

pub struct Rows {
    rows: Option<RowIter<'static>>,
    schema: TypePtr,
    count: u64,
}

impl Rows {
    pub fn open(file: impl ChunkReader + 'static) -> Result<Self, String> {
        contained(|| {
            let reader = SerializedFileReader::new(file)?;
            let whole = reader.metadata().file_metadata().schema_descr().root_schema_ptr();
            let columns = whole.get_fields().iter().filter(|column| is_readable(column)).cloned().collect();
            let schema = Type::group_type_builder(whole.name()).with_fields(columns).build()?;
            let rows = RowIter::from_file_into(Box::new(reader)).project(Some(schema.clone()))?;
            Ok(Self { rows: Some(rows), schema: Arc::new(schema), count: 0 })
        })
    }
}

impl Iterator for Rows {
    type Item = Item;

    fn next(&mut self) -> Option<Item> {
        let rows = self.rows.as_mut()?;
        self.count += 1;
        let place = Place::Row(self.count);
        match contained(|| rows.next().transpose()).transpose()? {
            Ok(row) => Some(Ok(Row { place, object: object(row.get_column_iter(), Some(&self.schema)) })),
            Err(cause) => {
                self.rows = None;
                Some(Err(Broken { place, cause }))
            }
        }
    }
}

/// Turns errors and panics into messages, since the `parquet` crate panics on some damaged files.
fn contained<T>(work: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T, String> {
    let advice = "write it again, with snappy, gzip, lz4 or zstd";
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(result) => result.map_err(|error| format!("the Parquet cannot be read ({error}); {advice}")),
        Err(_) => Err(format!("the Parquet is damaged; {advice}")),
    }
}

/// Whether the column holds no `INTERVAL`, which the `parquet` crate cannot read.
fn is_readable(column: &Type) -> bool {
    column.get_basic_info().converted_type() != ConvertedType::INTERVAL
        && (column.is_primitive() || column.get_fields().iter().all(|inner| is_readable(inner)))
}

fn object<'a>(fields: impl Iterator<Item = (&'a String, &'a Field)>, group: Option<&Type>) -> Object {
    let types = group.filter(|group| group.is_group()).map_or(&[][..], Type::get_fields);
    fields.enumerate().map(|(at, (name, field))| (name.clone(), value(field, types.get(at).map(|t| &**t)))).collect()
}

/// Converts a field to JSON. `column` identifies nanosecond times and UUIDs, which the crate gives as numbers or bytes.
fn value(field: &Field, column: Option<&Type>) -> Value {
    let logical = column.and_then(|column| column.get_basic_info().logical_type_ref());
    let instant = |nanos: i128| Timestamp::from_nanosecond(nanos).map_or(Value::Null, |time| time.to_string().into());
    let clock = |nanos: i64| civil::Time::midnight().wrapping_add(SignedDuration::from_nanos(nanos)).to_string().into();
    // Narrow floats are converted through their decimal text, so that an `f32` of 79.99 stays 79.99 as an `f64`.
    let short = |digits: String| digits.parse().map_or(Value::Null, price::number);
    match field {
        Field::Null => Value::Null,
        Field::Bool(yes) => (*yes).into(),
        Field::Byte(n) => (*n).into(),
        Field::Short(n) => (*n).into(),
        Field::Int(n) => (*n).into(),
        Field::Long(n) => match logical {
            Some(LogicalType::Timestamp(time)) if time.unit == TimeUnit::NANOS => instant((*n).into()),
            Some(LogicalType::Time(time)) if time.unit == TimeUnit::NANOS => clock(*n),
            _ => (*n).into(),
        },
        Field::UByte(n) => (*n).into(),
        Field::UShort(n) => (*n).into(),
        Field::UInt(n) => (*n).into(),
        Field::ULong(n) => (*n).into(),
        Field::Float16(n) => short(n.to_string()),
        Field::Float(n) => short(n.to_string()),
        Field::Double(n) => price::number(*n),
        Field::Decimal(decimal) => {
            let sign = if decimal.data().first().is_some_and(|byte| *byte >= 0x80) { -1 } else { 0 };
            let unscaled = decimal.data().iter().fold(sign, |sum: i128, byte| sum << 8 | i128::from(*byte));
            match i64::try_from(unscaled) {
                Ok(whole) if decimal.scale() == 0 => whole.into(),
                Err(_) if decimal.scale() == 0 => unscaled.to_string().into(),
                _ => short(format!("{unscaled}e{}", -i64::from(decimal.scale()))),
            }
        }
        Field::Str(json) if logical == Some(&LogicalType::Json) => {
            serde_json::from_str(json).unwrap_or_else(|_| json.as_str().into())
        }
        Field::Str(text) => text.as_str().into(),
        Field::Bytes(bytes) if logical == Some(&LogicalType::Uuid) => {
            let dash = |at: usize| if matches!(at, 4 | 6 | 8 | 10) { "-" } else { "" };
            bytes
                .data()
                .iter()
                .enumerate()
                .map(|(at, byte)| format!("{}{byte:02x}", dash(at)))
                .collect::<String>()
                .into()
        }
        // Older writers do not mark their strings. Other bytes are not text.
        Field::Bytes(bytes) => std::str::from_utf8(bytes.data()).map_or(Value::Null, Into::into),
        Field::Date(days) => {
            let span = SignedDuration::from_hours(i64::from(*days) * 24);
            civil::date(1970, 1, 1).checked_add(span).map_or(Value::Null, |day| day.to_string().into())
        }
        Field::TimeMillis(n) => clock(i64::from(*n) * 1_000_000),
        Field::TimeMicros(n) => clock(n.saturating_mul(1000)),
        Field::TimestampMillis(n) => instant(i128::from(*n) * 1_000_000),
        Field::TimestampMicros(n) => instant(i128::from(*n) * 1000),
        Field::Group(row) => object(row.get_column_iter(), column).into(),
        Field::ListInternal(list) => {
            let element = child(child(column, 0), 0);
            list.elements().iter().map(|item| value(item, element)).collect()
        }
        Field::MapInternal(map) => {
            let values = child(child(column, 0), 1);
            let entry = |(key, item): &(Field, Field)| (crate::identity::shown(&value(key, None)), value(item, values));
            map.entries().iter().map(entry).collect::<Object>().into()
        }
    }
}

fn child(group: Option<&Type>, index: usize) -> Option<&Type> {
    group.filter(|group| group.is_group())?.get_fields().get(index).map(|child| &**child)
}
