//! RST, AsciiDoc, the dialects of Markdown, notebooks, OpenAPI and front matter.

use serde_json::json;
use unstale_core::Document;
use unstale_extract::{Body, Recipe, Refusal, extract, is_document};

fn read(name: &str, text: &str) -> Result<Document, Refusal> {
    let url = format!("file:///docs/{name}").parse().unwrap();
    extract(Body { bytes: text.as_bytes(), content_type: None, url: &url }, &Recipe::default()).map(|it| it.document)
}

fn assert_reads(name: &str, cases: &[(&str, &str)]) {
    let results = cases.iter().map(|(source, expected)| (read(name, source).unwrap().markdown(), expected));
    let wrong: Vec<_> = results.filter(|(markdown, expected)| markdown != **expected).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

const TABLE: &str = "| Pier | Boats |\n| --- | --- |\n| North | 4 |";

#[test]
fn rst_reads_as_its_reader_sees_it() {
    let cases = [
        (".. _top:\n\n=====\nTides\n=====\n\nNeap\n----\n\nSee :ref:`top`.", "# Tides\n\n## Neap\n\nSee Tides."),
        ("A :class:`~ferry.Dock`, *one* `map <https://a.example>`_.", "A `Dock`, one map."),
        ("Run::\n\n   a *b*\n     c\n\n.. a comment\n   goes on", "Run:\n\n```\na *b*\n  c\n```"),
        (".. warning:: Mind\n   the gap.", "**Warning:** Mind the gap."),
        (".. tab-item:: Linux\n   :sync: a\n\n   Use apt.", "**Linux**\n\nUse apt."),
        (".. py:function:: moor(*boats)\n\n   Ties up.", "## `moor(*boats)`\n\nTies up."),
        ("At |port|.\n\n.. |port| replace:: Northwind", "At Northwind."),
        ("- one\n  more\n- two", "- one more\n- two"),
        ("+-------+-------+\n| Pier  | Boats |\n+=======+=======+\n| North | 4     |\n+-------+-------+", TABLE),
        ("===== =====\nPier  Boats\n===== =====\nNorth 4\n===== =====", TABLE),
        (".. list-table::\n\n   * - Pier\n     - Boats\n   * - North\n     - 4", TABLE),
        (".. csv-table::\n   :header: \"Pier\", \"Boats\"\n\n   North, 4", TABLE),
    ];
    assert_reads("a.rst", &cases);
    assert_reads("a.rst.txt", &cases);
}

#[test]
fn asciidoc_reads_without_its_markup() {
    let cases = [
        (
            "= Tides\n:port: Northwind\n\n// no\nAt *{port}*, see xref:a.adoc[the map].",
            "# Tides\n\nAt Northwind, see the map.",
        ),
        ("[source,sh]\n----\nup __all__\n----", "```sh\nup __all__\n```"),
        ("WARNING: Mind the gap.", "**Warning:** Mind the gap."),
        ("ifdef::absent[]\nNo.\nendif::[]\n* one\n** two", "- one\n  - two"),
        ("|===\n|Pier |Boats\n\n|North\n|4\n|===", TABLE),
        ("|===\n|Pier 2*|Day\n\n3*^|Shut\n|===", "| Pier | Day | Day |\n| --- | --- | --- |\n| Shut | Shut | Shut |"),
    ];
    assert_reads("a.adoc", &cases);
}

#[test]
fn dialects_of_markdown_keep_their_labels_and_code() {
    let cases = [
        ("import A from 'a';\n\n{/* no */}\n\n```js\nimport b from 'b';\n```", "```js\nimport b from 'b';\n```"),
        ("<Tabs>\n  <TabItem label=\"Mac\">\n    Use brew.\n  </TabItem>\n</Tabs>", "**Mac**\n\nUse brew."),
        ("<ParamField path=\"n\" type=\"int\">\n  Boats.\n</ParamField>", "**`n`** (`int`)\n\nBoats."),
        (":::danger Ice\nStay in.\n:::", "**Danger: Ice**\n\nStay in."),
        ("!!! tip\n\n    Go early.\n\nDone.", "**Tip:** Go early.\n\nDone."),
        ("```{note}\nSee {class}`~a.Dock`.\n```", "**Note:** See `Dock`."),
        ("> [!WARNING]\n> Mind the gap.", "**Warning:** Mind the gap."),
        ("A `<Tab/>` stays.", "A `<Tab/>` stays."),
    ];
    assert_reads("a.mdx", &cases);
    assert_reads("a.md", &cases);
}

#[test]
fn a_tag_that_is_never_closed_takes_no_text_with_it() {
    for (name, start, expected) in [
        ("a.md", "Add a <script> tag.", "<script> tag."),
        ("a.md", "Add a <script> tag.\n\n<script>hidden()</script>", "<script> tag."),
        ("a.md", "Add a <STYLE> tag.\n\n```\n</STYLE>\n```", "<STYLE> tag."),
        ("a.md", "It starts with <s> always.", "<s> always."),
        ("a.md", "Wrap it in <pre> tags.", "<pre> tags."),
        ("a.mdx", "Watch.\n\n<video src=\"hidden.mp4\" />", "Watch."),
        ("a.rst", "Watch.\n\n.. raw:: html\n\n   <iframe src=a>", "Watch."),
        ("a.adoc", "Watch.\n\n++++\n<audio src=\"hidden.ogg\"/>\n++++", "Watch."),
    ] {
        let text = read(name, &format!("{start}\n\nThe end.")).unwrap().markdown();
        assert!(text.contains(expected) && text.ends_with("\n\nThe end.") && !text.contains("hidden"), "{text}");
    }
}

#[test]
fn stars_between_digits_are_no_emphasis() {
    let text = read("a.md", "Use *only* 1920*1080 or 1280*720.\n\nFrom 2**10 to 2**20.").unwrap().markdown();
    assert_eq!(text.replace('\\', ""), "Use only 1920*1080 or 1280*720.\n\nFrom 2**10 to 2**20.");
}

#[test]
fn headings_have_the_anchors_of_their_format() {
    for (name, source, expected) in [
        ("a.md", "# What's new?\n\n## Use\n\n## Use\n\n## Fares {#cost}", vec!["whats-new", "use", "use-1", "cost"]),
        ("a.rst", "1. What's new?\n==============\n\n.. module:: m\n\n.. function:: f()", vec!["what-s-new", "m.f"]),
        ("a.adoc", "= T\n\n== First trip\n\n[[cost]]\n== Fares", vec!["_first_trip", "cost"]),
    ] {
        let document = read(name, source).unwrap();
        assert_eq!(Vec::from_iter(document.sections[0].anchors.iter().map(|it| it.name.as_str())), expected);
    }
}

#[test]
fn front_matter_gives_typed_fields() {
    for front in ["---\ntitle: Pay\nrev: 12\ntags: [a]\n---", "+++\ntitle = 'Pay'\nrev = 12\ntags = ['a']\n+++"] {
        let document = read("a.md", &format!("{front}\n\nText.")).unwrap();
        assert_eq!((document.title.as_str(), document.markdown().as_str()), ("Pay", "Text."));
        assert_eq!(json!(document.fields), json!({"rev": 12, "tags": ["a"]}));
    }
}

#[test]
fn a_notebook_has_its_cells_and_text_outputs() {
    let outputs = json!([{"text": ["4\n"]}, {"data": {"image/png": "AAAA", "text/plain": "<Figure>"}}]);
    let cells = json!([{"cell_type": "markdown", "source": "# Loads"}, {"cell_type": "code", "source": ["n"], "outputs": outputs}]);
    let expected = "# Loads\n\n```\nn\n```\n\nOutput:\n\n```text\n4\n```";
    assert_reads("a.ipynb", &[(&json!({"cells": cells, "nbformat": 4}).to_string(), expected)]);
}

const API: &str = "openapi: 3.0.0\ninfo: {title: Harbour}\npaths:\n  /boats:\n    get: {summary: List}\n    post:\n      \
    requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Boat'}}}}\n\
    components: {schemas: {Boat: {properties: {tender: {$ref: '#/components/schemas/Boat'}}}}}";

#[test]
fn each_operation_is_a_section_and_a_cycle_of_references_ends() {
    let document = read("api.yaml", API).unwrap();
    assert_eq!(document.title, "Harbour");
    assert_eq!(document.sections[1].markdown, "## `GET /boats`\n\nList");
    assert_eq!(document.sections[2].markdown.matches("`tender` (Boat)").count(), 1);
}

#[test]
fn the_example_of_a_named_schema_stands_once_and_a_reference_keeps_its_own() {
    let api = API.replace("{Boat: {", "{Boat: {example: ketch, ").replace("tender: {", "tender: {example: dinghy, ");
    let text = read("api.yaml", &api).unwrap().markdown();
    assert_eq!(text.matches("ketch").count(), 1, "{text}");
    assert!(text.contains("`tender` (Boat, example `dinghy`)"), "{text}");
}

#[test]
fn other_json_and_yaml_are_not_documents() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [("a.json", r#"{"dependencies": {"swagger": "2.0"}}"#), ("a.yml", "on: push"), ("api.yml", API)]
    {
        let file = folder.path().join(name);
        std::fs::write(&file, text).unwrap();
        assert_eq!(is_document(&file), text == API, "{name}");
        assert_eq!(matches!(read(name, text), Err(Refusal::Unsupported(_))), name == "a.json", "{name}");
    }
    assert_eq!(read("named.yml", "on: push").unwrap().markdown(), "on: push");
}

#[test]
fn nesting_and_expansion_past_a_limit_are_refused() {
    let aliases: String = (1..30).map(|n| format!("k{n}: &k{n} [*k{0}, *k{0}]\n", n - 1)).collect();
    for (name, text) in [
        ("a.md", format!("---\nk0: &k0 x\n{aliases}---\n")),
        ("a.md", ":::note\n".repeat(100)),
        ("a.rst", "- ".repeat(100) + "x"),
        ("a.rst", format!("|a|\n\n.. |a| replace:: {}{}", "|a| ".repeat(20), "x".repeat(2000))),
        ("a.adoc", ":a: xx\n".to_owned() + &":a: {a}{a}\n".repeat(40)),
        ("a.adoc", format!("|===\n64*|{}\n|===", "x".repeat(200_000))),
    ] {
        assert!(matches!(read(name, &text), Err(Refusal::Limit(_))), "{text}");
    }
}
