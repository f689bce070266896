//! What a page asks of robots, in `<meta name="robots">` or in the `X-Robots-Tag` header. Both are read alike.

use unstale_core::Time;

use crate::listing::date;

/// These directives take a value after a colon, and so look like a robot's name.
const VALUED: [&str; 4] = ["unavailable_after", "max-snippet", "max-image-preview", "max-video-preview"];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Directives {
    pub noindex: bool,
    pub nofollow: bool,
    /// The page is not to be indexed after this time.
    pub unavailable_after: Option<Time>,
}

impl Directives {
    /// Reads the directives that are meant for every robot or for us. Where they differ, the stricter holds.
    pub fn parse<'a>(values: impl IntoIterator<Item = &'a str>) -> Self {
        values.into_iter().map(Self::parse_one).fold(Self::default(), Self::and)
    }

    /// Combines two sets of directives, keeping the stricter of each.
    pub fn and(self, other: Self) -> Self {
        Self {
            noindex: self.noindex || other.noindex,
            nofollow: self.nofollow || other.nofollow,
            unavailable_after: self.unavailable_after.into_iter().chain(other.unavailable_after).min(),
        }
    }

    /// A robot's name applies to all the directives after it, as in `otherbot: nofollow, noindex`.
    fn parse_one(value: &str) -> Self {
        let parts: Vec<&str> = value.split([',', ';']).map(str::trim).collect();
        let mut found = Self::default();
        let mut is_for_us = true;
        for (index, mut part) in parts.iter().copied().enumerate() {
            if let Some((robot, rest)) = named(part).filter(|(name, _)| is_robot(name)) {
                is_for_us = matches!(robot.as_str(), "unstale" | "*" | "robots");
                part = rest;
            }
            match named(part) {
                _ if !is_for_us => {}
                Some((name, time)) if name == "unavailable_after" => {
                    // A date may hold a comma of its own, as in `Sat, 01 Aug 2026`.
                    let with_next = || read_date(&format!("{time}, {}", parts.get(index + 1)?));
                    found = found.and(Self { unavailable_after: read_date(time).or_else(with_next), ..found });
                }
                // The `none` of `max-image-preview: none` is a value, not a directive.
                Some(_) => {}
                None => {
                    for word in part.to_ascii_lowercase().split_ascii_whitespace() {
                        found.noindex |= matches!(word, "noindex" | "none");
                        found.nofollow |= matches!(word, "nofollow" | "none");
                    }
                }
            }
        }
        found
    }
}

/// Splits `name: rest`, and gives the name in lower case.
fn named(part: &str) -> Option<(String, &str)> {
    part.split_once(':').map(|(name, rest)| (name.trim().to_ascii_lowercase(), rest.trim()))
}

/// Whether the text before a colon is a robot's name. A date also has a colon, in its time, but has a space before it.
fn is_robot(name: &str) -> bool {
    !VALUED.contains(&name) && !name.contains(' ')
}

/// Also reads the dashed form of RFC 850, `01-Aug-26 06:00:00 GMT`.
fn read_date(text: &str) -> Option<Time> {
    let is_dashed = text.split('-').nth(1).is_some_and(|month| month.chars().all(|c| c.is_ascii_alphabetic()));
    if is_dashed { date::parse(&text.replacen('-', " ", 2)) } else { date::parse(text) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_directive_counts_only_when_it_is_meant_for_us() {
        for (value, noindex, nofollow) in [
            ("noindex", true, false),
            ("NoFollow, NOINDEX", true, true),
            ("none", true, true),
            ("noindex, follow", true, false),
            ("unstale: nofollow", false, true),
            ("max-snippet: 20, noindex", true, false),
            ("unavailable_after: Sat, 01 Aug 2026 06:00:00 GMT, nofollow", false, true),
            ("all", false, false),
            ("otherbot: nofollow, noindex", false, false),
            ("otherbot: noindex, unstale: nofollow", false, true),
            ("max-image-preview: none", false, false),
        ] {
            let found = Directives::parse([value]);
            assert_eq!((found.noindex, found.nofollow), (noindex, nofollow), "{value}");
        }
    }

    #[test]
    fn unavailable_after_is_read_in_each_form_of_date_and_never_guessed() {
        let read = |text: &str| Directives::parse([text]).unavailable_after;
        for date in [
            "2026-08-01T06:00:00Z",
            "1 Aug 2026 06:00:00 GMT, noarchive",
            "Sat, 01 Aug 2026 06:00:00 GMT",
            "Saturday, 01-Aug-26 06:00:00 GMT",
        ] {
            assert_eq!(read(&format!("unavailable_after: {date}")), "2026-08-01T06:00:00Z".parse().ok(), "{date}");
        }
        assert_eq!(read("unavailable_after: soon"), None);
        assert_eq!(read("otherbot: unavailable_after: 2026-08-01"), None);
    }
}
