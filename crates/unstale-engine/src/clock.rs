//! The one place that reads the time of day.

use std::time::{SystemTime, UNIX_EPOCH};

use unstale_core::Time;

pub fn now() -> Time {
    Time(0) + SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}
