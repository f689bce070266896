//! `max_age`, `ask` and MCP.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

use crate::rig::{Index, NO_VECTORS, Process, Reply, Site, outlast_a_promise, prose, text, until};

fn priced(more: &str) -> (Site, Index) {
    let site = Site::manual(3);
    site.page("/docs/0", &format!("The team plan costs $49. {}", prose(0)));
    let index = Index::of(&site, more);
    index.sync(0);
    (site, index)
}

fn model(says: &str) -> (Site, String) {
    let (model, event) =
        (Site::empty(), |text: char| format!("data: {}\n\n", json!({ "choices": [{ "delta": { "content": text } }] })));
    model.put(
        "/v1/chat/completions",
        Reply::typed("text/event-stream", says.chars().map(event).collect::<String>() + "data: [DONE]\n\n"),
    );
    let table = format!("[llm]\nurl = '{}'\nmodel = 'm'", model.url("/v1"));
    (model, table)
}

#[test]
fn equal_questions_share_one_fetch() {
    let (site, index) = priced("");
    let daemon = index.serve();
    site.page("/docs/0", &format!("The team plan costs $75. {}", prose(0)));
    site.intercept(|_| {
        std::thread::sleep(Duration::from_millis(300));
        None
    });
    site.take_log();
    std::thread::sleep(Duration::from_secs(4));
    let address = daemon.address.clone();
    let ask = || crate::rig::call(&address, "GET /v1/search?q=team+plan&max_age=4s", "", "").1;
    let replies = std::thread::scope(|scope| [(); 6].map(|()| scope.spawn(ask)).map(|asker| asker.join().unwrap()));
    assert!(replies.iter().all(|reply| reply.contains("$75")), "{replies:?}");
    assert_eq!(site.take_log().iter().filter(|request| request.path == "/docs/0").count(), 1);
}

#[test]
fn an_answer_cites_only_what_was_retrieved_and_pages_stay_out_of_the_instructions() {
    let (model, table) = model("It costs $49 [1], says https://made.example/up [7].");
    let (site, index) = priced(&table);
    let answer = index.json(&["ask", "What does the team plan cost?"], 0);
    assert_eq!(answer["answer"], "It costs $49 [1], says (a link that was not retrieved).");
    assert_eq!(
        answer["citations"].as_array().unwrap().iter().map(|it| text(&it["url"])).collect::<Vec<_>>(),
        [site.url("/docs/0")]
    );
    let sent: Value = serde_json::from_str(&model.take_log()[0].body).unwrap();
    assert_eq!([0, 1].map(|at| text(&sent["messages"][at]["content"]).contains("$49")), [false, true]);

    let (status, streamed) =
        index.serve().call("POST /v1/ask", "Accept: text/event-stream", r#"{"question": "team plan cost"}"#);
    assert!(
        status == 200 && streamed.matches("event: delta").count() > 3 && streamed.contains("event: done"),
        "{streamed}"
    );
    assert!(!streamed.contains("made.example") && !streamed.contains("[7]"));
}

#[test]
fn with_no_good_passage_it_says_so_and_with_the_model_down_it_quotes() {
    let (model, table) = model("Paris.");
    let (_site, index) = priced(&table);
    let answer = index.json(&["ask", "What is the capital of France?"], 0);
    assert!(
        text(&answer["answer"]).contains("no passage")
            && answer["citations"] == json!([])
            && model.take_log().is_empty()
    );
    model.intercept(|_| Some(Reply::html(401, "")));
    assert!(text(&index.json(&["ask", "team plan cost"], 3)["answer"]).contains("> The team plan costs $49"));
}

fn mcp(index: &Index, flags: &[&str]) -> impl FnMut(&str, Value) -> Value + use<> {
    let mut process = Process(
        index.command(&[&["mcp"], flags].concat()).stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap(),
    );
    let mut replies = BufReader::new(process.0.stdout.take().unwrap()).lines();
    move |name, arguments| {
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": name, "arguments": arguments } });
        writeln!(process.0.stdin.as_mut().unwrap(), "{call}").unwrap();
        serde_json::from_str(&replies.next().unwrap().unwrap()).unwrap()
    }
}

#[test]
fn mcp_checks_in_the_background_and_being_offline_counts_against_no_page() {
    let (site, index) = priced("max_age = '1s'");
    let address = site.url("").replace("http://", "");
    drop(site);
    let _server = mcp(&index, &[]);
    (0..4).for_each(|_| outlast_a_promise());
    assert!(index.lines(&["pages"]).iter().all(|page| page["state"] == "indexed" && page["error"].is_null()));
    let site = Site::at(&address);
    site.fill(3);
    until("the change is found", || !index.has("$49"));
}

#[test]
fn an_agent_may_add_a_site_only_if_allowed_and_only_a_public_one() {
    let (site, index) = (Site::manual(1), Index::new(NO_VECTORS));
    assert!(mcp(&index, &[])("add_source", json!({ "url": site.url("/docs/") }))["error"].is_object());
    let mut call = mcp(&index, &["--allow-add"]);
    for (url, named) in [
        (site.url("/docs/"), "not a public host"),
        (site.url("/?k=${TEST_KEY}"), "plain URL"),
        ("notes/".into(), "https://"),
    ] {
        let result = call("add_source", json!({ "url": url }))["result"].take();
        assert!(result["isError"] == true && result.to_string().contains(named), "{result}");
    }
    // What `add_source` writes holds even if the name later leads to a private address.
    assert!(Index::of(&site, "public_only = true").run(&["sync"], &[3]).err.contains("private address"));
    assert!(site.take_log().is_empty());
}

#[test]
fn a_long_page_is_read_in_parts() {
    let (site, index) = priced("");
    site.page("/docs/1", &(0..80).map(|n| prose(n + 1) + "\n").collect::<String>());
    index.sync(0);
    let (mut call, mut whole, mut offset) = (mcp(&index, &[]), Vec::new(), json!(0));
    while !offset.is_null() {
        let part =
            call("read_page", json!({ "url": site.url("/docs/1"), "offset": offset }))["result"]["structuredContent"]
                .take();
        whole.push(text(&part["text"]).to_owned());
        offset = part["next_offset"].clone();
    }
    assert!(whole.len() > 2 && whole.concat().trim() == index.run(&["show", &site.url("/docs/1")], &[0]).out.trim());
}

#[test]
fn a_page_that_only_a_rechecked_page_links_to_is_found_by_the_schedule() {
    let (site, index) = priced("max_age = '1s'");
    site.page("/docs/0", &format!("The team plan costs $75. {} <a href='/docs/new'>More</a>", prose(0)));
    site.page("/docs/new", &prose(70));
    index.lines(&["search", "team plan", "-k", "1", "--max-age", "0s"]);
    assert!(index.has("$75") && !index.has(&prose(70)));
    outlast_a_promise();
    index.run(&["sync", "--due"], &[0]);
    assert!(index.has(&prose(70)));
}

#[test]
fn a_price_that_has_fallen_into_a_filter_is_found() {
    let (site, index) = priced("fields = { price = 'b' }\ncurrency = 'EUR'");
    let offer = |price: u32| site.page("/docs/0", &format!("A standing desk for <b>{price}</b>. {}", prose(0)));
    offer(379);
    index.sync(0);
    offer(199);
    assert_eq!(
        index.lines(&["search", "standing desk", "--filter", "price<300", "--max-age", "0s"])[0]["fields"]["price"],
        199
    );
    assert!(index.run(&["search", "standing desk", "--filter", "prise<300"], &[0]).err.contains("field `prise`"));
}
