//! The clients of embedding APIs, against stand-ins that refuse what the real ones refuse.

use std::sync::Arc;

use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use unstale_net::embed::{EmbedError, Embedder, Purpose};

use super::{cosine, open, texts};
use crate::api::{Api, Asked, KEY, reply, with_header};

const WINDOW: usize = 200;

/// Counts the letters a, b and c.
fn vector(text: &Value) -> [f32; 3] {
    ['a', 'b', 'c'].map(|letter| text.as_str().unwrap().matches(letter).count() as f32 + 0.001)
}

fn refusal(status: u16, message: &str) -> Response {
    reply(status, json!({"error": {"message": message}}))
}

fn openai(asked: &Asked) -> Response {
    let inputs = asked.json["input"].as_array().unwrap();
    let any = |wrong: fn(&str) -> bool| inputs.iter().any(|text| wrong(text.as_str().unwrap()));
    if asked.target != "/v1/embeddings" {
        return refusal(404, "no such route");
    } else if any(|text| text.is_empty() || text.contains("poison")) {
        return refusal(400, "invalid input");
    } else if any(|text| text.len() > WINDOW) {
        return refusal(500, "input is too large to process. increase the physical batch size");
    }
    let row = |(index, text)| json!({"index": index, "embedding": BASE64_STANDARD.encode(vector(text).map(f32::to_le_bytes).concat())});
    reply(200, json!({"data": inputs.iter().enumerate().rev().map(row).collect::<Value>()}))
}

async fn client(api: &Api, keys: &str) -> Arc<dyn Embedder> {
    open(&format!("kind = 'openai'\nmodel = 'm'\nurl = '{}/v1/'\napi_key = '${{KEY}}'\n{keys}", api.origin)).await
}

#[tokio::test]
async fn vectors_are_matched_by_index_cut_to_dimensions_and_of_unit_length() {
    let api = Api::start(openai).await;
    let embedder = client(&api, "batch = 2\ndimensions = 2\ndocument_prefix = 'd: '").await;
    let vectors = embedder.embed(&texts(&["aaacc", "bb", ""]), Purpose::Document).await.unwrap();
    let rounded: Vec<Vec<f32>> = vectors.iter().map(|v| v.iter().map(|x| (x * 10.0).round()).collect()).collect();
    assert_eq!(rounded, [[10.0, 0.0], [0.0, 10.0], [7.0, 7.0]]);
    let log = api.log();
    assert_eq!((log.len(), &log[0].json["input"]), (2, &json!(["d: aaacc", "d: bb"])));
    assert_eq!(log[0].json["dimensions"], 2);
    assert_eq!(log[0].headers["authorization"], format!("Bearer {KEY}"));
}

#[tokio::test]
async fn a_hiccup_and_a_rate_limit_are_waited_out() {
    let api = Api::start(|asked| match asked.number {
        0 => refusal(503, "overloaded"),
        1 => with_header(429, ("retry-after", "0.1"), "slow down"),
        _ => openai(asked),
    })
    .await;
    assert!(client(&api, "").await.embed(&texts(&["a"]), Purpose::Document).await.is_ok());
    assert_eq!(api.log().len(), 3);
}

#[tokio::test]
async fn a_fault_of_the_server_or_the_settings_never_rejects_a_text() {
    let rows = |rows: Value| json!({"data": rows}).to_string();
    for (status, body, named, most_requests) in [
        (401, format!(r#"{{"error": {{"message": "wrong key {KEY}"}}}}"#), "check `api_key`", 1),
        (429, r#"{"error": {"message": "no credit", "code": "insufficient_quota"}}"#.into(), "no credit", 1),
        (400, r#"{"error": {"message": "no such model"}}"#.into(), "no such model", 2),
        (500, "<html>oops</html>".into(), "500", 6),
        (200, "<html>log in</html>".into(), "not a list of embeddings", 1),
        (200, rows(json!([])), "0 vectors for 1", 1),
        (200, rows(json!([{"index": 1, "embedding": [1]}])), "`index`", 1),
        (200, rows(json!([{"index": 0, "embedding": [0, 0]}])), "zero", 1),
        (200, rows(json!([{"index": 0, "embedding": "AADAfw=="}])), "not a number", 1),
    ] {
        let api = Api::start(move |_| reply(status, &body)).await;
        let error = client(&api, "").await.embed(&texts(&["a"]), Purpose::Query).await.unwrap_err();
        let EmbedError::Unavailable(message) = &error else { panic!("{named}: {error:?}") };
        assert!(message.contains(named) && !message.contains(KEY), "{message}");
        assert!(api.log().len() <= most_requests, "{named}");
    }
}

#[tokio::test]
async fn a_text_is_rejected_when_the_server_takes_others() {
    let api = Api::start(openai).await;
    let outcome = client(&api, "").await.embed(&texts(&["a", "poison"]), Purpose::Document).await;
    assert!(matches!(outcome, Err(EmbedError::Rejected(_))), "{outcome:?}");
}

#[tokio::test]
async fn a_text_past_the_servers_window_is_averaged_from_its_parts() {
    let api = Api::start(openai).await;
    let long = format!("{}{}", "aé ".repeat(3 * WINDOW), "bé ".repeat(WINDOW));
    let vectors = client(&api, "").await.embed(&[long], Purpose::Document).await.unwrap();
    assert!(cosine(&vectors[0], &[3.0, 1.0, 0.0]) > 0.999, "{vectors:?}");
}

#[tokio::test]
async fn a_server_that_changes_its_model_is_noticed() {
    let api = Api::start(|asked| reply(200, json!({"data": [{"embedding": vec![1; 3 + asked.number]}]}))).await;
    let embedder = client(&api, "").await;
    embedder.embed(&texts(&["a"]), Purpose::Document).await.unwrap();
    let error = embedder.embed(&texts(&["a"]), Purpose::Document).await.unwrap_err();
    assert!(error.to_string().contains("had 3 dimensions, and now have 4"), "{error}");
}

#[tokio::test]
async fn cohere_is_told_the_purpose_and_gets_at_most_96_texts() {
    let api = Api::start(|asked| match asked.json["texts"].as_array() {
        Some(texts)
            if asked.target == "/v2/embed" && texts.len() <= 96 && asked.json["embedding_types"][0] == "float" =>
        {
            reply(200, json!({"embeddings": {"float": texts.iter().map(vector).collect::<Vec<_>>()}}))
        }
        _ => reply(400, json!({"message": "invalid request"})),
    })
    .await;
    let embedder = open(&format!("kind = 'cohere'\nmodel = 'm'\nurl = '{}/v2'", api.origin)).await;
    assert_eq!(embedder.embed(&texts(&["a"; 100]), Purpose::Document).await.unwrap().len(), 100);
    assert!(embedder.embed(&texts(&["c"]), Purpose::Query).await.unwrap()[0][2] > 0.99);
    let kinds: Vec<Value> = api.log().iter().map(|asked| asked.json["input_type"].clone()).collect();
    assert_eq!(kinds, ["search_document", "search_document", "search_query"]);
}

#[tokio::test]
async fn with_a_window_the_end_of_a_text_counts_on_a_server_that_cuts_silently() {
    // This server reads 40 tokens, and each character but a space is one.
    let api = Api::start(|asked| {
        let read = |text: &Value| text.as_str().unwrap().chars().filter(|c| *c != ' ').take(40).collect::<String>();
        let row = |text: &Value| json!({"embedding": vector(&read(text).into())});
        reply(200, json!({"data": asked.json["input"].as_array().unwrap().iter().map(row).collect::<Value>()}))
    })
    .await;
    let embedder = client(&api, "window = 40\nbatch = 3\ndocument_prefix = 'd: '").await;
    for unit in ["a ", "a,", "a東", "a1"] {
        let start = unit.repeat(150);
        let inputs = texts(&[&format!("{start}b b b"), "c", &format!("{start}c c c")]);
        let vectors = embedder.embed(&inputs, Purpose::Document).await.unwrap();
        assert!(vectors[0][1] > 0.005 && vectors[1][2] > 0.99 && vectors[2][2] > 0.005, "{unit}: {vectors:?}");
    }
    for asked in api.log() {
        let inputs: Vec<String> = serde_json::from_value(asked.json["input"].clone()).unwrap();
        assert!(inputs.len() <= 3);
        assert!(inputs.iter().all(|text| text.starts_with("d: ") && text.replace(' ', "").chars().count() <= 40));
    }
}

#[tokio::test]
async fn a_served_model_is_told_queries_from_documents() {
    for (keys, key, expected) in [
        ("model = 'intfloat/e5-small-v2'", "input", json!([["passage: a"], ["query: a"]])),
        ("model = 'e5'\nquery_prefix = ''\ndocument_prefix = ''", "input", json!([["a"], ["a"]])),
        ("model = 'v'\ninput_type = { query = 'q', document = 'd' }", "input_type", json!(["d", "q"])),
    ] {
        let api = Api::start(openai).await;
        let embedder = open(&format!("kind = 'openai'\nurl = '{}/v1'\n{keys}", api.origin)).await;
        for purpose in [Purpose::Document, Purpose::Query] {
            embedder.embed(&texts(&["a"]), purpose).await.unwrap();
        }
        assert_eq!(api.log().iter().map(|asked| asked.json[key].clone()).collect::<Value>(), expected, "{keys}");
    }
}

#[tokio::test]
async fn what_a_server_refuses_of_a_request_is_learned_once() {
    let api = Api::start(|asked| match asked.json["input"].as_array().unwrap().len() {
        _ if asked.json.get("dimensions").is_some() => refusal(400, "unknown argument"),
        33.. => refusal(413, "batch size > maximum allowed batch size 32"),
        _ => openai(asked),
    })
    .await;
    let embedder = client(&api, "dimensions = 2").await;
    let inputs = texts(&["a", "b"].repeat(48));
    let embed = || embedder.embed(&inputs, Purpose::Document);
    let (one, other) = tokio::join!(embed(), embed());
    assert_eq!(one, other);
    let vectors = one.unwrap();
    assert_eq!(vectors.len(), 96);
    assert!(vectors.iter().enumerate().all(|(at, vector)| vector.len() == 2 && vector[at % 2] > 0.99));

    let before = api.log().len();
    embed().await.unwrap();
    assert_eq!(api.log().len() - before, 96 / embedder.batch());
}
