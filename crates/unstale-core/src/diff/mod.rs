//! Says how two versions of a page differ: for a reader, by field, and as one number.

mod align;
mod unified;

use serde_json::{Value, json};

pub use self::unified::{added, removed, unified};
use crate::{Document, Fields, words};

/// The number of words in a shingle. Three in a row are seldom shared by chance, and an edit of one word spoils only
/// three shingles.
const SHINGLE: usize = 3;

/// Returns a unified diff of two documents' Markdown. A title that changed while the text did not is shown as a changed
/// first line.
pub fn documents(old: &Document, new: &Document) -> String {
    let (before, after) = (old.markdown(), new.markdown());
    if before == after && old.title != new.title {
        return unified(&format!("# {}\n", old.title), &format!("# {}\n", new.title));
    }
    unified(&before, &after)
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
