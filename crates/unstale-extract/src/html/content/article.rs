//! Finds the body of an article: the element that holds its paragraphs, without the byline, captions and teasers.

use url::Url;

use super::measure::share;
use super::{Chooser, Genre, Hint};
use crate::html::dom::{Dom, Id};

/// The share of its parent's prose that makes an element the body, or a wrapper of it.
const DOMINANT: f32 = 0.6;
/// Less prose than this is a blurb, and says nothing about where the content is.
const SHORTEST_BODY: u32 = 250;
/// The least share of a body's text that must be prose. It rules out a catalogue or landing page marked as an article.
const LEAST_PROSE_SHARE: f32 = 0.55;
/// A sibling of the body with this much prose, and few links, counts as another part of the article.
const LONGEST_ASIDE: u32 = 2000;
const UNLINKED: f32 = 0.1;
/// A byline, caption or teaser is dropped only if it has less than this share of the body's text.
const LARGEST_TRIMMING: f32 = 0.25;
/// With more of its text in links than this, a block is a teaser.
const TEASER: f32 = 0.7;

const HEADLINE_WORDS: usize = 4;

impl Chooser<'_> {
    /// Returns the element that is the article's body. Without one it returns `None`, and the region is kept whole.
    pub(super) fn article_body(
        &mut self,
        url: &Url,
        region: Id,
        heading: Option<Id>,
        hints: &[Hint],
        genre: Genre,
    ) -> Option<Id> {
        let dom = self.dom;
        let is_story = |&id: &Id| {
            let own = self.measures[id];
            dom.tag(id) == "article"
                && dom.contains(region, id)
                && own.prose >= 4 * SHORTEST_BODY
                && own.code == self.measures[region].code
        };
        let story = heading.and_then(|heading| dom.ancestors(heading).find(is_story)).unwrap_or(region);
        let body = std::iter::successors(Some(story), |&id| self.dominant_child(id, genre)).last()?;
        let (own, all) = (self.measures[body], self.measures[story]);
        let is_prose = own.prose >= SHORTEST_BODY && share(own.prose, own.text) >= LEAST_PROSE_SHARE;
        let least = if genre == Genre::Article { 0.4 } else { 0.6 };
        if !is_prose || share(own.unlinked(), all.unlinked()) < least || share(own.text, all.text) < 0.25 {
            return None;
        }
        // Where there is code, this is a manual, and its captions and lists of links are part of it.
        if own.code == 0 {
            self.drop_where(body, |chooser, id| {
                let is_minor = share(chooser.measures[id].text, own.text) < LARGEST_TRIMMING;
                is_minor && (Some(id) == heading || chooser.is_trimming(id, hints[id]) || chooser.is_teaser(id, url))
            });
        }
        Some(body)
    }

    /// Returns the child that holds most of the prose, unless a sibling holds more of the same article.
    fn dominant_child(&self, id: Id, genre: Genre) -> Option<Id> {
        let dom = self.dom;
        let best = self.kept_children(id).max_by_key(|&child| self.measures[child].prose)?;
        let (own, all) = (self.measures[best], self.measures[id]);
        let is_peer = |other: Id| {
            dom.tag(other) == dom.tag(best)
                && dom.classes(other).next() == dom.classes(best).next()
                && self.measures[other].link_share() < 0.3
                && share(self.measures[other].prose, own.prose)
                    > if dom.classes(best).next().is_some() { 0.0 } else { 0.15 }
                && !self.kept(other).any(|node| dom.tag(node) == "h1")
        };
        let belongs = |other: Id| {
            let is_text = is_flow(dom, other) && self.measures[other].prose > 0;
            let is_long = self.measures[other].prose >= LONGEST_ASIDE && self.measures[other].link_share() < UNLINKED;
            is_text || is_long || is_peer(other) || self.kept(other).any(|node| dom.tag(node) == "th")
        };
        let least = if genre == Genre::Article { DOMINANT } else { 0.8 };
        let stands_out = share(own.prose, all.prose) >= least && own.code == all.code && !is_flow(dom, best);
        (stands_out && !self.kept_children(id).any(|other| other != best && belongs(other))).then_some(best)
    }

    fn is_trimming(&self, id: Id, hint: Hint) -> bool {
        let dom = self.dom;
        let is_picture = || {
            let has = |tags: &[&str]| dom.subtree(id).any(|node| tags.contains(&dom.tag(node)));
            dom.tag(id) == "figure" && !has(&["table", "blockquote", "li"])
        };
        let in_sentence = self.is_in_sentence(id);
        let in_table = matches!(dom.tag(id), "td" | "th");
        (hint >= Hint::Trimming
            && hint != Hint::Profile
            && !in_sentence
            && !in_table
            && (hint == Hint::Trimming || self.measures[id].prose == 0))
            || is_picture()
    }

    fn is_teaser(&self, id: Id, url: &Url) -> bool {
        let (dom, own) = (self.dom, self.measures[id]);
        match dom.tag(id) {
            "ul" | "div" | "section" | "aside" => {
                own.link_share() > TEASER && own.prose == 0 && !self.states_a_figure(id)
            }
            // The headline of another of the site's pages.
            "p" | "h3" | "h4" => {
                let is_own = |to: &str| !to.starts_with('#') && url.join(to).is_ok_and(|to| to.host() == url.host());
                own.link_share() > TEASER && self.kept(id).filter_map(|node| dom.attr(node, "href")).all(is_own) && {
                    let text = dom.text(id);
                    let is_labelled =
                        text.split_once(": ").is_some_and(|(label, _)| label.split(' ').count() < HEADLINE_WORDS);
                    is_labelled
                        || (dom.tag(id) == "p" && own.unlinked() == 0 && text.split(' ').count() >= HEADLINE_WORDS)
                }
            }
            // A hover card full of links, such as one that opens over a person's name.
            "span" => {
                own.links > 3
                    && own.link_share() > 0.97
                    && !self.kept_children(id).any(|child| dom.tag(child) == "span" && self.measures[child].links > 3)
            }
            _ => false,
        }
    }
}

/// The elements that a text is made of, as against those that lay it out.
fn is_flow(dom: &Dom, id: Id) -> bool {
    matches!(dom.tag(id), "p" | "pre" | "ul" | "ol" | "dl" | "blockquote" | "")
}
