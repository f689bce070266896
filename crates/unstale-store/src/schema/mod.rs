//! The store's format: a forward-only list of migrations. A released one is never edited.

use crate::driver::{Db, values};
use crate::{Error, Result, Store, counters};

const MIGRATIONS: [&str; 1] = [include_str!("1.sql")];
const KNOWN: i64 = MIGRATIONS.len() as i64;

impl Store {
    /// A store that is up to date is only read, so opening it never waits for a sync.
    pub(crate) async fn migrated(self) -> Result<Self> {
        if self.read(format).await? < KNOWN {
            self.write(|db| {
                MIGRATIONS.iter().skip(format(db)? as usize).try_for_each(|migration| db.0.script(migration))?;
                counters::set(db, "format", KNOWN)
            })
            .await?;
        }
        Ok(self)
    }
}

fn format(db: Db) -> Result<i64> {
    if !db.0.has_table("counters")? {
        return Ok(0);
    }
    match db.value("SELECT value FROM counters WHERE name = ?1", values!["format"])?.unwrap_or(0) {
        found if found > KNOWN => Err(Error::Newer { found, known: KNOWN }),
        found => Ok(found),
    }
}
