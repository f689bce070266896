//! unstale.toml. No error may show what came from the environment.
#![no_main]

use unstale_core::config::{Config, edit};

const SECRET: &str = "hunter2-hunter2";

libfuzzer_sys::fuzz_target!(|text: &str| {
    match Config::parse(text, "/index".as_ref(), &|name| (name == "KEY").then(|| SECRET.into())) {
        Ok(config) => config.sources.iter().for_each(|source| drop(edit::remove(text, &source.name))),
        Err(error) => assert!(text.contains("hunter") || !error.contains(SECRET), "{error}"),
    }
});
