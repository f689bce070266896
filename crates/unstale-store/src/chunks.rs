//! Reads chunks as they are served.

use std::collections::HashMap;

use tokio::sync::mpsc;
use unstale_core::{ChunkType, PageId, PassageId, Served, Time, link};

use crate::driver::{Access, Db, Row, values};
use crate::sources::scanned;
use crate::{Error, Result, Store, anchors, attempt, blocking, history, labels};

/// Selects the columns that [`served_at`] reads. A statement must append the tables, in join order, and then
/// [`JOINED`].
pub(crate) const SERVED: &str = concat!(
    "SELECT c.uuid, p.url, p.source, p.title, c.heading, c.kind, t.embedded, c.text_from,
    c.own_text, p.scraped_at,
    ",
    scanned!(),
    ", coalesce(p.category, s.category), p.language, p.fields, p.id, t.id, coalesce(p.link, p.url), c.anchors FROM"
);
pub(crate) const JOINED: &str = "WHERE c.page = p.id AND t.id = c.passage AND s.name = p.source";
pub(crate) const VISIBLE: &str = "c.until IS NULL AND c.hidden = 0";

const BATCH_SIZE: usize = 256;

/// For each source with `withhold_after`, a time. Pages that were last confirmed before that time are not served.
#[derive(Clone, Debug, Default)]
pub struct Cutoffs(pub HashMap<String, Time>);

impl Cutoffs {
    pub fn allow(&self, chunk: &Served) -> bool {
        self.0.get(&chunk.source).is_none_or(|cutoff| chunk.last_scanned >= *cutoff)
    }
}

impl Store {
    /// Streams every searchable chunk from one snapshot, in batches, ordered by source, URL and place in the page.
    pub fn chunks(&self, cutoffs: Cutoffs) -> mpsc::Receiver<Result<Vec<Served>>> {
        let (sender, receiver) = mpsc::channel(2);
        let (backend, rows) = (self.backend.clone(), sender.clone());
        let stream = move |db: Db| {
            let send = |batch| rows.blocking_send(Ok(batch)).map_err(|_| Error::Failed("the reader left".into()));
            let sql = format!(
                "{SERVED} pages p CROSS JOIN sources s CROSS JOIN chunks c CROSS JOIN passages t {JOINED} AND {VISIBLE}
                ORDER BY p.source, p.url, c.place"
            );
            let mut batch = Vec::new();
            db.0.stream(&sql, &[], &mut |row| {
                batch.extend(Some(served_at(row)?).filter(|chunk| cutoffs.allow(chunk)));
                if batch.len() < BATCH_SIZE { Ok(()) } else { send(std::mem::take(&mut batch)) }
            })?;
            send(batch)
        };
        tokio::spawn(async move {
            // This is not retried, since a second attempt would send the first rows again.
            if let Err(error) = blocking(move || attempt(&*backend, &Access::Read, stream)).await {
                let _ = sender.send(Err(error)).await;
            }
        });
        receiver
    }

    /// The chunks that a page shows, in order.
    pub async fn chunks_of(&self, page: PageId) -> Result<Vec<Served>> {
        self.read(move |db| of_page(db, page)).await
    }
}

pub(crate) fn of_page(db: Db, page: PageId) -> Result<Vec<Served>> {
    Ok(of_pages(db, &[page], None)?.pop().unwrap_or_default())
}

/// For each page, the chunks that it shows, or did at `as_of`, in order.
pub(crate) fn of_pages(db: Db, pages: &[PageId], as_of: Option<Time>) -> Result<Vec<Vec<Served>>> {
    let from = format!("{SERVED} pages p CROSS JOIN sources s CROSS JOIN chunks c CROSS JOIN passages t {JOINED}");
    let Some(time) = as_of else {
        let lists = pages.iter().map(|page| values![*page].to_vec());
        return db.all_for(&format!("{from} AND {VISIBLE} AND p.id = ?1 ORDER BY c.place"), lists, served_at);
    };
    let sql =
        format!("{from} AND p.id = ?1 AND c.since <= ?2 AND (c.until IS NULL OR c.until > ?2) ORDER BY c.place, c.id");
    let mut found = db.all_for(&sql, pages.iter().map(|page| values![*page, time].to_vec()), served_at)?;
    for chunks in &mut found {
        let Some(first) = chunks.first() else { continue };
        // The page's old version is read once for all of its chunks.
        let page = as_it_was(db, first.clone(), time)?;
        for chunk in chunks {
            let Served { title, language, fields, category, scraped_at, last_scanned, .. } = page.clone();
            *chunk = Served { title, language, fields, category, scraped_at, last_scanned, ..chunk.clone() };
        }
    }
    Ok(found)
}

/// For each passage, the chunks that show it, or did at `as_of`.
pub(crate) fn of_passages(db: Db, passages: &[PassageId], as_of: Option<Time>) -> Result<Vec<Vec<Served>>> {
    let from = format!("{SERVED} chunks c CROSS JOIN pages p CROSS JOIN sources s CROSS JOIN passages t {JOINED}");
    let Some(time) = as_of else {
        let lists = passages.iter().map(|passage| values![*passage].to_vec());
        return db.all_for(&format!("{from} AND c.passage = ?1 AND {VISIBLE}"), lists, served_at);
    };
    let sql = format!("{from} AND c.passage = ?1 AND c.since <= ?2 AND (c.until IS NULL OR c.until > ?2)");
    let found = db.all_for(&sql, passages.iter().map(|passage| values![*passage, time].to_vec()), served_at)?;
    found.into_iter().map(|chunks| chunks.into_iter().map(|chunk| as_it_was(db, chunk, time)).collect()).collect()
}

fn as_it_was(db: Db, chunk: Served, time: Time) -> Result<Served> {
    let version = history::version(db, chunk.page, Some(time))?;
    let Some(document) = history::document(db, version)? else { return Ok(chunk) };
    let sql = "SELECT scraped_at FROM versions WHERE id = ?1";
    let scraped_at = db.value(sql, values![version])?.unwrap_or(time);
    // Only a page's latest check is stored. If that was after `time`, the version's capture time stands in for it.
    let last_scanned = if chunk.last_scanned <= time { chunk.last_scanned } else { scraped_at };
    let (title, language, mut fields) = (document.title, document.language, document.fields);
    fields.extend(labels::of_source(db, &chunk.source)?);
    Ok(Served {
        title,
        language,
        fields,
        scraped_at,
        last_scanned,
        category: document.category.or(chunk.category),
        ..chunk
    })
}

/// Returns a chunk's text from the three columns that begin at `first`: its passage's `embedded`, and its own
/// `text_from` and `own_text`.
pub(crate) fn text_at(row: Row, first: usize) -> Result<String> {
    let in_passage = row.get::<&str>(first)?.get(row.get::<usize>(first + 1)?..);
    row.get::<Option<&str>>(first + 2)?.or(in_passage).map(str::to_owned).ok_or_else(damaged)
}

fn damaged() -> Error {
    Error::Damaged("a chunk does not fit its passage".into())
}

pub(crate) fn served_at(row: Row) -> Result<Served> {
    let page_link: String = row.get(16)?;
    let anchors = anchors::from_column(row.get(17)?);
    let opening = anchors.first().filter(|anchor| anchor.at == 0);
    Ok(Served {
        link: link::with_anchor(&page_link, opening.map(|anchor| anchor.name.as_str())),
        page_link,
        anchors,
        id: row.get(0)?,
        url: row.get(1)?,
        source: row.get(2)?,
        title: row.get(3)?,
        heading: row.get(4)?,
        chunk_type: ChunkType::named(row.get(5)?).ok_or_else(damaged)?,
        text: text_at(row, 6)?,
        scraped_at: row.get::<Option<Time>>(9)?.unwrap_or_default(),
        last_scanned: row.get::<Option<Time>>(10)?.unwrap_or_default(),
        category: row.get(11)?,
        language: row.get(12)?,
        fields: serde_json::from_str(row.get(13)?)?,
        page: row.get(14)?,
        passage: row.get(15)?,
    })
}
