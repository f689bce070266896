//! The `[server]` and `[[notify]]` tables: who may call unstale's HTTP server, and where webhooks are sent.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use url::Url;

use super::Secret;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ServerConfig {
    pub token: Option<Secret>,
}

impl ServerConfig {
    pub fn check(&self) -> Result<(), String> {
        match self.token.as_ref().map(Secret::expose) {
            Some(token) if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Err("`token` must be ASCII with no spaces, and not empty; `openssl rand -hex 24` makes one".into())
            }
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NotifyConfig {
    /// The receiver's URL, which is secret because chat services put their key in the path.
    pub url: Secret,
    pub secret: Option<Secret>,
}

impl NotifyConfig {
    pub fn check(&self) -> Result<(), String> {
        let url = self.url.expose();
        if !url.contains("${") && !Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
            return Err("`url` must start with http:// or https://".into());
        }
        match self.secret.as_ref().map(Secret::expose) {
            Some("") => Err("`secret` is empty".into()),
            Some(secret) if secret.starts_with("whsec_") && decoded(secret).is_none() => {
                Err("what follows whsec_ in `secret` must be base64".into())
            }
            _ => Ok(()),
        }
    }

    /// Returns the name that messages use for the receiver, which is the origin of its URL.
    pub fn name(&self) -> String {
        Url::parse(self.url.expose()).map(|url| url.origin().ascii_serialization()).unwrap_or_default()
    }
}

impl Secret {
    /// The key that Standard Webhooks signs with: the base64 after `whsec_`, or else the text itself.
    pub fn signing_key(&self) -> Vec<u8> {
        decoded(self.expose()).unwrap_or_else(|| self.expose().into())
    }
}

fn decoded(secret: &str) -> Option<Vec<u8>> {
    let digits = secret.strip_prefix("whsec_")?.trim_end_matches('=');
    let padded = format!("{digits}{}", "=".repeat(digits.len().next_multiple_of(4) - digits.len()));
    BASE64_STANDARD.decode(padded).ok().filter(|key| !key.is_empty())
}
