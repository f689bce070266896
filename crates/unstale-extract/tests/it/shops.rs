//! Shops' exports, Merchant feeds and workbooks as records, and `where` and `drop`.

use serde_json::{Value, json};
use unstale_core::config::Source;
use unstale_extract::records::read::Rows;
use unstale_extract::records::{Normaliser, Record};

use crate::office::{rows, xlsx};

fn source(mut settings: Value) -> Result<Source, serde_json::Error> {
    settings["name"] = "shop".into();
    settings["path"] = "feed".into();
    serde_json::from_value(settings)
}

/// Returns the records that a file gives at noon on 10 August 2026, and the place and cause of each broken row.
fn read(settings: Value, bytes: impl AsRef<[u8]>) -> (Vec<Record>, Vec<String>) {
    let normaliser = Normaliser::new(&source(settings).unwrap()).at("2026-08-10T12:00Z".parse().unwrap());
    let rows = Rows::of_text(bytes.as_ref(), &normaliser).unwrap();
    let normaliser = rows.normaliser.clone();
    let (mut records, mut broken) = (Vec::new(), Vec::new());
    for row in rows {
        match row.map(|row| normaliser.entry(row.object).unwrap()) {
            Ok(entry) if entry.left_out.is_some() => {}
            Ok(entry) => records.push(normaliser.read(entry)),
            Err(row) => broken.push(format!("{}: {}", row.place.in_file("feed"), row.cause)),
        }
    }
    (records, broken)
}

/// Returns each record's URL and title, and then these fields.
fn summary(records: &[Record], names: &[&str]) -> Value {
    let one = |record: &Record| {
        let fields = names.iter().map(|name| record.document.fields.get(*name).cloned().unwrap_or_default());
        let url = record.url.trim_start_matches("record://shop/");
        [url.into(), record.document.title.clone().into()].into_iter().chain(fields).collect::<Value>()
    };
    records.iter().map(one).collect()
}

const SHOPIFY_ROWS: &str = "mug,,,,,,Jumbo,13.75,shopify,0,deny,4.10,\n\
    mug,Deck mug,<p>Tin.</p>,Northwind,active,Size,Small,8.50,shopify,3,deny,2.10,https://a.example/1.jpg\n\
    mug,,,,,,,,,,,,https://a.example/2.jpg\n\
    rope,Rope,Hemp.,Northwind,active,Title,Default Title,24,,0,deny,,\n\
    oar,Oar,Ash.,Northwind,draft,Title,Default Title,30,shopify,0,continue,,\n";
const SHOPIFY_HEADERS: [&str; 2] = [
    "Handle,Title,Body (HTML),Vendor,Status,Option1 Name,Option1 Value,Variant Price,Variant Inventory Tracker,\
     Variant Inventory Qty,Variant Inventory Policy,Cost per item,Image Src",
    "URL handle,Title,Description,Vendor,Status,Option1 name,Option1 value,Price,Inventory tracker,\
     Inventory quantity,Continue selling when out of stock,Cost per item,Product image URL",
];

#[test]
fn each_shopify_variant_on_sale_is_a_record_with_its_products_text() {
    for header in SHOPIFY_HEADERS {
        let (records, broken) = read(json!({}), format!("{header}\n{SHOPIFY_ROWS}"));
        assert_eq!(
            summary(&records, &["price", "size", "availability", "brand", "cost_per_item"]),
            json!([
                ["mug%2FSmall", "Deck mug", 8.5, "Small", "InStock", "Northwind", null],
                ["rope", "Rope", 24, null, "InStock", "Northwind", null],
                ["mug%2FJumbo", "Deck mug", 13.75, "Jumbo", "OutOfStock", "Northwind", null],
            ])
        );
        assert_eq!(records[2].document.body(), "Tin.");
        assert!(broken.is_empty());
    }
}

#[test]
fn a_quantity_that_a_spreadsheet_has_formatted_still_gives_the_availability() {
    for (quantity, expected) in
        [("1,200", "InStock"), ("1 200", "InStock"), ("−2", "OutOfStock"), ("(2)", "OutOfStock")]
    {
        let export = format!("Handle,Title,Variant Price,Variant Inventory Qty\nmug,Mug,8.50,\"{quantity}\"\n");
        assert_eq!(read(json!({}), export).0[0].document.fields["availability"], expected, "{quantity}");
    }
}

#[test]
fn the_settings_of_a_source_may_use_the_shops_own_names() {
    let export = format!("{}\n{SHOPIFY_ROWS}", SHOPIFY_HEADERS[0]);
    let drafts = read(json!({"where": ["Status=draft", "Vendor=northwind"], "drop": ["Vendor"]}), &export).0;
    assert_eq!(summary(&drafts, &["availability", "brand"]), json!([["oar", "Oar", "BackOrder", null]]));
    let mapped = read(json!({"id": "Handle", "columns": {"price": "Cost per item"}}), &export).0;
    assert_eq!(summary(&mapped[1..2], &["price"]), json!([["mug", "Deck mug", 2.1]]));
}

#[test]
fn a_woocommerce_variation_inherits_from_its_product() {
    let export = "ID,Type,SKU,Name,Published,Description,In stock?,Regular price,Categories,Parent,\
        Attribute 1 name,Attribute 1 value(s),Download 1 URL\n\
        1,variable,cap,Cap,1,Warm.\\nWool.,1,,Hats,,Color,\"Red, Blue\",\n\
        2,variable,,Belt,0,Long.,1,,Belts,,,,\n\
        3,variation,,Cap - Red,1.0,,backorder,22,,cap,Color,Red,https://a.example/paid.pdf\n\
        4,variation,,Cap,1,,0,23,,id:1,Color,,\n\
        5,variation,,Belt - Long,1,,1,9,,id:2,,,\n\
        6,variable,,Sock,1,Soon.,1,,Socks,,,,\n";
    let (records, _) = read(json!({}), export);
    assert_eq!(
        summary(&records, &["price", "color", "availability", "download_1_url"]),
        json!([
            ["3", "Cap - Red", 22, "Red", "BackOrder", null],
            ["4", "Cap", 23, ["Red", "Blue"], "OutOfStock", null],
            ["6", "Sock", null, null, "InStock", null],
        ])
    );
    assert_eq!(records[0].document.body(), "Warm.\nWool.");
    assert_eq!(records[0].document.category.as_deref(), Some("Hats"));

    let (records, broken) = read(json!({}), export.replace("Hats,,", "Hats"));
    assert_eq!((records.len(), broken.len()), (1, 3), "{broken:?}");
}

#[test]
fn the_price_is_the_one_that_is_charged_now() {
    let cases = [
        ("17", "", "", Some(17)),
        ("", "", "", Some(22)),
        ("30", "", "", Some(22)),
        ("3.0E+1", "", "", Some(22)),
        ("17", "2026-08-01 0:00:00", "2026-08-10", Some(17)),
        ("17", "2026-08-11", "", Some(22)),
        ("17", "2026-08-01", "2026-08-09 23:59:59", Some(22)),
        ("17", "2026-08-10T05:00-0800", "2026-08-20T05:00-0800", Some(22)),
        ("17", "2026-08-10T13:00+0200", "2026-08-20T05:00Z", Some(17)),
        ("17", "soon", "", None),
        ("N/A", "", "", Some(22)),
        ("None", "", "", Some(22)),
        ("#REF!", "", "", None),
        ("20%", "", "", None),
        ("-5", "", "", None),
        ("ask us", "", "", None),
        ("ask us", "2026-08-11", "", Some(22)),
    ];
    for (sale, start, end, price) in cases {
        let exports = [
            format!(
                "ID,Name,Date sale price starts,Date sale price ends,Sale price,Regular price\n1,Cap,{start},{end},{sale},22\n"
            ),
            format!("id\ttitle\tprice\tsale price\tsale price effective date\n1\tCap\t22 EUR\t{sale}\t{start}/{end}\n"),
        ];
        for export in exports {
            let (records, broken) = read(json!({}), &export);
            assert_eq!(records.first().and_then(|it| it.document.fields["price"].as_i64()), price, "{export}");
            assert_eq!(broken.len(), usize::from(price.is_none()));
        }
    }
}

#[test]
fn both_prices_of_a_sale_are_read_in_the_sources_currency() {
    let (records, _) = read(json!({"currency": "KWD"}), "ID,Name,Sale price,Regular price\n1,Cap,9.500,12.750\n");
    assert_eq!(summary(&records, &["price", "sale_price", "regular_price"]), json!([["1", "Cap", 9.5, 9.5, 12.75]]));
}

#[test]
fn a_merchant_feed_in_rss_or_atom_gives_its_items() {
    let attributes = "<g:price>59.00 EUR</g:price><g:sale_price>42.50 EUR</g:sale_price>\
        <g:shipping><g:country>DE</g:country><g:price>4.90 EUR</g:price></g:shipping>";
    let rss = format!(
        "<rss xmlns:g='http://base.google.com/ns/1.0'><channel><title>Shop</title>\
         <item><g:id>K1</g:id><title>Old</title><g:title>Tin &amp; steel</g:title><link>https://a.example/k?a=1&b=2</link>\
         <description>Boils <b>fast</b>.</description>{attributes}</item>\
         <item><g:id>K2</g:id><title>Large</title><link>https://a.example/k?a=1&amp;b=2</link>{attributes}</item></channel></rss>"
    );
    let atom = format!(
        "<feed xmlns:g='http://base.google.com/ns/1.0'><entry><g:id>K1</g:id><title>Tin &#38; steel</title>\
         <link href='https://a.example/k?a=1&amp;b=2'/><summary><![CDATA[Boils fast.]]></summary>{attributes}</entry>\
         <entry><g:id>K2</g:id><title>Large</title><g:link>https://a.example/k?a=1&amp;b=2</g:link>{attributes}</entry></feed>"
    );
    for feed in [&rss, &atom] {
        let (records, broken) = read(json!({}), feed);
        assert_eq!(
            summary(&records, &["price", "currency", "regular_price"]),
            json!([
                ["https://a.example/k?a=1&b=2", "Tin & steel", 42.5, "EUR", 59],
                ["https://a.example/k?a=1&b=2#K2", "Large", 42.5, "EUR", 59],
            ])
        );
        assert_eq!(records[0].document.body(), "Boils fast.");
        assert!(broken.is_empty());
    }
    let damaged = [
        (rss.replacen("</item>", "", 1), 1, "feed (item 1): the item has no end tag"),
        (rss.replacen("</title><g:title>", "<g:title>", 1), 1, "feed (item 1): an element of the item has no end tag"),
        (rss.replace("</rss>", ""), 2, "feed (item 3): the feed is cut short or damaged here"),
    ];
    for (feed, whole, cause) in damaged {
        let (records, broken) = read(json!({}), feed);
        assert_eq!((records.len(), broken), (whole, vec![cause.to_owned()]));
    }
}

#[test]
fn the_numbers_of_a_workbook_mean_the_same_in_any_locale() {
    let sheet = rows(&["Spring prices", "", "SKU|Name|Price|Litres|Added"])
        + "<row><c s='1'><v>420</v></c><c t='str'><v>Kettle</v></c><c s='2'><v>1234</v></c><c><v>1.234</v></c>\
           <c s='3'><v>45355</v></c></row>"
        + &rows(&["7|Lamp|48", "Total||1282"]);
    let (records, broken) = read(json!({"locale": "de"}), xlsx(&sheet, &["00000", "#,##0 \"€\"", "dd/mm/yy"]));
    assert_eq!(
        summary(&records, &["price", "currency", "litres", "added"]),
        json!([["00420", "Kettle", 1234, "EUR", 1.234, "2024-03-04"], ["7", "Lamp", 48, null, null, null]])
    );
    assert!(broken.is_empty());
}

#[test]
fn where_compares_typed_values_and_sees_columns_that_are_dropped() {
    let record = r#"{"id": 1, "name": "Lamp", "price": "1.299,00 €", "in_stock": "yes", "draft": 0, "source": "web",
        "author": {"Full Name": "Ingrid"}, "body": "Bright."}"#;
    let cases = [
        ("price>1000", true),
        ("price<1000", false),
        ("availability=InStock", true),
        ("draft=false", true),
        ("draft=1", false),
        ("title=lamp", true),
        ("source=web", true),
        ("author.full_name=Ingrid", true),
        ("body=Bright.", true),
        ("hidden=false", false),
        ("hidden!=true", true),
    ];
    for (filter, passes) in cases {
        let settings = json!({"where": [filter], "drop": ["draft", "author"]});
        assert_eq!(read(settings, record.replace('\n', " ")).0.len(), usize::from(passes), "{filter}");
    }
}

#[test]
fn a_dropped_column_is_in_no_text_and_no_field() {
    let record =
        r#"{"id": 1, "Meta: Editor": "x", "metal": "tin", "body": "x", "people": [{"name": "Ingrid", "eMail": "x"}]}"#;
    let (records, _) = read(json!({"drop": ["meta_*", "Body", "people.e mail", "id"]}), record);
    assert_eq!(json!(records[0].document.fields), json!({"metal": "tin", "people": [{"name": "Ingrid"}]}));
    assert!(!records[0].document.markdown().contains('x'));
    assert_eq!(records[0].url, "record://shop/1");
}

#[test]
fn a_where_that_cannot_hold_is_refused_with_the_configuration() {
    for (settings, cause) in [
        (json!({"where": ["draft"]}), "in `where`, the filter `draft`"),
        (json!({"where": ["published>30d"]}), "depends on the present time"),
        (json!({"kind": "documents", "drop": ["a"]}), "are for records"),
    ] {
        let error = source(settings).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
