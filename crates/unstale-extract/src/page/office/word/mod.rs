//! Word files, read as they are with all tracked changes accepted. Running heads, comments and hidden text are left out.

mod numbering;
mod styles;

use std::collections::HashMap;

use super::blocks::{Block, flattened, sole_heading};
use super::line::{self, Line, Look};
use super::package::{Package, Relations};
use super::table::{self, CELL_OVERHEAD, MAX_SPAN, Place};
use super::xml::Element;
use super::{Content, drawing, formula};
use crate::Refusal;
use numbering::Numbering;
use styles::{Format, Role, Styles};

/// The elements that the body is read by, one at a time.
const BLOCKS: [&str; 6] = ["p", "tbl", "altChunk", "AlternateContent", "del", "moveFrom"];

struct Reader<'a> {
    package: &'a Package,
    relations: Relations,
    styles: Styles,
    numbering: Numbering,
    /// The footnotes and endnotes that nothing has referred to yet, by the referring element's name and the note's id.
    notes: HashMap<(String, String), Element>,
    notes_read: usize,
    /// The notes to write after the present paragraph or table, where they stay close to the text that they explain.
    due_notes: Vec<Block>,
    /// The text of a paragraph whose end was deleted, which therefore runs on into the next.
    carried: Line,
    title: Option<String>,
    /// True if the text includes another file, such as HTML, which Word converts only when it opens the document.
    has_embedded_file: bool,
}

/// A paragraph while it is read.
#[derive(Default)]
struct Paragraph {
    line: Line,
    style: Format,
    bookmark: Option<String>,
    /// The text boxes, charts and diagrams that are attached to it.
    floating: Vec<Block>,
    /// For each field that is open, whether its instruction is still being read. Only its result is shown.
    fields: Vec<bool>,
}

pub fn read(package: &Package, main: &str) -> Result<Content, Refusal> {
    let relations = package.relations(main)?;
    let part = |kind: &str| package.optional_tree(relations.of_kind(kind));
    let mut notes = HashMap::new();
    for (kind, reference) in [("footnotes", "footnoteReference"), ("endnotes", "endnoteReference")] {
        let keyed = |note: Element| Some(((reference.to_owned(), note.attribute("id")?), note));
        notes.extend(part(kind)?.children.into_iter().filter_map(keyed));
    }
    let mut reader = Reader {
        package,
        styles: Styles::of(&part("styles")?),
        numbering: Numbering::of(&part("numbering")?),
        relations,
        notes,
        notes_read: 0,
        due_notes: Vec::new(),
        carried: Line::default(),
        title: None,
        has_embedded_file: false,
    };
    let mut xml = package.xml(main)?;
    let mut blocks = Vec::new();
    while let Some(element) = xml.next_of(&BLOCKS)? {
        reader.block(&element, &mut blocks)?;
        blocks.append(&mut reader.due_notes);
    }
    blocks.push(Block::Paragraph(reader.carried.take()));
    let warning = "text that is embedded as another file was not read; open the document, and save it again from Word";
    let warning = reader.has_embedded_file.then(|| warning.to_owned());
    Ok(Content { title: reader.title.or_else(|| sole_heading(&blocks)), blocks, warning })
}

impl Reader<'_> {
    fn block(&mut self, element: &Element, out: &mut Vec<Block>) -> Result<(), Refusal> {
        match element.name() {
            "p" => self.paragraph(element, out),
            "tbl" => self.table(element, out),
            "altChunk" => {
                self.has_embedded_file = true;
                Ok(())
            }
            _ => shown_children(element).iter().try_for_each(|child| self.block(child, out)),
        }
    }

    /// Reads a cell, a text box or a note, into which no text runs on from outside.
    fn contained(&mut self, element: &Element) -> Result<Vec<Block>, Refusal> {
        let outer = std::mem::take(&mut self.carried);
        let mut blocks = Vec::new();
        self.block(element, &mut blocks)?;
        blocks.push(Block::Paragraph(std::mem::replace(&mut self.carried, outer).take()));
        Ok(blocks)
    }

    fn paragraph(&mut self, element: &Element, out: &mut Vec<Block>) -> Result<(), Refusal> {
        let style_id = element.child("pPr").and_then(|properties| properties.property("pStyle"));
        let style = self.styles.get(style_id.as_deref());
        let format = Format::of(element).or(style);
        let mut paragraph = Paragraph { line: std::mem::take(&mut self.carried), style, ..Paragraph::default() };
        self.inline(element, Look::Plain, &mut paragraph)?;
        if ["del", "moveFrom"].iter().any(|change| element.at(&["pPr", "rPr", change]).is_some()) {
            self.carried = paragraph.line;
            return Ok(());
        }
        let text = paragraph.line.take();
        let numbered = format.list.and_then(|list| self.numbering.next(list, format.list_level, style_id.as_deref()));
        self.package.count_text(numbered.as_ref().map_or(0, |(_, label)| label.len()))?;
        match (format.role.unwrap_or(Role::Body), numbered) {
            (Role::Code, _) => out.push(Block::Code(text)),
            (Role::Contents, _) => {}
            _ if text.trim().is_empty() => {}
            (Role::Title, _) => {
                self.title.get_or_insert_with(|| text.clone());
                out.push(Block::Heading { level: 1, text });
            }
            (Role::Heading(level), numbered) => {
                let label = numbered.map(|(_, label)| label).unwrap_or_default();
                let level = level + usize::from(self.title.is_some());
                out.extend(paragraph.bookmark.map(Block::Anchor));
                out.push(Block::Heading { level, text: format!("{label} {text}") });
            }
            (Role::Body, Some((level, label))) => out.push(Block::Item { level, label, text }),
            (Role::Body, None) => out.push(Block::Paragraph(text)),
        }
        out.append(&mut paragraph.floating);
        Ok(())
    }

    fn inline(&mut self, parent: &Element, look: Look, paragraph: &mut Paragraph) -> Result<(), Refusal> {
        let is_symbol = parent.at(&["rPr", "rFonts"]).is_some_and(|fonts| fonts.is("ascii", "Symbol"));
        for child in shown_children(parent) {
            let look = if paragraph.fields.last() == Some(&true) { Look::Hidden } else { look };
            match child.name() {
                "r" => {
                    let style = child.child("rPr").and_then(|properties| properties.property("rStyle"));
                    let format = Format::of(child).or(self.styles.get(style.as_deref())).or(paragraph.style);
                    self.inline(child, format.look(), paragraph)?;
                }
                "t" if is_symbol => {
                    paragraph.line.push(look, &child.text().chars().map(in_symbol_font).collect::<String>());
                }
                "t" => paragraph.line.push(look, &child.text().replace('\n', " ")),
                "tab" | "ptab" => paragraph.line.push(look, "\t"),
                "br" | "cr" => paragraph.line.push(look, "\n"),
                "noBreakHyphen" => paragraph.line.push(look, "-"),
                "sym" => paragraph.line.push(look, &symbol(child).map(String::from).unwrap_or_default()),
                "oMath" | "oMathPara" => paragraph.line.push(look, &formula::linear(child)),
                "fldChar" => field(child, paragraph),
                // Word moves `_GoBack` to the place of the last edit.
                "bookmarkStart" if paragraph.bookmark.is_none() && !child.is("name", "_GoBack") => {
                    paragraph.bookmark = child.attribute("name");
                }
                "pPr" | "rPr" | "rt" => {}
                _ if look == Look::Hidden && parent.name() == "r" => {}
                "footnoteReference" | "endnoteReference" => self.note(child, &mut paragraph.line)?,
                "txbxContent" => paragraph.floating.extend(self.contained(child)?),
                "chart" | "relIds" => {
                    paragraph.floating.extend(drawing::embedded(child, &self.relations, self.package)?);
                }
                _ => self.inline(child, look, paragraph)?,
            }
        }
        Ok(())
    }

    fn note(&mut self, reference: &Element, line: &mut Line) -> Result<(), Refusal> {
        let key = (reference.name().to_owned(), reference.attribute("id").unwrap_or_default());
        let Some(note) = self.notes.remove(&key) else { return Ok(()) };
        // Word allows no note in a note. Setting the others aside keeps a chain of them from recursing without end.
        let others = std::mem::take(&mut self.notes);
        let text = flattened(&self.contained(&note)?);
        self.notes = others;
        self.notes_read += 1;
        line.push(Look::Plain, &format!("[{}]", self.notes_read));
        self.due_notes.push(Block::Paragraph(format!("[{}] {text}", self.notes_read)));
        Ok(())
    }

    fn table(&mut self, element: &Element, out: &mut Vec<Block>) -> Result<(), Refusal> {
        let mut rows = Vec::new();
        for row in members(element, "tr").into_iter().filter(|row| row.at(&["trPr", "del"]).is_none()) {
            let skipped = row.at(&["trPr", "gridBefore"]).and_then(|it| it.number("val")).unwrap_or(0).min(MAX_SPAN);
            let mut places: Vec<Place> = (0..skipped).map(|_| Place::Cell(Vec::new())).collect();
            for cell in members(row, "tc") {
                let continues = |merge: &str| cell.at(&["tcPr", merge]).is_some_and(|it| !it.is("val", "restart"));
                places.push(if continues("vMerge") {
                    Place::SameAsAbove
                } else if continues("hMerge") {
                    Place::SameAsLeft
                } else {
                    Place::Cell(self.contained(cell)?)
                });
                let span = cell.at(&["tcPr", "gridSpan"]).and_then(|it| it.number("val")).unwrap_or(1).min(MAX_SPAN);
                self.package.count_text(span * CELL_OVERHEAD)?;
                places.extend((1..span).map(|_| Place::SameAsLeft));
            }
            self.package.count_text(skipped * CELL_OVERHEAD)?;
            rows.push(places);
        }
        out.extend(table::blocks(rows, self.package)?);
        Ok(())
    }
}

/// Returns the children of an element, without deleted text, prompts to fill in, and second renderings of one thing.
fn shown_children(element: &Element) -> &[Element] {
    match element.name() {
        "del" | "moveFrom" => &[],
        "sdt" if element.at(&["sdtPr", "showingPlcHdr"]).is_some() => &[],
        "AlternateContent" => {
            let choice = element.child("Choice").filter(|choice| choice.find("t").is_some());
            choice.or(element.child("Fallback")).map_or(&[], |chosen| &chosen.children)
        }
        _ => &element.children,
    }
}

/// Returns the rows of a table or the cells of a row, which content controls may wrap.
fn members<'a>(parent: &'a Element, name: &str) -> Vec<&'a Element> {
    let within = |child: &'a Element| if child.name() == name { vec![child] } else { members(child, name) };
    parent.children.iter().flat_map(within).collect()
}

fn field(mark: &Element, paragraph: &mut Paragraph) {
    if let Some(checkbox) = mark.at(&["ffData", "checkBox"]) {
        let state = checkbox.child("checked").or(checkbox.child("default"));
        let is_checked = state.is_some_and(|state| state.attribute("val").is_none() || state.is_true("val"));
        paragraph.line.push(Look::Plain, if is_checked { "☒" } else { "☐" });
    }
    match mark.attribute("fldCharType").as_deref() {
        Some("begin") => paragraph.fields.push(true),
        Some("separate") => {
            paragraph.fields.pop();
            // A field within another's instruction shows nothing.
            paragraph.fields.push(paragraph.fields.last() == Some(&true));
        }
        _ => drop(paragraph.fields.pop()),
    }
}

fn symbol(element: &Element) -> Option<char> {
    line::symbol(&element.attribute("font")?, u32::from_str_radix(&element.attribute("char")?, 16).ok()?)
}

/// Returns what the font Symbol shows for a character, such as `μ` for `m`. Word may store its codes in a private range.
fn in_symbol_font(character: char) -> char {
    match character {
        ' '..='\u{ff}' | '\u{f020}'..='\u{f0ff}' => line::symbol("Symbol", u32::from(character)).unwrap_or(character),
        _ => character,
    }
}
