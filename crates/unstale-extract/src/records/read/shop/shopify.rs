//! Shopify's product CSV, with the older column names or the newer. A product's first row has its text and its first
//! variant. Each further row has only the handle, and a variant or an image.

use super::sale::Sales;
use super::{Kind, Layout, add_option, cell, inherit, list, take_cell};
use crate::records::Object;
use crate::records::value::number;

pub const LAYOUT: Layout = Layout { aliases: ALIASES, kind, record };

const ALIASES: &[(&str, &str)] = &[
    ("url_handle", "handle"),
    ("body_html", "description"),
    ("vendor", "brand"),
    ("published_on_online_store", "published"),
    ("variant_sku", "sku"),
    ("variant_price", "price"),
    ("variant_compare_at_price", "compare_at_price"),
    ("variant_barcode", "barcode"),
    ("variant_barcodes", "barcode"),
    ("variant_grams", "weight_grams"),
    ("weight_value_grams", "weight_grams"),
    ("variant_inventory_qty", "stock"),
    ("inventory_quantity", "stock"),
    ("variant_inventory_tracker", "inventory_tracker"),
    ("variant_inventory_policy", "inventory_policy"),
    ("continue_selling_when_out_of_stock", "inventory_policy"),
    ("image_src", "image"),
    ("product_image_url", "image"),
    ("variant_image_url", "variant_image"),
];
/// The columns that describe a product and not one variant, beside its metafields.
const OF_PRODUCT: &str = "title description brand product_category type tags published status image currency \
                          option1_name option2_name option3_name";
/// The starts of the names of columns that only run the shop. One of them is what the shop pays for the product.
const INTERNAL: &str = "cost_per_item variant_ image_ option1_ option2_ option3_ inventory_ google_shopping_ seo_ \
                        charge_tax tax_code unit_price_ weight_unit requires_shipping fulfillment_service gift_card \
                        included_";

fn kind(row: &Object) -> Kind {
    let handle = cell(row, "handle");
    if handle.is_empty() {
        return Kind::default();
    }
    let is_variant = ["price", "option1_value", "sku"].iter().any(|name| !cell(row, name).is_empty());
    let keys = if cell(row, "title").is_empty() { Vec::new() } else { vec![handle.clone()] };
    Kind { keys, parent: is_variant.then_some(handle), is_filler: !is_variant }
}

fn record(mut row: Object, product: Option<&Object>, sales: &Sales) -> Result<Object, String> {
    if let Some(product) = product {
        inherit(&mut row, product, |name| OF_PRODUCT.split(' ').any(|it| it == name) || name.contains("metafields"));
    }
    // A variant is named by its options, since its SKU may be empty, shared or changed.
    let mut id = cell(&row, "handle");
    for number in 1..=3 {
        let name = cell(&row, &format!("option{number}_name"));
        let value = cell(&row, &format!("option{number}_value"));
        if !value.is_empty() && value != "Default Title" {
            id = format!("{id}/{value}");
            add_option(&mut row, if name.is_empty() { "option" } else { &name }, value.into());
        }
    }
    if cell(&row, "id").is_empty() {
        row.insert("id".into(), id.into());
    }
    row.extend(availability(&row).map(|name| ("availability".into(), name.into())));
    let status = cell(&row, "status").to_lowercase();
    let is_withheld = matches!(&*status, "draft" | "archived") || cell(&row, "published").eq_ignore_ascii_case("false");
    row.insert("published".into(), (!is_withheld).into());
    let category = Some(take_cell(&mut row, "product_category")).filter(|it| !it.is_empty() && it != "Uncategorized");
    row.insert("category".into(), category.unwrap_or_else(|| cell(&row, "type")).into());
    row.insert("tags".into(), list(&cell(&row, "tags")).into());
    if let Some(image) = Some(cell(&row, "variant_image")).filter(|image| !image.is_empty()) {
        row.insert("image".into(), image.into());
    }
    // Shopify puts an apostrophe before a code, so that a spreadsheet keeps its digits.
    for code in ["sku", "barcode"] {
        row.insert(code.into(), cell(&row, code).trim_start_matches('\'').into());
    }
    let amount = |name: &str| sales.amount(row.get(name)?);
    if amount("compare_at_price") <= amount("price") {
        row.remove("compare_at_price");
    }
    row.retain(|name, _| !INTERNAL.split(' ').any(|start| name.starts_with(start)));
    Ok(row.into_iter().map(|(name, value)| (label_of_metafield(name), value)).collect())
}

/// An export of a shop with several locations has no quantities, and the availability is then unknown.
fn availability(row: &Object) -> Option<&'static str> {
    if row.contains_key("inventory_tracker") && cell(row, "inventory_tracker").is_empty() {
        return Some("InStock");
    }
    let sells_on = matches!(&*cell(row, "inventory_policy").to_lowercase(), "continue" | "true");
    let stock = number::leading(&cell(row, "stock"))?.0.value(None)?;
    Some(match (stock > 0.0, sells_on) {
        (true, _) => "InStock",
        (false, true) => "BackOrder",
        (false, false) => "OutOfStock",
    })
}

/// Shortens `Fabric (product.metafields.shopify.fabric)` to `meta_fabric`.
fn label_of_metafield(name: String) -> String {
    name.split_once("_product.metafields.").map_or_else(|| name.clone(), |(label, _)| format!("meta_{label}"))
}
