//! The `[embedder]` table.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use url::Url;

use super::{Rate, Secret, Span};

const DEFAULT_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";
/// The least `window` allowed. A smaller one would leave little room beside a prefix and the model's special tokens.
const SMALLEST_WINDOW: usize = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EmbedderKind {
    #[default]
    Local,
    Openai,
    Cohere,
    /// No vectors: keyword search only.
    None,
}

/// How a local model's token vectors are combined into one vector for the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pooling {
    Mean,
    Cls,
}

/// The arithmetic in which a local model embeds documents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    Int8,
    Float32,
}

/// The `input_type` to send with each kind of text, for servers such as Voyage's that take one.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InputType {
    pub query: String,
    pub document: String,
}

/// The texts that a model was trained to expect at the start of a query and of a document.
#[derive(Clone, Copy, Debug, Default)]
pub struct Prefixes {
    pub query: &'static str,
    pub document: &'static str,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct EmbedderConfig {
    pub kind: EmbedderKind,
    pub url: Option<Url>,
    /// A model's name. For a local one, a Hugging Face repository or a folder.
    pub model: Option<String>,
    pub api_key: Option<Secret>,
    pub batch: Option<usize>,
    pub max_tokens: Option<Rate>,
    /// How long a server may take over one batch.
    pub timeout: Option<Span>,
    /// If set, each vector is truncated to this many dimensions.
    pub dimensions: Option<usize>,
    /// The most tokens that the model reads at once. Longer text is embedded in parts.
    pub window: Option<usize>,
    pub input_type: Option<InputType>,
    pub query_prefix: Option<String>,
    pub document_prefix: Option<String>,
    pub pooling: Option<Pooling>,
    pub precision: Option<Precision>,
    /// The folder of `unstale.toml`, against which a relative `model` path is resolved.
    #[serde(skip)]
    pub base: PathBuf,
}

impl EmbedderConfig {
    /// Refuses keys that do not fit together.
    pub fn check(&self) -> Result<(), String> {
        use EmbedderKind::{Cohere, Local, Openai};
        let most = match self.kind {
            Cohere => 96,
            _ => 2048,
        };
        if self.batch.is_some_and(|batch| batch == 0 || batch > most) {
            return Err(format!("`batch` must be from 1 to {most}"));
        }
        if self.dimensions == Some(0) {
            return Err("`dimensions` must be at least 1".into());
        }
        if self.window.is_some_and(|window| window < SMALLEST_WINDOW) {
            return Err(format!("`window` must be at least {SMALLEST_WINDOW} tokens"));
        }
        if self.input_type.is_some() && self.kind != Openai {
            return Err("`input_type` is for kind = \"openai\"; take it out".into());
        }
        if self.timeout.is_some_and(|timeout| timeout.0.is_zero()) {
            return Err("`timeout` must be longer than 0s".into());
        }
        if self.url.as_ref().is_some_and(|url| !matches!(url.scheme(), "http" | "https")) {
            return Err("`url` must start with http:// or https://".into());
        }
        let for_servers =
            [("url", self.url.is_some()), ("api_key", self.api_key.is_some()), ("timeout", self.timeout.is_some())];
        let for_local = [("pooling", self.pooling.is_some()), ("precision", self.precision.is_some())];
        let first = |keys: &[(&'static str, bool)]| keys.iter().find(|(_, set)| *set).map(|(key, _)| *key);
        match (self.kind, first(&for_servers), first(&for_local)) {
            (Local, Some(key), _) => Err(format!("`{key}` is for a server; add kind = \"openai\" or \"cohere\"")),
            (Openai | Cohere, _, Some(key)) => Err(format!("`{key}` is for a local model; a server has its own")),
            (Local | Openai | Cohere, ..) if self.model_name().is_empty() => {
                Err("`model` is missing; name the model that embeds".into())
            }
            _ => Ok(()),
        }
    }

    /// Fills in `base`, and the default prefixes of a model that runs on an OpenAI-compatible server.
    ///
    /// The prefixes are filled in here so that the model's identity includes them, as it would if the file named them.
    pub(super) fn settle(&mut self, folder: &Path) {
        self.base = folder.into();
        if self.kind != EmbedderKind::Openai {
            return;
        }
        let family = self.family_prefixes();
        if self.query_prefix.is_none() && !family.query.is_empty() {
            self.query_prefix = Some(family.query.into());
        }
        if !family.document.is_empty() {
            self.document_prefix = match self.document_prefix.take() {
                None => Some(family.document.into()),
                // An empty prefix counts as none, so vectors that were made with no prefix keep their identity and stay
                // in use.
                Some(prefix) if prefix.is_empty() => None,
                chosen => chosen,
            };
        }
    }

    /// The prefixes of the E5 and BGE families, whose files do not name them. The family is told by the model's name.
    pub fn family_prefixes(&self) -> Prefixes {
        let name = self.model_name().to_lowercase();
        let is_served = self.kind != EmbedderKind::Local;
        // A server's name for a model may end in a tag or an extension, such as `:latest` or `.gguf`.
        let is_separator = |c: char| "/\\-_".contains(c) || (is_served && ":.".contains(c));
        let has = |word: &str| name.split(is_separator).any(|part| part == word);
        // The E5 models that follow instructions take no `passage: `, and run only on servers.
        let follows_instructions = is_served && (has("instruct") || has("mistral"));
        if has("e5") && !follows_instructions {
            Prefixes { query: "query: ", document: "passage: " }
        } else if has("bge") && has("en") {
            Prefixes { query: "Represent this sentence for searching relevant passages: ", document: "" }
        } else {
            Prefixes::default()
        }
    }

    pub fn model_name(&self) -> &str {
        self.model.as_deref().unwrap_or(if self.kind == EmbedderKind::Local { DEFAULT_MODEL } else { "" }).trim()
    }

    /// Returns the folder of a local model, or `None` if its name has the form `owner/name` of a Hugging Face
    /// repository. A leading `~` is not expanded.
    pub fn model_folder(&self) -> Option<PathBuf> {
        let word = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let name = self.model_name();
        let repository = name.split_once('/').is_some_and(|(owner, name)| word(owner) && word(name));
        (!repository).then(|| if name.starts_with("~/") { name.into() } else { self.base.join(name) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn config(text: &str) -> EmbedderConfig {
        toml::from_str(text).unwrap()
    }

    #[test]
    fn keys_that_do_not_fit_are_named() {
        for (text, named) in [
            ("url = 'http://127.0.0.1/v1'", "`url` is for a server"),
            ("kind = 'openai'", "`model` is missing"),
            ("model = ' '", "`model` is missing"),
            ("kind = 'openai'\nmodel = 'm'\npooling = 'cls'", "`pooling`"),
            ("kind = 'openai'\nmodel = 'm'\nurl = 'localhost:11434'", "http://"),
            ("kind = 'cohere'\nmodel = 'm'\nbatch = 97", "from 1 to 96"),
            ("window = 8", "`window`"),
            ("input_type = { query = 'q', document = 'd' }", "`input_type`"),
            ("batch = 0", "`batch`"),
            ("dimensions = 0", "`dimensions`"),
        ] {
            let error = config(text).check().unwrap_err();
            assert!(error.contains(named), "{text}: {error}");
        }
        assert_eq!(config("").check(), Ok(()));
    }

    #[test]
    fn a_model_is_a_folder_unless_it_is_named_like_a_repository() {
        for (model, folder) in
            [("intfloat/e5-small-v2", false), ("./models/e5", true), ("../e5", true), ("/opt/e5", true), ("e5", true)]
        {
            assert_eq!(config(&format!("model = '{model}'")).model_folder().is_some(), folder, "{model}");
        }
    }
}
