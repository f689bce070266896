//! Reads the pages that an index holds.

use std::io::{self, Write};

use serde::Serialize;

use super::{
    Comparison, Error, Explanation, ExportFormat, Exported, Heading, Index, PageQuery, PageRecord, TextFormat, Time,
    Version,
};

impl Index {
    /// Returns pages in the order that they were first met. To read on, pass the last one's `id` as `after`.
    pub async fn pages(&self, query: PageQuery) -> Result<Vec<PageRecord>, Error> {
        self.run(self.engine().ledger.pages(query)).await
    }

    /// Returns the stored text of the page at this URL or path. With `#anchor` after it, returns only that section.
    pub async fn show(&self, url: &str, options: &ShowOptions) -> Result<PageText, Error> {
        let as_of = options.as_of;
        let shown = self.run(self.engine().ledger.show(url, options.source.as_deref(), as_of, options.format)).await?;
        let (url, source) = (shown.page.url.clone(), shown.page.source.clone());
        Ok(PageText { url, source, as_of, section: shown.section, text: shown.text, page: shown.page })
    }

    /// Returns the headings of the page at this URL or path, or with `#anchor` those of one section.
    pub async fn outline(&self, url: &str, options: &ShowOptions) -> Result<Outline, Error> {
        let (page, headings) =
            self.run(self.engine().ledger.outline(url, options.source.as_deref(), options.as_of)).await?;
        Ok(Outline { headings, page })
    }

    /// Returns up to `limit` of the texts that a page has had, newest first. To read on, pass the last one's `id` as
    /// `before`. `source` says whose page is meant, where several have the URL.
    pub async fn versions(
        &self,
        url: &str,
        source: Option<&str>,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Vec<Version>, Error> {
        self.run(self.engine().ledger.versions(url, source, before, limit)).await
    }

    /// Compares two of a page's [`Self::versions`], which are named by their ids.
    pub async fn compare(&self, url: &str, source: Option<&str>, from: i64, to: i64) -> Result<Comparison, Error> {
        self.run(self.engine().ledger.compare(url, source, from, to)).await
    }

    /// Says why a URL is or is not indexed: for each source that knows it, or else for every source.
    pub async fn explain(&self, url: &str) -> Result<Vec<Explanation>, Error> {
        self.run(self.engine().explainer.explain(url)).await
    }

    /// Writes all that is searchable now to `out`. `vectors` adds each chunk's vector, in JSON Lines and Parquet.
    ///
    /// The outer error is the index's, and the inner one is that of `out`.
    pub async fn export(
        &self,
        format: ExportFormat,
        vectors: bool,
        out: impl Write + Send,
    ) -> Result<io::Result<Exported>, Error> {
        self.run(self.engine().ledger.export(format, vectors, out)).await
    }
}

/// Which text of a page [`Index::show`] returns. The default is its present Markdown.
#[derive(Clone, Debug, Default)]
pub struct ShowOptions {
    /// Which source's page, where several have the URL.
    pub source: Option<String>,
    /// Asks for the text as it stood at this time.
    pub as_of: Option<Time>,
    /// Markdown, plain text, or the body as it arrived.
    pub format: TextFormat,
}

/// A page's headings.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Outline {
    /// In the order of the page.
    pub headings: Vec<Heading>,
    /// The page as it is now.
    pub page: PageRecord,
}

/// A page's stored text.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PageText {
    /// The page's address, as it is stored.
    pub url: String,
    /// The name of the page's source.
    pub source: String,
    /// The time that was asked for, if any.
    pub as_of: Option<Time>,
    /// The anchor of the section that the text is, if it is not the whole page.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub section: Option<String>,
    /// The text, in the format that was asked for.
    pub text: String,
    /// The page as it is now.
    pub page: PageRecord,
}
