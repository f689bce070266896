//! Hides an index's secrets in text that is about to be logged or shown.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, PoisonError, RwLock};

use regex::Regex;
use unstale_core::config::{Config, Secret};

/// Stands for a secret that is written out in the configuration, and so has no variable to be named by.
const MASK: &str = "***";
/// A shorter literal, such as the header value `en-US`, is likely to be part of ordinary text.
const SHORTEST_LITERAL: usize = 6;

/// Matches a URL from `://` to the end of its password, or a `password` parameter. Groups hold what is kept.
static URL_PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(://[^\s/?#:]*:)[^\s/?#]+(@)|([?&][\w.]*password=)[^\s&"]+"#).expect("the pattern is valid")
});

/// Maps each spelling of a secret to what is shown in its place. Longer ones come first, as one may contain another.
type Spellings = BTreeMap<(Reverse<usize>, String), String>;

/// Hides the secrets of one index: see [`Index::redactor`](crate::Index::redactor).
///
/// Those are the values of `${VARIABLES}`, headers, keys and tokens in any configuration that the index has had since
/// it was opened, and the password of any URL.
#[derive(Clone, Default)]
pub struct Redactor(Arc<RwLock<Spellings>>);

impl Redactor {
    /// Returns `text` without the secrets, also where they are escaped as in JSON.
    pub fn hide(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for ((_, spelling), shown) in self.0.read().unwrap_or_else(PoisonError::into_inner).iter() {
            text = text.replace(spelling, shown);
        }
        URL_PASSWORD.replace_all(&text, format!("${{1}}${{3}}{MASK}${{2}}")).into_owned()
    }

    /// Adds the secrets of `config`. Earlier ones are kept, since work under the old configuration may still log them.
    pub(super) fn learn(&self, config: &Config) {
        for (placeholder, value) in config.secrets.hidden() {
            self.insert(value, placeholder);
        }
        for secret in credentials(config).map(Secret::expose) {
            // A server may echo the token of `Bearer TOKEN` alone.
            let last_word = secret.rsplit(' ').next().unwrap_or_default();
            for literal in [secret, last_word] {
                if literal.len() >= SHORTEST_LITERAL && !literal.contains("${") {
                    self.insert(literal, MASK);
                }
            }
        }
    }

    fn insert(&self, secret: &str, shown: &str) {
        let mut spellings = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let as_json = serde_json::Value::from(secret).to_string();
        let as_debug = format!("{secret:?}");
        for spelling in [secret, unquoted(&as_json), unquoted(&as_debug)] {
            spellings.entry((Reverse(spelling.len()), spelling.to_owned())).or_insert_with(|| shown.to_owned());
        }
    }
}

fn unquoted(quoted: &str) -> &str {
    &quoted[1..quoted.len() - 1]
}

/// Returns every header value, key and token of the configuration.
fn credentials(config: &Config) -> impl Iterator<Item = &Secret> {
    let source_headers = config.sources.iter().flat_map(|source| &source.web.headers).map(|(_, value)| value);
    source_headers
        .chain(config.sources.iter().flat_map(|source| &source.hook_secret))
        .chain(config.live.iter().flat_map(|live| live.headers.values()))
        .chain(config.sinks.iter().flat_map(|sink| &sink.api_key))
        .chain(config.notify.iter().flat_map(|receiver| &receiver.secret))
        .chain(config.llm.iter().flat_map(|llm| &llm.api_key))
        .chain(&config.embedder.api_key)
        .chain(&config.server.token)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_secret_is_hidden_and_other_text_is_not() {
        let toml = "[[source]]\nname = 'docs'\nurl = 'https://example.com/'\n\
            headers = { Authorization = 'Bearer opensesame', Key = '${KEY}', Accept-Language = 'en' }";
        let config = Config::parse(toml, "/".as_ref(), &|_| Some(r#"a"b\c"#.into())).unwrap();
        let redactor = Redactor::default();
        redactor.learn(&config);
        redactor.learn(&Config::default());
        for (text, shown) in [
            (r#"sent a"b\c"#, "sent ${KEY}"),
            (r#"{"key": "a\"b\\c"}"#, r#"{"key": "${KEY}"}"#),
            ("Bearer opensesame, or opensesame", "***, or ***"),
            ("postgres://me:p@ss@db/shop", "postgres://me:***@db/shop"),
            ("postgres://db/shop?password=pw&user=me", "postgres://db/shop?password=***&user=me"),
            ("https://example.com:8080/en/@me", "https://example.com:8080/en/@me"),
        ] {
            assert_eq!(redactor.hide(text), shown);
        }
    }
}
