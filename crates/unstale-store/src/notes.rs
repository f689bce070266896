//! Small named values. Those named `source/NAME/…` go when that source does.

use crate::driver::{Db, values};
use crate::{Result, Store};

impl Store {
    pub async fn note(&self, name: &str) -> Result<Option<String>> {
        let name = name.to_owned();
        self.read(move |db| db.value("SELECT value FROM notes WHERE name = ?1", values![name])).await
    }

    pub async fn set_note(&self, name: &str, value: Option<String>) -> Result<()> {
        let name = name.to_owned();
        self.write(move |db| set(db, &name, value.as_deref())).await
    }
}

pub(crate) fn set(db: Db, name: &str, value: Option<&str>) -> Result<()> {
    let sql = "INSERT INTO notes (name, value) VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = ?2";
    match value {
        Some(value) => db.run(sql, values![name, value]),
        None => db.run("DELETE FROM notes WHERE name = ?1", values![name]),
    }
    .map(drop)
}
