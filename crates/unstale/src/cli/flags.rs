//! Reads the values that several commands take.

use std::time::Duration;

use serde::de::DeserializeOwned;
use unstale_core::Time;

pub fn time(text: &str) -> Result<Time, String> {
    Time::parse_relative(text, unstale_engine::now())
}

pub fn duration(text: &str) -> Result<Duration, String> {
    unstale_core::time::parse_duration(text)
}

/// One of `names`, as the engine's type that is spelled so.
pub fn one_of<T>(names: &'static [&'static str]) -> impl clap::builder::TypedValueParser<Value = T>
where
    T: DeserializeOwned + Clone + Send + Sync + 'static,
{
    let names = clap::builder::PossibleValuesParser::new(names);
    clap::builder::TypedValueParser::try_map(names, |name| serde_json::from_value(name.into()))
}
