//! Fetcher, browser, embedders and sinks of unstale.
