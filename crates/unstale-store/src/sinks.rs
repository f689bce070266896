//! Each sink's cursor, its destination and model, and how far it lags.

use unstale_core::{ModelId, Time};

use crate::driver::{Row, values};
use crate::{Fence, Model, Result, Store};

const INDEX_ID: &str = "index/id";

/// An SQL condition for whether the sink `?1` must handle the page `p`: the page has text, or the sink may hold rows of
/// it.
pub(crate) const CONCERNED: &str =
    "(p.shown IS NOT NULL OR EXISTS (SELECT 1 FROM deliveries d WHERE d.page = p.id AND d.sink = ?1))";

#[derive(Clone, Debug, Default)]
pub struct SinkState {
    /// This and `model` are `None` until the sink has first been reached.
    pub destination: Option<String>,
    pub model: Option<Model>,
    /// The sink's cursor, which is the `touched` number of the last page that was handled.
    pub reached: i64,
    pub unswept: bool,
    pub last_delivered: Option<Time>,
    pub error: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Backlog {
    /// Pages whose rows in the sink are not yet what they should be.
    pub pages: usize,
    /// Counts those of the pages that the sink would not take.
    pub refused: usize,
    /// Gives the URL and the cause of the first few refusals.
    pub refusals: Vec<(String, String)>,
}

impl Store {
    /// Returns this index's random id, which tells its rows in a sink from those of any other index.
    pub async fn index_id(&self) -> Result<String> {
        if let Some(id) = self.note(INDEX_ID).await? {
            return Ok(id);
        }
        // The leading letter keeps a sink from reading the id as a number.
        self.note_once(INDEX_ID, format!("u{:016x}", fastrand::u64(..))).await
    }

    pub async fn sink(&self, name: &str) -> Result<SinkState> {
        let name = name.to_owned();
        let sql =
            "SELECT s.destination, s.reached, s.unswept, s.last_delivered, s.error, m.id, m.identity, m.dimensions
            FROM sinks s LEFT JOIN models m ON m.id = s.model WHERE s.name = ?1";
        let state = |row: Row| {
            let model = |id| -> Result<_> { Ok(Model { id, identity: row.get(6)?, dimensions: row.get(7)? }) };
            Ok(SinkState {
                destination: row.get(0)?,
                reached: row.get(1)?,
                unswept: row.get(2)?,
                last_delivered: row.get(3)?,
                error: row.get(4)?,
                model: row.get::<Option<ModelId>>(5)?.map(model).transpose()?,
            })
        };
        self.read(move |db| Ok(db.one(sql, values![name], state)?.unwrap_or_default())).await
    }

    /// Binds the sink to a destination and a model, and starts it over: every row is marked as in doubt, and the cursor
    /// is reset.
    pub async fn bind_sink(
        &self,
        name: &str,
        fence: &Fence,
        to: Option<(String, ModelId)>,
        unswept: bool,
    ) -> Result<()> {
        let (name, fence, (destination, model)) = (name.to_owned(), fence.clone(), to.unzip());
        self.write(move |db| {
            fence.check(db)?;
            db.run("UPDATE deliveries SET trusted = 0 WHERE sink = ?1", values![name])?;
            let sql = "INSERT INTO sinks (name, destination, model, unswept) VALUES (?1, ?2, ?3, ?4)
                ON CONFLICT (name) DO UPDATE SET destination = ?2, model = ?3, unswept = ?4, reached = 0";
            db.run(sql, values![name, destination, model, unswept]).map(drop)
        })
        .await
    }

    pub async fn set_swept(&self, name: &str) -> Result<()> {
        let name = name.to_owned();
        self.write(move |db| db.run("UPDATE sinks SET unswept = 0 WHERE name = ?1", values![name]).map(drop)).await
    }

    /// Stores the error of the sink's last delivery, or clears it if `error` is `None`.
    pub async fn set_sink_error(&self, name: &str, error: Option<String>) -> Result<()> {
        if self.sink(name).await?.error == error {
            return Ok(());
        }
        let name = name.to_owned();
        let sql = "INSERT INTO sinks (name, error) VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET error = ?2";
        self.write(move |db| db.run(sql, values![name, error]).map(drop)).await
    }

    /// What is left to do for a sink whose cursor is at `reached`, with up to `named` refusals.
    pub async fn backlog(&self, name: &str, reached: i64, named: usize) -> Result<Backlog> {
        let name = name.to_owned();
        self.read(move |db| {
            let ahead = format!("SELECT count(*) FROM pages p WHERE p.touched > ?2 AND {CONCERNED}");
            let owed = "FROM deliveries d CROSS JOIN pages p
                WHERE d.sink = ?1 AND d.owed = 1 AND p.id = d.page AND p.touched <= ?2";
            let counts = |row: Row| Ok((row.get::<usize>(0)?, row.get(1)?));
            let counted =
                db.one(&format!("SELECT count(*), count(d.refusal) {owed}"), values![name, reached], counts)?;
            let (waiting, refused) = counted.unwrap_or_default();
            let sql = format!("SELECT p.url, d.refusal {owed} AND d.refusal IS NOT NULL ORDER BY d.page LIMIT ?3");
            let refusals = db.all(&sql, values![name, reached, named], |row| Ok((row.get(0)?, row.get(1)?)))?;
            Ok(Backlog { pages: db.count(&ahead, values![name, reached])? + waiting, refused, refusals })
        })
        .await
    }

    /// For each URL: `None` if no page there has or had text, else whether the sink has all that it should for it.
    pub async fn landed(&self, name: &str, urls: Vec<String>) -> Result<Vec<Option<bool>>> {
        let name = name.to_owned();
        let sql = format!(
            "SELECT min(CASE WHEN p.touched > coalesce((SELECT reached FROM sinks WHERE name = ?1), 0) AND {CONCERNED}
                OR EXISTS (SELECT 1 FROM deliveries d WHERE d.page = p.id AND d.sink = ?1 AND d.owed = 1)
                THEN 0 ELSE 1 END)
            FROM sources s CROSS JOIN pages p WHERE p.source = s.name AND p.url = ?2 AND p.version > 0"
        );
        self.read(move |db| urls.iter().map(|url| db.value(&sql, values![name, url])).collect()).await
    }

    /// Whether the sink is known to hold at least one row from this index.
    pub async fn holds_any(&self, name: &str) -> Result<bool> {
        let name = name.to_owned();
        let sql = "SELECT page FROM deliveries WHERE sink = ?1 AND trusted = 1 AND refusal IS NULL AND length(held) > 0
            LIMIT 1";
        self.read(move |db| Ok(db.value::<i64>(sql, values![name])?.is_some())).await
    }
}
