//! Splits hosts into shards, so that syncs of different shards never send requests to the same host.

use std::str::FromStr;

use unstale_core::config::Source;
use url::Url;
use xxhash_rust::xxh3::xxh3_64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: u64,
    count: u64,
}

impl FromStr for Shard {
    type Err = String;

    /// Parses `I/N`. Shard N is the same as shard 0, so shards may be numbered from 0 or from 1.
    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('/').map(|(index, count)| (index.trim().parse::<u64>(), count.trim().parse::<u64>())) {
            Some((Ok(index), Ok(count))) if count > 0 && index <= count => Ok(Self { index: index % count, count }),
            _ => Err("write it as I/N, such as 0/4, with I at most N".into()),
        }
    }
}

impl std::fmt::Display for Shard {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} of {}", self.index, self.count)
    }
}

impl Shard {
    pub(crate) fn has(self, url: &str) -> bool {
        let host = Url::parse(url)
            .ok()
            .and_then(|url| Some(format!("{}:{:?}", url.host_str()?.trim_start_matches("www."), url.port())));
        xxh3_64(host.as_deref().unwrap_or(url).as_bytes()) % self.count == self.index
    }

    /// A list of URLs is in every shard that has one of its hosts. Any other source is in exactly one shard.
    pub(crate) fn includes(self, source: &Source) -> bool {
        match source.location.urls() {
            [] => source.location.is_list() || self.has(&source.name),
            urls => urls.iter().any(|url| self.has(url.as_str())),
        }
    }
}
