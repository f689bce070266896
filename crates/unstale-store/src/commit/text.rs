//! Writes a page's versions, bodies and chunks. Old ones get an end time and are not deleted, so the past can be
//! searched.

use std::collections::{BTreeSet, HashMap};

use unstale_core::chunk::Chunk;
use unstale_core::page::Page;
use unstale_core::{ChunkType, PageId, PassageId};
use uuid::Uuid;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::Writer;
use super::prepared::PackedText;
use crate::driver::{Db, Row, Value, values};
use crate::packing::PackedRaw;
use crate::{Error, Result, anchors};

/// What may differ between a stored chunk and a new one with the same text.
struct OldChunk {
    row: i64,
    passage: PassageId,
    place: usize,
    anchors: Option<String>,
}

impl Writer<'_> {
    pub(super) fn replace_text(
        &mut self,
        id: PageId,
        page: &Page,
        text: &PackedText,
        old_version: Option<i64>,
        version: i64,
    ) -> Result<()> {
        let sql =
            "INSERT INTO versions (id, page, since, scraped_at, chunks, document) VALUES (?1, ?2, ?3, ?4, ?5, ?6)";
        self.db.send(sql, values![version, id, self.now, page.scraped_at, text.chunks.len(), text.document])?;
        let mut old: HashMap<(Uuid, i64, Option<ChunkType>), OldChunk> = HashMap::new();
        if old_version.is_some() {
            self.close_version(old_version)?;
            let sql = "SELECT uuid, text_key, kind, id, place, anchors, passage FROM chunks WHERE page = ?1 AND until IS NULL";
            let read = |r: Row| {
                let old = OldChunk { row: r.get(3)?, passage: r.get(6)?, place: r.get(4)?, anchors: r.get(5)? };
                Ok(((r.get(0)?, r.get(1)?, ChunkType::named(r.get(2)?)), old))
            };
            old.extend(self.db.all(sql, values![id], read)?);
        }
        let mut new = Vec::new();
        for (place, chunk) in text.chunks.iter().enumerate() {
            let text_key = xxh3_64_with_seed(chunk.text.as_bytes(), xxh3_64(chunk.heading.as_bytes())) as i64;
            let anchors = anchors::to_column(&chunk.anchors);
            match old.remove(&(chunk.id, text_key, Some(chunk.kind))) {
                Some(old) if old.place == place && old.anchors == anchors => {}
                Some(old) => {
                    let sql = "UPDATE chunks SET place = ?2, anchors = ?3 WHERE id = ?1";
                    self.db.send(sql, values![old.row, place, anchors])?;
                }
                None => new.push((chunk, place, text_key)),
            }
        }
        let texts: Vec<_> = new.iter().map(|(chunk, place, _)| (*chunk, text.terms.get(*place))).collect();
        for ((chunk, place, text_key), passage) in new.into_iter().zip(self.passages_of(&texts)?) {
            self.add_chunk(id, chunk, place, text_key, passage)?;
        }
        for OldChunk { row, passage, .. } in old.into_values() {
            self.to_refile.insert(passage);
            self.db.send("UPDATE chunks SET until = ?2 WHERE id = ?1", values![row, self.now])?;
        }
        self.committed.chunks += if self.target_model.is_some() { text.chunks.len() } else { 0 };
        self.put_fingerprint(id, &text.fingerprint, old_version.is_some())
    }

    pub(super) fn drop_text(&mut self, id: PageId, old_version: Option<i64>) -> Result<()> {
        self.close_version(old_version)?;
        let sql = "UPDATE chunks SET until = ?2 WHERE page = ?1 AND until IS NULL RETURNING passage";
        self.to_refile.extend(self.db.all(sql, values![id, self.now], |row| row.get::<PassageId>(0))?);
        self.withdraw_fingerprint(id)
    }

    /// Stores the body of `version`. With no `raw`, the body of `old_version` is copied, since the text was made from
    /// it.
    pub(super) fn keep_body(&mut self, version: i64, raw: Option<&PackedRaw>, old_version: Option<i64>) -> Result<()> {
        if let Some(raw) = raw {
            let sql = "INSERT INTO bodies (version, content_type, links, bytes) VALUES (?1, ?2, ?3, ?4)
                ON CONFLICT (version) DO UPDATE SET content_type = ?2, links = ?3, bytes = ?4";
            self.db.send(sql, values![version, raw.content_type, raw.links, raw.bytes])?;
        } else if let Some(old) = old_version.filter(|old| *old != version) {
            let sql = "SELECT content_type, links, bytes FROM bodies WHERE version = ?1";
            let body = |r: Row| Ok(PackedRaw { content_type: r.get(0)?, links: r.get(1)?, bytes: r.get(2)? });
            let body = self.db.one(sql, values![old], body)?;
            self.keep_body(version, body.as_ref(), None)?;
        }
        Ok(())
    }

    fn close_version(&self, version: Option<i64>) -> Result<()> {
        self.db.send("UPDATE versions SET until = ?2 WHERE id = ?1", values![version, self.now])
    }

    fn add_chunk(
        &mut self,
        page: PageId,
        chunk: &Chunk,
        place: usize,
        text_key: i64,
        passage: PassageId,
    ) -> Result<()> {
        let text_from = chunk.embedded.strip_suffix(&chunk.text).map(str::len);
        let own_text = text_from.is_none().then_some(&chunk.text);
        let sql =
            "INSERT INTO chunks (id, page, passage, since, text_key, place, uuid, kind, heading, text_from, own_text,
                anchors, bytes)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13)";
        #[rustfmt::skip]
        self.db.send(sql, values![
            self.numbers.id()?, page, passage, self.now, text_key, place, chunk.id, chunk.kind.name(), chunk.heading,
            text_from.unwrap_or(0), own_text, anchors::to_column(&chunk.anchors), chunk.embedded.len(),
        ])?;
        Ok(())
    }

    /// Returns the passage of each chunk, and stores those that are new. A chunk may come with its keyword terms.
    ///
    /// The insert comes before the look-up, since it waits for a concurrent commit that is storing the same text.
    fn passages_of(&mut self, chunks: &[(&Chunk, Option<&String>)]) -> Result<Vec<PassageId>> {
        let mut ids = chunks.iter().map(|_| self.numbers.id().map(PassageId)).collect::<Result<Vec<_>>>()?;
        let sql = "INSERT INTO passages (id, hash, embedded) VALUES (?1, ?2, ?3) ON CONFLICT (hash) DO NOTHING";
        let mut rows = Vec::new();
        for ((chunk, _), id) in chunks.iter().zip(&ids) {
            rows.push(vec![Value::Integer(id.0), Value::Blob(key(chunk)), Value::Text(&chunk.embedded)]);
        }
        let mut known = Vec::new();
        for (place, inserted) in self.db.0.execute_for(sql, &rows)?.into_iter().enumerate() {
            let (chunk, terms) = chunks[place];
            if inserted > 0 { self.index_new_passage(ids[place], chunk, terms)? } else { known.push(place) }
        }
        let hashes = known.iter().map(|place| vec![Value::Blob(key(chunks[*place].0))]);
        let stored = self.db.one_for("SELECT id FROM passages WHERE hash = ?1", hashes, |row| row.get(0))?;
        for (place, stored) in known.into_iter().zip(stored) {
            ids[place] = stored.ok_or_else(|| Error::Damaged("a passage is missing from its index".into()))?;
            self.to_refile.insert(ids[place]);
            self.to_queue.insert(ids[place]);
        }
        Ok(ids)
    }

    fn index_new_passage(&mut self, id: PassageId, chunk: &Chunk, terms: Option<&String>) -> Result<()> {
        self.terms.push((id, terms.cloned().unwrap_or_else(|| unstale_core::terms::of_text(&chunk.embedded))));
        if self.target_model.is_some() {
            self.db.send("INSERT INTO pending (passage) VALUES (?1)", values![id])?;
            self.committed.queued += 1;
        }
        Ok(())
    }

    /// Queues each passage of `to_queue` for embedding, unless it already has a vector of the target model.
    pub(super) fn queue_stored_passages(&mut self) -> Result<()> {
        let Some(model) = self.target_model else { return Ok(()) };
        let sql = "INSERT INTO pending (passage) SELECT ?1
            WHERE NOT EXISTS (SELECT 1 FROM vectors WHERE passage = ?1 AND model = ?2) ON CONFLICT DO NOTHING";
        let lists: Vec<_> = self.to_queue.iter().map(|passage| values![*passage, model].to_vec()).collect();
        self.committed.queued += self.db.0.execute_for(sql, &lists)?.into_iter().sum::<usize>();
        Ok(())
    }
}

/// Waits for concurrent transactions that file, queue or embed these passages, and keeps later ones waiting.
pub fn lock_passages(db: Db, passages: &BTreeSet<PassageId>) -> Result<()> {
    if !db.0.is_concurrent() {
        return Ok(());
    }
    let sql = format!("SELECT 1 FROM passages WHERE id = ?1 {}", db.for_update());
    passages.iter().try_for_each(|passage| db.send(&sql, values![passage]))
}

fn key(chunk: &Chunk) -> &[u8] {
    &chunk.hash.0[..16]
}
