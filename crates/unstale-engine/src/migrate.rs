//! Moves an index from SQLite to PostgreSQL. Nothing is fetched or embedded, and the old store is only read.

use unstale_store::{Copied, Store};

use crate::settings::STORE;
use crate::{Advice, Context, Error, Result, lease};

/// Fails if the configured database is empty while the folder's SQLite store has pages. A sync would then pay for them
/// all again, and lose their history.
pub async fn refuse_to_start_over(context: &Context) -> Result<()> {
    let folder = context.folder.join(STORE);
    if context.config.store.url.is_none()
        || !Store::exists(&folder)
        || context.store.last_seq().await? > 0
        || Store::open(&folder).await?.last_seq().await? == 0
    {
        return Ok(());
    }
    let message = format!(
        "the database in [store] is empty, and {} holds an index\nTo start afresh, delete that folder",
        folder.display()
    );
    Err(Error::usage(message).with_advice(Advice::Migrate))
}

impl Context {
    /// Copies the SQLite store in the index's folder into the database that `[store]` names.
    pub async fn migrate(&self) -> Result<Copied> {
        let folder = self.folder.join(STORE);
        if self.config.store.url.is_none() {
            return Err(Error::usage(
                "unstale.toml names no database to move to\nAdd [store] with url = \"postgres://...\"".into(),
            ));
        }
        if !Store::exists(&folder) {
            return Err(Error::usage(format!("there is no SQLite store in {}", folder.display())));
        }
        let old = Self { store: Store::open(&folder).await?, ..self.clone() };
        let mut leases = Vec::new();
        for source in &self.config.sources {
            let name = &source.name;
            let busy =
                || Error::failed(format!("another unstale is working on `{name}` in the old store\nStop it first"));
            leases.push(old.try_lease(&lease::of_source(name)).await?.ok_or_else(busy)?);
        }
        Ok(old.store.copy_to(&self.store).await?)
    }
}
