//! What the scheduler keeps with each page, and how it explains the page's next check.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::rate::Mean;
use crate::Time;
use crate::page::Page;
use crate::time::{DAY, HOUR, roughly};

/// A page that changed at this many checks in a row is churning: it would use up any number of checks, so its estimated
/// rate is raised no further.
const CHURN: u8 = 12;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rhythm {
    /// Estimated changes a second.
    pub(super) rate: f64,
    /// The page's observed changes, divided by the seconds for which it was observed.
    pub(super) history: Mean,
    /// The last successful check that has been learnt from.
    #[serde(with = "millis")]
    pub(super) seen: Option<Time>,
    /// Checks in a row that found a change.
    pub(super) streak: u8,
    /// The date that a sitemap or feed last gave the page.
    #[serde(skip_serializing_if = "Option::is_none", with = "millis")]
    pub(super) listed: Option<Time>,
    /// True if the date in `listed` announces a change that no check has looked for yet.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) announced: bool,
    pub(super) reason: Reason,
}

/// Serialises a time as milliseconds. That is smaller and quicker to read than a date, and `status` reads one for each
/// page.
mod millis {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::Time;

    pub fn serialize<S: Serializer>(time: &Option<Time>, serializer: S) -> Result<S::Ok, S::Error> {
        time.map(|time| time.0).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Time>, D::Error> {
        Ok(Option::deserialize(deserializer)?.map(Time))
    }
}

/// What settled the time of a page's next check.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reason {
    #[default]
    Rate,
    Promise,
    Floor,
    Churning,
    Announced,
    Retry,
    Absent,
}

impl Rhythm {
    pub fn is_churning(&self) -> bool {
        self.streak >= CHURN
    }

    /// The estimated time between changes, once one has been seen.
    pub fn changes_every(&self) -> Option<Duration> {
        Duration::try_from_secs_f64(1.0 / self.rate).ok().filter(|_| self.history.sum() > 0.0)
    }

    /// Why `page` is next checked when it is, as a clause.
    pub fn explain(page: &Page) -> String {
        let Some(next) = page.next_scan else { return "it is read whenever its source is".into() };
        let (rhythm, wait) = (&page.rhythm, roughly(next.since(page.last_tried)));
        let habit = match rhythm.changes_every() {
            Some(every) => format!("it is expected to change about every {}", roughly(every)),
            None => "it has not been seen to change".into(),
        };
        match rhythm.reason {
            Reason::Rate => format!("{habit}, and next to the source's other pages that earns a check after {wait}"),
            Reason::Promise => format!("{habit}, so it is checked only as often as `max_age` requires, after {wait}"),
            Reason::Floor => format!("{habit}, so it is checked as often as `min_interval` allows, after {wait}"),
            Reason::Churning => format!(
                "it changed at each of its last {CHURN} checks, so its interval of {wait} is shortened no further; \
                 if a counter or a clock is the cause, name it in `ignore`"
            ),
            Reason::Announced => "the site's sitemap or feed says that it has changed".into(),
            Reason::Retry if page.failures > 1 => {
                format!("its last {} checks did not confirm it, so the wait has grown to {wait}", page.failures)
            }
            Reason::Retry => format!("its last check did not confirm it, so it is tried again after {wait}"),
            Reason::Absent => {
                format!("it has no text in the index, and is asked about after {wait} in case it comes back")
            }
        }
    }
}

/// A page's interval between checks, rounded to the nearest named period.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Timescale {
    Hourly,
    Daily,
    Weekly,
    Monthly,
}

impl Timescale {
    pub const ALL: [Self; 4] = [Self::Hourly, Self::Daily, Self::Weekly, Self::Monthly];

    /// Returns the timescale that is nearest to `interval` by ratio, so 5 hours is already daily.
    pub fn nearest(interval: Duration) -> Self {
        let off = |scale: &Self| (interval.max(HOUR).as_secs_f64() / scale.interval().as_secs_f64()).ln().abs();
        Self::ALL.into_iter().min_by(|a, b| off(a).total_cmp(&off(b))).unwrap_or(Self::Monthly)
    }

    pub fn interval(self) -> Duration {
        match self {
            Self::Hourly => HOUR,
            Self::Daily => DAY,
            Self::Weekly => DAY * 7,
            Self::Monthly => DAY * 30,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Hourly => "hourly",
            Self::Daily => "daily",
            Self::Weekly => "weekly",
            Self::Monthly => "monthly",
        }
    }
}
