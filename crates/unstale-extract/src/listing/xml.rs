//! Walks the entries of an XML listing, one at a time, and forgives what browsers and feed readers forgive.
//!
//! It keeps no stack and expands no entity that a file declares, so depth and entity bombs cost nothing.

use std::borrow::Cow;

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use url::Url;

use super::Found;

/// The longest entity that HTML names has 31 letters.
const MAX_ENTITY: usize = 33;
/// An entry's children past this many are not looked at. A page has some hundreds of translations or images at most.
const MAX_FIELDS: usize = 4096;
const MAX_BASE: usize = 2048;

/// One `<url>`, `<item>` or the like.
pub struct Item<'a> {
    pub tag: BytesStart<'a>,
    pub base: Cow<'a, Url>,
    pub fields: Vec<Field<'a>>,
}

/// A child of an item.
pub struct Field<'a> {
    pub tag: BytesStart<'a>,
    /// All the text inside it, unescaped.
    pub text: String,
    /// Its content as written, if that has elements.
    pub markup: Option<&'a str>,
}

impl<'a> Item<'a> {
    /// The children called `name` in the item's own namespace: `title`, but not `media:title`.
    pub fn own(&self, name: &'static str) -> impl Iterator<Item = &Field<'a>> {
        self.any(name).filter(|field| split_name(&field.tag).0 == split_name(&self.tag).0)
    }

    /// The children called `name`, under any prefix.
    pub fn any(&self, name: &'static str) -> impl Iterator<Item = &Field<'a>> {
        self.fields.iter().filter(move |field| split_name(&field.tag).1.eq_ignore_ascii_case(name))
    }
}

pub fn attribute(tag: &BytesStart, name: &str) -> Option<String> {
    let mut attributes = tag.html_attributes();
    let found = attributes.with_checks(false).map_while(Result::ok).find(|it| it.key.0.eq_ignore_ascii_case(name))?;
    Some(unescape(&found.value))
}

fn split_name<'t>(tag: &'t BytesStart) -> (&'t str, &'t str) {
    let name = tag.name().0;
    name.split_once(':').unwrap_or(("", name))
}

/// Finds where the XML starts. PHP warnings before the `<?xml` declaration are skipped, unless that text is an HTML
/// page or has a code fence.
fn start(text: &str) -> usize {
    let head = &text[..text.floor_char_boundary(super::HEAD)];
    let warned = |at: &usize| {
        let before = head[..*at].to_ascii_lowercase();
        before.contains(" on line ") && !["<html", "<!doctype", "```"].iter().any(|mark| before.contains(mark))
    };
    head.find("<?xml").filter(warned).unwrap_or(0)
}

fn reader(text: &str) -> Reader<&[u8]> {
    let mut reader = Reader::from_str(text);
    let config = reader.config_mut();
    config.allow_dangling_amp = true;
    config.allow_unmatched_ends = true;
    config.check_end_names = false;
    config.expand_empty_elements = true;
    reader
}

fn document(text: &str) -> &str {
    text[start(text)..].trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}

/// The first element's name, in lower case and without its prefix, if the text opens as markup.
pub fn root(head: &str) -> Option<String> {
    let mut reader = reader(Some(document(head)).filter(|text| text.starts_with('<'))?);
    loop {
        match reader.read_event().ok()? {
            Event::Start(tag) => return Some(split_name(&tag).1.to_ascii_lowercase()),
            Event::Text(text) if !text.trim().is_empty() => return None,
            Event::Eof => return None,
            _ => {}
        }
    }
}

/// Calls `each` for every whole element with one of `names`.
pub fn walk(
    whole: &str,
    names: &[&str],
    url: &Url,
    found: &mut Found,
    mut each: impl FnMut(&Item, &mut Found) -> Result<(), String>,
) -> Result<(), String> {
    let text = document(whole);
    let mut reader = reader(text);
    let mut base = Cow::Borrowed(url);
    let mut root: Option<BytesStart> = None;
    let mut closed = false;
    let line = |reader: &Reader<&[u8]>| {
        let read = (whole.len() - text.len() + reader.buffer_position() as usize).min(whole.len());
        1 + memchr::memchr_iter(b'\n', &whole.as_bytes()[..read]).count()
    };
    loop {
        match reader.read_event() {
            Ok(Event::Start(tag)) if names.iter().any(|name| split_name(&tag).1.eq_ignore_ascii_case(name)) => {
                let Some((fields, sound)) = read_fields(&mut reader, text, &tag) else {
                    closed = false;
                    break;
                };
                if !sound {
                    found.damaged(|| format!("the entry that ends on line {} is malformed", line(&reader)));
                }
                closed |= root.is_none();
                let base = rebase(&base, &tag).map_or(Cow::Borrowed(&*base), Cow::Owned);
                each(&Item { tag, base, fields }, found)?;
            }
            Ok(Event::Start(tag)) => {
                if root.is_none() || split_name(&tag).1 == "channel" {
                    base = rebase(&base, &tag).map_or(base, Cow::Owned);
                }
                closed &= root.get_or_insert_with(|| tag.clone()).name() != tag.name();
            }
            Ok(Event::End(tag)) if names.iter().any(|name| tag.name().0.eq_ignore_ascii_case(name)) => {
                found.damaged(|| format!("the entry that ends on line {} has no start", line(&reader)));
            }
            Ok(Event::End(tag)) => {
                closed |= root.as_ref().is_some_and(|it| it.name().0.eq_ignore_ascii_case(tag.name().0))
            }
            Ok(Event::Eof) | Err(_) => break,
            Ok(_) => {}
        }
    }
    if !closed {
        found.damaged(|| format!("the XML is cut short or malformed at line {}", line(&reader)));
    }
    Ok(())
}

fn rebase(base: &Url, tag: &BytesStart) -> Option<Url> {
    base.join(&attribute(tag, "xml:base")?).ok().filter(|url| url.as_str().len() <= MAX_BASE)
}

/// Reads to the item's end: its closed children, and whether all were closed. `None` if the file breaks off first.
fn read_fields<'a>(reader: &mut Reader<&'a [u8]>, text: &'a str, item: &BytesStart) -> Option<(Vec<Field<'a>>, bool)> {
    let mut fields = Vec::new();
    let mut sound = true;
    // The child being read, where its content starts, and how many elements of its name are open inside it.
    let mut open: Option<(Field, usize, usize)> = None;
    loop {
        let before = reader.buffer_position() as usize;
        match (reader.read_event().ok()?, &mut open) {
            (Event::Eof, _) => return None,
            (Event::End(tag), _) if tag.name().0.eq_ignore_ascii_case(item.name().0) => {
                return Some((fields, sound && open.is_none()));
            }
            (Event::Start(tag), None) if tag.name() == item.name() => sound = false,
            (Event::Start(tag), None) => {
                open = Some((Field { tag, text: String::new(), markup: None }, reader.buffer_position() as usize, 0));
            }
            (Event::Start(tag), Some((field, _, depth))) => {
                field.markup = Some("");
                *depth += usize::from(tag.name() == field.tag.name());
            }
            (Event::End(tag), Some((field, from, depth))) if tag.name().0.eq_ignore_ascii_case(field.tag.name().0) => {
                if *depth > 0 {
                    *depth -= 1;
                    continue;
                }
                field.markup = field.markup.and(text.get(*from..before));
                fields.extend(open.take().map(|(field, ..)| field).filter(|_| fields.len() < MAX_FIELDS));
            }
            (Event::Text(part), Some((field, ..))) => field.text.push_str(&part),
            (Event::CData(part), Some((field, ..))) => field.text.push_str(&part),
            (Event::GeneralRef(name), Some((field, ..))) => push_entity(&mut field.text, &name),
            _ => {}
        }
    }
}

/// Resolves the references of XML and HTML. A bare `&` stays, as in `?a=1&b=2`.
pub fn unescape(text: &str) -> String {
    let mut parts = text.split('&');
    let mut out = parts.next().unwrap_or_default().to_string();
    for part in parts {
        match part.split_once(';') {
            Some((name, rest)) => {
                push_entity(&mut out, name);
                out.push_str(rest);
            }
            None => out.extend(["&", part]),
        }
    }
    out
}

fn push_entity(out: &mut String, name: &str) {
    let codes = match name.as_bytes() {
        _ if name.len() > MAX_ENTITY => None,
        [b'#', b'x' | b'X', ..] => u32::from_str_radix(&name[2..], 16).ok().map(|code| (code, 0)),
        [b'#', ..] => name[1..].parse().ok().map(|code| (code, 0)),
        _ => html5ever::data::NAMED_ENTITIES.get(format!("{name};").as_str()).copied(),
    };
    match codes {
        Some((first, second)) => {
            out.extend([first, second].into_iter().filter(|it| *it != 0).filter_map(char::from_u32))
        }
        None => out.extend(["&", name, ";"]),
    }
}
