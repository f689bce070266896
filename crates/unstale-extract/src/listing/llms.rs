//! llms.txt: a Markdown file whose links are a site's pages.
//!
//! A file named `llms.txt` counts if it has any link. A file of another name must be little more than a title and lists
//! of links, and have no Markdown extension, because a manual's table of contents is a page.

use std::collections::HashSet;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use url::Url;

use super::{Entry, Found, Kind, one_line, resolve};

const FEWEST_LINKS: usize = 3;

fn file_name(url: &Url) -> String {
    url.path().rsplit('/').next().unwrap_or_default().to_ascii_lowercase()
}

pub fn is_named(url: &Url) -> bool {
    file_name(url) == "llms.txt"
}

pub fn may_be(head: &str, url: &Url) -> bool {
    let markdown = [".md", ".mdx", ".markdown"].iter().any(|extension| file_name(url).ends_with(extension));
    head.starts_with("# ") && !markdown && is_mostly_links(head)
}

fn is_mostly_links(text: &str) -> bool {
    let body = text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty() && !line.starts_with(['#', '>']));
    let (links, all) = body.fold((0, 0), |(links, all), line| {
        let listed = line.strip_prefix(['-', '*']).is_some_and(|item| item.trim_start().starts_with('['));
        (links + usize::from(listed && line.contains("](")), all + 1)
    });
    links >= FEWEST_LINKS && links * 3 >= all * 2
}

/// Collects the file's links. Returns `None` for a file with no link, which is documentation itself and so a page.
pub fn read(text: &str, url: &Url, found: &mut Found) -> Result<Option<Kind>, String> {
    if !is_named(url) && !is_mostly_links(text) {
        return Ok(None);
    }
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut seen = HashSet::from([url.clone()]);
    let mut link = None;
    for event in Parser::new(&text) {
        match (event, &mut link) {
            (Event::Start(Tag::Link { dest_url, link_type, .. }), _)
                if link_type != pulldown_cmark::LinkType::Email =>
            {
                link = resolve(url, &dest_url).map(|target| (target, String::new()));
            }
            (Event::Text(words) | Event::Code(words), Some((_, title))) => title.push_str(&words),
            (Event::SoftBreak, Some((_, title))) => title.push(' '),
            (Event::End(TagEnd::Link), Some((target, title))) => {
                target.set_fragment(None);
                if seen.insert(target.clone()) {
                    found.push(Entry { title: one_line(title), ..Entry::new(target.clone()) })?;
                }
                link = None;
            }
            _ => {}
        }
    }
    Ok((!found.entries.is_empty()).then_some(Kind::Llms))
}
