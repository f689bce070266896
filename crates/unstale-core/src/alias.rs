//! Says which simpler URLs a URL may be an alias of: another address for the same page.
//!
//! These are only guesses from the URL's form. The caller asks the site before it acts on one.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use url::Url;

/// A parameter's value may be a session token if it is this long and holds a digit. A value with no digit must reach
/// `SHORTEST_TOKEN_OF_LETTERS`.
const SHORTEST_TOKEN: usize = 6;
const SHORTEST_TOKEN_OF_LETTERS: usize = 12;
/// `shortenings` drops only runs of path segments that end within this many segments of the root, or at the path's end.
const MAX_DEPTH: usize = 24;

/// The parameters that a site uses for session ids, each with the least length of such an id.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SessionParameters(BTreeMap<String, usize>);

impl SessionParameters {
    /// Compares the links of two loads of one page. Returns the parameters that kept none of their values.
    pub fn changing_between(first: &[Url], second: &[Url]) -> Self {
        let values = |links: &[Url]| {
            let mut values: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
            for (name, value) in links.iter().flat_map(tokens) {
                values.entry(name.to_owned()).or_default().insert(value.to_owned());
            }
            values
        };
        let second = values(second);
        let changing = values(first).into_iter().filter_map(|(name, before)| {
            let after = second.get(&name).filter(|after| after.is_disjoint(&before))?;
            // Ids that are numbers, or that are escaped, vary a little in length, so somewhat shorter ones count too.
            let shortest = before.iter().chain(after).map(String::len).min()?;
            Some((name, (shortest * 3 / 4).max(SHORTEST_TOKEN)))
        });
        Self(changing.collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Splits the set into one set for each parameter.
    pub fn each(&self) -> Vec<Self> {
        self.0.clone().into_iter().map(|parameter| Self([parameter].into())).collect()
    }

    pub fn extend(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    /// Returns the name of a session id that the URL carries.
    pub fn carried_by<'a>(&self, url: &'a Url) -> Option<&'a str> {
        parameters(url).find(|(name, value)| self.is_id(name, value)).map(|(name, _)| name)
    }

    /// Returns the URL without its session ids.
    pub fn strip(&self, url: Url) -> Url {
        if self.is_empty() { url } else { without(url, |name, value| self.is_id(name, value)) }
    }

    fn is_id(&self, name: &str, value: &str) -> bool {
        self.0.get(name).is_some_and(|shortest| value.len() >= *shortest)
    }
}

/// Returns the parameters of the query and of the path (`;name=value`) whose values look made by a machine.
pub fn tokens(url: &Url) -> impl Iterator<Item = (&str, &str)> {
    parameters(url).filter(|(_, value)| {
        let has_digit = value.contains(|c: char| c.is_ascii_digit());
        // A `${NAME}` placeholder is no session token: it stands for a configured secret, which the page needs.
        let is_placeholder = value.contains("${");
        !is_placeholder && value.len() >= if has_digit { SHORTEST_TOKEN } else { SHORTEST_TOKEN_OF_LETTERS }
    })
}

fn parameters(url: &Url) -> impl Iterator<Item = (&str, &str)> {
    let in_path = url.path().split('/').flat_map(|segment| segment.split(';').skip(1));
    in_path.chain(url.query().unwrap_or_default().split('&')).filter_map(|pair| pair.split_once('='))
}

/// Returns the URL without the parameters, in its query or its path, that `is_dropped` picks by name and value.
pub fn without(url: Url, is_dropped: impl Fn(&str, &str) -> bool) -> Url {
    let mut url = without_path_parameters(url, &is_dropped);
    if let Some(query) = url.query() {
        let kept: Vec<&str> = query.split('&').filter(|pair| is_kept(pair, &is_dropped)).collect();
        let kept = kept.join("&");
        url.set_query((!kept.is_empty()).then_some(&kept));
    }
    url
}

pub(crate) fn without_path_parameters(mut url: Url, is_dropped: impl Fn(&str, &str) -> bool) -> Url {
    if url.path().contains(';') {
        let cleaned = |segment: &str| {
            let kept = segment.split(';').enumerate().filter(|(index, part)| *index == 0 || is_kept(part, &is_dropped));
            kept.map(|(_, part)| part).collect::<Vec<_>>().join(";")
        };
        let segments: Vec<String> = url.path().split('/').map(cleaned).collect();
        url.set_path(&segments.join("/"));
    }
    url
}

fn is_kept(pair: &str, is_dropped: &impl Fn(&str, &str) -> bool) -> bool {
    !pair.split_once('=').is_some_and(|(name, value)| is_dropped(name, value))
}

/// A URL with one run of its path's segments left out.
#[derive(Clone, Debug, PartialEq)]
pub struct Shortening {
    pub url: Url,
    /// The path before the dropped segments, with its closing slash.
    pub before: String,
    pub run: String,
    /// The path after the dropped segments. It is empty or starts with a slash.
    pub after: String,
    /// True if the dropped segments occur twice in a row, as they do in a crawler trap where a folder contains itself.
    pub repeats: bool,
}

/// Returns each URL that is left when one run of segments is dropped, the shortest first.
pub fn shortenings(url: &Url) -> Vec<Shortening> {
    let path = url.path();
    let trimmed = path.trim_end_matches('/');
    // Each segment begins at a slash. A run lies between two of these bounds.
    let mut bounds: Vec<usize> = trimmed.match_indices('/').map(|(slash, _)| slash).take(MAX_DEPTH).collect();
    bounds.push(trimmed.len());
    let mut found = Vec::new();
    for (index, &start) in bounds.iter().enumerate() {
        for &end in &bounds[index + 1..] {
            let (before, run, after) = (&path[..start], &path[start..end], &path[end..]);
            let follows_itself = after.strip_prefix(run).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
            let repeats = before.ends_with(run) || follows_itself;
            // If the end of the path is dropped, the rest may name a folder or a file, so it is tried with and without
            // a slash.
            let endings = if end == trimmed.len() { &["/", ""][..] } else { &[after][..] };
            for ending in endings.iter().filter(|ending| !(before.is_empty() && ending.is_empty())) {
                let mut shorter = url.clone();
                shorter.set_path(&format!("{before}{ending}"));
                let (before, run, after) = (format!("{before}/"), run[1..].to_owned(), after.to_owned());
                found.push(Shortening { url: shorter, before, run, after, repeats });
            }
        }
    }
    found.sort_by_key(|shortening| shortening.url.path().len());
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(path: &str) -> Url {
        Url::parse("https://a.example/").unwrap().join(path).unwrap()
    }

    #[test]
    fn only_a_parameter_that_keeps_none_of_its_values_may_be_a_session_id() {
        let first = [at("/a?id=100001&s=aaaa1111"), at("/b;visit=bbbb2222/c?id=100002&page=2")];
        let second = [at("/a?id=100001&s=cccc3333"), at("/b;visit=dddd4444/c?id=100003&page=3")];
        let found = SessionParameters::changing_between(&first, &second);
        for (link, stripped) in [
            ("/a?s=eeee5555&id=100009", "/a?id=100009"),
            ("/b;visit=ffff6666;v=1/c?page=4", "/b;v=1/c?page=4"),
            ("/search?s=milk", "/search?s=milk"),
        ] {
            assert_eq!(found.strip(at(link)), at(stripped));
        }
    }

    #[test]
    fn a_path_is_shortened_by_each_run_of_its_segments() {
        let paths = |path: &str| -> Vec<String> {
            let mark = |it: Shortening| format!("{}{}", it.url.path(), if it.repeats { " again" } else { "" });
            shortenings(&at(path)).into_iter().map(mark).collect()
        };
        assert!(paths("/").is_empty());
        assert_eq!(paths("/a/b"), ["/", "/b", "/a", "/a/"]);
        assert!(paths("/d/x/y/x/y/p").contains(&"/d/x/y/p again".to_owned()));
        assert!(!paths("/d/x/xy/p").iter().any(|path| path.ends_with("again")));
    }
}
