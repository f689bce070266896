//! The date in the name of a delivery: `feed-2026-08-01.csv`, `dt=20260801/part-0.parquet`, `01.08.2026 0600.json`.

use std::sync::LazyLock;

use regex::Regex;
use unstale_core::Time;
use unstale_core::time::DAY;

static DATED: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let year_first = r"(?<y>(?:19|20)[0-9]{2})(?:/month=|[-_./])?(?<m>[01][0-9])(?:/day=|[-_./])?(?<d>[0-3][0-9])";
    let day_first = r"(?<D>[0-3][0-9])\.(?<M>[01][0-9])\.(?<Y>20[0-9]{2})";
    let clock = r"[-_ T]?(?<h>[0-2][0-9])[-_:.]?(?<i>[0-5][0-9])(?:[-_:.]?(?<s>[0-5][0-9]))?";
    Regex::new(&format!("(?:^|[^0-9])(?:{year_first}|{day_first})(?:{clock})?(?:$|[^0-9])")).ok()
});

/// Returns the last moment that the name can mean. For a bare date, that is the end of the day.
pub fn in_name(name: &str) -> Option<Time> {
    let times = DATED.as_ref()?.captures_iter(name).filter_map(|found| {
        let part = |names: [&str; 2]| names.into_iter().find_map(|name| found.name(name)).map(|part| part.as_str());
        let day = format!("{}-{}-{}", part(["y", "Y"])?, part(["m", "M"])?, part(["d", "D"])?);
        match (found.name("h"), found.name("i")) {
            (Some(hour), Some(minute)) => {
                let second = found.name("s").map_or("00", |second| second.as_str());
                format!("{day}T{}:{}:{second}", hour.as_str(), minute.as_str()).parse().ok()
            }
            _ => day.parse().ok().map(|midnight: Time| Time((midnight + DAY).0 - 1000)),
        }
    });
    times.last()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_tells_its_date_in_the_usual_ways() {
        for (name, time) in [
            ("feed-2026-08-01.csv", Some("2026-08-01T23:59:59Z")),
            ("dt=20260801/part-0001.parquet", Some("2026-08-01T23:59:59Z")),
            ("year=2026/month=08/day=01/a.json", Some("2026-08-01T23:59:59Z")),
            ("Preise 01.08.2026.csv", Some("2026-08-01T23:59:59Z")),
            ("feed_20260801T063000Z.jsonl.gz", Some("2026-08-01T06:30:00Z")),
            ("2026-08-01_06-30.jsonl", Some("2026-08-01T06:30:00Z")),
            ("order-120260801.csv", None),
            ("2026-13-01.csv", None),
        ] {
            assert_eq!(in_name(name).map(|time| time.to_string()).as_deref(), time, "{name}");
        }
    }
}
