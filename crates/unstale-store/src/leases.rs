//! Named work that one process does at a time.
//!
//! An owner holds a lock that dies with its process, so a dead owner's lease is free at once. A frozen owner's lease
//! expires instead, and its commits are refused when it wakes. Since it still holds its lock, the new owner takes a
//! different one, which is named by another `slot` number.

use serde::{Deserialize, Serialize};
use unstale_core::Time;

use crate::driver::{Backend, Db, Lock, LockMode, values};
use crate::{Error, Result, Store, blocking, retry_while_unreachable};

/// A held lease. Dropping it lets another process take the work.
pub struct Lease {
    pub fence: Fence,
    _lock: Lock,
}

/// Proof of a lease, for a commit to carry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fence {
    name: String,
    epoch: i64,
    /// The lease of the wider work that this one's work is a part of.
    outer: Option<Box<Fence>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Grant {
    epoch: i64,
    slot: i64,
    expires: Time,
}

impl Fence {
    /// Returns a fence that also fails once the lease of `outer` has a new owner.
    pub fn within(self, outer: Fence) -> Self {
        Self { outer: Some(Box::new(outer)), ..self }
    }

    /// Fails if the lease has a new owner. Otherwise it gets none until this transaction has ended.
    pub(crate) fn check(&self, db: Db) -> Result<()> {
        self.outer.iter().try_for_each(|outer| outer.check(db))?;
        lock_owner(db, &self.name, LockMode::Shared)?;
        if grant(db, &self.name)?.epoch == self.epoch { Ok(()) } else { Err(Error::LostLease(self.name.clone())) }
    }
}

fn lock_owner(db: Db, lease: &str, mode: LockMode) -> Result<()> {
    db.0.lock(&format!("owner of {lease}"), mode)
}

impl Store {
    /// Takes the lease until `until`. Returns `None` while another owner is alive and has renewed it in time.
    pub async fn lease(&self, name: &str, until: Time, now: Time) -> Result<Option<Lease>> {
        let [read, locked, name] = [name; 3].map(str::to_owned);
        let (last, backend) = (self.read(move |db| grant(db, &read)).await?, self.backend.clone());
        let Some((slot, lock)) =
            blocking(move || retry_while_unreachable(|| free_slot(&*backend, &locked, last, now))).await?
        else {
            return Ok(None);
        };
        let fence = self.concurrently(move |db| {
            lock_owner(db, &name, LockMode::Exclusive)?;
            let sql = "INSERT INTO leases (name, epoch, slot, expires) VALUES (?1, ?2, ?3, ?4)
                ON CONFLICT (name) DO UPDATE SET epoch = ?2, slot = ?3, expires = ?4
                WHERE leases.epoch = ?2 - 1 AND (leases.slot = ?3 OR leases.expires <= ?5)";
            let epoch = last.epoch + 1;
            Ok((db.run(sql, values![name, epoch, slot, until, now])? > 0).then_some(Fence { name, epoch, outer: None }))
        });
        Ok(fence.await?.map(|fence| Lease { fence, _lock: lock }))
    }

    pub async fn renew(&self, fence: &Fence, until: Time) -> Result<()> {
        let Fence { name, epoch, .. } = fence.clone();
        // This does not wait for ordinary writers, so that a queue of commits cannot make a lease expire.
        self.apart(format!("lease {name}"), move |db| {
            let sql = "UPDATE leases SET expires = ?3 WHERE name = ?1 AND epoch = ?2";
            if db.run(sql, values![name, epoch, until])? > 0 { Ok(()) } else { Err(Error::LostLease(name)) }
        })
        .await
    }
}

fn grant(db: Db, name: &str) -> Result<Grant> {
    let sql = "SELECT epoch, slot, expires FROM leases WHERE name = ?1";
    let last = db.one(sql, values![name], |r| Ok(Grant { epoch: r.get(0)?, slot: r.get(1)?, expires: r.get(2)? }))?;
    Ok(last.unwrap_or_default())
}

/// Locks the last owner's slot if that owner is gone, or else any free slot if the lease has expired.
fn free_slot(backend: &dyn Backend, name: &str, last: Grant, now: Time) -> Result<Option<(i64, Lock)>> {
    for slot in [last.slot].into_iter().chain((0..).take_while(|_| last.expires <= now)) {
        if let Some(lock) = backend.try_lock(&format!("{slot} {name}"))? {
            return Ok(Some((slot, lock)));
        }
    }
    Ok(None)
}
