//! What finds the passages near a vector: packed [`codes`] in SQLite, a [`graph`] in PostgreSQL. Both are derived from
//! the table of vectors, and can be made again from it.

use unstale_core::{ModelId, PassageId};

use super::best_first::BestFirst;
use super::bitmaps::BitmapSet;
use super::{codes, graph};
use crate::driver::{Db, Dialect, values};
use crate::{Model, Result, Store, vectors};

const REBUILT_AT_ONCE: usize = 1024;

pub fn append(db: Db, model: ModelId, vectors: &[(PassageId, &[f32])]) -> Result<()> {
    match db.0.dialect() {
        Dialect::Sqlite => codes::append(db, model, vectors),
        Dialect::Postgres => graph::append(db, model, vectors),
    }
}

pub fn forget(db: Db, passages: &[PassageId]) -> Result<()> {
    match db.0.dialect() {
        _ if passages.is_empty() => Ok(()),
        Dialect::Sqlite => codes::forget(db, &passages.iter().copied().collect()),
        Dialect::Postgres => graph::forget(db, passages),
    }
}

pub fn count(db: Db, model: &Model) -> Result<usize> {
    match db.0.dialect() {
        Dialect::Sqlite => codes::count(db, model.id, model.dimensions.unwrap_or(0)),
        Dialect::Postgres => graph::count(db, model.id),
    }
}

pub fn rebuild(db: Db, model: ModelId) -> Result<()> {
    match db.0.dialect() {
        Dialect::Sqlite => codes::clear(db, model)?,
        Dialect::Postgres => graph::clear(db, model)?,
    }
    let sql = "SELECT passage, vector FROM vectors WHERE passage > ?1 AND model = ?2 ORDER BY passage LIMIT ?3";
    let mut after = PassageId::NONE;
    loop {
        let batch: Vec<(PassageId, Vec<f32>)> =
            db.all(sql, values![after, model, REBUILT_AT_ONCE], |row| Ok((row.get(0)?, vectors::floats(row.get(1)?))))?;
        let Some((last, _)) = batch.last() else { return Ok(()) };
        after = *last;
        append(db, model, &batch.iter().map(|(passage, vector)| (*passage, &vector[..])).collect::<Vec<_>>())?;
    }
}

/// Calls `enough` with ever larger sets of scored passages, until it returns true or has been given all of them.
pub fn widen(
    db: Db,
    blocks: &codes::Blocks,
    active: &BitmapSet,
    model: ModelId,
    query: &[f32],
    wanted: usize,
    mut enough: impl FnMut(BestFirst) -> Result<bool>,
) -> Result<()> {
    if db.0.dialect() == Dialect::Sqlite {
        return enough(BestFirst::of(codes::scan(db, blocks, active, model, query)?)).map(drop);
    }
    for reach in [wanted.saturating_mul(2).max(graph::NARROWEST), graph::WIDEST] {
        let Some(nearest) = graph::nearest(db, model, query, reach)? else { break };
        if enough(BestFirst::of(vec![nearest]))? {
            return Ok(());
        }
    }
    enough(BestFirst::of(vec![graph::scan(db, model, query)?])).map(drop)
}

impl Store {
    /// On PostgreSQL, adds the vectors that `append` stored to the HNSW index. Until then searches are correct, but
    /// slower.
    pub(crate) async fn link(&self, model: ModelId) -> Result<()> {
        let name = format!("link {}", fastrand::u64(..));
        while self.backend.dialect() == Dialect::Postgres
            && self.apart(name.clone(), move |db| graph::link(db, model)).await?
        {}
        Ok(())
    }
}
