//! Decides which model's vectors a collection takes, and creates or adopts it. Two models never share a collection.

use unstale_net::sink::{self, Connection};
use unstale_store::Model;

use super::{Fault, Outcome, SinkLease};

/// This many rows of a collection are sampled, which is enough to find another model's rows unless they are rare.
const SAMPLE_ROWS: usize = 2000;

/// A connection to a collection that exists, with the model whose vectors the collection takes.
pub struct Binding {
    pub connection: Connection,
    pub model: Model,
    /// This is set if the collection holds an older model than the configured one, and is the message that says so. The
    /// collection then gets removals and new fields, but no new text.
    pub superseded: Option<String>,
}

impl Binding {
    /// Whether this binding can be used again: the sink's model and destination are unchanged in the store, and so is
    /// whether a newer model supersedes it.
    pub async fn still_holds(&self, lease: &SinkLease<'_>) -> Outcome<bool> {
        let (state, target) = (lease.store.sink(lease.name).await?, lease.store.models().await?.target);
        let newer = target.is_some_and(|target| target.dimensions.is_some() && target != self.model);
        Ok(state.model.as_ref() == Some(&self.model)
            && state.destination == Some(sink::destination(lease.config))
            && newer == self.superseded.is_some())
    }
}

/// Creates or adopts the sink's collection. Returns `None` while no vector exists, as the dimension is then unknown.
/// Warnings for the user are added to `notes`.
pub async fn bind(lease: &SinkLease<'_>, notes: &mut Vec<String>) -> Outcome<Option<Binding>> {
    let SinkLease { store, config, fence, .. } = lease;
    let (state, destination) = (store.sink(&config.name).await?, sink::destination(config));
    let before = state.model.filter(|_| state.destination.as_ref() == Some(&destination));
    let target = store.models().await?.target.filter(|model| model.dimensions.is_some());
    let Some(model) = target.or(before.clone()) else { return Ok(None) };
    let dimension = model.dimensions.unwrap_or_default();

    let mut connection = Connection::new(config)?;
    let existing = connection.describe().await?;
    let known = before.as_ref() == Some(&model);
    let mut found = match existing {
        Some(_) => sample(&mut connection, &model, if known { 1 } else { SAMPLE_ROWS }).await?,
        None => Sample { whole: true, ..Sample::default() },
    };
    // A collection that looks empty may not show the last delivery yet.
    if known
        && existing.is_some()
        && found.rows == 0
        && store.holds_any(&config.name).await?
        && let Some(lag) = lease.remaining_read_lag(&connection).await?
    {
        tokio::time::sleep(lag).await;
        found = sample(&mut connection, &model, 1).await?;
    }
    let holds = existing.and_then(|collection| collection.dimension).filter(|theirs| *theirs != dimension);
    // If the sample did not cover the whole collection, the rest may hold rows of the previous model.
    let unseen = before.as_ref().filter(|_| !known && !found.whole).map(|before| before.identity.clone());
    let misfit = match (found.other_model.or(unseen), holds) {
        (Some(other), _) => Some(format!("holds vectors of {other}, and [embedder] is {}", model.identity)),
        (_, Some(theirs)) => Some(format!("takes {theirs} dimensions, and {} gives {dimension}", model.identity)),
        _ => None,
    };
    if let Some(misfit) = misfit {
        let misfit = format!("`{}` {misfit}", config.collection);
        let Some(before) = before.filter(|before| !known && holds.is_none_or(|d| Some(d) == before.dimensions)) else {
            return Err(Fault::Sink(format!(
                "{misfit}\nSet `collection` to a new name, or use the collection's model"
            )));
        };
        let advice = "It still gets removals and new fields, but no new text. Set `collection` to a new name, which \
            fills from stored vectors, then move your application to that and to the new model";
        return Ok(Some(Binding { connection, model: before, superseded: Some(format!("{misfit}\n{advice}")) }));
    }

    // An empty collection that unstale has written rows to was wiped. That is stored before the collection is created
    // again, since a crash between the two would otherwise hide the wipe.
    let wiped = found.rows == 0 && state.reached > 0 && store.holds_any(&config.name).await?;
    if !known || wiped || existing.is_none() {
        if existing.is_none() {
            store.bind_sink(&config.name, fence, None, false).await?;
            connection.create(dimension).await?;
        }
        connection.prepare().await?;
        notes.extend(connection.warning().map(|warning| format!("sink `{}`: {warning}", config.name)));
        store.bind_sink(&config.name, fence, Some((destination, model.id)), found.rows > 0).await?;
    }
    Ok(Some(Binding { connection, model, superseded: None }))
}

#[derive(Default)]
struct Sample {
    rows: usize,
    other_model: Option<String>,
    /// True if the sample reached the end of the collection.
    whole: bool,
}

async fn sample(connection: &mut Connection, model: &Model, enough: usize) -> Outcome<Sample> {
    let (mut sample, mut from) = (Sample::default(), None);
    while sample.rows < enough && sample.other_model.is_none() && !sample.whole {
        let scan = connection.scan(from.as_deref()).await?;
        let other = scan.rows.iter().filter_map(|row| row.model()).find(|other| *other != model.identity);
        // A collection that is already bound to this model is sampled with `enough` of 1. One stray row of another
        // model must not stop deliveries to it.
        sample.other_model = other.filter(|_| enough > 1).map(|name| unstale_core::printable(name).into_owned());
        sample.rows += scan.rows.len();
        sample.whole = scan.next.is_none();
        from = scan.next;
    }
    Ok(sample)
}
