//! From words to paragraphs, lists and headings, in reading order.

use super::{PROSE, Pdf, column, markdown, read, set};

const LEFT: [&str; 3] =
    ["Freight must be handed in on the", "evening before, packed in crates", "that two people can lift."];
const RIGHT: [&str; 3] =
    ["Bicycles travel free of charge on", "all boats that have an open deck", "and a ramp at the stern."];

#[test]
fn columns_are_read_downwards_though_they_are_drawn_across() {
    let rows = (0..3).map(|row| column(72, 600 - 12 * row, &[LEFT[row]]) + &column(240, 600 - 12 * row, &[RIGHT[row]]));
    assert_eq!(markdown(rows.collect::<String>()), format!("{}\n\n{}", LEFT.join(" "), RIGHT.join(" ")));
}

#[test]
fn wide_spaces_that_happen_to_line_up_are_no_gutter() {
    let row = |y| format!("BT /R 10 Tf 72 {y} Td [({}) -850 ({})] TJ ET ", LEFT[0], LEFT[1]);
    assert_eq!(markdown(row(600) + &row(588)).matches(&LEFT[..2].join(" ")).count(), 2);
}

#[test]
fn a_page_that_lies_on_its_side_reads_the_same_and_a_watermark_is_left_out() {
    let watermark = "BT /R 60 Tf 0.7 0.7 -0.7 0.7 200 200 Tm (DRAFT) Tj ET";
    let page = format!("q 0 1 -1 0 612 0 cm {} Q {watermark}", column(72, 500, &LEFT));
    assert_eq!(markdown(page), LEFT.join(" "));
}

#[test]
fn a_broken_word_is_mended_and_a_compound_keeps_its_hyphen() {
    let lines = ["Any long-term guest may ask for compen-", "sation, and so may the owner of a long-", "term mooring."];
    let expected = "Any long-term guest may ask for compensation, and so may the owner of a long-term mooring.";
    assert_eq!(markdown(column(72, 600, &lines)), expected);
}

#[test]
fn headings_are_ranked_by_their_type_and_a_caption_is_none() {
    let titles = [("B 18", "Ferries"), ("B 13", "Timetable"), ("B 10", "Winter"), ("B 10", "Figure 2: The pier")];
    let section = |(at, (font, title)): (usize, &(&str, &str))| {
        set(font, 72, 620 - 80 * at, title) + &column(72, 595 - 80 * at, &PROSE)
    };
    let text = markdown(titles.iter().enumerate().map(section).collect::<String>());
    let headings: Vec<&str> = text.lines().filter(|line| line.starts_with('#')).collect();
    assert_eq!(headings, ["# Ferries", "## Timetable", "### Winter"]);
}

#[test]
fn bookmarks_and_tags_give_headings_their_levels() {
    let body = column(72, 580, &PROSE);
    let outline = "/Outlines<</First<</Title(Ferries)/First<</Title(Timetable)>>>>>>";
    let bookmarked = Pdf { catalog: outline, ..Pdf::of([set("B 18", 72, 610, "Timetable") + &body]) };
    assert!(bookmarked.markdown().starts_with("## Timetable\n"));
    let page = format!("/H3<</MCID 0>>BDC {} EMC {body}", set("R 10", 72, 592, "Timetable"));
    let tagged = Pdf { catalog: "/StructTreeRoot<</K<</S/H3/Pg 20 0 R/K 0>>>>", ..Pdf::of([page]) };
    assert!(tagged.markdown().starts_with("### Timetable\n"));
}

#[test]
fn lists_keep_their_nesting_and_code_its_indents() {
    let item = |x, y, marker, text| set("R 10", x, y, marker) + &set("R 10", x + 18, y, text);
    let list = [item(72, 600, "1.", "Pack"), item(90, 588, "\\225", "Rope"), item(72, 576, "2.", "Sail")].concat();
    let code = set("M 10", 72, 540, "if calm:") + &set("M 10", 96, 528, "row");
    assert_eq!(markdown(list + &code), "1. Pack\n   - Rope\n2. Sail\n\n```\nif calm:\n    row\n```");
}

#[test]
fn running_heads_and_page_numbers_go_and_each_page_has_an_anchor() {
    let texts = ["Boats sail daily.", "Dogs ride free.", "Tea is served."];
    let page = |at: usize| {
        let foot = set("R 8", 280, 30, &format!("Page {} of 3", at + 1));
        set("R 8", 72, 765, "Harbour handbook") + &column(72, 700, &[texts[at]]) + &foot
    };
    let document = read(&Pdf::of((0..3).map(page)).bytes()).unwrap().document;
    let section = &document.sections[0];
    assert_eq!(section.markdown, format!("Harbour handbook\n\n{}", texts.join("\n\n")));
    let anchors: Vec<_> =
        section.anchors.iter().map(|it| (it.name.as_str(), &section.markdown[it.at..it.at + 3])).collect();
    assert_eq!(anchors, [("page=1", "Har"), ("page=2", "Dog"), ("page=3", "Tea")]);
}

#[test]
fn a_number_that_rises_from_page_to_page_stays_unless_it_counts_the_pages() {
    let (head, foot) = (765, 30);
    for (font, y, pattern, first, stays) in [
        ("R 10", head, "Invoice #", 1001, true),
        ("R 8", head, "INV-2026-#", 1001, true),
        ("R 8", foot, "Order no. #", 1001, true),
        ("R 10", head, "Lesson #", 1, true),
        ("R 10", head, "Page #", 1001, false),
        ("R 10", head, "Handbook | #", 1, false),
        ("R 10", head, "# of 3", 1, false),
        ("R 10", foot, "Handbook #", 1, false),
        ("R 8", head, "# Journal of Tides", 1001, false),
    ] {
        let line = |at: usize| pattern.replace('#', &(first + at).to_string());
        let text = Pdf::of((0..3).map(|at| set(font, 72, y, &line(at)) + &column(72, 600, &PROSE))).markdown();
        assert!((0..3).all(|at| text.contains(&line(at)) == stays), "{pattern}: {text}");
    }
}

#[test]
fn a_sentence_goes_on_over_the_end_of_a_page() {
    let pdf = Pdf::of([column(72, 300, &LEFT[..2]), column(72, 600, &LEFT[2..])]);
    assert_eq!(pdf.markdown(), LEFT.join(" "));
}

#[test]
fn a_short_line_on_the_baseline_between_two_letters_is_an_underscore() {
    // The second piece of text begins 4 points after the first ends, and the line lies in that gap.
    let page = |y: usize| {
        format!(
            "BT /R 10 Tf 72 600 Td [(max) -400 (age)] TJ ET {} ",
            (0..40).map(|x| format!("{} {y} 3 0.4 re f ", 80 + 4 * x)).collect::<String>()
        )
    };
    assert_eq!(Pdf::of([page(600)]).markdown().replace('\\', ""), "max_age");
    assert_eq!(Pdf::of([page(500)]).markdown(), "max age");
}
