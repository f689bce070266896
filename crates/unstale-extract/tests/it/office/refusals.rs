use super::open::book;
use super::{docx, office, open_document, read_as, zip};

#[test]
fn a_file_that_cannot_be_read_is_refused_with_its_cause() {
    let compound = |name: &str| {
        let name = name.encode_utf16().flat_map(u16::to_le_bytes);
        b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1".iter().copied().chain(name).collect::<Vec<u8>>()
    };
    let whole = docx("<w:p><w:r><w:t>Text</w:t></w:r></w:p>", &[]);
    let repeated = "<office:spreadsheet><table:table><table:table-row table:number-rows-repeated='1000000'>\
        <table:table-cell table:number-columns-repeated='1000'><text:p>x</text:p></table:table-cell></table:table-row>\
        </table:table></office:spreadsheet>";
    let spaces = "<office:text><text:p><text:s text:c='99999999999'/></text:p></office:text>";
    let locked = "<manifest><file-entry><encryption-data/></file-entry></manifest>";
    let drm = "<encryption><EncryptedData><CipherReference URI='book/a.xhtml'/></EncryptedData></encryption>";
    let cases = [
        ("~$a.docx", b"\x05Ingrid".to_vec(), "a lock file"),
        ("a.docx", compound("EncryptedPackage"), "protected by a password"),
        ("a.odt", zip(&[("content.xml", "?"), ("META-INF/manifest.xml", locked)]), "protected by a password"),
        ("a.epub", book(&[("META-INF/encryption.xml", drm)]), "DRM"),
        ("a.doc", compound("WordDocument"), "save it as DOCX"),
        ("a.docx", zip(&[("notes.txt", "Text")]), "a ZIP archive"),
        ("a.docx", whole[..whole.len() / 2].to_vec(), "cut short or damaged"),
        ("a.docx", office("<w:document><w:body><w:p>", &[]), "cut short or damaged"),
        ("a.docx", b"Access denied".to_vec(), "does not start like one"),
        ("a.docx", b"<!doctype html><h1>Sign in</h1>".to_vec(), "such as a login page"),
        ("a.epub", b"<?xml version='1.0'?><Error>Denied</Error>".to_vec(), "is HTML or XML"),
        ("a.docx", docx("<w:altChunk r:id='a.mht'/>", &[]), "save it again from Word"),
        ("a.docx", docx(&" ".repeat(9 << 20), &[]), "ZIP bomb"),
        ("a.docx", docx(&"<w:tbl>".repeat(5000), &[]), "nested more than"),
        ("a.docx", office("<!DOCTYPE d [<!ENTITY a 'b'>]><w:document/>", &[]), "entities"),
        ("a.ods", open_document("", repeated), "expands to more than"),
        ("a.odt", open_document("", spaces), "expands to more than"),
    ];
    for (name, bytes, cause) in cases {
        let refusal = read_as(name, &bytes).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{cause}: {refusal}");
    }
}

#[test]
fn a_part_that_is_larger_than_the_archive_says_is_refused() {
    let mut bytes = docx(&format!("<w:p><w:r><w:t>{}</w:t></w:r></w:p>", "a".repeat(9000)), &[]);
    let entry = bytes.windows(4).enumerate().filter(|(_, start)| start == b"PK\x01\x02").nth(1).unwrap().0;
    // The unpacked size stands 24 bytes into a part's entry in the archive's directory.
    bytes[entry + 24..entry + 28].copy_from_slice(&100u32.to_le_bytes());
    let refusal = read_as("a.docx", &bytes).unwrap_err().to_string();
    assert!(refusal.contains("cut short or damaged"), "{refusal}");
}

#[test]
fn the_deepest_nesting_that_is_allowed_fits_the_stack() {
    let boxes = format!("{}<w:t>x</w:t>{}", "<w:p><w:txbxContent>".repeat(98), "</w:txbxContent></w:p>".repeat(98));
    assert!(read_as("a.docx", &docx(&boxes, &[])).is_ok());
}
