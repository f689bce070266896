//! `pages`.

use clap::Args;
use console::{Style, style};
use unstale_core::page::State;
use unstale_engine::{PageQuery, PageRecord};

use super::Context;
use super::exit::{Exit, Result};
use super::output::{Out, ago, plain};

const STRETCH: usize = 1000;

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
        let (engine, mut out) = (context.open().await?, Out::new());
        let mut query = PageQuery {
            source: self.source,
            state: self.state.as_deref().and_then(State::named),
            after: 0,
            limit: STRETCH,
        };
        loop {
            let pages = engine.pages(query.clone()).await?;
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
        State::Indexed => Style::new().green(),
        State::Failing | State::Held => Style::new().yellow(),
        State::Duplicate | State::Removed | State::Skipped => Style::new().dim(),
    };
    let about = page.error.clone().or_else(|| page.duplicate_of.as_ref().map(|original| format!("of {original}")));
    let about = format!("{}{}", if page.withheld { "withheld; " } else { "" }, about.as_ref().unwrap_or(&page.title));
    let (state, age) = (colour.apply_to(page.state.name()), style(page.last_scanned.map_or("never".into(), ago)).dim());
    format!("{state:<9} {age:>12}  {}  {}", plain(&page.url), plain(&about).dim())
}
