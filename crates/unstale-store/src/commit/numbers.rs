//! Gives out what one commit numbers: the ids of new rows, each change's `seq`, and each page's `touched`.
//!
//! Readers follow `seq` and `touched` with a cursor, so no commit may show a lower number than one that came before it.
//! A concurrent commit therefore counts from zero, and its last statements add the counters' values. Those run while
//! no other commit is ending. Ids need only be distinct, so a concurrent commit takes them from a block that was
//! reserved before it began.

use unstale_core::PageId;

use crate::driver::{Db, Dialect, values};
use crate::{Error, Result, Store, counters};

/// The ids that are above `after`, and at most `last`.
#[derive(Clone, Copy, Default)]
pub struct IdBlock {
    after: i64,
    last: i64,
}

impl Store {
    /// Reserves `count` ids for a concurrent commit. SQLite has no such commits, and reserves none.
    pub(super) async fn reserve_ids(&self, count: usize) -> Result<IdBlock> {
        if count == 0 || self.backend.dialect() == Dialect::Sqlite {
            return Ok(IdBlock::default());
        }
        let sql = "INSERT INTO counters (name, value) VALUES ('id', ?1)
            ON CONFLICT (name) DO UPDATE SET value = counters.value + ?1 RETURNING value";
        let last = self.concurrently(move |db| db.count(sql, values![count])).await?;
        Ok(IdBlock { after: (last - count) as i64, last: last as i64 })
    }
}

pub struct Numbers<'a> {
    db: Db<'a>,
    ids: IdBlock,
    ids_used: i64,
    /// What this commit's `touched` numbers count from. It is 0 in a concurrent commit.
    touched_before: i64,
    touched: i64,
    logged: i64,
}

impl<'a> Numbers<'a> {
    /// A transaction that runs alone ignores `reserved`, since it can read the counters at once.
    pub fn begin(db: Db<'a>, reserved: IdBlock) -> Result<Self> {
        let mut numbers = Self { db, ids: reserved, ids_used: 0, touched_before: 0, touched: 0, logged: 0 };
        if !db.0.is_concurrent() {
            numbers.ids = IdBlock { after: counters::get(db, "id")?, last: i64::MAX };
            numbers.touched_before = counters::get(db, "touched")?;
        }
        Ok(numbers)
    }

    /// Returns an id for a new page, version, passage or chunk.
    pub fn id(&mut self) -> Result<i64> {
        self.ids_used += 1;
        let id = self.ids.after + self.ids_used;
        if id <= self.ids.last { Ok(id) } else { Err(Error::Failed("a commit has reserved too few ids".into())) }
    }

    /// Returns what [`Self::touched`] will return next, for a write that may not take place.
    pub fn next_touched(&self) -> i64 {
        self.touched_before + self.touched + 1
    }

    /// Returns the `touched` number that the caller must now write to the page's row.
    pub fn touched(&mut self, page: PageId) -> Result<i64> {
        self.touched += 1;
        if self.db.0.is_concurrent() {
            let sql = "UPDATE pages SET touched = ?2 + coalesce((SELECT value FROM counters WHERE name = 'touched'), 0)
                WHERE id = ?1";
            self.db.0.send_last(sql, values![page, self.touched])?;
        }
        Ok(self.touched_before + self.touched)
    }

    /// Returns by how much the next change's `seq` is above the counter `seq`, as that stands when the commit ends.
    pub fn seq_offset(&mut self) -> i64 {
        self.logged += 1;
        self.logged
    }

    /// Moves the counters past the numbers that were used.
    pub fn end(self) -> Result<()> {
        for (counter, used) in [("seq", self.logged), ("touched", self.touched)] {
            counters::add(self.db, counter, used)?;
        }
        if !self.db.0.is_concurrent() {
            return counters::add(self.db, "id", self.ids_used);
        }
        let last_used = self.ids.after + self.ids_used;
        if last_used == self.ids.last {
            return Ok(());
        }
        // The rest of the block is given back unless a later one was reserved, since searches take the counter for
        // the size of the store.
        let sql = "UPDATE counters SET value = ?1 WHERE name = 'id' AND value = ?2";
        self.db.0.send_last(sql, values![last_used, self.ids.last])
    }
}
