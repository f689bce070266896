//! Names the record that each message is about, for a topic whose source has an `id`.
//!
//! A deletion often holds only the message's key, which need not be the id. So the record that each key last wrote is
//! noted, and the key that last wrote each record, in the transaction that stores the record.

use std::collections::HashMap;

use serde_json::Value;
use unstale_net::stream::Change;
use unstale_net::stream::kafka::message::Event;
use unstale_store::Store;

use crate::sources::records::{Normaliser, Object};
use crate::{Result, notes};

/// This is noted in place of a key's id between its delete event and the tombstone that follows. No real id is empty.
const DELETED: &str = "";

pub struct Ids<'a> {
    pub store: &'a Store,
    pub source: &'a str,
    pub normaliser: &'a Normaliser,
}

/// Notes by name, as they stand after the events so far.
type Notes = HashMap<String, Option<String>>;

impl Ids<'_> {
    /// Replaces each event with changes whose keys are ids, and adds what must be stored with them to `notes`.
    pub async fn name_records(
        &self,
        changes: Vec<Change>,
        notes: &mut Vec<(String, Option<String>)>,
    ) -> Result<Vec<Change>> {
        let events = changes.iter().filter_map(|change| match change {
            Change::Event(event) => Some(&**event),
            _ => None,
        });
        let stored = self.load(events.collect()).await?;
        let mut current = stored.clone();
        let mut named = Vec::new();
        for change in changes {
            match change {
                Change::Event(event) if event.after.is_some() => named.extend(self.upsert(*event, &mut current)),
                Change::Event(event) => named.extend(self.delete(*event, &mut current)),
                other => named.push(other),
            }
        }
        notes.extend(current.into_iter().filter(|(name, value)| stored.get(name) != Some(value)));
        Ok(named)
    }

    /// Reads the notes of the events' keys, and of every record that the events or those notes name.
    async fn load(&self, events: Vec<&Event>) -> Result<Notes> {
        if events.is_empty() {
            return Ok(Notes::new());
        }
        let keys = events.iter().filter_map(|event| event.key.as_deref());
        let mut notes = self.read(keys.map(|key| self.id_note(key)).collect()).await?;
        let rows = events.iter().flat_map(|event| [&event.before, &event.after]);
        let ids = rows.filter_map(|row| self.id_in(row.as_ref())).chain(notes.values().flatten().cloned());
        let names = ids.map(|id| self.key_note(&id)).collect();
        notes.extend(self.read(names).await?);
        Ok(notes)
    }

    async fn read(&self, names: Vec<String>) -> Result<Notes> {
        let values = self.store.notes(names.clone()).await?;
        Ok(names.into_iter().zip(values).collect())
    }

    fn upsert(&self, event: Event, notes: &mut Notes) -> Vec<Change> {
        let id = self.id_in(event.after.as_ref());
        let mut changes = Vec::new();
        if let Some(id) = &id {
            // An update that changes the id leaves no record under the old one.
            if let Some(old) = self.id_before(&event).filter(|old| old != id) {
                changes.extend(self.release(old, &event, notes));
            }
            if let Some(key) = &event.key {
                let needs_notes = self.id_in_key(&event).as_ref() != Some(id);
                notes.insert(self.id_note(key), needs_notes.then(|| id.clone()));
                notes.insert(self.key_note(id), needs_notes.then(|| key.clone()));
            }
        }
        let Event { after, unchanged, place, .. } = event;
        changes.push(Change::Upsert { key: id, row: after.unwrap_or_default(), unchanged, place: Some(place) });
        changes
    }

    fn delete(&self, event: Event, notes: &mut Notes) -> Option<Change> {
        let is_tombstone = event.before.is_none();
        let noted = self.noted_id(&event, notes);
        let id = self.id_before(&event).or(noted).or_else(|| self.id_in_key(&event));
        let change = match id {
            Some(id) if id == DELETED => None,
            Some(id) => self.release(id, &event, notes),
            // A tombstone for an unknown record is no error: compaction keeps it longer than the messages it deletes.
            None if is_tombstone && event.key.is_some() => None,
            None => {
                let cause = "it is a deletion, and neither its key nor its `before` holds the source's `id`; \
                    for Debezium, set the table's REPLICA IDENTITY to FULL";
                Some(Change::Bad { place: event.place.clone(), cause: cause.into() })
            }
        };
        if let Some(key) = &event.key {
            notes.insert(self.id_note(key), (!is_tombstone).then(|| DELETED.to_owned()));
        }
        change
    }

    /// Deletes the record, unless a message with another key has taken its id. That message may be in another
    /// partition, and so may have come first.
    fn release(&self, id: String, event: &Event, notes: &mut Notes) -> Option<Change> {
        let note = self.key_note(&id);
        let last_writer = notes.get(&note).cloned().flatten();
        let wrote_it = self.noted_id(event, notes).as_ref() == Some(&id);
        if wrote_it && last_writer.is_some() && last_writer != event.key {
            return None;
        }
        notes.insert(note, None);
        Some(Change::Delete { key: id })
    }

    /// When the database sends only the primary key, Debezium fills the other columns of `before` with nulls, zeros and
    /// empty text. A zero in such a row is no id, unless it is part of the key.
    fn id_before(&self, event: &Event) -> Option<String> {
        let before = event.before.as_ref()?;
        let id = self.id_in(Some(before))?;
        let is_filler =
            |value: &Value| value.is_null() || *value == "" || *value == false || value.as_f64() == Some(0.0);
        let key_width = event.key_columns.as_ref().map_or(1, Object::len);
        let has_only_key =
            event.key.is_some() && before.values().filter(|value| !is_filler(value)).count() <= key_width;
        let has_zero = id.split(',').any(|part| part == "0");
        (!(has_only_key && has_zero)).then_some(id)
    }

    fn noted_id(&self, event: &Event, notes: &Notes) -> Option<String> {
        notes.get(&self.id_note(event.key.as_deref()?))?.clone()
    }

    /// Returns the record's id from the message's key. A key with named columns must include the id's columns, and any
    /// other key is taken as the id itself.
    fn id_in_key(&self, event: &Event) -> Option<String> {
        match &event.key_columns {
            Some(columns) => self.id_in(Some(columns)),
            None => event.key.clone(),
        }
    }

    fn id_in(&self, row: Option<&Object>) -> Option<String> {
        self.normaliser.names_of(row?).1.map(|parts| parts.join(","))
    }

    /// The name of the note that has the id which this key last wrote.
    fn id_note(&self, key: &str) -> String {
        notes::id_of_key_name(self.source, key)
    }

    /// The name of the note that has the key which last wrote this id.
    fn key_note(&self, id: &str) -> String {
        notes::key_of_id_name(self.source, id)
    }
}
