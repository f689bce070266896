//! Logs each change of a standing question's answer, in one order with the changes of pages.

use serde_json::Value;
use unstale_core::Time;

use crate::counters;
use crate::driver::{Row, values};
use crate::{Fence, Result, Store, notes};

#[derive(Clone, Debug)]
pub struct AnswerChange {
    pub seq: i64,
    pub at: Time,
    pub watch: String,
    /// An object with the passages `before` and `after`.
    pub passages: Value,
}

impl Store {
    /// Logs a change of the watch's answer, together with the note that remembers the new one. So a crash can neither
    /// lose the event nor log it twice.
    pub async fn log_answer(
        &self,
        watch: &str,
        passages: &Value,
        (note, answer): (String, Option<String>),
        fence: Fence,
        now: Time,
    ) -> Result<()> {
        let watch = watch.to_owned();
        let passages = passages.to_string();
        self.write(move |db| {
            fence.check(db)?;
            let seq = counters::next(db, "seq")?;
            let sql = "INSERT INTO answer_changes (seq, at, watch, passages) VALUES (?1, ?2, ?3, ?4)";
            db.send(sql, values![seq, now, watch, passages])?;
            notes::set(db, &note, answer.as_deref())
        })
        .await
    }

    /// The changes of answers whose `seq` is above `after`, and at most `up_to`.
    pub async fn answer_changes(&self, after: i64, up_to: i64) -> Result<Vec<AnswerChange>> {
        let sql = "SELECT seq, at, watch, passages FROM answer_changes WHERE seq > ?1 AND seq <= ?2 ORDER BY seq";
        let change = |row: Row| {
            let passages = serde_json::from_str(row.get(3)?)?;
            Ok(AnswerChange { seq: row.get(0)?, at: row.get(1)?, watch: row.get(2)?, passages })
        };
        self.read(move |db| db.all(sql, values![after, up_to], change)).await
    }

    /// Returns a number that rises whenever anything that a search could see is written to any page.
    pub async fn last_touched(&self) -> Result<i64> {
        self.read(|db| counters::get(db, "touched")).await
    }
}
