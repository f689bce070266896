#![no_main]

use unstale_extract::price::{self, Hints};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for (currency, locale) in [(None, None), (Some("EUR"), Some("de")), (None, text.lines().nth(1))] {
        let price = price::parse(text, &Hints { currency, locale });
        assert!(price.amount.is_none_or(f64::is_finite));
        assert!(price.currency.is_none_or(|code| code.len() == 3));
    }
});
