//! A chat model behind an OpenAI-compatible API, streamed. A reply that breaks off is an error, never an answer.

use serde::Deserialize;
use serde_json::{Value, json};
use unstale_core::config::LlmConfig;

use crate::provider::{Patience, Provider};

/// The most bytes in one event, in a reply that is not streamed, or in a model's reasoning.
const LONGEST_EVENT: usize = 4 << 20;
/// The most bytes of text and calls together. A model that writes more is repeating itself.
const LONGEST_REPLY: usize = 64 << 10;
const MOST_CALLS: usize = 16;
/// Each `finish_reason` by which some server says that the model finished. An unknown one counts as cut short.
const FINISHED: [&str; 10] = [
    "stop",
    "tool_calls",
    "function_call",
    "tool_use",
    "eos",
    "eos_token",
    "end_turn",
    "stop_sequence",
    "complete",
    "completed",
];
/// Each `finish_reason` by which some server says that it failed.
const FAILED: [&str; 4] = ["error", "network_error", "abort", "insufficient_system_resource"];

pub enum Message {
    System(String),
    User(String),
    Assistant(Reply),
    Tool { call: String, result: String },
}

/// A function that a model may call, with the JSON Schema of its arguments.
#[derive(Clone, Debug)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub schema: Value,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// The arguments as the model wrote them. They should be JSON, but may not be.
    pub arguments: String,
    /// Gemini signs each call here, and refuses a conversation that leaves the signature out.
    pub extra_content: Option<Value>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<Call>,
    /// The model reached a limit before it had finished.
    pub cut: bool,
    /// The model's `reasoning_content`. DeepSeek refuses a tool's result unless this comes back with the call.
    pub reasoning: Option<String>,
}

pub struct Chat {
    provider: Provider,
    config: LlmConfig,
}

impl Chat {
    pub fn new(config: &LlmConfig) -> Result<Self, String> {
        let provider = Provider::new(&config.url, "chat/completions", config.api_key.as_ref(), config.timeout.0)?;
        Ok(Self { provider, config: config.clone() })
    }

    /// Asks the model for its next reply, and passes each piece of text to `on_text` as it arrives.
    pub async fn reply(
        &self,
        messages: &[Message],
        tools: &[Tool],
        on_text: &mut (dyn FnMut(&str) + Send),
    ) -> Result<Reply, String> {
        let body = self.request(messages, tools);
        let response = self.provider.post(&body, Patience::INTERACTIVE, |response| async { Ok(response) }).await;
        let mut response = response.map_err(|failure| failure.message)?;
        let kind = response.headers().get("content-type").and_then(|kind| kind.to_str().ok()).unwrap_or_default();
        let mut turn = Turn::default();
        if kind.starts_with("application/json") {
            let whole = self.provider.body(response, LONGEST_EVENT).await.map_err(|failure| failure.message)?;
            self.take(&mut turn, &String::from_utf8_lossy(&whole), on_text)?;
            return Ok(turn.into_reply());
        }
        let mut pending = Vec::new();
        while !turn.finished {
            let piece = response.chunk().await.map_err(|error| self.provider.silence(&error).message)?;
            pending.extend_from_slice(piece.as_deref().unwrap_or(b"\n"));
            let lines = pending.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
            for line in String::from_utf8_lossy(&pending[..lines]).lines() {
                // Older llama.cpp servers send a failure under a field of its own.
                match line.strip_prefix("data:").or(line.strip_prefix("error:")).map(str::trim) {
                    Some("[DONE]") => turn.finished = true,
                    Some(event) if !event.is_empty() && !turn.finished => self.take(&mut turn, event, on_text)?,
                    _ => {}
                }
            }
            pending.drain(..lines);
            if !turn.finished && (piece.is_none() || pending.len() > LONGEST_EVENT) {
                return Err(format!("the reply of {} ended before the answer did", self.provider.name()));
            }
        }
        Ok(turn.into_reply())
    }

    fn request(&self, messages: &[Message], tools: &[Tool]) -> Value {
        let messages: Vec<Value> = messages.iter().map(Message::to_json).collect();
        let mut body = json!({"model": self.config.model, "messages": messages, "stream": true});
        if !tools.is_empty() {
            let function = |Tool { name, description, schema }: &Tool| {
                let function = json!({"name": name, "description": description, "parameters": schema});
                json!({"type": "function", "function": function})
            };
            body["tools"] = tools.iter().map(function).collect();
        }
        if let Some(temperature) = self.config.temperature {
            body["temperature"] = temperature.into();
        }
        if let Some(tokens) = self.config.max_tokens {
            body["max_tokens"] = tokens.into();
        }
        for (key, value) in &self.config.params {
            body[key] = value.clone();
        }
        body
    }

    fn take(&self, turn: &mut Turn, event: &str, on_text: &mut (dyn FnMut(&str) + Send)) -> Result<(), String> {
        let Ok(Event { choices, error }) = serde_json::from_str(event) else {
            return Err(format!("{} sent no answer{}", self.provider.name(), self.provider.explanation(event)));
        };
        if let Some(error) = error {
            return Err(self.failure(&error));
        }
        let Some(choice) = choices.into_iter().next() else { return Ok(()) };
        if let Some(error) = choice.error {
            return Err(self.failure(&error));
        }
        let reason = choice.finish_reason.filter(|reason| !reason.is_empty()).map(|reason| reason.to_lowercase());
        if reason.as_deref().is_some_and(|reason| FAILED.contains(&reason)) {
            return Err(self.failure(&json!({ "finish_reason": reason })));
        }

        let Delta { content, reasoning_content, tool_calls } = choice.delta.or(choice.message).unwrap_or_default();
        let text = content.map(Content::into_text).unwrap_or_default();
        if !text.is_empty() {
            on_text(&text);
            turn.reply.text += &text;
        }
        if let Some(reasoning) = reasoning_content {
            turn.reply.reasoning.get_or_insert_default().push_str(&reasoning);
        }
        tool_calls.into_iter().flatten().for_each(|piece| turn.extend_call(piece));
        let stopped_early = reason.as_deref().is_some_and(|reason| !FINISHED.contains(&reason));
        turn.reply.cut = stopped_early || turn.reply.is_too_long();
        turn.finished = reason.is_some() || turn.reply.cut;
        Ok(())
    }

    fn failure(&self, error: &Value) -> String {
        let explanation = self.provider.explanation(&error.to_string());
        format!("{} failed before the answer was finished{explanation}", self.provider.name())
    }
}

impl Reply {
    fn is_too_long(&self) -> bool {
        let arguments: usize = self.calls.iter().map(|call| call.arguments.len()).sum();
        let reasoning = self.reasoning.as_ref().map_or(0, String::len);
        self.text.len() + arguments > LONGEST_REPLY || reasoning > LONGEST_EVENT
    }
}

impl Call {
    fn to_json(&self) -> Value {
        let function = json!({"name": self.name, "arguments": self.arguments});
        let mut call = json!({"id": self.id, "type": "function", "function": function});
        if let Some(extra_content) = &self.extra_content {
            call["extra_content"] = extra_content.clone();
        }
        call
    }
}

impl Message {
    fn to_json(&self) -> Value {
        match self {
            Self::System(text) => json!({"role": "system", "content": text}),
            Self::User(text) => json!({"role": "user", "content": text}),
            Self::Tool { call, result } => json!({"role": "tool", "tool_call_id": call, "content": result}),
            Self::Assistant(Reply { text, calls, .. }) if calls.is_empty() => {
                json!({"role": "assistant", "content": text})
            }
            Self::Assistant(Reply { text, calls, reasoning, .. }) => {
                let calls: Value = calls.iter().map(Call::to_json).collect();
                let mut message = json!({"role": "assistant", "content": text, "tool_calls": calls});
                if let Some(reasoning) = reasoning {
                    message["reasoning_content"] = reasoning.as_str().into();
                }
                message
            }
        }
    }
}

#[derive(Default)]
struct Turn {
    reply: Reply,
    /// The `index` that the server gave to each of `reply.calls`.
    indexes: Vec<Option<usize>>,
    finished: bool,
}

impl Turn {
    /// Adds a streamed piece to its tool call. Some servers give every call the index 0, or no index, so a new id also
    /// starts a new call.
    fn extend_call(&mut self, piece: CallPiece) {
        let calls = &mut self.reply.calls;
        let id = piece.id.unwrap_or_default();
        let name = piece.function.name.unwrap_or_default();
        let continues = |&at: &usize| match piece.index {
            _ if !id.is_empty() => calls[at].id == id,
            Some(_) => self.indexes[at] == piece.index,
            None => name.is_empty(),
        };
        let at = match (0..calls.len()).rev().find(continues) {
            Some(at) => at,
            None if calls.len() == MOST_CALLS => return,
            None => {
                self.indexes.push(piece.index);
                calls.push(Call { id, ..Call::default() });
                calls.len() - 1
            }
        };
        if piece.extra_content.is_some() {
            calls[at].extra_content = piece.extra_content;
        }
        if !name.is_empty() {
            calls[at].name = name;
        }
        match piece.function.arguments {
            Value::Null => {}
            Value::String(text) => calls[at].arguments += &text,
            object => calls[at].arguments = object.to_string(),
        }
    }

    fn into_reply(mut self) -> Reply {
        for (number, call) in self.reply.calls.iter_mut().enumerate().filter(|(_, call)| call.id.is_empty()) {
            call.id = format!("call_{number}");
        }
        self.reply
    }
}

#[derive(Deserialize)]
struct Event {
    choices: Vec<Choice>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<Delta>,
    message: Option<Delta>,
    finish_reason: Option<String>,
    error: Option<Value>,
}

#[derive(Default, Deserialize)]
struct Delta {
    content: Option<Content>,
    reasoning_content: Option<String>,
    tool_calls: Option<Vec<CallPiece>>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Content {
    Text(String),
    /// Mistral sends a list, in which only the parts of type `text` belong to the answer.
    Parts(Vec<Value>),
}

impl Content {
    fn into_text(self) -> String {
        match self {
            Self::Text(text) => text,
            Self::Parts(parts) => {
                parts.iter().filter(|part| part["type"] == "text").filter_map(|part| part["text"].as_str()).collect()
            }
        }
    }
}

#[derive(Deserialize)]
struct CallPiece {
    index: Option<usize>,
    id: Option<String>,
    #[serde(default)]
    function: FunctionPiece,
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FunctionPiece {
    name: Option<String>,
    arguments: Value,
}
