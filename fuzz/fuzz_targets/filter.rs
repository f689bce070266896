//! The first line is a filter, a time, a duration and a query; the second is the value that the filter meets.
#![no_main]

use unstale_core::filter::{Facts, Filter};
use unstale_core::{ChunkType, Time, terms, time};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (text, value) = input.split_once('\n').unwrap_or((input, ""));
    let now = Time(1_800_000_000_000);
    let _ =
        (Time::parse_relative(text, now).map(|it| it.to_string()), time::parse_duration(text), terms::of_query(text));
    let Ok(filter) = Filter::parse(text, now) else { return };
    let field = serde_json::from_str(value).unwrap_or_else(|_| value.into());
    filter.matches(&Facts {
        id: Default::default(),
        url: value,
        source: value,
        title: value,
        heading: value,
        chunk_type: ChunkType::Text,
        scraped_at: now,
        last_scanned: now,
        category: Some(value),
        language: Some(value),
        fields: &[(filter.key().split('.').next().unwrap().to_string(), field)].into_iter().collect(),
    });
});
