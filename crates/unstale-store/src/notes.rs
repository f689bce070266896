//! Small named values. Those named `source/NAME/…` are deleted when that source is removed.

use crate::driver::{Db, values};
use crate::{Fence, Result, Store};

impl Store {
    pub async fn note(&self, name: &str) -> Result<Option<String>> {
        let name = name.to_owned();
        self.read(move |db| db.value("SELECT value FROM notes WHERE name = ?1", values![name])).await
    }

    /// Returns the value of each named note, in order.
    pub async fn notes(&self, names: Vec<String>) -> Result<Vec<Option<String>>> {
        let sql = "SELECT value FROM notes WHERE name = ?1";
        self.read(move |db| db.one_for(sql, names.iter().map(|name| values![*name].to_vec()), |row| row.get(0))).await
    }

    /// Returns the notes whose names begin with `prefix`, each as the rest of its name and its value.
    pub async fn notes_under(&self, prefix: &str) -> Result<Vec<(String, String)>> {
        let (from, to) = (prefix.to_owned(), format!("{prefix}\u{10ffff}"));
        let sql = "SELECT substr(name, length(?1) + 1), value FROM notes WHERE name >= ?1 AND name < ?2";
        self.read(move |db| db.all(sql, values![from, to], |row| Ok((row.get(0)?, row.get(1)?)))).await
    }

    /// Sets the note only if it has no value yet. Returns the value that it then has.
    pub async fn note_once(&self, name: &str, value: String) -> Result<String> {
        let name = name.to_owned();
        self.concurrently(move |db| {
            db.run("INSERT INTO notes (name, value) VALUES (?1, ?2) ON CONFLICT DO NOTHING", values![name, value])?;
            Ok(db.value("SELECT value FROM notes WHERE name = ?1", values![name])?.unwrap_or(value))
        })
        .await
    }

    /// As [`Self::set_note`], but it fails if the lease of `fence` is lost.
    pub async fn set_note_fenced(&self, name: &str, value: Option<String>, fence: &Fence) -> Result<()> {
        let (name, fence) = (name.to_owned(), fence.clone());
        self.concurrently(move |db| fence.check(db).and_then(|()| set(db, &name, value.as_deref()))).await
    }

    /// Gives the note a new value, or with `None` deletes it, if it still has the value `from`. Returns whether it had.
    pub async fn swap_note(&self, name: &str, from: String, to: Option<String>, fence: &Fence) -> Result<bool> {
        let (name, fence) = (name.to_owned(), fence.clone());
        self.concurrently(move |db| {
            fence.check(db)?;
            let changed = match to {
                Some(to) => {
                    db.run("UPDATE notes SET value = ?3 WHERE name = ?1 AND value = ?2", values![name, from, to])
                }
                None => db.run("DELETE FROM notes WHERE name = ?1 AND value = ?2", values![name, from]),
            };
            Ok(changed? > 0)
        })
        .await
    }

    pub async fn set_note(&self, name: &str, value: Option<String>) -> Result<()> {
        let name = name.to_owned();
        self.concurrently(move |db| set(db, &name, value.as_deref())).await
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
