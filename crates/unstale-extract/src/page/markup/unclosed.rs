//! Keeps a tag that is never closed from taking the rest of its document with it.
//!
//! An author may mention `<script>` in a sentence, and JSX writes `<video />`. To an HTML parser, all that follows either
//! is inside an element that nobody reads.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// The elements whose content is left out, is read as code or raw text, or is marked as no longer true.
const ELEMENTS: &str = "audio|canvas|code|datalist|del|iframe|map|noembed|noframes|noscript|object|plaintext|pre|\
    s|script|select|strike|style|svg|template|textarea|title|video|xmp";

/// Matches a start or end tag of one of [`ELEMENTS`], and captures its name.
static TAG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"</?((?i-u:{ELEMENTS}))(?:[ \t\r\n/][^<>]*)?>")).expect("the pattern is valid")
});

/// Returns the HTML with an end tag after each such tag that closes itself, and with each that has no end made text.
pub fn mended(html: &str) -> String {
    let unclosed = unclosed_tags(html);
    let mend = |tag: &Captures| {
        if tag[0].ends_with("/>") {
            format!("{}></{}>", tag[0].trim_end_matches(['/', '>']), &tag[1])
        } else if unclosed.contains(&offset(tag)) {
            super::escaped(&tag[0])
        } else {
            tag[0].to_owned()
        }
    };
    TAG.replace_all(html, mend).into_owned()
}

/// Returns the offset of each start tag that no end tag belongs to.
fn unclosed_tags(html: &str) -> HashSet<usize> {
    let mut open: HashMap<String, Vec<usize>> = HashMap::new();
    for tag in TAG.captures_iter(html) {
        let starts = open.entry(tag[1].to_ascii_lowercase()).or_default();
        if tag[0].starts_with("</") {
            starts.pop();
        } else if !tag[0].ends_with("/>") {
            starts.push(offset(&tag));
        }
    }
    open.into_values().flatten().collect()
}

fn offset(tag: &Captures) -> usize {
    tag.get(0).map_or(0, |whole| whole.start())
}
