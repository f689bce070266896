//! Whole pages, one after another: as Markdown, as plain text, or listed as llms.txt lists them.

use std::io::{self, Write};

use unstale_core::{Document, Served};

use crate::html::escaped;
use crate::plain_text;

/// The most characters of a page's opening text that follow its link in llms.txt.
const NOTE: usize = 160;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PageFormat {
    Markdown,
    Text,
    LlmsTxt,
}

pub struct PageWriter<W> {
    out: W,
    format: PageFormat,
    /// The source of the last page written.
    source: Option<String>,
}

impl<W: Write> PageWriter<W> {
    /// `name` is the top heading of an llms.txt. The other formats ignore it.
    pub fn new(mut out: W, format: PageFormat, name: &str) -> io::Result<Self> {
        if format == PageFormat::LlmsTxt {
            writeln!(out, "# {}", inline(name))?;
        }
        Ok(Self { out, format, source: None })
    }

    /// Writes one page. `page` is any of its chunks, and gives its URL and title. The caller must group pages by
    /// source.
    pub fn write(&mut self, page: &Served, document: &Document) -> io::Result<()> {
        let last = self.source.replace(page.source.clone());
        let title = if page.title.trim().is_empty() { &page.url } else { &page.title };
        let markdown = document.markdown();
        let body = without_title(&markdown, title);
        let (url, checked) = (&page.url, page.last_scanned);
        match self.format {
            PageFormat::Markdown => {
                let gap = if last.is_some() { "\n---\n\n" } else { "" };
                writeln!(
                    self.out,
                    "{gap}# {}\n\nSource: <{}> (checked {checked})\n\n{body}",
                    inline(title),
                    target(url)
                )
            }
            PageFormat::Text => {
                let gap = if last.is_some() { "\n\n" } else { "" };
                writeln!(self.out, "{gap}{title}\n{url} (checked {checked})\n\n{}", plain_text(body))
            }
            PageFormat::LlmsTxt => {
                if last.as_ref() != Some(&page.source) {
                    writeln!(self.out, "\n## {}\n", inline(&page.source))?;
                }
                let note = note(without_title(&document.body(), title));
                let colon = if note.is_empty() { "" } else { ": " };
                writeln!(self.out, "- [{}]({}){colon}{note}", inline(title), target(url))
            }
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.out.flush()
    }
}

fn without_title<'a>(markdown: &'a str, title: &str) -> &'a str {
    let (first, rest) = markdown.split_once('\n').unwrap_or((markdown, ""));
    if first == title || plain_text(first) == title { rest.trim_start_matches('\n') } else { markdown }
}

/// Collapses text to one line, and escapes it so that Markdown sees no link, tag or block in it.
fn inline(text: &str) -> String {
    escaped(&text.split_whitespace().collect::<Vec<_>>().join(" ")).replace('[', "\\[").replace(']', "\\]")
}

fn target(url: &str) -> String {
    let ends = [(" ", "%20"), ("(", "%28"), (")", "%29"), ("<", "%3C"), (">", "%3E")];
    ends.iter().fold(url.to_owned(), |url, (end, escape)| url.replace(end, escape))
}

/// The start of the first paragraph.
fn note(markdown: &str) -> String {
    let is_prose = |block: &&str| !block.trim().is_empty() && !block.starts_with(['#', '`', '|']);
    let text = plain_text(markdown.split("\n\n").find(is_prose).unwrap_or(""));
    match text.char_indices().nth(NOTE) {
        Some((end, _)) => inline(&text[..text[..end].rfind(' ').unwrap_or(end)]) + "…",
        None => inline(&text),
    }
}
