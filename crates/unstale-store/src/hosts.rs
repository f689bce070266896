//! Each host's rate limit, and whether its 304s are trusted. All processes that use the store share these.

use std::time::Duration;

use unstale_core::Time;
use unstale_core::politeness::{AdaptiveRate, Answer};

use crate::driver::{Db, Row, values};
use crate::{Result, Store};

/// How far apart a host's requests are to be.
#[derive(Clone, Debug, Default)]
pub struct Spacing {
    /// The least time between two requests.
    pub gap: Duration,
    /// If this is set, the host's adaptive rate holds too. It has the answers that the store has not been told of.
    pub answers: Option<Vec<Answer>>,
}

/// Says when a host may next be sent a request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RequestSlot {
    /// The caller may send one request at the time `at`. The host's next slot is `gap` later.
    Reserved { at: Time, gap: Duration },
    /// The host asked for no requests until this time. No slot was reserved.
    Paused(Time),
}

impl Store {
    /// Reserves the host's next request slot. A pause that began before `heed_from` is ignored.
    pub async fn take_turn(&self, host: &str, spacing: Spacing, heed_from: Time, now: Time) -> Result<RequestSlot> {
        let host = host.to_owned();
        self.apart(format!("host {host}"), move |db| {
            known(db, &host)?;
            let sql = "SELECT next_turn, paused_at, paused_until, adaptive_rate FROM hosts WHERE name = ?1";
            let read = |r: Row| Ok((r.get(0)?, r.get(1)?, r.get(2)?, rate_at(r, 3)?));
            let (next, paused_at, until, rate): (Time, Time, Time, _) =
                db.one(sql, values![host], read)?.unwrap_or_default();
            let mut gap = spacing.gap;
            if let Some(answers) = &spacing.answers {
                let rate = adapt(db, &host, rate, answers, now)?;
                gap = gap.max(Duration::from_secs_f64(1.0 / rate.per_second(now)));
            }
            if until > now && paused_at >= heed_from && !paused_at.is_ahead_of(now) {
                return Ok(RequestSlot::Paused(until));
            }
            // The wait is capped at 64 gaps. No queue of workers is that long, so a later slot comes from a clock or a
            // rate that has since been changed.
            let at = next.clamp(now, now + gap * 64);
            db.send("UPDATE hosts SET next_turn = ?2 WHERE name = ?1", values![host, at + gap])?;
            Ok(RequestSlot::Reserved { at, gap })
        })
        .await
    }

    /// Pauses the host, and tells its adaptive rate of the `answers` that led to that.
    pub async fn pause_host(&self, host: &str, until: Time, answers: Vec<Answer>, now: Time) -> Result<()> {
        let host = host.to_owned();
        self.apart(format!("host {host}"), move |db| {
            known(db, &host)?;
            adapt(db, &host, adaptive_rate(db, &host)?, &answers, now)?;
            db.send("UPDATE hosts SET paused_at = ?2, paused_until = ?3 WHERE name = ?1", values![host, now, until])
        })
        .await
    }

    /// Returns what has been learnt of the rate that the host bears.
    pub async fn adaptive_rate(&self, host: &str) -> Result<AdaptiveRate> {
        let host = host.to_owned();
        self.read(move |db| adaptive_rate(db, &host)).await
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

fn adaptive_rate(db: Db, host: &str) -> Result<AdaptiveRate> {
    let sql = "SELECT adaptive_rate FROM hosts WHERE name = ?1";
    Ok(db.one(sql, values![host], |row| rate_at(row, 0))?.unwrap_or_default())
}

/// A rate that cannot be read is learnt anew.
fn rate_at(row: Row, column: usize) -> Result<AdaptiveRate> {
    Ok(row.get::<Option<&str>>(column)?.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default())
}

/// Tells the rate of the answers, and stores and returns the result.
fn adapt(db: Db, host: &str, mut rate: AdaptiveRate, answers: &[Answer], now: Time) -> Result<AdaptiveRate> {
    if !answers.is_empty() {
        answers.iter().for_each(|answer| rate.hear(*answer, now));
        db.send("UPDATE hosts SET adaptive_rate = ?2 WHERE name = ?1", values![host, serde_json::to_string(&rate)?])?;
    }
    Ok(rate)
}

fn known(db: Db, host: &str) -> Result<()> {
    db.send("INSERT INTO hosts (name) VALUES (?1) ON CONFLICT DO NOTHING", values![host])
}
