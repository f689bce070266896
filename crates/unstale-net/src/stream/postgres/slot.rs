//! The replication slot, which makes the server keep its log until we have stored it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};
use tokio_postgres::Client;
use unstale_core::Hash;

use crate::postgres::connect;
use crate::stream::{Error, Origin};

/// How long to wait for a slot to become idle. The server needs a moment to notice that its last reader has died.
const RELEASE: Duration = Duration::from_secs(10);

/// How many hexadecimal digits end a slot's name.
const HASH_DIGITS: usize = 12;

const STATE: &str = "
SELECT active, wal_status IS DISTINCT FROM 'lost' AND restart_lsn IS NOT NULL AND database = current_database(),
  (confirmed_flush_lsn - '0/0')::int8,
  (CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END - restart_lsn)::int8
FROM pg_replication_slots WHERE slot_name = $1";

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Position {
    pub server: String,
    /// The name of the replication slot, and also of the publication that is made for it.
    pub slot: String,
    /// The log position to resume from. It is `None` until the copy of the table is complete.
    pub lsn: Option<u64>,
    /// The server's identity and the table's fingerprint, when the copy was made.
    pub copied_from: String,
}

impl Position {
    /// The position of a new source, which is stored before its slot is made. The slot's name is derived from the
    /// index's location, the source and the server, so an index whose store was deleted takes over its old slot.
    pub fn first(origin: Origin, server: String) -> Position {
        let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' };
        let name: String = origin.name.chars().map(plain).take(32).collect();
        let hash = Hash::of_parts([origin.owner, origin.name, &server]).to_string();
        Position {
            server,
            slot: format!("unstale_{name}_{}", &hash[..HASH_DIGITS]),
            lsn: None,
            copied_from: String::new(),
        }
    }

    pub fn read(text: &str) -> Option<Position> {
        let is_name = |it: &Position| it.slot.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        serde_json::from_str(text).ok().filter(is_name)
    }

    pub fn text(&self) -> Option<String> {
        serde_json::to_string(self).ok()
    }

    fn drop_statement(&self) -> String {
        format!("SELECT pg_drop_replication_slot('{}');", self.slot)
    }

    pub fn way_out(&self) -> String {
        let Position { server, slot, .. } = self;
        let statements = format!("{} DROP PUBLICATION IF EXISTS {slot};", self.drop_statement());
        format!("its slot makes {server} keep its log until this is run there: {statements}")
    }
}

pub struct Slot {
    active: bool,
    pub usable: bool,
    pub confirmed: u64,
    held_back: u64,
}

impl Slot {
    pub async fn find(client: &Client, name: &str) -> Result<Option<Slot>, Error> {
        let Some(row) = client.query_opt(STATE, &[&name]).await? else { return Ok(None) };
        let number = |index: usize| row.try_get::<_, Option<i64>>(index).map(|it| it.unwrap_or(0).max(0) as u64);
        let usable = row.try_get::<_, Option<bool>>(1)? == Some(true);
        Ok(Some(Slot { active: row.try_get(0)?, usable, confirmed: number(2)?, held_back: number(3)? }))
    }

    /// Waits until no process reads the slot, and returns it. Fails if it is still in use after `RELEASE`.
    pub async fn idle(client: &Client, name: &str) -> Result<Option<Slot>, Error> {
        let deadline = Instant::now() + RELEASE;
        loop {
            match Slot::find(client, name).await? {
                Some(slot) if slot.active && Instant::now() < deadline => sleep(Duration::from_millis(100)).await,
                Some(slot) if slot.active => {
                    return Err(Error::Setup(format!("the slot {name} is in use; is `unstale serve` running?")));
                }
                found => return Ok(found),
            }
        }
    }

    pub async fn remove(client: &Client, position: &Position) -> Result<(), Error> {
        if Slot::idle(client, &position.slot).await?.is_some() {
            client.batch_execute(&position.drop_statement()).await?;
        }
        Ok(())
    }
}

/// Whether `name` has the form that `Position::first` gives a slot.
pub fn is_slot_name(name: &str) -> bool {
    let hash = name.strip_prefix("unstale_").and_then(|rest| rest.rsplit_once('_')).map(|(_, hash)| hash);
    hash.is_some_and(|hash| hash.len() == HASH_DIGITS && hash.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// Whether `position` comes after a whole copy of the table.
pub fn is_whole(position: &str) -> bool {
    Position::read(position).is_some_and(|position| position.lsn.is_some())
}

/// The bytes of log that the server keeps for the slot in `position`, if it has one.
pub async fn held_back(url: &str, position: &str) -> Result<Option<u64>, Error> {
    let Some(position) = Position::read(position) else { return Ok(None) };
    Ok(Slot::find(&connect(url).await?, &position.slot).await?.map(|slot| slot.held_back))
}
