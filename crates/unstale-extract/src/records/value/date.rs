//! Dates as people and spreadsheets write them. `03/04/2026` has two readings, and this module picks neither.

use jiff::civil::{self, Date};
use jiff::tz::{Offset, TimeZone};
use serde_json::Value;
use unstale_core::Time;

use super::text;
use crate::price::amount::locale_parts;
use crate::records::quoted;

pub const WHICH_ORDER: &str =
    "as day and month could be either way round; set `locale`, such as \"en-US\" or \"en-GB\"";

/// Each month's name in English, German, French, Spanish, Italian, Portuguese and Dutch. A prefix of three or more
/// letters matches too.
const MONTHS: [&str; 12] = [
    "january januar janvier enero gennaio janeiro januari",
    "february februar février febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
];
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";
const FILLERS: [&str; 9] = ["t", "at", "de", "of", "um", "st", "nd", "rd", "th"];
/// Hours from UTC. `CST`, `IST` and `BST` each name several zones, and so are not here.
const ZONES: [(&str, i32); 14] = [
    ("z", 0),
    ("utc", 0),
    ("gmt", 0),
    ("uhr", 0),
    ("cet", 1),
    ("cest", 2),
    ("jst", 9),
    ("est", -5),
    ("edt", -4),
    ("cdt", -5),
    ("mst", -7),
    ("mdt", -6),
    ("pst", -8),
    ("pdt", -7),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    DayFirst,
    MonthFirst,
}

impl Order {
    pub fn of_locale(locale: &str) -> Option<Self> {
        let (language, region) = locale_parts(locale);
        match (language.as_str(), region.as_str()) {
            (_, "US" | "PH") => Some(Self::MonthFirst),
            ("en", "" | "CA") | ("zh" | "ja" | "ko" | "", _) => None,
            _ => Some(Self::DayFirst),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reading {
    Day(Date),
    Instant(Time),
    /// Day and month could be either way round. This holds the earlier of the two dates.
    Ambiguous(Time),
}

pub fn is_column(name: &str) -> bool {
    name.ends_with("_at") || name.split('_').any(|word| matches!(word, "date" | "datum" | "published" | "deadline"))
}

/// Parses when a record was captured, with a warning if that is unclear. An ambiguous date is read as the earlier one,
/// so that it never displaces a newer record.
pub fn of_capture(value: &Value, order: Option<Order>) -> (Option<Time>, Option<String>) {
    let line = text::of(value.get("$date").unwrap_or(value));
    match of_date_column(&line, order) {
        Some(Reading::Day(day)) => (instant(day, civil::Time::midnight(), 0), None),
        Some(Reading::Instant(time)) => (Some(time), None),
        Some(Reading::Ambiguous(time)) => {
            (Some(time), Some(format!("{} was read as {time}, the earlier date, {WHICH_ORDER}", quoted(&line))))
        }
        None => (None, Some(format!("{} is not a time, and was left out; write 2026-08-01T06:00:00Z", quoted(&line)))),
    }
}

/// Also reads `20260801`, a spreadsheet's day number, and a count of seconds or their parts since 1970.
pub fn of_date_column(line: &str, order: Option<Order>) -> Option<Reading> {
    /// A spreadsheet's number for 1970-01-01.
    const EPOCH_DAY: f64 = 25_569.0;
    let Ok(number) = line.replacen(',', ".", 1).parse::<f64>() else { return parse(line, order, true) };
    let millis = match number {
        25_569.0..80_000.0 => ((number - EPOCH_DAY) * 86_400.0).round() * 1e3,
        19_000_101.0..22_000_101.0 => return line.parse().ok().map(Reading::Day),
        1e8..1e10 => number * 1e3,
        1e11..1e13 => number,
        1e14..1e16 => number / 1e3,
        1e17..1e19 => number / 1e6,
        _ => return None,
    };
    let time = Time(millis.round() as i64);
    let is_day = number < 1e5 && number.fract() == 0.0;
    Some(if is_day { Reading::Day(TimeZone::UTC.to_datetime(time.timestamp()).date()) } else { Reading::Instant(time) })
}

/// The order that a date such as `25/08/2026` shows by itself.
pub fn order_shown(text: &str) -> Option<Order> {
    let parts = Parts::of(Some(text).filter(|text| text.len() < 40 && text.contains(['/', '-']))?)?;
    match (parts.month, parts.numbers.as_slice()) {
        (None, [(13..=31, _), (1..=12, _), (_, 2 | 4)]) => Some(Order::DayFirst),
        (None, [(1..=12, _), (13..=31, _), (_, 2 | 4)]) => Some(Order::MonthFirst),
        _ => None,
    }
}

/// A year of two digits counts only where a date is `expected`: elsewhere `10.1.12` is a version.
pub fn parse(text: &str, order: Option<Order>, expected: bool) -> Option<Reading> {
    if let Ok(time) = text.parse::<jiff::Timestamp>() {
        return Some(Reading::Instant(time.into()));
    }
    let Parts { numbers, month, clock, offset, dotted } = Parts::of(text)?;
    let year = |(year, digits): (i16, usize)| match digits {
        4 if (1000..3000).contains(&year) => Some(year),
        2 if expected => Some(year + if year < 70 { 2000 } else { 1900 }),
        _ => None,
    };
    let day = |year: i16, month: i16, day: i16| Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok();
    let at = |day: Date| instant(day, clock.unwrap_or_default(), offset);
    let date = match (month, numbers.as_slice()) {
        (Some(month), [y @ (_, 4), (d, _)] | [(d, _), y]) => day(year(*y)?, month, *d)?,
        (None, [y @ (_, 4), (m, _), (d, _)]) => day(year(*y)?, *m, *d)?,
        (None, [(a, _), (b, _), y]) => match (day(year(*y)?, *b, *a), day(year(*y)?, *a, *b)) {
            (Some(day_first), Some(month_first)) => match order {
                _ if a == b || dotted => day_first,
                Some(Order::DayFirst) => day_first,
                Some(Order::MonthFirst) => month_first,
                None => return at(day_first.min(month_first)).map(Reading::Ambiguous),
            },
            (day_first, month_first) => day_first.or(month_first)?,
        },
        _ => return None,
    };
    if clock.is_some() { at(date).map(Reading::Instant) } else { Some(Reading::Day(date)) }
}

fn instant(day: Date, clock: civil::Time, offset: i32) -> Option<Time> {
    Offset::from_seconds(offset).ok()?.to_timestamp(day.to_datetime(clock)).ok().map(Time::from)
}

struct Parts {
    /// The numbers of the date, each with its count of digits.
    numbers: Vec<(i16, usize)>,
    month: Option<i16>,
    clock: Option<civil::Time>,
    /// Seconds east of UTC.
    offset: i32,
    /// True if dots separate the numbers, which is done only where the day comes first.
    dotted: bool,
}

impl Parts {
    fn of(text: &str) -> Option<Self> {
        let text = text::folded(text);
        let start = text.find(':').map(|colon| text[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len());
        let (date, time) = text.split_at(start.unwrap_or(text.len()));
        let (clock, offset) = if time.is_empty() { (None, 0) } else { clock(time).map(|(c, o)| (Some(c), o))? };
        let (mut numbers, mut month) = (Vec::new(), None);
        let mut rest = date;
        while let Some(first) = rest.chars().next() {
            let same = |c: char| if first.is_ascii_digit() { c.is_ascii_digit() } else { is_letter(c) };
            let length = rest.find(|c| !same(c)).unwrap_or(rest.len());
            let (token, tail) = rest.split_at(length.max(first.len_utf8()));
            let starts = |names: &str| token.chars().count() >= 3 && names.split(' ').any(|n| n.starts_with(token));
            if first.is_ascii_digit() {
                numbers.push((token.parse().ok()?, token.len()));
            } else if let Some(index) = MONTHS.iter().position(|names| starts(names)) {
                month = Some(index as i16 + 1);
            } else if !(" ./-,年月日".contains(first) || FILLERS.contains(&token) || starts(WEEKDAYS)) {
                return None;
            }
            rest = tail;
        }
        // Three numbers with no month name and no date separator are a size or a list, not a date.
        let is_parted = month.is_some() || date.contains(['.', '/', '-', '年']);
        is_parted.then(|| Self { numbers, month, clock, offset, dotted: date.contains('.') })
    }
}

fn is_letter(c: char) -> bool {
    c.is_alphabetic() && c < '\u{250}'
}

/// `6:05`, `06:05:09.25 pm`, `06:05 +0530`, `06:05 cet`.
fn clock(text: &str) -> Option<(civil::Time, i32)> {
    let (digits, rest) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && !":.".contains(c)).unwrap_or(text.len()));
    let pad = if digits.find(':') == Some(1) { "0" } else { "" };
    let mut time: civil::Time = format!("{pad}{digits}").parse().ok()?;
    let mut rest = rest.trim_start();
    for (half, hours) in [("am", 0), ("pm", 12)] {
        if let Some(tail) = rest.strip_prefix(half) {
            (time, rest) = (time.with().hour(time.hour() % 12 + hours).build().ok()?, tail.trim_start());
        }
    }
    let (zone, shift) = rest.split_at(rest.find(['+', '-']).unwrap_or(rest.len()));
    let zone = zone.trim();
    let hours = if zone.is_empty() { 0 } else { ZONES.iter().find(|(name, _)| *name == zone)?.1 };
    let Some(digits) = shift.split(' ').next().and_then(|shift| shift.get(1..)) else {
        return Some((time, hours * 3600));
    };
    let digits = digits.replace(':', "");
    let number = i32::from(digits.parse::<u16>().ok()?);
    let minutes = if digits.len() > 2 { number / 100 * 60 + number % 100 } else { number * 60 };
    Some((time, if shift.starts_with('-') { -60 } else { 60 } * minutes))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, order: Option<Order>) -> String {
        match of_date_column(text, order) {
            Some(Reading::Day(day)) => day.to_string(),
            Some(Reading::Instant(time)) => time.to_string(),
            Some(Reading::Ambiguous(_)) => "ambiguous".into(),
            None => "none".into(),
        }
    }

    #[test]
    fn dates_read_as_people_write_them() {
        let days = "2026-08-25|2026/8/25|25.08.2026|25/08/26|8/25/2026|25 Aug 2026|August 25th, 2026|25-Aug-26|\
                    25 de agosto de 2026|2026年8月25日|20260825|46259";
        days.split('|').for_each(|text| assert_eq!(read(text, None), "2026-08-25", "{text}"));
        let times = "2026-08-25T18:00:00Z|2026-08-25 18:00|2026-08-25 23:30:00 +0530|8/25/2026 6:00 PM|46259.75|\
                     Tue, 25 Aug 2026 14:00:00 EDT|2026-08-25 18:00:00.000 UTC|1787680800|1787680800000";
        times.split('|').for_each(|text| assert_eq!(read(text, None), "2026-08-25T18:00:00Z", "{text}"));
        for text in ["31/02/2026", "2026-13-01", "soon", "12", "10 20 2026", "06:00", "2026-08-25 25:00", "NaN"] {
            assert_eq!(read(text, None), "none", "{text}");
        }
    }

    #[test]
    fn only_a_locale_or_points_settle_day_and_month() {
        assert_eq!(read("03/04/2026", Order::of_locale("en")), "ambiguous");
        assert_eq!(read("03/04/2026", Order::of_locale("en-US")), "2026-03-04");
        assert_eq!(read("03/04/2026", Order::of_locale("de")), "2026-04-03");
        assert_eq!(read("03.04.2026", None), "2026-04-03");
    }
}
