//! Finds the list of records inside an API's reply, such as `{"data": {"items": […]}, "total": 2}`, and the members
//! that show the list to be incomplete.

use serde_json::Value;

use super::scanner::Scanner;
use crate::records::{Normaliser, columns};

/// A list of this name holds the records, even when it is empty or its holder has an id of its own.
const LISTS: &str = "data items results records products rows entries hits value objects documents jobs";
const DEEPEST: usize = 3;
/// The names of members that lead to the next page.
pub const NEXT: Names = Names(
    "next nextpage nexturl nexturi nextlink nexthref nextpageurl nextpageuri nextpagelink odatanextlink \
     nextrecordsurl nextcursor nextpagetoken nexttoken",
);
/// The names of members that say whether there is a next page.
pub const HAS_MORE: Names = Names("hasmore hasnext hasnextpage");

/// Names of a reply's members, one space apart. Each is in lower case, and has only its letters.
#[derive(Clone, Copy)]
pub struct Names(pub &'static str);

impl Names {
    /// Returns whether the name is one of these, in any spelling: `next_link`, `nextLink` or `Next-Link`.
    pub fn has(self, name: &str) -> bool {
        let letters = name.replace(|c: char| !c.is_alphanumeric(), "").to_lowercase();
        self.0.split(' ').any(|known| known == letters)
    }
}

struct List {
    path: Vec<String>,
    keyed: bool,
    named: bool,
    items: usize,
}

/// The names that lead from the first object of `head` to its records. None if that object is a record itself.
pub fn path(head: &[u8], normaliser: &Normaliser) -> Option<Vec<String>> {
    let mut scanner = Scanner::new(head);
    scanner.token().filter(|first| *first == b'{')?;
    let mut lists = Vec::new();
    let has_key = explore(&mut scanner, &mut Vec::new(), &mut lists, normaliser);
    let is_alone = scanner.item() != Some(b'{');
    lists.retain(|list| if has_key { is_alone && list.named && list.keyed } else { list.named || list.items > 0 });
    let best = lists.into_iter().rev().max_by_key(|list| (list.keyed, list.named, list.items))?;
    Some(best.path)
}

/// Adds to `lists` the arrays within the object at the scanner. Returns whether that object has an id or URL of its
/// own.
fn explore(
    scanner: &mut Scanner<&[u8]>,
    path: &mut Vec<String>,
    lists: &mut Vec<List>,
    normaliser: &Normaliser,
) -> bool {
    let mut has_key = false;
    scanner.bump();
    while let Some(name) = scanner.member() {
        has_key |= normaliser.is_key(&name);
        let spelled = columns::spelled(&name);
        let named = LISTS.split(' ').any(|list| list == spelled);
        path.push(name);
        match scanner.token() {
            Some(b'{') if path.len() < DEEPEST => _ = explore(scanner, path, lists, normaliser),
            Some(b'[') => {
                let mut list = List { path: path.clone(), keyed: false, named, items: 0 };
                scanner.bump();
                while let Some(first) = scanner.item().filter(|byte| *byte != b']') {
                    let mut item = Vec::new();
                    let _ = scanner.value(&mut item);
                    list.items += usize::from(first == b'{');
                    if list.items == 1 {
                        let object = serde_json::from_slice::<crate::records::Object>(&item).unwrap_or_default();
                        list.keyed |= object.keys().any(|name| normaliser.is_key(name));
                    }
                }
                scanner.bump();
                lists.extend((spelled != "errors").then_some(list));
            }
            _ => _ = scanner.value(&mut Vec::new()),
        }
        path.pop();
    }
    scanner.bump();
    has_key
}

/// Returns a warning if this member of the reply shows that the records are incomplete: a next page, or an error.
pub fn reservation(name: &str, value: &Value) -> Option<String> {
    if !says_yes(value) {
        None
    } else if NEXT.has(name) || HAS_MORE.has(name) {
        Some("the reply says that it has further pages; give the API as the source's `url`, and set `items`".into())
    } else if Names("error errors").has(name) {
        Some(format!("the reply reports an error: {}", crate::records::quoted(&crate::identity::shown(value))))
    } else {
        value.as_object()?.iter().find_map(|(name, value)| reservation(name, value))
    }
}

/// Returns false for what APIs write where they have nothing to say, such as `null`, `0` or `{"href": ""}`.
pub fn says_yes(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(truth) => *truth,
        Value::Number(number) => number.as_u64() != Some(0),
        Value::String(text) => !text.trim().is_empty(),
        Value::Array(entries) => !entries.is_empty(),
        Value::Object(members) => members.values().any(says_yes),
    }
}
