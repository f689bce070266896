//! Instants and durations, as they are stored, read and shown.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::{Timestamp, civil, tz::TimeZone};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);
pub const DAY: Duration = Duration::from_secs(86_400);

/// The clocks of workers that share a store may differ by this much before their times are distrusted.
pub const CLOCK_SKEW: Duration = MINUTE;

/// Durations are capped at this. It is longer than any real setting, and short enough that no sum of times overflows.
const LONGEST: Duration = Duration::from_secs(86_400 * 365 * 1000);

/// Milliseconds since the Unix epoch. Shown as RFC 3339 in UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub i64);

impl Time {
    /// The time since `earlier`; zero if that is later.
    pub fn since(self, earlier: Time) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0).max(0) as u64)
    }

    /// Whether a time that unstale recorded lies so far after `now` that one of the two clocks was wrong.
    pub fn is_ahead_of(self, now: Time) -> bool {
        self > now + CLOCK_SKEW
    }

    /// Whole days since the epoch, in UTC.
    pub fn day(self) -> i64 {
        self.0.div_euclid(DAY.as_millis() as i64)
    }

    /// Reads a time as a person types it: RFC 3339, a date, `now`, `today`, `yesterday`, or `3d` for that long ago.
    pub fn parse_relative(text: &str, now: Time) -> Result<Time, String> {
        let midnight = Time(now.day() * DAY.as_millis() as i64);
        let lower = text.trim().to_lowercase();
        match lower.as_str() {
            "now" => Ok(now),
            "today" => Ok(midnight),
            "yesterday" => Ok(midnight - DAY),
            _ => {
                text.parse().or_else(|e| parse_duration(lower.trim_end_matches("ago")).map(|d| now - d).map_err(|_| e))
            }
        }
    }

    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_millisecond(self.0).unwrap_or(if self.0 < 0 { Timestamp::MIN } else { Timestamp::MAX })
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        Self(timestamp.as_millisecond())
    }
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        match time.duration_since(UNIX_EPOCH) {
            Ok(after) => Time(0) + after,
            Err(before) => Time(0) - before.duration(),
        }
    }
}

impl From<Time> for SystemTime {
    fn from(time: Time) -> Self {
        if time >= Time(0) { UNIX_EPOCH + time.since(Time(0)) } else { UNIX_EPOCH - Time(0).since(time) }
    }
}

impl Add<Duration> for Time {
    type Output = Time;

    fn add(self, duration: Duration) -> Time {
        Time(self.0.saturating_add(duration.min(LONGEST).as_millis() as i64))
    }
}

impl Sub<Duration> for Time {
    type Output = Time;

    fn sub(self, duration: Duration) -> Time {
        Time(self.0.saturating_sub(duration.min(LONGEST).as_millis() as i64))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 % 1000 == 0 { write!(f, "{}", self.timestamp()) } else { write!(f, "{:.3}", self.timestamp()) }
    }
}

impl FromStr for Time {
    type Err = String;

    /// RFC 3339. A time with no zone is UTC, and a date is its midnight.
    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        text.parse::<Timestamp>()
            .or_else(|_| text.parse::<civil::DateTime>().and_then(|civil| TimeZone::UTC.to_timestamp(civil)))
            .map(Time::from)
            .map_err(|_| format!("`{text}` is not a time; write it as 2026-08-01 or 2026-08-01T06:00:00Z"))
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

/// Reads `90s`, `15m`, `6h`, `7d`, `2w`, `1h30m`, `3 days`, `hourly`, `daily`, `weekly` and `monthly`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let wrong = || format!("`{text}` is not a duration; write it as 90s, 15m, 6h, 7d, or daily");
    let lower = text.trim().to_lowercase();
    let mut rest = match lower.as_str() {
        "hourly" => "1h",
        "daily" => "1d",
        "weekly" => "7d",
        "monthly" => "30d",
        "" => return Err(wrong()),
        other => other,
    };
    let mut seconds = 0.0;
    while !rest.is_empty() {
        let (number, tail) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.').ok_or_else(wrong)?);
        let tail = tail.trim_start();
        let (unit, tail) = tail.split_at(tail.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(tail.len()));
        let scale = match unit {
            "ms" => 0.001,
            "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
            "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
            "h" | "hr" | "hrs" | "hour" | "hours" => 3600.0,
            "d" | "day" | "days" => 86_400.0,
            "w" | "week" | "weeks" => 7.0 * 86_400.0,
            "month" | "months" => 30.0 * 86_400.0,
            "y" | "year" | "years" => 365.0 * 86_400.0,
            _ => return Err(wrong()),
        };
        seconds += number.parse::<f64>().map_err(|_| wrong())? * scale;
        rest = tail.trim_start();
    }
    Ok(Duration::try_from_secs_f64(seconds).map_err(|_| wrong())?.min(LONGEST))
}

/// A duration for a person, in its largest fitting unit: `45 s`, `3 min`, `7 days`.
pub fn roughly(duration: Duration) -> String {
    match duration.as_secs() {
        s @ 0..120 => format!("{s} s"),
        s @ 120..7200 => format!("{} min", (s + 30) / 60),
        s @ 7200..172_800 => format!("{} h", (s + 1800) / 3600),
        s => format!("{} days", (s + 43_200) / 86_400),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_as_people_write_them() {
        for (text, seconds) in [("90s", 90), ("1h30m", 5400), ("3 Days", 259_200), ("daily", 86_400), ("1.5h", 5400)] {
            assert_eq!(parse_duration(text), Ok(Duration::from_secs(seconds)), "{text}");
        }
        for text in ["", "7", "d", "-1d", "1..2h", "5 parsecs"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_time_with_no_zone_is_utc() {
        let now: Time = "2026-08-02T06:00:00Z".parse().unwrap();
        for (text, shown) in [
            ("2026-08-01", "2026-08-01T00:00:00Z"),
            ("2026-08-01 06:30", "2026-08-01T06:30:00Z"),
            ("2026-08-01T08:00:00.25+02:00", "2026-08-01T06:00:00.250Z"),
            ("yesterday", "2026-08-01T00:00:00Z"),
            ("2h ago", "2026-08-02T04:00:00Z"),
        ] {
            assert_eq!(Time::parse_relative(text, now).unwrap().to_string(), shown);
        }
    }
}
