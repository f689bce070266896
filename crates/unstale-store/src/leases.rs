//! Named work that one process does at a time.
//!
//! An owner holds a lock that dies with it, so a dead owner's lease is free at once. Expiry is for a frozen one, whose
//! commits are refused when it wakes.

use std::any::Any;

use unstale_core::Time;

use crate::driver::{Db, values};
use crate::{Error, Result, Store, blocking};

/// Dropping it frees the work.
pub struct Lease {
    pub fence: Fence,
    _lock: Option<Box<dyn Any + Send + Sync>>,
}

/// Proof of a lease, for a commit to carry.
#[derive(Clone, Debug)]
pub struct Fence {
    name: String,
    epoch: i64,
}

impl Fence {
    pub(crate) fn check(&self, db: Db) -> Result<()> {
        match db.value::<i64>("SELECT epoch FROM leases WHERE name = ?1", values![self.name])? {
            Some(epoch) if epoch == self.epoch => Ok(()),
            _ => Err(Error::LostLease(self.name.clone())),
        }
    }
}

impl Store {
    /// `None` while another owner is alive and has renewed in time.
    pub async fn lease(&self, name: &str, until: Time, now: Time) -> Result<Option<Lease>> {
        let (backend, name) = (self.backend.clone(), name.to_owned());
        let (lock, name) = blocking(move || Ok((backend.try_lock(&name)?, name))).await?;
        self.write(move |db| {
            let sql = "SELECT epoch, expires FROM leases WHERE name = ?1";
            let last: Option<(i64, Time)> = db.one(sql, values![name], |row| Ok((row.get(0)?, row.get(1)?)))?;
            if lock.is_none() && last.is_none_or(|(_, expires)| expires > now) {
                return Ok(None);
            }
            let epoch = last.map_or(1, |(epoch, _)| epoch + 1);
            let sql = "INSERT INTO leases (name, epoch, expires) VALUES (?1, ?2, ?3)
                ON CONFLICT (name) DO UPDATE SET epoch = ?2, expires = ?3";
            db.run(sql, values![name, epoch, until])?;
            Ok(Some(Lease { fence: Fence { name, epoch }, _lock: lock }))
        })
        .await
    }

    pub async fn renew(&self, fence: &Fence, until: Time) -> Result<()> {
        let fence = fence.clone();
        self.write(move |db| {
            fence.check(db)?;
            db.run("UPDATE leases SET expires = ?2 WHERE name = ?1", values![fence.name, until]).map(drop)
        })
        .await
    }
}
