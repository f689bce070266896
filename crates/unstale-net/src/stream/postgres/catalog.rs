//! What the server says of a table and its partitions. It only reads.

use postgres_protocol::escape::{escape_identifier as quoted, escape_literal};
use serde::Deserialize;
use serde_json::Value;
use tokio_postgres::Client;
use unstale_core::Hash;

use super::publication::Publication;
use super::values::{OPAQUE, to_json};
use super::wire::Cells;
use crate::stream::reader::Malformed;
use crate::stream::{Error, Row, join_key};

/// Describes a table as JSON. `files` changes when a table or partition is rewritten, emptied, attached or dropped,
/// none of which replicates its rows. Stored positions hold a hash of this JSON, so changing its form makes every table
/// be copied again.
const DESCRIBE: &str = "
SELECT jsonb_build_object(
  'oid', c.oid::int8, 'name', format('%I.%I', n.nspname, c.relname), 'kind', c.relkind,
  'logged', c.relpersistence = 'p', 'identity', c.relreplident,
  'files', (SELECT md5(concat(c.relfilenode, string_agg(pg_relation_filenode(relid)::text, ',' ORDER BY relid::oid)))
            FROM pg_partition_tree(c.oid)),
  'key', (
    SELECT (SELECT jsonb_agg(attname ORDER BY place) FROM unnest(i.indkey) WITH ORDINALITY k(attnum, place)
            JOIN pg_attribute USING (attnum) WHERE attrelid = c.oid AND place <= i.indnkeyatts)
    FROM pg_index i WHERE i.indrelid = c.oid AND i.indimmediate
      AND CASE c.relreplident WHEN 'i' THEN i.indisreplident ELSE i.indisprimary END),
  'columns', (
    SELECT coalesce(jsonb_agg(jsonb_build_object('number', a.attnum, 'name', a.attname, 'modifier', a.atttypmod,
      'kind', coalesce(e.typname, b.typname), 'is_array', e.oid IS NOT NULL,
      'readable', has_column_privilege(c.oid, a.attnum, 'SELECT')) ORDER BY a.attnum), '[]')
    FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
    JOIN pg_type b ON b.oid = CASE t.typtype WHEN 'd' THEN t.typbasetype ELSE t.oid END
    LEFT JOIN pg_type e ON e.oid = b.typelem AND b.typcategory = 'A'
    WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped))
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = to_regclass($1)";

/// The tables that hold the rows: the table itself, or else its partitions. Each has a replica identity of its own.
const LEAVES: &str = "
SELECT coalesce(jsonb_agg(jsonb_build_object(
  'oid', c.oid::int8, 'name', format('%I.%I', n.nspname, c.relname), 'logged', c.relpersistence = 'p',
  'has_primary_key', EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND indimmediate),
  'identity', (
    SELECT coalesce(jsonb_agg(jsonb_build_object(
      'name', a.attname, 'is_stored_generated', a.attgenerated = 's', 'is_virtual', a.attgenerated = 'v')), '[]')
    FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
      AND (c.relreplident = 'f' OR EXISTS (
        SELECT FROM pg_index i, unnest(i.indkey) WITH ORDINALITY k(attnum, place)
        WHERE i.indrelid = c.oid AND i.indisvalid AND i.indimmediate AND k.attnum = a.attnum AND place <= i.indnkeyatts
          AND CASE c.relreplident WHEN 'i' THEN i.indisreplident WHEN 'd' THEN i.indisprimary END)))) ORDER BY c.oid), '[]')
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind <> 'p' AND c.oid IN (SELECT $1::oid UNION SELECT relid::oid FROM pg_partition_tree($1::oid))";

/// Hashes the labels of every enum that a column holds, even inside an array, a domain, a range or a composite.
/// Renaming a label changes the text of rows without replicating them. The hash is null for a table with no enum.
const LABELS: &str = "
WITH RECURSIVE used(type) AS (
  SELECT atttypid FROM pg_attribute WHERE attrelid = $1::oid AND attnum > 0
  UNION
  SELECT part.type FROM used JOIN pg_type t ON t.oid = used.type, LATERAL (
    VALUES (t.typelem), (t.typbasetype)
    UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0
    UNION ALL SELECT rngsubtype FROM pg_range r
      WHERE t.typtype IN ('r', 'm') AND t.oid IN (rngtypid, (to_jsonb(r)->>'rngmultitypid')::oid)) part(type))
SELECT md5(string_agg(concat_ws(' ', e.oid, e.xmin, e.enumlabel), ',' ORDER BY e.oid))
FROM pg_enum e WHERE e.enumtypid IN (SELECT type FROM used)";

#[derive(Debug, Deserialize)]
pub struct Shape {
    pub oid: u32,
    /// The table's name with its schema, quoted for SQL.
    pub name: String,
    /// The columns to read: those of the key, and the published ones whose type is not in `OPAQUE`.
    pub columns: Vec<Column>,
    key: Option<Vec<String>>,
    /// As `pg_class.relkind`.
    pub kind: char,
    /// As `pg_class.relreplident`.
    pub identity: char,
    #[serde(skip)]
    pub leaves: Vec<Leaf>,
    /// The publication through which the table is followed.
    #[serde(skip)]
    pub publication: Option<Publication>,
    #[serde(skip)]
    description: Value,
    #[serde(skip)]
    labels: Option<String>,
}

/// A table that holds rows.
#[derive(Debug, Deserialize)]
pub struct Leaf {
    pub oid: u32,
    /// The table's name with its schema, quoted for SQL.
    pub name: String,
    pub logged: bool,
    pub has_primary_key: bool,
    /// The columns by which the log names a row that is updated or deleted.
    pub identity: Vec<IdentityColumn>,
}

#[derive(Debug, Deserialize)]
pub struct IdentityColumn {
    pub name: String,
    pub is_stored_generated: bool,
    pub is_virtual: bool,
}

#[derive(Debug, Deserialize)]
pub struct Column {
    pub name: String,
    kind: String,
    is_array: bool,
    pub readable: bool,
}

impl Shape {
    /// Describes `table`, with no publication yet. The name is resolved as SQL would, and failing that with its
    /// capitals kept.
    pub async fn read(client: &Client, table: &str) -> Result<Shape, Error> {
        let exact = table.splitn(2, '.').map(quoted).collect::<Vec<_>>().join(".");
        let found = match client.query_opt(DESCRIBE, &[&table]).await {
            Ok(Some(row)) => Some(row),
            _ => client.query_opt(DESCRIBE, &[&exact]).await?,
        };
        let missing = || Error::Setup(format!("there is no table {table}; write `table` as schema.name"));
        let description: Value = found.ok_or_else(missing)?.try_get(0)?;
        let mut shape = Shape::deserialize(&description).map_err(|_| missing())?;
        shape.description = description;
        shape.leaves = serde_json::from_value(client.query_one(LEAVES, &[&shape.oid]).await?.try_get(0)?)
            .map_err(|_| Malformed)?;
        shape.labels = client.query_one(LABELS, &[&shape.oid]).await?.try_get(0)?;
        Ok(shape)
    }

    /// Narrows the shape to what `publication` publishes. A publication that lacks some of the partitions is ignored.
    pub fn through(mut self, publication: Option<Publication>) -> Shape {
        self.publication = publication.filter(|publication| publication.covers(&self));
        let key = self.key().to_vec();
        let listed = self.publication.as_ref().and_then(|publication| publication.columns(self.oid));
        self.columns.retain(|column| {
            let is_published = listed.is_none_or(|names| names.contains(&column.name));
            key.contains(&column.name) || (is_published && !OPAQUE.contains(&column.kind.as_str()))
        });
        self
    }

    /// A hash of the table's definition and publication. While it stays the same, the stream reports every change to
    /// the rows.
    pub fn fingerprint(&self) -> String {
        let mut description = self.description.clone();
        description["publication"] = self.publication.as_ref().map_or(Value::Null, |it| it.description(self.oid));
        if let Some(labels) = &self.labels {
            description["labels"] = labels.as_str().into();
        }
        Hash::of_parts([description.to_string().as_str()]).to_string()
    }

    /// Whether `table` is the OID of this table or of one of its partitions.
    pub fn includes(&self, table: u32) -> bool {
        table == self.oid || self.leaves.binary_search_by_key(&table, |leaf| leaf.oid).is_ok()
    }

    /// The names of the key's columns. It is empty if the table has no key.
    pub fn key(&self) -> &[String] {
        self.key.as_deref().unwrap_or_default()
    }

    pub fn publication_name(&self) -> &str {
        self.publication.as_ref().map_or("", |publication| &publication.name)
    }

    /// The query for all published rows, or for those with these keys.
    pub fn select(&self, keys: Option<&[Vec<String>]>) -> String {
        fn list<'a>(items: impl IntoIterator<Item = &'a String>, quote: fn(&str) -> String) -> String {
            items.into_iter().map(|item| quote(item)).collect::<Vec<_>>().join(", ")
        }
        let columns = list(self.columns.iter().map(|column| &column.name), quoted);
        let filter = self.publication.as_ref().and_then(|it| it.filter(self.oid)).unwrap_or("true");
        let among = keys.map(|keys| {
            let keys: Vec<_> = keys.iter().map(|key| format!("({})", list(key, escape_literal))).collect();
            format!(" AND ({}) IN ({})", list(self.key(), quoted), keys.join(", "))
        });
        format!("SELECT {columns} FROM {}{} WHERE ({filter}){}", self.only(), self.name, among.unwrap_or_default())
    }

    /// The key and the values of a row of `select`.
    pub fn row(&self, cells: &Cells) -> (String, Row) {
        let named = || self.columns.iter().zip(cells);
        let part = |name: &String| named().find(|(it, _)| it.name == *name).and_then(|(_, cell)| cell.as_deref());
        let key = join_key(&self.key().iter().map(|name| part(name).unwrap_or_default()).collect::<Vec<_>>());
        (key, named().map(|(column, cell)| (column.name.clone(), column.value(cell.as_deref()))).collect())
    }

    /// Returns `ONLY `, which leaves out tables that inherit from this one. For a partitioned table it returns nothing,
    /// so that its partitions are included.
    pub fn only(&self) -> &'static str {
        if self.kind == 'p' { "" } else { "ONLY " }
    }
}

impl Column {
    pub fn value(&self, text: Option<&str>) -> Value {
        text.map_or(Value::Null, |text| to_json(text, &self.kind, self.is_array))
    }
}
