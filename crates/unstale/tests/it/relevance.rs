//! Which passages `ask` takes for an answer, under models whose cosines lie in different ranges.

use serde_json::{Value, json};

use crate::rig::{Index, Reply, Site};

const TOPICS: [&[&str]; 6] = [&["penguin", "bird"], &["geese"], &["invoice"], &["server"], &["violin"], &["volcano"]];

#[test]
fn an_unrelated_question_gets_no_quote_from_a_model_that_finds_all_texts_alike() {
    // One dimension a topic, and one that all texts share. With 2 there, unrelated texts have a cosine of 0.8.
    for shared in [0.1, 2.0] {
        let site = Site::empty();
        site.page("/docs/", "A penguin dives for krill under the ice, and comes up to breathe every few minutes.");
        site.intercept(move |request| {
            let asked: Value = serde_json::from_str(&request.body).ok()?;
            let row = |text: &Value| {
                let has = |words: &&[&str]| words.iter().any(|word| text.as_str().unwrap().contains(word));
                let topics = TOPICS.iter().map(|words| f64::from(has(words)));
                json!({"embedding": topics.chain([shared]).collect::<Value>()})
            };
            let rows: Value = asked["input"].as_array()?.iter().map(row).collect();
            Some(Reply::typed("application/json", json!({"data": rows}).to_string()))
        });
        let index =
            Index::new(&format!("{}[[source]]\nname = 'docs'\nurl = '{}'", site.embedder(), site.url("/docs/")));
        index.sync(0);
        for (question, citations) in [("Which bird swims?", 1), ("Which volcano erupted?", 0)] {
            let answer = index.json(&["ask", question], 0);
            assert_eq!(answer["citations"].as_array().unwrap().len(), citations, "{shared}: {answer}");
        }
    }
}
