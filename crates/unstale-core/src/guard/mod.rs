//! Tells a bad day from real removals, by what happened to the pages of a source, and of each host, together.

mod decline;
mod gist;
mod rewrite;

use std::collections::HashMap;

pub use decline::{Decline, Shortfall};
pub use gist::Gist;
pub use rewrite::{KEPT_ENOUGH, Rewrite};
use serde::{Deserialize, Serialize};

/// Fewer pages than this are no mass removal, since on a small site a few pages are a large share.
pub const MASS: usize = 10;
/// Sites often delete a few pages together, but seldom empty this many.
const SEVERAL: usize = 3;
/// Each new text is compared with at most this many others, which keeps the time linear.
const MOST_COMPARED: usize = 64;

/// Why a page's text was staged for removal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Suspicion {
    Gone(Grounds),
    /// The page's text is now at another URL of the source, so nothing is lost.
    Moved,
    Rewritten(Rewrite),
}

impl Suspicion {
    /// Returns the way in which the page was lost, or `None` if the origin has no part in the loss.
    pub fn symptom(self) -> Option<Symptom> {
        match self {
            Self::Gone(Grounds::Stated) => Some(Symptom::StatedGone),
            Self::Gone(Grounds::Inferred) => Some(Symptom::InferredGone),
            Self::Rewritten(_) => Some(Symptom::Rewritten),
            Self::Gone(Grounds::OutOfScope) | Self::Moved => None,
        }
    }
}

/// One way in which an origin loses pages. Consent to a hold covers only the ways that the held pages showed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Symptom {
    StatedGone,
    InferredGone,
    Rewritten,
}

/// How we know that a page is gone.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grounds {
    /// The origin said so of this very page, as with a 404.
    Stated,
    /// Inferred from something that a faulty host may do to all its pages at once: a robots rule, a redirect or a
    /// catch-all page.
    #[default]
    Inferred,
    /// The source's configuration no longer covers it.
    OutOfScope,
}

/// Counts of the pages of a source, or of one of its hosts, at the time when the guard decides.
#[derive(Clone, Copy, Debug, Default)]
pub struct Census {
    /// The number of pages with text, including the staged ones.
    pub live: usize,
    /// Pages that were removed a few at a time not long ago.
    pub recently_removed: usize,
    /// Pages that lost their text a few at a time not long ago. They are among the live ones.
    pub recently_emptied: usize,
    /// Which pages would be left after the losses. It is `None` where losing every page is plausible, as for a table
    /// whose rows are deleted.
    pub survivors: Option<Survivors>,
}

/// Which pages are left that were confirmed by their last check and are not about to be lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Survivors {
    None,
    /// Only the page at the source's own URL.
    StartOnly,
    Others,
}

/// Decides which staged pages count as losses. A page with replaced text counts only if another got much the same text.
pub struct Losses {
    /// Whether each new text, by its fingerprint, is also on another page.
    is_repeated: HashMap<u64, bool>,
}

impl Losses {
    pub fn among(suspicions: impl IntoIterator<Item = Suspicion>) -> Self {
        let mut is_repeated = HashMap::new();
        let mut distinct = Vec::new();
        for suspicion in suspicions {
            if let Suspicion::Rewritten(Rewrite::Replaced(text)) = suspicion {
                is_repeated.entry(text).and_modify(|repeated| *repeated = true).or_insert_with(|| {
                    distinct.push(text);
                    false
                });
            }
        }
        let references = distinct.iter().step_by(distinct.len().div_ceil(MOST_COMPARED).max(1));
        for reference in references {
            for text in distinct.iter().filter(|text| *text != reference && rewrite::are_alike(**text, *reference)) {
                is_repeated.extend([(*text, true), (*reference, true)]);
            }
        }
        Self { is_repeated }
    }

    /// Whether the page is gone, lost its body, or now says what other pages say.
    pub fn includes(&self, suspicion: Suspicion) -> bool {
        match suspicion {
            Suspicion::Moved => false,
            Suspicion::Rewritten(Rewrite::Replaced(text)) => self.is_repeated.get(&text) == Some(&true),
            Suspicion::Gone(_) | Suspicion::Rewritten(_) => true,
        }
    }
}

/// Whether `lost` pages of `of` are a mass removal, where `max_removed` is the share that may go without consent.
pub fn is_mass(lost: usize, of: usize, max_removed: f64) -> bool {
    lost >= MASS && lost as f64 > max_removed * of as f64
}

/// Why a source's losses must wait for consent, if they must.
pub fn reason_to_hold_source(lost: &[Suspicion], census: Census, max_removed: f64) -> Option<String> {
    let earlier = census.recently_removed + census.recently_emptied;
    let total = lost.len() + earlier;
    let of = census.live + census.recently_removed;
    if lost.is_empty() {
        None
    } else if is_mass(lost.len(), census.live, max_removed) {
        Some(format!("{} of {} pages {}", lost.len(), census.live, how(lost)))
    } else if is_mass(total, of, max_removed) {
        Some(format!("{} of {of} pages were lost a few at a time", total.min(of)))
    } else {
        let is_emptied = match census.survivors {
            Some(Survivors::None) => true,
            Some(Survivors::StartOnly) => lost.len() >= SEVERAL || rewritten(lost) > 1,
            _ => false,
        };
        (is_emptied && max_removed < 1.0).then(|| "next to nothing would be left of the source".into())
    }
}

/// Why the losses of one host must wait for consent, if they must. `lost` has no page that the configuration left out.
pub fn reason_to_hold_host(host: &str, lost: &[Suspicion], census: Census, max_removed: f64) -> Option<String> {
    let is_whole_host = census.survivors == Some(Survivors::None)
        && max_removed < 1.0
        && match lost {
            // One such page is a plausible loss: a shop may withdraw the only product that a list names, and an author
            // may shorten a page.
            [] | [Suspicion::Gone(Grounds::Stated) | Suspicion::Rewritten(Rewrite::Shortened)] => false,
            _ => true,
        };
    if is_mass(lost.len(), census.live, max_removed) || are_most(rewritten(lost), census.live, max_removed) {
        Some(format!("{} of the {} pages of {host} {}", lost.len(), census.live, how(lost)))
    } else {
        is_whole_host.then(|| format!("no page of {host} would be left"))
    }
}

/// Why the losses of a folder or of a file of records must wait for consent, although they are no mass removal.
pub fn reason_to_hold_files(lost: &[Suspicion], census: Census, max_removed: f64) -> Option<String> {
    let is_emptied =
        |suspicion: &&Suspicion| matches!(suspicion, Suspicion::Rewritten(Rewrite::Blank | Rewrite::Emptied));
    let emptied = lost.iter().filter(is_emptied).count();
    are_most(emptied, census.live, max_removed)
        .then(|| format!("{emptied} of {} pages lost their text at once", census.live))
}

/// Why one web page must wait for consent whatever became of the others, if it must.
pub fn reason_to_hold_page(suspicion: Suspicion, max_removed: f64) -> Option<String> {
    let is_blank = suspicion == Suspicion::Rewritten(Rewrite::Blank);
    (is_blank && max_removed < 1.0).then(|| "a page with no body says nothing of what became of its text".into())
}

fn rewritten(lost: &[Suspicion]) -> usize {
    lost.iter().filter(|suspicion| matches!(suspicion, Suspicion::Rewritten(_))).count()
}

fn are_most(pages: usize, of: usize, max_removed: f64) -> bool {
    pages >= SEVERAL && pages as f64 > max_removed.max(0.5) * of as f64
}

fn how(lost: &[Suspicion]) -> &'static str {
    if lost.iter().any(|suspicion| matches!(suspicion, Suspicion::Gone(_))) {
        "went at once"
    } else if lost.iter().all(|suspicion| matches!(suspicion, Suspicion::Rewritten(Rewrite::Replaced(_)))) {
        "became one and the same page"
    } else {
        "lost their text at once"
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::words::mix;

    const DELETED: Suspicion = Suspicion::Gone(Grounds::Stated);
    const BARRED: Suspicion = Suspicion::Gone(Grounds::Inferred);
    const EMPTIED: Suspicion = Suspicion::Rewritten(Rewrite::Emptied);

    fn census(live: usize, recently_removed: usize, survivors: Survivors) -> Census {
        Census { live, recently_removed, recently_emptied: 0, survivors: Some(survivors) }
    }

    #[test]
    fn a_new_text_is_a_loss_only_if_another_page_has_much_the_same() {
        let replaced = |text| Suspicion::Rewritten(Rewrite::Replaced(text));
        let mut staged: Vec<_> = (0..200).map(|n| replaced(mix(n))).collect();
        staged.extend((0..100).map(|n| replaced(mix(999) ^ n)));
        staged.extend([Suspicion::Moved, EMPTIED, DELETED]);
        let losses = Losses::among(staged.clone());
        let lost: Vec<bool> = staged.into_iter().map(|suspicion| losses.includes(suspicion)).collect();
        assert!(lost[..200].iter().filter(|lost| **lost).count() <= 4);
        assert!(lost[200..300].iter().all(|lost| *lost));
        assert_eq!(lost[300..], [false, true, true]);
    }

    #[test]
    fn a_source_is_held_when_it_loses_much_or_nearly_all() {
        for (lost, census, held) in [
            (vec![DELETED; 9], census(20, 0, Survivors::Others), false),
            (vec![DELETED; 10], census(30, 0, Survivors::Others), true),
            (vec![DELETED; 10], census(40, 0, Survivors::Others), false),
            (vec![EMPTIED; 12], census(30, 0, Survivors::Others), true),
            (vec![DELETED; 1], census(20, 9, Survivors::Others), true),
            (vec![DELETED; 1], census(1, 0, Survivors::None), true),
            (vec![DELETED; 2], census(3, 0, Survivors::StartOnly), false),
            (vec![DELETED; 3], census(4, 0, Survivors::StartOnly), true),
            (vec![DELETED; 9], Census { live: 9, ..Census::default() }, false),
        ] {
            assert_eq!(reason_to_hold_source(&lost, census, 0.3).is_some(), held, "{lost:?} {census:?}");
            assert_eq!(reason_to_hold_source(&lost, census, 1.0), None);
        }
    }

    #[test]
    fn a_host_is_held_when_its_pages_go_together() {
        for (lost, census, held) in [
            (vec![DELETED], census(1, 0, Survivors::None), false),
            (vec![BARRED], census(1, 0, Survivors::None), true),
            (vec![EMPTIED], census(1, 0, Survivors::None), true),
            (vec![DELETED; 2], census(2, 0, Survivors::None), true),
            (vec![BARRED; 3], census(5, 0, Survivors::Others), false),
            (vec![EMPTIED; 3], census(5, 0, Survivors::Others), true),
            (vec![DELETED; 10], census(20, 0, Survivors::Others), true),
        ] {
            assert_eq!(reason_to_hold_host("a.example", &lost, census, 0.3).is_some(), held, "{lost:?} {census:?}");
        }
    }
}
