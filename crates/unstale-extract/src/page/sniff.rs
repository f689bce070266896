//! Tells a body's format by its content, and only then by its type and extension, which are often wrong.

use encoding_rs::Encoding;
use unstale_core::scope;
use url::Url;

use super::decode::declared_encoding;
use super::formats::{Format, HTML, MARKDOWN, PLAIN_TEXT, Reader};
use super::{Body, Refusal};

/// How much of a body is looked at.
const WINDOW: usize = 2048;

/// These name what a body is when it is refused. A row in the table of formats is tried first.
const SIGNATURES: [(&[u8], &str); 11] = [
    (b"\x89PNG", "a PNG image"),
    (b"\xff\xd8\xff", "a JPEG image"),
    (b"GIF87a", "a GIF image"),
    (b"GIF89a", "a GIF image"),
    (b"PK\x03\x04", "a ZIP archive"),
    (b"\x1f\x8b", "a gzip archive"),
    (b"\x7fELF", "a program"),
    (b"wOFF", "a font"),
    (b"wOF2", "a font"),
    (b"%!PS", "PostScript"),
    (b"{\\rtf", "an RTF file"),
];

/// What a body's media type and URL say that it is, in lower case. Either may be empty.
pub struct Labels {
    media_type: String,
    extension: String,
    is_from_web: bool,
}

impl Labels {
    pub fn of(body: Body) -> Self {
        let media_type = body.content_type.unwrap_or("").split(';').next().unwrap_or("").trim().to_ascii_lowercase();
        Self { media_type, extension: extension(body.url), is_from_web: scope::is_web(body.url) }
    }

    /// Returns whether the media type or the extension is one of the format's.
    pub fn name(&self, format: &Format) -> bool {
        format.has_media_type(&self.media_type) || format.has_extension(&self.extension)
    }
}

/// Returns the extension of the URL's last segment in lower case, or nothing if it has none. Sphinx publishes its
/// sources as `name.rst.txt`, whose extension is `rst`.
pub fn extension(url: &Url) -> String {
    let name = url.path().rsplit('/').next().unwrap_or("");
    let name = name.to_ascii_lowercase();
    let source = name.strip_suffix(".txt").filter(|stem| [".rst", ".md", ".ipynb"].iter().any(|it| stem.ends_with(it)));
    source.unwrap_or(&name).rsplit_once('.').map_or("", |(_, extension)| extension).into()
}

/// Whether the bytes are a PDF. Junk before `%PDF-` is allowed only if they end in `%%EOF`, as a page may quote the
/// mark.
pub fn is_pdf(bytes: &[u8]) -> bool {
    let end = &bytes[bytes.len().saturating_sub(WINDOW)..];
    memchr::memmem::find(&bytes[..bytes.len().min(1024)], b"%PDF-")
        .is_some_and(|at| bytes[..at].trim_ascii().is_empty() || end.trim_ascii_end().ends_with(b"%%EOF"))
}

pub fn refuse_binary(body: Body) -> Result<(), Refusal> {
    if let Some((_, kind)) = SIGNATURES.iter().find(|(signature, _)| body.bytes.starts_with(signature)) {
        return Err(Refusal::Unsupported((*kind).into()));
    }
    let start = &body.bytes[..body.bytes.len().min(WINDOW)];
    let wide = || declared_encoding(start, body.content_type).filter(|encoding| !encoding.is_ascii_compatible());
    let controls = match Encoding::for_bom(start).map(|(encoding, _)| encoding).or_else(wide) {
        Some(encoding) => encoding.decode(start).0.chars().filter(|&c| c == '\u{fffd}' || c < '\t').count() * 4,
        None => start.iter().filter(|&&byte| byte < b' ' && !b"\t\n\r\x0c\x1b".contains(&byte)).count(),
    };
    // One byte in ten of compressed data is a control character. Text has a stray one at most.
    if controls > 4 + start.len() / 32 && !start.trim_ascii_start().starts_with(b"<!") {
        return Err(Refusal::Unsupported("binary data".into()));
    }
    Ok(())
}

/// Chooses the format of a body that no binary format has claimed, or says why it is not indexed.
pub fn text_format<'a>(formats: &'a [Format], text: &str, labels: &Labels) -> Result<&'a Format, Refusal> {
    let unsupported = |kind: &str| Err(Refusal::Unsupported(kind.into()));
    let media = labels.media_type.as_str();
    let extension = labels.extension.as_str();
    let says_html = HTML.has_media_type(media) || (media.is_empty() && HTML.has_extension(extension));
    let first = first_tag(text);
    // A failed download leaves a login or error page under the document's name. On the web, such an address may
    // really be a page, such as a PDF's viewer, and the page's nature then tells the two apart.
    let may_be_page = labels.is_from_web && (says_html || extension == "pdf");
    if let Some(format) = binary_formats(formats).find(|format| format.has_extension(extension))
        && first.is_some()
        && !may_be_page
    {
        return Err(Refusal::Unreadable(format!(
            "it is named as a {}, but is HTML or XML, such as a login page; download it again, or rename it",
            format.name
        )));
    }
    match first.as_deref() {
        Some("!doctype html" | "html" | "head" | "body") => return Ok(&HTML),
        Some("svg" | "!doctype svg") => return unsupported("an SVG image"),
        Some("rss" | "feed" | "rdf:rdf" | "urlset" | "sitemapindex") => return unsupported("a feed or sitemap"),
        _ => {}
    }
    // Servers label almost anything as HTML or as plain text, so those two labels are not taken at their word.
    let is_trusted = |format: &&Format| {
        matches!(format.reader, Reader::Text(_)) && ![HTML.name, PLAIN_TEXT.name].contains(&format.name)
    };
    let labelled = formats.iter().filter(is_trusted).find(|format| labels.name(format));
    if let Some(format) = labelled
        && !(says_html && first.is_some())
    {
        return Ok(format);
    }
    if says_html && text.contains('<') {
        return Ok(&HTML);
    }
    let is_vague = matches!(media, "" | "text/plain" | "application/octet-stream" | "binary/octet-stream");
    let subtype = media.rsplit(['/', '+', '-']).next().unwrap_or("");
    let telling_extension = if is_vague { extension } else { "" };
    match (subtype, telling_extension) {
        ("css", _) | (_, "css") => return unsupported("a style sheet"),
        ("javascript" | "ecmascript", _) | (_, "js" | "mjs" | "map") => return unsupported("a script"),
        ("json" | "ndjson" | "jsonl", _) | (_, "json" | "jsonl") => return unsupported("JSON"),
        ("xml", _) | (_, "xml") if !says_html => return unsupported("XML"),
        _ => {}
    }
    let offered = binary_formats(formats).find(|format| {
        format.media_types.iter().any(|known| [media, subtype].contains(known))
            || format.has_extension(telling_extension)
    });
    if let Some(Format { name, .. }) = offered
        && first.is_none()
        && !text.trim().is_empty()
    {
        return Err(Refusal::Unreadable(format!("it is offered as a {name}, but does not start like one")));
    }
    if ["image/", "audio/", "video/", "font/"].iter().any(|kind| media.starts_with(kind)) {
        unsupported("an image, a recording or a font")
    } else if looks_like_markdown(text) {
        Ok(&MARKDOWN)
    } else if first.is_some() && extension != "txt" && text.contains("</") {
        Ok(&HTML)
    } else {
        Ok(&PLAIN_TEXT)
    }
}

fn binary_formats(formats: &[Format]) -> impl Iterator<Item = &Format> {
    formats.iter().filter(|format| matches!(format.reader, Reader::Binary { .. }))
}

/// The name of the tag that the text starts with, after any XML declaration and comments.
fn first_tag(text: &str) -> Option<String> {
    let mut rest = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    while let Some(close) = [("<?", ">"), ("<!--", "-->")].iter().find(|(open, _)| rest.starts_with(open)) {
        rest = rest.split_once(close.1)?.1.trim_start();
    }
    let tag = rest.strip_prefix('<')?;
    let tag = tag[..tag.floor_char_boundary(64)].to_ascii_lowercase();
    let mut words = tag.split(|c: char| c.is_whitespace() || c == '>' || c == '/').filter(|word| !word.is_empty());
    match words.next()? {
        "!doctype" => Some(format!("!doctype {}", words.next()?)),
        name => Some(name.into()),
    }
}

fn looks_like_markdown(text: &str) -> bool {
    let start = text[..text.floor_char_boundary(WINDOW)].trim_start();
    let mut lines = start.lines();
    let opens_with_title = lines.next().is_some_and(|first| first.starts_with("# "))
        && lines.next().is_none_or(|second| !second.starts_with("# ") && second != "#");
    let has_front_matter = start.starts_with("---") && start.contains("\ntitle:");
    opens_with_title || has_front_matter || start.lines().any(|line| line.starts_with("## ") || line.starts_with("```"))
}
