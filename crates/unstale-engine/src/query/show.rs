//! Reads the text of one page, one section of it, or its outline.

use serde::Serialize;
use unstale_core::contents::{Contents, Part};
use unstale_core::page::{Page, State};
use unstale_core::{Document, Time};
use url::Url;

use super::ledger::{Format, Ledger, PageRecord};
use crate::{Advice, Error, Result};

/// An error names this many of a page's sections.
const NAMED_SECTIONS: usize = 12;

pub struct Shown {
    pub page: PageRecord,
    /// The anchor of the section that `text` is, if it is not the whole page.
    pub section: Option<String>,
    pub text: String,
}

/// One line of a page's outline.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Heading {
    /// From 1 to 6.
    pub level: u8,
    /// Its words, in Markdown.
    pub heading: String,
    /// What follows `#` to ask for its section: the anchor that it has at its origin, or else a slug of its words.
    pub anchor: String,
    /// The length of its section, with all that is beneath it.
    pub characters: usize,
}

impl Ledger {
    /// Returns a page's text, now or at the time `as_of`. An address that ends in an anchor gives only that section.
    pub async fn show(
        &self,
        address: &str,
        source: Option<&str>,
        as_of: Option<Time>,
        format: Format,
    ) -> Result<Shown> {
        let (page, anchor) = self.locate(address, source).await?;
        if format == Format::Html {
            let raw = self.context.store.raw(page.id, as_of).await?.ok_or_else(|| lack(&page, as_of))?;
            let text = unstale_extract::decode(&raw.bytes, raw.content_type.as_deref()).to_string();
            return Ok(Shown { page: self.record(page), section: None, text });
        }
        let document = self.document(&page, as_of).await?;
        let (section, markdown) = match anchor {
            Some(anchor) => {
                let contents = Contents::of(&document);
                let part = part_named(&contents, anchor, &page)?;
                (Some(part.name.clone()), part.text.to_owned())
            }
            None => (None, document.markdown()),
        };
        let text = if format == Format::Text { unstale_extract::plain_text(&markdown) } else { markdown };
        Ok(Shown { page: self.record(page), section, text })
    }

    /// Returns the headings of a page, or of the section that the address names.
    pub async fn outline(
        &self,
        address: &str,
        source: Option<&str>,
        as_of: Option<Time>,
    ) -> Result<(PageRecord, Vec<Heading>)> {
        let (page, anchor) = self.locate(address, source).await?;
        let document = self.document(&page, as_of).await?;
        let contents = Contents::of(&document);
        let within = anchor.map(|anchor| part_named(&contents, anchor, &page)).transpose()?;
        let is_wanted = |part: &&Part| part.level > 0 && within.is_none_or(|within| within.holds(part));
        let heading = |part: &Part| Heading {
            level: part.level,
            heading: part.heading.to_owned(),
            anchor: part.name.replace('#', "%23"),
            characters: part.text.chars().count(),
        };
        Ok((self.record(page), contents.parts().iter().filter(is_wanted).map(heading).collect()))
    }

    async fn document(&self, page: &Page, as_of: Option<Time>) -> Result<Document> {
        self.context.store.document(page.id, as_of).await?.ok_or_else(|| lack(page, as_of))
    }

    /// Returns the page at an address, and the anchor that follows the page's own part of it.
    pub(super) async fn locate<'a>(&self, address: &'a str, source: Option<&str>) -> Result<(Page, Option<&'a str>)> {
        self.known_source(source).await?;
        let is_wanted = |page: &Page| source.is_none_or(|source| source == page.source);
        let whole = only(self.pages_named(address).await?.into_iter().filter(is_wanted))?;
        let (base, anchor) = address.rsplit_once('#').unwrap_or((address, ""));
        // The `#` may be the page's own, as in a route, a record's id or a file's name.
        let owns_the_mark = |page: &Page| page.url.contains('#') || Url::parse(address).is_err();
        if let Some(page) = whole.filter(|page| base == address || owns_the_mark(page)) {
            return Ok((page, None));
        }
        let mut page = only(self.pages_named(base).await?.into_iter().filter(is_wanted))?;
        if page.is_none()
            && let Some((linked_source, url)) = self.context.store.page_linked_as(base).await?
        {
            page = self.context.store.page(&linked_source, &url).await?.filter(is_wanted);
        }
        let missing =
            || Error::not_found(format!("{base} is not in the index")).with_advice(Advice::Explain(base.into()));
        // A browser's link to a quotation has it after `:~:`.
        let anchor = anchor.split(":~:").next().filter(|anchor| !anchor.is_empty());
        Ok((page.ok_or_else(missing)?, anchor))
    }
}

/// Returns the first of the pages, unless they have different URLs, as one path in two versions of a manual does.
fn only(mut pages: impl Iterator<Item = Page>) -> Result<Option<Page>> {
    let Some(first) = pages.next() else { return Ok(None) };
    match pages.find(|other| other.url != first.url) {
        Some(other) => {
            Err(Error::usage(format!("both {} and {} have that path; give one of them", first.url, other.url)))
        }
        None => Ok(Some(first)),
    }
}

fn part_named<'a, 'd>(contents: &'a Contents<'d>, anchor: &str, page: &Page) -> Result<&'a Part<'d>> {
    contents.find(anchor).ok_or_else(|| {
        let names: Vec<&str> = contents.parts().iter().take(NAMED_SECTIONS).map(|part| part.name.as_str()).collect();
        let way_out = match contents.parts().len() - names.len() {
            _ if names.is_empty() => "It has no headings, so leave out the anchor".to_owned(),
            0 => format!("It has: {}", names.join(", ")),
            more => format!("It has: {}, and {more} more, which its outline lists", names.join(", ")),
        };
        Error::not_found(format!("{} has no section `{anchor}`\n{way_out}", page.url))
    })
}

/// Says why a page has no text to show.
fn lack(page: &Page, as_of: Option<Time>) -> Error {
    let url = &page.url;
    match (as_of, page.state) {
        (Some(time), _) => Error::not_found(format!("no text of {url} is on record for {time}"))
            .with_advice(Advice::History(url.clone())),
        (None, State::Removed) => Error::not_found(format!("{url} was removed")).with_advice(Advice::ShowAsOf),
        (None, State::Skipped) => {
            Error::not_found(format!("{url} was never indexed: {}", page.error.as_deref().unwrap_or_default()))
        }
        _ => Error::not_found(format!("{url} has no stored body, as it is a record\nAsk for the format `markdown`")),
    }
}
