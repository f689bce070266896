//! Dates as sitemaps and feeds write them. One that could mean two days, such as `01/02/2026`, is not read.

use jiff::civil::DateTime;
use jiff::tz::Offset;
use unstale_core::Time;

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
/// Hours east of UTC. Any other name is read as UTC, as RFC 2822 says.
const ZONES: [(&str, i32); 12] = [
    ("est", -5),
    ("edt", -4),
    ("cst", -6),
    ("cdt", -5),
    ("mst", -7),
    ("mdt", -6),
    ("pst", -8),
    ("pdt", -7),
    ("cet", 1),
    ("cest", 2),
    ("msk", 3),
    ("jst", 9),
];
const LONGEST: usize = 80;

pub fn parse(text: &str) -> Option<Time> {
    let text = Some(text.trim()).filter(|text| text.len() <= LONGEST)?;
    let time = text.parse().ok().or_else(|| loosely(&text.to_lowercase()));
    // Generators write the Unix epoch or earlier for an unknown date, so such a date is ignored.
    time.filter(|time: &Time| time.0 > 0)
}

/// RFC 2822 and its misspellings: the parts are told by their shape, in any order.
fn loosely(text: &str) -> Option<Time> {
    // A weekday in another language can look like a month: "mar, 4 ago".
    let text = text.split_once(',').filter(|(day, _)| day.chars().all(char::is_alphabetic)).map_or(text, |it| it.1);
    let (mut year, mut month, mut day) = (None::<i16>, None::<i8>, None::<i8>);
    let (mut clock, mut east) = (None::<[i8; 3]>, 0);
    for word in text.replace('+', " +").split([' ', ',', '\t', '\n']).filter(|word| !word.is_empty()) {
        let digits = word.trim_end_matches(|c: char| c.is_ascii_alphabetic() || c == '.');
        if let Some(zone) = word.trim_start_matches("gmt").trim_start_matches("utc").strip_prefix(['+', '-']) {
            let number = i32::from(zone.replace(':', "").parse::<u16>().ok()?);
            let minutes = if zone.len() <= 2 { number * 60 } else { number / 100 * 60 + number % 100 };
            east = if word.contains('-') { -60 * minutes } else { 60 * minutes };
        } else if word.contains(':') {
            let parts: Vec<i8> =
                digits.split('.').next()?.split(':').map(|it| it.parse().ok()).collect::<Option<_>>()?;
            clock = Some([*parts.first()?, *parts.get(1)?, parts.get(2).copied().unwrap_or(0)]);
        } else if let Some((first, rest)) = word.split_once(['-', '/', '.']).filter(|(first, _)| first.len() == 4)
            && let Ok(first) = first.parse()
        {
            let (second, third) = rest.split_once(['-', '/', '.']).unwrap_or((rest, "1"));
            (year, month, day) = (Some(first), Some(second.parse().ok()?), Some(third.parse().ok()?));
        } else if let Ok(number) = digits.parse::<i16>() {
            match (digits.len(), day) {
                (4, _) => year = Some(number),
                (1 | 2, None) => day = Some(number as i8),
                (2, Some(_)) => year = year.or(Some(number + if number < 70 { 2000 } else { 1900 })),
                _ => return None,
            }
        } else if let Some(index) = MONTHS.iter().position(|month| word.starts_with(month)) {
            month = Some(index as i8 + 1);
        } else if let Some((_, hours)) = ZONES.iter().find(|(name, _)| *name == word) {
            east = hours * 3600;
        }
        if let Some([hour @ 1..=12, ..]) = &mut clock
            && (word.ends_with("am") || word.ends_with("pm"))
        {
            *hour = *hour % 12 + if word.ends_with("pm") { 12 } else { 0 };
        }
    }
    let [hour, minute, second] = clock.unwrap_or_default();
    let civil = DateTime::new(year?, month?, day?, hour, minute, second.min(59), 0).ok()?;
    Offset::from_seconds(east).ok()?.to_timestamp(civil).ok().map(Time::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_are_read_as_generators_write_them_and_never_guessed() {
        for text in [
            "2026-08-01T16:30+02:00",
            "2026-08-01 14:30:00 UTC",
            "2026/8/1 16:30:00 +0200",
            "Sat, 01 Aug 2026 14:30:00 GMT",
            "Monday, 1 August 26 10:30 EDT",
            "August 1st, 2026 2:30 PM",
            "Sat Aug 01 2026 09:30:00 GMT-0500",
        ] {
            assert_eq!(parse(text), "2026-08-01T14:30:00Z".parse().ok(), "{text}");
        }
        for text in ["", "01/02/2026", "soon", "0001-01-01T00:00:00Z", "31 Feb 2026", "mar, 04 ago 2026 10:00:00"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
