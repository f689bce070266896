//! Markdown files. They go through HTML, so that a page reads the same in either format.

use std::fmt::Write;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};
use url::Url;

use super::{Extracted, Recipe, Refusal, language};
use crate::html;

/// Inline tags that are markup. Any other, such as `Vec<T>` or `<your name>`, is text.
const INLINE_TAGS: &str = "a abbr b big br center cite code dd del details div dl dt em font h1 h2 h3 h4 h5 h6 hr i \
    img ins kbd li mark ol p picture pre q s samp script small source span strike strong style sub summary sup table \
    tbody td th thead tr tt u ul var video wbr";

pub fn read(text: &str, url: &Url, recipe: &Recipe) -> Result<Extracted, Refusal> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (front, body) = split_front_matter(text.trim_start_matches('\n'));
    let mut extracted = html::read_whole(&to_html(body), url, recipe)?;
    let document = &mut extracted.document;
    if let Some(title) = front_value(front, &["title"]) {
        document.title = html::collapsed(title);
    }
    if let Some(date) = front_value(front, &["date", "published", "pubDate"]).and_then(html::published_date) {
        document.fields.insert("published".into(), date.into());
    }
    document.language = language::of(front_value(front, &["lang", "language"]), &document.body());
    Ok(extracted)
}

/// Splits off YAML front matter between `---` lines or TOML between `+++` lines. A horizontal rule is not taken for it.
fn split_front_matter(text: &str) -> (&str, &str) {
    let split = |fence: &str| {
        let (first, rest) = text.split_once('\n')?;
        let is_key = |key: &str| !key.is_empty() && !key.trim_end().contains(' ');
        let first_entry = rest.lines().find(|line| !line.trim().is_empty() && !line.starts_with(['#', '[']))?;
        if first.trim_end() != fence || !first_entry.split_once([':', '=']).is_some_and(|(key, _)| is_key(key)) {
            return None;
        }
        let length: usize = rest.split_inclusive('\n').take_while(|line| line.trim_end() != fence).map(str::len).sum();
        Some((&rest[..length], rest[length..].strip_prefix(fence)?))
    };
    split("---").or_else(|| split("+++")).unwrap_or(("", text))
}

fn front_value<'a>(front: &'a str, keys: &[&str]) -> Option<&'a str> {
    front.lines().find_map(|line| {
        let (key, value) = line.split_once([':', '='])?;
        let value = value.trim();
        let unquoted = ['"', '\''].iter().find_map(|&quote| value.strip_prefix(quote)?.strip_suffix(quote));
        let value = unquoted.unwrap_or(value);
        (keys.contains(&key.trim_end()) && !value.is_empty() && !value.starts_with(['>', '|'])).then_some(value)
    })
}

fn to_html(markdown: &str) -> String {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_FOOTNOTES;
    let mut html = String::from("<body>");
    let mut open: Vec<&str> = Vec::new();
    for event in Parser::new_ext(markdown, options) {
        match event {
            Event::Start(tag) => open.push(start(&mut html, &tag, &open)),
            Event::End(_) => html.push_str(open.pop().unwrap_or("")),
            Event::Text(text) if open.last().is_some_and(|end| end.starts_with("</h")) => {
                // A heading may end with its `{#anchor}`.
                let anchored = text.strip_suffix('}').and_then(|start| start.rsplit_once("{#"));
                push_escaped(&mut html, anchored.map_or(&*text, |(words, _)| words));
            }
            Event::Text(text) => push_escaped(&mut html, &text),
            Event::Code(code) => {
                html.push_str("<code>");
                push_escaped(&mut html, &code);
                html.push_str("</code>");
            }
            Event::InlineHtml(tag) if !is_markup(&tag) => push_escaped(&mut html, &tag),
            Event::Html(markup) | Event::InlineHtml(markup) => html.push_str(&markup),
            Event::FootnoteReference(name) => push_escaped(&mut html, &format!("[{name}]")),
            Event::SoftBreak => html.push(' '),
            Event::HardBreak => html.push_str("<br>"),
            Event::Rule => html.push_str("<hr>"),
            _ => {}
        }
    }
    html
}

/// Writes the start of an element, and returns its end.
fn start(html: &mut String, tag: &Tag, open: &[&str]) -> &'static str {
    let (start, end) = match tag {
        Tag::Paragraph if open.last() == Some(&"</div>") => ("", "<br>"),
        Tag::Paragraph => ("<p>", "</p>"),
        Tag::Heading { level, .. } => {
            let _ = write!(html, "<{level}>");
            ("", ["</h1>", "</h2>", "</h3>", "</h4>", "</h5>", "</h6>"][*level as usize - 1])
        }
        Tag::BlockQuote(_) => ("<blockquote>", "</blockquote>"),
        Tag::CodeBlock(CodeBlockKind::Fenced(info)) => {
            html.push_str("<pre data-language=\"");
            push_escaped(html, info.split([' ', ',', '{', ':']).next().unwrap_or(""));
            ("\">\n", "</pre>")
        }
        Tag::CodeBlock(CodeBlockKind::Indented) => ("<pre>\n", "</pre>"),
        Tag::List(Some(first)) => {
            let _ = write!(html, "<ol start={first}>");
            ("", "</ol>")
        }
        Tag::List(None) => ("<ul>", "</ul>"),
        Tag::Item => ("<li>", "</li>"),
        Tag::FootnoteDefinition(name) => {
            html.push_str("<div>[");
            push_escaped(html, name);
            ("] ", "</div>")
        }
        Tag::Table(_) => ("<table>", "</table>"),
        Tag::TableHead => ("<thead><tr>", "</thead>"),
        Tag::TableRow => ("<tr>", "</tr>"),
        Tag::TableCell if open.last() == Some(&"</thead>") => ("<th>", "</th>"),
        Tag::TableCell => ("<td>", "</td>"),
        Tag::Strikethrough => ("<del>", "</del>"),
        Tag::Link { link_type: pulldown_cmark::LinkType::Email, .. } => ("", ""),
        Tag::Link { dest_url, .. } => {
            html.push_str("<a href=\"");
            push_escaped(html, dest_url);
            ("\">", "</a>")
        }
        Tag::Image { .. } => ("<template>", "</template>"),
        _ => ("", ""),
    };
    html.push_str(start);
    end
}

fn is_markup(tag: &str) -> bool {
    let name = tag.trim_start_matches(['<', '/']).split([' ', '\n', '/', '>']).next().unwrap_or("");
    let is_known =
        INLINE_TAGS.split(' ').any(|known| known == name || (name.len() > 1 && known.eq_ignore_ascii_case(name)));
    is_known || tag.starts_with("<!") || tag.starts_with("</") || tag.ends_with("/>") || tag.contains("=\"")
}

fn push_escaped(html: &mut String, text: &str) {
    for c in text.chars() {
        match c {
            '&' => html.push_str("&amp;"),
            '<' => html.push_str("&lt;"),
            '"' => html.push_str("&quot;"),
            _ => html.push(c),
        }
    }
}
