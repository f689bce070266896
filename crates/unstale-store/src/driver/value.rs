//! Rust values as SQL values, and back.

use unstale_core::{Hash, ModelId, PageId, PassageId, Time};
use uuid::Uuid;

#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    Null,
    Integer(i64),
    Real(f64),
    Text(&'a str),
    Blob(&'a [u8]),
}

pub trait ToValue {
    fn to_value(&self) -> Value<'_>;
}

pub trait FromValue<'a>: Sized {
    fn from_value(value: Value<'a>) -> Option<Self>;
}

macro_rules! to_value {
    ($($type:ty: $it:ident => $value:expr;)*) => {$(
        impl ToValue for $type {
            fn to_value(&self) -> Value<'_> {
                let $it = self;
                $value
            }
        }
    )*};
}

to_value! {
    i64: it => Value::Integer(*it);
    u32: it => Value::Integer(i64::from(*it));
    usize: it => Value::Integer(i64::try_from(*it).unwrap_or(i64::MAX));
    bool: it => Value::Integer(i64::from(*it));
    f64: it => Value::Real(*it);
    Time: it => Value::Integer(it.0);
    PageId: it => Value::Integer(it.0);
    PassageId: it => Value::Integer(it.0);
    ModelId: it => Value::Integer(it.0);
    str: it => Value::Text(it);
    String: it => Value::Text(it);
    [u8]: it => Value::Blob(it);
    Vec<u8>: it => Value::Blob(it);
    Hash: it => Value::Blob(&it.0);
    Uuid: it => Value::Blob(it.as_bytes());
}

impl<T: ToValue + ?Sized> ToValue for &T {
    fn to_value(&self) -> Value<'_> {
        (**self).to_value()
    }
}

impl<T: ToValue> ToValue for Option<T> {
    fn to_value(&self) -> Value<'_> {
        self.as_ref().map_or(Value::Null, ToValue::to_value)
    }
}

macro_rules! from_value {
    ($a:lifetime, $($type:ty: $pattern:pat => $value:expr;)*) => {$(
        impl<$a> FromValue<$a> for $type {
            fn from_value(value: Value<$a>) -> Option<Self> {
                if let $pattern = value { $value } else { None }
            }
        }
    )*};
}

from_value! { 'a,
    i64: Value::Integer(it) => Some(it);
    u32: Value::Integer(it) => it.try_into().ok();
    usize: Value::Integer(it) => it.try_into().ok();
    bool: Value::Integer(it) => Some(it != 0);
    f64: Value::Real(it) => Some(it);
    Time: Value::Integer(it) => Some(Time(it));
    PageId: Value::Integer(it) => Some(PageId(it));
    PassageId: Value::Integer(it) => Some(PassageId(it));
    ModelId: Value::Integer(it) => Some(ModelId(it));
    &'a str: Value::Text(it) => Some(it);
    String: Value::Text(it) => Some(it.to_owned());
    &'a [u8]: Value::Blob(it) => Some(it);
    Vec<u8>: Value::Blob(it) => Some(it.to_vec());
    Hash: Value::Blob(it) => it.try_into().ok().map(Hash);
    Uuid: Value::Blob(it) => Uuid::from_slice(it).ok();
}

impl<'a, T: FromValue<'a>> FromValue<'a> for Option<T> {
    fn from_value(value: Value<'a>) -> Option<Self> {
        match value {
            Value::Null => Some(None),
            value => T::from_value(value).map(Some),
        }
    }
}
