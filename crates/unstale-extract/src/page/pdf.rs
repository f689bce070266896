//! The text of a PDF, each page under a `## Page 3` heading.

use pdf_extract::{MediaBox, OutputDev, OutputError, Transform};
use unicode_normalization::UnicodeNormalization;
use unstale_core::Document;

use super::{Refusal, language, pdf_limits};
use crate::html::{collapsed, escaped};

/// Gaps, as shares of the font's size, that part two words, two lines and two paragraphs.
const WORD_GAP: f64 = 0.15;
const LINE_GAP: f64 = 0.6;
const PARAGRAPH_GAP: f64 = 1.55;
const LONGEST_TITLE: usize = 150;

pub fn read(bytes: &[u8]) -> Result<Document, Refusal> {
    let damaged = |cause: &dyn std::fmt::Display| Refusal::Unreadable(format!("the PDF is damaged ({cause})"));
    pdf_limits::check_packed(bytes)?;
    let mut pdf = pdf_extract::Document::load_mem(bytes).map_err(|error| damaged(&error))?;
    if pdf.is_encrypted() && pdf.decrypt("").is_err() {
        return Err(Refusal::Unreadable("the PDF needs a password".into()));
    }
    pdf_limits::check_loaded(&mut pdf)?;
    let mut reader = Reader::default();
    pdf_extract::output_doc(&pdf, &mut reader).map_err(|error| damaged(&error))?;
    if reader.blocks.is_empty() {
        return Err(Refusal::Unreadable("the PDF holds no text; if it is a scan, run it through OCR first".into()));
    }
    let markdown = reader.blocks.join("\n\n");
    let title = stated_title(&pdf).or(reader.first_paragraph.filter(|text| text.len() <= LONGEST_TITLE));
    Ok(Document { language: language::of(None, &markdown), ..Document::text(title.unwrap_or_default(), markdown) })
}

fn stated_title(pdf: &pdf_extract::Document) -> Option<String> {
    let info = pdf.trailer.get_deref(b"Info", pdf).ok()?.as_dict().ok()?;
    let title = collapsed(&pdf_extract::decode_text_string(info.get_deref(b"Title", pdf).ok()?).ok()?);
    let is_default = title.eq_ignore_ascii_case("untitled") || title.starts_with("Microsoft Word - ");
    (!title.is_empty() && !is_default).then_some(title)
}

/// Where the last character ended, and its size.
#[derive(Clone, Copy)]
struct Pen {
    x: f64,
    y: f64,
    size: f64,
}

#[derive(Default)]
struct Reader {
    blocks: Vec<String>,
    first_paragraph: Option<String>,
    /// The page's number, until its heading is written.
    page: Option<u32>,
    paragraph: String,
    pen: Option<Pen>,
}

impl Reader {
    fn end_paragraph(&mut self) {
        let text = collapsed(&std::mem::take(&mut self.paragraph));
        if !text.is_empty() {
            self.blocks.extend(self.page.take().map(|page| format!("## Page {page}")));
            self.blocks.push(escaped(&text));
            self.first_paragraph.get_or_insert(text);
        }
    }

    /// Joins a word that was hyphenated at the end of the line.
    fn wrap(&mut self, next: &str) {
        match self.paragraph.strip_suffix('-') {
            Some(start) if start.ends_with(char::is_lowercase) && next.starts_with(char::is_lowercase) => {
                self.paragraph.pop();
            }
            Some(start) if start.ends_with(char::is_alphanumeric) => {}
            _ => self.paragraph.push(' '),
        }
    }
}

impl OutputDev for Reader {
    fn begin_page(&mut self, page: u32, _: &MediaBox, _: Option<(f64, f64, f64, f64)>) -> Result<(), OutputError> {
        (self.page, self.pen) = (Some(page), None);
        Ok(())
    }

    fn end_page(&mut self) -> Result<(), OutputError> {
        self.end_paragraph();
        Ok(())
    }

    fn output_character(
        &mut self,
        at: &Transform,
        width: f64,
        _: f64,
        size: f64,
        text: &str,
    ) -> Result<(), OutputError> {
        // Measured along the baseline, so that rotated text reads as well.
        let scale = at.m11.hypot(at.m12).max(f64::MIN_POSITIVE);
        let (cos, sin) = (at.m11 / scale, at.m12 / scale);
        let (x, y, size) = (at.m31 * cos + at.m32 * sin, at.m32 * cos - at.m31 * sin, (size * scale).abs());
        if let Some(pen) = self.pen {
            let (drop, larger) = ((pen.y - y).abs(), size.max(pen.size));
            let resized = size.min(pen.size) < 0.85 * larger;
            if drop > PARAGRAPH_GAP * larger || (drop > LINE_GAP * larger && (resized || text == "•")) {
                self.end_paragraph();
            } else if drop > LINE_GAP * larger {
                self.wrap(text);
            } else if (x - pen.x) > WORD_GAP * larger || (pen.x - x) > larger {
                self.paragraph.push(' ');
            } else if resized && size < pen.size && drop > 0.25 * larger && text.starts_with(char::is_numeric) {
                self.paragraph.push(if (y > pen.y) == (at.determinant() > 0.0) { '^' } else { '_' });
            }
        }
        match text.chars().next() {
            Some('\u{fb00}'..='\u{fb06}') => self.paragraph.extend(text.nfkc()),
            _ => self.paragraph.push_str(text),
        }
        self.pen = Some(Pen { x: x + width * size, y, size });
        Ok(())
    }

    fn begin_word(&mut self) -> Result<(), OutputError> {
        Ok(())
    }

    fn end_word(&mut self) -> Result<(), OutputError> {
        Ok(())
    }

    fn end_line(&mut self) -> Result<(), OutputError> {
        Ok(())
    }
}
