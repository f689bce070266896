//! The store's statements, values and errors in PostgreSQL's terms.

use tokio_postgres::error::SqlState;
use tokio_postgres::types::private::BytesMut;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::driver::{Columns, Value};
use crate::{Error, Result};

type Coded<T> = std::result::Result<T, Box<dyn std::error::Error + Sync + Send>>;

/// `?1` becomes `$1`, or `NULL` if it is null: a null parameter has no type to declare.
pub fn respelled(sql: &str, values: &[Value]) -> String {
    let mut parts = sql.split('?');
    let mut spelled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (digits, rest) = part.split_at(part.find(|c: char| !c.is_ascii_digit()).unwrap_or(part.len()));
        spelled.extend(match digits.parse::<usize>().ok().and_then(|number| values.get(number.checked_sub(1)?)) {
            Some(Value::Null) => ["NULL", rest],
            Some(_) => ["$", part],
            None => ["?", part],
        });
    }
    spelled
}

pub fn type_of(value: &Value) -> Type {
    match value {
        Value::Integer(_) => Type::INT8,
        Value::Real(_) => Type::FLOAT8,
        Value::Text(_) | Value::Null => Type::TEXT,
        Value::Blob(_) => Type::BYTEA,
    }
}

pub fn letter(value: &Value) -> char {
    match value {
        Value::Null => 'n',
        Value::Integer(_) => 'i',
        Value::Real(_) => 'r',
        Value::Text(_) => 't',
        Value::Blob(_) => 'b',
    }
}

/// A value in the binary form of its [`type_of`].
#[derive(Debug)]
pub struct Parameter(Option<Vec<u8>>);

impl Parameter {
    pub fn of(value: &Value) -> Self {
        Self(match value {
            Value::Null => None,
            Value::Integer(number) => Some(number.to_be_bytes().to_vec()),
            Value::Real(number) => Some(number.to_be_bytes().to_vec()),
            // A NUL becomes a space. The server refuses NULs, and one in a URL that a user asks about must not fail a
            // transaction.
            Value::Text(text) => Some(text.bytes().map(|byte| if byte == 0 { b' ' } else { byte }).collect()),
            Value::Blob(bytes) => Some(bytes.to_vec()),
        })
    }

    pub fn weight(&self) -> usize {
        size_of::<Self>() + self.0.as_ref().map_or(0, Vec::len)
    }
}

impl ToSql for Parameter {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Coded<IsNull> {
        Ok(self.0.as_ref().map(|bytes| out.extend_from_slice(bytes)).map_or(IsNull::Yes, |()| IsNull::No))
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl<'a> FromSql<'a> for Value<'a> {
    fn from_sql(kind: &Type, raw: &'a [u8]) -> Coded<Self> {
        Ok(match *kind {
            Type::INT8 => Value::Integer(i64::from_sql(kind, raw)?),
            Type::INT4 => Value::Integer(i32::from_sql(kind, raw)?.into()),
            Type::BOOL => Value::Integer(bool::from_sql(kind, raw)?.into()),
            Type::FLOAT8 => Value::Real(f64::from_sql(kind, raw)?),
            Type::NUMERIC => numeric(raw).ok_or("a number is cut")?,
            Type::TEXT => Value::Text(str::from_utf8(raw)?),
            Type::BYTEA => Value::Blob(raw),
            _ => return Err(format!("the store has no type {kind}").into()),
        })
    }

    fn from_sql_null(_: &Type) -> Coded<Self> {
        Ok(Value::Null)
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

/// Decodes a binary `NUMERIC`, which is what `sum` and `avg` of integers return. It holds a count of digits, the first
/// digit's place, a sign, a scale, and then the digits in base 10,000.
fn numeric(raw: &[u8]) -> Option<Value<'static>> {
    let words: Vec<i16> = raw.as_chunks().0.iter().map(|word| i16::from_be_bytes(*word)).collect();
    let [count, place, sign, scale, digits @ ..] = words.as_slice() else { return None };
    let whole = digits.iter().try_fold(0_i128, |sum, digit| Some(sum.checked_mul(10_000)? + i128::from(*digit)))?;
    let (whole, shift) = (if *sign == 0 { whole } else { -whole }, i32::from(*place) + 1 - i32::from(*count));
    if *scale > 0 {
        return Some(Value::Real(whole as f64 * 10_000_f64.powi(shift)));
    }
    whole.checked_mul(10_000_i128.checked_pow(shift.try_into().ok()?)?)?.try_into().ok().map(Value::Integer)
}

impl Columns for tokio_postgres::Row {
    fn count(&self) -> usize {
        self.len()
    }

    fn value(&self, index: usize) -> Result<Value<'_>> {
        self.try_get(index).map_err(|error| Error::Failed(unstale_postgres::describe(&error)))
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let cause = unstale_postgres::describe(&error);
        match error.code() {
            Some(&SqlState::T_R_DEADLOCK_DETECTED) => Self::Deadlock(cause),
            _ if unstale_postgres::may_pass(&error) => Self::Unreachable(cause),
            Some(&SqlState::DISK_FULL) => Self::Full,
            Some(&SqlState::DATA_CORRUPTED | &SqlState::INDEX_CORRUPTED) => Self::Damaged(cause),
            _ => Self::Failed(cause),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_are_respelled_and_nulls_written_out() {
        let values = [Value::Integer(1), Value::Null];
        assert_eq!(
            respelled("a = ?1 AND b = coalesce(?2, '?') + ?1", &values),
            "a = $1 AND b = coalesce(NULL, '?') + $1"
        );
    }

    #[test]
    fn sums_are_read_as_integers_and_means_as_reals() {
        let read = |words: &[i16]| numeric(&words.iter().flat_map(|word| word.to_be_bytes()).collect::<Vec<_>>());
        assert!(matches!(read(&[0, 0, 0, 0]), Some(Value::Integer(0))));
        assert!(matches!(read(&[2, 2, 0x4000, 0, 12, 34]), Some(Value::Integer(-1_200_340_000))));
        assert!(matches!(read(&[2, 0, 0, 16, 2, 5000]), Some(Value::Real(mean)) if (mean - 2.5).abs() < 1e-9));
        assert!(read(&[1]).is_none());
    }
}
