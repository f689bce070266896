//! PostgreSQL's replication messages, and the text form of its values.
#![no_main]

use unstale_net::stream::postgres::{pgoutput, values};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = (pgoutput::parse(bytes), pgoutput::parse(&[&[b'w'; 25], bytes].concat()));
    let text = String::from_utf8_lossy(bytes);
    for kind in ["numeric", "float8", "jsonb", "timestamptz"] {
        values::to_json(&text, kind, true);
        values::to_json(&text, kind, false);
    }
});
