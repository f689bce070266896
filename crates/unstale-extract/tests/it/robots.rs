use std::time::Duration;

use unstale_extract::robots::Robots;
use url::Url;

fn allows(robots: impl AsRef<[u8]>, path: &str) -> bool {
    let url = Url::parse(&format!("https://site.test{path}")).unwrap();
    Robots::parse(robots.as_ref(), "unstale").barred_by(&url).is_none()
}

#[test]
fn the_longest_matching_rule_decides_and_allow_wins_a_tie() {
    for (rules, path, allowed) in [
        ("Disallow:", "/a", true),
        ("Disallow: /", "/robots.txt", true),
        ("Disallow: /shop\nAllow: /shop/help", "/shop/help/1", true),
        ("Allow: /shop\nDisallow: /shop/cart", "/shop/cart", false),
        ("Disallow: /a\nAllow: /a", "/a", true),
        ("Disallow: /Shop", "/shop", true),
        ("Disallow: /*.pdf$", "/a.pdf/b.pdf", false),
        ("Disallow: /*.pdf$", "/a.pdf?page=2", true),
        ("Disallow: /*?sort=", "/list?sort=price", false),
        ("Disallow: /caf%c3%a9", "/café", false),
        ("Disallow: /café", "/caf%C3%A9", false),
        ("Disallow: /%7Eann", "/~ann", false),
        ("Disallow: /a%2Fb", "/a/b", true),
    ] {
        assert_eq!(allows(format!("User-agent: *\n{rules}"), path), allowed, "{rules} for {path}");
    }
}

#[test]
fn a_group_that_names_us_replaces_the_one_for_anyone() {
    for (robots, allowed) in [
        ("User-agent: *\nDisallow: /\nUser-agent: Unstale/1.0\nDisallow: /b", true),
        ("User-agent: unstale\nUser-agent: other\nDisallow: /a", false),
        ("User-agent: unstale\nAllow: /b\nUser-agent: other\nDisallow: /a", true),
        ("User-agent: unstale\nAllow: /b\n\nUser-agent: unstale\nDisallow: /a", false),
        ("User-agent: unstaler\nDisallow: /", true),
        ("Disallow: /", true),
    ] {
        assert_eq!(allows(robots, "/a"), allowed, "{robots}");
    }
}

#[test]
fn a_file_reads_alike_however_it_was_typed_or_saved() {
    let utf16 = "\u{feff}User-agent: *\nDisallow: /a".encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>();
    for robots in [
        b"\xef\xbb\xbfUser-agent: *\r\nDisallow: /a\r\n".as_slice(),
        b"USER AGENT : *\rdisallow /a # caf\xe9",
        "User-agent:\u{a0}*\nDisallow:\u{a0}/a\u{a0}".as_bytes(),
        &utf16,
    ] {
        assert!(!allows(robots, "/a") && allows(robots, "/b"), "{}", String::from_utf8_lossy(robots));
    }
}

#[test]
fn the_delay_the_sitemaps_and_the_barring_rule_are_reported() {
    let text =
        "Sitemap: https://site.test/s.xml\nUser-agent: *\nCrawl-delay: 0,5\nDisallow: /a\x1b\nDisallow: /b # old";
    let robots = Robots::parse(text.as_bytes(), "unstale");
    assert_eq!(robots.crawl_delay(), Some(Duration::from_millis(500)));
    assert_eq!(robots.sitemaps(), ["https://site.test/s.xml"]);
    assert_eq!(robots.barred_by(&"https://site.test/b".parse().unwrap()), Some("Disallow: /b"));
}

#[test]
fn a_pattern_of_many_stars_does_not_backtrack() {
    assert!(allows(format!("User-agent: *\nDisallow: /{}b", "*a".repeat(500)), &format!("/{}", "a".repeat(2000))));
}

#[test]
fn only_a_rule_ends_the_list_of_robots_of_a_group() {
    for line in ["Crawl-delay: 1", "Sitemap: /s.xml", "Host: site.test", "Discovery: on", "# a comment", ""] {
        assert!(!allows(format!("User-agent: unstale\n{line}\nUser-agent: other\nDisallow: /a"), "/a"), "{line}");
    }
    let delay = |text: &str| Robots::parse(text.as_bytes(), "unstale").crawl_delay();
    assert_eq!(delay("User-agent: *\nCrawl-delay: 1\nUser-agent: other\nDisallow: /"), Some(Duration::from_secs(1)));
    assert_eq!(delay("User-agent: other\nCrawl-delay: 90\nUser-agent: *\nDisallow: /a"), None);
    let own = "User-agent: *\nCrawl-delay: 1\n\nUser-agent: other\nCrawl-delay: 90";
    assert_eq!(delay(own), Some(Duration::from_secs(1)));
}
