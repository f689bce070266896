//! Says how two versions of a page differ: for a reader, by field, and as one number.

use std::fmt::Write;

use serde_json::{Value, json};
use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices, group_diff_ops};

use crate::{Fields, words};

/// Unchanged lines shown around a change. Markdown has a blank line between blocks, so this is one block.
const CONTEXT: usize = 2;
/// Past this many lines between the first change and the last, no search is made for what they have in common.
const MOST_COMPARED_LINES: usize = 40_000;
/// Three words in a row are seldom shared by chance, and an edit of one word spoils only three runs.
const SHINGLE: usize = 3;

/// A unified diff by lines, without file names; empty when no line differs. Its time is bounded by the texts' size.
pub fn unified(old: &str, new: &str) -> String {
    let (old, new): (Vec<_>, Vec<_>) = (old.lines().collect(), new.lines().collect());
    let mut diff = String::new();
    for hunk in group_diff_ops(operations(&old, &new), CONTEXT) {
        let (Some(first), Some(last)) = (hunk.first(), hunk.last()) else { continue };
        let span = |start: usize, end: usize| format!("{},{}", start + usize::from(end > start), end - start);
        let from = span(first.old_range().start, last.old_range().end);
        let to = span(first.new_range().start, last.new_range().end);
        let _ = writeln!(diff, "@@ -{from} +{to} @@");
        for operation in &hunk {
            let (tag, before, after) = operation.as_tag_tuple();
            let (mark, after) = if tag == DiffTag::Equal { (" ", 0..0) } else { ("-", after) };
            diff.extend(old[before].iter().flat_map(|line| [mark, line, "\n"]));
            diff.extend(new[after].iter().flat_map(|line| ["+", line, "\n"]));
        }
    }
    diff
}

fn operations(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    let head = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    let (old_len, new_len) = (old.len() - head - tail, new.len() - head - tail);
    if old_len + new_len <= MOST_COMPARED_LINES {
        // This variant gives up the shortest script on hard inputs, as git's does.
        return capture_diff_slices(Algorithm::Myers, old, new);
    }
    vec![
        DiffOp::Equal { old_index: 0, new_index: 0, len: head },
        DiffOp::Replace { old_index: head, old_len, new_index: head, new_len },
        DiffOp::Equal { old_index: head + old_len, new_index: head + new_len, len: tail },
    ]
}

/// Each field that differs, as `{"price": {"from": 49, "to": 75}}`. An absent value is null.
pub fn fields(old: &Fields, new: &Fields) -> Fields {
    let keys = old.keys().chain(new.keys().filter(|key| !old.contains_key(*key)));
    let change = |key: &String| {
        let [from, to] = [old, new].map(|fields| fields.get(key).unwrap_or(&Value::Null));
        let respelled = from.is_f64() != to.is_f64() && from.is_number() && from.as_f64() == to.as_f64();
        (from != to && !respelled).then(|| (key.clone(), json!({ "from": from, "to": to })))
    };
    keys.filter_map(change).collect()
}

/// The share of `old`'s runs of words that `new` still has, wherever they now stand. It is 1 if `old` has no words.
pub fn kept_share(old: &str, new: &str) -> f64 {
    let old = words::hashes(old);
    if old.is_empty() {
        return 1.0;
    }
    let width = SHINGLE.min(old.len());
    let mut present: Vec<u64> = words::shingles(&words::hashes(new), width).collect();
    present.sort_unstable();
    let kept = words::shingles(&old, width).filter(|shingle| present.binary_search(shingle).is_ok()).count();
    kept as f64 / (old.len() + 1 - width) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_shows_changed_lines_in_their_context() {
        assert_eq!(unified("a\nb\nc\nd\ne", "a\nb\nc\nD\ne\n"), "@@ -2,4 +2,4 @@\n b\n c\n-d\n+D\n e\n");
        assert_eq!(unified("", "new"), "@@ -0,0 +1,1 @@\n+new\n");
        assert_eq!(unified("same", "same"), "");
    }

    #[test]
    fn a_huge_rewrite_is_shown_as_one_replacement() {
        let page =
            |step: usize| format!("top\n{}end", (1..30_000).map(|i| format!("{}\n", i * step % 7)).collect::<String>());
        let diff = unified(&page(2), &page(3));
        assert!(diff.starts_with("@@ -1,30001 +1,30001 @@\n top\n-2\n") && diff.ends_with(" end\n"));
    }

    #[test]
    fn only_fields_that_differ_are_listed() {
        let object = |value: Value| value.as_object().unwrap().clone();
        let old = object(json!({"price": 49, "size": 2, "sku": "A"}));
        let new = object(json!({"price": 75, "size": 2.0, "brand": "B"}));
        let expected = json!({"price": {"from": 49, "to": 75}, "sku": {"from": "A", "to": null}, "brand": {"from": null, "to": "B"}});
        assert_eq!(fields(&old, &new), object(expected));
    }

    #[test]
    fn the_kept_share_counts_what_remains_of_the_old_text() {
        for (old, new, share) in [
            ("", "anything", 1.0),
            ("Hello", "well, HELLO there", 1.0),
            ("a b c d e f", "x a b c d", 0.5),
            ("a b c d", "", 0.0),
            ("今日は晴れだ", "今日は晴天", 0.5),
        ] {
            assert_eq!(kept_share(old, new), share, "{old}");
        }
    }
}
