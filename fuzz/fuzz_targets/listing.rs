//! Sitemaps, feeds and llms.txt.
#![no_main]

use unstale_extract::listing;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for url in ["https://site.test/a/feed", "https://site.test/llms.txt"] {
        for entry in listing::parse(bytes, None, &url.parse().unwrap()).into_iter().flatten().flat_map(|it| it.entries)
        {
            assert!(matches!(entry.url.scheme(), "http" | "https"));
            assert!(entry.title.is_none_or(|title| !title.contains(char::is_control)));
        }
    }
});
