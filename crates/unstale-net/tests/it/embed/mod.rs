mod models;
mod servers;

use std::sync::Arc;

use unstale_net::embed::{self, Embedder};

use crate::api::config;

async fn open(keys: &str) -> Arc<dyn Embedder> {
    embed::open(&config(&format!("[embedder]\n{keys}")).embedder, Arc::new(|_, _, _| {})).await.unwrap()
}

fn texts(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|text| text.to_string()).collect()
}

fn cosine(a: &[f32], b: &[f32]) -> f32 {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()
}

#[test]
fn the_identity_changes_with_stored_vectors_and_nothing_else() {
    let identity = |keys: &str| embed::identity(&config(&format!("[embedder]\n{keys}")).embedder);
    let server = "kind = 'openai'\nmodel = 'm'\n";
    for (a, b, same) in [
        ("", "model = 'sentence-transformers/all-MiniLM-L6-v2'\nprecision = 'int8'\nbatch = 3", true),
        (server, &format!("{server}url = 'http://127.0.0.1:1/v1'\napi_key = '${{KEY}}'\nquery_prefix = 'q'"), true),
        (server, &format!("{server}dimensions = 64"), false),
        (server, &format!("{server}document_prefix = 'd: '"), false),
        (server, &format!("{server}window = 256"), false),
        (server, &format!("{server}input_type = {{ query = 'q', document = 'd' }}"), false),
        (server, "kind = 'cohere'\nmodel = 'm'", false),
        ("", "pooling = 'cls'", false),
        ("", "precision = 'float32'", false),
    ] {
        assert_eq!(identity(a) == identity(b), same, "{b}");
    }
    assert_eq!(identity("kind = 'none'"), None);
}

#[test]
fn a_familys_prefix_is_part_of_the_identity_so_vectors_without_it_are_never_mixed_in() {
    for (keys, identity) in [
        ("model = 'intfloat/e5-small-v2'", r#"openai:intfloat/e5-small-v2 document_prefix="passage: ""#),
        ("model = 'e5:latest'", r#"openai:e5:latest document_prefix="passage: ""#),
        ("model = 'e5'\ndocument_prefix = ''", "openai:e5"),
        ("model = 'e5-mistral-7b-instruct'", "openai:e5-mistral-7b-instruct"),
        ("model = 'bge-small-en'", "openai:bge-small-en"),
    ] {
        let config = config(&format!("[embedder]\nkind = 'openai'\n{keys}"));
        assert_eq!(embed::identity(&config.embedder).unwrap(), identity);
    }
}

#[test]
fn only_a_server_beyond_loopback_has_a_cap_by_default() {
    for (keys, cap) in [
        ("", None),
        ("kind = 'openai'\nmodel = 'm'", Some(10_000_000)),
        ("kind = 'openai'\nmodel = 'm'\nurl = 'http://localhost:11434/v1'", None),
        ("max_tokens = '1k/h'", Some(24_000)),
    ] {
        assert_eq!(embed::daily_cap(&config(&format!("[embedder]\n{keys}")).embedder), cap, "{keys}");
    }
}
