//! Brings pages in one sink up to date. A page's new rows go in before its old ones go out, and a page whose new
//! rows cannot all go in keeps its old ones, marked `outdated`.

use std::collections::HashSet;

use unstale_net::sink::Row;
use unstale_store::{Account, Errand, Parcel, Stored};
use uuid::Uuid;

use super::binding::Bound;
use super::{Outcome, Turn};
use crate::now;

/// When this many rows in a row are refused and none is taken, the fault is hardly theirs. Finding each costs requests.
const REFUSALS_IN_A_ROW: usize = 200;

/// Counts of rows.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moved {
    pub written: usize,
    pub deleted: usize,
}

pub struct Courier<'a> {
    pub turn: &'a Turn<'a>,
    pub bound: &'a mut Bound,
    pub moved: &'a mut Moved,
}

/// One page on its way.
struct Delivery {
    timescale: &'static str,
    account: Account,
    /// Rows that the sink may hold, of chunks that the page no longer has.
    stale: HashSet<Uuid>,
}

impl Courier<'_> {
    /// Delivers every page of the errand. The cursor moves after each stretch.
    pub async fn run(&mut self, errand: Errand) -> Outcome<()> {
        let mut after = if errand == Errand::Touched { self.turn.store.sink(self.turn.name).await?.reached } else { 0 };
        let mut refused_in_a_row = 0;
        loop {
            let parcels = self.turn.store.parcels(self.turn.name, Some(self.bound.model.id), errand, after).await?;
            let Some(last) = parcels.last() else { return Ok(()) };
            after = last.position;
            let written = self.moved.written;
            let refused = self.deliver(parcels, (errand == Errand::Touched).then_some(after)).await?;
            refused_in_a_row = if self.moved.written > written { 0 } else { refused_in_a_row + refused };
            if refused_in_a_row >= REFUSALS_IN_A_ROW {
                return Ok(());
            }
        }
    }

    /// Returns how many rows were refused.
    async fn deliver(&mut self, parcels: Vec<Parcel>, reached: Option<i64>) -> Outcome<usize> {
        let before = self.moved.written + self.moved.deleted;
        let (mut deliveries, mut new) = (Vec::new(), Vec::new());
        for Parcel { page, chunks, mut account, .. } in parcels {
            let timescale = self.turn.engine.record(page).timescale;
            let mut stale: HashSet<Uuid> = account.held.keys().copied().collect();
            (account.owed, account.refusal) = (chunks.iter().any(|chunk| chunk.vector.is_none()), None);
            for chunk in chunks {
                stale.remove(&chunk.chunk.id);
                new.extend(self.change(timescale, chunk, false, &account).map(|row| (deliveries.len(), row)));
            }
            deliveries.push(Delivery { timescale, account, stale });
        }
        let mut refused = self.write(&mut deliveries, new).await?;

        let mut marked = Vec::new();
        for (at, Delivery { timescale, account, stale }) in deliveries.iter().enumerate() {
            if account.owed && !stale.is_empty() {
                let former =
                    self.turn.store.former_chunks(account.page, stale.clone(), self.bound.model.id).await?.into_iter();
                marked.extend(former.filter_map(|chunk| Some((at, self.change(timescale, chunk, true, account)?))));
            }
        }
        refused += self.write(&mut deliveries, marked).await?;
        self.delete_stale(&mut deliveries).await?;

        let accounts = deliveries.into_iter().map(|delivery| delivery.account).collect();
        let delivered = (self.moved.written + self.moved.deleted > before).then(now);
        self.turn.store.settle(self.turn.name, &self.turn.fence, accounts, reached, delivered).await?;
        Ok(refused)
    }

    /// The chunk's row, if it has a vector and the sink does not hold it as it is.
    fn change(&self, timescale: &'static str, chunk: Stored, outdated: bool, account: &Account) -> Option<Row> {
        chunk.vector.as_ref()?;
        let row = Row { outdated, ..row(chunk, timescale, &self.turn.index, &self.bound.model.identity) };
        (account.held.get(&row.id) != Some(&row.fingerprint())).then_some(row)
    }

    /// Writes rows, each for the delivery at its index. Returns how many were refused.
    async fn write(&mut self, deliveries: &mut [Delivery], rows: Vec<(usize, Row)>) -> Outcome<usize> {
        self.doubt(deliveries, rows.iter().map(|(at, row)| (*at, row.id)).collect()).await?;
        let (owners, rows): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        let refusals = self.bound.connection.upsert(&rows).await?;
        for (at, row) in owners.into_iter().zip(&rows) {
            let account = &mut deliveries[at].account;
            match refusals.get(&row.id.to_string()) {
                // A page that also waits for vectors is told as refused, which is the part that needs a person.
                Some(cause) => (account.owed, account.refusal) = (true, Some(cause.clone())),
                None => drop(account.held.insert(row.id, row.fingerprint())),
            }
        }
        self.moved.written += rows.len() - refusals.len();
        Ok(refusals.len())
    }

    async fn delete_stale(&mut self, deliveries: &mut [Delivery]) -> Outcome<()> {
        let complete = deliveries.iter().enumerate().filter(|(_, delivery)| !delivery.account.owed);
        let stale: Vec<_> = complete.flat_map(|(at, one)| one.stale.iter().map(move |id| (at, *id))).collect();
        self.doubt(deliveries, stale.clone()).await?;
        let ids: Vec<_> = stale.iter().map(|(_, id)| id.to_string()).collect();
        let refusals = self.bound.connection.delete(&ids).await?;
        for (at, id) in &stale {
            let account = &mut deliveries[*at].account;
            match refusals.get(&id.to_string()) {
                Some(cause) => (account.owed, account.refusal) = (true, Some(cause.clone())),
                None => drop(account.held.remove(id)),
            }
        }
        self.moved.deleted += stale.len() - refusals.len();
        Ok(())
    }

    /// Tells the store that these rows are about to change. Their pages are owed until the stretch is settled.
    async fn doubt(&self, deliveries: &mut [Delivery], mut rows: Vec<(usize, Uuid)>) -> Outcome<()> {
        for (at, id) in &rows {
            deliveries[*at].account.held.insert(*id, Account::IN_DOUBT);
        }
        rows.dedup_by_key(|(at, _)| *at);
        let owed = |(at, _): &(usize, _)| Account { owed: true, ..deliveries[*at].account.clone() };
        if !rows.is_empty() {
            self.turn
                .store
                .settle(self.turn.name, &self.turn.fence, rows.iter().map(owed).collect(), None, None)
                .await?;
        }
        Ok(())
    }
}

pub fn row(stored: Stored, timescale: &'static str, index: &str, model: &str) -> Row {
    let Stored { chunk, hash, vector } = stored;
    Row {
        id: chunk.id,
        vector: vector.unwrap_or_default(),
        text: chunk.text,
        url: chunk.url,
        source: chunk.source,
        title: chunk.title,
        heading: chunk.heading,
        chunk_type: chunk.chunk_type,
        hash,
        scraped_at: chunk.scraped_at,
        last_scanned: chunk.last_scanned,
        timescale,
        category: chunk.category,
        language: chunk.language,
        fields: chunk.fields,
        outdated: false,
        index: index.to_owned(),
        model: model.to_owned(),
    }
}
