//! Remembers that a topic is being read from its start, so that the records which it no longer has are found at the end.
//!
//! A compacted topic forgets a tombstone after `delete.retention.ms`. The record's absence is then the only sign of its
//! deletion. The state is stored with each position, so a reading that is interrupted goes on where it stopped.

use unstale_core::time::DAY;
use unstale_net::stream::kafka::Start;

use crate::notes::{self, Reread};
use crate::report::plural;
use crate::{Advice, Context, Event, Result};

impl Reread {
    /// Returns the reading that starts now, or the one that an earlier run left unfinished.
    pub async fn open(context: &Context, source: &str, start: Start) -> Result<Option<Self>> {
        if start != Start::Resumed {
            let began = super::after_every_check(context, source).await?;
            return Ok(Some(Self { began, is_whole: start == Start::Whole }));
        }
        // A day is Kafka's default `delete.retention.ms`.
        if context.store.caught_up(source).await?.is_some_and(|time| time + DAY < context.now()) {
            context.tell(Event::Notice(&format!(
                "{source}: the topic was last read over a day ago, so if it is compacted, deletions may have expired\n\
                 {}",
                Advice::Force(Some(source.to_owned()))
            )));
        }
        notes::stream_reread(source).read(&context.store).await
    }

    pub fn kept_notice(source: &str, records: usize) -> String {
        format!(
            "{source}: kept {} that the topic has no message for, as some messages have expired or cannot be read\n\
             {}",
            plural(records, "record"),
            Advice::ForceRemovals(source.to_owned())
        )
    }
}
