//! Elements that nobody reads as text, wherever they stand: controls, permalinks, and what is hidden for good.

use crate::html::dom::{Dom, Flow, Id};

/// Classes that hide an element from the eye.
const HIDING: [&str; 8] = [
    "sr-only",
    "visually-hidden",
    "visuallyhidden",
    "screen-reader-text",
    "screen-reader-only",
    "element-invisible",
    "show-for-sr",
    "a-offscreen",
];
/// A permalink, a label or an icon has no more nodes than this.
const SMALL: usize = 12;

#[derive(Clone, Copy, PartialEq)]
pub enum Sight {
    Seen,
    /// Not shown at first. A tab or an answer may be opened, and a whole page may be revealed by a script.
    Folded,
    Unread,
}

pub fn sight(dom: &Dom, id: Id) -> Sight {
    let is_small = dom.subtree(id).len() <= SMALL;
    match dom.tag(id) {
        "html" | "body" => return Sight::Seen,
        "button" if !is_question(dom, id) => return Sight::Unread,
        "a" if is_small && is_permalink(dom, id) => return Sight::Unread,
        "noscript" => return Sight::Folded,
        _ => {}
    }
    let mut sight = Sight::Seen;
    for (name, value) in dom.attrs(id) {
        match name {
            "hidden" if value != "until-found" => sight = Sight::Folded,
            "aria-hidden" if value == "true" => sight = Sight::Folded,
            "style" if hides(value) => sight = Sight::Folded,
            "class" => {
                for class in value.split_ascii_whitespace() {
                    if (HIDING.contains(&class) && dom.tag(id) != "h1")
                        || class.starts_with("material-icons")
                        || class.starts_with("material-symbols")
                        || class == "katex-html"
                    {
                        return Sight::Unread;
                    } else if matches!(class, "hidden" | "hide" | "d-none" | "is-hidden") && !is_responsive(value) {
                        sight = Sight::Folded;
                    }
                }
            }
            _ => {}
        }
    }
    sight
}

/// Whether a folded element is one that a reader opens: a tab, an answer, the rest of a text.
pub fn opens(dom: &Dom, id: Id) -> bool {
    const NAMES: [&str; 9] =
        ["tab", "accordion", "collaps", "faq", "answer", "panel", "spoiler", "description", "expand"];
    let is_named = |node: Id| {
        let names = dom.attrs(node).filter(|(name, _)| matches!(*name, "class" | "id" | "role"));
        names
            .map(|(_, value)| value.to_ascii_lowercase().replace("table", ""))
            .any(|value| NAMES.iter().any(|name| value.contains(name)))
    };
    dom.flow(id) == Flow::Block && (dom.lists(id, "role", "region") || is_named(id) || is_named(dom.parent(id)))
}

fn hides(style: &str) -> bool {
    let mut rules =
        style.split(';').filter_map(|rule| rule.split_once(':')).map(|(key, value)| (key.trim(), value.trim()));
    rules.any(|(key, value)| {
        (key == "display" && value.starts_with("none")) || (key == "visibility" && value.starts_with("hidden"))
    })
}

/// `hidden md:block` shows on a wide screen.
fn is_responsive(classes: &str) -> bool {
    let shows =
        |class: &str| ["block", "flex", "grid", "inline", "table", "cell"].iter().any(|end| class.ends_with(end));
    classes.split_ascii_whitespace().any(|class| (class.contains(':') || class.starts_with("d-")) && shows(class))
}

/// The button that unfolds an answer holds the question.
fn is_question(dom: &Dom, id: Id) -> bool {
    const WORDS: usize = 4;
    let is_heading = |node: Id| dom.heading_level(node).is_some() || dom.tag(node) == "dt";
    let unfolds = || dom.attr(id, "aria-expanded").is_some() || opens(dom, dom.parent(id));
    is_heading(dom.parent(id))
        || dom.subtree(id).take(SMALL).any(is_heading)
        || (dom.subtree(id).len() <= SMALL && unfolds() && dom.text(id).split(' ').count() >= WORDS)
}

fn is_permalink(dom: &Dom, id: Id) -> bool {
    let mut texts = dom.subtree(id).map(|node| dom.own_text(node).trim()).filter(|text| !text.is_empty());
    match (texts.next(), texts.next()) {
        (Some("¶" | "#" | "§" | "🔗" | "↩" | "↩︎" | "[source]"), None) => true,
        (Some(text), None) => text.starts_with("Skip to ") && dom.attr(id, "href").is_some_and(|to| to.contains('#')),
        _ => false,
    }
}
