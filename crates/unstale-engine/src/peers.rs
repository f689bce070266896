//! Workers that share a PostgreSQL store each note the configuration that they run with, so that one that differs is named.

use std::time::Duration;

use tokio::task::JoinHandle;
use unstale_core::Time;

use crate::{Engine, Result, now};

const PREFIX: &str = "configuration/";
const BEAT: Duration = Duration::from_secs(5);

/// Renews this worker's note until it is dropped.
pub struct Presence {
    engine: Engine,
    note: String,
    beat: Option<JoinHandle<()>>,
}

impl Drop for Presence {
    fn drop(&mut self) {
        self.beat.iter().for_each(JoinHandle::abort);
    }
}

impl Presence {
    /// Takes the note away, and says if a worker that is running now disagrees.
    pub async fn end(self) -> Result<Option<String>> {
        if let Some(beat) = &self.beat {
            beat.abort();
            self.engine.store.set_note(&self.note, None).await?;
        }
        self.engine.disagreement().await
    }
}

impl Engine {
    pub(crate) async fn show_presence(&self) -> Result<Presence> {
        let note = format!("{PREFIX}{:016x}/{:x}", self.config.fingerprint, fastrand::u64(..));
        let mut presence = Presence { engine: self.clone(), note: note.clone(), beat: None };
        if self.config.store.url.is_none() {
            return Ok(presence);
        }
        let store = self.store.clone();
        for (killed, _) in store.notes_under(PREFIX).await?.iter().filter(|(_, seen)| !is_running(seen)) {
            store.set_note(&format!("{PREFIX}{killed}"), None).await?;
        }
        store.set_note(&note, Some(now().to_string())).await?;
        presence.beat = Some(tokio::spawn(async move {
            loop {
                tokio::time::sleep(BEAT).await;
                let _ = store.set_note(&note, Some(now().to_string())).await;
            }
        }));
        Ok(presence)
    }

    pub(crate) async fn disagreement(&self) -> Result<Option<String>> {
        if self.config.store.url.is_none() {
            return Ok(None);
        }
        let own = format!("{:016x}", self.config.fingerprint);

        let other = self
            .store
            .notes_under(PREFIX)
            .await?
            .into_iter()
            .find(|(theirs, seen)| !theirs.starts_with(&own) && is_running(seen));
        Ok(other.map(|(theirs, _)| {
            format!(
                "another worker on this store has a different configuration ({theirs:.8}, where this one has {own:.8})\n\
                 They may undo each other's work; give every worker the same unstale.toml"
            )
        }))
    }
}

fn is_running(seen: &str) -> bool {
    seen.parse::<Time>().is_ok_and(|seen| now().since(seen) < BEAT * 3)
}
