//! How much text each subtree holds, and how much of that is links or prose. One pass, from the leaves up.

use crate::html::dom::{Dom, Flow, Id};

/// A block with fewer letters than this outside its links is a label, not prose.
const SHORTEST_PROSE: u32 = 60;

#[derive(Clone, Copy, Default)]
pub struct Measure {
    /// The bytes of text, without white space. Bytes compare well across scripts, since one with more bytes in a letter
    /// has shorter words.
    pub text: u32,
    pub linked: u32,
    /// The text of blocks that read as sentences, and of code.
    pub prose: u32,
    pub links: u32,
    pub code: u32,
    /// The number of form fields. `buttons` counts the buttons.
    pub fields: u32,
    pub buttons: u32,
    /// The bytes of text, and of linked text, that are not inside a nested block.
    loose: (u32, u32),
}

impl Measure {
    pub fn unlinked(&self) -> u32 {
        self.text - self.linked
    }

    pub fn link_share(&self) -> f32 {
        share(self.linked, self.text)
    }
}

pub fn share(part: u32, whole: u32) -> f32 {
    part as f32 / whole.max(1) as f32
}

/// The length of each text node.
pub fn lengths(dom: &Dom) -> Vec<u32> {
    let mut lengths = vec![0; dom.len()];
    for id in dom.walk(Dom::ROOT, |id| dom.flow(id) == Flow::Unseen) {
        lengths[id] = dom.own_text(id).bytes().filter(|&byte| byte > b' ').count() as u32;
    }
    lengths
}

/// Measures every subtree. A dropped one is measured too, but adds only its buttons to its ancestors.
pub fn all(dom: &Dom, lengths: &[u32], dropped: &[bool]) -> Vec<Measure> {
    let mut measures = vec![Measure::default(); dom.len()];
    for id in (1..dom.len()).rev() {
        let mut own = measures[id];
        own.buttons += u32::from(dom.tag(id) == "button");
        match dom.flow(id) {
            Flow::Text => (own.text, own.loose.0) = (lengths[id], lengths[id]),
            Flow::Unseen => own.fields = u32::from(is_field(dom, id)),
            _ if own.text == 0 => {}
            Flow::Inline if is_link(dom, id) => {
                (own.linked, own.loose.1, own.links, own.prose) = (own.text, own.loose.0, 1, own.prose / 2);
            }
            Flow::Block if dom.tag(id) == "pre" => {
                own = Measure { text: own.text, prose: own.text, code: own.text, ..Measure::default() };
            }
            Flow::Block => {
                let (text, linked) = std::mem::take(&mut own.loose);
                if text - linked >= SHORTEST_PROSE && linked * 2 < text {
                    own.prose += text;
                }
            }
            _ => {}
        }
        measures[id] = own;
        let parent = &mut measures[dom.parent(id)];
        parent.buttons += own.buttons;
        if !dropped[id] {
            parent.fields += own.fields;
            parent.text += own.text;
            parent.linked += own.linked;
            parent.prose += own.prose;
            parent.links += own.links;
            parent.code += own.code;
            parent.loose = (parent.loose.0 + own.loose.0, parent.loose.1 + own.loose.1);
        }
    }
    measures
}

fn is_field(dom: &Dom, id: Id) -> bool {
    matches!(dom.tag(id), "input" | "select" | "textarea") && dom.attr(id, "type") != Some("hidden")
}

fn is_link(dom: &Dom, id: Id) -> bool {
    dom.tag(id) == "a" && dom.attr(id, "href").is_some()
}
