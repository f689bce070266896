//! Decides which model's vectors a collection takes, and creates or adopts it. Two models never share a collection.

use unstale_net::sink::{self, Connection};
use unstale_store::Model;

use super::{Fault, Outcome, Turn};

/// Enough rows to meet another model's, if it wrote any fair share of the collection.
const SURVEY_ROWS: usize = 2000;

/// A collection that exists and fits.
pub struct Bound {
    pub connection: Connection,
    pub model: Model,
    /// Why it is not of the configured model. It then gets removals and new fields, but no new text.
    pub superseded: Option<String>,
}

impl Bound {
    /// Whether no process has bound the sink otherwise since, and no new model is ready for it.
    pub async fn still_holds(&self, turn: &Turn<'_>) -> Outcome<bool> {
        let (state, target) = (turn.store.sink(turn.name).await?, turn.store.models().await?.target);
        let newer = target.is_some_and(|target| target.dimensions.is_some() && target != self.model);
        Ok(state.model.as_ref() == Some(&self.model)
            && state.destination == Some(sink::destination(turn.config))
            && newer == self.superseded.is_some())
    }
}

/// `None` while there is no vector to tell the dimension by.
pub async fn bind(turn: &Turn<'_>) -> Outcome<Option<Bound>> {
    let Turn { store, config, fence, .. } = turn;
    let (state, destination) = (store.sink(&config.name).await?, sink::destination(config));
    let before = state.model.filter(|_| state.destination.as_ref() == Some(&destination));
    let target = store.models().await?.target.filter(|model| model.dimensions.is_some());
    let Some(model) = target.or(before.clone()) else { return Ok(None) };
    let dimension = model.dimensions.unwrap_or_default();

    let mut connection = Connection::new(config)?;
    let existing = connection.describe().await?;
    let known = before.as_ref() == Some(&model);
    let found = match existing {
        Some(_) => survey(&mut connection, &model, if known { 1 } else { SURVEY_ROWS }).await?,
        None => Survey { whole: true, ..Survey::default() },
    };
    let holds = existing.and_then(|collection| collection.dimension).filter(|theirs| *theirs != dimension);
    // Rows of the model before may lie beyond the survey.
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
        return Ok(Some(Bound { connection, model: before, superseded: Some(format!("{misfit}\n{advice}")) }));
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
        store.bind_sink(&config.name, fence, Some((destination, model.id)), found.rows > 0).await?;
    }
    Ok(Some(Bound { connection, model, superseded: None }))
}

#[derive(Default)]
struct Survey {
    rows: usize,
    other_model: Option<String>,
    /// It reached the collection's end.
    whole: bool,
}

async fn survey(connection: &mut Connection, model: &Model, enough: usize) -> Outcome<Survey> {
    let (mut survey, mut from) = (Survey::default(), None);
    while survey.rows < enough && survey.other_model.is_none() && !survey.whole {
        let scan = connection.scan(from.as_deref()).await?;
        let other = scan.rows.iter().filter_map(|row| row.model()).find(|other| *other != model.identity);
        // One stray row must not stop a collection that is ours already.
        survey.other_model = other.filter(|_| enough > 1).map(|name| unstale_core::printable(name).into_owned());
        survey.rows += scan.rows.len();
        survey.whole = scan.next.is_none();
        from = scan.next;
    }
    Ok(survey)
}
