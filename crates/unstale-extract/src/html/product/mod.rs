//! The facts of the one product that a page is about. Markup comes first, then the visible page, and a recipe's
//! `fields` overrule both. A page that lists many products, or merely mentions a price, has none.

mod markup;

use serde_json::Value;
use unstale_core::Fields;

use super::content::Content;
use super::dom::{Dom, Id, collapsed};
use super::{Page, published};
use crate::Recipe;
use crate::price::{self, Hints};

/// A longer value is a text that a selector caught by mistake.
const LONGEST_FIELD: usize = 2000;

#[derive(Default)]
pub struct Product {
    pub fields: Fields,
    pub category: Option<String>,
}

impl Product {
    /// The first value of a field stays.
    fn offer(&mut self, name: &str, value: Option<impl Into<Value>>) {
        if let Some(value) = value {
            self.fields.entry(name).or_insert(value.into());
        }
    }

    fn price(&self) -> Option<f64> {
        self.fields.get("price")?.as_f64()
    }
}

/// `overrides` holds the matches of each selector in the recipe's `fields`.
pub(super) fn of(
    page: &Page,
    _content: &Content,
    title: &str,
    overrides: &[(&str, Vec<Id>)],
    recipe: &Recipe,
) -> Option<Product> {
    let hints = Hints { currency: recipe.currency.as_deref(), locale: recipe.locale.as_deref() };
    let mut product = markup::of(page, title, &hints).unwrap_or_default();
    for (name, matches) in overrides {
        overrule(&mut product, name, matches.iter().find_map(|&id| value(page.dom, id)), &hints);
    }
    if product.price().is_some() {
        product.offer("currency", hints.currency.and_then(price::currency_code));
    }
    (!product.fields.is_empty()).then_some(product)
}

/// A selector that matches nothing leaves its field empty: the guess that it was set to correct does not come back.
fn overrule(product: &mut Product, name: &str, text: Option<String>, hints: &Hints) {
    product.fields.remove(name);
    let Some(text) = text else { return };
    match name {
        "price" => {
            let stated = product.fields.get("currency").and_then(Value::as_str);
            let price = price::parse(&text, &Hints { currency: hints.currency.or(stated), ..*hints });
            product.offer("price", price.amount.map(price::number));
            product.fields.extend(price.currency.map(|code| ("currency".into(), code.into())));
        }
        "currency" => product.offer(name, price::currency_code(&text)),
        "availability" => product.offer(name, Some(markup::availability(&text).map_or(text, Into::into))),
        "published" => product.offer(name, published::date(&text)),
        "category" => product.category = Some(text),
        _ => product.offer(name, Some(text)),
    }
}

fn value(dom: &Dom, id: Id) -> Option<String> {
    let stated = ["content", "datetime"].into_iter().find_map(|name| dom.attr(id, name)).map(collapsed);
    let text = stated.or_else(|| Some(dom.text(id)).filter(|text| !text.is_empty()));
    let text =
        text.or_else(|| ["value", "href", "alt"].into_iter().find_map(|name| dom.attr(id, name)).map(collapsed))?;
    (!text.is_empty()).then(|| text[..text.floor_char_boundary(LONGEST_FIELD)].into())
}
