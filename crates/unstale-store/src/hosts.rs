//! Each host's rate limit, and whether its 304s are trusted. All processes that use the store share these.

use std::time::Duration;

use unstale_core::Time;

use crate::driver::{Db, values};
use crate::{Result, Store};

/// Says when a host may next be sent a request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RequestSlot {
    /// The caller may send one request at this time.
    At(Time),
    /// The host asked for no requests until this time. No slot was reserved.
    Paused(Time),
}

impl Store {
    /// Reserves the host's next request slot, and puts the following one `gap` later. A pause that began before
    /// `heed_from` is ignored.
    pub async fn take_turn(&self, host: &str, gap: Duration, heed_from: Time, now: Time) -> Result<RequestSlot> {
        let host = host.to_owned();
        self.apart(format!("host {host}"), move |db| {
            known(db, &host)?;
            let sql = "SELECT next_turn, paused_at, paused_until FROM hosts WHERE name = ?1";
            let (next, paused_at, until): (Time, Time, Time) =
                db.one(sql, values![host], |r| Ok((r.get(0)?, r.get(1)?, r.get(2)?)))?.unwrap_or_default();
            if until > now && paused_at >= heed_from && !paused_at.is_ahead_of(now) {
                return Ok(RequestSlot::Paused(until));
            }
            // The wait is capped at 64 gaps. No queue of workers is that long, so a later slot comes from a clock or a
            // rate that has since been changed.
            let turn = next.clamp(now, now + gap * 64);
            db.send("UPDATE hosts SET next_turn = ?2 WHERE name = ?1", values![host, turn + gap])?;
            Ok(RequestSlot::At(turn))
        })
        .await
    }

    pub async fn pause_host(&self, host: &str, until: Time, now: Time) -> Result<()> {
        let host = host.to_owned();
        self.apart(format!("host {host}"), move |db| {
            known(db, &host)?;
            db.send("UPDATE hosts SET paused_at = ?2, paused_until = ?3 WHERE name = ?1", values![host, now, until])
        })
        .await
    }

    /// Whether the host was caught answering 304 for a page that had changed.
    pub async fn is_distrusted(&self, host: &str) -> Result<bool> {
        let host = host.to_owned();
        self.read(move |db| Ok(db.value("SELECT distrusted FROM hosts WHERE name = ?1", values![host])? == Some(true)))
            .await
    }

    pub async fn distrust(&self, host: &str) -> Result<()> {
        let host = host.to_owned();
        self.apart(format!("host {host}"), move |db| {
            known(db, &host)?;
            db.send("UPDATE hosts SET distrusted = 1 WHERE name = ?1", values![host])
        })
        .await
    }
}

fn known(db: Db, host: &str) -> Result<()> {
    db.send("INSERT INTO hosts (name) VALUES (?1) ON CONFLICT DO NOTHING", values![host])
}
