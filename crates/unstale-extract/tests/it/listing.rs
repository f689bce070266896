use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use unstale_extract::listing::{self, Kind, Listing, MAX_ENTRIES};

const SITEMAP: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
<url><loc>https://site.test/café</loc><lastmod>2026-08-01</lastmod><changefreq>daily</changefreq></url>
<url><image:image><image:loc>https://site.test/i.png</image:loc></image:image><loc>https://site.test/b?x=1&amp;y=2</loc></url>
</urlset>"#;
const RSS: &str = "<rss><channel><link>https://site.test/</link><item><link>https://site.test/café</link></item>
<item><guid>https://site.test/b?x=1&amp;y=2</guid></item></channel></rss>";
const ATOM: &str = r#"<feed xml:base="https://site.test/x"><entry><link rel="edit" href="/e"/><link href="café"/></entry>
<entry><link href="b?x=1&amp;y=2"/></entry></feed>"#;
const JSON: &str =
    r#"{"version": "https://jsonfeed.org/version/1.1", "items": [{"url": "/café"}, {"url": "/b?x=1&y=2"}]}"#;
const URLS: [&str; 2] = ["https://site.test/caf%C3%A9", "https://site.test/b?x=1&y=2"];

fn read(bytes: impl AsRef<[u8]>, path: &str) -> Result<Option<Listing>, String> {
    listing::parse(bytes.as_ref(), None, &format!("https://site.test{path}").parse().unwrap())
}

fn urls(listing: &Listing) -> Vec<&str> {
    listing.entries.iter().map(|entry| entry.url.as_str()).collect()
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_listing_is_told_by_its_content_and_reads_alike_however_it_was_saved() {
    let index = SITEMAP.replace("urlset", "sitemapindex").replace("url>", "sitemap>");
    for (bytes, kind) in [
        (SITEMAP.into(), Kind::Sitemap),
        (gzip(SITEMAP), Kind::Sitemap),
        (format!("\u{feff}\n\n{}", SITEMAP.replace("&amp;", "&")).into(), Kind::Sitemap),
        (format!("<b>Warning</b>: in x.php on line 3\n{SITEMAP}").into(), Kind::Sitemap),
        (SITEMAP.encode_utf16().flat_map(u16::to_le_bytes).collect(), Kind::Sitemap),
        (encoding_rs::WINDOWS_1252.encode(&SITEMAP.replace("UTF-8", "ISO-8859-1")).0.into_owned(), Kind::Sitemap),
        (format!("# pages\r\n{}\r\n\r\n", URLS.join("\r\n")).into(), Kind::Sitemap),
        (index.into(), Kind::SitemapIndex),
        (RSS.into(), Kind::Feed),
        (ATOM.into(), Kind::Feed),
        (JSON.into(), Kind::Feed),
    ] {
        let shown = String::from_utf8_lossy(&bytes);
        let listing = read(&bytes, "/file").unwrap().unwrap_or_else(|| panic!("not a listing: {shown}"));
        assert_eq!((listing.kind, urls(&listing), &listing.damage), (kind, URLS.into(), &None), "{shown}");
    }
}

#[test]
fn a_listing_cut_anywhere_says_so_and_invents_no_url() {
    for whole in [SITEMAP.into(), RSS.into(), ATOM.into(), JSON.into(), gzip(SITEMAP), gzip(URLS.join("\n"))] {
        for end in 0..whole.len() {
            if let Ok(Some(listing)) = read(&whole[..end], "/file") {
                let sound = listing.damage.is_some() && URLS.starts_with(&urls(&listing));
                assert!(sound, "{:?} gave {listing:?}", String::from_utf8_lossy(&whole[..end]));
            }
        }
    }
}

#[test]
fn pages_are_not_listings() {
    for (text, path) in [
        ("<!doctype html><html><body><a href=/a>Not found</a>", "/sitemap.xml"),
        ("<html><body>[a](/a)", "/llms.txt"),
        ("# Manual\n\nAll of it is here.", "/llms.txt"),
        ("# Contents\n- [a](/a)\n- [b](/b)\n- [c](/c)", "/index.md"),
        ("https://site.test/\nis our address.\nWrite to us.", "/about.txt"),
        (r#"{"items": [{"url": "https://jsonfeed.org/"}]}"#, "/api"),
        ("", "/feed"),
    ] {
        assert!(read(text, path).unwrap().is_none(), "{text}");
    }
}

#[test]
fn llms_txt_gives_each_linked_page_once() {
    let text = "# Site\n- [Café](/café#menu): ours\n- [Again](café)\n- [Mail](mailto:a@site.test)\n\n[B](b?x=1&y=2)";
    let listing = read(text, "/llms.txt").unwrap().unwrap();
    assert_eq!((listing.kind, urls(&listing)), (Kind::Llms, URLS.into()));
}

#[test]
fn an_entry_stands_for_its_page_only_when_it_has_the_whole_text() {
    let article = "The van leaves at nine and is back by noon. ".repeat(8);
    for (inside, whole) in [
        (format!("<content:encoded><![CDATA[<p>{article}</p>]]></content:encoded>"), true),
        (format!("<content:encoded>{article} [&amp;#8230;]</content:encoded>"), false),
        (format!("<content:encoded>{article} Read more</content:encoded>"), false),
        (format!("<description>{article}</description><content:encoded>{article}</content:encoded>"), false),
        (format!("<description>{article}</description>"), false),
    ] {
        let listing = read(format!("<rss><item><link>/a</link>{inside}</item></rss>"), "/feed").unwrap().unwrap();
        assert_eq!(listing.entries[0].full_html.is_some(), whole, "{inside}");
    }
}

#[test]
fn a_listing_past_a_limit_is_refused_by_name() {
    let packed = [gzip("<urlset>"), gzip(" ".repeat(1 << 20)).repeat(1000)].concat();
    assert!(read(packed, "/s.xml.gz").unwrap_err().contains("64 MiB"));
    assert!(read("http://a/\n".repeat(MAX_ENTRIES + 1), "/s.txt").unwrap_err().contains("500000 entries"));
}

#[test]
fn entities_that_a_file_declares_are_not_expanded_and_depth_costs_no_stack() {
    let declared = r#"<!DOCTYPE rss [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]>"#;
    let deep = ["<i>".repeat(100_000), "</i>".repeat(100_000)].concat();
    let text = format!("{declared}<rss><item><title>&b;</title><link>/a</link>{deep}</item></rss>");
    assert_eq!(read(text, "/feed").unwrap().unwrap().entries[0].title.as_deref(), Some("&b;"));
}
