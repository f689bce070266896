//! Reads query strings and JSON bodies. A name that the route does not know is an error, not a filter that is ignored.

use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use serde::de::DeserializeOwned;
use unstale_core::Time;
use unstale_core::time::parse_duration;
use unstale_engine::now;

use super::problem::{Problem, Reply};

const USUAL_LIMIT: usize = 100;
const LARGEST_LIMIT: usize = 1000;

pub struct Params(Vec<(String, String)>);

impl<S: Sync> FromRequestParts<S> for Params {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Reply<Self> {
        Ok(Self(url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes()).into_owned().collect()))
    }
}

impl Params {
    /// Every value of this name. An empty one, as a form sends it, is none.
    pub fn all(&mut self, name: &str) -> Vec<String> {
        self.0
            .extract_if(.., |(key, _)| key == name)
            .map(|(_, value)| value)
            .filter(|value| !value.is_empty())
            .collect()
    }

    pub fn text(&mut self, name: &str) -> Option<String> {
        self.all(name).pop()
    }

    pub fn required(&mut self, name: &str) -> Reply<String> {
        self.text(name).ok_or_else(|| Problem::bad(format!("`{name}` is missing")))
    }

    pub fn read<T, E: std::fmt::Display>(
        &mut self,
        name: &str,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Reply<Option<T>> {
        self.text(name).map(|text| parse(&text).map_err(|error| Problem::bad(format!("`{name}`: {error}")))).transpose()
    }

    pub fn choice<T: DeserializeOwned>(&mut self, name: &str) -> Reply<Option<T>> {
        self.read(name, |text| serde_json::from_value(text.into()))
    }

    pub fn time(&mut self, name: &str) -> Reply<Option<Time>> {
        self.read(name, |text| Time::parse_relative(text, now()))
    }

    pub fn duration(&mut self, name: &str) -> Reply<Option<Duration>> {
        self.read(name, parse_duration)
    }

    pub fn limit(&mut self) -> Reply<usize> {
        let within = |text: &str| text.parse().ok().filter(|limit| (1..=LARGEST_LIMIT).contains(limit));
        Ok(self.read("limit", |text| within(text).ok_or(format!("give 1 to {LARGEST_LIMIT}")))?.unwrap_or(USUAL_LIMIT))
    }

    pub fn finish(self) -> Reply<()> {
        self.0
            .first()
            .map_or(Ok(()), |(name, _)| Err(Problem::bad(format!("there is no parameter `{name}`; see /openapi.json"))))
    }
}

pub fn json<T: DeserializeOwned>(body: &[u8]) -> Reply<T> {
    let object: serde_json::Map<_, _> = serde_json::from_slice(body)
        .map_err(|error| Problem::bad(format!("the body is not a JSON object: {error}")))?;
    serde_json::from_value(object.into()).map_err(|error| Problem::bad(format!("the body: {error}")))
}
