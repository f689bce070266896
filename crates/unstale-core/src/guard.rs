//! Tells a site's bad day from real removals, by what happened to its pages together.

use std::collections::{HashMap, HashSet};

use percent_encoding::percent_decode_str;
use xxhash_rust::xxh3::Xxh3;

use crate::Document;

/// Fewer pages than this may always go: on a small site, a few pages are a large share.
pub const MASS: usize = 10;

/// Why a page's text was staged for removal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Suspicion {
    Gone,
    /// Its text is at another URL of the source, so nothing is lost.
    Moved,
    /// Its text was replaced by one with these `Gist::words`.
    Rewritten(u64),
}

/// What a source looks like when its staged pages are decided.
#[derive(Clone, Copy, Debug)]
pub struct Situation {
    /// Pages with text, the staged ones among them.
    pub live: usize,
    /// Pages that were removed one at a time not long ago.
    pub recently_removed: usize,
    /// The source's own URL worked before, and is now gone or shows what other pages show.
    pub start_lost: bool,
    pub max_removed: f64,
}

/// The staged pages of one source.
pub struct Losses {
    gone: usize,
    rewrites: HashMap<u64, usize>,
}

impl Losses {
    pub fn among(suspicions: impl IntoIterator<Item = Suspicion>) -> Self {
        let mut losses = Self { gone: 0, rewrites: HashMap::new() };
        for suspicion in suspicions {
            match suspicion {
                Suspicion::Gone => losses.gone += 1,
                Suspicion::Moved => {}
                Suspicion::Rewritten(words) => *losses.rewrites.entry(words).or_default() += 1,
            }
        }
        losses
    }

    /// Whether releasing this page would leave nothing of its own: it is gone, or it collapsed with others.
    pub fn includes(&self, suspicion: Suspicion) -> bool {
        match suspicion {
            Suspicion::Gone => true,
            Suspicion::Moved => false,
            Suspicion::Rewritten(words) => self.rewrites.get(&words).is_some_and(|pages| *pages > 1),
        }
    }

    pub fn count(&self) -> usize {
        self.gone + self.rewrites.values().filter(|pages| **pages > 1).sum::<usize>()
    }

    /// Why these losses must wait for consent, if they must.
    pub fn reason_to_hold(&self, situation: Situation) -> Option<String> {
        let (lost, of) = (self.count() + situation.recently_removed, situation.live + situation.recently_removed);
        let how = if self.gone == 0 { "became one and the same page" } else { "went at once" };
        if self.count() == 0 {
            None
        } else if lost >= MASS && lost as f64 > situation.max_removed * of as f64 {
            Some(format!("{lost} of {of} pages {how}"))
        } else {
            situation.start_lost.then(|| "the source's own URL went the same way".into())
        }
    }
}

/// What a page says, less what error pages vary: the address that was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gist {
    pub exact: u64,
    /// Also without the words that hold a digit, such as request ids and times.
    pub words: u64,
}

impl Gist {
    pub fn of(document: &Document, url: &str) -> Self {
        let url = percent_decode_str(url).decode_utf8_lossy();
        let path = url.split_once("://").and_then(|(_, rest)| rest.find('/').map(|slash| &rest[slash..])).unwrap_or("");
        let echoes: HashSet<&str> = [&*url, path, path.trim_matches('/'), path.rsplit('/').next().unwrap_or("")].into();
        let text = format!("{} {}", document.title, document.markdown());
        let (mut exact, mut words) = (Xxh3::new(), Xxh3::new());
        let trimmed = text.split_whitespace().map(|word| word.trim_matches(|c: char| !c.is_alphanumeric() && c != '/'));
        for word in trimmed.filter(|word| !word.contains('/') && !echoes.contains(word)) {
            exact.update(word.as_bytes());
            if !word.contains(|c: char| c.is_ascii_digit()) {
                words.update(word.as_bytes());
            }
        }
        Self { exact: exact.digest(), words: words.digest() }
    }
}

#[cfg(test)]
mod tests {
    use super::Suspicion::{Gone, Moved, Rewritten};
    use super::*;

    #[test]
    fn only_a_mass_loss_or_a_lost_start_is_held() {
        let distinct: Vec<_> = (0..30).map(Rewritten).collect();
        for (staged, live, recently_removed, start_lost, held) in [
            (vec![Gone; 9], 9, 0, false, false),
            (vec![Gone; 10], 30, 0, false, true),
            (vec![Gone; 10], 40, 0, false, false),
            (vec![Gone; 1], 20, 9, false, true),
            (vec![Gone; 1], 500, 0, true, true),
            (vec![Rewritten(7); 12], 30, 0, false, true),
            (distinct, 30, 0, false, false),
            (vec![Moved; 30], 30, 0, false, false),
        ] {
            let situation = Situation { live, recently_removed, start_lost, max_removed: 0.3 };
            assert_eq!(Losses::among(staged.clone()).reason_to_hold(situation).is_some(), held, "{staged:?} of {live}");
        }
    }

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
