//! Remembers that a topic is being read from its start, so that the records which it no longer has are found at the end.
//!
//! A compacted topic forgets a tombstone after `delete.retention.ms`. The record's absence is then the only sign of its
//! deletion. The state is stored with each position, so a reading that is interrupted goes on where it stopped.

use serde::{Deserialize, Serialize};
use unstale_core::Time;
use unstale_core::time::DAY;
use unstale_net::stream::kafka::Start;

use crate::report::plural;
use crate::{Engine, Event, Result, now};

#[derive(Deserialize, Serialize)]
pub struct Reread {
    pub began: Time,
    /// False if messages have expired or could not be read. A record that does not come may then still exist.
    pub is_whole: bool,
}

impl Reread {
    /// The reading that starts now, or the one that an earlier run left unfinished.
    pub async fn open(engine: &Engine, source: &str, start: Start) -> Result<Option<Self>> {
        if start != Start::Resumed {
            let began = super::after_every_check(engine, source).await?;
            return Ok(Some(Self { began, is_whole: start == Start::Whole }));
        }
        // A day is Kafka's default `delete.retention.ms`.
        if engine.store.caught_up(source).await?.is_some_and(|time| time + DAY < now()) {
            engine.tell(Event::Notice(&format!(
                "{source}: the topic was last read over a day ago, so if it is compacted, deletions may have expired\n\
                 To find them: unstale sync {source} --force"
            )));
        }
        let note = engine.store.note(&Self::note_name(source)).await?;
        Ok(note.and_then(|note| serde_json::from_str(&note).ok()))
    }

    pub fn note_name(source: &str) -> String {
        format!("source/{source}/reread")
    }

    pub fn note(&self, source: &str) -> (String, Option<String>) {
        (Self::note_name(source), serde_json::to_string(self).ok())
    }

    pub fn kept_notice(source: &str, records: usize) -> String {
        format!(
            "{source}: kept {} that the topic has no message for, as some messages have expired or cannot be read\n\
             If they were deleted: unstale sync {source} --force --accept-removals",
            plural(records, "record")
        )
    }
}
