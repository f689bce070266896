//! Makes a table ready to be followed, or says what an administrator has to run.
//!
//! Once a table's updates are published, PostgreSQL refuses every UPDATE and DELETE whose replica identity it cannot
//! send. So a table in that state is never published, and our publications of one are repaired or dropped.

use postgres_protocol::escape::escape_identifier;
use tokio_postgres::Client;
use tokio_postgres::error::SqlState;

use super::catalog::{Leaf, Shape};
use super::publication::{Publication, shared_name};
use super::release::drop_shared;
use super::slot::{Position, Slot};
use crate::stream::Error;

/// The first version with `publish_via_partition_root`.
const OLDEST_SERVER: i32 = 130_000;
/// From this version on, a generated column in the replica identity must be published.
const PUBLISHES_GENERATED: i32 = 180_000;
const WITH_GENERATED: &str = "publish_generated_columns = stored";

const SERVER: &str = "
SELECT current_setting('server_version_num')::int, current_setting('wal_level') = 'logical', quote_ident(rolname),
  rolsuper OR rolreplication OR EXISTS (
    SELECT FROM pg_roles r WHERE r.rolname = 'rds_replication' AND pg_has_role(session_user, r.oid, 'MEMBER'))
FROM pg_roles WHERE rolname = session_user";

const WAL_LEVEL_STEP: &str = "ALTER SYSTEM SET wal_level = logical;  -- then restart the server
  -- A managed server has a flag instead: cloudsql.logical_decoding = on (Cloud SQL),
  -- alloydb.logical_decoding = on (AlloyDB), rds.logical_replication = 1 (RDS), or wal_level = logical (Azure).";

/// The server's state, and what the role may do.
struct Settings {
    version: i32,
    is_logical: bool,
    /// Quoted for SQL.
    role: String,
    may_replicate: bool,
}

impl Settings {
    async fn read(client: &Client) -> Result<Settings, Error> {
        let row = client.query_one(SERVER, &[]).await?;
        let version = row.try_get(0)?;
        if version < OLDEST_SERVER {
            return Err(Error::Setup("following a table needs PostgreSQL 13 or later".into()));
        }
        Ok(Settings { version, is_logical: row.try_get(1)?, role: row.try_get(2)?, may_replicate: row.try_get(3)? })
    }

    /// The statements that the server and the role need.
    fn steps(&self, shape: &Shape) -> Vec<String> {
        let role = &self.role;
        let mut steps = Vec::new();
        if !self.is_logical {
            steps.push(WAL_LEVEL_STEP.into());
        }
        if !self.may_replicate {
            steps.push(format!("ALTER ROLE {role} REPLICATION;  -- on RDS: GRANT rds_replication TO {role}"));
        }
        if !shape.columns.iter().all(|column| column.readable) {
            let columns: Vec<_> = shape.columns.iter().map(|column| escape_identifier(&column.name)).collect();
            let is_listed = shape.publication.as_ref().is_some_and(|it| it.columns(shape.oid).is_some());
            let list = if is_listed { format!(" ({})", columns.join(", ")) } else { String::new() };
            steps.push(format!("GRANT SELECT{list} ON {} TO {role};", shape.name));
        }
        steps
    }

    /// `tables` is empty for a partitioned table that has no partitions yet.
    fn create_statement(&self, name: &str, tables: &[String]) -> String {
        let tables = if tables.is_empty() { String::new() } else { format!(" FOR TABLE {}", tables.join(", ")) };
        let generated = if self.version >= PUBLISHES_GENERATED { format!(", {WITH_GENERATED}") } else { String::new() };
        format!("CREATE PUBLICATION {name}{tables} WITH (publish_via_partition_root = true{generated});")
    }

    /// The statement that an administrator runs for a role that may not publish. It also covers partitions added later.
    fn shared_step(&self, shape: &Shape) -> String {
        self.create_statement(&shared_name(shape), &[format!("{}{}", shape.only(), shape.name)])
    }
}

/// Fails unless the table can be followed, with at most a publication still to be made. It makes none itself.
///
/// `named` is the publication that the source names. Gives the table as its publication shows it, and a warning.
pub async fn check(
    client: &Client,
    table: &str,
    named: Option<&str>,
    position: &Position,
) -> Result<(Shape, Option<String>), Error> {
    let settings = Settings::read(client).await?;
    let shape = Shape::read(client, table).await?;
    if !matches!(shape.kind, 'r' | 'p') {
        return Err(Error::Setup(format!("{} is not a table, and only tables log their changes", shape.name)));
    }
    let mut steps = make_harmless(client, &shape, named).await?;
    let unfit = identity_steps(&shape);
    if !unfit.is_empty() {
        // The table will be copied again once it is mended, and until then the slot would only fill the server's disk.
        Slot::remove(client, position).await?;
    }
    steps.extend(unfit);

    let publications = Publication::all(client, &shape).await?;
    let chosen = choose(&publications, &shape, named, position)?;
    let warning = if named.is_none() { unused_restriction(&publications, chosen, &shape) } else { None };
    if let (None, Some(warning)) = (chosen, &warning) {
        return Err(Error::Setup(format!("nothing was read, because {warning}")));
    }
    let shape = shape.through(chosen.cloned());
    steps.extend(settings.steps(&shape));
    match &shape.publication {
        Some(publication) => steps.extend(publication_steps(publication, &shape)?),
        None if settings.may_replicate && shape.columns.iter().all(|column| column.readable) => {}
        // A role that cannot replicate or read every column is unlikely to own the table, and only an owner can publish
        // it.
        None => steps.push(settings.shared_step(&shape)),
    }
    if steps.is_empty() { Ok((shape, warning)) } else { Err(not_set_up(&shape, &steps)) }
}

/// Runs `check`, and then creates this source's publication unless the user has one. The source's slot must not exist.
pub async fn publish(client: &Client, table: &str, named: Option<&str>, position: &Position) -> Result<Shape, Error> {
    let (shape, _) = check(client, table, named, position).await?;
    let own = position.slot.as_str();
    // This source's publication may list only former partitions, and then fails `is_ours`. It must still be recreated.
    let is_users = |it: &Publication| if it.name == own { it.is_restricted() } else { !it.is_ours(&shape) };
    if named.is_some() || shape.publication.as_ref().is_some_and(is_users) {
        if shape.publication_name() != own {
            client.batch_execute(&format!("DROP PUBLICATION IF EXISTS {own}")).await?;
        }
        return Ok(shape);
    }
    // Partitions are listed one by one. One that is attached later is then not published until it has been checked.
    let leaves: Vec<_> = shape.leaves.iter().map(|leaf| format!("ONLY {}", leaf.name)).collect();
    let settings = Settings::read(client).await?;
    let create = format!("DROP PUBLICATION IF EXISTS {own}; {}", settings.create_statement(own, &leaves));
    match client.batch_execute(&create).await {
        Ok(()) => {}
        Err(error) if crate::postgres::may_pass(&error) && !is_read_only(&error) => return Err(error.into()),
        Err(_) if shape.publication.is_some() => return Ok(shape),
        Err(_) => return Err(not_set_up(&shape, &[settings.shared_step(&shape)])),
    }
    if shape.publication_name() == shared_name(&shape) {
        drop_shared(client, &shape, &[own.into()]).await?;
    }
    let shape = Shape::read(client, table).await?;
    let publication = Publication::named(client, &shape, own).await?;
    let shape = shape.through(publication);
    match shape.publication {
        Some(_) => Ok(shape),
        None => Err(Error::Outage(format!("{} was altered while it was being published", shape.name))),
    }
}

/// Whether the server is read-only, as a standby is. A standby is followed through a publication made on its primary.
fn is_read_only(error: &tokio_postgres::Error) -> bool {
    error.code() == Some(&SqlState::READ_ONLY_SQL_TRANSACTION)
}

/// The statements after which every change to the table is logged, with its key, in a way that can be published.
pub fn identity_steps(shape: &Shape) -> Vec<String> {
    let name = &shape.name;
    let unlogged = shape.leaves.iter().filter(|leaf| !leaf.logged);
    let mut steps: Vec<_> = unlogged.map(|leaf| format!("ALTER TABLE {} SET LOGGED;", leaf.name)).collect();
    if shape.key().is_empty() || shape.identity == 'n' {
        if shape.key().is_empty() && !(shape.identity == 'i' && shape.leaves.iter().all(|leaf| leaf.has_primary_key)) {
            steps.push(format!("ALTER TABLE {name} ADD PRIMARY KEY (...);  -- not deferrable"));
        }
        if matches!(shape.identity, 'n' | 'i') {
            steps.push(format!("ALTER TABLE {name} REPLICA IDENTITY DEFAULT;"));
        }
        return steps;
    }
    for leaf in shape.leaves.iter().filter(|leaf| !sends_key(leaf, shape.key())) {
        let identity = if shape.identity == 'i' { "USING INDEX ...;  -- the index on the key" } else { "DEFAULT;" };
        steps.push(format!("ALTER TABLE {} REPLICA IDENTITY {identity}", leaf.name));
    }
    steps
}

/// Whether the leaf's replica identity holds the whole key and no virtual column, since those can never be published.
fn sends_key(leaf: &Leaf, key: &[String]) -> bool {
    key.iter().all(|name| leaf.identity.iter().any(|column| column.name == *name))
        && !leaf.identity.iter().any(|column| column.is_virtual)
}

fn has_generated_identity(shape: &Shape) -> bool {
    shape.leaves.iter().flat_map(|leaf| &leaf.identity).any(|column| column.is_stored_generated)
}

/// Repairs or drops each of unstale's publications, for any source, that could make writes to the table fail. Returns
/// the urgent statements that the server refused, for an administrator to run.
pub async fn make_harmless(client: &Client, shape: &Shape, named: Option<&str>) -> Result<Vec<String>, Error> {
    let is_unfit = !identity_steps(shape).is_empty();
    let mut refused = Vec::new();
    for publication in Publication::all(client, shape).await? {
        if !publication.is_ours(shape) || named == Some(publication.name.as_str()) {
            continue;
        }
        let statement = match (is_unfit, publication.omits_generated) {
            (true, _) => publication.drop_statement(),
            (false, true) => publication.alter_statement(WITH_GENERATED),
            (false, false) => continue,
        };
        if client.batch_execute(&statement).await.is_err() && (is_unfit || has_generated_identity(shape)) {
            refused.push(format!("{statement}  -- until then, updates and deletes of the table may fail"));
        }
    }
    Ok(refused)
}

/// Picks the publication that the source names, or else a user's whose name starts with `unstale`, or else unstale's
/// own.
fn choose<'a>(
    publications: &'a [Publication],
    shape: &Shape,
    named: Option<&str>,
    position: &Position,
) -> Result<Option<&'a Publication>, Error> {
    let Some(named) = named else {
        let usable = || publications.iter().filter(|it| it.covers(shape));
        let is_users = |it: &&Publication| it.name.starts_with("unstale") && it.publishes_any() && !it.is_ours(shape);
        let called = |name: &str| usable().find(|it| it.name == name);
        return Ok(usable().find(is_users).or_else(|| called(&position.slot)).or_else(|| called(&shared_name(shape))));
    };
    // As with `table`, the name may be written as it was in SQL, where capitals are folded.
    let called = |name: &str| publications.iter().find(|it| it.name == name);
    let (table, quoted) = (&shape.name, escape_identifier(named));
    match called(named).or_else(|| called(&named.to_ascii_lowercase())) {
        Some(publication) if publication.covers(shape) => Ok(Some(publication)),
        Some(_) => Err(Error::Setup(format!(
            "the publication {quoted} does not publish all of {table}; add the table to it, and for a partitioned \
             table set publish_via_partition_root = true"
        ))),
        None => Err(Error::Setup(format!("there is no publication {quoted}; create it, or correct `publication`"))),
    }
}

/// Returns a warning if some publications hide rows or columns of the table, while the chosen one hides nothing.
fn unused_restriction(publications: &[Publication], chosen: Option<&Publication>, shape: &Shape) -> Option<String> {
    let names: Vec<_> =
        publications.iter().filter(|it| it.is_restricted()).map(|it| format!("{:?}", it.name)).collect();
    let first = names.first()?;
    if chosen.is_some_and(Publication::is_restricted) {
        return None;
    }
    Some(format!(
        "rows or columns of {} are left out of the publication {}, which this source does not use\n\
         To leave them out of the index, set publication = {first} in its [[source]]. To index them, set it to a \
         publication of the whole table",
        shape.name,
        names.join(" and "),
    ))
}

fn publication_steps(publication: &Publication, shape: &Shape) -> Result<Vec<String>, Error> {
    let listed = publication.columns(shape.oid);
    if let Some(hidden) = shape.key().iter().find(|name| listed.is_some_and(|listed| !listed.contains(name))) {
        let (name, hidden) = (escape_identifier(&publication.name), escape_identifier(hidden));
        return Err(Error::Setup(format!("the publication {name} leaves out the key {hidden}; add it to its columns")));
    }
    let mut steps = Vec::new();
    if !publication.is_complete {
        steps.push(publication.alter_statement("publish = 'insert, update, delete, truncate'"));
    }
    if listed.is_none() && publication.omits_generated && has_generated_identity(shape) && !publication.is_ours(shape) {
        steps.push(publication.alter_statement(WITH_GENERATED));
    }
    Ok(steps)
}

fn not_set_up(shape: &Shape, steps: &[String]) -> Error {
    let (name, steps) = (&shape.name, steps.join("\n  "));
    Error::Setup(format!("the server is not set up to stream {name}. As an administrator, run:\n  {steps}"))
}
