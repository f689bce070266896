//! MCP's protocol over both transports: revisions, loose and bad messages, cancellation and `Origin`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

use crate::rig::{Daemon, Index, NO_VECTORS, Process};

const CURRENT: &str = "2026-07-28";

fn request(id: u32, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

/// Returns a call that says for itself which revision it is in, as those of the current revision do.
fn call_in(revision: &str, tool: &str) -> Value {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": revision,
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    request(1, "tools/call", json!({ "name": tool, "_meta": meta }))
}

fn start(index: &Index) -> Process {
    Process(index.command(&["mcp"]).stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap())
}

fn send(server: &mut Process, line: impl std::fmt::Display) {
    writeln!(server.0.stdin.as_mut().unwrap(), "{line}").unwrap();
}

/// Ends the input, and returns every reply.
fn finish(mut server: Process) -> Vec<Value> {
    drop(server.0.stdin.take());
    let lines = BufReader::new(server.0.stdout.take().unwrap()).lines();
    let replies = lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect();
    assert!(server.0.wait().unwrap().success());
    replies
}

/// Returns the status and the JSON body, which is null if there is none.
fn post(daemon: &Daemon, headers: &str, body: impl ToString) -> (u16, Value) {
    let (status, reply) = daemon.call("POST /mcp", headers, &body.to_string());
    let (head, body) = reply.split_once("\r\n\r\n").unwrap();
    assert!(!head.contains("mcp-session-id"), "{head}");
    (status, serde_json::from_str(body).unwrap_or_default())
}

/// Returns an index with the tool `slow`, and the listener of its API, which answers only if the test does.
fn with_a_slow_tool() -> (Index, TcpListener) {
    let api = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", api.local_addr().unwrap());
    let tool = format!("[[live]]\nname = 'slow'\ndescription = 'Waits'\nurl = '{url}'\ntimeout = '1h'");
    (Index::new(&format!("{NO_VECTORS}{tool}")), api)
}

#[track_caller]
fn assert_hangs_up(mut connection: TcpStream) {
    connection.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    connection.read_to_end(&mut Vec::new()).expect("the call went on");
}

#[test]
fn both_transports_answer_every_revision_and_every_loose_or_bad_message_alike() {
    let hello = |revision: &str| request(1, "initialize", json!({ "protocolVersion": revision })).to_string();
    let call = |params: Value| request(1, "tools/call", params).to_string();
    let ping = request(2, "ping", Value::Null);
    let initialized = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
    let cases = [
        (hello("2024-11-05"), 200, "/result/protocolVersion", json!("2024-11-05")),
        (hello("2025-03-26"), 200, "/result/protocolVersion", json!("2025-03-26")),
        (hello("2025-06-18"), 200, "/result/protocolVersion", json!("2025-06-18")),
        (hello("2025-11-25"), 200, "/result/protocolVersion", json!("2025-11-25")),
        (hello("1999-01-01"), 200, "/result/protocolVersion", json!("2025-11-25")),
        (r#"{"id": "a", "method": "initialize"}"#.into(), 200, "/result/serverInfo/name", json!("unstale")),
        (r#"{"id": "a", "method": "tools/list"}"#.into(), 200, "/result/tools/0/annotations/readOnlyHint", json!(true)),
        (call(json!({ "name": "status", "arguments": null })), 200, "/result/structuredContent/ok", json!(true)),
        (call(json!({ "name": "search", "arguments": { "q": 1 } })), 200, "/result/isError", json!(true)),
        (call(json!({ "name": "nothing" })), 200, "/error/code", json!(-32602)),
        (call(Value::Null), 200, "/error/code", json!(-32602)),
        (request(1, "resources/list", Value::Null).to_string(), 200, "/error/code", json!(-32601)),
        (json!([initialized, ping]).to_string(), 200, "", json!([{ "jsonrpc": "2.0", "id": 2, "result": {} }])),
        (json!(vec![&ping; 33]).to_string(), 400, "/error/code", json!(-32600)),
        (r#"{"id": 7}"#.into(), 200, "/error/code", json!(-32600)),
        (r#"{"id": null, "method": "ping"}"#.into(), 400, "/error/code", json!(-32600)),
        ("{".into(), 400, "/error/code", json!(-32700)),
        (initialized.to_string(), 202, "", Value::Null),
        (r#"{"jsonrpc": "2.0", "id": 1, "result": {}}"#.into(), 202, "", Value::Null),
    ];
    let index = Index::new(NO_VECTORS);
    let daemon = index.serve();
    for (message, status, pointer, expected) in cases {
        let (given, reply) = post(&daemon, "", &message);
        assert_eq!((given, reply.pointer(pointer)), (status, Some(&expected)), "{message}: {reply}");
        let mut server = start(&index);
        send(&mut server, &message);
        assert_eq!(finish(server).pop().unwrap_or_default(), reply, "{message}");
    }
}

#[test]
fn the_current_revision_needs_no_handshake_and_an_unknown_one_is_told_the_known() {
    let index = Index::new(NO_VECTORS);
    let daemon = index.serve();
    let headers =
        |revision, tool| format!("MCP-Protocol-Version: {revision}\nMcp-Method: tools/call\nMcp-Name: {tool}");
    for (revision, status, pointer, expected) in
        [(CURRENT, 200, "/result/resultType", "complete"), ("2099-01-01", 400, "/error/data/supported/4", CURRENT)]
    {
        let (given, reply) = post(&daemon, &headers(revision, "status"), call_in(revision, "status"));
        assert_eq!((given, reply.pointer(pointer)), (status, Some(&json!(expected))), "{reply}");
        let mut server = start(&index);
        send(&mut server, call_in(revision, "status"));
        assert_eq!(finish(server), [reply]);
    }
    assert_eq!(post(&daemon, &headers(CURRENT, "search"), call_in(CURRENT, "status")).0, 400);
    assert_eq!(post(&daemon, "MCP-Protocol-Version: 1999-01-01", request(1, "ping", Value::Null)).0, 400);
}

#[test]
fn an_argument_that_is_an_empty_text_counts_as_not_given() {
    let index = Index::new(&format!("{NO_VECTORS}[[source]]\nname = 'notes'\npath = 'a.md'"));
    index.write("a.md", "The ferry leaves at noon.");
    index.sync(0);
    for (tool, arguments) in [
        ("search", json!({"query": "ferry", "source": "", "max_age": "", "sort": "", "group_by": ""})),
        ("recent_changes", json!({"since": "", "source": "", "url": "", "kind": "", "field": "", "direction": ""})),
    ] {
        let mut server = start(&index);
        send(&mut server, request(1, "tools/call", json!({"name": tool, "arguments": arguments})));
        let reply = finish(server)[0].to_string();
        assert!(reply.contains("a.md"), "{reply}");
    }
}

#[test]
fn a_message_over_the_limit_is_refused_and_the_next_is_answered() {
    let index = Index::new(NO_VECTORS);
    let long = request(1, "ping", json!({ "padding": "x".repeat(3 << 20) }));
    let mut server = start(&index);
    send(&mut server, &long);
    send(&mut server, "");
    send(&mut server, request(2, "ping", Value::Null));
    let replies = finish(server);
    assert!(replies.len() == 2 && replies[0]["error"]["code"] == -32600 && replies[1]["id"] == 2, "{replies:?}");
    assert_eq!(post(&index.serve(), "", "x".repeat((1 << 20) + 1)).0, 413);
}

#[test]
fn a_cancelled_call_stops_and_is_not_answered_even_behind_a_queue() {
    let (index, api) = with_a_slow_tool();
    let mut server = start(&index);
    // These are more than run at once. They share one request to the API, which is made again if its caller leaves.
    let ids = 100..140;
    for id in ids.clone() {
        send(&mut server, request(id, "tools/call", json!({ "name": "slow" })));
    }
    let (connection, _) = api.accept().unwrap();
    for id in ids {
        send(&mut server, json!({ "method": "notifications/cancelled", "params": { "requestId": id } }));
    }
    assert_hangs_up(connection);
    send(&mut server, request(2, "ping", Value::Null));
    assert_eq!(finish(server), [json!({ "jsonrpc": "2.0", "id": 2, "result": {} })]);
}

#[test]
fn a_call_stops_when_its_http_client_hangs_up() {
    let (index, api) = with_a_slow_tool();
    let daemon = index.serve();
    let body = request(1, "tools/call", json!({ "name": "slow" })).to_string();
    let mut client = TcpStream::connect(&daemon.address).unwrap();
    write!(client, "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    let (connection, _) = api.accept().unwrap();
    drop(client);
    assert_hangs_up(connection);
}

#[test]
fn a_foreign_origin_is_refused_even_with_the_token() {
    let index = Index::new(&format!("{NO_VECTORS}[server]\ntoken = 'opensesame'"));
    let daemon = index.serve();
    for (origin, status) in [
        ("", 200),
        ("Origin: http://index.example", 200),
        ("Origin: https://index.example", 200),
        ("Origin: https://other.example", 403),
        ("Origin: https://index.example:8443", 403),
        ("Origin: null", 403),
    ] {
        let headers = format!("Authorization: Bearer opensesame\nHost: index.example\n{origin}");
        assert_eq!(post(&daemon, &headers, request(1, "ping", Value::Null)).0, status, "{origin}");
    }
    assert_eq!(post(&daemon, "", request(1, "ping", Value::Null)).0, 401);
}
