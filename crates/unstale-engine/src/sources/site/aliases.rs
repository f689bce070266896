//! Finds the URLs of a crawled site that are only aliases of a simpler one, so that they do not use up `max_pages`.
//!
//! A URL is an alias only if the simpler one shows exactly its text, so no text is lost by leaving it out.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use tokio::sync::OnceCell;
use unstale_core::alias::{self, Shortening};
use unstale_core::page::Page;
use unstale_core::plan::{Absence, Outcome};
use unstale_core::{Document, Hash};
use unstale_extract::Nature;
use url::Url;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::check::{Candidate, Checked, FoundBy};
use super::redirect::Followed;
use super::{Memo, Visit, sessions};
use crate::Result;
use crate::lock::locked;

/// Testing whether a URL is an alias costs a request. After this many tests in a row find none for a parameter or a
/// folder, the run stops testing that parameter or folder.
const MAX_MISSES: usize = 3;
/// No site has a folder of this name.
const MADE_UP_SEGMENT: &str = "unstale-no-such-page";

/// What one run has seen, and guessed, about aliases.
#[derive(Default)]
pub struct Aliases {
    /// Each entry is a hash of one page's URL and text together.
    seen: Mutex<HashSet<u64>>,
    texts: Memo<Url, OnceCell<Option<Hash>>>,
    misses: Mutex<HashMap<String, usize>>,
}

/// What a URL shows.
pub(super) struct Seen {
    pub answered_by: Url,
    /// The hash of the text, if that is content that may be indexed.
    pub text: Option<Hash>,
    pub links: String,
    template: Option<Hash>,
}

struct Original {
    url: Url,
    reason: String,
    /// True if the alias's links lead only to further aliases, so that they are not followed.
    is_endless: bool,
}

impl Aliases {
    fn is_worth_a_guess(&self, about: &str) -> bool {
        locked(&self.misses).get(about).is_none_or(|misses| *misses < MAX_MISSES)
    }

    fn count(&self, about: &str, was_right: bool) {
        let mut misses = locked(&self.misses);
        let misses = misses.entry(about.to_owned()).or_default();
        *misses = if was_right { 0 } else { *misses + 1 };
    }
}

fn fingerprint(url: &Url, text: Hash) -> u64 {
    xxh3_64_with_seed(url.as_str().as_bytes(), text.short() as u64)
}

/// Hashes a text that quotes its own URL's path, without that path. Returns `None` for any other text.
fn template(document: &Document, url: &Url) -> Option<Hash> {
    let path = url.path().trim_matches('/');
    let text = format!("{}\n{}", document.title, document.markdown());
    (path.contains('/') && text.contains(path)).then(|| Hash::of(text.replace(path, "")))
}

impl Visit {
    /// Returns what becomes of a URL that has no text in the index and carries a known session id. It needs no request.
    pub(super) fn known_alias(&self, page: &Page, url: &Url) -> Option<Checked> {
        let scope = self.scope();
        let name = scope.sessions.carried_by(url).filter(|_| !page.is_live())?;
        let original = scope.spelling(url.clone());
        let outcome = Outcome::missing(sessions::reason(name, &original));
        Some(Checked { moved_to: Some(original), ..outcome.into() })
    }

    /// Turns the check of an alias into a move to its original. Returns whether the URL is an alias.
    pub(super) async fn resolve_alias(
        &self,
        page: &Page,
        candidate: &Candidate,
        checked: &mut Checked,
    ) -> Result<bool> {
        let text = match &checked.outcome {
            Outcome::Fetched(capture) => Some(capture.document.hash()),
            Outcome::Same(_) => page.hash,
            _ => None,
        };
        // An indexed page becomes an alias only in a full pass, as only that knows whether a listing names it. Its text
        // must not have just changed, since that may be an error page on all URLs, which the guard must judge.
        let may_go = !page.is_live() || (self.full && (text.is_none() || text == page.hash));
        let original = match text {
            _ if !may_go
                || !matches!(candidate.found_by, FoundBy::Link | FoundBy::Ledger)
                || self.scope().names(&candidate.url) =>
            {
                None
            }
            Some(text) => self.original_of(page, &candidate.url, text).await?,
            None if page.is_live() => self.without_session_id(&candidate.url, None).await?,
            None => None,
        };
        let Some(Original { url, reason, is_endless }) = original else {
            if let Outcome::Fetched(capture) = &checked.outcome
                && !page.is_live()
                && matches!(candidate.found_by, FoundBy::Link | FoundBy::Ledger)
                && self.only_echoes_its_path(&candidate.url, &capture.document).await?
            {
                let reason =
                    "but for its own path, the site shows that for any path there, so its links are not followed";
                *checked = Outcome::missing(reason).into();
                return Ok(true);
            }
            locked(&self.aliases.seen).extend(text.map(|text| fingerprint(&candidate.url, text)));
            return Ok(false);
        };
        checked.outcome = Outcome::Missing(Absence { reason, moved_to: Some(url.to_string()), ..Absence::default() });
        checked.moved_to = Some(url);
        checked.not_modified = false;
        if is_endless {
            checked.links = Some(String::new());
        }
        Ok(true)
    }

    async fn original_of(&self, page: &Page, url: &Url, text: Hash) -> Result<Option<Original>> {
        if let Some(original) = self.without_session_id(url, Some(text)).await? {
            return Ok(Some(original));
        }
        // An indexed page can be an alias only if the store marks it as a duplicate, so others are not tested.
        if page.is_live() && page.duplicate_of.is_none() {
            return Ok(None);
        }
        match self.with_shorter_path(page, url, text).await? {
            Some(original) => Ok(Some(original)),
            None => self.without_token(url, text).await,
        }
    }

    /// Returns the URL without its session id as the original, if that shows the same text. `text` is `None` if the URL
    /// shows no text any more, as when its session has ended, and any text then matches.
    async fn without_session_id(&self, url: &Url, text: Option<Hash>) -> Result<Option<Original>> {
        let scope = self.scope();
        let Some(name) = scope.sessions.carried_by(url) else { return Ok(None) };
        let bare = scope.spelling(url.clone());
        let is_original = self.text_at(&bare).await?.is_some_and(|theirs| text.is_none_or(|text| text == theirs));
        Ok(is_original.then(|| Original { reason: sessions::reason(name, &bare), url: bare, is_endless: true }))
    }

    /// Looks for a token parameter without which this URL shows the same text. The token may matter on other pages, so
    /// this page's links are still followed.
    async fn without_token(&self, url: &Url, text: Hash) -> Result<Option<Original>> {
        for (name, _) in alias::tokens(url).collect::<Vec<_>>() {
            if !self.aliases.is_worth_a_guess(name) {
                continue;
            }
            let bare = alias::without(url.clone(), |other, _| other == name);
            let is_original = self.text_at(&bare).await? == Some(text);
            self.aliases.count(name, is_original);
            if is_original {
                let reason = format!("it shows the same text without its `{name}`, so the page is known as {bare}");
                return Ok(Some(Original { url: bare, reason, is_endless: false }));
            }
        }
        Ok(None)
    }

    /// Finds a page with the same text whose path lacks some of this one's segments, where those segments mean nothing.
    ///
    /// Equal text alone is not enough: `/v1/` may look just like `/` and still lead to pages of its own.
    async fn with_shorter_path(&self, page: &Page, url: &Url, text: Hash) -> Result<Option<Original>> {
        let mut candidates = alias::shortenings(url);
        let mut stored = HashSet::new();
        if page.is_live() || !self.full {
            let urls = candidates.iter().map(|candidate| candidate.url.to_string()).collect();
            let pages = self.run.context.store.pages_at(&self.run.source.name, urls).await?;
            stored.extend(pages.into_iter().filter(|it| it.is_live() && it.hash == Some(text)).map(|it| it.url));
        }
        {
            let seen = locked(&self.aliases.seen);
            candidates.retain(|it| stored.contains(it.url.as_str()) || seen.contains(&fingerprint(&it.url, text)));
        }
        for candidate in candidates {
            let cause = if self.scope().refusal(&candidate.url).is_some() {
                continue;
            } else if candidate.repeats {
                "its path only repeats a part"
            } else if self.ignores_the_run(url, &candidate, text).await? {
                "the site shows that for any path there"
            } else {
                continue;
            };
            let reason = format!("it has the text of {}, and {cause}, so its links are not followed", candidate.url);
            return Ok(Some(Original { url: candidate.url, reason, is_endless: true }));
        }
        Ok(None)
    }

    /// Whether the site shows the same text when a made-up segment replaces those that the shorter path lacks.
    async fn ignores_the_run(
        &self,
        url: &Url,
        Shortening { before, run, after, .. }: &Shortening,
        text: Hash,
    ) -> Result<bool> {
        let folder = format!("{before}{run}");
        if !self.aliases.is_worth_a_guess(&folder) {
            return Ok(false);
        }
        let mut made_up = url.clone();
        made_up.set_path(&format!("{before}{MADE_UP_SEGMENT}{after}"));
        let is_ignored = self.text_at(&made_up).await? == Some(text);
        self.aliases.count(&folder, is_ignored);
        Ok(is_ignored)
    }

    /// Whether a made-up page in the same folder differs from this one only by the path that each of them quotes.
    async fn only_echoes_its_path(&self, url: &Url, document: &Document) -> Result<bool> {
        let Some(ours) = template(document, url) else { return Ok(false) };
        let sibling =
            if url.path().ends_with('/') { format!("../{MADE_UP_SEGMENT}/") } else { MADE_UP_SEGMENT.to_owned() };
        let Ok(mut made_up) = url.join(&sibling) else { return Ok(false) };
        made_up.set_query(url.query());
        if self.scope().refusal(&made_up).is_some() || !self.aliases.is_worth_a_guess(made_up.path()) {
            return Ok(false);
        }
        let is_echo = self.look_at(&made_up).await?.and_then(|seen| seen.template) == Some(ours);
        self.aliases.count(made_up.path(), is_echo);
        Ok(is_echo)
    }

    /// Returns the hash of the text at a URL of the source, or `None` if it has none or redirects to another page. Each
    /// URL is fetched once a run.
    async fn text_at(&self, url: &Url) -> Result<Option<Hash>> {
        let scope = self.scope();
        if scope.refusal(url).is_some() {
            return Ok(None);
        }
        let cell: Arc<OnceCell<Option<Hash>>> = self.aliases.texts.get(url.clone());
        let look = || async {
            let seen = self.look_at(url).await?;
            Ok(seen.filter(|seen| scope.spelling(seen.answered_by.clone()) == *url).and_then(|seen| seen.text))
        };
        cell.get_or_try_init(look).await.copied()
    }

    /// Loads a URL, and stores nothing.
    pub(super) async fn look_at(&self, url: &Url) -> Result<Option<Seen>> {
        let Followed::Arrived(response) = self.follow(url, None, |_| false).await? else { return Ok(None) };
        let header = self.header_directives(&response.reply);
        if self.refusal(&response.url, &response.reply).await?.is_some() {
            return Ok(None);
        }
        let Ok(reading) = self.read(&response.url, response.reply).await? else { return Ok(None) };
        let extracted = reading.extracted;
        let is_indexable =
            extracted.nature == Nature::Content && self.exclusion(header.and(extracted.directives)).is_none();
        let links = reading.raw.links;
        let template = template(&extracted.document, url);
        Ok(Some(Seen {
            answered_by: response.url,
            text: is_indexable.then(|| extracted.document.hash()),
            links,
            template,
        }))
    }
}
