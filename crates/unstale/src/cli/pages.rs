//! `pages`.

use clap::Args;
use console::{Style, style};
use unstale::{PageQuery, PageRecord, PageState};

use super::Context;
use super::exit::{Exit, Result};
use super::output::{Out, ago, plain};

/// Pages that are read at a time.
const BATCH_SIZE: usize = 1000;

#[derive(Args)]
pub struct Pages {
    /// Only this source's
    #[arg(long)]
    source: Option<String>,
    /// Only those in this state
    #[arg(long, value_parser = ["indexed", "failing", "held", "duplicate", "removed", "skipped"])]
    state: Option<String>,
}

impl Pages {
    pub async fn run(self, context: &Context) -> Result<Exit> {
        let index = context.open().await?;
        let mut out = Out::new();
        let mut query = PageQuery {
            source: self.source,
            state: self.state.as_deref().and_then(PageState::named),
            after: 0,
            limit: BATCH_SIZE,
            ..PageQuery::default()
        };
        loop {
            let pages = index.pages(query.clone()).await?;
            let Some(last) = pages.last() else { break };
            query.after = last.id;
            pages.iter().try_for_each(|page| if context.json { out.json(page) } else { out.line(line(page)) })?;
        }
        out.finish()?;
        Ok(Exit::Done)
    }
}

fn line(page: &PageRecord) -> String {
    let colour = match page.state {
        PageState::Indexed => Style::new().green(),
        PageState::Failing | PageState::Held => Style::new().yellow(),
        PageState::Duplicate | PageState::Removed | PageState::Skipped => Style::new().dim(),
    };
    let about = page.error.clone().or_else(|| page.duplicate_of.as_ref().map(|original| format!("of {original}")));
    let about = format!("{}{}", if page.withheld { "withheld; " } else { "" }, about.as_ref().unwrap_or(&page.title));
    let state = colour.apply_to(page.state.name());
    let age = style(page.last_scanned.map_or("never".into(), ago)).dim();
    format!("{state:<9} {age:>12}  {}  {}", plain(&page.url), plain(&about).dim())
}
