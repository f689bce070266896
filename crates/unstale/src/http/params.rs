//! Reads query strings and JSON bodies. A name that the route does not know is an error, not a filter that is ignored.

use std::convert::Infallible;
use std::fmt::Display;
use std::time::{Duration, SystemTime};

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use serde::de::DeserializeOwned;
use unstale::Time;
use unstale_core::time::parse_duration;

use super::problem::{ProblemDetails, Reply};

const DEFAULT_LIMIT: usize = 100;
/// A reply is built in memory, so a longer list is read in pages.
const LARGEST_LIMIT: usize = 1000;

/// The names and values of a query string that the route has not taken yet.
pub struct Params(Vec<(String, String)>);

impl<S: Sync> FromRequestParts<S> for Params {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        let query = parts.uri.query().unwrap_or_default();
        Ok(Self(url::form_urlencoded::parse(query.as_bytes()).into_owned().collect()))
    }
}

impl Params {
    /// Takes every value of this name. An empty value, which a form sends for a blank field, counts as none.
    pub fn all(&mut self, name: &str) -> Vec<String> {
        let values = self.0.extract_if(.., |(key, _)| key == name).map(|(_, value)| value);
        values.filter(|value| !value.is_empty()).collect()
    }

    /// Takes the last value of this name.
    pub fn text(&mut self, name: &str) -> Option<String> {
        self.all(name).pop()
    }

    pub fn required(&mut self, name: &str) -> Reply<String> {
        self.text(name).ok_or_else(|| missing(name))
    }

    pub fn required_integer(&mut self, name: &str) -> Reply<i64> {
        self.read(name, str::parse)?.ok_or_else(|| missing(name))
    }

    pub fn read<T, E: Display>(&mut self, name: &str, parse: impl Fn(&str) -> Result<T, E>) -> Reply<Option<T>> {
        let Some(text) = self.text(name) else { return Ok(None) };
        parse(&text).map(Some).map_err(|error| ProblemDetails::bad_request(format!("`{name}`: {error}")))
    }

    /// Takes the name of one of an enum's variants.
    pub fn choice<T: DeserializeOwned>(&mut self, name: &str) -> Reply<Option<T>> {
        self.read(name, |text| serde_json::from_value(text.into()))
    }

    pub fn time(&mut self, name: &str) -> Reply<Option<Time>> {
        self.read(name, parse_time)
    }

    pub fn duration(&mut self, name: &str) -> Reply<Option<Duration>> {
        self.read(name, parse_duration)
    }

    pub fn limit(&mut self) -> Reply<usize> {
        let limit = self.read("limit", |text| match text.parse() {
            Ok(limit @ 1..=LARGEST_LIMIT) => Ok(limit),
            _ => Err(format!("give 1 to {LARGEST_LIMIT}")),
        })?;
        Ok(limit.unwrap_or(DEFAULT_LIMIT))
    }

    /// Fails if there is a name that was not taken.
    pub fn finish(self) -> Reply<()> {
        match self.0.first() {
            Some((name, _)) => {
                Err(ProblemDetails::bad_request(format!("there is no parameter `{name}`; see /openapi.json")))
            }
            None => Ok(()),
        }
    }
}

fn missing(name: &str) -> ProblemDetails {
    ProblemDetails::bad_request(format!("`{name}` is missing"))
}

/// Reads a date, a time, or a duration ago.
pub fn parse_time(text: &str) -> Result<Time, String> {
    Time::parse_relative(text, SystemTime::now().into())
}

/// Reads a body that must be a JSON object. Serde alone would also take an array for a struct.
pub fn json<T: DeserializeOwned>(body: &[u8]) -> Reply<T> {
    let object: serde_json::Map<_, _> = serde_json::from_slice(body)
        .map_err(|error| ProblemDetails::bad_request(format!("the body is not a JSON object: {error}")))?;
    serde_json::from_value(object.into()).map_err(|error| ProblemDetails::bad_request(format!("the body: {error}")))
}
