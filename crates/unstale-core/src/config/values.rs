//! The small value types of the configuration: durations, rates, shares and secrets.

use std::fmt;
use std::time::Duration;

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer};

use crate::time::{DAY, parse_duration};

/// A duration such as `15m`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Span(pub Duration);

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        parse_duration(&text).map(Self)
    }
}

/// An amount in a period, such as `5000/d` or `10M/d`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Rate {
    pub amount: f64,
    pub period: Duration,
}

impl Rate {
    pub fn per_second(self) -> f64 {
        self.amount / self.period.as_secs_f64()
    }

    pub fn per_day(self) -> f64 {
        self.amount * (DAY.as_secs_f64() / self.period.as_secs_f64())
    }
}

impl TryFrom<String> for Rate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let wrong = || format!("`{text}` is not a rate; write it as 20/s, 600/h or 10M/d");
        let (amount, period) = text.split_once('/').ok_or_else(wrong)?;
        let amount = amount.trim().replace('_', "");
        let units = [(['k', 'K'], 1e3), (['m', 'M'], 1e6), (['b', 'B'], 1e9)];
        let scaled = units.iter().find_map(|(suffix, scale)| Some((amount.strip_suffix(*suffix)?, *scale)));
        let (digits, scale) = scaled.unwrap_or((&amount, 1.0));
        let amount = digits.trim().parse::<f64>().map_err(|_| wrong())? * scale;
        let period = parse_duration(period).or_else(|_| parse_duration(&format!("1{period}"))).map_err(|_| wrong())?;
        (amount > 0.0 && amount.is_finite() && !period.is_zero()).then_some(Self { amount, period }).ok_or_else(wrong)
    }
}

/// The value of `requests_per_second`: `"auto"` or a number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RequestRate {
    /// The rate follows the host's answers: see [`crate::politeness`].
    Auto,
    AtMost(f64),
}

impl<'de> Deserialize<'de> for RequestRate {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RequestRateVisitor)
    }
}

struct RequestRateVisitor;

impl Visitor<'_> for RequestRateVisitor {
    type Value = RequestRate;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("\"auto\" or a number above 0 for `requests_per_second`")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<RequestRate, E> {
        if text == "auto" { Ok(RequestRate::Auto) } else { Err(E::invalid_value(de::Unexpected::Str(text), &self)) }
    }

    fn visit_i64<E: de::Error>(self, rate: i64) -> Result<RequestRate, E> {
        self.visit_f64(rate as f64)
    }

    fn visit_f64<E: de::Error>(self, rate: f64) -> Result<RequestRate, E> {
        if (1e-5..=1e9).contains(&rate) {
            Ok(RequestRate::AtMost(rate))
        } else {
            Err(E::custom("`requests_per_second` must be above 0, or \"auto\""))
        }
    }
}

/// A part of a whole, from 0 to 1, written as `30%`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Share(pub f64);

impl TryFrom<String> for Share {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let percent = text.trim().strip_suffix('%').and_then(|number| number.trim().parse::<f64>().ok());
        let share = percent.filter(|percent| (0.0..=100.0).contains(percent)).map(|percent| Self(percent / 100.0));
        share.ok_or_else(|| format!("`{text}` is not a share; write it as \"30%\""))
    }
}

/// A key, password or URL that may hold one. It has no `Display`, and its `Debug` shows nothing.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
    pub fn new(value: impl Into<String>) -> Self {
        Self(value.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[secret]")
    }
}
