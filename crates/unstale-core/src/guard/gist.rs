//! Recognises a site's error page, whatever address it was served for.

use percent_encoding::percent_decode_str;
use xxhash_rust::xxh3::Xxh3;

use crate::Document;

/// Hashes of a page's words. The requested address is left out, since error pages often echo it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gist {
    pub exact: u64,
    /// Like `exact`, but also without the words that hold a digit, such as request ids and times.
    pub words: u64,
}

impl Gist {
    pub fn of(document: &Document, url: &str) -> Self {
        let text = format!("{} {}", document.title, document.markdown());
        let (mut exact, mut words) = (Xxh3::new(), Xxh3::new());
        for word in without_address(&text, url) {
            exact.update(word.as_bytes());
            if !word.contains(|c: char| c.is_ascii_digit()) {
                words.update(word.as_bytes());
            }
        }
        Self { exact: exact.digest(), words: words.digest() }
    }
}

/// The words of `text`, without those that repeat `url` or are a path, since error pages echo what was asked for.
pub(super) fn without_address<'a>(text: &'a str, url: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let url = percent_decode_str(url).decode_utf8_lossy();
    let path = url.split_once("://").and_then(|(_, rest)| rest.find('/').map(|slash| &rest[slash..])).unwrap_or("");
    let last_segment = path.rsplit('/').next().unwrap_or("");
    let echoes = [path.trim_matches('/').to_owned(), last_segment.to_owned()];
    text.split_whitespace()
        .map(|word| word.trim_matches(|c: char| !c.is_alphanumeric() && c != '/'))
        .filter(move |word| !word.contains('/') && !echoes.iter().any(|echo| echo == word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_page_has_one_gist_whatever_was_asked() {
        let gist = |path: &str, id: u32| {
            let document = Document::text("Oops", format!("We have no page at \"{path}\". Request {id}."));
            Gist::of(&document, &format!("https://a.example{path}"))
        };
        assert_eq!(gist("/docs/a-page", 1), gist("/docs/no-such", 1));
        assert_eq!(gist("/a", 1).words, gist("/b", 2).words);
        assert_ne!(gist("/a", 1).exact, gist("/a", 2).exact);
    }
}
