//! What the server says of a table, and what has to be set up before it can be followed.

use postgres_protocol::escape::{escape_identifier as quoted, escape_literal};
use serde::Deserialize;
use serde_json::Value;
use tokio_postgres::Client;
use unstale_core::Hash;

use super::values::{OPAQUE, to_json};
use super::wire::Cells;
use crate::stream::{Error, Row, join_key};

/// The first with `publish_via_partition_root`.
const OLDEST_SERVER: i32 = 130_000;

/// `files` changes when a table or partition is rewritten, emptied, attached or dropped, none of which sends its rows.
/// Publications have had column lists and row filters only since version 15, so those are read through `to_jsonb`.
const DESCRIBE: &str = "
SELECT jsonb_build_object(
  'oid', c.oid::int8, 'name', format('%I.%I', n.nspname, c.relname), 'kind', c.relkind,
  'logged', c.relpersistence = 'p', 'identity', c.relreplident,
  'files', (SELECT md5(concat(c.relfilenode, string_agg(pg_relation_filenode(relid)::text, ',' ORDER BY relid::oid)))
            FROM pg_partition_tree(c.oid)),
  'publication', (
    SELECT jsonb_build_object('oid', p.oid::int8, 'name', p.pubname, 'filter', to_jsonb(t)->'rowfilter',
      'columns', (SELECT to_jsonb(t)->'attnames' FROM pg_publication_rel r
                  WHERE r.prpubid = p.oid AND r.prrelid = c.oid AND to_jsonb(r)->>'prattrs' IS NOT NULL),
      'complete', p.pubinsert AND p.pubupdate AND p.pubdelete AND p.pubtruncate)
    FROM pg_publication p JOIN pg_publication_tables t USING (pubname)
    WHERE p.pubname LIKE 'unstale%' AND t.schemaname = n.nspname AND t.tablename = c.relname ORDER BY p.oid LIMIT 1),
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

const SERVER: &str = "
SELECT current_setting('server_version_num')::int, current_setting('wal_level') = 'logical', quote_ident(rolname),
  rolsuper OR rolreplication OR EXISTS (
    SELECT FROM pg_roles r WHERE r.rolname = 'rds_replication' AND pg_has_role(session_user, r.oid, 'MEMBER'))
FROM pg_roles WHERE rolname = session_user";

#[derive(Debug, Deserialize)]
pub struct Shape {
    pub oid: u32,
    /// With its schema, and quoted for SQL.
    pub name: String,
    /// Those that are published and hold something to read, and the key's.
    pub columns: Vec<Column>,
    key: Option<Vec<String>>,
    kind: char,
    logged: bool,
    identity: char,
    publication: Option<Publication>,
    /// While this stays the same, the stream tells of every change to the rows.
    #[serde(skip)]
    pub fingerprint: String,
}

#[derive(Debug, Deserialize)]
pub struct Column {
    pub name: String,
    kind: String,
    is_array: bool,
    readable: bool,
}

#[derive(Debug, Deserialize)]
struct Publication {
    name: String,
    filter: Option<String>,
    columns: Option<Vec<String>>,
    complete: bool,
}

impl Shape {
    /// `table` is read as SQL would, and failing that with its capitals kept.
    pub async fn read(client: &Client, table: &str) -> Result<Shape, Error> {
        let exact = table.splitn(2, '.').map(quoted).collect::<Vec<_>>().join(".");
        let found = match client.query_opt(DESCRIBE, &[&table]).await {
            Ok(Some(row)) => Some(row),
            _ => client.query_opt(DESCRIBE, &[&exact]).await?,
        };
        let missing = || Error::Setup(format!("there is no table {table}; write `table` as schema.name"));
        let described: Value = found.ok_or_else(missing)?.try_get(0)?;
        let mut shape = Shape::deserialize(&described).map_err(|_| missing())?;
        shape.fingerprint = Hash::of_parts([described.to_string().as_str()]).to_string();
        let (key, listed) = (shape.key.clone().unwrap_or_default(), shape.publication.as_ref().map(|it| &it.columns));
        shape.columns.retain(|column| {
            let published = listed.and_then(Option::as_ref).is_none_or(|names| names.contains(&column.name));
            key.contains(&column.name) || (published && !OPAQUE.contains(&column.kind.as_str()))
        });
        Ok(shape)
    }

    /// Makes the publication if that is all that is missing and we may. Otherwise the error lists every statement to run.
    pub async fn prepare(client: &Client, table: &str) -> Result<Shape, Error> {
        let server = client.query_one(SERVER, &[]).await?;
        if server.try_get::<_, i32>(0)? < OLDEST_SERVER {
            return Err(Error::Setup("following a table needs PostgreSQL 13 or later".into()));
        }
        let shape = Shape::read(client, table).await?;
        let (name, user): (_, String) = (&shape.name, server.try_get(2)?);
        if !matches!(shape.kind, 'r' | 'p') {
            return Err(Error::Setup(format!("{name} is not a table, and only tables log their changes")));
        }
        let steps = [
            (
                !server.try_get::<_, bool>(1)?,
                "ALTER SYSTEM SET wal_level = logical;  -- then restart the server".into(),
            ),
            (!server.try_get::<_, bool>(3)?, format!("ALTER ROLE {user} REPLICATION;")),
            (!shape.columns.iter().all(|it| it.readable), format!("GRANT SELECT ON {name} TO {user};")),
            (!shape.logged, format!("ALTER TABLE {name} SET LOGGED;")),
            // Publishing a table with no key would make the application's own updates fail.
            (shape.key.is_none(), format!("ALTER TABLE {name} ADD PRIMARY KEY (...);  -- not deferrable")),
            (shape.identity == 'n', format!("ALTER TABLE {name} REPLICA IDENTITY DEFAULT;")),
        ];
        let mut steps: Vec<String> = steps.into_iter().filter_map(|(needed, step)| needed.then_some(step)).collect();
        match &shape.publication {
            Some(Publication { complete: true, .. }) => {}
            Some(it) => steps.push(format!(
                "ALTER PUBLICATION {} SET (publish = 'insert, update, delete, truncate');",
                quoted(&it.name)
            )),
            None => {
                let (oid, only) = (shape.oid, shape.only());
                let create = format!(
                    "CREATE PUBLICATION unstale_{oid} FOR TABLE {only}{name} WITH (publish_via_partition_root = true);"
                );
                if steps.is_empty() {
                    // Whether it worked shows below: another index may have made it at the same moment.
                    let _ = client.batch_execute(&create).await;
                    let shape = Shape::read(client, table).await?;
                    if shape.publication.is_some() {
                        return Ok(shape);
                    }
                }
                steps.push(create);
            }
        }
        if steps.is_empty() {
            return Ok(shape);
        }
        let steps = steps.join("\n  ");
        Err(Error::Setup(format!("the server is not set up to stream {name}. As an administrator, run:\n  {steps}")))
    }

    pub fn key(&self) -> &[String] {
        self.key.as_deref().unwrap_or_default()
    }

    pub fn publication(&self) -> &str {
        self.publication.as_ref().map_or("", |publication| &publication.name)
    }

    /// The query for all published rows, or for those with these keys.
    pub fn select(&self, keys: Option<&[Vec<String>]>) -> String {
        fn list<'a>(items: impl IntoIterator<Item = &'a String>, quote: fn(&str) -> String) -> String {
            items.into_iter().map(|item| quote(item)).collect::<Vec<_>>().join(", ")
        }
        let columns = list(self.columns.iter().map(|column| &column.name), quoted);
        let filter = self.publication.as_ref().and_then(|it| it.filter.as_deref()).unwrap_or("true");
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

    /// A partitioned table stands for its partitions; an ordinary one does not for tables that inherit from it.
    fn only(&self) -> &'static str {
        if self.kind == 'p' { "" } else { "ONLY " }
    }
}

impl Column {
    pub fn value(&self, text: Option<&str>) -> Value {
        text.map_or(Value::Null, |text| to_json(text, &self.kind, self.is_array))
    }
}
