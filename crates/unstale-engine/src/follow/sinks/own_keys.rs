//! Keeps in the store which payload keys unstale has written to each sink. Any other key in a row is the user's.

use unstale_net::sink::{Connection, Row};
use unstale_store::PageSelection;

use super::{Fault, Outcome, SinkLease, writer};
use crate::notes;

/// The typed fields that old rows are likeliest to hold even though no page has them any more.
const USUAL_FIELDS: [&str; 4] = ["price", "price_text", "currency", "availability"];

impl SinkLease<'_> {
    /// Gives the connection the stored keys. If none are stored, they are taken from the index's rows as they are now.
    pub(super) async fn load_own_keys(&self, connection: &mut Connection) -> Outcome<()> {
        if let Some(keys) = notes::sink_keys(self.name).read(self.store).await.map_err(Fault::Store)? {
            connection.own_keys = keys;
            return Ok(());
        }
        let mut has_unlisted_rows = self.store.holds_any(self.name).await?;
        let mut after = 0;
        loop {
            let updates = self.store.page_updates(self.name, None, PageSelection::Touched, after).await?;
            let Some(last) = updates.last() else { return self.save_own_keys(connection).await };
            after = last.position;
            let chunks = updates.into_iter().flat_map(|update| update.chunks);
            let rows: Vec<_> = chunks.map(|chunk| writer::row(chunk, "", &self.index, "")).collect();
            connection.claim_keys(&rows);
            // Rows that were written before keys were listed may hold a field that no page has any longer.
            if has_unlisted_rows && let Some(row) = rows.first() {
                let fields = USUAL_FIELDS.map(|name| (name.to_owned(), 0.into())).into_iter().collect();
                let any = Some(String::new());
                connection.claim_keys(&[Row { fields, category: any.clone(), language: any, ..row.clone() }]);
                has_unlisted_rows = false;
            }
        }
    }

    /// Stores the payload keys of these rows before the rows are written, so that after a crash no key that unstale
    /// wrote is taken for the user's.
    pub(super) async fn claim_keys(&self, connection: &mut Connection, rows: &[Row]) -> Outcome<()> {
        if connection.claim_keys(rows) { self.save_own_keys(connection).await } else { Ok(()) }
    }

    async fn save_own_keys(&self, connection: &Connection) -> Outcome<()> {
        notes::sink_keys(self.name).write(self.store, Some(&connection.own_keys)).await.map_err(Fault::Store)
    }
}
