//! Documents that are ZIP files of XML: Word, PowerPoint and Excel files, OpenDocument and EPUB.
//!
//! The format is told by what the archive holds, so neither the file's name nor its media type need be right.

mod blocks;
mod drawing;
mod epub;
mod formula;
mod line;
mod numeral;
mod open;
mod package;
mod sheet;
mod slides;
mod table;
mod word;
pub(crate) mod workbook;
mod xml;

use memchr::memmem;
use unstale_core::Document;

use super::{Body, Extracted, Recipe, Refusal, language};
use crate::html::collapsed;
use blocks::Block;
use package::Package;

/// How the container of Office 97-2003 starts. Later versions keep a file with a password in it too.
const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0";

/// What a reader found in a file.
#[derive(Default)]
struct Content {
    /// The title that the document shows, if it shows one.
    title: Option<String>,
    blocks: Vec<Block>,
    /// Says what had to be left out, and the way out.
    warning: Option<String>,
}

pub fn is_zip(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK\x03\x04")
}

pub fn read(body: Body, recipe: &Recipe) -> Result<Extracted, Refusal> {
    let not_a_document = || Refusal::Unsupported("a ZIP archive; unpack it to index its files".into());
    let package = match Package::open(body.bytes.into(), package::DOCUMENT_LIMITS) {
        Ok(package) => package,
        Err(refusal) if has_parts_of_a_document(body.bytes) => return Err(refusal),
        Err(_) => return Err(not_a_document()),
    };
    let content = if let Some(main) = package.main_part()? {
        match package.xml(&main)?.root()?.name() {
            "document" => word::read(&package, &main)?,
            "presentation" => slides::read(&package, &main)?,
            "workbook" => workbook::read(&package, &main)?,
            _ => return Err(Refusal::Unsupported("an Office file of a kind that is not read; save it as PDF".into())),
        }
    } else if package.has(epub::CONTAINER) {
        return epub::read(&package, body.url, recipe);
    } else if package.has(open::CONTENT) {
        open::read(&package)?
    } else if package.has("encrypted-package") {
        return Err(password_protected());
    } else {
        return Err(not_a_document());
    };
    let markdown = blocks::markdown(&content.blocks, &package)?;
    if let Some(warning) = &content.warning
        && markdown.is_empty()
    {
        return Err(Refusal::Unreadable(warning.clone()));
    }
    // A title in the file's properties is often left over from a template, so a file's name is preferred to it.
    let has_file_name = super::has_document_extension(body.url.path());
    let title = match content.title {
        Some(title) => line::unmarked(&title),
        None if has_file_name => String::new(),
        None => title_in_properties(&package).unwrap_or_default(),
    };
    let mut extracted = finished(&title, markdown, None);
    extracted.document.warnings.extend(content.warning);
    Ok(extracted)
}

/// Refuses the files of office programs that cannot be read, each with its way out.
pub fn refuse_unreadable(body: Body) -> Result<(), Refusal> {
    let name = body.url.path().rsplit('/').next().unwrap_or("");
    if percent_encoding::percent_decode_str(name).decode_utf8_lossy().starts_with("~$") {
        return Err(Refusal::Unsupported("a lock file, which Office keeps beside a document that is open".into()));
    }
    refuse_compound_file(body.bytes)
}

fn refuse_compound_file(bytes: &[u8]) -> Result<(), Refusal> {
    if !bytes.starts_with(COMPOUND_FILE) {
        return Ok(());
    }
    let stream_name: Vec<u8> = "EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes).collect();
    if memmem::find(bytes, &stream_name).is_some() {
        return Err(password_protected());
    }
    Err(Refusal::Unsupported("a file in the binary format of Office 97-2003; save it as DOCX, XLSX or PPTX".into()))
}

fn password_protected() -> Refusal {
    Refusal::Unreadable("the file is protected by a password; save a copy without one".into())
}

/// Returns whether an archive that cannot be opened was a document, by the names of the parts that are left.
fn has_parts_of_a_document(bytes: &[u8]) -> bool {
    ["[Content_Types].xml", ".rels", "mimetypeapplication/"]
        .iter()
        .any(|name| memmem::find(bytes, name.as_bytes()).is_some())
}

fn title_in_properties(package: &Package) -> Option<String> {
    let part = ["docProps/core.xml", "meta.xml"].into_iter().find(|part| package.has(part))?;
    Some(package.tree(part).ok()?.find("title")?.text())
}

fn finished(title: &str, markdown: String, declared_language: Option<&str>) -> Extracted {
    let mut document = Document::text(collapsed(title), markdown);
    document.language = language::of(declared_language, &document.sections[0].markdown);
    Extracted::of(document)
}
