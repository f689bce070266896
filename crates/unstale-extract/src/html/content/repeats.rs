//! Drops the second copy of a block that a page holds once for phones and once for desktops.
//!
//! A manual repeats a note on purpose, under the same markup each time, and keeps every copy.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::{Chooser, Genre};
use crate::html::dom::{Flow, Id};

/// The fewest bytes in a repeat that is dropped. Shorter text, such as "In stock", recurs with a new meaning each time.
const SHORTEST: u32 = 100;

/// A repeated block of this many bytes is dropped even under the same markup, since no deliberate note is so long.
const LONGEST_NOTE: u32 = 800;

impl Chooser<'_> {
    pub(super) fn drop_repeats(&mut self, region: Id, genre: Genre) {
        let dom = self.dom;
        if self.measures[region].code > 0 || genre == Genre::Thread {
            return;
        }
        let prints = self.prints(region);
        let mut first: HashMap<u64, Id> = HashMap::new();
        self.drop_where(region, |chooser, id| {
            let is_layout = matches!(dom.tag(id), "div" | "section") || (genre == Genre::Product && dom.tag(id) == "p");
            if !is_layout || chooser.measures[id].text < SHORTEST {
                return false;
            }
            let original = *first.entry(prints[id]).or_insert(id);
            !dom.contains(original, id)
                && (genre == Genre::Product
                    || chooser.measures[id].text >= LONGEST_NOTE
                    || dom.attr(original, "class") != dom.attr(id, "class"))
        });
    }

    /// For each node, a hash of the kept text under it, in order.
    fn prints(&self, region: Id) -> Vec<u64> {
        /// Any odd number whose powers do not soon repeat.
        const BASE: u64 = 0x9e37_79b9_7f4a_7c15;
        let dom = self.dom;
        let mut prints = vec![0u64; dom.len()];
        for id in self.kept(region).collect::<Vec<_>>().into_iter().rev() {
            if dom.flow(id) == Flow::Text {
                let mut hasher = DefaultHasher::new();
                dom.own_text(id).trim().hash(&mut hasher);
                prints[id] = hasher.finish();
            }
            let shifted = prints[dom.parent(id)].wrapping_mul(BASE.wrapping_pow(self.measures[id].text));
            prints[dom.parent(id)] = shifted.wrapping_add(prints[id]);
        }
        prints
    }
}
