use std::collections::HashSet;

use super::*;
use crate::Section;

fn sentence(random: &mut fastrand::Rng) -> String {
    let word = |random: &mut fastrand::Rng| (0..random.usize(2..9)).map(|_| random.lowercase()).collect::<String>();
    format!("The {}.", (0..random.usize(6..24)).map(|_| word(random)).collect::<Vec<_>>().join(" "))
}

fn paragraph(random: &mut fastrand::Rng) -> String {
    (0..random.usize(1..5)).map(|_| sentence(random)).collect::<Vec<_>>().join(" ")
}

fn cut(title: &str, markdown: &str) -> Vec<Chunk> {
    chunks("docs", "https://example.com/a", &Document::text(title, markdown))
}

fn hashes(chunks: &[Chunk]) -> Vec<Hash> {
    chunks.iter().map(|chunk| chunk.hash).collect()
}

#[test]
fn a_chunk_is_embedded_under_its_title_and_nearest_headings() {
    let body = "Words enough to stand alone. ".repeat(10);
    let body = body.trim();
    let chunks = cut("Guide", &format!("# Guide\n\n{body}\n\n## Setup\n\n### Linux\n\n{body}\n\n### C#\n\n{body}"));
    let headings: Vec<_> = chunks.iter().map(|chunk| chunk.heading.as_str()).collect();
    assert_eq!(headings, ["Guide", "Guide > Setup > Linux", "Guide > Setup > C#"]);
    assert_eq!(chunks[0].embedded, format!("# Guide\n\n{body}"));
    assert_eq!(chunks[2].embedded, format!("Guide > Setup\n\n### C#\n\n{body}"));
    assert!(
        chunks.iter().all(|chunk| chunk.embedded.ends_with(&chunk.text) && chunk.hash == Hash::of(&chunk.embedded))
    );
}

#[test]
fn renumbering_sections_changes_what_is_shown_and_no_id() {
    for dot in [".", ""] {
        let page = |n: u32| {
            let text = "Text of the section. ".repeat(30);
            let markdown = format!("- {n}.1. Setup\n\n## {n}.1{dot} Setup\n\n{text}\n\n## {n}.2{dot} Use\n\n{text}");
            cut(&format!("Chapter {n}. Guide"), &markdown)
        };
        let (old, new) = (page(4), page(5));
        assert!(old.iter().zip(&new).all(|(old, new)| old.id == new.id && old.text != new.text));
        assert_eq!(new.last().unwrap().heading, format!("5.2{dot} Use"));
    }
}

#[test]
fn a_renumbered_cross_reference_keeps_its_passage_and_gets_a_new_id() {
    let page =
        |n: u32| cut("Guide", &format!("See Section\u{a0}E.{n}. The limits are in Table {n}.4, below.")).remove(0);
    let (old, new) = (page(19), page(21));
    assert_eq!(new.text, "See Section\u{a0}E.21. The limits are in Table 21.4, below.");
    assert_eq!(new.embedded, "Guide\n\nSee Section. The limits are in Table, below.");
    assert!(old.hash == new.hash && old.id != new.id);
}

#[test]
fn numbers_that_name_something_are_embedded() {
    for name in ["Chapter 11", "Section 7.4 of RFC 9110", "Section 164.512", "Section 1.61-2", "Part 2.1(b)", "in 2.1"]
    {
        assert!(cut("", &format!("This is {name} here."))[0].embedded.contains(name), "{name}");
    }
}

#[test]
fn versions_years_and_measures_in_headings_are_embedded() {
    for heading in ["3.5 mm jack", "2.0 Migration", "1.2.3", "2024. A review", "E. coli", "802.11 Frames", "10 Tips"] {
        assert!(cut("", &format!("## {heading}\n\nText."))[0].embedded.contains(heading), "{heading}");
    }
    assert!(cut("", "## 2.1 Fixes\n\nOne.\n\n## 2.0 Features\n\nTwo.")[0].embedded.contains("2.1 Fixes"));
}

#[test]
fn an_insertion_or_edit_changes_only_the_chunks_beside_it() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut changed = 0;
    for round in 0..60 {
        let joint = ["\n\n", "\n- ", " "][round % 3];
        let mut blocks: Vec<_> = (0..120).map(|_| paragraph(&mut random)).collect();
        let old: HashSet<_> = hashes(&cut("T", &blocks.join(joint))).into_iter().collect();
        let at = random.usize(..blocks.len());
        if round % 2 == 0 {
            blocks.insert(at, paragraph(&mut random));
        } else {
            blocks[at].push_str(" More.");
        }
        let new = hashes(&cut("T", &blocks.join(joint))).iter().filter(|hash| !old.contains(hash)).count();
        assert!((1..=4).contains(&new), "{new} chunks changed");
        changed += new;
    }
    assert!(changed < 100, "{changed} chunks changed in 60 edits");
}

#[test]
fn a_cut_paragraph_keeps_each_sentence_whole_and_overlaps() {
    let mut random = fastrand::Rng::with_seed(2);
    let sentences: Vec<_> = (0..100).map(|_| sentence(&mut random)).collect();
    let chunks = cut("T", &sentences.join(" "));
    assert!(chunks.len() > 5);
    assert!(sentences.iter().all(|sentence| chunks.iter().any(|chunk| chunk.text.contains(sentence))));
    assert!(chunks.windows(2).all(|pair| pair[0].text.contains(pair[1].text.split_inclusive('.').next().unwrap())));
}

#[test]
fn a_split_table_repeats_its_header_and_split_code_is_fenced_again() {
    let rows: String = (0..300).map(|i| format!("| Plan {i} | {i}9.50 |\n")).collect();
    let table = cut("T", &format!("| Plan | Price |\n|---|---|\n{rows}"));
    assert!(table.len() > 3 && table.iter().all(|chunk| chunk.text.starts_with("| Plan | Price |\n|---|---|\n| Plan")));
    assert_eq!(table.iter().map(|chunk| chunk.text.lines().count() - 2).sum::<usize>(), 300);

    let lines: String = (0..200).map(|i| format!("# step {i}\n    run({i})\n\n")).collect();
    let code = cut("T", &format!("```python\n{lines}```"));
    assert!(code.len() > 3 && code.iter().all(|chunk| chunk.heading.is_empty()));
    assert!(code.iter().all(|chunk| chunk.text.starts_with("```python\n# step") && chunk.text.ends_with("\n```")));
}

#[test]
fn an_identity_is_one_chunk_and_a_title_alone_gives_one() {
    let identity = Section::new(ChunkType::Identity, "Desk\n\nPrice: 5\n\n".repeat(300));
    let record = Document { title: "Desk".into(), sections: vec![identity], ..Document::default() };
    assert_eq!(chunks("s", "u", &record).len(), 1);
    assert_eq!(cut("Only a title", "")[0].text, "Only a title");
    assert_eq!(cut("", " \n"), []);
}

#[test]
fn repeated_text_shares_a_hash_but_no_id() {
    let chunks = cut("T", &format!("## Note\n\n{}\n\n", "Same words. ".repeat(40)).repeat(2));
    assert_eq!(chunks[0].hash, chunks[1].hash);
    assert_ne!(chunks[0].id, chunks[1].id);
}

#[test]
fn any_markdown_is_served_in_full_in_chunks_of_bounded_size() {
    let pieces = [
        "\n", "\n\n", "# ", "## 1.2. ", "```", "~~~\n", "| a ", "|---|\n", "- ", "  ", ". ", "===\n", "語。", "é", ":",
    ];
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..300 {
        let (mut markdown, mut marks) = (String::new(), Vec::new());
        for i in 0..random.usize(1..60) {
            let repeats = if random.u8(..12) == 0 { random.usize(..900) } else { 1 };
            markdown += &pieces[random.usize(..pieces.len())].repeat(repeats);
            if random.bool() {
                let mark = char::from_u32(0x3400 + i as u32).unwrap();
                marks.push(mark);
                markdown.push(mark);
            }
        }
        let chunks = cut("T", &markdown);
        assert!(marks.iter().all(|mark| chunks.iter().any(|chunk| chunk.text.contains(*mark))), "{markdown:?}");
        assert!(chunks.iter().all(|chunk| chunk.text.len() < 2400 && !chunk.text.trim().is_empty()), "{markdown:?}");
    }
}

#[test]
fn tokens_are_estimated_by_script() {
    assert_eq!([estimate_tokens(""), estimate_tokens("four byte words."), estimate_tokens("日本語")], [0, 4, 3]);
}

/// Returns each chunk's anchors as `name@offset`. In `markdown`, `{name}` stands for the mark of an anchor.
fn anchors_of(markdown: &str) -> Vec<String> {
    let marked = markdown.replace('{', "\u{2}").replace('}', "\u{3}");
    let listed = |chunk: &Chunk| chunk.anchors.iter().map(|it| format!("{}@{}", it.name, it.at)).collect::<Vec<_>>();
    cut("Guide", &marked).iter().map(|chunk| listed(chunk).join(" ")).collect()
}

#[test]
fn a_chunk_has_the_anchor_that_it_stands_beneath() {
    let body = "Words enough to stand alone. ".repeat(10);
    let cases: [(&str, &[&str]); 5] = [
        ("BODY\n\n## {a}A\n\nBODY\n\n{b}## B\n\nBODY\n\n## C{c}\n\nBODY", &["", "a@0", "b@0", "c@0"]),
        ("## A{a}\n\nBODY\n\n### B{b}\n\nBODY\n\n### No id\n\nBODY\n\n## No id\n\nBODY", &["a@0", "b@0", "a@0", ""]),
        ("{page=1}# A\n\nBODY\n\n# B\n\nBODY\n\n{page=2}# C\n\nBODY", &["page=1@0", "page=1@0", "page=2@0"]),
        ("## A{a}\n\nShort.\n\n## B{b}\n\nShort.", &["a@0 b@14"]),
        ("### `f()`{f}\n\nShort.\n\n### `g()`{g}\n\n### `h()`{h}\n\nShort.", &["f@0", "h@0 g@0"]),
    ];
    for (markdown, expected) in cases {
        assert_eq!(anchors_of(&markdown.replace("BODY", body.trim())), expected, "{markdown}");
    }
}

#[test]
fn anchors_change_no_chunk_and_no_id() {
    let mut random = fastrand::Rng::with_seed(7);
    let sections: Vec<_> = (0..30).map(|n| (n, paragraph(&mut random))).collect();
    let chunked = |mark: &dyn Fn(i32) -> String| {
        let markdown: String =
            sections.iter().map(|(n, text)| format!("## Part {n}{}\n\n{text}\n\n", mark(*n))).collect();
        cut("Guide", &markdown).into_iter().map(|chunk| (chunk.id, chunk.text)).collect::<Vec<_>>()
    };
    assert_eq!(chunked(&|n| crate::anchor::mark(&format!("part-{n}"))), chunked(&|_| String::new()));
}
