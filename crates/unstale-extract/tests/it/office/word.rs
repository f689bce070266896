use super::{anchors, docx, read};

fn run(text: &str) -> String {
    format!("<w:r><w:t>{text}</w:t></w:r>")
}

fn paragraph(properties: &str, text: &str) -> String {
    format!("<w:p><w:pPr>{properties}</w:pPr>{}</w:p>", run(text))
}

#[test]
fn a_paragraph_of_word_reads_as_it_is_shown() {
    let styled = |style: &str, text: &str| format!("<w:r><w:rPr>{style}</w:rPr><w:t>{text}</w:t></w:r>");
    let raised = |text: &str| styled("<w:vertAlign w:val='superscript'/>", text);
    let mark = |kind: &str| format!("<w:r><w:fldChar w:fldCharType='{kind}'/></w:r>");
    let text_box = format!("<w:txbxContent>{}</w:txbxContent>", paragraph("", "Boxed"));
    let cases = [
        (run("Deck") + &styled("<w:b/>", "hands &amp; cooks"), "Deckhands & cooks"),
        (format!("<w:del>{}</w:del><w:ins>{}</w:ins>", run("20"), run("28")), "28"),
        (format!("<w:moveFrom>{}</w:moveFrom><w:moveTo>{}</w:moveTo>", run("a"), run("b")), "b"),
        (format!("<w:pPr><w:rPr><w:del/></w:rPr></w:pPr>{}</w:p><w:p>{}", run("one "), run("line")), "one line"),
        (styled("<w:vanish/>", "secret") + &styled("<w:vanish w:val='0'/>", "shown"), "shown"),
        (styled("<w:strike/>", "$49 ") + &run("$39"), "~~$49~~ $39"),
        (run("10") + &raised("1") + &raised("2"), "10^12"),
        (mark("begin") + &run("REF x") + &mark("separate") + &run("Table 2") + &mark("end"), "Table 2"),
        (run("5 ") + &styled("<w:rFonts w:ascii='Symbol'/>", "m") + &run("g"), "5 μg"),
        (run("# no *heading*"), "\\# no \\*heading\\*"),
        ("<w:r><w:sym w:font='Wingdings' w:char='F0FC'/></w:r>".into(), "✓"),
        (
            format!(
                "{}<w:r><mc:AlternateContent><mc:Choice>{text_box}</mc:Choice><mc:Fallback>{text_box}</mc:Fallback>\
                 </mc:AlternateContent></w:r>",
                run("Before")
            ),
            "Before\n\nBoxed",
        ),
        (
            format!(
                "<m:oMath><m:f><m:num><m:rad><m:deg/><m:e>{}</m:e></m:rad></m:num><m:den>{}</m:den></m:f></m:oMath>",
                run("50"),
                run("a+b")
            ),
            "(√50)/(a+b)",
        ),
    ];
    for (content, expected) in cases {
        assert_eq!(read(&docx(&format!("<w:p>{content}</w:p>"), &[])).markdown(), expected);
    }
}

#[test]
fn headings_of_word_come_from_styles_and_outline_levels() {
    let styles = "<w:styles><w:style w:styleId='Titel'><w:name w:val='Title'/></w:style>\
        <w:style w:styleId='berschrift1'><w:name w:val='heading 1'/><w:basedOn w:val='Own'/></w:style>\
        <w:style w:styleId='Own'><w:name w:val='Own'/><w:basedOn w:val='berschrift1'/></w:style></w:styles>";
    let body = [
        paragraph("<w:pStyle w:val='Titel'/>", "Handbook"),
        paragraph("<w:pStyle w:val='TOC1'/>", "Leave 3"),
        format!("<w:p><w:pPr><w:pStyle w:val='Own'/></w:pPr><w:bookmarkStart w:name='leave'/>{}</w:p>", run("Leave")),
        paragraph("<w:outlineLvl w:val='1'/>", "Sickness"),
        paragraph("<w:pStyle w:val='Own'/><w:outlineLvl w:val='9'/>", "Text"),
    ];
    let document = read(&docx(&body.concat(), &[("styles", "styles.xml", styles)]));
    assert_eq!(document.markdown(), "# Handbook\n\n## Leave\n\n### Sickness\n\nText");
    assert_eq!(document.title, "Handbook");
    assert_eq!(anchors(&document), ["leave"]);
}

#[test]
fn lists_of_word_have_the_numbers_that_word_shows() {
    let numbering = "<w:numbering><w:abstractNum w:abstractNumId='0'>\
        <w:lvl w:ilvl='0'><w:start w:val='4'/><w:numFmt w:val='decimal'/><w:lvlText w:val='%1.'/></w:lvl>\
        <w:lvl w:ilvl='1'><w:numFmt w:val='lowerRoman'/><w:lvlText w:val='%1(%2)'/></w:lvl>\
        <w:lvl w:ilvl='2'><w:numFmt w:val='bullet'/><w:lvlText w:val='o'/></w:lvl></w:abstractNum>\
        <w:num w:numId='1'><w:abstractNumId w:val='0'/></w:num><w:num w:numId='2'><w:abstractNumId w:val='0'/>\
        <w:lvlOverride w:ilvl='0'><w:startOverride w:val='1'/></w:lvlOverride></w:num></w:numbering>";
    let item = |(list, level): (u8, u8)| {
        paragraph(&format!("<w:numPr><w:ilvl w:val='{level}'/><w:numId w:val='{list}'/></w:numPr>"), "x")
    };
    let body = [(1, 0), (1, 1), (1, 1), (1, 2), (0, 0), (1, 0), (1, 1), (2, 0), (2, 0)].map(item).concat();
    assert_eq!(
        read(&docx(&body, &[("numbering", "n.xml", numbering)])).markdown(),
        "4. x\n   - 4(i) x\n   - 4(ii) x\n     - x\n\nx\n\n5. x\n   - 5(i) x\n1. x\n2. x"
    );
}

#[test]
fn a_merged_cell_of_word_stands_in_each_place_that_it_covers() {
    let cell = |(merge, text): &(&str, &str)| format!("<w:tc><w:tcPr>{merge}</w:tcPr>{}</w:tc>", paragraph("", text));
    let row = |cells: &[(&str, &str)]| format!("<w:tr>{}</w:tr>", cells.iter().map(cell).collect::<String>());
    let rows = [
        row(&[("", "Plan"), ("", "May"), ("", "June")]),
        row(&[("<w:vMerge w:val='restart'/>", "Ketch"), ("<w:gridSpan w:val='2'/>", "a|b")]),
        row(&[("", "Deleted")]).replace("<w:tr>", "<w:tr><w:trPr><w:del/></w:trPr>"),
        row(&[("<w:vMerge/>", ""), ("", ""), ("", "9")]),
    ];
    assert_eq!(
        read(&docx(&format!("<w:tbl>{}</w:tbl>", rows.concat()), &[])).markdown(),
        "| Plan | May | June |\n| --- | --- | --- |\n| Ketch | a\\|b | a\\|b |\n| Ketch | | 9 |"
    );
}

#[test]
fn a_footnote_follows_its_paragraph_even_if_it_refers_to_itself() {
    let reference = "<w:r><w:footnoteReference w:id='7'/></w:r>";
    let notes =
        format!("<w:footnotes><w:footnote w:id='7'><w:p>{}{reference}</w:p></w:footnote></w:footnotes>", run("Net."));
    let body = format!("<w:p>{}{reference}</w:p>{}", run("It costs 49"), paragraph("", "Next"));
    assert_eq!(read(&docx(&body, &[("footnotes", "f.xml", &notes)])).markdown(), "It costs 49[1]\n\n[1] Net.\n\nNext");
}

#[test]
fn text_that_is_embedded_as_another_file_is_named_in_a_warning() {
    let document = read(&docx(&format!("{}<w:altChunk r:id='a.html'/>", paragraph("", "Terms")), &[]));
    assert_eq!(document.markdown(), "Terms");
    assert!(document.warnings[0].contains("embedded as another file"));
}
