//! Writes the kept part of a page as Markdown. White space and wrapper elements leave no trace in the result.

mod code;
mod line;
mod table;

pub use code::fenced;
pub use line::escaped;

use super::dom::{Dom, Flow, Id, push_collapsed};
use super::noise;
use line::{CODE, STRIKE};

/// Deeper lists and quotes are written at this depth, so that indentation cannot outgrow the text.
const MAX_INDENT: usize = 12;

/// `dropped` marks the subtrees to leave out.
pub fn write(dom: &Dom, roots: &[Id], dropped: &[bool]) -> String {
    let mut writer = Writer::new(dom, dropped);
    for &root in roots {
        writer.node(root);
        writer.end_paragraph();
    }
    writer.out
}

/// An open list item or quote.
struct Frame {
    /// What the first line starts with, until that line is written.
    marker: Option<String>,
    /// What later lines start with.
    indent: String,
}

struct Writer<'a> {
    dom: &'a Dom,
    dropped: &'a [bool],
    out: String,
    /// The paragraph so far, not yet escaped.
    line: String,
    frames: Vec<Frame>,
    /// The last block was written in the list that is still open.
    in_list: bool,
    /// Set inside a heading or a cell, where blocks become spaces.
    one_line: bool,
    in_code: bool,
    /// How many more bytes merged table cells may repeat.
    spare: usize,
}

impl<'a> Writer<'a> {
    fn new(dom: &'a Dom, dropped: &'a [bool]) -> Self {
        let (out, line, frames, spare) = (String::new(), String::new(), Vec::new(), table::MAX_REPEATED_BYTES);
        Self { dom, dropped, out, line, frames, in_list: false, one_line: false, in_code: false, spare }
    }

    fn skips(&self, id: Id) -> bool {
        self.dropped[id] || self.dom.flow(id) == Flow::Unseen
    }

    fn node(&mut self, id: Id) {
        match self.dom.flow(id) {
            Flow::Block if self.dropped[id] => self.end_paragraph(),
            _ if self.dropped[id] => {}
            Flow::Unseen => self.formula(id),
            Flow::Text => push_collapsed(&mut self.line, self.dom.own_text(id)),
            Flow::Inline => self.inline(id),
            Flow::Block => {
                self.end_paragraph();
                self.block(id);
                self.end_paragraph();
            }
        }
    }

    fn children(&mut self, id: Id) {
        let mut child = id + 1;
        while child < self.dom.end(id) {
            self.node(child);
            child = self.dom.end(child);
        }
    }

    fn block(&mut self, id: Id) {
        match self.dom.tag(id) {
            "pre" if self.one_line => self.code_span(id),
            _ if self.one_line => self.children(id),
            "pre" | "xmp" | "listing" | "plaintext" => self.code_block(id),
            "ul" | "ol" | "menu" | "dir" => self.list(id),
            "li" => self.framed(id, "- ".into(), "  ".into()),
            "blockquote" => self.framed(id, "> ".into(), "> ".into()),
            "table" => self.table(id),
            _ if code::is_styled_block(self.dom, id) => self.code_block(id),
            _ => match self.dom.heading_level(id) {
                Some(level) => self.heading(id, level),
                None => self.children(id),
            },
        }
    }

    fn inline(&mut self, id: Id) {
        match self.dom.tag(id) {
            "br" => self.line_break(),
            "code" if !self.one_line && code::is_block(self.dom, id) => self.code_block(id),
            "code" | "kbd" | "samp" | "tt" => self.code_span(id),
            "del" | "s" | "strike" if !self.in_code && !self.holds_blocks(id) => self.wrapped(id, STRIKE),
            "sup" | "sub" if !self.holds_blocks(id) => self.raised_or_lowered(id),
            "math" if self.dom.attr(id, "alttext").is_some() => self.formula(id),
            "msup" | "msub" | "mfrac" => self.operation(id),
            "q" => {
                self.line.push('“');
                self.children(id);
                self.line.push('”');
            }
            _ => {
                self.part_from_neighbour(id);
                self.children(id);
            }
        }
    }

    /// Adds a space between adjacent links or labels that only CSS sets apart, so that their words do not run together.
    fn part_from_neighbour(&mut self, id: Id) {
        let dom = self.dom;
        let follows_element = dom.parent(id) != id - 1 && dom.parent(id - 1) != dom.parent(id);
        if self.in_code || !follows_element || !matches!(dom.tag(id), "a" | "span" | "button" | "label" | "time") {
            return;
        }
        let mut before = self.line.chars().rev();
        let (last, second_last) = (before.next().unwrap_or(' '), before.next().unwrap_or(' '));
        let mut texts = dom.subtree(id).take(8).map(|node| dom.own_text(node));
        let first = texts.find_map(|text| text.chars().next()).unwrap_or(' ');
        let new_word = first.is_uppercase() || (first.is_ascii_digit() && last.is_lowercase());
        let ends_word = (last.is_lowercase() || last.is_ascii_digit() || last == ':') && second_last != ' ';
        if (new_word && ends_word) || (dom.tag(id) != "span" && first.is_alphanumeric() && last.is_alphanumeric()) {
            self.line.push(' ');
        }
    }

    fn holds_blocks(&self, id: Id) -> bool {
        self.dom.subtree(id).any(|node| self.dom.flow(node) == Flow::Block || self.dom.tag(node) == "br")
    }

    fn line_break(&mut self) {
        if self.one_line || self.in_code {
            push_collapsed(&mut self.line, " ");
        } else if self.line.ends_with('\n') {
            self.end_paragraph();
        } else if !self.line.is_empty() {
            self.line.push('\n');
        }
    }

    fn code_span(&mut self, id: Id) {
        if self.in_code || (!self.one_line && self.holds_blocks(id)) {
            return self.children(id);
        }
        self.in_code = true;
        self.wrapped(id, CODE);
        self.in_code = false;
    }

    /// Writes the children between two `mark`s, with any outer white space left outside the marks.
    fn wrapped(&mut self, id: Id, mark: char) {
        let start = self.line.len();
        let was_one_line = std::mem::replace(&mut self.one_line, true);
        self.children(id);
        self.one_line = was_one_line;
        let inner = &self.line[start..];
        if inner.trim().is_empty() || inner.contains(mark) {
            return;
        }
        let (from, to) = (start + inner.len() - inner.trim_start().len(), start + inner.trim_end().len());
        self.line.insert(to, mark);
        if self.line[..from].ends_with(mark) {
            self.line.remove(from - 1);
        } else {
            self.line.insert(from, mark);
        }
    }

    fn raised_or_lowered(&mut self, id: Id) {
        let start = self.line.len();
        let was_one_line = std::mem::replace(&mut self.one_line, true);
        self.children(id);
        self.one_line = was_one_line;
        let inner = self.line.split_off(start);
        let is_link = |node: Id| self.dom.tag(node) == "a";
        let linked = is_link(self.dom.parent(id)) || self.dom.subtree(id).any(is_link);
        let written = match self.dom.tag(id) {
            "sup" => line::superscript(&self.line, inner.trim(), linked),
            _ => line::subscript(&self.line, inner.trim()),
        };
        self.line.push_str(&written);
        if inner.ends_with(' ') {
            push_collapsed(&mut self.line, " ");
        }
    }

    /// Writes a formula's TeX source, if the element has one.
    fn formula(&mut self, id: Id) {
        let tex = match self.dom.tag(id) {
            "math" => self.dom.attr(id, "alttext"),
            "script" if self.dom.attr(id, "type").is_some_and(|kind| kind.starts_with("math/tex")) => {
                Some(self.dom.raw_text(id))
            }
            _ => None,
        };
        push_collapsed(&mut self.line, tex.unwrap_or(""));
    }

    /// MathML's powers, indices and fractions.
    fn operation(&mut self, id: Id) {
        let dom = self.dom;
        let sign = match dom.tag(id) {
            "msup" => "^",
            "msub" => "_",
            _ => "/",
        };
        for (place, operand) in dom.children(id).filter(|&child| dom.flow(child) != Flow::Text).enumerate() {
            let compound = dom.end(operand) - operand > 2;
            self.line.extend([if place > 0 { sign } else { "" }, if compound { "(" } else { "" }]);
            self.node(operand);
            self.line.push_str(if compound { ")" } else { "" });
        }
    }

    /// The children as one line of Markdown.
    fn flattened(&mut self, id: Id) -> String {
        let was_one_line = std::mem::replace(&mut self.one_line, true);
        self.children(id);
        self.one_line = was_one_line;
        let text = line::inline(self.line.trim());
        self.line.clear();
        text
    }

    fn heading(&mut self, id: Id, level: usize) {
        // A heading with several blocks was never closed and holds the rest of the page, so it is not written as one.
        if self.dom.subtree(id).filter(|&node| matches!(self.dom.tag(node), "p" | "li" | "pre" | "tr")).count() > 1 {
            return self.children(id);
        }
        let text = self.flattened(id);
        if !text.is_empty() {
            let text = text.strip_suffix(" #").map_or(text.clone(), |start| format!("{start} \\#"));
            self.unindented(&format!("{} {text}", "#".repeat(level)));
        }
    }

    fn list(&mut self, id: Id) {
        let dom = self.dom;
        let number_in = |node: Id, name: &str| dom.attr(node, name).and_then(|n| n.trim().parse::<u32>().ok());
        let items = || dom.children(id).filter(|&child| dom.tag(child) == "li");
        let reversed = dom.attr(id, "reversed").is_some();
        let mut number = number_in(id, "start").unwrap_or(if reversed { items().count() as u32 } else { 1 });
        self.in_list &= !self.frames.is_empty();
        for child in dom.children(id) {
            if dom.tag(id) == "ol" && dom.tag(child) == "li" && !self.dropped[child] {
                number = number_in(child, "value").unwrap_or(number);
                let marker = format!("{number}. ");
                let indent = " ".repeat(marker.len());
                self.framed(child, marker, indent);
                number = if reversed { number.saturating_sub(1) } else { number.saturating_add(1) };
            } else {
                self.node(child);
            }
        }
    }

    fn framed(&mut self, id: Id, marker: String, indent: String) {
        self.end_paragraph();
        let nests = self.frames.len() < MAX_INDENT;
        if nests {
            self.frames.push(Frame { marker: Some(marker), indent });
        }
        self.children(id);
        self.end_paragraph();
        if nests {
            self.frames.pop();
        }
    }

    fn code_block(&mut self, id: Id) {
        self.end_paragraph();
        if let Some(block) = code::block(self.dom, id, self.dropped) {
            self.unindented(&block);
        }
    }

    /// Headings, code and tables start at the margin even inside a list, so that their lines stay exact.
    fn unindented(&mut self, block: &str) {
        for frame in self.frames.iter_mut().filter(|frame| !frame.indent.starts_with('>')) {
            *frame = Frame { marker: None, indent: String::new() };
        }
        if !self.out.is_empty() {
            self.out.push_str("\n\n");
        }
        self.out.push_str(block);
        self.in_list = false;
    }

    fn end_paragraph(&mut self) {
        if self.one_line {
            return push_collapsed(&mut self.line, " ");
        }
        if self.line.is_empty() {
            return;
        }
        let mut paragraph = std::mem::take(&mut self.line);
        let lines = paragraph.split('\n').map(|line| noise::steady(line.trim()));
        for (place, line) in lines.filter(|line| !line.is_empty()).enumerate() {
            self.start_line(place == 0);
            self.out.push_str(&escaped(&line));
        }
        paragraph.clear();
        self.line = paragraph;
    }

    fn start_line(&mut self, opens_block: bool) {
        let is_item = |frame: &Frame| !frame.indent.starts_with('>');
        let opens_item = self.frames.iter().any(|frame| frame.marker.is_some() && is_item(frame));
        if !self.out.is_empty() {
            self.out.push_str(if !opens_block || (opens_item && self.in_list) { "\n" } else { "\n\n" });
        }
        for frame in &mut self.frames {
            self.out.push_str(frame.marker.take().as_deref().unwrap_or(&frame.indent));
        }
        self.in_list = self.frames.iter().any(|frame| is_item(frame) && !frame.indent.is_empty());
    }
}
