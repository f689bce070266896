//! Reads the arguments of a call. An error names the argument, as Python spells it.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use unstale::{Error, ErrorKind, Query, Time};
use unstale_core::time::parse_duration;

pub struct Arguments(Map<String, Value>);

pub fn usage(message: impl Display) -> Error {
    Error::new(ErrorKind::Usage, message.to_string())
}

impl Arguments {
    pub fn parse(json: &str) -> Result<Self, Error> {
        serde_json::from_str(json).map(Self).map_err(|error| usage(format!("an argument cannot be read: {error}")))
    }

    /// Returns `None` for an argument that is absent or `None`.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, Error> {
        let Some(value) = self.0.get(name) else { return Ok(None) };
        let cause = |error: serde_json::Error| error.to_string().replace("expected usize", "expected a whole number");
        Option::<T>::deserialize(value).map_err(|error| usage(format!("`{name}`: {}", cause(error))))
    }

    pub fn required<T: DeserializeOwned>(&self, name: &str) -> Result<T, Error> {
        self.get(name)?.ok_or_else(|| usage(format!("`{name}` is missing")))
    }

    pub fn text(&self, name: &str) -> Result<Option<String>, Error> {
        self.get(name)
    }

    pub fn flag(&self, name: &str) -> Result<bool, Error> {
        Ok(self.get(name)?.unwrap_or(false))
    }

    pub fn list(&self, name: &str) -> Result<Vec<String>, Error> {
        Ok(self.get(name)?.unwrap_or_default())
    }

    pub fn pairs(&self, name: &str) -> Result<BTreeMap<String, String>, Error> {
        Ok(self.get(name)?.unwrap_or_default())
    }

    pub fn parsed<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, Error> {
        self.read(name, |text| text.parse().map_err(|error: T::Err| error.to_string()))
    }

    pub fn duration(&self, name: &str) -> Result<Option<Duration>, Error> {
        if self.0.get(name).is_some_and(Value::is_number) {
            return Err(usage(format!("`{name}` has no unit; give a timedelta, or text such as \"10m\"")));
        }
        self.read(name, parse_duration)
    }

    /// Reads a date, a time, or a duration ago.
    pub fn time(&self, name: &str) -> Result<Option<Time>, Error> {
        self.read(name, |text| Time::parse_relative(text, SystemTime::now().into()))
    }

    pub fn read<T>(&self, name: &str, parse: fn(&str) -> Result<T, String>) -> Result<Option<T>, Error> {
        self.text(name)?.map(|text| parse(&text).map_err(|cause| usage(format!("`{name}`: {cause}")))).transpose()
    }

    /// Reads the settings of a search for `text`.
    pub fn query(&self, text: String) -> Result<Query, Error> {
        let mut query = Query::new(text);
        query = self.get("k")?.into_iter().fold(query, Query::k);
        query = self.get("mode")?.into_iter().fold(query, Query::mode);
        query = self.list("filters")?.into_iter().fold(query, Query::filter);
        query = self.duration("max_age")?.into_iter().fold(query, Query::max_age);
        query = self.time("as_of")?.map(SystemTime::from).into_iter().fold(query, Query::as_of);
        query = self.duration("prefer_recent")?.into_iter().fold(query, Query::prefer_recent);
        query = self.text("sort")?.into_iter().fold(query, Query::sort);
        query = self.text("group_by")?.into_iter().fold(query, Query::group_by);
        query = self.get("offset")?.into_iter().fold(query, Query::offset);
        query = self.get("context")?.into_iter().fold(query, Query::context);
        Ok(if self.flag("sections")? { query.with_sections() } else { query })
    }
}
