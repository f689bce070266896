//! Moves an index from SQLite to PostgreSQL. Nothing is fetched or embedded, and the old store is only read.

use unstale_core::config::Config;
use unstale_store::{Copied, Store};

use crate::{Engine, Error, Result, STORE, lease};

impl Engine {
    /// A sync into an empty database, beside a store that has pages, would pay for them all again and lose their history.
    pub(crate) async fn refuse_to_start_over(&self) -> Result<()> {
        let folder = self.folder.join(STORE);
        if self.config.store.url.is_none()
            || !Store::exists(&folder)
            || self.store.last_seq().await? > 0
            || Store::open(&folder).await?.last_seq().await? == 0
        {
            return Ok(());
        }
        Err(Error::Usage(format!(
            "the database in [store] is empty, and {} holds an index\nTo move it there: unstale migrate. To start afresh, delete that folder",
            folder.display()
        )))
    }

    /// Copies the SQLite store in this folder into the database that `[store]` names.
    pub async fn migrate(&self) -> Result<Copied> {
        let Config { store, sources, .. } = &*self.config;
        if store.url.is_none() {
            return Err(Error::Usage(
                "unstale.toml names no database to move to\nAdd [store] with url = \"postgres://...\"".into(),
            ));
        }
        if !Store::exists(&self.folder.join(STORE)) {
            return Err(Error::Usage(format!("there is no SQLite store in {}", self.folder.join(STORE).display())));
        }
        let old = Self { store: Store::open(&self.folder.join(STORE)).await?, ..self.clone() };
        let mut turns = Vec::new();
        for source in sources {
            let busy = || {
                Error::Failed(format!(
                    "another unstale is working on `{}` in the old store\nStop it first",
                    source.name
                ))
            };
            turns.push(old.try_lease(&lease::of_source(&source.name)).await?.ok_or_else(busy)?);
        }
        Ok(old.store.copy_to(&self.store).await?)
    }
}
