//! What a model's small JSON files say: its shape, window, pooling and prefixes. What we cannot run is refused by name.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::kernels::BLOCK;
use crate::{Error, Pooling};

const CONFIG: &str = "config.json";
pub const TOKENIZER: &str = "tokenizer.json";
pub const WEIGHTS: &str = "model.safetensors";
const WINDOW: &str = "sentence_bert_config.json";
const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
const POOLING: &str = "1_Pooling/config.json";
const PROMPTS: &str = "config_sentence_transformers.json";
const MODULES: &str = "modules.json";

/// The large files of a model, which `check` does not read.
pub const DATA_FILES: [&str; 2] = [TOKENIZER, WEIGHTS];
/// The files that every model must have.
pub const REQUIRED_FILES: [&str; 3] = [CONFIG, TOKENIZER, WEIGHTS];

/// The small files that decide this model's vectors, if it has them. The list can grow as they arrive in `folder`.
pub fn settings_files(folder: &Path) -> Vec<&'static str> {
    let mut files = vec![CONFIG, WINDOW, POOLING, PROMPTS, MODULES];
    if !matches!(json(folder, WINDOW), Ok(Some(Window { max_seq_length: Some(_), .. }))) {
        files.push(TOKENIZER_CONFIG);
    }
    files
}

/// Refuses a model that cannot run here, from its small files alone.
pub fn check(folder: &Path, overrides: Overrides) -> Result<(), Error> {
    Settings::read(folder, overrides).map(drop)
}

/// What the user chose in place of the model's own settings.
///
/// An index identifies its vectors by the model's name and these overrides. For some models, following their files
/// would give other vectors than existing indexes hold under that name. Such a model is refused until the user sets an
/// override, which changes the identity.
#[derive(Clone, Copy, Debug, Default)]
pub struct Overrides {
    pub pooling: Option<Pooling>,
    pub window: Option<usize>,
}

const WAY_OUT: &str = "serve this model with an OpenAI-compatible server, and set kind = \"openai\"";

#[derive(Clone, Copy, Deserialize)]
pub struct Shape {
    pub vocab_size: usize,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub max_position_embeddings: usize,
    pub type_vocab_size: usize,
    #[serde(default = "usual_epsilon")]
    pub layer_norm_eps: f32,
}

fn usual_epsilon() -> f32 {
    1e-12
}

pub struct Settings {
    pub shape: Shape,
    /// The most tokens in one sequence, including markers such as `[CLS]` and `[SEP]`.
    pub window: usize,
    pub lowercase: bool,
    pub pooling: Pooling,
    pub query_prefix: Option<String>,
    pub document_prefix: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Window {
    max_seq_length: Option<usize>,
    do_lower_case: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Prompts {
    prompts: HashMap<String, String>,
}

#[derive(Deserialize)]
struct Module {
    r#type: String,
}

impl Settings {
    pub fn read(folder: &Path, overrides: Overrides) -> Result<Self, Error> {
        let shape = shape(folder)?;
        let modules: Vec<Module> = json(folder, MODULES)?.unwrap_or_default();
        let known = |name: &str| ["Transformer", "Pooling", "Normalize"].iter().any(|known| name.ends_with(known));
        if let Some(module) = modules.iter().find(|module| !known(&module.r#type)) {
            return Err(Error::file(folder, MODULES, format!("{:?} is not supported; {WAY_OUT}", module.r#type)));
        }
        let window: Window = json(folder, WINDOW)?.unwrap_or_default();
        let Prompts { prompts } = json(folder, PROMPTS)?.unwrap_or_default();
        let prompt =
            |names: &[&str]| names.iter().find_map(|name| prompts.get(*name).filter(|p| !p.is_empty()).cloned());
        let tokens = match overrides.window.or(window.max_seq_length) {
            Some(tokens) => tokens.min(shape.max_position_embeddings),
            None => whole_window(folder, shape)?,
        };
        Ok(Self {
            shape,
            window: tokens,
            lowercase: window.do_lower_case,
            pooling: overrides.pooling.map_or_else(|| own_pooling(folder, &modules), Ok)?,
            query_prefix: prompt(&["query"]),
            document_prefix: prompt(&["document", "passage", "corpus"]),
        })
    }
}

fn shape(folder: &Path) -> Result<Shape, Error> {
    let wrong = |cause| Error::file(folder, CONFIG, cause);
    let config: Value = json(folder, CONFIG)?.ok_or_else(|| wrong("there is no such file".into()))?;
    for (key, supported) in [("model_type", "bert"), ("hidden_act", "gelu"), ("position_embedding_type", "absolute")] {
        if let Some(value) = config.get(key).filter(|value| *value != supported) {
            return Err(wrong(format!("its {key} is {value}, and only \"{supported}\" runs locally; {WAY_OUT}")));
        }
    }
    let shape: Shape = serde_json::from_value(config).map_err(|error| wrong(error.to_string()))?;
    let head = shape.hidden_size.checked_div(shape.num_attention_heads).unwrap_or(0);
    let fits = [head, shape.intermediate_size].iter().all(|&width| width > 0 && width.is_multiple_of(BLOCK));
    if !fits || head * shape.num_attention_heads != shape.hidden_size || shape.type_vocab_size == 0 {
        return Err(wrong(format!("its heads and layers are not multiples of {BLOCK} wide; {WAY_OUT}")));
    }
    Ok(shape)
}

/// The window of a model that names none of its own: every position, unless its tokenizer stops sooner.
fn whole_window(folder: &Path, shape: Shape) -> Result<usize, Error> {
    let config: Value = json(folder, TOKENIZER_CONFIG)?.unwrap_or_default();
    match config["model_max_length"].as_u64() {
        Some(tokens) if tokens < shape.max_position_embeddings as u64 => {
            let cause = format!("it limits the model to {tokens} tokens; set window = {tokens} under [embedder]");
            Err(Error::file(folder, TOKENIZER_CONFIG, cause))
        }
        _ => Ok(shape.max_position_embeddings),
    }
}

fn own_pooling(folder: &Path, modules: &[Module]) -> Result<Pooling, Error> {
    let wrong = |cause: String| Err(Error::file(folder, POOLING, cause));
    let Some(config) = json::<HashMap<String, Value>>(folder, POOLING)? else {
        if modules.iter().any(|module| module.r#type.ends_with("Pooling")) {
            return wrong("there is no such file; set `pooling` under [embedder] to what the model's card says".into());
        }
        return Ok(Pooling::Mean);
    };
    let flags = config.iter().filter(|(_, on)| **on == true).filter_map(|(key, _)| key.strip_prefix("pooling_mode_"));
    let named = config.get("pooling_mode").unwrap_or(&Value::Null);
    let listed = named.as_array().into_iter().flatten().filter_map(Value::as_str);
    let modes: Vec<&str> = flags.chain(named.as_str()).chain(listed).collect();
    match modes[..] {
        [] | ["mean" | "mean_tokens" | "mean_sqrt_len_tokens"] => Ok(Pooling::Mean),
        ["cls" | "cls_token"] if named.is_array() => {
            wrong("it lists pooling by the first token; set pooling = \"cls\" under [embedder]".into())
        }
        ["cls" | "cls_token"] => Ok(Pooling::Cls),
        _ => wrong(format!("pooling by {modes:?} is not supported; {WAY_OUT}")),
    }
}

/// `None` if there is no such file.
fn json<T: DeserializeOwned>(folder: &Path, name: &str) -> Result<Option<T>, Error> {
    let wrong = |cause| Error::file(folder, name, cause);
    match std::fs::read_to_string(folder.join(name)) {
        Ok(text) => serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| wrong(error.to_string())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(wrong(error.to_string())),
    }
}
