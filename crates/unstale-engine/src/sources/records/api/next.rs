//! Decides where a listing goes on after one reply. Pure: it sends nothing.

use serde_json::Value;
use unstale_core::config::Paging;
use unstale_core::scope;
use unstale_extract::records::read::envelope::{HAS_MORE, NEXT, Names, says_yes};
use url::Url;

use super::query;
use super::reply::Reply;
use super::template::{at, scalar};

/// The names of members that count the records of all pages.
const TOTAL: Names = Names("total totalcount totalitems totalresults totalrecords");
/// Members are looked for this many objects deep, as in `meta.pagination.links.next`.
const DEEPEST: usize = 4;

/// Returns the URL of the page after `reply`, or `None` at the end. `first` is the URL of the listing's first page,
/// `asked` that of this one, and `count` the number of its items. Fails if there is more, and no way to ask for it.
pub fn after(
    paging: Option<&Paging>,
    first: &Url,
    asked: &Url,
    reply: &Reply,
    count: usize,
) -> Result<Option<Url>, String> {
    let has_more = members(&reply.body, HAS_MORE).into_iter().find_map(|(_, value)| value.as_bool());
    if has_more == Some(false) {
        return Ok(None);
    }
    let given = |path: &str| at(&reply.body, path).filter(|value| says_yes(value));
    let next = match paging {
        None => found_in(reply)?,
        Some(Paging::From(path)) => match given(path) {
            None => None,
            Some(Value::Object(parameters)) if !parameters.contains_key("href") => {
                let pairs = parameters.iter().filter_map(|(name, value)| Some((name, scalar(value)?)));
                Some(pairs.fold(first.clone(), |url, (name, value)| query::with_param(&url, name, &value)))
            }
            Some(value) => Some(resolve(&reply.url, address(value).ok_or_else(|| needs_param(path))?)?),
        },
        Some(Paging::Cursor { param, from }) => match given(from).map(scalar) {
            None => None,
            Some(Some(cursor)) => Some(query::with_param(first, param, &cursor)),
            Some(None) => return Err(format!("`{from}` is no string or number; set `from` to the cursor itself")),
        },
        Some(Paging::Number(_) | Paging::Offset { .. }) if count == 0 => None,
        // Pages are counted from 0 or from 1, so page 1 follows a request that has no number.
        Some(Paging::Number(param)) => {
            let number = query::number(asked, param).map_or(1, |number| number.saturating_add(1));
            Some(query::with_param(first, param, &number.to_string()))
        }
        Some(Paging::Offset { param, step }) => {
            let offset = query::number(asked, param).unwrap_or(0).saturating_add(step.unwrap_or(count as u64));
            Some(query::with_param(first, param, &offset.to_string()))
        }
    };
    if next.is_none() && has_more == Some(true) {
        return Err(
            "the reply says that it has further pages, but not where; set `paging` to how they are asked for".into()
        );
    }
    Ok(next)
}

/// Returns the number of records that the reply says there are in all.
pub fn stated_total(body: &Value) -> Option<u64> {
    members(body, TOTAL).into_iter().find_map(|(_, value)| value.as_u64())
}

/// Returns the next URL that a reply gives in its `Link` header or its body.
fn found_in(reply: &Reply) -> Result<Option<Url>, String> {
    let mut candidates = members(&reply.body, NEXT);
    candidates.retain(|(_, value)| says_yes(value));
    let in_body = candidates.iter().find_map(|(_, value)| address(value));
    match (reply.next.as_deref().or(in_body), candidates.first()) {
        (Some(address), _) => resolve(&reply.url, address).map(Some),
        (None, Some((path, _))) => Err(needs_param(path)),
        (None, None) => Ok(None),
    }
}

fn needs_param(path: &str) -> String {
    format!(
        "the reply has further pages, but its `{path:.80}` is no URL; \
         set paging = {{ param = \"NAME\", from = \"{path:.80}\" }}, with the parameter that takes it"
    )
}

/// Returns the members that have one of these names, each with its path, outermost first. Lists are not searched.
fn members(body: &Value, names: Names) -> Vec<(String, &Value)> {
    let mut found = Vec::new();
    let mut level = vec![(String::new(), body)];
    for _ in 0..DEEPEST {
        let mut below = Vec::new();
        for (prefix, parent) in level {
            for (name, value) in parent.as_object().into_iter().flatten() {
                if names.has(name) {
                    found.push((format!("{prefix}{name}"), value));
                } else if value.is_object() {
                    below.push((format!("{prefix}{name:.80}."), value));
                }
            }
        }
        level = below;
    }
    found
}

/// Returns the URL that a value is, or that it holds as `{"href": …}` does.
fn address(value: &Value) -> Option<&str> {
    let text =
        value.as_str().or_else(|| ["href", "url", "link", "uri"].iter().find_map(|name| value[*name].as_str()))?;
    let is_url = ["http://", "https://", "/"].iter().any(|start| text.starts_with(start)) || text.contains('?');
    is_url.then_some(text)
}

fn resolve(base: &Url, address: &str) -> Result<Url, String> {
    let mut url = (base.join(address).ok())
        .filter(|url| scope::is_web(url) && url.as_str().len() <= scope::MAX_URL)
        .ok_or_else(|| format!("its next page, `{address:.80}`, is no web address of a usual length"))?;
    // An application under a prefix such as `/wiki` may give paths from its own root.
    if address.starts_with('/')
        && url.origin() == base.origin()
        && url.path() != "/"
        && base.path().ends_with(url.path())
    {
        url.set_path(base.path());
    }
    let _ = (url.set_username(""), url.set_password(None));
    url.set_fragment(None);
    Ok(url)
}

/// Returns the target of the link with the relation `next` in a `Link` header.
pub fn in_link_header(header: &str) -> Option<&str> {
    header.split('<').find_map(|link| {
        let (target, parameters) = link.split_once('>')?;
        let mut parameters = parameters.split([';', ',']).filter_map(|parameter| parameter.split_once('='));
        let (_, relations) = parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("rel"))?;
        relations.split([' ', '"', '\'']).any(|relation| relation.eq_ignore_ascii_case("next")).then_some(target.trim())
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn next(paging: Option<Paging>, body: Value) -> Result<Option<String>, String> {
        let url = Url::parse("https://a.example/wiki/list?key=${KEY}&at=4").unwrap();
        let reply = Reply { url: url.clone(), body, next: None, lag: 0 };
        let next = after(paging.as_ref(), &url, &url, &reply, 3)?;
        Ok(next.map(|url| url.as_str().replace("https://a.example/wiki/list", "")))
    }

    #[test]
    fn the_next_page_is_found_in_each_usual_form() {
        let cursor = |from: &str| Some(Paging::Cursor { param: "at".into(), from: from.into() });
        for (paging, body, expected) in [
            (None, json!({"next": "?p=2"}), Some("?p=2")),
            (None, json!({"@odata.nextLink": "https://b.example/2"}), Some("https://b.example/2")),
            (None, json!({"_links": {"next": {"href": "/list?p=2"}}}), Some("?p=2")),
            (None, json!({"meta": {"next_page": 2}, "links": {"next": "?p=2"}}), Some("?p=2")),
            (None, json!({"meta": {"has_more": false}, "links": {"next": "?p=2"}}), None),
            (None, json!({"next": {"href": null}, "items": [{"next": "/another"}]}), None),
            (cursor("meta.cursor"), json!({"meta": {"cursor": "a&b="}}), Some("?key=${KEY}&at=a%26b%3D")),
            (cursor("data.-1.id"), json!({"data": [{"id": 1}, {"id": 7}]}), Some("?key=${KEY}&at=7")),
            (cursor("meta.cursor"), json!({"meta": {"cursor": ""}}), None),
            (Some(Paging::From("go".into())), json!({"go": {"at": "x", "n": 1}}), Some("?key=${KEY}&at=x&n=1")),
            (Some(Paging::Number("at".into())), json!([]), Some("?key=${KEY}&at=5")),
            (Some(Paging::Offset { param: "at".into(), step: None }), json!([]), Some("?key=${KEY}&at=7")),
        ] {
            assert_eq!(next(paging, body.clone()).unwrap().as_deref(), expected, "{body}");
        }
    }

    #[test]
    fn further_pages_that_cannot_be_asked_for_are_an_error_that_names_the_setting() {
        for (body, words) in [
            (json!({"meta": {"nextPageToken": "abc"}}), "from = \"meta.nextPageToken\""),
            (json!({"has_more": true}), "set `paging`"),
            (json!({"next": "file:///list?p=2"}), "no web address"),
        ] {
            assert!(next(None, body.clone()).unwrap_err().contains(words), "{body}");
        }
    }

    #[test]
    fn a_link_header_gives_only_its_next_link() {
        for (header, expected) in [
            ("</a?x=1,2>; rel=\"first\", </b?x=1,2>; rel=\"next\"", Some("/b?x=1,2")),
            ("</b>;title=\"Two\";REL=Next, </c>; rel=last", Some("/b")),
            ("</b>; rel=\"last next\"", Some("/b")),
            ("</next>; rel=\"prev\"; title=\"next\"", None),
        ] {
            assert_eq!(in_link_header(header), expected, "{header}");
        }
    }
}
