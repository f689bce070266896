//! Holds `openapi.json` to what the server takes and sends.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::rig::{Daemon, Index, NO_VECTORS, Reply, Site, text, until};

/// The description, and which of its properties the values checked so far have had.
struct Description {
    document: Value,
    /// JSON pointers into `document`.
    seen: BTreeSet<String>,
}

impl Description {
    /// Checks a reply of `route` against the schema for its status.
    #[track_caller]
    fn check_reply(&mut self, daemon: &Daemon, route: &str, request: &str, body: &str) {
        let (status, reply) = daemon.call(request, "", body);
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        let media_type = head.lines().find_map(|line| line.strip_prefix("content-type: ")).unwrap();
        let method = request.split(' ').next().unwrap().to_lowercase();
        let response = if status < 400 {
            format!("/paths/{}/{method}/responses/{status}", escape(route))
        } else {
            "/components/responses/Problem".into()
        };
        let schema = format!("{response}/content/{}/schema", escape(media_type));
        self.check(&schema, &serde_json::from_str(body).unwrap());
    }

    /// Panics unless the schema at `pointer` describes the type and every key of `value`.
    fn check(&mut self, pointer: &str, value: &Value) {
        let mut described = BTreeSet::new();
        for pointer in self.parts(pointer, value) {
            let schema = self.document.pointer(&pointer).unwrap().clone();
            assert!(has_type(&schema["type"], value), "{pointer} does not allow {value}");
            assert!(schema["enum"].as_array().is_none_or(|all| all.contains(value)), "{pointer} lacks {value}");
            for key in list(&schema["required"]) {
                assert!(value.get(text(key)).is_some(), "{pointer} requires {key}: {value}");
            }
            for item in list(value) {
                self.check(&format!("{pointer}/items"), item);
            }
            for key in keys(&schema["properties"]) {
                let property = format!("{pointer}/properties/{key}");
                if let Some(value) = value.get(&key) {
                    self.check(&property, value);
                    self.seen.insert(property);
                }
                described.insert(key);
            }
        }
        // An object with no properties at all is a map, such as a page's `fields`.
        for key in keys(value) {
            assert!(described.is_empty() || described.contains(&key), "{pointer} does not describe `{key}`");
        }
    }

    /// Returns the plain schemas that apply to `value`, behind any `$ref`, `allOf` and choice of null.
    fn parts(&self, pointer: &str, value: &Value) -> Vec<String> {
        let schema = self.document.pointer(pointer).unwrap_or_else(|| panic!("{pointer} is missing"));
        if let Some(reference) = schema["$ref"].as_str() {
            self.parts(&reference[1..], value)
        } else if let Some(all) = schema["allOf"].as_array() {
            (0..all.len()).flat_map(|number| self.parts(&format!("{pointer}/allOf/{number}"), value)).collect()
        } else if schema["oneOf"].is_array() {
            self.parts(&format!("{pointer}/oneOf/{}", usize::from(value.is_null())), value)
        } else {
            vec![pointer.into()]
        }
    }

    /// Returns the properties of replies and events, at or below `pointer`, that no value has had.
    fn unseen(&self, pointer: &str) -> Vec<String> {
        let value = self.document.pointer(pointer).unwrap();
        let properties = keys(&value["properties"]).into_iter().map(|key| format!("{pointer}/properties/{key}"));
        let mut unseen: Vec<String> = properties.filter(|property| !self.seen.contains(property)).collect();
        let indices = (0..list(value).len()).map(|index| index.to_string());
        for key in keys(value).into_iter().filter(|key| key != "requestBody").chain(indices) {
            unseen.extend(self.unseen(&format!("{pointer}/{}", escape(&key))));
        }
        unseen
    }
}

fn escape(key: &str) -> String {
    key.replace('/', "~1")
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn keys(value: &Value) -> Vec<String> {
    value.as_object().map(|object| object.keys().cloned().collect()).unwrap_or_default()
}

fn has_type(allowed: &Value, value: &Value) -> bool {
    match allowed.as_str() {
        Some("object") => value.is_object(),
        Some("array") => value.is_array(),
        Some("string") => value.is_string(),
        Some("integer") => value.is_i64(),
        Some("number") => value.is_number(),
        Some("boolean") => value.is_boolean(),
        Some("null") => value.is_null(),
        _ => list(allowed).iter().any(|one| has_type(one, value)),
    }
}

#[test]
fn each_route_takes_the_described_methods_and_parameters() {
    let index = Index::new(NO_VECTORS);
    let daemon = index.serve();
    let document = daemon.json("GET /openapi.json", "", 200);
    for (route, operations) in document["paths"].as_object().unwrap() {
        let path = route.replace(['{', '}'], "");
        let (_, refusal) = daemon.call(&format!("TRACE {path}"), "", "");
        let allowed = refusal.lines().find_map(|line| line.strip_prefix("allow: ")).unwrap();
        assert_eq!(allowed.replace(",HEAD", "").to_lowercase(), keys(operations).join(","), "{route}");

        // An empty value counts as none, but its name must still be known.
        let query: Vec<String> = list(&operations["get"]["parameters"])
            .iter()
            .map(|it| format!("{}={}", text(&it["name"]), if it["required"] == true { "1" } else { "" }))
            .collect();
        let (status, reply) = daemon.call(&format!("GET {path}?{}", query.join("&")), "", "");
        assert!(!reply.contains("no parameter") && !reply.contains("is missing"), "{route}: {status} {reply}");
    }
}

#[test]
fn replies_and_events_have_every_described_field_and_no_other() {
    let site = Site::manual(14);
    // This one server stands for a receiver that takes only small events, a sink and a broker.
    let services = Site::empty();
    services.intercept(|request| {
        Some(Reply::html(
            if !request.body.contains("truncated") && request.body.contains("page.added") { 413 } else { 204 },
            "",
        ))
    });
    let more = format!("[[source]]\nname = 'shop'\nmode = 'append'\n[[notify]]\nurl = '{}'", services.url("/in"));
    let index = Index::of(&site, &format!("{more}\n[[watch]]\nname = 'fare'\nquery = 'ferry fare'"));
    index.edit("[[watch]]", "[fetch]\nrequests_per_second = 1000\n[[watch]]");
    site.page("/docs/12", "The ferry fare is ten crowns.");
    index.run(&["sync"], &[0, 3]);
    let fare = index.lines(&["search", "ferry fare"])[0]["id"].clone();
    site.page("/docs/12", "The ferry fare is twelve crowns.");
    (0..12).for_each(|number| site.put(&format!("/docs/{number}"), Reply::html(404, "")));
    index.sync(3);
    let daemon = index.serve_with(&["--allow-add"]);
    let mut description = Description { document: daemon.json("GET /openapi.json", "", 200), seen: BTreeSet::new() };

    let mut events: Vec<Value> = Vec::new();
    until("the receiver hears of the hold", || {
        events.extend(services.take_log().iter().map(|request| serde_json::from_str::<Value>(&request.body).unwrap()));
        events.iter().any(|event| event["type"] == "source.held")
    });
    for event in &events {
        let (kind, _) = text(&event["type"]).split_once('.').unwrap();
        description.check(&format!("/webhooks/{kind}/post/requestBody/content/application~1json/schema"), event);
    }

    // While the site is down, a fresh answer cannot be had, so the replies have `problems`.
    site.intercept(|_| Some(Reply::html(500, "")));
    let page = site.url("/docs/13");
    let version = daemon.json(&format!("GET /v1/versions?url={page}"), "", 200)["versions"][0]["id"].take();
    let words = text(&index.lines(&["export"])[0]["text"]).to_owned();
    let word = words.split(|letter: char| !letter.is_alphabetic()).max_by_key(|word| word.len()).unwrap();
    for (method, route, query, body) in [
        ("GET", "/v1/search", format!("q={word}&max_age=0s"), Value::Null),
        ("POST", "/v1/ask", String::new(), json!({ "question": words, "max_age": "0s" })),
        ("POST", "/v1/check", String::new(), json!({ "ids": [fare, "none"] })),
        ("GET", "/v1/search", "sort=url&k=1&context=1".into(), Value::Null),
        ("POST", "/v1/eval", String::new(), json!({ "questions": [{ "text": word, "relevant": ["/absent"] }] })),
        ("GET", "/v1/show", format!("url={page}&outline=true"), Value::Null),
        ("GET", "/v1/status", String::new(), Value::Null),
        ("GET", "/v1/overview", String::new(), Value::Null),
        ("GET", "/v1/versions", format!("url={page}"), Value::Null),
        ("GET", "/v1/diff", format!("url={page}&from={version}&to={version}"), Value::Null),
        ("GET", "/v1/history", String::new(), Value::Null),
        ("GET", "/v1/pages", String::new(), Value::Null),
        ("GET", "/v1/pages", "limit=0".into(), Value::Null),
        ("GET", "/v1/show", format!("url={page}"), Value::Null),
        ("GET", "/v1/explain", format!("url={page}"), Value::Null),
        ("GET", "/v1/changes", String::new(), Value::Null),
        ("GET", "/v1/changes.json", String::new(), Value::Null),
        ("POST", "/v1/refresh", String::new(), json!({ "urls": [page] })),
    ] {
        description.check_reply(&daemon, route, &format!("{method} {route}?{query}"), &body.to_string());
    }
    site.heal();
    let record = r#"{"sku": "a", "title": "Lamp"}"#;
    description.check_reply(&daemon, "/v1/sources/{name}/records", "POST /v1/sources/shop/records", record);
    description.check_reply(&daemon, "/v1/sources/{name}/records", "DELETE /v1/sources/shop/records?id=a", "");
    description.check_reply(&daemon, "/v1/sources/{name}/accept-removals", "POST /v1/sources/docs/accept-removals", "");

    // One page of the new site is never answered, so its crawl stays under way.
    let added = Site::manual(2);
    let (release, held_back) = std::sync::mpsc::channel::<()>();
    let held_back = std::sync::Mutex::new(held_back);
    added.intercept(move |it| (it.path == "/docs/1").then(|| held_back.lock().unwrap().recv()).and(None));
    let new_site = json!({ "url": added.url("/docs/"), "name": "added" }).to_string();
    description.check_reply(&daemon, "/v1/sources", "POST /v1/sources", &new_site);
    until("the crawl is under way", || {
        let progress = daemon.json("GET /v1/activity", "", 200)["progress"].take();
        list(&progress).iter().any(|it| it["name"] == "added" && it["done"] == 2)
    });
    description.check_reply(&daemon, "/v1/activity", "GET /v1/activity", "");
    drop(release);
    description.check_reply(&daemon, "/v1/sources/{name}", "DELETE /v1/sources/added", "");

    let address = services.url("").replace("http://", "");
    let stream = format!("[[source]]\nname = 'topic'\nurl = 'kafka://{address}/topic'");
    let sink = format!("[[sink]]\nname = 'copy'\nkind = 'qdrant'\nurl = 'http://{address}'\ncollection = 'chunks'");
    let streaming = Index::new(&format!("{}{stream}\n{sink}", site.embedder()));
    description.check_reply(&streaming.serve(), "/v1/status", "GET /v1/status", "");

    assert_eq!(description.unseen(""), Vec::<String>::new());
}
