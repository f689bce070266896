//! What is kept of a page, and what is taken for something served in its place.

use unstale_extract::{Body, Extracted, Nature, Recipe, Refusal, extract};
use url::Url;

const STORY: &str = "<p>The harbour ferry will run every twenty minutes from the first of May, and the last boat \
    leaves the north pier shortly before midnight.</p><p>Season tickets stay valid on the new timetable, though \
    bicycles now need a ticket of their own during the morning rush.</p><p>The council expects the change to take \
    several hundred cars a day off the old bridge, which closes for repairs in autumn.</p>";

fn of_bytes(bytes: &[u8], content_type: &str, recipe: &Recipe) -> Result<Extracted, Refusal> {
    let url = Url::parse("https://news.example/ferry/times").unwrap();
    extract(Body { bytes, content_type: Some(content_type), url: &url }, recipe)
}

fn read(html: &str) -> Extracted {
    of_bytes(html.as_bytes(), "text/html; charset=utf-8", &Recipe::default()).unwrap()
}

fn page(inside: &str, outside: &str) -> String {
    format!("<title>Ferry times</title><body><main><h1>Ferry times</h1>{STORY}{inside}</main>{outside}")
}

fn text(inside: &str, outside: &str) -> String {
    read(&page(inside, outside)).document.body()
}

#[test]
fn chrome_and_what_nobody_reads_are_left_out() {
    for (inside, outside) in [
        ("", "<nav><a href='/a'>Zebra</a> <a href='/b'>Sport</a></nav>"),
        ("", "<footer>Zebra Media, all rights reserved</footer>"),
        ("<div class='ad-slot'>Zebra crossing insurance</div>", ""),
        ("<div role='dialog'>Zebra uses cookies <button>Accept</button></div>", ""),
        ("<div style='display: none'>Zebra</div><script>zebra()</script>", ""),
        ("<section><h2>Related articles</h2><a href='/z'>Zebra escapes</a></section>", ""),
    ] {
        let text = text(inside, outside);
        assert!(text.contains("old bridge") && !text.to_lowercase().contains("zebra"), "{inside}{outside}: {text}");
    }
}

#[test]
fn content_that_only_sounds_like_chrome_or_starts_folded_is_kept() {
    for inside in [
        "<div class='menu'><p>The zebra cake on board is baked each morning, and is served until the boat docks.</p></div>",
        "<p>Ask for the <span class='social'>zebra</span> fare.</p>",
        "<aside class='note'>The zebra deck is closed in winter.</aside>",
        "<h2>Are animals allowed?</h2><div class='accordion-panel' hidden>A zebra travels free.</div>",
        "<pre><span class='comment'># zebra</span></pre>",
    ] {
        assert!(text(inside, "").contains("zebra"), "{inside}");
    }
}

#[test]
fn a_hidden_story_counts_only_if_no_visible_one_has_its_title() {
    let hidden = format!("<div style='display:none'><h1>Ferry times</h1><p>Zebra</p>{STORY}</div>");
    let beside_its_twin = read(&format!("<body><h1>Ferry times</h1>{STORY}{STORY}{hidden}")).document.body();
    assert!(beside_its_twin.contains("old bridge") && !beside_its_twin.contains("Zebra"), "{beside_its_twin}");
    let awaiting_a_script = read(&format!("<body><h1>Harbour News</h1>{STORY}{STORY}{hidden}")).document.body();
    assert!(awaiting_a_script.contains("Zebra"), "{awaiting_a_script}");
}

#[test]
fn structure_becomes_markdown() {
    for (inside, markdown) in [
        ("<h2>Fares <a href='#fares'>¶</a></h2><p>Low.</p>", "## Fares\n\nLow."),
        ("<ol><li>Queue</li><li>Board</li></ol>", "1. Queue\n2. Board"),
        ("<pre><code>a  =  1\n  b</code></pre>", "```\na  =  1\n  b\n```"),
        (
            "<table><tr><th>Pier<th>Day<th>Fare<tr><td rowspan=2>North<td>Monday<td>2<tr><td>Sunday<td>3</table>",
            "| North | Sunday | 3 |",
        ),
    ] {
        let text = text(inside, "");
        assert!(text.contains(markdown), "{text}");
    }
}

#[test]
fn a_ticking_stamp_is_no_change_but_a_sentence_keeps_its_time() {
    let both = |line: &str| ["3", "8"].map(|n| text(&format!("<p>{}</p>", line.replace('N', n)), ""));
    let [before, after] = both("Updated N minutes ago");
    assert_eq!(before, after);
    let [before, after] = both("The pier was rebuilt N years ago, after a storm.");
    assert_ne!(before, after);
}

#[test]
fn what_is_served_in_place_of_a_page_is_named() {
    for (html, nature) in [
        ("<title>Ferry</title><body></body>", Nature::Blank),
        ("<body><div id='root'></div><script src='/app.js'></script>", Nature::NeedsScript),
        ("<title>Page not found</title><h1>404</h1><p>That page does not exist.</p>", Nature::NotFound),
        ("<title>Service unavailable</title><h1>We are down for maintenance</h1>", Nature::Error),
        ("<title>Sign in</title><h1>Sign in</h1><form><input name='u'><input type='password'></form>", Nature::Login),
        (&page("<p>A missing timetable answers 404, page not found.</p>", ""), Nature::Content),
    ] {
        assert_eq!(read(html).nature, nature, "{html}");
    }
    let challenge =
        "<title>Just a moment...</title><script src='/cdn-cgi/challenge-platform/h/b/orchestrate'></script>";
    assert!(matches!(read(challenge).nature, Nature::Challenge(_)));
}

#[test]
fn a_legacy_encoding_is_read_by_its_label() {
    for (bytes, content_type, word) in [
        (&b"<p>Caf\xe9 on deck</p>"[..], "text/html; charset=iso-8859-1", "Café"),
        (b"<meta charset='shift_jis'><p>\x93\x8c\x8b\x9e</p>", "text/html", "東京"),
        (b"\xef\xbb\xbf<p>Caf\xc3\xa9 on deck</p>", "text/html; charset=iso-8859-1", "Café"),
    ] {
        let text = of_bytes(bytes, content_type, &Recipe::default()).unwrap().document.body();
        assert!(text.contains(word), "{text}");
    }
}

#[test]
fn a_recipe_picks_the_content_and_a_stale_one_says_so() {
    let html = page("<div id='fares'><p>Adults pay two.</p><p class='live'>14 on board</p></div>", "");
    let with = |select: &str| {
        let recipe = Recipe { select: Some(select.into()), ignore: vec![".live".into()], ..Recipe::default() };
        of_bytes(html.as_bytes(), "text/html", &recipe).unwrap()
    };
    assert_eq!((with("#fares").document.body().trim(), with("#fares").unselected), ("Adults pay two.", false));
    assert!(with("#gone").unselected && with("#gone").document.body().contains("old bridge"));
}

#[test]
fn links_are_absolute_and_come_from_the_chrome_too() {
    let links = read(&page("<a href='fares#top'>Fares</a>", "<nav><a href='/'>Home</a></nav>")).links;
    let links: Vec<&str> = links.iter().map(Url::as_str).collect();
    assert_eq!(links, ["https://news.example/ferry/fares", "https://news.example/"]);
}

#[test]
fn an_image_is_refused_whatever_it_is_called() {
    let png = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06\0\0\0";
    assert!(matches!(of_bytes(png, "text/html", &Recipe::default()), Err(Refusal::Unsupported(_))));
}
