//! When an article was first published. Only a date that can be read one way counts.

use jiff::civil::Date;

use super::content::Content;
use super::{Page, things};

const TYPES: [&str; 12] = [
    "Article",
    "NewsArticle",
    "BlogPosting",
    "TechArticle",
    "ScholarlyArticle",
    "ReportageNewsArticle",
    "AnalysisNewsArticle",
    "OpinionNewsArticle",
    "Report",
    "Review",
    "DiscussionForumPosting",
    "WebPage",
];
const METAS: [&str; 12] = [
    "article:published_time",
    "og:article:published_time",
    "og:published_time",
    "citation_publication_date",
    "citation_date",
    "dc.date.issued",
    "dcterms.issued",
    "parsely-pub-date",
    "pubdate",
    "publishdate",
    "publish-date",
    "publication_date",
];
const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
/// Placeholders such as 0001-01-01 and 1970-01-01 fall before this.
const FIRST_YEAR: i16 = 1971;

/// Returns the date of publication without its time, because some sites stamp every reply with the current time.
pub fn of(page: &Page, content: &Content) -> Option<String> {
    let dom = page.dom;
    let declared = page.things.of_type(&TYPES).filter_map(|thing| things::text(thing, "datePublished"));
    let mut stated = declared.chain(METAS.iter().filter_map(|name| page.head.meta(&[name])).map(Into::into));
    stated.find_map(|text| date(&text)).or_else(|| {
        let article = dom.ancestors(content.heading?).find(|&id| dom.tag(id) == "article")?;
        let is_marked = |id| {
            dom.attr(id, "pubdate").is_some()
                || dom.classes(id).any(|class| class.contains("publish") || class == "entry-date")
        };
        date(dom.attr(dom.subtree(article).find(|&id| dom.tag(id) == "time" && is_marked(id))?, "datetime")?)
    })
}

/// Formats a date as `2026-03-08`. Only a date that starts with its year or names its month is read.
pub fn date(text: &str) -> Option<String> {
    let parts: Vec<&str> = text.split(|c: char| !c.is_ascii_digit()).filter(|part| !part.is_empty()).take(3).collect();
    let mut words = text.split(|c: char| !c.is_ascii_alphabetic()).filter_map(|word| word.get(..3));
    let named = words.find_map(|word| MONTHS.iter().position(|month| month.eq_ignore_ascii_case(word)));
    let (year, month, day) = match (&parts[..], named) {
        ([year, day, ..] | [day, year, ..], Some(month)) if year.len() == 4 => (*year, month as i8 + 1, *day),
        ([year, month, day], None) if year.len() == 4 => (*year, month.parse().ok()?, *day),
        ([packed, ..], None) if packed.len() == 8 => (&packed[..4], packed[4..6].parse().ok()?, &packed[6..]),
        _ => return None,
    };
    let date = Date::new(year.parse().ok()?, month, day.parse().ok()?).ok()?;
    (date.year() >= FIRST_YEAR).then(|| date.to_string())
}
