//! OpenDocument texts, presentations and spreadsheets, as LibreOffice saves them.

mod styles;
mod text;

use super::Content;
use super::blocks::{flattened, sole_heading};
use super::package::Package;
use super::sheet::{CELL_COST, Sheet};
use super::slides::Slide;
use super::workbook::{Cell, MAX_COLUMNS, Row};
use super::xml::{Element, Xml};
use crate::Refusal;
use text::{TextReader, UNSHOWN};

/// The part that holds the document's body.
pub const CONTENT: &str = "content.xml";
/// The classes of frames that are repeated on each slide.
const FOOTERS: [&str; 4] = ["header", "footer", "date-time", "page-number"];

pub fn read(package: &Package) -> Result<Content, Refusal> {
    if package.optional_tree(Some("META-INF/manifest.xml"))?.find("encryption-data").is_some() {
        return Err(super::password_protected());
    }
    let mut reader = TextReader::new(package);
    package.optional_tree(Some("styles.xml"))?.all("styles").for_each(|list| reader.styles.add(list));
    let mut xml = package.xml(CONTENT)?;
    while let Some(element) = xml.next_start()? {
        match element.name() {
            "automatic-styles" => reader.styles.add(&xml.complete(element)?),
            "text" => return text(xml, reader),
            "presentation" | "drawing" => return presentation(xml, reader),
            "spreadsheet" => return spreadsheet(xml, reader),
            _ => {}
        }
    }
    Err(Refusal::Unsupported("an archive that holds no text, presentation or spreadsheet".into()))
}

fn text(mut xml: Xml, mut reader: TextReader) -> Result<Content, Refusal> {
    let mut blocks = Vec::new();
    while let Some(element) = xml.next_start()? {
        // A section may hold the whole document, so it is entered, and not read at once.
        if element.name() != "section" || element.is("display", "none") {
            reader.block(&xml.complete(element)?, &mut blocks)?;
            blocks.append(&mut reader.due_notes);
        }
    }
    Ok(Content { title: reader.title.or_else(|| sole_heading(&blocks)), blocks, warning: None })
}

fn presentation(mut xml: Xml, mut reader: TextReader) -> Result<Content, Refusal> {
    let mut content = Content::default();
    let mut number = 0;
    while let Some(page) = xml.next_of(&["page"])? {
        number += 1;
        let mut slide = Slide::default();
        for shape in &page.children {
            match &*shape.attribute("class").unwrap_or_default() {
                _ if shape.name() == "notes" => {
                    for frame in shape.children.iter().filter(|frame| !is_footer(frame)) {
                        reader.block(frame, &mut slide.notes)?;
                    }
                }
                "title" if slide.title.is_empty() => slide.title = flattened(&reader.content(shape)?),
                _ if is_footer(shape) => {}
                _ => reader.block(shape, &mut slide.blocks)?,
            }
        }
        content.push_slide(slide, number, page.attribute("name").unwrap_or_default());
    }
    Ok(content)
}

fn is_footer(frame: &Element) -> bool {
    frame.attribute("class").is_some_and(|class| FOOTERS.contains(&&*class))
}

fn spreadsheet(mut xml: Xml, mut reader: TextReader) -> Result<Content, Refusal> {
    let mut content = Content::default();
    let mut sheet = Sheet::default();
    let mut is_hidden = false;
    let mut number = 1;
    while let Some(element) = xml.next_start()? {
        match element.name() {
            "table" => {
                sheet.write(&mut content.blocks, reader.package)?;
                let name = element.attribute("name").unwrap_or_default();
                sheet = Sheet { anchor: name.clone(), name, ..Sheet::default() };
                is_hidden = reader.styles.is_hidden_sheet(&element);
                number = 1;
            }
            "table-row" if !is_hidden => {
                let repeats = element.number("number-rows-repeated").unwrap_or(1).min(u32::MAX as usize);
                let cells = cells(&xml.complete(element)?, number, &mut sheet, &mut reader)?;
                if !cells.is_empty() {
                    let size: usize = cells.iter().map(|cell| cell.text.len() + CELL_COST).sum();
                    reader.package.count_text(size.saturating_mul(repeats.saturating_sub(1)))?;
                    sheet.rows.extend((number..number + repeats).map(|number| Row { number, cells: cells.clone() }));
                }
                number += repeats;
            }
            name if UNSHOWN.contains(&name) || matches!(name, "shapes" | "dde-links") => drop(xml.complete(element)?),
            _ => {}
        }
    }
    sheet.write(&mut content.blocks, reader.package)?;
    Ok(content)
}

/// Returns the filled cells of a row, and adds those that are merged to the sheet's list.
fn cells(row: &Element, number: usize, sheet: &mut Sheet, reader: &mut TextReader) -> Result<Vec<Cell>, Refusal> {
    let mut cells = Vec::new();
    let mut start: usize = 0;
    for cell in row.children.iter().filter(|cell| cell.name().ends_with("table-cell")) {
        let count = |name: &str| cell.number(name).unwrap_or(1).clamp(1, u32::MAX as usize);
        let columns = start..(start + count("number-columns-repeated")).min(MAX_COLUMNS);
        start = columns.end;
        let text = if cell.name() == "table-cell" { shown(cell, reader)? } else { String::new() };
        if text.is_empty() {
            continue;
        }
        let last = (number + count("number-rows-spanned") - 1, columns.start + count("number-columns-spanned") - 1);
        if last != (number, columns.start) {
            sheet.merged.insert((number, columns.start), last);
        }
        reader.package.count_text((text.len() + CELL_COST).saturating_mul(columns.len()))?;
        let value = cell.attribute("value").and_then(|value| value.parse().ok());
        cells.extend(columns.map(|column| Cell { column, text: text.clone(), number: value }));
    }
    Ok(cells)
}

/// A cell holds its text as it was shown. A date is taken from its value all the same, which is in ISO 8601.
fn shown(cell: &Element, reader: &mut TextReader) -> Result<String, Refusal> {
    if let Some(date) = cell.attribute("date-value") {
        return Ok(date.trim_end_matches("T00:00:00").replace('T', " "));
    }
    let text = flattened(&reader.content(cell)?);
    let value = || ["string-value", "value", "boolean-value"].iter().find_map(|name| cell.attribute(name));
    Ok(if text.is_empty() { value().unwrap_or_default() } else { text })
}
