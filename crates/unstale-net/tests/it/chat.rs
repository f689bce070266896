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
    assert_eq!(reply, Ok(Reply { text: "75".into(), cut: true, ..Reply::default() }));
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
        let call = |id: &str, name: &str, json: &str| Call {
            id: id.into(),
            name: name.into(),
            arguments: json.into(),
            extra_content: None,
        };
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

#[tokio::test]
async fn a_stream_that_reports_a_failure_is_no_answer() {
    let error = json!({"message": "the provider left"});
    for (last, named) in [
        (json!({"choices": [{"delta": {}, "finish_reason": "error"}]}), "error"),
        (json!({"choices": [{"finish_reason": "insufficient_system_resource"}]}), "insufficient_system_resource"),
        (json!({"choices": [{"finish_reason": "stop"}], "error": error}), "the provider left"),
        (json!({"choices": [{"error": error}]}), "the provider left"),
        (json!({"choices": [], "error": error}), "the provider left"),
    ] {
        let body = stream(&[json!({"content": "It costs $7"})], &format!("data: {last}\n\ndata: [DONE]\n\n"));
        let (reply, _) = read("text/event-stream", body).await;
        assert!(reply.as_ref().is_err_and(|error| error.contains(named)), "{reply:?}");
    }
}

#[tokio::test]
async fn only_a_known_good_ending_is_a_whole_answer() {
    for (reason, cut) in [("stop", false), ("STOP", false), ("eos", false), ("model_length", true), ("safety", true)] {
        let whole = json!({"choices": [{"message": {"content": "75"}, "finish_reason": reason}], "error": null});
        assert_eq!(read("application/json", whole.to_string()).await.0.unwrap().cut, cut, "{reason}");
    }
}

#[tokio::test]
async fn a_list_of_parts_gives_its_text_without_the_thinking() {
    let thinking = json!({"type": "thinking", "thinking": [{"type": "text", "text": "Hmm."}]});
    let deltas = [json!({"content": [thinking, {"type": "text", "text": "75 "}]}), json!({"content": "€"})];
    assert_eq!(read("text/event-stream", stream(&deltas, "data: [DONE]")).await.0.unwrap().text, "75 €");
}

#[tokio::test]
async fn params_are_sent_and_a_call_goes_back_with_its_reasoning_and_signature() {
    let signature = json!({"google": {"thought_signature": "c2ln"}});
    let deltas = [
        json!({"reasoning_content": "Ask "}),
        json!({"reasoning_content": "the tool."}),
        json!({"tool_calls": [{"index": 0, "id": "a", "function": {"name": "f"}, "extra_content": signature}]}),
        json!({"tool_calls": [{"index": 0, "function": {"arguments": "{}"}}], "reasoning_content": null}),
    ];
    let body = stream(&deltas, "data: [DONE]");
    let api = Api::start(move |_| with_header(200, ("content-type", "text/event-stream"), &body)).await;
    let params = "params = { reasoning_effort = 'none', thinking = { budget = 9 } }";
    let llm = config(&format!("[llm]\nurl = '{}'\nmodel = 'm'\n{params}", api.origin)).llm.unwrap();
    let chat = Chat::new(&llm).unwrap();
    let reply = chat.reply(&[], &[], &mut |_| {}).await.unwrap();
    chat.reply(&[Message::Assistant(reply)], &[], &mut |_| {}).await.unwrap();

    let sent = &api.log()[1].json;
    assert_eq!(sent["reasoning_effort"], "none");
    assert_eq!(sent["thinking"], json!({"budget": 9}));
    assert_eq!(sent["messages"][0]["reasoning_content"], "Ask the tool.");
    assert_eq!(sent["messages"][0]["tool_calls"][0]["extra_content"], signature);
}
