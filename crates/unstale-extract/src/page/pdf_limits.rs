//! Refuses a PDF that would exhaust memory, time or the stack, before the parser, which has no limits, meets it.

use std::collections::HashMap;
use std::io::Read;

use flate2::read::ZlibDecoder;
use memchr::memmem;
use pdf_extract::content::Content;
use pdf_extract::{Dictionary, Document, Object, ObjectId, Stream};

use super::Refusal;

/// The most bytes in one decompressed stream, other than an image. The parser needs some tens of times as much memory.
const MAX_STREAM_BYTES: usize = 16 << 20;
/// The limit on all decompressed streams together, and on all the content that the pages draw. A manual of 3,000 pages
/// draws about 40 MB.
const MAX_TOTAL_BYTES: usize = 256 << 20;
const MAX_PAGES: usize = 10_000;
/// The deepest nesting of form XObjects, and of the page tree.
const MAX_NESTING: usize = 24;
/// The most that LZW can make of one byte.
const LZW_GROWTH: usize = 2700;
/// What drawing an empty form costs, in bytes of content.
const DRAWING_COST: usize = 64;

fn too_large() -> Refusal {
    let (one, all) = (MAX_STREAM_BYTES >> 20, MAX_TOTAL_BYTES >> 20);
    Refusal::Limit(format!("the PDF unpacks to more than {one} MB in one stream, or {all} MB in all"))
}

fn too_deep() -> Refusal {
    Refusal::Limit(format!("the PDF's pages or forms are nested more than {MAX_NESTING} deep"))
}

/// Checks the decompressed size of the streams in the raw file, because merely loading a PDF decompresses object
/// streams.
pub fn check_packed(bytes: &[u8]) -> Result<(), Refusal> {
    let (mut total, mut previous) = (0, 0);
    for at in memmem::find_iter(bytes, b"stream") {
        let dictionary = &bytes[std::mem::replace(&mut previous, at)..at];
        let has = |name: &[u8]| memmem::find(dictionary, name).is_some();
        if bytes[..at].ends_with(b"end") || (has(b"/Image") && !has(b"/ObjStm") && !has(b"/XRef")) {
            continue;
        }
        let (mut data, mut unpacked) = (bytes[at + "stream".len()..].trim_ascii_start(), Vec::new());
        // A stream may be packed several times over.
        for _ in 0..memmem::find_iter(dictionary, b"/Flate").count().min(MAX_NESTING) {
            unpacked = inflated(data)?;
            total += unpacked.len();
            data = &unpacked;
        }
        drop(unpacked);
        if total > MAX_TOTAL_BYTES {
            return Err(too_large());
        }
    }
    Ok(())
}

fn inflated(data: &[u8]) -> Result<Vec<u8>, Refusal> {
    let mut unpacked = Vec::new();
    // A damaged stream counts as far as it goes, which is how far the parser reads it.
    let _ = ZlibDecoder::new(data).take(MAX_STREAM_BYTES as u64 + 1).read_to_end(&mut unpacked);
    if unpacked.len() > MAX_STREAM_BYTES { Err(too_large()) } else { Ok(unpacked) }
}

/// Empties the images, which hold no text, unpacks the rest, and adds up what the pages would draw.
pub fn check_loaded(pdf: &mut Document) -> Result<(), Refusal> {
    let mut total = 0;
    for stream in pdf.objects.values_mut().filter_map(|object| object.as_stream_mut().ok()) {
        unpack(stream)?;
        total += stream.content.len();
        if total > MAX_TOTAL_BYTES {
            return Err(too_large());
        }
    }
    let pages: Vec<ObjectId> = pdf.page_iter().take(MAX_PAGES + 1).collect();
    if pages.len() > MAX_PAGES {
        return Err(Refusal::Limit(format!("the PDF has more than {MAX_PAGES} pages")));
    }
    let mut drawing = Drawing { pdf, costs: HashMap::new(), spent: 0 };
    pages.into_iter().try_for_each(|page| drawing.page(page))
}

fn unpack(stream: &mut Stream) -> Result<(), Refusal> {
    let is_named = |key: &[u8], name: &[u8]| stream.dict.get(key).and_then(Object::as_name).is_ok_and(|n| n == name);
    if is_named(b"Subtype", b"Image") || is_named(b"Type", b"EmbeddedFile") {
        stream.set_plain_content(Vec::new());
        return Ok(());
    }
    let filters = stream.filters().unwrap_or_default();
    let packings: Vec<&[u8]> = filters.iter().copied().filter(|&filter| filter != b"ASCII85Decode").collect();
    match packings[..] {
        [] => {}
        [b"FlateDecode"] if filters.len() == 1 => drop(inflated(&stream.content)?),
        [_] if stream.content.len() <= MAX_TOTAL_BYTES / LZW_GROWTH => {}
        _ => return Err(too_large()),
    }
    if !filters.is_empty() {
        let content = stream.decompressed_content().unwrap_or_default();
        stream.set_plain_content(content);
    }
    if stream.content.len() > MAX_STREAM_BYTES { Err(too_large()) } else { Ok(()) }
}

struct Drawing<'a> {
    pdf: &'a Document,
    /// The cost of each form met so far, by the addresses of its stream and its resources.
    costs: HashMap<(*const Stream, *const Dictionary), usize>,
    spent: usize,
}

impl<'a> Drawing<'a> {
    fn dictionary(&self, owner: &'a Dictionary, key: &[u8]) -> Option<&'a Dictionary> {
        owner.get_deref(key, self.pdf).and_then(Object::as_dict).ok()
    }

    fn page(&mut self, id: ObjectId) -> Result<(), Refusal> {
        let pdf = self.pdf;
        let lineage = std::iter::successors(pdf.get_dictionary(id).ok(), |node| self.dictionary(node, b"Parent"));
        let lineage: Vec<&Dictionary> = lineage.take(MAX_NESTING + 1).collect();
        if lineage.len() > MAX_NESTING {
            return Err(too_deep());
        }
        let parts =
            pdf.get_page_contents(id).into_iter().filter_map(|part| pdf.get_object(part).ok()?.as_stream().ok());
        if parts.map(|part| part.content.len()).sum::<usize>() > MAX_STREAM_BYTES {
            return Err(too_large());
        }
        let resources = lineage.into_iter().find_map(|node| self.dictionary(node, b"Resources"));
        self.spent += self.cost(&pdf.get_page_content(id).unwrap_or_default(), resources, 0)?;
        if self.spent > MAX_TOTAL_BYTES { Err(too_large()) } else { Ok(()) }
    }

    fn cost(&mut self, content: &[u8], resources: Option<&'a Dictionary>, depth: usize) -> Result<usize, Refusal> {
        if depth > MAX_NESTING {
            return Err(too_deep());
        }
        let mut cost = content.len() + DRAWING_COST;
        let Some(resources) = resources.filter(|_| memmem::find(content, b"Do").is_some()) else { return Ok(cost) };
        let Some(forms) = self.dictionary(resources, b"XObject") else { return Ok(cost) };
        let operations = Content::decode(content).map(|content| content.operations).unwrap_or_default();
        let drawn = operations.into_iter().filter(|operation| operation.operator == "Do");
        let form = |name: &Object| forms.get_deref(name.as_name().ok()?, self.pdf).ok()?.as_stream().ok();
        for form in drawn.filter_map(|operation| form(operation.operands.first()?)).collect::<Vec<&Stream>>() {
            let resources = self.dictionary(&form.dict, b"Resources").unwrap_or(resources);
            let key = (std::ptr::from_ref(form), std::ptr::from_ref(resources));
            let inner = match self.costs.get(&key) {
                Some(&known) => known,
                None => self.cost(&form.content, Some(resources), depth + 1)?,
            };
            self.costs.insert(key, inner);
            cost += inner;
            if cost > MAX_TOTAL_BYTES {
                return Err(too_large());
            }
        }
        Ok(cost)
    }
}
