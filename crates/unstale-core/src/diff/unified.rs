//! Writes a unified diff that is about the size of the edit, and never larger than a fixed bound.

use std::fmt::Write;

use similar::{DiffOp, DiffTag, group_diff_ops};

use super::align::operations;

/// Unchanged lines shown around a change. Markdown has a blank line between blocks, so this is one block.
const CONTEXT_LINES: usize = 2;
/// A line of more bytes than this is longer than any ordinary paragraph, so only excerpts of it are shown.
const LONG_LINE: usize = 2000;
/// Unchanged words and marks shown on each side of a change within a long line.
const CONTEXT_WORDS: usize = 16;
/// The bytes shown of an unchanged long line.
const CONTEXT_BYTES: usize = 200;
/// A run of letters that is longer than this is data, such as base64, and is compared letter by letter.
const LONGEST_WORD: usize = 64;
/// The most bytes shown of each of removed text, added text and context. The limits are separate so that a rewrite
/// shows both the old text and the new.
const MOST_BYTES_EACH: usize = 64 << 10;
const CUT_NOTICE: &str = "\\ The diff is too long, and the rest is left out\n";

/// A unified diff by lines, without file names. It is empty when no line differs.
///
/// `…` marks where a long line is cut. Hunk headers count the lines of the texts, whether or not all are shown.
pub fn unified(old: &str, new: &str) -> String {
    let old: Vec<&str> = old.lines().collect();
    let new: Vec<&str> = new.lines().collect();
    let mut diff = Output::default();
    for hunk in group_diff_ops(operations(&old, &new), CONTEXT_LINES) {
        if diff.is_cut {
            break;
        }
        let (before, after) = extent(&hunk);
        diff.push(Side::Context, &header(before, after));
        for (tag, before, after) in hunk.iter().map(DiffOp::as_tag_tuple) {
            if tag == DiffTag::Equal {
                old[before].iter().for_each(|line| diff.context(line));
            } else {
                diff.change(&old[before], &new[after]);
            }
        }
    }
    if diff.is_cut { diff.text + CUT_NOTICE } else { diff.text }
}

/// The diff of a page that was added. It holds the whole text.
pub fn added(text: &str) -> String {
    whole(header(0..0, 0..text.lines().count()), '+', text)
}

/// The diff of a page that was removed. It holds the whole text.
pub fn removed(text: &str) -> String {
    whole(header(0..text.lines().count(), 0..0), '-', text)
}

fn whole(header: String, mark: char, text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    let mut diff = header + "\n";
    for line in text.lines() {
        let _ = writeln!(diff, "{mark}{line}");
    }
    diff
}

type Span = std::ops::Range<usize>;

fn header(old: Span, new: Span) -> String {
    let [old, new] = [old, new].map(|span| format!("{},{}", span.start + usize::from(!span.is_empty()), span.len()));
    format!("@@ -{old} +{new} @@")
}

/// The items of each side that a group of operations covers.
fn extent(group: &[DiffOp]) -> (Span, Span) {
    let (Some(first), Some(last)) = (group.first(), group.last()) else { return (0..0, 0..0) };
    (first.old_range().start..last.old_range().end, first.new_range().start..last.new_range().end)
}

/// Splits text into words, each with the separator after it, so nothing is lost. Each non-ASCII character ends a piece,
/// which splits scripts without spaces too.
fn words(text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for word in text.split_inclusive(|c: char| !c.is_ascii_alphanumeric()) {
        if word.len() <= LONGEST_WORD {
            words.push(word);
        } else {
            words.extend(word.split_inclusive(|_| true));
        }
    }
    words
}

#[derive(Clone, Copy)]
enum Side {
    Context,
    Removed,
    Added,
}

#[derive(Default)]
struct Output {
    text: String,
    /// The bytes written for each [`Side`].
    used: [usize; 3],
    is_cut: bool,
}

impl Output {
    fn context(&mut self, line: &str) {
        if line.len() <= LONG_LINE {
            self.push(Side::Context, &format!(" {line}"));
        } else {
            self.push(Side::Context, &format!(" {}…", &line[..line.floor_char_boundary(CONTEXT_BYTES)]));
        }
    }

    fn change(&mut self, old: &[&str], new: &[&str]) {
        let has_long_line = |lines: &[&str]| lines.iter().any(|line| line.len() > LONG_LINE);
        if !old.is_empty() && !new.is_empty() && (has_long_line(old) || has_long_line(new)) {
            return self.excerpts(&old.join("\n"), &new.join("\n"));
        }
        old.iter().for_each(|line| self.push(Side::Removed, &format!("-{line}")));
        new.iter().for_each(|line| self.push(Side::Added, &format!("+{line}")));
    }

    /// Shows each changed run of words, before and after, between the words around it.
    fn excerpts(&mut self, old: &str, new: &str) {
        let old = words(old);
        let new = words(new);
        for group in group_diff_ops(operations(&old, &new), CONTEXT_WORDS) {
            if self.is_cut {
                break;
            }
            let (before, after) = extent(&group);
            for (side, mark, words, span) in [(Side::Removed, '-', &old, before), (Side::Added, '+', &new, after)] {
                let opening = if span.start > 0 { "…" } else { "" };
                let closing = if span.end < words.len() { "…" } else { "" };
                let excerpt = format!("{opening}{}{closing}", words[span].concat());
                excerpt.split('\n').for_each(|line| self.push(side, &format!("{mark}{line}")));
            }
        }
    }

    /// Appends as much of a diff line as fits within its side's `MOST_BYTES_EACH`.
    fn push(&mut self, side: Side, line: &str) {
        let room = MOST_BYTES_EACH.saturating_sub(self.used[side as usize]);
        self.used[side as usize] += line.len() + 1;
        if line.len() < room {
            self.text.extend([line, "\n"]);
            return;
        }
        self.is_cut = true;
        if room > CONTEXT_BYTES {
            self.text.extend([&line[..line.floor_char_boundary(room)], "…\n"]);
        }
    }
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
    fn two_edits_far_apart_give_a_short_diff() {
        type Item = fn(usize) -> String;
        let shapes: [(&str, Item); 8] = [
            ("a table", |i| format!("| A{i} | {} |\n", i % 1000)),
            ("a list that repeats", |i| format!("- item {}\n", i % 7)),
            ("equal lines of code", |_| "}\n".into()),
            ("one line of words", |i| format!("word{i} ")),
            ("one line that repeats", |_| "so on ".into()),
            ("one line without spaces", |i| ["東", "京", "の", "港", "へ"][i * i % 5].into()),
            ("one word", |i| format!("{:x}", i * 7919 % 251)),
            ("long lines", |i| format!("word{i}{}", if i % 5000 == 0 { '\n' } else { ' ' })),
        ];
        for (shape, item) in shapes {
            let mut items: Vec<String> = (0..50_000).map(item).collect();
            let old = items.concat();
            items[3].insert_str(0, "FIRST");
            items[49_000] = format!("SECOND{}", items[49_000]);
            items.remove(20_001);
            let diff = unified(&old, &items.concat());
            let is_added = |word: &str| diff.lines().any(|line| line.starts_with('+') && line.contains(word));
            assert!(is_added("FIRST") && is_added("SECOND") && diff.len() < 3000, "{shape}: {} bytes", diff.len());
        }
    }

    #[test]
    fn a_huge_rewrite_shows_the_start_of_both_sides_and_says_that_it_is_cut() {
        for separator in ['\n', ' '] {
            let page = |word: &str| (0..150_000).map(|i| format!("{word}{i}{separator}")).collect::<String>();
            let diff = unified(&page("old"), &page("new"));
            assert!(diff.contains("\n-old0") && diff.contains("\n+new0") && diff.ends_with(CUT_NOTICE));
            assert!(diff.len() < 3 * MOST_BYTES_EACH);
        }
    }

    #[test]
    fn a_page_that_came_or_went_is_shown_whole() {
        for text in ["", "one", "one\n\ntwo\n"] {
            assert_eq!((added(text), removed(text)), (unified("", text), unified(text, "")));
        }
        let long = "word ".repeat(MOST_BYTES_EACH);
        assert!(added(&long).contains(&long));
    }
}
