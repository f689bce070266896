//! Chooses what a reader came for. Whole elements are kept or dropped, never single sentences, and in doubt they are kept.

mod measure;
mod names;
mod unread;

use super::dom::{Dom, Flow, Id};
use super::{Page, title};
use measure::{Measure, share};
pub use names::Hint;
use unread::Sight;

pub struct Content {
    /// The subtrees to write, in order.
    pub roots: Vec<Id>,
    /// For each node, whether its subtree is left out.
    pub dropped: Vec<bool>,
    /// The heading that is the page's title.
    pub heading: Option<Id>,
}

impl Content {
    /// Everything that can be read, less what the recipe ignores.
    pub fn whole(dom: &Dom, ignored: &[Id]) -> Self {
        Self { roots: vec![Dom::ROOT], dropped: Chooser::new(dom, ignored).dropped, heading: None }
    }

    /// `selected` is what the recipe's `select` matches. Where that is nothing, the content is found as usual.
    pub(super) fn of(page: &Page, selected: &[Id], ignored: &[Id]) -> Self {
        let dom = page.dom;
        let mut chooser = Chooser::new(dom, ignored);
        if !selected.is_empty() {
            let mut roots = selected.to_vec();
            roots.dedup_by(|inner, outer| dom.contains(*outer, *inner));
            roots.retain(|&root| !dom.ancestors(root).any(|outer| ignored.binary_search(&outer).is_ok()));
            roots.iter().for_each(|&root| chooser.dropped[root] = ignored.binary_search(&root).is_ok());
            return Self { roots, heading: title::heading(page, &chooser.dropped), dropped: chooser.dropped };
        }
        let hints: Vec<Hint> = (0..dom.len())
            .map(|id| {
                if chooser.measures[id].text > 0 && dom.flow(id) != Flow::Text {
                    names::hint(dom, id)
                } else {
                    Hint::None
                }
            })
            .collect();
        let is_thread = is_thread(page);
        chooser.drop_chrome(&hints, is_thread);
        let heading = title::heading(page, &chooser.dropped);
        let main = chooser.main();
        let is_article = !is_thread && is_article(page);
        let root = chooser.narrowed(main, if is_article { 0.75 } else { 0.97 });
        if is_article {
            chooser.trim(root, &hints);
        }
        Self { roots: vec![root], dropped: chooser.dropped, heading }
    }
}

fn is_thread(page: &Page) -> bool {
    page.things.of_type(&["DiscussionForumPosting", "QAPage", "Question"]).next().is_some()
}

fn is_article(page: &Page) -> bool {
    page.head.meta(&["og:type"]) == Some("article")
        || page.things.of_type(&["Article", "NewsArticle", "BlogPosting"]).next().is_some()
}

struct Chooser<'a> {
    dom: &'a Dom,
    lengths: Vec<u32>,
    measures: Vec<Measure>,
    dropped: Vec<bool>,
}

impl<'a> Chooser<'a> {
    fn new(dom: &'a Dom, ignored: &[Id]) -> Self {
        let (lengths, mut dropped) = (measure::lengths(dom), vec![false; dom.len()]);
        ignored.iter().for_each(|&id| dropped[id] = true);
        let measures = measure::all(dom, &lengths, &dropped);
        for id in dom.walk(Dom::ROOT, |id| measures[id].text == 0).filter(|&id| dom.flow(id) != Flow::Text) {
            dropped[id] |= match unread::sight(dom, id) {
                Sight::Seen => false,
                Sight::Folded => !unread::opens(dom, id) && share(measures[id].prose, measures[Dom::ROOT].prose) < 0.5,
                Sight::Unread => true,
            };
        }
        Self { dom, measures: measure::all(dom, &lengths, &dropped), lengths, dropped }
    }

    fn measure(&mut self) {
        self.measures = measure::all(self.dom, &self.lengths, &self.dropped);
    }

    fn drop_chrome(&mut self, hints: &[Hint], is_thread: bool) {
        let dom = self.dom;
        let page = self.measures[Dom::ROOT];
        let main = self.main();
        let mut id = 1;
        while id < dom.len() {
            let own = self.measures[id];
            let is_most = share(own.prose, page.prose) > 0.6 || (main != Dom::ROOT && dom.contains(id, main));
            self.dropped[id] |= !is_most
                && match hints[id] {
                    Hint::Frame | Hint::Aside => true,
                    Hint::Doubtful => share(own.prose, own.text) < 0.5,
                    Hint::Comments => !is_thread,
                    _ => dom.tag(id) == "header" && own.link_share() > 0.5,
                };
            id = if self.dropped[id]
                || own.text == 0
                || matches!(dom.tag(id), "pre" | "code")
                || (dom.tag(id) == "p" && own.prose > 0)
            {
                dom.end(id)
            } else {
                id + 1
            };
        }
        self.measure();
    }

    fn main(&self) -> Id {
        let dom = self.dom;
        let mains = dom
            .walk(Dom::ROOT, |id| self.dropped[id])
            .filter(|&id| dom.tag(id) == "main" || dom.attr(id, "role") == Some("main"));
        mains
            .max_by_key(|&id| self.measures[id].text)
            .filter(|&id| self.measures[id].prose * 3 >= self.measures[Dom::ROOT].prose)
            .unwrap_or(Dom::ROOT)
    }

    fn narrowed(&self, mut root: Id, least: f32) -> Id {
        let dom = self.dom;
        loop {
            let children = || dom.children(root).filter(|&child| !self.dropped[child] && self.measures[child].text > 0);
            let Some(best) = children().max_by_key(|&child| self.measures[child].prose) else { return root };
            let is_flow = |id: Id| {
                matches!(dom.tag(id), "p" | "pre" | "ul" | "ol" | "dl" | "table" | "blockquote" | "h2" | "h3" | "")
            };
            if share(self.measures[best].prose, self.measures[root].prose) < least
                || is_flow(best)
                || children().any(|id| is_flow(id) && self.measures[id].prose > 0)
                || self.measures[best].prose < 400
            {
                return root;
            }
            root = best;
        }
    }

    fn trim(&mut self, root: Id, hints: &[Hint]) {
        for id in self.dom.subtree(root).skip(1) {
            self.dropped[id] |= hints[id] == Hint::Trimming
                && self.dom.flow(id) == Flow::Block
                && share(self.measures[id].prose, self.measures[root].prose) < 0.3;
        }
    }
}
