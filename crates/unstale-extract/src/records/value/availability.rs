//! Whether a product can be had, by schema.org's names.

use serde_json::Value;

use super::text;

/// Each name, and what feeds write for it, in lower case and without spaces.
const NAMES: [(&str, &str); 10] = [
    ("InStock", "instock available true yes y auflager lieferbar verfügbar enstock disponible disponibile"),
    ("OutOfStock", "outofstock unavailable notavailable notinstock false no n nichtlieferbar nichtverfügbar agotado"),
    ("SoldOut", "soldout ausverkauft épuisé"),
    ("PreOrder", "preorder"),
    ("PreSale", "presale"),
    ("BackOrder", "backorder backordered onbackorder"),
    ("Discontinued", "discontinued"),
    ("LimitedAvailability", "limitedavailability limited limitedstock lowstock"),
    ("OnlineOnly", "onlineonly"),
    ("InStoreOnly", "instoreonly"),
];

/// Returns schema.org's name for a value. Returns `None` for any other text, which then stays as it was written.
pub fn name(value: &Value) -> Option<&'static str> {
    let written = text::folded(&text::of(value));
    let written = written.rsplit("schema.org/").next().unwrap_or(&written);
    let letters: String = written.chars().filter(|c| c.is_alphabetic()).collect();
    let counts_stock = ["instock", "left", "leftinstock", "onlyleft", "onlyleftinstock", "instockavailable"];
    match letters.as_str() {
        "" => written.parse::<f64>().ok().map(|count| if count > 0.0 { "InStock" } else { "OutOfStock" }),
        _ if written.contains(char::is_numeric) => {
            let some = written.contains(['1', '2', '3', '4', '5', '6', '7', '8', '9']);
            counts_stock.contains(&letters.as_str()).then_some(if some { "InStock" } else { "OutOfStock" })
        }
        _ => NAMES.iter().find(|(_, words)| words.split(' ').any(|word| word == letters)).map(|(name, _)| *name),
    }
}

/// Whether the value has both words and a count, such as "Only 3 left".
pub fn says_more(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.contains(char::is_numeric) && text.contains(char::is_alphabetic))
}
