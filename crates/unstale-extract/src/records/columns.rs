//! Normalises column names, and lists the names that feeds use for each column with a special meaning.

use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use super::Object;

/// A column with a meaning of its own: our name for it, then the others, likeliest first.
pub type Role = &'static [&'static str];

pub const URL: Role = &["url", "link", "product_url", "page_url", "job_url", "canonical_url", "permalink", "href"];
pub const ID: Role = &["id", "sku", "uuid", "guid", "product_id", "item_id", "job_id", "ticket_id", "key"];
/// The columns that say when a record was captured. `updated_at` is not one, as a row that last changed a year ago may
/// still be current.
pub const SCRAPED_AT: Role = &["scraped_at", "crawled_at", "fetched_at", "captured_at", "date_scraped", "scrape_date"];
pub const TITLE: Role =
    &["title", "name", "product_name", "product_title", "job_title", "subject", "headline", "question"];
pub const DESCRIPTION: Role =
    &["description", "product_description", "job_description", "body", "body_html", "text", "content", "answer"];
pub const SPECS: Role = &["specs", "specifications"];
pub const REVIEWS: Role = &["reviews_summary", "review_summary", "reviews"];
pub const CATEGORY: Role = &["category", "categories", "breadcrumbs"];
pub const LANGUAGE: Role = &["language", "lang"];
pub const CURRENCY: Role = &["currency", "price_currency", "currency_code"];
pub const AVAILABILITY: Role = &["availability", "in_stock", "stock_status"];
pub const PUBLISHED: Role = &["published", "published_at", "date_published", "pub_date", "posted_at", "date_posted"];

pub fn has_role(name: &str) -> bool {
    [URL, ID, SCRAPED_AT, TITLE, DESCRIPTION, SPECS, REVIEWS, CATEGORY, LANGUAGE, CURRENCY, &["price", "brand"]]
        .iter()
        .any(|role| role.contains(&name))
}

/// Columns whose digits are a name, not an amount: `007` is not 7, and version `1.10` is not 1.1.
pub fn is_identifier(name: &str) -> bool {
    const LAST_WORDS: &str = "id ids sku ean upc gtin gtin8 gtin12 gtin13 gtin14 isbn mpn asin barcode code zip postcode \
                              phone tel fax version model no nr ref reference serial brand title name";
    let last = name.rsplit('_').next().unwrap_or(name);
    LAST_WORDS.split_ascii_whitespace().any(|word| word == last)
}

/// `Scraped At`, `scrapedAt` and ` SCRAPED-AT ` as `scraped_at`. A point stays, since it steps into an object.
pub fn spelled(name: &str) -> String {
    let (mut out, mut before) = (String::with_capacity(name.len()), ' ');
    let part = |out: &mut String| {
        if !out.is_empty() && !out.ends_with(['_', '.']) {
            out.push('_');
        }
    };
    // Units such as `mAh` are lowered first, so that their capitals do not split them as camel case.
    let name = name.replace("mAh", "mah").replace("kWh", "kwh").replace("kHz", "khz").replace("(kW)", "(kw)");
    for c in name.nfkc() {
        let sign = [('€', "eur"), ('£', "gbp"), ('%', "percent")].into_iter().find(|(sign, _)| *sign == c);
        if let Some((_, word)) = sign {
            part(&mut out);
            out.push_str(word);
        } else if c.is_alphanumeric() || unicode_normalization::char::is_combining_mark(c) {
            if c.is_uppercase() && before.is_lowercase() {
                part(&mut out);
            }
            out.extend(c.to_lowercase());
        } else if c == '.' && before.is_alphanumeric() {
            out.push('.');
        } else {
            if out.ends_with('.') {
                out.pop();
            }
            part(&mut out);
        }
        before = c;
    }
    out.truncate(out.trim_end_matches(['_', '.']).len());
    if out.is_empty() { "column".into() } else { out }
}

fn is_spelled(name: &str) -> bool {
    name.split('_').all(|word| !word.is_empty() && word.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit()))
}

/// The object with every key `spelled`. Keys that become one are numbered, so no value is lost.
pub fn respelled(object: Object) -> Object {
    if object.keys().all(|key| is_spelled(key)) {
        return object;
    }
    let (kept, changed): (Vec<_>, Vec<_>) = object.into_iter().partition(|(key, _)| is_spelled(key));
    let mut object: Object = kept.into_iter().collect();
    for (key, value) in changed {
        insert_apart(&mut object, spelled(&key), value);
    }
    object
}

pub fn insert_apart(object: &mut Object, mut key: String, value: Value) {
    if object.contains_key(&key) {
        // Counting up from 2 would take quadratic time on an object made of such keys.
        let mut numbers = (2..10).chain(object.len() + 10..);
        key = numbers.find_map(|n| Some(format!("{key}_{n}")).filter(|key| !object.contains_key(key))).unwrap_or(key);
    }
    object.insert(key, value);
}

/// The value at a `spelled` path such as `offers.price`. Of a list, the first item counts.
pub fn at<'a>(object: &'a Object, path: &str) -> Option<&'a Value> {
    let get = |name: &str| object.get(name).or_else(|| object.iter().find(|(k, _)| spelled(k) == name).map(|(_, v)| v));
    get(path).or_else(|| {
        let (first, rest) = path.split_once('.')?;
        let value = get(first)?;
        at(value.as_array().and_then(|items| items.first()).unwrap_or(value).as_object()?, rest)
    })
}

pub fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(object) => object.is_empty(),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_one_spelling() {
        for (name, expected) in [
            (" Scraped At ", "scraped_at"),
            ("scrapedAt", "scraped_at"),
            ("productURL", "product_url"),
            ("_id", "id"),
            ("Price（€）", "price_eur"),
            ("Battery (mAh)", "battery_mah"),
            ("Specs.Battery Hours", "specs.battery_hours"),
            ("Art. No.", "art_no"),
            ("Gro\u{308}ße", "größe"),
            ("#", "column"),
        ] {
            assert_eq!(spelled(name), expected);
        }
    }
}
