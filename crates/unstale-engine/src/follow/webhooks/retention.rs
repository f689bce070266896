//! Keeps events past `retention` while a receiver waits for them, and reports those that are dropped all the same.

use unstale_core::Time;
use unstale_core::config::NotifyConfig;
use unstale_core::time::DAY;

use super::{Webhooks, key_of};
use crate::notes::{self, Cursor, WEBHOOK_CURSORS};
use crate::report::plural;
use crate::{Advice, Event, Result};

/// How long past `retention` an unsent event is kept. With no bound, a dead receiver would let the store grow for ever.
pub const GRACE_DAYS: u32 = 90;

/// Says that a receiver will never get this many events.
pub fn loss(receiver: &str, dropped: usize) -> String {
    format!(
        "The receiver at {receiver} has lost {}, dropped unsent past `retention`. {}",
        plural(dropped, "event"),
        Advice::Export
    )
}

impl Webhooks {
    /// Returns the time before which history may be pruned: `expired`, or earlier, so that unsent events and their
    /// texts are kept. Unsent events that are too old to keep are counted and reported.
    pub(crate) async fn spare_unsent_events(&self, expired: Time) -> Result<Time> {
        let mut before = expired;
        for config in &self.context.config.notify {
            if let Some(cursor) = self.cursor(config).await?
                && let Some(oldest) = self.context.store.oldest_event_after(cursor.seq).await?
            {
                before = before.min(oldest);
            }
        }
        let before = before.max(expired - DAY * GRACE_DAYS);

        // A receiver that is no longer configured does not delay pruning. Its lost events are still counted, to be
        // reported if it is configured again.
        for (key, cursor) in self.context.store.notes_under(WEBHOOK_CURSORS).await? {
            let Ok(Some(Cursor { seq, .. })) = notes::webhook_cursor(&key).parse(Some(cursor)) else { continue };
            let dropping = self.context.store.count_prunable_events(seq, before).await?;
            if dropping == 0 {
                continue;
            }
            let dropped = self.dropped_events(&key).await? + dropping;
            notes::dropped_events(&key).write(&self.context.store, Some(&dropped)).await?;
            if let Some(config) = self.context.config.notify.iter().find(|config| key_of(config) == key) {
                self.context.tell(Event::Notice(&loss(&config.name(), dropped)));
            }
        }
        Ok(before)
    }

    /// How many events the receiver with this key has lost since it last caught up.
    pub(super) async fn dropped_events(&self, key: &str) -> Result<usize> {
        Ok(notes::dropped_events(key).read(&self.context.store).await?.unwrap_or(0))
    }

    /// If events were pruned before this receiver got them, reports their number once more and clears the count. It is
    /// called when the receiver has caught up.
    pub(super) async fn close_loss(&self, config: &NotifyConfig) -> Result<()> {
        let key = key_of(config);
        let dropped = self.dropped_events(&key).await?;
        if dropped > 0 {
            self.context.tell(Event::Notice(&loss(&config.name(), dropped)));
            notes::dropped_events(&key).write(&self.context.store, None).await?;
        }
        Ok(())
    }
}
