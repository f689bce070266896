//! Tells the payload keys that unstale writes from those that the user added to its rows. Pure.
//!
//! Most services replace a row whole. A rewrite must drop a field that the page has lost, and keep a key that is the
//! user's, though neither is in the new payload. So every key that was ever written to a sink is remembered.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use unstale_core::Fields;

use super::row::NESTS;

/// The keys that unstale has written to one sink. A key within nested metadata is named as `metadata.price`.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct OwnKeys(BTreeSet<String>);

impl OwnKeys {
    /// The keys that hold a value in this payload.
    pub(super) fn of(payload: &Fields) -> Self {
        let mut keys = BTreeSet::new();
        for (key, value) in payload.iter().filter(|(_, value)| !value.is_null()) {
            keys.extend(nested(key, value).iter().flat_map(|inner| inner.keys()).map(|inner| format!("{key}.{inner}")));
            keys.insert(key.clone());
        }
        Self(keys)
    }

    /// Returns whether any key was new.
    pub(super) fn add(&mut self, other: Self) -> bool {
        let before = self.0.len();
        self.0.extend(other.0);
        self.0.len() > before
    }

    pub(super) fn contains(&self, key: &str) -> bool {
        self.0.contains(key)
    }

    /// The keys that unstale has written within the metadata object called `nest`.
    pub(super) fn within(&self, nest: &str) -> Vec<&str> {
        self.0.iter().filter_map(|key| key.strip_prefix(nest)?.strip_prefix('.')).collect()
    }

    /// Returns the payload with only the keys that unstale writes.
    pub(super) fn select(&self, payload: &Fields) -> Fields {
        let own_part = |key: &str, value: &Value| match nested(key, value) {
            Some(inner) => {
                let own = inner.iter().filter(|(inner, _)| self.contains(&format!("{key}.{inner}")));
                own.map(|(inner, value)| (inner.clone(), value.clone())).collect()
            }
            None => value.clone(),
        };
        let own = payload.iter().filter(|(key, _)| self.contains(key));
        own.map(|(key, value)| (key.clone(), own_part(key, value))).collect()
    }

    /// Adds to a new payload the keys of the stored payload that unstale does not write.
    pub(super) fn merge(&self, mut new: Fields, stored: Fields) -> Fields {
        for (key, value) in stored.into_iter().filter(|(_, value)| !value.is_null()) {
            if !self.contains(&key) {
                new.insert(key, value);
            } else if let (Some(inner), Some(Value::Object(new))) = (nested(&key, &value), new.get_mut(&key)) {
                let theirs = inner.iter().filter(|(inner, _)| !self.contains(&format!("{key}.{inner}")));
                new.extend(theirs.map(|(inner, value)| (inner.clone(), value.clone())));
            }
        }
        new
    }
}

/// The metadata that a framework nests under this key. A text column gives it as JSON.
fn nested<'a>(key: &str, value: &'a Value) -> Option<Cow<'a, Fields>> {
    match value {
        _ if !NESTS.contains(&key) => None,
        Value::Object(inner) => Some(Cow::Borrowed(inner)),
        Value::String(text) => serde_json::from_str::<Fields>(text).ok().map(Cow::Owned),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::row::object;
    use super::*;

    #[test]
    fn a_rewrite_drops_a_lost_field_and_keeps_the_users_keys() {
        let keys =
            OwnKeys::of(&object(json!({ "text": "Old", "brand": "Acme", "acl": null, "metadata": { "price": 1 } })));
        let stored =
            object(json!({ "text": "Old", "brand": "Acme", "acl": "hr", "metadata": { "price": 1, "likes": 3 } }));
        let merged = keys.merge(object(json!({ "text": "New", "acl": null, "metadata": {} })), stored);
        assert_eq!(json!(merged), json!({ "text": "New", "acl": "hr", "metadata": { "likes": 3 } }));
        assert_eq!(json!(keys.select(&merged)), json!({ "text": "New", "metadata": {} }));
    }
}
