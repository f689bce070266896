//! Removes running heads, running feet and page numbers.

use std::collections::{HashMap, HashSet};

use super::canvas::Style;
use super::geometry::Rect;
use super::lines::{self, Line};
use super::page::Page;

/// The share of a page's height, at its top and at its bottom, in which they can stand.
const MARGIN: f32 = 0.2;
/// The most rows that a head or a foot has.
const MOST_ROWS: usize = 3;
/// The least space between them and the page's text, in ems.
const CLEARANCE: f32 = 0.7;
/// What recurs on this many pages is a running head. In a shorter document it must be on every page.
const FEWEST_PAGES: usize = 3;
/// Heights are compared in steps of this many points.
const HEIGHT_STEP: f32 = 4.0;
/// A page's number is usually ahead of its index by no more than this, and behind it after front matter.
const USUAL_LEAD: i64 = 3;
/// A number after one of these words is a page's.
const PAGE_WORDS: &str =
    "page p. pg. seite s. página pagina pág. pag. strona strana sida side sivu sayfa стр. страница 第";

/// What a row of the margin may share with the same row of other pages.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Feature {
    Text(String),
    /// A number that stands alone, less the page's index.
    Number(i64),
    /// The same for a number among words, with those words.
    NumberIn(i64, String),
}

struct Row {
    /// The `order` of its lines.
    lines: Vec<usize>,
    /// Its distance from the nearer edge, in steps. It is negative at the bottom.
    height: i32,
    features: Vec<Feature>,
    is_lone_number: bool,
    /// It is set larger than the text, as the title of a slide or a chapter is.
    is_large: bool,
}

pub fn remove(pages: &mut [Page], body: Style) {
    let margins: Vec<Vec<Row>> = pages.iter().enumerate().map(|(index, page)| rows_of(page, index, body)).collect();
    let mut counts: HashMap<(i32, &Feature), usize> = HashMap::new();
    for rows in &margins {
        let near = |row| features_near(row);
        for key in rows.iter().flat_map(near).collect::<HashSet<_>>() {
            *counts.entry(key).or_default() += 1;
        }
    }
    let total = pages.len();
    for (index, (page, rows)) in pages.iter_mut().zip(&margins).enumerate() {
        let mut running: HashSet<usize> = HashSet::new();
        for row in rows {
            let needed = total.clamp(2, FEWEST_PAGES).max(if row.is_large { total * 2 / 3 } else { 0 });
            let recurs = |feature: &Feature| counts[&(row.height, feature)] >= needed;
            let is_text = |feature: &&Feature| matches!(feature, Feature::Text(_));
            let counts_pages = row.features.iter().filter(|feature| !is_text(feature)).any(recurs) && !row.is_large;
            // The first page keeps its head, which may be the only place that names the document.
            let repeats = index > 0 && row.features.iter().filter(is_text).any(recurs);
            if counts_pages || repeats || row.is_lone_number {
                running.extend(&row.lines);
            }
        }
        page.lines.retain(|line| !running.contains(&line.order));
    }
}

/// Returns a row's features at its own height and at the neighbouring ones, so that rounding parts no two rows.
fn features_near(row: &Row) -> impl Iterator<Item = (i32, &Feature)> {
    row.features.iter().flat_map(|feature| [-1, 0, 1].map(|step| (row.height.saturating_add(step), feature)))
}

fn rows_of(page: &Page, index: usize, body: Style) -> Vec<Row> {
    let rows = lines::rows(page.lines.iter().collect());
    let bounds = |row: &[&Line]| Rect::around(row.iter().map(|line| line.rect));
    let depth = MARGIN * page.bounds.height();
    let is_clear = |above: &[&Line], below: &[&Line]| {
        bounds(below).top - bounds(above).bottom > CLEARANCE * above[0].style.size.min(below[0].style.size)
    };
    let is_cut = |at: usize| at == 0 || at == rows.len() || is_clear(&rows[at - 1], &rows[at]);
    let high = rows.iter().take(MOST_ROWS).take_while(|row| row[0].baseline < page.bounds.top + depth).count();
    let low = rows.iter().rev().take(MOST_ROWS).take_while(|row| row[0].baseline > page.bounds.bottom - depth).count();
    let head_end = (0..=high).rfind(|&at| is_cut(at)).unwrap_or(0);
    let foot_start = (rows.len() - low..rows.len()).find(|&at| is_cut(at)).unwrap_or(rows.len());
    let describe = |at: usize| {
        let row = &rows[at];
        let edge = if at < head_end { page.bounds.top } else { page.bounds.bottom };
        let texts: Vec<String> = row.iter().map(|line| line.text()).collect();
        let is_outermost = (at == 0 || at + 1 == rows.len()) && is_cut(at) && is_cut(at + 1) && rows.len() > 1;
        let is_large = row.iter().any(|line| line.style.size > 1.3 * body.size);
        let is_aside = at >= head_end || row.iter().all(|line| body.is_larger_than(line.style));
        let is_number = matches!(&texts[..], [text] if lone_number(text).is_some());
        Row {
            lines: row.iter().map(|line| line.order).collect(),
            height: ((row[0].baseline - edge) / HEIGHT_STEP) as i32,
            features: features(&texts, index as i64, is_aside),
            is_lone_number: is_number && is_outermost && !(is_large && at == 0),
            is_large: is_large && !is_number,
        }
    };
    (0..head_end).chain(foot_start..rows.len()).map(describe).collect()
}

/// `is_aside` is true for a row that is at the foot, or in smaller type than the text.
fn features(texts: &[String], page: i64, is_aside: bool) -> Vec<Feature> {
    /// A longer row is text, and would take long to compare.
    const LONGEST: usize = 400;
    let whole = texts.join(" ");
    if whole.len() > LONGEST {
        return Vec::new();
    }
    // An invoice's or a lesson's number also rises from page to page. So a number that no word calls a page's must
    // have two of the three signs of one.
    let may_count_pages = |number: i64, stands_apart: bool| {
        [is_aside, stands_apart, number - page <= USUAL_LEAD].into_iter().filter(|sign| *sign).count() >= 2
    };
    let ends = [texts.first(), texts.last()].into_iter().flatten().filter_map(|text| lone_number(text));
    let ends = ends.filter(|number| texts.len() == 1 || may_count_pages(*number, true));
    let mut features: Vec<Feature> = ends.map(|number| Feature::Number(number - page)).collect();
    let words: Vec<&str> = whole.split([' ', '/', '|', '-']).collect();
    for (at, word) in words.iter().enumerate() {
        let Ok(number) = word.parse::<u16>().map(i64::from) else { continue };
        let before = words[..at].last().map(|word| word.to_lowercase()).unwrap_or_default();
        let is_named = PAGE_WORDS.split(' ').any(|word| word == before);
        let stands_apart = before.chars().all(|c| "·•–—".contains(c));
        if is_named || may_count_pages(number, stands_apart) {
            features.push(Feature::NumberIn(number - page, [&words[..at], &words[at + 1..]].concat().concat()));
        }
    }
    features.push(Feature::Text(whole));
    features
}

/// Reads `12`, `- 12 -` or `xii`.
fn lone_number(text: &str) -> Option<i64> {
    let is_dashed = text.ends_with(['-', '–', '—']);
    let text = if is_dashed { text.trim_matches(['-', '–', '—', ' ']) } else { text };
    if let Ok(number) = text.parse::<u16>() {
        return (number < 10_000).then_some(number.into());
    }
    let units = text.trim_start_matches('x');
    let value =
        ["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"].iter().position(|numeral| *numeral == units)?;
    (1..=7).contains(&text.len()).then_some((10 * (text.len() - units.len()) + value) as i64)
}
