//! Decides what one check means for one page. Pure: it reads no clock and writes nothing.
//!
//! `plan` never takes text away. A removal, or a rewrite that keeps under half of the text, is only staged:
//! `release` or `hold` finishes it, once the guard has seen what became of the source's other pages. Only
//! `withdraw` does, and that is for a rule of our own, not for anything that a check found.

use serde::{Deserialize, Serialize};

use crate::chunk::{self, Chunk};
pub use crate::guard::KEPT_ENOUGH;
use crate::guard::{Grounds, Rewrite, Suspicion};
use crate::page::{ChangeKind, Page, Receipt, State};
use crate::{Document, Fields, Hash, Time, diff, printable};

#[derive(Debug)]
pub enum Outcome {
    Fetched(Box<Capture>),
    /// A 304, or the same bytes.
    Same(Receipt),
    /// The site or the configuration says that the page is gone.
    Missing(Absence),
    /// We learned nothing about the page.
    Unavailable(String),
    /// The answer is not text that can be indexed: it is of another type, has only boilerplate, or is past a limit.
    Unusable(String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Absence {
    pub reason: String,
    /// The page of the same source where the text now is.
    pub moved_to: Option<String>,
    #[serde(default)]
    pub grounds: Grounds,
}

impl Outcome {
    /// The page is gone, as far as can be inferred from how its host behaves.
    pub fn missing(reason: impl Into<String>) -> Self {
        Self::gone(Grounds::Inferred, reason)
    }

    pub fn gone(grounds: Grounds, reason: impl Into<String>) -> Self {
        Self::Missing(Absence { reason: reason.into(), moved_to: None, grounds })
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Capture {
    pub document: Document,
    pub recipe: i64,
    pub receipt: Receipt,
    /// When the text was true, if not at the time of the check: a record's own `scraped_at`.
    pub scraped_at: Option<Time>,
    /// True if the text differs only because unstale read the page in another way. No change is then logged.
    pub reread: bool,
    #[serde(skip)]
    pub raw: Option<Raw>,
}

/// A body as it arrived, from which the text can be made again.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Raw {
    pub bytes: Vec<u8>,
    pub content_type: Option<String>,
    /// The body's links, one a line. They are kept so that a crawl can follow them after a 304.
    pub links: String,
}

/// Everything that one transaction stores for a page.
#[derive(Debug)]
pub struct Write {
    pub page: Page,
    pub text: Text,
    pub raw: Option<Raw>,
    pub change: Option<Logged>,
    /// What this write stages, in the place of whatever was staged for the page before.
    pub staged: Option<Staged>,
    /// True if the write clears whatever was staged for the page before. Otherwise that is left for the guard to
    /// decide.
    pub settles: bool,
}

#[derive(Debug)]
pub enum Text {
    Keep,
    Replace { document: Document, chunks: Vec<Chunk> },
    Drop,
}

#[derive(Debug)]
pub struct Logged {
    pub kind: ChangeKind,
    /// This is `None` for an added or removed page, whose diff is its whole text, which is stored already.
    pub diff: Option<String>,
    pub fields: Fields,
}

#[derive(Debug)]
pub enum Staged {
    Removal(Absence),
    Rewrite(Box<Capture>, Rewrite),
}

impl Staged {
    pub fn suspicion(&self) -> Suspicion {
        match self {
            Self::Removal(Absence { moved_to: Some(_), .. }) => Suspicion::Moved,
            Self::Removal(absence) => Suspicion::Gone(absence.grounds),
            Self::Rewrite(_, rewrite) => Suspicion::Rewritten(*rewrite),
        }
    }
}

impl Write {
    /// Stores the page's own row, and nothing else.
    pub fn ledger(page: Page) -> Self {
        Self { page, text: Text::Keep, raw: None, change: None, staged: None, settles: false }
    }

    fn settling(page: Page) -> Self {
        Self { settles: true, ..Self::ledger(page) }
    }

    fn staging(mut page: Page, staged: Staged) -> Self {
        page.receipt.failing_since = None;
        Self { staged: Some(staged), ..Self::ledger(page) }
    }
}

/// `old` is the page's stored document. It is needed only when a live page's hash differs from the capture's.
pub fn plan(mut page: Page, old: Option<&Document>, outcome: Outcome, now: Time) -> Write {
    page.last_tried = now;
    let live = page.is_live();
    match outcome {
        Outcome::Same(receipt) if live => Write::settling(confirmed(page, receipt, now)),
        Outcome::Same(_) => Write::ledger(page),
        Outcome::Fetched(capture) => {
            let hash = capture.document.hash();
            if live
                && page.hash != Some(hash)
                && !capture.reread
                && let Some(rewrite) = old.and_then(|old| Rewrite::between(old, &capture.document, &page.url))
            {
                return Write::staging(page, Staged::Rewrite(capture, rewrite));
            }
            accept(page, old, *capture, hash, now)
        }
        Outcome::Missing(absence) if live => Write::staging(page, Staged::Removal(absence)),
        Outcome::Missing(Absence { reason, .. }) => left_out(page, &reason),
        Outcome::Unusable(reason) if !live => left_out(page, &reason),
        // A removed page keeps the reason for its removal until the site gives a real answer.
        Outcome::Unavailable(_) if page.state == State::Removed => Write::ledger(page),
        Outcome::Unavailable(cause) | Outcome::Unusable(cause) => unanswered(page, &cause, now),
    }
}

/// Carries out what was staged by the page's last check.
pub fn release(page: Page, old: Option<&Document>, staged: Staged) -> Write {
    let seen = page.last_tried;
    match staged {
        Staged::Rewrite(capture, _) => {
            let hash = capture.document.hash();
            accept(page, old, *capture, hash, seen)
        }
        Staged::Removal(Absence { reason, .. }) => {
            let receipt = Receipt { via: page.receipt.via.clone(), ..Receipt::default() };
            let page = Page { state: State::Removed, failures: 0, receipt, ..with_error(page, &reason) };
            let page = Page { last_scanned: Some(seen), last_changed: Some(seen), ..page };
            let change = Logged { kind: ChangeKind::Removed, diff: None, fields: Fields::new() };
            Write { text: Text::Drop, change: Some(change), ..Write::settling(page) }
        }
    }
}

/// Keeps the old text, and what was staged, until the page recovers or the user consents.
pub fn hold(page: Page, staged: Staged, why: &str) -> Write {
    let seen = match &staged {
        Staged::Removal(absence) => absence.reason.as_str(),
        Staged::Rewrite(_, Rewrite::Blank) => "it has only its title left",
        Staged::Rewrite(_, Rewrite::Emptied | Rewrite::Shortened) => "it lost most of its text",
        Staged::Rewrite(_, Rewrite::Replaced(_)) => "its text was replaced by one that other pages have too",
    };
    let error =
        format!("{seen}; not removed, as {why}. If that is right: unstale sync {} --accept-removals", page.source);
    let page = Page { state: State::Held, failures: page.failures.saturating_add(1), ..with_error(page, &error) };
    Write { staged: Some(staged), ..Write::ledger(page) }
}

/// Replaces the text with what a new recipe makes of the same body. No check took place, and the site did not change.
pub fn reprocess(page: Page, document: Document, recipe: i64) -> Write {
    let hash = document.hash();
    with_document(Page { recipe, ..page }, document, hash)
}

/// Takes away the text of a page that a rule of ours now leaves out. The site did not change, so nothing is logged, and
/// the page becomes what it would be in a new index. Its history stays.
pub fn withdraw(page: Page, reason: &str) -> Write {
    let page = Page { state: State::Skipped, failures: 0, receipt: Receipt::default(), next_scan: None, ..page };
    Write { text: Text::Drop, ..Write::settling(with_error(page, reason)) }
}

fn accept(page: Page, old: Option<&Document>, capture: Capture, hash: Hash, now: Time) -> Write {
    let Capture { document, recipe, receipt, scraped_at, reread, raw } = capture;
    let (live, seen, same_recipe) = (page.is_live(), scraped_at.unwrap_or(now), page.recipe == recipe);
    let mut page = Page { recipe, ..confirmed(page, receipt, seen) };
    let same = live && page.hash == Some(hash);
    if same && same_recipe {
        return Write { raw, ..Write::settling(page) };
    }
    let change = match old.filter(|_| live) {
        _ if same || (live && reread) => None,
        Some(old) if old.content_hash() == document.content_hash() => None,
        Some(old) => Some(Logged {
            kind: ChangeKind::Changed,
            diff: Some(diff::documents(old, &document)),
            fields: diff::fields(&old.fields, &document.fields),
        }),
        None => {
            let kind = if live { ChangeKind::Changed } else { ChangeKind::Added };
            Some(Logged { kind, diff: None, fields: Fields::new() })
        }
    };
    if change.is_some() {
        page = Page { version: page.version + 1, last_changed: Some(seen), scraped_at: Some(seen), ..page };
    }
    Write { raw, change, settles: true, ..with_document(page, document, hash) }
}

fn with_document(page: Page, document: Document, hash: Hash) -> Write {
    let chunks = chunk::chunks(&page.source, &page.url, &document);
    let page = Page {
        hash: Some(hash),
        title: document.title.clone(),
        language: document.language.clone(),
        category: document.category.clone(),
        fields: document.fields.clone(),
        ..page
    };
    Write { text: Text::Replace { document, chunks }, ..Write::ledger(page) }
}

fn confirmed(page: Page, receipt: Receipt, at: Time) -> Page {
    let receipt = Receipt { failing_since: None, ..receipt };
    Page { state: State::Indexed, error: None, failures: 0, last_scanned: Some(at), receipt, ..page }
}

/// Records a check that gave no usable answer. A held page stays held, since only its recovery or the user's consent
/// may end a hold.
fn unanswered(mut page: Page, cause: &str, now: Time) -> Write {
    page.failures = page.failures.saturating_add(1);
    page.receipt.failing_since = Some(page.receipt.failing_since.map_or(now, |since| since.min(now)));
    match page.state {
        State::Held => Write::ledger(with_error(page, &format!("{cause}; its removal stays held"))),
        State::Skipped | State::Removed => Write::ledger(with_error(page, cause)),
        _ => Write::settling(Page { state: State::Failing, ..with_error(page, cause) }),
    }
}

/// Records why a page that has no text in the index still gets none, although the origin answered.
fn left_out(mut page: Page, reason: &str) -> Write {
    page.failures = 0;
    page.receipt.failing_since = None;
    Write::ledger(with_error(page, reason))
}

fn with_error(page: Page, error: &str) -> Page {
    Page { error: Some(printable(error).into_owned()), ..page }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "The team plan costs $49 a month, and includes support for every seat in the workspace.";

    fn fetched(text: &str) -> Outcome {
        Outcome::Fetched(Box::new(Capture { document: Document::text("Plans", text), ..Capture::default() }))
    }

    fn after(outcome: Outcome) -> Write {
        let page = plan(Page::new("docs", "https://a.example/"), None, fetched(TEXT), Time(1)).page;
        plan(page, Some(&Document::text("Plans", TEXT)), outcome, Time(2))
    }

    #[test]
    fn no_single_check_takes_text_away() {
        let outcomes = [
            Outcome::missing("404"),
            Outcome::Unavailable("503".into()),
            Outcome::Unusable("blank".into()),
            fetched("Back soon"),
        ];
        for write in outcomes.map(after) {
            assert!(matches!(write.text, Text::Keep) && write.change.is_none() && write.page.is_live());
            assert_eq!(write.page.last_scanned, Some(Time(1)));
        }
    }

    #[test]
    fn one_digit_is_a_change_and_the_same_text_is_none() {
        let changed = after(fetched(&TEXT.replace("49", "48")));
        assert_eq!((changed.page.version, changed.change.unwrap().kind), (2, ChangeKind::Changed));
        let same = after(fetched(TEXT));
        assert_eq!((same.page.version, same.page.last_scanned, same.change.is_none()), (1, Some(Time(2)), true));
    }

    #[test]
    fn only_a_check_that_learns_something_ends_a_hold() {
        let staged = after(Outcome::missing("HTTP 404"));
        let held = hold(staged.page, staged.staged.unwrap(), "all went").page;
        let outage = plan(held.clone(), None, Outcome::Unavailable("HTTP 503".into()), Time(3));
        assert_eq!((outage.page.state, outage.settles), (State::Held, false));
        assert!(!reprocess(held, Document::text("Plans", TEXT), 2).settles);
        let recovery = plan(outage.page, None, fetched(TEXT), Time(4));
        assert_eq!((recovery.page.state, recovery.settles), (State::Indexed, true));
    }

    #[test]
    fn a_released_removal_leaves_a_tombstone() {
        let staged = after(Outcome::missing("HTTP 410"));
        let write = release(staged.page, None, staged.staged.unwrap());
        assert!(matches!(write.text, Text::Drop));
        assert_eq!((write.page.state, write.page.error.as_deref()), (State::Removed, Some("HTTP 410")));
    }
}
