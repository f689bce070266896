//! Reads the values that several commands take.

use std::time::Duration;

use serde::de::DeserializeOwned;
use unstale::Time;

use super::output::now;

pub fn time(text: &str) -> Result<Time, String> {
    Time::parse_relative(text, now())
}

pub fn duration(text: &str) -> Result<Duration, String> {
    unstale_core::time::parse_duration(text)
}

/// Returns a parser that takes one of `names`, and gives the value that is serialised so.
pub fn one_of<T>(names: &'static [&'static str]) -> impl clap::builder::TypedValueParser<Value = T>
where
    T: DeserializeOwned + Clone + Send + Sync + 'static,
{
    let names = clap::builder::PossibleValuesParser::new(names);
    clap::builder::TypedValueParser::try_map(names, |name| serde_json::from_value(name.into()))
}
