//! Judges a page's new text by how much of the old it lost. It uses no word lists, so it works in any language.

use super::gist::without_address;
use crate::{Document, words};

/// A rewrite that keeps less of the old text than this share may be an error page.
pub const KEPT_ENOUGH: f64 = 0.5;
/// A rewrite that keeps less than this share has kept only what any page of the site would show.
const KEPT_NOTHING: f64 = 0.1;
/// Texts are compared by runs of this many words. Three in a row are seldom shared by chance, and an edit of one word
/// spoils only three runs.
const RUN: usize = 3;
/// If a page's body has fewer words than this, its title is compared too, as it is a real part of what the page says.
const FEW_WORDS: usize = 8;
/// An error message is about this long, so a shorter text cannot be told from one by its size.
const MESSAGE_WORDS: usize = 16;
/// Two SimHashes are alike if they differ in at most this many of their 64 bits. Unrelated texts do so once in 25,000
/// pairs.
const ALIKE_BITS: u32 = 16;

/// What became of a page that kept under half of its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rewrite {
    /// Nothing is left but a title.
    Blank,
    /// None of its text is left, and little came in its place.
    Emptied,
    /// A part of its text is left, and little came in the place of the rest.
    Shortened,
    /// Other text came in its place. The number is a SimHash of that text, so similar texts differ in few bits.
    Replaced(u64),
}

impl Rewrite {
    /// Returns `None` if `new` keeps enough of `old` to be an ordinary edit. All numbers count as the same word, so a
    /// timetable with new times has lost nothing.
    pub fn between(old: &Document, new: &Document, url: &str) -> Option<Self> {
        let lost_its_facts = old.has_identity() && !new.has_identity();
        let text_of = |document: &Document| if lost_its_facts { document.markdown() } else { document.body() };
        let old_words = masked_words(&text_of(old), url);
        let new_words = masked_words(&text_of(new), url);
        let old_body = without_title(&old_words, &masked_words(&old.title, url));
        let new_body = without_title(&new_words, &masked_words(&new.title, url));
        if new_body.is_empty() && !old_body.is_empty() && !new.has_identity() {
            return Some(Self::Blank);
        }
        let (before, after) = if old_body.len() < FEW_WORDS { (old_words, new_words) } else { (old_body, new_body) };
        let gained = gained_runs(&before, &after);
        let kept = after.len() - gained.len();
        let lost = before.len() - kept;
        if kept as f64 >= KEPT_ENOUGH * before.len() as f64 {
            return None;
        }
        // New text that is shorter than this counts as little. The limit is higher if the title changed too, since the
        // page is then more likely a different one.
        let little = if old.title == new.title { lost / 4 } else { lost / 2 };
        Some(if lost_its_facts {
            Self::Emptied
        } else if lost < MESSAGE_WORDS || gained.len() >= little {
            Self::Replaced(simhash(&gained))
        } else if (kept as f64) < KEPT_NOTHING * before.len() as f64 {
            Self::Emptied
        } else {
            Self::Shortened
        })
    }
}

/// Whether two fingerprints of [`Rewrite::Replaced`] come from texts that are mostly the same.
pub(super) fn are_alike(a: u64, b: u64) -> bool {
    (a ^ b).count_ones() <= ALIKE_BITS
}

/// A hash of each word. Every word that holds a digit, such as a time, a price or a request id, has the same one.
fn masked_words(text: &str, url: &str) -> Vec<u64> {
    let is_part = |c: char| c.is_ascii_alphanumeric() || c.is_numeric();
    let mut masked = String::with_capacity(text.len());
    for word in without_address(text, url) {
        for piece in word.split_inclusive(|c| !is_part(c)) {
            if piece.contains(char::is_numeric) {
                masked.push_str(" 0 ");
                masked.push_str(piece.trim_start_matches(is_part));
            } else {
                masked.push_str(piece);
            }
        }
        masked.push(' ');
    }
    words::hashes(&masked)
}

/// The words without the page's title, which an error page may repeat in its heading and in its message.
fn without_title(words: &[u64], title: &[u64]) -> Vec<u64> {
    /// The title is removed at most this many times. A short one, such as a number, may recur all through the text,
    /// where it is part of what the page says.
    const MOST_MENTIONS: usize = 3;
    let mut kept = Vec::with_capacity(words.len());
    let mut mentions = 0;
    let mut rest = words;
    while let Some((first, after)) = rest.split_first() {
        if mentions < MOST_MENTIONS && !title.is_empty() && rest.starts_with(title) {
            mentions += 1;
            rest = &rest[title.len()..];
        } else {
            kept.push(*first);
            rest = after;
        }
    }
    kept
}

/// The runs of words in `after` that `before` does not have, or has fewer times.
fn gained_runs(before: &[u64], after: &[u64]) -> Vec<u64> {
    let mut available = sorted_runs(before).into_iter().peekable();
    let mut gained = sorted_runs(after);
    gained.retain(|run| {
        while available.next_if(|other| other < run).is_some() {}
        available.next_if_eq(run).is_none()
    });
    gained
}

/// Returns the sorted hashes of the runs of `RUN` words. The start is padded, so a text has as many runs as words.
fn sorted_runs(words: &[u64]) -> Vec<u64> {
    let padded = [&[0; RUN - 1], words].concat();
    let mut runs: Vec<u64> = words::shingles(&padded, RUN).collect();
    runs.sort_unstable();
    runs
}

/// Each bit is set if most of the distinct runs have it set. `sorted` must be in order.
fn simhash(sorted: &[u64]) -> u64 {
    let mut votes = [0i64; 64];
    for run in sorted.chunk_by(|a, b| a == b).map(|equal| equal[0]) {
        for (bit, vote) in votes.iter_mut().enumerate() {
            *vote += if run >> bit & 1 == 1 { 1 } else { -1 };
        }
    }
    votes.iter().enumerate().fold(0, |hash, (bit, vote)| hash | u64::from(*vote > 0) << bit)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prose(seed: u64, words: usize) -> String {
        let mut dice = fastrand::Rng::with_seed(seed);
        (0..words).map(|_| (0..6).map(|_| dice.lowercase()).collect::<String>() + " ").collect()
    }

    fn rewrite(title: &str, old: &str, new: &str) -> Option<Rewrite> {
        let page = |body: &str| Document::text(title, format!("# {title}\n\n{body}"));
        Rewrite::between(&page(old), &page(new), "https://a.example/docs/page")
    }

    fn fingerprint(title: &str, old: &str, new: &str) -> u64 {
        match rewrite(title, old, new) {
            Some(Rewrite::Replaced(fingerprint)) => fingerprint,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn a_rewrite_is_judged_by_what_was_lost() {
        let old = prose(1, 200);
        let times = |minute: u32| (6..20).map(|hour| format!("| {hour}:{minute} | {hour}:55 |\n")).collect::<String>();
        for (old, new, expected) in [
            (old.clone(), prose(1, 150), None),
            (times(10), times(30), None),
            (old.clone(), String::new(), Some(Rewrite::Blank)),
            (old.clone(), "We could not load this article.".into(), Some(Rewrite::Emptied)),
            (old.clone(), "続きを読むにはログインしてください。".into(), Some(Rewrite::Emptied)),
            (old.clone(), prose(1, 40) + "Melden Sie sich an.", Some(Rewrite::Shortened)),
            (times(10), "Error 503".into(), Some(Rewrite::Emptied)),
        ] {
            assert_eq!(rewrite("Harbour line", &old, &new), expected, "{new}");
        }
    }

    #[test]
    fn one_notice_under_many_titles_is_alike_and_true_rewrites_are_not() {
        let notice = |seed: u64| {
            let title = prose(seed + 100, 3);
            let text = format!("To read {title}, {} Request {seed}f. {}", prose(7, 120), prose(seed + 200, 4));
            fingerprint(&title, &prose(seed + 300, 60), &text)
        };
        let news = |seed: u64| fingerprint("News", &prose(seed, 60), &prose(seed + 500, 60));
        assert!((1..20).all(|seed| are_alike(notice(0), notice(seed))));
        assert!((1..20).all(|seed| !are_alike(news(0), news(seed))));
    }
}
