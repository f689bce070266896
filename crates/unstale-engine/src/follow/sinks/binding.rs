//! Decides which model's vectors a collection takes, and creates or adopts it. Two models never share a collection.

use unstale_net::sink::{self, Connection};
use unstale_store::Model;

use super::{Fault, Outcome, SinkLease};

/// Enough rows to meet another model's, if it wrote any fair share of the collection.
const SAMPLE_ROWS: usize = 2000;

/// A collection that exists and fits.
pub struct Binding {
    pub connection: Connection,
    pub model: Model,
    /// Why it is not of the configured model. It then gets removals and new fields, but no new text.
    pub superseded: Option<String>,
}

impl Binding {
    /// Whether no process has bound the sink otherwise since, and no new model is ready for it.
    pub async fn still_holds(&self, lease: &SinkLease<'_>) -> Outcome<bool> {
        let (state, target) = (lease.store.sink(lease.name).await?, lease.store.models().await?.target);
        let newer = target.is_some_and(|target| target.dimensions.is_some() && target != self.model);
        Ok(state.model.as_ref() == Some(&self.model)
            && state.destination == Some(sink::destination(lease.config))
            && newer == self.superseded.is_some())
    }
}

/// `None` while there is no vector to tell the dimension by. What the user should hear of is added to `notes`.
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
    // Rows of the model before may lie beyond the sample.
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

    // An empty collection that has had rows from us was wiped. The store hears first: a crash after creating it
    // would otherwise hide that.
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
    /// It reached the collection's end.
    whole: bool,
}

async fn sample(connection: &mut Connection, model: &Model, enough: usize) -> Outcome<Sample> {
    let (mut sample, mut from) = (Sample::default(), None);
    while sample.rows < enough && sample.other_model.is_none() && !sample.whole {
        let scan = connection.scan(from.as_deref()).await?;
        let other = scan.rows.iter().filter_map(|row| row.model()).find(|other| *other != model.identity);
        // One stray row must not stop a collection that is ours already.
        sample.other_model = other.filter(|_| enough > 1).map(|name| unstale_core::printable(name).into_owned());
        sample.rows += scan.rows.len();
        sample.whole = scan.next.is_none();
        from = scan.next;
    }
    Ok(sample)
}
