//! Vectors by model and passage, the queue of those still to make, and what was spent on them.

use unstale_core::{ModelId, PassageId, Time};

use crate::chunks::VISIBLE;
use crate::driver::{Db, LockMode, Row, values};
use crate::search::nearness;
use crate::{Error, Result, Store, commit};

#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub id: ModelId,
    pub identity: String,
    /// This is `None` until the model's first vector is stored.
    pub dimensions: Option<usize>,
}

/// The models in use. `active` and `target` differ while a new model's vectors are being made beside the old one's.
#[derive(Clone, Debug, Default)]
pub struct Models {
    /// Searches use this model.
    pub active: Option<Model>,
    /// Pending vectors are made with this model.
    pub target: Option<Model>,
}

#[derive(Clone, Debug)]
pub struct Pending {
    pub passage: PassageId,
    pub text: String,
}

fn wanted() -> String {
    format!("EXISTS (SELECT 1 FROM chunks c WHERE c.passage = q.passage AND {VISIBLE})")
}

impl Store {
    pub async fn models(&self) -> Result<Models> {
        self.read(models).await
    }

    /// Makes this the target model, and queues each served passage that lacks its vector. `None` queues nothing.
    pub async fn set_target_model(&self, identity: Option<String>) -> Result<Models> {
        let before = self.models().await?;
        if before.target.as_ref().map(|model| &model.identity) == identity.as_ref() {
            return Ok(before);
        }
        self.write(move |db| {
            db.run("UPDATE models SET target = 0", &[])?;
            db.run("DELETE FROM pending", &[])?;
            if let Some(identity) = identity {
                let id = ModelId(db.value::<i64>("SELECT max(id) FROM models", &[])?.unwrap_or(0) + 1);
                let sql = "INSERT INTO models (id, identity, active, target) VALUES (?1, ?2, 0, 1)
                    ON CONFLICT (identity) DO UPDATE SET target = 1";
                db.run(sql, values![id, identity])?;
                queue_missing(db)?;
                if models(db)?.active.is_none_or(|active| active.dimensions.is_none()) {
                    db.run("UPDATE models SET active = target", &[])?;
                }
            }
            models(db)
        })
        .await
    }

    /// Switches searches to the target model, if it lacks no vector. Returns whether it did.
    pub async fn switch_model(&self) -> Result<bool> {
        let Models { active, target } = self.models().await?;
        if target.is_none() || active == target {
            return Ok(false);
        }
        self.write(|db| Ok(count_pending(db)? == 0 && db.run("UPDATE models SET active = target", &[])? > 0)).await
    }

    /// Returns the next served passages that lack a vector, in order.
    pub async fn pending(&self, after: PassageId, limit: usize) -> Result<Vec<Pending>> {
        let sql = format!(
            "SELECT t.id, t.embedded FROM pending q CROSS JOIN passages t WHERE t.id = q.passage AND q.passage > ?1 AND {}
            ORDER BY q.passage LIMIT ?2",
            wanted()
        );
        let pending = |row: Row| Ok(Pending { passage: row.get(0)?, text: row.get(1)? });
        self.read(move |db| db.all(&sql, values![after, limit], pending)).await
    }

    /// Returns the id of the newest passage. Commits that begin from now on give higher ones.
    pub async fn last_passage(&self) -> Result<PassageId> {
        self.read(|db| Ok(db.value("SELECT max(id) FROM passages", &[])?.unwrap_or(PassageId::NONE))).await
    }

    pub async fn count_pending(&self) -> Result<usize> {
        self.read(count_pending).await
    }

    /// Returns whether each of these embedded texts, by hash, has a vector of the model with this identity.
    pub async fn paid_for(&self, identity: String, hashes: Vec<unstale_core::Hash>) -> Result<Vec<bool>> {
        let sql = "SELECT count(*) FROM passages t, vectors v, models m
            WHERE t.hash = ?1 AND v.passage = t.id AND v.model = m.id AND m.identity = ?2";
        self.read(move |db| {
            hashes.iter().map(|hash| Ok(db.count(sql, values![&hash.0[..16], identity])? > 0)).collect()
        })
        .await
    }

    /// How many served passages have no vector of the model with this identity, and about how many tokens they are.
    pub async fn unpaid(&self, identity: String) -> Result<(usize, usize)> {
        let sql = format!(
            "SELECT t.embedded FROM passages t WHERE EXISTS (SELECT 1 FROM chunks c WHERE c.passage = t.id AND {VISIBLE})
                AND NOT EXISTS (SELECT 1 FROM models m, vectors v WHERE m.identity = ?1 AND v.passage = t.id AND v.model = m.id)"
        );
        self.read(move |db| {
            let (mut passages, mut tokens) = (0, 0);
            db.each(&sql, values![identity], |row| {
                (passages, tokens) = (passages + 1, tokens + unstale_core::chunk::estimate_tokens(row.get(0)?));
                Ok(())
            })?;
            Ok((passages, tokens))
        })
        .await
    }

    pub async fn put_vectors(&self, model: ModelId, vectors: Vec<(PassageId, Vec<f32>)>) -> Result<()> {
        self.concurrently(move |db| {
            let Some(dimensions) = vectors.first().map(|(_, vector)| vector.len()) else { return Ok(()) };
            db.0.lock("vectors", LockMode::Exclusive)?;
            commit::lock_passages(db, &vectors.iter().map(|(passage, _)| *passage).collect())?;
            db.run(
                "UPDATE models SET dimensions = ?2 WHERE id = ?1 AND dimensions IS NULL",
                values![model, dimensions],
            )?;
            let known = db.count("SELECT dimensions FROM models WHERE id = ?1", values![model])?;
            if let Some((_, odd)) = vectors.iter().find(|(_, vector)| vector.len() != known || vector.is_empty()) {
                return Err(Error::OtherModel { stored: known, given: odd.len() });
            }
            let is_target = models(db)?.target.is_some_and(|target| target.id == model);
            let bytes: Vec<Vec<u8>> =
                vectors.iter().map(|(_, vector)| vector.iter().flat_map(|part| part.to_le_bytes()).collect()).collect();
            // A passage may have been pruned while its vector was being made.
            let sql = "INSERT INTO vectors (passage, model, vector) SELECT id, ?2, ?3 FROM passages WHERE id = ?1
                ON CONFLICT DO NOTHING RETURNING passage";
            let lists =
                vectors.iter().zip(&bytes).map(|((passage, _), bytes)| values![*passage, model, *bytes].to_vec());
            let stored = db.one_for(sql, lists, |row| row.get::<PassageId>(0))?;
            for (passage, _) in vectors.iter().filter(|_| is_target) {
                db.send("DELETE FROM pending WHERE passage = ?1", values![passage])?;
            }
            let new =
                stored.into_iter().zip(&vectors).filter_map(|(passage, (_, vector))| Some((passage?, &vector[..])));
            nearness::append(db, model, &new.collect::<Vec<_>>())
        })
        .await?;
        self.link(model).await
    }

    /// Returns the vector of each passage, in order.
    pub async fn vectors(&self, model: ModelId, passages: Vec<PassageId>) -> Result<Vec<Option<Vec<f32>>>> {
        self.read(move |db| of(db, model, &passages)).await
    }

    /// Adds to the tokens spent today and returns true, unless that would pass `cap`. A negative number gives tokens
    /// back.
    pub async fn spend(&self, tokens: i64, cap: Option<i64>, now: Time) -> Result<bool> {
        self.apart("spending".into(), move |db| {
            let spent: i64 = db.value("SELECT tokens FROM spending WHERE day = ?1", values![now.day()])?.unwrap_or(0);
            if cap.is_some_and(|cap| spent + tokens > cap) {
                return Ok(false);
            }
            let sql = "INSERT INTO spending (day, tokens) VALUES (?1, ?2) ON CONFLICT (day) DO UPDATE SET tokens = ?2";
            db.run(sql, values![now.day(), (spent + tokens).max(0)]).map(|_| true)
        })
        .await
    }
}

pub(crate) fn models(db: Db) -> Result<Models> {
    let mut models = Models::default();
    db.each("SELECT id, identity, dimensions, active, target FROM models WHERE active + target > 0", &[], |row| {
        let model = Model { id: row.get(0)?, identity: row.get(1)?, dimensions: row.get(2)? };
        for (column, role) in [(3, &mut models.active), (4, &mut models.target)] {
            if row.get(column)? {
                *role = Some(model.clone());
            }
        }
        Ok(())
    })?;
    Ok(models)
}

pub(crate) fn vector(db: Db, model: ModelId, passage: PassageId) -> Result<Option<Vec<f32>>> {
    Ok(of(db, model, &[passage])?.pop().flatten())
}

pub(crate) fn of(db: Db, model: ModelId, passages: &[PassageId]) -> Result<Vec<Option<Vec<f32>>>> {
    let sql = "SELECT vector FROM vectors WHERE passage = ?1 AND model = ?2";
    db.one_for(sql, passages.iter().map(|passage| values![*passage, model].to_vec()), |row| Ok(floats(row.get(0)?)))
}

/// Refuses a query vector whose length differs from the model's, since the scan would then misread the stored vectors.
pub(crate) fn check_dimensions(db: Db, model: ModelId, query: &[f32]) -> Result<()> {
    match db.value("SELECT dimensions FROM models WHERE id = ?1", values![model])? {
        Some(stored) if stored != query.len() => Err(Error::OtherModel { stored, given: query.len() }),
        _ => Ok(()),
    }
}

pub(crate) fn floats(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|value| f32::from_le_bytes(*value)).collect()
}

/// Selects the served passages that have no vector of the target model and are not queued for one.
pub(crate) fn unqueued() -> String {
    format!(
        "SELECT DISTINCT c.passage FROM chunks c, models m WHERE m.target = 1 AND {VISIBLE}
            AND NOT EXISTS (SELECT 1 FROM vectors v WHERE v.passage = c.passage AND v.model = m.id)
            AND NOT EXISTS (SELECT 1 FROM pending q WHERE q.passage = c.passage)"
    )
}

pub(crate) fn queue_missing(db: Db) -> Result<usize> {
    db.run(&format!("INSERT INTO pending (passage) {}", unqueued()), &[])
}

/// Drops queued passages that are no longer served, since they are not worth embedding.
pub(crate) fn drop_unwanted(db: Db) -> Result<()> {
    db.run(&format!("DELETE FROM pending AS q WHERE NOT {}", wanted()), &[]).map(drop)
}

fn count_pending(db: Db) -> Result<usize> {
    db.count(&format!("SELECT count(*) FROM pending q WHERE {}", wanted()), &[])
}
