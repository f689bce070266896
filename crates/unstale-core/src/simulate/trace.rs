//! Reads a history of changes: JSON Lines, one page a line, with times in hours since the start.

use serde::Deserialize;

use crate::Time;

const MILLISECONDS_AN_HOUR: f64 = 3_600_000.0;
/// A trace is two years long, unless it holds later times or the caller gives a length.
const USUAL_HOURS: f64 = 17_520.0;
/// A century. A larger number is most likely a Unix time.
const MOST_HOURS: f64 = 876_000.0;

#[derive(Clone, Debug)]
pub struct Trace {
    pub(super) pages: Vec<Life>,
    pub(super) end: Time,
}

/// One page, from its creation to its deletion or the end of the trace.
#[derive(Clone, Debug)]
pub(super) struct Life {
    pub path: String,
    pub created: Time,
    pub ended: Time,
    pub changes: Vec<Time>,
}

/// One line of a trace.
#[derive(Clone, Debug, Deserialize)]
pub struct History {
    pub path: String,
    #[serde(default)]
    pub created: f64,
    pub deleted: Option<f64>,
    pub change_times: Vec<f64>,
}

impl History {
    fn hours(&self) -> impl Iterator<Item = f64> {
        self.change_times.iter().copied().chain([self.created]).chain(self.deleted)
    }

    fn check(self) -> Result<Self, String> {
        if let Some(hour) = self.hours().find(|hour| !(0.0..=MOST_HOURS).contains(hour)) {
            return Err(format!("{hour} is out of range; times are hours since the start of the trace"));
        }
        let life = self.created..=self.deleted.unwrap_or(MOST_HOURS);
        if !self.hours().all(|hour| life.contains(&hour)) {
            return Err("its times must lie between `created` and `deleted`".into());
        }
        Ok(self)
    }
}

impl Trace {
    /// `hours` is the length of the trace; what happens later is left out.
    pub fn parse(text: &str, hours: Option<f64>) -> Result<Self, String> {
        let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']).filter(|line| !line.trim().is_empty());
        let histories = lines.enumerate().map(|(index, line)| {
            let history = serde_json::from_str(line).map_err(|error| {
                let cause = error.to_string();
                let cause = crate::printable(cause.split(" at line ").next().unwrap_or_default());
                format!(r#"{cause}; write one page a line, as {{"path": "a.md", "change_times": [812.25]}}"#)
            });
            history.and_then(History::check).map_err(|problem| format!("page {}: {problem}", index + 1))
        });
        Self::new(histories.collect::<Result<_, _>>()?, hours)
    }

    pub fn new(histories: Vec<History>, hours: Option<f64>) -> Result<Self, String> {
        let hours = hours.unwrap_or_else(|| histories.iter().flat_map(History::hours).fold(USUAL_HOURS, f64::max));
        if !(hours > 0.0 && hours <= MOST_HOURS) {
            return Err(format!("a trace cannot be {hours} hours long; give between 0 and {MOST_HOURS}"));
        }
        let time = |hour: f64| Time((hour * MILLISECONDS_AN_HOUR).round() as i64);
        let end = time(hours);
        let lives = histories.into_iter().map(|history| {
            let (created, ended) = (time(history.created), history.deleted.map_or(end, time).min(end));
            let mut changes: Vec<_> = history.change_times.into_iter().map(time).filter(|at| *at < ended).collect();
            changes.sort_unstable();
            Life { path: history.path, created, ended, changes }
        });
        let pages: Vec<_> = lives.filter(|life| life.created < life.ended).collect();
        if pages.is_empty() {
            return Err("it has no pages".into());
        }
        Ok(Self { pages, end })
    }
}
