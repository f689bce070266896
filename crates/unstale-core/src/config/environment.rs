//! Fills each `${NAME}` in the configuration from the environment, and replaces the value by `${NAME}` again wherever
//! text is stored or shown.

use std::borrow::Cow;
use std::fmt;

use memchr::memmem;
use toml::de::{DeTable, DeValue};
use url::Url;

use super::Location;

/// Only values of at least this length are removed from pages. A shorter one may be an ordinary word or a version.
const SHORTEST_TOKEN: usize = 12;
/// Values of at least this length are hidden in messages. It is low because hiding a word there by mistake costs
/// little.
const SHORTEST_HIDDEN: usize = 4;

#[derive(Clone, Default)]
pub struct Secrets {
    /// Each placeholder, such as `${KEY}`, with its value.
    values: Vec<(String, String)>,
    /// Each placeholder as it is spelled in a stored URL, with the value that replaces it in a request.
    in_urls: Vec<(String, String)>,
    unset: Vec<String>,
}

impl Secrets {
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Fails if the configuration names a variable that is not set.
    pub fn require_all(&self) -> Result<(), String> {
        match self.unset.first() {
            Some(name) => Err(format!(
                "{} uses ${{{name}}}, but that environment variable is not set\nSet it: export {name}=...",
                super::FILE
            )),
            None => Ok(()),
        }
    }

    /// A message with each value replaced by its placeholder. A variable that holds a site's address is no secret.
    pub fn hide(&self, text: &str) -> String {
        self.hidden().fold(text.to_owned(), |text, (placeholder, value)| text.replace(value, placeholder))
    }

    /// Returns each placeholder with the value that [`Self::hide`] replaces by it.
    pub fn hidden(&self) -> impl Iterator<Item = &(String, String)> {
        self.in_urls.iter().chain(&self.values).filter(|(_, value)| value.len() >= SHORTEST_HIDDEN)
    }

    /// Returns the body with each secret token that the site echoed replaced by its placeholder.
    pub fn scrub(&self, mut body: Vec<u8>) -> Vec<u8> {
        for (placeholder, value) in self.values.iter().filter(|(_, value)| is_token(value)) {
            let found: Vec<usize> = memmem::find_iter(&body, value).collect();
            if found.is_empty() {
                continue;
            }
            let (mut scrubbed, mut from) = (Vec::with_capacity(body.len()), 0);
            for at in found {
                scrubbed.extend_from_slice(&body[from..at]);
                scrubbed.extend_from_slice(placeholder.as_bytes());
                from = at + value.len();
            }
            scrubbed.extend_from_slice(&body[from..]);
            body = scrubbed;
        }
        body
    }

    /// Returns the URL to request for a stored URL of the source at `location`, with the real values in place of its
    /// placeholders. Only those in the source's own address are filled, or a site could get another source's secret by
    /// linking to its placeholder.
    pub fn reveal<'a>(&self, url: &'a Url, location: &Location) -> Cow<'a, Url> {
        let is_own = |placeholder: &str| location.urls().iter().any(|own| own.as_str().contains(placeholder));
        let wanted = self.in_urls.iter().filter(|(from, _)| url.as_str().contains(from) && is_own(from));
        Self::respell(url, wanted.map(|(placeholder, value)| (placeholder, value)))
    }

    /// Returns the URL to store, with placeholders in place of secret values.
    pub fn conceal<'a>(&self, url: &'a Url) -> Cow<'a, Url> {
        Self::respell(url, self.in_urls.iter().map(|(placeholder, value)| (value, placeholder)))
    }

    fn respell<'a, 'b>(url: &'a Url, replacements: impl Iterator<Item = (&'b String, &'b String)>) -> Cow<'a, Url> {
        let mut url = Cow::Borrowed(url);
        for (from, to) in replacements {
            let in_query = from.starts_with('=');
            match url.query() {
                Some(query) if in_query && query.contains(from) => {
                    let query = format!("{query}&").replace(&format!("{from}&"), &format!("{to}&"));
                    url.to_mut().set_query(query.strip_suffix('&'));
                }
                _ if !in_query && url.path().contains(from) => {
                    let path = url.path().replace(from, to);
                    url.to_mut().set_path(&path);
                }
                _ => {}
            }
        }
        url
    }

    /// Notes the variables that a source's URL holds: any in its query, and tokens in its path.
    pub(super) fn learn(&mut self, url: &Url) {
        for (placeholder, value) in &self.values {
            if url.query().is_some_and(|query| query.split('&').any(|pair| pair.ends_with(&format!("={value}")))) {
                self.in_urls.push((format!("={placeholder}"), format!("={value}")));
            }
            if is_token(value) && url.path().contains(value) {
                self.in_urls.push((placeholder.replace('{', "%7B").replace('}', "%7D"), value.clone()));
            }
        }
        self.values.retain(|(_, value)| !url.origin().ascii_serialization().contains(value.as_str()));
        self.values.retain(|(_, value)| !url.as_str().starts_with(value.as_str()) || value.contains(['?', '@']));
    }

    pub(super) fn expand_table(&mut self, table: &mut DeTable<'_>, environment: &dyn Fn(&str) -> Option<String>) {
        table.iter_mut().for_each(|(_, value)| self.expand(value.get_mut(), environment));
    }

    fn expand(&mut self, value: &mut DeValue<'_>, environment: &dyn Fn(&str) -> Option<String>) {
        match value {
            DeValue::String(text) if text.contains("${") => *text = self.fill(text, environment).into(),
            DeValue::Array(items) => items.iter_mut().for_each(|item| self.expand(item.get_mut(), environment)),
            DeValue::Table(table) => self.expand_table(table, environment),
            _ => {}
        }
    }

    fn fill(&mut self, text: &str, environment: &dyn Fn(&str) -> Option<String>) -> String {
        let mut parts = text.split("${");
        let mut filled = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            let variable = part.split_once('}').filter(|(name, _)| is_name(name));
            match variable.map(|(name, rest)| (name, environment(name), rest)) {
                Some((name, Some(value), rest)) => {
                    filled.extend([value.as_str(), rest]);
                    if !value.is_empty() {
                        self.values.push((format!("${{{name}}}"), value));
                    }
                }
                unknown => {
                    self.unset.extend(unknown.map(|(name, ..)| name.to_owned()));
                    filled.extend(["${", part]);
                }
            }
        }
        filled
    }
}

fn is_token(value: &str) -> bool {
    value.len() >= SHORTEST_TOKEN && !value.starts_with('/') && !value.contains("://")
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.values.iter().map(|(placeholder, _)| placeholder)).finish()
    }
}
