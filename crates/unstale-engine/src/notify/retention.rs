//! Keeps events past `retention` while a receiver waits for them, and reports those that are dropped all the same.

use unstale_core::Time;
use unstale_core::config::NotifyConfig;
use unstale_core::time::DAY;

use super::{CURSOR_NOTES, Cursor, key_of};
use crate::report::plural;
use crate::{Engine, Event, Result};

/// How long past `retention` an unsent event is kept. With no bound, a dead receiver would let the store grow for ever.
pub const GRACE_DAYS: u32 = 90;

fn dropped_note(key: &str) -> String {
    format!("dropped-events/{key}")
}

/// Says that a receiver will never get this many events.
pub fn loss(receiver: &str, dropped: usize) -> String {
    format!(
        "The receiver at {receiver} has lost {}, dropped unsent past `retention`; `unstale export` gives every page as it is now",
        plural(dropped, "event")
    )
}

impl Engine {
    /// Moves the time before which history is pruned back, so that unsent events stay with the texts that they show.
    /// Counts and reports the unsent events that the time it returns still drops.
    pub(crate) async fn spare_unsent_events(&self, expired: Time) -> Result<Time> {
        let mut before = expired;
        for config in &self.config.notify {
            if let Some(cursor) = self.cursor(config).await?
                && let Some(oldest) = self.store.oldest_event_after(cursor.seq).await?
            {
                before = before.min(oldest);
            }
        }
        let before = before.max(expired - DAY * GRACE_DAYS);

        // A receiver that is no longer configured holds nothing back, but is told of its loss if it returns.
        for (key, cursor) in self.store.notes_under(CURSOR_NOTES).await? {
            let Ok(Cursor { seq, .. }) = serde_json::from_str(&cursor) else { continue };
            let dropping = self.store.count_prunable_events(seq, before).await?;
            if dropping == 0 {
                continue;
            }
            let dropped = self.dropped_events(&key).await? + dropping;
            self.store.set_note(&dropped_note(&key), Some(dropped.to_string())).await?;
            if let Some(config) = self.config.notify.iter().find(|config| key_of(config) == key) {
                self.tell(Event::Notice(&loss(&config.name(), dropped)));
            }
        }
        Ok(before)
    }

    /// How many events the receiver with this key has lost since it last caught up.
    pub(super) async fn dropped_events(&self, key: &str) -> Result<usize> {
        Ok(self.store.note(&dropped_note(key)).await?.and_then(|count| count.parse().ok()).unwrap_or(0))
    }

    /// Reports a receiver's loss for the last time, now that it has caught up.
    pub(super) async fn close_loss(&self, config: &NotifyConfig) -> Result<()> {
        let key = key_of(config);
        let dropped = self.dropped_events(&key).await?;
        if dropped > 0 {
            self.tell(Event::Notice(&loss(&config.name(), dropped)));
            self.store.set_note(&dropped_note(&key), None).await?;
        }
        Ok(())
    }
}
