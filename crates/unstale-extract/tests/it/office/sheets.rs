use super::{anchors, office, read, rows, xlsx};

fn sheet(xml: &str, formats: &[&str]) -> String {
    read(&xlsx(xml, formats)).markdown().strip_prefix("## Plans\n\n").unwrap().to_owned()
}

#[test]
fn a_number_is_shown_as_its_format_says() {
    let cases = [
        ("General", "0.30000000000000004", "0.3"),
        ("0.0%", "0.1255", "12.6%"),
        ("0.00", "1.005", "1.01"),
        ("\"$\"#,##0.00", "-1234.5", "-$1,234.50"),
        ("#,##0.00\\ [$€-407]", "1234567", "1,234,567.00 €"),
        ("#,##0;[Red]#,##0", "-5", "-5"),
        ("_($* #,##0_);_($* (#,##0);_($* \"-\"??_)", "-1200", "$(1,200)"),
        ("_($* #,##0_);_($* (#,##0);_($* \"-\"??_)", "0", "$-"),
        ("0.0,,\"M\"", "2500000", "2.5M"),
        ("[&gt;=1000]0.0,\"K\";[&lt;=-1000]-0.0,\"K\";0", "-1500", "-1.5K"),
        ("[&gt;=1000]0.0,\"K\";[&lt;=-1000]-0.0,\"K\";0", "-15", "-15"),
        ("0 \"days\"", "28", "28 days"),
        ("00000", "420", "00420"),
        ("[&lt;=9999999]###-####;(###) ###-####", "2125550100", "(212) 555-0100"),
        ("dd/mm/yy", "45355", "2024-03-04"),
        ("[$-409]mmm-yy;@", "45355", "2024-03"),
        ("m/d/yy h:mm AM/PM", "45355.75", "2024-03-04 18:00"),
        ("h:mm", "0.3958333333333333", "09:30"),
        ("[h]:mm", "1.5", "36:00"),
        ("yyyy-mm-dd", "1", "1900-01-01"),
        ("yyyy-mm-dd", "1e300", "1E300"),
    ];
    for (format, stored, shown) in cases {
        assert_eq!(sheet(&format!("<row><c s='1'><v>{stored}</v></c></row>"), &[format]), shown, "{format}");
    }
}

#[test]
fn the_rows_of_a_sheet_become_titles_and_tables() {
    let cases: [(&[&str], &str, &str); 5] = [
        (&["Fares", "A|B|C", "x||3"], "", "Fares\n\n| A | B | C |\n| --- | --- | --- |\n| x | | 3 |"),
        (&["A|B", "x|1", "", "y|2", "", "Net"], "", "| A | B |\n| --- | --- |\n| x | 1 |\n| y | 2 |\n\nNet"),
        (
            &["A|B", "x|1", "", "C|D", "y|2"],
            "",
            "| A | B |\n| --- | --- |\n| x | 1 |\n\n| C | D |\n| --- | --- |\n| y | 2 |",
        ),
        (&["A|B", "x|1", "|2"], "A2:A1048576", "| A | B |\n| --- | --- |\n| x | 1 |\n| x | 2 |"),
        (
            &["A|Fare", "|May|June", "x|1|2"],
            "B1:C1",
            "| A | Fare May | Fare June |\n| --- | --- | --- |\n| x | 1 | 2 |",
        ),
    ];
    for (cells, merged, expected) in cases {
        assert_eq!(sheet(&format!("{}<mergeCell ref='{merged}'/>", rows(cells)), &[]), expected);
    }
}

#[test]
fn empty_rows_and_columns_cost_nothing() {
    let corners = "<row r='1'><c r='A1'><v>1</v></c><c r='XFD1'><v>2</v></c></row>\
        <row r='1048576'><c r='A1048576'><v>3</v></c><c r='XFD1048576'><v>4</v></c></row>";
    assert_eq!(sheet(corners, &[]), "| 1 | 2 |\n| --- | --- |\n| 3 | 4 |");

    let name = |n: u8| format!("{}{}", char::from(b'A' + n / 26), char::from(b'A' + n % 26));
    let diagonal: String =
        (0..200).map(|n| format!("<row><c r='{}1'><v>7</v></c><c><v>8</v></c></row>", name(n))).collect();
    assert!(sheet(&diagonal, &[]).len() < 200 * 20);
}

#[test]
fn every_sheet_that_is_not_hidden_is_read_with_its_shared_texts() {
    let main = "<workbook><workbookPr date1904='1'/><sheets><sheet name='B' r:id='b.xml'/>\
        <sheet name='Costs' state='hidden' r:id='b.xml'/><sheet name='A' r:id='a.xml'/></sheets></workbook>";
    let parts = [
        ("worksheet", "a.xml", "<worksheet><row><c s='0'><f>TODAY()</f><v>1</v></c></row></worksheet>"),
        ("worksheet", "b.xml", "<worksheet><row><c t='s'><v>0</v></c></row></worksheet>"),
        ("styles", "s.xml", "<styleSheet><cellXfs><xf numFmtId='14'/></cellXfs></styleSheet>"),
        (
            "sharedStrings",
            "t.xml",
            "<sst><si><r><t>Out</t></r><r><t>er_x0020_mole</t></r><rPh><t>x</t></rPh></si></sst>",
        ),
    ];
    let document = read(&office(main, &parts));
    assert_eq!(document.markdown(), "## B\n\nOuter mole\n\n## A\n\n1904-01-02");
    assert_eq!(anchors(&document), ["'B'!A1", "'A'!A1"]);
}

#[test]
fn a_raised_number_in_a_cell_stays_apart_from_the_number_before_it() {
    let raised = |text: &str| format!("<r><rPr><vertAlign val='superscript'/></rPr><t>{text}</t></r>");
    let row = format!("<row><c t='inlineStr'><is><r><t>10</t></r>{}{}</is></c></row>", raised("1"), raised("2"));
    assert_eq!(sheet(&row, &[]), "10^12");
}

#[test]
fn a_formula_with_no_saved_value_is_named_in_a_warning() {
    for (cell, warns) in [("<c><f>A1*2</f><v/></c>", true), ("<c t='str'><f>A2</f><v/></c>", false)] {
        let document = read(&xlsx(&format!("<row><c><v>4</v></c>{cell}</row>"), &[]));
        assert_eq!(document.warnings.concat().contains("no saved value"), warns, "{cell}");
    }
}
