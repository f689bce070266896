//! Reads one list from its first page to its last, and notices when it goes in a circle or never ends.

use std::collections::HashSet;

use serde_json::Value;
use unstale_core::config::Paging;
use unstale_core::{Hash, Time};
use url::Url;

use super::collector::Collector;
use super::reply::{self, Failure, FailureKind, Reply};
use super::template::at;
use super::{next, query};
use crate::Result;

/// A filter may empty some pages in a row, but a list that has this many is taken to have no end.
const MOST_EMPTY_PAGES: usize = 100;
const CIRCLE: &str = "its pages go in a circle; check `paging`, or tell the API's owner";

/// What has been seen of one list.
#[derive(Default)]
struct Progress {
    /// The hash of each URL that was asked for.
    asked: HashSet<i64>,
    /// The hash of each page's records.
    contents: HashSet<i64>,
    last_content: i64,
    last_count: usize,
    largest_count: usize,
    items: u64,
    empty_in_a_row: usize,
    /// The path to the records in each reply.
    path: Option<String>,
}

impl Collector<'_> {
    /// Collects the list that begins at `first` with this `reply`. With `oldest`, the list is sorted newest first, and
    /// is read down to that time. Returns the URL and the cause if it cannot be read to its end.
    pub async fn read_list(
        &mut self,
        first: &Url,
        mut reply: Reply,
        oldest: Option<Time>,
    ) -> Result<Option<(Url, String)>> {
        let run = self.run;
        let paging = run.source.records.api.paging.as_ref();
        let mut progress = Progress { path: run.source.records.api.items.clone(), ..Progress::default() };
        let mut asked = first.clone();
        loop {
            progress.asked.insert(Hash::of(asked.as_str()).short());
            let items = match self.items_of(&reply, &mut progress.path) {
                Ok(items) => items,
                Err(failure) => return Ok(Some((asked, failure.cause))),
            };
            let content = self.take_page(first, &reply, items).await?;
            let is_repeat = !items.is_empty() && !progress.contents.insert(content);
            if is_repeat {
                let repeats_the_last = content == progress.last_content;
                match paging {
                    // Page 1 is the first again if pages are counted from 1.
                    Some(Paging::Number(param)) if repeats_the_last && query::number(&asked, param) == Some(1) => {}
                    // Some servers give their last page for any later number.
                    Some(Paging::Number(_) | Paging::Offset { .. })
                        if repeats_the_last && progress.contents.len() > 1 =>
                    {
                        return Ok(None);
                    }
                    _ => return Ok(Some((asked, CIRCLE.into()))),
                }
            }
            self.pages += 1;
            progress.add(content, items.len());
            if oldest.is_some_and(|oldest| items.last().and_then(|it| self.modified(it)).is_some_and(|it| it < oldest))
            {
                return Ok(None);
            }
            let next = match next::after(paging, first, &asked, &reply, items.len()) {
                Ok(Some(next)) => self.safe_to_ask(&next),
                Ok(None) => {
                    self.compare_total(&reply, progress.items);
                    return Ok(None);
                }
                Err(cause) => Err(cause),
            };
            let next = match next.and_then(|next| progress.may_go_on(next, run.source.max_pages)) {
                Ok(Some(next)) => next,
                Ok(None) => return Ok(None),
                Err(cause) => return Ok(Some((asked, cause))),
            };
            asked = next;
            let is_counted = matches!(paging, Some(Paging::Number(_) | Paging::Offset { .. }));
            reply = match reply::fetch(run, self.downloader, &asked).await? {
                Ok(reply) => reply,
                // Some servers refuse a page past the end. Only after a short page is that sure to be what it means.
                Err(Failure { kind: FailureKind::NotFound, cause }) if is_counted => {
                    let is_total_reached = next::stated_total(&reply.body).is_some_and(|total| total <= progress.items);
                    if progress.last_count >= progress.largest_count && !is_total_reached {
                        self.doubtful_end = Some(format!("the page after the last one read answers {cause}"));
                    }
                    return Ok(None);
                }
                Err(failure) => return Ok(Some((asked, failure.cause))),
            };
        }
    }

    /// Returns the items of a reply. `path` leads to them, and is set by the first reply that shows it.
    fn items_of<'r>(&self, reply: &'r Reply, path: &mut Option<String>) -> std::result::Result<&'r [Value], Failure> {
        if let Some(failure) = reply.error(self.run) {
            return Err(failure);
        }
        if path.is_none() {
            *path = reply.guess_list(self.normaliser);
        }
        let preset = self.run.source.records.api.preset;
        let Some(path) = path.as_deref().or(preset.map(|_| "")) else {
            return if reply.has_only_empty_lists() {
                Ok(&[])
            } else {
                Err(Failure::other("no list of records is found in the reply; set `items` to its path"))
            };
        };
        let is_empty = preset.and_then(|it| it.empty_if.as_ref()).is_some_and(|name| reply.body.get(name).is_some());
        match at(&reply.body, path) {
            Some(Value::Array(items)) => Ok(items),
            Some(Value::Null) => Ok(&[]),
            None if is_empty => Ok(&[]),
            _ => {
                let names = reply.body.as_object().into_iter().flatten().map(|(name, _)| name.as_str());
                let names = names.take(12).collect::<Vec<_>>().join(", ");
                let advice = if preset.is_some() { "check `api` and the URL" } else { "set `items` to its path" };
                Err(Failure::other(format!("the reply has no list at `{path}`, among {names:.200}; {advice}")))
            }
        }
    }

    /// Returns the URL with its secrets concealed, or without them if it leaves the source's origin.
    fn safe_to_ask(&self, next: &Url) -> std::result::Result<Url, String> {
        let secrets = &self.run.context.config.secrets;
        let next = secrets.conceal(next).into_owned();
        if self.downloader.takes_credentials(&next) {
            return Ok(next);
        }
        let next = query::without_secrets(&next);
        if *secrets.reveal(&next, &self.run.source.location) != next {
            return Err("its next page is on another origin, and has the source's token in its path".into());
        }
        Ok(next)
    }

    fn compare_total(&mut self, last: &Reply, read: u64) {
        if let Some(total) = next::stated_total(&last.body).filter(|total| *total > read)
            && self.run.source.records.api.preset.is_none()
        {
            self.shortfall = Some(format!("the API counts {total} records and gave {read}; check `paging`"));
        }
    }
}

impl Progress {
    fn add(&mut self, content: i64, count: usize) {
        if content != self.last_content {
            self.items += count as u64;
        }
        self.last_content = content;
        self.last_count = count;
        self.largest_count = self.largest_count.max(count);
        self.empty_in_a_row = if count == 0 { self.empty_in_a_row + 1 } else { 0 };
    }

    /// Returns `next` if it is to be asked for, and `None` if the list has ended.
    fn may_go_on(&self, next: Url, max_pages: usize) -> std::result::Result<Option<Url>, String> {
        if self.asked.contains(&Hash::of(next.as_str()).short()) {
            // Some APIs end with an empty page that gives its own cursor again, for asking later.
            return if self.last_count == 0 && self.items > 0 { Ok(None) } else { Err(CIRCLE.into()) };
        }
        if self.empty_in_a_row >= MOST_EMPTY_PAGES {
            return Err(format!(
                "{MOST_EMPTY_PAGES} pages in a row were empty, and each named another; check `paging`"
            ));
        }
        if self.asked.len() >= max_pages {
            return Err(format!("it has more than {max_pages} pages; raise `max_pages`, or ask for larger ones"));
        }
        Ok(Some(next))
    }
}
