//! Compares what a sink holds with what it should, and removes what should not be there.
//!
//! A row is ours if it has this index's mark, or an id that we wrote. Any other row is deleted only on the user's word,
//! only if it is for one of our URLs, and only once our own rows for that URL have landed.

use std::collections::{HashMap, HashSet};

use serde::Serialize;
use unstale_core::config::web_url;
use unstale_net::sink::{Connection, Found};
use unstale_store::{Account, Errand, Parcel};
use uuid::Uuid;

use super::{Outcome, Turn, courier};

/// How a sink differs from the index, in rows.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Differences {
    /// Rows of this index that it holds.
    pub rows: usize,
    pub missing: usize,
    /// Their text or payload is not the page's present one.
    pub outdated: usize,
    /// Ours, of nothing that is in the index.
    pub orphaned: usize,
    /// Another writer's, for URLs that the index has or had.
    pub rivals: usize,
    /// Another writer's, for anything else.
    pub unrelated: usize,
}

/// What a collection holds.
#[derive(Default)]
pub struct Census {
    /// The digest of each row that we know we wrote.
    known: HashMap<Uuid, i64>,
    /// Rows with our mark that we have no record of.
    pub strays: Vec<Stray>,
    pub rivals: Vec<Stray>,
    unrelated: usize,
    /// It reached the collection's end.
    pub whole: bool,
}

pub struct Stray {
    id: String,
    /// As the store spells it.
    url: String,
}

pub struct Auditor<'a> {
    pub turn: &'a Turn<'a>,
    pub connection: &'a mut Connection,
}

impl Auditor<'_> {
    /// Reads the collection, up to about `most` rows.
    pub async fn census(&mut self, most: usize) -> Outcome<Census> {
        let held = self.turn.store.held_ids(self.turn.name).await?;
        let (mut census, mut from, mut read) = (Census::default(), None, 0);
        while !census.whole && read < most {
            let scan = self.connection.scan(from.as_deref()).await?;
            read += scan.rows.len();
            let mut others = Vec::new();
            for row in scan.rows {
                match chunk_id(&row.id).filter(|id| held.contains(id)) {
                    Some(id) => drop(census.known.insert(id, row.digest())),
                    None if row.index() == Some(&self.turn.index) => {
                        census.strays.push(Stray { url: row.url().unwrap_or_default().to_owned(), id: row.id });
                    }
                    None => others.push(row),
                }
            }
            let (count, rivals) = (others.len(), self.rivals_among(others).await?);
            census.unrelated += count - rivals.len();
            census.rivals.extend(rivals);
            (census.whole, from) = (scan.next.is_none(), scan.next);
        }
        Ok(census)
    }

    async fn rivals_among(&self, rows: Vec<Found>) -> Outcome<Vec<Stray>> {
        let spelt =
            |row: &Found| row.url().map(spellings).into_iter().flatten().map(|url| (row.id.clone(), url)).collect();
        let candidates: Vec<_> = rows.iter().flat_map::<Vec<_>, _>(spelt).collect();
        let ours =
            self.turn.store.landed(self.turn.name, candidates.iter().map(|(_, url)| url.clone()).collect()).await?;
        let matches = candidates.into_iter().zip(ours).filter(|(_, landed)| landed.is_some());
        let mut rivals: Vec<_> = matches.map(|((id, url), _)| Stray { id, url }).collect();
        rivals.dedup_by(|a, b| a.id == b.id);
        Ok(rivals)
    }

    /// Counts the differences. With `repair`, each wrong row is put in doubt, so the next delivery writes it again.
    pub async fn compare(&mut self, census: &Census, model: &str, repair: bool) -> Outcome<Differences> {
        let Census { known, strays, rivals, unrelated, .. } = census;
        let mut found = Differences { rows: known.len() + strays.len(), unrelated: *unrelated, ..Default::default() };
        // A row that an earlier store wrote, under an id that this one will write too, is neither lost nor astray.
        let (mut orphans, mut rivals) = (ids(strays), ids(rivals));
        let mut after = 0;
        loop {
            let parcels = self.turn.store.parcels(self.turn.name, None, Errand::Touched, after).await?;
            let Some(last) = parcels.last() else { break };
            after = last.position;
            let mut doubted = Vec::new();
            for Parcel { chunks, mut account, .. } in parcels {
                let (mut stale, before) = (account.held.clone(), account.clone());
                let left = if chunks.is_empty() { &mut found.orphaned } else { &mut found.outdated };
                stale.retain(|id, _| known.contains_key(id));
                chunks.iter().for_each(|stored| _ = stale.remove(&stored.chunk.id));
                *left += stale.len();
                for row in chunks.into_iter().map(|chunk| courier::row(chunk, "", &self.turn.index, model)) {
                    let id = row.id.to_string();
                    match known.get(&row.id) {
                        Some(digest) if *digest == self.connection.digest(&row) => continue,
                        None if !orphans.remove(id.as_str()) && !rivals.remove(id.as_str()) => found.missing += 1,
                        _ => found.outdated += 1,
                    }
                    account.held.insert(row.id, Account::IN_DOUBT);
                    account.owed = true;
                }
                doubted.extend((repair && account != before).then_some(account));
            }
            if !doubted.is_empty() {
                self.turn.store.settle(self.turn.name, &self.turn.fence, doubted, None, None).await?;
            }
        }
        Ok(Differences { orphaned: found.orphaned + orphans.len(), rivals: rivals.len(), ..found })
    }

    /// Deletes those of the rows that ours have replaced. Returns how many it deleted, and how many must stay for now.
    pub async fn evict(&mut self, rows: &[Stray]) -> Outcome<(usize, usize)> {
        if rows.is_empty() {
            return Ok((0, 0));
        }
        // A delivery since the census may have made an id ours.
        let held = self.turn.store.held_ids(self.turn.name).await?;
        let rows: Vec<_> = rows.iter().filter(|row| chunk_id(&row.id).is_none_or(|id| !held.contains(&id))).collect();
        let landed = self.turn.store.landed(self.turn.name, rows.iter().map(|row| row.url.clone()).collect()).await?;
        let replaced = rows.iter().zip(landed).filter(|(_, landed)| *landed != Some(false));
        let ids: Vec<_> = replaced.map(|(row, _)| row.id.clone()).collect();
        let deleted = ids.len() - self.connection.delete(&ids).await?.len();
        Ok((deleted, rows.len() - deleted))
    }
}

/// Only the spelling that we write: to most services another is another row.
fn chunk_id(id: &str) -> Option<Uuid> {
    Uuid::try_parse(id).ok().filter(|parsed| parsed.to_string() == id)
}

fn ids(rows: &[Stray]) -> HashSet<&str> {
    rows.iter().map(|row| row.id.as_str()).collect()
}

/// Other loaders keep a fragment, and add or drop the last slash.
fn spellings(written: &str) -> Vec<String> {
    let mut spellings = vec![unstale_core::printable(written).into_owned()];
    if let Ok(mut url) = web_url(written) {
        url.set_fragment(None);
        spellings.push(url.to_string());
        let path = url.path().strip_suffix('/').map_or_else(|| format!("{}/", url.path()), str::to_owned);
        url.set_path(&path);
        spellings.push(url.into());
    }
    spellings.dedup();
    spellings
}
