//! The CSS selectors of a recipe. They run on a copy of the DOM, which is made only if the recipe has a selector.

use std::cell::OnceCell;
use std::collections::HashMap;

use dom_query::{Document, Matcher, NodeId};

use super::{Dom, Flow, Id};

pub struct Selector(Matcher);

impl Selector {
    /// `key` is the setting that the selector came from.
    pub fn parse(key: &str, css: &str) -> Result<Self, String> {
        let advice = "write one such as \"main\", \".price\" or \"#content > article\"";
        Matcher::new(css).map(Self).map_err(|_| format!("`{key}`: {css:?} is not a CSS selector; {advice}"))
    }
}

pub struct Selectors<'a> {
    dom: &'a Dom,
    copy: OnceCell<(Document, HashMap<NodeId, Id>)>,
}

impl<'a> Selectors<'a> {
    pub fn new(dom: &'a Dom) -> Self {
        Self { dom, copy: OnceCell::new() }
    }

    /// Every match, in document order.
    pub fn find(&self, selector: &Selector) -> Vec<Id> {
        let (document, ids) = self.copy.get_or_init(|| copy(self.dom));
        let matches = document.select_matcher(&selector.0);
        let mut found: Vec<Id> = matches.nodes().iter().filter_map(|node| ids.get(&node.id).copied()).collect();
        found.sort_unstable();
        found
    }
}

fn copy(dom: &Dom) -> (Document, HashMap<NodeId, Id>) {
    let document = Document::default();
    let mut copies = vec![document.root().id];
    for id in 1..dom.len() {
        let node = match dom.flow(id) {
            Flow::Text => document.tree.new_text(dom.own_text(id)),
            _ => document.tree.new_element(dom.tag(id)),
        };
        dom.attrs(id).for_each(|(name, value)| node.set_attr(name, value));
        document.tree.append_child_of(&copies[dom.parent(id)], &node.id);
        copies.push(node.id);
    }
    (document, copies.into_iter().zip(0..).collect())
}
