//! Checks the rows of another pipeline at their origins. It needs no index, and writes to no store and no collection.
//!
//! `rows` reads them and chooses the pages, `fetch` asks for each page once, `verdict` judges, and `report` counts.

mod estimate;
mod fetch;
mod html;
mod layout;
mod report;
mod rows;
mod takeover;
#[cfg(test)]
mod tests;
mod verdict;

use std::path::PathBuf;

pub use estimate::StaleShare;
pub use report::{Audit, AuditedRow, StalePage};
use unstale_core::config::SinkConfig;

use self::rows::Collected;
use crate::{Error, Observer, Result};

/// At the rate that every host starts at, one host answers for this many pages in about a minute.
const SAMPLE_PAGES: usize = 200;

/// How an audit is to go. By default it checks a sample of 200 pages, and ends in about a minute.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AuditOptions {
    /// Checks every row, however long that takes.
    pub all: bool,
    /// The most pages in a sample. The time that it may take grows with it.
    pub pages: usize,
    /// The field that holds a row's text, such as `body`, if it has none of the usual names.
    pub text_field: Option<String>,
    /// The field that holds a row's URL, such as `metadata.origin`.
    pub url_field: Option<String>,
    /// The rate limit for each host. Without one the rate adapts, as `"auto"` does in `[fetch]`.
    pub requests_per_second: Option<f64>,
    /// A file of cookies, for a site that needs a login.
    pub cookies: Option<PathBuf>,
    /// Fetches what robots.txt bars, for a site of your own.
    pub ignore_robots: bool,
    /// Refuses addresses on private networks, for rows that you do not trust.
    pub public_only: bool,
    /// Counts pages as gone even if so many went at once that the site may be at fault.
    pub accept_removals: bool,
}

impl Default for AuditOptions {
    fn default() -> Self {
        Self {
            all: false,
            pages: SAMPLE_PAGES,
            text_field: None,
            url_field: None,
            requests_per_second: None,
            cookies: None,
            ignore_robots: false,
            public_only: false,
            accept_removals: false,
        }
    }
}

/// Where the rows are.
#[derive(Clone, Debug)]
pub enum AuditInput {
    File(PathBuf),
    Collection(Box<SinkConfig>),
}

pub async fn audit(input: &AuditInput, options: &AuditOptions, observer: Observer) -> Result<Audit> {
    if options.pages == 0 {
        return Err(Error::usage("a sample needs at least one page".into()));
    }
    if options.requests_per_second.is_some_and(|rate| !(rate > 0.0 && rate.is_finite())) {
        return Err(Error::usage("the requests a second must be a number above 0".into()));
    }
    let (collected, sink) = match input {
        AuditInput::File(path) => (Collected::from_file(path.clone(), options).await?, None),
        AuditInput::Collection(sink) => (Collected::from_collection(sink, options).await?, Some(&**sink)),
    };
    let mut report = Audit {
        total_rows: collected.total_rows,
        total_pages: collected.all_pages.len(),
        unknown: collected.unknown_count,
        configuration: takeover::configuration(&collected.sites, sink, collected.layout.unwrap_or("flat")),
        rows: collected.unknown,
        warnings: collected.warnings,
        ..Audit::default()
    };
    let pages = collected.pages.into_values().collect();
    let (judged, doubts) = fetch::check(pages, collected.texts, options, observer).await?;
    report.warnings.extend(doubts);
    Ok(report.with_pages(judged))
}
