//! Markdown files, in the dialects of GitHub, MDX, Docusaurus, MkDocs and MyST.

mod components;
mod dialects;
mod front_matter;

use pulldown_cmark::{BlockQuoteKind, CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use unstale_core::anchor;
use url::Url;

use super::markup::{self, Html, code_span, escaped};
use super::{Extracted, Recipe, Refusal, rst, sniff};

/// Inline tags that are markup. Any other, such as `Vec<T>` or `<your name>`, is text.
const INLINE_TAGS: &str = "a abbr b big br center cite code dd del details div dl dt em font h1 h2 h3 h4 h5 h6 hr i \
    img ins kbd li mark ol p picture pre q s samp script small source span strike strong style sub summary sup table \
    tbody td th thead tr tt u ul var video wbr";
/// How deep Markdown may lie within other Markdown, as it does in a cell of a MyST table. Each level is parsed again.
const MAX_EMBEDDING: usize = 6;

pub fn read(text: &str, url: &Url, recipe: &Recipe) -> Result<Extracted, Refusal> {
    let text = markup::prepared(text);
    let (front, body) = front_matter::split(text.trim_start_matches('\n'))?;
    let mut html = Html::default();
    Writer { html: &mut html, is_mdx: sniff::extension(url) == "mdx", top_level: 0, level: 0 }.write(body, 0)?;
    let mut extracted = html.finish(front.language(), url, recipe)?;
    front.describe(&mut extracted.document);
    Ok(extracted)
}

/// Writes Markdown that is a part of another document. Its headings are placed below `top_level`.
pub fn write(html: &mut Html, text: &str, top_level: usize) -> Result<(), Refusal> {
    Writer { html, is_mdx: false, top_level, level: top_level }.write(&markup::prepared(text), 0)
}

/// Returns the anchor that GitHub gives to a heading, with a number if the document has it already.
pub fn unique_slug(html: &mut Html, words: &str) -> String {
    let base = anchor::slug(words);
    loop {
        let repeats = html.count_use(&base);
        let numbered = format!("{base}-{repeats}");
        if repeats == 0 {
            return base;
        } else if html.count_use(&numbered) == 0 {
            return numbered;
        }
    }
}

struct Writer<'a> {
    html: &'a mut Html,
    is_mdx: bool,
    top_level: usize,
    /// The level of the present heading.
    level: usize,
}

impl Writer<'_> {
    fn write(&mut self, text: &str, depth: usize) -> Result<(), Refusal> {
        let options =
            Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_FOOTNOTES | Options::ENABLE_GFM;
        let markdown = dialects::to_commonmark(text, self.is_mdx)?;
        let mut open: Vec<&str> = Vec::new();
        let mut heading_start = 0;
        let mut events = Parser::new_ext(&markdown, options);
        while let Some(event) = events.next() {
            match event {
                Event::Start(Tag::CodeBlock(kind)) => {
                    let mut code = String::new();
                    while let Some(Event::Text(text)) = events.next() {
                        code.push_str(&text);
                    }
                    self.code_block(&kind, &code, depth)?;
                }
                Event::Start(Tag::Heading { .. }) => heading_start = self.html.len(),
                Event::End(TagEnd::Heading(level)) => self.heading(level as usize, heading_start),
                Event::Start(tag) => open.push(start(self.html, &tag, &open)),
                Event::End(_) => self.html.push(open.pop().unwrap_or("")),
                Event::Text(text) => self.html.push(&escaped(&text)),
                Event::Code(code) => self.html.push(&code_span(&code)),
                Event::InlineHtml(tag) if !is_markup(&tag) => self.html.push(&escaped(&tag)),
                Event::Html(markup) | Event::InlineHtml(markup) => self.html.push(&markup),
                Event::FootnoteReference(name) => self.html.push(&escaped(&format!("[{name}]"))),
                Event::SoftBreak => self.html.push(" "),
                Event::HardBreak => self.html.push("<br>"),
                Event::Rule => self.html.push("<hr>"),
                _ => {}
            }
        }
        Ok(())
    }

    /// Makes a heading of what was written from the offset `start` on. It may end with `{#id}` or `{: #id .class }`.
    fn heading(&mut self, level: usize, start: usize) {
        let inline = self.html.split_off(start);
        let explicit =
            inline.trim_end().strip_suffix('}').and_then(|rest| rest.rsplit_once('{')).and_then(|(words, list)| {
                let id = list.trim_start_matches([':', ' ']).strip_prefix('#')?.split(' ').next()?;
                Some((words, markup::words(id)))
            });
        let (inline, id) = match explicit {
            Some(found) => found,
            None => {
                // The text of an image is not shown, so it has no part in the anchor.
                let pieces = inline.split("<template>").map(|piece| piece.rsplit("</template>").next().unwrap_or(""));
                (inline.as_str(), unique_slug(self.html, &markup::words(&pieces.collect::<String>())))
            }
        };
        self.level = self.top_level + level;
        self.html.heading(self.level, inline, &id);
    }

    fn code_block(&mut self, kind: &CodeBlockKind, code: &str, depth: usize) -> Result<(), Refusal> {
        let info = match kind {
            // MDX has no indented code.
            CodeBlockKind::Indented if self.is_mdx && depth < MAX_EMBEDDING => return self.write(code, depth + 1),
            CodeBlockKind::Indented => "",
            CodeBlockKind::Fenced(info) => info,
        };
        match info {
            "{eval-rst}" | "eval_rst" => rst::write(self.html, code, self.level)?,
            "{list-table}" if depth < MAX_EMBEDDING => self.list_table(code, depth + 1)?,
            _ => self
                .html
                .code(code, info.trim_start_matches(['{', '.']).split([' ', ',', '{', '}', ':']).next().unwrap_or("")),
        }
        Ok(())
    }

    fn list_table(&mut self, text: &str, depth: usize) -> Result<(), Refusal> {
        let Some(rows) = rst::list_rows(&text.lines().collect::<Vec<_>>()) else { return self.write(text, depth) };
        self.html.push("<table>");
        for (place, row) in rows.iter().enumerate() {
            self.html.push("<tr>");
            for cell in row {
                self.html.push(if place == 0 { "<th>" } else { "<td>" });
                self.write(&cell.join("\n"), depth)?;
            }
        }
        self.html.push("</table>");
        Ok(())
    }
}

/// Writes the start of an element, and returns its end.
fn start(html: &mut Html, tag: &Tag, open: &[&str]) -> &'static str {
    let (start, end) = match tag {
        Tag::Paragraph if open.last() == Some(&"</div>") => ("", "<br>"),
        Tag::Paragraph => ("<p>", "</p>"),
        Tag::BlockQuote(Some(kind)) => {
            html.paragraph(&markup::run_in(match kind {
                BlockQuoteKind::Note => "Note",
                BlockQuoteKind::Tip => "Tip",
                BlockQuoteKind::Important => "Important",
                BlockQuoteKind::Warning => "Warning",
                BlockQuoteKind::Caution => "Caution",
            }));
            ("", "")
        }
        Tag::BlockQuote(None) => ("<blockquote>", "</blockquote>"),
        Tag::List(Some(first)) => {
            html.push(&format!("<ol start={first}>"));
            ("", "</ol>")
        }
        Tag::List(None) => ("<ul>", "</ul>"),
        Tag::Item => ("<li>", "</li>"),
        Tag::FootnoteDefinition(name) => {
            html.push(&format!("<div>[{}] ", escaped(name)));
            ("", "</div>")
        }
        Tag::Table(_) => ("<table>", "</table>"),
        Tag::TableHead => ("<thead><tr>", "</thead>"),
        Tag::TableRow => ("<tr>", "</tr>"),
        Tag::TableCell if open.last() == Some(&"</thead>") => ("<th>", "</th>"),
        Tag::TableCell => ("<td>", "</td>"),
        // Stars that follow a digit are arithmetic. Without them, `1920*1080` would become another number.
        Tag::Emphasis if html.ends_with_digit() => ("*", "*"),
        Tag::Strong if html.ends_with_digit() => ("**", "**"),
        Tag::Strikethrough => ("<del>", "</del>"),
        Tag::Link { link_type: pulldown_cmark::LinkType::Email, .. } => ("", ""),
        Tag::Link { dest_url, .. } => {
            html.push(&format!("<a href=\"{}\">", escaped(dest_url)));
            ("", "</a>")
        }
        Tag::Image { .. } => ("<template>", "</template>"),
        _ => ("", ""),
    };
    html.push(start);
    end
}

fn is_markup(tag: &str) -> bool {
    let name = tag.trim_start_matches(['<', '/']).split([' ', '\n', '/', '>']).next().unwrap_or("");
    let is_known =
        INLINE_TAGS.split(' ').any(|known| known == name || (name.len() > 1 && known.eq_ignore_ascii_case(name)));
    is_known || tag.starts_with("<!") || tag.starts_with("</") || tag.ends_with("/>") || tag.contains("=\"")
}
