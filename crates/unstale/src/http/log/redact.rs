//! Takes out of a text whatever a request may have meant to keep secret.

const MASK: &str = "…";
const LONGEST_LINE: usize = 200;
/// A shorter word is no secret, and is too likely to be one of the message's own.
const SHORTEST_SECRET: usize = 4;

/// Returns the start of the first line of `text`, without the private parts of any URL, or any word that the request
/// gave as a value in its `query` string.
pub fn line(text: &str, query: &str) -> String {
    let line = text.lines().next().unwrap_or_default();
    let words: Vec<String> = line.split(' ').take(LONGEST_LINE).map(without_private_parts).collect();
    let line: String = words.join(" ").chars().take(LONGEST_LINE).collect();
    without_words_of(&query_values(query), &line)
}

/// Returns a word as it is, unless it is a URL. That loses its user, password, query and fragment.
fn without_private_parts(word: &str) -> String {
    let Some((scheme, rest)) = word.split_once("://") else { return word.into() };
    let rest = rest.split(['?', '#']).next().unwrap_or_default();
    let host_and_path = rest.rsplit('@').next().unwrap_or_default();
    format!("{scheme}://{host_and_path}")
}

/// Returns the values of a query string, in lower case. A name that has no value counts as one.
fn query_values(query: &str) -> String {
    let pairs = url::form_urlencoded::parse(query.as_bytes());
    let values: Vec<_> = pairs.map(|(name, value)| if value.is_empty() { name } else { value }).collect();
    values.join(" ").to_lowercase()
}

fn without_words_of(private: &str, line: &str) -> String {
    let is_separator = |character: char| !character.is_alphanumeric();
    let mut masked = String::new();
    for piece in line.split_inclusive(is_separator) {
        let word = piece.trim_end_matches(is_separator);
        let is_private = word.len() >= SHORTEST_SECRET && private.contains(&word.to_lowercase());
        masked += if is_private { MASK } else { word };
        masked += &piece[word.len()..];
    }
    masked
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cause_keeps_its_own_words_and_loses_the_secrets() {
        for (text, query, logged) in [
            ("`q` is missing\nGive some words", "", "`q` is missing"),
            ("`max_age`: `hunter2` is not a duration", "q=a&max_age=Hunter2", "`max_age`: `…` is not a duration"),
            ("there is no parameter `api_key`", "api_key=hunter2", "there is no parameter `api_key`"),
            ("there is no parameter `hunter2`", "hunter2", "there is no parameter `…`"),
            ("`größe` is no field", "filter=gr%C3%B6%C3%9Fe", "`…` is no field"),
            ("https://me:pw@a.example/b?key=1#c is outside the scope", "", "https://a.example/b is outside the scope"),
            (&"é".repeat(5000), "", &"é".repeat(200)),
        ] {
            assert_eq!(line(text, query), logged);
        }
    }
}
