//! The schema.org things that a page declares, from JSON-LD and microdata alike, as JSON.

use serde_json::{Map, Value};

use super::dom::{Dom, Id, collapsed, unescape};

/// How deep microdata items are read within items. The address of the seller of a product's offer is four deep.
const MAX_NESTING: usize = 8;
/// Properties whose values are lifted out as top-level things, since the page is about them too.
const CONTAINERS: [&str; 4] = ["@graph", "mainEntity", "mainEntityOfPage", "object"];
/// A property with more nodes than this is a body of text, which no field needs.
const LARGEST_PROPERTY: usize = 60;

pub struct Things(Vec<Value>);

impl Things {
    pub fn of(dom: &Dom) -> Self {
        let (mut scripts, mut items) = (Vec::new(), Vec::new());
        let mut scope_end = 0;
        for id in 0..dom.len() {
            if dom.tag(id) == "script" {
                if dom.attr(id, "type").is_some_and(|kind| kind.to_ascii_lowercase().contains("ld+json")) {
                    scripts.extend(lenient_json(dom.raw_text(id)));
                }
            } else if id >= scope_end && is_item(dom, id) {
                scope_end = dom.end(id);
                let item = item(dom, id, 0, &mut items);
                items.push(item);
            }
        }
        items.sort_by_key(|(id, _)| *id);
        let mut things = Vec::new();
        scripts
            .into_iter()
            .chain(items.into_iter().map(|(_, item)| item))
            .for_each(|value| flatten(value, &mut things));
        Self(things)
    }

    /// JSON-LD first, then microdata, each in the page's order.
    pub fn of_type<'a>(&'a self, types: &'a [&str]) -> impl Iterator<Item = &'a Value> {
        self.0.iter().filter(|thing| is_a(thing, types))
    }

    /// The thing itself, where `value` only points to it by `@id`.
    pub fn resolved<'a>(&'a self, value: &'a Value) -> &'a Value {
        let pointer = value.as_object().filter(|thing| thing.len() == 1).and_then(|thing| thing.get("@id"));
        pointer.and_then(|id| self.0.iter().find(|thing| thing.get("@id") == Some(id))).unwrap_or(value)
    }
}

pub fn is_a(thing: &Value, types: &[&str]) -> bool {
    let mut names = each(thing, "@type").filter_map(Value::as_str).flat_map(str::split_ascii_whitespace);
    names.any(|name| types.iter().any(|wanted| last_word(name).eq_ignore_ascii_case(wanted)))
}

/// `InStock` of `https://schema.org/InStock`.
pub fn last_word(name: &str) -> &str {
    name.trim().trim_end_matches('/').rsplit(['/', ':', '#']).next().unwrap_or("")
}

/// The values of a property, whether it has one or a list, and however its name is capitalised.
pub fn each<'a>(thing: &'a Value, key: &str) -> std::slice::Iter<'a, Value> {
    let loosely = || thing.as_object()?.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value);
    match thing.get(key).or_else(loosely) {
        Some(Value::Array(values)) => values.iter(),
        Some(value) => std::slice::from_ref(value).iter(),
        None => [].iter(),
    }
}

/// Returns a property as one line of text. For a nested thing, that is its `name`.
pub fn text(thing: &Value, key: &str) -> Option<String> {
    each(thing, key).find_map(|value| match value {
        Value::String(text) => Some(collapsed(&unescape(text))).filter(|text| !text.is_empty()),
        Value::Number(number) => Some(number.to_string()),
        Value::Object(_) => text(value, "name").or_else(|| text(value, "@value")),
        _ => None,
    })
}

fn flatten(value: Value, things: &mut Vec<Value>) {
    match value {
        Value::Array(values) => values.into_iter().for_each(|value| flatten(value, things)),
        Value::Object(mut thing) => {
            let inner: Vec<Value> = CONTAINERS.iter().filter_map(|key| thing.remove(*key)).collect();
            things.push(thing.into());
            flatten(inner.into(), things);
        }
        _ => {}
    }
}

/// Parses JSON-LD despite the usual faults of templates: line breaks in strings, trailing commas, and comments around
/// it.
fn lenient_json(source: &str) -> Vec<Value> {
    if let Ok(value) = serde_json::from_str(source) {
        return vec![value];
    }
    let source = source.replace("<![CDATA[", "");
    let mut mended = String::with_capacity(source.len());
    let (mut in_string, mut escaped) = (false, false);
    for c in source.chars().skip_while(|c| !matches!(c, '{' | '[')) {
        if escaped && !"\"\\/bfnrtu".contains(c) {
            mended.pop();
        } else if !in_string && matches!(c, '}' | ']') {
            mended.truncate(mended.trim_end().trim_end_matches(',').len());
        }
        in_string ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        mended.push(if c.is_control() { ' ' } else { c });
    }
    serde_json::Deserializer::from_str(&mended).into_iter().map_while(Result::ok).collect()
}

fn is_item(dom: &Dom, id: Id) -> bool {
    dom.attrs(id).any(|(name, _)| matches!(name, "itemscope" | "itemtype"))
}

/// Reads one microdata item. Nested items that are not its properties are added to `others`.
fn item(dom: &Dom, id: Id, depth: usize, others: &mut Vec<(Id, Value)>) -> (Id, Value) {
    let mut thing = Map::new();
    thing.insert("@type".into(), dom.attr(id, "itemtype").unwrap_or("").into());
    let mut node = id + 1;
    while node < dom.end(id) && depth < MAX_NESTING {
        let (names, nested) = (dom.attr(node, "itemprop"), is_item(dom, node));
        let value = match (names, nested) {
            (Some(_), true) => Some(item(dom, node, depth + 1, others).1),
            (Some(_), false) => property(dom, node).map(Value::from),
            (None, true) => {
                let other = item(dom, node, depth + 1, others);
                others.push(other);
                None
            }
            (None, false) => None,
        };
        if let (Some(name), Some(value)) = (names.and_then(|names| names.split_ascii_whitespace().next()), value)
            && let Value::Array(values) = thing.entry(name).or_insert(Value::Array(Vec::new()))
        {
            values.push(value);
        }
        node = if nested { dom.end(node) } else { node + 1 };
    }
    (id, thing.into())
}

fn property(dom: &Dom, id: Id) -> Option<String> {
    let stated = ["content", "datetime", "value"].into_iter().find_map(|name| dom.attr(id, name));
    let is_address =
        dom.tag(id) == "link" || dom.lists(id, "itemprop", "availability") || dom.lists(id, "itemprop", "url");
    let stated = stated.or_else(|| dom.attr(id, "href").filter(|_| is_address));
    stated.map(Into::into).or_else(|| (dom.subtree(id).len() <= LARGEST_PROPERTY).then(|| dom.text(id)))
}
