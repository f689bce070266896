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
const POOLING: &str = "1_Pooling/config.json";
const PROMPTS: &str = "config_sentence_transformers.json";
const MODULES: &str = "modules.json";

/// What a model's folder must hold, the smallest first.
pub const REQUIRED_FILES: [&str; 3] = [CONFIG, TOKENIZER, WEIGHTS];
/// What sentence-transformers adds, and is read if it is there.
pub const OPTIONAL_FILES: [&str; 4] = [WINDOW, POOLING, PROMPTS, MODULES];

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
    /// The most tokens that the model was trained on, with its markers.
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
    pub fn read(folder: &Path, pooling: Option<Pooling>) -> Result<Self, Error> {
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
        Ok(Self {
            shape,
            window: window.max_seq_length.unwrap_or(usize::MAX).min(shape.max_position_embeddings),
            lowercase: window.do_lower_case,
            pooling: pooling.map_or_else(|| own_pooling(folder), Ok)?,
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

fn own_pooling(folder: &Path) -> Result<Pooling, Error> {
    let config: HashMap<String, Value> = json(folder, POOLING)?.unwrap_or_default();
    let flags = config.iter().filter(|(_, on)| **on == true).filter_map(|(key, _)| key.strip_prefix("pooling_mode_"));
    let modes: Vec<&str> = flags.chain(config.get("pooling_mode").and_then(Value::as_str)).collect();
    match modes[..] {
        [] | ["mean" | "mean_tokens" | "mean_sqrt_len_tokens"] => Ok(Pooling::Mean),
        ["cls" | "cls_token"] => Ok(Pooling::Cls),
        _ => Err(Error::file(folder, POOLING, format!("pooling by {modes:?} is not supported; {WAY_OUT}"))),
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
