//! HTML, Markdown and text, through to chunks and keyword terms.
#![no_main]

use unstale_core::{chunk, terms};
use unstale_extract::{Body, Recipe, extract, plain_text};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The PDF parser is not ours. Its panics cost one page, but libFuzzer would stop at each.
    if bytes.windows(5).any(|start| start == b"%PDF-") {
        return;
    }
    let kind = if bytes.starts_with(b"<") { "text/html" } else { "text/markdown" };
    let url = "https://site.test/docs/page".parse().unwrap();
    let Ok(page) = extract(Body { bytes, content_type: Some(kind), url: &url }, &Recipe::default()) else { return };
    let markdown = page.document.markdown();
    assert!(!markdown.contains(|c: char| c.is_control() && c != '\n' && c != '\t'));
    terms::of_text(&plain_text(&markdown));
    let chunks = chunk::chunks("docs", url.as_str(), &page.document);
    let ids: std::collections::HashSet<_> = chunks.iter().map(|chunk| chunk.id).collect();
    assert_eq!(ids.len(), chunks.len());
});
