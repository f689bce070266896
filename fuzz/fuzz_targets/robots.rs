//! The first line is a path, and the rest is robots.txt.
#![no_main]

use unstale_extract::robots::Robots;
use url::Url;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (path, file) = bytes.split_at(bytes.iter().position(|byte| *byte == b'\n').unwrap_or(0));
    let robots = Robots::parse(file, "unstale");
    if let Ok(url) = Url::parse(&format!("https://site.test/{}", String::from_utf8_lossy(path))) {
        assert!(robots.barred_by(&url).is_none_or(|rule| !rule.contains(char::is_control)));
    }
    assert!(robots.crawl_delay().is_none_or(|delay| delay.as_secs() <= 86_400));
});
