//! What the server says of the publications of a table, and which of them are ours to alter and drop.
//!
//! A follower is one source of one index. Each makes a publication with the name of its slot. `unstale_OID` is shared
//! by all followers of a table: version 0.1.0 made those, and an administrator makes one for a role that may not
//! publish.

use postgres_protocol::escape::escape_identifier;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_postgres::Client;

use super::catalog::Shape;
use super::slot::is_slot_name;
use crate::stream::Error;
use crate::stream::reader::Malformed;

/// Columns that later versions of PostgreSQL added are read through `to_jsonb`, which gives null where they are absent.
const DESCRIBE: &str = "
WITH family(oid) AS (
  SELECT $1::oid UNION SELECT relid::oid FROM pg_partition_tree($1::oid)
  UNION SELECT relid::oid FROM pg_partition_ancestors($1::oid))
SELECT jsonb_build_object(
  'oid', p.oid::int8, 'name', p.pubname,
  'is_complete', p.pubinsert AND p.pubupdate AND p.pubdelete AND p.pubtruncate,
  'omits_generated', coalesce(to_jsonb(p)->>'pubgencols' <> 's', false),
  'members', ARRAY(SELECT prrelid::int8 FROM pg_publication_rel WHERE prpubid = p.oid),
  'revision', md5(concat(p.xmin, ARRAY(
    SELECT oid FROM pg_publication_rel WHERE prpubid = p.oid AND prrelid IN (TABLE family) ORDER BY oid))),
  'entries', ARRAY(
    SELECT jsonb_build_object('table', c.oid::int8, 'filter', to_jsonb(t)->'rowfilter',
      'columns', (SELECT to_jsonb(t)->'attnames' FROM pg_publication_rel r
                  WHERE r.prpubid = p.oid AND r.prrelid = c.oid AND to_jsonb(r)->>'prattrs' IS NOT NULL))
    FROM pg_publication_tables t JOIN pg_namespace n ON n.nspname = t.schemaname
    JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = t.tablename
    WHERE t.pubname = p.pubname AND c.oid IN (TABLE family)))
FROM pg_publication p WHERE $2::text IS NULL OR p.pubname = $2::text ORDER BY p.oid";

#[derive(Clone, Debug, Deserialize)]
pub struct Publication {
    oid: u32,
    pub name: String,
    /// It publishes inserts, updates, deletes and truncates.
    pub is_complete: bool,
    /// The server could publish stored generated columns, and here does not.
    pub omits_generated: bool,
    /// Every table that it lists by name.
    members: Vec<u32>,
    /// A hash that changes when the publication is altered, or when the table leaves it and joins again.
    revision: String,
    /// What it publishes of the table, of its partitions, and of the tables that it is a partition of.
    entries: Vec<Entry>,
}

#[derive(Clone, Debug, Deserialize)]
struct Entry {
    table: u32,
    filter: Option<String>,
    columns: Option<Vec<String>>,
}

/// The name of the publication that all followers of a table may share.
pub fn shared_name(shape: &Shape) -> String {
    format!("unstale_{}", shape.oid)
}

impl Publication {
    /// Every publication of the database, oldest first, as it bears on this table.
    pub async fn all(client: &Client, shape: &Shape) -> Result<Vec<Publication>, Error> {
        Self::read(client, shape, None).await
    }

    pub async fn named(client: &Client, shape: &Shape, name: &str) -> Result<Option<Publication>, Error> {
        Ok(Self::read(client, shape, Some(name)).await?.pop())
    }

    async fn read(client: &Client, shape: &Shape, name: Option<&str>) -> Result<Vec<Publication>, Error> {
        let rows = client.query(DESCRIBE, &[&shape.oid, &name]).await?;
        rows.iter().map(|row| Ok(serde_json::from_value(row.try_get(0)?).map_err(|_| Malformed)?)).collect()
    }

    /// Whether unstale made it for this table. One that a user has since restricted or widened is the user's.
    pub fn is_ours(&self, shape: &Shape) -> bool {
        let is_shared = self.name == shared_name(shape) && self.members == [shape.oid];
        let is_a_followers = is_slot_name(&self.name) && self.members.iter().any(|table| shape.includes(*table));
        (is_shared || is_a_followers) && !self.is_restricted()
    }

    /// Whether it hides any row or column of the table.
    pub fn is_restricted(&self) -> bool {
        self.entries.iter().any(|entry| entry.filter.is_some() || entry.columns.is_some())
    }

    pub fn publishes_any(&self) -> bool {
        !self.entries.is_empty()
    }

    /// Whether it sends the changes of the whole table: as the table's own, or as those of each whole partition.
    pub fn covers(&self, shape: &Shape) -> bool {
        let has_all_leaves = || shape.leaves.iter().all(|leaf| self.entry(leaf.oid).is_some());
        self.entry(shape.oid).is_some() || (!self.is_restricted() && has_all_leaves())
    }

    /// The row filter, in SQL.
    pub fn filter(&self, table: u32) -> Option<&str> {
        self.entry(table)?.filter.as_deref()
    }

    /// The column list.
    pub fn columns(&self, table: u32) -> Option<&[String]> {
        self.entry(table)?.columns.as_deref()
    }

    /// Describes the publication for the table's fingerprint.
    pub fn description(&self, table: u32) -> Value {
        let mut description = json!({
            "oid": self.oid, "name": self.name, "complete": self.is_complete,
            "filter": self.filter(table), "columns": self.columns(table),
        });
        // Positions that version 0.1.0 stored for its publications have no revision, and must still match.
        if !(self.name.starts_with("unstale") && self.entry(table).is_some()) {
            description["revision"] = self.revision.as_str().into();
        }
        description
    }

    pub fn alter_statement(&self, setting: &str) -> String {
        format!("ALTER PUBLICATION {} SET ({setting});", escape_identifier(&self.name))
    }

    pub fn drop_statement(&self) -> String {
        format!("DROP PUBLICATION IF EXISTS {};", escape_identifier(&self.name))
    }

    fn entry(&self, table: u32) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.table == table)
    }
}
