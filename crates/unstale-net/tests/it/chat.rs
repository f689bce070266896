//! The chat client, against streams as different servers write them.

use serde_json::{Value, json};
use unstale_net::chat::{Call, Chat, Message, Reply};

use crate::api::{Api, config, with_header};

fn stream(deltas: &[Value], end: &str) -> String {
    let events = deltas.iter().map(|delta| format!("data: {}\r\n\r\n", json!({"choices": [{"delta": delta}]})));
    format!(": waiting\n\n{}{end}", events.collect::<String>())
}

async fn read(kind: &'static str, body: String) -> (Result<Reply, String>, Vec<String>) {
    let api = Api::start(move |_| with_header(200, ("content-type", kind), &body)).await;
    let llm = config(&format!("[llm]\nurl = '{}/v1'\nmodel = 'm'", api.origin)).llm.unwrap();
    let mut pieces = Vec::new();
    let chat = Chat::new(&llm).unwrap();
    let reply = chat.reply(&[Message::User("Hi".into())], &[], &mut |text| pieces.push(text.to_owned())).await;
    assert_eq!(api.log()[0].target, "/v1/chat/completions");
    (reply, pieces)
}

#[tokio::test]
async fn text_arrives_in_pieces_or_whole() {
    let deltas = [json!({"role": "assistant", "content": null}), json!({"content": "75 "}), json!({"content": "€"})];
    let (reply, pieces) = read("text/event-stream", stream(&deltas, "data: [DONE]")).await;
    assert_eq!((reply.unwrap().text, pieces), ("75 €".into(), vec!["75 ".into(), "€".into()]));

    let whole = json!({"choices": [{"message": {"content": "75"}, "finish_reason": "length"}]});
    let (reply, _) = read("application/json", whole.to_string()).await;
    assert_eq!(reply, Ok(Reply { text: "75".into(), calls: Vec::new(), cut: true }));
}

#[tokio::test]
async fn calls_are_put_together_however_they_are_numbered() {
    let piece = |index: Option<usize>, id: Option<&str>, name: Option<&str>, arguments: Value| json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]});
    for deltas in [
        vec![
            piece(Some(0), Some("a"), Some("f"), json!(r#"{"x""#)),
            piece(Some(1), Some("b"), Some("g"), json!("{}")),
            piece(Some(0), None, None, json!(":1}")),
        ],
        vec![piece(Some(0), Some("a"), Some("f"), json!({"x": 1})), piece(Some(0), Some("b"), Some("g"), json!("{}"))],
        vec![piece(None, Some("a"), Some("f"), json!({"x": 1})), piece(None, Some("b"), Some("g"), json!({}))],
    ] {
        let call = |id: &str, name: &str, json: &str| Call { id: id.into(), name: name.into(), arguments: json.into() };
        let (reply, _) = read("text/event-stream", stream(&deltas, "data: [DONE]\n\n")).await;
        assert_eq!(reply.unwrap().calls, [call("a", "f", r#"{"x":1}"#), call("b", "g", "{}")]);
    }
}

#[tokio::test]
async fn half_an_answer_is_an_error() {
    for (end, named) in
        [("", "ended before"), ("data: {\"error\": {\"message\": \"out of memory\"}}\n\n", "out of memory")]
    {
        let (reply, _) = read("text/event-stream", stream(&[json!({"content": "It costs $7"})], end)).await;
        assert!(reply.as_ref().is_err_and(|error| error.contains(named)), "{reply:?}");
    }
}
