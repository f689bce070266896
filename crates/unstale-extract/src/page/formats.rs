//! The table of document formats. The folder walk, the choice of a reader and the choice of links all come from it.
//!
//! To add a format, write its reader in a module beside this one, and add a row to [`FORMATS`].

use std::path::Path;

use url::Url;

use super::{Body, Extracted, Recipe, Refusal, asciidoc, data, markdown, office, pdf, rst, sniff, text};
use crate::html;

/// One format of document that can be indexed.
pub(super) struct Format {
    /// The format's name, as messages give it.
    pub name: &'static str,
    /// Files with these extensions are read from folders, and links to them are followed. They are in lower case.
    pub extensions: &'static [&'static str],
    /// Media types in lower case. A subtype alone, such as `html`, stands for every media type that contains it.
    pub media_types: &'static [&'static str],
    pub reader: Reader,
}

/// How a format is recognised and read.
#[derive(Clone, Copy)]
pub(super) enum Reader {
    /// Reads the body after it is decoded. It is chosen by extension or media type, unless the text is plainly HTML.
    Text(fn(&str, &Url, &Recipe) -> Result<Extracted, Refusal>),
    /// Reads the bytes as they are. It is chosen before any reader of text.
    Binary {
        /// Returns whether the bytes start as this format does.
        has_signature: fn(&[u8]) -> bool,
        read: fn(Body, &Recipe) -> Result<Extracted, Refusal>,
    },
}

/// Every format that is read. If two rows fit one body, the first is chosen.
pub(super) const FORMATS: &[Format] = &[
    HTML,
    MARKDOWN,
    PLAIN_TEXT,
    Format { name: "RST", extensions: &["rst"], media_types: &["x-rst", ".rst"], reader: Reader::Text(rst::read) },
    Format {
        name: "AsciiDoc",
        extensions: &["adoc", "asciidoc"],
        media_types: &["asciidoc"],
        reader: Reader::Text(asciidoc::read),
    },
    Format { name: "notebook", extensions: &["ipynb"], media_types: &["ipynb"], reader: Reader::Text(data::read) },
    OPENAPI,
    Format {
        name: "PDF",
        extensions: &["pdf"],
        media_types: &["pdf"],
        reader: Reader::Binary {
            has_signature: sniff::is_pdf,
            read: |body, _| pdf::read(body.bytes).map(Extracted::of),
        },
    },
    Format {
        name: "Word file",
        extensions: &["docm", "docx", "dotx"],
        media_types: &["wordprocessingml"],
        reader: ZIPPED,
    },
    Format {
        name: "PowerPoint file",
        extensions: &["potx", "ppsx", "pptm", "pptx"],
        media_types: &["presentationml"],
        reader: ZIPPED,
    },
    Format {
        name: "Microsoft Excel file",
        extensions: &["xlsm", "xlsx", "xltx"],
        media_types: &["spreadsheetml"],
        reader: ZIPPED,
    },
    Format {
        name: "file in OpenDocument format",
        extensions: &["odp", "ods", "odt"],
        media_types: &["opendocument"],
        reader: ZIPPED,
    },
    Format { name: "book in EPUB format", extensions: &["epub"], media_types: &["epub"], reader: ZIPPED },
];

/// The reader of all formats that are ZIP files. It tells them apart by their parts, and refuses any other archive.
const ZIPPED: Reader = Reader::Binary { has_signature: office::is_zip, read: office::read };

// These three rows have names because `sniff` also tells them apart by what the text looks like.
pub(super) const HTML: Format = Format {
    name: "HTML",
    extensions: &["htm", "html", "xhtml"],
    media_types: &["html"],
    reader: Reader::Text(html::read),
};
pub(super) const MARKDOWN: Format = Format {
    name: "Markdown",
    extensions: &["markdown", "md", "mdx"],
    media_types: &["markdown"],
    reader: Reader::Text(markdown::read),
};
pub(super) const PLAIN_TEXT: Format = Format {
    name: "plain text",
    extensions: &["txt"],
    media_types: &["text/plain"],
    reader: Reader::Text(|content, _, _| Ok(text::read(content))),
};

/// Most files with these extensions are not documents, so `is_document` looks inside them.
const OPENAPI: Format = Format {
    name: "OpenAPI",
    extensions: &["json", "yaml", "yml"],
    media_types: &["/json", "yaml", "openapi"],
    reader: Reader::Text(data::read),
};

/// A link to a file with one of these extensions is not worth a request. A row in [`FORMATS`] overrides this list.
const NOT_TEXT: &[&str] = &[
    "7z", "apk", "avi", "avif", "bmp", "bz2", "css", "deb", "dmg", "doc", "eot", "exe", "flac", "gif", "gz", "ico",
    "iso", "jar", "jpeg", "jpg", "m4a", "mkv", "mov", "mp3", "mp4", "msi", "ogg", "otf", "png", "ppt", "rar", "rpm",
    "svg", "tar", "tgz", "tif", "tiff", "ttf", "wasm", "wav", "webm", "webp", "whl", "woff", "woff2", "xls", "xz",
    "zip", "zst",
];

impl Format {
    pub fn has_extension(&self, extension: &str) -> bool {
        self.extensions.iter().any(|known| known.eq_ignore_ascii_case(extension))
    }

    pub fn has_media_type(&self, media_type: &str) -> bool {
        self.media_types.iter().any(|known| media_type.contains(known))
    }
}

/// Returns whether a file in a folder has the extension of a format that is read. A JSON or YAML file must also be an
/// API description. One that cannot be opened counts, so that its page is not removed.
pub fn is_document(file: &Path) -> bool {
    if OPENAPI.has_extension(extension_of(file)) {
        return data::is_api_file(file).unwrap_or(true);
    }
    has_document_extension(file)
}

/// Returns whether a file has the extension of a format that is read. The file is not opened.
pub fn has_document_extension(path: impl AsRef<Path>) -> bool {
    FORMATS.iter().any(|format| format.has_extension(extension_of(path.as_ref())))
}

/// Returns whether a file with such an extension is JSON or YAML that describes no API, and so is no document after all.
pub fn is_mere_data(path: &str, bytes: &[u8]) -> bool {
    OPENAPI.has_extension(extension_of(path.as_ref())) && !data::is_api(bytes)
}

fn extension_of(file: &Path) -> &str {
    file.extension().and_then(|extension| extension.to_str()).unwrap_or("")
}

/// Returns false if the URL's extension shows that no reader could get text from it.
pub fn is_worth_following(url: &Url) -> bool {
    may_be_readable(FORMATS, url)
}

fn may_be_readable(formats: &[Format], url: &Url) -> bool {
    let extension = sniff::extension(url);
    formats.iter().any(|format| format.has_extension(&extension)) || !NOT_TEXT.contains(&extension.as_str())
}

#[cfg(test)]
mod tests {
    use unstale_core::Document;

    use super::*;

    fn url(name: &str) -> Url {
        Url::parse(&format!("https://a.example/{name}")).unwrap()
    }

    #[test]
    fn each_extension_has_one_row_and_is_walked_and_followed() {
        for extension in FORMATS.iter().flat_map(|format| format.extensions) {
            assert_eq!(FORMATS.iter().filter(|format| format.has_extension(extension)).count(), 1, "{extension}");
            let name = format!("guide.{}", extension.to_uppercase());
            assert!(is_document(Path::new(&name)), "{name}");
            assert!(is_worth_following(&url(&name)), "{name}");
        }
        assert!(!is_document(Path::new("logo.png")));
        assert!(!is_worth_following(&url("logo.PNG")));
    }

    #[test]
    fn a_new_row_is_enough_to_have_a_format_followed_and_read() {
        fn titled(title: &str) -> Result<Extracted, Refusal> {
            Ok(Extracted::of(Document::text(title.to_owned(), "Some text.".to_owned())))
        }
        let formats = [
            Format {
                name: "Word file",
                extensions: &["doc"],
                media_types: &["msword"],
                reader: Reader::Binary {
                    has_signature: |bytes| bytes.starts_with(b"WORD"),
                    read: |_, _| titled("Word"),
                },
            },
            Format {
                name: "Org",
                extensions: &["org"],
                media_types: &[],
                reader: Reader::Text(|_, _, _| titled("Org")),
            },
        ];
        assert!(!may_be_readable(FORMATS, &url("a.doc")));
        assert!(may_be_readable(&formats, &url("a.doc")));

        let cases = [
            ("a.doc", None, "WORD", Some("Word")),
            ("download", None, "WORD", Some("Word")),
            ("a.doc", None, "Not found", None),
            ("download", Some("application/msword"), "Not found", None),
            ("a.org", Some("text/plain"), "* Heading", Some("Org")),
        ];
        for (name, content_type, content, expected) in cases {
            let body = Body { bytes: content.as_bytes(), content_type, url: &url(name) };
            let title = crate::page::read(&formats, body, &Recipe::default()).ok().map(|read| read.document.title);
            assert_eq!(title.as_deref(), expected, "{name}");
        }
    }
}
