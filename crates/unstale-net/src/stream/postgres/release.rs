//! Drops a removed source's replication slot, and the publications that unstale made for it. A user's are never
//! touched.

use tokio_postgres::Client;

use super::catalog::Shape;
use super::publication::{Publication, shared_name};
use super::setup::make_harmless;
use super::slot::{Position, Slot};
use super::with_timeout;
use crate::postgres::Server;
use crate::stream::Error;

/// Lists the slots that may read a shared publication. The server does not record which publication a slot reads, so
/// this is every unstale slot that has no publication of its own name.
const POSSIBLE_READERS: &str = "
SELECT slot_name::text FROM pg_replication_slots
WHERE database = current_database() AND starts_with(slot_name::text, 'unstale_') AND slot_name::text <> ALL ($1::text[])
  AND slot_name NOT IN (SELECT pubname FROM pg_publication) ORDER BY 1";

/// A source that is being removed. If it was already deleted from the configuration, only its position is known.
#[derive(Default)]
pub struct Removal<'a> {
    pub position: &'a str,
    pub url: Option<&'a str>,
    pub table: Option<&'a str>,
    /// The publication that the source names.
    pub publication: Option<&'a str>,
    /// The table and the position of each other table that the index follows.
    pub other_sources: Vec<(&'a str, String)>,
}

/// Drops the slot and unstale's publications. Returns a message if the shared publication has to stay. An error gives
/// the SQL to run by hand.
pub async fn release(removal: &Removal<'_>) -> Result<Option<String>, Error> {
    let Some(position) = Position::read(removal.position) else { return Ok(None) };
    let releasing = async {
        let unknown = || Error::Setup("the source no longer names that server".into());
        let server = Server::parse(removal.url.ok_or_else(unknown)?)?;
        let client = server.connect().await?;
        if server.name() != position.server && Slot::find(&client, &position.slot).await?.is_none() {
            return Err(unknown());
        }
        Slot::remove(&client, &position).await?;
        drop_publications(&client, removal, &position.slot).await
    };
    with_timeout(releasing).await.map_err(|error| Error::Setup(format!("{error}; {}", position.way_out())))
}

async fn drop_publications(client: &Client, removal: &Removal<'_>, slot: &str) -> Result<Option<String>, Error> {
    if removal.publication != Some(slot) {
        client.batch_execute(&format!("DROP PUBLICATION IF EXISTS {slot}")).await?;
    }
    let Some(shape) = existing(client, removal.table.unwrap_or_default()).await? else { return Ok(None) };
    make_harmless(client, &shape, removal.publication).await?;
    if removal.publication == Some(shared_name(&shape).as_str()) {
        return Ok(None);
    }
    let mut elsewhere = Vec::new();
    for (table, position) in &removal.other_sources {
        if existing(client, table).await?.is_none_or(|other| other.oid != shape.oid) {
            elsewhere.extend(Position::read(position).map(|position| position.slot));
        }
    }
    drop_shared(client, &shape, &elsewhere).await
}

async fn existing(client: &Client, table: &str) -> Result<Option<Shape>, Error> {
    match Shape::read(client, table).await {
        Ok(shape) => Ok(Some(shape)),
        Err(Error::Setup(_)) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Drops the table's shared publication, unless some slot may still read it. The slots in `elsewhere` are known not to.
/// Returns a message for the user if the publication stays.
pub async fn drop_shared(client: &Client, shape: &Shape, elsewhere: &[String]) -> Result<Option<String>, Error> {
    let shared = Publication::named(client, shape, &shared_name(shape)).await?;
    let Some(shared) = shared.filter(|it| it.is_ours(shape)) else { return Ok(None) };
    let statement = shared.drop_statement();
    let why = match client.query(POSSIBLE_READERS, &[&elsewhere]).await?.first() {
        Some(reader) => format!("the slot {} may read it", reader.try_get::<_, &str>(0)?),
        None => match client.batch_execute(&statement).await {
            Ok(()) => return Ok(None),
            Err(error) => crate::postgres::describe(&error),
        },
    };
    Ok(Some(format!(
        "the publication {} stays ({why}). Once no index follows the table, run: {statement}",
        shared.name
    )))
}
