//! `unstale.toml`, parsed once into types that cannot be wrong.

mod answers;
mod api;
pub mod edit;
mod embedder;
mod environment;
mod location;
mod remote;
mod serving;
mod sink;
mod source;
mod values;
mod watch;

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

pub use answers::{LiveConfig, LlmConfig};
pub use api::{ApiPreset, ApiSettings, Paging};
pub use embedder::{EmbedderConfig, EmbedderKind, Pooling, Precision};
pub use environment::Secrets;
pub use location::{Location, SourceKind, StreamLocation};
pub use remote::{BucketLocation, RepositoryLocation, file_url, is_repository};
use serde::Deserialize;
pub use serving::{NotifyConfig, ServerConfig};
pub use sink::{Layout, SinkConfig, SinkKind};
pub use source::{ExtractionSettings, Mode, Preset, RecordSettings, Render, Source, WebSettings, web_url};
use toml::de::{DeTable, Deserializer};
pub use values::{Rate, RequestRate, Secret, Share, Span};
pub use watch::WatchConfig;

use crate::time::DAY;

pub const FILE: &str = "unstale.toml";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Config {
    #[serde(rename = "source")]
    pub sources: Vec<Source>,
    pub fetch: FetchConfig,
    pub schedule: ScheduleConfig,
    pub embedder: EmbedderConfig,
    pub llm: Option<LlmConfig>,
    pub live: Vec<LiveConfig>,
    #[serde(rename = "sink")]
    pub sinks: Vec<SinkConfig>,
    pub notify: Vec<NotifyConfig>,
    #[serde(rename = "watch")]
    pub watches: Vec<WatchConfig>,
    pub store: StoreConfig,
    pub server: ServerConfig,
    /// A hash of the file, for comparing the configurations of workers. It ignores comments, the order of keys,
    /// `[store]` and `[server]`.
    #[serde(skip)]
    pub fingerprint: i64,
    #[serde(skip)]
    pub secrets: Secrets,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct FetchConfig {
    /// Without it, hosts beyond loopback get [`RequestRate::Auto`], and loopback has no limit.
    pub requests_per_second: Option<RequestRate>,
    pub timeout: Span,
    pub proxy: Option<Secret>,
}

impl Default for FetchConfig {
    fn default() -> Self {
        Self { requests_per_second: None, timeout: Span(Duration::from_secs(30)), proxy: None }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ScheduleConfig {
    pub budget: Option<Rate>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct StoreConfig {
    /// A PostgreSQL database. Without one, the store is SQLite in `.unstale/`.
    pub url: Option<Secret>,
    /// How long old versions, tombstones and unused vectors are kept.
    pub retention: Span,
}

impl Default for StoreConfig {
    fn default() -> Self {
        Self { url: None, retention: Span(DAY * 90) }
    }
}

impl Config {
    /// Reads the file's text. Relative paths start at `folder`, and `${NAME}` is looked up in `environment`.
    ///
    /// A variable that is not set is an error only for the commands that need it: see [`Secrets::require_all`].
    pub fn parse(text: &str, folder: &Path, environment: &dyn Fn(&str) -> Option<String>) -> Result<Self, String> {
        let mut table = DeTable::parse(text).map_err(|error| located(text, &error))?;
        let mut secrets = Secrets::default();
        secrets.expand_table(table.get_mut(), environment);
        let mut config = Self::deserialize(Deserializer::from(table)).map_err(|error| {
            let unset = secrets.require_all().err().filter(|_| error.message().contains("${"));
            unset.unwrap_or_else(|| secrets.hide(&located(text, &error)))
        })?;
        config.check().map_err(|problem| secrets.hide(&format!("{FILE}: {problem}")))?;
        config.sources.iter_mut().for_each(|source| source.settle(folder, &mut secrets));
        config.embedder.settle(folder);
        config.secrets = secrets;
        let mut shared: toml::Table = text.parse().unwrap_or_default();
        shared.retain(|table, _| !matches!(table, "store" | "server"));
        config.fingerprint = crate::Hash::of(serde_json::json!(shared).to_string()).short();
        Ok(config)
    }

    pub fn source(&self, name: &str) -> Option<&Source> {
        self.sources.iter().find(|source| source.name == name)
    }

    fn check(&self) -> Result<(), String> {
        distinct("source", self.sources.iter().map(|source| &source.name))?;
        distinct("sink", self.sinks.iter().map(|sink| &sink.name))?;
        if self.fetch.timeout.0.is_zero() {
            return Err("[fetch]: `timeout` must be above 0".into());
        }
        self.embedder.check().map_err(|problem| format!("[embedder]: {problem}"))?;
        self.llm.iter().try_for_each(|llm| llm.check().map_err(|problem| format!("[llm]: {problem}")))?;
        self.server.check().map_err(|problem| format!("[server]: {problem}"))?;
        self.notify.iter().try_for_each(|notify| notify.check().map_err(|problem| format!("[[notify]]: {problem}")))?;
        distinct("watch", self.watches.iter().map(|watch| &watch.name))?;
        for watch in &self.watches {
            watch.check().map_err(|problem| format!("watch `{}`: {problem}", watch.name))?;
        }
        distinct("live", self.live.iter().map(|live| &live.name))?;
        for live in &self.live {
            live.check().map_err(|problem| format!("live `{}`: {problem}", live.name))?;
        }
        if let (EmbedderKind::None, [sink, ..]) = (self.embedder.kind, &self.sinks[..]) {
            return Err(format!("sink `{}` needs vectors, and [embedder] has kind = \"none\"", sink.name));
        }
        self.sinks
            .iter()
            .try_for_each(|sink| sink.check().map_err(|problem| format!("sink `{}`: {problem}", sink.name)))
    }
}

fn distinct<'a>(table: &str, mut names: impl Iterator<Item = &'a String>) -> Result<(), String> {
    let mut seen = HashSet::new();
    match names.find(|name| !seen.insert(*name)) {
        Some(name) => Err(format!("two [[{table}]] tables are named `{name}`; rename one")),
        None => Ok(()),
    }
}

/// Words a TOML error with its line number. The line itself is not quoted, as it may hold a secret.
fn located(text: &str, error: &toml::de::Error) -> String {
    let message = error.message().replace("unknown field", "unknown key").replace("missing field", "missing key");
    let message = message.replace("unknown variant", "unknown value").replace("expected f64", "expected a number");
    let line = error
        .span()
        .and_then(|span| text.get(..span.start))
        .and_then(|before| text.lines().nth(before.matches('\n').count()));
    let message = match line.unwrap_or_default() {
        line if line.contains('\u{a0}') => {
            format!("{message}; the line has a no-break space, so type its spaces again")
        }
        line if line.contains(['“', '”']) => format!("{message}; use straight quotes"),
        line if line.starts_with("```") => "a Markdown fence was pasted in; delete it".into(),
        _ => message,
    };
    match error.span().and_then(|span| text.as_bytes().get(..span.start)) {
        Some(before) => format!("{FILE}:{}: {message}", 1 + before.iter().filter(|byte| **byte == b'\n').count()),
        None => format!("{FILE}: {message}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Config, String> {
        Config::parse(text, Path::new("/index"), &|name| (name == "KEY").then(|| "s3cret-0123456789".into()))
    }

    #[test]
    fn mistakes_are_named_with_their_line() {
        let source = "[[source]]\nname = 'a'\nurl = 'https://a.example/'\n";
        for (text, named) in [
            (format!("{source}max_aeg = '1d'"), "unstale.toml:4: unknown key `max_aeg`"),
            (format!("{source}max_age = 'soon'"), "`soon` is not a duration"),
            (format!("{source}path = 'docs'"), "exactly one of"),
            (format!("{source}exclude = ['/a/[']"), "/a/["),
            (format!("{source}max_age = '1h'\nmin_interval = '2h'"), "min_interval"),
            (format!("{source}{source}"), "named `a`"),
            ("[[source]]\nname = 'a'\nurl = '${NOT_SET}'".into(), "NOT_SET"),
            ("[fetch]\nrequests_per_second = 0".into(), "above 0"),
            ("[fetch]\nrequests_per_second = 'fast'".into(), "\"auto\" or a number"),
        ] {
            let error = parse(&text).unwrap_err();
            assert!(error.contains(named), "{error}");
        }
    }

    #[test]
    fn a_variable_is_used_but_never_shown() {
        let text =
            "[[source]]\nname = 'a'\nurl = 'https://me:pw@a.example/feed?key=${KEY}'\nheaders.X-Key = '${KEY}'\n";
        let config = parse(text).unwrap();
        let source = &config.sources[0];
        let Location::Site(url) = &source.location else { panic!("not a site") };
        assert_eq!(url.as_str(), "https://a.example/feed?key=${KEY}");
        assert_eq!(
            config.secrets.reveal(url, &config.sources[0].location).as_str(),
            "https://a.example/feed?key=s3cret-0123456789"
        );
        let headers: Vec<_> = source.web.headers.iter().map(|(name, value)| (name.as_str(), value.expose())).collect();
        assert_eq!(headers, [("X-Key", "s3cret-0123456789"), ("Authorization", "Basic bWU6cHc=")]);
        let error = parse(&format!("{text}max_age = '${{KEY}}'")).unwrap_err();
        assert!(error.contains("${KEY}") && !error.contains("s3cret"), "{error}");
    }
}
