//! Excel workbooks, one row at a time, for documents and for records. A formula gives the value that was saved with it.

mod dates;
mod number_format;
mod records;

use std::collections::HashMap;

use super::Content;
use super::package::{Package, damaged};
use super::sheet::{CELL_COST, Sheet};
use super::xml::{Element, Xml};
use crate::Refusal;
pub use number_format::NumberFormat;
pub use records::sheets;

/// Excel's last column is `XFD`.
pub const MAX_COLUMNS: usize = 16_384;
/// The most bytes of shared texts, which are all held in memory.
const MAX_SHARED_BYTES: usize = 256 << 20;

/// A filled cell.
#[derive(Clone)]
pub struct Cell {
    /// The first column is 0.
    pub column: usize,
    /// The cell as it is shown.
    pub text: String,
    /// The cell's value, if it is shown as a quantity. A date, a percentage and a code such as `00420` have none.
    pub number: Option<f64>,
}

#[derive(Clone)]
pub struct Row {
    /// The first row is 1.
    pub number: usize,
    /// The filled cells, from the left.
    pub cells: Vec<Cell>,
}

impl Row {
    pub fn text_at(&self, column: usize) -> Option<&str> {
        self.cells.binary_search_by_key(&column, |cell| cell.column).ok().map(|index| &*self.cells[index].text)
    }
}

/// What all sheets of a workbook share.
struct Workbook {
    /// The name and the part of each sheet that is not hidden.
    sheets: Vec<(String, String)>,
    texts: Vec<Box<str>>,
    formats: HashMap<usize, NumberFormat>,
    /// The id of the number format of each cell style.
    styles: Vec<usize>,
    counts_from_1904: bool,
}

/// The place that reading has reached in one sheet.
struct SheetReader {
    xml: Xml,
    last_row: usize,
    /// The merged cells, which are known only after the last row.
    merged: HashMap<(usize, usize), (usize, usize)>,
    /// True if a formula has no saved value, as in a workbook that a script wrote.
    lacks_values: bool,
}

pub(super) fn read(package: &Package, main: &str) -> Result<Content, Refusal> {
    let workbook = Workbook::open(package, main)?;
    let mut content = Content::default();
    for (name, part) in &workbook.sheets {
        let mut reader = SheetReader::open(package, part)?;
        let mut rows = Vec::new();
        while let Some(row) = workbook.next_row(&mut reader, package)? {
            rows.push(row);
        }
        if reader.lacks_values {
            let warning = "formulas with no saved value were left out; open the workbook, and save it again from Excel";
            content.warning = Some(warning.into());
        }
        let anchor = format!("'{}'!A1", name.replace('\'', "''"));
        Sheet { name: name.clone(), anchor, rows, merged: reader.merged }.write(&mut content.blocks, package)?;
    }
    Ok(content)
}

impl SheetReader {
    fn open(package: &Package, part: &str) -> Result<Self, Refusal> {
        Ok(Self { xml: package.xml(part)?, last_row: 0, merged: HashMap::new(), lacks_values: false })
    }
}

impl Workbook {
    fn open(package: &Package, main: &str) -> Result<Self, Refusal> {
        let relations = package.relations(main)?;
        let root = package.tree(main)?;
        let mut sheets = Vec::new();
        for sheet in root.child("sheets").into_iter().flat_map(|list| list.all("sheet")) {
            if sheet.attribute("state").is_none_or(|state| state == "visible") {
                let part = sheet.relation("id").and_then(|id| relations.part(&id));
                let part = part.ok_or_else(|| damaged("a sheet is missing"))?;
                sheets.push((sheet.attribute("name").unwrap_or_default(), part.to_owned()));
            }
        }
        let style_sheet = package.optional_tree(relations.of_kind("styles"))?;
        let listed = |list: &'static str, name: &'static str| {
            style_sheet.child(list).into_iter().flat_map(move |it| it.all(name))
        };
        let mut formats: HashMap<_, _> = number_format::built_in().collect();
        let custom = |it: &Element| Some((it.number("numFmtId")?, NumberFormat::parse(&it.attribute("formatCode")?)));
        formats.extend(listed("numFmts", "numFmt").filter_map(custom));
        let shared = relations.of_kind("sharedStrings").filter(|part| package.has(part));
        Ok(Self {
            sheets,
            texts: shared.map_or(Ok(Vec::new()), |part| shared_texts(package.xml(part)?))?,
            formats,
            styles: listed("cellXfs", "xf").map(|style| style.number("numFmtId").unwrap_or(0)).collect(),
            counts_from_1904: root.child("workbookPr").is_some_and(|settings| settings.is_true("date1904")),
        })
    }

    /// Returns the next row that has a filled cell.
    fn next_row(&self, reader: &mut SheetReader, package: &Package) -> Result<Option<Row>, Refusal> {
        while let Some(element) = reader.xml.next_of(&["row", "mergeCell"])? {
            if element.name() == "mergeCell" {
                let range = element.attribute("ref").unwrap_or_default();
                reader.merged.extend(range.split_once(':').and_then(|(first, last)| place(first).zip(place(last))));
                continue;
            }
            reader.last_row = element.number("r").unwrap_or(reader.last_row + 1).min(u32::MAX as usize);
            let mut cells = Vec::new();
            let mut next_column = 0;
            for cell in element.all("c") {
                let column = cell.attribute("r").and_then(|name| place(&name)).map_or(next_column, |place| place.1);
                next_column = column + 1;
                let (text, number) = self.value(cell)?;
                // A formula whose value is an empty text has the type `str`.
                reader.lacks_values |=
                    text.is_empty() && number.is_none() && cell.child("f").is_some() && !cell.is("t", "str");
                package.count_text(text.len())?;
                if column < MAX_COLUMNS && !text.trim().is_empty() {
                    package.count_text(CELL_COST)?;
                    cells.push(Cell { column, text, number });
                }
            }
            if !cells.is_empty() {
                cells.sort_by_key(|cell| cell.column);
                return Ok(Some(Row { number: reader.last_row, cells }));
            }
        }
        Ok(None)
    }

    fn value(&self, cell: &Element) -> Result<(String, Option<f64>), Refusal> {
        let stored = cell.child("v").map(Element::text).unwrap_or_default();
        let text = match cell.attribute("t").as_deref() {
            _ if stored.is_empty() => cell.child("is").map(rich_text).unwrap_or_default(),
            Some("s") => {
                let shared = stored.trim().parse().ok().and_then(|index: usize| self.texts.get(index));
                shared.ok_or_else(|| damaged("a cell's text is missing"))?.to_string()
            }
            Some("b") => if matches!(stored.trim(), "1" | "true") { "TRUE" } else { "FALSE" }.into(),
            Some("d") => stored.trim_end_matches('Z').trim_end_matches("T00:00:00").replace('T', " "),
            None | Some("n") => {
                let Some(number) = stored.trim().parse().ok().filter(|it: &f64| it.is_finite()) else {
                    return Ok((stored, None));
                };
                let id = self.styles.get(cell.number("s").unwrap_or(0));
                let format = id.and_then(|id| self.formats.get(id)).unwrap_or(&self.formats[&0]);
                return Ok((format.show(number, self.counts_from_1904), format.is_quantity().then_some(number)));
            }
            Some(_) => unescaped(&stored),
        };
        Ok((text, None))
    }
}

fn shared_texts(mut xml: Xml) -> Result<Vec<Box<str>>, Refusal> {
    let mut texts = Vec::new();
    let mut bytes = 0;
    while let Some(item) = xml.next_of(&["si"])? {
        let text: Box<str> = rich_text(&item).into();
        bytes += text.len() + size_of::<Box<str>>();
        if bytes > MAX_SHARED_BYTES {
            let limit = MAX_SHARED_BYTES >> 20;
            return Err(Refusal::Limit(format!("the workbook has more than {limit} MiB of text; save it as CSV")));
        }
        texts.push(text);
    }
    Ok(texts)
}

/// Returns the text of all runs, without the phonetic guides that Japanese text has beside them.
fn rich_text(item: &Element) -> String {
    let mut text: String = item.all("t").map(Element::text).collect();
    let mut was_raised = false;
    for run in item.all("r") {
        let own: String = run.all("t").map(Element::text).collect();
        let is_raised = run.at(&["rPr", "vertAlign"]).is_some_and(|it| it.is("val", "superscript"));
        let is_number = own.trim_start_matches(['-', '−']).starts_with(char::is_numeric);
        // An exponent or a footnote's number would otherwise become part of the number before it.
        if is_raised && !was_raised && is_number && text.ends_with(char::is_numeric) {
            text.push('^');
        }
        text.push_str(&own);
        was_raised = is_raised;
    }
    unescaped(&text)
}

/// Resolves Excel's own escapes, such as `_x000D_` for a carriage return.
fn unescaped(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("_x") {
        out.push_str(before);
        let digits = after.get(..5).and_then(|escape| escape.strip_suffix('_'));
        match digits.and_then(|digits| char::from_u32(u32::from_str_radix(digits, 16).ok()?)) {
            Some(character) => {
                out.push(character);
                rest = &after[5..];
            }
            None => {
                out.push_str("_x");
                rest = after;
            }
        }
    }
    out + rest
}

/// Returns the row and the column of a cell's name, such as `B7`.
fn place(name: &str) -> Option<(usize, usize)> {
    let letters = name.bytes().take_while(u8::is_ascii_alphabetic).take("XFD".len());
    let column = letters.clone().fold(0, |sum, letter| sum * 26 + usize::from(letter.to_ascii_uppercase() - b'A') + 1);
    Some((name[letters.count()..].parse().ok()?, column.checked_sub(1)?))
}
