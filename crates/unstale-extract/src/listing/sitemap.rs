//! Sitemaps and their indexes, as XML or as one URL a line.

use std::time::Duration;

use unstale_core::time::{DAY, HOUR, MINUTE};
use url::Url;

use super::{Entry, Found, Kind, date, resolve, xml};

pub fn read_xml(text: &str, url: &Url, found: &mut Found) -> Result<(), String> {
    xml::walk(text, &["url", "sitemap"], url, found, |item, found| {
        let value = |name| item.own(name).next().map(|field| field.text.trim());
        let Some(url) = value("loc").and_then(|loc| resolve(&item.base, loc)) else {
            let before = found.entries.len();
            found.damaged(|| format!("entry {} has no web address in <loc>", before + 1));
            return Ok(());
        };
        let (updated, changes_every) = (value("lastmod").and_then(date::parse), value("changefreq").and_then(period));
        found.push(Entry { updated, changes_every, ..Entry::new(url) })
    })
}

fn period(word: &str) -> Option<Duration> {
    Some(match word.to_ascii_lowercase().as_str() {
        "always" => MINUTE,
        "hourly" => HOUR,
        "daily" => DAY,
        "weekly" => 7 * DAY,
        "monthly" => 30 * DAY,
        "yearly" | "never" => 365 * DAY,
        _ => return None,
    })
}

pub fn opens_with_url(head: &str) -> bool {
    lines(head).next().is_some_and(|(_, line)| line_url(line).is_some())
}

/// Reads one URL from each line. Returns `None` unless most lines are URLs, as a text that merely starts with one is a
/// page.
pub fn read_lines(text: &str, found: &mut Found) -> Result<Option<Kind>, String> {
    let mut others = 0;
    for (number, line) in lines(text) {
        if let Some(url) = line_url(line) {
            found.push(Entry::new(url))?;
        } else {
            others += 1;
            found.damaged(|| format!("line {number} is not a URL"));
        }
    }
    Ok((found.entries.len() > others).then_some(Kind::Sitemap))
}

/// The lines that are neither blank nor comments, with their numbers.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let all = text.lines().flat_map(|line| line.split('\r'));
    let trimmed = all.map(|line| line.trim_matches(|c: char| c.is_whitespace() || c.is_control() || c == '\u{feff}'));
    (1..).zip(trimmed).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}

fn line_url(line: &str) -> Option<Url> {
    let web = line.get(..4)?.eq_ignore_ascii_case("http") && !line.contains(char::is_whitespace);
    web.then(|| Url::parse(line).ok())?.filter(|url| matches!(url.scheme(), "http" | "https"))
}
